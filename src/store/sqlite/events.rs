//! The `events` and `withdrawn_events` tables. Methods that write run inside the caller's transaction.

use rusqlite::{Params, Row};

use super::{
    database::{Database, parse_column, to_json},
    items::ItemRepository,
    users::UserRepository,
};
use crate::{
    Error, Event, Result,
    id::{EventId, UserId},
    time::{add_time_zone_margin, get_current_time},
};

const EVENT_COLUMNS: &str =
    "id, user, item, kind, time, quantity, basket, alias, fingerprint, millisecond, updated_at, name, is_cancellation";
/// Selects the events logged in `changes` after the row id `?1`.
const LOGGED_EVENT_IDS: &str = "(SELECT event FROM changes WHERE rowid > ?1)";

#[derive(Clone, Copy)]
pub struct EventRepository<'a> {
    database: &'a Database,
}

impl<'a> EventRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    pub fn count_events(&self) -> Result<u64> {
        self.database.query_count("SELECT ifnull(sum(events), 0) FROM items WHERE EXISTS (SELECT 1 FROM events)", [])
    }

    pub fn count_events_after(&self, after: EventId) -> Result<u64> {
        if after == EventId(0) {
            self.count_events()
        } else {
            self.database.query_count("SELECT count(*) FROM events WHERE id > ?", [after])
        }
    }

    pub fn has_events(&self) -> Result<bool> {
        self.database.query_exists("SELECT 1 FROM events", [])
    }

    /// Whether a current or withdrawn event was ingested under the guest placeholder `alias`. This is a table scan.
    pub fn has_events_with_alias(&self, alias: &str) -> Result<bool> {
        let query = "SELECT 1 FROM events WHERE alias = ?1 UNION ALL SELECT 1 FROM withdrawn_events WHERE alias = ?1";
        self.database.query_exists(query, [alias])
    }

    /// Ignores future timestamps.
    pub fn find_newest_event_time(&self) -> Result<Option<i64>> {
        let query = "SELECT time FROM events WHERE time <= ? ORDER BY time DESC LIMIT 1";
        self.database.query_value(query, [add_time_zone_margin(get_current_time())])
    }

    /// Visits the events in id order.
    pub fn for_each_event<E: From<Error>>(&self, mut visit: impl FnMut(Event) -> Result<(), E>) -> Result<(), E> {
        let query =
            "SELECT NULL, users.name, items.name, kind, time, quantity, basket, millisecond, updated_at, events.name
                     FROM events
                     LEFT JOIN users ON users.id = user AND alias IS NULL CROSS JOIN items ON items.id = item
                     ORDER BY events.id";
        let mut statement = self.database.connection.prepare(query).map_err(Error::from)?;
        statement.query_map([], decode_event).map_err(Error::from)?.try_for_each(|row| visit(row.map_err(Error::from)?))
    }

    /// Reads an event. Its user is the name of the user, or the guest placeholder.
    pub fn read_event(&self, id: EventId) -> Result<Event> {
        let query = "SELECT NULL, nullif(ifnull(alias, users.name), ''), items.name, kind, time, quantity, basket,
                        millisecond, updated_at, events.name
                     FROM events LEFT JOIN users ON users.id = user CROSS JOIN items ON items.id = item
                     WHERE events.id = ?";
        Ok(self.database.connection.prepare_cached(query)?.query_row([id], decode_event)?)
    }

    /// Deletes the current and withdrawn events of `users` and of the guest placeholders `aliases`. First it passes
    /// each distinct user name, time and order id to `before_delete`, as an event whose other fields are defaults.
    /// Returns the number of deleted events that were current.
    ///
    /// `events` has no index by user, so all users share each table scan.
    pub fn delete_user_events(
        &self,
        users: &[UserId],
        aliases: &[&str],
        before_delete: impl Fn(&Event) -> Result<()>,
    ) -> Result<u64> {
        let condition = "(user IN (SELECT value FROM json_each(?1)) OR alias IN (SELECT value FROM json_each(?2)))";
        let (users, aliases) = (to_json(&users)?, to_json(&aliases)?);
        for table in ["events", "withdrawn_events"] {
            let query = format!(
                "SELECT DISTINCT ifnull(alias, users.name), time, basket FROM {table} LEFT JOIN users ON users.id = user
                 WHERE {condition}"
            );
            for (user, time, order) in self.database.query_rows(&query, [&users, &aliases], |row| row.try_into())? {
                before_delete(&Event { user, time, order, ..Event::default() })?;
            }
        }
        // An order line that gained its user has left a withdrawn copy as a guest's, which `undo` would restore.
        let guest_copies = format!(
            "id IN (SELECT id FROM withdrawn_events WHERE alias NOT NULL AND (basket, item, ifnull(time, 0)) IN (
                SELECT basket, item, ifnull(time, 0) FROM events WHERE {condition}
             ))"
        );
        self.delete_events(&guest_copies, [&users, &aliases])?;
        self.delete_events(condition, [&users, &aliases])
    }

    /// Deletes the current and withdrawn events that match the SQL `condition`, logs the changes, and deletes the users
    /// and items that become unused. Returns the number of deleted events that were current.
    pub fn delete_events(&self, condition: &str, parameters: impl Params + Copy) -> Result<u64> {
        let database = self.database;
        let log_start = self.log_changes("events", condition, parameters)?;
        let current_count = self.delete_logged_events(log_start)?;
        let withdrawn_log_start = self.log_changes("withdrawn_events", condition, parameters)?;
        let delete = format!("DELETE FROM withdrawn_events WHERE id IN {LOGGED_EVENT_IDS}");
        database.execute_statement(&delete, [withdrawn_log_start])?;
        for user in database.query_column("SELECT DISTINCT user FROM changes WHERE rowid > ?", [log_start])? {
            UserRepository::new(database).delete_user_if_unused(user)?;
        }
        for item in database.query_column("SELECT DISTINCT item FROM changes WHERE rowid > ?", [log_start])? {
            ItemRepository::new(database).delete_item_if_unused(item)?;
        }
        Ok(current_count)
    }

    /// Moves `events` to `withdrawn_events`, from which an undo of the load `load_id` restores them.
    pub fn withdraw_events(&self, events: &[EventId], load_id: i64) -> Result<()> {
        let log_start = self.log_changes("events", "id IN (SELECT value FROM json_each(?))", [to_json(&events)?])?;
        let insert = format!(
            "INSERT INTO withdrawn_events ({EVENT_COLUMNS}, load)
             SELECT {EVENT_COLUMNS}, ?2 FROM events WHERE id IN {LOGGED_EVENT_IDS}"
        );
        self.database.execute_statement(&insert, (log_start, load_id))?;
        self.delete_logged_events(log_start).map(drop)
    }

    /// Moves the events that the load `load_id` withdrew back to `events`.
    pub fn restore_events(&self, load_id: i64) -> Result<()> {
        let log_start = self.log_changes("withdrawn_events", "load = ?", [load_id])?;
        let insert = format!("INSERT INTO events SELECT {EVENT_COLUMNS} FROM withdrawn_events WHERE load = ?");
        self.database.execute_statement(&insert, [load_id])?;
        self.database.execute_statement("DELETE FROM withdrawn_events WHERE load = ?", [load_id])?;
        self.adjust_event_counts(log_start, 1)
    }

    /// Logs the rows of `table` that match `condition` in `changes`. Returns the highest row id of `changes` before
    /// that, which later statements use to select the same events without evaluating `condition` again.
    fn log_changes(&self, table: &str, condition: &str, parameters: impl Params) -> Result<i64> {
        let log_start = self.database.query_count("SELECT ifnull(max(rowid), 0) FROM changes", [])? as i64;
        let insert = format!(
            "INSERT INTO changes (sequence, event, user, item)
             SELECT (SELECT max(sequence) + 1 FROM commits), id, user, item FROM {table} WHERE {condition}"
        );
        self.database.execute_statement(&insert, parameters)?;
        Ok(log_start)
    }

    fn delete_logged_events(&self, log_start: i64) -> Result<u64> {
        self.adjust_event_counts(log_start, -1)?;
        self.database.execute_statement(&format!("DELETE FROM events WHERE id IN {LOGGED_EVENT_IDS}"), [log_start])
    }

    /// Adds `sign` to the counters `users.events` and `items.events` for each change logged after `log_start`.
    fn adjust_event_counts(&self, log_start: i64, sign: i64) -> Result<()> {
        for side in ["user", "item"] {
            let update = format!(
                "UPDATE {side}s SET events = events + ?2 * logged
                 FROM (SELECT {side}, count(*) AS logged FROM changes WHERE rowid > ?1 GROUP BY {side}) WHERE {side} = id"
            );
            self.database.execute_statement(&update, (log_start, sign))?;
        }
        Ok(())
    }
}

/// Decodes columns 1 to 9: user, item, kind, time, quantity, order id, millisecond, update time and source id.
pub fn decode_event(row: &Row<'_>) -> rusqlite::Result<Event> {
    let (user, item, kind) = (row.get(1)?, row.get(2)?, parse_column(row, 3)?);
    let (time, quantity, order) = (row.get(4)?, row.get(5)?, row.get(6)?);
    Ok(Event {
        user,
        item,
        kind,
        time,
        quantity,
        order,
        millisecond: row.get(7)?,
        updated_at: row.get(8)?,
        id: row.get(9)?,
    })
}
