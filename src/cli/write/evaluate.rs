//! `evaluate`.

use std::path::PathBuf;

use clap::Args;
use parvecmf::{EvaluateRequest, Method, Protocol, WriteRequest, WriteSummary, input::Source};

use crate::cli::{
    context::Context,
    error::Result,
    flags::{model::ModelFlags, values::build_enum_parser},
    output::evaluation::print_evaluation,
};

/// Score models and baselines on held-out reviews; the serving model is not modified
#[derive(Args)]
#[command(after_help = "Examples:
  parvecmf evaluate --report report.html
  parvecmf evaluate --models paper,svd --dims 10,20,50
  parvecmf evaluate --protocol time --models blend,recent-popularity,item-knn
  parvecmf evaluate --test test.csv --lists their-lists.csv")]
pub struct EvaluateCommand {
    /// Hold out random folds, the newest reviews, each user's last, or the rows of --test [default: cv]
    #[arg(long, value_parser = build_enum_parser::<Protocol>())]
    protocol: Option<Protocol>,
    /// Score on these rows of user, item and, if it has them, rating; train on the store's other reviews
    #[arg(long, value_name = "FILE", conflicts_with = "folds")]
    test: Option<PathBuf>,
    /// Also score another tool's user,rank,item rows; needs --test or --protocol last
    #[arg(long, value_name = "FILE")]
    lists: Option<PathBuf>,
    /// Folds, or periods under --protocol time [default: 5]
    #[arg(long, value_name = "N")]
    folds: Option<usize>,
    /// Models and baselines to score, separated by commas [default: all, or the one of --model]
    #[arg(long, value_parser = build_enum_parser::<Method>(), value_delimiter = ',', value_name = "NAMES")]
    models: Vec<Method>,
    /// Also measure lists of this length
    #[arg(short)]
    n: Option<usize>,
    /// The lowest relevant rating [default: 4 of 5, and proportionally on other scales]
    #[arg(long, alias = "relevance", value_name = "STARS", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Let duplicates of a review fall in different folds, as most papers do
    #[arg(long)]
    plain_folds: bool,
    /// Let lists include items that the user has bought before, and count a repeat as a hit
    #[arg(long)]
    include_seen: bool,
    /// Write a self-contained HTML report with charts
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
}

impl EvaluateCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let Self { protocol, test, lists, folds, models, n, threshold, plain_folds, include_seen, report, model } =
            self;
        let request = WriteRequest::Evaluate(EvaluateRequest {
            protocol,
            test: test.map(Source::from),
            lists: lists.map(Source::from),
            folds,
            models,
            settings: model.to_overrides_without_dims(),
            dims: model.dims,
            n,
            threshold,
            plain_folds,
            include_seen,
            report,
        });
        let response = context.create_executor().execute(&request)?;
        if let WriteSummary::Evaluate(evaluation) = &response.summary {
            print_evaluation(&mut context.output, evaluation)?;
        }
        response.report_error.map_or(Ok(()), |error| Err(error.into()))
    }
}
