//! The types that change reviews, events and the catalogue. Each runs inside the caller's SQLite transaction.

pub mod catalog;
pub mod events;
mod id_order;
pub mod reviews;
mod versions;
