//! The filter and pagination options that all list queries share.

use serde::{Deserialize, Deserializer, Serialize};

use crate::rank::{SeenPolicy, VariantPolicy};

/// The filters and pagination of a list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct ListOptions {
    /// The maximum length of the list.
    pub n: usize,
    /// The number of top results to skip.
    pub offset: usize,
    /// Restricts the list to these ids.
    pub only: Option<Vec<String>>,
    /// Items to exclude, each for one user or, with no user, for all users.
    #[serde(deserialize_with = "deserialize_exclusions")]
    #[cfg_attr(feature = "serve", schemars(with = "Vec<Exclusion>"))]
    pub exclude: Vec<(Option<String>, String)>,
    /// Restricts the list to items in any of these catalogue categories or category levels. Case-insensitive.
    pub category: Vec<String>,
    /// Restricts the list to items of any of these brands. Case-insensitive.
    pub brand: Vec<String>,
    /// Restricts the list to items with at least this price.
    pub min_price: Option<f64>,
    /// Restricts the list to items with at most this price.
    pub max_price: Option<f64>,
    /// The maximum number of items from one category. An item counts toward each of its categories.
    pub per_category: Option<usize>,
    /// Lists every variant of a product, not only the one with the highest score.
    pub all_variants: bool,
    /// Also recommends items that the user has reviewed or bought, or that are in `liked`.
    pub include_seen: bool,
    /// Recommends only items that the user has bought before.
    pub again: bool,
}

/// An item id, or a pair of a user id and an item id.
#[derive(Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema), schemars(inline))]
#[serde(untagged, expecting = "each element of exclude must be an item id or a [user, item] pair")]
enum Exclusion {
    Item(String),
    Pair(Option<String>, String),
}

fn deserialize_exclusions<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(Option<String>, String)>, D::Error> {
    let to_pair = |exclusion| match exclusion {
        Exclusion::Item(item) => (None, item),
        Exclusion::Pair(user, item) => (user, item),
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(to_pair).collect())
}

impl Default for ListOptions {
    fn default() -> Self {
        Self {
            n: 5,
            offset: 0,
            only: None,
            exclude: Vec::new(),
            category: Vec::new(),
            brand: Vec::new(),
            min_price: None,
            max_price: None,
            per_category: None,
            all_variants: false,
            include_seen: false,
            again: false,
        }
    }
}

impl ListOptions {
    /// The rank of the last row of the requested page, which is the k of the top-k search.
    pub(super) fn get_last_rank(&self) -> usize {
        self.n.saturating_add(self.offset)
    }

    pub(super) fn get_seen_policy(&self) -> SeenPolicy {
        match (self.again, self.include_seen) {
            (true, _) => SeenPolicy::Only,
            (_, true) => SeenPolicy::Included,
            _ => SeenPolicy::Excluded,
        }
    }

    pub(super) fn get_variant_policy(&self) -> VariantPolicy {
        if self.all_variants || self.again { VariantPolicy::All } else { VariantPolicy::Best }
    }
}
