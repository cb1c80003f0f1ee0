//! The commit protocol, which keeps the model consistent with SQLite.
//!
//! 1. A change commits to SQLite. That is the commit point; all later steps are idempotent.
//! 2. The model syncs with SQLite, as `plan` decides, and is written to sled with its watermark.
//! 3. The serving head is replaced, which switches queries to the new model.
//! 4. Obsolete files are removed, the commit log is pruned, and pending erasures are marked as complete.
//!
//! Invariant: serving watermark ≤ sled watermark ≤ SQLite's commit sequence. Crash recovery is steps 2 to 4:
//! [`Store::sync_model`].

mod lock;
mod options;
mod plan;
mod preflight;
mod protocol;

pub use lock::report_lock_wait;
pub use options::{IfLocked, IfMissing, WriterOptions};
pub use plan::{SyncGoal, is_training_required};
pub use preflight::SyncPreflight;
pub use protocol::{Store, SyncOutcome};
