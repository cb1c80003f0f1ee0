//! A query against the index, and the upper bounds on its scores that prune the search.

use std::ops::Range;

use super::tables::ItemBiases;
use crate::{
    id::{ItemId, ProductId},
    math::{QuantizedQuery, compute_norm},
    rank::boosts::{Boosts, ItemScores},
};

/// The relative margin for floating-point error between a bound or an approximate dot product and the exact score.
const RELATIVE_FLOAT_ERROR: f32 = 1e-4;

/// Longer boost lists get a hash map. With tied scores a search may score every boosted item, and one linear scan for
/// each would take quadratic time.
const MAX_SCANNED_BOOSTS: usize = 4096;

/// Selects one of a model's two blends, and with it the item bias.
#[derive(Clone, Copy, PartialEq)]
pub enum BlendKind {
    Personal,
    Visitor,
}

/// The values that bound the score of one index row, or their maxima over a chunk of rows.
#[derive(Clone, Copy)]
pub(super) struct RowBounds {
    pub biases: ItemBiases,
    pub factor_norm: f32,
    /// The L2 norm of the difference between the row and its quantized copy.
    pub quantization_error: f32,
}

impl RowBounds {
    pub fn max_per_field(self, other: Self) -> Self {
        Self {
            biases: self.biases.max_per_field(other.biases),
            factor_norm: self.factor_norm.max(other.factor_norm),
            quantization_error: self.quantization_error.max(other.quantization_error),
        }
    }
}

/// The Cauchy-Schwarz bound on what some of a query's vector spaces contribute to a score.
#[derive(Clone, Copy)]
pub(super) struct NormBound {
    /// The query's norm in the factor space.
    factor_norm: f32,
    /// The sum of its norms in the other spaces, where item vectors have norms of at most 1.
    other_norm_sum: f32,
}

impl NormBound {
    /// Covers every space that is not in `excluded_spaces`. `norms` has the query's norm in each space.
    pub fn new(norms: &[f32], excluded_spaces: &Range<usize>) -> Self {
        let mut norms =
            norms.iter().enumerate().map(|(space, &norm)| if excluded_spaces.contains(&space) { 0.0 } else { norm });
        Self { factor_norm: norms.next().unwrap_or(0.0), other_norm_sum: norms.sum() }
    }

    #[inline(always)]
    fn is_zero(&self) -> bool {
        self.factor_norm + self.other_norm_sum == 0.0
    }

    #[inline(always)]
    pub fn bound_dot(&self, bounds: &RowBounds) -> f32 {
        self.factor_norm * bounds.factor_norm + self.other_norm_sum
    }
}

/// A scoring function of the form `vector · row(item) + bias(item) + boost(item)`, and the items that it may return.
#[derive(Clone)]
pub struct Query {
    pub(super) vector: Vec<f32>,
    /// With `None`, the bias is 0.
    pub(super) blend_kind: Option<BlendKind>,
    /// An item's boost is the sum of its amounts in these lists.
    pub(super) boosts: Vec<Boosts>,
    boost_map: Option<ItemScores>,
    /// The scores of the items that the user has bought. They replace the scoring function.
    pub(in crate::rank) repeat_scores: ItemScores,
    /// Sorted.
    pub(super) excluded_items: Vec<ItemId>,
    /// Every variant of these products is excluded.
    pub excluded_products: Vec<ProductId>,
    /// If set, only these items are scored and the index is not scanned.
    pub candidates: Option<Vec<ItemId>>,
    norm_bound: NormBound,
    /// The norm of `vector` in each space.
    pub(super) space_norms: Vec<f32>,
    space_count: f32,
    vector_norm: f32,
    /// The first column of the first space with a nonzero norm.
    first_used_column: usize,
    /// `vector` from `first_used_column` to the end of the last space with a nonzero norm.
    quantized: QuantizedQuery,
}

impl Query {
    /// `vector` has `width` elements for each space of the index.
    pub(in crate::rank) fn new(
        vector: Vec<f32>,
        width: usize,
        blend_kind: Option<BlendKind>,
        boosts: Vec<Boosts>,
        mut excluded_items: Vec<ItemId>,
    ) -> Self {
        excluded_items.sort_unstable();
        let space_norms: Vec<f32> = vector.chunks(width).map(compute_norm).collect();
        let is_used = |&norm: &f32| norm > 0.0;
        let first_space = space_norms.iter().position(is_used).unwrap_or(0);
        let end_space = space_norms.iter().rposition(is_used).map_or(0, |last| last + 1);
        let used_columns = first_space * width..end_space * width;
        let has_many_boosts = boosts.iter().any(|list| list.items.len() > MAX_SCANNED_BOOSTS);
        let mut query = Self {
            norm_bound: NormBound::new(&space_norms, &(0..0)),
            space_count: space_norms.len() as f32,
            vector_norm: compute_norm(&vector),
            first_used_column: used_columns.start,
            quantized: QuantizedQuery::new(&vector[used_columns]),
            vector,
            blend_kind,
            boosts,
            boost_map: None,
            excluded_items,
            excluded_products: Vec::new(),
            candidates: None,
            repeat_scores: ItemScores::default(),
            space_norms,
        };
        if has_many_boosts {
            query.build_boost_map();
        }
        query
    }

    #[inline(always)]
    pub(super) fn select_bias(&self, biases: ItemBiases) -> f32 {
        match self.blend_kind {
            Some(BlendKind::Personal) => biases.personal,
            Some(BlendKind::Visitor) => biases.visitor,
            None => 0.0,
        }
    }

    /// Makes [`Self::get_boost`] take constant time. A search with a small k scores too few items to amortize this.
    pub(in crate::rank) fn build_boost_map(&mut self) {
        if self.boost_map.is_some() {
            return;
        }
        let boost_map = self.boost_map.insert(ItemScores::default());
        for (item, amount) in self.boosts.iter().flat_map(Boosts::iter) {
            *boost_map.entry(item).or_default() += amount;
        }
    }

    #[inline(always)]
    pub(super) fn get_boost(&self, item: ItemId) -> f32 {
        if let Some(boost_map) = &self.boost_map {
            return boost_map.get(&item).copied().unwrap_or(0.0);
        }
        let mut sum = 0.0;
        for boosts in &self.boosts {
            sum += boosts.get_amount(item);
        }
        sum
    }

    #[inline(always)]
    fn bound_float_error(&self, bounds: &RowBounds) -> f32 {
        RELATIVE_FLOAT_ERROR * (1.0 + self.norm_bound.bound_dot(bounds))
    }

    /// The maximum error of a quantized dot product: from quantizing the row, from quantizing the query, and from
    /// floating-point arithmetic.
    #[inline(always)]
    pub(super) fn bound_dot_error(&self, bounds: &RowBounds) -> f32 {
        let max_row_norm = bounds.factor_norm + self.space_count + bounds.quantization_error;
        self.vector_norm * bounds.quantization_error
            + self.quantized.quantization.error_norm * max_row_norm
            + self.bound_float_error(bounds)
    }

    /// The item's exact score if the query has only boosts, so that no index row need be read.
    #[inline(always)]
    pub(super) fn get_boost_only_score(&self, item: ItemId) -> Option<f32> {
        (self.blend_kind.is_none() && self.norm_bound.is_zero()).then(|| self.get_boost(item))
    }

    /// An upper bound on the score, excluding boosts, from norms alone.
    #[inline(always)]
    pub(super) fn bound_score_by_norms(&self, bounds: &RowBounds) -> f32 {
        self.select_bias(bounds.biases) + self.norm_bound.bound_dot(bounds) + self.bound_float_error(bounds)
    }

    /// A much tighter upper bound, excluding boosts, from a result of [`Self::dot_quantized_rows`].
    #[inline(always)]
    pub(super) fn bound_score_by_dot(&self, bounds: &RowBounds, quantized_dot: f32) -> f32 {
        self.select_bias(bounds.biases) + quantized_dot + self.bound_dot_error(bounds)
    }

    /// The approximate dot products with `rows`, each a scale and its quantized values. Four rows in one call cost
    /// about as much as two separate calls.
    #[inline(always)]
    pub(super) fn dot_quantized_rows<const ROWS: usize>(&self, rows: [(f32, &[u8]); ROWS]) -> [f32; ROWS] {
        let mut used_values = [&[][..]; ROWS];
        for (used, (_, values)) in used_values.iter_mut().zip(rows) {
            *used = values.get(self.first_used_column..).unwrap_or(&[]);
        }
        let mut dots = self.quantized.dot_rows(used_values);
        dots.iter_mut().zip(rows).for_each(|(dot, (scale, _))| *dot *= scale);
        dots
    }
}
