//! Selects the sentences to quote from an item's positive reviews.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{
    explanation::Evidence,
    passage::{Passage, is_negative_word},
    reviews::PositiveReview,
};

const MAX_QUOTES: usize = 3;
/// A shorter passage is a fragment.
const MIN_SENTENCE_WORDS: usize = 5;
/// The score factor for a fragment, a question or a truncated sentence.
const FRAGMENT_PENALTY: f32 = 0.3;
/// Added to a passage's word count in length normalization, so that very short passages are not favoured.
const LENGTH_SMOOTHING: f32 = 10.0;
/// Added to a review's cosine similarity to make it a positive score factor.
const SIMILARITY_OFFSET: f32 = 1.5;

/// Takes the best passage of each review, and returns the best [`MAX_QUOTES`] distinct ones, best first.
pub fn select_quotes(reviews: &[PositiveReview], keyword_weights: &HashMap<&str, f32>) -> Vec<Evidence> {
    let mut candidates = Vec::new();
    for review in reviews {
        let passages = if review.body.is_empty() { &review.summary } else { &review.body };
        let scored_passages = passages.iter().filter_map(|passage| {
            Some((score_passage(passage, keyword_weights)? * (SIMILARITY_OFFSET + review.similarity), passage, review))
        });
        candidates.extend(scored_passages.max_by(|left, right| left.0.total_cmp(&right.0)));
    }
    candidates.sort_by(|left, right| right.0.total_cmp(&left.0));
    let mut distinct_texts = HashSet::default();
    candidates.retain(|(_, passage, _)| distinct_texts.insert(&passage.text));
    candidates.into_iter().take(MAX_QUOTES).map(|(_, passage, review)| build_quote(passage, review)).collect()
}

/// The length-normalized sum of keyword weights, or `None` if `passage` has a negative word.
fn score_passage(passage: &Passage, keyword_weights: &HashMap<&str, f32>) -> Option<f32> {
    let Passage { text, words } = passage;
    let keyword_score: f32 =
        BTreeSet::from_iter(words).into_iter().filter_map(|word| keyword_weights.get(word.as_str())).sum();
    let is_sentence = !text.ends_with(['…', '?', ':']) && words.len() >= MIN_SENTENCE_WORDS;
    let penalty = if is_sentence { 1.0 } else { FRAGMENT_PENALTY };
    is_quotable(passage).then(|| (1.0 + keyword_score) / (words.len() as f32 + LENGTH_SMOOTHING).sqrt() * penalty)
}

fn is_quotable(passage: &Passage) -> bool {
    !passage.words.iter().any(|word| is_negative_word(word))
}

fn build_quote(passage: &Passage, review: &PositiveReview) -> Evidence {
    let summary = review.summary.first().filter(|summary| summary.text != passage.text && is_quotable(summary));
    Evidence::Quote {
        rating: review.rating,
        summary: summary.map(|summary| summary.text.clone()).unwrap_or_default(),
        text: passage.text.clone(),
        similarity: review.similarity,
    }
}
