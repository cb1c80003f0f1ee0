//! Explains a score: its decomposition by signal, the past items behind it, keywords and quotes from reviews.

mod basis;
mod builder;
mod explanation;
mod keywords;
mod passage;
mod quotes;
mod reviews;

pub use basis::Basis;
pub(super) use builder::build_explanation;
pub use explanation::{Evidence, Explanation};
