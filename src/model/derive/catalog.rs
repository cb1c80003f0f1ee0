//! Builds the tables that derive from the catalogue: prices, description flags, new-item cohorts, and pairs of items
//! with similar titles or categories.
//!
//! Every `catalog` parameter is the whole catalogue, sorted by item.

use foldhash::HashMap;

use crate::{
    id::{Id, ItemId},
    interactions::CatalogItem,
    math::RaggedArray,
    model::{tables::PRICES, trained::Model},
    rank::{
        Pair, keep_strongest_pairs,
        signals::{CATALOG_PAIRS, CATEGORY_COSINE, NEW_ITEM_COHORT_SIZES, TITLE_COSINE},
        tables::UNDESCRIBED_ITEMS,
    },
    table::RowSet,
};

const MAX_PAIRS_PER_ITEM: usize = 48;
/// A term with a longer posting list generates no candidates. It still counts in the cosine of other terms' candidates.
const MAX_POSTINGS: usize = 400;
/// The weight of categories relative to titles when candidates are selected.
const CATEGORY_WEIGHT: f32 = 0.5;

/// Rewrites all prices, and the description flags and pairs of `updated_items`.
pub fn build_catalog_tables(model: &mut Model, catalog: &[CatalogItem], updated_items: &RowSet<ItemId>) {
    let mut prices = vec![0.0; catalog.last().map_or(0, |last| last.item.index() + 1)];
    for entry in catalog {
        prices[entry.item.index()] = entry.price.map_or(0.0, |price| price.copysign(-1.0));
    }
    model.tables_mut().replace_column(&PRICES, prices);
    let is_undescribed = updated_items.map_to_column(|item| {
        find_entry_index(catalog, item).is_some_and(|index| !catalog[index].has_description).into()
    });
    model.tables_mut().put_column(&UNDESCRIBED_ITEMS, updated_items, is_undescribed);
    if model.meta.ranking.uses_pair_table(&CATALOG_PAIRS) {
        build_catalog_pairs(model, catalog, updated_items);
    }
}

/// Rebuilds the pairs of `updated_items`, and of the items that are or were paired with them.
fn build_catalog_pairs(model: &mut Model, catalog: &[CatalogItem], updated_items: &RowSet<ItemId>) {
    let similarity = CatalogSimilarity::new(catalog);
    let old_pairs = model.tables().view(&CATALOG_PAIRS);
    let new_pairs = updated_items.map_to_lists(|_, item| similarity.find_pairs(item));
    let paired_items =
        updated_items.iter().flat_map(|item| old_pairs.row(item)).chain(&new_pairs.values).map(|pair| pair.item);
    let neighbors = RowSet::from_unsorted(paired_items.filter(|&item| updated_items.index_of(item).is_none()));
    let tables = model.tables_mut();
    tables.put_lists(&CATALOG_PAIRS, updated_items, new_pairs);
    tables.put_lists(&CATALOG_PAIRS, &neighbors, neighbors.map_to_lists(|_, item| similarity.find_pairs(item)));
}

/// For each of `items`, counts the catalogue entries without a history that were added in the same load or a later one.
pub fn build_new_item_cohorts(model: &mut Model, catalog: &[CatalogItem], items: &RowSet<ItemId>) {
    let histories = model.histories();
    let new_entries = catalog.iter().filter(|entry| !histories.has_item_history(entry.item));
    let mut load_numbers: Vec<i64> = new_entries.map(|entry| entry.load_number).collect();
    load_numbers.sort_unstable();
    let cohort_sizes = items.map_to_column(|item| {
        find_entry_index(catalog, item).map_or(0.0, |index| {
            (load_numbers.len() - load_numbers.partition_point(|&number| number < catalog[index].load_number)) as f32
        })
    });
    model.tables_mut().put_column(&NEW_ITEM_COHORT_SIZES, items, cohort_sizes);
}

fn find_entry_index(catalog: &[CatalogItem], item: ItemId) -> Option<usize> {
    catalog.binary_search_by_key(&item, |entry| entry.item).ok()
}

/// Finds the catalogue entries with the most similar title and categories.
struct CatalogSimilarity<'a> {
    catalog: &'a [CatalogItem],
    titles: TfIdfIndex,
    categories: TfIdfIndex,
}

impl<'a> CatalogSimilarity<'a> {
    fn new(catalog: &'a [CatalogItem]) -> Self {
        Self {
            catalog,
            titles: TfIdfIndex::new(catalog.iter().map(|entry| &entry.title_hashes[..])),
            categories: TfIdfIndex::new(catalog.iter().map(|entry| &entry.category_hashes[..])),
        }
    }

    /// The measures of each pair are the squared cosines of the titles and of the categories.
    fn find_pairs(&self, item: ItemId) -> Vec<Pair> {
        let Some(entry_index) = find_entry_index(self.catalog, item) else { return Vec::new() };
        let mut scores = HashMap::<u32, f32>::default();
        for (field, field_weight) in [(&self.titles, 1.0), (&self.categories, CATEGORY_WEIGHT)] {
            for &(term, term_weight) in field.vectors.get(entry_index) {
                let postings = field.postings.get(term as usize);
                for &(candidate, candidate_weight) in postings.iter().filter(|_| postings.len() <= MAX_POSTINGS) {
                    *scores.entry(candidate).or_default() += field_weight * term_weight * candidate_weight;
                }
            }
        }
        scores.remove(&(entry_index as u32));
        // During selection, `Pair::item` holds an index into `catalog` rather than an item id.
        let candidates =
            scores.into_iter().map(|(index, score)| Pair { item: ItemId(index), measures: [score, 0.0, 0.0] });
        let score_exactly = |Pair { item: ItemId(index), .. }| {
            let mut pair = Pair { item: self.catalog[index as usize].item, measures: Default::default() };
            for (measure, field) in [(TITLE_COSINE, &self.titles), (CATEGORY_COSINE, &self.categories)] {
                pair.measures[measure] = field.compute_cosine(entry_index, index as usize).powi(2);
            }
            pair
        };
        keep_strongest_pairs(candidates.collect(), MAX_PAIRS_PER_ITEM).into_iter().map(score_exactly).collect()
    }
}

/// One field of every catalogue entry, as unit-norm TF-IDF vectors with an inverted index.
struct TfIdfIndex {
    /// For each entry, its (term id, weight) pairs, sorted by term id.
    vectors: RaggedArray<(u32, f32)>,
    /// For each term id, its (entry index, weight) pairs.
    postings: RaggedArray<(u32, f32)>,
}

impl TfIdfIndex {
    /// Each of `documents` holds the hashes of its distinct terms.
    fn new<'a>(documents: impl ExactSizeIterator<Item = &'a [u64]> + Clone) -> Self {
        let document_count = documents.len() as f32;
        // Maps a term's hash to its id and document frequency.
        let mut terms = HashMap::<u64, (u32, f32)>::default();
        for &hash in documents.clone().flatten() {
            let next_id = terms.len() as u32;
            terms.entry(hash).or_insert((next_id, 0.0)).1 += 1.0;
        }
        let build_vector = |hashes: &[u64]| {
            let weigh_term = |&(term, frequency): &(u32, f32)| (term, ((1.0 + document_count) / frequency).ln());
            let mut vector: Vec<(u32, f32)> = hashes.iter().map(|hash| weigh_term(&terms[hash])).collect();
            let norm = vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
            vector.iter_mut().for_each(|(_, weight)| *weight /= norm);
            vector.sort_unstable_by_key(|&(term, _)| term);
            vector
        };
        let vectors: RaggedArray<(u32, f32)> = documents.map(build_vector).collect();
        let postings = (0..)
            .zip(vectors.iter())
            .flat_map(|(index, vector)| vector.iter().map(move |&(term, weight)| (term, (index, weight))));
        Self { postings: RaggedArray::from_pairs(terms.len(), postings), vectors }
    }

    fn compute_cosine(&self, left_index: usize, right_index: usize) -> f32 {
        let right = self.vectors.get(right_index);
        let products = self.vectors.get(left_index).iter().filter_map(|&(term, weight)| {
            Some(weight * right[right.binary_search_by_key(&term, |&(term, _)| term).ok()?].1)
        });
        products.sum()
    }
}
