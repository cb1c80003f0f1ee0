//! The sample sizes and the acceptance threshold that both tuning strategies use.

/// With fewer training examples, the default weights are better than fitted ones.
pub const MIN_EXAMPLES: f32 = 50.0;
/// More training examples cost memory and barely change the weights.
pub const MAX_EXAMPLES: usize = 5000;
/// The number of ALS sweeps during tuning, which is enough to compare hyperparameters.
pub const TUNING_SWEEPS: usize = 3;

/// Returns the decrease in mean loss over `sample_size` cases that a change must achieve, so that noise is not fitted.
pub fn compute_min_improvement(sample_size: usize) -> f64 {
    (3.0 / sample_size as f64).max(0.001)
}
