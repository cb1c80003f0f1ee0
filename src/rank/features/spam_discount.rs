//! The weight of an interaction after the spam discount, which limits shilling attacks by new accounts.
//! `burst_detector.rs` computes the discounts.

use crate::{
    EventKind,
    id::{ItemId, UserId},
    interactions::Interaction,
    table::{Table, TableView, Tables},
};

/// By item: 1 minus the weight of a new account's interaction, so that a missing row means no discount.
pub const SPAM_DISCOUNTS: Table<ItemId, f32> = Table::new("distrust");
/// By user: the result of [`is_established`]. Every pass over an item's users reads this, and unlike the histories it
/// fits in the CPU cache.
pub const ESTABLISHED_ACCOUNTS: Table<UserId, u8> = Table::new("established accounts");

const MAX_NEW_ACCOUNT_INTERACTIONS: usize = 3;
const MIN_ESTABLISHED_SPAN_HOURS: i32 = 48;

/// An account is established if it has more than 3 interactions and they span at least 48 hours or are undated, or if
/// it has a purchase, which is expensive to fake. All other accounts are new.
pub fn is_established(history: &[Interaction<ItemId>]) -> bool {
    let hours = history.first().and_then(Interaction::hour).zip(history.last().and_then(Interaction::hour));
    let has_min_span = hours.is_none_or(|(first, last)| last - first >= MIN_ESTABLISHED_SPAN_HOURS);
    (history.len() > MAX_NEW_ACCOUNT_INTERACTIONS && has_min_span)
        || history.iter().any(|interaction| interaction.event_kind() == Some(EventKind::Purchase))
}

pub struct SpamDiscount<'a> {
    discounts: TableView<'a, ItemId, f32>,
    established_accounts: TableView<'a, UserId, u8>,
}

impl<'a> SpamDiscount<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        Self { discounts: tables.view(&SPAM_DISCOUNTS), established_accounts: tables.view(&ESTABLISHED_ACCOUNTS) }
    }

    /// A guest counts as a new account.
    #[inline(always)]
    pub fn is_new_account(&self, user: UserId) -> bool {
        self.established_accounts.value(user) == 0
    }

    /// The weight of `user`'s interaction with `item`, from 0 to 1.
    #[inline(always)]
    pub fn get_review_weight(&self, user: UserId, item: ItemId) -> f32 {
        let discount = self.discounts.value(item);
        if discount > 0.0 && self.is_new_account(user) { 1.0 - discount } else { 1.0 }
    }

    /// Each row of [`SPAM_DISCOUNTS`].
    pub(super) fn iter_discounts(&self) -> impl Iterator<Item = (ItemId, f32)> {
        self.discounts.keys().map(|item| (item, self.discounts.value(item)))
    }
}
