//! Dense scoring of the first chunks of the index. A batch of queries boosts so many of these popular items that one
//! int8 matrix multiplication over all of them is cheaper than checking each boosted row separately.

use super::{
    chunks::{CHUNK_ROWS, Chunk, ChunkReader},
    collector::{ApproximateScores, Collector},
    query::{BlendKind, Query, RowBounds},
};
use crate::{
    id::{Id, ItemId},
    math::{QUERY_GROUP_SIZE, QuantizedPanel, prefetch_row},
    rank::boosts::Boosts,
};

/// Checking one boosted row costs about as much as densely scoring this many.
const ROWS_PER_BOOST: usize = 24;
/// A smaller batch does not amortize packing the rows.
const MIN_BATCH_SIZE: usize = 16;
/// A larger head does not fit in the CPU caches.
const MAX_CHUNK_COUNT: usize = 96;

/// A packed copy of the first `chunk_count` chunks. Each thread has one, which only grows.
#[derive(Default)]
pub(super) struct IndexHead {
    pub chunk_count: usize,
    bounds: Option<RowBounds>,
    panel: QuantizedPanel,
    /// By item: its offset in the head plus 1, or 0 if it is not in the head.
    offsets: Vec<u32>,
    personal_biases: Vec<f32>,
    visitor_biases: Vec<f32>,
    /// For each query of the current group and each row: the bias plus the approximate dot product.
    scores: Vec<f32>,
    /// For each query of the current group: the error that the panel's coarser query quantization adds.
    error_bounds: [f32; QUERY_GROUP_SIZE],
}

impl IndexHead {
    /// Extends the head to [`ROWS_PER_BOOST`] times the mean boost count of `queries`.
    #[inline(always)]
    pub fn grow_for_batch(&mut self, queries: &[Query], reader: &ChunkReader<'_>, item_count: usize) {
        let boost_count: usize = queries.iter().flat_map(|query| &query.boosts).map(|list| list.items.len()).sum();
        let row_count = boost_count / queries.len() * ROWS_PER_BOOST;
        let chunk_count = (row_count / CHUNK_ROWS).min(MAX_CHUNK_COUNT).min(reader.chunk_bounds.len());
        if queries.len() < MIN_BATCH_SIZE || chunk_count <= self.chunk_count {
            return;
        }
        let mut chunk = Chunk::EMPTY;
        for chunk_index in std::mem::replace(&mut self.chunk_count, chunk_count)..chunk_count {
            reader.read_chunk(chunk_index, &mut chunk);
            self.personal_biases.extend(chunk.get_biases(Some(BlendKind::Personal)));
            self.visitor_biases.extend(chunk.get_biases(Some(BlendKind::Visitor)));
            for &(scale, values) in &chunk.rows[..chunk.offsets.len()] {
                self.panel.push_row(scale, values);
            }
        }
        let head_chunks = reader.chunk_bounds.iter().filter(|&&(chunk_index, _)| chunk_index < chunk_count);
        self.bounds = head_chunks.map(|&(_, bounds)| bounds).reduce(RowBounds::max_per_field);
        self.scores.resize(QUERY_GROUP_SIZE * self.panel.padded_len(), 0.0);
        self.offsets.resize(item_count, 0);
        reader.for_each_item(chunk_count * CHUNK_ROWS, |offset, item| {
            if let Some(slot) = self.offsets.get_mut(item.index()) {
                *slot = offset as u32 + 1;
            }
        });
    }

    /// Fills `scores` for at most [`QUERY_GROUP_SIZE`] queries.
    #[inline(always)]
    pub fn score_group(&mut self, group: &[Query]) {
        if self.chunk_count == 0 {
            return;
        }
        let row_count = self.personal_biases.len();
        for (query, scores) in group.iter().zip(self.scores.chunks_exact_mut(self.panel.padded_len())) {
            match query.blend_kind {
                Some(BlendKind::Personal) => scores[..row_count].copy_from_slice(&self.personal_biases),
                Some(BlendKind::Visitor) => scores[..row_count].copy_from_slice(&self.visitor_biases),
                None => scores.fill(0.0),
            }
        }
        let vectors = Vec::from_iter(group.iter().map(|query| &query.vector[..]));
        self.error_bounds = self.panel.add_dot_products(&vectors, &mut self.scores);
    }

    /// Adds the boosts of the query at `index_in_group` to its scores, and passes those to `collector`. Returns the
    /// boosts of items outside the head.
    #[inline(always)]
    pub fn collect_rows(
        &mut self,
        reader: &ChunkReader<'_>,
        index_in_group: usize,
        collector: &mut Collector<'_>,
    ) -> Vec<(ItemId, f32)> {
        let (query, offsets) = (collector.query, &self.offsets[..]);
        // For an item outside the head, this wraps to an offset that is out of bounds.
        let get_offset = |item: ItemId| offsets.get(item.index()).map_or(0, |&slot| slot as usize).wrapping_sub(1);
        let values = &mut self.scores[index_in_group * self.panel.padded_len()..][..self.personal_biases.len()];
        let mut tail_boosts = Vec::new();
        for Boosts { items, amounts } in &query.boosts {
            prefetch_row(items.as_ptr(), items.len());
            prefetch_row(amounts.as_ptr(), amounts.len());
        }
        for boosts in &query.boosts {
            for (item, boost) in boosts.iter() {
                match values.get_mut(get_offset(item)) {
                    Some(value) => *value += boost,
                    None => tail_boosts.push((item, boost)),
                }
            }
        }
        for &item in query.excluded_items.iter().chain(query.repeat_scores.keys()) {
            if let Some(value) = values.get_mut(get_offset(item)) {
                *value = f32::NAN;
            }
        }
        if let Some(bounds) = &self.bounds {
            let error_bound = query.bound_dot_error(bounds) + self.error_bounds[index_in_group];
            let mut scores = ApproximateScores { reader, start_offset: 0, values, error_bound, residual_bound: 0.0 };
            collector.collect_approximate(&mut scores);
        }
        tail_boosts
    }
}
