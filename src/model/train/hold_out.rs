//! Tuning for undated data: a coordinate search that keeps each change that lowers the loss on a random 20% of the
//! rows.

use rayon::prelude::*;

use super::{
    blend_fit::BlendFit,
    candidates::{CandidateSampler, CandidateSet, UserPositives},
    event_weights::tune_event_weights,
    limits::{MAX_EXAMPLES, MIN_EXAMPLES, TUNING_SWEEPS, compute_min_improvement},
    optimizer::TrainingExample,
    rating_shrinkage::tune_rating_shrinkage,
};
use crate::{
    Progress, Result, Settings,
    factor::Confidence,
    id::Id,
    interactions::{DatasetView, Observation, RowSelection},
    math::mix_hash,
    model::{
        derive::{Pipeline, Step, TableBuilder, build_index_rows},
        metadata::{AlsParameters, Tuning},
        trained::Model,
    },
    rank::signals::FACTORS,
};

/// One bucket of this many is held out.
const BUCKET_COUNT: usize = 5;
/// Makes the hold-out set independent of other draws with the same seed. It is "tune" in ASCII.
const SEED_SALT: u64 = 0x7475_6e65;
/// Each step of the search multiplies or divides a hyperparameter by this.
const SEARCH_FACTOR: f32 = 3.0;
const PRIOR_STRENGTHS: [f32; 2] = [1.0, 3.0];

/// Returns ALS parameters with one coordinate changed according to a value.
type AlsAdjustment = fn(AlsParameters, f32) -> AlsParameters;

/// Tunes the personal weights, the event weights, the rating shrinkage and the ALS parameters.
pub struct HoldOutTuner<'a> {
    pub input: DatasetView<'a>,
    pub all_rows: &'a RowSelection,
    /// The ALS parameters that these settings specify are not tuned.
    pub overrides: &'a Settings,
    pub progress: &'a dyn Progress,
}

/// A model trained without the held-out rows, and its fit to them.
struct Trial {
    model: Model,
    candidate_sets: Vec<CandidateSet>,
    /// One for each candidate set. The factor signal is that of the last model tried, even if it was rejected.
    examples: Vec<TrainingExample>,
    fit: BlendFit,
}

impl HoldOutTuner<'_> {
    /// Changes only the metadata of `target`, which must have no histories yet.
    pub fn tune_metadata(&self, target: &mut Model) -> Result<()> {
        let Self { all_rows, progress, .. } = *self;
        let (held_out, training) = self.split_observations(target.meta.settings.seed);
        let mut model = target.clone();
        Pipeline::for_training(DatasetView { observations: &training, ..self.input }, all_rows, progress)
            .run_steps(&mut model, Step::Histories..Step::Factors)?;
        drop(training);
        let sampler = CandidateSampler::new(&model, &all_rows.items, Vec::new());
        let (mut positives, _) = sampler.group_positives(&model, &held_out);
        positives.truncate(MAX_EXAMPLES);
        if (positives.len() as f32) < MIN_EXAMPLES {
            return Ok(());
        }
        tune_rating_shrinkage(&mut model, all_rows, &held_out);
        model.meta.als.prior_strength = self.overrides.prior_strength.unwrap_or(0.0);
        TableBuilder::new(&mut model).fit_factors(all_rows, TUNING_SWEEPS, progress)?;
        if model.meta.events > 0 {
            tune_event_weights(&mut model, &positives);
        }
        build_index_rows(&mut model, &all_rows.items);

        // Text weights start at 0, because candidates selected by uninformative text would distort the other weights.
        let default_blend = model.meta.ranking.personal.clone();
        let initial_fit = BlendFit::new(&default_blend);
        initial_fit.write_to(&mut model.meta.ranking.personal);
        let mut trial = Trial::new(model, &sampler, &positives, &initial_fit);
        self.search_regularization(&mut trial);
        if target.meta.trained_words > 0 {
            let mut model = trial.model.clone();
            model.meta.ranking.personal = default_blend;
            build_index_rows(&mut model, &all_rows.items);
            let text_trial = Trial::new(model, &sampler, &positives, &trial.fit);
            if let Some(fit) = text_trial.fit.try_text_weights(&text_trial.examples) {
                trial = Trial { fit, ..text_trial };
            }
            self.try_values(&mut trial, PRIOR_STRENGTHS, |als, prior_strength| AlsParameters { prior_strength, ..als });
        }

        target.meta = trial.model.meta;
        // The full training counts the baskets again.
        target.meta.ranking.basket_count = 0;
        target.meta.tuning = Tuning::HoldOut;
        target.meta.tuned_on = positives.iter().map(|(_, items)| items.len() as u64).sum();
        trial.fit.write_to(&mut target.meta.ranking.personal);
        Ok(())
    }

    /// Returns the held-out rows and the training rows. Every user keeps at least one training row.
    fn split_observations(&self, seed: u64) -> (Vec<Observation>, Vec<Observation>) {
        let (observations, seed) = (self.input.observations, mix_hash(seed, SEED_SALT));
        let is_drawn = |row: &Observation| !row.user.is_guest() && row.assign_bucket(seed, BUCKET_COUNT) == 0;
        let mut has_training_row = vec![false; self.all_rows.users.len()];
        for row in observations.iter().filter(|row| !row.user.is_guest() && !is_drawn(row)) {
            has_training_row[row.user.index()] = true;
        }
        observations.iter().partition(|row| is_drawn(row) && has_training_row[row.user.index()])
    }

    /// Searches λ, and then λ and the confidence of rated cells together: up to 2 steps up, or else up to 2 down.
    fn search_regularization(&self, trial: &mut Trial) {
        let scale_lambda: AlsAdjustment =
            |als, factor| AlsParameters { lambda: als.lambda.map(|lambda| lambda * factor), ..als };
        let scale_confidence_and_lambda: AlsAdjustment = |als, factor| AlsParameters {
            confidence: Confidence { rated: als.confidence.rated * factor, ..als.confidence },
            lambda: als.lambda.map(|lambda| lambda * factor),
            ..als
        };
        for adjustment in [scale_lambda, scale_confidence_and_lambda] {
            if self.try_values(trial, [SEARCH_FACTOR; 2], adjustment) == 0 {
                self.try_values(trial, [1.0 / SEARCH_FACTOR; 2], adjustment);
            }
        }
    }

    /// Applies `adjustment` with each of `values` in turn, until the loss does not decrease. Returns how many were
    /// kept.
    fn try_values(&self, trial: &mut Trial, values: [f32; 2], adjustment: AlsAdjustment) -> usize {
        for (accepted_count, value) in values.into_iter().enumerate() {
            let mut model = trial.model.clone();
            model.meta.als = adjustment(model.meta.als, value).with_overrides(self.overrides);
            if model.meta.als == trial.model.meta.als
                || TableBuilder::new(&mut model).fit_factors(self.all_rows, TUNING_SWEEPS, self.progress).is_err()
            {
                return accepted_count;
            }
            trial.recompute_factor_signal(&model);
            let fit = trial.fit.fit_examples(&trial.examples);
            if fit.loss >= trial.fit.loss - compute_min_improvement(trial.examples.len()) {
                return accepted_count;
            }
            (trial.model, trial.fit) = (model, fit);
        }
        values.len()
    }
}

impl Trial {
    /// Selects candidates with the weights of `model`, and continues the fit from `initial_fit`.
    fn new(model: Model, sampler: &CandidateSampler, positives: &[UserPositives], initial_fit: &BlendFit) -> Self {
        let candidate_sets = sampler.sample_for_users(&model, positives, MAX_EXAMPLES);
        let examples: Vec<TrainingExample> = candidate_sets
            .par_iter()
            .map(|candidates| candidates.build_example(&model, &initial_fit.prior_terms))
            .collect();
        Self { fit: initial_fit.fit_examples(&examples), model, candidate_sets, examples }
    }

    fn recompute_factor_signal(&mut self, model: &Model) {
        let (builder, terms) = (model.profile_builder(), &self.fit.prior_terms);
        let Some(index) = terms.iter().position(|term| term.signal == FACTORS) else { return };
        self.examples.par_iter_mut().zip(&self.candidate_sets).for_each(|(example, candidates)| {
            candidates.compute_signals(&builder, &[terms[index]], index, example);
        });
    }
}
