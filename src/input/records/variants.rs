//! Groups catalogue rows into products, and fills each variant's missing fields from its product's row.

use foldhash::HashMap;

use super::{dump::DumpReader, rules::normalize_source_id};
use crate::{
    CatalogEntry,
    input::{
        Field,
        mapping::aliases::{HANDLES, PARENT_IDS},
        text::contains_word,
    },
};

#[derive(Default)]
pub struct VariantGrouper {
    /// Whether the last row, or an earlier row with the same handle, is marked as unpublished.
    pub is_unpublished: bool,
    /// The current handle and its first row.
    current_product: Option<(String, CatalogEntry)>,
    /// The group, category and brand of each parentless row, keyed by every id that a variant may reference it by.
    parents: HashMap<String, [Option<String>; 3]>,
}

impl VariantGrouper {
    pub fn group_entry(&mut self, dump: &DumpReader, entry: CatalogEntry) -> CatalogEntry {
        let handle = find_secondary_id(dump, HANDLES);
        self.is_unpublished &=
            self.current_product.as_ref().is_some_and(|(current_handle, _)| Some(current_handle) == handle.as_ref());
        self.is_unpublished |= dump.is_unpublished();
        match handle {
            _ if contains_word(PARENT_IDS, dump.get_column_name(Field::Group)) => self.group_by_parent(dump, entry),
            Some(handle) => self.group_by_handle(dump, handle, entry),
            None => entry,
        }
    }

    /// In Shopify's export, consecutive rows with one handle are a product, and the first row has the shared fields.
    fn group_by_handle(&mut self, dump: &DumpReader, handle: String, mut entry: CatalogEntry) -> CatalogEntry {
        let has_variant_ids = !contains_word(HANDLES, dump.get_column_name(Field::Item));
        if has_variant_ids && !dump.has_column(Field::Group) && !dump.is_overridden(Field::Group) {
            entry.group = Some(handle.clone());
        }
        let Some((_, first_entry)) =
            self.current_product.as_ref().filter(|(current_handle, _)| *current_handle == handle)
        else {
            self.current_product = Some((handle, entry.clone()));
            return entry;
        };
        let first_entry = first_entry.clone();
        CatalogEntry {
            title: entry.title.or(first_entry.title),
            category: entry.category.or(first_entry.category),
            description: entry.description.or(first_entry.description),
            brand: entry.brand.or(first_entry.brand),
            price: if has_variant_ids { entry.price } else { first_entry.price.or(entry.price) },
            ..entry
        }
    }

    /// A parent joins the group of its variants. WooCommerce references it by SKU or, if it has none, as `id:20`.
    fn group_by_parent(&mut self, dump: &DumpReader, entry: CatalogEntry) -> CatalogEntry {
        if let Some(parent) = &entry.group {
            let [group, category, brand] = self.parents.get(parent).cloned().unwrap_or_default();
            let (category, brand) = (entry.category.or(category), entry.brand.or(brand));
            return CatalogEntry { group: group.or(entry.group), category, brand, ..entry };
        }
        let (id, sku) =
            (find_secondary_id(dump, "id postid productid itemid"), find_secondary_id(dump, "sku productsku"));
        let (item, prefixed_id) = (dump.parse_source_id(Field::Item), id.as_ref().map(|id| format!("id:{id}")));
        let parent_keys = match dump.get_column_name(Field::Group) {
            "parentid" | "postparent" => [id, item, None, None],
            "parentsku" => [sku, item, None, None],
            _ if dump.normalized_names.iter().any(|name| name == "postid") => [sku, prefixed_id, id, item],
            _ => [item, id, sku, None],
        };
        let group = parent_keys.iter().flatten().next().cloned();
        for key in parent_keys.into_iter().flatten() {
            self.parents.entry(key).or_insert_with(|| [group.clone(), entry.category.clone(), entry.brand.clone()]);
        }
        CatalogEntry { group, ..entry }
    }
}

/// Returns the row's id from the first secondary item column whose name is in the space-separated `names`.
fn find_secondary_id(dump: &DumpReader, names: &str) -> Option<String> {
    dump.iter_secondary_cells(Field::Item)
        .find(|(name, _)| contains_word(names, name))
        .and_then(|(_, id)| normalize_source_id(id))
}
