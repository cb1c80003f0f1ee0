//! Time-decayed popularity at several half-lives, and item age.

use crate::{
    interactions::compute_decay,
    rank::features::{
        activity::{DAYS_3, DAYS_14, DAYS_90, DAYS_365, HALF_LIFE_DAYS, ItemActivity, MAX_AGE_DAYS},
        signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule},
    },
};

/// The smoothing pseudo-count for each of [`HALF_LIFE_DAYS`].
const PSEUDO_COUNTS: [f32; HALF_LIFE_DAYS.len()] = [1.0, 1.0, 0.1, 0.1];

const fn define_signal(name: &'static str, value: fn(&ItemActivity) -> f32, default_weights: DefaultWeights) -> Signal {
    let kind = SignalKind::Timed { value };
    Signal { name, component: ScoreComponent::Popularity, kind, default_weights, tuning: TuningRule::Free }
}

pub static SIGNALS: [Signal; 6] = [
    define_signal("trend_3", compute_log_likes::<DAYS_3>, DefaultWeights::dated_only(0.3).with_visitor(0.3)),
    define_signal("trend_14", compute_log_likes::<DAYS_14>, DefaultWeights::dated_only(0.1).with_visitor(0.2)),
    define_signal("trend_90", compute_log_likes::<DAYS_90>, DefaultWeights::dated_only(0.3).with_visitor(0.4)),
    define_signal("trend_365", compute_log_likes::<DAYS_365>, DefaultWeights::dated_only(0.1).with_visitor(0.1)),
    define_signal("age", compute_log_age, DefaultWeights::dated_only(-0.05).with_visitor(0.0)),
    // A visitor resembles other first-time users more than returning ones.
    define_signal("first_visits", compute_log_first_visit_likes, DefaultWeights::NONE.with_visitor(0.2)),
];

/// The recent-popularity baseline, for each of [`HALF_LIFE_DAYS`]: the decayed count with no transformation.
pub static BEST_SELLERS: [Signal; HALF_LIFE_DAYS.len()] = [
    define_signal("best_sellers", |activity| activity.likes[DAYS_3], DefaultWeights::NONE),
    define_signal("best_sellers", |activity| activity.likes[DAYS_14], DefaultWeights::NONE),
    define_signal("best_sellers", |activity| activity.likes[DAYS_90], DefaultWeights::NONE),
    define_signal("best_sellers", |activity| activity.likes[DAYS_365], DefaultWeights::NONE),
];

/// The decayed count of a young item covers only part of the decay window, so it is divided by that fraction. This is
/// the bias correction of an exponential moving average.
fn compute_log_likes<const HALF_LIFE_INDEX: usize>(activity: &ItemActivity) -> f32 {
    let age_in_half_lives = (activity.age_days + 1.0) / HALF_LIFE_DAYS[HALF_LIFE_INDEX] + 0.03;
    (PSEUDO_COUNTS[HALF_LIFE_INDEX] + activity.likes[HALF_LIFE_INDEX] / (1.0 - compute_decay(age_in_half_lives))).ln()
}

fn compute_log_age(activity: &ItemActivity) -> f32 {
    activity.age_days.min(MAX_AGE_DAYS).ln_1p()
}

fn compute_log_first_visit_likes(activity: &ItemActivity) -> f32 {
    (0.3 + activity.first_visit_likes).ln()
}
