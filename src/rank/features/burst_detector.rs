//! Detects bursts of new accounts (shilling, or Sybil, attacks) and computes each item's spam discount.
//!
//! Accounts are cheap to create, but histories are not. So the interactions that an item gets from new accounts are
//! capped twice: per day, by the item's recent rate, and in total, by its count of established accounts. Both limits
//! are fitted to the data, because the normal share of new accounts varies: most hotel reviewers write once, and few
//! game reviewers do.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::spam_discount::SpamDiscount;
use crate::{
    id::{ItemId, UserId},
    interactions::{Histories, Interaction, compute_decay},
    table::{RowSet, Tables},
};

/// Every item is allowed this many new accounts in addition to its limit.
const BASE_ALLOWANCE: f32 = 2.0;
/// An item's rate is its interaction count, decayed at this half-life. That equals about 10 days of interactions.
const RATE_HALF_LIFE_DAYS: f32 = 7.0;
/// The daily limit includes this fraction of the rate, which is about 3 times the item's daily mean.
const RATE_ALLOWANCE: f32 = 0.3;
/// A burst is reported if its new accounts times their discount is at least this.
const MIN_REPORTED_BURST: f32 = 20.0;

/// Limits on the interactions from new accounts that count for one item. The field names are part of the store format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BurstLimits {
    /// The total limit, per established account.
    per_established: f32,
    /// The daily limit, in addition to [`RATE_ALLOWANCE`].
    per_day: f32,
}

/// The size of one item's history, by kind of account.
#[derive(Default)]
struct AccountCounts {
    new: f32,
    established: f32,
    max_new_per_day: f32,
}

pub struct BurstDetector<'a> {
    pub(super) histories: Histories<'a>,
    pub(super) spam_discount: SpamDiscount<'a>,
    /// With `None`, new accounts are not limited.
    limits: Option<BurstLimits>,
}

impl<'a> BurstDetector<'a> {
    pub fn new(tables: &'a Tables, limits: Option<BurstLimits>) -> Self {
        Self { histories: Histories::new(tables), spam_discount: SpamDiscount::new(tables), limits }
    }

    /// Sets each limit to a multiple of about the 99th percentile over `items`, so that a burst cannot raise its own
    /// limit.
    pub fn fit_burst_limits(&self, items: &RowSet<ItemId>) -> BurstLimits {
        let mut item_counts = items.map_to_column(|item| self.count_accounts(item));
        item_counts.retain(|counts| counts.new + counts.established > 0.0);
        let find_percentile = |statistic: fn(&AccountCounts) -> f32| {
            let mut values: Vec<f32> = item_counts.iter().map(statistic).collect();
            values.sort_unstable_by(|left, right| right.total_cmp(left));
            values.get(2 + values.len() / 100).or(values.last()).map_or(0.0, |&value| value)
        };
        let sum_smoothed = |statistic: fn(&AccountCounts) -> f32| 1.0 + item_counts.iter().map(statistic).sum::<f32>();
        let overall_ratio = sum_smoothed(|counts| counts.new) / sum_smoothed(|counts| counts.established);
        let percentile_ratio = find_percentile(|counts| (counts.new - BASE_ALLOWANCE) / (counts.established + 1.0));
        BurstLimits {
            per_established: 4.0 * percentile_ratio.max(overall_ratio),
            per_day: 2.0 * find_percentile(|counts| counts.max_new_per_day).max(1.0),
        }
    }

    /// The item's row of `SPAM_DISCOUNTS`.
    pub fn compute_spam_discount(&self, item: ItemId) -> f32 {
        let (mut new_count, mut rate_limited_count) = (0.0, 0.0);
        for (interactions, weight) in self.iter_rate_limited_days(item) {
            let count = self.count_new_accounts(interactions);
            new_count += count;
            rate_limited_count += weight * count;
        }
        let established_count = self.histories.get_item_history(item).len() as f32 - new_count;
        let allowed_count = self.cap_new_accounts(rate_limited_count, established_count);
        if allowed_count < new_count {
            1.0 - self.compute_excess_penalty(item) * allowed_count / new_count
        } else {
            0.0
        }
    }

    /// The items with a discount above 0.5 and a burst of at least [`MIN_REPORTED_BURST`], each with its count of new
    /// accounts, by descending count.
    pub fn find_bursts(&self) -> Vec<(ItemId, usize)> {
        let discounted_items = self.spam_discount.iter_discounts().filter(|&(_, discount)| discount > 0.5);
        let mut bursts = Vec::from_iter(discounted_items.filter_map(|(item, discount)| {
            let new_count = self.count_new_accounts(self.histories.get_item_history(item));
            (new_count * discount >= MIN_REPORTED_BURST).then_some((item, new_count as usize))
        }));
        bursts.sort_by_key(|&(_, new_count)| Reverse(new_count));
        bursts
    }

    /// The item's history by day, oldest first, each day with the weight that the daily limit gives its new accounts.
    pub(super) fn iter_rate_limited_days(
        &self,
        item: ItemId,
    ) -> impl Iterator<Item = (&'a [Interaction<UserId>], f32)> {
        let (mut rate, mut previous_day) = (0.0, 0);
        self.group_by_day(item).map(move |(day, interactions)| {
            let (Some(day), Some(limits)) = (day, self.limits) else { return (interactions, 1.0) };
            rate *= compute_decay((day - std::mem::replace(&mut previous_day, day)) as f32 / RATE_HALF_LIFE_DAYS);
            let count = interactions.len() as f32;
            let new_count = if count > limits.per_day { self.count_new_accounts(interactions) } else { 0.0 };
            rate += count - new_count;
            let allowed_count = new_count.min(limits.per_day + RATE_ALLOWANCE * rate);
            rate += allowed_count;
            (interactions, allowed_count.max(1.0) / new_count.max(1.0))
        })
    }

    /// Applies the total limit to `new_count`.
    pub(super) fn cap_new_accounts(&self, new_count: f32, established_count: f32) -> f32 {
        self.limits.map_or(new_count, |limits| {
            new_count.min(BASE_ALLOWANCE + limits.per_established * (established_count + 1.0))
        })
    }

    /// A factor that falls below 1 once the item's new accounts exceed twice the total limit, so that a large burst
    /// gets less than the full allowance.
    pub(super) fn compute_excess_penalty(&self, item: ItemId) -> f32 {
        let history = self.histories.get_item_history(item);
        let new_count = self.count_new_accounts(history);
        if new_count == 0.0 {
            return 1.0;
        }
        (2.0 * self.cap_new_accounts(new_count, history.len() as f32 - new_count) / new_count).min(1.0)
    }

    fn count_new_accounts(&self, interactions: &[Interaction<UserId>]) -> f32 {
        let users = interactions.iter().map(Interaction::counterpart_id);
        users.filter(|&user| self.spam_discount.is_new_account(user)).count() as f32
    }

    /// The item's history by Unix day, oldest first. The undated interactions form one group with no day.
    fn group_by_day(&self, item: ItemId) -> impl Iterator<Item = (Option<i32>, &'a [Interaction<UserId>])> {
        let get_day = |interaction: &Interaction<UserId>| interaction.hour().map(|hour| hour / 24);
        let groups = self.histories.get_item_history(item).chunk_by(move |left, right| get_day(left) == get_day(right));
        groups.map(move |interactions| (get_day(&interactions[0]), interactions))
    }

    fn count_accounts(&self, item: ItemId) -> AccountCounts {
        let mut counts = AccountCounts::default();
        for (day, interactions) in self.group_by_day(item) {
            let new_count = self.count_new_accounts(interactions);
            counts.new += new_count;
            counts.established += interactions.len() as f32 - new_count;
            if day.is_some() {
                counts.max_new_per_day = counts.max_new_per_day.max(new_count);
            }
        }
        counts
    }
}
