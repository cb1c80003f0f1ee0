//! Collects the top k items of one query: prunes candidates by upper bounds, applies filters, and rescores the rest.

use super::{
    chunks::ChunkReader,
    index::ItemIndex,
    query::{Query, RowBounds},
    top_k::{Scored, TopK},
};
use crate::id::{IndexPosition, ItemId, ProductId};

/// The number of approximate scores that are compared with a cutoff at once: one per bit of a `u32` mask.
const MASK_LANES: usize = 32;

/// The size and the filters of a result list.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub count: usize,
    pub is_allowed: &'a (dyn Fn(ItemId) -> bool + Sync),
    pub variants: VariantPolicy,
}

/// Which variants of one product a result list may contain.
#[derive(Clone, Copy, PartialEq)]
pub enum VariantPolicy {
    Best,
    All,
}

pub(super) struct Collector<'a> {
    pub index: &'a ItemIndex<'a>,
    pub selection: Selection<'a>,
    pub query: &'a Query,
    pub top_k: &'a mut TopK<ItemId>,
}

/// One query's approximate scores for consecutive rows.
pub(super) struct ApproximateScores<'a> {
    pub reader: &'a ChunkReader<'a>,
    /// The offset in `reader` of the first row.
    pub start_offset: usize,
    /// NaN marks a row that is excluded or has already been collected.
    pub values: &'a mut [f32],
    /// The maximum quantization and floating-point error of a value.
    pub error_bound: f32,
    /// The maximum contribution of the vector spaces that `values` omit.
    pub residual_bound: f32,
}

impl Collector<'_> {
    /// Collects the items with a positive boost. The largest boosts go first, to raise the threshold early.
    #[inline(always)]
    pub fn collect_boosted(&mut self, (items, boosts): (Vec<ItemId>, Vec<f32>)) {
        let mut boosted = Vec::from_iter(boosts.into_iter().zip(items).filter(|&(boost, _)| boost > 0.0));
        partition_highest(&mut boosted, self.selection.count.saturating_add(self.query.excluded_items.len()));
        for (boost, item) in boosted {
            self.collect_row(self.index.get_position(item), boost);
        }
    }

    /// Collects each row whose approximate score could reach the threshold. While there is no threshold, a first pass
    /// over the highest scores establishes one.
    #[inline(always)]
    pub fn collect_approximate(&mut self, scores: &mut ApproximateScores<'_>) {
        let (margin, count) = (scores.error_bound + scores.residual_bound, self.selection.count);
        let has_no_threshold = self.top_k.threshold() == f32::NEG_INFINITY;
        let cutoff = if has_no_threshold { estimate_cutoff(scores.values, count) } else { None };
        if let Some(cutoff) = cutoff {
            self.collect_above(scores, cutoff);
        }
        if cutoff.is_none_or(|cutoff| self.top_k.threshold() - margin < cutoff) {
            self.collect_above(scores, self.top_k.threshold() - margin);
        }
    }

    /// Collects the rows whose approximate score is at least `cutoff`, and sets those scores to NaN.
    #[inline(always)]
    fn collect_above(&mut self, scores: &mut ApproximateScores<'_>, cutoff: f32) {
        let &mut ApproximateScores { reader, start_offset, ref mut values, error_bound, residual_bound } = scores;
        let mut candidates = Vec::new();
        for (block_offset, block) in (start_offset..).step_by(MASK_LANES).zip(values.chunks_mut(MASK_LANES)) {
            // Most blocks have no candidate, and this fixed-size test compiles to SIMD code with no loop.
            if block
                .first_chunk::<MASK_LANES>()
                .is_some_and(|lanes| !lanes.iter().fold(false, |any, &score| any | (score >= cutoff)))
            {
                continue;
            }
            let mut mask = 0u32;
            for (lane, &score) in (0u32..).zip(&*block) {
                mask |= u32::from(score >= cutoff) << lane;
            }
            while mask != 0 {
                let lane = mask.trailing_zeros() as usize;
                let score = std::mem::replace(&mut block[lane], f32::NAN);
                candidates.push((score, reader.get_position(block_offset + lane)));
                mask &= mask - 1;
            }
        }
        partition_highest(&mut candidates, self.selection.count);
        for (score, position) in candidates {
            match score + error_bound + residual_bound >= self.top_k.threshold() {
                true if residual_bound > 0.0 => self.collect_row(position, 0.0),
                true => self.collect_item(self.index.entries.value(position).item),
                false => {}
            }
        }
    }

    /// Collects the item at `position`, unless its norm bound or its quantized dot product is below the threshold.
    #[inline(always)]
    fn collect_row(&mut self, position: IndexPosition, boost: f32) {
        let (Self { index, query, .. }, min_score) = (&*self, self.top_k.threshold() - boost);
        let (entry, quantization) = (index.entries.value(position), index.quantizations.value(position));
        let bounds = RowBounds {
            biases: index.biases.value(position),
            factor_norm: entry.factor_norm,
            quantization_error: quantization.error_norm,
        };
        if query.bound_score_by_norms(&bounds) >= min_score
            && let [dot] = query.dot_quantized_rows([(quantization.scale, index.rows.row(position))])
            && query.bound_score_by_dot(&bounds, dot) >= min_score
        {
            self.collect_item(entry.item);
        }
    }

    /// If `item` passes all filters, computes its exact score and pushes it to the top k.
    #[inline(always)]
    pub fn collect_item(&mut self, item: ItemId) {
        let Self { index, selection, query, .. } = *self;
        if (selection.is_allowed)(item) && query.excluded_items.binary_search(&item).is_err() && index.is_listed(item) {
            let product =
                if selection.variants == VariantPolicy::Best { index.get_product(item) } else { ProductId::NONE };
            if product == ProductId::NONE || !query.excluded_products.contains(&product) {
                self.top_k.push(Scored { id: item, score: index.score_item(query, item) }, product);
            }
        }
    }
}

/// Moves the `count` highest scores to the front, unsorted.
fn partition_highest<T>(scored: &mut [(f32, T)], count: usize) {
    if count < scored.len() {
        scored.select_nth_unstable_by(count, |left, right| right.0.total_cmp(&left.0));
    }
}

/// Estimates a value that about `2 * count` of `scores` reach, by selecting among the maxima of interleaved buckets.
/// `None` if there are too few scores for two per bucket.
#[inline(always)]
fn estimate_cutoff(scores: &[f32], count: usize) -> Option<f32> {
    let blocks = scores.as_chunks::<16>().0;
    let group_count = Some(count / 4 + 2).filter(|&group_count| group_count <= blocks.len() / 2)?;
    let mut bucket_maxima = vec![[f32::NEG_INFINITY; 16]; group_count];
    for blocks in blocks.chunks(group_count) {
        for (maxima, &block) in bucket_maxima.iter_mut().zip(blocks) {
            let previous = *maxima;
            *maxima = std::array::from_fn(|lane| previous[lane].max(block[lane]));
        }
    }
    let rank = 2 * count + 2;
    Some(*bucket_maxima.as_flattened_mut().select_nth_unstable_by(rank, |left, right| right.total_cmp(left)).1)
}
