//! Parsers for single cell values: ids, numbers, times, statuses, categories and HTML.

pub mod category;
pub mod date_inference;
mod date_syntax;
pub mod formula;
pub mod html;
pub mod ids;
pub mod millisecond;
pub mod number;
pub mod status;
pub mod time;
