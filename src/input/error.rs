//! File-level read errors.

use std::io;

use super::{
    options::{Encoding, Field},
    row::Reject,
};
use crate::Scale;

pub(super) const NOT_TEXT_MESSAGE: &str = "the file is binary, or UTF-16 without a byte-order mark";

/// A failure of a whole file. The caller must discard the rows that were emitted before it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// The file cannot be opened or read, or its compressed stream is corrupt or truncated.
    #[error("cannot read {file}: {cause}")]
    Io {
        /// The file.
        file: String,
        /// The error from the operating system or the decompressor.
        #[source]
        cause: io::Error,
    },
    /// The file's format is unsupported.
    #[error("{file}: {cause}")]
    Unsupported {
        /// The file.
        file: String,
        /// The detected format, and how to convert it.
        cause: String,
    },
    /// An archive, a workbook or a Parquet file is corrupt or truncated.
    #[error("{file} is damaged or truncated: {cause}")]
    Damaged {
        /// The file.
        file: String,
        /// The parser's error message.
        cause: String,
    },
    /// The file starts with NUL bytes: it is binary, or UTF-16 without a byte-order mark.
    #[error("{file}: {NOT_TEXT_MESSAGE}")]
    NotText {
        /// The file.
        file: String,
    },
    /// The file contains bytes that are invalid in the encoding in use.
    #[error("{file}, line {line}: the text is not valid {encoding}")]
    Undecodable {
        /// The file.
        file: String,
        /// The line of the first invalid byte.
        line: u64,
        /// The encoding in use.
        encoding: Encoding,
    },
    /// The file is valid UTF-8 with non-ASCII characters, but another encoding was specified.
    #[error("{file} is valid UTF-8, and decoding it with the encoding {encoding} would corrupt its non-ASCII text")]
    PlainlyUtf8 {
        /// The file.
        file: String,
        /// The encoding in use.
        encoding: Encoding,
    },
    /// The file has a syntax error that makes row boundaries unreliable, such as an unclosed quote.
    #[error("{file}, line {line}: {cause}")]
    Malformed {
        /// The file.
        file: String,
        /// The line on which the error starts.
        line: u64,
        /// A description of the error.
        cause: String,
    },
    /// The file exceeds one of the [`limits`](super::limits).
    #[error("{file}{}: {limit}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
    OverLimit {
        /// The file.
        file: String,
        /// The line, if the limit applies to one row.
        line: Option<u64>,
        /// A description of the exceeded limit.
        limit: String,
    },
    /// A required field has no column.
    #[error("{file} has no column for {}. Its columns are {}", format_fields(fields), format_columns(columns))]
    MissingColumns {
        /// The file.
        file: String,
        /// The fields without a column.
        fields: Vec<Field>,
        /// The file's columns.
        columns: Vec<String>,
        /// Whether column overrides apply to this kind of file. They do not apply to lists.
        flags: bool,
    },
    /// The file could contain reviews or events.
    #[error("{file} could contain reviews or events: {cause}")]
    UnclearKind {
        /// The file.
        file: String,
        /// Why the kind is ambiguous.
        cause: String,
    },
    /// No column name is recognised as the time, but an unmapped column contains dates.
    #[error("{file} has no recognised time column, but column {column:?} contains dates")]
    UnreadDates {
        /// The file.
        file: String,
        /// The column that contains dates.
        column: String,
    },
    /// No id in a catalogue matches an item that has reviews or events in the store.
    #[error(
        "{file}: no id in column {column:?} (e.g. {sample:?}) matches an item with reviews or events (e.g. {stored:?})"
    )]
    UnmatchedCatalog {
        /// The file.
        file: String,
        /// The catalogue's item column.
        column: String,
        /// An example id from the catalogue.
        sample: String,
        /// An example id from the store.
        stored: String,
    },
    /// Several columns match one field equally well.
    #[error(
        "{file}: the {field} column is ambiguous: {} all match. Its columns are {}",
        format_columns(candidates),
        format_columns(columns)
    )]
    AmbiguousColumn {
        /// The file.
        file: String,
        /// The field.
        field: Field,
        /// The matching columns.
        candidates: Vec<String>,
        /// The file's columns.
        columns: Vec<String>,
        /// Whether column overrides apply to this kind of file. They do not apply to lists.
        flags: bool,
    },
    /// [`ReadOptions::columns`](super::ReadOptions::columns) names a column that is not in the file.
    #[error("{file} has no column {name:?} to read the {field} from. Its columns are {}", format_columns(columns))]
    UnknownColumn {
        /// The file.
        file: String,
        /// The field.
        field: Field,
        /// The specified column name.
        name: String,
        /// The file's columns.
        columns: Vec<String>,
    },
    /// [`ReadOptions::columns`](super::ReadOptions::columns) maps a field that this kind of file does not have.
    #[error(
        "the column mapping names the field {field}, which this kind of file does not have; its fields are {}",
        format_fields(fields)
    )]
    ForeignField {
        /// The field.
        field: Field,
        /// The fields that apply.
        fields: Vec<Field>,
    },
    /// No date in the file determines the order of day, month and year.
    #[error("{file}, line {line}: the date order of {value:?} is ambiguous, and no other date in the file resolves it")]
    AmbiguousDates {
        /// The file.
        file: String,
        /// The line of the first ambiguous date.
        line: u64,
        /// The text of that date.
        value: String,
    },
    /// Dates conflict with one another, or with the specified date order.
    #[error("{file}, line {line}: the date {value:?} conflicts with {against}")]
    ConflictingDates {
        /// The file.
        file: String,
        /// The line of the first conflicting date.
        line: u64,
        /// The text of that date.
        value: String,
        /// The earlier date or the date order that it conflicts with.
        against: String,
    },
    /// Too many ratings are outside the scale to be typing errors.
    #[error(
        "{file}: {count} of {read} ratings are outside the scale {scale} (ratings range from {lowest} to {highest}; \
         the first outside it is on line {line})"
    )]
    OffScale {
        /// The file.
        file: String,
        /// The line of the first rating outside the scale.
        line: u64,
        /// The number of ratings outside the scale.
        count: u64,
        /// The number of ratings checked.
        read: u64,
        /// The scale in use.
        scale: Scale,
        /// The file's lowest rating.
        lowest: f64,
        /// The file's highest rating.
        highest: f64,
    },
    /// More than half of the rows are invalid.
    #[error(
        "{}: {rejected} of {read} rows are invalid; the first is on line {}: {}",
        first.file, first.line, first.cause
    )]
    MostlyBad {
        /// The number of invalid rows.
        rejected: u64,
        /// The number of rows in the file.
        read: u64,
        /// The first invalid row.
        first: Box<Reject>,
    },
    /// A row is invalid in strict mode.
    #[error(
        "{}, line {}: {}; strict mode allows no invalid row, and the file has {rejected}",
        first.file, first.line, first.cause
    )]
    Strict {
        /// The number of invalid rows.
        rejected: u64,
        /// The first invalid row.
        first: Box<Reject>,
    },
    /// A time is invalid in strict mode.
    #[error(
        "{file}, line {line}: {value:?} is not a valid time; strict mode allows no invalid time, and the file has \
         {count}"
    )]
    StrictTime {
        /// The file.
        file: String,
        /// The line of the first invalid time.
        line: u64,
        /// The text of that time.
        value: String,
        /// The number of invalid times.
        count: u64,
    },
    /// The caller's `on_row` returned `ControlFlow::Break`.
    #[error("reading was stopped by the caller")]
    Stopped,
}

impl InputError {
    pub(super) fn from_io(file: &str, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData => Self::damaged(file, cause),
            _ => Self::Io { file: file.to_owned(), cause },
        }
    }

    pub(super) fn damaged(file: &str, cause: impl ToString) -> Self {
        Self::Damaged { file: file.to_owned(), cause: cause.to_string().chars().take(200).collect() }
    }

    pub(super) fn unsupported(file: &str, cause: impl Into<String>) -> Self {
        Self::Unsupported { file: file.to_owned(), cause: cause.into() }
    }

    pub(super) fn malformed(file: &str, line: u64, cause: impl Into<String>) -> Self {
        Self::Malformed { file: file.to_owned(), line, cause: cause.into() }
    }
}

/// Truncates `value` to 60 characters for use in a message.
pub(super) fn truncate_value(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &value[..end]),
        None => value.to_owned(),
    }
}

fn format_fields(fields: &[Field]) -> String {
    fields.iter().map(|field| field.name()).collect::<Vec<_>>().join(", ")
}

fn format_columns(columns: &[String]) -> String {
    const MAX_LISTED_COLUMNS: usize = 80;
    let quoted_names: Vec<_> =
        columns.iter().take(MAX_LISTED_COLUMNS).map(|name| format!("{:?}", truncate_value(name))).collect();
    quoted_names.join(", ") + if columns.len() > MAX_LISTED_COLUMNS { ", …" } else { "" }
}
