//! Scores models on held-out rows, with the same training, update and ranking code that a store uses.

mod aggregate;
mod chart;
mod compare;
mod evaluator;
mod html_report;
mod list_scorer;
mod metrics;
mod options;
mod partition;
mod results;
mod scores;
mod split;
#[cfg(test)]
mod tests;

pub(crate) use evaluator::Evaluator;
pub use options::{EvaluateOptions, Protocol};
pub(crate) use options::{ExternalInputs, ExternalLists, HeldOutRow};
pub use results::{Activity, Contender, Coverage, Evaluation, Example, Figure, Lead, ModelResult, TextEffect};
