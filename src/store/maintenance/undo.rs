//! `undo`: reverts the newest load, which is an ingest or a catalogue load that changed something, or a training that
//! changed a setting.

use serde::Serialize;

use crate::{
    Error, Result,
    store::{
        commit::SyncPreflight,
        directory::StoreDirectory,
        migrate::{has_obsolete_model, open_for_dry_run},
        sqlite::{
            AmendmentRepository, CatalogRepository, CommitLogRepository, Database, EventRepository, LoadRecord,
            LoadRepository, Operation, ReviewRepository, StateRepository, StoreState,
        },
    },
};

/// The limit on how many rows one call may remove. It stops a wrong file, or a repeated call, from emptying a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Removal {
    /// Removing more than 1/3 of the rows fails with [`Error::LargeRemoval`] and changes nothing.
    #[default]
    AtMostAThird,
    /// No limit.
    Any,
}

impl Removal {
    /// `row_kind` is the plural noun for the error message, such as "reviews".
    pub(crate) fn check_limit(self, removed: u64, total: u64, row_kind: &'static str) -> Result<()> {
        if self == Self::AtMostAThird && 3 * removed > total {
            Err(Error::LargeRemoval { removed, total, what: row_kind })
        } else {
            Ok(())
        }
    }
}

/// The changes that an undo reverts.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct UndoSummary {
    /// Reviews and events that the ingest had added or updated, or entries that the load had added to the catalogue.
    pub removed: u64,
    /// Older versions, withdrawn reviews and events, and earlier catalogue entries that are current again.
    pub restored: u64,
    /// Whether the model was retrained, because it had been trained on the load's rows or with its settings.
    pub retrained: bool,
    /// An ingest, a catalogue load or a training. `None` if the call only completes an interrupted undo.
    pub kind: Option<Operation>,
    /// The time of the load, in Unix seconds.
    pub time: Option<i64>,
}

/// The result of a dry run.
pub struct UndoPreview {
    pub summary: UndoSummary,
    /// The [`Error::LargeRemoval`] or [`Error::NotEnoughMemory`] with which the real run would fail.
    pub limit_error: Option<Error>,
}

/// Returns what the next `undo` would do. After an interrupted undo it only completes that one, and reverts nothing.
pub fn preview_undo(directory: &StoreDirectory, removal: Removal) -> Result<UndoPreview> {
    let database = &open_for_dry_run(directory)?;
    let load = match StateRepository::new(database).read_state()?.undone_sequence {
        Some(_) => None,
        None => Some(read_reversible_load(database)?),
    };
    let check_limits = |load| {
        check_removal_limit(database, load, removal)?;
        SyncPreflight::new(directory, database, &predict_state(database, Some(load))?)?.require_memory_to_erase()
    };
    let limit_error = match load.as_ref().map(check_limits) {
        Some(Err(error @ (Error::LargeRemoval { .. } | Error::NotEnoughMemory { .. }))) => Some(error),
        result => result.transpose().map(|_| None)?,
    };
    let summary = load.as_ref().map(summarize_load).unwrap_or_default();
    let retrained = predict_retraining(directory, database, load.as_ref())?;
    Ok(UndoPreview { summary: UndoSummary { retrained, ..summary }, limit_error })
}

/// Returns the state with the fields that decide the sync as they are after the undo of `load`.
fn predict_state(database: &Database, load: Option<&LoadRecord>) -> Result<StoreState> {
    let mut state = StateRepository::new(database).read_state()?;
    if let Some(load) = load {
        (state.undone_sequence, state.settings) = (Some(load.sequence), load.settings_before.clone());
        state.commit.sequence += 1;
    }
    Ok(state)
}

/// Whether the sync after the undo of `load` trains. `None` stands for an undo that has already committed.
fn predict_retraining(directory: &StoreDirectory, database: &Database, load: Option<&LoadRecord>) -> Result<bool> {
    // The real run migrates first, which trains the model on the load.
    if load.is_some() && has_obsolete_model(directory) {
        return Ok(true);
    }
    let state = predict_state(database, load)?;
    let preflight = SyncPreflight::new(directory, database, &state)?;
    if !preflight.requires_training() {
        return Ok(false);
    }
    let is_deferred = preflight.find_deferral_reason()?.is_some();
    if !is_deferred || load.is_none() {
        return Ok(!is_deferred);
    }
    // The rows that exceed the limit may be those of the load, so the check is repeated on a copy without them.
    let copy = &database.copy_to_temporary()?;
    copy.run_transaction(|| undo_last_load(copy, Removal::Any))?;
    predict_retraining(directory, copy, None)
}

/// A review or an event that reverts to an earlier state does not count as removed.
fn check_removal_limit(database: &Database, load: &LoadRecord, removal: Removal) -> Result<()> {
    if load.kind != Operation::Ingest {
        return Ok(());
    }
    let (reviews, event_count) = (ReviewRepository::new(database), EventRepository::new(database).count_events()?);
    let update_count = reviews.count_edits(load.id)? + LoadRepository::new(database).count_event_updates(load)?;
    let removed_count = u64::from(load.inserted_count).saturating_sub(update_count);
    let row_kind = if event_count > 0 { "reviews and events" } else { "reviews" };
    removal.check_limit(removed_count, reviews.count_reviews()? + event_count, row_kind)
}

/// Reverts the newest load inside the caller's transaction.
pub fn undo_last_load(database: &Database, removal: Removal) -> Result<UndoSummary> {
    let (reviews, events) = (ReviewRepository::new(database), EventRepository::new(database));
    let load = read_reversible_load(database)?;
    check_removal_limit(database, &load, removal)?;
    CatalogRepository::new(database).restore_catalog(load.id)?;
    events.restore_events(load.id)?;
    AmendmentRepository::new(database).revert_load(load.id)?;
    events.delete_events("id >= ?", [load.first_event])?;
    reviews.delete_versions("id >= ?", [load.first_review])?;
    reviews.restore_versions(load.id)?;
    CommitLogRepository::new(database).append_commit()?;
    LoadRepository::new(database).delete_load(load.id)?;
    Ok(summarize_load(&load))
}

fn read_reversible_load(database: &Database) -> Result<LoadRecord> {
    let load = LoadRepository::new(database).find_last_load()?.ok_or(Error::NothingToUndo)?;
    if load.is_irreversible { Err(Error::OldCatalogLoad) } else { Ok(load) }
}

fn summarize_load(load: &LoadRecord) -> UndoSummary {
    UndoSummary {
        removed: load.inserted_count.into(),
        restored: load.replaced_count.into(),
        retrained: false,
        kind: Some(load.kind),
        time: Some(load.time),
    }
}
