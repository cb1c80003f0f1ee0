//! Reads the files of an ingest as reviews or events, and resolves their times with file-level date inference.

use std::ops::ControlFlow;

use super::{
    backlog::{PendingRow, RowBacklog},
    dump::{DumpReader, for_each_dump},
    events::EventParser,
    kind::{COMBINED_SCHEMA, KindDetector},
    parsed_row::{ParsedRow, RowParser, TimeCells},
    reader_event::{OmittedFields, ReaderCallback, ReaderEvent, emit_event},
    reviews::{REVIEW_SCHEMA, ReviewParser},
};
use crate::{
    Review, Scale,
    input::{
        Field, FileKind, FileReport, InputError, Layout, ReadOptions, Row, Source,
        error::truncate_value,
        mapping::aliases,
        values::{
            date_inference::DateInference,
            millisecond::{get_matching_millisecond, parse_millisecond},
            time::{ParsedTime, TimeParser},
        },
    },
};

/// The number of rows searched for dates in unmapped columns.
const DATE_PROBE_ROWS: u64 = 20;

/// Streams every row of `sources` to `on_row` in order, and returns one report per file.
///
/// Reviews that the source marks as unpublished are counted but not emitted. `saved_layouts` are the
/// [`FileReport::layout`] values of earlier files.
///
/// # Errors
/// Some errors are detected only at the end of a file, after its rows were emitted. On any error, discard all rows.
pub fn read_reviews(
    sources: &[Source],
    options: &ReadOptions,
    scale: Scale,
    saved_layouts: &[Layout],
    on_row: &mut dyn FnMut(Row<Review>) -> ControlFlow<()>,
) -> Result<Vec<FileReport>, InputError> {
    let mut callback = |event| match event {
        ReaderEvent::FileStart(_) => on_row(Row::File),
        ReaderEvent::Row(Row::Good(ParsedRow::Review(review))) => on_row(Row::Good(review)),
        ReaderEvent::Row(Row::Bad(reject)) => on_row(Row::Bad(reject)),
        _ => ControlFlow::Continue(()),
    };
    for_each_dump(sources, options, REVIEW_SCHEMA, saved_layouts, &mut |table, spec| {
        read_file(DumpReader::new(table, spec, options)?, ReviewParser::new(scale), options, &mut callback).map(Some)
    })
}

pub(crate) fn stream_rows(
    sources: &[Source],
    options: &ReadOptions,
    scale: Scale,
    saved_layouts: &[Layout],
    callback: ReaderCallback<'_, ParsedRow>,
) -> Result<Vec<FileReport>, InputError> {
    let mut detector = KindDetector::new(options);
    let mut reports = for_each_dump(sources, options, COMBINED_SCHEMA, saved_layouts, &mut |table, spec| {
        let Some((kind, spec)) = detector.detect_kind(&table, spec)? else { return Ok(None) };
        let event_parser = EventParser::new(table.columns());
        let mut dump = DumpReader::new(table, spec, options)?;
        dump.report.kind = Some(kind);
        if kind == FileKind::Events && dump.report.format.has_keys() {
            let keys = &mut dump.report.layout.keys;
            keys.extend_from_slice(&dump.normalized_names);
            keys.sort_unstable();
            keys.dedup();
        }
        match kind {
            FileKind::Reviews => read_file(dump, ReviewParser::new(scale), options, callback),
            FileKind::Events => read_file(dump, event_parser, options, callback),
        }
        .map(Some)
    })?;
    detector.check_members(&mut reports)?;
    Ok(reports)
}

fn read_file(
    mut dump: DumpReader,
    mut row_parser: impl RowParser,
    options: &ReadOptions,
    callback: ReaderCallback<'_, ParsedRow>,
) -> Result<FileReport, InputError> {
    emit_event(callback, dump.build_start_event())?;
    let file = dump.report.file.clone();
    let time_parser = TimeParser::new(dump.report.format);
    let mut date_inference = DateInference::new(&file, options.date_order);
    let mut backlog = RowBacklog::new(&file);
    let mut emitter = RowEmitter {
        callback,
        time_parser: &time_parser,
        dropped_time_count: 0,
        first_dropped_time: None,
        ignored_update_time_count: 0,
        first_ignored_update_time_line: None,
    };
    let mut unmapped_date_column = None;
    while dump.read_next_row()? {
        let (line, row) = (dump.line(), dump.check_row().and_then(|()| row_parser.parse_row(&dump)));
        if row.is_err() {
            emit_event(emitter.callback, dump.build_rejected_keys_event())?;
        }
        dump.report.unpublished += u64::from(matches!(row, Ok(ParsedRow::Unpublished(_))));
        if row.is_ok() && dump.report.read <= DATE_PROBE_ROWS {
            unmapped_date_column = unmapped_date_column.or_else(|| find_unmapped_date_column(&dump, &time_parser));
        }
        let row = row.map_err(|cause| dump.reject_row(cause));
        let TimeCells { time: time_text, time_ms, updated_at } =
            if row.is_ok() { row_parser.get_time_cells(&dump) } else { TimeCells::default() };
        let omitted =
            OmittedFields { summary: dump.is_key_omitted(Field::Summary), text: dump.is_key_omitted(Field::Text) };
        let parsed_time = time_parser.parse_time(time_text);
        let parsed_update_time = match updated_at {
            // MySQL and WordPress write `0000-00-00` or `0` for a row that was never modified.
            text if text.bytes().all(|byte| b"0-:. ".contains(&byte)) => ParsedTime::Absent,
            text if text == time_text => parsed_time,
            text => time_parser.parse_time(text),
        };
        date_inference.observe_time(line, time_text, parsed_time)?;
        date_inference.observe_update_time(parsed_update_time);
        let pending_row =
            PendingRow { row, omitted, line, time_text: time_text.into(), parsed_time, time_ms, parsed_update_time };
        if !backlog.is_empty() && date_inference.is_resolved() {
            backlog.drain(&mut |pending_row| emitter.emit_row(pending_row, &date_inference))?;
        }
        if backlog.is_empty()
            && date_inference.resolve_time(parsed_time).is_some()
            && date_inference.resolve_update_time(parsed_update_time).is_some()
        {
            emitter.emit_row(pending_row, &date_inference)?;
        } else {
            backlog.push(pending_row)?;
        }
    }
    row_parser.check_file(&mut dump)?;
    if let Some(column) = unmapped_date_column.filter(|_| !dump.has_column(Field::Time)) {
        // With column overrides or a saved layout, the caller has already seen the mapping, so this is only a warning.
        if !dump.has_saved_layout && options.columns.is_empty() {
            return Err(InputError::UnreadDates { file, column });
        }
        dump.report.add_warning(format!("column {column:?} contains dates, but is not mapped to the time field"));
    }
    let report = &mut dump.report;

    if let Some(order) = date_inference.finish_inference(report.layout.date_order) {
        report.notes.push(format!("using the date order {order} saved from earlier files with these columns"));
    }
    backlog.drain(&mut |pending_row| emitter.emit_row(pending_row, &date_inference))?;
    date_inference.check_explicit_order()?;
    if !report.layout.key.is_empty() {
        report.layout.date_order = date_inference.get_order().or(report.layout.date_order);
    }
    report.times_dropped = emitter.dropped_time_count;
    match (emitter.first_dropped_time, emitter.dropped_time_count) {
        (Some((line, time_text)), count) if options.strict => {
            return Err(InputError::StrictTime { file: file.clone(), line, value: time_text, count });
        }
        (Some((line, time_text)), count) => {
            report.add_warning(format!(
                "line {line}: {time_text:?} is not a valid time; the time was dropped from {count} row(s)"
            ));
        }
        (None, _) => {}
    }
    // If one column is both the time and `updated_at`, the warning about dropped times covers it.
    if let Some(line) = emitter.first_ignored_update_time_line
        && dump.mapping.get_column(Field::UpdatedAt) != dump.mapping.get_column(Field::Time)
    {
        dump.report.add_warning(format!(
            "line {line}: updated_at is invalid, ambiguous or in the future; it was ignored in {} row(s)",
            emitter.ignored_update_time_count
        ));
    }
    emit_event(emitter.callback, dump.build_end_event())?;
    dump.finish_report()
}

/// Returns the first unmapped column whose current cell is a date, if the file has no time column.
fn find_unmapped_date_column(dump: &DumpReader, time_parser: &TimeParser) -> Option<String> {
    let is_time_unmapped = !dump.has_column(Field::Time) && !dump.is_overridden(Field::Time);
    let mut cells = dump
        .iter_unmapped_cells()
        .filter(|&(column, _)| is_time_unmapped && !aliases::is_unrelated_time(&dump.normalized_names[column]));
    cells
        .find(|(_, cell)| time_parser.is_unambiguous_date(cell))
        .map(|(column, _)| dump.table.columns()[column].clone())
}

/// Resolves the times of each row and passes the row to the callback.
struct RowEmitter<'r> {
    callback: ReaderCallback<'r, ParsedRow>,
    time_parser: &'r TimeParser,
    dropped_time_count: u64,
    /// The line and the text of the first dropped time.
    first_dropped_time: Option<(u64, String)>,
    ignored_update_time_count: u64,
    first_ignored_update_time_line: Option<u64>,
}

impl RowEmitter<'_> {
    fn emit_row(&mut self, pending_row: PendingRow, date_inference: &DateInference) -> Result<(), InputError> {
        let PendingRow { row, omitted, line, time_text, parsed_time, time_ms, parsed_update_time } = pending_row;
        let mut parsed_row = match row {
            Ok(parsed_row) => parsed_row,
            Err(reject) => return emit_event(self.callback, ReaderEvent::Row(Row::Bad(reject))),
        };
        let time = date_inference
            .resolve_time(parsed_time)
            .ok_or_else(|| date_inference.build_ambiguity_error(line, &time_text))?
            .and_then(|time| self.time_parser.filter_valid(time));
        if time.is_none() && parsed_time != ParsedTime::Absent {
            self.dropped_time_count += 1;
            self.first_dropped_time.get_or_insert_with(|| (line, truncate_value(&time_text)));
        }
        let millisecond = time
            .and_then(|time| parse_millisecond(&time_text, time).or_else(|| get_matching_millisecond(time_ms?, time)));
        let updated_at = date_inference.resolve_update_time(parsed_update_time).flatten();
        if updated_at.is_none() && parsed_update_time != ParsedTime::Absent {
            self.ignored_update_time_count += 1;
            self.first_ignored_update_time_line.get_or_insert(line);
        }
        parsed_row.set_times(time, millisecond, updated_at);
        if omitted != OmittedFields::default() {
            emit_event(self.callback, ReaderEvent::Omitted(omitted))?;
        }
        emit_event(self.callback, ReaderEvent::Row(Row::Good(parsed_row)))
    }
}
