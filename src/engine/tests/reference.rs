//! An in-memory reference model of the store. An undo restores a copy of the entire state.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use super::generators::{FUTURE_TIME, PLACEHOLDER, ReviewRow, TestDump, UNDECLARED_PLACEHOLDER};
use crate::{CatalogEntry, Operation, Removal, Retrain, Review};

#[derive(Clone, Debug)]
pub enum Action {
    Ingest(TestDump, Retrain),
    Replace(TestDump, Removal),
    Catalog(Vec<CatalogEntry>),
    ReplaceCatalog(Vec<CatalogEntry>, Removal),
    Undo(Removal),
    /// Removes by user and item, or else by source id, or else by version number.
    Remove(Review),
    Forget(String),
    Hide(String),
    /// Trains with this value of `dims`.
    Train(usize),
    Repair,
}

/// The error of an action that must change nothing.
#[derive(Debug, PartialEq)]
pub enum ExpectedError {
    LargeRemoval,
    NothingToUndo,
    Placeholder,
}

/// An item, a user and a review id. A guest review without an id has its rating instead, which no other generated
/// one of its item has.
type ReviewKey = (String, Option<String>, Option<String>);

#[derive(Clone, Debug, Default)]
struct ReferenceState {
    current: BTreeMap<ReviewKey, Review>,
    /// The newest `updated_at` at which each review was unpublished.
    unpublish_times: BTreeMap<ReviewKey, i64>,
    /// Replaced and outdated versions, which only determine tombstones.
    superseded: Vec<Review>,
    /// Reviews that were unpublished, or omitted by a full export.
    withdrawn: Vec<Review>,
    dumps: Vec<TestDump>,
    catalog: BTreeMap<String, CatalogEntry>,
    dims: Option<usize>,
    is_placeholder_declared: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ReferenceStore {
    state: ReferenceState,
    /// The state before each load, and the load's kind.
    undo_stack: Vec<(ReferenceState, Operation)>,
    /// A user, an item (`None` for all), and the maximum time of the reviews to skip.
    tombstones: Vec<(String, Option<String>, i64)>,
    /// The users and items whose reviews are skipped even at [`FUTURE_TIME`].
    future_tombstones: Vec<(String, Option<String>)>,
    removed_guests: BTreeSet<ReviewKey>,
    pub hidden: BTreeSet<String>,
}

fn get_review_key(review: &Review) -> ReviewKey {
    let id = review.id.clone().or_else(|| review.user.is_none().then(|| review.rating.to_string()));
    (review.item.clone(), review.user.clone(), id)
}

/// Compares by `updated_at`, then by `time`. A value that either lacks decides nothing.
fn compare_recency(review: &Review, stored: &Review) -> Ordering {
    let get_times = |review: &Review| [review.updated_at, review.time.filter(|&time| time != *FUTURE_TIME)];
    let pairs = get_times(review).into_iter().zip(get_times(stored));
    pairs.filter_map(|(new, old)| new.zip(old)).fold(Ordering::Equal, |order, (new, old)| order.then(new.cmp(&old)))
}

/// Returns the state that `review` gives `stored`, which keeps the fields that `review` lacks.
fn merge_review(review: &Review, stored: &Review, is_text_missing: bool) -> Review {
    Review {
        time: review.time.or(stored.time),
        updated_at: review.updated_at.max(stored.updated_at),
        text: if is_text_missing { &stored.text } else { &review.text }.clone(),
        ..review.clone()
    }
}

fn is_same_content(left: &Review, right: &Review) -> bool {
    Review { updated_at: right.updated_at, ..left.clone() } == *right
}

impl ReferenceState {
    fn unpublish_review(&mut self, key: ReviewKey, updated_at: Option<i64>, is_full_export: bool) {
        let stored_update_time = self.current.get(&key).and_then(|stored| stored.updated_at);
        if is_full_export || updated_at.is_none() || updated_at >= stored_update_time {
            self.withdrawn.extend(self.current.remove(&key));
        }
        if let Some(time) = updated_at {
            self.unpublish_times.entry(key).and_modify(|newest| *newest = time.max(*newest)).or_insert(time);
        }
    }
}

/// Sorts by key, since the store's export order is not specified.
pub fn sort_reviews(mut reviews: Vec<Review>) -> Vec<Review> {
    reviews.sort_by_key(get_review_key);
    reviews
}

impl ReferenceStore {
    /// Returns the published reviews, in the order of [`sort_reviews`].
    pub fn list_current_reviews(&self) -> Vec<Review> {
        self.state.current.values().cloned().collect()
    }

    /// Returns the current reviews and the withdrawn ones, which a later dump may restore.
    pub fn iter_known_reviews(&self) -> impl Iterator<Item = &Review> {
        self.state.current.values().chain(&self.state.withdrawn)
    }

    pub fn get_catalog(&self) -> &BTreeMap<String, CatalogEntry> {
        &self.state.catalog
    }

    pub fn get_dims(&self) -> usize {
        self.state.dims.unwrap_or(64)
    }

    pub fn is_placeholder_declared(&self) -> bool {
        self.state.is_placeholder_declared
    }

    pub fn get_last_load_kind(&self) -> Option<Operation> {
        self.undo_stack.last().map(|&(_, kind)| kind)
    }

    pub fn apply_action(&mut self, action: &Action) -> Result<(), ExpectedError> {
        match action {
            Action::Ingest(dump, _) => self.ingest_dump(dump, None)?,
            Action::Replace(dump, removal) => self.ingest_dump(dump, Some(*removal))?,
            Action::Catalog(entries) => self.load_catalog(self.state.catalog.clone(), entries, Removal::Any)?,
            Action::ReplaceCatalog(entries, removal) => self.load_catalog(BTreeMap::new(), entries, *removal)?,
            Action::Undo(removal) => {
                let (previous, _) = self.undo_stack.last().ok_or(ExpectedError::NothingToUndo)?;
                let added_keys = self.state.current.keys().filter(|&key| !previous.current.contains_key(key));
                check_removal_limit(*removal, added_keys.count(), self.state.current.len())?;
                (self.state, _) = self.undo_stack.pop().unwrap();
            }
            Action::Remove(review) => self.remove_review(review),
            Action::Forget(user) => {
                let erased = self.erase_versions(|review| review.user.as_ref() == Some(user));
                self.tombstones.push((user.clone(), None, *FUTURE_TIME - 1));
                if erased.iter().any(|review| review.time == Some(*FUTURE_TIME)) {
                    self.future_tombstones.push((user.clone(), None));
                }
            }
            Action::Hide(item) => drop(self.hidden.insert(item.clone())),
            Action::Train(dims) if self.get_dims() != *dims => {
                self.undo_stack.push((self.state.clone(), Operation::Train));
                self.state.dims = Some(*dims);
            }
            Action::Train(_) | Action::Repair => {}
        }
        Ok(())
    }

    fn iter_states_mut(&mut self) -> impl Iterator<Item = &mut ReferenceState> {
        self.undo_stack.iter_mut().map(|(state, _)| state).chain([&mut self.state])
    }

    fn load_catalog(
        &mut self,
        mut catalog: BTreeMap<String, CatalogEntry>,
        entries: &[CatalogEntry],
        removal: Removal,
    ) -> Result<(), ExpectedError> {
        for new in entries.iter().cloned() {
            let old = catalog.remove(&new.item).unwrap_or_default();
            let (title, group) = (new.title.or(old.title), new.group.or(old.group));
            let description = new.description.or(old.description);
            catalog.insert(new.item.clone(), CatalogEntry { title, group, description, ..new });
        }
        let old = &self.state.catalog;
        check_removal_limit(removal, old.keys().filter(|&item| !catalog.contains_key(item)).count(), old.len())?;
        let get_filled_fields =
            |entry: &CatalogEntry| [&entry.title, &entry.group, &entry.description].map(Option::is_some);
        for field in 0..3 {
            let filled_entries = Vec::from_iter(old.values().filter(|entry| get_filled_fields(entry)[field]));
            let is_cleared =
                |entry: &&&CatalogEntry| catalog.get(&entry.item).is_some_and(|new| !get_filled_fields(new)[field]);
            check_removal_limit(removal, filled_entries.iter().filter(is_cleared).count(), filled_entries.len())?;
        }
        if catalog != *old {
            self.undo_stack.push((self.state.clone(), Operation::Catalog));
            self.state.catalog = catalog;
        }
        Ok(())
    }

    fn ingest_dump(&mut self, dump: &TestDump, replace: Option<Removal>) -> Result<(), ExpectedError> {
        if dump.rows.iter().any(|row| row.review.user.as_deref() == Some(UNDECLARED_PLACEHOLDER)) {
            return Err(ExpectedError::Placeholder);
        }
        let mut next = self.state.clone();
        next.is_placeholder_declared = true;
        if next.dims.is_none() {
            next.dims = Some(12);
        }
        if replace.is_some() || !next.dumps.iter().any(|ingested| ingested.has_same_rows(dump)) {
            self.merge_dump(dump, &mut next, replace)?;
        }
        if next.current != self.state.current
            || next.unpublish_times != self.state.unpublish_times
            || next.dims != self.state.dims
        {
            self.undo_stack.push((std::mem::replace(&mut self.state, next), Operation::Ingest));
        } else {
            // A declaration that belongs to no load cannot be undone.
            if !self.state.is_placeholder_declared {
                self.iter_states_mut().for_each(|state| state.is_placeholder_declared = true);
            }
            self.state = next;
        }
        Ok(())
    }

    fn merge_dump(
        &self,
        dump: &TestDump,
        next: &mut ReferenceState,
        replace: Option<Removal>,
    ) -> Result<(), ExpectedError> {
        let mut rows = dump.to_parsed_rows();
        rows.iter_mut().for_each(|row| drop(row.review.user.take_if(|user| user == PLACEHOLDER)));
        let is_text_missing =
            rows.iter().all(|row| row.review.text.is_empty()) && (dump.is_text_missing || rows.len() >= 3);
        let mut dump_keys = BTreeSet::new();
        for (row_index, ReviewRow { review, is_published }) in rows.iter().enumerate() {
            let key = get_review_key(review);
            if !is_published {
                next.unpublish_review(key, review.updated_at, replace.is_some());
                continue;
            }
            let is_unpublished_later =
                review.updated_at.is_some() && review.updated_at < next.unpublish_times.get(&key).copied();
            // Removing one of a user's reviews does not affect the stored ones with other ids.
            let is_erased = self.is_tombstoned(review) && !(review.id.is_some() && next.current.contains_key(&key));
            if is_erased || (is_unpublished_later && replace.is_none()) {
                continue;
            }
            let overrides_stored_state = dump_keys.insert(key.clone()) && replace.is_some();
            let initial = self.state.current.get(&key);
            let stored = next.current.entry(key).or_insert_with(|| review.clone());
            let repeats_initial = |other: &Review| {
                initial.is_some_and(|initial| is_same_content(&merge_review(other, initial, is_text_missing), initial))
            };
            // A log of edits that ends at the current version changes nothing.
            let is_reverted_later = initial.is_some_and(|initial| is_same_content(initial, stored))
                && !repeats_initial(review)
                && rows[row_index + 1..].iter().any(|later| later.is_published && repeats_initial(&later.review));
            let is_outdated = match compare_recency(review, stored) {
                Ordering::Less => !overrides_stored_state,
                Ordering::Equal => is_reverted_later,
                Ordering::Greater => false,
            };
            let merged = merge_review(review, stored, is_text_missing);
            next.superseded.push(if is_outdated { review.clone() } else { std::mem::replace(stored, merged) });
        }
        if let Some(removal) = replace {
            let omitted = Vec::from_iter(next.current.extract_if(.., |key, _| !dump_keys.contains(key)));
            check_removal_limit(removal, omitted.len(), self.state.current.len())?;
            next.withdrawn.extend(omitted.into_iter().map(|(_, review)| review));
        }
        next.dumps.push(dump.clone());
        Ok(())
    }

    fn is_tombstoned(&self, review: &Review) -> bool {
        let is_key_match = |user: &String, item: &Option<String>| {
            review.user.as_ref() == Some(user) && item.as_ref().is_none_or(|item| *item == review.item)
        };
        self.tombstones.iter().any(|(user, item, time)| is_key_match(user, item) && review.time <= Some(*time))
            || self.future_tombstones.iter().any(|(user, item)| is_key_match(user, item))
            || self.removed_guests.contains(&get_review_key(review))
    }

    fn remove_review(&mut self, target: &Review) {
        let Some(user) = &target.user else {
            let key = get_review_key(target);
            self.erase_versions(|review| get_review_key(review) == key);
            self.removed_guests.insert(key);
            return;
        };
        let is_target = |review: &Review| review.user == target.user && review.item == target.item;
        let is_undated = self.iter_known_reviews().any(|review| is_target(review) && review.time.is_none());
        let max_time = self.erase_versions(is_target).iter().map(|review| review.time).max();
        let pair = (user.clone(), Some(target.item.clone()));
        match max_time {
            None => {}
            Some(Some(time)) if time == *FUTURE_TIME => self.future_tombstones.push(pair),
            Some(Some(time)) if !is_undated => self.tombstones.push((pair.0, pair.1, time)),
            Some(_) => self.tombstones.push((pair.0, pair.1, *FUTURE_TIME - 1)),
        }
    }

    /// Erases versions from the undo stack too. Returns those that the current state had.
    fn erase_versions(&mut self, should_erase: impl Fn(&Review) -> bool) -> Vec<Review> {
        let mut erased = Vec::new();
        for ReferenceState { current, superseded, withdrawn, .. } in self.iter_states_mut() {
            erased = current.extract_if(.., |_, review| should_erase(review)).map(|(_, review)| review).collect();
            for versions in [superseded, withdrawn] {
                erased.extend(versions.extract_if(.., |review| should_erase(review)));
            }
        }
        erased
    }
}

fn check_removal_limit(removal: Removal, removed: usize, total: usize) -> Result<(), ExpectedError> {
    if removal == Removal::AtMostAThird && 3 * removed > total { Err(ExpectedError::LargeRemoval) } else { Ok(()) }
}
