//! The raw scores of an evaluation: for each model, each fold and each user's list.

use foldhash::HashSet;

use super::{
    metrics::Metric,
    results::{Contender, Example},
};
use crate::{
    id::{Id, ItemId, UserId},
    interactions::{Interaction, take_latest},
    math::mix_hash,
};

/// The number of example lists in a report.
pub const EXAMPLE_COUNT: usize = 4;
/// The maximum number of history items, and of relevant items, in an example.
const MAX_EXAMPLE_ITEMS: usize = 6;

/// All folds of one row of the results.
pub struct ModelRun {
    pub contender: Contender,
    pub dims: Option<usize>,
    /// In days.
    pub half_life: Option<f32>,
    pub folds: Vec<FoldScores>,
    pub seconds: f64,
}

/// The hits of one user's list.
#[derive(Clone)]
pub struct ScoredList {
    pub user: UserId,
    /// The length of the user's history in the model. A user with none is *cold*, and gets the visitor's list.
    pub history_len: usize,
    pub relevant_count: usize,
    /// The 1-based ranks of the relevant items in the list.
    pub hit_ranks: Vec<usize>,
}

impl ScoredList {
    pub fn compute_metric(&self, metric: Metric) -> f64 {
        metric.compute_value(&self.hit_ranks, self.relevant_count)
    }
}

/// The scores of one fold, or of one period of the time protocol.
#[derive(Clone, Default)]
pub struct FoldScores {
    pub lists: Vec<ScoredList>,
    /// The items in the top 10 of any warm user.
    pub recommended_items: HashSet<ItemId>,
    pub catalog_size: usize,
    /// The sum over the predicted ratings.
    pub squared_error: f64,
    pub rating_count: usize,
    /// The number of warm users' relevant rows whose item is not in the index. They count as misses.
    pub cold_item_reviews: usize,
    pub cold_items: HashSet<ItemId>,
    /// The examples with the lowest sample keys, sorted by key. A key does not depend on the list's hits.
    pub examples: Vec<(u64, Example<ItemId>)>,
}

impl FoldScores {
    /// Yields the lists of users with a history.
    pub fn iter_warm_lists(&self) -> impl Iterator<Item = &ScoredList> + Clone {
        self.lists.iter().filter(|list| list.history_len > 0)
    }

    /// `relevant` must be sorted.
    pub fn add_list(&mut self, user: UserId, history_len: usize, relevant: &[ItemId], list: &[ItemId]) {
        let hits = (1..).zip(list).filter(|(_, item)| relevant.binary_search(item).is_ok());
        let hit_ranks = hits.map(|(rank, _)| rank).collect();
        self.lists.push(ScoredList { user, history_len, relevant_count: relevant.len(), hit_ranks });
        if history_len > 0 {
            self.recommended_items.extend(list.iter().take(Metric::PRIMARY.cutoff));
        }
    }

    /// Keeps the list as an example if its sample key is among the [`EXAMPLE_COUNT`] lowest.
    pub fn sample_example(
        &mut self,
        user: UserId,
        history: &[Interaction<ItemId>],
        relevant: &[ItemId],
        list: &[ItemId],
    ) {
        // The high bits prefer histories of at least 3 items, which are more informative. The low bits are a hash.
        let sample_key = (3u64.saturating_sub(history.len() as u64) << 32) + (mix_hash(0, user.number().into()) >> 32);
        let Err(index) = self.examples.binary_search_by_key(&sample_key, |&(key, _)| key) else { return };
        if index < EXAMPLE_COUNT {
            let example = Example {
                history: take_latest(history, MAX_EXAMPLE_ITEMS).iter().map(Interaction::counterpart_id).collect(),
                list: list.iter().take(Metric::PRIMARY.cutoff).map(|item| (*item, relevant.contains(item))).collect(),
                chosen: relevant.iter().take(MAX_EXAMPLE_ITEMS).copied().collect(),
            };
            self.examples.insert(index, (sample_key, example));
            self.examples.truncate(EXAMPLE_COUNT);
        }
    }
}

/// Sums [`Metric::PRIMARY`] over the warm users' lists.
pub fn sum_primary_metric(folds: &[FoldScores]) -> f64 {
    folds.iter().flat_map(FoldScores::iter_warm_lists).map(|list| list.compute_metric(Metric::PRIMARY)).sum()
}
