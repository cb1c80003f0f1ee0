//! `status` and `history`.

use clap::Args;
use parvecmf::{HistoryEntry, Operation};
use serde_json::{Value, json};

use crate::cli::{
    context::Context,
    error::Result,
    flags::values::build_enum_parser,
    output::{cell::Cell, rows::OutputFormat},
};

/// Show the store's size, freshness and format, and whether to retrain
#[derive(Args)]
#[command(after_help = "Example:\n  parvecmf status --format json")]
pub struct StatusCommand;

impl StatusCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let status = context.open_reader()?.status()?;
        if context.output.format == OutputFormat::Json {
            return Ok(context.output.print_summary(&status)?);
        }
        let mut fields = json!(status);
        fields["scale"] = status.scale.to_string().into();
        fields["last_evaluation"] =
            json!(status.last_evaluation.map(|run| format!("{}, {}", format_time(run.time), summarize_run(&run))));
        for name in ["trained_at", "newest_review", "newest_event", "last_added_at"] {
            if let Some(time) = fields[name].as_i64().filter(|_| context.output.is_table()) {
                fields[name] = format_time(time).into();
            }
        }
        Ok(context.output.print_summary(&fields)?)
    }
}

/// List past ingests, trainings and evaluations, oldest first
#[derive(Args)]
#[command(after_help = "Example:\n  parvecmf history --kind evaluate")]
pub struct HistoryCommand {
    /// Only runs of this kind
    #[arg(long, value_parser = build_enum_parser::<Operation>())]
    kind: Option<Operation>,
}

impl HistoryCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let (runs, is_table) = (context.open_reader()?.history()?, context.output.is_table());
        let mut rows = context.output.start_rows(&["time", "kind", "details"])?;
        for run in runs.iter().filter(|run| self.kind.is_none_or(|kind| kind == run.kind)) {
            if is_table {
                rows.write_row(
                    [&format_time(run.time), &run.kind.to_string(), &summarize_run(run)].map(|text| Cell::Text(text)),
                )?;
            } else {
                rows.write_row([Cell::Count(run.time), Cell::Text(&run.kind.to_string()), Cell::Json(&run.details)])?;
            }
        }
        Ok(rows.flush()?)
    }
}

fn format_time(time: i64) -> String {
    jiff::Timestamp::from_second(time).map_or_else(|_| time.to_string(), |time| time.strftime("%F %R UTC").to_string())
}

/// Formats the main counts or metrics of a run in one line.
fn summarize_run(HistoryEntry { kind, details, .. }: &HistoryEntry) -> String {
    let select_fields =
        |object: &Value, names: &[&str]| Value::from_iter(names.iter().map(|&name| (name, object[name].clone())));
    let fields = match kind {
        Operation::Train => {
            json!([
                select_fields(details, &["reviews", "vocabulary"]),
                select_fields(&details["settings"], &["model", "dims"])
            ])
        }
        Operation::Evaluate => json!([
            select_fields(details, &["protocol", "reviews"]),
            select_fields(&details["results"][0], &["model", "map@5", "ndcg@10", "rmse"])
        ]),
        _ => details.clone(),
    };
    Cell::Json(&fields).to_table_text()
}
