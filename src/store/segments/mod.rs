//! The model on disk. It is derived from SQLite and stored twice, as the same immutable layers.
//!
//! Queries memory-map the serving files. The sled copy is opened only by the writer: it keeps each patch as a
//! separate layer, which lets `undo` restore an earlier model, and either copy can be rebuilt from the other.

mod damage;
mod envelope;
mod generation;
mod layer;
mod publisher;
mod serving;

pub use damage::{make_unknown_commit_error, require_tables, skip_if_damaged};
pub use envelope::ENVELOPE_MAGIC;
pub use generation::Generation;
pub use layer::{Layer, VerifyLevel, Watermark};
pub use publisher::{ModelPublisher, OpenModel};
pub use serving::{ServingHead, ServingModel, map_layer};
