//! Converts Python frames to input sources, and query answers to Arrow record batches.

use std::{path::PathBuf, sync::Arc};

use arrow_array::{
    ArrayRef, RecordBatch, RecordBatchReader,
    builder::{Float32Builder, Int64Builder, LargeStringBuilder},
    ffi_stream::RecordBatchStreamReader,
};
use arrow_pyarrow::{FromPyArrow, ToPyArrow};
use parvecmf::{
    Answer, Column, Datum,
    input::{Frame, Source},
};
use pyo3::{prelude::*, types::PyString};

use super::errors::{invalid_request_error, to_exception, unreadable_frame_error};

/// `data` is a path string, or an object that exports an Arrow stream.
pub fn to_source(data: &Bound<'_, PyAny>) -> PyResult<Source> {
    if data.is_instance_of::<PyString>() {
        return Ok(Source::Path(data.extract::<PathBuf>()?));
    }
    let stream = RecordBatchStreamReader::from_pyarrow_bound(data).map_err(unreadable_frame_error)?;
    let (schema, batches) = (stream.schema(), stream.collect::<Result<_, _>>().map_err(unreadable_frame_error)?);
    Ok(Source::Frame(Frame::new("the frame", schema, batches).map_err(|error| to_exception(&error.into()))?))
}

pub fn to_record_batch<'py>(
    py: Python<'py>,
    columns: impl IntoIterator<Item = (&'static str, ArrayRef)>,
) -> PyResult<Bound<'py, PyAny>> {
    RecordBatch::try_from_iter(columns).map_err(invalid_request_error)?.to_pyarrow(py)
}

/// The rows of an answer, by column.
pub struct AnswerTable(Vec<(Column, ColumnBuilder)>);

enum ColumnBuilder {
    Texts(LargeStringBuilder),
    Ranks(Int64Builder),
    Scores(Float32Builder),
}

impl AnswerTable {
    pub fn new(columns: &[Column]) -> Self {
        let create_builder = |column| match column {
            Column::Rank => ColumnBuilder::Ranks(Int64Builder::new()),
            Column::Score | Column::Stars => ColumnBuilder::Scores(Float32Builder::new()),
            _ => ColumnBuilder::Texts(LargeStringBuilder::new()),
        };
        Self(columns.iter().map(|&column| (column, create_builder(column))).collect())
    }

    pub fn push_answer(&mut self, answer: &Answer<'_>) {
        let Ok(()) = answer.each_row(|row| {
            self.push_row(row);
            Ok::<_, !>(())
        });
    }

    fn push_row(&mut self, row: &[Datum<'_>]) {
        for ((_, builder), &datum) in self.0.iter_mut().zip(row) {
            match (builder, datum) {
                (ColumnBuilder::Texts(texts), Datum::Text(text)) => texts.append_value(text),
                (ColumnBuilder::Ranks(ranks), Datum::Rank(rank)) => ranks.append_value(rank as i64),
                (ColumnBuilder::Scores(scores), Datum::Score(score)) => scores.append_value(score),
                (ColumnBuilder::Texts(texts), _) => texts.append_null(),
                (ColumnBuilder::Ranks(ranks), _) => ranks.append_null(),
                (ColumnBuilder::Scores(scores), _) => scores.append_null(),
            }
        }
    }

    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let finish_array = |builder| -> ArrayRef {
            match builder {
                ColumnBuilder::Texts(mut texts) => Arc::new(texts.finish()),
                ColumnBuilder::Ranks(mut ranks) => Arc::new(ranks.finish()),
                ColumnBuilder::Scores(mut scores) => Arc::new(scores.finish()),
            }
        };
        to_record_batch(py, self.0.into_iter().map(|(column, builder)| (column.name(), finish_array(builder))))
    }
}
