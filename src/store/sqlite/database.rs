//! A connection to `reviews.db`: pragmas, transactions, checkpoints and generic query helpers.

use std::{cell::Cell, io, path::Path, str::FromStr, time::Duration};

use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row, ToSql, Transaction, TransactionBehavior,
    backup::{Backup, StepResult},
    config::DbConfig,
    ffi::SQLITE_IOERR_SHMSIZE,
    types::{Assign, FromSql, FromSqlResult, Type, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Result,
    error::WithPath,
    id::{EventId, ItemId, ReviewId, UserId},
    store::{
        directory::{StoreDirectory, create_directory, sync_directory},
        fault::fail_point,
        schema::{CURRENT_FORMAT, list_scripts_from},
    },
};

/// "PVMF" in ASCII, stored in SQLite's file header.
const APPLICATION_ID: u32 = 0x5056_4d46;
/// A write that does not take the writer lock may have to wait for the transaction of an entire ingest.
const BUSY_TIMEOUT: Duration = Duration::from_hours(24);
/// The two `fullfsync` pragmas are needed for durability on macOS and have no effect elsewhere.
const WRITE_PRAGMAS: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;
    PRAGMA secure_delete = ON; PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 0; PRAGMA threads = 1";
/// Titles share pages with descriptions, so a long-lived reader touches many pages. The cache is allocated lazily.
const READ_PRAGMAS: &str = "PRAGMA cache_size = -16384";

#[derive(Clone, Copy, PartialEq)]
pub enum AccessMode {
    Read,
    Write,
}

pub struct Database {
    pub connection: Connection,
    /// The store format when the connection was opened or last upgraded. 0 for an empty file.
    format: Cell<u32>,
}

/// The values that identify a database file.
struct FileHeader {
    format: u32,
    application_id: u32,
    is_empty: bool,
}

fn open_connection(path: &Path, flags: OpenFlags) -> rusqlite::Result<(Connection, FileHeader)> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    // A checkpoint on close would block readers, and delete the `-wal` and `-shm` files that read-only users need.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let is_writable = flags.contains(OpenFlags::SQLITE_OPEN_READ_WRITE);
    connection.execute_batch(if is_writable { WRITE_PRAGMAS } else { READ_PRAGMAS })?;
    // One statement, so that the first writer cannot create the schema between two of the reads.
    let query = "SELECT user_version, application_id, NOT EXISTS (SELECT 1 FROM sqlite_schema)
                 FROM pragma_user_version, pragma_application_id";
    let (format, application_id, is_empty): (i64, i64, bool) = connection.query_row(query, [], |row| row.try_into())?;
    Ok((connection, FileHeader { format: format as u32, application_id: application_id as u32, is_empty }))
}

fn open_read_only_connection(path: &Path) -> rusqlite::Result<(Connection, FileHeader)> {
    match open_connection(path, OpenFlags::SQLITE_OPEN_READ_ONLY) {
        // The first connection rebuilds the WAL index file, which fails on a full disk. With `readonly_shm` the index
        // is kept on the heap instead, as it is for a reader without write permission.
        Err(error) if error.sqlite_error().is_some_and(|error| error.extended_code.get() == SQLITE_IOERR_SHMSIZE) => {
            let encoded_path = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}"));
            let uri = format!("file:{}?readonly_shm=1", String::from_iter(encoded_path));
            open_connection(uri.as_ref(), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
        }
        result => result,
    }
}

impl Database {
    /// Opens an existing store of any supported format. Use `store::open_database` to get the current format.
    pub fn open(directory: &StoreDirectory, access: AccessMode) -> Result<Self> {
        let database = Self::open_file(directory, access)?;
        if database.is_new() { Err(Error::NoStore(directory.root().to_owned())) } else { Ok(database) }
    }

    /// Like [`Self::open`], but accepts an empty file. Rejects the database of another program or a newer release.
    pub fn open_file(directory: &StoreDirectory, access: AccessMode) -> Result<Self> {
        // SQLite cannot mistake an absolute path for a `file:` URI.
        let path = std::path::absolute(directory.database_path()).with_path(directory.root())?;
        match std::fs::metadata(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Err(cause).with_path(&path),
            Err(_) => return Err(Error::NoStore(directory.root().to_owned())),
            Ok(_) => {}
        }
        let (connection, FileHeader { format, application_id, is_empty }) = match access {
            AccessMode::Write => open_connection(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?,
            AccessMode::Read => open_read_only_connection(&path)?,
        };
        if application_id != APPLICATION_ID && (format > 0 || !is_empty) {
            Err(Error::Foreign(directory.database_path()))
        } else if format > CURRENT_FORMAT {
            Err(Error::NewerFormat { found: format, supported: CURRENT_FORMAT })
        } else {
            Ok(Self { connection, format: format.into() })
        }
    }

    /// Creates an empty in-memory store.
    pub fn create_in_memory() -> Result<Self> {
        let database = Self { connection: Connection::open_in_memory()?, format: 0.into() };
        database.connection.execute_batch(&String::from_iter(list_scripts_from(0)))?;
        database.format.set(CURRENT_FORMAT);
        Ok(database)
    }

    pub fn format(&self) -> u32 {
        self.format.get()
    }

    pub fn is_new(&self) -> bool {
        self.format() == 0
    }

    /// Runs the missing schema scripts and then `backfill`, in one transaction. The caller holds the writer lock.
    pub fn upgrade_schema(&self, backfill: impl FnOnce() -> Result<()>) -> Result<()> {
        self.run_transaction(|| {
            for script in list_scripts_from(self.format()) {
                fail_point("run a schema script")?;
                self.connection.execute_batch(script)?;
            }
            backfill()?;
            self.connection.pragma_update(None, "application_id", APPLICATION_ID)?;
            Ok(self.connection.pragma_update(None, "user_version", CURRENT_FORMAT)?)
        })?;
        self.format.set(CURRENT_FORMAT);
        Ok(())
    }

    /// Prepares the connection of the lock holder. Automatic checkpoints are disabled, so that no commit waits for
    /// its pages to be written a second time; call [`Self::checkpoint_wal`] instead.
    pub fn configure_for_writer(&self) -> Result<()> {
        if self.is_new() {
            self.connection.execute_batch("PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL")?;
        }
        Ok(self.connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0")?)
    }

    /// Starts a write transaction, which rolls back when it is dropped.
    pub fn begin_write(&self) -> Result<Transaction<'_>> {
        fail_point("begin")?;
        Ok(Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?)
    }

    pub fn run_transaction<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.begin_write()?;
        let result = body()?;
        fail_point("commit")?;
        transaction.commit()?;
        Ok(result)
    }

    /// Starts a read transaction and pins its snapshot. Returns whether the snapshot still has [`Self::format`].
    pub fn begin_read(&self) -> Result<bool> {
        self.execute_statement("BEGIN", [])?;
        Ok(self.query_value("PRAGMA user_version", [])? == Some(self.format()))
    }

    pub fn end_read(&self) -> Result<()> {
        self.execute_statement("ROLLBACK", [])?;
        Ok(())
    }

    /// Checkpoints and truncates the WAL. Returns `false` if a reader is still using it after `timeout`.
    pub fn checkpoint_wal(&self, timeout: Duration) -> Result<bool> {
        fail_point("checkpoint")?;
        self.connection.busy_timeout(timeout)?;
        let busy_flag = self.query_count("PRAGMA wal_checkpoint(TRUNCATE)", []);
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        self.connection.release_memory()?;
        Ok(busy_flag? == 0)
    }

    /// Clears the free space inside pages. The old pages remain on disk until [`Self::checkpoint_wal`] succeeds.
    pub fn vacuum_database(&self) -> Result<()> {
        fail_point("vacuum")?;
        // The temporary copy and each of its sorts get a cache of this size, and `forget` must work with little memory.
        Ok(self.connection.execute_batch(&format!("PRAGMA cache_size = -4096; VACUUM; {WRITE_PRAGMAS}"))?)
    }

    /// Writes a consistent snapshot to `target`, under a temporary name that is renamed once the copy is durable.
    pub fn copy_to(&self, target: &StoreDirectory) -> Result<()> {
        fail_point("copy the database")?;
        let (root, database_path) = (target.root(), target.database_path());
        create_directory(root)?;
        let copy = tempfile::Builder::new().prefix("partial-backup").tempfile_in(root).with_path(root)?;
        let path = std::path::absolute(copy.path()).with_path(copy.path())?;
        let utf8_path = path.to_str().ok_or_else(|| io::Error::other("path is not valid UTF-8")).with_path(&path)?;
        let result = if self.passes_quick_check()? {
            self.connection.execute("VACUUM INTO ?", [utf8_path]).map(drop).map_err(io::Error::other)
        } else {
            // `VACUUM` would fail or hide the corruption. A copy of the pages keeps what can still be salvaged.
            self.copy_pages(&path).map(drop).map_err(io::Error::other)
        };
        result.with_path(root)?;
        copy.as_file().sync_all().with_path(&path)?;
        fail_point("rename the copy")?;
        copy.persist_noclobber(&database_path).map_err(|failure| failure.error).with_path(&database_path)?;
        sync_directory(root)
    }

    /// Whether the B-trees and the free list are well-formed.
    fn passes_quick_check(&self) -> Result<bool> {
        match self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => Ok(false),
            result => Ok(result? == "ok"),
        }
    }

    /// Copies a consistent snapshot to an anonymous file in SQLite's temporary directory. The file is deleted when the
    /// connection closes or the process dies.
    pub fn copy_to_temporary(&self) -> Result<Self> {
        self.copy_pages(Path::new(""))
    }

    fn copy_pages(&self, target_path: &Path) -> Result<Self> {
        let mut connection = Connection::open(target_path)?;
        let all_pages = -1;
        if Backup::new(&self.connection, &mut connection)?.step(all_pages)? != StepResult::Done {
            return Err(Error::Database("the database is locked and cannot be copied".into()));
        }
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        Ok(Self { connection, format: format.into() })
    }

    /// Returns the number of changed rows.
    pub fn execute_statement(&self, statement: &str, parameters: impl Params) -> Result<u64> {
        Ok(self.connection.prepare_cached(statement)?.execute(parameters)? as u64)
    }

    pub fn query_exists(&self, query: &str, parameters: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(query)?.exists(parameters)?)
    }

    pub fn query_count(&self, query: &str, parameters: impl Params) -> Result<u64> {
        Ok(self.query_value::<i64>(query, parameters)?.unwrap_or(0) as u64)
    }

    /// Returns the first column of the first row.
    pub fn query_value<T: FromSql>(&self, query: &str, parameters: impl Params) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(query)?.query_row(parameters, |row| row.get(0)).optional()?)
    }

    /// Returns the first column of every row.
    pub fn query_column<T: FromSql>(&self, query: &str, parameters: impl Params) -> Result<Vec<T>> {
        self.query_rows(query, parameters, |row| row.get(0))
    }

    pub fn query_rows<T>(
        &self,
        query: &str,
        parameters: impl Params,
        decode_row: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(query)?.query_map(parameters, decode_row)?.collect::<Result<_, _>>()?)
    }
}

macro_rules! impl_sql_conversions {
    ($($id:ident),*) => {$(
        impl ToSql for $id {
            fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
                self.0.to_sql(parameter)
            }
        }

        impl FromSql for $id {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                u32::column_result(value).map(Self)
            }
        }
    )*};
}

impl_sql_conversions!(UserId, ItemId, ReviewId, EventId);

pub fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
}

pub fn from_json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into()))
}

/// Parses a text column with [`FromStr`].
pub fn parse_column<T>(row: &Row<'_>, column: usize) -> rusqlite::Result<T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    let text = row.get_ref(column)?.as_str()?;
    text.parse().map_err(|cause| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, Box::new(cause)))
}
