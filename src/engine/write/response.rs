//! The result of a write request.

use serde::Serialize;

use super::hidden::HiddenSummary;
use crate::{
    CatalogSummary, CheckReport, Error, Evaluation, ForgetSummary, IngestSummary, MigrationSummary, Preview,
    RemoveSummary, TrainSummary, UndoSummary, input::Reject,
};

/// The result of a [`WriteRequest`](crate::WriteRequest). It serializes as the fields of `summary`, then `rejects`.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct WriteResponse {
    /// The counts or metrics of the operation.
    #[serde(flatten)]
    pub summary: WriteSummary,
    /// The first rejected rows, if the request sets [`max_rejects`](crate::InputRequest::max_rejects).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejects: Option<Vec<Reject>>,
    /// Set if an evaluation succeeded but its [`report`](crate::EvaluateRequest::report) could not be written.
    #[serde(skip)]
    pub report_error: Option<Error>,
    /// Set by the dry run of an undo if the real run would fail with [`Error::LargeRemoval`] or
    /// [`Error::NotEnoughMemory`].
    #[serde(skip)]
    pub predicted_error: Option<Error>,
}

/// The counts or metrics of a write. It serializes as the value of its variant.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum WriteSummary {
    /// Of an ingest.
    Ingest(Box<IngestSummary>),
    /// Of a dry run of an ingest.
    IngestPreview(Box<Preview>),
    /// Of a catalogue load.
    Catalog(CatalogSummary),
    /// Of a training.
    Train(Box<TrainSummary>),
    /// Of an evaluation.
    Evaluate(Box<Evaluation>),
    /// Of hiding or unhiding items.
    Hidden(HiddenSummary),
    /// Of removing reviews.
    Remove(RemoveSummary),
    /// Of erasing users.
    Forget(ForgetSummary),
    /// Of an undo, or a dry run of one.
    Undo(UndoSummary),
    /// Of a check or a repair.
    Check(CheckReport),
    /// Of a backup.
    Backup(BackupSummary),
    /// Of a migration.
    Migrate(MigrationSummary),
}

/// The result of a backup.
#[derive(Clone, Debug, Serialize)]
pub struct BackupSummary {
    /// The target directory, as given.
    pub backup: String,
    /// The number of reviews in the copy.
    pub reviews: u64,
}

impl From<WriteSummary> for WriteResponse {
    fn from(summary: WriteSummary) -> Self {
        Self { summary, rejects: None, report_error: None, predicted_error: None }
    }
}
