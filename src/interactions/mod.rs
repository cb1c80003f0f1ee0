//! What users did with items, and when: reviews and events as model input, and the histories built from them.
//!
//! This module depends on neither `rank` nor `model`.

mod clock;
mod dataset;
mod events;
mod histories;
mod interaction;

pub use clock::{ModelClock, compute_decay};
pub use dataset::{
    CatalogItem, ChangeSet, Dataset, DatasetView, Feedback, InteractionKey, Observation, ReviewData, RowSelection,
    iter_reviews,
};
pub use events::{EventRecord, EventWeights, UserEvent, iter_baskets, normalize_events, summarize_events};
pub use histories::{Histories, ITEM_BACKLOGS, ITEM_HISTORIES, USER_EVENTS, USER_HISTORIES, take_latest};
pub use interaction::{Interaction, InteractionId};
