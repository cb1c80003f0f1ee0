//! `audience`.

use clap::Args;
use parvecmf::{AudienceRequest, ListOptions, Request, input::Field};

use crate::cli::{context::Context, error::Result, flags::list::PageFlags, output::answer::print_answer};

/// List the users most likely to want an item; --only and --exclude name users
#[derive(Args)]
#[command(after_help = "Example:\n  parvecmf audience B001E4KFG0 -n 500 --format csv")]
pub struct AudienceCommand {
    /// The item id; it needs no reviews if it has a title or a description
    item: String,
    /// Also list users who have reviewed or bought it
    #[arg(long)]
    include_seen: bool,
    #[command(flatten)]
    page: PageFlags,
}

impl AudienceCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let (reader, list) = (
            context.open_reader()?,
            ListOptions { include_seen: self.include_seen, ..self.page.into_list_options(Field::User)? },
        );
        print_answer(
            &mut context.output,
            &context.terminal,
            &reader,
            &Request::Audience(AudienceRequest { item: self.item, list }),
        )
    }
}
