//! The parsed row of an ingest, and the trait of its parsers.

use serde::{Deserialize, Serialize};

use super::dump::DumpReader;
use crate::{
    Event, Review,
    input::{Field, InputError, text::trim_padding, values::ids},
};

/// A valid row of an ingest.
#[derive(Serialize, Deserialize)]
pub(crate) enum ParsedRow {
    Review(Review),
    /// A review that its source marks as unpublished. Its item is empty if the row is invalid.
    Unpublished(Review),
    Event(Event),
    /// A line of a refunded or cancelled order: a purchase and its return.
    Refunded(Event),
}

impl ParsedRow {
    pub fn count_text_bytes(&self) -> usize {
        if let Self::Review(review) | Self::Unpublished(review) = self {
            review.summary.len() + review.text.len()
        } else {
            0
        }
    }

    pub fn time_mut(&mut self) -> &mut Option<i64> {
        match self {
            Self::Review(Review { time, .. })
            | Self::Unpublished(Review { time, .. })
            | Self::Event(Event { time, .. })
            | Self::Refunded(Event { time, .. }) => time,
        }
    }

    pub fn set_times(&mut self, time: Option<i64>, millisecond: Option<u16>, updated_at: Option<i64>) {
        match self {
            Self::Review(review) | Self::Unpublished(review) => {
                (review.time, review.millisecond, review.updated_at) = (time, millisecond, updated_at);
            }
            Self::Event(event) | Self::Refunded(event) => {
                (event.time, event.millisecond, event.updated_at) = (time, millisecond, updated_at);
            }
        }
    }
}

/// The trimmed cells that contain a row's times.
#[derive(Default)]
pub struct TimeCells<'a> {
    pub time: &'a str,
    /// The value of a separate column of Unix milliseconds.
    pub time_ms: Option<i64>,
    pub updated_at: &'a str,
}

impl<'a> TimeCells<'a> {
    pub fn from_dump(dump: &'a DumpReader) -> Self {
        Self {
            time: trim_padding(dump.get_cell(Field::Time)),
            // A data frame writes an integer column with nulls as floats.
            time_ms: dump.iter_secondary_cells(Field::Time).find_map(|(_, cell)| ids::normalize_id(cell).parse().ok()),
            updated_at: trim_padding(dump.get_cell(Field::UpdatedAt)),
        }
    }
}

/// Parses the rows of one kind of file.
pub trait RowParser {
    /// Parses the current row, except its times. The error is the reject cause.
    fn parse_row(&mut self, dump: &DumpReader) -> Result<ParsedRow, String>;

    /// Returns the time cells of the last parsed row.
    fn get_time_cells<'a>(&'a self, dump: &'a DumpReader) -> TimeCells<'a> {
        TimeCells::from_dump(dump)
    }

    /// Runs file-level checks after the last row.
    fn check_file(&self, dump: &mut DumpReader) -> Result<(), InputError>;
}
