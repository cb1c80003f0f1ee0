//! Columns to fields: header detection, name aliases with those of specific platforms, overrides and saved layouts.

pub mod aliases;
pub mod columns;
pub mod header;
