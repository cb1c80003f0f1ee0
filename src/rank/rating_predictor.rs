//! Rating prediction with the baseline predictor `μ + bᵤ + bᵢ`: the mean rating plus regularized user and item biases.
//!
//! The factors are not used. They are fitted for ranking, with a target of 0 for unrated pairs, so their dot product is
//! not on the rating scale.

use serde::{Deserialize, Serialize};

use super::features::tables::Side;
use crate::{
    Scale,
    id::{ItemId, UserId, UserItemPair},
    interactions::Interaction,
    table::{TableView, Tables},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RatingBaseline {
    pub mean: f32,
    /// The L2 regularization of the biases, as a number of pseudo-ratings with residual 0.
    pub shrinkage: UserItemPair<f32>,
}

impl RatingBaseline {
    /// The regularized least-squares bias of the user or item with `history`, with the other side's biases held fixed.
    pub fn fit_bias<S: Side>(
        &self,
        history: &[Interaction<S::Counterpart>],
        counterpart_biases: &TableView<'_, S::Counterpart, f32>,
    ) -> f32 {
        let residuals = history.iter().filter_map(|interaction| {
            Some(interaction.rating()? - self.mean - counterpart_biases.value(interaction.counterpart_id()))
        });
        let (sum, count) = residuals.fold((0.0, 0u32), |(sum, count), residual| (sum + f64::from(residual), count + 1));
        sum as f32 / (count as f32 + S::select_from(self.shrinkage))
    }
}

pub struct RatingPredictor<'a> {
    mean: f32,
    scale: Scale,
    user_biases: TableView<'a, UserId, f32>,
    item_biases: TableView<'a, ItemId, f32>,
}

impl<'a> RatingPredictor<'a> {
    pub fn new(tables: &'a Tables, baseline: RatingBaseline, scale: Scale) -> Self {
        let (user_biases, item_biases) = (tables.view(&UserId::BIASES), tables.view(&ItemId::BIASES));
        Self { mean: baseline.mean, scale, user_biases, item_biases }
    }

    /// The result is clamped to the scale. An unknown user or item has a bias of 0.
    pub fn predict_rating(&self, user: Option<UserId>, item: Option<ItemId>) -> f32 {
        let user_bias = user.map_or(0.0, |user| self.user_biases.value(user));
        let item_bias = item.map_or(0.0, |item| self.item_biases.value(item));
        (self.mean + user_bias + item_bias).max(self.scale.min() as f32).min(self.scale.max() as f32)
    }
}
