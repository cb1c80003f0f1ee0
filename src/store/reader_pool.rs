//! Shares connections and memory maps between queries, and gives each query a consistent snapshot of the store.

use std::{
    ops::Deref,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{
    directory::{FileIdentity, StoreDirectory},
    migrate::{find_outdated_format, open_database},
    segments::{ServingHead, ServingModel, VerifyLevel, Watermark, make_unknown_commit_error},
    sqlite::{AccessMode, CommitLogRepository, Database, StateRepository},
};
use crate::{Error, Progress, Result, model::Model};

/// The state that all clones of a reader share.
pub struct ReaderPool {
    pub directory: StoreDirectory,
    /// Reports a migration that a query triggers.
    progress: Arc<dyn Progress>,
    idle_connections: Mutex<Vec<PooledConnection>>,
    /// Includes the identity of the database file, since a copy of the store has the same head.
    cached_model: Mutex<Option<(Arc<ServingModel>, Option<FileIdentity>)>>,
    /// SQLite's `data_version` is comparable only within one connection, so this one is dedicated to it and has an id.
    version_connection: Mutex<Option<(PooledConnection, u64)>>,
}

/// An opaque token that changes whenever the data that queries read changes. It may also change at other times.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    connection_id: u64,
    data_version: u64,
    head: ServingHead,
}

struct PooledConnection {
    database: Database,
    file_identity: Option<FileIdentity>,
}

/// A pooled connection in a read transaction. It does not block writers.
pub struct DatabaseLease<'a> {
    pool: &'a ReaderPool,
    /// `None` only during `drop`.
    connection: Option<PooledConnection>,
}

/// A model, and a database snapshot that was taken while that model was published.
pub struct Snapshot<'a> {
    pub database: DatabaseLease<'a>,
    serving: Arc<ServingModel>,
}

impl ReaderPool {
    /// Never writes to the store. If it has an older format, the first query migrates it.
    pub fn open_with_progress(directory: StoreDirectory, progress: Arc<dyn Progress>) -> Result<Self> {
        let pool = Self {
            directory,
            progress,
            idle_connections: Mutex::default(),
            cached_model: Mutex::default(),
            version_connection: Mutex::default(),
        };
        let connection = pool.open_connection_with(|| Database::open(&pool.directory, AccessMode::Read))?;
        if find_outdated_format(&connection.database)?.is_none() {
            lock_ignoring_poison(&pool.idle_connections).push(connection);
        }
        Ok(pool)
    }

    /// Leases a connection to the database that is at the path now, even if it was replaced since the last query.
    pub fn lease_database(&self) -> Result<DatabaseLease<'_>> {
        loop {
            let file_identity = self.directory.read_database_identity();
            let idle_connection = {
                let mut idle_connections = lock_ignoring_poison(&self.idle_connections);
                idle_connections.retain(|connection| connection.file_identity == file_identity);
                idle_connections.pop()
            };
            let connection = idle_connection.map_or_else(|| self.open_connection(), Ok)?;
            if connection.database.begin_read()? {
                return Ok(DatabaseLease { pool: self, connection: Some(connection) });
            }
        }
    }

    pub fn take_snapshot(&self) -> Result<Snapshot<'_>> {
        let mut cached_model = lock_ignoring_poison(&self.cached_model).clone().map(|(serving, _)| serving);
        loop {
            let serving = match cached_model.take() {
                Some(serving) => {
                    // A second query suggests a long-lived reader, for which the key indexes pay off.
                    serving.merged.model.tables().build_key_indexes();
                    serving
                }
                None => self.reload_model()?,
            };
            let database = self.lease_database()?;
            // The model was published both before and after the read transaction began, so the two are consistent.
            if serving.is_current(&self.directory) {
                if !CommitLogRepository::new(&database).has_commit(serving.merged.watermark.commit)? {
                    return Err(make_unknown_commit_error("the serving model"));
                }
                return Ok(Snapshot { database, serving });
            }
        }
    }

    fn reload_model(&self) -> Result<Arc<ServingModel>> {
        // The outdated model is released even if no other can be opened.
        lock_ignoring_poison(&self.cached_model).take();
        let file_identity = self.directory.read_database_identity();
        let serving = Arc::new(self.read_model_files(|| ServingModel::open(&self.directory, VerifyLevel::Headers))?);
        *lock_ignoring_poison(&self.cached_model) = Some((serving.clone(), file_identity));
        Ok(serving)
    }

    /// The model files of an older format may read as damaged, so on damage `read` is retried after a lease, which
    /// migrates the store if necessary.
    fn read_model_files<T>(&self, read: impl Fn() -> Result<T>) -> Result<T> {
        match read() {
            Err(Error::Damaged(_)) => {
                drop(self.lease_database()?);
                read()
            }
            result => result,
        }
    }

    pub fn read_version(&self) -> Result<Version> {
        static NEXT_CONNECTION_ID: AtomicU64 = AtomicU64::new(0);
        let file_identity = self.directory.read_database_identity();
        let head = self.read_model_files(|| ServingHead::read(&self.directory))?;
        let mut slot = lock_ignoring_poison(&self.version_connection);
        let (connection, connection_id) =
            match slot.take().filter(|(connection, _)| connection.file_identity == file_identity) {
                Some(entry) => entry,
                None => (self.open_connection()?, NEXT_CONNECTION_ID.fetch_add(1, Ordering::Relaxed)),
            };
        let data_version = connection.database.query_count("PRAGMA data_version", [])?;
        *slot = Some((connection, connection_id));
        Ok(Version { connection_id, data_version, head })
    }

    fn open_connection(&self) -> Result<PooledConnection> {
        self.open_connection_with(|| open_database(&self.directory, AccessMode::Read, &self.progress))
    }

    fn open_connection_with(&self, open: impl Fn() -> Result<Database>) -> Result<PooledConnection> {
        loop {
            let (file_identity, database) = (self.directory.read_database_identity(), open()?);
            // If the store was replaced while it was being opened, the connection may have another database's WAL.
            if file_identity == self.directory.read_database_identity() {
                return Ok(PooledConnection { database, file_identity });
            }
        }
    }

    /// Closes the files that a writer has deleted, or that belong to a replaced store.
    pub fn release_stale_files(&self) {
        let file_identity = self.directory.read_database_identity();
        let cached_model = lock_ignoring_poison(&self.cached_model).clone();
        lock_ignoring_poison(&self.idle_connections).retain(|connection| connection.file_identity == file_identity);
        lock_ignoring_poison(&self.version_connection)
            .take_if(|(connection, _)| connection.file_identity != file_identity);
        if let Some((model, cached_identity)) = cached_model
            && (cached_identity != file_identity || !model.is_current(&self.directory))
        {
            lock_ignoring_poison(&self.cached_model).take_if(|(serving, _)| Arc::ptr_eq(serving, &model));
        }
    }

    /// Closes every file that no query is using.
    pub fn release_idle_files(&self) {
        lock_ignoring_poison(&self.idle_connections).clear();
        lock_ignoring_poison(&self.version_connection).take();
        lock_ignoring_poison(&self.cached_model).take();
    }
}

/// No value under the pool's mutexes is ever partially updated, so it is still valid after a panic.
fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Deref for DatabaseLease<'_> {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.connection.as_ref().expect("a lease has its connection until it is dropped").database
    }
}

impl Drop for DatabaseLease<'_> {
    fn drop(&mut self) {
        let reusable_connection = self.connection.take().filter(|connection| connection.database.end_read().is_ok());
        lock_ignoring_poison(&self.pool.idle_connections).extend(reusable_connection);
    }
}

impl Snapshot<'_> {
    pub fn model(&self) -> &Model {
        &self.serving.merged.model
    }

    pub fn watermark(&self) -> &Watermark {
        &self.serving.merged.watermark
    }

    /// Whether the model has not yet synced with the database.
    pub fn is_behind(&self) -> Result<bool> {
        let (state, watermark) = (StateRepository::new(&self.database).read_state()?, self.watermark());
        Ok(watermark.commit != state.commit || state.needs_scrub || watermark.trained_sequence < state.train_from)
    }
}
