//! The handle that holds a store's writer lock: training, erasure, undo and checks. `ingest.rs` and `catalog.rs` add
//! its methods for loading data.

use std::path::Path;

use crate::{
    CheckReport, ForgetSummary, IfMissing, Operation, Removal, RemoveSummary, Result, ReviewRef, Settings,
    TrainSummary, UndoSummary, WriterOptions,
    store::{
        StateRepository, Store, check_store, forget_users, open_store, remove_reviews, repair_store, undo_last_load,
        wait_for_purge,
    },
};

/// Modifies a store. It holds the store's writer lock until it is dropped, and does not block readers.
///
/// Each change commits atomically. If the process dies before the model is synced with the change, the next writer
/// syncs it.
pub struct Writer {
    pub(super) store: Store,
}

impl Writer {
    /// Opens or creates a store, waiting for any other writer. A new store is deleted if nothing is written to it.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, WriterOptions { if_missing: IfMissing::Create, ..WriterOptions::default() })
    }

    /// Opens an existing store, waiting for any other writer.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, WriterOptions::default())
    }

    /// Like [`Self::create`] or [`Self::open`], with options for a held lock and for progress. All three migrate a
    /// store of an older format.
    pub fn open_with(path: impl AsRef<Path>, options: WriterOptions) -> Result<Self> {
        Ok(Self { store: open_store(path.as_ref(), options)? })
    }

    /// Returns the saved settings.
    pub fn settings(&self) -> Result<Settings> {
        Ok(StateRepository::new(&self.store.database).read_state()?.settings)
    }

    /// Retrains the model from the stored reviews and events. If that succeeds, saves `settings`.
    pub fn train(&mut self, settings: &Settings) -> Result<TrainSummary> {
        settings.validate()?;
        self.store.run_operation(Operation::Train, |store| store.train_model(settings))
    }

    /// Like [`Self::remove_reviews`], for pairs of a user and an item.
    pub fn remove(&mut self, pairs: &[(String, String)]) -> Result<RemoveSummary> {
        self.remove_reviews(&Vec::from_iter(pairs.iter().cloned().map(|(user, item)| ReviewRef::Pair(user, item))))
    }

    /// Deletes reviews with all their versions. Tombstones keep a later ingest from restoring them.
    pub fn remove_reviews(&mut self, reviews: &[ReviewRef]) -> Result<RemoveSummary> {
        self.store.run_operation(Operation::Remove, |store| {
            let summary = store.commit_erasure(Operation::Remove, |database| remove_reviews(database, reviews))?;
            store.sync_model_without_backlog()?;
            Ok(summary)
        })
    }

    /// Erases users, and the words that only they wrote, from all query results and every file of the store. Reviews
    /// that they write later are accepted.
    ///
    /// It returns only when every read that began earlier has ended, since their snapshots contain the users. This
    /// writer keeps its lock during that wait, whereas a [`WriteExecutor`](crate::WriteExecutor) releases it.
    pub fn forget(&mut self, users: &[String]) -> Result<ForgetSummary> {
        let summary = self.erase_users(users)?;
        wait_for_purge(&self.store.directory, true, &*self.store.progress)?;
        Ok(summary)
    }

    /// The part of [`Self::forget`] that needs the writer lock.
    pub(super) fn erase_users(&mut self, users: &[String]) -> Result<ForgetSummary> {
        self.store.run_operation(Operation::Forget, |store| {
            let summary = store.commit_erasure(Operation::Forget, |database| forget_users(database, users))?;
            store.sync_model_without_backlog()?;
            Ok(summary)
        })
    }

    /// Like [`Self::undo_with`], with [`Removal::AtMostAThird`].
    pub fn undo(&mut self) -> Result<UndoSummary> {
        self.undo_with(Removal::AtMostAThird)
    }

    /// Reverts the last ingest or catalogue load that changed the store, or training that changed a setting. It
    /// never reverts an erasure or a change to the hidden set. After an interrupted undo, it only completes that undo.
    /// [`Reader::preview_undo`](crate::Reader::preview_undo) is its dry run.
    pub fn undo_with(&mut self, removal: Removal) -> Result<UndoSummary> {
        self.store.run_operation(Operation::Undo, |store| {
            let summary = match StateRepository::new(&store.database).read_state()?.undone_sequence {
                Some(_) => UndoSummary::default(),
                None => store.commit_erasure(Operation::Undo, |database| undo_last_load(database, removal))?,
            };
            Ok(UndoSummary { retrained: store.sync_model_without_backlog()?.training.is_some(), ..summary })
        })
    }

    /// Verifies SQLite, every checksum, the watermarks and that all vectors are finite. It repairs nothing.
    pub fn check(&mut self) -> Result<CheckReport> {
        self.store.run_operation("check", check_store)
    }

    /// Like [`Self::check`], but rebuilds damaged model files and syncs the model with SQLite.
    pub fn repair(&mut self) -> Result<CheckReport> {
        self.store.run_operation("repair", repair_store)
    }
}
