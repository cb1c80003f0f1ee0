//! Determines which stored rows a rejected row of a full export may refer to, so that they are not withdrawn.

use foldhash::{HashMap, HashSet};

use crate::{
    Error, Result,
    id::{ItemId, ReviewId, UserId},
    ingest::{
        declared_users::DeclaredUsers,
        rows::{
            review_cache::{REJECTED_ROW_DUMP, ReviewCache, ReviewGroup},
            review_content::{EMPTY_HASH, hash_trimmed},
        },
    },
    input::RejectedRowKeys,
    store::{Database, NameRepository},
};

/// The file and line of the first rejected row that could refer to any stored row.
#[derive(Default)]
pub struct UnattributedRow(Option<(String, u64)>);

impl UnattributedRow {
    pub fn record_row(&mut self, row: &RejectedRowKeys) {
        self.0.get_or_insert_with(|| (row.file.clone(), row.line));
    }

    /// Fails if there is such a row and `removed` is not 0, because it may be one of the rows to remove.
    pub fn check_removal(&self, removed: u64) -> Result<()> {
        match &self.0 {
            Some((file, line)) if removed > 0 => {
                Err(Error::UnreadableExport { file: file.clone(), line: *line, removed })
            }
            _ => Ok(()),
        }
    }
}

/// The rejected review rows that do not identify one stored review.
#[derive(Default)]
pub struct RejectedReviews {
    /// The users of rows that have no item.
    users: HashSet<UserId>,
    /// The items of malformed rows, whose user is unreliable.
    items: HashSet<ItemId>,
    guest_text_hashes: HashMap<ItemId, Vec<u64>>,
    pub unattributed_row: UnattributedRow,
}

impl RejectedReviews {
    /// A row that identifies one review is recorded in `cache` instead.
    pub fn record_row(
        &mut self,
        row: &RejectedRowKeys,
        source_id: Option<&str>,
        database: &Database,
        declared: &DeclaredUsers,
        cache: &mut ReviewCache<'_>,
    ) -> Result<()> {
        let user_name = declared.exclude_guest(row.user.as_deref());
        let user = NameRepository::new(database).find_optional_id(user_name)?;
        let item = NameRepository::new(database).find_optional_id(row.item.as_deref())?;
        if let Some(item) = item {
            cache.load_keys(user, item, source_id)?;
            let indexes = match source_id.and_then(|id| cache.find_by_source_id(user, item, hash_trimmed(id))) {
                Some(index) => vec![index],
                None => user.map_or(Vec::new(), |user| cache.iter_by_user(Some(user), item).collect()),
            };
            for &index in &indexes {
                cache[index].last_dump.get_or_insert(REJECTED_ROW_DUMP);
            }
            if !indexes.is_empty() {
                return Ok(());
            }
        }
        match item {
            Some(item) if !row.is_well_formed => drop(self.items.insert(item)),
            Some(item) if user_name.is_none() => {
                self.guest_text_hashes.entry(item).or_default().push(hash_trimmed(&row.text));
            }
            // The row is a review that is not stored.
            _ if row.is_well_formed && row.item.is_some() => {}
            _ if row.is_well_formed && user_name.is_some() => self.users.extend(user),
            _ => self.unattributed_row.record_row(row),
        }
        Ok(())
    }

    pub fn may_refer_to(&self, user: Option<UserId>, item: ItemId) -> bool {
        self.items.contains(&item) || user.is_some_and(|user| self.users.contains(&user))
    }

    /// Returns the guest versions that the rows may refer to: for each item, those with the text of a row if every
    /// row matches one, or else all that are not in the input.
    pub fn find_guest_versions(&self, cache: &mut ReviewCache<'_>) -> Result<HashSet<ReviewId>> {
        let mut versions = HashSet::default();
        for (&item, text_hashes) in &self.guest_text_hashes {
            cache.load_group(ReviewGroup::GuestsByItem(item))?;
            let mut candidates = Vec::from_iter(cache.iter_by_user(None, item).map(|index| &cache[index]));
            candidates.retain(|review| review.last_dump.is_none());
            let stored_hashes = HashSet::from_iter(candidates.iter().map(|review| review.content.text_hash));
            if text_hashes.iter().all(|hash| *hash != EMPTY_HASH && stored_hashes.contains(hash)) {
                candidates.retain(|review| text_hashes.contains(&review.content.text_hash));
            }
            versions.extend(candidates.iter().map(|review| review.version));
        }
        Ok(versions)
    }
}

/// The rejected event rows.
#[derive(Default)]
pub struct RejectedEvents {
    /// The user and item of each row. `None` is a wildcard.
    patterns: HashSet<(Option<UserId>, Option<ItemId>)>,
    pub unattributed_row: UnattributedRow,
}

impl RejectedEvents {
    pub fn record_row(&mut self, row: &RejectedRowKeys, database: &Database, declared: &DeclaredUsers) -> Result<()> {
        let user_name = declared.exclude_guest(row.user.as_deref()).filter(|_| row.is_well_formed);
        let user = NameRepository::new(database).find_optional_id(user_name)?;
        let item = NameRepository::new(database).find_optional_id(row.item.as_deref())?;
        match (user, item) {
            (None, None) if !row.is_well_formed => self.unattributed_row.record_row(row),
            // The row has an item that is not stored, or has neither a stored user nor an item.
            (_, None) if row.item.is_some() || user.is_none() => {}
            pattern => drop(self.patterns.insert(pattern)),
        }
        Ok(())
    }

    pub fn may_refer_to(&self, user: Option<UserId>, item: ItemId) -> bool {
        [(user, Some(item)), (None, Some(item)), (user, None)].iter().any(|pattern| self.patterns.contains(pattern))
    }
}
