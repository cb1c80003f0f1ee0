//! The tables that make up the index. Their names are part of the store format.

use bytemuck::{Pod, Zeroable};

use crate::{
    id::{IndexPosition, ItemId, ProductId},
    math::Quantization,
    table::{Table, TableValue},
};

/// The variant group of each item.
pub const PRODUCTS: Table<ItemId, ProductId> = Table::new("products");
/// The item's [`IndexPosition`] plus 1, or 0 if it is not in the index.
pub const INDEX_POSITIONS: Table<ItemId, u32> = Table::new("index places");
/// The concatenation of the item's vectors in all spaces, quantized to 8 bits.
pub const INDEX_ROWS: Table<IndexPosition, u8> = Table::new("index rows");
pub const INDEX_QUANTIZATIONS: Table<IndexPosition, Quantization> = Table::new("index roundings");
pub const INDEX_ENTRIES: Table<IndexPosition, IndexEntry> = Table::new("index entries");
pub const INDEX_BIASES: Table<IndexPosition, ItemBiases> = Table::new("index biases");

/// The metadata of one index row.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct IndexEntry {
    pub item: ItemId,
    /// 0 if the item has no history, title or description, and so must not be recommended.
    pub is_listed: u32,
    /// The L2 norm of the item's factors. Its vectors in the other spaces have norms of at most 1.
    pub factor_norm: f32,
}

impl TableValue for IndexEntry {
    const FIELD_TYPES: &'static str = "iif";
}

/// The weighted sum of an item's user-independent signals, under each of the two blends.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ItemBiases {
    pub personal: f32,
    pub visitor: f32,
}

impl ItemBiases {
    pub(super) fn max_per_field(self, other: Self) -> Self {
        Self { personal: self.personal.max(other.personal), visitor: self.visitor.max(other.visitor) }
    }
}

impl TableValue for ItemBiases {
    const FIELD_TYPES: &'static str = "ff";
}
