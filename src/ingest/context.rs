//! The read-only parameters of one ingest.

use rusqlite::Params;

use crate::{
    Result,
    id::LastIds,
    store::{Database, Removal, WriteMode},
};

/// The target of an ingest, and the state of the store when it began. No field changes during the ingest.
#[derive(Clone, Copy)]
pub struct LoadContext<'a> {
    pub database: &'a Database,
    pub mode: WriteMode,
    /// Set if the input is a full export (`--replace`).
    pub replace: Option<Removal>,
    /// The id of the row in `loads` that the ingest inserts if it changes anything.
    pub load_id: i64,
    /// The highest ids allocated before the ingest. Any higher id belongs to the ingest.
    pub initial_ids: LastIds,
    pub had_reviews: bool,
    pub had_events: bool,
    pub has_tombstones: bool,
}

impl LoadContext<'_> {
    pub fn is_dry_run(&self) -> bool {
        self.mode == WriteMode::DryRun
    }

    pub fn is_full_export(&self) -> bool {
        self.replace.is_some()
    }

    /// Executes `statement`, except in a dry run.
    pub fn execute_write(&self, statement: &str, params: impl Params) -> Result<()> {
        if !self.is_dry_run() {
            self.database.execute_statement(statement, params)?;
        }
        Ok(())
    }
}
