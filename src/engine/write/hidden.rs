//! Edits the set of items that are excluded from every list.

use std::{path::Path, sync::Arc, time::Duration};

use serde::Serialize;

use crate::{
    Error, Invalid, Progress, Result, Silent,
    input::{Field, rules},
    store::{AccessMode, Database, ItemRepository, StoreDirectory, open_database, try_finish_purge},
};

/// Hides and unhides items. It does not take the writer lock, so it takes effect immediately, even during a training.
pub struct HiddenItems {
    directory: StoreDirectory,
}

/// The counts of a change to the hidden set.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct HiddenSummary {
    /// Items newly hidden.
    pub hidden: u64,
    /// Items no longer hidden.
    pub unhidden: u64,
    /// Items hidden now.
    pub total_hidden: u64,
    /// Ids to hide that have no review, event or catalogue entry yet.
    pub unknown: u64,
}

impl HiddenItems {
    /// Opens an existing store. The first change migrates a store of an older format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let directory = StoreDirectory::new(path.as_ref());
        Database::open(&directory, AccessMode::Read)?;
        Ok(Self { directory })
    }

    /// Hides `items`. An id that is not in the store yet stays hidden once it is ingested.
    pub fn hide(&self, items: &[String]) -> Result<HiddenSummary> {
        self.apply_change(&validate_item_ids(items)?, |_| Ok(Vec::new()))
    }

    /// Makes `items` eligible for lists again.
    pub fn unhide(&self, items: &[String]) -> Result<HiddenSummary> {
        self.apply_change(&[], |_| Ok(items.to_vec()))
    }

    /// Atomically replaces the hidden set with `items`. Fails with [`Error::NoKnownItem`] if that would unhide an item
    /// although every id in `items` is unknown, which suggests the wrong input file.
    pub fn replace(&self, items: &[String]) -> Result<HiddenSummary> {
        let items = validate_item_ids(items)?;
        self.apply_change(&items, |database| ItemRepository::new(database).list_hidden_except(&items))
    }

    fn apply_change(
        &self,
        items_to_hide: &[String],
        list_items_to_unhide: impl FnOnce(&Database) -> Result<Vec<String>>,
    ) -> Result<HiddenSummary> {
        let progress: Arc<dyn Progress> = Arc::new(Silent);
        let database = &open_database(&self.directory, AccessMode::Write, &progress)?;
        let items = ItemRepository::new(database);
        let summary = database.run_transaction(|| {
            let unknown = items.count_unknown_items(items_to_hide)?;
            let unhidden = items.unhide_items(&list_items_to_unhide(database)?)?;
            if unhidden > 0 && unknown > 0 && unknown == items_to_hide.len() as u64 {
                return Err(Error::NoKnownItem);
            }
            Ok(HiddenSummary {
                hidden: items.hide_items(items_to_hide)?,
                unhidden,
                total_hidden: items.count_hidden_items()?,
                unknown,
            })
        })?;
        // The change is committed. If this checkpoint fails, the next write truncates the WAL.
        let _ = try_finish_purge(database, Duration::ZERO);
        Ok(summary)
    }
}

fn validate_item_ids(items: &[String]) -> Result<Vec<String>> {
    let validate_id = |(number, item): (u64, &String)| {
        rules::validate_id(Field::Item, item).map_err(|fault| Invalid::Row { number, fault })
    };
    Ok((1..).zip(items).map(validate_id).collect::<Result<_, _>>()?)
}
