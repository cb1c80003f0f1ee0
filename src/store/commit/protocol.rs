//! [`Store`], which holds the writer lock and executes the steps of the commit protocol.

use std::{fmt::Display, path::Path, sync::Arc, thread, time::Duration};

use serde::Serialize;

use super::{
    lock::WriterLock,
    options::{IfMissing, WriterOptions},
    plan::{ModelState, SyncGoal, SyncPlan, is_training_required, plan_sync},
    preflight::{SyncPreflight, read_model_state},
};
use crate::{
    Error, Progress, Result, Settings,
    id::UserItemPair,
    math::trim_heap,
    model::{TrainSummary, Trainer, TrainingConfig, Updater, erase_unused_words, estimate_rewrite_bytes},
    progress::PhaseTimer,
    store::{
        directory::{CreatedPaths, ModelFile, StoreDirectory},
        memory::{require_memory, require_memory_to_train},
        purge::{CHECKPOINT_TIMEOUT, try_finish_purge},
        segments::{Layer, ModelPublisher, OpenModel, ServingModel, VerifyLevel, Watermark},
        sqlite::{
            AccessMode, CommitLogRepository, Database, DatasetRepository, HistoryRepository, LoadRepository, Operation,
            StateRepository, StatisticsRepository, StoreState,
        },
    },
    time::get_current_time,
};

/// The work that a sync did.
#[derive(Default)]
pub struct SyncOutcome {
    /// The number of user and item rows that a patch solved.
    pub solved_rows: Option<UserItemPair<u64>>,
    pub training: Option<TrainSummary>,
}

/// A store whose writer lock is held.
pub struct Store {
    pub directory: StoreDirectory,
    pub database: Database,
    pub progress: Arc<dyn Progress>,
    /// Set for a new store, which is removed on drop if it is still empty.
    created_paths: Option<CreatedPaths>,
    lock: WriterLock,
}

impl Store {
    /// Takes the writer lock of a store in any supported format. `store::open_store` also migrates it.
    pub fn acquire_lock(path: &Path, WriterOptions { if_missing, if_locked, progress }: WriterOptions) -> Result<Self> {
        let directory = StoreDirectory::new(path);
        loop {
            let created_paths = (if_missing == IfMissing::Create).then(|| directory.create_if_missing()).transpose()?;
            // Rejects the database of another program or a newer release before a lock file is created next to it.
            // The connection is writable, so that it can roll back an interrupted creation.
            let database = Database::open_file(&directory, AccessMode::Write)?;
            if let Some(lock) = WriterLock::acquire(&directory, if_locked, &*progress)? {
                drop(database);
                let database = Database::open_file(&directory, AccessMode::Write)?;
                let created_paths = created_paths.filter(|_| database.is_new());
                database.configure_for_writer()?;
                return Ok(Self { directory, database, progress, created_paths, lock });
            }
        }
    }

    pub fn model_publisher(&self) -> ModelPublisher<'_> {
        ModelPublisher::new(&self.directory, &*self.progress)
    }

    pub fn read_state(&self) -> Result<StoreState> {
        StateRepository::new(&self.database).read_state()
    }

    /// Runs `operation` and then reclaims disk space, also after a failure. Waiting writers display `name`.
    pub fn run_operation<T>(&self, name: impl Display, operation: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.lock.set_holder_label(name);
        let result = operation(self);
        // The next writer retries both cleanups, so their errors are ignored.
        if result.is_err() {
            let _ = self.model_publisher().remove_orphaned_files();
        }
        let _ = try_finish_purge(&self.database, CHECKPOINT_TIMEOUT);
        result
    }

    /// Step 1: commits a change and its history entry in one transaction.
    pub fn commit_change<T: Serialize>(
        &self,
        operation: Operation,
        change: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<T> {
        self.database.run_transaction(|| {
            let summary = change(&self.database)?;
            HistoryRepository::new(&self.database).record_run(operation, &summary)?;
            Ok(summary)
        })
    }

    /// Fails if the next sync would exceed a known memory limit. Called within step 1, it rolls back a change that the
    /// model could not sync with.
    pub fn require_memory_to_sync(&self) -> Result<()> {
        SyncPreflight::new(&self.directory, &self.database, &self.read_state()?)?.require_memory()
    }

    /// Step 1 before [`Self::sync_model_without_backlog`]. Rolls back a change that the model has no memory to apply,
    /// since every later write would have to apply it first.
    pub fn commit_erasure<T: Serialize>(
        &self,
        operation: Operation,
        change: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<T> {
        self.commit_change(operation, |database| {
            let summary = change(database)?;
            SyncPreflight::new(&self.directory, database, &self.read_state()?)?.require_memory_to_erase()?;
            Ok(summary)
        })
    }

    /// Steps 2 to 4 for an operation that adds no rows. It must succeed even if the sync of an earlier ingest failed,
    /// so it applies only erasures if the backlog is large or does not fit in memory.
    pub fn sync_model_without_backlog(&self) -> Result<SyncOutcome> {
        let reason = SyncPreflight::new(&self.directory, &self.database, &self.read_state()?)?.find_deferral_reason();
        let Some(reason) = reason.map_err(|cause| Error::ModelBehind(Box::new(cause)))? else {
            return self.sync_model(SyncGoal::Current);
        };
        self.progress.warning(&format!("the model stays behind until the next ingest or training: {reason}"));
        self.sync_model(SyncGoal::ErasuresOnly)
    }

    /// Steps 2 to 4.
    pub fn sync_model(&self, goal: SyncGoal) -> Result<SyncOutcome> {
        let result = match self.sync_model_with(goal, VerifyLevel::SmallTables) {
            // The usual cause of a diverging patch is corruption in a table that was not verified.
            Err(Error::Diverged) => self.sync_model_with(goal, VerifyLevel::Everything),
            result => result,
        };
        result.map_err(|cause| Error::ModelBehind(Box::new(cause)))
    }

    fn sync_model_with(&self, goal: SyncGoal, verify_level: VerifyLevel) -> Result<SyncOutcome> {
        let publisher = self.model_publisher();
        let (state, model) = (self.read_state()?, publisher.recover_model(verify_level)?);
        let model_state = match &model {
            Some(OpenModel { generation, serving }) => Some(ModelState {
                // A compaction is optional, so one that does not fit is postponed.
                needs_compaction: generation.needs_compaction()
                    && require_memory(estimate_rewrite_bytes(serving.head.sum_file_bytes())).is_ok(),
                ..read_model_state(&self.database, &serving.merged)?
            }),
            None => None,
        };
        let mut outcome = SyncOutcome::default();
        match (plan_sync(&state, model_state, goal), model) {
            (SyncPlan::Keep, _) => {}
            (SyncPlan::Discard, model) => {
                drop(model);
                self.directory.remove_model_files(|file| file == ModelFile::Head)?;
            }
            (SyncPlan::Train, model) | (_, model @ None) => {
                drop(model);
                return Ok(SyncOutcome { training: Some(self.train_model(&state.settings)?), ..outcome });
            }
            (plan, model) if plan.copies_model() && verify_level != VerifyLevel::Everything => {
                drop(model);
                return self.sync_model_with(goal, VerifyLevel::Everything);
            }
            (plan @ (SyncPlan::Append | SyncPlan::CompactThenAppend), Some(mut model)) => {
                let (patch, solved_rows) = self.compute_patch(&state, &model.serving.merged, goal)?;
                if plan == SyncPlan::CompactThenAppend {
                    drop(model.generation);
                    model = publisher.publish_and_open(&model.serving.merged)?;
                }
                publisher.append_patch(model, &patch)?;
                outcome.solved_rows = Some(solved_rows);
            }
            (SyncPlan::Rewrite { before_sequence }, Some(model)) => {
                let base = model.read_layer_before(before_sequence)?;
                drop(model);
                let (patch, solved_rows) = self.compute_patch(&state, &base, goal)?;
                let mut layer = base.apply_patch(&patch);
                if state.needs_scrub {
                    let words_in_use = DatasetRepository::new(&self.database).find_words_in_use(&layer)?;
                    erase_unused_words(&mut layer.model, &words_in_use);
                }
                publisher.publish_generation(&layer)?;
                outcome.solved_rows = Some(solved_rows);
            }
        }
        if let Some(layer) = self.finish_sync()?
            && plan_sync(&self.read_state()?, Some(read_model_state(&self.database, &layer)?), goal) == SyncPlan::Train
        {
            let reason = layer.model.meta.find_retrain_reason().unwrap_or("the model is out of date");
            drop(layer);
            outcome.training = self.retrain_if_memory_allows(&state.settings, reason)?;
        }
        Ok(outcome)
    }

    fn retrain_if_memory_allows(&self, settings: &Settings, reason: &str) -> Result<Option<TrainSummary>> {
        match require_memory_to_train(&self.database, settings) {
            Err(error @ Error::NotEnoughMemory { .. }) => {
                self.progress.warning(&format!("{reason}, but training is skipped: {error}"));
                Ok(None)
            }
            Err(error) => Err(error),
            Ok(()) => {
                self.progress.notice(&format!("{reason}; retraining"));
                self.train_model(settings).map(Some)
            }
        }
    }

    /// Steps 2 to 4 with a full training. The previous model serves until the new one is published.
    pub fn train_model(&self, settings: &Settings) -> Result<TrainSummary> {
        let summary = self.fit_and_publish(settings)?;
        self.finish_sync()?;
        Ok(summary)
    }

    /// Steps 2 and 3 with a full training.
    ///
    /// Changed `settings` are committed after the fit, so that settings which make it fail are not saved, and before
    /// the model is published, like any other change. That commit is a load, which `undo` reverts.
    pub fn fit_and_publish(&self, settings: &Settings) -> Result<TrainSummary> {
        let (database, directory) = (&self.database, &self.directory);
        require_memory_to_train(database, settings)?;
        self.model_publisher().remove_orphaned_files()?;
        let (timer, state) = (PhaseTimer::new(&*self.progress), self.read_state()?);
        let dataset = DatasetRepository::new(database).load_dataset(&state, &timer)?;
        let last_ids = dataset.last_ids;
        let model = thread::scope(|scope| {
            // The WAL may hold an entire dump. Its checkpoint is I/O-bound, so it overlaps the fit. If it fails, a
            // later checkpoint does the work.
            scope.spawn(move || Database::open(directory, AccessMode::Write)?.checkpoint_wal(Duration::ZERO));
            Trainer::new(&TrainingConfig::from_settings(settings), &timer).fit_owned(dataset)
        })?;
        trim_heap();
        let mut commit = state.commit;
        if *settings != state.settings {
            commit = database.run_transaction(|| LoadRepository::new(database).record_settings_change(settings))?;
        }
        let watermark =
            Watermark { commit, last: last_ids, trained_sequence: commit.sequence, trained_at: get_current_time() };
        let layer = Layer { watermark, model };
        match ModelPublisher::new(directory, &timer).publish_generation(&layer) {
            Err(cause) if commit != state.commit => return Err(Error::ModelBehind(Box::new(cause))),
            result => result?,
        };
        self.commit_change(Operation::Train, |_| Ok(TrainSummary::new(&layer.model, timer.into_phase_seconds())))
    }

    /// Computes the patch that takes `base` to `goal`. An erasure-only patch keeps the watermark, which is safe
    /// because applying a deletion is idempotent.
    fn compute_patch(&self, state: &StoreState, base: &Layer, goal: SyncGoal) -> Result<(Layer, UserItemPair<u64>)> {
        self.progress.phase("update", 0);
        let (datasets, mut watermark) = (DatasetRepository::new(&self.database), base.watermark);
        let changes = if goal == SyncGoal::ErasuresOnly {
            datasets.load_deletions(state, &watermark)?
        } else {
            let mut changes = datasets.load_changes(state, &watermark, &*self.progress)?;
            // An entry that was added and undone since `base` needs no rows.
            let catalog = &changes.added.catalog_items;
            changes.updated_catalog_items.retain(|&item| {
                item <= watermark.last.item || catalog.binary_search_by_key(&item, |entry| entry.item).is_ok()
            });
            watermark.commit = state.commit;
            watermark.last = watermark.last.max_per_kind(changes.added.last_ids);
            changes
        };
        let (model, solved_rows) = Updater::new(&base.model).compute_patch(&changes)?;
        Ok((Layer { watermark, model }, solved_rows))
    }

    /// Step 4. Returns the serving model.
    fn finish_sync(&self) -> Result<Option<Layer>> {
        let (database, state) = (&self.database, self.read_state()?);
        let serving = self.model_publisher().remove_unpublished_files()?;
        // The log keeps every change after the base layer, since an undo may revert the model to the base layer.
        if let Some(ServingModel { base, merged, .. }) = &serving {
            CommitLogRepository::new(database).prune_log(base.watermark.commit)?;
            if base.watermark.commit == state.commit {
                StateRepository::new(database).free_ids_above(merged.watermark.last)?;
            }
        }
        if state.needs_scrub {
            self.progress.phase("scrub", 0);
            database.vacuum_database()?;
        }
        // This must be the last write: until it commits, a repeated `undo` resumes and does not revert another load.
        if state.needs_scrub || state.undone_sequence.is_some() {
            let requires_training = serving.as_ref().is_some_and(|ServingModel { merged, .. }| {
                merged.watermark.trained_sequence < state.commit.sequence
                    && is_training_required(&state, &merged.watermark)
            });
            let train_from = if requires_training { state.commit.sequence } else { state.train_from };
            StateRepository::new(database).finish_erasure(train_from)?;
        }
        Ok(serving.map(|serving| serving.merged))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // The write transaction blocks a concurrent `hide` between the emptiness check and the removal.
        if let Some(created_paths) = self.created_paths
            && let Ok(_transaction) = self.database.begin_write()
            && matches!(StatisticsRepository::new(&self.database).is_store_unused(), Ok(true))
        {
            let _ = self.directory.remove_empty_store(created_paths);
        }
    }
}
