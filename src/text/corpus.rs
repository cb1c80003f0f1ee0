//! Texts as sequences of token ids, so that a training or an evaluation tokenizes each text once.

use foldhash::HashMap;
use rayon::prelude::*;

use super::Tokenizer;
use crate::math::RaggedArray;

/// Token ids are assigned in order of first occurrence. A [`super::Vocabulary`] maps them to word ids.
#[derive(Default)]
pub struct Corpus {
    pub spellings: RaggedArray<u8>,
    pub texts: RaggedArray<u32>,
}

/// Builds a [`Corpus`], tokenizing each batch of texts in parallel.
#[derive(Default)]
pub struct CorpusBuilder {
    corpus: Corpus,
    token_ids: TokenIds,
    pending_text: String,
    /// For each text, the offsets in `pending_text` of its summary's start, its body's start and its end.
    pending_offsets: Vec<[usize; 3]>,
}

impl CorpusBuilder {
    const BATCH_BYTES: usize = 4 << 20;

    /// Returns the text's index in the corpus.
    pub fn push(&mut self, summary: &str, body: &str) -> u32 {
        let text_index = (self.corpus.texts.len() + self.pending_offsets.len()) as u32;
        let start = self.pending_text.len();
        self.pending_text.extend([summary, body]);
        self.pending_offsets.push([start, start + summary.len(), self.pending_text.len()]);
        // Ids are assigned on one thread, so batches stay small while most tokens are still new.
        if self.pending_text.len() > Self::BATCH_BYTES.min(4 * self.corpus.texts.values.len()) {
            self.flush_batch();
        }
        text_index
    }

    pub fn finish(mut self) -> Corpus {
        self.flush_batch();
        self.corpus
    }

    fn flush_batch(&mut self) {
        let chunks: Vec<_> = self.pending_offsets.par_chunks(128).map(|texts| self.tokenize_chunk(texts)).collect();
        let Corpus { spellings, texts } = &mut self.corpus;
        for (mut chunk, new_tokens) in chunks {
            for (index, token) in new_tokens {
                chunk.values[index] = self.token_ids.get(&token).unwrap_or_else(|| {
                    let token_id = spellings.len() as u32;
                    spellings.push(token.bytes());
                    self.token_ids.insert(token, token_id);
                    token_id
                });
            }
            let offset = texts.values.len() as u64;
            texts.ends.extend(chunk.ends.iter().map(|end| end + offset));
            texts.values.extend(chunk.values);
        }
        self.pending_text.clear();
        self.pending_offsets.clear();
    }

    /// Returns the texts' token ids, and the index and spelling of each token that has no id yet.
    fn tokenize_chunk(&self, texts: &[[usize; 3]]) -> (RaggedArray<u32>, Vec<(usize, String)>) {
        let (mut tokenizer, mut chunk, mut new_tokens) = (Tokenizer::default(), RaggedArray::default(), Vec::new());
        for &[start, body_start, end] in texts {
            for text in [&self.pending_text[start..body_start], &self.pending_text[body_start..end]] {
                tokenizer.for_each(text, |token| {
                    let token_id = self.token_ids.get(token).unwrap_or_else(|| {
                        new_tokens.push((chunk.values.len(), token.to_owned()));
                        0
                    });
                    chunk.values.push(token_id);
                });
            }
            chunk.finish_list();
        }
        (chunk, new_tokens)
    }
}

/// Maps tokens to ids. A token under 16 bytes is packed into the key itself, which saves a cache miss
/// and a string comparison for nearly every word.
#[derive(Default)]
struct TokenIds {
    short: HashMap<[u64; 2], u32>,
    long: HashMap<String, u32>,
}

impl TokenIds {
    #[inline]
    fn get(&self, token: &str) -> Option<u32> {
        Self::pack_token(token.as_bytes()).map_or_else(|| self.long.get(token), |key| self.short.get(&key)).copied()
    }

    fn insert(&mut self, token: String, token_id: u32) {
        match Self::pack_token(token.as_bytes()) {
            Some(key) => self.short.insert(key, token_id),
            None => self.long.insert(token, token_id),
        };
    }

    /// Packs a token of 1 to 15 bytes as its length, and a prefix and a suffix that together contain every byte.
    #[inline]
    fn pack_token(token: &[u8]) -> Option<[u64; 2]> {
        let (prefix, suffix) = match token.len() {
            1..4 => {
                (u64::from(token[0]), u64::from(u16::from_le_bytes([token[token.len() / 2], token[token.len() - 1]])))
            }
            4..8 => (u32::from_le_bytes(*token.first_chunk()?).into(), u32::from_le_bytes(*token.last_chunk()?).into()),
            8..16 => (u64::from_le_bytes(*token.first_chunk()?), u64::from_le_bytes(*token.last_chunk()?) >> 8),
            _ => return None,
        };
        Some([prefix, suffix | (token.len() as u64) << 56])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_that_differ_in_one_byte_or_in_length_get_distinct_ids() {
        let make_token = |len: usize, changed_index: usize| {
            (0..len).map(|index| if index == changed_index { 'b' } else { 'a' }).collect::<String>()
        };
        let tokens: Vec<String> =
            (1..20).flat_map(|len| (0..=len).map(move |changed_index| make_token(len, changed_index))).collect();
        let mut builder = CorpusBuilder::default();
        for _ in 0..2 {
            builder.push("", &tokens.join(" "));
        }
        let corpus = builder.finish();
        assert!(corpus.texts.iter().all(|text| text.iter().copied().eq(0..tokens.len() as u32)));
    }
}
