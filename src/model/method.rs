//! The models and baselines that can be trained.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::ModelKind;

/// A model or a baseline that an evaluation can score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The default model.
    Blend,
    /// ParVecMF as published.
    Paper,
    /// The default model trained without any text.
    NoText,
    /// A truncated SVD of the rating matrix: the paper's baseline.
    Svd,
    /// Item-based nearest neighbours, by shared reviewers.
    ItemKnn,
    /// The items with the most reviews.
    Popularity,
    /// Time-decayed popularity, at the best of several half-lives.
    RecentPopularity,
    /// The user's own purchase frequency, weighted by recency. It applies to lists that may contain repeats.
    MostBought,
}

impl Method {
    pub(crate) fn uses_text(self) -> bool {
        matches!(self, Self::Blend | Self::Paper)
    }

    /// Whether training fits the blend weights to the data.
    pub(crate) fn is_tuned(self) -> bool {
        matches!(self, Self::Blend | Self::NoText)
    }

    pub(crate) fn has_factors(self) -> bool {
        matches!(self, Self::Blend | Self::Paper | Self::NoText | Self::Svd)
    }

    /// Whether bursts of new accounts are discounted. Baselines that only count interactions use the raw counts.
    pub(crate) fn discounts_bursts(self) -> bool {
        !matches!(self, Self::Popularity | Self::RecentPopularity | Self::ItemKnn | Self::MostBought)
    }
}

impl From<ModelKind> for Method {
    fn from(kind: ModelKind) -> Self {
        match kind {
            ModelKind::Blend => Self::Blend,
            ModelKind::Paper => Self::Paper,
        }
    }
}
