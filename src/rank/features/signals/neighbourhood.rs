//! Text embeddings propagated over the user-item graph: each item's θ is mixed with the θ of its users' other items.
//! Two items with no user in common are still similar if their users choose items on the same topics.

use super::text::ITEM_THETA;
use crate::{
    id::ItemId,
    interactions::{Interaction, take_latest},
    math::{scale_to_norm, with_simd},
    rank::features::{
        context::SignalContext,
        history_weighting::HistoryWeighting,
        signal::{
            DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule, VectorDependency, VectorSpace, find_signal,
        },
    },
    table::Table,
};

/// The weight of the item's own θ, relative to 1 for each user.
const SELF_WEIGHT: f32 = 4.0;
/// Of the item's users who have other items, this many of the newest are read.
const MAX_USERS: usize = 256;
/// This many of each user's newest items are read.
const MAX_ITEMS_PER_USER: usize = 16;

static NEIGHBOURHOODS: VectorSpace =
    VectorSpace { table: Table::new("neighbourhoods"), dependency: VectorDependency::Neighbours(fill_neighbourhood) };

pub static NEIGHBOURHOOD: &Signal = find_signal(&SIGNALS, "neighbourhood");

const fn define_signal(name: &'static str, weighting: HistoryWeighting, default_weights: DefaultWeights) -> Signal {
    let kind = SignalKind::Mean { space: &NEIGHBOURHOODS, weighting };
    Signal { name, component: ScoreComponent::SimilarItems, kind, default_weights, tuning: TuningRule::WithText }
}

pub static SIGNALS: [Signal; 5] = [
    define_signal("neighbourhood", HistoryWeighting::All, DefaultWeights::personal_only(1.6, 2.5)),
    define_signal("neighbourhood_recent", HistoryWeighting::Recent, DefaultWeights::dated_only(0.8)),
    define_signal("neighbourhood_last", HistoryWeighting::Last, DefaultWeights::dated_only(0.2)),
    define_signal("neighbourhood_fresh", HistoryWeighting::Fresh, DefaultWeights::dated_only(0.3)),
    define_signal("neighbourhood_disliked", HistoryWeighting::Disliked, DefaultWeights::personal_only(0.0, 0.0)),
];

/// The item's θ plus, for each of its users, the mean θ of their other items, L2-normalized.
fn fill_neighbourhood(context: &SignalContext<'_>, item: ItemId, vector: &mut [f32]) {
    let (thetas, spam_discount) = (context.tables.view(&ITEM_THETA.table), &context.spam_discount);
    let users = context.histories.get_item_history(item).iter().rev().map(Interaction::counterpart_id);
    let user_histories = users.map(|user| (user, context.histories.get_user_history(user)));
    with_simd(
        #[inline(always)]
        || {
            thetas.vector(item).add_to(vector, SELF_WEIGHT);
            for (user, history) in user_histories.filter(|(_, history)| history.len() > 1).take(MAX_USERS) {
                let user_items = take_latest(history, MAX_ITEMS_PER_USER).iter().map(Interaction::counterpart_id);
                let neighbours = user_items.filter(|&neighbour| neighbour != item);
                let (is_new_account, count) = (spam_discount.is_new_account(user), neighbours.clone().count() as f32);
                for neighbour in neighbours {
                    let weight = if is_new_account {
                        spam_discount
                            .get_review_weight(user, item)
                            .min(spam_discount.get_review_weight(user, neighbour))
                    } else {
                        1.0
                    };
                    thetas.vector(neighbour).add_to(vector, weight / count);
                }
            }
            scale_to_norm(vector, 1.0);
        },
    );
}
