//! JSON Lines and JSON arrays.

mod object;
pub mod reader;
