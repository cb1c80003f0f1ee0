//! One signal for each [`RepeatFeature`].
//!
//! An item that the user has bought is scored by these signals alone, because the others would only measure its
//! similarity to itself.

use crate::rank::features::{
    repeat_features::RepeatFeature::{self, *},
    signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule, find_signal},
};

const fn define_signal(name: &'static str, feature: RepeatFeature, default_weights: DefaultWeights) -> Signal {
    let kind = SignalKind::Repeat { feature };
    Signal { name, component: ScoreComponent::YourOrders, kind, default_weights, tuning: TuningRule::Free }
}

pub static BOUGHT: &Signal = find_signal(&SIGNALS, "bought");
pub static BOUGHT_RECENT: &Signal = find_signal(&SIGNALS, "bought_recent");

pub static SIGNALS: [Signal; 24] = [
    define_signal("bought", Bought, DefaultWeights::personal_only(6.0, 7.0)),
    define_signal("bought_count", BoughtCount, DefaultWeights::personal_only(0.3, 0.3)),
    define_signal("bought_share", BoughtShare, DefaultWeights::personal_only(0.0, 0.0)),
    define_signal("bought_recent", BoughtRecent, DefaultWeights::personal_only(0.8, 0.8)),
    define_signal("bought_last", BoughtLast, DefaultWeights::personal_only(0.0, 0.0)),
    define_signal("bought_60", Bought60Days, DefaultWeights::dated_only(0.5)),
    define_signal("bought_7", Bought7Days, DefaultWeights::dated_only(0.0)),
    define_signal("bought_item_repeats", BoughtItemRepeatRate, DefaultWeights::personal_only(0.2, 0.2)),
    define_signal("bought_user_repeats", BoughtUserRepeatRate, DefaultWeights::personal_only(0.4, 0.4)),
    define_signal("bought_trend_14", BoughtTrend14Days, DefaultWeights::dated_only(0.5)),
    define_signal("bought_trend_90", BoughtTrend90Days, DefaultWeights::dated_only(0.0)),
    define_signal("bought_buyers", BoughtBuyerCount, DefaultWeights::personal_only(-0.2, 0.1)),
    define_signal("bought_among", BoughtDistinctItems, DefaultWeights::personal_only(-0.3, -0.3)),
    define_signal("bought_small_baskets", BoughtInSmallBaskets, DefaultWeights::personal_only(0.0, 0.0)),
    define_signal("bought_factors", BoughtFactorScore, DefaultWeights::personal_only(0.0, 0.0)),
    define_signal("bought_disliked", BoughtDisliked, DefaultWeights::personal_only(-4.0, -4.0)),
    define_signal("bought_rate", BoughtRateSinceFirst, DefaultWeights::personal_only(0.0, 0.0)),
    define_signal("bought_once_trend", BoughtTrendPerPurchase, DefaultWeights::dated_only(0.0)),
    define_signal("bought_returned", BoughtReturnRate, DefaultWeights::personal_only(0.0, 0.0)),
    define_signal("viewed", Viewed, DefaultWeights::personal_only(1.0, 1.0)),
    define_signal("viewed_3", Viewed3Days, DefaultWeights::dated_only(1.0)),
    define_signal("carted", Carted, DefaultWeights::personal_only(1.5, 1.5)),
    define_signal("carted_3", Carted3Days, DefaultWeights::dated_only(1.0)),
    define_signal("returned", Returned, DefaultWeights::personal_only(-2.0, -2.0)),
];
