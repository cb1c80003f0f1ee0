//! The item index. Each row is the concatenation of an item's vectors under 8-bit scalar quantization, and training
//! sorts the rows by descending bias plus factor norm. The quantized rows only prune candidates: final scores are
//! computed from the item vector tables.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::{
    query::{Query, RowBounds},
    tables::{
        INDEX_BIASES, INDEX_ENTRIES, INDEX_POSITIONS, INDEX_QUANTIZATIONS, INDEX_ROWS, IndexEntry, ItemBiases, PRODUCTS,
    },
};
use crate::{
    id::{IndexPosition, ItemId, ProductId},
    math::{DotAccumulator, Quantization, with_simd},
    table::{TableView, Tables},
};

/// Each chunk's index and bounds, by descending maximum bias so that a scan raises its threshold early. They do not
/// depend on the query, so they are computed once.
#[derive(Default)]
pub struct ChunkBoundsCache(pub(super) OnceLock<Vec<(usize, RowBounds)>>);

/// The rows that a selective filter allows. Without pre-filtering, a scan would find too few allowed items to raise its
/// threshold, and would prune nothing.
pub(super) struct Shortlist {
    /// Ascending.
    pub positions: Vec<IndexPosition>,
    pub chunk_bounds: ChunkBoundsCache,
}

pub struct ItemIndex<'a> {
    pub(super) tables: &'a Tables,
    spaces: Vec<TableView<'a, ItemId, i16>>,
    pub(super) entries: TableView<'a, IndexPosition, IndexEntry>,
    pub(super) biases: TableView<'a, IndexPosition, ItemBiases>,
    pub(super) quantizations: TableView<'a, IndexPosition, Quantization>,
    pub(super) rows: TableView<'a, IndexPosition, u8>,
    positions: TableView<'a, ItemId, u32>,
    products: TableView<'a, ItemId, ProductId>,
    /// The padded dimension of one space.
    width: usize,
    pub(super) chunk_bounds: &'a ChunkBoundsCache,
    pub(super) shortlist: Option<Shortlist>,
}

impl<'a> ItemIndex<'a> {
    /// `spaces` names the item vector tables. `chunk_bounds` must be empty or have been filled from the same `tables`.
    pub fn new(tables: &'a Tables, spaces: &[String], width: usize, chunk_bounds: &'a ChunkBoundsCache) -> Self {
        Self {
            tables,
            spaces: spaces.iter().map(|name| tables.view_by_name(name)).collect(),
            entries: tables.view(&INDEX_ENTRIES),
            biases: tables.view(&INDEX_BIASES),
            quantizations: tables.view(&INDEX_QUANTIZATIONS),
            rows: tables.view(&INDEX_ROWS),
            positions: tables.view(&INDEX_POSITIONS),
            products: tables.view(&PRODUCTS),
            width,
            chunk_bounds,
            shortlist: None,
        }
    }

    /// Computes the rows of [`INDEX_ROWS`] and [`INDEX_QUANTIZATIONS`] for `entries`.
    pub fn quantize_rows(&self, entries: &[IndexEntry]) -> (Vec<u8>, Vec<Quantization>) {
        let row_width = self.spaces.len() * self.width;
        let mut rows = vec![0; entries.len() * row_width];
        let quantize_row = |buffer: &mut Vec<f32>, (row, entry): (&mut [u8], &IndexEntry)| {
            with_simd(
                #[inline(always)]
                || {
                    buffer.fill(0.0);
                    for (space, segment) in self.spaces.iter().zip(buffer.chunks_exact_mut(self.width)) {
                        space.vector(entry.item).add_to(segment, 1.0);
                    }
                    Quantization::quantize_vector(buffer, row)
                },
            )
        };
        let tasks = rows.par_chunks_mut(row_width).zip(entries).with_min_len(256);
        let quantizations = tasks.map_init(|| vec![0.0; row_width], quantize_row).collect();
        (rows, quantizations)
    }

    /// Limits scans to `items`. Boosted items bypass the scan, so `Selection::is_allowed` must still reject all others.
    pub fn restrict_to(&mut self, items: impl Iterator<Item = ItemId>) {
        let listed_items = items.filter(|&item| self.is_listed(item));
        let mut positions = Vec::from_iter(listed_items.map(|item| self.get_position(item)));
        positions.sort_unstable();
        self.shortlist = Some(Shortlist { positions, chunk_bounds: ChunkBoundsCache::default() });
    }

    /// Whether a search can return `item`.
    #[inline(always)]
    pub fn is_listed(&self, item: ItemId) -> bool {
        self.entries.value(self.get_position(item)).is_listed != 0
    }

    pub fn get_product(&self, item: ItemId) -> ProductId {
        self.products.value(item)
    }

    /// An exclusive upper bound on the ids of indexed items.
    pub(super) fn get_item_id_limit(&self) -> usize {
        self.positions.bounded_len()
    }

    /// The items that a search can return, by ascending id.
    pub fn iter_items(&self) -> impl Iterator<Item = ItemId> {
        self.positions.keys().filter(|&item| self.is_listed(item))
    }

    /// The exact score, as a search reports it.
    #[inline(always)]
    pub fn score_item(&self, query: &Query, item: ItemId) -> f32 {
        if let Some(&score) = query.repeat_scores.get(&item) {
            return score;
        }
        let mut dot = DotAccumulator::default();
        for ((space, segment), &norm) in self.spaces.iter().zip(query.vector.chunks(self.width)).zip(&query.space_norms)
        {
            if norm > 0.0 {
                space.vector(item).accumulate_dot(segment, &mut dot);
            }
        }
        dot.into_sum() + query.select_bias(self.biases.value(self.get_position(item))) + query.get_boost(item)
    }

    /// For an item that is not in the index, returns `u32::MAX`, which reads as a row of zeros.
    #[inline(always)]
    pub(super) fn get_position(&self, item: ItemId) -> IndexPosition {
        IndexPosition(self.positions.value(item).wrapping_sub(1))
    }
}
