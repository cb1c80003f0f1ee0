//! `recommend`.

use std::{io, path::PathBuf};

use clap::{ArgGroup, Args};
use parvecmf::{
    ListOptions, Progress, RecommendRequest, Request,
    input::{self, Field, IdLine},
};

use crate::cli::{
    context::Context,
    error::{CliError, Result},
    flags::{list::FilterFlags, values::collect_ids},
    output::answer::AnswerPrinter,
};

/// List the best unseen items for users, or for a visitor who is not in the store
#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).multiple(true), after_help = "Examples:
  parvecmf recommend ann -n 10
  parvecmf recommend --all --format csv > lists.csv
  parvecmf recommend --text \"smooth dark roast\" --max-price 20
  parvecmf recommend ann --liked B001E4KFG0
  parvecmf recommend -- -id-that-starts-with-a-dash")]
pub struct RecommendCommand {
    /// Users to recommend for
    #[arg(group = "subject", value_name = "USER")]
    user_ids: Vec<String>,
    /// A file of users, one per line; with -, each line is answered as it arrives
    #[arg(long, group = "subject", value_name = "FILE")]
    users: Option<PathBuf>,
    /// With --users -, print this on a line of its own after the answer to each line, even an empty answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    end_mark: Option<String>,
    /// Every user in the store
    #[arg(long, group = "subject", conflicts_with_all = ["user_ids", "users"])]
    all: bool,
    /// A search query of the user or, without a user, of a visitor
    #[arg(long, group = "subject", conflicts_with_all = ["users", "all"], allow_hyphen_values = true)]
    text: Option<String>,
    /// An item that they like, or have in their cart (repeatable)
    #[arg(long, group = "subject", value_name = "ITEM", conflicts_with_all = ["users", "all"])]
    #[arg(allow_hyphen_values = true)]
    liked: Vec<String>,
    /// Also list items that the user has reviewed or bought
    #[arg(long)]
    include_seen: bool,
    /// List only items that the user has bought before
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    filters: FilterFlags,
}

impl RecommendCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let is_streaming = self.users.as_ref().is_some_and(|file| file.as_os_str() == "-");
        if self.end_mark.is_some() && !is_streaming {
            return Err(CliError::Usage("--end-mark requires --users -".into()));
        }
        let (reader, terminal) = (context.open_reader()?, context.terminal.clone());
        let mut request = Request::Recommend(RecommendRequest {
            users: collect_ids(self.user_ids, self.users.filter(|_| !is_streaming), Field::User)?,
            all: self.all,
            text: self.text,
            liked: self.liked,
            list: ListOptions {
                include_seen: self.include_seen,
                again: self.again,
                ..self.filters.into_list_options(Field::Item)?
            },
        });
        let mut printer = AnswerPrinter::new(&mut context.output, &terminal, &request);
        printer.print_rows(&reader, &request)?;
        if is_streaming {
            for line in input::id_lines(io::stdin()) {
                match (line?, &mut request) {
                    (IdLine::Id(user), Request::Recommend(RecommendRequest { users, .. })) => {
                        *users = vec![user];
                        printer.print_rows(&reader, &request)?;
                        printer.flush()?;
                    }
                    (IdLine::Bad { line, cause }, _) => {
                        terminal.warning(&format!("standard input, line {line}: {cause}"))
                    }
                    _ => {}
                }
                self.end_mark.iter().try_for_each(|mark| printer.print_end_mark(mark))?;
            }
        }
        printer.flush()
    }
}
