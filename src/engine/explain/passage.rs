//! Tokenized sentences, the unit of both keyword counting and quoting.

use crate::text::{Tokenizer, extract_passages};

/// A longer text is cut at the next space or, if there is none, after twice this many bytes.
const MAX_TEXT_BYTES: usize = 4000;
/// Even a positive review has criticism, and a sentence with one of these words probably is such.
const NEGATIVE_WORDS: &str = "but however although though unfortunately sadly except despite not no never nothing \
    lack lacks bad worse worst poor awful terrible horrible boring annoying disappointed disappointing hate hated \
    broken buggy bugs problem problems issue issues downside complaint cons con sucks shit shitty fuck fucking crap \
    dont cant doesnt isnt";

pub struct Passage {
    pub text: String,
    pub words: Vec<String>,
}

/// Splits about the first [`MAX_TEXT_BYTES`] of `text` into passages.
pub fn split_leading_passages(text: &str) -> Vec<Passage> {
    let cut_offset = (MAX_TEXT_BYTES..text.len()).find(|&offset| {
        text.as_bytes()[offset] == b' ' || (offset > 2 * MAX_TEXT_BYTES && text.is_char_boundary(offset))
    });
    let mut passages = extract_passages(&text[..cut_offset.unwrap_or(text.len())]);
    if cut_offset.is_some() {
        // The last passage may be incomplete.
        passages.pop();
    }
    passages.into_iter().map(|text| Passage { words: Tokenizer::split_words(&text), text }).collect()
}

pub fn is_negative_word(word: &str) -> bool {
    word.ends_with("n't") || NEGATIVE_WORDS.split(' ').any(|negative_word| negative_word == word)
}
