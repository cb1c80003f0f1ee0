//! The last step of `forget`: truncating the write-ahead log, which removes the old versions of database pages.
//!
//! SQLite cannot do that while a reader has an older snapshot, and a paused export keeps one indefinitely. So this step
//! needs no writer lock, and every write attempts it.

use std::{collections::BTreeSet, thread, time::Duration};

use super::{
    directory::StoreDirectory,
    sqlite::{AccessMode, Database, StateRepository},
};
use crate::{Error, Progress, Result, error::check_not_stopped};

/// A checkpoint holds SQLite's write lock while it waits, so each attempt is short, and other writes run in between.
pub const CHECKPOINT_TIMEOUT: Duration = Duration::from_millis(50);
const RETRY_INTERVAL: Duration = Duration::from_millis(150);
/// A wait is reported after this many attempts, about 2 s. Ordinary queries end sooner.
const SILENT_ATTEMPT_COUNT: u32 = 10;

/// Truncates the WAL, which completes a pending purge. Returns `false` if it is still in use after `timeout`.
pub fn try_finish_purge(database: &Database, timeout: Duration) -> Result<bool> {
    // Read first, so that the checkpoint covers the erasure that this state describes.
    let state = StateRepository::new(database).read_state();
    if !database.checkpoint_wal(timeout)? {
        return Ok(false);
    }
    // After a failed migration the state is unreadable, but the checkpoint is still due.
    let state = state?;
    if state.needs_wal_truncation {
        StateRepository::new(database).finish_purge(state.commit)?;
        database.checkpoint_wal(timeout)?;
    }
    Ok(true)
}

/// Retries [`try_finish_purge`] until it succeeds. Unless `may_wait` is set, fails with [`Error::PurgePending`] instead
/// of reporting a wait.
pub fn wait_for_purge(directory: &StoreDirectory, may_wait: bool, progress: &dyn Progress) -> Result<()> {
    let database = Database::open(directory, AccessMode::Write)?;
    let mut attempt_count = 0;
    while StateRepository::new(&database).read_state()?.has_pending_purge()
        && !try_finish_purge(&database, CHECKPOINT_TIMEOUT)?
    {
        attempt_count += 1;
        if attempt_count == SILENT_ATTEMPT_COUNT {
            let pending = Error::PurgePending { reader_process_ids: list_reader_process_ids(directory) };
            if !may_wait {
                return Err(pending);
            }
            progress.notice(&format!("waiting: {pending}"));
            progress.phase("wait for readers", 0);
        }
        check_not_stopped(progress).inspect_err(|_| {
            progress.warning(&Error::PurgePending { reader_process_ids: Vec::new() }.to_string());
        })?;
        thread::sleep(RETRY_INTERVAL);
    }
    Ok(())
}

/// Returns the processes that have a read transaction open, according to `/proc/locks`. Empty if that is unavailable.
fn list_reader_process_ids(directory: &StoreDirectory) -> Vec<u32> {
    /// The bytes of the WAL index file that SQLite's readers lock.
    const READ_LOCK_OFFSETS: std::ops::RangeInclusive<u64> = 123..=127;
    let Some(inode) = directory.read_wal_index_inode() else { return Vec::new() };
    let parse_reader = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        let [_, "POSIX", _, "READ", process_id, file_id, start_offset, _] = fields[..] else { return None };
        let is_reader =
            file_id.ends_with(&format!(":{inode}")) && READ_LOCK_OFFSETS.contains(&start_offset.parse().ok()?);
        process_id.parse().ok().filter(|_| is_reader)
    };
    let locks = std::fs::read_to_string("/proc/locks").unwrap_or_default();
    BTreeSet::from_iter(locks.lines().filter_map(parse_reader)).into_iter().collect()
}
