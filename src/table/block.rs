//! A contiguous block of a table's rows: its base or one patch.

use bytemuck::Pod;
use bytes::Bytes;

use super::{key_index::KeyIndex, row_set::RowSet};
use crate::{
    id::Id,
    math::{Matrix, QuantizedMatrix, RaggedArray},
};

#[derive(Clone, Default)]
pub struct Block {
    /// The `u32` keys of a patch in ascending order, or `None` for a base block.
    pub keys: Option<Bytes>,
    /// The size of each row, or 0 for variable-length rows.
    pub row_bytes: usize,
    /// For variable-length rows, the `u64` end offset of each, counted in values.
    pub ends: Bytes,
    pub values: Bytes,
    pub key_index: KeyIndex,
}

impl Block {
    pub(super) fn new<K: Id>(rows: &RowSet<K>, row_bytes: usize, ends: Bytes, values: Bytes) -> Self {
        let keys = match rows {
            RowSet::All(_) => None,
            RowSet::Some(keys) => Some(into_shared_bytes(keys.clone())),
        };
        let block = Self { keys, row_bytes, ends, values, key_index: KeyIndex::default() };
        block.build_key_index();
        block
    }

    pub(super) fn build_key_index(&self) {
        self.key_index.build_once(self.keys.as_deref().map_or(&[], cast_or_empty));
    }

    pub fn from_matrix<K: Id>(keys: &RowSet<K>, matrix: Matrix) -> Self {
        let row_bytes = matrix.width() * size_of::<f32>();
        Self::new(keys, row_bytes, Bytes::new(), Bytes::from_owner(matrix.into_buffer()))
    }

    pub fn from_vectors<K: Id>(keys: &RowSet<K>, QuantizedMatrix { buffer, row_bytes }: QuantizedMatrix) -> Self {
        Self::new(keys, row_bytes, Bytes::new(), Bytes::from_owner(buffer))
    }

    /// One value for each row.
    pub fn from_column<K: Id, T: Pod + Send>(keys: &RowSet<K>, values: Vec<T>) -> Self {
        Self::from_rows(keys, 1, values)
    }

    /// `width` values for each row.
    pub fn from_rows<K: Id, T: Pod + Send>(keys: &RowSet<K>, width: usize, values: Vec<T>) -> Self {
        Self::new(keys, width * size_of::<T>(), Bytes::new(), into_shared_bytes(values))
    }

    pub fn from_lists<K: Id, T: Pod + Send>(keys: &RowSet<K>, lists: RaggedArray<T>) -> Self {
        Self::new(keys, 0, into_shared_bytes(lists.ends), into_shared_bytes(lists.values))
    }

    /// `bytes` has one row of `width` bytes for each key whose `presence` is `true`. The other rows are empty.
    pub fn from_optional_rows<K: Id>(
        keys: &RowSet<K>,
        presence: impl Iterator<Item = bool>,
        width: usize,
        bytes: Vec<u8>,
    ) -> Self {
        let ends = presence.scan(0, |end, is_present| {
            *end += u64::from(is_present) * width as u64;
            Some(*end)
        });
        Self::new(keys, 0, into_shared_bytes(ends.collect()), into_shared_bytes(bytes))
    }
}

/// Converts without copying.
pub(super) fn into_shared_bytes<T: Pod + Send>(values: Vec<T>) -> Bytes {
    struct Owner<T>(Vec<T>);

    impl<T: Pod> AsRef<[u8]> for Owner<T> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }

    Bytes::from_owner(Owner(values))
}

/// Returns an empty slice if `bytes` has the wrong length or alignment for `T`.
pub(super) fn cast_or_empty<T: Pod>(bytes: &[u8]) -> &[T] {
    bytemuck::try_cast_slice(bytes).unwrap_or(&[])
}
