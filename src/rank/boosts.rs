//! Sparse per-item scores.

use foldhash::HashMap;

use crate::id::ItemId;

pub type ItemScores = HashMap<ItemId, f32>;

/// A sparse vector of amounts to add to item scores, as parallel arrays. `items` is unsorted and has no duplicates.
#[derive(Clone, Default)]
pub struct Boosts {
    pub items: Vec<ItemId>,
    pub amounts: Vec<f32>,
}

impl Boosts {
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (ItemId, f32)> {
        self.items.iter().copied().zip(self.amounts.iter().copied())
    }

    /// Returns 0 if `item` is absent. A query looks up so few items that a vectorized linear scan is much cheaper than
    /// building a hash map.
    #[inline(always)]
    pub fn get_amount(&self, item: ItemId) -> f32 {
        let mut start = 0;
        for block in self.items.as_chunks::<32>().0 {
            if block.iter().fold(false, |has_item, &id| has_item | (id == item)) {
                break;
            }
            start += block.len();
        }
        self.items[start..].iter().position(|&id| id == item).map_or(0.0, |offset| self.amounts[start + offset])
    }
}

impl FromIterator<(ItemId, f32)> for Boosts {
    fn from_iter<I: IntoIterator<Item = (ItemId, f32)>>(boosts: I) -> Self {
        let (items, amounts) = boosts.into_iter().unzip();
        Self { items, amounts }
    }
}
