//! The public result types of an explanation.

use serde::Serialize;

use super::basis::Basis;
use crate::EventKind;

/// A score decomposed by signal, with supporting evidence. It identifies no other user.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
pub struct Explanation {
    /// The same score as in the user's recommendations.
    pub score: f32,
    /// The predicted rating. NaN, or `null` in JSON, if the store has only events.
    #[cfg_attr(feature = "serve", schemars(with = "Option<f32>"))]
    pub stars: f32,
    /// Whether the score is personalized.
    pub basis: Basis,
    /// The contribution of each group of signals. The contributions sum to `score`.
    #[serde(serialize_with = "crate::as_object")]
    #[cfg_attr(feature = "serve", schemars(with = "std::collections::BTreeMap<String, f32>"))]
    pub parts: Vec<(&'static str, f32)>,
    /// Positive evidence only: past items, then keywords, then quotes, each in descending order of strength.
    pub evidence: Vec<Evidence>,
}

/// One piece of evidence for a score.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evidence {
    /// An item that the user has rated positively.
    PastItem {
        /// The item's id.
        item: String,
        /// The item's title in the catalogue.
        title: Option<String>,
        /// The user's rating of the item.
        rating: f32,
        /// The item's contribution to the explained score.
        influence: f32,
    },
    /// An item that the user has bought, added to a cart or viewed, but not reviewed.
    PastEvent {
        /// The item's id.
        item: String,
        /// The item's title in the catalogue.
        title: Option<String>,
        /// The strongest kind of event that the user has with the item.
        event: EventKind,
        /// The item's contribution to the explained score.
        influence: f32,
    },
    /// Keywords that are over-represented both in the item's text and in the text of items that the user likes.
    Words {
        /// The keywords, in lower case.
        words: Vec<String>,
    },
    /// A sentence from another user's positive review. It contains no link, e-mail address or phone number.
    Quote {
        /// The review's rating.
        rating: f32,
        /// The review's headline, or an empty string if it cannot be shown.
        summary: String,
        /// The quoted sentence.
        text: String,
        /// The cosine similarity of the review with the user's reviews.
        similarity: f32,
    },
}
