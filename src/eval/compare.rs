//! Paired comparisons of two models. A user may be scored in several folds, so standard errors are clustered by user.

use std::collections::BTreeMap;

use super::{
    metrics::Metric,
    results::{Lead, TextEffect},
    scores::{FoldScores, ModelRun},
};
use crate::id::UserId;

/// The normal quantile of a two-sided 95% interval.
const Z_95: f64 = 1.96;
/// A ratio is reported only if each model has a hit for at least this many users.
const MIN_USERS_WITH_HITS: usize = 5;

/// One user's sums of nDCG@10 under the two models.
#[derive(Clone, Copy, Default)]
struct PairedSums {
    model: f64,
    baseline: f64,
    list_count: f64,
}

pub fn compute_text_effect(with_text: &ModelRun, no_text: &ModelRun) -> TextEffect {
    let users = sum_by_user(&with_text.folds, &no_text.folds);
    let (difference, margin) = estimate_ratio(&users, |sums| (sums.model - sums.baseline, sums.list_count));
    // With one user, the interval must contain every possible difference, from -1 to 1.
    let margin = margin.unwrap_or(2.0);
    TextEffect { dims: with_text.dims.unwrap_or(0), difference, low: difference - margin, high: difference + margin }
}

/// Returns `None` if either run has too few hits for a meaningful ratio.
pub fn compute_lead(model: &ModelRun, baseline: &ModelRun) -> Option<Lead> {
    let users = sum_by_user(&model.folds, &baseline.folds);
    let has_enough_hits = |get_sum: fn(&PairedSums) -> f64| {
        users.iter().filter(|sums| get_sum(sums) > 0.0).count() >= MIN_USERS_WITH_HITS
    };
    let (ratio, margin) = estimate_ratio(&users, |sums| (sums.model, sums.baseline));
    // The interval is symmetric in the logarithm of the ratio, whose distribution is closer to normal.
    let factor = (margin? / ratio).exp();
    let lead =
        Lead { model: model.contender, over: baseline.contender, ratio, low: ratio / factor, high: ratio * factor };
    (has_enough_hits(|sums| sums.model) && has_enough_hits(|sums| sums.baseline)).then_some(lead)
}

/// Both runs must have scored the same users in the same order.
fn sum_by_user(model_folds: &[FoldScores], baseline_folds: &[FoldScores]) -> Vec<PairedSums> {
    let mut sums_by_user = BTreeMap::<UserId, PairedSums>::new();
    let model_lists = model_folds.iter().flat_map(FoldScores::iter_warm_lists);
    for (model_list, baseline_list) in model_lists.zip(baseline_folds.iter().flat_map(FoldScores::iter_warm_lists)) {
        let sums = sums_by_user.entry(model_list.user).or_default();
        sums.model += model_list.compute_metric(Metric::PRIMARY);
        sums.baseline += baseline_list.compute_metric(Metric::PRIMARY);
        sums.list_count += 1.0;
    }
    sums_by_user.into_values().collect()
}

/// The ratio estimator: `get_terms` gives each user's numerator and denominator. Returns the ratio of their sums and
/// its 95% margin of error, which is `None` for a single user.
fn estimate_ratio(users: &[PairedSums], get_terms: fn(&PairedSums) -> (f64, f64)) -> (f64, Option<f64>) {
    let (numerator, denominator) =
        users.iter().map(get_terms).fold((0.0, 0.0), |sums, terms| (sums.0 + terms.0, sums.1 + terms.1));
    let (ratio, user_count) = (numerator / denominator, users.len() as f64);
    let squared_residuals: f64 =
        users.iter().map(get_terms).map(|(numerator, denominator)| (numerator - ratio * denominator).powi(2)).sum();
    let margin =
        (user_count > 1.0).then(|| Z_95 * (squared_residuals * user_count / (user_count - 1.0)).sqrt() / denominator);
    (ratio, margin)
}
