//! `together`.

use clap::Args;
use parvecmf::{Request, TogetherRequest, input::Field};

use crate::cli::{context::Context, error::Result, flags::list::FilterFlags, output::answer::print_answer};

/// List the items that are frequently bought with these items
#[derive(Args)]
#[command(after_help = "Example:\n  parvecmf together spaghetti basil")]
pub struct TogetherCommand {
    /// The items, such as those in a cart
    #[arg(required = true, value_name = "ITEM")]
    items: Vec<String>,
    #[command(flatten)]
    filters: FilterFlags,
}

impl TogetherCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let (reader, list) = (context.open_reader()?, self.filters.into_list_options(Field::Item)?);
        print_answer(
            &mut context.output,
            &context.terminal,
            &reader,
            &Request::Together(TogetherRequest { items: self.items, list }),
        )
    }
}
