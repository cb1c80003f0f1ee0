//! The parameters of an ingest.

use strum::{Display, EnumString, VariantArray};

use crate::{
    Removal, Result, Scale, Settings,
    input::{ReadOptions, Reject},
    store::WriteMode,
};

/// A callback for each rejected row. If it returns an error, the ingest fails.
pub type OnReject<'a> = &'a mut dyn FnMut(&Reject) -> Result<()>;

/// When an ingest also retrains the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Retrain {
    /// When the store has grown by more than 1/3 since the last training, or by 2% with reviews that are 90 days
    /// newer.
    #[default]
    Auto,
    /// Only if there is no model yet.
    Never,
}

/// The options of an ingest.
#[derive(Clone, Debug, Default)]
pub struct IngestOptions {
    /// How to parse files.
    pub read: ReadOptions,
    /// The rating scale, or `None` for the stored one. It can change only while the store has no reviews.
    pub scale: Option<Scale>,
    /// When to retrain.
    pub retrain: Retrain,
    /// The model settings, or `None` for the stored ones. Once the store has reviews or events, only
    /// [`Writer::train`](crate::Writer::train) can change them.
    pub settings: Option<Settings>,
    /// Set if the input is a full export: stored rows that it omits are withdrawn, and its versions replace the
    /// stored ones regardless of their times. An undo restores both.
    pub replace: Option<Removal>,
    /// User ids that are placeholders for guests. They are saved in the store.
    pub guests: Vec<String>,
    /// User ids that are each one person, and exempt from placeholder detection. They are saved in the store.
    pub people: Vec<String>,
}

/// The subset of [`IngestOptions`] that determines how rows are stored, and whether they are.
#[derive(Clone, Copy, Default)]
pub struct IngestPolicy<'a> {
    pub mode: WriteMode,
    pub replace: Option<Removal>,
    pub guests: &'a [String],
    pub people: &'a [String],
}
