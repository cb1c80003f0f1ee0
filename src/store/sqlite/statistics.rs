//! Row counts and text sizes across tables, for `status` and for memory estimates.

use super::{
    database::Database, events::EventRepository, items::ItemRepository, reviews::ReviewRepository,
    state::StateRepository, users::UserRepository,
};
use crate::{
    Result,
    id::LastIds,
    model::{CatalogWorkload, Workload},
    store::segments::Layer,
};

/// The items whose catalogue entries changed after the commit `?1`.
const UPDATED_ITEMS: &str = "(SELECT item FROM changes WHERE sequence > ?1 AND ifnull(review, event) IS NULL)";
const SUM_CATALOG_TEXT_BYTES: &str =
    "SELECT ifnull(sum(ifnull(octet_length(title), 0) + ifnull(octet_length(description), 0)), 0) FROM catalog";

#[derive(Clone, Copy)]
pub struct StoreCounts {
    pub reviews: u64,
    pub events: u64,
    pub users: u64,
    pub items: u64,
}

#[derive(Clone, Copy)]
pub struct StatisticsRepository<'a> {
    database: &'a Database,
}

impl<'a> StatisticsRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    pub fn read_counts(&self) -> Result<StoreCounts> {
        Ok(StoreCounts {
            reviews: ReviewRepository::new(self.database).count_reviews()?,
            events: EventRepository::new(self.database).count_events()?,
            users: UserRepository::new(self.database).count_users()?,
            items: ItemRepository::new(self.database).count_used_items()?,
        })
    }

    /// Whether nothing has been written since the schema was created.
    pub fn is_store_unused(&self) -> Result<bool> {
        Ok(!self.database.query_exists("SELECT 1 FROM history UNION ALL SELECT 1 FROM items", [])?)
    }

    pub fn measure_training_workload(&self) -> Result<Workload> {
        let max_ids = StateRepository::new(self.database).read_max_ids()?;
        let workload = self.measure_rows_after(LastIds::default())?;
        Ok(Workload {
            users: max_ids.user.0.into(),
            items: max_ids.item.0.into(),
            text_bytes: workload.text_bytes + self.database.query_count(SUM_CATALOG_TEXT_BYTES, [])?,
            ..workload
        })
    }

    /// Measures the input of the patch that would bring `layer` up to date.
    pub fn measure_update_workload(&self, layer: &Layer) -> Result<Workload> {
        let (sequence, last_ids) = (layer.watermark.commit.sequence, layer.watermark.last);
        let query = "SELECT count(DISTINCT user), count(DISTINCT item) FROM (
            SELECT user, item FROM reviews WHERE id > ?2
            UNION ALL SELECT user, item FROM events WHERE id > ?3
            UNION ALL SELECT user, item FROM changes WHERE sequence > ?1 AND ifnull(review, 0) <= ?2
                AND ifnull(event, 0) <= ?3 AND (item <= ?4 OR item IN (SELECT id FROM items))
        )";
        let parameters = (sequence, last_ids.review, last_ids.event, last_ids.item);
        let (users, items): (u32, u32) = self.database.connection.query_row(query, parameters, |row| row.try_into())?;
        let workload = self.measure_rows_after(last_ids)?;
        let query = format!("{SUM_CATALOG_TEXT_BYTES} WHERE item IN {UPDATED_ITEMS}");
        let text_bytes = workload.text_bytes + self.database.query_count(&query, [sequence])?;
        Ok(Workload { users: users.into(), items: items.into(), text_bytes, ..workload })
    }

    pub fn measure_catalog_for_training(&self) -> Result<CatalogWorkload> {
        let query = "SELECT count(*), count(ifnull(title, category)) FROM catalog";
        let (entries, paired_entries): (u32, u32) =
            self.database.connection.query_row(query, [], |row| row.try_into())?;
        Ok(CatalogWorkload { entries: entries.into(), paired_entries: paired_entries.into(), interactions: 0 })
    }

    /// Measures the catalogue's share of the patch that would bring `layer` up to date.
    pub fn measure_catalog_for_update(&self, layer: &Layer) -> Result<CatalogWorkload> {
        let (database, sequence) = (self.database, layer.watermark.commit.sequence);
        if !database.query_exists(&format!("SELECT 1 FROM {UPDATED_ITEMS}"), [sequence])? {
            return Ok(CatalogWorkload::default());
        }
        let query = format!(
            "SELECT count(ifnull(title, category)), ifnull(sum(min(reviews + events, {})), 0)
             FROM items LEFT JOIN catalog ON item = id WHERE id IN {UPDATED_ITEMS}",
            CatalogWorkload::MAX_INTERACTIONS_PER_ITEM
        );
        let (paired_entries, interactions): (u32, i64) =
            database.connection.query_row(&query, [sequence], |row| row.try_into())?;
        let entries = database.query_count("SELECT count(*) FROM catalog", [])?;
        Ok(CatalogWorkload { entries, paired_entries: paired_entries.into(), interactions: interactions as u64 })
    }

    fn measure_rows_after(&self, after: LastIds) -> Result<Workload> {
        let query =
            "SELECT count(*), ifnull(sum(octet_length(summary) + octet_length(text)), 0) FROM standing WHERE id > ?";
        let (reviews, text_bytes): (u32, i64) =
            self.database.connection.query_row(query, [after.review], |row| row.try_into())?;
        let events = EventRepository::new(self.database).count_events_after(after.event)?;
        Ok(Workload { reviews: reviews.into(), events, text_bytes: text_bytes as u64, ..Workload::default() })
    }
}
