//! The user side of each signal of a blend.

use foldhash::HashMap;

use super::{
    blend::BlendTerm,
    boosts::{Boosts, ItemScores},
    features::{PairSums, PairTable, RepeatFeatures, Signal, VectorSpace},
    retrieval::BlendKind,
};
use crate::id::ItemId;

/// The user side of one signal, before its weight is applied.
pub(super) enum UserRepresentation {
    /// A query vector, for dot products with the item vectors of the space.
    Vector(&'static VectorSpace, Vec<f32>),
    Scores(Boosts),
    /// The signal is independent of the user, or its values are in the profile's `pair_sums` or `repeat_features`.
    None,
}

/// It keeps each signal separate, so that tuning and explanations can read their values.
pub struct Profile {
    pub(super) terms: Vec<(BlendTerm, UserRepresentation)>,
    /// Each has one lane per term that reads the table, in the order of `terms`.
    pub(super) pair_sums: Vec<(&'static PairTable, PairSums)>,
    pub(super) repeat_features: Option<HashMap<ItemId, RepeatFeatures>>,
    /// Selects the item biases. With `None`, they are 0.
    pub(super) blend_kind: Option<BlendKind>,
}

impl Profile {
    pub const EMPTY: Self = Self { terms: Vec::new(), pair_sums: Vec::new(), repeat_features: None, blend_kind: None };

    /// Adds precomputed `scores` as a term with weight 1.
    pub fn add_scores(&mut self, signal: &'static Signal, scores: ItemScores) {
        self.terms.push((BlendTerm { signal, weight: 1.0 }, UserRepresentation::Scores(scores.into_iter().collect())));
    }

    pub fn iter_terms(&self) -> impl Iterator<Item = BlendTerm> {
        self.terms.iter().map(|&(term, _)| term)
    }

    /// The sum of the added scores that also apply to an item that the user has bought.
    pub(super) fn sum_supplied_scores(&self, item: ItemId) -> f32 {
        let scores = self.terms.iter().filter_map(|(term, representation)| match representation {
            UserRepresentation::Scores(scores) if term.signal.scores_repeats() => Some(scores.get_amount(item)),
            _ => None,
        });
        scores.sum()
    }

    pub(super) fn get_repeat_features(&self, item: ItemId) -> Option<&RepeatFeatures> {
        self.repeat_features.as_ref()?.get(&item)
    }

    pub(super) fn has_bought(&self, item: ItemId) -> bool {
        self.get_repeat_features(item).is_some_and(RepeatFeatures::is_bought)
    }

    pub(super) fn find_pair_sums(&self, table: &PairTable) -> Option<&PairSums> {
        self.pair_sums.iter().find(|(candidate, _)| candidate.name == table.name).map(|(_, sums)| sums)
    }
}
