//! The `users` and `declared_users` tables.

use super::database::Database;
use crate::{Result, id::UserId, store::segments::Watermark};

/// Starts the name of a synthetic user that represents one guest order. Input validation rejects ids with this prefix.
pub const GUEST_ORDER_PREFIX: char = '\u{1a}';

/// Counts the users whose rows exist only so that `undo` can restore their withdrawn reviews or events.
const COUNT_WITHDRAWN_USERS: &str = "SELECT count(*) FROM users WHERE id IN (
        SELECT user FROM superseded CROSS JOIN reviews ON reviews.id = review WHERE successor IS NULL
        UNION SELECT user FROM withdrawn_events WHERE alias IS NULL
    ) AND events = 0 AND NOT EXISTS (SELECT 1 FROM standing WHERE user = users.id)";

#[derive(Clone, Copy)]
pub struct UserRepository<'a> {
    database: &'a Database,
}

impl<'a> UserRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Excludes guest orders, and users whose reviews and events are all withdrawn.
    pub fn count_users(&self) -> Result<u64> {
        Ok(self.database.query_count("SELECT count(*) FROM users", [])?
            - self.database.query_count(COUNT_WITHDRAWN_USERS, [])?
            - self.list_guest_order_users()?.len() as u64)
    }

    /// Returns `None` for a deleted user or a guest order.
    pub fn find_user_name(&self, id: UserId) -> Result<Option<String>> {
        let name = self.database.query_value::<String>("SELECT name FROM users WHERE id = ?", [id])?;
        Ok(name.filter(|name| !name.starts_with(GUEST_ORDER_PREFIX)))
    }

    pub fn has_review_or_event(&self, user: UserId) -> Result<bool> {
        let query = "SELECT 1 FROM standing WHERE user = ?1 UNION ALL SELECT 1 FROM users WHERE id = ?1 AND events";
        self.database.query_exists(query, [user])
    }

    /// Finds the user named exactly `name`, if that user has current or withdrawn events.
    pub fn find_user_with_events(&self, name: &str) -> Result<Option<UserId>> {
        let query = "SELECT id FROM users WHERE name = ? AND (events OR id IN (SELECT user FROM withdrawn_events))";
        self.database.query_value(query, [name])
    }

    /// Returns up to `limit` users with ids above `after`, in id order, without guest orders.
    pub fn list_users_after(&self, after: UserId, limit: u32) -> Result<Vec<(UserId, String)>> {
        let query = "SELECT id, name FROM users WHERE id > ? AND unicode(name) IS NOT ? ORDER BY id LIMIT ?";
        self.database.query_rows(query, (after, GUEST_ORDER_PREFIX as u32, limit), |row| row.try_into())
    }

    pub fn list_guest_order_users(&self) -> Result<Vec<UserId>> {
        let query = "SELECT id FROM users WHERE name >= char(?1) AND name < char(?1 + 1)";
        self.database.query_column(query, [GUEST_ORDER_PREFIX as u32])
    }

    /// Returns the users deleted after `watermark`.
    pub fn list_deleted_users(&self, watermark: &Watermark) -> Result<Vec<UserId>> {
        let query =
            "SELECT user FROM changes WHERE sequence > ? AND user NOT NULL AND user NOT IN (SELECT id FROM users)";
        self.database.query_column(query, [watermark.commit.sequence])
    }

    /// Deletes the user unless a review version or an event, current or withdrawn, refers to it.
    pub fn delete_user_if_unused(&self, id: Option<UserId>) -> Result<()> {
        let delete =
            "DELETE FROM users WHERE id = ?1 AND events = 0 AND NOT EXISTS (SELECT 1 FROM reviews WHERE user = ?1)
                      AND NOT EXISTS (SELECT 1 FROM withdrawn_events WHERE user = ?1)";
        self.database.execute_statement(delete, [id]).map(drop)
    }

    /// Whether any load has declared `name` to be a guest placeholder.
    pub fn was_declared_guest(&self, name: &str) -> Result<bool> {
        self.database.query_exists("SELECT 1 FROM declared_users WHERE name = ? AND is_guest", [name])
    }

    pub fn delete_declarations(&self, name: &str) -> Result<()> {
        self.database.execute_statement("DELETE FROM declared_users WHERE name = ?", [name]).map(drop)
    }
}
