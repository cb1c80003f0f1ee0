//! Repeat features: the frequency and recency of a user's own purchases, views, cart events and returns of an item.
//! `signals/repeats.rs` has one signal for each.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use strum::EnumCount;

use super::{
    activity::{DAYS_14, DAYS_90},
    context::SignalContext,
    tables::{SALES, SalesCounts, Side},
};
use crate::{
    EventKind,
    id::{ItemId, UserId},
    interactions::{UserEvent, compute_decay, iter_baskets, take_latest},
};

/// Only this many of the user's newest events and interactions are read.
const MAX_EVENTS: usize = 4000;
/// Half-lives per later basket, for a decay factor of 0.9.
const SLOW_BASKET_DECAY: f32 = 0.152;

/// The `Bought…` features are 0 for an item that the user has not bought, and the others for an item that they have.
/// [`compute_repeat_features`] has the formulas.
#[derive(Clone, Copy, Debug, PartialEq, EnumCount)]
pub enum RepeatFeature {
    Bought,
    /// The number of the user's baskets that contain the item.
    BoughtCount,
    /// The same, as a fraction of all their baskets.
    BoughtShare,
    /// The same count, decayed by 0.9 per later basket.
    BoughtRecent,
    /// The same count, decayed by 0.5 per later basket.
    BoughtLast,
    /// The same count, at a half-life of 60 days.
    Bought60Days,
    /// The same count, at a half-life of 7 days.
    Bought7Days,
    /// The item's repeat purchases per buyer.
    BoughtItemRepeatRate,
    /// The user's repeat purchases per first purchase.
    BoughtUserRepeatRate,
    /// The item's popularity at a half-life of 14 days.
    BoughtTrend14Days,
    /// The item's popularity at a half-life of 90 days.
    BoughtTrend90Days,
    BoughtBuyerCount,
    /// The number of distinct items that the user has bought.
    BoughtDistinctItems,
    /// Higher if the baskets that contain the item are small.
    BoughtInSmallBaskets,
    /// The dot product of the user's and the item's factors.
    BoughtFactorScore,
    /// 1 minus the positive weight of the user's review, or 0 if there is none.
    BoughtDisliked,
    /// The fraction of the user's baskets since the first purchase that contain the item.
    BoughtRateSinceFirst,
    /// `BoughtTrend14Days` divided by the number of purchases.
    BoughtTrendPerPurchase,
    BoughtReturnRate,
    Viewed,
    /// At a half-life of 3 days.
    Viewed3Days,
    Carted,
    /// At a half-life of 3 days.
    Carted3Days,
    Returned,
}

/// One value for each [`RepeatFeature`]: the features of one user and item, or their weights.
#[derive(Default)]
pub struct RepeatFeatures([f32; RepeatFeature::COUNT]);

impl RepeatFeatures {
    pub fn is_bought(&self) -> bool {
        self[RepeatFeature::Bought] > 0.0
    }

    pub fn compute_score(&self, weights: &Self) -> f32 {
        self.0.iter().zip(weights.0).map(|(value, weight)| value * weight).sum()
    }
}

impl Index<RepeatFeature> for RepeatFeatures {
    type Output = f32;

    #[inline(always)]
    fn index(&self, feature: RepeatFeature) -> &f32 {
        &self.0[feature as usize]
    }
}

impl IndexMut<RepeatFeature> for RepeatFeatures {
    #[inline(always)]
    fn index_mut(&mut self, feature: RepeatFeature) -> &mut f32 {
        &mut self.0[feature as usize]
    }
}

/// Counts of one user's events for one item. A suffix names the decay, as in [`RepeatFeature`].
#[derive(Clone, Copy, Default)]
struct UserItemStatistics {
    purchases: f32,
    purchases_recent: f32,
    purchases_last: f32,
    purchases_60_days: f32,
    purchases_7_days: f32,
    /// Each purchase is weighted by `1 / √(basket size)`.
    size_weighted_purchases: f32,
    baskets_since_first_purchase: f32,
    views: f32,
    views_3_days: f32,
    carts: f32,
    carts_3_days: f32,
    returns: f32,
    dislike: f32,
}

struct UserStatistics {
    by_item: HashMap<ItemId, UserItemStatistics>,
    basket_count: f32,
    bought_item_count: f32,
    log_repeat_rate: f32,
}

fn collect_statistics(context: &SignalContext<'_>, user: UserId) -> UserStatistics {
    let (events, clock) = (take_latest(context.histories.get_user_events(user), MAX_EVENTS), context.clock);
    let decay_event = |event: &UserEvent, half_life_days: f32| {
        clock.to_hour(event.time()).map_or(0.0, |hour| compute_decay(clock.days_since(hour) / half_life_days))
    };
    let mut by_item = HashMap::<ItemId, UserItemStatistics>::default();
    let (mut later_baskets, mut total_lines, mut oldest_basket_lines) = (0.0, 0.0, 0.0);
    for basket in iter_baskets(events).rev() {
        let (decay_recent, decay_last) =
            (compute_decay(SLOW_BASKET_DECAY * later_baskets), compute_decay(later_baskets));
        let (decay_60_days, decay_7_days) = (decay_event(&basket[0], 60.0), decay_event(&basket[0], 7.0));
        oldest_basket_lines = 0.0;
        for line in basket.iter().filter(|line| line.is_bought()) {
            let counts = by_item.entry(line.item).or_default();
            counts.purchases += 1.0;
            counts.purchases_recent += decay_recent;
            counts.purchases_last += decay_last;
            counts.purchases_60_days += decay_60_days;
            counts.purchases_7_days += decay_7_days;
            counts.size_weighted_purchases += (basket.len() as f32).sqrt().recip();
            counts.baskets_since_first_purchase = later_baskets;
            oldest_basket_lines += 1.0;
        }
        total_lines += oldest_basket_lines;
        later_baskets += 1.0;
    }
    let bought_item_count = by_item.len() as f32;
    // The oldest basket is left out of the denominator, because it cannot contain a repeat.
    let log_repeat_rate =
        ((total_lines - bought_item_count + 2.0) / (bought_item_count - oldest_basket_lines + 4.0)).ln();

    for event in events.iter().filter(|event| event.kind() != EventKind::Purchase) {
        let (counts, decay) = (by_item.entry(event.item).or_default(), decay_event(event, 3.0));
        match event.kind() {
            EventKind::View => (counts.views, counts.views_3_days) = (counts.views + 1.0, counts.views_3_days + decay),
            EventKind::Cart => (counts.carts, counts.carts_3_days) = (counts.carts + 1.0, counts.carts_3_days + decay),
            _ => counts.returns += 1.0,
        }
    }

    let history = take_latest(context.histories.get_user_history(user), MAX_EVENTS);
    for review in history.iter().filter(|interaction| interaction.rating().is_some()) {
        by_item
            .entry(review.counterpart_id())
            .and_modify(|counts| counts.dislike = 1.0 - context.feedback_weights.compute_positive_weight(review));
    }
    UserStatistics { by_item, basket_count: later_baskets, bought_item_count, log_repeat_rate }
}

/// The features of each item for which `user` has an event.
pub fn compute_repeat_features(context: &SignalContext<'_>, user: UserId) -> HashMap<ItemId, RepeatFeatures> {
    use RepeatFeature::*;

    let UserStatistics { by_item, basket_count, bought_item_count, log_repeat_rate } =
        collect_statistics(context, user);
    let (sales, item_factors) = (context.tables.view(&SALES), context.tables.view(&ItemId::FACTORS));
    let (activity, user_factors) = (context.create_activity_view(), context.user_factors.vector(user).to_vec());
    let compute_features = |(item, counts): (ItemId, UserItemStatistics)| {
        let mut features = RepeatFeatures::default();
        if counts.purchases > 0.0 {
            let SalesCounts { basket_count: item_baskets, buyer_count } = sales.value(item);
            let (item_baskets, buyer_count) = (item_baskets as f32, buyer_count as f32);
            let likes = activity.get_activity(item).likes;
            features[Bought] = 1.0;
            features[BoughtCount] = counts.purchases.ln();
            features[BoughtShare] = counts.purchases / (basket_count + 1.0);
            features[BoughtRecent] = counts.purchases_recent.sqrt();
            features[BoughtLast] = counts.purchases_last;
            features[Bought60Days] = counts.purchases_60_days.sqrt();
            features[Bought7Days] = counts.purchases_7_days.sqrt();
            features[BoughtItemRepeatRate] = ((item_baskets - buyer_count + 2.0).max(1.0) / (buyer_count + 5.0)).ln();
            features[BoughtUserRepeatRate] = log_repeat_rate;
            features[BoughtTrend14Days] = likes[DAYS_14].ln_1p();
            features[BoughtTrend90Days] = likes[DAYS_90].ln_1p();
            features[BoughtBuyerCount] = buyer_count.ln_1p();
            features[BoughtDistinctItems] = bought_item_count.ln();
            features[BoughtInSmallBaskets] = (counts.size_weighted_purchases / counts.purchases).ln();
            features[BoughtFactorScore] = item_factors.vector(item).dot(&user_factors);
            features[BoughtDisliked] = counts.dislike;
            features[BoughtRateSinceFirst] = (counts.purchases / (counts.baskets_since_first_purchase + 2.0)).ln();
            features[BoughtTrendPerPurchase] = likes[DAYS_14].ln_1p() / counts.purchases;
            features[BoughtReturnRate] = (counts.returns / counts.purchases).ln_1p();
        } else {
            features[Viewed] = counts.views.ln_1p();
            features[Viewed3Days] = counts.views_3_days.sqrt();
            features[Carted] = counts.carts.min(1.0);
            features[Carted3Days] = counts.carts_3_days.sqrt();
            features[Returned] = counts.returns.min(1.0);
        }
        (item, features)
    };
    by_item.into_iter().map(compute_features).collect()
}
