//! `remove` and `forget`: permanently delete reviews, or users with all their data, and insert tombstones.
//! Both run inside the caller's transaction.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    Invalid, Result, Review,
    id::{ItemId, ReviewId, UserId},
    input::{ids, trim_padding},
    store::sqlite::{
        AmendmentRepository, CommitLogRepository, Database, EventRepository, NameRepository, ReviewRepository,
        StateRepository, TombstoneRepository, UserRepository,
    },
};

/// Identifies a stored review.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ReviewRef {
    /// By its user and its item.
    Pair(String, String),
    /// By its review id in the source system.
    Id(String),
    /// By the number that the store assigned, which every review has.
    Number(u32),
}

/// The result of [`Writer::remove`](crate::Writer::remove).
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RemoveSummary {
    /// Reviews deleted.
    pub removed: u64,
    /// Pairs, ids and numbers that matched no review.
    pub not_found: u64,
}

/// The result of [`Writer::forget`](crate::Writer::forget).
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct ForgetSummary {
    /// Users erased.
    pub users: u64,
    /// Reviews of the erased users.
    pub reviews: u64,
    /// Users who were not in the store. They still get a tombstone, which rejects their older reviews.
    pub not_found: u64,
    /// Events of the erased users.
    pub events: u64,
}

pub fn remove_reviews(database: &Database, references: &[ReviewRef]) -> Result<RemoveSummary> {
    // All references are resolved before any deletion, so that two references to one review both match.
    let (mut summary, mut versions) = (RemoveSummary::default(), BTreeSet::new());
    for reference in references {
        let matches = find_referenced_versions(database, reference)?;
        summary.not_found += u64::from(matches.is_empty());
        versions.extend(matches);
    }
    if !versions.is_empty() {
        let tombstones = open_tombstones(database)?;
        summary.removed =
            erase_versions(database, versions, &tombstones, |review| tombstones.insert_pair_tombstone(review))?;
        CommitLogRepository::new(database).append_commit()?;
    }
    Ok(summary)
}

pub fn forget_users(database: &Database, names: &[String]) -> Result<ForgetSummary> {
    let (users, reviews, events) =
        (UserRepository::new(database), ReviewRepository::new(database), EventRepository::new(database));
    let (tombstones, mut summary) = (open_tombstones(database)?, ForgetSummary::default());
    let spellings_by_user = group_spellings(database, names)?;
    let (mut versions, mut event_users, mut event_aliases) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (user, spellings) in &spellings_by_user {
        let previous_match_count = versions.len() + event_users.len() + event_aliases.len();
        for spelling in spellings {
            event_users.extend(users.find_user_with_events(spelling)?);
            versions.extend(reviews.find_version_chains("user = (SELECT id FROM users WHERE name = ?)", [spelling])?);
        }
        // The `alias` columns have no index, so they are scanned only for an id that was a guest placeholder.
        if users.was_declared_guest(user)? {
            versions.extend(reviews.find_version_chains("alias = ?", [user])?);
            event_aliases.extend(events.has_events_with_alias(user)?.then_some(user.as_str()));
        }
        if versions.len() + event_users.len() + event_aliases.len() > previous_match_count {
            summary.users += 1;
        } else {
            summary.not_found += 1;
        }
        tombstones.insert_user_tombstone(user)?;
        users.delete_declarations(user)?;
    }
    summary.reviews = erase_versions(database, versions, &tombstones, |review| {
        tombstones.insert_future_row_tombstone(review.user.as_deref(), review.time)
    })?;
    if event_users.len() + event_aliases.len() > 0 {
        summary.events = events
            .delete_user_events(&event_users, &event_aliases, |event| tombstones.insert_event_tombstones(event))?;
    }
    // The files are scrubbed even if no user matched: removed or undone reviews may have left bytes in them.
    if !names.is_empty() {
        AmendmentRepository::new(database).delete_orphans()?;
        CommitLogRepository::new(database).append_commit()?;
        StateRepository::new(database).request_scrub()?;
    }
    Ok(summary)
}

fn open_tombstones(database: &Database) -> Result<TombstoneRepository<'_>> {
    TombstoneRepository::new(database, &StateRepository::new(database).read_state()?.salt)
}

/// Maps each normalized user name to the spellings under which it may be stored. An e-mail address is stored in its first
/// letter case, and a store migrated from format 1 can hold one user under several spellings.
fn group_spellings(database: &Database, names: &[String]) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut spellings_by_user = BTreeMap::<String, BTreeSet<String>>::new();
    for name in names {
        let normalized = ids::fold_email(&ids::normalize_id(name)).into_owned();
        let other_spellings = NameRepository::new(database).find_other_spellings::<UserId>(&normalized)?;
        let spellings = spellings_by_user.entry(normalized.clone()).or_default();
        spellings.extend(other_spellings.into_iter().map(|(_, spelling)| spelling));
        spellings.extend([name.clone(), trim_padding(name).into(), normalized]);
    }
    Ok(spellings_by_user)
}

/// Returns every version of the reviews that `reference` matches.
fn find_referenced_versions(database: &Database, reference: &ReviewRef) -> Result<Vec<ReviewId>> {
    let (names, reviews) = (NameRepository::new(database), ReviewRepository::new(database));
    match reference {
        ReviewRef::Pair(user, item) => {
            let pair = (names.find_id::<UserId>(user)?, names.find_id::<ItemId>(item)?);
            reviews.find_version_chains("user = ? AND item = ?", pair)
        }
        ReviewRef::Id(id) => {
            // One review may be syndicated to several items. Different contents share an id if it is a row number.
            let source_id = ids::normalize_id(id);
            let content_count = reviews.count_distinct_contents(&source_id)?;
            if content_count > 1 {
                return Err(Invalid::SharedReviewId { id: id.clone(), reviews: content_count }.into());
            }
            reviews.find_versions_by_latest("name = ?", [source_id])
        }
        ReviewRef::Number(number) => reviews.find_versions_by_latest("id = ?", [number]),
    }
}

/// Inserts the content tombstones of each version, calls `insert_author_tombstone`, and deletes the version.
/// Returns the number of versions that were current.
fn erase_versions(
    database: &Database,
    versions: BTreeSet<ReviewId>,
    tombstones: &TombstoneRepository<'_>,
    insert_author_tombstone: impl Fn(&Review) -> Result<()>,
) -> Result<u64> {
    let (reviews, mut current_count) = (ReviewRepository::new(database), 0);
    for version in versions {
        if let Some(review) = reviews.find_version_with_names(version)? {
            tombstones.insert_content_tombstones(version, &review)?;
            // An undated version that was replaced is older than its successor, whose tombstone also rejects it.
            if review.time.is_some() || !reviews.has_successor(version)? {
                insert_author_tombstone(&review)?;
            }
        }
        current_count += reviews.delete_versions("id = ?", [version])?;
    }
    Ok(current_count)
}
