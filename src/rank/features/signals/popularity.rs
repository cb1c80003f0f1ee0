//! All-time popularity: the logarithm of an item's total positive weight.

use crate::{
    id::ItemId,
    rank::features::{
        context::SignalContext,
        signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule},
    },
};

/// The weight, in the `popularity` signal, of a guest or of a user with a single interaction.
const ONE_TIME_USER_WEIGHT: f32 = 0.05;

pub static SIGNALS: [Signal; 2] = [
    // Personal lists are for returning users, who choose different items than one-time users do.
    Signal {
        name: "popularity",
        component: ScoreComponent::Popularity,
        kind: SignalKind::Item { value: |context, item| compute_log_likes(context, item, ONE_TIME_USER_WEIGHT) },
        default_weights: DefaultWeights::personal_only(0.15, 0.7),
        tuning: TuningRule::Free,
    },
    // For a visitor, all users are weighted equally.
    Signal {
        name: "likes",
        component: ScoreComponent::Popularity,
        kind: SignalKind::Item { value: |context, item| compute_log_likes(context, item, 1.0) },
        default_weights: DefaultWeights::dated_only(0.0).with_visitor(0.3),
        tuning: TuningRule::Free,
    },
];

/// The most-popular baseline: `ln(1 + interaction count)`, with no weighting.
pub static REVIEW_COUNT: Signal = Signal {
    name: "review_count",
    component: ScoreComponent::Popularity,
    kind: SignalKind::Item { value: |context, item| (context.histories.get_item_history(item).len() as f32).ln_1p() },
    default_weights: DefaultWeights::NONE,
    tuning: TuningRule::Fixed,
};

fn compute_log_likes(context: &SignalContext<'_>, item: ItemId, one_time_weight: f32) -> f32 {
    let weights = context.histories.get_item_history(item).iter().map(|interaction| {
        let user = interaction.counterpart_id();
        let has_full_weight = one_time_weight == 1.0 || context.histories.get_user_history(user).len() > 1;
        let weight = context.feedback_weights.compute_positive_weight(interaction)
            * context.spam_discount.get_review_weight(user, item);
        if has_full_weight { weight } else { one_time_weight * weight }
    });
    weights.sum::<f32>().ln_1p()
}
