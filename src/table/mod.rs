//! Immutable tables of integer-keyed rows, updated by overlaying patches.
//!
//! A table is a stack of [`Block`]s: a base block with all rows, then patches. The bytes are on the heap or in a
//! memory-mapped file, so training, evaluation and queries read a model through the same code. A row that is missing or
//! out of bounds reads as zeros, or as empty in a table of variable-length rows, so corrupt data causes no panic.

mod block;
mod key_index;
mod merge;
mod row_set;
mod tables;
mod view;

pub use block::Block;

pub use row_set::RowSet;
pub use tables::{Table, TableValue, Tables};
pub use view::TableView;
