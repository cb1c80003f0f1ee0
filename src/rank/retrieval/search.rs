//! Exact top-k maximum inner product search (MIPS) over the index, with item biases and sparse boosts.
//!
//! A batch of queries goes through four phases. Each raises the *threshold*, the k-th best score so far:
//!
//! 1. Explicit candidates and repeat purchases are scored directly.
//! 2. The [`IndexHead`] is scored densely.
//! 3. The boosted items outside the head are checked one by one.
//! 4. The remaining chunks are scanned. A chunk is skipped if its Cauchy-Schwarz norm bound is below the threshold, and
//!    a row if its int8-quantized dot product plus the error bound is. The queries share one matrix multiplication per
//!    chunk: over the dominant vector space alone where that prunes enough rows, and otherwise over all spaces.
//!
//! Every surviving item is rescored in `f32` by [`ItemIndex::score_item`], so batched and single queries give
//! bit-identical results.

use std::{ops::Range, sync::OnceLock};

use super::{
    chunk_scorer::ChunkScorer,
    chunks::{Chunk, ChunkReader},
    collector::{ApproximateScores, Collector, Selection},
    head::IndexHead,
    index::ItemIndex,
    query::{Query, RowBounds},
    top_k::{Scored, TopK},
};
use crate::{
    id::ItemId,
    math::{QUERY_GROUP_SIZE, add_scaled, map_in_order, with_simd},
    rank::accumulator::Accumulator,
};

/// The number of queries that share a scan.
const BATCH_SIZE: usize = 256;
/// Fewer queries are faster one at a time than in a matrix multiplication.
const MIN_QUERIES_FOR_MATMUL: usize = 4;
/// Checking the bounds of one row costs as much as multiplying the non-dominant spaces of this many rows.
const ROWS_PER_BOUND_CHECK: usize = 16;
/// A search with a larger k scores enough items to amortize a hash map of its boosts.
const MAX_COUNT_WITHOUT_BOOST_MAP: usize = 128;

/// Returns one result list for each of `requests`, in order.
pub fn find_top_k<T: Sync>(
    index: &ItemIndex<'_>,
    requests: &[T],
    build_query: impl Fn(&T) -> Query + Sync,
    selection: Selection<'_>,
) -> Vec<Vec<Scored<ItemId>>> {
    let mut lists = Vec::with_capacity(requests.len());
    let Ok(()) = for_each_top_k(index, requests, build_query, selection, |_, list| {
        lists.push(list);
        Ok::<_, !>(())
    });
    lists
}

/// Calls `consume` with each request's result list, in order, while other threads search for later batches.
pub fn for_each_top_k<T: Sync, E>(
    index: &ItemIndex<'_>,
    requests: &[T],
    build_query: impl Fn(&T) -> Query + Sync,
    selection: Selection<'_>,
    mut consume: impl FnMut(&T, Vec<Scored<ItemId>>) -> Result<(), E>,
) -> Result<(), E> {
    if requests.len() >= MIN_QUERIES_FOR_MATMUL {
        index.tables.build_key_indexes();
    }
    let reader = OnceLock::new();
    map_in_order(
        &Vec::from_iter(requests.chunks(BATCH_SIZE)),
        |head, batch| search_batch(index, batch.iter().map(&build_query).collect(), selection, &reader, head),
        |batch, lists| batch.iter().zip(lists).try_for_each(|(request, list)| consume(request, list)),
    )
}

fn search_batch<'a>(
    index: &'a ItemIndex<'_>,
    queries: Vec<Query>,
    selection: Selection<'_>,
    reader: &OnceLock<ChunkReader<'a>>,
    head: &mut IndexHead,
) -> Vec<Vec<Scored<ItemId>>> {
    let results = queries.iter().map(|_| TopK::new(selection.count)).collect();
    let mut search = BatchSearch { index, selection, queries, results };
    with_simd(
        #[inline(always)]
        || {
            search.collect_explicit_items();
            if search.queries.iter().any(|query| query.candidates.is_none()) {
                let reader = reader.get_or_init(|| ChunkReader::new(index));
                search.collect_head_and_boosted(reader, head);
                search.scan_chunks(reader, head.chunk_count);
            }
        },
    );
    search.results.into_iter().map(TopK::into_sorted_vec).collect()
}

struct BatchSearch<'a> {
    index: &'a ItemIndex<'a>,
    selection: Selection<'a>,
    queries: Vec<Query>,
    /// One per query.
    results: Vec<TopK<ItemId>>,
}

impl BatchSearch<'_> {
    /// Phase 1: scores each query's `candidates` or, if it has none, the items in its `repeat_scores`.
    #[inline(always)]
    fn collect_explicit_items(&mut self) {
        for query_index in 0..self.queries.len() {
            if self.queries[query_index].candidates.is_some() || self.selection.count > MAX_COUNT_WITHOUT_BOOST_MAP {
                self.queries[query_index].build_boost_map();
            }
            let mut collector = self.create_collector(query_index);
            let query = collector.query;
            let Some(candidates) = &query.candidates else {
                for &item in query.repeat_scores.keys() {
                    collector.collect_item(item);
                }
                continue;
            };
            // If the query has only boosts, most candidates are rejected without reading the index.
            for &item in candidates {
                if query.get_boost_only_score(item).is_none_or(|score| score >= collector.top_k.threshold()) {
                    collector.collect_item(item);
                }
            }
        }
    }

    /// Phases 2 and 3. These items are the most likely results, and the bounds of the scan do not include boosts.
    #[inline(always)]
    fn collect_head_and_boosted(&mut self, reader: &ChunkReader<'_>, head: &mut IndexHead) {
        let item_count = self.index.get_item_id_limit();
        head.grow_for_batch(&self.queries, reader, item_count);
        for query_index in 0..self.queries.len() {
            if query_index.is_multiple_of(QUERY_GROUP_SIZE) {
                head.score_group(&self.queries[query_index..self.queries.len().min(query_index + QUERY_GROUP_SIZE)]);
            }
            let mut collector = self.create_collector(query_index);
            if collector.query.candidates.is_none() {
                let tail_boosts = head.collect_rows(reader, query_index % QUERY_GROUP_SIZE, &mut collector);
                let mut accumulator = Accumulator::new(item_count, tail_boosts.len());
                accumulator.add_amounts(tail_boosts.into_iter());
                collector.collect_boosted(accumulator.into_sums());
            }
        }
    }

    /// Phase 4, over the chunks whose index is at least `first_chunk`.
    #[inline(always)]
    fn scan_chunks(&mut self, reader: &ChunkReader<'_>, first_chunk: usize) {
        let [mut dominant_scorer, mut full_scorer] =
            self.find_dominant_and_used_spaces().map(|spaces| ChunkScorer::new(spaces, &self.queries));
        // The scan step at which to next try the dominant space alone.
        let mut next_attempt = if dominant_scorer.columns == full_scorer.columns { usize::MAX } else { 4 };
        let (mut active, mut chunk) = (Vec::new(), Chunk::EMPTY);
        let steps = reader.chunk_bounds.iter().enumerate();
        for (step, (chunk_index, bounds)) in steps.filter(|(_, (chunk_index, _))| *chunk_index >= first_chunk) {
            let queries = &self.queries;
            let needs_chunk = |&index: &usize| {
                queries[index].candidates.is_none()
                    && queries[index].bound_score_by_norms(bounds) >= self.results[index].threshold()
            };
            active.clear();
            active.extend((0..queries.len()).filter(needs_chunk));
            if active.is_empty() {
                continue;
            }
            reader.read_chunk(*chunk_index, &mut chunk);
            let mut uses_dominant = false;
            if active.len() >= MIN_QUERIES_FOR_MATMUL && step >= next_attempt {
                dominant_scorer.multiply_batch(&chunk, queries, &active);
                let unpruned_count = self.count_unpruned_rows(&chunk, bounds, &dominant_scorer);
                uses_dominant = unpruned_count * ROWS_PER_BOUND_CHECK < dominant_scorer.dots.len();
                // Thresholds rise during the scan, so a failed attempt is retried with exponential backoff.
                next_attempt = if uses_dominant { step } else { step + step / 2 };
            }
            match active.len() {
                _ if uses_dominant => {}
                MIN_QUERIES_FOR_MATMUL.. if !full_scorer.columns.is_empty() => {
                    full_scorer.multiply_batch(&chunk, queries, &active);
                }
                _ => full_scorer.multiply_per_query(&chunk, queries, &active),
            }
            let ChunkScorer { query_indices, dots, residual_bounds, .. } =
                if uses_dominant { &mut dominant_scorer } else { &mut full_scorer };
            for (&query_index, values) in query_indices.iter().zip(dots.chunks_exact_mut(chunk.offsets.len())) {
                let mut collector = self.create_collector(query_index);
                add_scaled(values, 1.0, chunk.get_biases(collector.query.blend_kind));
                collector.collect_approximate(&mut ApproximateScores {
                    reader,
                    start_offset: chunk.offsets.start,
                    values,
                    error_bound: collector.query.bound_dot_error(bounds),
                    residual_bound: residual_bounds[query_index].bound_dot(bounds),
                });
            }
        }
    }

    /// Returns two ranges of spaces: the one space with the largest sum of query norms, and the smallest range that
    /// includes every space in which some query is nonzero.
    fn find_dominant_and_used_spaces(&self) -> [Range<usize>; 2] {
        let spaces = 0..self.queries.first().map_or(0, |query| query.space_norms.len());
        let sum_norms = |&space: &usize| self.queries.iter().map(|query| query.space_norms[space]).sum::<f32>();
        let used: Vec<usize> = spaces.filter(|space| sum_norms(space) > 0.0).collect();
        let dominant = used.iter().copied().max_by(|left, right| sum_norms(left).total_cmp(&sum_norms(right)));
        dominant.map_or([0..0, 0..0], |dominant| [dominant..dominant + 1, used[0]..used[used.len() - 1] + 1])
    }

    #[inline(always)]
    fn create_collector(&mut self, query_index: usize) -> Collector<'_> {
        let (query, top_k) = (&self.queries[query_index], &mut self.results[query_index]);
        Collector { index: self.index, selection: self.selection, query, top_k }
    }

    /// Counts the (query, row) pairs that the dot products in `scorer` fail to prune.
    #[inline(always)]
    fn count_unpruned_rows(&self, chunk: &Chunk<'_>, bounds: &RowBounds, scorer: &ChunkScorer) -> usize {
        let mut count = 0u32;
        for (&query_index, dots) in scorer.query_indices.iter().zip(scorer.dots.chunks_exact(chunk.offsets.len())) {
            let query = &self.queries[query_index];
            let cutoff = self.results[query_index].threshold()
                - query.bound_dot_error(bounds)
                - scorer.residual_bounds[query_index].bound_dot(bounds);
            for (dot, bias) in dots.iter().zip(chunk.get_biases(query.blend_kind)) {
                count += u32::from(dot + bias >= cutoff);
            }
        }
        count as usize
    }
}
