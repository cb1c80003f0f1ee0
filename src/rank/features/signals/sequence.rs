//! Item embeddings from a truncated SVD of the item transition matrix. Two items that never share a history are still
//! similar if the same items precede and follow them.
//!
//! Training computes the leading singular vectors of the normalized matrix. An item's vector is its row projected onto
//! that basis and L2-normalized, so an update can fold in an item from its row alone. The stored names use the word
//! "order".

use super::co_review::{AFTER, BEFORE, compute_popularity_damping};
use crate::{
    factor::{Diverged, RatedCell, compute_leading_vectors},
    id::{Id, ItemId},
    interactions::Histories,
    math::{Matrix, RaggedArray, add_scaled, scale_to_norm, with_simd},
    rank::features::{
        context::SignalContext,
        history_weighting::HistoryWeighting,
        pairs::Pair,
        signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule, VectorDependency, VectorSpace},
        tables::REVIEW_PAIRS,
    },
    table::{RowSet, Table},
};

const SUBSPACE_ITERATIONS: usize = 3;
/// The pseudo-count in the degree normalization. It keeps a few rare items that only follow each other from taking a
/// singular vector.
const SMOOTHING: f32 = 5.0;

pub const SEQUENCE_BASIS: Table<ItemId, f32> = Table::new("order basis");
pub static SEQUENCE_VECTORS: VectorSpace =
    VectorSpace { table: Table::new("order vectors"), dependency: VectorDependency::Neighbours(fill_sequence_vector) };

const fn define_signal(name: &'static str, weighting: HistoryWeighting, weight: f32) -> Signal {
    Signal {
        name,
        component: ScoreComponent::PeopleLikeYou,
        kind: SignalKind::Mean { space: &SEQUENCE_VECTORS, weighting },
        default_weights: DefaultWeights::dated_only(weight),
        tuning: TuningRule::WithoutText,
    }
}

pub static SIGNALS: [Signal; 3] = [
    define_signal("order", HistoryWeighting::All, 1.0),
    define_signal("order_recent", HistoryWeighting::Recent, 1.5),
    define_signal("order_last", HistoryWeighting::Last, 0.3),
];

/// The item's row of the transition matrix. `pairs` is its row of [`REVIEW_PAIRS`], whose normalization this replaces
/// with a symmetric one.
fn iter_transitions(histories: &Histories<'_>, item: ItemId, pairs: &[Pair]) -> impl Iterator<Item = RatedCell> {
    let get_degree = move |item| histories.get_item_history(item).len() as f32;
    let sum_directions = |pair: &Pair| pair.measures[AFTER] + pair.measures[BEFORE];
    let row_scale = (get_degree(item) / (get_degree(item) + SMOOTHING)).sqrt();
    pairs.iter().filter(move |pair| sum_directions(pair) > 0.0).map(move |pair| {
        let degree = get_degree(pair.item);
        let scale = row_scale * compute_popularity_damping(degree) / (degree + SMOOTHING).sqrt();
        RatedCell { column: pair.item.number(), target: scale * sum_directions(pair) }
    })
}

/// Computes [`SEQUENCE_BASIS`].
pub fn fit_sequence_basis(
    context: &SignalContext<'_>,
    items: &RowSet<ItemId>,
    dims: usize,
    seed: u64,
) -> Result<Matrix, Diverged> {
    let pairs = context.tables.view(&REVIEW_PAIRS);
    let matrix: RaggedArray<RatedCell> =
        items.iter().map(|item| iter_transitions(&context.histories, item, pairs.row(item))).collect();
    compute_leading_vectors(&matrix, &matrix, dims, SUBSPACE_ITERATIONS, seed)
}

fn fill_sequence_vector(context: &SignalContext<'_>, item: ItemId, vector: &mut [f32]) {
    let (pairs, basis) = (context.tables.view(&REVIEW_PAIRS), context.tables.view(&SEQUENCE_BASIS));
    with_simd(
        #[inline(always)]
        || {
            for RatedCell { column, target } in iter_transitions(&context.histories, item, pairs.row(item)) {
                add_scaled(vector, target, basis.row(ItemId(column)));
            }
            scale_to_norm(vector, 1.0);
        },
    );
}
