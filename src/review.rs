//! Input records: reviews, their rating scale and catalogue entries.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// One review, as it was read from the input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// `None` for a guest, whose review contributes only to its item.
    pub user: Option<String>,
    /// The item reviewed.
    pub item: String,
    /// The rating, on the store's [`Scale`].
    pub rating: f64,
    /// Unix seconds.
    pub time: Option<i64>,
    /// The milliseconds of `time`, from 1 to 999. `None` if they are unknown or 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub millisecond: Option<u16>,
    /// When the source last modified the review, in Unix seconds. Of two states, the one modified later wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_at: Option<i64>,
    /// The headline, or `""`.
    pub summary: String,
    /// The body, or `""`.
    pub text: String,
    /// How many readers found the review helpful.
    pub helpful: Option<u32>,
    /// The review's id in the source system. It distinguishes a guest's edit from another guest's review.
    #[serde(rename = "review_id", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl Review {
    /// Returns `time` with its `millisecond`, in Unix milliseconds.
    pub fn get_time_ms(&self) -> Option<i64> {
        self.time?.checked_mul(1000)?.checked_add(self.millisecond.unwrap_or(0).into())
    }
}

/// An item's metadata. A field that is `None` keeps its stored value.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CatalogEntry {
    /// The item's id.
    pub item: String,
    /// Shown beside the id in tables.
    pub title: Option<String>,
    /// Matched by category filters. `|` separates categories, and `>` separates the levels of one category.
    pub category: Option<String>,
    /// Items that share a group are variants of one product.
    pub group: Option<String>,
    /// Gives the item a vector before it has reviews.
    pub description: Option<String>,
    /// Matched by brand filters.
    pub brand: Option<String>,
    /// Compared by price filters. It is not negative.
    pub price: Option<f64>,
}

/// The inclusive range of ratings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
pub struct Scale {
    min: f64,
    max: f64,
}

impl Default for Scale {
    fn default() -> Self {
        Self { min: 0.5, max: 5.0 }
    }
}

impl Scale {
    /// Returns `None` unless `-1e6 <= min < max <= 1e6`.
    pub fn new(min: f64, max: f64) -> Option<Self> {
        (-1e6 <= min && min < max && max <= 1e6).then_some(Self { min, max })
    }

    /// The lowest rating.
    pub fn min(self) -> f64 {
        self.min
    }

    /// The highest rating.
    pub fn max(self) -> f64 {
        self.max
    }

    /// Whether `rating` lies on the scale.
    pub fn contains(self, rating: f64) -> bool {
        (self.min..=self.max).contains(&rating)
    }

    /// Maps `rating` linearly from the scale to the range 0 to 1.
    pub fn fraction(self, rating: f64) -> f64 {
        (rating - self.min) / (self.max - self.min)
    }

    /// The lowest rating that counts as liked: 4 of 5, 8 of 10, and proportionally on other scales.
    pub fn liked(self) -> f64 {
        let origin = if self.min <= 1.0 && self.max > 1.0 { self.min.min(0.0) } else { self.min };
        origin + (self.max - origin) * 4.0 / 5.0
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.min, self.max)
    }
}

impl FromStr for Scale {
    type Err = String;

    /// Parses `1-10`, `1..10`, `1,10` or `1:10`. A single number such as `10` is the maximum of a scale from 0.
    fn from_str(text: &str) -> Result<Self, String> {
        let parse_number = |bound: &str| bound.trim().parse::<f64>().ok();
        let parse_bounds = |offset: usize, separator: &str| {
            Self::new(parse_number(&text[..offset])?, parse_number(&text[offset + separator.len()..])?)
        };
        ["..", ",", ":", "-"]
            .into_iter()
            .flat_map(|separator| text.match_indices(separator))
            .find_map(|(offset, separator)| parse_bounds(offset, separator))
            .or_else(|| Self::new(0.0, parse_number(text)?))
            .ok_or_else(|| {
                format!("invalid scale {text:?}: expected MIN-MAX with -1e6 <= MIN < MAX <= 1e6, such as 1-10")
            })
    }
}
