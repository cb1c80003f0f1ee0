//! `similar`.

use clap::{ArgGroup, Args};
use parvecmf::{Request, SimilarRequest, input::Field};

use crate::cli::{context::Context, error::Result, flags::list::FilterFlags, output::answer::print_answer};

/// List similar items, similar users, or the items that match a text
#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true), after_help = "Examples:
  parvecmf similar --item B001E4KFG0
  parvecmf similar --text \"clip-on tuner\"
  parvecmf similar --all --format csv > related.csv")]
pub struct SimilarCommand {
    /// Items similar to this item
    #[arg(long, group = "subject", value_name = "ID", allow_hyphen_values = true)]
    item: Option<String>,
    /// Users similar to this user; --only and --exclude then name users
    #[arg(long, group = "subject", value_name = "ID", allow_hyphen_values = true)]
    user: Option<String>,
    /// Items whose catalogue entry or reviews match this text; the list may be empty
    #[arg(long, group = "subject", allow_hyphen_values = true)]
    text: Option<String>,
    /// Items similar to each item, which is named in the column `source`
    #[arg(long, group = "subject")]
    all: bool,
    #[command(flatten)]
    filters: FilterFlags,
}

impl SimilarCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let (reader, Self { item, user, text, all, filters }) = (context.open_reader()?, self);
        let list = filters.into_list_options(if user.is_some() { Field::User } else { Field::Item })?;
        print_answer(
            &mut context.output,
            &context.terminal,
            &reader,
            &Request::Similar(SimilarRequest { item, user, text, all, list }),
        )
    }
}
