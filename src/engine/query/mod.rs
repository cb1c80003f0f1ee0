//! The read path: `executor` validates a [`Request`], runs it on one snapshot and streams [`Answer`]s.
//!
//! `recommend`, `similar`, `together`, `user_lists` and `predict` each implement one kind of query. Item lists share
//! `list_builder`, which applies `item_filter` and `category_cap` around the top-k search and paginates the result.

mod answer;
mod category_cap;
mod executor;
mod item_filter;
mod list_builder;
mod lookup;
mod options;
mod predict;
mod recommend;
mod request;
mod similar;
mod together;
mod user_lists;

pub use answer::{Answer, Column, Datum, Neighbour, Notice, Prediction, Recommendation};
pub(super) use executor::execute_request;
pub use options::ListOptions;
pub use request::{
    AudienceRequest, ExplainRequest, PredictRequest, RecommendRequest, Request, SimilarRequest, TogetherRequest, Users,
};
