//! Decides whether a review row would restore an erased review.

use foldhash::HashMap;

use super::incoming_dump::IncomingDump;
use crate::{
    Result, Review,
    id::{ItemId, ReviewId},
    ingest::{
        names::NameResolver,
        rows::{review_cache::ReviewCache, review_content::ReviewContent},
    },
    store::{DumpText, ReviewIdTrust, TombstoneRepository, compute_review_fingerprint},
};

/// Tests a row that has a user or a placeholder.
pub fn is_user_review_erased(
    review: &Review,
    dump: &IncomingDump,
    tombstones: &TombstoneRepository<'_>,
    cache: &mut ReviewCache<'_>,
    names: &mut NameResolver<'_>,
) -> Result<bool> {
    let Some(user) = review.user.as_deref().filter(|_| tombstones.has_tombstones()) else { return Ok(false) };
    if names.declared.is_guest(user) {
        return tombstones.is_placeholder_review_tombstoned(review);
    }
    let mut has_stored_text = false;
    if let Some((user, item)) = names.users.find_id(user)?.zip(names.items.find_id(&review.item)?) {
        let content = ReviewContent::new(Some(user), item, review, dump.get_source_key(review));
        cache.load_keys(Some(user), item, None)?;
        for stored in cache.iter_by_user(Some(user), item).map(|index| &cache[index].content) {
            // Removing one of a user's reviews of an item does not affect those with other ids.
            if content.source_id_hash.is_some() && content.source_id_hash == stored.source_id_hash {
                return Ok(false);
            }
            has_stored_text |= stored.text_hash == content.text_hash;
        }
    }
    // The user's stored text may equal that of another user's erased review.
    Ok(tombstones.is_review_tombstoned(review)?
        || (!has_stored_text && tombstones.is_renamed_review_tombstoned(review, get_id_trust(dump))?))
}

/// Tests the guest rows of one dump that match no stored review.
#[derive(Default)]
pub struct ErasedGuestFilter {
    overlap_start: Option<ReviewId>,
    /// The number of rows so far, by item and fingerprint.
    copy_counts: HashMap<(ItemId, i64), u32>,
}

impl ErasedGuestFilter {
    pub fn new(overlap_start: Option<ReviewId>) -> Self {
        Self { overlap_start, copy_counts: HashMap::default() }
    }

    pub fn is_erased(
        &mut self,
        review: &Review,
        item: ItemId,
        dump: &IncomingDump,
        tombstones: &TombstoneRepository<'_>,
    ) -> Result<bool> {
        if !tombstones.has_tombstones() {
            return Ok(false);
        }
        let copy_number = self.copy_counts.entry((item, compute_review_fingerprint(review))).or_default();
        *copy_number += 1;
        let dump_text = if dump.get_missing_fields().text { DumpText::Missing } else { DumpText::Present };
        let is_copy_erased = |start| tombstones.is_copy_tombstoned(review, *copy_number, start);
        Ok(tombstones.is_guest_review_tombstoned(review, get_id_trust(dump), dump_text)?
            || self.overlap_start.map_or(Ok(false), is_copy_erased)?)
    }
}

fn get_id_trust(dump: &IncomingDump) -> ReviewIdTrust {
    if dump.has_key_column() { ReviewIdTrust::Trusted } else { ReviewIdTrust::Ignored }
}
