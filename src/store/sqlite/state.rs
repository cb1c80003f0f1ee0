//! The single row of the `state` table: id counters, settings and pending maintenance.

use super::{
    commit_log::Commit,
    database::{Database, from_json},
};
use crate::{Result, Scale, Settings, id::LastIds};

pub struct StoreState {
    /// The newest commit.
    pub commit: Commit,
    /// The highest allocated ids.
    pub last_ids: LastIds,
    /// A model trained before this sequence must be retrained.
    pub train_from: i64,
    /// The sequence of a load that `undo` reverted. It stays set until no model contains data from that load.
    pub undone_sequence: Option<i64>,
    /// Set by `forget` until the model files and the database have been rewritten without the erased data.
    pub needs_scrub: bool,
    /// Set from then until the WAL is truncated. The column `scrub` is 1 for the first step, and 2 for this one.
    pub needs_wal_truncation: bool,
    /// The salt of the tombstone hashes.
    pub salt: Vec<u8>,
    pub scale: Scale,
    pub settings: Settings,
}

impl StoreState {
    /// Whether a file may still contain data that `forget` erased.
    pub fn has_pending_purge(&self) -> bool {
        self.needs_scrub || self.needs_wal_truncation
    }
}

#[derive(Clone, Copy)]
pub struct StateRepository<'a> {
    database: &'a Database,
}

impl<'a> StateRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    pub fn read_state(&self) -> Result<StoreState> {
        let query = "SELECT newest.sequence, stamp, last_review, last_user, last_item, train_from, undone, scrub, salt,
            scale, settings, last_event FROM state, (SELECT * FROM commits ORDER BY sequence DESC LIMIT 1) AS newest";
        Ok(self.database.connection.prepare_cached(query)?.query_row([], |row| {
            Ok(StoreState {
                commit: Commit { sequence: row.get(0)?, stamp: row.get(1)? },
                last_ids: LastIds { review: row.get(2)?, user: row.get(3)?, item: row.get(4)?, event: row.get(11)? },
                train_from: row.get(5)?,
                undone_sequence: row.get(6)?,
                needs_scrub: row.get::<_, u8>(7)? == 1,
                needs_wal_truncation: row.get::<_, u8>(7)? == 2,
                salt: row.get(8)?,
                scale: from_json(row, 9)?,
                settings: from_json(row, 10)?,
            })
        })?)
    }

    /// Returns the highest existing user and item ids, and the highest review and event ids ever allocated.
    pub fn read_max_ids(&self) -> Result<LastIds> {
        let query =
            "SELECT last_review, (SELECT ifnull(max(id), 0) FROM users), (SELECT ifnull(max(id), 0) FROM items),
                     last_event FROM state";
        let (review, user, item, event) = self.database.connection.query_row(query, [], |row| row.try_into())?;
        Ok(LastIds { review, user, item, event })
    }

    /// Lowers the user and item id counters, in a new transaction, to the highest ids that SQLite or the model uses.
    /// Each unused id would cost a row in every model table.
    pub fn free_ids_above(&self, model_ids: LastIds) -> Result<()> {
        let (allocated_ids, used_ids) = (self.read_state()?.last_ids, self.read_max_ids()?.max_per_kind(model_ids));
        if used_ids.user < allocated_ids.user || used_ids.item < allocated_ids.item {
            self.database.run_transaction(|| {
                // Read again inside the transaction, because `hide` allocates item ids without the writer lock.
                let used_ids = self.read_max_ids()?.max_per_kind(model_ids);
                let update = "UPDATE state SET last_user = min(last_user, ?), last_item = min(last_item, ?)";
                self.database.execute_statement(update, (used_ids.user, used_ids.item))
            })?;
        }
        Ok(())
    }

    /// Sets [`StoreState::needs_scrub`].
    pub fn request_scrub(&self) -> Result<()> {
        self.database.execute_statement("UPDATE state SET scrub = 1", []).map(drop)
    }

    /// Clears [`StoreState::needs_wal_truncation`] in a new transaction, unless a commit has followed `last_commit`.
    pub fn finish_purge(&self, last_commit: Commit) -> Result<()> {
        let update = "UPDATE state SET scrub = 0 WHERE scrub = 2 AND (SELECT max(sequence) FROM commits) = ?";
        self.database.run_transaction(|| self.database.execute_statement(update, [last_commit.sequence])).map(drop)
    }

    /// Clears the pending work of `forget` and `undo`, except the WAL truncation, in a new transaction. `train_from`
    /// records any retraining that is still required.
    pub fn finish_erasure(&self, train_from: i64) -> Result<()> {
        let update = "UPDATE state SET scrub = iif(scrub = 0, 0, 2), undone = NULL, train_from = ?";
        self.database.run_transaction(|| self.database.execute_statement(update, [train_from])).map(drop)
    }
}
