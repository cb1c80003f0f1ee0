//! Converts ratings and events into weights on a common scale.

use crate::{
    Scale,
    id::Id,
    interactions::{EventWeights, Interaction},
};

/// The fraction of the rating scale, below `min_liked_rating`, over which the positive weight falls from 1 to 0.
const POSITIVE_WEIGHT_RAMP: f32 = 0.55;

/// `RankingParameters` documents the fields.
#[derive(Clone, Copy)]
pub struct FeedbackWeights {
    pub dislike_penalty: f32,
    pub min_liked_rating: f32,
    pub event_weights: EventWeights,
    pub scale: Scale,
}

impl FeedbackWeights {
    /// The weight of an interaction in its user's profile. For a review it is linear in the rating: 1 at the maximum,
    /// and `1 - dislike_penalty` at the minimum.
    #[inline(always)]
    pub fn compute_preference<C: Id>(&self, interaction: &Interaction<C>) -> f32 {
        self.compute_weight(interaction, |rating| {
            1.0 - self.dislike_penalty * (1.0 - self.scale.fraction(rating.into()) as f32)
        })
    }

    /// The weight of an interaction in its item's popularity. For a review on the default scale it is 1 from 4 stars
    /// up, and falls linearly to 0 at about 1.5 stars.
    #[inline(always)]
    pub fn compute_positive_weight<C: Id>(&self, interaction: &Interaction<C>) -> f32 {
        let range = (self.scale.max() - self.scale.min()) as f32;
        self.compute_weight(interaction, |rating| {
            (1.0 - (self.min_liked_rating - rating) / (POSITIVE_WEIGHT_RAMP * range)).clamp(0.0, 1.0)
        })
    }

    #[inline(always)]
    fn compute_weight<C: Id>(&self, interaction: &Interaction<C>, weight_rating: impl Fn(f32) -> f32) -> f32 {
        match interaction.event_kind() {
            Some(kind) => self.event_weights.get_weight(kind),
            None => interaction.rating().map_or(0.0, weight_rating),
        }
    }

    /// Whether `interaction` is an event or a favourable review.
    pub fn is_liked<C: Id>(&self, interaction: &Interaction<C>) -> bool {
        interaction.rating().is_none_or(|rating| rating >= self.min_liked_rating.max(self.scale.liked() as f32))
    }
}
