//! The integer ids of users, items, reviews and events, shared by the store and the model.

use std::{fmt::Debug, hash::Hash};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// A typed row number of a table.
pub trait Id: Pod + Ord + Hash + Debug + Send + Sync {
    fn new(number: u32) -> Self;
    fn number(self) -> u32;

    /// The index into a slice that has one element for each id.
    fn index(self) -> usize {
        self.number() as usize
    }
}

/// Untyped row numbers, for matrices.
impl Id for u32 {
    fn new(number: u32) -> Self {
        number
    }

    fn number(self) -> u32 {
        self
    }
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl Id for $name {
            #[inline(always)]
            fn new(number: u32) -> Self {
                Self(number)
            }

            #[inline(always)]
            fn number(self) -> u32 {
                self.0
            }
        }
    )*};
}

ids! {
    /// Allocated from 1, in insertion order.
    UserId;
    /// Allocated from 1, in insertion order.
    ItemId;
    /// Identifies one version of a review. Allocated from 1, in insertion order.
    ReviewId;
    /// Allocated from 1, in insertion order.
    EventId;
    /// Identifies a group of variants by its lowest item id.
    ProductId;
    /// A row number of the retrieval index.
    IndexPosition;
}

impl UserId {
    /// The author of a review that has no user. No table has a row for it.
    pub const GUEST: Self = Self(u32::MAX);

    pub fn is_guest(self) -> bool {
        self == Self::GUEST
    }
}

impl EventId {
    /// The exclusive upper bound of event ids. Histories use the highest bit to distinguish event ids from review ids.
    pub const LIMIT: u32 = 1 << 31;

    pub fn checked_next(self) -> Option<Self> {
        Some(Self(self.0 + 1)).filter(|next| next.0 < Self::LIMIT)
    }
}

impl ProductId {
    /// The product of an item that has no variants.
    pub const NONE: Self = Self(0);
}

/// One value for the users and one for the items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UserItemPair<T> {
    pub users: T,
    pub items: T,
}

impl<T: Copy> UserItemPair<T> {
    pub const fn from_shared(value: T) -> Self {
        Self { users: value, items: value }
    }

    pub fn map<U>(self, transform: impl Fn(T) -> U) -> UserItemPair<U> {
        UserItemPair { users: transform(self.users), items: transform(self.items) }
    }
}

/// The highest id of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastIds {
    pub review: ReviewId,
    pub user: UserId,
    pub item: ItemId,
    #[serde(default)]
    pub event: EventId,
}

impl LastIds {
    pub fn max_per_kind(self, other: Self) -> Self {
        let (review, event) = (self.review.max(other.review), self.event.max(other.event));
        Self { review, event, user: self.user.max(other.user), item: self.item.max(other.item) }
    }
}
