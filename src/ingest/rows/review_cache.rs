//! The current version of each review that an ingest has accessed, loaded from SQLite on first use.

use std::ops::{Index, IndexMut};

use foldhash::{HashMap, HashSet};
use rusqlite::Params;

use super::{
    multi_index::{MultiIndex, hash_key},
    review_content::{ReviewContent, hash_trimmed},
};
use crate::{
    Result,
    id::{ItemId, ReviewId, UserId},
    ingest::context::LoadContext,
    store::decode_review,
    time::{add_time_zone_margin, get_current_time},
};

/// The `last_dump` of a review that only a rejected row has referred to. Dump numbers start at 1.
pub const REJECTED_ROW_DUMP: u32 = 0;

pub struct CachedReview {
    pub version: ReviewId,
    pub content: ReviewContent,
    pub is_withdrawn: bool,
    /// The number of the last dump of this ingest that contained the review, or [`REJECTED_ROW_DUMP`].
    pub last_dump: Option<u32>,
}

/// A set of stored reviews that one indexed query reads.
#[derive(Clone, Copy, Hash)]
pub enum ReviewGroup<'s> {
    Pair(UserId, ItemId),
    SourceId(&'s str, ItemId),
    GuestsByTime(i64),
    GuestsByFingerprint(ItemId, i64),
    GuestsByItem(ItemId),
    GuestsInFuture,
}

pub struct ReviewCache<'a> {
    context: LoadContext<'a>,
    reviews: Vec<CachedReview>,
    /// By user and item, where a guest's user is `None`, and by source id and item.
    index: MultiIndex,
    by_version: HashMap<ReviewId, usize>,
    loaded_groups: HashSet<u64>,
}

impl<'a> ReviewCache<'a> {
    pub fn new(context: LoadContext<'a>) -> Self {
        let (index, by_version, loaded_groups) = Default::default();
        Self { context, reviews: Vec::new(), index, by_version, loaded_groups }
    }

    pub fn load_group(&mut self, group: ReviewGroup<'_>) -> Result<()> {
        if !self.context.had_reviews || !self.loaded_groups.insert(hash_key(group)) {
            return Ok(());
        }
        match group {
            ReviewGroup::Pair(user, item) => self.load_reviews("user = ? AND item = ?", (user, item)),
            ReviewGroup::SourceId(id, item) => self.load_reviews("name = ? AND item = ?", (id, item)),
            ReviewGroup::GuestsByTime(time) => self.load_reviews("time = ? AND +user IS NULL", [time]),
            ReviewGroup::GuestsByFingerprint(item, fingerprint) => {
                self.load_reviews("user IS NULL AND item = ? AND fingerprint = ?", (item, fingerprint))
            }
            ReviewGroup::GuestsByItem(item) => self.load_reviews("user IS NULL AND item = ?", [item]),
            ReviewGroup::GuestsInFuture => {
                self.load_reviews("time > ? AND +user IS NULL", [add_time_zone_margin(get_current_time())])
            }
        }
    }

    /// Loads the reviews that a row with these keys may be a version of.
    pub fn load_keys(&mut self, user: Option<UserId>, item: ItemId, source_id: Option<&str>) -> Result<()> {
        let initial_ids = self.context.initial_ids;
        let pair = user.filter(|&user| user <= initial_ids.user).map(|user| ReviewGroup::Pair(user, item));
        let groups = pair.into_iter().chain(source_id.map(|id| ReviewGroup::SourceId(id, item)));
        groups.filter(|_| item <= initial_ids.item).try_for_each(|group| self.load_group(group))
    }

    /// Iterates over the cached reviews of `item` by `user`, or by guests.
    pub fn iter_by_user(&self, user: Option<UserId>, item: ItemId) -> impl Iterator<Item = usize> {
        let matches = self.index.iter(hash_key((user, item)));
        matches.filter(move |&index| !self[index].is_withdrawn && self[index].content.user == user)
    }

    /// Finds the cached review with this source id. Two different users never share one, but a guest may be a user.
    pub fn find_by_source_id(&self, user: Option<UserId>, item: ItemId, id_hash: u64) -> Option<usize> {
        let is_match = |&index: &usize| {
            let CachedReview { content, is_withdrawn, .. } = self[index];
            !is_withdrawn
                && content.source_id_hash == Some(id_hash)
                && content.user.zip(user).is_none_or(|(stored_user, user)| stored_user == user)
        };
        self.index
            .iter(hash_key((item, id_hash)))
            .filter(is_match)
            .min_by_key(|&index| self[index].content.user != user)
    }

    /// Like [`Self::find_by_source_id`], after loading the stored reviews.
    pub fn load_by_source_id(&mut self, user: Option<UserId>, item: ItemId, id: &str) -> Result<Option<usize>> {
        self.load_keys(None, item, Some(id))?;
        Ok(self.find_by_source_id(user, item, hash_trimmed(id)))
    }

    /// Finds the review that `version` is, or was during this ingest, the current version of.
    pub fn find_by_version(&self, version: ReviewId) -> Option<&CachedReview> {
        self.by_version.get(&version).map(|&index| &self[index])
    }

    pub fn insert_review(&mut self, version: ReviewId, content: ReviewContent) -> usize {
        let index = self.reviews.len();
        self.reviews.push(CachedReview { version, content, is_withdrawn: false, last_dump: None });
        self.index.insert(hash_key((content.user, content.item)), index);
        if let Some(id_hash) = content.source_id_hash {
            self.index.insert(hash_key((content.item, id_hash)), index);
        }
        self.by_version.insert(version, index);
        index
    }

    pub fn replace_version(&mut self, index: usize, version: ReviewId, content: ReviewContent) {
        let previous = std::mem::replace(&mut self[index].content, content);
        self[index].version = version;
        if content.user != previous.user {
            self.index.insert(hash_key((content.user, content.item)), index);
        }
        if let Some(id_hash) = content.source_id_hash.filter(|&hash| previous.source_id_hash != Some(hash)) {
            self.index.insert(hash_key((content.item, id_hash)), index);
        }
        self.by_version.insert(version, index);
    }

    fn load_reviews(&mut self, condition: &str, params: impl Params) -> Result<()> {
        let query = format!(
            "SELECT id, NULL, '', rating, time, summary, text, NULL, name, millisecond, updated_at, user, item
             FROM standing WHERE {condition}"
        );
        let rows = self.context.database.query_rows(&query, params, |row| {
            let review = decode_review(row)?;
            Ok((row.get(0)?, ReviewContent::new(row.get(11)?, row.get(12)?, &review, review.id.as_deref())))
        })?;
        for (version, content) in rows {
            if !self.by_version.contains_key(&version) {
                self.insert_review(version, content);
            }
        }
        Ok(())
    }
}

impl Index<usize> for ReviewCache<'_> {
    type Output = CachedReview;

    fn index(&self, index: usize) -> &CachedReview {
        &self.reviews[index]
    }
}

impl IndexMut<usize> for ReviewCache<'_> {
    fn index_mut(&mut self, index: usize) -> &mut CachedReview {
        &mut self.reviews[index]
    }
}
