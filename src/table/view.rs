//! Typed, zero-copy access to a stack of blocks.

use std::{borrow::Cow, marker::PhantomData, ops::Range};

use bytemuck::Pod;

use super::{
    block::{Block, cast_or_empty},
    key_index::KeyIndex,
};
use crate::{
    id::Id,
    math::{QuantizedVector, RaggedView},
};

/// Backs the default row. It is longer than any fixed-width row that can be missing.
static ZEROS: [u64; 2048] = [0; 2048];
/// A key that exceeds the number of stored rows by more than this is treated as corrupt.
const MAX_KEY_GAP: usize = 1 << 24;

/// A block's bytes, cast to typed slices.
#[derive(Clone, Copy)]
struct TypedBlock<'a, T> {
    keys: Option<&'a [u32]>,
    key_index: &'a KeyIndex,
    /// The number of elements in each row, or 0 for variable-length rows.
    width: usize,
    /// The number of `T` elements in one of the values that `ends` counts.
    elements_per_value: usize,
    ends: &'a [u64],
    values: &'a [T],
}

impl<'a, T: Pod> TypedBlock<'a, T> {
    fn new(block: &'a Block, elements_per_value: usize) -> Self {
        Self {
            keys: block.keys.as_deref().map(cast_or_empty),
            key_index: &block.key_index,
            width: block.row_bytes / size_of::<T>(),
            elements_per_value,
            ends: cast_or_empty(&block.ends),
            values: cast_or_empty(&block.values),
        }
    }

    #[inline(always)]
    fn find_row(&self, key: u32) -> Option<&'a [T]> {
        let index = match self.keys {
            None => key as usize,
            Some(keys) => self.key_index.find_position(keys, key)?,
        };
        if self.width > 0 {
            return self.values.get(index * self.width..(index + 1) * self.width);
        }
        let (start, end) = (if index == 0 { 0 } else { *self.ends.get(index - 1)? }, *self.ends.get(index)?);
        self.values.get(
            (start as usize).wrapping_mul(self.elements_per_value)
                ..(end as usize).wrapping_mul(self.elements_per_value),
        )
    }

    fn len(&self) -> usize {
        match self.keys {
            Some(keys) => keys.last().map_or(0, |&last| last as usize + 1),
            None => self.values.len().checked_div(self.width).unwrap_or(self.ends.len()),
        }
    }
}

/// A table with keys of type `K` and elements of type `T`.
pub struct TableView<'a, K, T> {
    /// Separate from `patches`, so that a view of an unpatched table does not allocate.
    base: Option<TypedBlock<'a, T>>,
    /// Oldest first.
    patches: Vec<TypedBlock<'a, T>>,
    default_row: &'a [T],
    key: PhantomData<K>,
}

impl<'a> TableView<'a, u32, u8> {
    /// Views the rows as bytes. `value_bytes` is the size of one value.
    pub fn from_byte_rows(blocks: &'a [Block], value_bytes: usize) -> Self {
        Self::with_value_size(blocks, value_bytes)
    }
}

impl<'a, K: Id> TableView<'a, K, i16> {
    #[inline(always)]
    pub fn vector(&self, key: K) -> QuantizedVector<'a, i16> {
        QuantizedVector(self.row(key))
    }
}

impl<'a, K: Id, T: Pod> TableView<'a, K, T> {
    pub fn new(blocks: &'a [Block]) -> Self {
        Self::with_value_size(blocks, 1)
    }

    fn with_value_size(blocks: &'a [Block], elements_per_value: usize) -> Self {
        let row_bytes = blocks.first().map_or(0, |block| block.row_bytes);
        let default_row = cast_or_empty(bytemuck::cast_slice(&ZEROS).get(..row_bytes).unwrap_or(&[]));
        let mut typed_blocks = blocks.iter().map(|block| TypedBlock::new(block, elements_per_value));
        Self { base: typed_blocks.next(), patches: typed_blocks.collect(), default_row, key: PhantomData }
    }

    #[inline(always)]
    fn typed_blocks(&self) -> impl Iterator<Item = &TypedBlock<'a, T>> {
        self.base.iter().chain(&self.patches)
    }

    #[inline(always)]
    pub fn row(&self, key: K) -> &'a [T] {
        // An explicit loop, because `find_map` is not inlined into SIMD code, and this runs for every row read.
        for block in self.patches.iter().rev() {
            if let Some(row) = block.find_row(key.number()) {
                return row;
            }
        }
        match &self.base {
            Some(block) => block.find_row(key.number()).unwrap_or(self.default_row),
            None => self.default_row,
        }
    }

    /// Returns the value of a single-value row.
    #[inline(always)]
    pub fn value(&self, key: K) -> T {
        self.row(key).first().copied().unwrap_or_else(T::zeroed)
    }

    /// Returns the highest key plus 1.
    pub fn len(&self) -> usize {
        self.typed_blocks().map(TypedBlock::len).max().unwrap_or(0)
    }

    /// Like [`Self::len`], but safe as an allocation size even if a corrupt patch has a huge key.
    pub fn bounded_len(&self) -> usize {
        let row_counts = self.typed_blocks().map(|block| block.keys.map_or_else(|| block.len(), <[u32]>::len));
        self.len().min(row_counts.sum::<usize>() + MAX_KEY_GAP)
    }

    /// Calls `visit` with each stored version of the fixed-width `rows`, oldest first, and its offset from `rows.start`.
    #[inline(always)]
    pub fn for_each_version(&self, rows: Range<usize>, mut visit: impl FnMut(usize, &'a [T])) {
        for block in self.typed_blocks().filter(|block| block.width > 0) {
            let rows_from =
                |first: usize| block.values.get(first * block.width..).unwrap_or(&[]).chunks_exact(block.width);
            let Some(keys) = block.keys else {
                rows_from(rows.start).take(rows.len()).enumerate().for_each(|(offset, row)| visit(offset, row));
                continue;
            };
            let first = keys.partition_point(|&key| (key as usize) < rows.start);
            let keys_in_range = keys[first..].iter().map(|&key| key as usize).take_while(|key| rows.contains(key));
            keys_in_range.zip(rows_from(first)).for_each(|(key, row)| visit(key - rows.start, row));
        }
    }

    /// Returns the key of every stored row in ascending order. Unlike `0..len()`, this stays short if a corrupt
    /// patch has a huge key.
    pub fn keys(&self) -> impl Iterator<Item = K> + use<K, T> {
        let base_len = self.typed_blocks().find(|block| block.keys.is_none()).map_or(0, TypedBlock::len) as u32;
        let mut appended_keys: Vec<K> = self.patched_keys().filter(|key| key.number() >= base_len).collect();
        appended_keys.sort_unstable();
        appended_keys.dedup();
        (0..base_len).map(K::new).chain(appended_keys)
    }

    /// The values of each block, oldest first.
    pub fn block_values(&self) -> impl Iterator<Item = &'a [T]> {
        self.typed_blocks().map(|block| block.values)
    }

    /// Returns a table of single-value rows as one slice. Skips the out-of-range keys of a corrupt patch.
    pub fn to_column(&self) -> Cow<'a, [T]> {
        let (mut values, max_len) =
            (Cow::Borrowed(self.base_values()), self.block_values().map(<[T]>::len).sum::<usize>());
        for block in &self.patches {
            let values = values.to_mut();
            for (&key, &value) in
                block.keys.unwrap_or(&[]).iter().zip(block.values).filter(|&(&key, _)| (key as usize) < max_len)
            {
                values.resize(values.len().max(key as usize + 1), T::zeroed());
                values[key as usize] = value;
            }
        }
        values
    }

    pub fn patched_keys(&self) -> impl Iterator<Item = K> {
        self.typed_blocks().filter_map(|block| block.keys).flatten().map(|&key| K::new(key))
    }

    /// Returns all values of a table that is never patched.
    pub fn base_values(&self) -> &'a [T] {
        self.base.map_or(&[], |block| block.values)
    }

    /// Returns all variable-length rows of a table that is never patched.
    pub fn base_lists(&self) -> RaggedView<'a, T> {
        RaggedView { ends: self.base.map_or(&[], |block| block.ends), values: self.base_values() }
    }
}
