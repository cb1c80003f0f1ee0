//! Operations that modify a store.
//!
//! Front ends build a [`WriteRequest`] and pass it to a [`WriteExecutor`], which validates it, resolves its defaults
//! and calls [`Writer`] or [`HiddenItems`].

mod catalog;
mod deserialize;
mod executor;
mod hidden;
mod ingest;
mod notices;
mod overrides;
mod rejects;
mod request;
mod response;
#[cfg(test)]
mod tests;
mod validate;
mod writer;

pub use executor::WriteExecutor;
pub use hidden::{HiddenItems, HiddenSummary};
pub use ingest::preview;
pub use overrides::{SettingOverrides, SettingValue};
pub use request::{
    BackupRequest, CheckRequest, EvaluateRequest, ForgetRequest, HideRequest, IngestRequest, InputRequest,
    RemoveRequest, TrainRequest, UndoRequest, UnhideRequest, WriteRequest,
};
pub use response::{BackupSummary, WriteResponse, WriteSummary};
pub use writer::Writer;
