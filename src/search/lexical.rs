//! Lexical matching: scores items by the query terms in their catalogue entries, weighted by field and by inverse
//! document frequency (IDF), with typo correction and a bonus for a match of the whole title.

use foldhash::{HashMap, HashSet};

use super::word_counts::WordCounts;
use crate::{
    Result,
    id::ItemId,
    rank::{Scored, TopK},
    store::{CatalogRepository, Database, ItemRepository, SearchField, TermHit, WordIndexRepository},
    text::{Tokenizer, extract_terms, is_one_typo_apart, normalize_title},
};

/// Further distinct terms of a query are ignored.
const MAX_QUERY_TERMS: usize = 40;

const TITLE_WEIGHT: f32 = 1.0;
/// For the brand and the categories.
const LABELS_WEIGHT: f32 = 0.8;
const DESCRIPTION_WEIGHT: f32 = 0.5;
/// A term that is in this many descriptions or more is left to topic matching.
const DESCRIPTION_HIT_LIMIT: u32 = 2000;

/// The weight factor for a typo correction of a term that is not in use.
const CORRECTION_WEIGHT: f32 = 0.9;
/// The same for a term that is in use, and so is probably intended.
const UNLIKELY_CORRECTION_WEIGHT: f32 = 0.4;
/// A term is in use if it is in a title or a label, in this many descriptions, or common in the training text.
const MIN_DESCRIPTIONS_FOR_USE: usize = 3;
/// A term that is in this many titles is never corrected.
const MIN_TITLES_TO_SKIP_CORRECTION: usize = 20;

/// A sufficient match has this share of the query's summed IDF...
const MIN_MATCHED_IDF_SHARE: f32 = 0.62;
/// ...and this score, which an item just reaches if only its description has every term.
const MIN_SUFFICIENT_SCORE: f32 = 0.14;

/// The number of items, by title overlap, whose whole titles are compared with the query.
const MAX_TITLE_COMPARISONS: usize = 32;
/// A title with one typo still has this much overlap.
const MIN_TITLE_OVERLAP: f32 = 0.33;
/// Bonuses for a title that equals the query: ignoring case, after [`normalize_title`], and with one typo.
const EXACT_TITLE_BONUS: f32 = 2.0;
const NORMALIZED_TITLE_BONUS: f32 = 1.8;
const TYPO_TITLE_BONUS: f32 = 0.9;

pub struct LexicalMatches {
    /// The allowed items that have any query term.
    pub by_item: HashMap<ItemId, LexicalMatch>,
    /// Whether any item, allowed or not, has a query term.
    pub has_known_term: bool,
}

#[derive(Clone, Copy)]
pub struct LexicalMatch {
    /// Up to 1 for the terms, plus a whole-title bonus of up to 2.
    pub score: f32,
    /// Whether the item is a result even with no topic match.
    pub is_sufficient: bool,
    /// The terms that the query and the title share, as a fraction of the longer of the two.
    title_overlap: f32,
}

/// An occurrence of one query term in one item's entry.
struct Posting {
    item: ItemId,
    /// The field's weight, times the correction weight if the term was corrected.
    weight: f32,
    /// The number of terms in the title, if the occurrence is in the title.
    title_term_count: Option<u32>,
}

/// One item's sums over the query terms that it has.
#[derive(Default)]
struct TermAccumulator {
    /// The sum of IDF. Only a corrected term in the title is discounted.
    matched_idf: f32,
    /// The sum of IDF times [`Posting::weight`].
    weighted_idf: f32,
    title_hit_count: u32,
    title_term_count: u32,
}

impl TermAccumulator {
    fn add_posting(&mut self, &Posting { weight, title_term_count, .. }: &Posting, idf: f32) {
        self.matched_idf += idf * if title_term_count.is_some() { weight } else { 1.0 };
        self.weighted_idf += idf * weight;
        self.title_hit_count += u32::from(title_term_count.is_some());
        self.title_term_count = title_term_count.unwrap_or(self.title_term_count);
    }

    fn compute_match(&self, query_term_count: u32, total_idf: f32) -> LexicalMatch {
        let title_hits = self.title_hit_count as f32;
        let matched_title_share = (title_hits / self.title_term_count.max(1) as f32).min(1.0);
        let tie_breaker = 0.01 * self.weighted_idf / total_idf;
        let score = (self.weighted_idf / total_idf).powi(2) * (0.6 + 0.4 * matched_title_share);
        LexicalMatch {
            score,
            is_sufficient: self.matched_idf >= MIN_MATCHED_IDF_SHARE * total_idf && score >= MIN_SUFFICIENT_SCORE,
            title_overlap: title_hits / self.title_term_count.max(query_term_count) as f32 + tie_breaker,
        }
    }
}

pub struct LexicalMatcher<'a> {
    word_index: WordIndexRepository<'a>,
    catalog: CatalogRepository<'a>,
    items: ItemRepository<'a>,
    word_counts: WordCounts<'a>,
}

impl<'a> LexicalMatcher<'a> {
    pub fn new(database: &'a Database, word_counts: WordCounts<'a>) -> Self {
        Self {
            word_index: WordIndexRepository::new(database),
            catalog: CatalogRepository::new(database),
            items: ItemRepository::new(database),
            word_counts,
        }
    }

    /// Scores the items that `is_allowed` accepts and that have any term of `text`.
    pub fn find_matches(&self, text: &str, is_allowed: impl Fn(ItemId) -> bool) -> Result<LexicalMatches> {
        let (mut terms, mut distinct_terms) = (extract_terms(&mut Tokenizer::default(), text), HashSet::default());
        terms.retain(|term| distinct_terms.insert(term.clone()));
        terms.truncate(MAX_QUERY_TERMS);

        let item_count = self.catalog.find_last_catalog_item()?.0 as f32;
        let mut accumulators = HashMap::<ItemId, TermAccumulator>::default();
        let (mut total_idf, mut has_known_term) = (0.0, false);
        for term in &terms {
            let (postings, idf) = self.read_postings(term, item_count)?;
            total_idf += idf;
            has_known_term |= !postings.is_empty();
            for posting in postings.iter().filter(|posting| is_allowed(posting.item)) {
                accumulators.entry(posting.item).or_default().add_posting(posting, idf);
            }
        }
        let mut by_item = HashMap::from_iter(
            accumulators.into_iter().map(|(item, sums)| (item, sums.compute_match(terms.len() as u32, total_idf))),
        );
        self.add_title_bonuses(text, &mut by_item)?;
        Ok(LexicalMatches { by_item, has_known_term })
    }

    /// The items that have every term of `text` in their title, brand or categories.
    pub fn find_items_with_all_terms(&self, text: &str) -> Result<HashSet<ItemId>> {
        let mut intersection: Option<HashSet<ItemId>> = None;
        for term in extract_terms(&mut Tokenizer::default(), text) {
            let [title_hits, label_hits] = [SearchField::Title, SearchField::Labels]
                .map(|field| self.word_index.find_term_hits(field, std::slice::from_ref(&term), u32::MAX));
            let items = title_hits?.into_iter().chain(label_hits?).map(|hit| hit.item);
            let has_earlier_terms = |item: &ItemId| intersection.as_ref().is_none_or(|items| items.contains(item));
            intersection = Some(items.filter(has_earlier_terms).collect());
        }
        Ok(intersection.unwrap_or_default())
    }

    pub fn title_has_all_terms(&self, item: ItemId, text: &str) -> Result<bool> {
        let title = self.find_title(item)?.unwrap_or_default();
        let [title_terms, query_terms] = [&title, text].map(|text| extract_terms(&mut Tokenizer::default(), text));
        Ok(query_terms.iter().all(|term| title_terms.contains(term)))
    }

    /// Returns one posting for each item with `term` or a correction of it, in order of item id, and the term's IDF.
    fn read_postings(&self, term: &String, item_count: f32) -> Result<(Vec<Posting>, f32)> {
        let mut postings = Vec::new();
        let mut add_postings = |field, terms: &[String], correction_weight: f32| -> Result<usize> {
            let (field_weight, hit_limit) = match field {
                SearchField::Title => (TITLE_WEIGHT, u32::MAX),
                SearchField::Labels => (LABELS_WEIGHT, u32::MAX),
                SearchField::Description => (DESCRIPTION_WEIGHT, DESCRIPTION_HIT_LIMIT),
            };
            let hits = self.word_index.find_term_hits(field, terms, hit_limit)?;
            if hits.len() < hit_limit as usize {
                postings.extend(hits.iter().map(|hit: &TermHit| Posting {
                    item: hit.item,
                    weight: correction_weight * field_weight,
                    title_term_count: (field == SearchField::Title).then_some(hit.title_term_count),
                }));
            }
            Ok(hits.len())
        };
        let uncorrected = std::slice::from_ref(term);
        let title_count = add_postings(SearchField::Title, uncorrected, 1.0)?;
        let label_count = add_postings(SearchField::Labels, uncorrected, 1.0)?;
        let description_count = add_postings(SearchField::Description, uncorrected, 1.0)?;
        let is_in_use = title_count + label_count > 0
            || description_count >= MIN_DESCRIPTIONS_FOR_USE
            || self.word_counts.is_common_word(term);
        let mut title_frequency = title_count;
        if !is_in_use {
            let corrections = self.word_index.find_typo_corrections(term)?;
            title_frequency += add_postings(SearchField::Title, &corrections, CORRECTION_WEIGHT)?
                + add_postings(SearchField::Labels, &corrections, CORRECTION_WEIGHT)?;
        } else if title_count < MIN_TITLES_TO_SKIP_CORRECTION {
            let corrections = self.word_index.find_typo_corrections(term)?;
            add_postings(SearchField::Title, &corrections, UNLIKELY_CORRECTION_WEIGHT)?;
        }
        // The sort is stable, so each item keeps the posting that was added first.
        postings.sort_by_key(|posting| posting.item);
        postings.dedup_by_key(|posting| posting.item);
        // The document frequency is the geometric mean of that in titles and that in the field with the most hits.
        let max_frequency = title_frequency.max(label_count).max(description_count);
        let document_frequency = ((1.0 + max_frequency as f32) * (1.0 + title_frequency as f32)).sqrt();
        Ok((postings, (1.0 + item_count / document_frequency).ln()))
    }

    /// Raises the score of each item whose whole title matches `text`, and marks its match as sufficient.
    fn add_title_bonuses(&self, text: &str, matches: &mut HashMap<ItemId, LexicalMatch>) -> Result<()> {
        let normalized_text = normalize_title(text);
        let overlaps = matches.iter().map(|(&id, item_match)| Scored { id, score: item_match.title_overlap });
        let candidates = TopK::select_from(MAX_TITLE_COMPARISONS, overlaps);
        for Scored { id, .. } in candidates.into_iter().take_while(|overlap| overlap.score >= MIN_TITLE_OVERLAP) {
            let Some(title) = self.find_title(id)? else { continue };
            let normalized_title = normalize_title(&title);
            let bonus = if title.to_lowercase() == text.trim().to_lowercase() {
                EXACT_TITLE_BONUS
            } else if normalized_title == normalized_text {
                NORMALIZED_TITLE_BONUS
            } else if normalized_text.chars().count() > 2
                && is_one_typo_apart(&normalized_title, &normalized_text)
                // A single word that is common in reviews is a topic, not a mistyped title.
                && !self.word_counts.is_common_word(text.trim())
            {
                TYPO_TITLE_BONUS
            } else {
                continue;
            };
            matches.entry(id).and_modify(|item_match| {
                item_match.score += bonus;
                item_match.is_sufficient = true;
            });
        }
        Ok(())
    }

    fn find_title(&self, item: ItemId) -> Result<Option<String>> {
        Ok(self.items.find_item_label(item)?.and_then(|(_, title)| title))
    }
}
