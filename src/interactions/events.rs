//! One user's event log: baskets, returns, and the summary of each item's events.
//!
//! A history has one interaction per item, so signals treat a purchased item like a reviewed one. The full event log is
//! stored beside the history, for basket pairs and repeat features.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::{
    EventKind,
    id::{EventId, ItemId},
    table::TableValue,
};

/// The weight of each kind of event, relative to 1 for a review with the maximum rating.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventWeights {
    /// The kind that the model predicts: purchases, unless the store has neither purchases nor reviews.
    pub goal: EventKind,
    pub purchase: f32,
    pub cart: f32,
    pub view: f32,
}

impl Default for EventWeights {
    fn default() -> Self {
        Self::from_goal(EventKind::Purchase)
    }
}

impl EventWeights {
    /// The weights before tuning: 1 for `goal` and stronger kinds, otherwise 0.6 for a cart event and 0.3 for a view.
    pub fn from_goal(goal: EventKind) -> Self {
        let weight = |kind, default| if goal <= kind { 1.0 } else { default };
        Self { goal, purchase: 1.0, cart: weight(EventKind::Cart, 0.6), view: weight(EventKind::View, 0.3) }
    }

    /// A return has weight 0.
    #[inline(always)]
    pub fn get_weight(&self, kind: EventKind) -> f32 {
        [0.0, self.view, self.cart, self.purchase][kind as usize]
    }
}

/// An event without its user, item and time.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct EventRecord {
    pub id: EventId,
    /// Bits 0 and 1 are the kind, bit 2 is [`CANCELLED`], bit 3 is [`DUPLICATE_LINE`], and the rest is the basket hash.
    bits: u32,
    /// 0 if unknown.
    pub quantity: f32,
}

const KIND_MASK: u32 = 3;
/// Set on a purchase that has been fully returned.
const CANCELLED: u32 = 4;
/// Set on each line of an item in a basket after the first.
const DUPLICATE_LINE: u32 = 8;
const BASKET_SHIFT: u32 = 4;

impl EventRecord {
    /// `basket_hash` is a hash of the order id or, if there is none, of the time.
    pub fn new(id: EventId, kind: EventKind, basket_hash: Option<u64>, quantity: Option<f32>) -> Self {
        let basket_bits = basket_hash.map_or(0, |hash| (hash as u32 >> BASKET_SHIFT).max(1));
        Self { id, bits: basket_bits << BASKET_SHIFT | kind as u32, quantity: quantity.unwrap_or(0.0).min(f32::MAX) }
    }

    pub fn kind(&self) -> EventKind {
        EventKind::VARIANTS[(self.bits & KIND_MASK) as usize]
    }

    /// A 28-bit hash that distinguishes the baskets of one user.
    pub fn basket_hash(&self) -> Option<u32> {
        Some(self.bits >> BASKET_SHIFT).filter(|&hash| hash > 0)
    }
}

/// An entry of a user's event log. The log is sorted by time, except that the lines of a basket are contiguous.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct UserEvent {
    pub item: ItemId,
    /// Unix seconds plus 1, or 0 if the event has no time.
    time: u32,
    pub record: EventRecord,
}

impl TableValue for UserEvent {
    const FIELD_TYPES: &'static str = "iiiif";
}

impl UserEvent {
    pub fn new(item: ItemId, time: Option<i64>, record: EventRecord) -> Self {
        Self { item, time: time.map_or(0, |time| (time + 1).clamp(1, u32::MAX.into()) as u32), record }
    }

    /// Unix seconds.
    pub fn time(&self) -> Option<i64> {
        self.time.checked_sub(1).map(i64::from)
    }

    pub fn kind(&self) -> EventKind {
        self.record.kind()
    }

    /// Whether this is a purchase that was not returned. True for at most one line of each item in a basket.
    #[inline(always)]
    pub fn is_bought(&self) -> bool {
        self.record.bits & (KIND_MASK | CANCELLED | DUPLICATE_LINE) == EventKind::Purchase as u32
    }

    /// Whether both events are lines of the same basket.
    #[inline(always)]
    pub fn shares_basket(&self, other: &Self) -> bool {
        let flags = CANCELLED | DUPLICATE_LINE;
        self.record.bits | flags == other.record.bits | flags && self.record.basket_hash().is_some()
    }

    fn sort_key(&self) -> (u32, EventId) {
        (self.time, self.record.id)
    }
}

/// The baskets of an event log that have a purchase that was not returned, oldest first.
pub fn iter_baskets(events: &[UserEvent]) -> impl DoubleEndedIterator<Item = &[UserEvent]> {
    events.chunk_by(UserEvent::shares_basket).filter(|basket| basket.iter().any(UserEvent::is_bought))
}

/// Sorts one user's events into log order, and recomputes their [`CANCELLED`] and [`DUPLICATE_LINE`] flags.
pub fn normalize_events(events: &mut [UserEvent]) {
    events.iter_mut().for_each(|event| event.record.bits &= !(CANCELLED | DUPLICATE_LINE));
    if events.iter().any(|event| event.kind() == EventKind::Return) {
        events.sort_unstable_by_key(|event| (event.item, event.sort_key()));
        events.chunk_by_mut(|left, right| left.item == right.item).for_each(cancel_returned_purchases);
    }
    events.sort_unstable_by_key(|event| {
        (event.record.bits & !CANCELLED, event.item, event.record.bits, event.sort_key())
    });
    let mut keyed_lines = Vec::with_capacity(events.len());
    for basket in events.chunk_by(UserEvent::shares_basket) {
        let basket_key = basket.iter().map(UserEvent::sort_key).min();
        for (index, &(mut line)) in basket.iter().enumerate() {
            if index > 0 && basket[index - 1].item == line.item {
                line.record.bits |= DUPLICATE_LINE;
            }
            keyed_lines.push((basket_key, line));
        }
    }
    keyed_lines.sort_by_key(|&(basket_key, _)| basket_key);
    events.iter_mut().zip(keyed_lines).for_each(|(event, (_, line))| *event = line);
}

/// Subtracts each return from the purchases of the same order or, if there are none, from earlier purchases, newest
/// first. `events` are those of one item, oldest first.
fn cancel_returned_purchases(events: &mut [UserEvent]) {
    // Each purchase's index in `events`, and its quantity that has not been returned.
    let mut purchases = Vec::new();
    let mut returns = Vec::new();
    for (index, event) in events.iter().enumerate() {
        match event.kind() {
            EventKind::Purchase => purchases.push((index, event.record.quantity)),
            EventKind::Return => returns.push(*event),
            _ => {}
        }
    }
    for UserEvent { time, record, .. } in returns {
        let is_same_order =
            |event: &UserEvent| record.basket_hash().is_some() && event.record.basket_hash() == record.basket_hash();
        let has_order = purchases.iter().any(|&(index, _)| is_same_order(&events[index]));
        let mut unmatched_quantity = record.quantity;
        for (index, net_quantity) in purchases.iter_mut().rev() {
            let purchase = &mut events[*index];
            let is_match = if has_order { is_same_order(purchase) } else { time == 0 || purchase.time <= time };
            if !is_match || purchase.record.bits & CANCELLED != 0 {
                continue;
            }
            // If either quantity is unknown, the entire line is cancelled.
            let returned = if record.quantity == 0.0 { *net_quantity } else { net_quantity.min(unmatched_quantity) };
            (*net_quantity, unmatched_quantity) = (*net_quantity - returned, unmatched_quantity - returned);
            if *net_quantity <= 0.0 {
                purchase.record.bits |= CANCELLED;
            }
            let cancels_all_lines = has_order && record.quantity == 0.0;
            if !cancels_all_lines && (unmatched_quantity <= 0.0 || returned == 0.0) {
                break;
            }
        }
    }
}

/// The aggregate of one user's events for one item.
pub struct ItemEventSummary {
    /// The newest event of the strongest kind.
    pub event: UserEvent,
    /// The number of baskets that contain the item.
    pub basket_count: u32,
}

/// One summary per item, sorted by item. An item whose only events are returned purchases has none.
pub fn summarize_events(events: &[UserEvent]) -> Vec<ItemEventSummary> {
    let is_positive =
        |event: &UserEvent| event.is_bought() || matches!(event.kind(), EventKind::View | EventKind::Cart);
    let mut events = Vec::from_iter(events.iter().copied().filter(is_positive));
    events.sort_unstable_by_key(|event| (event.item, event.kind(), event.sort_key()));
    let summarize_item = |events: &[UserEvent]| ItemEventSummary {
        event: events[events.len() - 1],
        basket_count: events.iter().filter(|event| event.is_bought()).count() as u32,
    };
    events.chunk_by(|left, right| left.item == right.item).map(summarize_item).collect()
}

#[cfg(test)]
mod tests {
    use super::{EventKind::*, *};

    /// Each row is the kind, time, order id and quantity of an event for one item. Returns the times of the purchases
    /// that are not cancelled.
    fn find_purchase_times(rows: &[(EventKind, i64, u64, Option<f32>)]) -> Vec<i64> {
        let create_event = |(id, &(kind, time, order, quantity)): (u32, &(_, _, u64, _))| {
            UserEvent::new(ItemId(1), Some(time), EventRecord::new(EventId(id), kind, Some(order << 8), quantity))
        };
        let mut events = Vec::from_iter((1..).zip(rows).map(create_event));
        events.reverse();
        normalize_events(&mut events);
        events.iter().filter(|event| event.is_bought()).filter_map(UserEvent::time).collect()
    }

    #[test]
    fn return_cancels_purchases_of_same_order_or_earlier_time() {
        let [first, second] = [(Purchase, 10, 1, Some(6.0)), (Purchase, 20, 2, Some(2.0))];
        assert_eq!(find_purchase_times(&[first, second, (Return, 30, 9, None)]), [10]);
        assert_eq!(find_purchase_times(&[first, second, (Return, 15, 9, None)]), [20]);
        assert_eq!(find_purchase_times(&[first, second, (Return, 5, 9, None)]), [10, 20]);
        assert_eq!(find_purchase_times(&[first, second, (Return, 30, 1, None)]), [20]);
        assert_eq!(find_purchase_times(&[first, second, (Return, 30, 9, Some(1.0))]), [10, 20]);
        assert_eq!(find_purchase_times(&[first, second, (Return, 30, 9, Some(7.0))]), [10]);
        assert_eq!(
            find_purchase_times(&[first, second, (Return, 30, 9, Some(7.0)), (Return, 40, 8, Some(1.0))]),
            [0; 0]
        );
        assert_eq!(find_purchase_times(&[first, second, (Return, 30, 2, Some(5.0))]), [10]);
        assert_eq!(find_purchase_times(&[first, first, second]), [10, 20]);
        assert_eq!(find_purchase_times(&[first, first, (Return, 30, 1, Some(6.0))]), [10]);
        assert_eq!(find_purchase_times(&[first, first, second, (Return, 30, 1, None), (Return, 30, 1, None)]), [20]);
    }
}
