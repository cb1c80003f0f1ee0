//! FIFO buffer for rows whose times cannot be resolved until later rows determine the date order or the time unit.

use std::{borrow::Cow, io};

use serde::{Deserialize, Serialize};

use super::{parsed_row::ParsedRow, reader_event::OmittedFields};
use crate::input::{InputError, Reject, spool::Spool, values::time::ParsedTime};

/// A parsed row whose times are not yet resolved.
#[derive(Serialize, Deserialize)]
pub struct PendingRow<'v> {
    pub row: Result<ParsedRow, Reject>,
    pub omitted: OmittedFields,
    pub line: u64,
    /// The text of the time cell.
    pub time_text: Cow<'v, str>,
    pub parsed_time: ParsedTime,
    /// The value of a separate column of Unix milliseconds.
    pub time_ms: Option<i64>,
    pub parsed_update_time: ParsedTime,
}

pub struct RowBacklog<'f> {
    file: &'f str,
    spool: Option<Spool<PendingRow<'static>>>,
}

impl<'f> RowBacklog<'f> {
    pub fn new(file: &'f str) -> Self {
        Self { file, spool: None }
    }

    pub fn is_empty(&self) -> bool {
        self.spool.is_none()
    }

    pub fn push(&mut self, pending_row: PendingRow) -> Result<(), InputError> {
        let PendingRow { row, omitted, line, time_text, parsed_time, time_ms, parsed_update_time } = pending_row;
        let time_text = time_text.into_owned().into();
        let owned_row = PendingRow { row, omitted, line, time_text, parsed_time, time_ms, parsed_update_time };
        self.spool.get_or_insert_default().push(&owned_row).map_err(|error| self.wrap_io_error(error))
    }

    pub fn drain(&mut self, on_row: &mut dyn FnMut(PendingRow) -> Result<(), InputError>) -> Result<(), InputError> {
        let Some(mut spool) = self.spool.take() else { return Ok(()) };
        for pending_row in spool.iter().map_err(|error| self.wrap_io_error(error))? {
            on_row(pending_row.map_err(|error| self.wrap_io_error(error))?)?;
        }
        Ok(())
    }

    fn wrap_io_error(&self, error: io::Error) -> InputError {
        let cause = format!("cannot buffer rows in a temporary file while their date order is inferred: {error}");
        InputError::from_io(self.file, io::Error::other(cause))
    }
}
