//! Prints reviews and events in the columns that `ingest` reads.

use std::io::Write;

use parvecmf::{Event, Review};

use super::{cell::Cell, rows::RowWriter, stdout::Output};
use crate::cli::error::Result;

const EVENT_COLUMNS: [&str; 6] = ["user", "item", "event", "time", "quantity", "order"];
const EVENT_ID_COLUMNS: [&str; 3] = ["event_id", "time_ms", "updated_at"];

/// Prints each event that `export` passes to its callback.
pub fn print_events(output: &mut Output, export: impl FnOnce(&mut dyn FnMut(Event) -> Result) -> Result) -> Result {
    let mut rows = output.start_rows(&EVENT_COLUMNS)?;
    export(&mut |event| Ok(rows.write_row(to_event_cells(&event))?))?;
    Ok(rows.flush()?)
}

/// Like [`print_events`], with [`EVENT_ID_COLUMNS`] appended.
pub fn print_events_with_ids(
    output: &mut Output,
    export: impl FnOnce(&mut dyn FnMut(Event) -> Result) -> Result,
) -> Result {
    let mut rows = output.start_rows(&[&EVENT_COLUMNS[..], &EVENT_ID_COLUMNS].concat())?;
    export(&mut |event| {
        let id_cells = [
            event.id.as_deref().map_or(Cell::Null, Cell::Text),
            event.get_time_ms().map_or(Cell::Null, Cell::Count),
            event.updated_at.map_or(Cell::Null, Cell::Count),
        ];
        Ok(rows.write_row(to_event_cells(&event).into_iter().chain(id_cells))?)
    })?;
    Ok(rows.flush()?)
}

fn to_event_cells(event: &Event) -> [Cell<'_>; 6] {
    [
        Cell::Text(event.user.as_deref().unwrap_or("")),
        Cell::Text(&event.item),
        Cell::Text(event.kind.name()),
        event.time.map_or(Cell::Null, Cell::Count),
        event.quantity.map_or(Cell::Null, Cell::Exact),
        event.order.as_deref().map_or(Cell::Null, Cell::Text),
    ]
}

/// A review column that is printed only on request.
#[derive(Clone, Copy)]
pub enum OptionalColumn {
    Helpful,
    Id,
    Number,
    TimeMs,
    UpdateTime,
}

pub struct ReviewPrinter<'a> {
    rows: RowWriter<&'a mut dyn Write>,
    optional_columns: &'a [OptionalColumn],
}

impl<'a> ReviewPrinter<'a> {
    pub fn new(output: &'a mut Output, optional_columns: &'a [OptionalColumn]) -> Result<Self> {
        let mut columns = vec!["user", "item", "rating", "time", "summary", "text"];
        columns.extend(optional_columns.iter().map(|column| match column {
            OptionalColumn::Helpful => "helpful",
            OptionalColumn::Id => "review_id",
            OptionalColumn::Number => "number",
            OptionalColumn::TimeMs => "time_ms",
            OptionalColumn::UpdateTime => "updated_at",
        }));
        Ok(Self { rows: output.start_rows(&columns)?, optional_columns })
    }

    pub fn write_review(&mut self, review: &Review) -> Result {
        self.write_numbered_review(None, review)
    }

    pub fn write_numbered_review(&mut self, number: Option<u32>, review: &Review) -> Result {
        let cells = [
            Cell::Text(review.user.as_deref().unwrap_or("")),
            Cell::Text(&review.item),
            Cell::Exact(review.rating),
            review.time.map_or(Cell::Null, Cell::Count),
            Cell::Text(&review.summary),
            Cell::Text(&review.text),
        ];
        let optional_cells = self.optional_columns.iter().map(|column| match column {
            OptionalColumn::Helpful => review.helpful.map_or(Cell::Null, |votes| Cell::Count(votes.into())),
            OptionalColumn::Id => review.id.as_deref().map_or(Cell::Null, Cell::Text),
            OptionalColumn::Number => number.map_or(Cell::Null, |number| Cell::Count(number.into())),
            OptionalColumn::TimeMs => review.get_time_ms().map_or(Cell::Null, Cell::Count),
            OptionalColumn::UpdateTime => review.updated_at.map_or(Cell::Null, Cell::Count),
        });
        Ok(self.rows.write_row(cells.into_iter().chain(optional_cells))?)
    }

    pub fn flush(mut self) -> Result {
        Ok(self.rows.flush()?)
    }
}
