//! Text to paragraph vectors: section 3 of the paper.

mod corpus;
mod hogwild;
mod huffman;
mod infer;
mod paragraph;
mod passages;
mod softmax;
mod terms;
mod tokenizer;
mod train;
mod vocabulary;

pub use corpus::{Corpus, CorpusBuilder};
pub use infer::{FrozenNetwork, InferencePasses};
pub use paragraph::NetworkShape;
pub use passages::extract_passages;
pub use terms::{extract_terms, generate_typo_candidates, is_correctable, is_one_typo_apart, normalize_title};
pub use tokenizer::Tokenizer;
pub use train::{Document, Network, NetworkTrainer};
pub use vocabulary::{Dictionary, UNKNOWN_WORD, Vocabulary, build_dictionary_slots};
