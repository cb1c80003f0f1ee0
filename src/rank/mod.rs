//! Scoring: from a model's tables to ranked lists, explanations and predicted ratings.
//!
//! A score is a *blend*, a weighted sum of the signals in [`features`]. A recommendation takes three steps:
//!
//! 1. [`ProfileBuilder`] computes the user side of each signal from a [`UserContext`].
//! 2. [`QueryBuilder`] applies the blend's weights to that [`Profile`], which gives a [`Query`].
//! 3. [`find_top_k`], in [`retrieval`], searches the [`ItemIndex`] for the highest scores.

mod accumulator;
mod audience;
mod blend;
mod boosts;
mod explainer;
mod features;
mod item_biases;
mod parameters;
mod profile;
mod profile_builder;
mod query_builder;
mod rating_predictor;
mod retrieval;
mod similar_users;

pub use audience::score_audience;
pub use blend::{Blend, BlendTerm};
pub use boosts::ItemScores;
pub use explainer::Explainer;
#[cfg(test)]
pub use features::ScoreComponent;
pub use features::{
    ActivityBuilder, BurstDetector, DefaultWeights, ESTABLISHED_ACCOUNTS, Pair, SPAM_DISCOUNTS, Signal, SignalContext,
    SignalKind, SpamDiscount, TextVectors, TuningRule, UserContext, VectorDependency, VectorSpace, Whitening,
    is_established, keep_strongest_pairs, signals, tables::SalesCounts,
};
pub use item_biases::ItemBiasCalculator;
pub use parameters::RankingParameters;
pub use profile::Profile;
pub use profile_builder::ProfileBuilder;
pub use query_builder::{QueryBuilder, SeenPolicy};
pub use rating_predictor::{RatingBaseline, RatingPredictor};
pub use retrieval::{
    ChunkBoundsCache, IndexEntry, ItemIndex, Query, Scored, Selection, TopK, VariantPolicy, find_top_k, for_each_top_k,
};
pub use similar_users::find_similar_users;

/// The tables of both signals and the index.
pub mod tables {
    pub use super::{features::tables::*, retrieval::tables::*};
}
