//! `predict` and `explain`: queries about a pair of a user and an item.

use std::path::PathBuf;

use clap::Args;
use parvecmf::{ExplainRequest, PredictRequest, Request, input};

use crate::cli::{context::Context, error::Result, output::answer::print_answer};

/// Predict the stars that users would give items
#[derive(Args)]
#[command(after_help = "Examples:
  parvecmf predict ann B001E4KFG0
  parvecmf predict --pairs pairs.csv --format csv")]
pub struct PredictCommand {
    /// The user
    #[arg(required_unless_present = "pairs", requires = "item")]
    user: Option<String>,
    /// The item
    item: Option<String>,
    /// A CSV with the columns user and item, answered in order
    #[arg(long, value_name = "FILE", conflicts_with = "user")]
    pairs: Option<PathBuf>,
}

impl PredictCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let reader = context.open_reader()?;
        let pairs = self.pairs.map(|file| input::read_pairs(&file.into())).transpose()?;
        print_answer(
            &mut context.output,
            &context.terminal,
            &reader,
            &Request::Predict(PredictRequest { user: self.user, item: self.item, pairs }),
        )
    }
}

/// Split a user's score for an item into per-signal contributions, with supporting evidence
#[derive(Args)]
#[command(after_help = "Example:\n  parvecmf explain ann B001E4KFG0")]
pub struct ExplainCommand {
    /// The user
    user: String,
    /// The item
    item: String,
}

impl ExplainCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let reader = context.open_reader()?;
        print_answer(
            &mut context.output,
            &context.terminal,
            &reader,
            &Request::Explain(ExplainRequest { user: self.user, item: self.item }),
        )
    }
}
