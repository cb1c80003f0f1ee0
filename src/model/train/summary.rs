//! The report of a training.

use serde::Serialize;

use crate::{
    EventKind, Settings, as_object,
    model::{metadata::Tuning, trained::Model, vocabulary::ModelVocabulary},
    rank::Blend,
};

/// The input sizes, timings and fitted values of a training.
#[derive(Clone, Debug, Serialize)]
pub struct TrainSummary {
    /// The number of reviews trained on.
    pub reviews: u64,
    /// The number of in-vocabulary tokens in the training text.
    pub words: u64,
    /// The number of distinct words in the vocabulary.
    pub vocabulary: usize,
    /// The duration of each phase.
    #[serde(serialize_with = "as_object")]
    pub seconds: Vec<(&'static str, f64)>,
    /// The settings used, with every optional value resolved.
    pub settings: Settings,
    /// The weight of each signal in a personal score.
    #[serde(serialize_with = "as_object")]
    pub weights: Vec<(&'static str, f32)>,
    /// The lowest rating counts `1 - dislike`, and the highest 1.
    pub dislike: f32,
    /// The number of positive interactions that the personal weights were fitted on. It is 0 for the default weights.
    pub tuned_on: u64,
    /// How those interactions were selected.
    pub tuning: Tuning,
    /// The weight of each signal in the score for an unknown user.
    #[serde(serialize_with = "as_object")]
    pub visitor_weights: Vec<(&'static str, f32)>,
    /// The number of events trained on.
    pub events: u64,
    /// The weight of each kind of event, relative to a review with the top rating. Empty if there are no events.
    #[serde(serialize_with = "as_object")]
    pub event_weights: Vec<(&'static str, f32)>,
}

impl TrainSummary {
    pub(crate) fn new(model: &Model, seconds: Vec<(&'static str, f64)>) -> Self {
        let meta = &model.meta;
        let list_weights = |blend: &Blend| blend.terms.iter().map(|term| (term.signal.name, term.weight)).collect();
        let kinds = [EventKind::Purchase, EventKind::Cart, EventKind::View].into_iter().filter(|_| meta.events > 0);
        Self {
            reviews: meta.reviews,
            words: meta.trained_words,
            vocabulary: ModelVocabulary::new(model).count_words(),
            seconds,
            settings: meta.settings.clone(),
            weights: list_weights(&meta.ranking.personal),
            dislike: meta.ranking.dislike_penalty,
            tuned_on: meta.tuned_on,
            tuning: meta.tuning,
            visitor_weights: list_weights(&meta.ranking.visitor),
            events: meta.events,
            event_weights: kinds.map(|kind| (kind.name(), meta.ranking.event_weights.get_weight(kind))).collect(),
        }
    }
}
