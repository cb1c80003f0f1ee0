//! The command line. Each command turns its flags into a `Request` or a `WriteRequest`, and prints the result.

mod app;
mod context;
mod demo;
mod error;
mod flags;
mod hints;
mod output;
mod query;
mod report;
#[cfg(feature = "serve")]
mod serve;
mod write;

pub use app::main;
