//! The `catalog` table, and `catalog_before`, which holds the entries that each load overwrote.

use super::{
    commit_log::CommitLogRepository,
    database::Database,
    items::ItemRepository,
    names::{IdAllocator, WriteMode},
};
use crate::{Result, id::ItemId};

/// The columns of an entry's fields, in both tables. `product` holds the entry's `group`.
pub const CATALOG_COLUMNS: &str = "title, category, product, description, brand, price";

#[derive(Clone, Copy)]
pub struct CatalogRepository<'a> {
    database: &'a Database,
}

impl<'a> CatalogRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Returns `""` if the item has no category.
    pub fn read_category(&self, item: ItemId) -> Result<String> {
        let query = "SELECT ifnull(category, '') FROM catalog WHERE item = ?";
        Ok(self.database.query_value(query, [item])?.unwrap_or_default())
    }

    pub fn list_categories(&self) -> Result<Vec<(ItemId, String)>> {
        self.database.query_rows("SELECT item, category FROM catalog WHERE category NOT NULL", [], |row| row.try_into())
    }

    /// Returns the title and the description, joined by a newline.
    pub fn read_entry_text(&self, item: ItemId) -> Result<String> {
        let query = "SELECT concat_ws(char(10), title, description) FROM catalog WHERE item = ?";
        Ok(self.database.query_value(query, [item])?.unwrap_or_default())
    }

    /// Returns the highest item id that has an entry, or 0 if the catalogue is empty.
    pub fn find_last_catalog_item(&self) -> Result<ItemId> {
        Ok(self.database.query_value("SELECT ifnull(max(item), 0) FROM catalog", [])?.unwrap_or_default())
    }

    /// Whether the catalogue is not empty and none of its items has a review or an event.
    pub fn has_unmatched_catalog(&self) -> Result<bool> {
        let query = "SELECT count(*) FROM catalog JOIN items ON id = item HAVING max(reviews + events) = 0";
        self.database.query_exists(query, [])
    }

    /// Restores the entries that the load `load_id` added, changed or removed to their previous state.
    pub fn restore_catalog(&self, load_id: i64) -> Result<()> {
        let database = self.database;
        let mut allocator = IdAllocator::<ItemId>::new(database, WriteMode::Persist)?;
        let insert = format!(
            "INSERT INTO catalog SELECT ?, {CATALOG_COLUMNS}, arrival FROM catalog_before
             WHERE load = ? AND item = ? AND existed"
        );
        for name in database.query_column::<String>("SELECT item FROM catalog_before WHERE load = ?", [load_id])? {
            let item = allocator.get_or_allocate(&name)?;
            database.execute_statement("DELETE FROM catalog WHERE item = ?", [item])?;
            database.execute_statement(&insert, (item, load_id, name))?;
            CommitLogRepository::new(database).log_change(None, None, item)?;
            ItemRepository::new(database).delete_item_if_unused(item)?;
        }
        allocator.save_last_id()
    }
}
