//! The commands that send a `WriteRequest`.

pub mod erase;
pub mod evaluate;
pub mod hide;
pub mod ingest;
pub mod maintenance;
pub mod train;
