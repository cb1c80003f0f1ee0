//! The in-memory form of reviews and events during an ingest.
//!
//! Matching reads these caches and not the tables, so a dry run, which writes no table, makes the same decisions.

pub mod event_cache;
pub mod multi_index;
pub mod review_cache;
pub mod review_content;
pub mod row_time;
