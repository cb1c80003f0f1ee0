//! Cold-start offsets. They stand in for the popularity of an item with no history, so that it can rank by its text.

use crate::{
    id::ItemId,
    rank::features::{
        context::SignalContext,
        signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule, find_signal},
    },
    table::Table,
};

/// For an item with no history: the number of such items that entered the catalogue in the same load or a later one.
pub const NEW_ITEM_COHORT_SIZES: Table<ItemId, f32> = Table::new("new item crowds");

pub static NEW_ITEM: &Signal = find_signal(&SIGNALS, "new_item");

pub static SIGNALS: [Signal; 2] = [
    Signal {
        name: "new_item",
        component: ScoreComponent::Popularity,
        kind: SignalKind::Item { value: |context, item| f32::from(!context.histories.has_item_history(item)) },
        default_weights: DefaultWeights::for_all_blends(0.0),
        tuning: TuningRule::Free,
    },
    Signal {
        name: "new_item_crowding",
        component: ScoreComponent::Popularity,
        kind: SignalKind::Item { value: compute_cohort_penalty },
        default_weights: DefaultWeights::for_all_blends(-1.0),
        tuning: TuningRule::Fixed,
    },
];

/// `ln(cohort size / expected_new_items)`, or 0 if that is negative. First interactions occur at a roughly constant
/// rate, so a larger cohort, such as one of unsold stock, shares the same total probability.
fn compute_cohort_penalty(context: &SignalContext<'_>, item: ItemId) -> f32 {
    let has_history = context.histories.has_item_history(item);
    let cohort_size = if has_history { 0.0 } else { context.tables.view(&NEW_ITEM_COHORT_SIZES).value(item) };
    (cohort_size / context.expected_new_items).max(1.0).ln()
}
