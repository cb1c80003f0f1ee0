//! Expresses each model and baseline as the initial metadata of the one training procedure.

use crate::{
    Combine, EventKind, Paragraph, Scale, Settings,
    id::UserItemPair,
    interactions::{DatasetView, EventWeights, ModelClock, Observation, iter_reviews},
    model::{
        derive::refresh_index_biases,
        metadata::{AlsParameters, ModelMetadata, SinceTraining, Tuning},
        method::Method,
        trained::Model,
    },
    rank::{Blend, DefaultWeights, RankingParameters, RatingBaseline, Signal, SignalKind, TuningRule, signals},
    table::RowSet,
    text::{InferencePasses, NetworkShape},
};

/// The lowest rating has a preference of `1 - DISLIKE_PENALTY`, and the highest of 1. The penalty is small because
/// users mostly keep choosing the kind of item that they once disliked.
const DISLIKE_PENALTY: f32 = 0.3;
/// The weight of popularity in a baseline that uses it only to break ties.
const TIE_BREAK_WEIGHT: f32 = 1e-6;

/// Which model to train, and with which settings.
#[derive(Clone, Debug)]
pub struct TrainingConfig {
    pub method: Method,
    pub settings: Settings,
    /// Set for random folds, which have no next item, and where timestamps would only reveal the held-out rows.
    pub ignores_time: bool,
    /// For a time-decayed baseline: an index into [`signals::HALF_LIFE_DAYS`].
    pub half_life_index: Option<usize>,
    /// Additional signals for the personal blend, with their default weights.
    pub extra_signals: Vec<(&'static Signal, f32)>,
}

impl TrainingConfig {
    pub fn new(method: Method, settings: Settings) -> Self {
        Self { method, settings, ignores_time: false, half_life_index: None, extra_signals: Vec::new() }
    }

    /// The config of the model that a store with these settings serves.
    pub fn from_settings(settings: &Settings) -> Self {
        Self::new(settings.model.into(), settings.clone())
    }

    /// Returns a copy of the baseline `model` that uses this config's half-life. No other table depends on the
    /// half-life, so only the index biases are rebuilt.
    pub fn apply_half_life(&self, model: &Model) -> Model {
        let mut model = model.clone();
        let (ranking, no_data) = (&mut model.meta.ranking, DatasetView { observations: &[], catalog_items: &[] });
        (ranking.personal, ranking.visitor) = self.create_blends(&ranking.clock, no_data, false);
        refresh_index_biases(&mut model);
        model
    }

    /// Resolves everything that is fixed before training. `token_count` is the number of in-vocabulary tokens.
    pub(super) fn create_metadata(&self, scale: Scale, input: DatasetView<'_>, token_count: u64) -> ModelMetadata {
        let (requested, is_paper) = (&self.settings, self.method == Method::Paper);
        // A small corpus needs many epochs to move away from the random initialization. A large one gains little after
        // 4.
        let epochs = if is_paper { 10 } else { (120_000_000 / token_count.max(1)).clamp(4, 10) };
        let epochs = epochs.max((5_000_000 / token_count.max(1)).min(100)) as usize;
        let (min_passes, target_predictions) = match requested.infer_epochs {
            Some(passes) => (passes, 0),
            None if is_paper => (5, 0),
            None => (if token_count < 10_000_000 { 5 } else { 2 }, 100),
        };
        let settings = Settings {
            paragraph: requested.paragraph.or(Some(if is_paper { Paragraph::Review } else { Paragraph::Item })),
            epochs: requested.epochs.or(Some(epochs)),
            infer_epochs: Some(min_passes),
            iterations: requested.iterations.or(Some(if is_paper { 10 } else { 6 })),
            ..requested.clone()
        };
        // Without context words, the paragraph vector must encode the whole topic. That ranks better and is faster.
        let window = if is_paper || requested.combine == Combine::Concat { requested.window } else { 0 };
        let reviews = iter_reviews(input.observations).count() as u64;
        let events = input.observations.len() as u64 - reviews;
        ModelMetadata {
            method: self.method,
            inference_shape: NetworkShape { dims: requested.dims, window, combine: requested.combine },
            inference_passes: InferencePasses { min_passes, target_predictions },
            als: if is_paper { AlsParameters::PAPER } else { AlsParameters::BLEND }.with_overrides(requested),
            ranking: self.create_ranking_parameters(scale, input, token_count > 0),
            settings,
            tuning: Tuning::Defaults,
            tuned_on: 0,
            trained_words: token_count,
            trained_reviews: reviews,
            reviews,
            trained_events: events,
            events,
            since_training: SinceTraining::default(),
        }
    }

    fn create_ranking_parameters(&self, scale: Scale, input: DatasetView<'_>, has_text: bool) -> RankingParameters {
        let mut ratings = Vec::from_iter(iter_reviews(input.observations).map(|(_, review)| review.rating));
        let sum: f64 = ratings.iter().copied().map(f64::from).sum();
        let mean = if ratings.is_empty() { scale.min().midpoint(scale.max()) } else { sum / ratings.len() as f64 };
        // If under 10% of ratings reach the scale's threshold (say, all are 1 for "bought"), the 90th percentile is
        // used.
        ratings.sort_unstable_by(f32::total_cmp);
        let high_rating = ratings.get(ratings.len() * 9 / 10).copied().unwrap_or(f32::INFINITY);
        let times = input.observations.iter().map(|row| row.time);
        let clock = if self.ignores_time { ModelClock::default() } else { ModelClock::from_times(times) };
        let (personal, visitor) = self.create_blends(&clock, input, has_text);
        RankingParameters {
            spaces: list_index_spaces(&personal, has_text),
            personal,
            visitor,
            dislike_penalty: if self.method.is_tuned() { DISLIKE_PENALTY } else { 0.0 },
            min_liked_rating: high_rating.min(scale.liked() as f32),
            clock,
            burst_limits: None,
            expected_new_items: (input.catalog_items.len() as f32 / 50.0).max(20.0),
            event_weights: EventWeights::from_goal(find_goal_event_kind(input.observations)),
            basket_count: 0,
            rating_baseline: RatingBaseline { mean: mean as f32, shrinkage: UserItemPair::from_shared(8.0) },
            scale,
        }
    }

    /// Returns the personal blend and the visitor blend, with their weights before tuning.
    fn create_blends(&self, clock: &ModelClock, input: DatasetView<'_>, has_text: bool) -> (Blend, Blend) {
        let (is_dated, has_sparse_text) = (clock.now.is_some(), has_sparse_text(input));
        let has_events = input.observations.iter().any(|row| row.as_event().is_some());
        let is_applicable = |signal: &&Signal| match signal.kind {
            SignalKind::Timed { .. } => is_dated,
            _ if signal.needs_events() => has_events,
            _ if signal.tuning == TuningRule::WithoutText => has_sparse_text || !has_text,
            _ if signal.tuning == TuningRule::WithText => has_text,
            _ => self.method.uses_text() || !signal.uses_pair_table(&signals::CATALOG_PAIRS),
        };
        let select_defaults = |get_weight: fn(DefaultWeights) -> Option<f32>| {
            let applicable = signals::iter_all().filter(is_applicable);
            applicable.filter_map(move |signal| Some((signal, get_weight(signal.default_weights)?)))
        };
        let personal = select_defaults(if is_dated { |weights| weights.dated } else { |weights| weights.undated });
        let visitor = Blend::from_weights(select_defaults(|weights| weights.visitor));
        let popularity_signal =
            self.half_life_index.map_or(&signals::REVIEW_COUNT, |index| &signals::BEST_SELLERS[index]);
        let popularity = Blend::from_weights([(popularity_signal, 1.0)]);
        let tie_breaker = (popularity_signal, TIE_BREAK_WEIGHT);
        match (self.method, self.half_life_index) {
            (Method::Blend | Method::NoText, _) => {
                (Blend::from_weights(personal.chain(self.extra_signals.iter().copied())), visitor)
            }
            (Method::Paper | Method::Svd, _) => (Blend::from_weights([(signals::FACTORS, 1.0)]), visitor),
            (Method::ItemKnn, None) => (Blend::from_weights([(&signals::ITEM_KNN, 1.0), tie_breaker]), popularity),
            (Method::ItemKnn, Some(index)) => {
                // `CO_REVIEW` has weight 0. It is there so that the review pairs, which the baseline reads, are built.
                let weights = [(&signals::TIMED_KNN[index], 1.0), (signals::CO_REVIEW, 0.0), tie_breaker];
                (Blend::from_weights(weights), popularity)
            }
            (Method::MostBought, _) => {
                (Blend::from_weights(signals::PURCHASE_FREQUENCY.into_iter().chain([tie_breaker])), popularity)
            }
            (Method::Popularity | Method::RecentPopularity, _) => (popularity.clone(), popularity),
        }
    }
}

/// Returns the strongest kind of event in `observations`. A review counts as a purchase.
pub fn find_goal_event_kind(observations: &[Observation]) -> EventKind {
    let kinds = observations.iter().map(|row| row.as_event().map_or(EventKind::Purchase, |event| event.kind()));
    kinds.max().filter(|&kind| kind != EventKind::Return).unwrap_or(EventKind::Purchase)
}

/// Whether neither review texts nor catalogue texts cover half of the observations.
fn has_sparse_text(DatasetView { observations, catalog_items }: DatasetView<'_>) -> bool {
    let review_text_count = iter_reviews(observations).filter(|(_, review)| review.text_hash.is_some()).count();
    let described_items =
        RowSet::from_unsorted(catalog_items.iter().filter_map(|entry| entry.document_index.and(Some(entry.item))));
    let described_count = observations.iter().filter(|row| described_items.index_of(row.item).is_some()).count();
    2 * review_text_count.max(described_count) < observations.len()
}

/// Returns the distinct names of the vector spaces that the index must hold, with the factors first.
fn list_index_spaces(personal: &Blend, has_text: bool) -> Vec<String> {
    let mut indexed_signals: Vec<&Signal> = vec![signals::FACTORS];
    indexed_signals.extend(personal.iter_signals());
    if has_text {
        indexed_signals.extend(signals::ITEM_SIMILARITY.map(|(signal, _)| signal));
    }
    let mut names: Vec<String> = Vec::new();
    for space in indexed_signals.into_iter().filter_map(Signal::get_space) {
        if !names.iter().any(|name| name == space.table.name) {
            names.push(space.table.name.to_owned());
        }
    }
    names
}
