//! `hide` and `unhide`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use parvecmf::{
    HideRequest, UnhideRequest, WriteRequest,
    input::{Field, Source},
};

use crate::cli::{context::Context, error::Result, flags::values::collect_ids, output::cell::Cell};

/// Exclude items from every list, immediately
#[derive(Args)]
#[command(after_help = "Examples:
  parvecmf hide B001E4KFG0
  parvecmf hide --from out-of-stock.txt --replace
  parvecmf hide --list")]
#[command(group = ArgGroup::new("selection").required(true).multiple(true).args(["ids", "from", "list"]))]
pub struct HideCommand {
    #[command(flatten)]
    items: ItemFlags,
    /// Replace the hidden set with these items
    #[arg(long)]
    replace: bool,
    /// Allow --replace with a file that has neither a header nor an item
    #[arg(long, requires = "replace")]
    yes: bool,
    /// Print the hidden set, and change nothing
    #[arg(long, conflicts_with_all = ["ids", "from", "replace"])]
    list: bool,
}

/// Make hidden items eligible for lists again
#[derive(Args)]
#[command(after_help = "Example:\n  parvecmf unhide B001E4KFG0")]
#[command(group = ArgGroup::new("selection").required(true).multiple(true).args(["ids", "from"]))]
pub struct UnhideCommand {
    #[command(flatten)]
    items: ItemFlags,
}

#[derive(Args)]
#[group(skip)]
struct ItemFlags {
    /// Item ids
    #[arg(value_name = "ITEM")]
    ids: Vec<String>,
    /// A file of items, one per line
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

impl HideCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        if self.list {
            let hidden = context.open_reader()?.hidden_items()?;
            let mut rows = context.output.start_rows(&["item", "title"])?;
            for (item, title) in &hidden {
                rows.write_row([Cell::Text(item), title.as_deref().map_or(Cell::Null, Cell::Text)])?;
            }
            return Ok(rows.flush()?);
        }
        let Self { items: ItemFlags { ids: items, from }, replace, yes, .. } = self;
        let sources = Vec::from_iter(from.map(Source::from));
        context.run_write(&WriteRequest::Hide(HideRequest { items, sources, replace, yes })).map(drop)
    }
}

impl UnhideCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let items = collect_ids(self.items.ids, self.items.from, Field::Item)?;
        context.run_write(&WriteRequest::Unhide(UnhideRequest { items })).map(drop)
    }
}
