//! Detects the format of a text file, and opens the reader for it.

use super::{
    blocks::{BlockReader, is_block_format},
    delimited::open_delimited,
    json::reader::{JsonReader, is_json_format, is_pandas_object},
    record::RawRecord,
    table::{HEAD_BYTES, SAMPLE_ROWS, TableReader},
    unquoted::{Separator, UnquotedReader},
};
use crate::input::{Format, InputError, mapping::columns::ColumnSpec, source::decode::TextBuffer};

/// Detects the format from the first bytes of a file. Returns `Csv` for text with any delimiter.
pub fn detect_text_format(head: &str) -> Format {
    if is_json_format(head) {
        Format::Json
    } else if is_block_format(head) {
        Format::Blocks
    } else {
        Format::Csv
    }
}

pub fn open_text_table<'a>(text: TextBuffer<'a>, spec: &ColumnSpec) -> Result<TableReader<'a>, InputError> {
    let mut table = open_by_format(text, spec)?;
    sample_keys(&mut table)?;
    Ok(table)
}

/// Discovers the columns from the prefix of a file, which may be truncated anywhere.
pub fn preview_text_table<'a>(head: TextBuffer<'a>, spec: &ColumnSpec) -> Option<TableReader<'a>> {
    let mut table = open_by_format(head, spec).ok()?;
    (sample_keys(&mut table).is_ok() || !table.columns().is_empty()).then_some(table)
}

fn open_by_format<'a>(mut text: TextBuffer<'a>, spec: &ColumnSpec) -> Result<TableReader<'a>, InputError> {
    text.look_ahead(HEAD_BYTES)?;
    let file = text.file.clone();
    match detect_text_format(text.remaining()) {
        Format::Json => Ok(TableReader::new(&file, Format::Json, JsonReader::new(text, spec))),
        Format::Blocks => Ok(TableReader::new(&file, Format::Blocks, BlockReader::new(text))),
        _ => match Separator::detect_from_text(text.remaining(), spec.schema) {
            Some(separator) => TableReader::from_grid(&file, Format::Csv, UnquotedReader::new(text, separator), spec),
            None => open_delimited(text, spec),
        },
    }
}

/// Discovers the keys of the first [`SAMPLE_ROWS`] rows of a keyed format, since any single row may omit some.
fn sample_keys(table: &mut TableReader) -> Result<(), InputError> {
    if table.format.has_keys() {
        table.peek_rows(SAMPLE_ROWS)?;
    }
    let rows = table.lookahead();
    match rows.front() {
        Some(RawRecord { line, row_error: Some(row_error), .. }) if table.columns().is_empty() => {
            Err(InputError::malformed(&table.file, *line, row_error))
        }
        Some(_) if rows.len() == 1 && is_pandas_object(table.columns()) => {
            let cause = "the file is a pandas data frame in a single JSON object; save it with orient=\"records\"";
            Err(InputError::unsupported(&table.file, cause))
        }
        _ => Ok(()),
    }
}
