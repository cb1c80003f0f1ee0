//! The `words` and `spellings` tables: the catalogue's FTS5 index, and the dictionary for typo correction. Both are
//! updated in the same transaction as the catalogue, so a new title is searchable at once.
//!
//! An FTS row id is `64 * item + the number of distinct title terms`, so a match gives the title's length without a
//! catalogue lookup. Categories and brands are also indexed as single facet terms, for exact filters.

use foldhash::HashSet;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::database::Database;
use crate::{
    Result,
    id::ItemId,
    text::{Tokenizer, extract_terms, is_correctable, is_one_typo_apart},
};

const ROW_IDS_PER_ITEM: i64 = 64;
const BRAND_FACET: char = 'b';
const CATEGORY_FACET: char = 'c';

/// A searchable field of a catalogue entry.
#[derive(Clone, Copy, PartialEq)]
pub enum SearchField {
    Title,
    /// The brand and the categories.
    Labels,
    Description,
}

impl SearchField {
    /// Prefixes each term with the field's letter, so that each field has separate posting lists. An extra leading
    /// consonant does not affect the Porter stemmer.
    fn prefix_terms(self, terms: &[String]) -> impl Iterator<Item = String> {
        terms.iter().map(move |term| format!("{}{term}", ['t', 'l', 'd'][self as usize]))
    }
}

/// An item that matches a term.
pub struct TermHit {
    pub item: ItemId,
    /// The number of distinct terms in the title, capped at 63.
    pub title_term_count: u32,
}

/// Splits a stored category field into paths at `|`, and each path into normalized levels at `>`.
pub fn parse_categories(field: &str) -> impl Iterator<Item = Vec<String>> {
    let parse_path =
        |path: &str| Vec::from_iter(path.split('>').map(normalize_label).filter(|level| !level.is_empty()));
    field.split('|').map(parse_path).filter(|levels| !levels.is_empty())
}

fn normalize_label(label: &str) -> String {
    label.trim().nfkc().collect::<String>().to_lowercase()
}

/// Builds a facet term. Its prefix differs from every field's, and the stemmer ignores it because it ends in a digit.
fn encode_facet(prefix: char, levels: &[String]) -> String {
    format!("{prefix}{:020}", xxh3_64(levels.join(">").as_bytes()))
}

#[derive(Clone, Copy)]
pub struct WordIndexRepository<'a> {
    database: &'a Database,
}

impl<'a> WordIndexRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Indexes every catalogue entry.
    pub fn index_catalog(&self) -> Result<()> {
        self.reindex_items(self.database.query_column("SELECT item FROM catalog", [])?)
    }

    /// Replaces the index rows of `items` with their current catalogue entries.
    pub fn reindex_items(&self, mut items: Vec<ItemId>) -> Result<()> {
        let database = self.database;
        items.sort_unstable();
        self.delete_index_rows(&items)?;
        let (mut tokenizer, mut spellings) = (Tokenizer::default(), HashSet::default());
        let query = "SELECT ifnull(title, ''), ifnull(brand, ''), ifnull(category, ''), ifnull(description, '')
                     FROM catalog WHERE item = ?";
        for item in items {
            for (title, brand, category, description) in
                database.query_rows::<(String, String, String, String)>(query, [item], |row| row.try_into())?
            {
                let [title, labels, description] = [&title, &format!("{brand} {category}"), &description]
                    .map(|text| extract_terms(&mut tokenizer, text));
                let mut terms = vec![encode_facet(BRAND_FACET, &[normalize_label(&brand)])];
                for levels in parse_categories(&category) {
                    let subpaths = (1..=levels.len()).flat_map(|length| levels.windows(length));
                    terms.extend(subpaths.map(|subpath| encode_facet(CATEGORY_FACET, subpath)));
                }
                terms.extend(SearchField::Title.prefix_terms(&title));
                terms.extend(SearchField::Labels.prefix_terms(&labels));
                terms.extend(SearchField::Description.prefix_terms(&description));
                let title_term_count = (HashSet::from_iter(&title).len() as i64).min(ROW_IDS_PER_ITEM - 1);
                let row = (i64::from(item.0) * ROW_IDS_PER_ITEM + title_term_count, terms.join(" "));
                database.execute_statement("INSERT INTO words (rowid, terms) VALUES (?, ?)", row)?;
                spellings.extend(title.into_iter().chain(labels));
            }
        }
        for word in spellings {
            let row = (&word, String::from_iter(word.chars().rev()));
            database.execute_statement("INSERT OR IGNORE INTO spellings VALUES (?, ?)", row)?;
        }
        Ok(())
    }

    fn delete_index_rows(&self, items: &[ItemId]) -> Result<()> {
        // All reads come first, because a read between two writes makes FTS5 flush each row separately.
        let (query, mut row_ids) = ("SELECT rowid FROM words WHERE rowid >= ?1 AND rowid < ?1 + ?2", Vec::new());
        for first_row_id in items.iter().map(|item| i64::from(item.0) * ROW_IDS_PER_ITEM) {
            row_ids.extend(self.database.query_column::<i64>(query, [first_row_id, ROW_IDS_PER_ITEM])?);
        }
        for row_id in row_ids {
            self.database.execute_statement("DELETE FROM words WHERE rowid = ?", [row_id])?;
        }
        Ok(())
    }

    /// Returns up to `limit` items whose `field` contains any of `terms`, after stemming.
    pub fn find_term_hits(&self, field: SearchField, terms: &[String], limit: u32) -> Result<Vec<TermHit>> {
        self.match_any_term(&Vec::from_iter(field.prefix_terms(terms)), limit)
    }

    /// A category matches any contiguous part of a path: `Food > Tea` is in `food`, in `tea` and in `food > tea`.
    pub fn find_items_in_categories(&self, categories: &[String]) -> Result<Vec<ItemId>> {
        let paths = categories.iter().flat_map(|category| parse_categories(category));
        self.find_items_with_facets(paths.map(|levels| encode_facet(CATEGORY_FACET, &levels)).collect())
    }

    pub fn find_items_of_brands(&self, brands: &[String]) -> Result<Vec<ItemId>> {
        let labels = brands.iter().map(|brand| normalize_label(brand)).filter(|label| !label.is_empty());
        self.find_items_with_facets(labels.map(|label| encode_facet(BRAND_FACET, &[label])).collect())
    }

    fn find_items_with_facets(&self, facets: Vec<String>) -> Result<Vec<ItemId>> {
        Ok(self.match_any_term(&facets, u32::MAX)?.into_iter().map(|hit| hit.item).collect())
    }

    fn match_any_term(&self, terms: &[String], limit: u32) -> Result<Vec<TermHit>> {
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        // Terms contain no quotes, so FTS5 never parses a quoted term as query syntax.
        let expression = format!("\"{}\"", terms.join("\" OR \""));
        self.database.query_rows("SELECT rowid FROM words WHERE words MATCH ? LIMIT ?", (expression, limit), |row| {
            let row_id: i64 = row.get(0)?;
            let item = ItemId((row_id / ROW_IDS_PER_ITEM) as u32);
            Ok(TermHit { item, title_term_count: (row_id % ROW_IDS_PER_ITEM) as u32 })
        })
    }

    /// Returns the title, brand and category words at edit distance 1 from `word`. One edit leaves the first or the
    /// last half of a word intact, so the candidates come from a prefix scan and a reversed-suffix scan.
    pub fn find_typo_corrections(&self, word: &str) -> Result<Vec<String>> {
        if !is_correctable(word) {
            return Ok(Vec::new());
        }
        let char_count = word.chars().count();
        let prefix = String::from_iter(word.chars().take(char_count / 2));
        let reversed_suffix = String::from_iter(word.chars().rev().take((char_count - 1) / 2));
        // 1114111 is U+10FFFF, the highest code point.
        let query = "SELECT word FROM spellings WHERE word >= ?1 AND word < ?1 || char(1114111) AND abs(length(word) - ?3) < 2
            UNION SELECT word FROM spellings WHERE reversed >= ?2 AND reversed < ?2 || char(1114111) AND abs(length(word) - ?3) < 2";
        let mut candidates: Vec<String> =
            self.database.query_column(query, (prefix, reversed_suffix, char_count as i64))?;
        candidates.retain(|candidate| is_one_typo_apart(word, candidate));
        Ok(candidates)
    }
}
