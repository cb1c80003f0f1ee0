//! The user-specified model settings.

use std::{fmt, ops::RangeInclusive};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::{Invalid, Result};

/// Which model a store serves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantArray)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum ModelKind {
    /// ParVecMF blended with text, co-review, popularity, rating and recency signals, with automatically tuned weights.
    #[default]
    Blend,
    /// ParVecMF as published.
    Paper,
}

/// How PV-DM combines the paragraph vector with the context word vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantArray)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Combine {
    /// Their average.
    #[default]
    Mean,
    /// Their concatenation, which keeps word order and costs `2 * window + 1` times as much.
    Concat,
}

/// Which texts share a paragraph vector while the word vectors are trained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantArray)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Paragraph {
    /// All reviews of an item.
    Item,
    /// Each review has a separate vector, as in the paper.
    Review,
}

/// The settings of a training. A field that is `None` is chosen automatically.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Settings {
    /// The model to serve.
    pub model: ModelKind,
    /// Dimensions of word, paragraph and factor vectors.
    pub dims: usize,
    /// Words of context on each side. 0 gives PV-DBOW.
    pub window: usize,
    /// How the context vectors are combined.
    pub combine: Combine,
    /// Words with fewer occurrences than this are excluded.
    pub min_count: usize,
    /// The threshold for subsampling frequent words, as in gensim. 0 disables subsampling.
    pub sample: f64,
    /// The seed of all random draws.
    pub seed: u64,
    /// Which texts share a paragraph vector in training.
    pub paragraph: Option<Paragraph>,
    /// Passes over the text in training.
    pub epochs: Option<usize>,
    /// Passes over a text when its vector is inferred.
    pub infer_epochs: Option<usize>,
    /// The number of ALS sweeps.
    pub iterations: Option<usize>,
    /// The regularisation of a user's factors towards their prior.
    pub lambda_user: Option<f32>,
    /// The regularisation of an item's factors towards its prior.
    pub lambda_item: Option<f32>,
    /// The confidence in a rated pair.
    pub confidence_rated: Option<f32>,
    /// The confidence that an unrated pair is 0.
    pub confidence_unrated: Option<f32>,
    /// Scales the text priors of the factors. 0 turns them off.
    pub prior_strength: Option<f32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: ModelKind::default(),
            dims: 64,
            window: 5,
            combine: Combine::default(),
            min_count: 1,
            sample: 1e-4,
            seed: 1,
            paragraph: None,
            epochs: None,
            infer_epochs: None,
            iterations: None,
            lambda_user: None,
            lambda_item: None,
            confidence_rated: None,
            confidence_unrated: None,
            prior_strength: None,
        }
    }
}

impl Settings {
    /// Returns an error that describes the first setting whose value differs in `saved`.
    pub(crate) fn find_difference(&self, saved: &Self) -> Option<Invalid> {
        let (requested, saved) = (serde_json::to_value(self).ok()?, serde_json::to_value(saved).ok()?);
        let (name, value) = saved.as_object()?.iter().find(|&(name, value)| requested[name] != *value)?;
        let saved = (!value.is_null()).then(|| value.to_string().replace('"', ""));
        Some(Invalid::SettingDiffers { setting: name.clone(), saved })
    }

    /// Whether `resolved` has the same value for every setting that is not `None` in `self`.
    pub(crate) fn is_satisfied_by(&self, used: &Self) -> bool {
        let (given, used) = (serde_json::json!(self), serde_json::json!(used));
        given.as_object().into_iter().flatten().all(|(name, value)| value.is_null() || used[name] == *value)
    }

    /// Fails with [`Invalid::OutOfRange`] if a value is outside its range.
    pub fn validate(&self) -> Result<()> {
        check_range("dims", Some(self.dims), 1..=1024)?;
        check_range("window", Some(self.window), 0..=50)?;
        check_range("min_count", Some(self.min_count), 0..=1_000_000_000)?;
        check_range("sample", Some(self.sample), 0.0..=1e12)?;
        check_range("epochs", self.epochs, 1..=10_000)?;
        check_range("infer_epochs", self.infer_epochs, 1..=10_000)?;
        check_range("iterations", self.iterations, 1..=10_000)?;
        check_range("lambda_user", self.lambda_user, 1e-6..=1e9)?;
        check_range("lambda_item", self.lambda_item, 1e-6..=1e9)?;
        check_range("confidence_rated", self.confidence_rated, 1e-6..=1e9)?;
        check_range("confidence_unrated", self.confidence_unrated, 0.0..=self.confidence_rated.unwrap_or(1e9))?;
        check_range("prior_strength", self.prior_strength, 0.0..=1e9)
    }
}

pub(crate) fn check_range<T: PartialOrd + fmt::Display>(
    setting: &'static str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<()> {
    match value {
        Some(value) if !range.contains(&value) => {
            let [lowest, highest, value] = [range.start(), range.end(), &value].map(T::to_string);
            Err(Invalid::OutOfRange { setting, lowest, highest, value }.into())
        }
        _ => Ok(()),
    }
}
