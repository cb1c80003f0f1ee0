//! The parameters of scoring that are stored in a model's header.

use serde::{Deserialize, Serialize};

use super::{
    blend::Blend,
    features::{
        BurstLimits, FeedbackWeights, PairTable, Signal, SignalContext, SpamDiscount, TextVectors, VectorSpace,
        signals, tables::Side,
    },
    rating_predictor::RatingBaseline,
    retrieval::BlendKind,
};
use crate::{
    Scale,
    id::{ItemId, UserId},
    interactions::{EventWeights, Feedback, Histories, ModelClock, Observation},
    table::Tables,
};

/// Training sets these, and an update changes only `clock` and `basket_count`. The serialized field names are part of
/// the store format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankingParameters {
    /// The blend for a user with a history.
    pub personal: Blend,
    /// The blend for a user with none.
    pub visitor: Blend,
    /// The table names of the [`VectorSpace`]s that are concatenated in an index row. The factors come first.
    pub spaces: Vec<String>,
    /// The preference of the minimum rating is `1 - dislike_penalty`, and that of the maximum is 1.
    #[serde(rename = "dislike")]
    pub dislike_penalty: f32,
    /// The lowest rating with a positive weight of 1.
    #[serde(rename = "liked")]
    pub min_liked_rating: f32,
    pub clock: ModelClock,
    /// With `None`, new accounts are not discounted.
    #[serde(rename = "credence")]
    pub burst_limits: Option<BurstLimits>,
    /// The typical number of items that are about to get their first interaction.
    #[serde(rename = "usual_new_items")]
    pub expected_new_items: f32,
    #[serde(default)]
    pub event_weights: EventWeights,
    /// The number of baskets in the store.
    #[serde(default, rename = "baskets")]
    pub basket_count: u64,
    #[serde(rename = "stars")]
    pub rating_baseline: RatingBaseline,
    pub scale: Scale,
}

impl RankingParameters {
    pub fn feedback_weights(&self) -> FeedbackWeights {
        let Self { dislike_penalty, min_liked_rating, event_weights, scale, .. } = *self;
        FeedbackWeights { dislike_penalty, min_liked_rating, event_weights, scale }
    }

    /// `width` is the padded dimension of a vector space.
    pub fn create_signal_context<'a>(&'a self, tables: &'a Tables, width: usize) -> SignalContext<'a> {
        let (histories, text_vectors) = (Histories::new(tables), TextVectors::new(tables));
        SignalContext {
            tables,
            width,
            item_count: histories.item_histories().bounded_len().max(text_vectors.get_item_id_limit()),
            histories,
            text_vectors,
            spam_discount: SpamDiscount::new(tables),
            user_factors: tables.view(&UserId::FACTORS),
            rating_biases: tables.view(&ItemId::BIASES),
            clock: &self.clock,
            feedback_weights: self.feedback_weights(),
            basket_count: self.basket_count,
            expected_new_items: self.expected_new_items,
            knn_multiplier_cache: Default::default(),
        }
    }

    /// Whether `observation` is a positive example for tuning: a liked review, or an event of at least the goal's kind.
    pub fn is_positive(&self, observation: &Observation) -> bool {
        match observation.feedback {
            Feedback::Review(review) => review.rating >= self.min_liked_rating,
            Feedback::Event(event) => event.kind() >= self.event_weights.goal,
        }
    }

    pub fn uses_pair_table(&self, table: &PairTable) -> bool {
        self.iter_signals().any(|signal| signal.uses_pair_table(table))
    }

    pub fn get_blend(&self, kind: BlendKind) -> &Blend {
        match kind {
            BlendKind::Personal => &self.personal,
            BlendKind::Visitor => &self.visitor,
        }
    }

    /// The signals of both blends, without duplicates.
    pub fn iter_signals(&self) -> impl Iterator<Item = &'static Signal> {
        let visitor_only = self.visitor.iter_signals().filter(|signal| self.personal.find_term_index(signal).is_none());
        self.personal.iter_signals().chain(visitor_only)
    }

    /// The members of `spaces` that this release defines.
    pub fn iter_known_spaces(&self) -> impl Iterator<Item = &'static VectorSpace> {
        self.spaces.iter().filter_map(|name| {
            let mut defined_spaces = self.iter_signals().chain(signals::iter_all()).filter_map(Signal::get_space);
            defined_spaces.find(|space| space.table.name == name)
        })
    }
}
