//! The hyperparameters, weights and counts that are stored in the header of each layer.

use serde::{Deserialize, Serialize};

use super::method::Method;
use crate::{
    Settings,
    factor::Confidence,
    id::UserItemPair,
    interactions::{InteractionId, InteractionKey, Observation, iter_reviews},
    rank::{RankingParameters, SignalKind, signals::SEQUENCE_VECTORS},
    text::{InferencePasses, NetworkShape},
};

/// Tuned weights are stale once the clock is this many days past the training and the data has grown by 2%.
const STALE_AFTER_DAYS: f32 = 90.0;
/// The fewest added reviews or events that cause a retraining while they are under 2% of all rows.
const MIN_RARE_KIND_ROWS: u64 = 1000;

/// Everything in a model except its tables.
///
/// It is serialized by field name. The names are part of the store format, and a field with a default can be added
/// without a new format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelMetadata {
    pub method: Method,
    /// The training settings, with every optional value resolved.
    pub settings: Settings,
    /// The network shape used for inference. Its window may differ from the one used for training.
    #[serde(rename = "inference")]
    pub inference_shape: NetworkShape,
    #[serde(rename = "passes")]
    pub inference_passes: InferencePasses,
    #[serde(rename = "factoring")]
    pub als: AlsParameters,
    pub ranking: RankingParameters,
    pub tuning: Tuning,
    /// The number of positive interactions that the personal weights were fitted on.
    pub tuned_on: u64,
    /// The number of in-vocabulary tokens in the training text.
    pub trained_words: u64,
    /// The number of reviews at training time.
    pub trained_reviews: u64,
    /// The current number of reviews.
    pub reviews: u64,
    /// The number of events at training time.
    #[serde(default)]
    pub trained_events: u64,
    /// The current number of events.
    #[serde(default)]
    pub events: u64,
    pub since_training: SinceTraining,
}

impl ModelMetadata {
    /// Returns why the model should be retrained, or `None` if it need not be.
    pub fn find_retrain_reason(&self) -> Option<&'static str> {
        let trained_rows = self.trained_reviews + self.trained_events;
        let is_significant = |added_rows: u64| 50 * added_rows > trained_rows;
        // Growth by a third in a rare kind of row does not justify a full training: it must also exceed 2% of all
        // rows, or be more than fourfold and large enough to fit weights on.
        let has_grown = |current: u64, trained: u64| {
            let added_rows = current.saturating_sub(trained);
            let has_multiplied = current > 4 * trained && added_rows >= MIN_RARE_KIND_ROWS;
            3 * added_rows > trained && (is_significant(added_rows) || has_multiplied)
        };
        // Predicted ratings need a mean rating, which only a training computes.
        if has_grown(self.reviews, self.trained_reviews) || (self.trained_reviews == 0 && self.reviews > 0) {
            Some("the reviews have grown by more than a third since the last training")
        } else if has_grown(self.events, self.trained_events) {
            Some("the events have grown by more than a third since the last training")
        } else if self.method.is_tuned()
            && self.ranking.clock.days_since_training() > STALE_AFTER_DAYS
            && is_significant(self.since_training.reviews + self.since_training.events)
        {
            Some("the newest rows are more than 90 days later than those that the weights were fitted on")
        } else {
            None
        }
    }

    /// Whether another release trained the model, with a signal that this release cannot update.
    pub fn has_unknown_signals(&self) -> bool {
        !self.ranking.personal.unknown_weights.is_empty() || !self.ranking.visitor.unknown_weights.is_empty()
    }

    pub(super) fn uses_sequence_vectors(&self) -> bool {
        self.ranking.spaces.iter().any(|name| name == SEQUENCE_VECTORS.table.name)
    }

    /// Whether any signal reads the items' time-decayed counts.
    pub(super) fn uses_activity(&self) -> bool {
        self.ranking.iter_signals().any(|signal| matches!(signal.kind, SignalKind::Timed { .. }))
    }

    /// Adjusts the review and event counts for an update.
    pub(super) fn update_counts(&mut self, added: &[Observation], removed: &[InteractionKey<InteractionId>]) {
        let added_reviews = iter_reviews(added).count() as u64;
        let added_events = added.len() as u64 - added_reviews;
        let removed_reviews = removed.iter().filter_map(|key| key.id.as_review_id()).count() as u64;
        let removed_events = removed.len() as u64 - removed_reviews;
        self.reviews = (self.reviews + added_reviews).saturating_sub(removed_reviews);
        self.events = (self.events + added_events).saturating_sub(removed_events);
        self.since_training.reviews += added_reviews;
        self.since_training.events += added_events;
    }
}

/// Counts of what updates have added since the last training.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SinceTraining {
    pub reviews: u64,
    #[serde(default)]
    pub events: u64,
    /// Tokens in the added text.
    pub words: u64,
    /// Out-of-vocabulary tokens among `words`.
    pub unknown_words: u64,
}

/// The data that a model's weights were fitted on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tuning {
    /// None: the store is too small, or the model has no weights to fit.
    #[default]
    Defaults,
    /// A random hold-out set. It is used when the rows have no usable timestamps.
    HoldOut,
    /// The newest rows, replayed in time order as next-item predictions.
    Replay,
}

/// The hyperparameters of the ALS objective (equation 11).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AlsParameters {
    pub lambda: UserItemPair<f32>,
    pub confidence: Confidence,
    pub prior_strength: f32,
}

impl AlsParameters {
    /// The paper gives no values, so these come from its authors' example code.
    pub(super) const PAPER: Self = Self {
        lambda: UserItemPair::from_shared(0.5),
        confidence: Confidence { rated: 1.0, unrated: 1.0 },
        prior_strength: 1.0,
    };
    pub(super) const BLEND: Self = Self {
        lambda: UserItemPair::from_shared(120.0),
        confidence: Confidence { rated: 30.0, unrated: 1.0 },
        prior_strength: 1.0,
    };

    /// Overrides each value that `settings` specifies. A confidence that it leaves open is clamped so that
    /// `unrated <= rated`.
    pub(super) fn with_overrides(self, settings: &Settings) -> Self {
        let unrated = settings.confidence_unrated;
        let rated = settings.confidence_rated.unwrap_or(self.confidence.rated.max(unrated.unwrap_or(0.0)));
        Self {
            lambda: UserItemPair {
                users: settings.lambda_user.unwrap_or(self.lambda.users),
                items: settings.lambda_item.unwrap_or(self.lambda.items),
            },
            confidence: Confidence { rated, unrated: unrated.unwrap_or(self.confidence.unrated.min(rated)) },
            prior_strength: settings.prior_strength.unwrap_or(self.prior_strength),
        }
    }

    /// Records these values in `settings`.
    pub(super) fn write_to(self, settings: &mut Settings) {
        settings.lambda_user = Some(self.lambda.users);
        settings.lambda_item = Some(self.lambda.items);
        settings.confidence_rated = Some(self.confidence.rated);
        settings.confidence_unrated = Some(self.confidence.unrated);
        settings.prior_strength = Some(self.prior_strength);
    }
}
