//! User ids that are declared to be guest placeholders (`--guest`) or individual people (`--person`).

use foldhash::HashMap;

use crate::{
    Invalid, Result,
    input::{Field, ids::fold_email, rules},
    store::Database,
};

#[derive(Clone, Copy, PartialEq)]
enum UserKind {
    Guest,
    Person,
}

/// The `declared_users` table, with the declarations of this ingest applied.
pub struct DeclaredUsers {
    kinds: HashMap<String, UserKind>,
    /// The declarations of this ingest that differ from the stored ones.
    new_declarations: Vec<(String, UserKind)>,
}

impl DeclaredUsers {
    /// A name in both `guests` and `people` is a guest.
    pub fn new(database: &Database, guests: &[String], people: &[String]) -> Result<Self> {
        let decode_kind = |is_guest| if is_guest { UserKind::Guest } else { UserKind::Person };
        let query = "SELECT name, is_guest FROM declared_users ORDER BY id";
        let stored = database.query_rows(query, [], |row| Ok((row.get(0)?, decode_kind(row.get(1)?))))?;
        let mut declared = Self { kinds: stored.into_iter().collect(), new_declarations: Vec::new() };
        let people = people.iter().map(|name| (name, UserKind::Person));
        let guests = guests.iter().map(|name| (name, UserKind::Guest));
        for (number, (name, kind)) in (1..).zip(people.chain(guests)) {
            let name = rules::validate_id(Field::User, name).map_err(|fault| Invalid::Row { number, fault })?;
            let name = fold_email(&name).into_owned();
            if declared.kinds.insert(name.clone(), kind) != Some(kind) {
                declared.new_declarations.push((name, kind));
            }
        }
        Ok(declared)
    }

    pub fn is_guest(&self, user: &str) -> bool {
        !self.kinds.is_empty() && self.kinds.get(&*fold_email(user)) == Some(&UserKind::Guest)
    }

    pub fn is_declared(&self, user: &str) -> bool {
        self.kinds.contains_key(&*fold_email(user))
    }

    /// Whether this ingest declares `user` to be a guest placeholder.
    pub fn is_new_guest(&self, user: Option<&str>) -> bool {
        user.is_some_and(|user| self.iter_new_guests().any(|name| *name == fold_email(user)))
    }

    /// Returns `user`, or `None` if it is a guest placeholder.
    pub fn exclude_guest<'n>(&self, user: Option<&'n str>) -> Option<&'n str> {
        user.filter(|user| !self.is_guest(user))
    }

    pub fn iter_new_guests(&self) -> impl Iterator<Item = &String> {
        self.new_declarations.iter().filter(|(_, kind)| *kind == UserKind::Guest).map(|(name, _)| name)
    }

    /// Undoing `load_id` deletes the saved rows. With `None` they are permanent.
    pub fn save_declarations(&self, database: &Database, load_id: Option<i64>) -> Result<()> {
        let insert = "INSERT INTO declared_users VALUES (NULL, ?, ?, ?)";
        for (name, kind) in &self.new_declarations {
            database.execute_statement(insert, (load_id, name, *kind == UserKind::Guest))?;
        }
        Ok(())
    }
}
