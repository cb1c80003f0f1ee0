//! Turns each review row into an insert, an update or a duplicate.
//!
//! The rules depend on properties of the whole dump, so rows are spooled until its end. A first pass then matches
//! them with stored reviews, and a second applies them in order. In a store without reviews, the first row of a key
//! is new whatever follows, and is inserted while the file is still being parsed.

use std::env::temp_dir;

use foldhash::{HashMap, HashSet};

use super::versions::VersionWriter;
use crate::{
    Result, Review,
    error::WithPath,
    id::{ItemId, ReviewId, UserId},
    ingest::{
        context::LoadContext,
        identity::{
            dump_history::{DumpHistory, DumpRecord},
            erased::{ErasedGuestFilter, is_user_review_erased},
            incoming_dump::IncomingDump,
            missing_users::{UserlessRows, check_missing_users},
            overlap::format_ambiguity_warning,
            placeholder::{check_reviewers, is_label},
            rejected_rows::RejectedReviews,
            reviews::{IncomingReview, classify_review, find_published_review, load_guest_candidates, match_reviews},
            unpublished::UnpublishedKeys,
            version_match::VersionMatcher,
        },
        names::NameResolver,
        rows::{
            multi_index::hash_key,
            review_cache::CachedReview,
            review_content::{FieldSet, ReviewContent},
        },
        summary::{IngestCounts, RESENT_DUMP_WARNING, RowOutcome},
    },
    input::{DumpColumns, FileKind, OmittedFields, RejectedRowKeys, Spool, ids::fold_email},
    store::{TombstoneRepository, compute_review_fingerprint},
};

const IGNORED_ID_WARNING: &str = "column \"id\" appears to hold row numbers or product ids, so it is not used to \
    match guest reviews; if it holds review ids, map it to the review id field explicitly";

/// A review, the text fields that it omits, and whether it is published.
type SpooledRow = (Review, OmittedFields, bool);

/// How the store recognized a dump that it has ingested before.
#[derive(Clone, Copy, PartialEq)]
enum Resend {
    ByDigest,
    ByVersions,
}

/// The state of the second pass over one dump.
#[derive(Default)]
struct DumpPass {
    resend: Option<Resend>,
    /// For each review, the last row that repeats the version which it had before the dump.
    last_repeats: HashMap<usize, usize>,
    erased_guests: ErasedGuestFilter,
    userless_rows: UserlessRows,
}

pub struct ReviewWriter<'a> {
    context: LoadContext<'a>,
    tombstones: TombstoneRepository<'a>,
    versions: VersionWriter<'a>,
    history: DumpHistory,
    unpublished_keys: UnpublishedKeys<'a>,
    dump: IncomingDump,
    spool: Spool<SpooledRow>,
    /// The number of spooled rows that are probably new, and the hashes of their new users.
    pending_count: u64,
    pending_users: HashSet<u64>,
    /// The hashes of all keys so far, while rows can be inserted without a lookup.
    seen_keys: Option<HashSet<u64>>,
    /// The reviews that a row of this ingest has been applied to.
    merged_reviews: HashSet<usize>,
    /// The number of each user's rows that are a further review of an item.
    conflict_counts: HashMap<UserId, u64>,
    rejected_rows: RejectedReviews,
    pub counts: IngestCounts,
}

impl<'a> ReviewWriter<'a> {
    pub fn new(context: LoadContext<'a>, tombstones: TombstoneRepository<'a>) -> Result<Self> {
        let unpublished_keys = UnpublishedKeys::new(context)?;
        let is_empty = !context.had_reviews && !context.has_tombstones && !unpublished_keys.has_stored_keys();
        Ok(Self {
            context,
            tombstones,
            versions: VersionWriter::new(context),
            history: DumpHistory::load_records(context.database, FileKind::Reviews)?,
            unpublished_keys,
            dump: IncomingDump::default(),
            spool: Spool::default(),
            pending_count: 0,
            pending_users: HashSet::default(),
            seen_keys: is_empty.then(HashSet::default),
            merged_reviews: HashSet::default(),
            conflict_counts: HashMap::default(),
            rejected_rows: RejectedReviews::default(),
            counts: IngestCounts::default(),
        })
    }

    pub fn has_changes(&self) -> bool {
        self.versions.has_changes() || self.unpublished_keys.has_changes()
    }

    /// Returns the number of new versions, and of new users that have no id yet, including the spooled rows.
    pub fn estimate_new_rows(&self) -> (u64, u64) {
        (self.counts.added + self.counts.updated + self.pending_count, self.pending_users.len() as u64)
    }

    pub fn start_dump(&mut self, dump_number: u32, columns: DumpColumns) {
        self.dump = IncomingDump::new(dump_number, columns);
        self.history.next_id = self.versions.get_next_id();
    }

    pub fn add_review(&mut self, review: &Review, omitted: OmittedFields, names: &mut NameResolver<'_>) -> Result<()> {
        let user = names.declared.exclude_guest(review.user.as_deref());
        self.dump.record_review(review, user.is_none());
        // A guest's row may repeat one of an earlier dump of this ingest.
        if self.claim_keys(user, review)
            && (user.is_some() || self.history.next_id == self.context.initial_ids.review.0 + 1)
        {
            let (user, item) = names.resolve_pair(user, &review.item)?;
            return self.insert_review(review, ReviewContent::new(user, item, review, None));
        }
        // Without a stored review of the pair the row is probably new, which the memory guard must know in advance.
        let item = names.items.find_id(&review.item)?;
        let user_id = user.map(|user| names.users.find_id(user)).transpose()?.flatten();
        if let Some((user_id, item)) = user_id.zip(item) {
            self.versions.cache.load_keys(Some(user_id), item, None)?;
            self.pending_count += u64::from(self.versions.cache.iter_by_user(Some(user_id), item).next().is_none());
        } else if user.is_some() || item.is_none() {
            self.pending_count += 1;
            self.pending_users.extend(user.filter(|_| user_id.is_none()).map(hash_key));
        }
        self.spool.push(&(review.clone(), omitted, true)).with_path(&temp_dir())
    }

    pub fn add_unpublished_review(&mut self, review: &Review, names: &NameResolver<'_>) -> Result<()> {
        self.counts.unpublished += 1;
        self.dump.skip_row();
        self.claim_keys(names.declared.exclude_guest(review.user.as_deref()), review);
        self.spool.push(&(review.clone(), OmittedFields::default(), false)).with_path(&temp_dir())
    }

    pub fn skip_row(&mut self) {
        self.dump.skip_row();
    }

    pub fn record_rejected_row(&mut self, row: &RejectedRowKeys, names: &NameResolver<'_>) -> Result<()> {
        if self.context.is_full_export() && self.context.had_reviews {
            let source_id = row.id.as_deref().filter(|_| !self.dump.columns.has_generic_id_column);
            self.rejected_rows.record_row(
                row,
                source_id,
                self.context.database,
                &names.declared,
                &mut self.versions.cache,
            )?;
        }
        Ok(())
    }

    /// Matches and applies the spooled rows. Returns warnings about the dump.
    pub fn end_dump(&mut self, raw_hash: u128, names: &mut NameResolver<'_>) -> Result<Vec<String>> {
        let mut spool = std::mem::take(&mut self.spool);
        (self.pending_count, self.pending_users) = Default::default();
        let is_resent = !self.context.is_full_export() && self.dump.is_resent(raw_hash, &self.history);
        // Only tombstones and new placeholders give the rows of a resent dump another outcome.
        if is_resent && !self.context.has_tombstones && names.declared.iter_new_guests().next().is_none() {
            self.counts.duplicates += self.dump.row_count as u64;
            return Ok(vec![RESENT_DUMP_WARNING.to_owned()]);
        }
        let missing_fields = self.dump.get_missing_fields();
        let previous_missing_fields =
            self.history.records().last().map_or(missing_fields, |record| record.missing_fields);
        let has_other_fields = self.history.records().iter().any(|record| {
            record.missing_fields != missing_fields && (record.missing_fields.time || missing_fields.time)
        });
        let (mut rows, mut version_matcher, mut has_ignored_id) = (Vec::new(), VersionMatcher::default(), false);
        let mut has_reused_ids = None;
        for spooled in spool.iter().with_path(&temp_dir())? {
            let (review, omitted, is_published) = spooled.with_path(&temp_dir())?;
            let mut row = None;
            if is_published
                && !is_user_review_erased(&review, &self.dump, &self.tombstones, &mut self.versions.cache, names)?
                && !self.is_unpublished_later(&review)?
            {
                let row = row.insert(self.resolve_row(&review, omitted, has_other_fields, names)?);
                has_ignored_id |= self.ignore_reused_id(&review, row, &mut has_reused_ids)?;
                version_matcher.record_row(&self.context, &self.history, &review, &row.content)?;
            }
            rows.push(row);
        }

        let mut pass = DumpPass::default();
        if !self.context.is_full_export() {
            pass.resend = match is_resent {
                true => Some(Resend::ByDigest),
                false => version_matcher.is_resent_dump(&self.context, &self.history)?.then_some(Resend::ByVersions),
            };
        }
        let (overlaps_all, cache) = (pass.resend.is_some() || self.context.is_full_export(), &mut self.versions.cache);
        let matches = match_reviews(&rows, &self.dump, overlaps_all, &self.history, cache, &self.context)?;
        pass.erased_guests = ErasedGuestFilter::new(matches.overlap_start);
        for (row_index, (row, index)) in rows.iter().zip(&matches.matches).enumerate() {
            let is_repeat = |&index: &usize| row.is_some_and(|row| row.is_same_content(&cache[index].content));
            pass.last_repeats.extend(index.filter(is_repeat).map(|index| (index, row_index)));
        }

        let initial_counts = self.counts;
        for (row_index, spooled) in spool.iter().with_path(&temp_dir())?.enumerate() {
            let (review, _, is_published) = spooled.with_path(&temp_dir())?;
            match rows[row_index] {
                Some(row) => self.apply_row(&review, &row, row_index, matches.matches[row_index], &mut pass, names)?,
                None if is_published
                    && is_user_review_erased(
                        &review,
                        &self.dump,
                        &self.tombstones,
                        &mut self.versions.cache,
                        names,
                    )? =>
                {
                    self.counts.forgotten += 1
                }
                None if is_published => self.counts.duplicates += 1,
                None if pass.resend.is_none() => self.apply_unpublished_row(&review, names)?,
                None => {}
            }
        }

        let has_changes = self.counts.added + self.counts.updated > initial_counts.added + initial_counts.updated;
        if pass.resend.is_some() && !has_changes {
            return Ok(vec![RESENT_DUMP_WARNING.to_owned()]);
        }
        if !pass.userless_rows.is_empty() {
            check_missing_users(&self.context, &self.history, &self.dump, &pass.userless_rows)?;
        }
        let mut warnings = Vec::from_iter(format_ambiguity_warning(matches.ambiguous_count));
        warnings.extend(has_ignored_id.then(|| IGNORED_ID_WARNING.to_owned()));
        if self.dump.row_count > 0 {
            warnings.extend(format_missing_field_warnings(missing_fields, previous_missing_fields));
            self.history.push(self.dump.to_record(raw_hash, self.history.next_id));
        } else if !rows.is_empty() {
            // All its rows are unpublished, so it shows nothing about which fields the source has.
            let record = self.dump.to_record(raw_hash, self.history.next_id);
            self.history.push(DumpRecord { missing_fields: previous_missing_fields, ..record });
        }
        Ok(warnings)
    }

    /// Replaces the reviews of `users` with guest reviews, and returns their number.
    pub fn convert_to_guests(&mut self, users: &[UserId]) -> Result<u64> {
        let first_id = self.versions.get_next_id();
        self.history.push_synthetic_record(first_id);
        users.iter().try_for_each(|&user| self.versions.convert_to_guest(user))?;
        Ok((self.versions.get_next_id() - first_id).into())
    }

    pub fn check_placeholders(&self, names: &NameResolver<'_>) -> Result<()> {
        check_reviewers(&self.conflict_counts, names, &self.context)
    }

    /// Withdraws the stored reviews that a full export omits.
    pub fn withdraw_omitted_reviews(&mut self) -> Result<()> {
        let Some(removal) = self.context.replace else { return Ok(()) };
        // The versions that were current before the ingest, including those that it has superseded.
        let query = "SELECT id, user, item FROM reviews WHERE id <= ?
                     AND id NOT IN (SELECT review FROM superseded WHERE load IS NOT ?)";
        let params = (self.context.initial_ids.review, self.context.load_id);
        let mut versions: Vec<(ReviewId, Option<UserId>, ItemId)> =
            self.context.database.query_rows(query, params, |row| row.try_into())?;
        let total = versions.len() as u64;
        let rejected_guest_versions = self.rejected_rows.find_guest_versions(&mut self.versions.cache)?;
        versions.retain(|&(version, user, item)| {
            let is_in_input =
                self.versions.cache.find_by_version(version).is_some_and(|review| review.last_dump.is_some());
            !is_in_input && !rejected_guest_versions.contains(&version) && !self.rejected_rows.may_refer_to(user, item)
        });
        let removed = versions.len() as u64;
        self.rejected_rows.unattributed_row.check_removal(removed)?;
        if !self.context.is_dry_run() {
            removal.check_limit(removed, total, "reviews")?;
        }
        self.counts.removed += removed;
        versions.into_iter().try_for_each(|(version, user, item)| self.versions.withdraw_version(version, user, item))
    }

    /// Saves the counters and the dump records. Call after the load is recorded, because dump records refer to it.
    pub fn save_state(self) -> Result<()> {
        self.versions.save_counters()?;
        self.unpublished_keys.save_keys()?;
        self.history.save_records(self.context.database)
    }

    /// Returns whether the store has no reviews and no earlier row had one of the keys of `review`.
    fn claim_keys(&mut self, user: Option<&str>, review: &Review) -> bool {
        let Some(seen_keys) = &mut self.seen_keys else { return false };
        let is_new_pair = user.is_none_or(|user| seen_keys.insert(hash_key((fold_email(user), &review.item))));
        let is_new_id = review.id.as_ref().is_none_or(|id| seen_keys.insert(hash_key(("id", id, &review.item))));
        is_new_pair && is_new_id
    }

    fn is_unpublished_later(&self, review: &Review) -> Result<bool> {
        Ok(!self.context.is_full_export()
            && self.unpublished_keys.is_outdated(review, self.dump.get_source_key(review), &self.tombstones)?)
    }

    /// Resolves the names of a row, and loads the reviews that it may match. `has_other_fields` is set if an earlier
    /// dump had other fields and one of the two has no times, so that no index finds an equal guest review.
    fn resolve_row(
        &mut self,
        review: &Review,
        omitted: OmittedFields,
        has_other_fields: bool,
        names: &mut NameResolver<'_>,
    ) -> Result<IncomingReview> {
        let (user, item) = names.resolve_pair(names.declared.exclude_guest(review.user.as_deref()), &review.item)?;
        let missing_fields = self.dump.get_missing_fields().with_null_fields(review, omitted);
        let content = ReviewContent::new(user, item, review, self.dump.get_source_key(review));
        // A guest's id is also loaded if it is no key, for the warning about that.
        let source_id = if user.is_none() { review.id.as_deref() } else { self.dump.get_source_key(review) };
        self.versions.cache.load_keys(user, item, source_id)?;
        if user.is_none() {
            let has_null_field = missing_fields != self.dump.get_missing_fields() || self.dump.has_time;
            let compare_all = has_other_fields || (review.time.is_none() && has_null_field);
            load_guest_candidates(&mut self.versions.cache, review, item, compare_all)?;
        }
        Ok(IncomingReview { content, missing_fields })
    }

    /// A generic id must not overwrite a guest's review if the store shows that its source reuses ids. Returns whether
    /// `row` has the id of a guest's review with other content, and that id is no key.
    fn ignore_reused_id(
        &mut self,
        review: &Review,
        row: &mut IncomingReview,
        has_reused_ids: &mut Option<bool>,
    ) -> Result<bool> {
        let ReviewContent { user, item, .. } = row.content;
        let Some(id) = review.id.as_deref().filter(|_| user.is_none() && self.dump.columns.has_generic_id_column)
        else {
            return Ok(false);
        };
        let cache = &mut self.versions.cache;
        if cache.load_by_source_id(None, item, id)?.is_none_or(|index| row.is_same_content(&cache[index].content)) {
            return Ok(false);
        }
        if row.content.source_id_hash.is_some() {
            let query = "SELECT 1 FROM standing WHERE name NOT NULL GROUP BY name, item HAVING count(*) > 1";
            let is_reused = has_reused_ids.map_or_else(|| self.context.database.query_exists(query, []), Ok)?;
            row.content.source_id_hash.take_if(|_| *has_reused_ids.insert(is_reused));
        }
        Ok(row.content.source_id_hash.is_none())
    }

    fn apply_row(
        &mut self,
        review: &Review,
        row: &IncomingReview,
        row_index: usize,
        matched_index: Option<usize>,
        pass: &mut DumpPass,
        names: &NameResolver<'_>,
    ) -> Result<()> {
        let cache = &self.versions.cache;
        let index = matched_index
            .filter(|&index| !cache[index].is_withdrawn)
            .or_else(|| row.find_by_key(cache))
            .or_else(|| row.find_review_without_id(cache, self.dump.number));
        let outcome = match index {
            _ if self.is_unpublished_later(review)? => RowOutcome::Duplicate,
            Some(index) => self.merge_row(index, review, row, row_index, pass)?,
            None if row.content.user.is_none()
                && pass.erased_guests.is_erased(review, row.content.item, &self.dump, &self.tombstones)? =>
            {
                RowOutcome::Tombstoned
            }
            // A resent dump adds the rows that were duplicates of one user before its placeholder was declared.
            None if pass.resend.is_some() && !names.declared.is_new_guest(review.user.as_deref()) => {
                RowOutcome::Duplicate
            }
            None => {
                if let Some(user) = row.content.user
                    && self.versions.cache.iter_by_user(Some(user), row.content.item).next().is_some()
                    && review.user.as_deref().is_some_and(is_label)
                {
                    *self.conflict_counts.entry(user).or_default() += 1;
                }
                if self.context.had_reviews && !self.dump.has_user && !self.context.is_full_export() {
                    let key = (row.content.item, compute_review_fingerprint(review));
                    pass.userless_rows.insert(key, (review.time, classify_review(&row.content)));
                }
                return self.insert_review(review, row.content);
            }
        };
        self.counts.record_outcome(outcome);
        Ok(())
    }

    fn insert_review(&mut self, review: &Review, content: ReviewContent) -> Result<()> {
        let index = self.versions.insert_review(review, content)?;
        self.versions.cache[index].last_dump = Some(self.dump.number);
        self.counts.added += 1;
        Ok(())
    }

    /// Compares `row` with the current version of the review `index`: it is a duplicate, outdated or an update.
    fn merge_row(
        &mut self,
        index: usize,
        review: &Review,
        row: &IncomingReview,
        row_index: usize,
        pass: &DumpPass,
    ) -> Result<RowOutcome> {
        let CachedReview { version, content: mut stored, .. } = self.versions.cache[index];
        self.versions.cache[index].last_dump = Some(self.dump.number);
        let is_from_this_ingest = version > self.context.initial_ids.review;
        let is_first_row = self.merged_reviews.insert(index) && !is_from_this_ingest;
        let is_same_content = row.is_same_content(&stored);
        if let Some(resend) = pass.resend {
            // An ingest without a digest cleared the fields that its dump was missing. An earlier dump restores them.
            let row_as_stored = IncomingReview { missing_fields: stored.get_empty_fields(), ..*row };
            let time = if row_as_stored.missing_fields.time { stored.time } else { row.content.time };
            let only_fills = IncomingReview { content: ReviewContent { time, ..row.content }, ..row_as_stored }
                .is_same_content(&stored);
            if is_same_content || resend == Resend::ByDigest || !only_fills {
                return Ok(RowOutcome::Duplicate);
            }
        }
        if self.history.is_mistyped_time(version.0, stored.time.seconds) {
            stored.time.seconds = None;
        }
        let recency = row.content.time.compare_recency(stored.time);
        let is_overridden = is_first_row && self.context.is_full_export();
        // In a log of edits that ends at the current version, the earlier rows are outdated.
        let is_edit_log = recency.is_eq() && !is_from_this_ingest && pass.last_repeats.get(&index) > Some(&row_index);

        let (outcome, is_new_version) = if is_same_content {
            self.versions.amend_review(index, review, row)?;
            (RowOutcome::Duplicate, false)
        } else if is_edit_log || (recency.is_lt() && !is_overridden) {
            (RowOutcome::Duplicate, self.versions.store_outdated_version(index, review, &row.content)?)
        } else {
            self.versions.update_review(index, review, row)?;
            (RowOutcome::Updated, true)
        };

        // A row with the review's id is an edit. So is one with its time, unless the user is a label.
        if let Some(user) =
            row.content.user.filter(|_| row.content.source_id_hash.is_none() || stored.source_id_hash.is_none())
        {
            let is_other_review =
                !is_first_row || stored.time.seconds.is_none() || !row.content.time.is_same_time(stored.time);
            let is_repeat_in_dump = version.0 >= self.history.next_id;
            let is_label_conflict =
                (is_new_version || is_repeat_in_dump) && review.user.as_deref().is_some_and(is_label);
            if (is_new_version && is_other_review) || is_label_conflict {
                *self.conflict_counts.entry(user).or_default() += 1;
            }
        }
        Ok(outcome)
    }

    fn apply_unpublished_row(&mut self, review: &Review, names: &mut NameResolver<'_>) -> Result<()> {
        let source_id = self.dump.get_source_key(review);
        self.unpublished_keys.record_row(review, source_id, &self.tombstones)?;
        let Some(item) = names.items.find_id(&review.item)? else { return Ok(()) };
        let user_name = names.declared.exclude_guest(review.user.as_deref());
        let user = user_name.map(|name| names.users.find_id(name)).transpose()?.flatten();
        let (row, cache) = (ReviewContent::new(user, item, review, source_id), &mut self.versions.cache);
        cache.load_keys(user, item, source_id)?;
        let index = match (user_name, user) {
            // An unknown user has no review, but may have been a guest.
            (Some(_), None) => row
                .source_id_hash
                .and_then(|hash| cache.find_by_source_id(None, item, hash))
                .filter(|&index| cache[index].content.user.is_none()),
            _ => {
                if user.is_none() {
                    load_guest_candidates(cache, review, item, review.time.is_none())?;
                }
                find_published_review(&row, cache, self.dump.number)
            }
        };
        let is_outdated =
            |&index: &usize| review.updated_at.is_some() && review.updated_at < cache[index].content.time.updated_at;
        if let Some(index) = index.filter(|index| self.context.is_full_export() || !is_outdated(index)) {
            cache[index].last_dump = Some(self.dump.number);
            self.counts.removed += u64::from(cache[index].version <= self.context.initial_ids.review);
            self.versions.withdraw_review(index)?;
        }
        Ok(())
    }
}

fn format_missing_field_warnings(missing: FieldSet, previous: FieldSet) -> impl Iterator<Item = String> {
    let fields = [
        ("time", missing.time && !previous.time),
        ("summary", missing.summary && !previous.summary),
        ("text", missing.text && !previous.text),
    ];
    fields.into_iter().filter(|&(_, is_newly_missing)| is_newly_missing).map(|(field, _)| {
        format!("field \"{field}\" is missing from every row, unlike in the previous dump; stored values are kept")
    })
}
