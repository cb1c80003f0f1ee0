//! The arguments of a signal's functions: the model's data, and the user of the query.

use std::sync::OnceLock;

use super::{
    activity::{ActivityView, HALF_LIFE_DAYS},
    feedback_weights::FeedbackWeights,
    spam_discount::SpamDiscount,
    text_vectors::TextVectors,
};
use crate::{
    id::{ItemId, UserId},
    interactions::{Histories, Interaction, ModelClock, take_latest},
    math::QuantizedVector,
    table::{TableView, Tables},
};

/// A profile is built from at most this many of the newest interactions.
const MAX_PROFILE_HISTORY: usize = 1000;

/// A read-only view of everything that a signal may depend on. It excludes the blend weights.
pub struct SignalContext<'a> {
    /// For the tables that have no view below.
    pub tables: &'a Tables,
    /// The padded dimension of a vector space.
    pub width: usize,
    /// An exclusive upper bound on item ids.
    pub item_count: usize,
    pub histories: Histories<'a>,
    pub text_vectors: TextVectors<'a>,
    pub spam_discount: SpamDiscount<'a>,
    pub user_factors: TableView<'a, UserId, i16>,
    /// The item biases of the rating baseline.
    pub rating_biases: TableView<'a, ItemId, f32>,
    pub clock: &'a ModelClock,
    pub feedback_weights: FeedbackWeights,
    /// The number of baskets in the store.
    pub basket_count: u64,
    /// The typical number of items that are about to get their first interaction.
    pub expected_new_items: f32,
    /// For each half-life: the per-item multipliers of the time-aware kNN baseline, which all queries share.
    pub(in crate::rank) knn_multiplier_cache: [OnceLock<Vec<f32>>; HALF_LIFE_DAYS.len()],
}

impl<'a> SignalContext<'a> {
    /// Whether `item` has a history, a title or a description, and so can be recommended.
    pub fn is_known_item(&self, item: ItemId) -> bool {
        self.histories.has_item_history(item) || self.text_vectors.has_description(item)
    }

    pub fn get_user_context(&self, user: UserId) -> UserContext<'a> {
        let history = self.histories.get_user_history(user);
        UserContext { user: Some(user), history, factors: self.user_factors.vector(user) }
    }

    pub fn create_activity_view(&self) -> ActivityView<'a> {
        ActivityView::new(self.tables, self.clock)
    }
}

/// The user side of a query: a stored user, a visitor with a cart, or one item standing in for a user in an
/// item-to-item query.
#[derive(Clone, Copy)]
pub struct UserContext<'a> {
    pub user: Option<UserId>,
    /// Oldest first.
    pub history: &'a [Interaction<ItemId>],
    pub factors: QuantizedVector<'a, i16>,
}

impl<'a> UserContext<'a> {
    pub const ANONYMOUS: Self = Self { user: None, history: &[], factors: QuantizedVector(&[]) };

    /// The newest 1,000 interactions, from which a profile is built.
    pub fn get_recent_history(&self) -> &'a [Interaction<ItemId>] {
        take_latest(self.history, MAX_PROFILE_HISTORY)
    }
}
