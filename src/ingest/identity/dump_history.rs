//! The `dumps` table: one record for each dump that has been ingested.

use std::ops::Range;

use crate::{
    Result,
    ingest::rows::review_content::FieldSet,
    input::FileKind,
    store::Database,
    time::{get_current_time, is_future_time},
};

/// An XXH3-128 hash. Digests are stored, so the way they are computed must not change.
pub type DumpDigest = [u8; 16];

pub struct DumpRecord {
    /// Covers the raw rows and the parsed rows. `None` if a migration created the record.
    pub digest: Option<DumpDigest>,
    /// Covers the parsed reviews without their users. `None` if all were by guests.
    pub userless_digest: Option<DumpDigest>,
    /// When it was ingested, in Unix seconds.
    pub time: i64,
    /// The id of the first review version or event that it could store.
    pub first_id: u32,
    pub missing_fields: FieldSet,
}

/// The dumps of one kind.
pub struct DumpHistory {
    kind: FileKind,
    /// Oldest first.
    records: Vec<DumpRecord>,
    saved_count: usize,
    /// The first id of the incoming dump.
    pub next_id: u32,
}

impl DumpHistory {
    pub fn load_records(database: &Database, kind: FileKind) -> Result<Self> {
        let query = "SELECT digest, bare_digest, time, ifnull(first_event, first_review), lacks_time, lacks_summary,
                     lacks_text FROM dumps WHERE (first_event NOT NULL) = ? ORDER BY id";
        let records = database.query_rows(query, [kind == FileKind::Events], |row| {
            Ok(DumpRecord {
                digest: row.get(0)?,
                userless_digest: row.get(1)?,
                time: row.get(2)?,
                first_id: row.get(3)?,
                missing_fields: FieldSet { time: row.get(4)?, summary: row.get(5)?, text: row.get(6)? },
            })
        })?;
        Ok(Self { kind, saved_count: records.len(), records, next_id: 0 })
    }

    /// Attaches the new records to the newest load. Undoing it deletes them, because the store may then no longer
    /// contain their rows.
    pub fn save_records(&self, database: &Database) -> Result<()> {
        let insert = "INSERT INTO dumps (
            load, digest, bare_digest, time, first_review, first_event, lacks_time, lacks_summary, lacks_text
        ) SELECT ifnull(max(id), 0), ?1, ?2, ?3, iif(?5, 0, ?4), iif(?5, ?4, NULL), ?6, ?7, ?8 FROM loads";
        for &DumpRecord { digest, userless_digest, time, first_id, missing_fields } in &self.records[self.saved_count..]
        {
            let (FieldSet { time: is_time_missing, summary, text }, is_events) =
                (missing_fields, self.kind == FileKind::Events);
            let params = (digest, userless_digest, time, first_id, is_events, is_time_missing, summary, text);
            database.execute_statement(insert, params)?;
        }
        Ok(())
    }

    pub fn push(&mut self, record: DumpRecord) {
        self.records.push(record);
    }

    /// Appends a record for rows that are copied from stored ones. Its digest matches no file.
    pub fn push_synthetic_record(&mut self, first_id: u32) {
        let missing_fields = self.records.last().map(|record| record.missing_fields).unwrap_or_default();
        let (digest, time) = (Some(DumpDigest::default()), get_current_time());
        self.push(DumpRecord { digest, userless_digest: None, time, first_id, missing_fields });
    }

    pub fn records(&self) -> &[DumpRecord] {
        &self.records
    }

    pub fn has_digest(&self, digest: DumpDigest) -> bool {
        self.records.iter().any(|record| record.digest == Some(digest))
    }

    /// Finds the earlier dump that stored the row `id`.
    pub fn find_record(&self, id: u32) -> Option<&DumpRecord> {
        self.records[..self.find_next_index(id)].last().filter(|_| id < self.next_id)
    }

    /// Whether the dump that stored the row `id` has no digest to be recognized by.
    pub fn has_no_digest(&self, id: u32) -> bool {
        self.find_record(id).is_some_and(|record| record.digest.is_none())
    }

    /// Returns the ids of the dump that stored the row `id`.
    pub fn get_id_range(&self, id: u32) -> Range<u32> {
        let (earlier, later) = self.records.split_at(self.find_next_index(id));
        earlier.last().map_or(1, |record| record.first_id)..later.first().map_or(self.next_id, |record| record.first_id)
    }

    /// Whether `time` was in the future when the row `id` was ingested. Such a time is a typing error, and must not
    /// make its correction look outdated.
    pub fn is_mistyped_time(&self, id: u32, time: Option<i64>) -> bool {
        let get_ingest_time = || self.find_record(id).map_or_else(get_current_time, |record| record.time);
        time.is_some_and(|time| is_future_time(time, get_ingest_time()))
    }

    fn find_next_index(&self, id: u32) -> usize {
        self.records.partition_point(|record| record.first_id <= id)
    }
}
