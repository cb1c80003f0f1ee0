//! In-memory Arrow data as an input source.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::input::InputError;

/// An in-memory table. It is read by the same rules as a Parquet file.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub(in crate::input) name: String,
    pub(in crate::input) schema: SchemaRef,
    pub(in crate::input) batches: Vec<RecordBatch>,
}

impl Eq for Frame {}

impl Frame {
    /// Creates a frame. `name` identifies it in messages.
    ///
    /// # Errors
    /// If the columns of a batch differ from `schema`.
    pub fn new(name: &str, schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self, InputError> {
        if batches.iter().any(|batch| batch.schema_ref().fields() != schema.fields()) {
            return Err(InputError::damaged(name, "a record batch does not match the frame's schema"));
        }
        Ok(Self { name: name.to_owned(), schema, batches })
    }
}
