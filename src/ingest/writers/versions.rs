//! Writes the `reviews` and `superseded` tables, and keeps [`ReviewCache`] consistent with them.

use std::borrow::Cow;

use foldhash::HashMap;

use super::id_order::sort_by_id;
use crate::{
    Result, Review,
    id::{ItemId, ReviewId, UserId},
    ingest::{
        context::LoadContext,
        identity::reviews::IncomingReview,
        rows::{
            review_cache::{CachedReview, ReviewCache},
            review_content::{ReviewContent, hash_trimmed},
        },
    },
    input::ids::fold_email,
    store::{
        AmendedTable, AmendmentRepository, CommitLogRepository, ReviewRepository, UserRepository,
        compute_review_fingerprint,
    },
};

/// Increments for the `versions` and `reviews` columns of one row of `items`.
#[derive(Default)]
struct ItemCountDelta {
    versions: i64,
    reviews: i64,
}

pub struct VersionWriter<'a> {
    context: LoadContext<'a>,
    pub cache: ReviewCache<'a>,
    last_id: ReviewId,
    item_deltas: HashMap<ItemId, ItemCountDelta>,
    /// Whether there is anything for `undo` to revert.
    has_changes: bool,
}

impl<'a> VersionWriter<'a> {
    pub fn new(context: LoadContext<'a>) -> Self {
        let (cache, last_id) = (ReviewCache::new(context), context.initial_ids.review);
        Self { context, cache, last_id, item_deltas: HashMap::default(), has_changes: false }
    }

    pub fn get_next_id(&self) -> u32 {
        self.last_id.0 + 1
    }

    pub fn has_changes(&self) -> bool {
        self.has_changes
    }

    /// Returns the new review's cache index. Its id is stored even if it is no key, so that `remove` can use it.
    pub fn insert_review(&mut self, review: &Review, content: ReviewContent) -> Result<usize> {
        let version = self.insert_version(review, &content)?;
        self.item_deltas.entry(content.item).or_default().reviews += 1;
        self.has_changes = true;
        let source_id_hash = review.id.as_deref().map(hash_trimmed);
        Ok(self.cache.insert_review(version, ReviewContent { source_id_hash, ..content }))
    }

    /// Makes `row` the current version of the review `index`. Its missing fields keep their stored values.
    pub fn update_review(&mut self, index: usize, review: &Review, row: &IncomingReview) -> Result<()> {
        let CachedReview { version: previous_version, content: previous, .. } = self.cache[index];
        let mut content = row.content.fill_missing(&previous, row.missing_fields);
        let mut review = review.clone();
        // An id that is no key does not replace a stored one.
        review.id.take_if(|_| row.content.source_id_hash.is_none() && previous.source_id_hash.is_some());
        content.source_id_hash = review.id.as_deref().map(hash_trimmed).or(previous.source_id_hash);
        if !self.context.is_dry_run() {
            let database = self.context.database;
            let stored = ReviewRepository::new(database).read_version(previous_version)?;
            let alias = database.query_value("SELECT alias FROM reviews WHERE id = ?", [previous_version])?.flatten();
            review = Review {
                user: review.user.or(alias),
                time: content.time.seconds,
                summary: if row.missing_fields.summary { stored.summary } else { review.summary },
                text: if row.missing_fields.text { stored.text } else { review.text },
                helpful: review.helpful.or(stored.helpful),
                id: review.id.or(stored.id),
                ..review
            };
        }
        let version = self.insert_version(&review, &content)?;
        self.cache.replace_version(index, version, content);
        self.supersede_version(previous_version, previous.user, previous.item, Some(version))
    }

    /// Records the source id and a later `updated_at` of a row that repeats the review `index`.
    pub fn amend_review(&mut self, index: usize, review: &Review, row: &IncomingReview) -> Result<()> {
        let CachedReview { version, mut content, .. } = self.cache[index];
        let is_new_key = row.content.source_id_hash.is_some_and(|hash| content.source_id_hash != Some(hash));
        let source_id = review.id.as_deref().filter(|_| is_new_key || content.source_id_hash.is_none());
        let updated_at = review.updated_at.filter(|_| review.updated_at > content.time.updated_at);
        if source_id.is_none() && updated_at.is_none() {
            return Ok(());
        }
        content.source_id_hash = source_id.map(hash_trimmed).or(content.source_id_hash);
        content.time.updated_at = updated_at.or(content.time.updated_at);
        self.cache.replace_version(index, version, content);
        self.has_changes = true;
        if self.context.is_dry_run() {
            return Ok(());
        }
        let amendments = AmendmentRepository::new(self.context.database);
        amendments.amend_row(AmendedTable::Reviews, version.0, (source_id, updated_at), self.context.load_id)
    }

    /// Stores a user's outdated version once, because the user id may later be declared a guest placeholder.
    /// Returns whether it is new.
    pub fn store_outdated_version(&mut self, index: usize, review: &Review, content: &ReviewContent) -> Result<bool> {
        let query = "SELECT 1 FROM reviews WHERE user = ? AND item = ? AND fingerprint = ? AND +id <= ?";
        let params = (content.user, content.item, compute_review_fingerprint(review), self.context.initial_ids.review);
        if content.user.is_none() || (self.context.had_reviews && self.context.database.query_exists(query, params)?) {
            return Ok(false);
        }
        let params = (self.insert_version(review, content)?, self.cache[index].version);
        self.context.execute_write("INSERT INTO superseded VALUES (?, ?, NULL)", params)?;
        Ok(true)
    }

    /// Replaces the reviews of `user` with one guest review per distinct version, superseded ones included.
    pub fn convert_to_guest(&mut self, user: UserId) -> Result<()> {
        let database = self.context.database;
        let alias = UserRepository::new(database).find_user_name(user)?;
        let query = "SELECT min(id), item FROM reviews WHERE user = ?1
            AND item IN (SELECT item FROM standing WHERE user = ?1) GROUP BY item, fingerprint, name ORDER BY 1";
        for (version, item) in database.query_rows(query, [user], |row| row.try_into())? {
            let review = Review { user: alias.clone(), ..ReviewRepository::new(database).read_version(version)? };
            self.insert_review(&review, ReviewContent::new(None, item, &review, None))?;
            self.cache.load_keys(Some(user), item, None)?;
            let indexes = Vec::from_iter(self.cache.iter_by_user(Some(user), item));
            indexes.into_iter().try_for_each(|index| self.withdraw_review(index))?;
        }
        Ok(())
    }

    pub fn withdraw_review(&mut self, index: usize) -> Result<()> {
        let CachedReview { version, content, .. } = self.cache[index];
        self.cache[index].is_withdrawn = true;
        self.withdraw_version(version, content.user, content.item)
    }

    /// Withdraws a current version, which leaves its review with none.
    pub fn withdraw_version(&mut self, version: ReviewId, user: Option<UserId>, item: ItemId) -> Result<()> {
        self.item_deltas.entry(item).or_default().reviews -= 1;
        self.supersede_version(version, user, item, None)
    }

    pub fn save_counters(self) -> Result<()> {
        let update = "UPDATE items SET versions = versions + ?, reviews = reviews + ? WHERE id = ?";
        for (item, delta) in sort_by_id(self.item_deltas) {
            self.context.execute_write(update, (delta.versions, delta.reviews, item))?;
        }
        self.context.execute_write("UPDATE state SET last_review = ?", [self.last_id])
    }

    /// If `content` has no user, the user of `review` is a guest placeholder.
    fn insert_version(&mut self, review: &Review, content: &ReviewContent) -> Result<ReviewId> {
        self.last_id.0 += 1;
        self.item_deltas.entry(content.item).or_default().versions += 1;
        let Review { rating, time, helpful, summary, text, id, .. } = review;
        let alias = review.user.as_deref().filter(|_| content.user.is_none()).map(fold_email).map(Cow::into_owned);
        let (ReviewContent { user, item, time: row_time, .. }, fingerprint) =
            (content, compute_review_fingerprint(review));
        let (millisecond, updated_at) = (row_time.millisecond, row_time.updated_at);
        let params = (
            self.last_id,
            user,
            item,
            rating,
            time,
            helpful,
            fingerprint,
            summary,
            text,
            id,
            alias,
            millisecond,
            updated_at,
        );
        self.context.execute_write("INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", params)?;
        Ok(self.last_id)
    }

    fn supersede_version(
        &mut self,
        version: ReviewId,
        user: Option<UserId>,
        item: ItemId,
        successor: Option<ReviewId>,
    ) -> Result<()> {
        self.has_changes = true;
        // Only a version from before the ingest is known to the model, and is restored by an undo.
        let predates_ingest = version <= self.context.initial_ids.review;
        let params = (version, successor, predates_ingest.then_some(self.context.load_id));
        self.context.execute_write("INSERT INTO superseded VALUES (?, ?, ?)", params)?;
        if predates_ingest && !self.context.is_dry_run() {
            CommitLogRepository::new(self.context.database).log_change(Some(version), user, item)?;
        }
        Ok(())
    }
}
