//! `ingest` and `catalog`.

use std::path::PathBuf;

use clap::Args;
use parvecmf::{
    IngestRequest, IngestSummary, InputRequest, Preview, Progress, Retrain, Scale, WriteRequest, WriteSummary,
    input::{DateOrder, Encoding, Field, FileKind, Reject, Source},
};

use super::train::summarize_training;
use crate::cli::{
    context::Context,
    error::Result,
    flags::{model::ModelFlags, values::build_enum_parser},
    output::{
        cell::Cell,
        records::{ReviewPrinter, print_events},
        rows::OutputFormat,
    },
};

/// How many rejected rows are printed on standard error.
const MAX_PRINTED_REJECTS: u64 = 5;

/// Store reviews or orders, and update the model; the first ingest creates the store and trains
#[derive(Args)]
#[command(after_help = "Examples:
  parvecmf ingest dumps/2024-05-01.csv.gz
  parvecmf ingest export.csv --column user=customer --column rating=stars --dry-run
  parvecmf ingest orders_export.csv")]
pub struct IngestCommand {
    #[command(flatten)]
    input: InputFlags,
    /// The kind of rows in the files, if their columns are ambiguous; remembered
    #[arg(long, value_parser = build_enum_parser::<FileKind>())]
    kind: Option<FileKind>,
    /// The order of day and month, if the file's dates are ambiguous
    #[arg(long, value_name = "dmy|mdy|ymd")]
    date_order: Option<DateOrder>,
    /// The lowest and highest rating [default: 0.5-5, or the store's]
    #[arg(long, value_name = "MIN-MAX", allow_hyphen_values = true)]
    scale: Option<Scale>,
    /// Whether to retrain once the store has grown by a third, or by 2% with reviews that are 90 days newer
    #[arg(long, value_parser = build_enum_parser::<Retrain>(), default_value_t)]
    retrain: Retrain,
    /// A user id that marks a guest, such as Anonymous; remembered (repeatable)
    #[arg(long = "guest", value_name = "ID", allow_hyphen_values = true)]
    guests: Vec<String>,
    /// A user id that is one person, even if it looks like a guest placeholder; remembered (repeatable)
    #[arg(long = "person", value_name = "ID", allow_hyphen_values = true)]
    people: Vec<String>,
    /// Show the column mapping, sample rows and counts, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    model: ModelFlags,
}

/// Merge item titles, categories, groups, descriptions, brands and prices into the catalogue
#[derive(Args)]
#[command(
    after_help = "The columns are item, title, category, group, description, brand and price; only item is required.

Example:
  parvecmf catalog products.csv"
)]
pub struct CatalogCommand {
    #[command(flatten)]
    input: InputFlags,
}

#[derive(Args)]
#[group(skip)]
struct InputFlags {
    /// Files, directories, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read a field from the named column (repeatable)
    #[arg(long = "column", value_name = "FIELD=NAME", value_parser = parse_column_mapping)]
    columns: Vec<(Field, String)>,
    /// The text encoding, such as windows-1252; not remembered
    #[arg(long, value_name = "LABEL")]
    encoding: Option<Encoding>,
    /// Fail, and store nothing, on any bad row or unreadable time
    #[arg(long)]
    strict: bool,
    /// Write every bad row to this file, as CSV or, if it ends in .jsonl, as JSON Lines
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Treat the files as a full export: remove stored rows that are missing from them
    #[arg(long)]
    replace: bool,
    /// Proceed even if more than a third of the stored rows would be removed
    #[arg(long)]
    yes: bool,
}

fn parse_column_mapping(text: &str) -> Result<(Field, String), String> {
    let (field, name) = text.split_once('=').ok_or("expected FIELD=NAME, such as user=customer_id")?;
    Ok((field.parse()?, name.to_owned()))
}

impl From<InputFlags> for InputRequest {
    fn from(InputFlags { files, columns, encoding, strict, rejects, replace, yes }: InputFlags) -> Self {
        let sources = files.into_iter().map(Source::from).collect();
        Self { sources, columns, encoding, strict, replace, yes, rejects_file: rejects, max_rejects: None }
    }
}

impl IngestCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let Self { input, kind, date_order, scale, retrain, guests, people, dry_run, model } = self;
        let (rejects_file, settings) = (input.rejects.clone(), model.to_overrides()?);
        let request =
            IngestRequest { input: input.into(), kind, date_order, scale, retrain, guests, people, settings, dry_run };
        run_load(context, &WriteRequest::Ingest(request), rejects_file)
    }
}

impl CatalogCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let rejects_file = self.input.rejects.clone();
        run_load(context, &WriteRequest::Catalog(self.input.into()), rejects_file)
    }
}

/// Executes `request` and prints its summary. The first rejected rows are printed even if it fails.
fn run_load(context: &mut Context, request: &WriteRequest, rejects_file: Option<PathBuf>) -> Result {
    let mut reject_count = 0;
    let result =
        context.create_executor().execute_with_rejects(request, &mut |Reject { file, line, cause, .. }| {
            reject_count += 1;
            if reject_count <= MAX_PRINTED_REJECTS {
                context.terminal.warning(&format!("{file}, line {line}: {cause}"));
            }
            Ok(())
        });
    if reject_count > MAX_PRINTED_REJECTS {
        let hint = rejects_file
            .map_or("--rejects FILE writes them all".into(), |path| format!("all are in {}", path.display()));
        context.terminal.warning(&format!("{} more bad rows; {hint}", reject_count - MAX_PRINTED_REJECTS));
    }
    match result?.summary {
        WriteSummary::Ingest(summary) => print_ingest_summary(context, *summary),
        WriteSummary::IngestPreview(preview) => print_preview(context, *preview),
        summary => Ok(context.output.print_summary(&summary)?),
    }
}

fn print_ingest_summary(context: &mut Context, mut summary: IngestSummary) -> Result {
    summary.training.iter().for_each(|training| context.terminal.notice(&summarize_training(training)));
    if context.output.format != OutputFormat::Json {
        summary.files.clear();
    }
    Ok(context.output.print_summary(&summary)?)
}

fn print_preview(context: &mut Context, preview: Preview) -> Result {
    match context.output.format {
        OutputFormat::Json => return Ok(context.output.print_summary(&preview)?),
        OutputFormat::Csv => return print_ingest_summary(context, preview.summary),
        OutputFormat::Table => {}
    }
    let mut rows = context.output.start_rows(&["file", "format", "field", "column"])?;
    for report in &preview.summary.files {
        for (field, column) in &report.columns {
            rows.write_row([&report.file, &report.format.to_string(), field.name(), column].map(Cell::Text))?;
        }
    }
    rows.flush()?;
    drop(rows);
    writeln!(context.output.as_writer())?;
    if !preview.samples.is_empty() {
        let mut rows = ReviewPrinter::new(&mut context.output, &[])?;
        preview.samples.iter().try_for_each(|review| rows.write_review(review))?;
        rows.flush()?;
        writeln!(context.output.as_writer())?;
    }
    if !preview.event_samples.is_empty() {
        print_events(&mut context.output, |print_event| preview.event_samples.into_iter().try_for_each(print_event))?;
        writeln!(context.output.as_writer())?;
    }
    print_ingest_summary(context, preview.summary)
}
