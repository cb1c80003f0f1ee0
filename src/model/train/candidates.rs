//! Selects the candidates of each sampled softmax: the positives, the top items under the current weights, and an
//! importance sample of all other items.

use foldhash::{HashMap, HashSet, HashSetExt};
use rand::RngExt;
use rayon::prelude::*;

use super::optimizer::TrainingExample;
use crate::{
    id::{Id, ItemId, UserId},
    interactions::{Interaction, Observation, UserEvent},
    math::{create_rng, mix_hash},
    model::trained::Model,
    rank::{
        BlendTerm, ProfileBuilder, SalesCounts, SeenPolicy, Selection, UserContext, VariantPolicy, find_top_k,
        tables::SALES,
    },
    table::RowSet,
};

/// The number of top-ranked items among a user's candidates.
const TOP_CANDIDATE_COUNT: usize = 96;
/// The expected number of sampled items that have a history.
const SAMPLE_SIZE: f32 = 128.0;
/// The expected number of sampled items that have no history yet.
const NEW_ITEM_SAMPLE_SIZE: f32 = 16.0;
/// The maximum number of sampled items that the user has already consumed.
const CONSUMED_SAMPLE_SIZE: usize = 32;
/// If repeat purchases are rare, only one user in this many gets an example that includes consumed items.
const RARE_REPEAT_STRIDE: usize = 16;
/// All visitors share one softmax, so it can have this many times more candidates.
const VISITOR_CANDIDATE_FACTOR: usize = 8;
/// If visitors have fewer positives than this in a step, known users' positives make up the difference.
const MIN_VISITOR_POSITIVES: usize = 200;
const USERS_PER_SAMPLE: usize = 64;

/// A user and their held-out positive items.
pub type UserPositives = (UserId, Vec<ItemId>);

/// The items of one sampled softmax.
pub struct CandidateSet {
    /// `None` for visitors.
    user: Option<UserId>,
    /// The positives come first.
    items: Vec<ItemId>,
    positive_weights: Vec<f32>,
    /// The log importance weight of each item: how many catalogue items it represents.
    log_counts: Vec<f32>,
}

impl CandidateSet {
    /// Starts with the weighted `positives`, followed by the `top_items` and the `sample`, without duplicates.
    ///
    /// The `consumed` items are dropped from the sample. If `seen_policy` includes them, they are sampled separately,
    /// since they are few and score high.
    fn new(
        user: Option<UserId>,
        (mut consumed, seen_policy): (Vec<ItemId>, SeenPolicy),
        positives: Vec<(ItemId, f32)>,
        top_items: Vec<ItemId>,
        sample: &[(ItemId, f32)],
    ) -> Self {
        let (mut items, positive_weights): (Vec<ItemId>, Vec<f32>) = positives.into_iter().unzip();
        let mut visited = HashSet::with_capacity(items.len() + top_items.len() + consumed.len() + sample.len());
        visited.extend(items.iter().copied());
        items.extend(top_items.into_iter().filter(|&item| visited.insert(item)));
        let mut log_counts = vec![0.0; items.len()];
        consumed.retain(|&item| visited.insert(item) && seen_policy == SeenPolicy::Included);
        let stride = consumed.len().div_ceil(CONSUMED_SAMPLE_SIZE).max(1);
        let consumed_sample = consumed.into_iter().step_by(stride).map(|item| (item, (stride as f32).ln()));
        for (item, log_count) in consumed_sample.chain(sample.iter().copied().filter(|&(item, _)| visited.insert(item)))
        {
            items.push(item);
            log_counts.push(log_count);
        }
        Self { user, items, positive_weights, log_counts }
    }

    pub fn positive_count(&self) -> usize {
        self.positive_weights.len()
    }

    /// Computes the signal of each of `terms` for each candidate.
    pub fn build_example(&self, model: &Model, terms: &[BlendTerm]) -> TrainingExample {
        let mut example = TrainingExample::new(self.log_counts.clone(), self.positive_weights.clone(), terms.len());
        self.compute_signals(&model.profile_builder(), terms, 0, &mut example);
        example
    }

    /// Overwrites consecutive signals of `example`, from index `first_signal`, with the values of `terms`.
    pub fn compute_signals(
        &self,
        builder: &ProfileBuilder<'_>,
        terms: &[BlendTerm],
        first_signal: usize,
        example: &mut TrainingExample,
    ) {
        let user_context = self.user.map_or(UserContext::ANONYMOUS, |user| builder.context.get_user_context(user));
        let profile = builder.build_profile_with_terms(user_context, terms.iter().copied());
        let mut values = vec![0.0; self.items.len()];
        for term_index in 0..terms.len() {
            builder.compute_signal_values(&profile, term_index, &self.items, &mut values);
            example.set_signal_values(first_signal + term_index, &values);
        }
    }
}

/// The items that are available at one point in time, each with its probability of being sampled.
pub struct CandidateSampler {
    /// By item. An unavailable item has 0.
    probabilities: Vec<f32>,
    /// Whether more than 2% of purchases are repeats.
    has_repeat_purchases: bool,
}

impl CandidateSampler {
    /// Items with a history are sampled from an equal mixture of the uniform and the popularity distributions. Of the
    /// items without one, only `new_items` are available.
    pub fn new(model: &Model, all_items: &RowSet<ItemId>, new_items: Vec<ItemId>) -> Self {
        let histories = model.histories();
        let history_lens = all_items.map_to_column(|item| histories.get_item_history(item).len() as f32);
        let total_len = history_lens.iter().sum::<f32>();
        let active_count = history_lens.iter().filter(|&&len| len > 0.0).count() as f32;
        let compute_probability =
            |len: f32| if len > 0.0 { 0.5 * SAMPLE_SIZE * (len / total_len + 1.0 / active_count) } else { 0.0 };
        let mut probabilities: Vec<f32> = history_lens.into_iter().map(compute_probability).collect();
        for item in &new_items {
            probabilities[item.index()] = NEW_ITEM_SAMPLE_SIZE / new_items.len() as f32;
        }
        let sales = model.tables().view(&SALES).to_column();
        let sum_sales = |get_count: fn(&SalesCounts) -> u32| sales.iter().map(get_count).map(u64::from).sum::<u64>();
        let has_repeat_purchases =
            49 * sum_sales(|counts| counts.basket_count) > 50 * sum_sales(|counts| counts.buyer_count);
        Self { probabilities, has_repeat_purchases }
    }

    fn is_available(&self, item: ItemId) -> bool {
        self.probabilities[item.index()] > 0.0
    }

    /// Groups the positive `observations` of available items by user. Returns those of the users that `model` knows, in
    /// a seeded random order, and those of visitors. Each guest observation is a separate visitor.
    pub fn group_positives(
        &self,
        model: &Model,
        observations: &[Observation],
    ) -> (Vec<UserPositives>, Vec<UserPositives>) {
        let (meta, histories) = (&model.meta, model.histories());
        let positives = observations.iter().filter(|row| meta.ranking.is_positive(row) && self.is_available(row.item));
        let mut pairs: Vec<(UserId, ItemId)> = positives.map(|row| (row.user, row.item)).collect();
        pairs.sort_unstable();
        pairs.dedup_by(|left, right| left == right && !left.0.is_guest());
        let (mut users, visitors): (Vec<UserPositives>, _) = pairs
            .chunk_by(|left, right| left.0 == right.0 && !left.0.is_guest())
            .map(|group| (group[0].0, group.iter().map(|&(_, item)| item).collect()))
            .partition(|&(user, _)| histories.has_user_history(user));
        let seed = mix_hash(meta.settings.seed, meta.reviews + meta.events);
        users.sort_by_cached_key(|(user, _)| mix_hash(seed, user.number().into()));
        (users, visitors)
    }

    /// Returns at most `max_count` candidate sets. Queries may include or exclude consumed items, so a user with
    /// purchases gets one set for each policy.
    pub fn sample_for_users(&self, model: &Model, positives: &[UserPositives], max_count: usize) -> Vec<CandidateSet> {
        let histories = model.histories();
        let iter_consumed = |user: UserId| {
            let history = histories.get_user_history(user).iter();
            history.filter(|interaction| interaction.is_consumed()).map(Interaction::counterpart_id)
        };
        let mut queries = Vec::new();
        for (index, (user, items)) in positives.iter().enumerate() {
            if queries.len() >= max_count {
                break;
            }
            let consumed: HashSet<ItemId> = iter_consumed(*user).collect();
            let unseen_items = Vec::from_iter(items.iter().copied().filter(|item| !consumed.contains(item)));
            let has_purchases = histories.get_user_events(*user).iter().any(UserEvent::is_bought);
            if has_purchases && (self.has_repeat_purchases || index % RARE_REPEAT_STRIDE == 0) {
                queries.push((*user, SeenPolicy::Included, items.clone()));
            }
            if !unseen_items.is_empty() {
                queries.push((*user, SeenPolicy::Excluded, unseen_items));
            }
        }
        queries.truncate(max_count);
        let candidate_sets = queries.par_chunks(USERS_PER_SAMPLE).flat_map_iter(|queries| {
            let sample = self.draw_sample(model, queries[0].0.number(), 1.0);
            let users = Vec::from_iter(queries.iter().map(|&(user, seen_policy, _)| (Some(user), seen_policy)));
            let top_lists = self.find_top_items(model, &users, TOP_CANDIDATE_COUNT);
            Vec::from_iter(queries.iter().zip(top_lists).map(|((user, seen_policy, items), top_items)| {
                let positives = items.iter().map(|&item| (item, 1.0 / items.len() as f32)).collect();
                CandidateSet::new(
                    Some(*user),
                    (iter_consumed(*user).collect(), *seen_policy),
                    positives,
                    top_items,
                    &sample,
                )
            }))
        });
        candidate_sets.collect()
    }

    /// Returns the one candidate set of all `visitors`. Each visitor has a total weight of 1. The positives of `users`
    /// are added with a weight of at most 1 each, as far as needed to reach [`MIN_VISITOR_POSITIVES`].
    pub fn sample_for_visitors(
        &self,
        model: &Model,
        visitors: &[UserPositives],
        users: &[UserPositives],
    ) -> CandidateSet {
        let mut weight_by_item = HashMap::<ItemId, f32>::default();
        let shortfall =
            MIN_VISITOR_POSITIVES.saturating_sub(visitors.iter().map(|(_, items)| items.len()).sum()) as f32;
        for (group, weight) in [(visitors, 1.0), (users, (shortfall / users.len() as f32).min(1.0))] {
            for (_, items) in group {
                items.iter().for_each(|&item| *weight_by_item.entry(item).or_default() += weight / items.len() as f32);
            }
        }
        let mut positives = Vec::from_iter(weight_by_item);
        positives.sort_unstable_by_key(|&(item, _)| item);
        let top_count = VISITOR_CANDIDATE_FACTOR * TOP_CANDIDATE_COUNT;
        let top_items = self.find_top_items(model, &[(None, SeenPolicy::Excluded)], top_count).concat();
        let sample = self.draw_sample(model, 0, VISITOR_CANDIDATE_FACTOR as f32);
        CandidateSet::new(None, (Vec::new(), SeenPolicy::Excluded), positives, top_items, &sample)
    }

    fn find_top_items(&self, model: &Model, users: &[(Option<UserId>, SeenPolicy)], count: usize) -> Vec<Vec<ItemId>> {
        let builder = model.query_builder();
        let selection = Selection { count, is_allowed: &|item| self.is_available(item), variants: VariantPolicy::All };
        let lists = find_top_k(
            &model.index(),
            users,
            |&(user, seen_policy)| builder.build_user_query(user, seen_policy, &[]),
            selection,
        );
        lists.into_iter().map(|list| list.iter().map(|scored| scored.id).collect()).collect()
    }

    /// Includes each item independently, with its probability times `size_factor`. Returns the sampled items with their
    /// log importance weights. `stream` selects the random sequence.
    fn draw_sample(&self, model: &Model, stream: u32, size_factor: f32) -> Vec<(ItemId, f32)> {
        let meta = &model.meta;
        let mut rng = create_rng(meta.settings.seed, mix_hash(meta.reviews + meta.events, stream.into()));
        let probabilities = self.probabilities.iter().map(|probability| (size_factor * probability).min(1.0));
        (0..)
            .map(ItemId)
            .zip(probabilities)
            .filter(|&(_, probability)| rng.random::<f32>() < probability)
            .map(|(item, probability)| (item, -probability.ln()))
            .collect()
    }
}
