//! Market basket analysis: items that are bought together.
//!
//! The affinity of item `j` to item `i` is `(cᵢⱼ − nᵢ nⱼ / N) / ((nᵢ + 10)^0.7 (nⱼ + 10)^0.3)`, where `cᵢⱼ` counts the
//! baskets with both items, `nᵢ` those with item `i`, and `N` all baskets. The numerator is the co-occurrence in excess
//! of independence. In `cᵢⱼ`, a basket is weighted by `1 / √size`, because a large one is weak evidence for each pair.

use super::co_review::compute_popularity_damping;
use crate::{
    id::ItemId,
    interactions::{UserEvent, take_latest},
    rank::{
        boosts::ItemScores,
        features::{
            activity::DAYS_14,
            context::SignalContext,
            history_weighting::HistoryWeighting,
            pairs::{MEASURE_COUNT, Pair, PairAccumulator, keep_strongest_pairs},
            signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule},
            tables::{BASKET_PAIRS, SALES},
        },
    },
};

// The measures of `BASKET_PAIRS`. In a sum of higher powers, one strong pair outweighs many weak ones.
pub const AFFINITY: usize = 0;
const AFFINITY_SQUARED: usize = 1;
const AFFINITY_FOURTH_POWER: usize = 2;

const MAX_PAIRS_PER_ITEM: usize = 48;
/// A row is estimated from this many of the item's newest buyers.
const MAX_BUYERS: usize = 512;
const MAX_EVENTS_PER_BUYER: usize = 2000;
const MAX_BASKETS_PER_BUYER: usize = 8;
/// A basket with more lines is assumed to be a stock transfer, and is ignored.
const MAX_BASKET_SIZE: usize = 300;
/// The pseudo-count that is added to basket and buyer counts.
const SMOOTHING: f32 = 10.0;

const fn define_signal(
    name: &'static str,
    measure: usize,
    weighting: HistoryWeighting,
    default_weights: DefaultWeights,
) -> Signal {
    let kind = SignalKind::Pairs { table: &BASKET_PAIRS, measure, weighting };
    Signal { name, component: ScoreComponent::PeopleLikeYou, kind, default_weights, tuning: TuningRule::Free }
}

pub static SIGNALS: [Signal; 3] = {
    use HistoryWeighting::{All, Recent};
    [
        define_signal("basket", AFFINITY_SQUARED, All, DefaultWeights::personal_only(1.0, 1.0)),
        define_signal("basket_recent", AFFINITY_SQUARED, Recent, DefaultWeights::dated_only(1.0)),
        define_signal("basket_strongest", AFFINITY_FOURTH_POWER, All, DefaultWeights::personal_only(1.0, 1.0)),
    ]
};

/// The item's row of [`BASKET_PAIRS`].
pub fn compute_basket_pairs(context: &SignalContext<'_>, item: ItemId) -> Vec<Pair> {
    let (sales, histories) = (context.tables.view(&SALES), &context.histories);
    let item_baskets = sales.value(item).basket_count as f32;
    let purchases = histories.get_item_history(item).iter().rev().filter(|interaction| interaction.is_consumed());
    let (mut co_occurrences, mut total_weight) = (PairAccumulator::new(context.item_count), 0.0);
    for purchase in purchases.take(if item_baskets > 0.0 { MAX_BUYERS } else { 0 }) {
        let events = take_latest(histories.get_user_events(purchase.counterpart_id()), MAX_EVENTS_PER_BUYER);
        let line_indices =
            (0..events.len()).rev().filter(|&index| events[index].item == item && events[index].is_bought());
        for basket in line_indices.take(MAX_BASKETS_PER_BUYER).map(|index| find_basket(events, index)) {
            if basket.len() <= MAX_BASKET_SIZE {
                let mut measures = [0.0; MEASURE_COUNT];
                measures[AFFINITY] = (basket.len().max(2) as f32).sqrt().recip();
                total_weight += measures[AFFINITY];
                let other_lines = basket.iter().filter(|line| line.is_bought() && line.item != item);
                co_occurrences.add_measures(other_lines.map(|line| (line.item, measures)));
            }
        }
    }
    let all_baskets = context.basket_count as f32 + SMOOTHING;
    let scale = item_baskets / (item_baskets + SMOOTHING).powf(0.7);
    let mut pairs = co_occurrences.into_pairs();
    for Pair { item: neighbour, measures } in &mut pairs {
        // The confidence of the association rule: the probability of `neighbour` in a basket that has `item`.
        let confidence = measures[AFFINITY] / total_weight;
        let neighbour_baskets = sales.value(*neighbour).basket_count as f32;
        let excess = (confidence - neighbour_baskets / all_baskets).max(0.05 * confidence);
        let affinity = scale * excess / compute_popularity_damping(neighbour_baskets + SMOOTHING);
        measures[AFFINITY] = affinity;
        measures[AFFINITY_SQUARED] = affinity.powi(2);
        measures[AFFINITY_FOURTH_POWER] = affinity.powi(4);
    }
    keep_strongest_pairs(pairs, MAX_PAIRS_PER_ITEM)
}

/// The basket that contains `events[index]`, up to [`MAX_BASKET_SIZE`] lines in each direction.
fn find_basket(events: &[UserEvent], index: usize) -> &[UserEvent] {
    let is_same_basket = |line: &&UserEvent| line.shares_basket(&events[index]);
    let lines_before = events[..index].iter().rev().take_while(is_same_basket).take(MAX_BASKET_SIZE).count();
    let lines_after = events[index + 1..].iter().take_while(is_same_basket).take(MAX_BASKET_SIZE).count();
    &events[index - lines_before..=index + lines_after]
}

/// Scores each item that shares baskets with `cart` by the 4-norm of its affinities, which approximates their maximum.
/// If the model uses time, items with a higher share of recent sales score slightly higher.
pub fn score_bought_together(context: &SignalContext<'_>, cart: &[ItemId]) -> ItemScores {
    let (pairs, sales) = (context.tables.view(&BASKET_PAIRS), context.tables.view(&SALES));
    let (activity, mut scores) = (context.create_activity_view(), ItemScores::default());
    for pair in cart.iter().flat_map(|&item| pairs.row(item)).filter(|pair| !cart.contains(&pair.item)) {
        *scores.entry(pair.item).or_default() += pair.measures[AFFINITY_FOURTH_POWER];
    }
    for (&item, score) in &mut scores {
        let recent_likes = activity.get_activity(item).likes[DAYS_14];
        let recent_share = (recent_likes + 1.0) / (sales.value(item).buyer_count as f32 + SMOOTHING);
        *score = (*score * if context.clock.now.is_some() { recent_share.sqrt() } else { 1.0 }).powf(0.25);
    }
    scores
}
