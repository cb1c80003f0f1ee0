//! Collects exported reviews, events and vectors as Arrow columns, named and ordered as in `parvecmf export`.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, FixedSizeListArray, Float32Array,
    builder::{ArrayBuilder, Float64Builder, Int64Builder, LargeStringBuilder},
};
use arrow_schema::{DataType, Field};
use parvecmf::{Event, Review, VectorRow};
use pyo3::prelude::*;

use super::{errors::invalid_request_error, tables::to_record_batch};

#[derive(Default)]
pub struct ReviewTable {
    user: LargeStringBuilder,
    item: LargeStringBuilder,
    rating: Float64Builder,
    time: Int64Builder,
    summary: LargeStringBuilder,
    text: LargeStringBuilder,
    helpful: Int64Builder,
    review_id: LargeStringBuilder,
    number: Int64Builder,
    time_ms: Int64Builder,
    updated_at: Int64Builder,
}

impl ReviewTable {
    pub fn push_review(&mut self, number: u32, review: Review) {
        self.time_ms.append_option(review.get_time_ms());
        self.updated_at.append_option(review.updated_at);
        self.user.append_option(review.user);
        self.item.append_value(review.item);
        self.rating.append_value(review.rating);
        self.time.append_option(review.time);
        self.summary.append_value(review.summary);
        self.text.append_value(review.text);
        self.helpful.append_option(review.helpful.map(i64::from));
        self.review_id.append_option(review.id);
        self.number.append_value(number.into());
    }

    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let columns = [
            finish_column("user", self.user),
            finish_column("item", self.item),
            finish_column("rating", self.rating),
            finish_column("time", self.time),
            finish_column("summary", self.summary),
            finish_column("text", self.text),
            finish_column("helpful", self.helpful),
            finish_column("review_id", self.review_id),
            finish_column("number", self.number),
            finish_column("time_ms", self.time_ms),
            finish_column("updated_at", self.updated_at),
        ];
        to_record_batch(py, columns)
    }
}

#[derive(Default)]
pub struct EventTable {
    user: LargeStringBuilder,
    item: LargeStringBuilder,
    kind: LargeStringBuilder,
    time: Int64Builder,
    quantity: Float64Builder,
    order: LargeStringBuilder,
    event_id: LargeStringBuilder,
    time_ms: Int64Builder,
    updated_at: Int64Builder,
}

impl EventTable {
    pub fn push_event(&mut self, event: Event) {
        self.time_ms.append_option(event.get_time_ms());
        self.updated_at.append_option(event.updated_at);
        self.user.append_option(event.user);
        self.item.append_value(event.item);
        self.kind.append_value(event.kind.name());
        self.time.append_option(event.time);
        self.quantity.append_option(event.quantity);
        self.order.append_option(event.order);
        self.event_id.append_option(event.id);
    }

    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let columns = [
            finish_column("user", self.user),
            finish_column("item", self.item),
            finish_column("event", self.kind),
            finish_column("time", self.time),
            finish_column("quantity", self.quantity),
            finish_column("order", self.order),
            finish_column("event_id", self.event_id),
            finish_column("time_ms", self.time_ms),
            finish_column("updated_at", self.updated_at),
        ];
        to_record_batch(py, columns)
    }
}

#[derive(Default)]
pub struct VectorTable {
    ids: LargeStringBuilder,
    /// Row-major, `dims` values per id.
    values: Vec<f32>,
    dims: usize,
}

impl VectorTable {
    pub fn push_row(&mut self, row: VectorRow<'_>) {
        match row {
            VectorRow::Shape { count, dims } => (self.values, self.dims) = (Vec::with_capacity(count * dims), dims),
            VectorRow::Vector(id, vector) => {
                self.ids.append_value(id);
                self.values.extend_from_slice(vector);
            }
        }
    }

    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let (element, values) = (Field::new_list_field(DataType::Float32, false), Float32Array::from(self.values));
        let vectors = FixedSizeListArray::try_new(element.into(), self.dims as i32, Arc::new(values), None)
            .map_err(invalid_request_error)?;
        to_record_batch(py, [finish_column("id", self.ids), ("vector", Arc::new(vectors))])
    }
}

fn finish_column(name: &'static str, mut builder: impl ArrayBuilder) -> (&'static str, ArrayRef) {
    (name, builder.finish())
}
