//! Full training, and the tuning of the blend on the store's own data.
//!
//! Tuning replays the newest rows if they have usable timestamps (`replay`), and otherwise holds out a random sample
//! (`hold_out`). Holding out a review only removes it from histories and mean vectors, so the text is trained once.

mod blend_fit;
mod candidates;
mod config;
mod event_weights;
mod hold_out;
mod limits;
mod optimizer;
mod rating_shrinkage;
mod replay;
mod summary;
mod trainer;

pub use config::{TrainingConfig, find_goal_event_kind};
pub use summary::TrainSummary;
pub use trainer::Trainer;
