//! The `amendments` and `unpublished` tables: the changes of a load that create no review version and no event.

use super::database::Database;
use crate::Result;

/// A table whose rows have a source id in `name`, and an `updated_at`.
#[derive(Clone, Copy)]
pub enum AmendedTable {
    Reviews,
    Events,
}

impl AmendedTable {
    fn name(self) -> &'static str {
        match self {
            Self::Reviews => "reviews",
            Self::Events => "events",
        }
    }
}

#[derive(Clone, Copy)]
pub struct AmendmentRepository<'a> {
    database: &'a Database,
}

impl<'a> AmendmentRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Overwrites the source id and the update time of a row, where they are `Some`, until `load_id` is undone.
    pub fn amend_row(
        &self,
        table: AmendedTable,
        row_id: u32,
        (source_id, updated_at): (Option<&str>, Option<i64>),
        load_id: i64,
    ) -> Result<()> {
        let table = table.name();
        let insert =
            format!("INSERT OR IGNORE INTO amendments SELECT ?, ?, id, name, updated_at FROM {table} WHERE id = ?");
        self.database.execute_statement(&insert, (load_id, table, row_id))?;
        let update =
            format!("UPDATE {table} SET name = ifnull(?, name), updated_at = ifnull(?, updated_at) WHERE id = ?");
        self.database.execute_statement(&update, (source_id, updated_at, row_id)).map(drop)
    }

    pub fn has_unpublished_keys(&self) -> Result<bool> {
        self.database.query_exists("SELECT 1 FROM unpublished", [])
    }

    /// Returns the latest `updated_at` with which the review whose key has `hash` was unpublished.
    pub fn find_unpublished_time(&self, hash: [u8; 32]) -> Result<Option<i64>> {
        Ok(self.database.query_value("SELECT max(updated_at) FROM unpublished WHERE hash = ?", [hash])?.flatten())
    }

    pub fn insert_unpublished_key(&self, hash: [u8; 32], updated_at: i64, load_id: i64) -> Result<()> {
        self.database
            .execute_statement("INSERT INTO unpublished VALUES (?, ?, ?)", (hash, updated_at, load_id))
            .map(drop)
    }

    /// Reverts the changes of `load_id`. Call it after the events that the load withdrew are restored.
    pub fn revert_load(&self, load_id: i64) -> Result<()> {
        for table in [AmendedTable::Reviews, AmendedTable::Events].map(AmendedTable::name) {
            let update = format!(
                "UPDATE {table} SET name = old.name, updated_at = old.updated_at FROM amendments AS old
                 WHERE old.load = ? AND row_table = ? AND row_id = id"
            );
            self.database.execute_statement(&update, (load_id, table))?;
        }
        self.database.execute_statement("DELETE FROM amendments WHERE load = ?", [load_id])?;
        self.database.execute_statement("DELETE FROM unpublished WHERE load = ?", [load_id]).map(drop)
    }

    /// Deletes the earlier source ids of rows that have been erased.
    pub fn delete_orphans(&self) -> Result<()> {
        let delete = "DELETE FROM amendments WHERE iif(
            row_table = 'reviews', row_id NOT IN (SELECT id FROM reviews),
            row_id NOT IN (SELECT id FROM events) AND row_id NOT IN (SELECT id FROM withdrawn_events)
        )";
        self.database.execute_statement(delete, []).map(drop)
    }
}
