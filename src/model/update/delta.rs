//! Reduces a change set to what differs from a model, which makes updates idempotent.

use foldhash::HashSet;

use crate::{
    interactions::{ChangeSet, ITEM_BACKLOGS, Interaction, InteractionId, InteractionKey, Observation},
    model::trained::Model,
    table::RowSet,
};

/// The observations that a model must add and remove.
pub struct Delta {
    pub added: Vec<Observation>,
    pub removed: Vec<InteractionKey<InteractionId>>,
}

impl Delta {
    /// Drops the retractions of rows that `model` does not have, and the rows that it has and that are both retracted
    /// and added again.
    pub fn new(model: &Model, changes: &ChangeSet) -> Self {
        let reviews = changes.retracted_reviews.iter().map(to_interaction_key);
        let mut removed = Vec::from_iter(reviews.chain(changes.retracted_events.iter().map(to_interaction_key)));
        let stored_ids = collect_stored_ids(model, &removed);
        let (unchanged, added): (Vec<Observation>, Vec<Observation>) =
            changes.added.observations.iter().partition(|row| stored_ids.contains(&row.interaction_id()));
        let unchanged_ids: HashSet<InteractionId> = unchanged.iter().map(Observation::interaction_id).collect();
        removed.retain(|key| stored_ids.contains(&key.id) && !unchanged_ids.contains(&key.id));
        Self { added, removed }
    }
}

fn to_interaction_key<K: Copy + Into<InteractionId>>(key: &InteractionKey<K>) -> InteractionKey<InteractionId> {
    InteractionKey { id: key.id.into(), user: key.user, item: key.item }
}

/// Returns the ids of the model's reviews and events for the users of `keys`. A guest has no history, so for a guest's
/// key it returns the ids of all guests' interactions with the item.
fn collect_stored_ids(model: &Model, keys: &[InteractionKey<InteractionId>]) -> HashSet<InteractionId> {
    let (histories, backlogs) = (model.histories(), model.tables().view(&ITEM_BACKLOGS));
    let mut ids = HashSet::default();
    for user in RowSet::from_unsorted(keys.iter().map(|key| key.user)).iter() {
        ids.extend(histories.get_user_history(user).iter().map(Interaction::id));
        ids.extend(histories.get_user_events(user).iter().map(|event| InteractionId::from(event.record.id)));
    }
    for item in RowSet::from_unsorted(keys.iter().filter(|key| key.user.is_guest()).map(|key| key.item)).iter() {
        let interactions = histories.get_item_history(item).iter().chain(backlogs.row(item));
        ids.extend(interactions.filter(|interaction| interaction.counterpart_id().is_guest()).map(Interaction::id));
    }
    ids
}
