//! Decides whether a row is new, an update or a duplicate, by the rules of docs/identity.md.
//!
//! Nothing here writes a review or an event: each function returns a decision, and a writer applies it.

pub mod dump_history;
pub mod erased;
pub mod events;
pub mod incoming_dump;
pub mod missing_users;
pub mod overlap;
mod pairing;
pub mod placeholder;
pub mod rejected_rows;
pub mod reviews;
pub mod unpublished;
pub mod version_match;
