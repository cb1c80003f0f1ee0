//! The `layouts` table: the column mapping that was used for each input layout.

use super::database::{Database, from_json, to_json};
use crate::{Result, input::Layout};

#[derive(Clone, Copy)]
pub struct LayoutRepository<'a> {
    database: &'a Database,
}

impl<'a> LayoutRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Returns the newest layout of each key, oldest first.
    pub fn list_layouts(&self) -> Result<Vec<Layout>> {
        let query = "SELECT layout, max(id) FROM layouts GROUP BY key ORDER BY 2";
        self.database.query_rows(query, [], |row| from_json(row, 0))
    }

    /// Inserts the `layouts` that have a key and differ from the stored ones. An undo of `load_id` deletes them.
    pub fn save_layouts<'l>(&self, load_id: Option<i64>, layouts: impl Iterator<Item = &'l Layout>) -> Result<()> {
        let mut stored_layouts = self.list_layouts()?;
        for layout in layouts {
            if !layout.key.is_empty() && !stored_layouts.contains(layout) {
                let row = (load_id, &layout.key, to_json(layout)?);
                self.database.execute_statement("INSERT INTO layouts VALUES (NULL, ?, ?, ?)", row)?;
                stored_layouts.retain(|stored| stored.key != layout.key);
                stored_layouts.push(layout.clone());
            }
        }
        Ok(())
    }
}
