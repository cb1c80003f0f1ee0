//! The `commits` and `changes` tables: the log from which the model syncs with SQLite.
//!
//! New reviews and events are not logged, because their ids are above the model's watermark.

use serde::{Deserialize, Serialize};

use super::{database::Database, word_index::WordIndexRepository};
use crate::{
    Result,
    id::{ItemId, ReviewId, UserId},
};

/// Identifies a transaction that the model must apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub sequence: i64,
    /// A random number that distinguishes commits with the same `sequence` in another store or before a restore.
    pub stamp: i64,
}

#[derive(Clone, Copy)]
pub struct CommitLogRepository<'a> {
    database: &'a Database,
}

impl<'a> CommitLogRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    pub fn has_commit(&self, Commit { sequence, stamp }: Commit) -> Result<bool> {
        self.database.query_exists("SELECT 1 FROM commits WHERE sequence = ? AND stamp = ?", [sequence, stamp])
    }

    /// Logs, for the next commit, that `review` changed. With `None`, the catalogue entry of `item` changed.
    pub fn log_change(&self, review: Option<ReviewId>, user: Option<UserId>, item: ItemId) -> Result<()> {
        let insert =
            "INSERT INTO changes (sequence, review, user, item) SELECT max(sequence) + 1, ?, ?, ? FROM commits";
        self.database.execute_statement(insert, (review, user, item)).map(drop)
    }

    /// Returns the items whose catalogue entries changed after the commit `sequence`, sorted by id.
    pub fn list_updated_catalog_items(&self, sequence: i64) -> Result<Vec<ItemId>> {
        let query =
            "SELECT DISTINCT item FROM changes WHERE sequence > ? AND ifnull(review, event) IS NULL ORDER BY item";
        self.database.query_column(query, [sequence])
    }

    /// Appends the open transaction to the log, and reindexes the catalogue entries that it changed. Call it after the
    /// last [`Self::log_change`].
    pub fn append_commit(&self) -> Result<Commit> {
        let connection = &self.database.connection;
        let last_sequence = connection.query_row("SELECT max(sequence) FROM commits", [], |row| row.get(0))?;
        WordIndexRepository::new(self.database).reindex_items(self.list_updated_catalog_items(last_sequence)?)?;
        let insert = "INSERT INTO commits SELECT max(sequence) + 1, random() FROM commits RETURNING sequence, stamp";
        Ok(connection.query_row(insert, [], |row| Ok(Commit { sequence: row.get(0)?, stamp: row.get(1)? }))?)
    }

    /// Deletes, in a new transaction, the log entries that a base layer at `base` already contains.
    pub fn prune_log(&self, base: Commit) -> Result<()> {
        let database = self.database;
        if database.query_exists("SELECT 1 FROM commits WHERE sequence < ?", [base.sequence])? {
            database.run_transaction(|| {
                database.execute_statement("DELETE FROM changes WHERE sequence <= ?", [base.sequence])?;
                database.execute_statement("DELETE FROM commits WHERE sequence < ?", [base.sequence])
            })?;
        }
        Ok(())
    }
}
