//! Fits blend weights by minimizing a sampled softmax loss with a projected Newton method.

use faer::{Mat, Side, linalg::solvers::Solve};
use rayon::prelude::*;

use crate::math::{Quantization, add_scaled_quantized, as_faer_matrix, dot, multiply_matrices, pad_width, with_simd};

/// The strength of the ridge penalty toward the prior weights, as a number of training examples.
const PRIOR_EXAMPLE_COUNT: f64 = 30.0;
const MAX_ITERATIONS: usize = 20;
/// The optimizer has converged when the squared Newton decrement is below this.
const CONVERGENCE_TOLERANCE: f64 = 0.05;
/// The step sizes of the backtracking line search.
const STEP_SIZES: [f64; 4] = [1.0, 0.4, 0.1, 0.02];
const EXAMPLES_PER_TASK: usize = 64;

/// One softmax: the candidates of a user, or of all visitors in one step, with their signal values and labels.
pub struct TrainingExample {
    /// The log importance weight of each candidate: how many catalogue items it represents. Padding has `-inf`.
    log_counts: Vec<f32>,
    /// For each signal, a scale and the quantized value of each candidate. These dominate the memory of tuning, so the
    /// column of a signal that is 0 for every candidate, as many are, is empty.
    columns: Vec<(f32, Box<[i16]>)>,
    /// The label of each positive. The positives are the first candidates, and one user's labels sum to 1.
    positive_weights: Vec<f32>,
}

/// The allowed values of a weight.
#[derive(Clone, Copy, PartialEq)]
pub enum WeightConstraint {
    Fixed,
    NonNegative,
    Unconstrained,
}

/// The loss at some weights, with its first and second derivatives.
struct LossDerivatives {
    loss: f64,
    gradient: Vec<f64>,
    /// Only the lower triangle is filled.
    hessian: Mat<f64>,
}

impl LossDerivatives {
    fn new(signal_count: usize) -> Self {
        Self { loss: 0.0, gradient: vec![0.0; signal_count], hessian: Mat::zeros(signal_count, signal_count) }
    }

    fn from_examples(examples: &[TrainingExample], weights: &[f32]) -> Self {
        let partial_sums = examples.par_chunks(EXAMPLES_PER_TASK).map(|examples| {
            let mut partial = Self::new(weights.len());
            with_simd(
                #[inline(always)]
                || {
                    for example in examples {
                        example.accumulate_loss(&mut partial, weights);
                    }
                },
            );
            partial
        });
        // Chunks of a fixed size, summed in order, give the same bits at any thread count.
        let mut total = Self::new(weights.len());
        for partial in partial_sums.collect::<Vec<_>>() {
            total.loss += partial.loss;
            total.gradient.iter_mut().zip(partial.gradient).for_each(|(total, partial)| *total += partial);
            total.hessian += partial.hessian;
        }
        total
    }
}

impl TrainingExample {
    /// All signal values start at 0.
    pub fn new(mut log_counts: Vec<f32>, positive_weights: Vec<f32>, signal_count: usize) -> Self {
        log_counts.resize(pad_width(log_counts.len()), f32::NEG_INFINITY);
        Self { columns: vec![Default::default(); signal_count], log_counts, positive_weights }
    }

    /// `values` has one element for each candidate.
    pub fn set_signal_values(&mut self, signal: usize, values: &[f32]) {
        self.columns[signal] = Default::default();
        if values.iter().any(|&value| value != 0.0) {
            let (mut padded, mut column) = (values.to_vec(), vec![0i16; self.log_counts.len()]);
            padded.resize(column.len(), 0.0);
            let Quantization { scale, .. } = with_simd(
                #[inline(always)]
                || Quantization::quantize_vector(&padded, &mut column),
            );
            self.columns[signal] = (scale, column.into());
        }
    }

    pub fn total_weight(&self) -> f32 {
        self.positive_weights.iter().sum()
    }

    pub fn scale_weight(&mut self, factor: f32) {
        self.positive_weights.iter_mut().for_each(|weight| *weight *= factor);
    }

    /// Yields the index, scale and quantized values of each signal that has a nonzero value.
    #[inline(always)]
    fn iter_columns(&self) -> impl Iterator<Item = (usize, f32, &[i16])> {
        let columns = self.columns.iter().enumerate().map(|(signal, (scale, column))| (signal, *scale, &**column));
        columns.filter(|(_, _, column)| !column.is_empty())
    }

    #[inline(always)]
    fn add_scores(&self, scores: &mut [f32], weights: &[f32]) {
        for (signal, scale, column) in self.iter_columns() {
            add_scaled_quantized(scores, weights[signal] * scale, column);
        }
    }

    /// Yields the index of each candidate in descending order of score, with its estimated 0-based rank in the whole
    /// catalogue.
    fn rank_candidates(&self, weights: &[f32]) -> impl Iterator<Item = (usize, f32)> {
        let mut scores = vec![0.0; self.log_counts.len()];
        self.add_scores(&mut scores, weights);
        let mut order = Vec::from_iter((0..scores.len()).filter(|&index| self.log_counts[index].is_finite()));
        order.sort_unstable_by(|&left, &right| scores[right].total_cmp(&scores[left]).then(left.cmp(&right)));
        order
            .into_iter()
            .scan(0.0, |rank, index| Some((index, std::mem::replace(rank, *rank + self.log_counts[index].exp()))))
    }

    /// Returns the nDCG@10 of one user's list under `weights`.
    pub fn compute_ndcg(&self, weights: &[f32]) -> f32 {
        let (compute_gain, positive_count) = (|rank: f32| (rank + 2.0).log2().recip(), self.positive_weights.len());
        let top_ten = self.rank_candidates(weights).take_while(|&(_, rank)| rank < 10.0);
        let hits = top_ten.filter(|&(index, _)| index < positive_count);
        let ideal_dcg: f32 = (0..positive_count.min(10)).map(|rank| compute_gain(rank as f32)).sum();
        hits.map(|(_, rank)| compute_gain(rank)).sum::<f32>() / ideal_dcg
    }

    /// Returns this example with only the candidates whose rank under `weights` is below `rank_limit`, or `None` if
    /// those are all candidates or include no positive.
    pub fn restrict_to_top(&self, weights: &[f32], rank_limit: f32) -> Option<Self> {
        let top_ranked = self.rank_candidates(weights).take_while(|&(_, rank)| rank < rank_limit);
        let mut indices = Vec::from_iter(top_ranked.map(|(index, _)| index));
        if indices.len() == self.log_counts.iter().filter(|log_count| log_count.is_finite()).count() {
            return None;
        }
        indices.sort_unstable();
        let positive_weights =
            Vec::from_iter(indices.iter().map_while(|&index| self.positive_weights.get(index).copied()));
        let log_counts = indices.iter().map(|&index| self.log_counts[index]).collect();
        let mut restricted = Self::new(log_counts, positive_weights, weights.len());
        for (signal, scale, column) in self.iter_columns() {
            let values = Vec::from_iter(indices.iter().map(|&index| scale * f32::from(column[index])));
            restricted.set_signal_values(signal, &values);
        }
        (!restricted.positive_weights.is_empty()).then_some(restricted)
    }

    /// Adds the negative log-likelihood of the positives, and its derivatives, to `total`.
    #[inline(always)]
    fn accumulate_loss(&self, total: &mut LossDerivatives, weights: &[f32]) {
        let mut probabilities = self.log_counts.clone();
        self.add_scores(&mut probabilities, weights);
        let max_logit = find_max(&probabilities);
        probabilities.iter_mut().for_each(|logit| *logit = (*logit - max_logit).exp());
        let normalizer = probabilities.iter().copied().fold(0.0, f32::algebraic_add);
        probabilities.iter_mut().for_each(|odds| *odds /= normalizer);
        let example_weight = self.total_weight();
        total.loss += f64::from(example_weight * (max_logit + normalizer.ln()));

        // The Hessian is the covariance of the signals under the softmax: `deviations` times its transpose.
        let candidate_count = probabilities.len();
        let mut active_signals = Vec::with_capacity(self.columns.len());
        let mut deviations = vec![0.0; self.iter_columns().count() * candidate_count];
        let mut sqrt_probabilities = probabilities.clone();
        sqrt_probabilities.iter_mut().for_each(|probability| *probability = (example_weight * *probability).sqrt());
        for (signal, scale, quantized) in self.iter_columns() {
            let values = &mut deviations[active_signals.len() * candidate_count..][..candidate_count];
            add_scaled_quantized(values, scale, quantized);
            let expected = dot(&probabilities, values);
            let observed = self.positive_weights.iter().zip(&*values).map(|(label, value)| label * value).sum::<f32>();
            total.loss -= f64::from(weights[signal] * observed);
            total.gradient[signal] += f64::from(example_weight * expected - observed);
            values.iter_mut().zip(&sqrt_probabilities).for_each(|(value, sqrt)| *value = sqrt * (*value - expected));
            active_signals.push(signal);
        }
        if !active_signals.is_empty() {
            let deviations = as_faer_matrix(&deviations, candidate_count);
            let mut covariances = vec![0.0; active_signals.len() * active_signals.len()];
            multiply_matrices(&mut covariances, deviations, deviations.transpose());
            for (index, covariances) in covariances.chunks_exact(active_signals.len()).enumerate() {
                let hessian_column = total.hessian.col_as_slice_mut(active_signals[index]);
                for (&row, &covariance) in active_signals[index..].iter().zip(&covariances[index..]) {
                    hessian_column[row] += f64::from(covariance);
                }
            }
        }
    }
}

/// The length of `values` must be padded to a multiple of 16.
#[inline(always)]
fn find_max(values: &[f32]) -> f32 {
    let mut lanes = [f32::NEG_INFINITY; 16];
    for chunk in values.as_chunks::<16>().0 {
        lanes = std::array::from_fn(|lane| lanes[lane].max(chunk[lane]));
    }
    lanes.into_iter().fold(f32::NEG_INFINITY, f32::max)
}

/// Minimizes the loss on `examples`, starting from `initial` and subject to `constraints`. A ridge penalty toward
/// `prior` limits the effect of few examples. Returns the weights and the mean loss without the penalty.
pub fn fit_weights(
    examples: &[TrainingExample],
    initial: &[f32],
    prior: &[f32],
    constraints: &[WeightConstraint],
) -> (Vec<f32>, f64) {
    let free_signals =
        Vec::from_iter((0..initial.len()).filter(|&signal| constraints[signal] != WeightConstraint::Fixed));
    let get_lower_bound =
        |signal: usize| if constraints[signal] == WeightConstraint::NonNegative { 0.0 } else { f32::NEG_INFINITY };
    let total_weight: f64 = examples.iter().map(|example| f64::from(example.total_weight())).sum();
    let mut weights = initial.to_vec();
    let mut current = LossDerivatives::from_examples(examples, &weights);
    // Each penalty is scaled by the variance of its signal, so that the fit does not depend on the signal's unit.
    let ridge: Vec<f64> = (0..weights.len())
        .map(|signal| PRIOR_EXAMPLE_COUNT * current.hessian[(signal, signal)].max(1e-6) / total_weight)
        .collect();
    let get_deviation = |weights: &[f32], signal: usize| f64::from(weights[signal] - prior[signal]);
    let compute_objective = |derivatives: &LossDerivatives, weights: &[f32]| {
        let penalties = free_signals.iter().map(|&signal| 0.5 * ridge[signal] * get_deviation(weights, signal).powi(2));
        derivatives.loss + penalties.sum::<f64>()
    };

    'iterations: for _ in 0..MAX_ITERATIONS {
        let get_gradient = |signal: usize| current.gradient[signal] + ridge[signal] * get_deviation(&weights, signal);
        // A weight stays at its lower bound unless the gradient points away from it.
        let is_movable = |&signal: &usize| weights[signal] > get_lower_bound(signal) || get_gradient(signal) < 0.0;
        let movable: Vec<usize> = free_signals.iter().copied().filter(is_movable).collect();
        let hessian = Mat::from_fn(movable.len(), movable.len(), |row, column| {
            let (row, column) = (movable[row].max(movable[column]), movable[row].min(movable[column]));
            current.hessian[(row, column)] + if row == column { ridge[row] } else { 0.0 }
        });
        let Ok(cholesky) = hessian.llt(Side::Lower) else { break };
        let step = cholesky.solve(Mat::from_fn(movable.len(), 1, |row, _| get_gradient(movable[row])));
        let decrement: f64 =
            movable.iter().enumerate().map(|(row, &signal)| step[(row, 0)] * get_gradient(signal)).sum();
        if decrement < CONVERGENCE_TOLERANCE {
            break;
        }
        for step_size in STEP_SIZES {
            let mut trial_weights = weights.clone();
            for (row, &signal) in movable.iter().enumerate() {
                trial_weights[signal] =
                    (weights[signal] - (step_size * step[(row, 0)]) as f32).max(get_lower_bound(signal));
            }
            let trial = LossDerivatives::from_examples(examples, &trial_weights);
            if compute_objective(&trial, &trial_weights) < compute_objective(&current, &weights) {
                (current, weights) = (trial, trial_weights);
                continue 'iterations;
            }
        }
        break;
    }
    (weights, current.loss / total_weight)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, seq::IndexedRandom};

    use super::*;
    use crate::math::create_rng;

    #[test]
    fn fit_recovers_true_weights_and_respects_lower_bound() {
        let true_weights = [2.0, 0.5, -1.0, 0.0, 0.0];
        let mut rng = create_rng(3, 0);
        let mut sample_example = || {
            let sample_candidate = |_| true_weights.map(|_| rng.random_range(-1.0..1.0f32));
            let mut candidates: Vec<[f32; 5]> = (0..20).map(sample_candidate).collect();
            let compute_odds = |&index: &usize| {
                true_weights.iter().zip(candidates[index]).map(|(weight, value)| weight * value).sum::<f32>().exp()
            };
            let positive_index = *Vec::from_iter(0..20).choose_weighted(&mut rng, compute_odds).unwrap();
            candidates.swap(0, positive_index);
            let mut example = TrainingExample::new(vec![0.0; 20], vec![1.0], true_weights.len());
            for signal in 0..true_weights.len() {
                example.set_signal_values(signal, &Vec::from_iter(candidates.iter().map(|values| values[signal])));
            }
            example
        };
        let examples: Vec<TrainingExample> = (0..5000).map(|_| sample_example()).collect();
        let (fitted, _) = fit_weights(&examples, &[1.0; 5], &[1.0; 5], &[WeightConstraint::NonNegative; 5]);
        assert!((fitted[0] - 2.0).abs() < 0.2 && (fitted[1] - 0.5).abs() < 0.1, "{fitted:?}");
        assert_eq!(fitted[2], 0.0);
        let (unbounded, _) = fit_weights(&examples, &[1.0; 5], &[1.0; 5], &[WeightConstraint::Unconstrained; 5]);
        assert!((unbounded[2] + 1.0).abs() < 0.1, "{unbounded:?}");
        assert!(fitted[3..].iter().all(|&weight| weight < 0.1), "{fitted:?}");
    }
}
