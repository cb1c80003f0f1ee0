//! One entry of a user's or an item's history.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use strum::VariantArray;

use crate::{
    EventKind,
    id::{EventId, Id, ItemId, ReviewId},
    table::TableValue,
};

/// A review id or, if the highest bit is set, an event id.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
pub struct InteractionId(pub u32);

impl InteractionId {
    #[inline(always)]
    pub fn as_review_id(self) -> Option<ReviewId> {
        (self.0 < EventId::LIMIT).then_some(ReviewId(self.0))
    }
}

impl From<ReviewId> for InteractionId {
    fn from(review: ReviewId) -> Self {
        Self(review.0)
    }
}

impl From<EventId> for InteractionId {
    fn from(event: EventId) -> Self {
        Self(EventId::LIMIT | event.0)
    }
}

/// The stored layout of an [`Interaction`].
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
struct RawInteraction {
    counterpart_id: u32,
    id: InteractionId,
    /// The rating of a review, or the discriminant of an event's kind.
    value: f32,
    hour: i32,
}

/// A user's review of an item or, if there is none, their strongest event for it. `C` is the counterpart's id type:
/// `ItemId` in a user's history, `UserId` in an item's. Histories are sorted by [`Self::sort_key`].
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Interaction<C>(RawInteraction, PhantomData<C>);

impl<C: Id> TableValue for Interaction<C> {
    const FIELD_TYPES: &'static str = "iifi";
}

/// The stored hour of an interaction with no time. It sorts first.
const UNDATED: i32 = i32::MIN;

impl<C: Id> Interaction<C> {
    pub fn from_review(counterpart: C, review: ReviewId, rating: f32, hour: Option<i32>) -> Self {
        Self::new(counterpart, review.into(), rating, hour)
    }

    pub fn from_event(counterpart: C, event: EventId, kind: EventKind, hour: Option<i32>) -> Self {
        Self::new(counterpart, event.into(), f32::from(kind as u8), hour)
    }

    fn new(counterpart: C, id: InteractionId, value: f32, hour: Option<i32>) -> Self {
        let hour = hour.unwrap_or(UNDATED);
        Self(RawInteraction { counterpart_id: counterpart.number(), id, value, hour }, PhantomData)
    }

    /// The same interaction with another counterpart, which converts between a user's history and an item's.
    pub fn with_counterpart<K: Id>(&self, counterpart: K) -> Interaction<K> {
        Interaction(RawInteraction { counterpart_id: counterpart.number(), ..self.0 }, PhantomData)
    }

    /// Turns an event into a marker, of kind `Return`, that removes it from an item's history. A review is unchanged.
    pub fn into_retraction(self) -> Self {
        let value = f32::from(EventKind::Return as u8);
        self.event_kind().map_or(self, |_| Self(RawInteraction { value, ..self.0 }, PhantomData))
    }

    #[inline(always)]
    pub fn counterpart_id(&self) -> C {
        C::new(self.0.counterpart_id)
    }

    pub fn id(&self) -> InteractionId {
        self.0.id
    }

    #[inline(always)]
    pub fn review_id(&self) -> Option<ReviewId> {
        self.0.id.as_review_id()
    }

    /// `None` for an event.
    #[inline(always)]
    pub fn rating(&self) -> Option<f32> {
        self.review_id().map(|_| self.0.value)
    }

    pub fn event_id(&self) -> Option<EventId> {
        self.0.id.0.checked_sub(EventId::LIMIT).map(EventId)
    }

    /// `None` for a review.
    #[inline(always)]
    pub fn event_kind(&self) -> Option<EventKind> {
        self.review_id().is_none().then(|| EventKind::VARIANTS[self.0.value as usize % 4])
    }

    /// Whether this is a review or a purchase, as opposed to a view or a cart event.
    pub fn is_consumed(&self) -> bool {
        self.event_kind().is_none_or(|kind| kind == EventKind::Purchase)
    }

    /// Unix hours.
    #[inline(always)]
    pub fn hour(&self) -> Option<i32> {
        Some(self.0.hour).filter(|&hour| hour != UNDATED)
    }

    /// Sorts by hour, undated interactions first, and then by id.
    pub fn sort_key(&self) -> (i32, InteractionId) {
        (self.0.hour, self.0.id)
    }
}

impl Interaction<ItemId> {
    /// A rating that exists only in a query, such as one for an item in a cart. Its review id is 0, which has no text.
    pub fn from_synthetic_rating(item: ItemId, rating: f32, hour: Option<i32>) -> Self {
        Self::from_review(item, ReviewId(0), rating, hour)
    }
}
