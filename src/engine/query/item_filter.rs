//! The set of items that a request's filters allow, for every user of the request.

use super::options::ListOptions;
use crate::{
    Invalid, Result,
    id::{Id, ItemId},
    rank::ItemIndex,
    store::{Database, ItemRepository, NameRepository, Snapshot, StateRepository, WordIndexRepository},
};

/// A filter is selective if it allows at most 1 item in this many...
const SELECTIVE_FILTER_DIVISOR: usize = 8;
/// ...or at most this many items.
const SELECTIVE_FILTER_ITEM_COUNT: usize = 1000;

pub struct ItemFilter {
    /// Indexed by item id. A higher id is newer than the snapshot, and is not allowed.
    allowed_mask: Vec<bool>,
    /// Whether `only`, `category`, `brand` or a price bound is set.
    has_allowlist: bool,
    /// The fields of [`ListOptions`] that are set but match no item in the store.
    pub unmatched_fields: Vec<&'static str>,
}

impl ItemFilter {
    pub fn new(snapshot: &Snapshot<'_>, options: &ListOptions) -> Result<Self> {
        let ListOptions { only, exclude, category, brand, min_price, max_price, .. } = options;
        let price_range = min_price.unwrap_or(f64::NEG_INFINITY)..=max_price.unwrap_or(f64::INFINITY);
        if price_range.is_empty() {
            return Err(Invalid::Request("min_price must not exceed max_price, and neither may be NaN").into());
        }
        let database: &Database = &snapshot.database;
        let (names, word_index) = (NameRepository::new(database), WordIndexRepository::new(database));
        let id_count = StateRepository::new(database).read_state()?.last_ids.item.index() + 1;
        let mut filter =
            Self { allowed_mask: vec![true; id_count], has_allowlist: false, unmatched_fields: Vec::new() };

        if let Some(only) = only {
            filter.intersect_with(names.find_ids(only)?);
            filter.unmatched_fields.extend(are_all_unknown(database, only)?.then_some("only"));
        }
        let excluded_names = exclude.iter().map(|(_, item)| item);
        filter.unmatched_fields.extend(are_all_unknown(database, excluded_names)?.then_some("exclude"));
        if !category.is_empty() {
            filter.apply_attribute_filter("category", word_index.find_items_in_categories(category)?);
        }
        if !brand.is_empty() {
            filter.apply_attribute_filter("brand", word_index.find_items_of_brands(brand)?);
        }
        if min_price.is_some() || max_price.is_some() {
            let field = if max_price.is_some() { "max_price" } else { "min_price" };
            filter.apply_attribute_filter(field, snapshot.model().find_items_in_price_range(&price_range));
        }
        let excluded_for_all_users = exclude.iter().filter(|(user, _)| user.is_none()).map(|(_, item)| item);
        filter.exclude_items(names.find_ids(excluded_for_all_users)?);
        filter.exclude_items(ItemRepository::new(database).list_excluded_items(snapshot.watermark())?);
        Ok(filter)
    }

    #[inline(always)]
    pub fn is_allowed(&self, item: ItemId) -> bool {
        self.allowed_mask.get(item.index()) == Some(&true)
    }

    pub fn iter_allowed_items(&self) -> impl Iterator<Item = ItemId> + Clone {
        (0..self.allowed_mask.len() as u32).map(ItemId).filter(|&item| self.is_allowed(item))
    }

    /// Restricts `index` to the allowed items if the filter is selective. A scan of the full index would otherwise
    /// find too few of them to raise its pruning threshold.
    pub fn restrict_index_if_selective(&self, index: &mut ItemIndex<'_>) {
        let max_item_count = (self.allowed_mask.len() / SELECTIVE_FILTER_DIVISOR).max(SELECTIVE_FILTER_ITEM_COUNT);
        if self.has_allowlist && self.iter_allowed_items().count() <= max_item_count {
            index.restrict_to(self.iter_allowed_items());
        }
    }

    fn apply_attribute_filter(&mut self, field: &'static str, matching_items: Vec<ItemId>) {
        self.unmatched_fields.extend(matching_items.is_empty().then_some(field));
        self.intersect_with(matching_items);
    }

    fn intersect_with(&mut self, items: Vec<ItemId>) {
        let mut intersection = vec![false; self.allowed_mask.len()];
        for item in items.into_iter().filter(|&item| self.is_allowed(item)) {
            intersection[item.index()] = true;
        }
        (self.allowed_mask, self.has_allowlist) = (intersection, true);
    }

    fn exclude_items(&mut self, items: Vec<ItemId>) {
        for item in items {
            if let Some(is_allowed) = self.allowed_mask.get_mut(item.index()) {
                *is_allowed = false;
            }
        }
    }
}

/// Whether `names` is not empty and has no item of the store.
fn are_all_unknown<'n>(database: &Database, names: impl IntoIterator<Item = &'n String>) -> Result<bool> {
    let mut has_names = false;
    for name in names {
        if ItemRepository::new(database).has_item(name)? {
            return Ok(false);
        }
        has_names = true;
    }
    Ok(has_names)
}
