//! Pair tables: sparse item-item similarity matrices, truncated to each item's nearest neighbours as in item-based kNN.
//! A user's score for an item is a sum over the rows of the items in their history.

use bytemuck::{Pod, Zeroable};

use crate::{
    id::ItemId,
    rank::accumulator::Accumulator,
    table::{Table, TableValue},
};

pub type PairTable = Table<ItemId, Pair>;

pub(super) const MEASURE_COUNT: usize = 3;

/// A neighbour of the row's item, with up to three similarity measures. Each table names its measures' indices.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Pair {
    pub item: ItemId,
    pub measures: [f32; MEASURE_COUNT],
}

impl TableValue for Pair {
    const FIELD_TYPES: &'static str = "ifff";
}

/// Returns the `count` pairs with the highest sum of measures, sorted by item.
pub fn keep_strongest_pairs(mut pairs: Vec<Pair>, count: usize) -> Vec<Pair> {
    if pairs.len() > count {
        let sum_measures = |pair: &Pair| pair.measures.iter().sum::<f32>();
        pairs.select_nth_unstable_by(count, |left, right| {
            sum_measures(right).total_cmp(&sum_measures(left)).then(left.item.cmp(&right.item))
        });
        pairs.truncate(count);
    }
    pairs.sort_unstable_by_key(|pair| pair.item);
    pairs.shrink_to_fit();
    pairs
}

/// Builds one row of a pair table by summing measures per item.
pub(super) struct PairAccumulator(Accumulator<[f32; MEASURE_COUNT]>);

impl PairAccumulator {
    pub fn new(item_count: usize) -> Self {
        Self(Accumulator::new(item_count, 64))
    }

    #[inline(always)]
    pub fn add_measures(&mut self, entries: impl Iterator<Item = (ItemId, [f32; MEASURE_COUNT])>) {
        self.0
            .add_entries(entries, |sums, measures| *sums = std::array::from_fn(|index| sums[index] + measures[index]));
    }

    pub fn into_pairs(self) -> Vec<Pair> {
        let (items, sums) = self.0.into_sums();
        items.into_iter().zip(sums).map(|(item, measures)| Pair { item, measures }).collect()
    }
}
