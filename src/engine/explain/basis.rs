//! The label that tells a personalized result from a fallback. Lists, predictions and explanations all carry it.

use serde::Serialize;

/// Whether a result is personalized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// Computed from the data of this user and this item.
    Personal,
    /// Not personalized, because the user or the item is unknown.
    Fallback,
}

impl Basis {
    pub(crate) fn from_personalized(is_personalized: bool) -> Self {
        if is_personalized { Self::Personal } else { Self::Fallback }
    }

    /// Returns `personal` or `fallback`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Personal => "personal",
            Self::Fallback => "fallback",
        }
    }
}
