//! Tunes the shrinkage of the user and item biases in the rating baseline.

use super::limits::compute_min_improvement;
use crate::{
    id::UserItemPair,
    interactions::{Observation, RowSelection, iter_reviews},
    model::{derive::TableBuilder, trained::Model},
};

/// With fewer held-out ratings, the default shrinkage is kept.
const MIN_HELD_OUT_RATINGS: usize = 500;
const MAX_STEPS_PER_DIRECTION: usize = 3;

/// Coordinate search: halves or doubles each shrinkage while the squared error on `held_out` decreases.
pub fn tune_rating_shrinkage(model: &mut Model, all_rows: &RowSelection, held_out: &[Observation]) {
    let reviews = Vec::from_iter(iter_reviews(held_out));
    if reviews.len() < MIN_HELD_OUT_RATINGS {
        return;
    }
    let compute_squared_error = |model: &Model| {
        let predictor = model.rating_predictor();
        let errors = reviews
            .iter()
            .map(|(row, review)| predictor.predict_rating(Some(row.user), Some(row.item)) - review.rating);
        errors.map(|error| f64::from(error).powi(2)).sum::<f64>()
    };
    let max_error_ratio = 1.0 - 2.0 * compute_min_improvement(reviews.len());
    for (user_factor, item_factor) in [(0.5, 1.0), (2.0, 1.0), (1.0, 0.5), (1.0, 2.0)] {
        for _ in 0..MAX_STEPS_PER_DIRECTION {
            let mut candidate = model.clone();
            let shrinkage = &mut candidate.meta.ranking.rating_baseline.shrinkage;
            *shrinkage = UserItemPair { users: shrinkage.users * user_factor, items: shrinkage.items * item_factor };
            TableBuilder::new(&mut candidate).build_rating_biases(all_rows);
            if compute_squared_error(&candidate) > compute_squared_error(model) * max_error_ratio {
                break;
            }
            *model = candidate;
        }
    }
}
