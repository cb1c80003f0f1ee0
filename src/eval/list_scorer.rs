//! Scores a model's lists, or another tool's, on one set of held-out rows.

use foldhash::{HashMap, HashSet};

use super::{
    metrics::Metric,
    options::{ExternalLists, HeldOutRow},
    scores::FoldScores,
};
use crate::{
    EventKind,
    id::{ItemId, UserId},
    interactions::{Interaction, Observation},
    model::Model,
    rank::{SeenPolicy, Selection, VariantPolicy, find_top_k},
};

/// Users are ranked in batches whose lists have at most this many entries in total, to bound memory.
const MAX_BATCH_ENTRIES: usize = 1 << 20;

/// The relevance rule and the metrics of an evaluation.
pub struct ListScorer {
    pub metrics: Vec<Metric>,
    /// The lowest relevant rating.
    pub threshold: f64,
    pub seen_policy: SeenPolicy,
}

impl ListScorer {
    /// Ranks the whole catalogue for each user with a relevant row in `held_out`, and adds the results to `scores`.
    pub fn score_model(&self, model: &Model, held_out: &[HeldOutRow], scores: &mut FoldScores) {
        let predictor = model.rating_predictor();
        for (row, rating) in held_out.iter().filter_map(|row| Some((row, row.rating?))) {
            scores.squared_error +=
                f64::from(predictor.predict_rating(Some(row.user), Some(row.item)) - rating).powi(2);
            scores.rating_count += 1;
        }
        let (builder, index, histories) = (model.query_builder(), model.index(), model.histories());
        scores.catalog_size = index.iter_items().count();

        let count = self.metrics.iter().map(|metric| metric.cutoff).max().unwrap_or(0);
        let selection = Selection { count, is_allowed: &|_| true, variants: VariantPolicy::All };
        let collect_consumed = |user| {
            let history = histories.get_user_history(user).iter();
            history.filter(|interaction| interaction.is_consumed()).map(Interaction::counterpart_id).collect()
        };
        for batch in self.group_relevant_items(held_out, collect_consumed).chunks(MAX_BATCH_ENTRIES / count) {
            let lists = find_top_k(
                &index,
                batch,
                |&(user, _)| builder.build_user_query(Some(user), self.seen_policy, &[]),
                selection,
            );
            for ((user, relevant), list) in batch.iter().zip(lists) {
                let history = histories.get_user_history(*user);
                let list = Vec::from_iter(list.iter().map(|scored| scored.id));
                scores.add_list(*user, history.len(), relevant, &list);
                if !history.is_empty() {
                    scores.sample_example(*user, history, relevant, &list);
                    for &item in relevant.iter().filter(|&&item| !index.is_listed(item)) {
                        scores.cold_item_reviews += 1;
                        scores.cold_items.insert(item);
                    }
                }
            }
        }
    }

    /// A user without a list scores 0. Items that a user has consumed in `training` are skipped under the same policy
    /// as in a model's lists.
    pub fn score_external_lists(
        &self,
        lists: &ExternalLists,
        training: &[Observation],
        held_out: &[HeldOutRow],
    ) -> FoldScores {
        let mut consumed_by_user = HashMap::<UserId, HashSet<ItemId>>::default();
        for row in training.iter().filter(|row| row.as_event().is_none_or(|event| event.kind() == EventKind::Purchase))
        {
            consumed_by_user.entry(row.user).or_default().insert(row.item);
        }
        let training_items = training.iter().map(|row| row.item);
        let catalog: HashSet<ItemId> = training_items.chain(lists.values().flatten().copied()).collect();
        let mut scores = FoldScores { catalog_size: catalog.len(), ..FoldScores::default() };
        let relevant_by_user =
            self.group_relevant_items(held_out, |user| consumed_by_user.get(&user).cloned().unwrap_or_default());
        for (user, relevant) in relevant_by_user {
            let mut skipped = consumed_by_user.remove(&user).unwrap_or_default();
            let history_len = skipped.len();
            if self.seen_policy == SeenPolicy::Included {
                skipped.clear();
            }
            let list: Vec<ItemId> =
                lists.get(&user).into_iter().flatten().copied().filter(|&item| skipped.insert(item)).collect();
            scores.add_list(user, history_len, &relevant, &list);
        }
        scores
    }

    /// Returns each user's relevant items, sorted by user and item. If lists exclude consumed items, those are not
    /// relevant.
    fn group_relevant_items(
        &self,
        held_out: &[HeldOutRow],
        collect_consumed: impl Fn(UserId) -> HashSet<ItemId>,
    ) -> Vec<(UserId, Vec<ItemId>)> {
        let is_relevant =
            |row: &&HeldOutRow| !row.user.is_guest() && row.rating.is_none_or(|rating| rating >= self.threshold as f32);
        let mut pairs: Vec<(UserId, ItemId)> =
            held_out.iter().filter(is_relevant).map(|row| (row.user, row.item)).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let collect_user_items = |group: &[(UserId, ItemId)]| {
            let user = group[0].0;
            let excluded =
                if self.seen_policy == SeenPolicy::Excluded { collect_consumed(user) } else { HashSet::default() };
            (user, Vec::from_iter(group.iter().map(|&(_, item)| item).filter(|item| !excluded.contains(item))))
        };
        pairs
            .chunk_by(|left, right| left.0 == right.0)
            .map(collect_user_items)
            .filter(|(_, items)| !items.is_empty())
            .collect()
    }
}
