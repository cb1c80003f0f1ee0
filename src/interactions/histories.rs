//! The tables of histories and event logs, and a read-only view of them.

use super::{events::UserEvent, interaction::Interaction};
use crate::{
    id::{ItemId, UserId},
    table::{Table, TableView, Tables},
};

pub const USER_HISTORIES: Table<UserId, Interaction<ItemId>> = Table::new("user histories");
pub const ITEM_HISTORIES: Table<ItemId, Interaction<UserId>> = Table::new("item histories");
pub const USER_EVENTS: Table<UserId, UserEvent> = Table::new("user events");
/// Buffered changes that have not been merged into an item's history yet, oldest first.
pub const ITEM_BACKLOGS: Table<ItemId, Interaction<UserId>> = Table::new("item backlogs");

/// The interaction matrix by user and by item, and each user's event log. An unknown id has empty rows.
pub struct Histories<'a> {
    user_histories: TableView<'a, UserId, Interaction<ItemId>>,
    item_histories: TableView<'a, ItemId, Interaction<UserId>>,
    user_events: TableView<'a, UserId, UserEvent>,
}

impl<'a> Histories<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        Self {
            user_histories: tables.view(&USER_HISTORIES),
            item_histories: tables.view(&ITEM_HISTORIES),
            user_events: tables.view(&USER_EVENTS),
        }
    }

    /// One interaction per item, oldest first.
    #[inline(always)]
    pub fn get_user_history(&self, user: UserId) -> &'a [Interaction<ItemId>] {
        self.user_histories.row(user)
    }

    /// One interaction per user, oldest first.
    #[inline(always)]
    pub fn get_item_history(&self, item: ItemId) -> &'a [Interaction<UserId>] {
        self.item_histories.row(item)
    }

    #[inline(always)]
    pub fn get_user_events(&self, user: UserId) -> &'a [UserEvent] {
        self.user_events.row(user)
    }

    pub fn has_user_history(&self, user: UserId) -> bool {
        !self.get_user_history(user).is_empty()
    }

    pub fn has_item_history(&self, item: ItemId) -> bool {
        !self.get_item_history(item).is_empty()
    }

    pub fn item_histories(&self) -> &TableView<'a, ItemId, Interaction<UserId>> {
        &self.item_histories
    }
}

/// The last `count` entries of `history`, or all if it has fewer.
pub fn take_latest<T>(history: &[T], count: usize) -> &[T] {
    &history[history.len().saturating_sub(count)..]
}
