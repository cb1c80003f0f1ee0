//! Tunes the weight of each kind of event.
//!
//! The *lift* of a past interaction is the cosine of its item's factors with the user's held-out positive, minus the
//! cosine with another user's. A kind's weight is its mean lift relative to that of reviews.

use super::{candidates::UserPositives, limits::MAX_EXAMPLES};
use crate::{
    EventKind,
    interactions::take_latest,
    math::{compute_norm, dot},
    model::trained::Model,
};

/// Only this many of each user's newest interactions are compared with their positive.
const MAX_HISTORY_LEN: usize = 48;
/// The pseudo-count of the default weight, in comparisons.
const PRIOR_COMPARISONS: f32 = 500.0;
const MIN_EVENT_WEIGHT: f32 = 0.02;

#[derive(Clone, Copy, Default)]
struct LiftAccumulator {
    sum: f32,
    count: f32,
}

impl LiftAccumulator {
    fn compute_smoothed_mean(self, prior: f32) -> f32 {
        (self.sum + PRIOR_COMPARISONS * prior) / (self.count + PRIOR_COMPARISONS)
    }
}

/// `model` must not have been trained on `positives`.
pub fn tune_event_weights(model: &mut Model, positives: &[UserPositives]) {
    let (histories, positives) = (model.histories(), &positives[..positives.len().min(MAX_EXAMPLES)]);
    let compute_cosine = |left, right| {
        let [left, right] = [left, right].map(|item| model.get_item_factors(item));
        dot(&left, &right) / (compute_norm(&left) * compute_norm(&right)).max(f32::MIN_POSITIVE)
    };
    let (mut review_lift, mut lift_by_kind) = (LiftAccumulator::default(), [LiftAccumulator::default(); 4]);
    let controls = positives.iter().cycle().skip(positives.len() / 2);
    for ((user, user_items), (_, control_items)) in positives.iter().zip(controls) {
        let (positive, control) = (user_items[0], control_items[0]);
        for interaction in take_latest(histories.get_user_history(*user), MAX_HISTORY_LEN) {
            let item = interaction.counterpart_id();
            if item != positive && item != control {
                let lift = interaction.event_kind().map_or(&mut review_lift, |kind| &mut lift_by_kind[kind as usize]);
                lift.sum += compute_cosine(item, positive) - compute_cosine(item, control);
                lift.count += 1.0;
            }
        }
    }
    let weights = &mut model.meta.ranking.event_weights;
    let goal_lift = lift_by_kind[weights.goal as usize];
    let pooled_lift = (review_lift.sum + goal_lift.sum) / (review_lift.count + goal_lift.count).max(1.0);
    let reference_lift = review_lift.compute_smoothed_mean(pooled_lift).max(pooled_lift);
    if reference_lift > 0.0 {
        let kinds = [EventKind::Purchase, EventKind::Cart, EventKind::View];
        for (kind, weight) in kinds.into_iter().zip([&mut weights.purchase, &mut weights.cart, &mut weights.view]) {
            let lift = lift_by_kind[kind as usize].compute_smoothed_mean(*weight * reference_lift);
            *weight = (lift / reference_lift).clamp(MIN_EVENT_WEIGHT, 1.0);
        }
    }
}
