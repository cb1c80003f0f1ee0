//! The `loads` table: the undo stack, with one row for each ingest or catalogue load that changed something, and
//! for each training that changed a setting.

use super::{
    commit_log::{Commit, CommitLogRepository},
    database::{Database, from_json, parse_column, to_json},
    history::Operation,
    state::{StateRepository, StoreState},
};
use crate::{
    Result, Settings,
    id::{EventId, ReviewId},
    time::get_current_time,
};

/// A row of `loads`, with the number of rows that an undo would affect.
pub struct LoadRecord {
    pub id: i64,
    pub kind: Operation,
    /// Unix seconds.
    pub time: i64,
    pub first_review: ReviewId,
    pub first_event: EventId,
    /// The current versions, events and catalogue entries that the load inserted.
    pub inserted_count: u32,
    /// The versions, events and catalogue entries that the load replaced or withdrew.
    pub replaced_count: u32,
    /// True for a catalogue load migrated from format 1, which did not record the entries that it replaced.
    pub is_irreversible: bool,
    /// The sequence of the load's commit.
    pub sequence: i64,
    /// The settings that are saved once the load is undone.
    pub settings_before: Settings,
}

#[derive(Clone, Copy)]
pub struct LoadRepository<'a> {
    database: &'a Database,
}

impl<'a> LoadRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    pub fn get_next_load_id(&self) -> Result<i64> {
        Ok(self.database.query_count("SELECT ifnull(max(id), 0) + 1 FROM loads", [])? as i64)
    }

    /// Records the open transaction as the next load, and appends it to the commit log.
    pub fn record_load(&self, kind: Operation, state_before: &StoreState, added_count: u64) -> Result<Commit> {
        let commit = CommitLogRepository::new(self.database).append_commit()?;
        let (id, time, last_ids) = (self.get_next_load_id()?, get_current_time(), state_before.last_ids);
        let row = (id, kind.to_string(), time, commit.sequence, last_ids.review, last_ids.event, added_count as i64);
        self.database.execute_statement("INSERT INTO loads VALUES (?, ?, ?, ?, ? + 1, ? + 1, ?, NULL, NULL)", row)?;
        Ok(commit)
    }

    /// Saves `settings` in the open transaction, as a load of kind `train` whose commit requires retraining.
    pub fn record_settings_change(&self, settings: &Settings) -> Result<Commit> {
        let database = self.database;
        let commit = self.record_load(Operation::Train, &StateRepository::new(database).read_state()?, 0)?;
        let update =
            "UPDATE loads SET settings_before = settings FROM state WHERE loads.id = (SELECT max(id) FROM loads)";
        database.execute_statement(update, [])?;
        let update = "UPDATE state SET settings = ?, train_from = ?";
        database.execute_statement(update, (to_json(settings)?, commit.sequence))?;
        Ok(commit)
    }

    /// Counts the events of `load` that replaced an older event of the same item and order.
    pub fn count_event_updates(&self, load: &LoadRecord) -> Result<u64> {
        let query = "SELECT ifnull(sum(update_count), 0) FROM (
            SELECT min(sum(is_new), sum(NOT is_new)) AS update_count FROM (
                SELECT item, basket, 0 AS is_new FROM withdrawn_events WHERE load = ?1 AND id < ?2
                UNION ALL SELECT item, basket, 1 FROM events
                WHERE id >= ?2 AND EXISTS (SELECT 1 FROM withdrawn_events WHERE load = ?1)
            ) GROUP BY item, basket
        )";
        self.database.query_count(query, (load.id, load.first_event))
    }

    /// Returns the time of the newest ingest that added a review or an event.
    pub fn find_last_addition_time(&self) -> Result<Option<i64>> {
        let query = "SELECT time FROM loads WHERE kind = 'ingest' AND added > 0 ORDER BY id DESC LIMIT 1";
        self.database.query_value(query, [])
    }

    pub fn find_last_load(&self) -> Result<Option<LoadRecord>> {
        let query = "SELECT id, kind, time, first_review, first_event,
                (SELECT count(*) FROM standing WHERE standing.id >= first_review)
                    + (SELECT count(*) FROM catalog_before WHERE load = loads.id AND NOT existed)
                    + (SELECT count(*) FROM events WHERE events.id >= first_event),
                (SELECT count(*) FROM superseded WHERE load = loads.id AND review < first_review)
                    + (SELECT count(*) FROM catalog_before WHERE load = loads.id AND existed)
                    + (SELECT count(*) FROM withdrawn_events AS event WHERE load = loads.id AND event.id < first_event),
                id IN (SELECT load FROM irreversible_loads),
                sequence, ifnull(settings_before, (SELECT settings FROM state))
            FROM loads ORDER BY id DESC LIMIT 1";
        let mut loads = self.database.query_rows(query, [], |row| {
            Ok(LoadRecord {
                id: row.get(0)?,
                kind: parse_column(row, 1)?,
                time: row.get(2)?,
                first_review: row.get(3)?,
                first_event: row.get(4)?,
                inserted_count: row.get(5)?,
                replaced_count: row.get(6)?,
                is_irreversible: row.get(7)?,
                sequence: row.get(8)?,
                settings_before: from_json(row, 9)?,
            })
        })?;
        Ok(loads.pop())
    }

    /// The last step of an undo. Marks the load as undone in `state`, restores the scale and settings that it changed,
    /// and deletes it with its undo entries, dump records, layouts and user declarations.
    pub fn delete_load(&self, load_id: i64) -> Result<()> {
        self.database.execute_statement(
            "UPDATE state SET undone = sequence, scale = ifnull(scale_before, scale),
                settings = ifnull(settings_before, settings) FROM loads WHERE loads.id = ?",
            [load_id],
        )?;
        for table in ["catalog_before", "dumps", "layouts", "declared_users"] {
            self.database.execute_statement(&format!("DELETE FROM {table} WHERE load = ?"), [load_id])?;
        }
        self.database.execute_statement("DELETE FROM loads WHERE id = ?", [load_id]).map(drop)
    }
}
