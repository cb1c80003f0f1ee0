//! Reader for Parquet, using the row API, which does not depend on Arrow.

use std::{
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use jiff::Timestamp;
use parquet::{
    basic::{Compression, ConvertedType, LogicalType, Repetition},
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    record::{Field as Value, Row, reader::RowIter},
    schema::types::{Type, TypePtr},
};
use uuid::Uuid;

use super::{
    parquet_pages::{PageLimitedFile, PageTooLarge},
    record::RawRecord,
    table::{RowSource, TableReader},
    typed::{
        NESTED_VALUE_MESSAGE, append_bytes, append_date, append_decimal, append_float, append_time, finish_typed_row,
    },
};
use crate::input::{Format, InputError, limits};

/// Each value in a batch pins its page in memory, so batches are small.
const BATCH_ROWS: usize = 16;

pub fn open_parquet_file(name: &str, file: File) -> Result<TableReader<'static>, InputError> {
    let reader = catch_parquet_errors(name, || SerializedFileReader::new(PageLimitedFile(file)))?;
    let schema = reader.metadata().file_metadata().schema_descr().root_schema_ptr();
    let mut chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
    if chunks.any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO)) {
        return Err(InputError::unsupported(
            name,
            "the Parquet compression codec is unsupported; use snappy, gzip, zstd or lz4",
        ));
    }
    let (names, columns) = catch_parquet_errors(name, || Ok(flatten_columns(&schema).into_iter().unzip()))?;
    let rows = Some(RowIter::from_file_into(Box::new(reader)).with_batch_size(BATCH_ROWS));
    let parquet = ParquetReader {
        file: name.to_owned(),
        schema,
        names,
        columns,
        selected_columns: Vec::new(),
        unhashed_columns: Vec::new(),
        rows,
        row_number: 0,
    };
    Ok(TableReader::new(name, Format::Parquet, parquet))
}

/// The position of a column in the schema.
struct ParquetColumn {
    field_index: usize,
    /// The index within the field, if the field is a struct.
    member_index: Option<usize>,
    is_uuid: bool,
    is_time: bool,
}

/// Flattens struct members to columns such as `user.id`.
fn flatten_columns(schema: &Type) -> Vec<(String, ParquetColumn)> {
    let build_column = |field_index, member_index, field_type: &Type| {
        let logical_type = field_type.get_basic_info().logical_type_ref();
        let is_time = matches!(logical_type, Some(LogicalType::Timestamp { .. } | LogicalType::Date));
        ParquetColumn { field_index, member_index, is_uuid: logical_type == Some(&LogicalType::Uuid), is_time }
    };
    let mut columns = Vec::new();
    for (field_index, field_type) in schema.get_fields().iter().enumerate() {
        let info = field_type.get_basic_info();
        if field_type.is_group()
            && info.converted_type() == ConvertedType::NONE
            && info.repetition() != Repetition::REPEATED
        {
            for (member_index, member) in field_type.get_fields().iter().enumerate() {
                columns.push((
                    format!("{}.{}", field_type.name(), member.name()),
                    build_column(field_index, Some(member_index), member),
                ));
            }
        } else {
            columns.push((field_type.name().to_owned(), build_column(field_index, None, field_type)));
        }
    }
    columns
}

/// Converts errors and panics to [`InputError`]. The `parquet` crate panics on some corrupt files, and on types that
/// its row API does not support.
fn catch_parquet_errors<T>(file: &str, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, InputError> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ParquetError::External(error))) if error.is::<PageTooLarge>() => {
            Err(limits::build_size_error(file, None, "a Parquet page or footer", limits::PARQUET_PAGE_BYTES as u64))
        }
        Ok(Err(error)) => Err(InputError::damaged(file, error)),
        Err(_) => Err(InputError::damaged(file, "the Parquet data does not match its schema")),
    }
}

struct ParquetReader {
    file: String,
    schema: TypePtr,
    names: Vec<String>,
    columns: Vec<ParquetColumn>,
    /// Each selected column index, with the index of its field in the projection.
    selected_columns: Vec<(usize, usize)>,
    unhashed_columns: Vec<usize>,
    rows: Option<RowIter<'static>>,
    row_number: u64,
}

impl RowSource for ParquetReader {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn select_columns(&mut self, columns: &[usize], unhashed_columns: &[usize]) -> Result<(), InputError> {
        let Some(rows) = self.rows.take_if(|_| self.selected_columns.is_empty()) else { return Ok(()) };
        let mut fields = Vec::new();
        // Time columns are always selected, so that an unmapped date column can be reported.
        for (index, column) in self.columns.iter().enumerate() {
            if !column.is_time && !columns.contains(&index) {
                if !unhashed_columns.contains(&index) {
                    continue;
                }
                self.unhashed_columns.push(index);
            }
            if fields.last() != Some(&column.field_index) {
                fields.push(column.field_index);
            }
            self.selected_columns.push((index, fields.len() - 1));
        }
        let fields = fields.into_iter().map(|field| Arc::clone(&self.schema.get_fields()[field])).collect();
        let projection = Type::group_type_builder(self.schema.name()).with_fields(fields);
        self.rows = Some(catch_parquet_errors(&self.file, || {
            Ok(rows.project(Some(projection.build()?))?.with_batch_size(BATCH_ROWS))
        })?);
        Ok(())
    }

    fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        let row = catch_parquet_errors(&self.file, || self.rows.as_mut().and_then(Iterator::next).transpose())?;
        let Some(row) = row else { return Ok(false) };
        self.row_number += 1;
        record.reset(self.row_number, "");
        for &(column, field_index) in &self.selected_columns {
            let ParquetColumn { member_index, is_uuid, .. } = self.columns[column];
            let value = match (get_value(&row, field_index), member_index) {
                (Value::Group(members), Some(member_index)) => get_value(members, member_index),
                (value, _) => value,
            };
            record.push_cell(column, "");
            if let (true, Value::Bytes(bytes)) = (is_uuid, value)
                && let Ok(uuid) = Uuid::from_slice(bytes.data())
            {
                record.append_text(uuid);
            } else if let Err(cause) = catch_parquet_errors(&self.file, || Ok(append_value(record, value)))? {
                record.cell_errors.push((column, cause));
            }
        }
        finish_typed_row(record, &self.file, &self.unhashed_columns)?;
        Ok(true)
    }
}

fn get_value(row: &Row, field_index: usize) -> &Value {
    row.get_column_iter().nth(field_index).map_or(&Value::Null, |(_, value)| value)
}

fn append_value(record: &mut RawRecord, value: &Value) -> Result<(), &'static str> {
    match value {
        Value::Date(days) => append_date(record, *days),
        Value::TimestampMillis(milliseconds) => append_time(record, Timestamp::from_millisecond(*milliseconds)),
        Value::TimestampMicros(microseconds) => append_time(record, Timestamp::from_microsecond(*microseconds)),
        Value::Null => {}
        Value::Str(text) => record.append_text(text),
        Value::Bytes(bytes) => append_bytes(record, bytes.data())?,
        Value::Float(number) => append_float(record, *number, f32::MANTISSA_DIGITS)?,
        Value::Double(number) => append_float(record, *number, f64::MANTISSA_DIGITS)?,
        Value::Decimal(_) => append_decimal(record, &value.to_string()),
        Value::ListInternal(list) => {
            record.append_text("");
            list.elements().iter().try_for_each(|element| append_value(record, element))?;
        }
        Value::Group(_) | Value::MapInternal(_) => return Err(NESTED_VALUE_MESSAGE),
        _ => record.append_text(value),
    }
    Ok(())
}
