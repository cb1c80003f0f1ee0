//! Item-based collaborative filtering on co-occurrence in histories, and on sequential transitions in both directions.
//!
//! Each measure of a pair `i, j` is a sum over the users `u` of both items, divided by `√nᵢ nⱼ^0.3`, where `n` is a
//! history's length. A user adds their positive weight for `j`: divided by `√(nᵤ − 1)` to `CO_OCCURRENCE`, and decayed
//! by the number of steps between the items to `AFTER` or `BEFORE`.

use std::sync::LazyLock;

use crate::{
    id::{Id, ItemId, UserId},
    interactions::{Interaction, take_latest},
    math::prefetch_row,
    rank::{
        boosts::{Boosts, ItemScores},
        features::{
            activity::{DAYS_3, DAYS_14, DAYS_90, DAYS_365, HALF_LIFE_DAYS},
            context::{SignalContext, UserContext},
            history_weighting::{HistoryWeighting, STEP_DECAY, weight_history},
            pair_sums::{PairLane, PairSums},
            pairs::{MEASURE_COUNT, Pair, PairAccumulator, keep_strongest_pairs},
            signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule, find_signal},
            tables::REVIEW_PAIRS,
        },
    },
};

// The measures of `REVIEW_PAIRS`. `AFTER` counts the users who had the neighbour after the row's item.
const CO_OCCURRENCE: usize = 0;
pub(super) const AFTER: usize = 1;
pub(super) const BEFORE: usize = 2;

const MAX_PAIRS_PER_ITEM: usize = 96;
/// A row is estimated from this many of the item's newest users, and extrapolated to all of them.
const MAX_USERS: usize = 512;
/// In each user's history, this many interactions on each side of the item's are read.
const WINDOW_RADIUS: usize = 24;

const fn define_signal(
    name: &'static str,
    measure: usize,
    weighting: HistoryWeighting,
    default_weights: DefaultWeights,
    tuning: TuningRule,
) -> Signal {
    let kind = SignalKind::Pairs { table: &REVIEW_PAIRS, measure, weighting };
    Signal { name, component: ScoreComponent::PeopleLikeYou, kind, default_weights, tuning }
}

pub static SIGNALS: [Signal; 12] = {
    use HistoryWeighting::{All, Disliked, Fresh, Last, Recent, Sum};
    use TuningRule::{Free, NonNegative};
    [
        define_signal("co_review", CO_OCCURRENCE, All, DefaultWeights::personal_only(0.4, 0.3), NonNegative),
        define_signal("co_review_recent", CO_OCCURRENCE, Recent, DefaultWeights::dated_only(0.4), NonNegative),
        define_signal("co_review_sum", CO_OCCURRENCE, Sum, DefaultWeights::undated_only(2.5), NonNegative),
        define_signal(
            "co_review_disliked",
            CO_OCCURRENCE,
            Disliked,
            DefaultWeights::personal_only(0.0, 0.0),
            NonNegative,
        ),
        define_signal("after", AFTER, All, DefaultWeights::dated_only(0.3), NonNegative),
        define_signal("after_recent", AFTER, Recent, DefaultWeights::dated_only(0.6), NonNegative),
        define_signal("after_last", AFTER, Last, DefaultWeights::dated_only(0.6), NonNegative),
        define_signal("after_fresh", AFTER, Fresh, DefaultWeights::dated_only(0.0), Free),
        define_signal("before", BEFORE, All, DefaultWeights::dated_only(0.0), Free),
        define_signal("before_recent", BEFORE, Recent, DefaultWeights::dated_only(0.0), Free),
        define_signal("before_last", BEFORE, Last, DefaultWeights::dated_only(-0.5), Free),
        define_signal("before_fresh", BEFORE, Fresh, DefaultWeights::dated_only(0.0), Free),
    ]
};

/// A baseline includes this with weight 0 to make the model maintain [`REVIEW_PAIRS`].
pub static CO_REVIEW: &Signal = find_signal(&SIGNALS, "co_review");

/// `count^0.3`, which divides a neighbour's measures. It uses a lookup table, because every pair needs it and `powf` is
/// slow.
pub(super) fn compute_popularity_damping(count: f32) -> f32 {
    static POWERS: LazyLock<[f32; 4096]> =
        LazyLock::new(|| std::array::from_fn(|count| (count.max(1) as f32).powf(0.3)));
    POWERS.get(count as usize).copied().unwrap_or_else(|| count.powf(0.3))
}

/// The item's row of [`REVIEW_PAIRS`].
pub fn compute_review_pairs(context: &SignalContext<'_>, item: ItemId) -> Vec<Pair> {
    let histories = &context.histories;
    let item_history = histories.get_item_history(item);
    let sample = take_latest(item_history, MAX_USERS);
    let mut accumulator = PairAccumulator::new(context.item_count);
    for (index, interaction) in sample.iter().enumerate() {
        // User histories are scattered in memory, so prefetch two users ahead.
        let upcoming = sample.get(index + 2).map_or(&[][..], |upcoming| {
            take_latest(histories.get_user_history(upcoming.counterpart_id()), 2 * WINDOW_RADIUS)
        });
        prefetch_row(upcoming.as_ptr(), upcoming.len());
        add_user_window(context, item, interaction, &mut accumulator);
    }
    let (mut pairs, scale) = (accumulator.into_pairs(), (item_history.len() as f32).sqrt() / sample.len() as f32);
    for Pair { item: neighbour, measures } in &mut pairs {
        let scale = scale / compute_popularity_damping(histories.get_item_history(*neighbour).len() as f32);
        *measures = measures.map(|sum| scale * sum);
    }
    keep_strongest_pairs(pairs, MAX_PAIRS_PER_ITEM)
}

/// Adds the items within [`WINDOW_RADIUS`] of `anchor`, an interaction with `item`, in the history of its user.
fn add_user_window(
    context: &SignalContext<'_>,
    item: ItemId,
    anchor: &Interaction<UserId>,
    accumulator: &mut PairAccumulator,
) {
    let (user, spam_discount) = (anchor.counterpart_id(), &context.spam_discount);
    let history = context.histories.get_user_history(user);
    let Ok(anchor_index) = history.binary_search_by_key(&anchor.sort_key(), Interaction::sort_key) else { return };
    let (is_new_account, anchor_weight) =
        (spam_discount.is_new_account(user), spam_discount.get_review_weight(user, item));
    let user_weight = ((history.len() - 1) as f32).sqrt().recip();
    let (before, after) = (take_latest(&history[..anchor_index], WINDOW_RADIUS), &history[anchor_index + 1..]);
    let mut co_occurrence_only = [0.0; MEASURE_COUNT];
    co_occurrence_only[CO_OCCURRENCE] = user_weight;
    for (direction, count) in [(AFTER, after.len().min(WINDOW_RADIUS)), (BEFORE, before.len())] {
        let (mut hour, mut transition_weight) = (anchor.hour(), user_weight.sqrt());
        // Interactions in the anchor's hour are unordered, so each direction gets half of their weight.
        let mut measures = co_occurrence_only;
        (measures[AFTER], measures[BEFORE]) = (0.5 * transition_weight, 0.5 * transition_weight);
        accumulator.add_measures((0..count).filter_map(|distance| {
            let interaction = if direction == AFTER { &after[distance] } else { &before[count - 1 - distance] };
            if std::mem::replace(&mut hour, interaction.hour()) != interaction.hour() {
                measures = co_occurrence_only;
                measures[direction] = transition_weight;
                transition_weight *= STEP_DECAY;
            }
            let neighbour = interaction.counterpart_id();
            let spam_weight =
                if is_new_account { anchor_weight.min(spam_discount.get_review_weight(user, neighbour)) } else { 1.0 };
            let weight = spam_weight * context.feedback_weights.compute_positive_weight(interaction);
            (weight > 0.0).then(|| (neighbour, measures.map(|measure| weight * measure)))
        }));
    }
}

/// Scores the items that follow those of `cart` in users' histories. It computes the pairs, so it needs no stored
/// table.
pub fn score_next_items(context: &SignalContext<'_>, cart: &[ItemId]) -> ItemScores {
    let mut scores = ItemScores::default();
    for pair in cart.iter().flat_map(|&item| compute_review_pairs(context, item)) {
        if pair.measures[AFTER] > 0.0 && !cart.contains(&pair.item) {
            *scores.entry(pair.item).or_default() += pair.measures[AFTER];
        }
    }
    scores
}

/// The time-aware item kNN baseline, for each of [`HALF_LIFE_DAYS`]: co-occurrence with the user's recent items, times
/// the square root of the candidate's decayed likes per interaction.
pub static TIMED_KNN: [Signal; HALF_LIFE_DAYS.len()] = [
    define_timed_knn::<DAYS_3>(),
    define_timed_knn::<DAYS_14>(),
    define_timed_knn::<DAYS_90>(),
    define_timed_knn::<DAYS_365>(),
];

const fn define_timed_knn<const HALF_LIFE_INDEX: usize>() -> Signal {
    Signal {
        name: "timed_knn",
        component: ScoreComponent::PeopleLikeYou,
        kind: SignalKind::Sparse { score_items: score_timed_knn::<HALF_LIFE_INDEX> },
        default_weights: DefaultWeights::NONE,
        tuning: TuningRule::Fixed,
    }
}

fn score_timed_knn<const HALF_LIFE_INDEX: usize>(context: &SignalContext<'_>, user: UserContext<'_>) -> Boosts {
    let (pairs, history) = (context.tables.view(&REVIEW_PAIRS), weight_history(context, user));
    let lane = PairLane { measure: CO_OCCURRENCE, weighting: HistoryWeighting::Recent };
    let mut scores = PairSums::new(&pairs, context.item_count, &history, vec![lane]).combine_lanes([1.0]);
    let multipliers = context.knn_multiplier_cache[HALF_LIFE_INDEX].get_or_init(|| {
        let activity = context.create_activity_view();
        let compute_multiplier = |item| {
            let interaction_count = context.histories.get_item_history(item).len().max(1) as f32;
            ((0.05 + activity.get_likes(item, HALF_LIFE_INDEX)) / interaction_count).sqrt()
        };
        (0..context.item_count as u32).map(ItemId).map(compute_multiplier).collect()
    });
    // Squaring undoes the root that `PairSums` takes.
    for (item, amount) in scores.items.iter().zip(&mut scores.amounts) {
        *amount = amount.powi(2) * multipliers[item.index()];
    }
    scores
}
