//! The `items` table, including the hidden flag.

use foldhash::HashSet;
use rusqlite::OptionalExtension;

use super::{
    database::Database,
    names::{IdAllocator, NameRepository, WriteMode},
};
use crate::{Result, id::ItemId, input::ids, store::segments::Watermark};

#[derive(Clone, Copy)]
pub struct ItemRepository<'a> {
    database: &'a Database,
}

impl<'a> ItemRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Returns the item's name and catalogue title.
    pub fn find_item_label(&self, id: ItemId) -> Result<Option<(String, Option<String>)>> {
        let query = "SELECT name, title FROM items LEFT JOIN catalog ON item = id WHERE id = ?";
        Ok(self.database.connection.prepare_cached(query)?.query_row([id], |row| row.try_into()).optional()?)
    }

    /// Whether the item has a review, an event or a catalogue entry.
    pub fn has_item(&self, name: &str) -> Result<bool> {
        let query = "SELECT 1 FROM items WHERE id = ? AND (reviews + events > 0 OR id IN (SELECT item FROM catalog))";
        self.database.query_exists(query, [NameRepository::new(self.database).find_id::<ItemId>(name)?])
    }

    pub fn count_unknown_items(&self, names: &[String]) -> Result<u64> {
        names.iter().map(|name| Ok(u64::from(!self.has_item(name)?))).sum()
    }

    /// Counts the items that have reviews or events.
    pub fn count_used_items(&self) -> Result<u64> {
        self.database.query_count("SELECT count(*) FROM items WHERE reviews + events > 0", [])
    }

    /// Returns the normalized names of the items that have reviews or events.
    pub fn read_used_item_names(&self) -> Result<HashSet<String>> {
        let names = self.database.query_column::<String>("SELECT name FROM items WHERE reviews + events > 0", [])?;
        Ok(names.iter().map(|name| ids::normalize_id(name).into_owned()).collect())
    }

    /// Returns the items that no result may contain: hidden items, and items deleted after `watermark`.
    pub fn list_excluded_items(&self, watermark: &Watermark) -> Result<Vec<ItemId>> {
        self.database.query_column(
            "SELECT id FROM items WHERE hidden UNION ALL
             SELECT item FROM changes WHERE sequence > ? AND item NOT IN (SELECT id FROM items)",
            [watermark.commit.sequence],
        )
    }

    /// Deletes the item unless it is hidden, or a review version, an event or a catalogue entry refers to it.
    pub fn delete_item_if_unused(&self, id: ItemId) -> Result<()> {
        let delete = "DELETE FROM items WHERE id = ?1 AND versions + events = 0 AND NOT hidden
                      AND id NOT IN (SELECT item FROM catalog) AND NOT EXISTS (SELECT 1 FROM withdrawn_events WHERE item = ?1)";
        self.database.execute_statement(delete, [id]).map(drop)
    }

    pub fn count_hidden_items(&self) -> Result<u64> {
        self.database.query_count("SELECT count(*) FROM items WHERE hidden", [])
    }

    /// Returns the name and title of each hidden item, sorted by name.
    pub fn list_hidden_items(&self) -> Result<Vec<(String, Option<String>)>> {
        let query = "SELECT name, title FROM items LEFT JOIN catalog ON item = id WHERE hidden ORDER BY name";
        self.database.query_rows(query, [], |row| row.try_into())
    }

    /// Returns the names of the hidden items that are not in `names`.
    pub fn list_hidden_except(&self, names: &[String]) -> Result<Vec<String>> {
        let exceptions: HashSet<&String> = names.iter().collect();
        let hidden_names: Vec<String> = self.database.query_column("SELECT name FROM items WHERE hidden", [])?;
        Ok(hidden_names.into_iter().filter(|name| !exceptions.contains(name)).collect())
    }

    /// Hides the items, allocating ids for unknown `names`. Returns the number that were not hidden before.
    pub fn hide_items(&self, names: &[String]) -> Result<u64> {
        let (mut allocator, mut hidden_count) = (IdAllocator::<ItemId>::new(self.database, WriteMode::Persist)?, 0);
        let update = "UPDATE items SET hidden = 1 WHERE id = ? AND NOT hidden";
        for name in names {
            hidden_count += self.database.execute_statement(update, [allocator.get_or_allocate(name)?])?;
        }
        allocator.save_last_id()?;
        Ok(hidden_count)
    }

    /// Returns the number of items that were hidden before.
    pub fn unhide_items(&self, names: &[String]) -> Result<u64> {
        let (update, mut unhidden_count) = ("UPDATE items SET hidden = 0 WHERE id = ? AND hidden", 0);
        for item in NameRepository::new(self.database).find_ids::<ItemId, Vec<_>>(names)? {
            unhidden_count += self.database.execute_statement(update, [item])?;
            self.delete_item_if_unused(item)?;
        }
        Ok(unhidden_count)
    }
}
