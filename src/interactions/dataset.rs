//! The input of training and of updates: reviews, events and catalogue entries, with names and words encoded as ids.

use std::num::NonZeroU64;

use super::{
    clock::ModelClock,
    events::EventRecord,
    interaction::{Interaction, InteractionId},
};
use crate::{
    Scale,
    id::{EventId, Id, ItemId, LastIds, ReviewId, UserId},
    math::mix_hash,
    table::RowSet,
    text::Corpus,
};

/// The current version of a review, or an event.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// May be [`UserId::GUEST`].
    pub user: UserId,
    pub item: ItemId,
    /// Unix seconds.
    pub time: Option<i64>,
    pub feedback: Feedback,
}

#[derive(Clone, Copy, Debug)]
pub enum Feedback {
    Review(ReviewData),
    Event(EventRecord),
}

/// A review without its user, item and time.
#[derive(Clone, Copy, Debug)]
pub struct ReviewData {
    pub id: ReviewId,
    pub rating: f32,
    /// The index of its text in [`Dataset::corpus`].
    pub document_index: u32,
    /// The hash of the body, or of the summary if there is no body.
    pub text_hash: Option<NonZeroU64>,
}

impl Observation {
    pub fn as_review(&self) -> Option<&ReviewData> {
        if let Feedback::Review(review) = &self.feedback { Some(review) } else { None }
    }

    pub fn as_event(&self) -> Option<&EventRecord> {
        if let Feedback::Event(event) = &self.feedback { Some(event) } else { None }
    }

    pub fn interaction_id(&self) -> InteractionId {
        match self.feedback {
            Feedback::Review(review) => review.id.into(),
            Feedback::Event(event) => event.id.into(),
        }
    }

    /// Equal for a user's copies of one review on several items, and for the lines of one basket. Splitting by this
    /// hash prevents leakage from the training set into the test set.
    pub fn compute_group_hash(&self) -> u64 {
        let content_hash = match self.feedback {
            Feedback::Review(review) => review.text_hash.map(u64::from),
            Feedback::Event(event) => event.basket_hash().map(u64::from),
        };
        content_hash
            .filter(|_| !self.user.is_guest())
            .map_or(self.interaction_id().0.into(), |hash| mix_hash(hash, self.user.0.into()))
    }

    /// A pseudo-random value in `0..bucket_count` that depends only on `seed` and [`Self::compute_group_hash`].
    pub fn assign_bucket(&self, seed: u64, bucket_count: usize) -> usize {
        (mix_hash(seed, self.compute_group_hash()) % bucket_count as u64) as usize
    }

    /// The history entry for this observation. `counterpart` is its item for a user's history, and the reverse.
    pub fn to_interaction<C: Id>(self, counterpart: C, clock: &ModelClock) -> Interaction<C> {
        let hour = clock.to_hour(self.time);
        match self.feedback {
            Feedback::Review(review) => Interaction::from_review(counterpart, review.id, review.rating, hour),
            Feedback::Event(event) => Interaction::from_event(counterpart, event.id, event.kind(), hour),
        }
    }
}

pub fn iter_reviews(observations: &[Observation]) -> impl Iterator<Item = (&Observation, &ReviewData)> + Clone {
    observations.iter().filter_map(|observation| Some((observation, observation.as_review()?)))
}

#[derive(Clone, Debug)]
pub struct CatalogItem {
    pub item: ItemId,
    /// The index of its title and description in [`Dataset::corpus`]. `None` if it has neither or they were not loaded.
    pub document_index: Option<u32>,
    pub has_description: bool,
    pub price: Option<f64>,
    /// One hash per distinct word of the title.
    pub title_hashes: Vec<u64>,
    pub category_hashes: Vec<u64>,
    /// Identifies its variant group.
    pub group_hash: Option<u64>,
    /// Increases with each catalogue load that adds entries.
    pub load_number: i64,
}

/// The rows that a model may train on: all of a [`Dataset`], or a subset.
#[derive(Clone, Copy)]
pub struct DatasetView<'a> {
    pub observations: &'a [Observation],
    /// Sorted by item.
    pub catalog_items: &'a [CatalogItem],
}

pub struct Dataset {
    pub corpus: Corpus,
    /// The reviews and then the events, each sorted by id.
    pub observations: Vec<Observation>,
    /// The entire catalogue, sorted by item. Empty in an update that changes no catalogue entry.
    pub catalog_items: Vec<CatalogItem>,
    /// Upper bounds on the ids in this dataset.
    pub last_ids: LastIds,
    pub scale: Scale,
}

impl Dataset {
    pub fn as_view(&self) -> DatasetView<'_> {
        DatasetView { observations: &self.observations, catalog_items: &self.catalog_items }
    }

    pub fn select_all_rows(&self) -> RowSelection {
        let LastIds { user, item, .. } = self.last_ids;
        RowSelection { users: RowSet::All(user.index() + 1), items: RowSet::All(item.index() + 1) }
    }
}

/// The users and items whose model rows are to be computed.
pub struct RowSelection {
    pub users: RowSet<UserId>,
    pub items: RowSet<ItemId>,
}

/// Locates a review or an event in the histories of its user and its item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InteractionKey<K> {
    pub id: K,
    pub user: UserId,
    pub item: ItemId,
}

/// The input of an incremental update. Additions apply after retractions, so a row that is in both remains.
pub struct ChangeSet {
    pub added: Dataset,
    /// Reviews that may have been replaced or deleted.
    pub retracted_reviews: Vec<InteractionKey<ReviewId>>,
    pub retracted_events: Vec<InteractionKey<EventId>>,
    /// Items whose catalogue entry was changed or deleted.
    pub updated_catalog_items: Vec<ItemId>,
}
