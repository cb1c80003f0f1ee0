//! The methods of [`Writer`] that ingest reviews and events, and their dry run.

use std::path::Path;

use super::writer::Writer;
use crate::{
    Error, Event, IngestOptions, IngestSummary, OnReject, Operation, Preview, Result, Retrain, Review, Settings,
    Silent,
    id::UserItemPair,
    ingest::IngestBatch,
    input::Source,
    store::{
        Database, StateRepository, StatisticsRepository, StoreDirectory, SyncGoal, SyncOutcome, open_for_dry_run,
        sqlite::WriteMode,
    },
};

/// A dry run of [`Writer::ingest_files`], which neither modifies nor migrates the store. `path` need not exist.
pub fn preview(
    path: impl AsRef<Path>,
    sources: &[Source],
    options: &IngestOptions,
    on_reject: OnReject<'_>,
) -> Result<Preview> {
    preview_with(path.as_ref(), sources, |_| options.clone(), on_reject)
}

/// Like [`preview`], with the options that `resolve_options` derives from the store's saved settings.
pub fn preview_with(
    path: &Path,
    sources: &[Source],
    resolve_options: impl FnOnce(&Settings) -> IngestOptions,
    on_reject: OnReject<'_>,
) -> Result<Preview> {
    let database = match open_for_dry_run(&StoreDirectory::new(path)) {
        Err(Error::NoStore(_)) => Database::create_in_memory()?,
        database => database?,
    };
    let options = resolve_options(&StateRepository::new(&database).read_state()?.settings);
    let mut batch = IngestBatch::new(&database, &options, WriteMode::DryRun, &Silent)?;
    batch.add_files(sources, on_reject)?;
    batch.finish()
}

impl Writer {
    /// Atomically stores the reviews and events of `sources`, and updates the model.
    pub fn ingest_files(
        &mut self,
        sources: &[Source],
        options: &IngestOptions,
        on_reject: OnReject<'_>,
    ) -> Result<IngestSummary> {
        self.run_ingest(options, |batch| batch.add_files(sources, on_reject))
    }

    /// Atomically stores `reviews`, and updates the model. As in a file, ids are trimmed, and a time before 1970 or
    /// more than a year ahead is dropped. A review that would be rejected in a file fails the whole call.
    pub fn ingest(
        &mut self,
        reviews: impl IntoIterator<Item = Review>,
        options: &IngestOptions,
    ) -> Result<IngestSummary> {
        self.run_ingest(options, |batch| batch.add_reviews(reviews))
    }

    /// Like [`Self::ingest`], for events.
    pub fn ingest_events(
        &mut self,
        events: impl IntoIterator<Item = Event>,
        options: &IngestOptions,
    ) -> Result<IngestSummary> {
        self.run_ingest(options, |batch| batch.add_events(events))
    }

    fn run_ingest(
        &mut self,
        options: &IngestOptions,
        add_rows: impl FnOnce(&mut IngestBatch<'_>) -> Result<()>,
    ) -> Result<IngestSummary> {
        self.store.run_operation(Operation::Ingest, |store| {
            let mut summary = IngestSummary::default();
            store.commit_change(Operation::Ingest, |database| {
                let mut batch = IngestBatch::new(database, options, WriteMode::Persist, &*store.progress)?;
                add_rows(&mut batch)?;
                summary = batch.finish()?.summary;
                store.require_memory_to_sync()?;
                Ok(summary.to_history_details())
            })?;
            let goal = if options.retrain == Retrain::Auto { SyncGoal::RetrainIfStale } else { SyncGoal::Current };
            let SyncOutcome { solved_rows, training } = store.sync_model(goal)?;
            let solved_rows = match solved_rows {
                None if training.is_some() => {
                    let counts = StatisticsRepository::new(&store.database).read_counts()?;
                    UserItemPair { users: counts.users, items: counts.items }
                }
                solved_rows => solved_rows.unwrap_or_default(),
            };
            let (users_resolved, items_resolved) = (solved_rows.users, solved_rows.items);
            Ok(IngestSummary { users_resolved, items_resolved, retrained: training.is_some(), training, ..summary })
        })
    }
}
