//! Runs each requested model under a protocol.

use std::time::Instant;

use super::{
    aggregate::ResultAggregator,
    list_scorer::ListScorer,
    metrics::Metric,
    options::{EvaluateOptions, ExternalInputs, Protocol},
    results::{Contender, Evaluation},
    scores::{ModelRun, sum_primary_metric},
    split::EvaluationSplit,
};
use crate::{
    Error, Progress, Result,
    id::ItemId,
    interactions::{Dataset, ModelClock},
    model::{Method, TrainingConfig},
    rank::{SeenPolicy, signals::HALF_LIFE_DAYS},
    settings::check_range,
};

pub struct Evaluator<'a> {
    pub data: &'a Dataset,
    pub options: &'a EvaluateOptions,
    pub inputs: &'a ExternalInputs,
    /// The method of the model that the store serves.
    pub serving_method: Method,
    /// Returns the name to show for an item in an example list.
    pub get_item_label: &'a dyn Fn(ItemId) -> Result<String>,
    pub progress: &'a dyn Progress,
}

impl Evaluator<'_> {
    /// Evaluates each of `configs`. A default cross-validation of dated rows also replays the serving model and two
    /// baselines in time order.
    pub fn evaluate_configs(&self, configs: &[TrainingConfig]) -> Result<Evaluation> {
        let Self { data, options, .. } = *self;
        check_range("threshold", options.threshold, data.scale.min()..=data.scale.max())?;
        let mut evaluation = self.run_protocol(options.protocol, configs)?;
        let is_default = options.protocol == Protocol::Cv && options.models.is_empty();
        if let Some(TrainingConfig { settings, .. }) = configs.first().filter(|_| is_default && self.is_dated()) {
            let personal_baseline = if options.include_seen { Method::MostBought } else { Method::ItemKnn };
            let replay_configs = [self.serving_method, personal_baseline, Method::RecentPopularity]
                .map(|method| TrainingConfig::new(method, settings.clone()));
            evaluation.replay = match self.run_protocol(Protocol::Time, &replay_configs) {
                Err(Error::TooFewReviews(_)) => None,
                replay => Some(Box::new(replay?)),
            };
        }
        Ok(evaluation)
    }

    fn is_dated(&self) -> bool {
        ModelClock::from_times(self.data.observations.iter().map(|row| row.time)).now.is_some()
    }

    fn run_protocol(&self, protocol: Protocol, configs: &[TrainingConfig]) -> Result<Evaluation> {
        let Self { data, options, inputs, serving_method, get_item_label, progress } = *self;
        let scorer = ListScorer {
            metrics: Metric::list_reported(options.n),
            threshold: options.threshold.unwrap_or(data.scale.liked()),
            seen_policy: if options.include_seen { SeenPolicy::Included } else { SeenPolicy::Excluded },
        };
        let seed = configs.first().map_or(0, |config| config.settings.seed);
        let split = EvaluationSplit::new(data, options, protocol, &inputs.test, &scorer, seed)?;
        let phase = if protocol == Protocol::Time { "replay" } else { "evaluate" };
        progress.phase(phase, (configs.len() * split.fold_count()) as u64);

        let mut runs = Vec::<ModelRun>::new();
        for config in configs {
            let (start_time, contender) = (Instant::now(), Contender::Method(config.method));
            let dims = config.method.has_factors().then_some(config.settings.dims);
            let equivalent_run =
                runs.iter().find(|run| run.dims == dims && self.are_equivalent(run.contender, contender));
            if let Some(ModelRun { folds, .. }) = equivalent_run {
                progress.advance(folds.len() as u64);
                runs.push(ModelRun { contender, dims, half_life: None, folds: folds.clone(), seconds: 0.0 });
                continue;
            }
            let variants = self.list_variants(config, protocol);
            let trials = variants.iter().zip(split.score_configs(&variants, progress)?);
            let best =
                trials.max_by(|left, right| sum_primary_metric(&left.1).total_cmp(&sum_primary_metric(&right.1)));
            runs.extend(best.map(|(variant, folds)| {
                let half_life = variant.half_life_index.map(|index| HALF_LIFE_DAYS[index]);
                ModelRun { contender, dims, half_life, folds, seconds: start_time.elapsed().as_secs_f64() }
            }));
        }
        if let Some(lists) = &inputs.lists {
            let folds = vec![split.score_external_lists(lists)];
            runs.push(ModelRun { contender: Contender::Lists, dims: None, half_life: None, folds, seconds: 0.0 });
        }
        let aggregator = ResultAggregator { data, scorer: &scorer, runs: &runs, serving_method, get_item_label };
        aggregator.build_evaluation(protocol, options.plain_folds)
    }

    /// Without any text or catalogue, `blend` and `no-text` are the same model.
    fn are_equivalent(&self, left: Contender, right: Contender) -> bool {
        let is_blend = |contender| matches!(contender, Contender::Method(Method::Blend | Method::NoText));
        is_blend(left)
            && is_blend(right)
            && self.data.corpus.texts.values.is_empty()
            && self.data.catalog_items.is_empty()
    }

    /// Returns one config for each half-life if the method is a time-decayed baseline, and otherwise a single config.
    /// The best variant is reported.
    fn list_variants(&self, config: &TrainingConfig, protocol: Protocol) -> Vec<TrainingConfig> {
        let is_time_ordered = protocol != Protocol::Cv;
        let is_time_decayed =
            config.method == Method::RecentPopularity || (config.method == Method::ItemKnn && is_time_ordered);
        if is_time_decayed && self.is_dated() {
            (0..HALF_LIFE_DAYS.len())
                .map(|index| TrainingConfig { half_life_index: Some(index), ..config.clone() })
                .collect()
        } else {
            vec![TrainingConfig { ignores_time: !is_time_ordered, ..config.clone() }]
        }
    }
}
