//! The format-independent text representation of one row.

use std::{
    fmt::{Display, Write},
    ops::Range,
};

use foldhash::HashMap;

use crate::input::limits;

/// The cell error for a number that may be an id with its last digits rounded.
#[cfg(any(feature = "arrow", feature = "parquet", feature = "xlsx"))]
pub const PRECISION_LOSS_MESSAGE: &str =
    "has more digits than its numeric type represents exactly; export that column as text";

/// One row as text cells. Its buffers are reused between rows.
#[derive(Default)]
pub struct RawRecord {
    pub line: u64,
    /// The source text of the row.
    pub raw: String,
    /// An error that invalidates every cell of the row.
    pub row_error: Option<String>,
    /// Errors by column index. They are reported only for mapped columns.
    pub cell_errors: Vec<(usize, &'static str)>,
    text: String,
    /// Column indices with their ranges in `text`. Sparse, since a keyed row has few of its file's columns.
    cells: Vec<(usize, Range<usize>)>,
}

impl RawRecord {
    pub(super) fn reset(&mut self, line: u64, raw: &str) {
        self.line = line;
        raw.clone_into(&mut self.raw);
        self.row_error = None;
        self.cell_errors.clear();
        self.text.clear();
        self.cells.clear();
    }

    pub(super) fn push_cell(&mut self, column: usize, value: &str) {
        self.cells.push((column, self.text.len()..self.text.len() + value.len()));
        self.text.push_str(value);
    }

    /// Appends `value` to the last cell as a new line. A list has one element per line, and a blank line separates
    /// nested lists.
    pub(super) fn append_text(&mut self, value: impl Display) {
        if let Some((_, range)) = self.cells.last_mut() {
            let separator = if range.start == range.end { "" } else { "\n" };
            // Writing to a string cannot fail.
            let _ = write!(self.text, "{separator}{value}");
            range.end = self.text.len();
        }
    }

    /// Inserts `values` as the first columns, and shifts the existing cells right.
    pub(super) fn prepend_cells(&mut self, values: &[String]) {
        if !values.is_empty() {
            self.cells.iter_mut().for_each(|cell| cell.0 += values.len());
            self.cell_errors.iter_mut().for_each(|cell| cell.0 += values.len());
            values.iter().enumerate().for_each(|(column, value)| self.push_cell(column, value));
        }
    }

    /// Sets `raw` to the tab-separated cells except `excluded_columns`, for binary formats.
    #[cfg(any(feature = "arrow", feature = "parquet", feature = "xlsx"))]
    pub(super) fn join_cells_as_raw(&mut self, excluded_columns: &[usize]) {
        let mut cells = self.cells.iter().filter(|cell| !excluded_columns.contains(&cell.0)).peekable();
        let mut previous_column = cells.peek().map_or(0, |cell| cell.0);
        for (column, range) in cells {
            self.raw.extend((previous_column..*column).map(|_| '\t'));
            self.raw.push_str(&self.text[range.clone()]);
            previous_column = *column;
        }
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.text.len().max(self.raw.len()) > limits::ROW_BYTES
    }

    pub fn has_cell(&self, column: usize) -> bool {
        self.cells.iter().any(|cell| cell.0 == column)
    }

    /// The number of cells, including empty ones.
    pub(super) fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// Returns `""` for an absent cell.
    pub fn get_cell(&self, column: usize) -> &str {
        self.cells.iter().rfind(|cell| cell.0 == column).map_or("", |(_, range)| &self.text[range.clone()])
    }

    /// Yields the column index and the text of each non-empty cell.
    pub fn iter_non_empty(&self) -> impl DoubleEndedIterator<Item = (usize, &str)> {
        self.cells.iter().map(|(column, range)| (*column, &self.text[range.clone()])).filter(|cell| !cell.1.is_empty())
    }

    /// Returns the cells as column names, up to the last non-empty one.
    pub(super) fn to_column_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (column, name) in self.iter_non_empty() {
            names.resize(names.len().max(column + 1), String::new());
            names[column] = name.chars().take(KeyColumns::MAX_NAME_BYTES).collect();
        }
        names
    }

    /// Whether this row repeats `header`, as in files concatenated with `cat`.
    pub(super) fn equals_header(&self, header: &[String]) -> bool {
        let header_cells = header.iter().map(String::as_str).enumerate().filter(|(_, name)| !name.is_empty());
        self.iter_non_empty().eq(header_cells)
    }
}

/// Assigns column indices to the keys of a file, in order of first appearance.
#[derive(Default)]
pub struct KeyColumns {
    pub names: Vec<String>,
    index_by_name: HashMap<String, usize>,
}

impl KeyColumns {
    const MAX_NAME_BYTES: usize = 256;

    /// Returns `None` if `name` is over `MAX_NAME_BYTES` or the column limit is reached. Product attributes can have an
    /// unbounded number of keys.
    pub fn get_or_insert_column(&mut self, name: &str) -> Option<usize> {
        if let Some(&column) = self.index_by_name.get(name) {
            return Some(column);
        }
        (self.names.len() < limits::COLUMNS && name.len() <= Self::MAX_NAME_BYTES).then(|| {
            self.index_by_name.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }
}
