//! The `reviews` and `superseded` tables. The view `standing` holds the current version of each review.
//!
//! Methods that write run inside the caller's transaction.

use rusqlite::{OptionalExtension, Params, Row};

use super::{commit_log::CommitLogRepository, database::Database, items::ItemRepository, users::UserRepository};
use crate::{
    Error, Result, Review,
    id::{ItemId, ReviewId, UserId},
    time::{add_time_zone_margin, get_current_time},
};

/// A version's id, user and item. The user is `None` for a guest.
type VersionKey = (ReviewId, Option<UserId>, ItemId);

#[derive(Clone, Copy)]
pub struct ReviewRepository<'a> {
    database: &'a Database,
}

impl<'a> ReviewRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Counts current versions.
    pub fn count_reviews(&self) -> Result<u64> {
        self.database.query_count("SELECT (SELECT count(*) FROM reviews) - (SELECT count(*) FROM superseded)", [])
    }

    /// Whether any version is stored, current or not.
    pub fn has_reviews(&self) -> Result<bool> {
        self.database.query_exists("SELECT 1 FROM reviews", [])
    }

    /// Visits the current versions in id order.
    pub fn for_each_review<E: From<Error>>(
        &self,
        mut visit: impl FnMut(ReviewId, Review) -> Result<(), E>,
    ) -> Result<(), E> {
        let query = "SELECT standing.id, users.name, items.name, rating, time, summary, text, helpful, standing.name,
                        millisecond, updated_at
                     FROM standing LEFT JOIN users ON users.id = user CROSS JOIN items ON items.id = item
                     ORDER BY standing.id";
        let mut statement = self.database.connection.prepare(query).map_err(Error::from)?;
        for row in statement.query_map([], |row| Ok((row.get(0)?, decode_review(row)?))).map_err(Error::from)? {
            let (id, review) = row.map_err(Error::from)?;
            visit(id, review)?;
        }
        Ok(())
    }

    /// Ignores future timestamps, which would mask a feed that has stopped.
    pub fn find_newest_review_time(&self) -> Result<Option<i64>> {
        let query = "SELECT time FROM standing WHERE time <= ? ORDER BY time DESC LIMIT 1";
        self.database.query_value(query, [add_time_zone_margin(get_current_time())])
    }

    /// Reads a version, leaving `user` and `item` empty.
    pub fn read_version(&self, id: ReviewId) -> Result<Review> {
        let query = "SELECT id, NULL, '', rating, time, summary, text, helpful, name, millisecond, updated_at
                     FROM reviews WHERE id = ?";
        Ok(self.database.connection.prepare_cached(query)?.query_row([id], decode_review)?)
    }

    /// Reads a version with its user and item names.
    pub fn find_version_with_names(&self, id: ReviewId) -> Result<Option<Review>> {
        let query = "SELECT reviews.id, users.name, items.name, rating, time, summary, text, helpful, reviews.name,
                        millisecond, updated_at
                     FROM reviews LEFT JOIN users ON users.id = user CROSS JOIN items ON items.id = item
                     WHERE reviews.id = ?";
        Ok(self.database.query_rows(query, [id], decode_review)?.pop())
    }

    /// Returns the summary and the text, if `id` is a current version.
    pub fn find_review_text(&self, id: ReviewId) -> Result<Option<(String, String)>> {
        let mut statement =
            self.database.connection.prepare_cached("SELECT summary, text FROM standing WHERE id = ?")?;
        Ok(statement.query_row([id], |row| row.try_into()).optional()?)
    }

    /// Whether another version has replaced `version`. A withdrawn version has no successor.
    pub fn has_successor(&self, version: ReviewId) -> Result<bool> {
        self.database.query_exists("SELECT 1 FROM superseded WHERE review = ? AND successor NOT NULL", [version])
    }

    /// Counts the distinct fingerprints of the current versions that have the review id `source_id` at their source.
    pub fn count_distinct_contents(&self, source_id: &str) -> Result<u64> {
        self.database.query_count("SELECT count(DISTINCT fingerprint) FROM standing WHERE name = ?", [source_id])
    }

    /// Counts the versions that the load `load_id` replaced with an edit.
    pub fn count_edits(&self, load_id: i64) -> Result<u64> {
        self.database.query_count("SELECT count(*) FROM superseded WHERE load = ? AND successor NOT NULL", [load_id])
    }

    /// Returns the versions that match the SQL `condition` and, transitively, the versions that they replaced.
    pub fn find_version_chains(&self, condition: &str, parameters: impl Params) -> Result<Vec<ReviewId>> {
        let query = format!(
            "WITH RECURSIVE chain (id) AS (
                SELECT id FROM reviews WHERE {condition} UNION SELECT review FROM superseded JOIN chain ON successor = id
             ) SELECT id FROM chain"
        );
        self.database.query_column(&query, parameters)
    }

    /// Returns every version of each review whose latest version, current or withdrawn, matches the SQL `condition`.
    pub fn find_versions_by_latest(&self, condition: &str, parameters: impl Params) -> Result<Vec<ReviewId>> {
        let query = format!(
            "SELECT id, user, item, name FROM reviews
             WHERE id NOT IN (SELECT review FROM superseded WHERE successor NOT NULL) AND {condition}"
        );
        let mut versions = Vec::new();
        // The user's other reviews of the item have other source ids, and are left out.
        let condition = "id = ?1 OR (user = ?2 AND item = ?3 AND (name IS NULL OR name IS ?4))";
        for key in self.database.query_rows(&query, parameters, |row| row.try_into())? {
            let key: (ReviewId, Option<UserId>, ItemId, Option<String>) = key;
            versions.extend(self.find_version_chains(condition, key)?);
        }
        Ok(versions)
    }

    /// Deletes the versions that match the SQL `condition`, logs the changes, and deletes the users and items that
    /// become unused. Returns the number of deleted versions that were current.
    pub fn delete_versions(&self, condition: &str, parameters: impl Params) -> Result<u64> {
        let database = self.database;
        let delete = format!("DELETE FROM reviews WHERE {condition} RETURNING id, user, item");
        let update = "UPDATE items SET versions = versions - 1, reviews = reviews - ? WHERE id = ?";
        let mut current_count = 0;
        for (version, user, item) in database.query_rows::<VersionKey>(&delete, parameters, |row| row.try_into())? {
            let was_current = database.execute_statement("DELETE FROM superseded WHERE review = ?", [version])? == 0;
            current_count += u64::from(was_current);
            CommitLogRepository::new(database).log_change(Some(version), user, item)?;
            UserRepository::new(database).delete_user_if_unused(user)?;
            database.execute_statement(update, (was_current, item))?;
            ItemRepository::new(database).delete_item_if_unused(item)?;
        }
        Ok(current_count)
    }

    /// Makes the versions that the load `load_id` replaced or withdrew current again, and logs the changes.
    pub fn restore_versions(&self, load_id: i64) -> Result<()> {
        let database = self.database;
        let query = "SELECT id, user, item FROM superseded JOIN reviews ON id = review WHERE load = ?";
        for (version, user, item) in database.query_rows::<VersionKey>(query, [load_id], |row| row.try_into())? {
            database.execute_statement("UPDATE items SET reviews = reviews + 1 WHERE id = ?", [item])?;
            CommitLogRepository::new(database).log_change(Some(version), user, item)?;
        }
        database.execute_statement("DELETE FROM superseded WHERE load = ?", [load_id]).map(drop)
    }
}

/// Decodes columns 1 to 10: user, item, rating, time, summary, text, helpful votes, source id, millisecond, update time.
pub fn decode_review(row: &Row<'_>) -> rusqlite::Result<Review> {
    Ok(Review {
        user: row.get(1)?,
        item: row.get(2)?,
        rating: row.get(3)?,
        time: row.get(4)?,
        summary: row.get(5)?,
        text: row.get(6)?,
        helpful: row.get(7)?,
        id: row.get(8)?,
        millisecond: row.get(9)?,
        updated_at: row.get(10)?,
    })
}
