//! `remove`, `undo` and `forget`.

use std::path::PathBuf;

use clap::Args;
use parvecmf::{
    ForgetRequest, RemoveRequest, UndoRequest, WriteRequest,
    input::{self, Field},
};

use crate::cli::{context::Context, error::Result, flags::values::collect_ids};

/// Permanently delete individual reviews, such as spam
#[derive(Args)]
#[group(required = true, multiple = true)]
#[command(after_help = "`parvecmf export reviews --ids` shows the id and the number of every review, a guest's too.

Examples:
  parvecmf remove --pairs spam.csv
  parvecmf remove --id R2X9 --number 1041")]
pub struct RemoveCommand {
    /// A CSV with the columns user and item
    #[arg(long, value_name = "FILE")]
    pairs: Option<PathBuf>,
    /// The id that a review has at its source (repeatable)
    #[arg(long = "id", value_name = "ID", allow_hyphen_values = true)]
    ids: Vec<String>,
    /// A file of such ids, one per line
    #[arg(long = "ids", value_name = "FILE")]
    id_file: Option<PathBuf>,
    /// The number that the store assigned to a review (repeatable)
    #[arg(long = "number", value_name = "N", value_delimiter = ',')]
    numbers: Vec<u32>,
}

impl RemoveCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let pairs = self.pairs.map(|file| input::read_pairs(&file.into())).transpose()?.unwrap_or_default();
        let ids = collect_ids(self.ids, self.id_file, Field::Id)?;
        context.run_write(&WriteRequest::Remove(RemoveRequest { pairs, ids, numbers: self.numbers })).map(drop)
    }
}

/// Revert the last ingest, catalogue load, or training that changed a setting; repeat to revert earlier ones
#[derive(Args)]
#[command(after_help = "Examples:
  parvecmf undo --dry-run
  parvecmf undo")]
pub struct UndoCommand {
    /// Show what would be reverted, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Proceed even if more than a third of the stored rows would be removed
    #[arg(long)]
    yes: bool,
}

impl UndoCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        context.run_write(&WriteRequest::Undo(UndoRequest { dry_run: self.dry_run, yes: self.yes })).map(drop)
    }
}

/// Erase users from all query results and every file of the store
#[derive(Args)]
#[group(required = true, multiple = true)]
#[command(after_help = "Examples:
  parvecmf forget ann@example.com
  parvecmf forget --users erasure-requests.txt")]
pub struct ForgetCommand {
    /// User ids
    #[arg(value_name = "USER")]
    user_ids: Vec<String>,
    /// A file of users, one per line
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
}

impl ForgetCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let users = collect_ids(self.user_ids, self.users, Field::User)?;
        context.run_write(&WriteRequest::Forget(ForgetRequest { users })).map(drop)
    }
}
