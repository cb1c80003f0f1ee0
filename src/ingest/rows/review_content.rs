//! The fields by which two versions of a review are compared.

use xxhash_rust::xxh3::xxh3_64;

use super::row_time::RowTime;
use crate::{
    Review,
    id::{ItemId, UserId},
    input::{OmittedFields, is_null},
    store::{is_nontrivial_text, is_unique_text},
};

/// The hash of an empty text.
pub const EMPTY_HASH: u64 = 0;

/// A subset of the optional fields of a review.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FieldSet {
    pub time: bool,
    pub summary: bool,
    pub text: bool,
}

impl FieldSet {
    pub const ALL: Self = Self { time: true, summary: true, text: true };

    /// Adds the text fields for which a row has no value: an omitted key, or a null marker such as `NULL`. Exporters
    /// produce those, whereas an empty cell may mean that the author deleted the text.
    pub fn with_null_fields(self, review: &Review, omitted: OmittedFields) -> Self {
        let is_null_marker = |text: &str| !text.trim().is_empty() && is_empty_or_null(text);
        Self {
            time: self.time,
            summary: self.summary || omitted.summary || is_null_marker(&review.summary),
            text: self.text || omitted.text || is_null_marker(&review.text),
        }
    }
}

/// A review with its texts replaced by hashes. It excludes helpful votes, which change daily and are not an edit.
#[derive(Clone, Copy)]
pub struct ReviewContent {
    pub user: Option<UserId>,
    pub item: ItemId,
    pub source_id_hash: Option<u64>,
    pub rating_bits: u64,
    pub time: RowTime,
    pub summary_hash: u64,
    pub text_hash: u64,
    pub has_nontrivial_text: bool,
    pub has_unique_text: bool,
}

impl ReviewContent {
    pub fn new(user: Option<UserId>, item: ItemId, review: &Review, source_id: Option<&str>) -> Self {
        let hash_field = |text: &str| if is_empty_or_null(text) { EMPTY_HASH } else { hash_trimmed(text) };
        Self {
            user,
            item,
            source_id_hash: source_id.map(hash_trimmed),
            // Adding 0.0 turns -0.0 into the 0.0 that SQLite stores.
            rating_bits: (review.rating + 0.0).to_bits(),
            time: RowTime { seconds: review.time, millisecond: review.millisecond, updated_at: review.updated_at },
            summary_hash: hash_field(&review.summary),
            text_hash: hash_field(&review.text),
            has_nontrivial_text: is_nontrivial_text(&review.text),
            has_unique_text: is_unique_text(&review.text),
        }
    }

    /// Whether this row repeats `stored`. Its user and its time may be missing.
    pub fn is_same_content(&self, stored: &Self) -> bool {
        let get_fields = |content: &Self| (content.rating_bits, content.summary_hash, content.text_hash);
        get_fields(self) == get_fields(stored)
            && self.user.is_none_or(|user| stored.user == Some(user))
            && (self.time.seconds.is_none() || stored.time.seconds.is_some())
            && self.time.is_same_time(stored.time)
    }

    /// Takes the `missing` texts from `stored`, and also the user, the source id and the times if they are `None`.
    pub fn fill_missing(mut self, stored: &Self, missing: FieldSet) -> Self {
        self.user = self.user.or(stored.user);
        self.source_id_hash = self.source_id_hash.or(stored.source_id_hash);
        self.time = self.time.fill_missing(stored.time);
        if missing.summary {
            self.summary_hash = stored.summary_hash;
        }
        if missing.text {
            self.text_hash = stored.text_hash;
            (self.has_nontrivial_text, self.has_unique_text) = (stored.has_nontrivial_text, stored.has_unique_text);
        }
        self
    }

    pub fn get_empty_fields(&self) -> FieldSet {
        FieldSet {
            time: self.time.seconds.is_none(),
            summary: self.summary_hash == EMPTY_HASH,
            text: self.text_hash == EMPTY_HASH,
        }
    }
}

/// Ignores surrounding whitespace, which only some file formats preserve.
pub fn hash_trimmed(text: &str) -> u64 {
    match text.trim() {
        "" => EMPTY_HASH,
        text => xxh3_64(text.as_bytes()),
    }
}

pub fn is_empty_or_null(text: &str) -> bool {
    is_null(text.trim())
}
