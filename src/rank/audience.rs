//! Ranks users for one item.
//!
//! Personal scores are not comparable between users. So this computes the similarity of every item to the target item,
//! and scores each user by their time-decayed positive feedback on similar items.

use rayon::prelude::*;

use super::{
    features::{
        Pair, PairTable,
        signals::{AFFINITY, BASKET_PAIRS, CATALOG_PAIRS, CATEGORY_COSINE, TITLE_COSINE},
    },
    query_builder::QueryBuilder,
    retrieval::{ItemIndex, Scored},
};
use crate::{
    id::{Id, ItemId, UserId},
    interactions::{Interaction, compute_decay, take_latest},
    table::RowSet,
};

/// This many of each user's newest items are read.
const MAX_HISTORY_ITEMS: usize = 200;
/// Half of an interaction's weight decays at each of these half-lives.
const HALF_LIFE_DAYS: [f32; 2] = [30.0, 365.0];
/// An additional weight that never decays.
const PERMANENT_WEIGHT: f32 = 0.02;
/// The similarity of the target item to itself. A user who has already viewed it is the most likely to respond.
const SELF_SIMILARITY: f32 = 1.5;

/// Returns those of `users` who have a positive score for `item`, unsorted.
pub fn score_audience(
    queries: &QueryBuilder<'_>,
    index: &ItemIndex<'_>,
    item: ItemId,
    users: impl ParallelIterator<Item = UserId>,
) -> Vec<Scored<UserId>> {
    let (context, similarities) = (&queries.profiles.context, compute_squared_similarities(queries, index, item));
    let get_similarity = |interaction: &Interaction<ItemId>| {
        similarities.get(interaction.counterpart_id().index()).copied().unwrap_or(0.0)
    };
    let score_user = |id: UserId| {
        let history = take_latest(context.histories.get_user_history(id), MAX_HISTORY_ITEMS);
        let contributions = history.iter().filter(|interaction| get_similarity(interaction) > 0.0).map(|interaction| {
            let days = interaction.hour().map_or(f32::INFINITY, |hour| context.clock.days_since(hour));
            let decay = if context.clock.now.is_some() {
                HALF_LIFE_DAYS.iter().map(|half_life| 0.5 * compute_decay(days / half_life)).sum()
            } else {
                1.0
            };
            let positive_weight = context.feedback_weights.compute_positive_weight(interaction);
            get_similarity(interaction) * positive_weight * (PERMANENT_WEIGHT + decay)
        });
        let score = contributions.sum::<f32>() / (history.len() as f32).powf(0.25);
        (score > 0.0).then_some(Scored { id, score })
    };
    users.filter_map(score_user).collect()
}

/// By item id: the item-to-item similarity to `target` plus catalogue and basket terms, clamped at 0 and squared.
fn compute_squared_similarities(queries: &QueryBuilder<'_>, index: &ItemIndex<'_>, target: ItemId) -> Vec<f32> {
    let context = &queries.profiles.context;
    let mut query = queries.build_query(queries.profiles.build_item_profile(target), Vec::new());
    query.build_boost_map();
    let item_count = context.histories.item_histories().keys().count().max(target.index() + 1);
    let mut similarities = RowSet::All(item_count).map_to_column(|item| index.score_item(&query, item));
    let mut add_pairs = |table: &PairTable, score_pair: fn(&Pair) -> f32| {
        for pair in context.tables.view(table).row(target) {
            if let Some(similarity) = similarities.get_mut(pair.item.index()) {
                *similarity += score_pair(pair);
            }
        }
    };
    add_pairs(&CATALOG_PAIRS, |pair| 0.5 * pair.measures[TITLE_COSINE] + 0.1 * pair.measures[CATEGORY_COSINE]);
    add_pairs(&BASKET_PAIRS, |pair| pair.measures[AFFINITY]);
    similarities[target.index()] = SELF_SIMILARITY;
    similarities.iter_mut().for_each(|similarity| *similarity = similarity.max(0.0).powi(2));
    similarities
}
