//! The vocabulary of a training, in descending frequency.

use std::cmp::Reverse;

use xxhash_rust::xxh3::xxh3_64;

use super::{Corpus, huffman};
use crate::math::{RaggedArray, RaggedView};

/// Marks a token that is not in the vocabulary, and an empty slot of the dictionary.
pub const UNKNOWN_WORD: u32 = u32::MAX;

pub struct Vocabulary {
    pub spellings: RaggedArray<u8>,
    /// An open-addressing hash table of word ids, which is usable directly from a mapped file.
    pub slots: Vec<u32>,
    /// Subsampling keeps a word when a random `u32` is below this.
    pub keep_thresholds: Vec<u32>,
    /// The Huffman tree: the parent edge of each word, and then of each inner node.
    pub parent_edges: Vec<u32>,
    /// The word id for each token id of the corpus, or `UNKNOWN_WORD`.
    pub word_of_token: Vec<u32>,
    /// The total count of the vocabulary's words.
    pub occurrences: u64,
}

impl Vocabulary {
    /// Counts the words of `texts` alone. Nothing depends on the rest of the corpus, not even on its token ids.
    pub fn from_corpus(corpus: &Corpus, texts: impl Iterator<Item = u32>, min_count: u64, sample: f64) -> Self {
        let mut counts = vec![0u64; corpus.spellings.len()];
        for text in texts {
            corpus.texts.get(text as usize).iter().for_each(|&token| counts[token as usize] += 1);
        }
        let mut tokens: Vec<usize> = (0..counts.len()).filter(|&token| counts[token] >= min_count.max(1)).collect();
        tokens.sort_unstable_by_key(|&token| (Reverse(counts[token]), corpus.spellings.get(token)));

        let mut word_of_token = vec![UNKNOWN_WORD; counts.len()];
        for (word, &token) in (0..).zip(&tokens) {
            word_of_token[token] = word;
        }
        let counts: Vec<u64> = tokens.iter().map(|&token| counts[token]).collect();
        let occurrences = counts.iter().sum();
        let spellings = tokens.iter().map(|&token| corpus.spellings.get(token).iter().copied()).collect();
        Self {
            slots: build_dictionary_slots(&spellings),
            spellings,
            keep_thresholds: counts.iter().map(|&count| compute_keep_threshold(count, occurrences, sample)).collect(),
            parent_edges: huffman::build_parent_edges(&counts),
            word_of_token,
            occurrences,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.keep_thresholds.len()
    }
}

/// word2vec's rule as gensim has it: `sample` below 1 is a fraction of all words, from 1 up a count, and 0 is off.
fn compute_keep_threshold(count: u64, occurrences: u64, sample: f64) -> u32 {
    let threshold_count = match sample {
        0.0 => return u32::MAX,
        ..1.0 => sample * occurrences as f64,
        _ => (sample * (3.0 + 5f64.sqrt()) / 2.0).floor(),
    };
    let ratio = threshold_count / count as f64;
    ((ratio.sqrt() + ratio) * f64::from(u32::MAX)) as u32
}

/// The hash table of a [`Dictionary`]. A word with no spelling is left out.
pub fn build_dictionary_slots(spellings: &RaggedArray<u8>) -> Vec<u32> {
    let mut slots = vec![UNKNOWN_WORD; 2 * spellings.len() + 1];
    for (word, spelling) in (0..).zip(spellings.iter()).filter(|(_, spelling)| !spelling.is_empty()) {
        if let Some(free) = probe_slots(spelling, slots.len()).find(|&index| slots[index] == UNKNOWN_WORD) {
            slots[free] = word;
        }
    }
    slots
}

fn probe_slots(spelling: &[u8], slot_count: usize) -> impl Iterator<Item = usize> + use<> {
    let first = xxh3_64(spelling) as usize % slot_count.max(1);
    (first..slot_count).chain(0..first)
}

/// Finds words in a stored vocabulary.
#[derive(Clone, Copy)]
pub struct Dictionary<'a> {
    pub spellings: RaggedView<'a, u8>,
    pub slots: &'a [u32],
}

impl Dictionary<'_> {
    pub fn find_word(&self, spelling: &[u8]) -> Option<u32> {
        probe_slots(spelling, self.slots.len())
            .map(|index| self.slots[index])
            .take_while(|&word| word != UNKNOWN_WORD)
            .find(|&word| self.spellings.get(word as usize) == spelling)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::CorpusBuilder;

    #[test]
    fn keeps_the_frequent_words_of_the_chosen_texts_only() {
        let mut builder = CorpusBuilder::default();
        builder.push("held out", "secret secret secret");
        builder.push("Tea", "green tea, green TEA, rare");
        let vocabulary = Vocabulary::from_corpus(&builder.finish(), [1].into_iter(), 2, 0.0);
        let dictionary = Dictionary { spellings: vocabulary.spellings.as_view(), slots: &vocabulary.slots };
        let word_ids = ["tea", "green", "rare", "secret"].map(|word| dictionary.find_word(word.as_bytes()));
        assert_eq!(word_ids, [Some(0), Some(1), None, None]);
        assert_eq!(vocabulary.occurrences, 5);
    }

    #[test]
    fn subsampling_follows_word2vec() {
        let keep_probability =
            |count, sample| f64::from(compute_keep_threshold(count, 1_000_000, sample)) / f64::from(u32::MAX);
        assert!((keep_probability(10_000, 1e-4) - 0.11).abs() < 1e-6);
        assert_eq!(keep_probability(100, 1e-4), 1.0);
        assert_eq!(keep_probability(900_000, 0.0), 1.0);
    }
}
