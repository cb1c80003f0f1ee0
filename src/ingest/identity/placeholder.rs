//! Detects placeholder user ids such as `Anonymous`, which many people share. Their reviews would overwrite each
//! other, and their orders would form one history.
//!
//! The one statistic is an id's *excess*: its rows beyond those that one person gives.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::{
    Error, EventKind, Result,
    id::UserId,
    ingest::{context::LoadContext, names::NameResolver, rows::event_cache::EventContent},
    input::is_null,
};

/// Labels that are never one person, in lower case and with punctuation replaced by spaces.
const LABELS: &str = "anonymous|anonym|anonyme|anonimo|anónimo|anônimo|anoniem|аноним|匿名|匿名用户|anon|guest|gast|invité|\
    invitado|ospite|гость|visitor|unknown|unbekannt|deleted|null|none|n a|not set|not provided|undefined|customer|client|\
    cliente|kunde|klant|buyer|käufer|shopper|reviewer|user|";
/// Words that may precede a label, as in `Verified Buyer`.
const LABEL_QUALIFIERS: [&str; 9] =
    ["a", "an", "amazon", "verified", "verifizierter", "anonymous", "guest", "unknown", "deleted"];
const WORD_SEPARATORS: [char; 11] = [' ', '_', '-', '/', '[', ']', '(', ')', '<', '>', '?'];

/// Any id is a placeholder if its excess reaches both this count and [`MIN_EXCESS_PERCENT`].
const MIN_EXCESS: u64 = 20;
/// As a share of all further reviews of an item by one user, or of all orders.
const MIN_EXCESS_PERCENT: u64 = 10;
/// One person places at most this multiple of the median user's orders.
const MAX_ORDERS_PER_MEDIAN: u64 = 20;

pub fn is_label(user: &str) -> bool {
    let lowercase = user.to_lowercase();
    let words: Vec<&str> = lowercase.split(WORD_SEPARATORS).filter(|word| !word.is_empty()).collect();
    let qualifier_count = words.iter().take_while(|word| LABEL_QUALIFIERS.contains(word)).count();
    let unqualified = words[qualifier_count.min(words.len().saturating_sub(1))..].join(" ");
    is_null(user) || user == "-1" || LABELS.split('|').any(|label| label == unqualified)
}

fn is_outlier(excess: u64, total: u64) -> bool {
    excess >= MIN_EXCESS && is_large_share(excess, total)
}

fn is_large_share(count: u64, total: u64) -> bool {
    100 * count >= MIN_EXCESS_PERCENT * total
}

/// Fails with [`Error::PlaceholderUser`] if an undeclared reviewer is a placeholder. `conflict_counts` has each user's
/// number of rows that are a further review of an item.
pub fn check_reviewers(
    conflict_counts: &HashMap<UserId, u64>,
    names: &NameResolver<'_>,
    context: &LoadContext<'_>,
) -> Result<()> {
    let (database, last_version) = (context.database, context.initial_ids.review);
    // Versions with equal times, or with source ids, are edits of one review.
    let query = "SELECT count(DISTINCT item || ' ' || ifnull(time, fingerprint)) - count(DISTINCT item) FROM reviews
                 WHERE user = ? AND +id <= ? AND name IS NULL";
    let mut reviewers = Vec::new();
    for (name, user) in names.iter_undeclared_users().filter(|(_, user)| conflict_counts.contains_key(user)) {
        let stored_excess = if context.had_reviews { database.query_count(query, (user, last_version))? } else { 0 };
        reviewers.push((name, conflict_counts[&user] + stored_excess));
    }
    let mut total = conflict_counts.values().sum();
    if reviewers.iter().any(|&(_, excess)| excess >= MIN_EXCESS) {
        total += database
            .query_count("SELECT count(*) FROM superseded WHERE review <= ?1 AND successor <= ?1", [last_version])?;
    }
    reviewers.retain(|&(name, excess)| is_outlier(excess, total) || is_label(name));
    reviewers.sort_unstable_by_key(|&(name, excess)| (Reverse(excess), name));
    let users = Vec::from_iter(reviewers.iter().map(|&(name, _)| name.to_owned()));
    let overwritten = reviewers.iter().map(|(_, excess)| excess).sum();
    if users.is_empty() { Ok(()) } else { Err(Error::PlaceholderUser { users, overwritten }) }
}

/// Fails with [`Error::PlaceholderBuyer`] if an undeclared user of the new `events` is a placeholder.
pub fn check_buyers<'e>(
    events: impl Iterator<Item = &'e EventContent> + Clone,
    names: &NameResolver<'_>,
) -> Result<()> {
    let purchases = events.clone().filter(|event| event.kind == EventKind::Purchase);
    let orders =
        HashSet::from_iter(purchases.filter_map(|event| Some((event.user?, event.order_hash, event.time.seconds))));
    let order_counts = UserCounts::new(orders.into_iter().map(|(user, ..)| user));
    let event_counts = UserCounts::new(events.filter_map(|event| event.user));
    let is_placeholder = |&(name, user): &(&str, UserId)| {
        let event_count = event_counts.get_count(user);
        // `0` is the guest of many shops but a person in many data sets, so it needs some excess, in events of any kind.
        let is_guest_zero = || event_counts.get_excess(user) > 0 && is_large_share(event_count, event_counts.total);
        is_outlier(order_counts.get_excess(user), order_counts.total)
            || (event_count > 1 && is_label(name))
            || (name == "0" && is_guest_zero())
    };
    let mut users =
        Vec::from_iter(names.iter_undeclared_users().filter(is_placeholder).map(|(name, _)| name.to_owned()));
    users.sort_unstable();
    if users.is_empty() { Ok(()) } else { Err(Error::PlaceholderBuyer { users }) }
}

struct UserCounts {
    by_user: HashMap<UserId, u64>,
    median: u64,
    total: u64,
}

impl UserCounts {
    fn new(users: impl Iterator<Item = UserId>) -> Self {
        let mut by_user = HashMap::<UserId, u64>::default();
        users.for_each(|user| *by_user.entry(user).or_default() += 1);
        let (mut counts, middle) = (Vec::from_iter(by_user.values().copied()), by_user.len().saturating_sub(1) / 2);
        let median = if counts.is_empty() { 0 } else { *counts.select_nth_unstable(middle).1 };
        Self { by_user, median, total: counts.iter().sum() }
    }

    fn get_count(&self, user: UserId) -> u64 {
        self.by_user.get(&user).copied().unwrap_or(0)
    }

    fn get_excess(&self, user: UserId) -> u64 {
        self.get_count(user).saturating_sub(MAX_ORDERS_PER_MEDIAN * self.median)
    }
}
