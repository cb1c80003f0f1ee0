//! Sums the signals that are independent of the user into the item biases that the index stores.

use super::{
    features::{ActivityView, ItemActivity, SignalKind},
    parameters::RankingParameters,
    retrieval::ItemBiases,
};
use crate::{
    id::ItemId,
    table::{TableView, Tables},
};

type TimedSignalFn = fn(&ItemActivity) -> f32;

pub struct ItemBiasCalculator<'a> {
    activity: ActivityView<'a>,
    /// Each [`SignalKind::Item`] signal's weights in the two blends, and its stored values.
    stored_signals: Vec<(ItemBiases, TableView<'a, ItemId, f32>)>,
    /// Each [`SignalKind::Timed`] signal's weights in the two blends, and its function.
    timed_signals: Vec<(ItemBiases, TimedSignalFn)>,
}

impl<'a> ItemBiasCalculator<'a> {
    pub fn new(parameters: &'a RankingParameters, tables: &'a Tables) -> Self {
        let (mut stored_signals, mut timed_signals) = (Vec::new(), Vec::new());
        for signal in parameters.iter_signals() {
            let weights = ItemBiases {
                personal: parameters.personal.get_weight(signal),
                visitor: parameters.visitor.get_weight(signal),
            };
            match signal.kind {
                SignalKind::Item { .. } => stored_signals.push((weights, tables.view(&signal.get_value_table()))),
                SignalKind::Timed { value } => timed_signals.push((weights, value)),
                _ => {}
            }
        }
        Self { activity: ActivityView::new(tables, &parameters.clock), stored_signals, timed_signals }
    }

    pub fn compute_biases(&self, item: ItemId) -> ItemBiases {
        let (mut biases, activity) = (ItemBiases { personal: 0.0, visitor: 0.0 }, self.activity.get_activity(item));
        let stored_values = self.stored_signals.iter().map(|(weights, values)| (weights, values.value(item)));
        let timed_values =
            self.timed_signals.iter().map(|(weights, compute_value)| (weights, compute_value(&activity)));
        for (weights, value) in stored_values.chain(timed_values) {
            biases.personal += weights.personal * value;
            biases.visitor += weights.visitor * value;
        }
        biases
    }
}
