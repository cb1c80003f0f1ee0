//! The result of reading one row.

use serde::{Deserialize, Serialize};

/// One row of a file.
#[derive(Clone, Debug)]
pub enum Row<T> {
    /// Marks the start of a file of reviews. It is not counted as a row.
    File,
    /// A valid row.
    Good(T),
    /// An invalid row.
    Bad(Reject),
}

/// An invalid row and its cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reject {
    /// The file, named as in [`FileReport::file`](super::FileReport::file).
    pub file: String,
    /// The line on which the row starts, from 1; in Parquet, xlsx and frames, the row's number.
    pub line: u64,
    /// Why the row is invalid.
    pub cause: String,
    /// The source text of the row, without its line terminator. Cells of Parquet, xlsx and frames are joined by tabs.
    pub row: String,
}
