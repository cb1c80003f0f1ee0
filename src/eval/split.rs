//! Trains and scores models on each fold of a protocol.

use foldhash::{HashMap, HashSet};

use super::{
    list_scorer::ListScorer,
    options::{EvaluateOptions, ExternalLists, HeldOutRow, Protocol},
    partition::{self, STEPS_PER_PERIOD},
    scores::FoldScores,
};
use crate::{
    Error, EventKind, Progress, Result,
    error::check_not_stopped,
    id::ItemId,
    interactions::{CatalogItem, Dataset, DatasetView, Observation},
    model::{Method, Model, Trainer, TrainingConfig, append_in_memory, find_goal_event_kind},
    progress::MutedProgress,
};

/// A dataset divided into training and held-out partitions by a protocol.
pub struct EvaluationSplit<'a> {
    data: &'a Dataset,
    scorer: &'a ListScorer,
    /// The weakest kind of event that is relevant.
    goal: EventKind,
    protocol: Protocol,
    /// The number of folds or periods. It is 1 for a protocol with a single split.
    fold_count: usize,
    /// For each observation, its fold or its time step. In a single split, 0 is for training and 1 is held out.
    partitions: Vec<usize>,
    /// The first partition of each group of copied reviews. Only copies in that partition are scored. `None` with
    /// plain folds, which score all copies.
    first_partitions: Option<HashMap<u64, usize>>,
    test_rows: &'a [HeldOutRow],
}

impl<'a> EvaluationSplit<'a> {
    /// `protocol` overrides that of `options`.
    pub fn new(
        data: &'a Dataset,
        options: &EvaluateOptions,
        protocol: Protocol,
        test_rows: &'a [HeldOutRow],
        scorer: &'a ListScorer,
        seed: u64,
    ) -> Result<Self> {
        let observations = &data.observations;
        let partitions = match protocol {
            Protocol::Cv if options.plain_folds => partition::assign_plain_folds(observations, options.folds, seed),
            Protocol::Cv => partition::assign_folds(observations, options.folds, seed),
            Protocol::Time => partition::assign_time_steps(observations, options.folds * STEPS_PER_PERIOD)?,
            Protocol::Last => partition::hold_out_last(observations),
            Protocol::Test => partition::hold_out_test_rows(observations, test_rows, scorer.seen_policy),
        };
        Ok(Self {
            data,
            scorer,
            goal: find_goal_event_kind(observations),
            protocol,
            fold_count: if matches!(protocol, Protocol::Cv | Protocol::Time) { options.folds } else { 1 },
            first_partitions: (!options.plain_folds)
                .then(|| partition::find_first_partitions(observations, &partitions)),
            partitions,
            test_rows,
        })
    }

    pub fn fold_count(&self) -> usize {
        self.fold_count
    }

    /// Returns the scores of each config in each fold. The `configs` may differ only in their half-life, so one model
    /// is trained for all of them.
    pub fn score_configs(&self, configs: &[TrainingConfig], progress: &dyn Progress) -> Result<Vec<Vec<FoldScores>>> {
        let mut scores = vec![vec![FoldScores::default(); self.fold_count]; configs.len()];
        let mut score_partition = |model: &Model, partition: usize, fold: usize| {
            let held_out = self.select_held_out(partition);
            self.scorer.score_model(model, &held_out, &mut scores[0][fold]);
            for (config, folds) in configs.iter().zip(&mut scores).skip(1) {
                self.scorer.score_model(&config.apply_half_life(model), &held_out, &mut folds[fold]);
            }
        };
        if self.protocol == Protocol::Time {
            self.replay_steps(&configs[0], &MutedProgress(progress), |step, model| {
                score_partition(model, step, (step - 1) / STEPS_PER_PERIOD);
                progress.advance(step.is_multiple_of(STEPS_PER_PERIOD).into());
            })?;
        } else {
            for fold in 0..self.fold_count {
                let held_out = if self.protocol == Protocol::Cv { fold } else { 1 };
                let observations = &self.select_observations(|partition| partition != held_out);
                let input = DatasetView { observations, ..self.data.as_view() };
                let model = Trainer::new(&configs[0], &MutedProgress(progress)).fit_subset(self.data, input)?;
                score_partition(&model, held_out, fold);
                progress.advance(1);
            }
        }
        if scores[0].iter().all(|fold| fold.iter_warm_lists().next().is_none()) {
            return Err(Error::TooFewReviews(format!(
                "no user has both a history to train on and a held-out purchase or rating of {} or more, so there is \
                 nothing to score",
                self.scorer.threshold
            )));
        }
        Ok(scores)
    }

    /// Requires a protocol with a single split.
    pub fn score_external_lists(&self, lists: &ExternalLists) -> FoldScores {
        let training = self.select_observations(|partition| partition == 0);
        self.scorer.score_external_lists(lists, &training, &self.select_held_out(1))
    }

    /// Calls `on_step` with each step's number, from 1, and the model of all earlier steps. Then it adds the step as a
    /// store would: by an update, and by retraining if that is due.
    pub fn replay_steps(
        &self,
        config: &TrainingConfig,
        progress: &dyn Progress,
        mut on_step: impl FnMut(usize, &Model),
    ) -> Result<()> {
        let fit_until = |last_step: usize| {
            let observations = &self.select_observations(|step| step <= last_step);
            let input = DatasetView { observations, catalog_items: &self.select_catalog_until(last_step) };
            Trainer::new(config, progress).fit_subset(self.data, input)
        };
        let (mut model, step_count) = (fit_until(0)?, self.fold_count * STEPS_PER_PERIOD);
        for step in 1..=step_count {
            check_not_stopped(progress)?;
            on_step(step, &model);
            let observations = &self.select_observations(|partition| partition == step);
            if step < step_count && !observations.is_empty() {
                let (catalog_items, histories) = (&self.select_catalog_until(step), model.histories());
                let new_items: Vec<ItemId> = catalog_items
                    .iter()
                    .map(|entry| entry.item)
                    .filter(|&item| !histories.has_item_history(item))
                    .collect();
                model = append_in_memory(model, self.data, DatasetView { observations, catalog_items }, &new_items)?;
                // An SVD has no incremental update, so it is retrained in every step.
                if config.method == Method::Svd || model.meta.find_retrain_reason().is_some() {
                    model = fit_until(step)?;
                }
            }
        }
        Ok(())
    }

    /// The catalogue has no dates, so an entry counts as added in the step of its item's first observation.
    fn select_catalog_until(&self, last_step: usize) -> Vec<CatalogItem> {
        let observed_items: HashSet<ItemId> =
            self.select_observations(|step| step <= last_step).iter().map(|row| row.item).collect();
        self.data.catalog_items.iter().filter(|entry| observed_items.contains(&entry.item)).cloned().collect()
    }

    fn select_observations(&self, includes_partition: impl Fn(usize) -> bool) -> Vec<Observation> {
        let rows = self.data.observations.iter().zip(&self.partitions);
        rows.filter(|&(_, &partition)| includes_partition(partition)).map(|(&row, _)| row).collect()
    }

    /// Returns the rows to score when `held_out` is the held-out partition.
    fn select_held_out(&self, held_out: usize) -> Vec<HeldOutRow> {
        if self.protocol == Protocol::Test {
            return self.test_rows.to_vec();
        }
        let is_scored = |row: &&Observation| match row.as_event() {
            Some(event) => event.kind() >= self.goal,
            None => self.first_partitions.as_ref().is_none_or(|first| first[&row.compute_group_hash()] == held_out),
        };
        self.select_observations(|partition| partition == held_out)
            .iter()
            .filter(is_scored)
            .map(HeldOutRow::from)
            .collect()
    }
}
