//! Builds the histories of users and items, and the event lists that they summarize.
//!
//! Rebuilding an item's rows costs time in proportion to its history, and nearly every batch of orders contains the
//! best-sellers. So an item's events are deferred in a backlog until they exceed 1/32 of its history. Deferred events
//! already count in their users' histories and in the item's time-decayed counts.

use foldhash::{HashMap, HashSet};

use crate::{
    EventKind,
    id::{ItemId, UserId},
    interactions::{
        Feedback, ITEM_BACKLOGS, Interaction, InteractionId, Observation, RowSelection, USER_EVENTS, UserEvent,
        iter_baskets, normalize_events, summarize_events,
    },
    math::RaggedArray,
    model::trained::Model,
    rank::{
        ESTABLISHED_ACCOUNTS, is_established,
        tables::{SALES, Side},
    },
    table::RowSet,
};

/// An item's history must be at least this many times as long as its backlog.
const MIN_HISTORY_TO_BACKLOG_RATIO: usize = 32;

/// The reviews and events that an update removes.
#[derive(Default)]
pub struct Retractions {
    pub ids: HashSet<InteractionId>,
    /// The items whose backlogs must be flushed: those of `ids`, and those whose catalogue entry has changed.
    pub flushed_items: HashSet<ItemId>,
}

/// The interactions that one update has added to backlogs instead of item histories.
pub struct DeferredInteractions {
    pub items: RowSet<ItemId>,
    /// One list for each of `items`.
    pub interactions: RaggedArray<Interaction<UserId>>,
}

impl Default for DeferredInteractions {
    fn default() -> Self {
        Self { items: RowSet::Some(Vec::new()), interactions: RaggedArray::default() }
    }
}

/// Applies added observations and retractions to the histories of some users and items.
pub struct HistoryBuilder<'a> {
    model: &'a mut Model,
    rows: &'a RowSelection,
    added: &'a [Observation],
    retractions: &'a Retractions,
}

impl<'a> HistoryBuilder<'a> {
    pub fn new(
        model: &'a mut Model,
        rows: &'a RowSelection,
        added: &'a [Observation],
        retractions: &'a Retractions,
    ) -> Self {
        Self { model, rows, added, retractions }
    }

    /// Returns the items whose histories were rewritten, and the interactions that were deferred for the others.
    pub fn build_histories(mut self) -> (RowSet<ItemId>, DeferredInteractions) {
        let users = &self.rows.users;
        if self.model.meta.trained_events + self.model.meta.since_training.events > 0 {
            let events = self.merge_user_events();
            self.update_sales(&events);
            self.model.tables_mut().put_lists(&USER_EVENTS, users, events);
        }
        let user_histories = self.merge_user_histories();
        let (rewritten_items, deferred) = self.build_item_histories(&user_histories);
        self.model.tables_mut().put_lists(&UserId::HISTORIES, users, user_histories);

        let histories = self.model.histories();
        let established = users.map_to_column(|user| u8::from(is_established(histories.get_user_history(user))));
        self.model.tables_mut().put_column(&ESTABLISHED_ACCOUNTS, users, established);
        (rewritten_items, deferred)
    }

    /// Returns each user's new event list.
    fn merge_user_events(&self) -> RaggedArray<UserEvent> {
        let (users, retracted_ids) = (&self.rows.users, &self.retractions.ids);
        let added = self.added.iter().filter_map(|row| match row.feedback {
            Feedback::Event(record) => {
                Some((users.index_of(row.user)? as u32, UserEvent::new(row.item, row.time, record)))
            }
            Feedback::Review(_) => None,
        });
        let (stored, added) = (self.model.tables().view(&USER_EVENTS), RaggedArray::from_pairs(users.len(), added));
        users.map_to_lists(|index, user| {
            let retained = stored.row(user).iter().filter(|event| !retracted_ids.contains(&event.record.id.into()));
            let mut events = Vec::from_iter(retained.chain(added.get(index)).copied());
            normalize_events(&mut events);
            events
        })
    }

    /// Subtracts the users' stored events from the sales and basket counts, and adds `new_events`.
    fn update_sales(&mut self, new_events: &RaggedArray<UserEvent>) {
        let RowSelection { users, items } = self.rows;
        let (stored_events, stored_sales) = (self.model.tables().view(&USER_EVENTS), self.model.tables().view(&SALES));
        let mut sales = items.map_to_column(|item| stored_sales.value(item));
        let mut total_baskets = self.model.meta.ranking.basket_count;
        let old_events = users.map_to_column(|user| stored_events.row(user));
        for (events_by_user, sign) in [(old_events, -1), (new_events.iter().collect(), 1)] {
            let purchases = users.map_to_lists(|user_index, _| {
                summarize_events(events_by_user[user_index])
                    .into_iter()
                    .filter(|summary| summary.basket_count > 0)
                    .filter_map(|summary| Some((items.index_of(summary.event.item)? as u32, summary.basket_count)))
                    .collect()
            });
            for (item_index, basket_count) in purchases.values {
                let counts = &mut sales[item_index as usize];
                counts.basket_count = counts.basket_count.saturating_add_signed(sign * basket_count as i32);
                counts.buyer_count = counts.buyer_count.saturating_add_signed(sign);
            }
            let basket_count: usize = events_by_user.iter().map(|events| iter_baskets(events).count()).sum();
            total_baskets = total_baskets.saturating_add_signed(i64::from(sign) * basket_count as i64);
        }
        self.model.meta.ranking.basket_count = total_baskets;
        self.model.tables_mut().put_column(&SALES, items, sales);
    }

    /// Returns each user's new history: their reviews, and one summary of their events for each unreviewed item.
    fn merge_user_histories(&self) -> RaggedArray<Interaction<ItemId>> {
        let (users, retracted_ids) = (&self.rows.users, &self.retractions.ids);
        let (clock, histories) = (&self.model.meta.ranking.clock, self.model.histories());
        let added_reviews = (self.added.iter().filter(|row| row.as_review().is_some()))
            .filter_map(|row| Some((users.index_of(row.user)? as u32, row.to_interaction(row.item, clock))));
        let added_reviews = RaggedArray::from_pairs(users.len(), added_reviews);
        users.map_to_lists(|index, user| {
            let retained_reviews = (histories.get_user_history(user).iter())
                .filter(|stored| stored.review_id().is_some() && !retracted_ids.contains(&stored.id()));
            let mut history = Vec::from_iter(retained_reviews.chain(added_reviews.get(index)).copied());
            let mut summaries = summarize_events(histories.get_user_events(user));
            if !summaries.is_empty() && !history.is_empty() {
                let reviewed_items = HashSet::from_iter(history.iter().map(Interaction::counterpart_id));
                summaries.retain(|summary| !reviewed_items.contains(&summary.event.item));
            }
            history.extend(summaries.into_iter().map(|summary| {
                let event = summary.event;
                Interaction::from_event(event.item, event.record.id, event.kind(), clock.to_hour(event.time()))
            }));
            history.sort_unstable_by_key(Interaction::sort_key);
            history
        })
    }

    /// Returns the changes to each item's history: the difference between the stored user histories and
    /// `user_histories`, plus the guests' observations. A removal is encoded as a return with the removed id.
    fn collect_item_changes(
        &self,
        user_histories: &RaggedArray<Interaction<ItemId>>,
    ) -> RaggedArray<Interaction<UserId>> {
        let RowSelection { users, items } = self.rows;
        let (clock, histories) = (&self.model.meta.ranking.clock, self.model.histories());
        let user_changes = users.iter().zip(user_histories.iter()).flat_map(|(user, new_history)| {
            let old_history = histories.get_user_history(user);
            let insertions = iter_difference(new_history, old_history)
                .map(move |inserted| (inserted.counterpart_id(), inserted.with_counterpart(user)));
            let removals = iter_difference(old_history, new_history)
                .map(move |removed| (removed.counterpart_id(), removed.with_counterpart(user).into_retraction()));
            insertions.chain(removals)
        });
        let guest_changes = (self.added.iter())
            .filter(|row| row.user.is_guest() && row.as_event().is_none_or(|event| event.kind() != EventKind::Return))
            .map(|row| (row.item, row.to_interaction(row.user, clock)));
        let changes =
            user_changes.chain(guest_changes).filter_map(|(item, change)| Some((items.index_of(item)? as u32, change)));
        RaggedArray::from_pairs(items.len(), changes)
    }

    /// Applies each item's changes to its history, or defers them to its backlog.
    fn build_item_histories(
        &mut self,
        user_histories: &RaggedArray<Interaction<ItemId>>,
    ) -> (RowSet<ItemId>, DeferredInteractions) {
        let (items, retractions) = (&self.rows.items, self.retractions);
        let (histories, backlogs) = (self.model.histories(), self.model.tables().view(&ITEM_BACKLOGS));
        let changes = self.collect_item_changes(user_histories);

        let can_defer = |&(item, changes): &(ItemId, &[Interaction<UserId>])| {
            let backlog_len = backlogs.row(item).len() + changes.len().max(2);
            MIN_HISTORY_TO_BACKLOG_RATIO * backlog_len <= histories.get_item_history(item).len()
                && changes.iter().all(|change| change.review_id().is_none())
                && !retractions.flushed_items.contains(&item)
        };
        let deferred: HashMap<ItemId, &[Interaction<UserId>]> =
            items.iter().zip(changes.iter()).filter(can_defer).collect();
        let rewritten_items = match items {
            RowSet::All(_) => items.clone(),
            RowSet::Some(_) => RowSet::from_unsorted(items.iter().filter(|item| !deferred.contains_key(item))),
        };
        let new_histories = rewritten_items.map_to_lists(|_, item| {
            let changes = items.index_of(item).map_or(&[][..], |index| changes.get(index));
            let mut entries = [histories.get_item_history(item), backlogs.row(item), changes].concat();
            // An interaction may be inserted, removed and inserted again. The sort is stable, and the last entry wins.
            entries.sort_by_key(Interaction::sort_key);
            entries
                .chunk_by(|left, right| left.sort_key() == right.sort_key())
                .map(|versions| versions[versions.len() - 1])
                .filter(|entry| entry.event_kind() != Some(EventKind::Return) && !retractions.ids.contains(&entry.id()))
                .collect()
        });
        let backlog_items = RowSet::from_unsorted(
            items.iter().filter(|item| deferred.contains_key(item) || !backlogs.row(*item).is_empty()),
        );
        let new_backlogs = backlog_items.map_to_lists(|_, item| {
            deferred.get(&item).map_or(Vec::new(), |added| [backlogs.row(item), added].concat())
        });
        let deferred_items = RowSet::from_unsorted(deferred.keys().copied());
        let interactions = deferred_items.map_to_lists(|_, item| deferred[&item].to_vec());

        let tables = self.model.tables_mut();
        tables.put_lists(&ItemId::HISTORIES, &rewritten_items, new_histories);
        tables.put_lists(&ITEM_BACKLOGS, &backlog_items, new_backlogs);
        (rewritten_items, DeferredInteractions { items: deferred_items, interactions })
    }
}

/// Yields the interactions of `history` that are not in the sorted `excluded`.
fn iter_difference<'a>(
    history: &'a [Interaction<ItemId>],
    excluded: &'a [Interaction<ItemId>],
) -> impl Iterator<Item = &'a Interaction<ItemId>> + Clone {
    history.iter().filter(|entry| excluded.binary_search_by_key(&entry.sort_key(), Interaction::sort_key).is_err())
}
