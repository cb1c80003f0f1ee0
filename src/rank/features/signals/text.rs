//! Text similarity: an item's embedding θ against that of the user's items, and that of the user's own reviews.

use crate::{
    id::ItemId,
    interactions::take_latest,
    math::{QuantizedVector, prefetch_row},
    rank::features::{
        context::{SignalContext, UserContext},
        history_weighting::HistoryWeighting,
        signal::{
            DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule, VectorDependency, VectorSpace, find_signal,
        },
    },
    table::Table,
};

/// Review vectors are scattered in memory, so those of this many of the newest interactions are prefetched.
const PREFETCH_COUNT: usize = 32;

/// The θ of each item's reviews and description.
pub static ITEM_THETA: VectorSpace =
    VectorSpace { table: Table::new("item text"), dependency: VectorDependency::ItemData(fill_item_theta) };

pub static ITEM_TEXT: &Signal = find_signal(&SIGNALS, "item_text");
pub static USER_TEXT: &Signal = find_signal(&SIGNALS, "own_text");

const fn define_mean_signal(
    name: &'static str,
    weighting: HistoryWeighting,
    default_weights: DefaultWeights,
) -> Signal {
    let kind = SignalKind::Mean { space: &ITEM_THETA, weighting };
    Signal { name, component: ScoreComponent::SimilarItems, kind, default_weights, tuning: TuningRule::WithText }
}

pub static SIGNALS: [Signal; 3] = [
    define_mean_signal("item_text", HistoryWeighting::All, DefaultWeights::personal_only(0.4, 0.4)),
    Signal {
        name: "own_text",
        component: ScoreComponent::YourWords,
        kind: SignalKind::Vector { space: &ITEM_THETA, fill_query: fill_user_theta },
        default_weights: DefaultWeights::personal_only(0.7, 0.7),
        tuning: TuningRule::WithText,
    },
    define_mean_signal("item_text_fresh", HistoryWeighting::Fresh, DefaultWeights::dated_only(0.6)),
];

fn fill_item_theta(context: &SignalContext<'_>, item: ItemId, theta: &mut [f32]) {
    context.text_vectors.compute_theta(context.text_vectors.iter_item_vectors(item, &context.histories), theta);
}

/// The θ of the user's reviews, each weighted by its preference. Its norm is the mean preference.
fn fill_user_theta(context: &SignalContext<'_>, user: UserContext<'_>, theta: &mut [f32]) {
    let (history, text_vectors) = (user.get_recent_history(), &context.text_vectors);
    let reviews = history.iter().filter(|interaction| interaction.rating().is_some());
    let preferences = reviews.clone().map(|review| context.feedback_weights.compute_preference(review).max(0.0));
    let vectors = text_vectors.iter_review_vectors(history).map(|(_, vector)| vector);
    for (_, QuantizedVector(row)) in text_vectors.iter_review_vectors(take_latest(history, PREFETCH_COUNT)) {
        prefetch_row(row.as_ptr(), row.len());
    }
    text_vectors.compute_theta(preferences.clone().zip(vectors), theta);
    let mean_preference = preferences.sum::<f32>() / reviews.count().max(1) as f32;
    theta.iter_mut().for_each(|value| *value *= mean_preference);
}
