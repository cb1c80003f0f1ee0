//! Aggregates the raw scores of all runs into an [`Evaluation`].

use std::{collections::BTreeMap, ops::RangeInclusive};

use super::{
    compare::{compute_lead, compute_text_effect},
    list_scorer::ListScorer,
    metrics::Metric,
    options::Protocol,
    results::{Activity, Contender, Coverage, Evaluation, Example, Figure, ModelResult},
    scores::{EXAMPLE_COUNT, FoldScores, ModelRun, sum_primary_metric},
};
use crate::{
    Result,
    id::ItemId,
    interactions::{Dataset, iter_reviews},
    model::Method,
};

/// The label and the history lengths of each group of users in the results by activity.
const ACTIVITY_BUCKETS: [(&str, RangeInclusive<usize>); 5] =
    [("0", 0..=0), ("1", 1..=1), ("2-4", 2..=4), ("5-9", 5..=9), ("10+", 10..=usize::MAX)];

pub struct ResultAggregator<'a> {
    pub data: &'a Dataset,
    pub scorer: &'a ListScorer,
    pub runs: &'a [ModelRun],
    pub serving_method: Method,
    pub get_item_label: &'a dyn Fn(ItemId) -> Result<String>,
}

impl ResultAggregator<'_> {
    pub fn build_evaluation(&self, protocol: Protocol, plain_folds: bool) -> Result<Evaluation> {
        let Self { data, scorer, runs, .. } = *self;
        let folds = runs.first().map_or(&[][..], |run| &run.folds);
        let iter_runs = |method| runs.iter().filter(move |run| run.contender == Contender::Method(method));
        let has_text = iter_reviews(&data.observations).any(|(_, review)| review.text_hash.is_some())
            || data.catalog_items.iter().any(|entry| entry.document_index.is_some());
        let ablation_pairs = iter_runs(Method::Blend).zip(iter_runs(Method::NoText)).filter(|_| has_text);
        let main_run = [self.serving_method, Method::Blend, Method::Paper].into_iter().flat_map(iter_runs).next();
        let popularity_run = (iter_runs(Method::Popularity).chain(iter_runs(Method::RecentPopularity)))
            .max_by(|left, right| sum_primary_metric(&left.folds).total_cmp(&sum_primary_metric(&right.folds)));
        let review_count = iter_reviews(&data.observations).count();
        Ok(Evaluation {
            protocol,
            folds: folds.len(),
            plain_folds,
            threshold: scorer.threshold,
            reviews: review_count,
            events: data.observations.len() - review_count,
            counts: count_coverage(folds),
            results: runs.iter().map(|run| summarize_run(run, &scorer.metrics)).collect(),
            text_effect: ablation_pairs.map(|(with_text, no_text)| compute_text_effect(with_text, no_text)).collect(),
            lead: main_run.zip(popularity_run).and_then(|(model, baseline)| compute_lead(model, baseline)),
            replay: None,
            examples: self.select_examples(main_run.map_or(&[], |run| &run.folds))?,
        })
    }

    /// Returns the examples with the lowest sample keys over all folds, with item labels instead of ids.
    fn select_examples(&self, folds: &[FoldScores]) -> Result<Vec<Example>> {
        let examples_by_key: BTreeMap<_, _> =
            folds.iter().flat_map(|fold| &fold.examples).map(|(key, example)| (key, example)).collect();
        let get_label = self.get_item_label;
        let get_labels = |items: &[ItemId]| items.iter().map(|&item| get_label(item)).collect::<Result<_>>();
        let label_example = |Example { history, list, chosen }: &Example<ItemId>| {
            let list = list.iter().map(|&(item, is_hit)| Ok((get_label(item)?, is_hit))).collect::<Result<_>>()?;
            Ok(Example { history: get_labels(history)?, list, chosen: get_labels(chosen)? })
        };
        examples_by_key.into_values().take(EXAMPLE_COUNT).map(label_example).collect()
    }
}

fn count_coverage(folds: &[FoldScores]) -> Coverage {
    let mut counts = Coverage::default();
    for fold in folds {
        let warm_count = fold.iter_warm_lists().count();
        counts.scored_users += warm_count;
        counts.cold_users += fold.lists.len() - warm_count;
        counts.cold_items += fold.cold_items.len();
        counts.cold_item_reviews += fold.cold_item_reviews;
    }
    counts
}

fn summarize_run(run: &ModelRun, metrics: &[Metric]) -> ModelResult {
    let ModelRun { contender: model, dims, half_life, ref folds, seconds } = *run;
    let mut figures = Vec::new();
    for &metric in metrics {
        figures.extend(summarize_folds(metric.to_string(), folds, |fold| {
            compute_mean(fold.iter_warm_lists().map(|list| list.compute_metric(metric)))
        }));
    }
    figures.extend(summarize_folds("coverage".into(), folds, |fold| {
        fold.iter_warm_lists().next().map(|_| fold.recommended_items.len() as f64 / fold.catalog_size as f64)
    }));
    figures.extend(summarize_folds("rmse".into(), folds, |fold| {
        (fold.rating_count > 0).then(|| (fold.squared_error / fold.rating_count as f64).sqrt())
    }));

    let by_activity = ACTIVITY_BUCKETS.into_iter().filter_map(|(label, history_lens)| {
        let lists = folds.iter().flat_map(|fold| &fold.lists).filter(|list| history_lens.contains(&list.history_len));
        let ndcg = compute_mean(lists.clone().map(|list| list.compute_metric(Metric::PRIMARY)))?;
        Some(Activity { reviews: label, users: lists.count(), ndcg })
    });
    ModelResult { model, dims, half_life, figures, by_activity: by_activity.collect(), seconds }
}

/// Returns the mean and sample standard deviation over the folds that have a value, or `None` if none has.
fn summarize_folds(
    name: String,
    folds: &[FoldScores],
    get_value: impl Fn(&FoldScores) -> Option<f64>,
) -> Option<Figure> {
    let values: Vec<f64> = folds.iter().filter_map(get_value).collect();
    let mean = compute_mean(values.iter().copied())?;
    let squared_deviations: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some(Figure { name, mean, spread: (squared_deviations / (values.len().max(2) - 1) as f64).sqrt() })
}

fn compute_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
