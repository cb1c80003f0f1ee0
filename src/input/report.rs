//! Per-file read results: the detected format, the layout to save, and row counts.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::options::{DateOrder, Field, FileKind};
use crate::Progress;

/// A file's format, detected from its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Fields separated by commas, semicolons, pipes, `::` or spaces.
    Csv,
    /// Fields separated by tabs.
    Tsv,
    /// JSON Lines or a JSON array.
    Json,
    /// SNAP's blocks of `review/score: 5.0` lines.
    Blocks,
    /// Apache Parquet.
    Parquet,
    /// One sheet of an Excel workbook.
    Xlsx,
    /// Arrow data in memory.
    Frame,
}

impl Format {
    /// Formats of one family share saved layouts. The name is part of the stored layout key.
    pub(super) fn get_layout_family(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Blocks => "blocks",
            _ => "table",
        }
    }

    /// Whether each row contains its own field names.
    pub(super) fn has_keys(self) -> bool {
        matches!(self, Self::Json | Self::Blocks)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Csv => "CSV",
            Self::Tsv => "TSV",
            Self::Frame => "frame",
            Self::Json => "JSON",
            Self::Blocks => "SNAP blocks",
            Self::Parquet => "Parquet",
            Self::Xlsx => "xlsx",
        })
    }
}

/// The native type of a frame's ids. Ids are always stored as text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum IdType {
    /// Strings, or any type not named here.
    #[default]
    Text,
    /// Numbers.
    Integer,
    /// UUIDs.
    Uuid,
}

/// Saved read settings, so that the next file with the same columns needs no options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// Identifies the layout by its columns. A newer layout replaces one with the same key. Empty for a headerless
    /// file, whose layout is not saved.
    pub key: String,
    /// The column overrides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<(Field, String)>,
    /// The date order, if it was specified or inferred.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// For events in JSON or SNAP blocks, whose `key` has only the required columns: every key seen so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// For a frame: the types of its user and item ids.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub id_types: Vec<(Field, IdType)>,
}

/// The report on one completely read file.
#[derive(Clone, Debug, Serialize)]
pub struct FileReport {
    /// The path; `dump.zip/reviews.csv` inside an archive, and `book.xlsx[Sheet2]` in a workbook of several sheets.
    pub file: String,
    /// The format.
    pub format: Format,
    /// The kind that an ingest detected or was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<FileKind>,
    /// The column that each field was read from. Empty for an empty file.
    pub columns: Vec<(Field, String)>,
    /// The optional fields that the file has no column for.
    pub missing: Vec<Field>,
    /// The number of rows in the file: valid, invalid and unpublished.
    pub read: u64,
    /// The number of invalid rows.
    pub rejected: u64,
    /// The number of reviews and products that the source marks as spam, rejected, draft or similar. They are not
    /// emitted.
    pub unpublished: u64,
    /// The number of valid rows whose time was unparseable, before 1970 or far in the future.
    pub times_dropped: u64,
    /// The layout to save for later files with the same columns.
    pub layout: Layout,
    /// Messages for the user: skipped files, saved settings that were applied, and an example of dropped times.
    pub notes: Vec<String>,
    /// The subset of `notes` that reports skipped data.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl FileReport {
    /// Sends each note to `progress` as a notice or a warning.
    pub fn tell(&self, progress: &dyn Progress) {
        for note in &self.notes {
            let line = format!("{}: {note}", self.file);
            if self.warnings.contains(note) { progress.warning(&line) } else { progress.notice(&line) }
        }
    }

    pub(crate) fn add_warning(&mut self, note: String) {
        self.notes.push(note.clone());
        self.warnings.push(note);
    }
}
