//! The mapping from the external names of users and items to their integer ids.

use std::borrow::Cow;

use foldhash::HashMap;
use rusqlite::{ToSql, types::FromSql};

use super::{database::Database, state::StateRepository};
use crate::{
    Result,
    id::{Id, ItemId, LastIds, UserId},
    input::ids,
};

/// An id type whose table maps names to ids.
pub trait NamedId: Id + ToSql + FromSql {
    const SELECT_ID: &'static str;
    const TABLE: &'static str;
    /// Takes the id, the name and its canonical spelling.
    const INSERT_NAME: &'static str;
    const UPDATE_LAST_ID: &'static str;

    fn from_last_ids(ids: LastIds) -> Self;

    /// Returns the spelling that all equivalent spellings of a normalized name share.
    fn canonicalize_name(name: &str) -> Cow<'_, str>;
}

impl NamedId for UserId {
    const SELECT_ID: &'static str = "SELECT id FROM users WHERE name = ?";
    const TABLE: &'static str = "users";
    const INSERT_NAME: &'static str = "INSERT INTO users (id, name, canonical_name) VALUES (?1, ?2, nullif(?3, ?2))";
    const UPDATE_LAST_ID: &'static str = "UPDATE state SET last_user = ?";

    fn from_last_ids(ids: LastIds) -> Self {
        ids.user
    }

    fn canonicalize_name(name: &str) -> Cow<'_, str> {
        ids::fold_email(name)
    }
}

impl NamedId for ItemId {
    const SELECT_ID: &'static str = "SELECT id FROM items WHERE name = ?";
    const TABLE: &'static str = "items";
    const INSERT_NAME: &'static str = "INSERT INTO items (id, name, canonical_name) VALUES (?1, ?2, nullif(?3, ?2))";
    const UPDATE_LAST_ID: &'static str = "UPDATE state SET last_item = ?";

    fn from_last_ids(ids: LastIds) -> Self {
        ids.item
    }

    fn canonicalize_name(name: &str) -> Cow<'_, str> {
        name.into()
    }
}

/// Looks up ids by name in `users` and `items`.
#[derive(Clone, Copy)]
pub struct NameRepository<'a> {
    database: &'a Database,
}

impl<'a> NameRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Tries `name` verbatim, then canonical, then in its other stored spellings. An e-mail address keeps its first
    /// letter case, and a store migrated from format 1 may hold ` 7` or `7.0`, even alongside `7`.
    pub fn find_id<K: NamedId>(&self, name: &str) -> Result<Option<K>> {
        if let Some(id) = self.database.query_value(K::SELECT_ID, [name])? {
            return Ok(Some(id));
        }
        let normalized = ids::normalize_id(name);
        let canonical = K::canonicalize_name(&normalized);
        if canonical != name {
            return self.find_id(&canonical);
        }
        Ok(self.find_other_spellings(name)?.pop().map(|(id, _)| id))
    }

    pub fn find_optional_id<K: NamedId>(&self, name: Option<&str>) -> Result<Option<K>> {
        name.map_or(Ok(None), |name| self.find_id(name))
    }

    /// Skips the `names` that have no id.
    pub fn find_ids<'n, K: NamedId, C: FromIterator<K>>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
    ) -> Result<C> {
        names.into_iter().filter_map(|name| self.find_id(name).transpose()).collect()
    }

    /// Returns the rows that are stored under another spelling of `canonical`, such as `7.0` for `7`.
    pub fn find_other_spellings<K: NamedId>(&self, canonical: &str) -> Result<Vec<(K, String)>> {
        if !ids::is_numeric_id(canonical) && !canonical.contains('@') {
            return Ok(Vec::new());
        }
        let query = format!("SELECT id, name FROM {} WHERE canonical_name = ? ORDER BY name", K::TABLE);
        self.database.query_rows(&query, [canonical], |row| row.try_into())
    }
}

/// Whether an operation writes to the database.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum WriteMode {
    #[default]
    Persist,
    DryRun,
}

/// Allocates user ids or item ids within one transaction, and caches lookups.
pub struct IdAllocator<'a, K> {
    database: &'a Database,
    mode: WriteMode,
    /// False if the table was empty at the start, so that a cache miss needs no query.
    has_stored_names: bool,
    cache: HashMap<Box<str>, K>,
    first_new_id: u32,
    last_id: u32,
}

impl<'a, K: NamedId> IdAllocator<'a, K> {
    pub fn new(database: &'a Database, mode: WriteMode) -> Result<Self> {
        let state = StateRepository::new(database);
        let last_id = K::from_last_ids(state.read_state()?.last_ids).number();
        let has_stored_names = K::from_last_ids(state.read_max_ids()?).number() > 0;
        Ok(Self { database, mode, has_stored_names, cache: HashMap::default(), first_new_id: last_id + 1, last_id })
    }

    pub fn get_or_allocate(&mut self, name: &str) -> Result<K> {
        if let Some(id) = self.find_id(name)? {
            return Ok(id);
        }
        self.last_id += 1;
        let canonical = K::canonicalize_name(name);
        if self.mode == WriteMode::Persist {
            self.database.execute_statement(K::INSERT_NAME, (self.last_id, name, &*canonical))?;
        }
        self.cache.insert(canonical.into(), K::new(self.last_id));
        Ok(K::new(self.last_id))
    }

    pub fn find_id(&mut self, name: &str) -> Result<Option<K>> {
        let name = &*K::canonicalize_name(name);
        if let Some(&id) = self.cache.get(name) {
            return Ok(Some(id));
        }
        let stored_id = if self.has_stored_names { NameRepository::new(self.database).find_id(name)? } else { None };
        self.cache.extend(stored_id.map(|id| (name.into(), id)));
        Ok(stored_id)
    }

    /// Iterates over the names that were allocated or looked up successfully.
    pub fn iter_cached(&self) -> impl Iterator<Item = (&str, K)> {
        self.cache.iter().map(|(name, &id)| (&**name, id))
    }

    pub fn count_allocated(&self) -> u32 {
        self.last_id + 1 - self.first_new_id
    }

    /// Writes the id counter back to `state`. Call it before the transaction commits.
    pub fn save_last_id(self) -> Result<()> {
        self.database.execute_statement(K::UPDATE_LAST_ID, [self.last_id])?;
        Ok(())
    }
}
