//! A model's tables, keyed by name. Each records its field types, so a new table needs no registration here.

use std::{borrow::Cow, collections::BTreeMap, marker::PhantomData};

use bytemuck::Pod;
use rayon::prelude::*;

use super::{block::Block, merge::merge_blocks, row_set::RowSet, view::TableView};
use crate::{
    id::{Id, IndexPosition, ProductId},
    math::{Matrix, Quantization, QuantizedMatrix, RaggedArray},
};

/// A value type that a table can store.
pub trait TableValue: Pod + Send {
    /// One letter for each field: `b` for a byte, `h` for a 16-bit element of a quantized vector, `i` for a 32-bit
    /// integer, `f` for an `f32` and `d` for an `f64`. The letters are stored in layer headers.
    const FIELD_TYPES: &'static str;
}

macro_rules! impl_table_values {
    ($($value:ty = $field_types:literal),*) => {
        $(impl TableValue for $value {
            const FIELD_TYPES: &'static str = $field_types;
        })*
    };
}

impl_table_values!(
    u8 = "b",
    i16 = "h",
    u32 = "i",
    IndexPosition = "i",
    ProductId = "i",
    f32 = "f",
    f64 = "d",
    Quantization = "ff"
);

/// The name of a table with keys of type `K` and values of type `T`. The name is part of the store format.
pub struct Table<K, T> {
    pub name: &'static str,
    types: PhantomData<fn(K) -> T>,
}

impl<K, T> Table<K, T> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, types: PhantomData }
    }
}

#[derive(Clone)]
struct BlockStack {
    field_types: Cow<'static, str>,
    blocks: Vec<Block>,
    /// The index of the first block that was added since [`Tables::start_patch`].
    patch_start: usize,
}

impl BlockStack {
    fn merge_blocks_from(&self, first: usize) -> Block {
        let field_bytes = |field| match field {
            'h' => 2,
            'i' | 'f' => 4,
            'd' => 8,
            _ => 1,
        };
        merge_blocks(&self.blocks[first..], self.field_types.chars().map(field_bytes).sum::<usize>().max(1))
    }

    fn is_finite(&self) -> bool {
        match &*self.field_types {
            "d" => TableView::<u32, f64>::new(&self.blocks).block_values().flatten().all(|value| value.is_finite()),
            "h" => {
                let view = TableView::<u32, i16>::new(&self.blocks);
                view.keys().all(|key| view.vector(key).is_finite())
            }
            // No early exit, so that the loop is vectorised.
            "f" => {
                let view = TableView::<u32, f32>::new(&self.blocks);
                view.block_values()
                    .all(|values| values.iter().fold(true, |is_finite, value| is_finite & value.is_finite()))
            }
            // Every field of a multi-field value is 4 bytes wide.
            field_types => field_types.match_indices('f').all(|(field, _)| {
                let view = TableView::<u32, f32>::new(&self.blocks);
                view.block_values()
                    .all(|words| words.iter().skip(field).step_by(field_types.len()).all(|word| word.is_finite()))
            }),
        }
    }
}

/// Cloning shares the rows.
#[derive(Clone, Default)]
pub struct Tables(BTreeMap<Cow<'static, str>, BlockStack>);

impl Tables {
    pub fn view<K: Id, T: TableValue>(&self, table: &Table<K, T>) -> TableView<'_, K, T> {
        self.view_by_name(table.name)
    }

    /// A table that is missing or has other field types reads as empty. The store rejects a model in which that
    /// applies to a required table.
    pub fn view_by_name<K: Id, T: TableValue>(&self, name: &str) -> TableView<'_, K, T> {
        TableView::new(
            self.0.get(name).filter(|stack| stack.field_types == T::FIELD_TYPES).map_or(&[], |stack| &stack.blocks),
        )
    }

    /// Whether a table with this name and these [`TableValue::FIELD_TYPES`] exists.
    pub fn contains(&self, name: &str, field_types: &str) -> bool {
        self.0.get(name).is_some_and(|stack| stack.field_types == field_types)
    }

    /// Pushes a patch onto the table, or replaces the table with a base block.
    pub fn put_block<K, T: TableValue>(&mut self, table: &Table<K, T>, block: Block) {
        self.put_by_name(table.name.into(), T::FIELD_TYPES.into(), block);
    }

    pub fn put_matrix<K: Id>(&mut self, table: &Table<K, f32>, rows: &RowSet<K>, matrix: Matrix) {
        self.put_block(table, Block::from_matrix(rows, matrix));
    }

    pub fn put_vectors<K: Id>(&mut self, table: &Table<K, i16>, rows: &RowSet<K>, vectors: QuantizedMatrix) {
        self.put_block(table, Block::from_vectors(rows, vectors));
    }

    pub fn put_column<K: Id, T: TableValue>(&mut self, table: &Table<K, T>, rows: &RowSet<K>, values: Vec<T>) {
        self.put_block(table, Block::from_column(rows, values));
    }

    pub fn put_lists<K: Id, T: TableValue>(&mut self, table: &Table<K, T>, rows: &RowSet<K>, lists: RaggedArray<T>) {
        self.put_block(table, Block::from_lists(rows, lists));
    }

    /// Replaces the table with one value for each row.
    pub fn replace_column<K: Id, T: TableValue>(&mut self, table: &Table<K, T>, values: Vec<T>) {
        self.put_column(table, &RowSet::All(values.len()), values);
    }

    pub fn put_by_name(&mut self, name: Cow<'static, str>, field_types: Cow<'static, str>, block: Block) {
        let empty_stack = BlockStack { field_types, blocks: Vec::new(), patch_start: 0 };
        match &block.keys {
            None => drop(self.0.insert(name, BlockStack { blocks: vec![block], ..empty_stack })),
            Some(keys) if keys.is_empty() => {}
            Some(_) => self.0.entry(name).or_insert(empty_stack).blocks.push(block),
        }
    }

    pub fn put_all(&mut self, patch: &Self) {
        for (name, stack) in &patch.0 {
            for block in &stack.blocks {
                self.put_by_name(name.clone(), stack.field_types.clone(), block.clone());
            }
        }
    }

    /// Merges the patches of each table into one, which keeps reads fast after many in-memory appends.
    pub fn merge_patches(&mut self) {
        self.0.par_iter_mut().filter(|(_, stack)| stack.blocks.len() > 2).for_each(|(_, stack)| {
            stack.blocks = vec![stack.blocks[0].clone(), stack.merge_blocks_from(1)];
        });
    }

    /// Speeds up reads of stored patches, at the cost of one pass over their keys.
    pub fn build_key_indexes(&self) {
        self.0.values().flat_map(|stack| &stack.blocks).for_each(Block::build_key_index);
    }

    pub fn build_key_indexes_of<K, T>(&self, table: &Table<K, T>) {
        self.0.get(table.name).iter().flat_map(|stack| &stack.blocks).for_each(Block::build_key_index);
    }

    /// Marks the blocks that are added from now on for [`Self::collect_patch`].
    pub fn start_patch(&mut self) {
        self.0.values_mut().for_each(|stack| stack.patch_start = stack.blocks.len());
    }

    pub fn collect_patch(&self) -> Self {
        let mut patch = Self::default();
        for (name, stack) in self.0.iter().filter(|(_, stack)| stack.patch_start < stack.blocks.len()) {
            patch.put_by_name(name.clone(), stack.field_types.clone(), stack.merge_blocks_from(stack.patch_start));
        }
        patch
    }

    /// Returns the name, field types and merged rows of each table.
    pub fn iter_merged(&self) -> impl Iterator<Item = (&str, &str, Block)> {
        self.0.iter().map(|(name, stack)| (&**name, &*stack.field_types, stack.merge_blocks_from(0)))
    }

    /// Returns the name of a table that contains NaN or infinity.
    pub fn find_non_finite_table(&self) -> Option<&str> {
        self.0.iter().find(|(_, stack)| !stack.is_finite()).map(|(name, _)| &**name)
    }
}
