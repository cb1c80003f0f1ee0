//! The ways in which a signal can weight the items of a user's history.

use std::ops::{Index, IndexMut};

use strum::EnumCount;

use super::context::{SignalContext, UserContext};
use crate::id::ItemId;

/// The decay factor per step back in a history. Interactions within one hour are unordered and form a single step.
pub(super) const STEP_DECAY: f32 = 0.7;
const FRESH_HALF_LIFE_DAYS: f32 = 30.0;

#[derive(Clone, Copy, PartialEq, EnumCount)]
pub enum HistoryWeighting {
    /// The preference, with no decay.
    All,
    /// The preference, decayed by [`STEP_DECAY`] per step.
    Recent,
    /// The preference for the newest step, and 0 for all others.
    Last,
    /// The preference, decayed at a half-life of 30 days, so that it vanishes for an inactive user.
    Fresh,
    /// A negative weight for an item with a low rating, and 0 for all others.
    Disliked,
    /// The same weights as `All`, but a sum over pairs stays linear: its square root is not taken.
    Sum,
}

/// One item's weight under each [`HistoryWeighting`].
#[derive(Clone, Copy, Default)]
pub struct HistoryWeights([f32; HistoryWeighting::COUNT]);

impl Index<HistoryWeighting> for HistoryWeights {
    type Output = f32;

    #[inline(always)]
    fn index(&self, weighting: HistoryWeighting) -> &f32 {
        &self.0[weighting as usize]
    }
}

impl IndexMut<HistoryWeighting> for HistoryWeights {
    #[inline(always)]
    fn index_mut(&mut self, weighting: HistoryWeighting) -> &mut f32 {
        &mut self.0[weighting as usize]
    }
}

pub type WeightedItem = (ItemId, HistoryWeights);

/// Returns the user's recent history, newest first, with weights. `All`, `Recent` and `Last` are each divided by the L2
/// norm that they would have if every review had the maximum rating.
pub fn weight_history(context: &SignalContext<'_>, user: UserContext<'_>) -> Vec<WeightedItem> {
    use HistoryWeighting::{All, Disliked, Fresh, Last, Recent, Sum};

    let (history, feedback_weights) = (user.get_recent_history(), &context.feedback_weights);
    let (mut items, mut squared_norms) = (Vec::with_capacity(history.len()), HistoryWeights::default());
    let (mut decay, mut hour) = (1.0, history.last().and_then(|interaction| interaction.hour()));
    for interaction in history.iter().rev() {
        if std::mem::replace(&mut hour, interaction.hour()) != interaction.hour() {
            decay *= STEP_DECAY;
        }
        let preference = feedback_weights.compute_preference(interaction);
        let max_preference = interaction.event_kind().map_or(1.0, |_| preference);
        let mut weights = HistoryWeights::default();
        for (weighting, factor) in [(All, 1.0), (Recent, decay), (Last, if decay == 1.0 { 1.0 } else { 0.0 })] {
            weights[weighting] = preference * factor;
            squared_norms[weighting] += (max_preference * factor).powi(2);
        }
        let age_days = hour.map_or(f32::INFINITY, |hour| context.clock.days_since(hour));
        weights[Fresh] = preference * (-age_days / FRESH_HALF_LIFE_DAYS).exp2();
        weights[Disliked] =
            interaction.rating().map_or(0.0, |_| feedback_weights.compute_positive_weight(interaction) - 1.0);
        items.push((interaction.counterpart_id(), weights));
    }
    let [all_scale, recent_scale, last_scale] =
        [All, Recent, Last].map(|weighting| squared_norms[weighting].sqrt().recip());
    for (_, weights) in &mut items {
        weights[All] *= all_scale;
        weights[Recent] *= recent_scale;
        weights[Last] *= last_scale;
        weights[Disliked] *= all_scale;
        weights[Sum] = weights[All];
    }
    items
}
