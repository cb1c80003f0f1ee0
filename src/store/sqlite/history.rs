//! The `history` table: one row of counts or metrics for each run.

use rusqlite::{OptionalExtension, Row};
use serde::Serialize;
use strum::{Display, EnumString, VariantArray};

use super::database::{Database, from_json, parse_column, to_json};
use crate::{Result, time::get_current_time};

/// A kind of run that a store's history records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, VariantArray)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is the method of the same name")]
pub enum Operation {
    Ingest,
    Train,
    Evaluate,
    Catalog,
    Remove,
    Undo,
    Forget,
}

/// One run in a store's history.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
pub struct HistoryEntry {
    /// Unix seconds.
    pub time: i64,
    /// The operation that ran.
    pub kind: Operation,
    /// The counts or metrics that it reported.
    pub details: serde_json::Value,
}

#[derive(Clone, Copy)]
pub struct HistoryRepository<'a> {
    database: &'a Database,
}

impl<'a> HistoryRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    pub fn record_run(&self, kind: Operation, details: &impl Serialize) -> Result<()> {
        let row = (get_current_time(), kind.to_string(), to_json(details)?);
        self.database.execute_statement("INSERT INTO history VALUES (NULL, ?, ?, ?)", row).map(drop)
    }

    /// Returns every run, oldest first.
    pub fn list_runs(&self) -> Result<Vec<HistoryEntry>> {
        self.database.query_rows("SELECT time, kind, details FROM history ORDER BY id", [], decode_entry)
    }

    pub fn find_last_run(&self, kind: Operation) -> Result<Option<HistoryEntry>> {
        let query = "SELECT time, kind, details FROM history WHERE kind = ? ORDER BY id DESC LIMIT 1";
        Ok(self.database.connection.query_row(query, [kind.to_string()], decode_entry).optional()?)
    }
}

fn decode_entry(row: &Row<'_>) -> rusqlite::Result<HistoryEntry> {
    Ok(HistoryEntry { time: row.get(0)?, kind: parse_column(row, 1)?, details: from_json(row, 2)? })
}
