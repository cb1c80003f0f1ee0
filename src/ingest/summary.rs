//! The results of an ingest and of a catalogue load.

use std::ops::Add;

use serde::Serialize;

use crate::{Event, Review, TrainSummary, input::FileReport};

pub const RESENT_DUMP_WARNING: &str = "this dump has already been ingested, so nothing was changed";

/// The result of an ingest. `read` is the sum of `added`, `updated`, `duplicates`, `rejected`, `forgotten` and
/// `unpublished`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct IngestSummary {
    /// Rows in the input.
    pub read: u64,
    /// New reviews and events.
    pub added: u64,
    /// Rows that replaced an older state of a review or an event.
    pub updated: u64,
    /// Rows that change nothing: the current version, an outdated version, or a row of a resent dump.
    pub duplicates: u64,
    /// Invalid rows.
    pub rejected: u64,
    /// Rows that match a tombstone: earlier rows of forgotten users, and removed reviews.
    pub forgotten: u64,
    /// Users whose factors were recomputed.
    pub users_resolved: u64,
    /// Items whose factors were recomputed.
    pub items_resolved: u64,
    /// Whether the entire model was trained.
    pub retrained: bool,
    /// Stored reviews and events that a full export omits, and stored reviews that are now unpublished.
    pub removed: u64,
    /// Rows that the source marks as spam, rejected or not published. They are not stored.
    pub unpublished: u64,
    /// The result of the training, if there was one.
    #[serde(skip)]
    pub training: Option<TrainSummary>,
    /// How each file was parsed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileReport>,
}

impl IngestSummary {
    /// Returns the details to log in `history`. They exclude file names, which may contain personal data.
    pub(crate) fn to_history_details(&self) -> serde_json::Value {
        let Self { read, added, updated, duplicates, rejected, forgotten, removed, unpublished, .. } = self;
        serde_json::json!({
            "read": read, "added": added, "updated": updated,
            "duplicates": duplicates, "rejected": rejected, "forgotten": forgotten, "removed": removed,
            "unpublished": unpublished,
        })
    }
}

/// The result of a dry run of an ingest.
#[derive(Clone, Debug, Serialize)]
pub struct Preview {
    /// The counts and column mappings.
    #[serde(flatten)]
    pub summary: IngestSummary,
    /// The first 5 reviews.
    pub samples: Vec<Review>,
    /// The first 5 events.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub event_samples: Vec<Event>,
}

/// The result of a catalogue load. `read` is the sum of `added`, `updated`, `unchanged`, `rejected` and `unpublished`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct CatalogSummary {
    /// Rows in the input.
    pub read: u64,
    /// Items that are new to the catalogue.
    pub added: u64,
    /// Rows that changed an entry.
    pub updated: u64,
    /// Rows that changed nothing.
    pub unchanged: u64,
    /// Invalid rows.
    pub rejected: u64,
    /// Entries that a full export omits.
    pub removed: u64,
    /// Rows of drafts and other unpublished products that have no review or event. They are not stored.
    pub unpublished: u64,
}

/// The effect of one valid row.
#[derive(Clone, Copy)]
pub enum RowOutcome {
    Added,
    Updated,
    Duplicate,
    Tombstoned,
}

/// The fields of [`IngestSummary`] that the writers count.
#[derive(Clone, Copy, Default)]
pub struct IngestCounts {
    pub added: u64,
    pub updated: u64,
    pub duplicates: u64,
    pub forgotten: u64,
    pub removed: u64,
    pub unpublished: u64,
}

impl IngestCounts {
    pub fn record_outcome(&mut self, outcome: RowOutcome) {
        match outcome {
            RowOutcome::Added => self.added += 1,
            RowOutcome::Updated => self.updated += 1,
            RowOutcome::Duplicate => self.duplicates += 1,
            RowOutcome::Tombstoned => self.forgotten += 1,
        }
    }
}

impl Add for IngestCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            added: self.added + other.added,
            updated: self.updated + other.updated,
            duplicates: self.duplicates + other.duplicates,
            forgotten: self.forgotten + other.forgotten,
            removed: self.removed + other.removed,
            unpublished: self.unpublished + other.unpublished,
        }
    }
}
