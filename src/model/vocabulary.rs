//! The words of a model and their vectors: the only text that a model contains.

use rayon::prelude::*;

use super::{
    tables::{TREE_PARENT_EDGES, TREE_VECTORS, WORD_KEEP_THRESHOLDS, WORD_SLOTS, WORD_SPELLINGS, WORD_VECTORS},
    trained::Model,
};
use crate::{
    math::{QuantizedMatrix, RaggedArray},
    table::{RowSet, Tables},
    text::{Dictionary, Network, Tokenizer, Vocabulary, build_dictionary_slots},
};

const TEXTS_PER_TASK: usize = 256;

/// A read-only view of a model's vocabulary. An erased word keeps its id and has an empty spelling.
#[derive(Clone, Copy)]
pub struct ModelVocabulary<'a> {
    tables: &'a Tables,
}

impl<'a> ModelVocabulary<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { tables: model.tables() }
    }

    pub fn dictionary(self) -> Dictionary<'a> {
        Dictionary {
            spellings: self.tables.view(&WORD_SPELLINGS).base_lists(),
            slots: self.tables.view(&WORD_SLOTS).base_values(),
        }
    }

    pub fn count_words(self) -> usize {
        self.tables.view(&WORD_SPELLINGS).base_lists().count_non_empty()
    }

    /// Yields each word's spelling and vector, in descending order of frequency.
    pub fn iter_word_vectors(self) -> impl Iterator<Item = (&'a [u8], Vec<f32>)> {
        let (spellings, vectors) = (self.tables.view(&WORD_SPELLINGS), self.tables.view(&WORD_VECTORS));
        spellings
            .keys()
            .map(move |word| (spellings.row(word), vectors.vector(word).to_vec()))
            .filter(|(spelling, _)| !spelling.is_empty())
    }

    /// Resizes `is_used` to the vocabulary, and sets the flag of each word that occurs in `texts`.
    pub fn mark_used_words(self, texts: &[String], is_used: &mut Vec<bool>) {
        let dictionary = self.dictionary();
        let find_words = |texts: &[String]| {
            let (mut tokenizer, mut words) = (Tokenizer::default(), Vec::new());
            for text in texts {
                tokenizer.for_each(text, |token| words.extend(dictionary.find_word(token.as_bytes())));
            }
            words
        };
        is_used.resize(dictionary.spellings.ends.len(), false);
        for word in texts.par_chunks(TEXTS_PER_TASK).map(find_words).collect::<Vec<_>>().into_iter().flatten() {
            is_used[word as usize] = true;
        }
    }
}

/// Stores a trained vocabulary and network, with the vectors quantized to 16 bits.
pub fn store_network(tables: &mut Tables, vocabulary: Vocabulary, Network { words, tree }: Network) {
    let rows = RowSet::All(vocabulary.len());
    tables.put_lists(&WORD_SPELLINGS, &rows, vocabulary.spellings);
    tables.replace_column(&WORD_SLOTS, vocabulary.slots);
    tables.replace_column(&WORD_KEEP_THRESHOLDS, vocabulary.keep_thresholds);
    tables.replace_column(&TREE_PARENT_EDGES, vocabulary.parent_edges);
    tables.put_vectors(&WORD_VECTORS, &rows, QuantizedMatrix::from_matrix(&words));
    tables.put_vectors(&TREE_VECTORS, &rows, QuantizedMatrix::from_matrix(&tree));
}

/// Clears the spelling and vector of each word whose `is_used` flag is false. Word ids do not change.
pub fn erase_unused_words(model: &mut Model, is_used: &[bool]) {
    let (old_spellings, old_vectors) = (model.tables().view(&WORD_SPELLINGS), model.tables().view(&WORD_VECTORS));
    let is_unused = |word: u32| is_used.get(word as usize) == Some(&false);
    if !old_spellings.keys().any(|word| is_unused(word) && !old_spellings.row(word).is_empty()) {
        return;
    }
    let get_spelling = |word| if is_unused(word) { &[] } else { old_spellings.row(word) };
    let spellings: RaggedArray<u8> = old_spellings.keys().map(|word| get_spelling(word).iter().copied()).collect();
    let rows = RowSet::All(old_vectors.len());
    let vectors = rows.map_to_vectors(model.width(), |word, vector| {
        if !is_unused(word) {
            old_vectors.vector(word).add_to(vector, 1.0);
        }
    });
    let tables = model.tables_mut();
    tables.put_vectors(&WORD_VECTORS, &rows, vectors);
    tables.replace_column(&WORD_SLOTS, build_dictionary_slots(&spellings));
    tables.put_lists(&WORD_SPELLINGS, &RowSet::All(spellings.len()), spellings);
}
