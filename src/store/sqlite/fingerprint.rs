//! Content identity: the row checksums, and the text lengths at which content identifies a review.
//!
//! The checksums are stored and are hashed into tombstones, so they are part of the store format.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{
    Event, Review,
    id::{Id, ItemId},
    math::mix_hash,
};

/// Whether `text` is more than a stock phrase such as "Very good": at least 20 bytes or 3 words.
pub fn is_nontrivial_text(text: &str) -> bool {
    text.trim().len() >= 20 || text.split_whitespace().nth(2).is_some()
}

/// Whether `text` is too long for two authors to have written independently: at least 40 bytes.
pub fn is_unique_text(text: &str) -> bool {
    text.trim().len() >= 40
}

/// Computes `reviews.fingerprint` from the rating, the time, and the trimmed summary and text.
pub fn compute_review_fingerprint(review: &Review) -> i64 {
    // Adding 0.0 turns -0.0 into the 0.0 that SQLite stores.
    let rating = (review.rating + 0.0).to_bits().to_le_bytes();
    let time = review.time.unwrap_or(i64::MIN).to_le_bytes();
    let fields = [&rating[..], &time, review.summary.trim().as_bytes(), review.text.trim().as_bytes()];
    fields.into_iter().fold(0, |hash, field| xxh3_64_with_seed(field, hash)) as i64
}

/// Computes `events.fingerprint`, which together with the user identifies a duplicate event.
pub fn compute_event_fingerprint(item: ItemId, event: &Event) -> i64 {
    let fields = [event.kind as u64, event.time.unwrap_or(i64::MIN) as u64, event.quantity.map_or(0, f64::to_bits)];
    let seed = fields.into_iter().fold(item.number().into(), mix_hash);
    xxh3_64_with_seed(event.order.as_deref().unwrap_or("").as_bytes(), seed) as i64
}
