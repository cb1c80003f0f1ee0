//! Ranking features, called *signals*, and the data that they are computed from.
//!
//! `signal.rs` defines what a signal is, and `signals/` has the signals. The other files are their inputs, which
//! [`SignalContext`] brings together.

mod activity;
mod burst_detector;
mod context;
mod feedback_weights;
mod history_weighting;
mod pair_sums;
mod pairs;
mod repeat_features;
mod signal;
pub mod signals;
mod spam_discount;
pub mod tables;
mod text_vectors;
mod whitening;

pub use activity::{ActivityBuilder, ActivityView, ItemActivity};
pub use burst_detector::{BurstDetector, BurstLimits};
pub use context::{SignalContext, UserContext};
pub use feedback_weights::FeedbackWeights;
pub use history_weighting::{HistoryWeighting, WeightedItem, weight_history};
pub use pair_sums::{PairLane, PairSums};
pub use pairs::{Pair, PairTable, keep_strongest_pairs};
pub use repeat_features::{RepeatFeatures, compute_repeat_features};
pub use signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule, VectorDependency, VectorSpace};
pub use spam_discount::{ESTABLISHED_ACCOUNTS, SPAM_DISCOUNTS, SpamDiscount, is_established};
pub use text_vectors::TextVectors;
pub use whitening::Whitening;
