//! Reads a model's reviews and events back, so that `check` can compare them with SQLite.

use foldhash::HashMap;

use super::trained::Model;
use crate::{
    id::{EventId, ItemId, ReviewId, UserId},
    interactions::{ITEM_BACKLOGS, Interaction, InteractionKey, USER_EVENTS},
    rank::tables::Side,
};

/// Whether the user histories and the item histories each contain exactly the `expected` reviews and ratings.
/// Guests' reviews are only in the item histories.
pub fn has_exact_ratings(model: &Model, expected: &HashMap<InteractionKey<ReviewId>, f32>) -> bool {
    let registered_count = expected.keys().filter(|key| !key.user.is_guest()).count();
    count_matching_reviews::<UserId>(model, expected) == Some(registered_count)
        && count_matching_reviews::<ItemId>(model, expected) == Some(expected.len())
}

/// Counts the reviews in one side's histories. Returns `None` if any is not in `expected` with the same rating.
fn count_matching_reviews<S: Side>(model: &Model, expected: &HashMap<InteractionKey<ReviewId>, f32>) -> Option<usize> {
    iter_interactions::<S>(model).try_fold(0, |count, (row_id, interaction)| {
        let Some((id, rating)) = interaction.review_id().zip(interaction.rating()) else { return Some(count) };
        let (user, item) = row_id.pair_with(interaction.counterpart_id());
        (expected.get(&InteractionKey { id, user, item }) == Some(&rating)).then_some(count + 1)
    })
}

/// Returns the sorted keys of all events in the model. A guest's return without an order id is never stored in it.
pub fn collect_event_keys(model: &Model) -> Vec<InteractionKey<EventId>> {
    let (events, backlogs) = (model.tables().view(&USER_EVENTS), model.tables().view(&ITEM_BACKLOGS));
    let mut keys = Vec::new();
    for user in events.keys() {
        keys.extend(events.row(user).iter().map(|event| InteractionKey {
            id: event.record.id,
            user,
            item: event.item,
        }));
    }
    let deferred = backlogs.keys().flat_map(|item| backlogs.row(item).iter().map(move |entry| (item, entry)));
    for (item, interaction) in iter_interactions::<ItemId>(model).chain(deferred) {
        if interaction.counterpart_id().is_guest() {
            keys.extend(interaction.event_id().map(|id| InteractionKey { id, user: UserId::GUEST, item }));
        }
    }
    keys.sort_unstable();
    keys
}

fn iter_interactions<S: Side>(model: &Model) -> impl Iterator<Item = (S, &Interaction<S::Counterpart>)> {
    let histories = model.tables().view(&S::HISTORIES);
    histories.keys().flat_map(move |row_id| histories.row(row_id).iter().map(move |interaction| (row_id, interaction)))
}
