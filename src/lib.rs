#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod engine;
mod error;
mod eval;
mod event;
#[allow(missing_docs, reason = "public only to the benchmarks")]
mod factor;
mod generate;
mod id;
mod ingest;
pub mod input;
mod interactions;
#[allow(missing_docs, reason = "public only to the benchmarks")]
mod math;
mod model;
mod progress;
mod rank;
mod review;
mod search;
mod settings;
mod store;
mod table;
#[cfg(test)]
mod testing;
#[allow(missing_docs, reason = "public only to the benchmarks")]
mod text;
mod time;

// The wheel has no binary, so its extension module includes the command line. These modules use only the public API.
#[cfg(feature = "python")]
extern crate self as parvecmf;
#[cfg(feature = "python")]
#[allow(unreachable_patterns, reason = "non-exhaustive enums are exhaustive inside their crate")]
mod cli;
#[cfg(feature = "python")]
mod python;
#[cfg(feature = "python")]
mod serve;

pub use engine::*;
pub use error::{Error, Invalid, Result};
pub use eval::{
    Activity, Contender, Coverage, EvaluateOptions, Evaluation, Example, Figure, Lead, ModelResult, Protocol,
    TextEffect,
};
pub use event::{Event, EventKind};
pub use generate::Generator;
pub use ingest::{CatalogSummary, IngestOptions, IngestSummary, OnReject, Preview, Retrain};
pub use model::{Method, TrainSummary, Tuning};
pub use progress::{Progress, Silent};
pub use review::{CatalogEntry, Review, Scale};
pub use settings::{Combine, ModelKind, Paragraph, Settings};
pub use store::{
    CheckReport, ForgetSummary, HistoryEntry, IfLocked, IfMissing, MigrationSummary, Operation, Removal, RemoveSummary,
    ReviewRef, UndoSummary, Version, WriterOptions, is_store_file, migrate, needs_migration, real_path,
};
pub use text::Tokenizer;

/// Serializes `(name, value)` pairs as a JSON object, preserving their order.
fn as_object<T: serde::Serialize, S: serde::Serializer>(pairs: &[(&str, T)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}

/// The hot loops, for the benchmarks. They are not part of the public API.
#[doc(hidden)]
pub mod kernels {
    pub use crate::{
        factor::{Confidence, GramMatrix, RatedCell, RowProblem},
        math::{Matrix, QuantizedMatrix},
        text::{
            Corpus, CorpusBuilder, Document, FrozenNetwork, InferencePasses, Network, NetworkShape, NetworkTrainer,
            Vocabulary,
        },
    };
}
