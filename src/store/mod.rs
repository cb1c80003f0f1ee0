//! Persistence. SQLite is the source of truth, `segments` stores the model that is derived from it, and `commit`
//! keeps the two consistent.

mod commit;
mod directory;
pub(crate) mod fault;
pub(crate) mod maintenance;
mod memory;
mod migrate;
mod purge;
mod reader_pool;
mod schema;
pub(crate) mod segments;
pub(crate) mod sqlite;

pub use commit::{IfLocked, IfMissing, Store, SyncGoal, SyncOutcome, WriterOptions};
pub use directory::{StoreDirectory, create_private_file, is_store_file, real_path};
pub use maintenance::*;
pub use memory::{require_memory, require_memory_to_train};
pub use migrate::{MigrationSummary, migrate, needs_migration, open_database, open_for_dry_run, open_store};
pub use purge::{try_finish_purge, wait_for_purge};
pub use reader_pool::{ReaderPool, Snapshot, Version};
pub use sqlite::*;
