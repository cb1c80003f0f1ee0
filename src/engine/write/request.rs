//! The one type that carries a write from any front end, and the resolution of its defaults.

use std::path::PathBuf;

use serde::Deserialize;

use super::{
    deserialize::{
        parse_columns, parse_date_order, parse_dims, parse_encoding, parse_kind, parse_models, parse_protocol,
        parse_retrain, parse_scale,
    },
    overrides::{SettingOverrides, SettingValue},
};
use crate::{
    Error, EvaluateOptions, IngestOptions, Method, Protocol, Removal, Result, Retrain, ReviewRef, Scale, Settings,
    input::{self, DateOrder, Encoding, Field, FileKind, ReadOptions, Source},
};

/// Any operation that writes to a store or to a copy of it, or a dry run of one. A
/// [`WriteExecutor`](crate::WriteExecutor) runs it.
///
/// In JSON, `write` names the operation and the other keys are its fields, all optional. Fields that name a file or a
/// directory are never deserialized, so JSON from an untrusted client cannot refer to the file system.
///
/// ```
/// use parvecmf::{Generator, IngestOptions, WriteExecutor, WriteRequest, WriteSummary, Writer};
///
/// let store = tempfile::tempdir()?;
/// Writer::create(&store)?.ingest(Generator::finefoods(0.001).iter(), &IngestOptions::default())?;
///
/// let json = r#"{"write": "train", "settings": {"dims": 8, "epochs": "auto"}}"#;
/// let request: WriteRequest = serde_json::from_str(json)?;
/// let response = WriteExecutor::new(&store).execute(&request)?;
/// assert!(matches!(response.summary, WriteSummary::Train(training) if training.settings.dims == 8));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "write", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum WriteRequest {
    /// Stores reviews and events, and updates the model. Creates the store if it is missing.
    Ingest(IngestRequest),
    /// Stores catalogue entries, and updates the model. Creates the store if it is missing.
    Catalog(InputRequest),
    /// Retrains the model, and saves its settings.
    Train(TrainRequest),
    /// Scores models on held-out rows, and appends the result to the history.
    Evaluate(EvaluateRequest),
    /// Excludes items from every list.
    Hide(HideRequest),
    /// Makes hidden items eligible again.
    Unhide(UnhideRequest),
    /// Deletes reviews permanently.
    Remove(RemoveRequest),
    /// Erases users permanently.
    Forget(ForgetRequest),
    /// Reverts the last ingest, catalogue load, or training that changed a setting.
    Undo(UndoRequest),
    /// Verifies the store, and optionally repairs it.
    Check(CheckRequest),
    /// Copies the store without modifying it.
    Backup(BackupRequest),
    /// Upgrades the store to the current format.
    Migrate,
}

/// The input of an ingest or a catalogue load, and how to read it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputRequest {
    /// The files or frames to read.
    #[serde(skip)]
    pub sources: Vec<Source>,
    /// See [`ReadOptions::columns`]. In JSON, an object that maps fields to column names.
    #[serde(deserialize_with = "parse_columns")]
    pub columns: Vec<(Field, String)>,
    /// See [`ReadOptions::encoding`].
    #[serde(deserialize_with = "parse_encoding")]
    pub encoding: Option<Encoding>,
    /// See [`ReadOptions::strict`].
    pub strict: bool,
    /// Whether the input is a full export, so that stored rows that are missing from it are removed.
    pub replace: bool,
    /// Allows `replace` to remove more than a third of the stored rows.
    pub yes: bool,
    /// A file that receives every rejected row, even if the request fails: JSON Lines if its extension is `json`,
    /// `jsonl` or `ndjson`, and CSV otherwise. It must not be an input or a file of the store.
    #[serde(skip)]
    pub rejects_file: Option<PathBuf>,
    /// How many rejected rows to return in [`WriteResponse::rejects`](crate::WriteResponse::rejects).
    pub max_rejects: Option<usize>,
}

/// The fields of [`WriteRequest::Ingest`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IngestRequest {
    /// The reviews and events.
    #[serde(flatten)]
    pub input: InputRequest,
    /// See [`ReadOptions::kind`].
    #[serde(deserialize_with = "parse_kind")]
    pub kind: Option<FileKind>,
    /// See [`ReadOptions::date_order`].
    #[serde(deserialize_with = "parse_date_order")]
    pub date_order: Option<DateOrder>,
    /// See [`IngestOptions::scale`]. In JSON, `[MIN, MAX]`.
    #[serde(deserialize_with = "parse_scale")]
    pub scale: Option<Scale>,
    /// When the ingest also retrains.
    #[serde(deserialize_with = "parse_retrain")]
    pub retrain: Retrain,
    /// See [`IngestOptions::guests`].
    pub guests: Vec<String>,
    /// See [`IngestOptions::people`].
    pub people: Vec<String>,
    /// Once the store has rows, an override that changes a saved setting is an error.
    pub settings: SettingOverrides,
    /// Runs the same validation and returns the same counts, without modifying the store.
    pub dry_run: bool,
}

/// The fields of [`WriteRequest::Train`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainRequest {
    /// Saved if the training succeeds.
    pub settings: SettingOverrides,
}

/// The fields of [`WriteRequest::Evaluate`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EvaluateRequest {
    /// Defaults to [`Protocol::Test`] if `test` is given, and to [`Protocol::Cv`] otherwise.
    #[serde(deserialize_with = "parse_protocol")]
    pub protocol: Option<Protocol>,
    /// Test rows, with the columns `user`, `item` and optionally `rating`.
    #[serde(skip)]
    pub test: Option<Source>,
    /// Another tool's lists to score, with the columns `user`, `rank` and `item`.
    #[serde(skip)]
    pub lists: Option<Source>,
    /// See [`EvaluateOptions::folds`]. Defaults to 5.
    pub folds: Option<usize>,
    /// If empty: the model that `settings` names or, if it names none, both models and every baseline.
    #[serde(deserialize_with = "parse_models")]
    pub models: Vec<Method>,
    /// The dimensions to compare. If empty, those of the settings.
    #[serde(deserialize_with = "parse_dims")]
    pub dims: Vec<SettingValue<usize>>,
    /// See [`EvaluateOptions::n`].
    pub n: Option<usize>,
    /// See [`EvaluateOptions::threshold`].
    pub threshold: Option<f64>,
    /// See [`EvaluateOptions::plain_folds`].
    pub plain_folds: bool,
    /// See [`EvaluateOptions::include_seen`].
    pub include_seen: bool,
    /// Applied to this evaluation only.
    pub settings: SettingOverrides,
    /// A file that receives the HTML report. It must not be an input or a file of the store.
    #[serde(skip)]
    pub report: Option<PathBuf>,
}

/// The fields of [`WriteRequest::Hide`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HideRequest {
    /// Item ids.
    pub items: Vec<String>,
    /// Files or frames with more item ids.
    #[serde(skip)]
    pub sources: Vec<Source>,
    /// Whether the ids replace the hidden set, instead of extending it.
    pub replace: bool,
    /// Allows `replace` with a source that has neither a header nor an id, which a failed export leaves.
    pub yes: bool,
}

/// The fields of [`WriteRequest::Unhide`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UnhideRequest {
    /// Item ids.
    pub items: Vec<String>,
}

/// The fields of [`WriteRequest::Remove`]. Each identifies reviews as one variant of [`ReviewRef`] does.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemoveRequest {
    /// Pairs of a user id and an item id.
    pub pairs: Vec<(String, String)>,
    /// Review ids from the source.
    pub ids: Vec<String>,
    /// Review numbers that the store assigned.
    pub numbers: Vec<u32>,
}

/// The fields of [`WriteRequest::Forget`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForgetRequest {
    /// User ids.
    pub users: Vec<String>,
}

/// The fields of [`WriteRequest::Undo`].
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UndoRequest {
    /// Reports what would be reverted, without modifying the store.
    pub dry_run: bool,
    /// Allows the undo to remove more than a third of the stored rows.
    pub yes: bool,
}

/// The fields of [`WriteRequest::Check`].
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckRequest {
    /// Whether to rebuild damaged model files.
    pub repair: bool,
}

/// The fields of [`WriteRequest::Backup`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackupRequest {
    /// A new or empty directory. Required.
    #[serde(skip)]
    pub target: PathBuf,
}

fn resolve_removal(yes: bool) -> Removal {
    if yes { Removal::Any } else { Removal::AtMostAThird }
}

impl InputRequest {
    pub(super) fn to_read_options(&self) -> ReadOptions {
        let (columns, encoding, strict) = (self.columns.clone(), self.encoding, self.strict);
        ReadOptions { columns, encoding, strict, ..ReadOptions::default() }
    }

    /// Returns the removal limit if the input is a full export.
    pub(super) fn resolve_replace(&self) -> Option<Removal> {
        self.replace.then(|| resolve_removal(self.yes))
    }
}

impl IngestRequest {
    pub(super) fn resolve_options(&self, saved: &Settings) -> IngestOptions {
        IngestOptions {
            read: ReadOptions { kind: self.kind, date_order: self.date_order, ..self.input.to_read_options() },
            scale: self.scale,
            retrain: self.retrain,
            settings: Some(self.settings.apply_to(saved)),
            replace: self.input.resolve_replace(),
            guests: self.guests.clone(),
            people: self.people.clone(),
        }
    }
}

impl EvaluateRequest {
    /// Also reads `test` and `lists`.
    pub(super) fn resolve_options(&self, saved: &Settings) -> Result<EvaluateOptions> {
        let (settings, defaults) = (self.settings.apply_to(saved), EvaluateOptions::default());
        let implies_models = self.models.is_empty() && self.settings.model.is_some();
        Ok(EvaluateOptions {
            protocol: self.protocol.unwrap_or(if self.test.is_some() { Protocol::Test } else { defaults.protocol }),
            folds: self.folds.unwrap_or(defaults.folds),
            models: if implies_models { vec![settings.model.into()] } else { self.models.clone() },
            dims: self.dims.iter().map(|dims| dims.resolve_value(Settings::default().dims)).collect(),
            n: self.n,
            threshold: self.threshold,
            plain_folds: self.plain_folds,
            include_seen: self.include_seen,
            settings: Some(settings),
            test: self.test.as_ref().map(input::read_test_rows).transpose()?.unwrap_or_default(),
            lists: self.lists.as_ref().map(input::read_ranked_lists).transpose()?,
        })
    }
}

impl HideRequest {
    /// Returns `items`, followed by the ids in `sources`.
    pub(super) fn read_items(&self) -> Result<Vec<String>> {
        let mut items = self.items.clone();
        for source in &self.sources {
            match input::read_id_list(source, Field::Item)? {
                None if self.replace && !self.yes => return Err(Error::EmptyReplacement { file: source.to_string() }),
                ids => items.extend(ids.into_iter().flatten()),
            }
        }
        Ok(items)
    }
}

impl RemoveRequest {
    pub(super) fn to_review_refs(&self) -> Vec<ReviewRef> {
        let pairs = self.pairs.iter().cloned().map(|(user, item)| ReviewRef::Pair(user, item));
        let ids = self.ids.iter().cloned().map(ReviewRef::Id);
        pairs.chain(ids).chain(self.numbers.iter().copied().map(ReviewRef::Number)).collect()
    }
}

impl UndoRequest {
    pub(super) fn resolve_removal(self) -> Removal {
        resolve_removal(self.yes)
    }
}
