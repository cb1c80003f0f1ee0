//! Text search over items: a hybrid of lexical matching on the catalogue and topic matching on text vectors.
//!
//! [`Searcher`] parses the query (`parser`), runs both matchers (`lexical`, `topic`) and fuses their scores.

mod lexical;
mod parser;
mod searcher;
mod topic;
mod word_counts;

pub use searcher::{SearchResults, Searcher};
pub use word_counts::WordCounts;
