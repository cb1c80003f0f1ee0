//! Buffered standard output in the selected format.

use std::{
    io::{self, BufWriter, Stdout, Write},
    sync::Arc,
};

use serde::Serialize;
use serde_json::Value;

use super::{
    cell::Cell,
    rows::{OutputFormat, RowWriter},
    terminal::Terminal,
};

pub struct Output {
    pub format: OutputFormat,
    stdout: BufWriter<Stdout>,
    terminal: Arc<Terminal>,
}

impl Output {
    pub fn new(format: OutputFormat, terminal: Arc<Terminal>) -> Self {
        Self { format, stdout: BufWriter::with_capacity(1 << 16, io::stdout()), terminal }
    }

    pub fn is_table(&self) -> bool {
        self.format == OutputFormat::Table
    }

    /// Clears the progress bar first, so that it does not overwrite the output.
    pub fn as_writer(&mut self) -> &mut dyn Write {
        self.terminal.clear_bar();
        &mut self.stdout
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }

    /// Writes the header for `columns`, and returns the writer for the rows.
    pub fn start_rows<'a>(&'a mut self, columns: &[&str]) -> io::Result<RowWriter<&'a mut dyn Write>> {
        let format = self.format;
        RowWriter::new(self.as_writer(), format, columns)
    }

    /// Prints one line per field in a table, and one column per field in CSV. A nested field is named `outer.inner`.
    pub fn print_summary(&mut self, summary: &impl Serialize) -> io::Result<()> {
        // `to_value` would widen an `f32` to `f64` and print its rounding error.
        let json = serde_json::to_string(summary)?;
        if self.format == OutputFormat::Json {
            return writeln!(self.as_writer(), "{json}");
        }
        let (value, mut fields) = (serde_json::from_str(&json)?, Vec::new());
        flatten_fields(String::new(), &value, &mut fields);
        if self.format == OutputFormat::Csv {
            let mut rows = self.start_rows(&fields.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
            rows.write_row(fields.iter().map(|(_, value)| Cell::Json(value)))?;
            return rows.flush();
        }
        let width = fields.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        let lines = fields.iter().map(|(name, value)| (name, Cell::Json(value).to_table_text()));
        lines
            .filter(|(_, value)| !value.is_empty())
            .try_for_each(|(name, value)| writeln!(self.as_writer(), "{name:width$}  {value}"))
    }
}

fn flatten_fields<'a>(path: String, value: &'a Value, fields: &mut Vec<(String, &'a Value)>) {
    let Value::Object(object) = value else { return fields.push((path, value)) };
    for (name, value) in object {
        flatten_fields(if path.is_empty() { name.clone() } else { format!("{path}.{name}") }, value, fields);
    }
}
