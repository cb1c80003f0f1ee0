//! Content-based similarity: the TF-IDF cosine of an item's title, and of its categories, with those of the user's
//! items. Titles match series and brands. The model computes [`CATALOG_PAIRS`] from the catalogue.

use crate::rank::features::{
    history_weighting::HistoryWeighting,
    signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule},
    tables::CATALOG_PAIRS,
};

// The measures of `CATALOG_PAIRS`.
pub const TITLE_COSINE: usize = 0;
pub const CATEGORY_COSINE: usize = 1;

const fn define_signal(
    name: &'static str,
    measure: usize,
    weighting: HistoryWeighting,
    default_weights: DefaultWeights,
) -> Signal {
    let kind = SignalKind::Pairs { table: &CATALOG_PAIRS, measure, weighting };
    Signal { name, component: ScoreComponent::SimilarItems, kind, default_weights, tuning: TuningRule::Free }
}

pub static SIGNALS: [Signal; 4] = [
    define_signal("title", TITLE_COSINE, HistoryWeighting::All, DefaultWeights::personal_only(0.7, 1.0)),
    define_signal("title_recent", TITLE_COSINE, HistoryWeighting::Recent, DefaultWeights::dated_only(1.0)),
    define_signal("title_last", TITLE_COSINE, HistoryWeighting::Last, DefaultWeights::dated_only(0.2)),
    define_signal("category", CATEGORY_COSINE, HistoryWeighting::All, DefaultWeights::personal_only(0.4, 0.4)),
];
