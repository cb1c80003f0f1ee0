//! Maps the user and item names of input rows to internal ids.

use super::declared_users::DeclaredUsers;
use crate::{
    Result,
    id::{ItemId, UserId},
    store::{GUEST_ORDER_PREFIX, IdAllocator},
};

/// Reviews and events share one id space, so the transaction lends this to both writers.
pub struct NameResolver<'a> {
    pub users: IdAllocator<'a, UserId>,
    pub items: IdAllocator<'a, ItemId>,
    pub declared: DeclaredUsers,
}

impl NameResolver<'_> {
    /// Iterates over the users of the input that are declared neither as guests nor as people.
    pub fn iter_undeclared_users(&self) -> impl Iterator<Item = (&str, UserId)> {
        self.users
            .iter_cached()
            .filter(|(name, _)| !name.starts_with(GUEST_ORDER_PREFIX) && !self.declared.is_declared(name))
    }

    /// Returns the ids of a row's user (`None` for a guest) and item, allocating those that are new.
    pub fn resolve_pair(&mut self, user: Option<&str>, item: &str) -> Result<(Option<UserId>, ItemId)> {
        let user = user.map(|name| self.users.get_or_allocate(name)).transpose()?;
        Ok((user, self.items.get_or_allocate(item)?))
    }
}
