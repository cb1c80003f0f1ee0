//! One reader per file format. Each yields rows of text cells through a [`table::TableReader`].

#[cfg(feature = "arrow")]
mod arrow;
mod blocks;
pub mod delimited;
mod detect;
pub mod discovery;
mod json;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod parquet_pages;
mod quotes;
pub mod record;
#[cfg(feature = "xlsx")]
mod sheet;
pub mod splitter;
pub mod table;
#[cfg(any(feature = "arrow", feature = "parquet"))]
mod typed;
mod unquoted;
#[cfg(feature = "xlsx")]
mod xlsx;
