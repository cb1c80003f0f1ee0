//! Migrates a store of any released format to the current one. No other module depends on older formats.
//!
//! A migration runs under the writer lock, in two phases:
//!
//! 1. One transaction runs the schema scripts and [`BACKFILLS`]. If it fails, the store keeps its old format. If the
//!    model files need work, the same transaction inserts a row into `pending_migration`.
//! 2. A model that originates from format 1 or has merged users is retrained, a pending erasure is completed, and that
//!    row is deleted. This phase is idempotent: after a crash, the next command repeats it.
//!
//! Any other model that was trained in format 2 is not touched, and serves the same results.

mod email_users;
#[cfg(test)]
mod tests;

use std::{fs::File, io::Read, path::Path, sync::Arc, thread, time::Duration};

use serde::Serialize;

use self::email_users::merge_email_spellings;
use super::{
    commit::{IfLocked, IfMissing, Store, SyncGoal, WriterOptions, report_lock_wait},
    directory::{ModelFile, StoreDirectory},
    fault::fail_point,
    memory::require_memory_to_train,
    schema::CURRENT_FORMAT,
    segments::{ENVELOPE_MAGIC, VerifyLevel, map_layer},
    sqlite::{AccessMode, Database, WordIndexRepository},
};
use crate::{Error, Progress, Result, error::check_not_stopped, id::UserId, input::ids};

type Backfill = fn(&Database) -> Result<()>;

/// The steps that compute rows in Rust, each with the format that introduced it. They run after all schema scripts,
/// so they can use the current repositories.
const BACKFILLS: &[(u32, Backfill)] =
    &[(2, backfill_word_index), (3, backfill_canonical_names), (3, merge_email_spellings)];

/// How often a waiting [`migrate`] checks whether the lock is free or another process has finished the migration.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The result of [`migrate`]. The two formats are equal if the store was already current.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MigrationSummary {
    /// The store's format before the call.
    pub from_format: u32,
    /// The store's format now.
    pub to_format: u32,
}

/// Migrates the store at `path` to the current format. The first query or write does the same implicitly.
///
/// If the store is current, this takes no lock and needs no write permission. `options.if_missing` is ignored: a
/// missing store is [`Error::NoStore`]. After the migration, older releases reject the store.
pub fn migrate(path: impl AsRef<Path>, options: WriterOptions) -> Result<MigrationSummary> {
    let path = path.as_ref();
    let from_format = read_outdated_format(path)?.unwrap_or(CURRENT_FORMAT);
    let non_blocking = WriterOptions { if_missing: IfMissing::Fail, if_locked: IfLocked::Fail, ..options.clone() };
    let mut has_reported_wait = false;
    // The lock is not awaited: its holder may finish the migration and then keep the lock for a long ingest.
    while needs_migration(path)? {
        match open_store(path, non_blocking.clone()) {
            Err(Error::Locked { holder }) if options.if_locked == IfLocked::Wait => {
                if !std::mem::replace(&mut has_reported_wait, true) {
                    report_lock_wait(&holder, &*options.progress);
                }
                check_not_stopped(&*options.progress)?;
                thread::sleep(POLL_INTERVAL);
            }
            result => drop(result?),
        }
    }
    Ok(MigrationSummary { from_format, to_format: CURRENT_FORMAT })
}

/// Whether the next query or write on the store at `path` would migrate it. This writes nothing.
pub fn needs_migration(path: impl AsRef<Path>) -> Result<bool> {
    Ok(read_outdated_format(path.as_ref())?.is_some())
}

/// Takes the writer lock, and creates the schema or migrates the store if necessary.
pub fn open_store(path: &Path, options: WriterOptions) -> Result<Store> {
    let lock_and_migrate = || {
        let store = Store::acquire_lock(path, options)?;
        if store.database.is_new() {
            store.database.upgrade_schema(|| Ok(()))?;
        } else if find_outdated_format(&store.database)?.is_some() {
            store.run_operation("migrate", |store| {
                start_migration(store, has_obsolete_model(&store.directory))?;
                finish_migration(store)
            })?;
        }
        Ok(store)
    };
    lock_and_migrate().map_err(|cause| add_migration_context(path, cause))
}

/// Opens the database in the current format. Takes the writer lock only while it migrates the store.
pub fn open_database(directory: &StoreDirectory, access: AccessMode, progress: &Arc<dyn Progress>) -> Result<Database> {
    loop {
        let database = Database::open(directory, access)?;
        if find_outdated_format(&database)?.is_none() {
            return Ok(database);
        }
        drop(database);
        migrate(directory.root(), WriterOptions { progress: progress.clone(), ..WriterOptions::default() })?;
    }
}

/// Starts a read transaction in the current format without changing the store. For an older format, that is on a
/// temporary copy of the database.
pub fn open_for_dry_run(directory: &StoreDirectory) -> Result<Database> {
    loop {
        let mut database = Database::open(directory, AccessMode::Read)?;
        if database.format() < CURRENT_FORMAT {
            database = database.copy_to_temporary()?;
            database.upgrade_schema(|| run_backfills(&database))?;
        }
        if database.begin_read()? {
            return Ok(database);
        }
    }
}

/// Returns the format that the store must be migrated from, or `None` if it is current and no migration is pending.
pub fn find_outdated_format(database: &Database) -> Result<Option<u32>> {
    match database.format() {
        CURRENT_FORMAT => database.query_value("SELECT from_format FROM pending_migration", []),
        format => Ok(Some(format)),
    }
}

fn read_outdated_format(path: &Path) -> Result<Option<u32>> {
    find_outdated_format(&Database::open(&StoreDirectory::new(path), AccessMode::Read)?)
}

/// Whether a serving file originates from format 1. A release of format 2 appended patches to such a model, or
/// converted it during a compaction, until its next training.
pub fn has_obsolete_model(directory: &StoreDirectory) -> bool {
    let is_obsolete = |file: ModelFile| {
        let ModelFile::Layer(layer_id) = file else { return false };
        match map_layer(directory, layer_id, VerifyLevel::Headers) {
            // Format 1 had no upper bound on user ids, so a converted watermark has the maximum.
            Ok(layer) => layer.watermark.last.user == UserId(u32::MAX),
            Err(_) => {
                let mut prefix = [0; ENVELOPE_MAGIC.len() + 1];
                let result =
                    File::open(directory.model_file_path(file)).and_then(|mut file| file.read_exact(&mut prefix));
                result.is_ok() && prefix.strip_prefix(ENVELOPE_MAGIC) == Some(&[1])
            }
        }
    };
    directory.list_model_files().is_ok_and(|files| files.into_iter().any(is_obsolete))
}

/// Phase 1. Does nothing if the store is current.
pub fn start_migration(store: &Store, has_obsolete_model: bool) -> Result<()> {
    let database = &store.database;
    let Some(from_format) = find_outdated_format(database)? else { return Ok(()) };
    let path = store.directory.root().display();
    store
        .progress
        .notice(&format!("migrating the store in {path} from format {from_format} to format {CURRENT_FORMAT}"));
    store.progress.phase("migrate", 0);
    if database.format() == CURRENT_FORMAT {
        return Ok(());
    }
    database.upgrade_schema(|| {
        let initial_commit = store.read_state()?.commit;
        run_backfills(database)?;
        let state = store.read_state()?;
        let has_merged_users = state.commit != initial_commit;
        let requires_training = has_obsolete_model || from_format == 1 || has_merged_users;
        if requires_training || state.needs_scrub {
            // Foreseeable failures of phase 2 roll back phase 1, so that the previous release can still use the store.
            fail_point("test write permission")?;
            store.directory.create_file(ModelFile::NewHead)?;
            if requires_training {
                require_memory_to_train(database, &state.settings)?;
            }
            database
                .execute_statement("INSERT INTO pending_migration VALUES (?, ?)", (from_format, requires_training))?;
        }
        Ok(())
    })
}

/// Phase 2. Does nothing if no migration is pending.
pub fn finish_migration(store: &Store) -> Result<()> {
    let database = &store.database;
    let Some(requires_training) = database.query_value("SELECT requires_training FROM pending_migration", [])? else {
        return Ok(());
    };
    let state = store.read_state()?;
    if requires_training {
        store.progress.notice("the migration retrains the model with the saved settings");
        match store.fit_and_publish(&state.settings) {
            // A retry would diverge again, and a pending migration would block `train` with other settings.
            Err(Error::Diverged) => {
                store.progress.warning("training diverged with the saved settings, so the store has no model");
                store.directory.remove_model_files(|file| file == ModelFile::Head)?;
            }
            result => drop(result?),
        }
        store.model_publisher().remove_unpublished_files()?;
    }
    // A sync would mark an interrupted undo as complete, and repeating that command would then revert a second load.
    // The repeated `undo`, or any other write, completes both it and the erasure.
    if state.undone_sequence.is_none() {
        store.sync_model(SyncGoal::ErasuresOnly)?;
    }
    database.run_transaction(|| database.execute_statement("DELETE FROM pending_migration", []).map(drop))
}

/// Wraps `cause` in [`Error::MigrationFailed`] if the store at `path` still needs a migration.
fn add_migration_context(path: &Path, cause: Error) -> Error {
    let cause = match cause {
        Error::ModelBehind(cause) => *cause,
        cause => cause,
    };
    if matches!(cause, Error::Locked { .. } | Error::Stopped) {
        return cause;
    }
    match read_outdated_format(path) {
        Ok(Some(from_format)) => Error::MigrationFailed {
            path: path.to_owned(),
            from_format,
            to_format: CURRENT_FORMAT,
            cause: cause.into(),
        },
        _ => cause,
    }
}

fn run_backfills(database: &Database) -> Result<()> {
    for (_, backfill) in BACKFILLS.iter().filter(|&&(format, _)| format > database.format()) {
        fail_point("run a backfill")?;
        backfill(database)?;
    }
    Ok(())
}

fn backfill_word_index(database: &Database) -> Result<()> {
    WordIndexRepository::new(database).index_catalog()
}

/// Format 1 stored ids as the source spelled them, so a store may have `7.0`, even in addition to `7`. The rows are
/// neither renamed nor merged, because exports and tombstones use the stored spelling.
fn backfill_canonical_names(database: &Database) -> Result<()> {
    for table in ["users", "items"] {
        let mut updates: Vec<(String, u32)> = Vec::new();
        let mut statement = database.connection.prepare(&format!("SELECT id, name FROM {table}"))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let name = row.get_ref(1)?.as_str()?;
            let canonical_name = ids::normalize_id(name);
            if canonical_name != name {
                updates.push((canonical_name.into_owned(), row.get(0)?));
            }
        }
        let update = format!("UPDATE {table} SET canonical_name = ? WHERE id = ?");
        updates.into_iter().try_for_each(|parameters| database.execute_statement(&update, parameters).map(drop))?;
    }
    Ok(())
}
