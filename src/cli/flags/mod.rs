//! Flags and value parsers that several commands share.

pub mod list;
pub mod model;
pub mod values;
