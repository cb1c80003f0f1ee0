//! The product of a user's weighted history with a pair table (a sparse vector times a sparse matrix), for all of the
//! table's signals at once. Each signal takes one SIMD lane, and one pass over the rows fills up to 16 lanes.

use std::cell::OnceCell;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use foldhash::HashMap;
use pulp::{Simd, WithSimd};

use super::{
    history_weighting::{HistoryWeighting, HistoryWeights, WeightedItem},
    pairs::{MEASURE_COUNT, Pair},
};
use crate::{
    id::ItemId,
    math::{CacheAligned, detect_narrow_arch, prefetch_row, sum_lanes},
    rank::{accumulator::Accumulator, boosts::Boosts},
    table::TableView,
};

/// Only the rows of this many of the user's newest items are summed.
const MAX_HISTORY_ITEMS: usize = 48;
const BLOCK_LANES: usize = 8;
/// The kernels keep an item's lanes in at most two blocks. More signals take more passes.
const LANES_PER_PASS: usize = 2 * BLOCK_LANES;

/// What one signal sums.
#[derive(Clone, Copy, PartialEq)]
pub struct PairLane {
    /// An index into [`Pair::measures`].
    pub measure: usize,
    pub weighting: HistoryWeighting,
}

/// One 256-bit SIMD vector.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
struct LaneBlock([f32; BLOCK_LANES]);

/// For each item that is paired with the user's items, and each lane: the signed square root of the weighted sum of the
/// lane's measure. The root keeps one strong pair from dominating a score; [`HistoryWeighting::Sum`] omits it.
pub struct PairSums {
    lanes: Vec<PairLane>,
    items: Vec<ItemId>,
    /// One matrix per pass, concatenated. Each has a row of one or two blocks per item, and rows of zeros up to a
    /// multiple of 8 rows.
    values: Vec<LaneBlock>,
    /// Each item's index in `items`. It is built lazily, because a top-k search does not need it.
    item_indices: OnceCell<HashMap<ItemId, u32>>,
}

impl PairSums {
    /// `history` is newest first, and `item_count` is an exclusive upper bound on item ids.
    pub fn new(
        table: &TableView<'_, ItemId, Pair>,
        item_count: usize,
        history: &[WeightedItem],
        lanes: Vec<PairLane>,
    ) -> Self {
        let rows = history.iter().take(MAX_HISTORY_ITEMS).map(|(item, weights)| (table.row(*item), weights));
        let rows = &Vec::from_iter(rows);
        let mut passes = lanes.chunks(LANES_PER_PASS).map(|lanes| match lanes.len() {
            ..=BLOCK_LANES => detect_narrow_arch().dispatch(RowSumKernel::<1> { item_count, rows, lanes }),
            _ => detect_narrow_arch().dispatch(RowSumKernel::<2> { item_count, rows, lanes }),
        });
        // Every pass reads the same rows, so it yields the same items in the same order.
        let (items, mut values) = passes.next().unwrap_or_default();
        passes.for_each(|(_, pass_values)| values.extend(pass_values));
        Self { lanes, items, values, item_indices: OnceCell::new() }
    }

    /// The matrix of the pass with index `pass`, and its number of blocks per row.
    fn get_pass_values(&self, pass: usize) -> (&[LaneBlock], usize) {
        let row_count = self.items.len().next_multiple_of(BLOCK_LANES);
        let block_count = (self.lanes.len() - pass * LANES_PER_PASS).min(LANES_PER_PASS).div_ceil(BLOCK_LANES);
        let start = pass * row_count * (LANES_PER_PASS / BLOCK_LANES);
        (&self.values[start..][..row_count * block_count], block_count)
    }

    /// Returns a function from an item to its value in `lane`, which is 0 if the item or the lane is absent.
    pub fn create_lane_reader(&self, lane: PairLane) -> impl Fn(ItemId) -> f32 {
        let item_indices = self.item_indices.get_or_init(|| self.items.iter().copied().zip(0..).collect());
        let column = self.lanes.iter().position(|&candidate| candidate == lane).map(|lane_index| {
            let (blocks, block_count) = self.get_pass_values(lane_index / LANES_PER_PASS);
            (cast_slice::<_, f32>(blocks), block_count * BLOCK_LANES, lane_index % LANES_PER_PASS)
        });
        move |item| match (item_indices.get(&item), column) {
            (Some(&row), Some((values, stride, offset))) => values[row as usize * stride + offset],
            _ => 0.0,
        }
    }

    /// Each item's weighted sum over the lanes. `weights` has one value per lane, in order.
    pub fn combine_lanes(&self, weights: impl IntoIterator<Item = f32>) -> Boosts {
        let mut weights = weights.into_iter();
        let pass_sums = (0..self.lanes.len().div_ceil(LANES_PER_PASS)).map(|pass| {
            let (arch, (blocks, block_count)) = (detect_narrow_arch(), self.get_pass_values(pass));
            match block_count {
                1 => arch.dispatch(LaneSumKernel::<1> { rows: cast_slice(blocks), weights: pack_lanes(&mut weights) }),
                _ => arch.dispatch(LaneSumKernel::<2> { rows: cast_slice(blocks), weights: pack_lanes(&mut weights) }),
            }
        });
        let add_pass = |mut totals: Vec<f32>, sums: Vec<f32>| {
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
            totals
        };
        let mut amounts = pass_sums.reduce(add_pass).unwrap_or_default();
        amounts.truncate(self.items.len());
        Boosts { items: self.items.clone(), amounts }
    }
}

/// Consumes at most `BLOCKS * BLOCK_LANES` of `values`, and pads with zeros.
fn pack_lanes<const BLOCKS: usize>(values: impl IntoIterator<Item = f32>) -> [LaneBlock; BLOCKS] {
    let mut blocks = [LaneBlock::zeroed(); BLOCKS];
    cast_slice_mut(&mut blocks).iter_mut().zip(values).for_each(|(lane, value)| *lane = value);
    blocks
}

/// One pass of [`PairSums::new`].
struct RowSumKernel<'a, const BLOCKS: usize> {
    item_count: usize,
    rows: &'a [(&'a [Pair], &'a HistoryWeights)],
    lanes: &'a [PairLane],
}

impl<const BLOCKS: usize> WithSimd for RowSumKernel<'_, BLOCKS> {
    type Output = (Vec<ItemId>, Vec<LaneBlock>);

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { item_count, rows, lanes } = self;
        let prefetch_pairs =
            |index: usize| rows.get(index).into_iter().for_each(|(pairs, _)| prefetch_row(pairs.as_ptr(), pairs.len()));
        prefetch_pairs(0);
        let pair_count: usize = rows.iter().map(|(pairs, _)| pairs.len()).sum();
        let mut accumulator = Accumulator::<[LaneBlock; BLOCKS]>::new(item_count, BLOCK_LANES + pair_count);
        for (row_index, &(pairs, history_weights)) in rows.iter().enumerate() {
            prefetch_pairs(row_index + 1);
            // For each measure: this row's weight in the lanes that sum that measure, and 0 in the others.
            let mut weights = [[LaneBlock::zeroed(); BLOCKS]; MEASURE_COUNT];
            for (lane, &PairLane { measure, weighting }) in lanes.iter().enumerate() {
                weights[measure][lane / BLOCK_LANES].0[lane % BLOCK_LANES] = history_weights[weighting];
            }
            let weights: &[S::f32s] = cast_slice(&weights);
            accumulator.add_entries(
                pairs.iter().map(|pair| (pair.item, &pair.measures)),
                #[inline(always)]
                |sums, measures| {
                    let sums: &mut [S::f32s] = cast_slice_mut(sums);
                    for vector_index in 0..sums.len() {
                        let mut sum = sums[vector_index];
                        for (measure, &value) in measures.iter().enumerate() {
                            let weights = weights[measure * sums.len() + vector_index];
                            sum = simd.mul_add_e_f32s(simd.splat_f32s(value), weights, sum);
                        }
                        sums[vector_index] = sum;
                    }
                },
            );
        }
        let (items, mut values) = accumulator.into_sums();
        let root_mask =
            pack_lanes::<BLOCKS>(lanes.iter().map(|lane| f32::from(lane.weighting != HistoryWeighting::Sum)));
        for sums in &mut values {
            let sums: &mut [S::f32s] = cast_slice_mut(sums);
            for (sum, &mask) in sums.iter_mut().zip(cast_slice(&root_mask)) {
                let sign = simd.and_f32s(*sum, simd.splat_f32s(-0.0));
                let signed_root = simd.or_f32s(simd.sqrt_f32s(simd.abs_f32s(*sum)), sign);
                *sum = simd.select_f32s(simd.greater_than_f32s(mask, simd.splat_f32s(0.0)), signed_root, *sum);
            }
        }
        values.resize(values.len().next_multiple_of(BLOCK_LANES), Zeroable::zeroed());
        (items, values.into_flattened())
    }
}

/// One pass of [`PairSums::combine_lanes`]: the dot product of each row with `weights`.
struct LaneSumKernel<'a, const BLOCKS: usize> {
    rows: &'a [[LaneBlock; BLOCKS]],
    weights: [LaneBlock; BLOCKS],
}

impl<const BLOCKS: usize> WithSimd for LaneSumKernel<'_, BLOCKS> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let (mut totals, weights) = (vec![0.0; self.rows.len()], cast_slice(&self.weights));
        for (totals, rows) in cast_slice_mut(&mut totals).iter_mut().zip(self.rows.chunks_exact(S::F32_LANES)) {
            let mut products = [simd.splat_f32s(0.0); BLOCK_LANES];
            for index in 0..S::F32_LANES {
                for (&values, &weights) in cast_slice(&rows[index]).iter().zip(weights) {
                    products[index] = simd.mul_add_e_f32s(values, weights, products[index]);
                }
            }
            *totals = sum_lanes(simd, &CacheAligned(products).0);
        }
        totals
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::{HistoryWeighting::*, *};
    use crate::{
        id::Id,
        math::create_rng,
        rank::features::pairs::PairTable,
        table::{RowSet, Table, Tables},
    };

    const ITEM_COUNT: usize = 29;
    const PAIRS: PairTable = Table::new("test pairs");
    const WEIGHTINGS: [HistoryWeighting; 6] = [All, Recent, Last, Fresh, Disliked, Sum];

    fn create_row(item: ItemId) -> Vec<Pair> {
        let mut rng = create_rng(1, item.0.into());
        let neighbours = (item.0 % 3..ITEM_COUNT as u32).step_by(2 + item.index() % 3).map(ItemId);
        neighbours.map(|item| Pair { item, measures: std::array::from_fn(|_| rng.random_range(0.1..1.0)) }).collect()
    }

    /// The scalar reference for one value.
    fn compute_expected(history: &[WeightedItem], item: ItemId, PairLane { measure, weighting }: PairLane) -> f32 {
        let terms = history.iter().filter_map(|(source, weights)| {
            let pair = create_row(*source).into_iter().find(|pair| pair.item == item)?;
            Some(weights[weighting] * pair.measures[measure])
        });
        let sum: f32 = terms.sum();
        if weighting == Sum { sum } else { sum.abs().sqrt().copysign(sum) }
    }

    #[test]
    fn matches_scalar_reference_for_any_signal_count() {
        let (mut tables, items) = (Tables::default(), RowSet::<ItemId>::All(ITEM_COUNT));
        tables.put_lists(&PAIRS, &items, items.map_to_lists(|_, item| create_row(item)));
        let mut rng = create_rng(2, 0);
        let history = [3, 7, 20].map(|item| {
            let mut weights = HistoryWeights::default();
            for weighting in WEIGHTINGS {
                weights[weighting] = rng.random_range(0.1..1.0) * if weighting == Disliked { -1.0 } else { 1.0 };
            }
            (ItemId(item), weights)
        });
        let distinct_lanes = (0..MEASURE_COUNT).flat_map(|measure| WEIGHTINGS.map(|weighting| (measure, weighting)));
        let all_lanes = distinct_lanes.cycle().map(|(measure, weighting)| PairLane { measure, weighting });

        for lane_count in 1..=41 {
            let lanes = Vec::from_iter(all_lanes.clone().take(lane_count));
            let weights = Vec::from_iter((0..lane_count).map(|_| rng.random_range(0.5..1.5f32)));
            let sums = PairSums::new(&tables.view(&PAIRS), ITEM_COUNT, &history, lanes.clone());
            let boosts = sums.combine_lanes(weights.iter().copied());
            for item in items.iter() {
                let mut expected_total = 0.0;
                for (&lane, weight) in lanes.iter().zip(&weights) {
                    let (actual, expected) =
                        (sums.create_lane_reader(lane)(item), compute_expected(&history, item, lane));
                    assert!((actual - expected).abs() < 1e-5, "{lane_count} lanes, {item:?}: {actual} != {expected}");
                    expected_total += weight * expected;
                }
                let total = boosts.get_amount(item);
                assert!(
                    (total - expected_total).abs() < 1e-3,
                    "{lane_count} lanes, {item:?}: {total} != {expected_total}"
                );
            }

            let empty_sums = PairSums::new(&tables.view(&PAIRS), ITEM_COUNT, &[], lanes.clone());
            assert!(empty_sums.combine_lanes(weights).items.is_empty());
            assert_eq!(empty_sums.create_lane_reader(lanes[lane_count - 1])(ItemId(0)), 0.0);
        }
    }
}
