//! `export`.

use std::io::{self, Write};

use clap::{Args, Subcommand};
use parvecmf::{VectorKind, VectorRow};

use crate::cli::{
    context::Context,
    error::{CliError, Result},
    flags::values::build_enum_parser,
    output::{
        cell::Cell,
        records::{OptionalColumn, ReviewPrinter, print_events, print_events_with_ids},
        rows::{OutputFormat, RowWriter},
    },
};

/// Print the stored reviews or events, or the model's vectors
#[derive(Args)]
#[command(after_help = "Examples:
  parvecmf export reviews --format json > reviews.jsonl
  parvecmf export vectors --of items > items.vec")]
pub struct ExportCommand {
    #[command(subcommand)]
    kind: ExportKind,
}

#[derive(Subcommand)]
enum ExportKind {
    /// The current version of each review, unescaped under --format json
    #[command(after_help = "Example:\n  parvecmf export reviews --format json")]
    Reviews {
        /// Add a column of helpful votes
        #[arg(long)]
        helpful: bool,
        /// Add the columns review_id and number, either of which `remove` takes, and time_ms and updated_at
        #[arg(long)]
        ids: bool,
    },
    /// The stored orders and other events
    #[command(after_help = "Example:\n  parvecmf export events --format csv")]
    Events {
        /// Add the columns event_id, time_ms and updated_at
        #[arg(long)]
        ids: bool,
    },
    /// Vectors in word2vec's text format, or under --format as CSV or JSON
    #[command(
        after_help = "users and items share one vector space, and so do user-text and item-text. words and reviews \
                      each have their own.\n\nExample:\n  parvecmf export vectors --of words"
    )]
    Vectors {
        /// Factors of users or items, text vectors of either, word vectors or paragraph vectors
        #[arg(long, value_parser = build_enum_parser::<VectorKind>())]
        of: VectorKind,
    },
}

impl ExportCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let reader = context.open_reader()?;
        match self.kind {
            ExportKind::Reviews { helpful, ids } => {
                let mut optional_columns = Vec::from_iter(helpful.then_some(OptionalColumn::Helpful));
                if ids {
                    optional_columns.extend([
                        OptionalColumn::Id,
                        OptionalColumn::Number,
                        OptionalColumn::TimeMs,
                        OptionalColumn::UpdateTime,
                    ]);
                }
                let mut rows = ReviewPrinter::new(&mut context.output, &optional_columns)?;
                reader.export_numbered_reviews(|number, review| rows.write_numbered_review(Some(number), &review))?;
                rows.flush()
            }
            ExportKind::Events { ids: true } => {
                print_events_with_ids(&mut context.output, |print_event| reader.export_events(print_event))
            }
            ExportKind::Events { ids: false } => {
                print_events(&mut context.output, |print_event| reader.export_events(print_event))
            }
            ExportKind::Vectors { of } => {
                let (format, output) = (context.output.format, context.output.as_writer());
                let write_vector = match format {
                    OutputFormat::Table => write_vector_as_word2vec,
                    OutputFormat::Csv => write_vector_as_csv,
                    OutputFormat::Json => write_vector_as_json,
                };
                reader.export_vectors(of, |row| write_vector(output, row).map_err(CliError::from))
            }
        }
    }
}

fn write_vector_as_csv(output: &mut dyn Write, row: VectorRow<'_>) -> io::Result<()> {
    match row {
        VectorRow::Shape { dims, .. } => {
            writeln!(output, "id{}", String::from_iter((0..dims).map(|index| format!(",v{index}"))))
        }
        VectorRow::Vector(id, vector) => {
            let mut line = Vec::new();
            let mut rows = RowWriter::from_csv_output(&mut line);
            rows.write_row([Cell::Text(id)].into_iter().chain(vector.iter().copied().map(Cell::Score)))?;
            rows.flush()?;
            drop(rows);
            output.write_all(&line)
        }
    }
}

fn write_vector_as_json(output: &mut dyn Write, row: VectorRow<'_>) -> io::Result<()> {
    let VectorRow::Vector(id, vector) = row else { return Ok(()) };
    writeln!(output, r#"{{"id":{},"vector":{}}}"#, serde_json::to_string(id)?, serde_json::to_string(vector)?)
}

/// Fields are separated by whitespace, so whitespace and control characters in ids are percent-encoded.
fn write_vector_as_word2vec(output: &mut dyn Write, row: VectorRow<'_>) -> io::Result<()> {
    let (id, vector) = match row {
        VectorRow::Shape { count, dims } => return writeln!(output, "{count} {dims}"),
        VectorRow::Vector(id, vector) => (id, vector),
    };
    let mut line = Vec::new();
    for (offset, character) in id.char_indices() {
        let mut bytes = [0; 4];
        let bytes = character.encode_utf8(&mut bytes).as_bytes();
        let looks_encoded = match id.as_bytes()[offset..] {
            [b'%', high, low, ..] => high.is_ascii_hexdigit() && low.is_ascii_hexdigit(),
            _ => false,
        };
        if character.is_whitespace() || character.is_control() || looks_encoded {
            bytes.iter().try_for_each(|byte| write!(line, "%{byte:02X}"))?;
        } else {
            line.extend(bytes);
        }
    }
    for &value in vector {
        line.push(b' ');
        Cell::Score(value).write_json(&mut line)?;
    }
    line.push(b'\n');
    output.write_all(&line)
}
