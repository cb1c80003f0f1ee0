//! `reviews.db`, the source of truth. [`Database`] is the connection. Each repository borrows it, and holds the queries
//! for one group of tables.

mod amendments;
mod catalog;
mod commit_log;
mod database;
mod dataset;
mod events;
mod fingerprint;
mod history;
mod items;
mod layouts;
mod loads;
mod names;
mod reviews;
mod state;
mod statistics;
mod tombstones;
mod users;
mod word_index;

pub use amendments::{AmendedTable, AmendmentRepository};
pub use catalog::{CATALOG_COLUMNS, CatalogRepository};
pub use commit_log::{Commit, CommitLogRepository};
pub use database::*;
pub use dataset::{DatasetRepository, decode_key};
pub use events::{EventRepository, decode_event};
pub use fingerprint::{compute_event_fingerprint, compute_review_fingerprint, is_nontrivial_text, is_unique_text};
pub use history::{HistoryEntry, HistoryRepository, Operation};
pub use items::ItemRepository;
pub use layouts::LayoutRepository;
pub use loads::{LoadRecord, LoadRepository};
pub use names::{IdAllocator, NameRepository, NamedId, WriteMode};
pub use reviews::{ReviewRepository, decode_review};
pub use state::{StateRepository, StoreState};
pub use statistics::StatisticsRepository;
pub use tombstones::{DumpText, ReviewIdTrust, TombstoneRepository};
pub use users::{GUEST_ORDER_PREFIX, UserRepository};
pub use word_index::{SearchField, TermHit, WordIndexRepository, parse_categories};
