//! The options and external inputs of an evaluation.

use foldhash::HashMap;
use serde::Serialize;
use strum::{Display, EnumString, VariantArray};

use crate::{
    Invalid, Result, Settings,
    id::{ItemId, UserId},
    input::TestRow,
    interactions::Observation,
    model::{Method, TrainingConfig},
    settings::check_range,
};

/// How rows are held out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    /// Cross-validation: random folds, each held out in turn.
    #[default]
    Cv,
    /// Train on the oldest rows, then score and append the later ones step by step.
    Time,
    /// Hold out each user's last review or basket.
    Last,
    /// Score on [`EvaluateOptions::test`], and train on all other rows.
    Test,
}

/// The protocol, models and metrics of an evaluation.
#[derive(Clone, Debug)]
pub struct EvaluateOptions {
    /// How rows are held out.
    pub protocol: Protocol,
    /// The number of folds, or of periods under [`Protocol::Time`]. [`Protocol::Last`] and [`Protocol::Test`] have one.
    pub folds: usize,
    /// If empty, both models and every baseline run, and a cross-validation of dated rows adds a time replay.
    pub models: Vec<Method>,
    /// The vector dimensions to try. If empty, those of `settings`.
    pub dims: Vec<usize>,
    /// An additional cutoff at which every metric is reported.
    pub n: Option<usize>,
    /// The lowest relevant rating. `None` for [`crate::Scale::liked`].
    pub threshold: Option<f64>,
    /// Also scores copies of training reviews, as most papers do. That leak inflates every model's metrics.
    pub plain_folds: bool,
    /// Allows lists to contain the user's earlier purchases, and counts a repeat purchase as a hit.
    pub include_seen: bool,
    /// The training settings. `None` for the store's.
    pub settings: Option<Settings>,
    /// The rows of [`Protocol::Test`].
    pub test: Vec<TestRow>,
    /// Another tool's lists, as (user, item) pairs in rank order. They need [`Protocol::Last`] or [`Protocol::Test`].
    pub lists: Option<Vec<(String, String)>>,
}

impl Default for EvaluateOptions {
    fn default() -> Self {
        Self {
            protocol: Protocol::Cv,
            folds: 5,
            models: Vec::new(),
            dims: Vec::new(),
            n: None,
            threshold: None,
            plain_folds: false,
            include_seen: false,
            settings: None,
            test: Vec::new(),
            lists: None,
        }
    }
}

impl EvaluateOptions {
    /// Validates the options, and returns one config for each row of the results.
    pub(crate) fn build_training_configs(&self, store_settings: &Settings) -> Result<Vec<TrainingConfig>> {
        self.validate_options()?;
        let settings = self.settings.as_ref().unwrap_or(store_settings);
        let default_methods =
            Method::VARIANTS.iter().filter(|&&method| self.include_seen || method != Method::MostBought);
        let methods = if self.models.is_empty() { &Vec::from_iter(default_methods.copied()) } else { &self.models };
        let all_dims = if self.dims.is_empty() { &[settings.dims][..] } else { &self.dims };
        let mut configs: Vec<TrainingConfig> = Vec::new();
        for &method in methods {
            for &dims in all_dims.iter().take(if method.has_factors() { usize::MAX } else { 1 }) {
                let settings = Settings { dims, ..settings.clone() };
                settings.validate()?;
                if !configs.iter().any(|config| config.method == method && config.settings == settings) {
                    configs.push(TrainingConfig::new(method, settings));
                }
            }
        }
        Ok(configs)
    }

    fn validate_options(&self) -> Result<()> {
        check_range("folds", Some(self.folds), 2..=100)?;
        check_range("n", self.n, 1..=10_000)?;
        let message = match (self.protocol, &self.lists) {
            (Protocol::Cv, Some(_)) => "lists requires protocol \"last\" or \"test\", but protocol is \"cv\"",
            (Protocol::Time, Some(_)) => "lists requires protocol \"last\" or \"test\", but protocol is \"time\"",
            (_, Some(lists)) if lists.is_empty() => "lists has no rows",
            (Protocol::Test, _) if self.test.is_empty() => "protocol \"test\" requires at least one test row",
            (protocol, _) if protocol != Protocol::Test && !self.test.is_empty() => {
                "test rows require protocol \"test\""
            }
            _ => return Ok(()),
        };
        Err(Invalid::Request(message).into())
    }
}

/// Another tool's list for each user, in rank order.
pub type ExternalLists = HashMap<UserId, Vec<ItemId>>;

/// [`EvaluateOptions::test`] and [`EvaluateOptions::lists`], with names resolved to ids.
#[derive(Default)]
pub struct ExternalInputs {
    pub test: Vec<HeldOutRow>,
    pub lists: Option<ExternalLists>,
}

/// A row that lists and predicted ratings are scored against.
#[derive(Clone, Copy)]
pub struct HeldOutRow {
    pub user: UserId,
    pub item: ItemId,
    /// A row without a rating is always relevant.
    pub rating: Option<f32>,
}

impl From<&Observation> for HeldOutRow {
    fn from(row: &Observation) -> Self {
        Self { user: row.user, item: row.item, rating: row.as_review().map(|review| review.rating) }
    }
}
