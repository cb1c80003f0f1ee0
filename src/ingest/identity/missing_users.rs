//! Detects a dump whose user column is empty by mistake, which would insert users' reviews again as guest reviews.

use foldhash::{HashMap, HashSet};

use super::{dump_history::DumpHistory, incoming_dump::IncomingDump, overlap::Specificity};
use crate::{Error, Result, id::ItemId, ingest::context::LoadContext};

/// With users ignored, a dump of fewer rows could equal another by chance.
const MIN_EQUAL_DUMP_ROWS: usize = 3;

/// The time and the specificity of the rows that a dump without users inserts, by item and fingerprint.
pub type UserlessRows = HashMap<(ItemId, i64), (Option<i64>, Specificity)>;

/// Fails with [`Error::LostUsers`] if `dump` is an earlier one without its users, or if a distinctive row, or most of
/// 2 or more `rows`, equal reviews that are stored with a user.
pub fn check_missing_users(
    context: &LoadContext<'_>,
    history: &DumpHistory,
    dump: &IncomingDump,
    rows: &UserlessRows,
) -> Result<()> {
    let digest = Some(dump.compute_userless_digest());
    if dump.row_count >= MIN_EQUAL_DUMP_ROWS && history.records().iter().any(|record| record.userless_digest == digest)
    {
        return Err(Error::LostUsers { repeats: dump.row_count as u64 });
    }
    let rows = HashMap::from_iter(rows.iter().filter(|(_, (_, specificity))| *specificity > Specificity::Generic));
    let mut matches = HashSet::default();
    // Dated rows use `reviews_by_time`. Only undated ones require a scan of `reviews_by_pair`.
    for time in HashSet::from_iter(rows.values().map(|(time, _)| *time)) {
        let condition = if time.is_some() { "time = ?2 AND +user NOT NULL" } else { "?2 IS NULL AND user >= 0" };
        let query = format!("SELECT item, fingerprint FROM standing WHERE +id <= ?1 AND {condition}");
        let mut statement = context.database.connection.prepare_cached(&query)?;
        for key in statement.query_map((context.initial_ids.review, time), |row| row.try_into())? {
            matches.extend(Some(key?).filter(|key: &(ItemId, i64)| rows.contains_key(&key)));
        }
    }
    let has_distinctive_match = matches.iter().any(|key| rows[&key].1 == Specificity::Distinctive);
    if has_distinctive_match || (matches.len() >= 2 && 2 * matches.len() > rows.len()) {
        return Err(Error::LostUsers { repeats: matches.len() as u64 });
    }
    Ok(())
}
