//! The list of all signals, and the fixed blends that are built from them.

use super::{
    baskets, catalog, co_review, factors, neighbourhood, new_items, popularity, ratings, repeats, sequence,
    shared_users, text, trend,
};
use crate::rank::features::signal::Signal;

/// The signals that a stored model can name. Their order is the order of terms in a new blend, and so of the additions
/// in a score: changing it changes results in the last bits.
pub fn iter_all() -> impl Iterator<Item = &'static Signal> {
    let families: [&'static [Signal]; _] = [
        &factors::SIGNALS,
        &text::SIGNALS,
        &neighbourhood::SIGNALS,
        &sequence::SIGNALS,
        &co_review::SIGNALS,
        &baskets::SIGNALS,
        &repeats::SIGNALS,
        &catalog::SIGNALS,
        &popularity::SIGNALS,
        &trend::SIGNALS,
        &new_items::SIGNALS,
        &ratings::SIGNALS,
    ];
    families.into_iter().flatten()
}

/// The item-to-item similarity, from -1 to 1.
pub static ITEM_SIMILARITY: [(&Signal, f32); 3] =
    [(text::ITEM_TEXT, 0.5), (neighbourhood::NEIGHBOURHOOD, 0.25), (&shared_users::USER_OVERLAP_COSINE, 0.25)];

/// The similarity of two users is the mean cosine of their query vectors for these signals, cheapest first.
pub static USER_SIMILARITY: [&Signal; 3] = [factors::FACTORS, text::ITEM_TEXT, text::USER_TEXT];

/// The baseline that ranks the user's own purchases by recency-weighted frequency.
pub static PURCHASE_FREQUENCY: [(&Signal, f32); 2] = [(repeats::BOUGHT, 1.0), (repeats::BOUGHT_RECENT, 1.0)];

#[cfg(test)]
mod tests {
    use strum::EnumCount;

    use super::*;
    use crate::rank::features::{repeat_features::RepeatFeature, signal::SignalKind};

    #[test]
    fn signal_names_are_unique() {
        for signal in iter_all() {
            assert_eq!(iter_all().filter(|other| other.name == signal.name).count(), 1, "{signal:?}");
        }
    }

    #[test]
    fn each_repeat_feature_has_one_signal() {
        let get_feature_index = |signal: &Signal| match signal.kind {
            SignalKind::Repeat { feature } => Some(feature as usize),
            _ => None,
        };
        let mut indices = Vec::from_iter(iter_all().filter_map(get_feature_index));
        indices.sort_unstable();
        assert_eq!(indices, Vec::from_iter(0..RepeatFeature::COUNT));
    }
}
