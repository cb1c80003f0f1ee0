//! Merges entries into the catalogue, and saves their previous values in `catalog_before` for `undo`.

use foldhash::{HashMap, HashSet};
use rusqlite::{params_from_iter, types::Value};

use crate::{
    CatalogEntry, Operation, Removal, Result,
    id::ItemId,
    ingest::{identity::rejected_rows::UnattributedRow, summary::CatalogSummary},
    input::RejectedRowKeys,
    store::{
        CATALOG_COLUMNS, CommitLogRepository, Database, IdAllocator, ItemRepository, LoadRepository, NameRepository,
        StateRepository, WriteMode,
    },
};

/// The name of each of [`CATALOG_COLUMNS`] in error messages.
const COLUMN_LABELS: [&str; 6] = ["titles", "categories", "groups", "descriptions", "brands", "prices"];

/// One catalogue load, inside the caller's transaction.
pub struct CatalogWriter<'a> {
    database: &'a Database,
    /// Set if the input is a full export.
    replace: Option<Removal>,
    load_id: i64,
    /// Counted only for a full export.
    initial_entry_count: u64,
    items: IdAllocator<'a, ItemId>,
    /// For each item in the input, the number of its rows that changed an entry.
    update_counts: HashMap<ItemId, u64>,
    rejected_items: HashSet<ItemId>,
    unattributed_row: UnattributedRow,
    pub summary: CatalogSummary,
}

impl<'a> CatalogWriter<'a> {
    pub fn new(database: &'a Database, replace: Option<Removal>) -> Result<Self> {
        let count_query = "SELECT count(*) FROM catalog";
        Ok(Self {
            database,
            replace,
            load_id: LoadRepository::new(database).get_next_load_id()?,
            initial_entry_count: if replace.is_some() { database.query_count(count_query, [])? } else { 0 },
            items: IdAllocator::new(database, WriteMode::Persist)?,
            update_counts: HashMap::default(),
            rejected_items: HashSet::default(),
            unattributed_row: UnattributedRow::default(),
            summary: CatalogSummary::default(),
        })
    }

    /// A field that is `None` keeps its stored value. In a full export it keeps only a value from an earlier row.
    pub fn add_entry(&mut self, entry: &CatalogEntry) -> Result<()> {
        let item = self.items.get_or_allocate(&entry.item)?;
        let CatalogEntry { title, category, group, description, brand, price, .. } = entry.clone();
        let mut values: Vec<Value> =
            vec![title.into(), category.into(), group.into(), description.into(), brand.into(), price.into()];
        let query = format!("SELECT {CATALOG_COLUMNS} FROM catalog WHERE item = ?");
        let stored_values: Option<Vec<Value>> = self
            .database
            .query_rows(&query, [item], |row| (0..values.len()).map(|column| row.get(column)).collect())?
            .pop();
        if self.replace.is_none() || self.update_counts.contains_key(&item) {
            for (value, stored_value) in values.iter_mut().zip(stored_values.iter().flatten()) {
                if *value == Value::Null {
                    value.clone_from(stored_value);
                }
            }
        }

        self.summary.read += 1;
        let update_count = self.update_counts.entry(item).or_default();
        match stored_values {
            Some(stored_values) if stored_values == values => {
                self.summary.unchanged += 1;
                return Ok(());
            }
            Some(_) => {
                self.summary.updated += 1;
                *update_count += 1;
            }
            None => self.summary.added += 1,
        }
        self.save_undo_entry(item)?;
        let upsert = format!(
            "INSERT INTO catalog ({CATALOG_COLUMNS}, item, arrival) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT DO UPDATE SET ({CATALOG_COLUMNS}) = (?1, ?2, ?3, ?4, ?5, ?6)"
        );
        let params = params_from_iter(values.into_iter().chain([item.0.into(), self.load_id.into()]));
        self.database.execute_statement(&upsert, params).map(drop)
    }

    /// Keeps a full export from removing the entry that a rejected row refers to.
    pub fn record_rejected_row(&mut self, row: &RejectedRowKeys) -> Result<()> {
        let item = NameRepository::new(self.database).find_optional_id::<ItemId>(row.item.as_deref())?;
        if item.is_none() && !(row.is_well_formed && row.item.is_some()) {
            self.unattributed_row.record_row(row);
        }
        self.rejected_items.extend(item);
        Ok(())
    }

    /// Returns the summary, and the load id if anything changed.
    pub fn finish(mut self) -> Result<(CatalogSummary, Option<i64>)> {
        let database = self.database;
        let removed_items = self.remove_omitted_entries()?;
        let has_changes = self.log_net_changes()?;
        removed_items.into_iter().try_for_each(|item| ItemRepository::new(database).delete_item_if_unused(item))?;
        self.items.save_last_id()?;
        if has_changes {
            let state = StateRepository::new(database).read_state()?;
            LoadRepository::new(database).record_load(Operation::Catalog, &state, self.summary.added)?;
        }
        Ok((self.summary, has_changes.then_some(self.load_id)))
    }

    /// Deletes the entries that a full export omits, and returns their items.
    fn remove_omitted_entries(&mut self) -> Result<Vec<ItemId>> {
        let Some(removal) = self.replace else { return Ok(Vec::new()) };
        let mut items: Vec<ItemId> = self.database.query_column("SELECT item FROM catalog", [])?;
        items.retain(|item| !self.update_counts.contains_key(item) && !self.rejected_items.contains(item));
        self.summary.removed = items.len() as u64;
        self.unattributed_row.check_removal(self.summary.removed)?;
        removal.check_limit(self.summary.removed, self.initial_entry_count, "catalogue entries")?;
        self.check_cleared_fields(removal)?;
        for &item in &items {
            self.save_undo_entry(item)?;
            self.database.execute_statement("DELETE FROM catalog WHERE item = ?", [item])?;
        }
        Ok(items)
    }

    /// Applies the removal limit to each column, because a renamed or empty input column clears it in every entry.
    fn check_cleared_fields(&self, removal: Removal) -> Result<()> {
        for (column, label) in CATALOG_COLUMNS.split(", ").zip(COLUMN_LABELS) {
            let query = format!(
                "SELECT count(*) FILTER (WHERE old.{column} NOT NULL AND new.{column} IS NULL),
                        count(old.{column}) - count(new.{column}) + (SELECT count({column}) FROM catalog)
                 FROM catalog_before AS old JOIN items ON name = old.item JOIN catalog AS new ON new.item = id
                 WHERE load = ?"
            );
            let (cleared_count, initial_count): (u32, u32) =
                self.database.connection.query_row(&query, [self.load_id], |row| row.try_into())?;
            removal.check_limit(cleared_count.into(), initial_count.into(), label)?;
        }
        Ok(())
    }

    /// Logs each entry that differs from its value before the load, and returns whether there is any. Rows for one
    /// item that cancel out are recounted as unchanged.
    fn log_net_changes(&mut self) -> Result<bool> {
        let query = format!(
            "SELECT id, name, existed AND (old.title, old.category, old.product, old.description, old.brand, old.price) IS (
                SELECT {CATALOG_COLUMNS} FROM catalog WHERE item = id
             ) AND id IN (SELECT item FROM catalog)
             FROM catalog_before AS old JOIN items ON name = old.item WHERE load = ?"
        );
        let entries: Vec<(ItemId, String, bool)> =
            self.database.query_rows(&query, [self.load_id], |row| row.try_into())?;
        let mut has_changes = false;
        for (item, name, is_unchanged) in entries {
            if is_unchanged {
                let delete = "DELETE FROM catalog_before WHERE load = ? AND item = ?";
                self.database.execute_statement(delete, (self.load_id, name))?;
                self.summary.updated -= self.update_counts[&item];
                self.summary.unchanged += self.update_counts[&item];
            } else {
                CommitLogRepository::new(self.database).log_change(None, None, item)?;
                has_changes = true;
            }
        }
        Ok(has_changes)
    }

    /// Saves the entry's value before its first change in this load.
    fn save_undo_entry(&self, item: ItemId) -> Result<()> {
        let insert = format!(
            "INSERT OR IGNORE INTO catalog_before SELECT ?, name, item NOT NULL, {CATALOG_COLUMNS}, arrival
             FROM items LEFT JOIN catalog ON item = id WHERE id = ?"
        );
        self.database.execute_statement(&insert, (self.load_id, item)).map(drop)
    }
}
