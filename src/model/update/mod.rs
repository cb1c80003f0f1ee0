//! Incremental updates: applies new, edited and removed reviews, events and catalogue entries to a trained model.
//!
//! The cost of an update follows the size of the change, with two exceptions that visit every item. The index biases
//! are recomputed if the clock advances or an event is deferred to a backlog. And any change to the catalogue rebuilds
//! the prices, the products and the TF-IDF index of all entries.

mod delta;
mod updater;

pub use updater::{Updater, append_in_memory};
