//! Keyword extraction by log-likelihood ratio against the training text.

use foldhash::{HashMap, HashSet};

use super::passage::{Passage, is_negative_word};
use crate::search::WordCounts;

const MAX_KEYWORDS: usize = 5;
const MIN_KEYWORD_BYTES: usize = 3;
/// A word in only one document does not characterize an item, and may be a person's name.
const MIN_DOCUMENT_COUNT: f32 = 2.0;
/// A word is a stop word if it has both this relative frequency in the training text...
const MIN_STOP_WORD_FREQUENCY: f32 = 1.0 / 1500.0;
/// ...and this count, which matters in a small corpus.
const MIN_STOP_WORD_COUNT: f32 = 200.0;
/// Above this log-likelihood ratio, a word is over-represented.
const MIN_LOG_LIKELIHOOD: f32 = 1.0;
/// Above this log-likelihood ratio in the item's text, a word may be shown.
const MIN_SHOWN_LOG_LIKELIHOOD: f32 = 4.0;
/// Added to the log-likelihood ratio in the user's profile, so that a word that is absent there keeps some weight.
const PROFILE_SMOOTHING: f32 = 0.2;

/// Word statistics of a small set of documents.
#[derive(Default)]
pub struct TermCounts {
    /// The number of documents that have each word.
    document_counts: HashMap<String, f32>,
    token_count: f32,
}

impl TermCounts {
    /// Counts `passages` as one document.
    pub fn add_document<'p>(&mut self, passages: impl IntoIterator<Item = &'p Passage>) {
        let tokens = Vec::from_iter(passages.into_iter().flat_map(|passage| &passage.words));
        self.token_count += tokens.len() as f32;
        for word in HashSet::from_iter(tokens) {
            *self.document_counts.entry(word.clone()).or_default() += 1.0;
        }
    }

    /// The Poisson log-likelihood ratio of `word`'s count against `background_frequency`, or 0 if it is not higher
    /// than expected.
    fn compute_log_likelihood(&self, word: &str, background_frequency: f32) -> f32 {
        let observed = self.document_counts.get(word).copied().unwrap_or(0.0);
        let expected = self.token_count * background_frequency;
        if observed > expected { observed * (observed / expected).ln() - (observed - expected) } else { 0.0 }
    }
}

pub struct Keywords<'a> {
    /// The weight of every over-represented word, for choosing quotes.
    pub weights: HashMap<&'a str, f32>,
    /// The words to show, best first. None is a prefix of another.
    pub top_words: Vec<String>,
}

/// Finds the words that are over-represented in an item's text. If there are `profile_counts`, of the text that a user
/// likes, a top word must be over-represented there too.
pub fn extract_keywords<'a>(
    item_counts: &'a TermCounts,
    profile_counts: Option<&TermCounts>,
    background: WordCounts<'_>,
) -> Keywords<'a> {
    let total_count = background.get_total_count().max(1) as f32;
    let stop_word_frequency = MIN_STOP_WORD_FREQUENCY.max(MIN_STOP_WORD_COUNT / total_count);
    let (mut weights, mut candidates) = (HashMap::default(), Vec::new());
    for (word, &document_count) in &item_counts.document_counts {
        if document_count < MIN_DOCUMENT_COUNT || is_negative_word(word) {
            continue;
        }
        let frequency = background.estimate_count(word).max(1.0) / total_count;
        let is_content_word =
            word.len() >= MIN_KEYWORD_BYTES && word.chars().all(char::is_alphabetic) && frequency < stop_word_frequency;
        let item_score = item_counts.compute_log_likelihood(word, frequency);
        let profile_score = profile_counts.map_or(0.0, |counts| counts.compute_log_likelihood(word, frequency));
        if is_content_word && item_score > MIN_LOG_LIKELIHOOD {
            let weight = item_score * (PROFILE_SMOOTHING + profile_score).sqrt();
            weights.insert(word.as_str(), weight.sqrt());
            let matches_profile = profile_counts.is_none_or(|counts| {
                profile_score > MIN_LOG_LIKELIHOOD && counts.document_counts[word] >= MIN_DOCUMENT_COUNT
            });
            if item_score > MIN_SHOWN_LOG_LIKELIHOOD && matches_profile {
                candidates.push((weight, word.as_str()));
            }
        }
    }
    Keywords { weights, top_words: select_top_words(candidates) }
}

fn select_top_words(mut candidates: Vec<(f32, &str)>) -> Vec<String> {
    candidates.sort_by(|left, right| right.0.total_cmp(&left.0).then(left.1.cmp(right.1)));
    let mut top_words: Vec<String> = Vec::new();
    for (_, word) in candidates {
        let is_redundant = |selected: &String| selected.starts_with(word) || word.starts_with(selected);
        if top_words.len() < MAX_KEYWORDS && !top_words.iter().any(is_redundant) {
            top_words.push(word.to_owned());
        }
    }
    top_words
}
