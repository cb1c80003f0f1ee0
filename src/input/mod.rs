//! Reads dumps of reviews and events, catalogues and id lists in common export formats.
//!
//! A [`Source`] is unpacked into files, each file's format is detected from its content, and its columns are mapped to
//! fields by name. Rows are then streamed to the caller in bounded memory. `docs/input.md` lists the formats, column
//! names and rules.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use parvecmf::{Scale, input::{self, ReadOptions, Row}};
//!
//! let directory = tempfile::tempdir()?;
//! let path = directory.path().join("reviews.csv");
//! std::fs::write(&path, "User ID;Product ID;Stars\nann;tea;4,5\nbob;;3\n")?;
//!
//! let mut ratings = Vec::new();
//! let reports = input::read_reviews(&[path.into()], &ReadOptions::default(), Scale::default(), &[], &mut |row| {
//!     if let Row::Good(review) = row {
//!         ratings.push(review.rating);
//!     }
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!((ratings, reports[0].rejected), (vec![4.5], 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Data flows from `source` (bytes) through `formats` (rows of text cells) to `records` (typed rows), which uses
// `mapping` to find the column of each field and `values` to parse its cells.
mod error;
mod formats;
pub mod limits;
mod mapping;
mod options;
mod records;
mod report;
mod row;
mod source;
mod spool;
mod text;
mod values;

pub use error::InputError;
pub use options::{DateOrder, Encoding, Field, FileKind, ReadOptions};
pub use records::{
    catalog::read_catalog,
    id_lines::{IdLine, id_lines},
    lists::{TestRow, read_excluded_users, read_exclusions, read_ids, read_pairs, read_ranked_lists, read_test_rows},
    rules::RowFault,
    stream::read_reviews,
};
pub(crate) use records::{
    catalog::stream_catalog,
    lists::read_id_list,
    parsed_row::ParsedRow,
    reader_event::{DumpColumns, OmittedFields, ReaderCallback, ReaderEvent, RejectedRowKeys},
    rules,
    stream::stream_rows,
};
pub use report::{FileReport, Format, IdType, Layout};
pub use row::{Reject, Row};
#[cfg(feature = "arrow")]
pub use source::frame::Frame;
pub use source::input_source::Source;
pub(crate) use spool::Spool;
pub(crate) use text::{is_null, trim_padding};
pub use values::formula::needs_apostrophe;
pub(crate) use values::ids;
