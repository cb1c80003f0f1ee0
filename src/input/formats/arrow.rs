//! Reader for in-memory Arrow data, such as a pandas or polars frame.

use std::vec;

use arrow_array::{
    Array, RecordBatch,
    cast::AsArray,
    downcast_dictionary_array, downcast_integer_array,
    types::{
        Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float16Type, Float32Type,
        Float64Type, TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
    },
};
use arrow_schema::{DataType, FieldRef, TimeUnit};
use jiff::Timestamp;
use uuid::Uuid;

use super::{
    record::RawRecord,
    table::{RowSource, TableReader},
    typed::{
        NESTED_VALUE_MESSAGE, append_bytes, append_date, append_decimal, append_float, append_time, finish_typed_row,
    },
};
use crate::input::{Format, IdType, InputError, source::frame::Frame};

/// Opens `frame` as a table. Struct members are flattened to columns such as `user.id`.
pub fn open_frame(frame: Frame) -> TableReader<'static> {
    let (mut names, mut columns) = (Vec::new(), Vec::new());
    for (field_index, field) in frame.schema.fields().iter().enumerate() {
        let DataType::Struct(members) = field.data_type() else {
            names.push(field.name().clone());
            columns.push(ArrowColumn { field_index, member_index: None, field: field.clone() });
            continue;
        };
        for (member_index, member_field) in members.iter().enumerate() {
            names.push(format!("{}.{}", field.name(), member_field.name()));
            columns.push(ArrowColumn { field_index, member_index: Some(member_index), field: member_field.clone() });
        }
    }
    let (file, batches) = (frame.name.clone(), frame.batches.into_iter());
    let reader = ArrowReader {
        file,
        names,
        columns,
        selected_columns: Vec::new(),
        unhashed_columns: Vec::new(),
        batches,
        batch: None,
        batch_row_index: 0,
        row_number: 0,
    };
    TableReader::new(&frame.name, Format::Frame, reader)
}

struct ArrowColumn {
    field_index: usize,
    /// The index within the field, if the field is a struct.
    member_index: Option<usize>,
    field: FieldRef,
}

impl ArrowColumn {
    fn is_uuid(&self) -> bool {
        self.field.data_type() == &DataType::FixedSizeBinary(16)
            && self.field.extension_type_name() == Some("arrow.uuid")
    }

    fn get_value_type(&self) -> &DataType {
        match self.field.data_type() {
            DataType::Dictionary(_, values) => values,
            data_type => data_type,
        }
    }

    fn append_cell(&self, record: &mut RawRecord, batch: &RecordBatch, row: usize) -> Result<(), &'static str> {
        let outer_array = batch.column(self.field_index);
        let array = self.member_index.map_or(outer_array, |member| outer_array.as_struct().column(member));
        if outer_array.is_null(row) || array.is_null(row) {
            return Ok(());
        } else if !self.is_uuid() {
            return append_value(record, array, row);
        }
        Uuid::from_slice(array.as_fixed_size_binary().value(row)).into_iter().for_each(|uuid| record.append_text(uuid));
        Ok(())
    }
}

struct ArrowReader {
    file: String,
    names: Vec<String>,
    columns: Vec<ArrowColumn>,
    selected_columns: Vec<usize>,
    unhashed_columns: Vec<usize>,
    batches: vec::IntoIter<RecordBatch>,
    batch: Option<RecordBatch>,
    batch_row_index: usize,
    row_number: u64,
}

impl RowSource for ArrowReader {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn select_columns(&mut self, columns: &[usize], unhashed_columns: &[usize]) -> Result<(), InputError> {
        // Time columns are always selected, so that an unmapped date column can be reported.
        let is_time = |index: usize| {
            matches!(
                self.columns[index].get_value_type(),
                DataType::Timestamp(..) | DataType::Date32 | DataType::Date64
            )
        };
        let is_hashed = |index: &usize| is_time(*index) || columns.contains(index);
        self.unhashed_columns = unhashed_columns.iter().copied().filter(|index| !is_hashed(index)).collect();
        self.selected_columns =
            (0..self.columns.len()).filter(|index| is_hashed(index) || unhashed_columns.contains(index)).collect();
        Ok(())
    }

    fn get_id_type(&self, column: usize) -> Option<IdType> {
        let column = self.columns.get(column).filter(|column| !column.get_value_type().is_null())?;
        Some(match column.get_value_type() {
            _ if column.is_uuid() => IdType::Uuid,
            number if number.is_numeric() => IdType::Integer,
            _ => IdType::Text,
        })
    }

    fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        if self.batch.as_ref().is_none_or(|batch| self.batch_row_index == batch.num_rows()) {
            (self.batch, self.batch_row_index) = (self.batches.find(|batch| batch.num_rows() > 0), 0);
        }
        let Some(batch) = &self.batch else { return Ok(false) };
        self.row_number += 1;
        record.reset(self.row_number, "");
        for &column in &self.selected_columns {
            record.push_cell(column, "");
            if let Err(cause) = self.columns[column].append_cell(record, batch, self.batch_row_index) {
                record.cell_errors.push((column, cause));
            }
        }
        self.batch_row_index += 1;
        finish_typed_row(record, &self.file, &self.unhashed_columns)?;
        Ok(true)
    }
}

fn append_value(record: &mut RawRecord, array: &dyn Array, row: usize) -> Result<(), &'static str> {
    macro_rules! get_primitive {
        ($type:ty) => {
            array.as_primitive::<$type>().value(row)
        };
    }
    macro_rules! append_decimal_of {
        ($type:ty) => {
            append_decimal(record, &array.as_primitive::<$type>().value_as_string(row))
        };
    }
    if array.is_null(row) {
        return Ok(());
    }
    downcast_integer_array!(
        array => record.append_text(array.value(row)),
        DataType::Null => {},
        DataType::Boolean => record.append_text(array.as_boolean().value(row)),
        DataType::Utf8 => record.append_text(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => record.append_text(array.as_string::<i64>().value(row)),
        DataType::Utf8View => record.append_text(array.as_string_view().value(row)),
        DataType::Binary => append_bytes(record, array.as_binary::<i32>().value(row))?,
        DataType::LargeBinary => append_bytes(record, array.as_binary::<i64>().value(row))?,
        DataType::BinaryView => append_bytes(record, array.as_binary_view().value(row))?,
        DataType::FixedSizeBinary(_) => append_bytes(record, array.as_fixed_size_binary().value(row))?,
        DataType::Float16 => append_float(record, get_primitive!(Float16Type).to_f32(), 11)?,
        DataType::Float32 => append_float(record, get_primitive!(Float32Type), f32::MANTISSA_DIGITS)?,
        DataType::Float64 => append_float(record, get_primitive!(Float64Type), f64::MANTISSA_DIGITS)?,
        DataType::Decimal32(..) => append_decimal_of!(Decimal32Type),
        DataType::Decimal64(..) => append_decimal_of!(Decimal64Type),
        DataType::Decimal128(..) => append_decimal_of!(Decimal128Type),
        DataType::Decimal256(..) => append_decimal_of!(Decimal256Type),
        DataType::Date32 => append_date(record, get_primitive!(Date32Type)),
        DataType::Date64 => append_time(record, Timestamp::from_millisecond(get_primitive!(Date64Type))),
        DataType::Timestamp(unit, _) => append_time(record, match unit {
            TimeUnit::Second => Timestamp::from_second(get_primitive!(TimestampSecondType)),
            TimeUnit::Millisecond => Timestamp::from_millisecond(get_primitive!(TimestampMillisecondType)),
            TimeUnit::Microsecond => Timestamp::from_microsecond(get_primitive!(TimestampMicrosecondType)),
            TimeUnit::Nanosecond => Timestamp::from_nanosecond(get_primitive!(TimestampNanosecondType).into()),
        }),
        DataType::List(_) => append_list(record, &array.as_list::<i32>().value(row))?,
        DataType::LargeList(_) => append_list(record, &array.as_list::<i64>().value(row))?,
        DataType::FixedSizeList(..) => append_list(record, &array.as_fixed_size_list().value(row))?,
        DataType::Struct(_) | DataType::Map(..) => return Err(NESTED_VALUE_MESSAGE),
        _ => downcast_dictionary_array!(
            array => array.key(row).map_or(Ok(()), |key| append_value(record, array.values(), key))?,
            _ => return Err("has an unsupported type; expected text, a number, a time or a list"),
        ),
    );
    Ok(())
}

fn append_list(record: &mut RawRecord, elements: &dyn Array) -> Result<(), &'static str> {
    record.append_text("");
    (0..elements.len()).try_for_each(|index| append_value(record, elements, index))
}
