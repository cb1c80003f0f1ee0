//! Writes rows as a table, CSV or JSON Lines.

use std::io::{self, Write};

use clap::ValueEnum;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::cell::Cell;

/// Column widths are computed from this many rows. Later rows are streamed with the same widths.
const LAYOUT_ROW_COUNT: usize = 1000;
/// A wider cell overflows its column instead of widening every row.
const MAX_COLUMN_WIDTH: usize = 60;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum OutputFormat {
    /// Aligned columns
    #[default]
    Table,
    /// CSV with a header
    Csv,
    /// One object for a summary, and one object per line for rows
    Json,
}

/// Writes rows under one header. The output is complete only after [`RowWriter::flush`].
pub enum RowWriter<W: Write> {
    Table(TextTable<W>),
    Csv { output: Box<csv::Writer<W>>, field: Vec<u8> },
    Json { output: W, keys: Vec<String> },
}

impl<W: Write> RowWriter<W> {
    pub fn new(output: W, format: OutputFormat, columns: &[&str]) -> io::Result<Self> {
        let mut rows = match format {
            OutputFormat::Table => Self::Table(TextTable { output, pending_rows: Vec::new(), layout: Vec::new() }),
            OutputFormat::Csv => Self::from_csv_output(output),
            OutputFormat::Json => {
                return Ok(Self::Json {
                    output,
                    keys: columns.iter().map(|&name| Value::from(name).to_string()).collect(),
                });
            }
        };
        rows.write_row(columns.iter().map(|name| Cell::Text(name)))?;
        Ok(rows)
    }

    /// Writes CSV without a header.
    pub fn from_csv_output(output: W) -> Self {
        Self::Csv { output: Box::new(csv::Writer::from_writer(output)), field: Vec::new() }
    }

    pub fn write_row<'c>(&mut self, cells: impl IntoIterator<Item = Cell<'c>>) -> io::Result<()> {
        match self {
            Self::Table(table) => {
                table
                    .pending_rows
                    .push(cells.into_iter().map(|cell| (cell.to_table_text(), cell.is_number())).collect());
                if table.pending_rows.len() > LAYOUT_ROW_COUNT { table.write_pending_rows() } else { Ok(()) }
            }
            Self::Csv { output, field } => {
                for cell in cells {
                    field.clear();
                    cell.write_csv(field)?;
                    output.write_field(&field).map_err(unwrap_io_error)?;
                }
                output.write_record(None::<&[u8]>).map_err(unwrap_io_error)
            }
            Self::Json { output, keys } => {
                for (index, (key, cell)) in keys.iter().zip(cells).enumerate() {
                    for part in [if index == 0 { "{" } else { "," }, key, ":"] {
                        output.write_all(part.as_bytes())?;
                    }
                    cell.write_json(output)?;
                }
                output.write_all(b"}\n")
            }
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Table(table) => table.write_pending_rows().and_then(|()| table.output.flush()),
            Self::Csv { output, .. } => output.flush(),
            Self::Json { output, .. } => output.flush(),
        }
    }
}

/// Preserves `ErrorKind::BrokenPipe`, which the `csv` crate's conversion to `io::Error` discards.
fn unwrap_io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

pub struct TextTable<W> {
    output: W,
    /// Each cell's text, and whether it is a number. The header comes first.
    pending_rows: Vec<Vec<(String, bool)>>,
    /// Each column's width, and whether it aligns right.
    layout: Vec<(usize, bool)>,
}

impl<W: Write> TextTable<W> {
    fn write_pending_rows(&mut self) -> io::Result<()> {
        if self.layout.is_empty() {
            let [header, rows @ ..] = &mut self.pending_rows[..] else { return Ok(()) };
            for (column, (name, _)) in header.iter_mut().enumerate() {
                let max_width = rows.iter().map(|row| row[column].0.width().min(MAX_COLUMN_WIDTH)).max();
                // Omit an empty column, such as `title` in a store without a catalogue.
                if max_width == Some(0) {
                    name.clear();
                }
                self.layout.push((max_width.unwrap_or(0).max(name.width()), rows.iter().any(|row| row[column].1)));
            }
        }
        for row in self.pending_rows.drain(..) {
            let mut line = String::new();
            for ((text, _), &(width, aligns_right)) in
                row.iter().zip(&self.layout).filter(|((text, _), (width, _))| width + text.len() > 0)
            {
                let padding = " ".repeat(width.saturating_sub(text.width()));
                line.extend(if aligns_right { [&padding, text, "  "] } else { [text, &padding, "  "] });
            }
            writeln!(self.output, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
