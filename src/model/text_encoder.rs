//! Infers paragraph vectors with a model's frozen network. Training, updates and queries all use this path, so the same
//! text always gets the same vector.

use rayon::prelude::*;

use super::{
    tables::{TREE_PARENT_EDGES, TREE_VECTORS, WORD_KEEP_THRESHOLDS, WORD_VECTORS},
    trained::Model,
    vocabulary::ModelVocabulary,
};
use crate::{
    Progress, Silent,
    id::{Id, ItemId, ReviewId},
    interactions::{CatalogItem, Observation, iter_reviews},
    math::QuantizedVector,
    table::{Block, RowSet},
    text::{Corpus, Dictionary, FrozenNetwork, UNKNOWN_WORD},
};

const DOCUMENTS_PER_TASK: usize = 32;

/// A corpus whose token ids are mapped to the word ids of a model's vocabulary.
pub(super) struct MappedCorpus<'a> {
    corpus: &'a Corpus,
    word_by_token: Vec<u32>,
}

impl MappedCorpus<'_> {
    /// Yields the document's word ids, skipping out-of-vocabulary tokens.
    fn iter_words(&self, document: u32) -> impl Iterator<Item = u32> {
        let tokens = self.corpus.texts.get(document as usize).iter();
        tokens.map(|&token| self.word_by_token[token as usize]).filter(|&word| word != UNKNOWN_WORD)
    }

    /// Returns the number of tokens in the document, and how many of them are out of vocabulary.
    pub fn count_tokens(&self, document: u32) -> (u64, u64) {
        let token_count = self.corpus.texts.get(document as usize).len();
        (token_count as u64, (token_count - self.iter_words(document).count()) as u64)
    }
}

#[derive(Clone, Copy)]
pub struct TextEncoder<'a> {
    model: &'a Model,
}

impl<'a> TextEncoder<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model }
    }

    pub fn dictionary(self) -> Dictionary<'a> {
        ModelVocabulary::new(self.model).dictionary()
    }

    pub fn network(self) -> FrozenNetwork<'a> {
        let (meta, tables) = (&self.model.meta, self.model.tables());
        FrozenNetwork {
            shape: meta.inference_shape,
            passes: meta.inference_passes,
            seed: meta.settings.seed,
            keep_thresholds: tables.view(&WORD_KEEP_THRESHOLDS).base_values(),
            parent_edges: tables.view(&TREE_PARENT_EDGES).base_values(),
            words: tables.view(&WORD_VECTORS).base_values(),
            tree: tables.view(&TREE_VECTORS).base_values(),
        }
    }

    pub(super) fn map_corpus(self, corpus: &Corpus) -> MappedCorpus<'_> {
        let dictionary = self.dictionary();
        let words = corpus.spellings.iter().map(|spelling| dictionary.find_word(spelling).unwrap_or(UNKNOWN_WORD));
        MappedCorpus { corpus, word_by_token: words.collect() }
    }

    /// Returns `rows` of the review vector table. A row is empty unless its review is in `observations` and has an
    /// in-vocabulary word.
    pub(super) fn encode_reviews(
        self,
        corpus: &MappedCorpus<'_>,
        rows: &RowSet<ReviewId>,
        observations: &[Observation],
        progress: &dyn Progress,
    ) -> Block {
        let documents = iter_reviews(observations)
            .map(|(_, review)| (review.id, review.document_index))
            .filter(|&(_, document)| corpus.iter_words(document).next().is_some());
        self.encode_documents(corpus, rows, documents.collect(), progress)
    }

    /// Returns `rows` of the description vector table. A description without an in-vocabulary word gets a zero vector
    /// rather than an empty row, so that its item can still be listed.
    pub(super) fn encode_descriptions(
        self,
        corpus: &MappedCorpus<'_>,
        rows: &RowSet<ItemId>,
        catalog: &[CatalogItem],
    ) -> Block {
        let documents = catalog
            .iter()
            .filter(|entry| rows.index_of(entry.item).is_some())
            .filter_map(|entry| Some((entry.item, entry.document_index?)));
        self.encode_documents(corpus, rows, documents.collect(), &Silent)
    }

    /// `documents` pairs a subset of `rows` with a document index each. The other rows are empty.
    fn encode_documents<K: Id>(
        self,
        corpus: &MappedCorpus<'_>,
        rows: &RowSet<K>,
        mut documents: Vec<(K, u32)>,
        progress: &dyn Progress,
    ) -> Block {
        documents.sort_unstable();
        let encoder =
            self.network().build_encoder(documents.iter().flat_map(|&(_, document)| corpus.iter_words(document)));
        let width = self.model.width();
        let row_bytes = QuantizedVector::<u8>::compute_row_len(width);
        let mut bytes = vec![0; documents.len() * row_bytes];
        let tasks = bytes.par_chunks_mut(DOCUMENTS_PER_TASK * row_bytes).zip(documents.par_chunks(DOCUMENTS_PER_TASK));
        tasks.for_each(|(bytes, documents)| {
            if progress.should_stop() {
                return;
            }
            let (mut words, mut vector) = (Vec::new(), vec![0.0; width]);
            for (row, &(_, document)) in bytes.chunks_exact_mut(row_bytes).zip(documents) {
                words.clear();
                words.extend(corpus.iter_words(document));
                encoder.infer_vector(&words, &mut vector);
                QuantizedVector::encode_into(&vector, row);
            }
            progress.advance(documents.len() as u64);
        });
        let mut remaining = documents.iter().peekable();
        let is_present = rows.iter().map(|row| remaining.next_if(|&&(key, _)| key == row).is_some());
        Block::from_optional_rows(rows, is_present, row_bytes, bytes)
    }
}
