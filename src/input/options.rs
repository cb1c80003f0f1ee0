//! Read options and their value types.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// The meaning of a column.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Field {
    /// The author of a review, or the user of an event.
    User,
    /// The item of a review, an event or a catalogue entry.
    Item,
    /// A review's rating.
    Rating,
    /// The time of a review or an event.
    Time,
    /// A review's headline.
    Summary,
    /// A review's body.
    Text,
    /// A review's helpful votes.
    Helpful,
    /// An item's name.
    Title,
    /// An item's category.
    Category,
    /// The product that an item is a variant of.
    Group,
    /// An item's description.
    Description,
    /// The id that a review or an event has at its source.
    Id,
    /// An item's position in a ranked list.
    Rank,
    /// The kind of an event.
    Event,
    /// The number of units bought or returned.
    Quantity,
    /// The id of an order.
    Order,
    /// The state of a review, a product or an order, such as `spam`, `draft` or `refunded`.
    Status,
    /// An item's brand.
    Brand,
    /// An item's price.
    Price,
    /// When the source last modified a review or an event.
    UpdatedAt,
}

impl Field {
    pub(super) const ALL: &[Self] = Self::VARIANTS;

    /// The field's name, in lower case.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Field {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut fields = Self::ALL.iter().copied();
        let names = Vec::from_iter(fields.clone().map(Self::name));
        fields
            .find(|field| field.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| format!("unknown field {text:?}; the fields are {}", names.join(", ")))
    }
}

/// The kind of rows in a file to ingest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Display, EnumString, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FileKind {
    /// Ratings, with or without text.
    #[default]
    Reviews,
    /// Orders, carts, views and returns.
    Events,
}

/// The order of the numbers in a date such as `01/02/03`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
}

impl fmt::Display for DateOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Dmy => "dmy",
            Self::Mdy => "mdy",
            Self::Ymd => "ymd",
        })
    }
}

impl FromStr for DateOrder {
    type Err = String;

    /// Parses `dmy`, `mdy` and `ymd`, and aliases such as `day-first` and `MM/DD/YYYY`.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut letters: Vec<u8> = text.to_ascii_lowercase().bytes().filter(u8::is_ascii_alphabetic).collect();
        letters.dedup();
        match &letters[..] {
            b"dmy" | b"dm" | b"day" | b"dayfirst" | b"daymonth" | b"daymonthyear" => Ok(Self::Dmy),
            b"mdy" | b"md" | b"month" | b"monthfirst" | b"monthday" | b"monthdayear" | b"us" => Ok(Self::Mdy),
            b"ymd" | b"year" | b"yearfirst" | b"yearmonthday" | b"iso" => Ok(Self::Ymd),
            _ => {
                Err(format!("unknown date order {text:?}; use dmy (day first), mdy (month first) or ymd (year first)"))
            }
        }
    }
}

/// A text encoding, named by any label of the WHATWG Encoding Standard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.name())
    }
}

impl FromStr for Encoding {
    type Err = String;

    /// Also accepts Python's labels, such as `latin-1` and `utf-8-sig`.
    fn from_str(label: &str) -> Result<Self, String> {
        let dashed = label.to_ascii_lowercase().replace('_', "-").replace("-sig", "");
        [label, &dashed, &dashed.replace('-', ""), &dashed.replace("utf", "utf-")]
            .into_iter()
            .find_map(|label| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()))
            .map(Self)
            .ok_or_else(|| {
                format!("unknown encoding {label:?}; use a label such as utf-8, windows-1252, utf-16le or gbk")
            })
    }
}

/// Overrides for automatic detection. Columns and the date order take precedence over a saved
/// [`Layout`](super::Layout).
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The kind of every file of an ingest. `None` detects it from each file's columns.
    pub kind: Option<FileKind>,
    /// The column name of each field. An empty name leaves an optional field unmapped. Column numbers (from 1) for all
    /// required fields select a headerless table.
    pub columns: Vec<(Field, String)>,
    /// The order of dates such as `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// The encoding of text files that have no byte-order mark. It is never saved in a layout.
    pub encoding: Option<Encoding>,
    /// Whether a single invalid row or time fails its file.
    pub strict: bool,
}
