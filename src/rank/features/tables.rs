//! The tables that several signals read. A table with a single reader is declared beside that reader. All table names
//! are part of the store format.

use bytemuck::{Pod, Zeroable};

use super::pairs::PairTable;
use crate::{
    id::{Id, ItemId, ReviewId, UserId, UserItemPair},
    interactions::{ITEM_HISTORIES, Interaction, USER_HISTORIES},
    table::{Table, TableValue},
};

pub const WHITENING: Table<u32, f32> = Table::new("whitening");
/// Each review's paragraph vector as a `QuantizedVector`. Empty if the review has no word in the vocabulary.
pub const REVIEW_VECTORS: Table<ReviewId, u8> = Table::new("review vectors");
/// The paragraph vector of each item's title and description. Empty if it has neither.
pub const DESCRIPTION_VECTORS: Table<ItemId, u8> = Table::new("description vectors");
/// 1 if the item's catalogue entry has no description.
pub const UNDESCRIBED_ITEMS: Table<ItemId, u8> = Table::new("undescribed items");
pub const SALES: Table<ItemId, SalesCounts> = Table::new("sales");

/// Co-occurrence in histories. See `signals/co_review.rs`.
pub static REVIEW_PAIRS: PairTable = Table::new("review pairs");
/// Co-occurrence in baskets. See `signals/baskets.rs`.
pub static BASKET_PAIRS: PairTable = Table::new("basket pairs");
/// Similarity of titles and categories. See `signals/catalog.rs`.
pub static CATALOG_PAIRS: PairTable = Table::new("catalogue pairs");

/// The number of baskets that contain an item, and the number of distinct users that they belong to.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SalesCounts {
    pub basket_count: u32,
    pub buyer_count: u32,
}

impl TableValue for SalesCounts {
    const FIELD_TYPES: &'static str = "ii";
}

/// One side of the user-item matrix, for code that is symmetric in users and items.
pub trait Side: Id {
    type Counterpart: Side;
    const HISTORIES: Table<Self, Interaction<Self::Counterpart>>;
    const FACTORS: Table<Self, i16>;
    /// The Gram matrix of the factors: `UᵀU` or `VᵀV`.
    const GRAM: Table<u32, f64>;
    /// The biases of the rating baseline.
    const BIASES: Table<Self, f32>;

    /// Returns this side's value.
    fn select_from<T>(pair: UserItemPair<T>) -> T;

    /// False for the guest user, who has no row in any table.
    fn has_rows(self) -> bool;

    fn pair_with(self, counterpart: Self::Counterpart) -> (UserId, ItemId);
}

impl Side for UserId {
    type Counterpart = ItemId;
    const HISTORIES: Table<Self, Interaction<ItemId>> = USER_HISTORIES;
    const FACTORS: Table<Self, i16> = Table::new("user factors");
    const GRAM: Table<u32, f64> = Table::new("user gram matrix");
    const BIASES: Table<Self, f32> = Table::new("user biases");

    fn select_from<T>(pair: UserItemPair<T>) -> T {
        pair.users
    }

    fn has_rows(self) -> bool {
        !self.is_guest()
    }

    fn pair_with(self, item: ItemId) -> (UserId, ItemId) {
        (self, item)
    }
}

impl Side for ItemId {
    type Counterpart = UserId;
    const HISTORIES: Table<Self, Interaction<UserId>> = ITEM_HISTORIES;
    const FACTORS: Table<Self, i16> = Table::new("item factors");
    const GRAM: Table<u32, f64> = Table::new("item gram matrix");
    const BIASES: Table<Self, f32> = Table::new("item biases");

    fn select_from<T>(pair: UserItemPair<T>) -> T {
        pair.items
    }

    fn has_rows(self) -> bool {
        true
    }

    fn pair_with(self, user: UserId) -> (UserId, ItemId) {
        (user, self)
    }
}
