//! The `erased` table: tombstones that stop an old dump from re-inserting erased reviews and events.
//!
//! A tombstone is the salted SHA-256 of a key, and an integer value. The column `erased.time` holds the value.
//!
//! | Kind | Key | Value |
//! | --- | --- | --- |
//! | user | user | rows dated up to this time are rejected |
//! | pair | user, item | the same |
//! | future row | user, item or `""`, time | that time |
//! | content | `""`, item, tag, fields | [`USER_AUTHORED`] or [`GUEST_AUTHORED`] |
//! | order | `""`, `""`, `"order"`, order id, time | [`USER_AUTHORED`] |
//! | copy | `""`, item, `"copy"`, fingerprint, copy number | the id of the erased version |
//!
//! The last three contain no user, so they match even if a later dump blanks or changes the user column.
//!
//! An e-mail address is hashed in lower case. Lookups also try its spelling in the row, which format 2 hashed.
//!
//! The keys are part of the store format, including the tags `"id"`, `"text"`, `"version"`, `"moment"`,
//! `"moment, any text"`, `"order"` and `"copy"`. A hash cannot be migrated, so changing a key lets erased rows back in.

use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    database::Database,
    fingerprint::{compute_review_fingerprint, is_nontrivial_text, is_unique_text},
};
use crate::{
    Event, Result, Review,
    id::ReviewId,
    input::ids,
    time::{get_current_time, has_time_of_day},
};

type KeyHash = [u8; 32];

// Key placeholders. No user or item has an empty name.
const NO_USER: &str = "";
const ANY_ITEM: &str = "";

/// The value of a content tombstone for a review that had a user.
const USER_AUTHORED: i64 = 0;
/// The value of a content tombstone for a guest's review.
const GUEST_AUTHORED: i64 = i64::MAX;

/// Whether a dump's review ids are stable. If not, they may be row numbers that the next dump reassigns.
#[derive(Clone, Copy, PartialEq)]
pub enum ReviewIdTrust {
    Trusted,
    Ignored,
}

/// Whether the dump that a review came from has review texts.
#[derive(Clone, Copy, PartialEq)]
pub enum DumpText {
    Present,
    Missing,
}

#[derive(Clone)]
pub struct TombstoneRepository<'a> {
    database: &'a Database,
    salted_hasher: Sha256,
    /// Read once, in [`Self::new`]. If false, lookups skip hashing.
    has_tombstones: bool,
    /// A lower bound on the time of the first erasure. No row dated before it has a future-row tombstone.
    first_erasure_time: i64,
}

impl<'a> TombstoneRepository<'a> {
    pub fn new(database: &'a Database, salt: &[u8]) -> Result<Self> {
        let has_tombstones = database.query_exists("SELECT 1 FROM erased", [])?;
        // A run is logged when it ends, so one day is subtracted to allow for its duration.
        let query = "SELECT ifnull(min(time) - 86400, 0) FROM history WHERE kind IN ('remove', 'forget')";
        let first_erasure_time = if has_tombstones { database.query_value(query, [])?.unwrap_or(0) } else { 0 };
        Ok(Self { database, salted_hasher: Sha256::new_with_prefix(salt), has_tombstones, first_erasure_time })
    }

    pub fn has_tombstones(&self) -> bool {
        self.has_tombstones
    }

    /// Whether a user or pair tombstone rejects `review`.
    pub fn is_review_tombstoned(&self, review: &Review) -> Result<bool> {
        Ok(self.is_author_tombstoned(review, None)? || self.is_author_tombstoned(review, Some(&review.item))?)
    }

    /// Like [`Self::is_review_tombstoned`], for a user id that is a guest placeholder. An undated review must also match
    /// by content, or one removal would reject every later undated guest review of the item.
    pub fn is_placeholder_review_tombstoned(&self, review: &Review) -> Result<bool> {
        Ok(self.is_author_tombstoned(review, None)?
            || (self.is_author_tombstoned(review, Some(&review.item))?
                && (review.time.is_some() || self.find_value(Some(self.hash_version(review)))?.is_some())))
    }

    /// Whether `event` belongs to a forgotten user, by its user id or by its order id and time.
    pub fn is_event_tombstoned(&self, event: &Event) -> Result<bool> {
        Ok(self.has_tombstones
            && (self.is_user_tombstoned(event.user.as_deref(), None, event.time)?
                || self.find_value(self.hash_order(event))?.is_some()))
    }

    /// Whether a review that has a user was erased as a guest's review, or under another user id.
    pub fn is_renamed_review_tombstoned(&self, review: &Review, id_trust: ReviewIdTrust) -> Result<bool> {
        let Some(user) = review.user.as_deref().filter(|_| self.has_tombstones) else { return Ok(false) };
        let is_identifiable = is_nontrivial_text(&review.text) || review.time.is_some_and(is_within_hour);
        let id_match = if id_trust == ReviewIdTrust::Trusted || is_identifiable {
            self.find_value(self.hash_review_id(review, id_trust))?
        } else {
            None
        };
        let find_version_match = || self.find_value(is_identifiable.then(|| self.hash_version(review)));
        // Two users can give the same rating and short text, so only a long text identifies a review across users.
        let content_match = if is_unique_text(&review.text) {
            match self.find_value(Some(self.hash_text(review)))? {
                Some(USER_AUTHORED) => find_version_match()?,
                text_match => text_match,
            }
        } else {
            find_version_match()?.filter(|&author| author == GUEST_AUTHORED)
        };
        match id_match.max(content_match) {
            // If this user id has a user or pair tombstone, `is_review_tombstoned` decides by time.
            Some(USER_AUTHORED) => {
                let hash_user_and_pair = |user: &str| [self.hash_key(&[user]), self.hash_key(&[user, &review.item])];
                let hashes =
                    [user, &ids::fold_email(user)].into_iter().flat_map(hash_user_and_pair).collect::<Vec<_>>();
                Ok(!self.has_any_with_min_value(hashes, i64::MIN)?)
            }
            author => Ok(author.is_some()),
        }
    }

    /// Whether a content tombstone rejects a guest's review that duplicates no stored review.
    pub fn is_guest_review_tombstoned(
        &self,
        review: &Review,
        id_trust: ReviewIdTrust,
        dump_text: DumpText,
    ) -> Result<bool> {
        if !self.has_tombstones {
            return Ok(false);
        }
        let mut hashes = Vec::from_iter(self.hash_review_id(review, id_trust));
        if is_nontrivial_text(&review.text) {
            hashes.extend([self.hash_text(review), self.hash_version(review)]);
        } else if review.time.is_some() && (review.id.is_none() || id_trust == ReviewIdTrust::Ignored) {
            hashes.push(self.hash_version(review));
        }
        hashes.extend(self.hash_rating_and_time(review, DumpText::Missing));
        if dump_text == DumpText::Missing {
            hashes.extend(self.hash_rating_and_time(review, DumpText::Present));
        }
        self.has_any_with_min_value(hashes, USER_AUTHORED)
    }

    /// Whether the `copy_number`th identical copy of `review` was erased, with a version id of at least `min_version`.
    pub fn is_copy_tombstoned(&self, review: &Review, copy_number: u32, min_version: ReviewId) -> Result<bool> {
        Ok(self.has_tombstones
            && self.has_any_with_min_value([self.hash_copy(review, copy_number)], min_version.0.into())?)
    }

    fn is_author_tombstoned(&self, review: &Review, item: Option<&str>) -> Result<bool> {
        self.is_user_tombstoned(review.user.as_deref(), item, review.time)
    }

    /// Checks the user tombstone or, with `item`, the pair tombstone. An undated row counts as older than any erasure.
    fn is_user_tombstoned(&self, user: Option<&str>, item: Option<&str>, time: Option<i64>) -> Result<bool> {
        let Some(user) = user.filter(|_| self.has_tombstones) else { return Ok(false) };
        let canonical = ids::fold_email(user);
        if canonical != user && self.is_user_tombstoned(Some(&canonical), item, time)? {
            return Ok(true);
        }
        let cutoff_hash = item.map_or_else(|| self.hash_key(&[user]), |item| self.hash_key(&[user, item]));
        let future_row_hash = time
            .filter(|&time| time >= self.first_erasure_time)
            .map(|time| self.hash_key(&[user, item.unwrap_or(ANY_ITEM), &time.to_string()]));
        // Format 1 hashed user ids without normalizing them, and data frames write 7 as 7.0.
        let float_spelling = ids::is_numeric_id(user).then(|| format!("{user}.0"));
        let legacy_hash = float_spelling.map(|user| self.hash_verbatim([user.as_str()].into_iter().chain(item)));
        let hashes = [cutoff_hash].into_iter().chain(future_row_hash).chain(legacy_hash);
        self.has_any_with_min_value(hashes, time.unwrap_or(i64::MIN))
    }

    /// Rejects all rows of `user` dated up to now, including rows that are still in a dump not yet ingested.
    pub fn insert_user_tombstone(&self, user: &str) -> Result<()> {
        self.upsert_tombstone(self.hash_key(&[user]), get_current_time())
    }

    /// Rejects a forgotten user's row if it is dated in the future, which the user tombstone does not reach. The key
    /// omits the item, so that it does not reveal what was reviewed.
    pub fn insert_future_row_tombstone(&self, user: Option<&str>, time: Option<i64>) -> Result<()> {
        match (user, time) {
            (Some(user), Some(time)) if time > get_current_time() => {
                self.upsert_tombstone(self.hash_key(&[&ids::fold_email(user), ANY_ITEM, &time.to_string()]), time)
            }
            _ => Ok(()),
        }
    }

    /// Inserts the future-row and order tombstones for an event of a forgotten user.
    pub fn insert_event_tombstones(&self, event: &Event) -> Result<()> {
        self.insert_future_row_tombstone(event.user.as_deref(), event.time)?;
        let is_unique = event.time.is_some_and(has_time_of_day);
        self.hash_order(event).filter(|_| is_unique).map_or(Ok(()), |hash| self.upsert_tombstone(hash, USER_AUTHORED))
    }

    /// Rejects the version `review` and all older versions by the same user for the same item.
    pub fn insert_pair_tombstone(&self, review: &Review) -> Result<()> {
        let Some(user) = &review.user.as_deref().map(ids::fold_email) else { return Ok(()) };
        let (item, time) = (review.item.as_str(), review.time.unwrap_or_else(get_current_time));
        // A future timestamp is matched exactly. As a cutoff it would reject the user's new reviews until that time.
        if time > get_current_time() {
            self.upsert_tombstone(self.hash_key(&[user, item, &time.to_string()]), time)?;
        }
        self.upsert_tombstone(self.hash_key(&[user, item]), time.min(get_current_time()))
    }

    /// Inserts a tombstone for each key that identifies `review` without its user.
    pub fn insert_content_tombstones(&self, version: ReviewId, review: &Review) -> Result<()> {
        let query =
            "SELECT lacks_text FROM dumps WHERE first_review <= ? AND first_event IS NULL ORDER BY id DESC LIMIT 1";
        let is_text_missing = review.text.is_empty() && self.database.query_value(query, [version])? == Some(true);
        let (is_guest, is_nontrivial) = (review.user.is_none(), is_nontrivial_text(&review.text));
        let hashes = [
            self.hash_review_id(review, ReviewIdTrust::Trusted),
            self.hash_review_id(review, ReviewIdTrust::Ignored),
            self.hash_rating_and_time(review, if is_text_missing { DumpText::Missing } else { DumpText::Present }),
            (is_unique_text(&review.text) || (is_guest && is_nontrivial)).then(|| self.hash_text(review)),
            (!is_guest || is_nontrivial || review.time.is_some()).then(|| self.hash_version(review)),
        ];
        if !is_nontrivial && review.time.is_none() && review.id.is_none() {
            // Any guest could write an identical review, so it is rejected only in a dump that overlaps the original.
            let mut copy_number = 1;
            while self.has_any_with_min_value([self.hash_copy(review, copy_number)], 0)? {
                copy_number += 1;
            }
            self.upsert_tombstone(self.hash_copy(review, copy_number), version.0.into())?;
        }
        let author = if is_guest { GUEST_AUTHORED } else { USER_AUTHORED };
        hashes.into_iter().flatten().try_for_each(|hash| self.upsert_tombstone(hash, author))
    }

    /// Hashes the key under which the table `unpublished` records `review`: its source id, or else its user and time.
    pub fn hash_unpublished_key(&self, review: &Review, source_id: Option<&str>) -> KeyHash {
        match (source_id, &review.user) {
            (Some(id), _) => self.hash_key(&[NO_USER, &review.item, "id", id]),
            (None, Some(user)) => {
                self.hash_key(&[&ids::fold_email(user), &review.item, &review.time.unwrap_or(-1).to_string()])
            }
            (None, None) => self.hash_version(review),
        }
    }

    fn find_value(&self, hash: Option<KeyHash>) -> Result<Option<i64>> {
        hash.map_or(Ok(None), |hash| self.database.query_value("SELECT time FROM erased WHERE hash = ?", [hash]))
    }

    fn has_any_with_min_value(&self, hashes: impl IntoIterator<Item = KeyHash>, min_value: i64) -> Result<bool> {
        for hash in hashes {
            if self.database.query_exists("SELECT 1 FROM erased WHERE hash = ? AND time >= ?", (hash, min_value))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An existing tombstone keeps the larger value.
    fn upsert_tombstone(&self, hash: KeyHash, value: i64) -> Result<()> {
        let upsert = "INSERT INTO erased VALUES (?, ?) ON CONFLICT DO UPDATE SET time = max(time, excluded.time)";
        self.database.execute_statement(upsert, (hash, value)).map(drop)
    }

    /// Some exports number each customer's orders from 1, so an order id is unique only with a time of day.
    fn hash_order(&self, event: &Event) -> Option<KeyHash> {
        let time = event.time.filter(|&time| is_within_hour(time))?;
        Some(self.hash_key(&[NO_USER, ANY_ITEM, "order", event.order.as_deref()?, &time.to_string()]))
    }

    fn hash_review_id(&self, review: &Review, id_trust: ReviewIdTrust) -> Option<KeyHash> {
        let (item, id) = (review.item.as_str(), review.id.as_deref()?);
        Some(match id_trust {
            ReviewIdTrust::Trusted => self.hash_key(&[NO_USER, item, "id", id]),
            ReviewIdTrust::Ignored => {
                self.hash_key(&[NO_USER, item, "id", id, &compute_review_fingerprint(review).to_string()])
            }
        })
    }

    fn hash_text(&self, review: &Review) -> KeyHash {
        // The text goes through XXH3 first, because SHA-256 of every full text would slow an ingest down.
        self.hash_key(&[NO_USER, &review.item, "text", &xxh3_64(review.text.trim().as_bytes()).to_string()])
    }

    fn hash_version(&self, review: &Review) -> KeyHash {
        self.hash_key(&[NO_USER, &review.item, "version", &compute_review_fingerprint(review).to_string()])
    }

    fn hash_copy(&self, review: &Review, copy_number: u32) -> KeyHash {
        let fingerprint = compute_review_fingerprint(review).to_string();
        self.hash_key(&[NO_USER, &review.item, "copy", &fingerprint, &copy_number.to_string()])
    }

    /// Identifies a dated review without an id when its original dump, or a later one, has no texts.
    fn hash_rating_and_time(&self, review: &Review, dump_text: DumpText) -> Option<KeyHash> {
        let tag = if dump_text == DumpText::Missing { "moment, any text" } else { "moment" };
        let time = review.time.filter(|_| review.id.is_none())?;
        Some(self.hash_key(&[NO_USER, &review.item, tag, &review.rating.to_string(), &time.to_string()]))
    }

    /// Normalizes the first two fields, the user and the item, because the store may hold them in a legacy spelling.
    fn hash_key(&self, fields: &[&str]) -> KeyHash {
        let (names, other_fields) = fields.split_at(fields.len().min(2));
        let names = names.iter().map(|name| ids::normalize_id(name));
        self.hash_verbatim(names.chain(other_fields.iter().map(|&field| field.into())))
    }

    /// Hashes the salt, then each field with its length as a little-endian `u64` prefix.
    fn hash_verbatim(&self, fields: impl Iterator<Item = impl AsRef<str>>) -> KeyHash {
        let mut hasher = self.salted_hasher.clone();
        for field in fields {
            let field = field.as_ref();
            hasher.update((field.len() as u64).to_le_bytes());
            hasher.update(field);
        }
        hasher.finalize().into()
    }
}

/// Format 2 treated every time that is not on a whole hour as exact, so lookups must reach its tombstones for those.
fn is_within_hour(time: i64) -> bool {
    time % 3600 != 0
}
