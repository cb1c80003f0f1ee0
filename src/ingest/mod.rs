//! Stores parsed rows in SQLite: deduplicates reviews and events, and merges catalogue entries.
//!
//! The path of one ingest:
//!
//! 1. [`IngestBatch`] validates the options and receives rows, from files through [`run_pipeline`] or from the caller.
//! 2. `IngestTransaction` routes each row to the review writer or the event writer in `writers`.
//! 3. A writer spools the rows, unless the store is empty and they are certain to be new.
//! 4. At the end of each dump, `identity` matches them with stored rows, and the writer applies them in order.
//! 5. At the end of the ingest, the transaction checks for placeholder users, withdraws what a full export omits,
//!    and records the load for `undo`.
//!
//! The caller opens and commits the SQLite transaction, and updates the model afterwards.

mod batch;
mod context;
mod declared_users;
mod identity;
mod memory_guard;
mod names;
mod options;
mod pipeline;
mod rows;
mod summary;
mod transaction;
mod writers;

pub use batch::IngestBatch;
#[cfg(test)]
pub use options::IngestPolicy;
pub use options::{IngestOptions, OnReject, Retrain};
pub use pipeline::run_pipeline;
pub use summary::{CatalogSummary, IngestSummary, Preview};
#[cfg(test)]
pub use transaction::IngestTransaction;
pub use writers::catalog::CatalogWriter;
