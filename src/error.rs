//! The library's error types. Each variant is a state that a caller may need to handle.
//!
//! A message states the problem and its cause. It names no flag or command; each front end adds those as a hint.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{
    Progress, Scale,
    factor::Diverged,
    input::{InputError, RowFault},
};

/// The result of every fallible call in the library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The store is consistent after any of these errors.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or option is invalid.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// An input file cannot be read. Nothing was stored.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The directory contains no store.
    #[error("there is no store in {0}")]
    NoStore(PathBuf),
    /// The store's first training has not finished.
    #[error("the store in {0} has no model yet")]
    NoModel(PathBuf),
    /// The path exists and conflicts with the files that a new store would create. Nothing was changed.
    #[error("{0} already exists and conflicts with a new store; nothing was changed, so use a new or empty directory")]
    Foreign(PathBuf),
    /// Another writer holds the lock, and the caller chose [`IfLocked::Fail`](crate::IfLocked::Fail).
    #[error("the store is locked by another writer ({holder})")]
    Locked {
        /// That writer's operation and process id.
        holder: String,
    },
    /// A `forget` has committed, but a reader's snapshot keeps the erased data on disk, and the caller chose
    /// [`IfLocked::Fail`](crate::IfLocked::Fail). The first write after that reader ends completes the purge.
    #[error(
        "the users are erased from all new answers, but their data stays in reviews.db until an open query or export \
         ends{}; if this call has ended by then, the next write purges it",
        format_process_ids(reader_process_ids)
    )]
    PurgePending {
        /// The processes that have a read transaction open, if the system reports them.
        reader_process_ids: Vec<u32>,
    },
    /// A newer release wrote the store.
    #[error("the store has format {found}, and this release reads up to format {supported}; upgrade parvecmf")]
    NewerFormat {
        /// The store's format.
        found: u32,
        /// The newest format that this release reads.
        supported: u32,
    },
    /// The store has an older format and could not be migrated, for example because it is read-only. No data was
    /// lost, and [`migrate`](crate::migrate) or any later call tries again.
    #[error("the store in {path} has format {from_format} and could not be migrated to format {to_format}: {cause}")]
    MigrationFailed {
        /// The store's directory.
        path: PathBuf,
        /// The store's format.
        from_format: u32,
        /// The format that this release needs.
        to_format: u32,
        /// The underlying error.
        #[source]
        cause: Box<Error>,
    },
    /// A model file failed verification. [`Writer::repair`](crate::Writer::repair) rebuilds it.
    #[error("{0}")]
    Damaged(String),
    /// A backup was written, but the store that it copies is damaged.
    #[error("the backup is in {target}, but the store is damaged ({}), so keep the earlier backups", problems.join("; "))]
    DamagedBackup {
        /// The backup's directory.
        target: PathBuf,
        /// What [`Writer::check`](crate::Writer::check) would report.
        problems: Vec<String>,
    },
    /// The query names a user or an item that is not in the model.
    #[error(
        "{kind} {id:?} is not in the model; an id is added with its first review or event, or an item's title or \
         description"
    )]
    Unknown {
        /// `user` or `item`.
        kind: &'static str,
        /// The id in the query.
        id: String,
    },
    /// Every word of a text query is out of vocabulary.
    #[error("the text has no known word: none of its words is in the catalogue or in the model's vocabulary")]
    NoKnownWord,
    /// No id in the replacement for the hidden set matches an item, which suggests the wrong file.
    #[error("none of the ids matches an item in the store, so the hidden set is unchanged; is this the right file?")]
    NoKnownItem,
    /// The replacement for the hidden set has neither a header nor an id, which suggests a failed export.
    #[error(
        "{file} is empty, as after a failed export, so the hidden set is unchanged; a header alone is the empty set"
    )]
    EmptyReplacement {
        /// The file name.
        file: String,
    },
    /// Every ingest, catalogue load and change of settings has already been undone.
    #[error("there is no ingest, catalogue load or change of settings to undo")]
    NothingToUndo,
    /// The newest load is a catalogue load of release 0.1.0, which did not save the entries that it overwrote.
    #[error(
        "the last load is a catalogue load by release 0.1.0, which saved no undo data, so neither it nor an earlier \
         ingest can be undone"
    )]
    OldCatalogLoad,
    /// The call would remove more than its [`Removal`](crate::Removal) allows. Nothing was changed.
    #[error("this would remove {removed} of the {total} {what}, which is more than a third; nothing was changed")]
    LargeRemoval {
        /// The number that would be removed.
        removed: u64,
        /// The number that is stored.
        total: u64,
        /// `reviews`, `events`, `catalogue entries`, or a field of those such as `titles`.
        what: &'static str,
    },
    /// A full export has a row whose key cannot be parsed, so it is unknown which stored rows are really absent.
    #[error(
        "{file}, line {line}: the row cannot be parsed, and may be one of the {removed} that would be removed as \
         missing; nothing was changed"
    )]
    UnreadableExport {
        /// The file name.
        file: String,
        /// The line number of the first such row.
        line: u64,
        /// The number of reviews or catalogue entries that would be removed.
        removed: u64,
    },
    /// A dump has no user ids, but repeats reviews that are stored with one.
    #[error(
        "no row of a dump has a user, but {repeats} of its rows are stored with one and would be duplicated as guest \
         reviews; nothing was stored"
    )]
    LostUsers {
        /// The number of rows that are stored with a user.
        repeats: u64,
    },
    /// Some user ids have many different reviews of the same items. Nothing was stored. List each id in the `guests`
    /// or the `people` of the [`IngestOptions`](crate::IngestOptions).
    #[error(
        "a user id looks like a placeholder for many people ({}): {overwritten} review(s) would be lost, each \
         overwritten by another of the same item; nothing was stored",
        join_quoted(users)
    )]
    PlaceholderUser {
        /// The ids, in descending order of overwritten reviews.
        users: Vec<String>,
        /// The number of their reviews that would be overwritten.
        overwritten: u64,
    },
    /// Some user ids in the events look like a placeholder for all guests. Nothing was stored. List each id in the
    /// `guests` or the `people` of the [`IngestOptions`](crate::IngestOptions).
    #[error(
        "a user id looks like a placeholder for many people ({}), whose events would be merged into one history; \
         nothing was stored",
        join_quoted(users)
    )]
    PlaceholderBuyer {
        /// The ids.
        users: Vec<String>,
    },
    /// The store has used every id for this kind of row.
    #[error("id limit (2^31) reached: the store cannot hold more {0}")]
    Full(&'static str),
    /// The operation was not started, since it would exceed the memory limit of the process, its cgroup or the machine.
    #[error("this needs about {} MB of memory, and the limit is {} MB", needed.div_ceil(1_000_000), limit / 1_000_000)]
    NotEnoughMemory {
        /// The estimated requirement in bytes.
        needed: u64,
        /// The limit in bytes.
        limit: u64,
    },
    /// The store has too few reviews to evaluate.
    #[error("{0}")]
    TooFewReviews(String),
    /// A chronological evaluation needs at least two distinct timestamps.
    #[error("a chronological replay needs reviews with at least 2 distinct times")]
    NoTimes,
    /// A training, an update or the solve for a query produced non-finite values. The previous model keeps serving.
    #[error("the solver diverged to non-finite values; the model is unchanged")]
    Diverged,
    /// [`Progress::should_stop`](crate::Progress::should_stop) returned `true`.
    #[error("the operation was cancelled")]
    Stopped,
    /// The change is committed, but the model could not be updated. The next writer tries again.
    #[error("the change is stored, but the model could not be updated: {0}")]
    ModelBehind(#[source] Box<Error>),
    /// A file could not be read or written.
    #[error("{path}: {cause}")]
    Io {
        /// The file's path.
        path: PathBuf,
        /// The operating system's error.
        #[source]
        cause: io::Error,
    },
    /// SQLite returned an error, for example on a full disk.
    #[error("reviews.db: {0}")]
    Database(#[source] Box<dyn std::error::Error + Send + Sync>),
}

fn format_process_ids(process_ids: &[u32]) -> String {
    let list = Vec::from_iter(process_ids.iter().map(u32::to_string)).join(", ");
    if list.is_empty() { list } else { format!(" (process {list})") }
}

fn join_quoted(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("{name:?}"))).join(", ")
}

/// Which argument or option of a call is invalid.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Invalid {
    /// A number is out of range.
    #[error("{setting} must be from {lowest} to {highest}, not {value}")]
    OutOfRange {
        /// The field name.
        setting: &'static str,
        /// The inclusive minimum.
        lowest: String,
        /// The inclusive maximum.
        highest: String,
        /// The rejected value.
        value: String,
    },
    /// An option or setting has a value that cannot be used.
    #[error("{name} cannot be {value}: {reason}")]
    Value {
        /// The field name.
        name: String,
        /// The rejected value.
        value: String,
        /// What is expected instead.
        reason: String,
    },
    /// An ingest passes a setting that differs from the saved one. Only training can change it.
    #[error("the store's {setting} is {}, and only a training can change it", saved.as_deref().unwrap_or("automatic"))]
    SettingDiffers {
        /// The field name.
        setting: String,
        /// The saved value, or `None` if training selects it automatically.
        saved: Option<String>,
    },
    /// An ingest passes a rating scale that differs from that of the stored reviews.
    #[error("scale {given} differs from the store's rating scale {stored}")]
    ScaleDiffers {
        /// The store's scale.
        stored: Scale,
        /// The scale that the ingest passed.
        given: Scale,
    },
    /// A review, a catalogue entry or an id fails the validation that applies to rows of a file.
    #[error("row {number}: {fault}")]
    Row {
        /// The 1-based row number.
        number: u64,
        /// The violated rule.
        fault: RowFault,
    },
    /// A review id is ambiguous.
    #[error("{reviews} different reviews have the id {id:?}; nothing was removed")]
    SharedReviewId {
        /// The id.
        id: String,
        /// The number of distinct reviews that have it.
        reviews: u64,
    },
    /// The fields of a [`Request`](crate::Request), or of other options, are incompatible.
    #[error("{0}")]
    Request(&'static str),
}

impl From<Diverged> for Error {
    fn from(_: Diverged) -> Self {
        Self::Diverged
    }
}

/// Lets `?` convert rusqlite's errors without exposing that crate in the public API.
pub trait DatabaseFailure: std::error::Error + Send + Sync + 'static {}

impl DatabaseFailure for rusqlite::Error {}
impl DatabaseFailure for rusqlite::types::FromSqlError {}

#[doc(hidden)]
impl<E: DatabaseFailure> From<E> for Error {
    fn from(cause: E) -> Self {
        Self::Database(Box::new(cause))
    }
}

/// Adds the file's path to an I/O error.
pub(crate) trait WithPath<T> {
    fn with_path(self, path: &Path) -> Result<T>;
}

impl<T> WithPath<T> for io::Result<T> {
    fn with_path(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}

pub(crate) fn check_not_stopped(progress: &dyn Progress) -> Result<()> {
    if progress.should_stop() { Err(Error::Stopped) } else { Ok(()) }
}
