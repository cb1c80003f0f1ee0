//! The events that readers emit to the ingest pipeline: rows, and metadata on rows and files.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::input::{Field, FileKind, InputError, Row};

/// Events are emitted in file order. The public API exposes only the rows.
pub(crate) enum ReaderEvent<T> {
    FileStart(DumpColumns),
    Row(Row<T>),
    /// Precedes a rejected row.
    RejectedKeys(RejectedRowKeys),
    /// Precedes a row that omits a text key which other rows of its file have.
    Omitted(OmittedFields),
    /// The XXH3-128 hash of the file's raw rows, including unmapped columns. For Parquet and frames, it covers the
    /// time-typed columns and the columns that are read, except `time_ms` and auxiliary fields without an override.
    FileEnd(u128),
}

/// The text fields whose key a row omits. An omitted field differs from an empty one.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OmittedFields {
    pub summary: bool,
    pub text: bool,
}

/// The identifying fields of a rejected row, where they are readable.
pub(crate) struct RejectedRowKeys {
    pub file: String,
    pub line: u64,
    /// If false, cells may be missing or shifted into the wrong columns.
    pub is_well_formed: bool,
    pub user: Option<String>,
    pub item: Option<String>,
    pub id: Option<String>,
    pub text: String,
}

/// File-level properties derived from the column mapping.
#[derive(Clone, Default)]
pub(crate) struct DumpColumns {
    pub kind: FileKind,
    pub missing: Vec<Field>,
    /// Whether ids come from a column that may instead contain row numbers or other ids: a review column named `id`, or
    /// any event id column. False if the column was chosen by an override.
    pub has_generic_id_column: bool,
    /// Whether the dump states if an order line is cancelled: it has a status, a cancellation time or a net quantity.
    pub has_status: bool,
}

pub(crate) type ReaderCallback<'a, T> = &'a mut dyn FnMut(ReaderEvent<T>) -> ControlFlow<()>;

pub fn emit_event<T>(callback: ReaderCallback<'_, T>, event: ReaderEvent<T>) -> Result<(), InputError> {
    if callback(event).is_break() { Err(InputError::Stopped) } else { Ok(()) }
}
