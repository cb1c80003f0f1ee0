//! The model as metadata plus tables, and the code that trains and updates it. Nothing here does I/O.
//!
//! | module | job |
//! | --- | --- |
//! | `trained`, `metadata`, `tables` | the model, its header, and the tables that the header requires |
//! | `vocabulary`, `text_encoder`, `factor_solver`, `profile`, `consistency` | computations that read a model |
//! | `derive` | builds derived tables, in one order for both training and updates |
//! | `train` | full training, tuning and the weight optimizer |
//! | `update` | incremental updates |

mod consistency;
mod derive;
mod factor_solver;
mod memory_estimate;
mod metadata;
mod method;
mod profile;
mod tables;
#[cfg(test)]
mod tests;
mod text_encoder;
mod train;
mod trained;
mod update;
mod vocabulary;

pub use consistency::{collect_event_keys, has_exact_ratings};
pub use memory_estimate::{CatalogWorkload, Workload, estimate_rewrite_bytes};
pub use metadata::{ModelMetadata, Tuning};
pub use method::Method;
pub use profile::build_profile;
pub use text_encoder::TextEncoder;
pub use train::{TrainSummary, Trainer, TrainingConfig, find_goal_event_kind};
pub use trained::Model;
pub use update::{Updater, append_in_memory};
pub use vocabulary::{ModelVocabulary, erase_unused_words};
