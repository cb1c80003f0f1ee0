//! Word counts of the training text, estimated from the model's Huffman tree.

use crate::model::{Model, TextEncoder};

/// A word with a lower count may be a typo, and its vector is unreliable.
pub const MIN_COMMON_WORD_COUNT: f32 = 8.0;

#[derive(Clone, Copy)]
pub struct WordCounts<'a> {
    model: &'a Model,
}

impl<'a> WordCounts<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model }
    }

    /// The number of in-vocabulary tokens in the training text.
    pub fn get_total_count(&self) -> u64 {
        self.model.meta.trained_words
    }

    /// The total count times 2^-(Huffman code length), or 0 if `word` is out of vocabulary. `word` is in lower case.
    pub fn estimate_count(&self, word: &str) -> f32 {
        let encoder = TextEncoder::new(self.model);
        let word_id = encoder.dictionary().find_word(word.as_bytes());
        let code_length = word_id.map(|word_id| encoder.network().get_code_length(word_id));
        code_length.map_or(0.0, |length| self.get_total_count() as f32 * (-(length as f32)).exp2())
    }

    /// Whether `word`, in any letter case, has at least [`MIN_COMMON_WORD_COUNT`] occurrences.
    pub fn is_common_word(&self, word: &str) -> bool {
        self.estimate_count(&word.to_lowercase()) >= MIN_COMMON_WORD_COUNT
    }
}
