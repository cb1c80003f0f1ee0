//! The read-only checks before a sync: its plan, and whether it fits in memory. They need no writer lock, so a dry run
//! shares them with the real run.

use super::plan::{ModelState, SyncGoal, SyncPlan, plan_sync};
use crate::{
    Error, Result,
    model::estimate_rewrite_bytes,
    store::{
        directory::StoreDirectory,
        memory::{require_memory, require_memory_to_train},
        segments::{Layer, ServingModel, VerifyLevel, skip_if_damaged},
        sqlite::{CommitLogRepository, Database, EventRepository, StatisticsRepository, StoreState},
    },
};

/// Any writer applies a backlog of up to this many reviews and events, since that is fast.
const MAX_INLINE_BACKLOG_ROWS: u64 = 10_000;

/// A sync of the serving model to [`SyncGoal::Current`] that has not started.
pub struct SyncPreflight<'a> {
    database: &'a Database,
    state: &'a StoreState,
    /// `None` if there is no readable serving model.
    layer: Option<Layer>,
    plan: SyncPlan,
    /// The size of the model that the pending erasures must rewrite, or 0 if they rewrite none.
    rewritten_bytes: u64,
}

impl<'a> SyncPreflight<'a> {
    pub fn new(directory: &StoreDirectory, database: &'a Database, state: &'a StoreState) -> Result<Self> {
        let serving = skip_if_damaged(ServingModel::open(directory, VerifyLevel::Headers), drop)?;
        let model_state = serving.as_ref().map(|serving| read_model_state(database, &serving.merged)).transpose()?;
        let rewritten_bytes = match (plan_sync(state, model_state, SyncGoal::ErasuresOnly), &serving) {
            // An undo drops the newest patches. Compaction keeps the others small.
            (SyncPlan::Rewrite { before_sequence: Some(_) }, Some(serving)) => serving.head.files[0].bytes,
            (SyncPlan::Rewrite { .. }, Some(serving)) => serving.head.sum_file_bytes(),
            _ => 0,
        };
        let (layer, plan) = (serving.map(|serving| serving.merged), plan_sync(state, model_state, SyncGoal::Current));
        Ok(Self { database, state, layer, plan, rewritten_bytes })
    }

    pub fn requires_training(&self) -> bool {
        self.plan == SyncPlan::Train
    }

    /// Fails if the sync would exceed a known memory limit.
    pub fn require_memory(&self) -> Result<()> {
        let Self { database, state, .. } = *self;
        match (self.plan, &self.layer) {
            (SyncPlan::Keep, _) => Ok(()),
            (SyncPlan::Train, _) | (_, None) => require_memory_to_train(database, &state.settings),
            (_, Some(layer)) => {
                let statistics = StatisticsRepository::new(database);
                let catalog_bytes = statistics.measure_catalog_for_update(layer)?.estimate_update_bytes();
                let row_bytes = statistics.measure_update_workload(layer)?.estimate_update_bytes(&state.settings);
                require_memory((row_bytes + catalog_bytes).max(estimate_rewrite_bytes(self.rewritten_bytes)))
            }
        }
    }

    /// Fails if neither the whole sync nor its erasures alone fit in memory.
    pub fn require_memory_to_erase(&self) -> Result<()> {
        match require_memory(estimate_rewrite_bytes(self.rewritten_bytes)) {
            Err(error) if self.find_deferral_reason()?.is_some() => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns why an operation that adds no rows must leave the sync to a later writer, or `None` if it can run it.
    pub fn find_deferral_reason(&self) -> Result<Option<String>> {
        match self.require_memory() {
            Err(error @ Error::NotEnoughMemory { .. }) => return Ok(Some(error.to_string())),
            result => result?,
        }
        let synced_ids = self.layer.as_ref().map(|layer| layer.watermark.last).unwrap_or_default();
        let backlog = self.database.query_count("SELECT count(*) FROM reviews WHERE id > ?", [synced_ids.review])?
            + EventRepository::new(self.database).count_events_after(synced_ids.event)?;
        Ok((backlog > MAX_INLINE_BACKLOG_ROWS)
            .then(|| format!("its backlog of {backlog} rows exceeds {MAX_INLINE_BACKLOG_ROWS}")))
    }
}

/// `needs_compaction` is false, because it depends on sled, which only the lock holder may open.
pub fn read_model_state(database: &Database, Layer { watermark, model }: &Layer) -> Result<ModelState> {
    Ok(ModelState {
        watermark: *watermark,
        is_in_log: CommitLogRepository::new(database).has_commit(watermark.commit)?,
        has_unknown_signals: model.meta.has_unknown_signals(),
        is_stale: model.meta.find_retrain_reason().is_some(),
        needs_compaction: false,
    })
}
