//! Recognizes a resent dump whose record has no digest, by the versions that it stored.
//!
//! A migration creates such a record for each ingest that saved no digest. A digest cannot be computed later, because
//! the store has neither the duplicate rows nor the file boundaries. A dump matches such a record if it contains the
//! versions that the ingest stored, and otherwise only versions that were current at the time.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::dump_history::DumpHistory;
use crate::{
    Result, Review,
    id::{ItemId, ReviewId, UserId},
    ingest::{context::LoadContext, rows::review_content::ReviewContent},
    store::{NameRepository, compute_review_fingerprint},
};

/// Fewer consecutive versions could equal one file of a multi-file ingest by chance.
const MIN_FILE_ROWS: usize = 10;

/// The `user`, `item` and `fingerprint` columns of a version.
type VersionKey = (Option<UserId>, ItemId, i64);

#[derive(Default)]
pub struct VersionMatcher {
    row_keys: Vec<VersionKey>,
}

impl VersionMatcher {
    pub fn record_row(
        &mut self,
        context: &LoadContext<'_>,
        history: &DumpHistory,
        review: &Review,
        content: &ReviewContent,
    ) -> Result<()> {
        // Records without a digest precede all others. Their ingests stored a guest placeholder as a user.
        if history.records().first().is_some_and(|record| record.digest.is_none()) {
            let user = NameRepository::new(context.database).find_optional_id(review.user.as_deref())?;
            self.row_keys.push((user, content.item, compute_review_fingerprint(review)));
        }
        Ok(())
    }

    pub fn is_resent_dump(&self, context: &LoadContext<'_>, history: &DumpHistory) -> Result<bool> {
        let Some(versions) = self.find_versions(context, history)? else { return Ok(false) };
        let Some(&newest) = versions.last() else { return Ok(false) };
        let ids = history.get_id_range(newest.0);
        let load_range = ReviewId(ids.start)..ReviewId(ids.end);
        let load_versions = Vec::from_iter(versions.range(load_range.clone()).copied());
        let fills_range = |start: ReviewId, end: ReviewId| -> Result<bool> {
            let query = "SELECT count(*) FROM reviews WHERE id >= ? AND id < ?";
            Ok(context.database.query_count(query, (start, end))? == load_versions.len() as u64)
        };
        // Each file of a multi-file ingest stored a contiguous range of versions.
        let is_one_file =
            load_versions.len() >= MIN_FILE_ROWS && fills_range(load_versions[0], ReviewId(newest.0 + 1))?;
        if !is_one_file && !fills_range(load_range.start, load_range.end)? {
            return Ok(false);
        }
        let query = "SELECT successor FROM superseded WHERE review = ? AND successor > review AND successor < ?";
        for version in versions.range(..load_range.start) {
            // A version that was already superseded then, sent without its successor, is a revert.
            let successor: Option<ReviewId> = context.database.query_value(query, (version, load_range.end))?;
            if successor.is_some_and(|successor| !versions.contains(&successor)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the stored version of each row, or `None` if some row has none in a dump without a digest.
    fn find_versions(&self, context: &LoadContext<'_>, history: &DumpHistory) -> Result<Option<BTreeSet<ReviewId>>> {
        let query =
            "SELECT id FROM reviews WHERE user IS ? AND item = ? AND fingerprint = ? ORDER BY id LIMIT 1 OFFSET ?";
        let has_no_digest =
            |&version: &ReviewId| version <= context.initial_ids.review && history.has_no_digest(version.0);
        let (mut versions, mut occurrences) = (BTreeSet::new(), HashMap::<VersionKey, u32>::default());
        // New rows are usually at one end of a dump, so testing the last row first exits early.
        let Some((last_key, other_keys)) = self.row_keys.split_last() else { return Ok(None) };
        for &(user, item, fingerprint) in [last_key].into_iter().chain(other_keys) {
            // Equal guest rows of one dump were stored as separate versions.
            let offset = match user {
                Some(_) => 0,
                None => *occurrences.entry((user, item, fingerprint)).and_modify(|count| *count += 1).or_default(),
            };
            match context.database.query_value(query, (user, item, fingerprint, offset))?.filter(has_no_digest) {
                Some(version) => versions.insert(version),
                None => return Ok(None),
            };
        }
        Ok(Some(versions))
    }
}
