//! Implicit feedback: purchases, cart additions, views and returns.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// One order line or other event, as it was read from the input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// `None` for a guest, whose order still counts as a basket.
    pub user: Option<String>,
    /// The item's id.
    pub item: String,
    /// The type of the event.
    #[serde(rename = "event")]
    pub kind: EventKind,
    /// Unix seconds.
    pub time: Option<i64>,
    /// The milliseconds of `time`, from 1 to 999. `None` if they are unknown or 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub millisecond: Option<u16>,
    /// When the source last modified the event, in Unix seconds. Of two states, the one modified later wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_at: Option<i64>,
    /// The number of units bought or returned, which is positive.
    pub quantity: Option<f64>,
    /// The order id. Without one, a user's purchases with the same timestamp form a basket.
    pub order: Option<String>,
    /// The id of the event or the order line in the source system.
    #[serde(rename = "event_id", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl Event {
    /// Returns `time` with its `millisecond`, in Unix milliseconds.
    pub fn get_time_ms(&self) -> Option<i64> {
        self.time?.checked_mul(1000)?.checked_add(self.millisecond.unwrap_or(0).into())
    }
}

/// The type of an event, ordered from the weakest signal of interest to the strongest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EventKind {
    /// The user returned the item, which cancels its purchase.
    Return,
    /// The user viewed the item.
    View,
    /// The user added the item to a cart.
    Cart,
    /// The user bought the item.
    #[default]
    Purchase,
}

impl EventKind {
    /// The variant's name in lower case.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
