//! Greedy re-ranking for `per_category`, which caps the number of items from one category in a list.

use foldhash::{HashMap, HashSet};

use super::{item_filter::ItemFilter, options::ListOptions};
use crate::{
    Result,
    id::ItemId,
    rank::{ItemIndex, Query, Scored, Selection, VariantPolicy, find_top_k},
    store::{CatalogRepository, Database, parse_categories},
};

/// Each round retrieves this many candidates for each row of the list.
const OVERFETCH_FACTOR: usize = 8;

pub struct CategoryCap<'a> {
    max_per_category: usize,
    list_length: usize,
    variants: VariantPolicy,
    categories: CategoryCache<'a>,
}

impl<'a> CategoryCap<'a> {
    /// Returns `None` if `per_category` is not set.
    pub fn from_options(database: &'a Database, options: &ListOptions) -> Option<Self> {
        Some(Self {
            max_per_category: options.per_category?,
            list_length: options.get_last_rank(),
            variants: options.get_variant_policy(),
            categories: CategoryCache::new(database),
        })
    }

    /// The number of candidates in one round.
    pub fn get_candidate_count(&self) -> usize {
        self.list_length.saturating_mul(OVERFETCH_FACTOR)
    }

    /// Selects `candidates` in order, skipping an item if one of its categories is full. `candidates` are the top
    /// [`Self::get_candidate_count`] results of `build_query`; if they do not fill the list, more come from `index`.
    pub fn select_items(
        &mut self,
        mut candidates: Vec<Scored<ItemId>>,
        index: &ItemIndex<'_>,
        filter: &ItemFilter,
        build_query: impl Fn() -> Query,
    ) -> Result<Vec<Scored<ItemId>>> {
        let (max_per_category, candidate_count) = (self.max_per_category, self.get_candidate_count());
        let (mut list, mut category_counts) = (Vec::<Scored<ItemId>>::new(), HashMap::<u32, usize>::default());
        let is_under_cap = |counts: &HashMap<u32, usize>, categories: &[u32]| {
            categories.iter().all(|category| counts.get(category).is_none_or(|&count| count < max_per_category))
        };
        loop {
            for &candidate in &candidates {
                self.categories.load_item(candidate.id)?;
                let categories = self.categories.get_categories(candidate.id);
                if list.len() < self.list_length && is_under_cap(&category_counts, categories) {
                    categories.iter().for_each(|&category| *category_counts.entry(category).or_default() += 1);
                    list.push(candidate);
                }
            }
            if list.len() == self.list_length || candidates.len() < candidate_count {
                return Ok(list);
            }
            // Later rounds exclude the full categories, so each adds at least one item.
            let mut query = build_query();
            match &query.candidates {
                Some(items) => items.iter().try_for_each(|&item| self.categories.load_item(item))?,
                None => self.categories.load_all_items()?,
            }
            query.excluded_products.extend(list.iter().map(|selected| index.get_product(selected.id)));
            let selected_items = HashSet::from_iter(list.iter().map(|selected| selected.id));
            let item_categories = &self.categories.categories_by_item;
            let is_allowed = |item| {
                filter.is_allowed(item)
                    && !selected_items.contains(&item)
                    && item_categories.get(&item).is_none_or(|categories| is_under_cap(&category_counts, categories))
            };
            let selection = Selection { count: candidate_count, is_allowed: &is_allowed, variants: self.variants };
            candidates = find_top_k(index, &[query], Query::clone, selection).concat();
        }
    }
}

/// The categories of items as interned ids, loaded from the catalogue on demand.
struct CategoryCache<'a> {
    catalog: CatalogRepository<'a>,
    ids_by_path: HashMap<Vec<String>, u32>,
    categories_by_item: HashMap<ItemId, Vec<u32>>,
    is_fully_loaded: bool,
}

impl<'a> CategoryCache<'a> {
    fn new(database: &'a Database) -> Self {
        Self {
            catalog: CatalogRepository::new(database),
            ids_by_path: HashMap::default(),
            categories_by_item: HashMap::default(),
            is_fully_loaded: false,
        }
    }

    fn load_item(&mut self, item: ItemId) -> Result<()> {
        if !self.is_fully_loaded && !self.categories_by_item.contains_key(&item) {
            self.insert_item(item, &self.catalog.read_category(item)?);
        }
        Ok(())
    }

    fn load_all_items(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_fully_loaded, true) {
            for (item, category_field) in self.catalog.list_categories()? {
                self.insert_item(item, &category_field);
            }
        }
        Ok(())
    }

    fn insert_item(&mut self, item: ItemId, category_field: &str) {
        let intern_path = |path| {
            let next_id = self.ids_by_path.len() as u32;
            *self.ids_by_path.entry(path).or_insert(next_id)
        };
        let category_ids: HashSet<u32> = parse_categories(category_field).map(intern_path).collect();
        self.categories_by_item.insert(item, category_ids.into_iter().collect());
    }

    /// Empty for an item that has no category or has not been loaded.
    fn get_categories(&self, item: ItemId) -> &[u32] {
        self.categories_by_item.get(&item).map_or(&[], Vec::as_slice)
    }
}
