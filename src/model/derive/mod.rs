//! Builds the tables that derive from interactions, the catalogue and paragraph vectors. A training builds all rows and
//! an update only the changed ones, with the same code.

mod catalog;
mod histories;
mod index;
mod pipeline;
mod table_builder;
mod variants;

pub use histories::Retractions;
pub use index::{build_index_rows, refresh_index_biases};
pub use pipeline::{Pipeline, Step, UpdateScope};
pub use table_builder::TableBuilder;
