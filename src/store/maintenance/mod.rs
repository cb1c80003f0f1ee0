//! Maintenance operations over the repositories: erasure, undo, integrity checks and backups.

mod backup;
mod check;
mod erase;
mod undo;

pub use backup::create_backup;
pub use check::{CheckReport, check_store, repair_store};
pub use erase::{ForgetSummary, RemoveSummary, ReviewRef, forget_users, remove_reviews};
pub use undo::{Removal, UndoSummary, preview_undo, undo_last_load};
