//! Input limits. They apply after decompression, and bound memory use for any file.

use super::error::InputError;

const MIB: usize = 1 << 20;

/// The maximum length of a row, and so of a line or field, in bytes.
pub const ROW_BYTES: usize = 8 * MIB;
/// The maximum length of a user or item id, in bytes.
pub const ID_BYTES: usize = 1024;
/// The maximum number of columns in a table, or keys in one JSON row.
pub const COLUMNS: usize = 16_384;
/// The maximum nesting depth of arrays and objects in a JSON row.
pub const JSON_DEPTH: usize = 64;
/// The maximum nesting depth of compression and archives around a file.
pub const LAYERS: usize = 4;
/// The maximum uncompressed size of a workbook, in bytes.
pub const WORKBOOK_BYTES: usize = 1024 * MIB;
/// The maximum size of a Parquet page or footer, in bytes.
pub const PARQUET_PAGE_BYTES: usize = 128 * MIB;
/// The maximum size, in bytes, of a zip, workbook or Parquet file read from a pipe or another archive. These formats
/// need random access, so they are spooled to a temporary file.
pub const SPOOL_BYTES: u64 = 4 << 30;

pub(super) fn build_limit_error(file: &str, line: Option<u64>, limit: String) -> InputError {
    InputError::OverLimit { file: file.to_owned(), line, limit }
}

pub(super) fn build_size_error(file: &str, line: Option<u64>, subject: &str, bytes: u64) -> InputError {
    build_limit_error(file, line, format!("{subject} is over the limit of {} MiB", bytes >> 20))
}

pub(super) fn build_row_size_error(file: &str, line: u64) -> InputError {
    build_size_error(file, Some(line), "the length of a row or field", ROW_BYTES as u64)
}

pub(super) fn build_column_count_error(file: &str, line: u64) -> InputError {
    build_limit_error(file, Some(line), format!("a row is over the limit of {COLUMNS} columns"))
}
