//! The signals, one family per file.
//!
//! To add a signal, append it to its family's `SIGNALS`, or create a family and list it in [`iter_all`]. That is enough
//! if it reads only existing tables. A new table must also be written by the model, in training and in updates.

mod baskets;
mod catalog;
mod co_review;
mod factors;
mod neighbourhood;
mod new_items;
mod popularity;
mod ratings;
mod registry;
mod repeats;
mod sequence;
mod shared_users;
mod text;
mod trend;

pub use baskets::{AFFINITY, compute_basket_pairs, score_bought_together};
pub use catalog::{CATEGORY_COSINE, TITLE_COSINE};
pub use co_review::{CO_REVIEW, TIMED_KNN, compute_review_pairs, score_next_items};
pub use factors::FACTORS;
pub use new_items::{NEW_ITEM, NEW_ITEM_COHORT_SIZES};
pub use popularity::REVIEW_COUNT;
pub use registry::{ITEM_SIMILARITY, PURCHASE_FREQUENCY, USER_SIMILARITY, iter_all};
pub use repeats::BOUGHT;
pub use sequence::{SEQUENCE_BASIS, SEQUENCE_VECTORS, fit_sequence_basis};
pub use shared_users::ITEM_KNN;
pub use text::ITEM_THETA;
pub use trend::BEST_SELLERS;

pub use super::{
    activity::{ACTIVITY, HALF_LIFE_DAYS},
    signal::SUPPLIED_SCORES,
    tables::{BASKET_PAIRS, CATALOG_PAIRS, REVIEW_PAIRS},
};
