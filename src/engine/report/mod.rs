//! Reads that cover a whole store: its status, exports and evaluation.

mod evaluate;
mod export;
mod reader_methods;
mod status;

pub use export::{VectorKind, VectorRow};
pub use status::{Burst, ModelStatus, Status};
