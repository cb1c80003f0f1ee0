//! Finds the stored review that a row is a version of: by its key, or for a guest without one, by content.

use std::ops::{ControlFlow, Range};

use foldhash::HashSet;

use super::{
    dump_history::DumpHistory,
    incoming_dump::IncomingDump,
    overlap::{OverlapEvidence, RowSummary, Specificity},
    pairing::{Fields, Pairing},
};
use crate::{
    Result, Review,
    id::{ItemId, ReviewId},
    ingest::{
        context::LoadContext,
        rows::{
            multi_index::hash_key,
            review_cache::{ReviewCache, ReviewGroup},
            review_content::{EMPTY_HASH, FieldSet, ReviewContent},
            row_time::RowTime,
        },
    },
    store::{compute_review_fingerprint, decode_review},
    time::{get_current_time, is_future_time},
};

/// A row whose names are resolved. Its content has a source id only if that is a key.
#[derive(Clone, Copy)]
pub struct IncomingReview {
    pub content: ReviewContent,
    pub missing_fields: FieldSet,
}

impl IncomingReview {
    pub fn is_same_content(&self, stored: &ReviewContent) -> bool {
        self.content.fill_missing(stored, self.missing_fields).is_same_content(stored)
    }

    /// Finds the review with the row's source id or, if it has none, the user's equal or else newest review.
    pub fn find_by_key(&self, cache: &ReviewCache<'_>) -> Option<usize> {
        let ReviewContent { user, item, source_id_hash, .. } = self.content;
        match source_id_hash {
            Some(id_hash) => cache.find_by_source_id(user, item, id_hash),
            None => cache.iter_by_user(Some(user?), item).max_by_key(|&index| {
                let stored = &cache[index];
                (self.is_same_content(&stored.content), stored.content.time.seconds, stored.version)
            }),
        }
    }

    /// For a new source id, finds the user's review that was stored without one and that the row is not older than.
    pub fn find_review_without_id(&self, cache: &ReviewCache<'_>, dump_number: u32) -> Option<usize> {
        cache.iter_by_user(Some(self.content.user?), self.content.item).find(|&index| {
            let stored = &cache[index];
            stored.content.source_id_hash.is_none()
                && stored.last_dump != Some(dump_number)
                && self.content.time.compare_recency(stored.content.time).is_ge()
        })
    }
}

/// The stored review of each row of a dump.
pub struct ReviewMatches {
    /// The cache index of each row's review, if it had one before the dump.
    pub matches: Vec<Option<usize>>,
    /// The first version of the oldest dump that this one overlaps.
    pub overlap_start: Option<ReviewId>,
    /// The number of unmatched rows that equal a stored review.
    pub ambiguous_count: usize,
}

/// Loads the guest reviews that `review`, a guest's, may repeat. Without `compare_all`, that is independent of the
/// number of the item's reviews.
pub fn load_guest_candidates(
    cache: &mut ReviewCache<'_>,
    review: &Review,
    item: ItemId,
    compare_all: bool,
) -> Result<()> {
    if compare_all {
        return cache.load_group(ReviewGroup::GuestsByItem(item));
    }
    let undated_fingerprint = compute_review_fingerprint(&Review { time: None, ..review.clone() });
    let groups = [ReviewGroup::GuestsByFingerprint(item, undated_fingerprint), ReviewGroup::GuestsInFuture];
    groups.into_iter().chain(review.time.map(ReviewGroup::GuestsByTime)).try_for_each(|group| cache.load_group(group))
}

/// Matches `rows` with the cached reviews, and sets the `last_dump` of those that match. A row is `None` if it is
/// erased or unpublished. `overlaps_all` is set for a resent dump and for a full export.
pub fn match_reviews(
    rows: &[Option<IncomingReview>],
    dump: &IncomingDump,
    overlaps_all: bool,
    history: &DumpHistory,
    cache: &mut ReviewCache<'_>,
    context: &LoadContext<'_>,
) -> Result<ReviewMatches> {
    let key_matches = Vec::from_iter(rows.iter().map(|row| row.as_ref()?.find_by_key(cache)));
    key_matches.iter().flatten().for_each(|&index| cache[index].last_dump = Some(dump.number));
    let get_unkeyed_row = |row: usize| rows[row].as_ref().filter(|_| key_matches[row].is_none());
    let pairs =
        HashSet::from_iter((0..rows.len()).filter_map(get_unkeyed_row).map(|row| (row.content.user, row.content.item)));
    let mut candidates = Vec::from_iter(pairs.into_iter().flat_map(|(user, item)| cache.iter_by_user(user, item)));
    candidates.retain(|&index| cache[index].last_dump != Some(dump.number));
    candidates.sort_unstable_by_key(|&index| cache[index].version);

    // An empty text in the store may have been missing from its dump, and a future time is mistyped. Exact matches
    // come first, so that a new row cannot take the match of a resent one.
    let (mut pairing, now) = (Pairing::new(rows.len(), candidates.clone()), get_current_time());
    let get_row_fields = |row| get_unkeyed_row(row).map(|row| get_fields(&row.content, row.missing_fields));
    pairing.pair_rows(get_row_fields, |index| Some(get_fields(&cache[index].content, FieldSet::default())));
    pairing.pair_rows(get_row_fields, |index| {
        let content = &cache[index].content;
        let time = content.time.seconds.is_some_and(|time| is_future_time(time, now));
        Some(get_fields(content, FieldSet { time, ..content.get_empty_fields() }))
    });

    let mut matches =
        Vec::from_iter(key_matches.iter().zip(pairing.matches).map(|(by_key, by_content)| by_key.or(by_content)));
    let (mut evidence, mut has_unmatched_guest) = (OverlapEvidence::default(), false);
    for (row_index, row) in rows.iter().enumerate().filter(|_| !overlaps_all) {
        let Some(row) = row else { continue };
        evidence.rows.push(summarize_review(row_index, &row.content));
        let Some(stored) = matches[row_index].map(|index| &cache[index]) else {
            has_unmatched_guest |= row.content.user.is_none();
            continue;
        };
        let is_keyed = key_matches[row_index].is_some();
        evidence.repeated_ids.extend((!is_keyed || row.is_same_content(&stored.content)).then_some(stored.version.0));
        if !is_keyed && classify_match(&row.content, &stored.content) < Specificity::Distinctive {
            evidence.ambiguous_matches.push((row_index, stored.version.0));
        }
    }
    let (mut ambiguous_count, mut overlap_start) = (0, overlaps_all.then_some(0));
    // An erased guest review is also recognized by the overlap of its dump.
    if !evidence.ambiguous_matches.is_empty() || (has_unmatched_guest && context.has_tombstones) {
        let indexes = candidates.into_iter().chain(key_matches.into_iter().flatten());
        evidence
            .stored_rows
            .extend(indexes.map(|index| (cache[index].version.0, summarize_review(index, &cache[index].content))));
        let scan_rows = |ids, visit: &mut dyn FnMut(_, _) -> _| scan_reviews(context, cache, ids, visit);
        (ambiguous_count, overlap_start) = evidence.resolve_matches(&mut matches, history, &scan_rows)?;
    }
    matches.iter().flatten().for_each(|&index| cache[index].last_dump = Some(dump.number));
    Ok(ReviewMatches { matches, overlap_start: overlap_start.map(ReviewId), ambiguous_count })
}

/// Finds the review that an unpublished row withdraws. Another review by the same user, such as a resubmission, does
/// not match, nor does one that the same dump has as published.
pub fn find_published_review(row: &ReviewContent, cache: &ReviewCache<'_>, dump_number: u32) -> Option<usize> {
    let by_id = row.source_id_hash.and_then(|id_hash| cache.find_by_source_id(row.user, row.item, id_hash));
    by_id.or_else(|| {
        cache.iter_by_user(row.user, row.item).find(|&index| {
            let stored = &cache[index].content;
            let shared_time = row.time.intersect(stored.time);
            let is_equal = ReviewContent { time: shared_time, ..*row }.is_same_content(stored);
            cache[index].last_dump != Some(dump_number)
                && row.source_id_hash.and(stored.source_id_hash).is_none()
                && match row.user {
                    Some(_) => is_equal || (shared_time.is_exact() && row.time.is_same_time(stored.time)),
                    None => is_equal && (shared_time.seconds.is_some() || row.text_hash != EMPTY_HASH),
                }
        })
    })
}

pub fn classify_review(content: &ReviewContent) -> Specificity {
    let has_time = content.time.seconds.is_some();
    if content.user.is_some()
        || content.has_unique_text
        || content.time.is_exact()
        || (has_time && content.has_nontrivial_text)
    {
        Specificity::Distinctive
    } else if has_time || content.has_nontrivial_text {
        Specificity::Partial
    } else {
        Specificity::Generic
    }
}

/// Classifies the fields that both reviews have. A row that corrects a future time counts as dated.
fn classify_match(row: &ReviewContent, stored: &ReviewContent) -> Specificity {
    let has_nontrivial_text = row.has_nontrivial_text && stored.has_nontrivial_text;
    let has_unique_text = row.has_unique_text && stored.has_unique_text;
    let shared_time = row.time.intersect(stored.time);
    let time = if row.time.is_same_time(stored.time) {
        shared_time
    } else {
        RowTime { seconds: Some(0), ..RowTime::default() }
    };
    classify_review(&ReviewContent { time, has_nontrivial_text, has_unique_text, ..*row })
}

fn get_fields(content: &ReviewContent, missing: FieldSet) -> Fields<6> {
    let time = if missing.time { RowTime::default() } else { content.time };
    // A user's distinctive review under a new id is the same review, renumbered by its source.
    let is_renumberable = content.user.is_some()
        && classify_review(&ReviewContent { user: None, ..*content }) == Specificity::Distinctive;
    [
        Some(hash_key((content.user, content.item, content.rating_bits))),
        time.seconds.map(|seconds| seconds as u64),
        time.millisecond.map(u64::from),
        (!missing.summary).then_some(content.summary_hash),
        (!missing.text).then_some(content.text_hash),
        content.source_id_hash.filter(|_| !is_renumberable),
    ]
}

fn summarize_review(index: usize, content: &ReviewContent) -> RowSummary {
    let time = content.time.seconds;
    let content_hash =
        hash_key((content.user, content.item, content.rating_bits, time, content.summary_hash, content.text_hash));
    RowSummary { index, content_hash, time, specificity: classify_review(content) }
}

/// The versions of this ingest are read from `cache`, because a dry run does not write them.
fn scan_reviews(
    context: &LoadContext<'_>,
    cache: &ReviewCache<'_>,
    ids: Range<u32>,
    visit: &mut dyn FnMut(Option<i64>, Specificity) -> ControlFlow<()>,
) -> Result<()> {
    let mut visit_content = |content: &ReviewContent| visit(content.time.seconds, classify_review(content));
    if ids.start > context.initial_ids.review.0 {
        let reviews = ids.filter_map(|id| cache.find_by_version(ReviewId(id)).filter(|review| review.version.0 == id));
        let _ = reviews.filter(|review| !review.is_withdrawn).try_for_each(|review| visit_content(&review.content));
        return Ok(());
    }
    let query =
        "SELECT id, NULL, '', rating, time, '', iif(user IS NULL, text, ''), NULL, NULL, millisecond, NULL, user
                 FROM standing WHERE id >= ? AND id < ?";
    let mut statement = context.database.connection.prepare_cached(query)?;
    let mut rows = statement.query([ids.start, ids.end])?;
    while let Some(row) = rows.next()?
        && visit_content(&ReviewContent::new(row.get(11)?, ItemId(0), &decode_review(row)?, None)).is_continue()
    {}
    Ok(())
}
