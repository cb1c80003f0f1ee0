//! `train`.

use clap::Args;
use parvecmf::{TrainRequest, TrainSummary, WriteRequest};

use crate::cli::{context::Context, error::Result, flags::model::ModelFlags};

/// Retrain the model from the stored reviews and events, and save any settings given
#[derive(Args)]
#[command(after_help = "Examples:
  parvecmf train
  parvecmf train --dims 100 --lambda-user auto")]
pub struct TrainCommand {
    #[command(flatten)]
    model: ModelFlags,
}

impl TrainCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        context.run_write(&WriteRequest::Train(TrainRequest { settings: self.model.to_overrides()? })).map(drop)
    }
}

/// Summarizes, in one line, a training that an ingest triggered.
pub fn summarize_training(training: &TrainSummary) -> String {
    let seconds: f64 = training.seconds.iter().map(|(_, seconds)| seconds).sum();
    let rows = match (training.reviews, training.events) {
        (reviews, 0) => format!("{reviews} reviews"),
        (0, events) => format!("{events} events"),
        (reviews, events) => format!("{reviews} reviews and {events} events"),
    };
    format!("trained on {rows} in {seconds:.1} s")
}
