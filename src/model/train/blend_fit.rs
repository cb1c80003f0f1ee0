//! Fits the weights of one blend in stages: without text, with text, and then for the top of the list.

use rayon::prelude::*;

use super::{
    limits::compute_min_improvement,
    optimizer::{TrainingExample, WeightConstraint, fit_weights},
};
use crate::rank::{Blend, BlendTerm, TuningRule, signals::BOUGHT};

/// The text weights are freed together, so they must achieve this multiple of the improvement required of one value.
const TEXT_IMPROVEMENT_FACTOR: f64 = 1.5;
/// The last stage fits a softmax over this many top-ranked items.
const TOP_ITEM_COUNT: f32 = 100.0;
/// In the last stage, the weight of an example over all items, relative to one over the top-ranked items.
const FULL_EXAMPLE_WEIGHT: f32 = 0.04;
/// The increases of the repeat-purchase weight that are tried.
const REPEAT_OFFSETS: [f32; 6] = [0.0, 0.25, 0.5, 0.75, 1.0, 1.5];
/// The penalty for each unit of that increase, in summed nDCG@10.
const REPEAT_OFFSET_PENALTY: f32 = 1.0;

/// The current weights of a blend's tunable signals.
#[derive(Clone)]
pub struct BlendFit {
    /// The tunable signals, with the default weights that the fit is regularized toward.
    pub prior_terms: Vec<BlendTerm>,
    weights: Vec<f32>,
    constraints: Vec<WeightConstraint>,
    /// The mean loss of the last [`Self::fit_examples`].
    pub loss: f64,
}

impl BlendFit {
    /// Starts at the weights of `blend`, with the text weights fixed at 0.
    pub fn new(blend: &Blend) -> Self {
        let prior_terms =
            Vec::from_iter(blend.terms.iter().filter(|term| term.signal.tuning != TuningRule::Fixed).copied());
        let get_initial_state = |term: &BlendTerm| match term.signal.tuning {
            TuningRule::Free => (term.weight, WeightConstraint::Unconstrained),
            TuningRule::NonNegative | TuningRule::WithoutText => (term.weight, WeightConstraint::NonNegative),
            TuningRule::WithText | TuningRule::Fixed => (0.0, WeightConstraint::Fixed),
        };
        let (weights, constraints) = prior_terms.iter().map(get_initial_state).unzip();
        Self { prior_terms, weights, constraints, loss: f64::INFINITY }
    }

    /// Optimizes the weights on `examples`, starting from the current ones.
    pub fn fit_examples(&self, examples: &[TrainingExample]) -> Self {
        let prior: Vec<f32> = self.prior_terms.iter().map(|term| term.weight).collect();
        let (weights, loss) = fit_weights(examples, &self.weights, &prior, &self.constraints);
        Self { weights, loss, ..self.clone() }
    }

    /// Frees the text weights and fits again. Returns `None` unless the loss decreases by more than the additional
    /// parameters would achieve by chance, so that uninformative text gives the same blend as no text.
    pub fn try_text_weights(&self, examples: &[TrainingExample]) -> Option<Self> {
        if !self.constraints.contains(&WeightConstraint::Fixed) {
            return None;
        }
        let constraints = self.constraints.iter().map(|&constraint| match constraint {
            WeightConstraint::Fixed => WeightConstraint::NonNegative,
            unchanged => unchanged,
        });
        let with_text = Self { constraints: constraints.collect(), ..self.clone() }.fit_examples(examples);
        let min_improvement = TEXT_IMPROVEMENT_FACTOR * compute_min_improvement(examples.len());
        (with_text.loss < self.loss - min_improvement).then_some(with_text)
    }

    /// Fits again with most of the weight on each example's top-ranked items. Most positives rank far down and so
    /// dominate the full softmax, although only the top of a list is shown.
    pub fn refine_top_ranks(self, mut examples: Vec<TrainingExample>) -> Self {
        let top_examples: Vec<TrainingExample> =
            examples.par_iter().filter_map(|example| example.restrict_to_top(&self.weights, TOP_ITEM_COUNT)).collect();
        examples.iter_mut().for_each(|example| example.scale_weight(FULL_EXAMPLE_WEIGHT));
        let full_example_count = examples.len();
        examples.extend(top_examples);
        let (weights, _) = fit_weights(&examples, &self.weights, &self.weights, &self.constraints);
        Self { weights, ..self }.tune_repeat_weight(&examples[..full_example_count])
    }

    /// Raises the repeat-purchase weight by the offset with the best nDCG@10. An item is a positive at most once in an
    /// example, so the softmax overrates the best new items relative to those that the user buys regularly.
    fn tune_repeat_weight(mut self, examples: &[TrainingExample]) -> Self {
        let Some(index) = self.prior_terms.iter().position(|term| term.signal == BOUGHT) else { return self };
        let compute_objective = |offset: f32| {
            let mut weights = self.weights.clone();
            weights[index] += offset;
            // The sum is sequential, so that it does not depend on the thread count.
            let ndcgs: Vec<f32> = examples.par_iter().map(|example| example.compute_ndcg(&weights)).collect();
            ndcgs.iter().sum::<f32>() - REPEAT_OFFSET_PENALTY * offset
        };
        let trials = REPEAT_OFFSETS.map(|offset| (compute_objective(offset), offset));
        let best = trials.into_iter().max_by(|left, right| left.0.total_cmp(&right.0));
        self.weights[index] += best.map_or(0.0, |(_, offset)| offset);
        self
    }

    /// Writes the weights to `blend`, which must have the signals of the blend passed to [`Self::new`].
    pub fn write_to(&self, blend: &mut Blend) {
        let tunable_terms = blend.terms.iter_mut().filter(|term| term.signal.tuning != TuningRule::Fixed);
        tunable_terms.zip(&self.weights).for_each(|(term, &weight)| term.weight = weight);
    }
}
