//! Resolves the external ids of a request to the internal ids that the model knows.

use super::answer::Notice;
use crate::{
    Error, Result,
    id::{ItemId, UserId},
    store::{NameRepository, Snapshot},
};

/// Returns `None` unless the model has a history for the user.
pub fn find_known_user(snapshot: &Snapshot<'_>, name: &str) -> Result<Option<UserId>> {
    let user = NameRepository::new(&snapshot.database).find_id(name)?;
    Ok(user.filter(|&user| snapshot.model().histories().has_user_history(user)))
}

/// Fails with [`Error::Unknown`] unless the model has an interaction, a title or a description for the item.
pub fn require_known_item(snapshot: &Snapshot<'_>, name: &str) -> Result<ItemId> {
    let item = NameRepository::new(&snapshot.database).find_id(name)?;
    item.filter(|&item| snapshot.model().signal_context().is_known_item(item))
        .ok_or_else(|| Error::Unknown { kind: "item", id: name.to_owned() })
}

/// The items of a request's `liked` or `item` list.
pub struct Cart {
    /// The known items, sorted by id, with no duplicates.
    pub items: Vec<ItemId>,
    /// One [`Error::Unknown`] for each other name, in order.
    unknown_errors: Vec<Error>,
}

impl Cart {
    pub fn from_names(snapshot: &Snapshot<'_>, names: &[String]) -> Result<Self> {
        let (mut items, mut unknown_errors) = (Vec::new(), Vec::new());
        for name in names {
            match require_known_item(snapshot, name) {
                Err(error @ Error::Unknown { .. }) => unknown_errors.push(error),
                item => items.push(item?),
            }
        }
        items.sort_unstable();
        items.dedup();
        Ok(Self { items, unknown_errors })
    }

    /// Fails with the first unknown item if there is one, and no item is known.
    pub fn reject_if_all_unknown(mut self) -> Result<Self> {
        if self.items.is_empty() && !self.unknown_errors.is_empty() {
            return Err(self.unknown_errors.swap_remove(0));
        }
        Ok(self)
    }

    pub fn get_notice(&self) -> Option<Notice> {
        (!self.unknown_errors.is_empty()).then_some(Notice::UnknownItems(self.unknown_errors.len()))
    }
}
