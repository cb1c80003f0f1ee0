//! Topic matching: encodes a query as a vector, and compares it with each item's text vector θ.

use super::{
    parser::ParsedQuery,
    word_counts::{MIN_COMMON_WORD_COUNT, WordCounts},
};
use crate::{
    id::ItemId,
    math::{add_scaled, dot, scale_to_norm, with_simd},
    model::{Model, TextEncoder},
    rank::{
        Whitening,
        signals::ITEM_THETA,
        tables::{UNDESCRIBED_ITEMS, WHITENING},
    },
    text::{FrozenNetwork, InferencePasses, Tokenizer, generate_typo_candidates, is_correctable},
};

/// The weight with which the negated phrases together are subtracted from the query vector.
const NEGATION_WEIGHT: f32 = 0.5;
/// An item is dropped if its cosine with a negated phrase reaches both this and its cosine with the query.
const MIN_NEGATED_COSINE: f32 = 0.2;
/// Enough passes for subsampling to weight the few words of a query fairly.
const QUERY_PASSES: InferencePasses = InferencePasses { min_passes: 5, target_predictions: 200 };
/// In a smaller corpus every word is rare, so the count that makes a word fully known is 1 in this many tokens.
const SMALL_CORPUS_DIVISOR: f32 = 50_000.0;
/// Shorter words are not spell-corrected.
const MIN_CORRECTED_WORD_BYTES: usize = 5;
/// A correction must be more than this many times as frequent as the word that it replaces.
const MIN_CORRECTION_COUNT_RATIO: f32 = 20.0;

/// A query in the space of the items' θ.
pub struct QueryTopic {
    /// Its norm, at most 1, is the known share of the positive text.
    vector: Vec<f32>,
    /// One unit vector for each negated phrase that has a known word.
    negated_vectors: Vec<Vec<f32>>,
}

struct EncodedText {
    /// The unit vector along which an item's θ lies if its reviews use the words of the text.
    direction: Vec<f32>,
    /// The share of the text's information content that is in words that the model knows well.
    known_share: f32,
}

pub struct TopicMatcher<'a> {
    model: &'a Model,
    word_counts: WordCounts<'a>,
}

impl<'a> TopicMatcher<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model, word_counts: WordCounts::new(model) }
    }

    /// Returns `None` if the positive text has no known word, unless it is empty and a negated phrase has one.
    pub fn encode_query(&self, query: &ParsedQuery) -> Option<QueryTopic> {
        let negated_vectors =
            Vec::from_iter(query.negated_phrases.iter().filter_map(|phrase| Some(self.encode_text(phrase)?.direction)));
        let EncodedText { direction: positive, known_share } = match self.encode_text(&query.positive_text) {
            Some(encoded) => encoded,
            None if negated_vectors.is_empty() || !query.positive_text.is_empty() => return None,
            None => EncodedText { direction: vec![0.0; self.model.width()], known_share: 1.0 },
        };
        let mut vector = positive.clone();
        for negated in &negated_vectors {
            // Only the component orthogonal to the positive text is subtracted, so "coffee, not bitter" keeps coffee.
            let mut orthogonal = negated.clone();
            add_scaled(&mut orthogonal, -dot(negated, &positive), &positive);
            add_scaled(&mut vector, -NEGATION_WEIGHT / negated_vectors.len() as f32, &orthogonal);
        }
        scale_to_norm(&mut vector, known_share);
        Some(QueryTopic { vector, negated_vectors })
    }

    /// Scans `candidates`, and returns each item and its cosine with `topic` where `is_match` accepts the pair and no
    /// negated phrase excludes the item.
    pub fn find_matches(
        &self,
        topic: &QueryTopic,
        candidates: impl Iterator<Item = ItemId>,
        is_match: impl Fn(ItemId, f32) -> bool,
    ) -> Vec<(ItemId, f32)> {
        let (tables, histories, text_vectors) =
            (self.model.tables(), self.model.histories(), self.model.text_vectors());
        tables.build_key_indexes_of(&ITEM_THETA.table);
        let (thetas, undescribed) = (tables.view(&ITEM_THETA.table), tables.view(&UNDESCRIBED_ITEMS));
        // A title alone is too short to give a reliable θ.
        let has_description_or_review_text = |item| {
            undescribed.value(item) == 0
                || text_vectors
                    .iter_review_vectors(histories.get_item_history(item))
                    .any(|(_, vector)| !vector.is_empty())
        };
        let mut matches = Vec::new();
        with_simd(
            #[inline(always)]
            || {
                for item in candidates {
                    let theta = thetas.vector(item);
                    let cosine = theta.dot(&topic.vector);
                    if is_match(item, cosine)
                        && has_description_or_review_text(item)
                        && topic
                            .negated_vectors
                            .iter()
                            .all(|negated| theta.dot(negated) < cosine.max(MIN_NEGATED_COSINE))
                    {
                        matches.push((item, cosine));
                    }
                }
            },
        );
        matches
    }

    /// Infers a paragraph vector for `text` and whitens it. Returns `None` if no word is in the vocabulary.
    fn encode_text(&self, text: &str) -> Option<EncodedText> {
        let encoder = TextEncoder::new(self.model);
        let (dictionary, total_count) = (encoder.dictionary(), self.word_counts.get_total_count().max(2) as f32);
        let fully_known_count = MIN_COMMON_WORD_COUNT.min(total_count / SMALL_CORPUS_DIVISOR);
        let (mut word_ids, mut known_information, mut total_information) = (Vec::new(), 0.0, 0.0);
        Tokenizer::default().for_each(text, |token| {
            let word = self.correct_spelling(token);
            let count = self.word_counts.estimate_count(&word);
            let information = (total_count / count.max(1.0)).ln();
            known_information += information * (count / fully_known_count).min(1.0);
            total_information += information;
            word_ids.extend(dictionary.find_word(word.as_bytes()));
        });
        if word_ids.is_empty() {
            return None;
        }
        let mut vector = vec![0.0; self.model.width()];
        let network = FrozenNetwork { passes: QUERY_PASSES, ..encoder.network() };
        network.build_encoder(word_ids.iter().copied()).infer_vector(&word_ids, &mut vector);
        let whitening = Whitening { rows: self.model.tables().view(&WHITENING).base_values() };
        Some(EncodedText {
            direction: whitening.compute_query_direction(vector),
            known_share: if total_information > 0.0 { known_information / total_information } else { 1.0 },
        })
    }

    /// Replaces a rare word with a far more frequent one that differs by one typo or a plural ending, if there is one.
    fn correct_spelling(&self, word: &str) -> String {
        let count = self.word_counts.estimate_count(word);
        if count >= MIN_COMMON_WORD_COUNT || !is_correctable(word) || word.len() < MIN_CORRECTED_WORD_BYTES {
            return word.to_owned();
        }
        let dictionary = TextEncoder::new(self.model).dictionary();
        // Word ids are in descending order of frequency, so the lowest id is the most frequent candidate.
        generate_typo_candidates(word)
            .into_iter()
            .filter_map(|candidate| Some((dictionary.find_word(candidate.as_bytes())?, candidate)))
            .min()
            .map(|(_, candidate)| candidate)
            .filter(|candidate| self.word_counts.estimate_count(candidate) > MIN_CORRECTION_COUNT_RATIO * count)
            .unwrap_or_else(|| word.to_owned())
    }
}
