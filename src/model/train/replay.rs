//! Tuning for dated data: the newest rows are appended in steps, by the same update that a store uses. In each step the
//! signals are computed from the earlier rows, and the step's positives are the prediction targets.

use rayon::prelude::*;

use super::{
    blend_fit::BlendFit,
    candidates::{CandidateSampler, CandidateSet},
    event_weights::tune_event_weights,
    limits::{MAX_EXAMPLES, MIN_EXAMPLES, TUNING_SWEEPS},
    optimizer::TrainingExample,
    rating_shrinkage::tune_rating_shrinkage,
};
use crate::{
    Progress, Result,
    error::check_not_stopped,
    id::ItemId,
    interactions::{DatasetView, ModelClock, Observation, RowSelection},
    math::trim_heap,
    model::{
        derive::{Pipeline, Step, TableBuilder, build_index_rows},
        metadata::Tuning,
        trained::Model,
        update::Updater,
    },
};

const STEP_COUNT: usize = 20;
/// The newest 20% of the rows are replayed, up to this many (or 3 times as many if baskets are large). Rows with equal
/// times may exceed it.
const MAX_REPLAYED_ROWS: usize = 40_000;
/// A new item is a candidate if its first interaction is within this many steps, counting the current one.
const NEW_ITEM_LOOKAHEAD_STEPS: usize = 3;
/// A row whose spam-discounted weight is at most this is not a prediction target.
const MAX_SPAM_WEIGHT: f32 = 0.5;

/// Tunes the personal and visitor weights, the event weights, the rating shrinkage and the expected number of new
/// items.
pub struct ReplayTuner<'a> {
    pub input: DatasetView<'a>,
    pub all_rows: &'a RowSelection,
    pub progress: &'a dyn Progress,
}

/// The training examples and counts of the steps replayed so far.
#[derive(Default)]
struct ReplaySamples {
    personal_examples: Vec<TrainingExample>,
    visitor_examples: Vec<TrainingExample>,
    /// In `personal_examples`.
    positive_count: u64,
    /// Summed over the steps.
    new_item_count: usize,
}

impl ReplayTuner<'_> {
    /// Changes only the metadata of `target`, which must have no histories yet.
    pub fn tune_metadata(&self, target: &mut Model) -> Result<()> {
        let (past, steps) = split_by_time(self.input.observations, &target.meta.ranking.clock);
        if steps.is_empty() {
            return Ok(());
        }
        let model = self.fit_past(target, past, &steps)?;
        let ranking = &mut target.meta.ranking;
        ranking.rating_baseline = model.meta.ranking.rating_baseline;
        ranking.event_weights = model.meta.ranking.event_weights;

        let (personal_fit, visitor_fit) = (BlendFit::new(&ranking.personal), BlendFit::new(&ranking.visitor));
        let samples = self.replay_steps(model, &steps, &personal_fit, &visitor_fit)?;
        ranking.expected_new_items = ranking.expected_new_items.max((samples.new_item_count / steps.len()) as f32);
        for (fit, examples, blend) in [
            (personal_fit, samples.personal_examples, &mut ranking.personal),
            (visitor_fit, samples.visitor_examples, &mut ranking.visitor),
        ] {
            check_not_stopped(self.progress)?;
            if examples.iter().map(TrainingExample::total_weight).sum::<f32>() >= MIN_EXAMPLES {
                let fit = fit.fit_examples(&examples);
                fit.try_text_weights(&examples).unwrap_or(fit).refine_top_ranks(examples).write_to(blend);
                (target.meta.tuning, target.meta.tuned_on) = (Tuning::Replay, samples.positive_count);
            }
        }
        Ok(())
    }

    /// Returns a copy of `target` trained on `past`, with its rating shrinkage and event weights tuned on `steps`.
    fn fit_past(&self, target: &Model, past: Vec<Observation>, steps: &[Vec<Observation>]) -> Result<Model> {
        let Self { all_rows, progress, .. } = *self;
        let mut model = target.clone();
        model.meta.ranking.clock = target.meta.ranking.clock.rewind_to(past.iter().map(|row| row.time));
        Pipeline::for_training(DatasetView { observations: &past, ..self.input }, all_rows, progress)
            .run_steps(&mut model, Step::Histories..Step::Factors)?;
        drop(past);
        trim_heap();
        tune_rating_shrinkage(&mut model, all_rows, &steps.concat());
        TableBuilder::new(&mut model).fit_factors(all_rows, TUNING_SWEEPS, progress)?;
        if model.meta.events > 0 {
            let sampler = CandidateSampler::new(&model, &all_rows.items, Vec::new());
            let (positives, _) = sampler.group_positives(&model, &steps.concat());
            tune_event_weights(&mut model, &positives);
        }
        build_index_rows(&mut model, &all_rows.items);
        Ok(model)
    }

    /// For each step, builds training examples from `model` and then appends the step to it.
    fn replay_steps(
        &self,
        mut model: Model,
        steps: &[Vec<Observation>],
        personal_fit: &BlendFit,
        visitor_fit: &BlendFit,
    ) -> Result<ReplaySamples> {
        let mut samples = ReplaySamples::default();
        for (step_index, step) in steps.iter().enumerate() {
            check_not_stopped(self.progress)?;
            let new_items = find_new_items(&model, steps[step_index..].iter().take(NEW_ITEM_LOOKAHEAD_STEPS).flatten());
            samples.new_item_count += new_items.len();
            let sampler = CandidateSampler::new(&model, &self.all_rows.items, new_items);
            let next_model = Updater::new(&model).append_encoded(step)?;
            // A burst of new accounts must not influence the weights. It is detected only after the step is appended.
            let spam_discount = next_model.spam_discount();
            let is_trusted = |row: &&Observation| spam_discount.get_review_weight(row.user, row.item) > MAX_SPAM_WEIGHT;
            let targets: Vec<Observation> = step.iter().filter(is_trusted).copied().collect();

            let quota = (MAX_EXAMPLES - samples.personal_examples.len()) / (steps.len() - step_index);
            let (users, visitors) = sampler.group_positives(&model, &targets);
            let candidate_sets = sampler.sample_for_users(&model, &users, quota);
            samples.positive_count += candidate_sets.iter().map(CandidateSet::positive_count).sum::<usize>() as u64;
            samples.personal_examples.par_extend(
                candidate_sets.par_iter().map(|candidates| candidates.build_example(&model, &personal_fit.prior_terms)),
            );
            if users.len() + visitors.len() > 0 {
                let candidates = sampler.sample_for_visitors(&model, &visitors, &users);
                samples.visitor_examples.push(candidates.build_example(&model, &visitor_fit.prior_terms));
            }
            model = next_model;
            model.tables_mut().merge_patches();
            trim_heap();
        }
        Ok(samples)
    }
}

/// Returns the distinct items of `observations` that have a catalogue text but no history in `model`.
fn find_new_items<'a>(model: &Model, observations: impl Iterator<Item = &'a Observation>) -> Vec<ItemId> {
    let context = model.signal_context();
    let is_new = |&item: &ItemId| !context.histories.has_item_history(item) && context.is_known_item(item);
    let mut items: Vec<ItemId> = observations.map(|row| row.item).filter(is_new).collect();
    items.sort_unstable();
    items.dedup();
    items
}

/// Returns the past, and the steps that follow it. Rows of the same hour share a step, and the past keeps at least half
/// of the dated rows.
fn split_by_time(observations: &[Observation], clock: &ModelClock) -> (Vec<Observation>, Vec<Vec<Observation>>) {
    let mut hours: Vec<i32> = observations.iter().filter_map(|row| clock.to_hour(row.time)).collect();
    hours.sort_unstable();
    // All rows of a basket give one training example, so large baskets raise the limit.
    let visit_count = observations
        .chunk_by(|left, right| right.as_event().is_some() && (left.user, left.time) == (right.user, right.time))
        .count();
    let max_rows =
        (MAX_EXAMPLES * observations.len() / visit_count.max(1)).clamp(MAX_REPLAYED_ROWS, 3 * MAX_REPLAYED_ROWS);
    let replayed_count = (observations.len() / 5).min(max_rows).min(hours.len() / 2);
    let mut start_hours: Vec<i32> = (0..STEP_COUNT)
        .filter_map(|step| hours.get(hours.len() - replayed_count * (STEP_COUNT - step) / STEP_COUNT).copied())
        .collect();
    start_hours.dedup();
    start_hours.retain(|&start| start > hours[0]);

    let (mut past, mut steps) = (Vec::new(), vec![Vec::new(); start_hours.len()]);
    for &row in observations {
        let started_count =
            clock.to_hour(row.time).map_or(0, |hour| start_hours.partition_point(|&start| start <= hour));
        started_count.checked_sub(1).map_or(&mut past, |step| &mut steps[step]).push(row);
    }
    (past, steps)
}
