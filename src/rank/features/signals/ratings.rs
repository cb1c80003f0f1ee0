//! Signals from an item's ratings.

use crate::{
    id::ItemId,
    rank::features::{
        context::SignalContext,
        signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule},
    },
};

/// The range of the default rating scale, 0.5 to 5.
const DEFAULT_SCALE_RANGE: f32 = 4.5;

/// An item is disliked if its smoothed mean positive weight is below this.
const DISLIKED_THRESHOLD: f32 = 0.25;
/// The smoothing adds this many pseudo-reviews with a positive weight of [`PRIOR_MEAN`].
const PRIOR_REVIEWS: f32 = 2.0;
const PRIOR_MEAN: f32 = 0.8;
/// With that prior, this many minimum ratings make an item disliked.
const MIN_DISLIKING_REVIEWS: f32 = 5.0;
/// The weight of a purchase that was neither reviewed nor returned, relative to 1 for a review.
const UNREVIEWED_PURCHASE_WEIGHT: f32 = 0.02;

pub static SIGNALS: [Signal; 2] = [
    Signal {
        name: "stars",
        component: ScoreComponent::Ratings,
        kind: SignalKind::Item { value: compute_scaled_bias },
        default_weights: DefaultWeights::for_all_blends(0.3),
        tuning: TuningRule::NonNegative,
    },
    // This weight exceeds the sum of all other signals, so disliked items rank last.
    Signal {
        name: "disliked",
        component: ScoreComponent::Ratings,
        kind: SignalKind::Item { value: |context, item| f32::from(is_disliked(context, item)) },
        default_weights: DefaultWeights::for_all_blends(-100.0),
        tuning: TuningRule::Fixed,
    },
];

/// The item's bias in the rating baseline, converted to the default scale.
fn compute_scaled_bias(context: &SignalContext<'_>, item: ItemId) -> f32 {
    let scale = context.feedback_weights.scale;
    context.rating_biases.value(item) * DEFAULT_SCALE_RANGE / (scale.max() - scale.min()) as f32
}

/// A fully discounted burst of new accounts counts as at most [`MIN_DISLIKING_REVIEWS`], so it can make an item
/// disliked only if no other user has liked it.
fn is_disliked(context: &SignalContext<'_>, item: ItemId) -> bool {
    let history = context.histories.get_item_history(item);
    let (mut weighted_sum, mut total_weight) = (PRIOR_REVIEWS * PRIOR_MEAN, PRIOR_REVIEWS);
    let min_review_weight = (MIN_DISLIKING_REVIEWS / history.len() as f32).min(1.0);
    for interaction in history {
        let weight = if interaction.rating().is_some() {
            context.spam_discount.get_review_weight(interaction.counterpart_id(), item).max(min_review_weight)
        } else {
            UNREVIEWED_PURCHASE_WEIGHT * f32::from(interaction.is_consumed())
        };
        weighted_sum += weight * context.feedback_weights.compute_positive_weight(interaction);
        total_weight += weight;
    }
    weighted_sum < DISLIKED_THRESHOLD * total_weight
}
