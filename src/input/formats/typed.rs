//! Converts typed Parquet and Arrow values to cell text.

use std::fmt::Display;

use jiff::Timestamp;

use super::record::{PRECISION_LOSS_MESSAGE, RawRecord};
use crate::input::{InputError, limits};

pub const NESTED_VALUE_MESSAGE: &str = "is a nested record; expected a scalar or a list";

/// Checks the size limit and sets `raw`, which omits `unhashed_columns`, after the last cell is added.
pub fn finish_typed_row(record: &mut RawRecord, file: &str, unhashed_columns: &[usize]) -> Result<(), InputError> {
    if record.is_over_limit() {
        return Err(limits::build_row_size_error(file, record.line));
    }
    record.join_cells_as_raw(unhashed_columns);
    Ok(())
}

pub fn append_date(record: &mut RawRecord, days_since_1970: i32) {
    append_time(record, Timestamp::from_second(i64::from(days_since_1970) * 86_400));
}

/// An out-of-range time becomes unparseable text, so it is dropped like any other invalid date.
pub fn append_time(record: &mut RawRecord, time: Result<Timestamp, jiff::Error>) {
    match time {
        Ok(time) => record.append_text(time),
        Err(_) => record.append_text("out of range"),
    }
}

/// NaN is a missing value: data frames convert an integer column with nulls to floats. Fails from
/// 2^`mantissa_digits`, where integers are no longer exact.
pub fn append_float(
    record: &mut RawRecord,
    number: impl Display + Into<f64> + Copy,
    mantissa_digits: u32,
) -> Result<(), &'static str> {
    if !number.into().is_nan() {
        record.append_text(number);
    }
    if number.into().abs() >= (1_u64 << mantissa_digits) as f64 { Err(PRECISION_LOSS_MESSAGE) } else { Ok(()) }
}

/// Strips the trailing zeros with which `digits` is padded to the column's scale.
pub fn append_decimal(record: &mut RawRecord, digits: &str) {
    record.append_text(if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits });
}

pub fn append_bytes(record: &mut RawRecord, bytes: &[u8]) -> Result<(), &'static str> {
    record.append_text(str::from_utf8(bytes).map_err(|_| "is not valid UTF-8")?);
    Ok(())
}
