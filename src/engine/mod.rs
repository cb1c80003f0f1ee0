//! The public API: one [`Writer`] at a time, and any number of [`Reader`]s.

mod explain;
mod query;
mod reader;
mod report;
#[cfg(test)]
mod tests;
mod write;

pub use explain::*;
pub use query::*;
pub use reader::Reader;
pub use report::*;
pub use write::*;
