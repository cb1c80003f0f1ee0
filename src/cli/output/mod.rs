//! Results on standard output, and progress on standard error.

pub mod answer;
pub mod cell;
pub mod evaluation;
pub mod records;
pub mod rows;
pub mod stdout;
pub mod terminal;
