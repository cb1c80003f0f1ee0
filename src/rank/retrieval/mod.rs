//! The item index, and exact top-k search over it. It knows nothing of signals: its input is a [`Query`], which is a
//! dense vector, a choice of item bias, and sparse boosts. `search.rs` describes the algorithm.

mod chunk_scorer;
mod chunks;
mod collector;
mod head;
mod index;
mod query;
mod search;
pub mod tables;
mod top_k;

pub use collector::{Selection, VariantPolicy};
pub use index::{ChunkBoundsCache, ItemIndex};
pub use query::{BlendKind, Query};
pub use search::{find_top_k, for_each_top_k};
pub use tables::{IndexEntry, ItemBiases};
pub use top_k::{Scored, TopK};
