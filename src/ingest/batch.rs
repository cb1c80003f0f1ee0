//! The entry point of an ingest or a dry run: feeds rows from files or from the caller to an [`IngestTransaction`].

use super::{
    memory_guard::MemoryGuard,
    options::{IngestOptions, IngestPolicy, OnReject},
    pipeline::run_pipeline,
    summary::{IngestCounts, IngestSummary, Preview},
    transaction::IngestTransaction,
};
use crate::{
    Event, Invalid, Progress, Result, Review, Scale, Settings,
    input::{
        self, DumpColumns, FileKind, FileReport, OmittedFields, ParsedRow, ReaderCallback, ReaderEvent, Row, RowFault,
        Source, rules,
    },
    store::{
        CatalogRepository, Database, EventRepository, LayoutRepository, ReviewRepository, StateRepository, WriteMode,
    },
    time::get_valid_time_range,
};

/// The number of reviews, and of events, in a [`Preview`].
const SAMPLE_COUNT: usize = 5;

/// What a [`Preview`] reports about the input, regardless of what is stored.
#[derive(Default)]
struct InputReport {
    valid_row_count: u64,
    rejected_row_count: u64,
    review_samples: Vec<Review>,
    event_samples: Vec<Event>,
    files: Vec<FileReport>,
}

impl InputReport {
    fn record_valid_row(&mut self, row: &ParsedRow) {
        self.valid_row_count += 1;
        match row {
            ParsedRow::Review(review) => {
                self.review_samples.extend((self.review_samples.len() < SAMPLE_COUNT).then(|| review.clone()));
            }
            ParsedRow::Unpublished(_) => {}
            ParsedRow::Event(event) | ParsedRow::Refunded(event) => {
                self.event_samples.extend((self.event_samples.len() < SAMPLE_COUNT).then(|| event.clone()));
            }
        }
    }

    fn into_preview(self, counts: IngestCounts) -> Preview {
        let summary = IngestSummary {
            read: self.valid_row_count + self.rejected_row_count,
            added: counts.added,
            updated: counts.updated,
            duplicates: counts.duplicates,
            rejected: self.rejected_row_count,
            forgotten: counts.forgotten,
            removed: counts.removed,
            unpublished: counts.unpublished,
            files: self.files,
            ..IngestSummary::default()
        };
        Preview { summary, samples: self.review_samples, event_samples: self.event_samples }
    }
}

pub struct IngestBatch<'a> {
    database: &'a Database,
    options: &'a IngestOptions,
    progress: &'a dyn Progress,
    mode: WriteMode,
    scale: Scale,
    settings: Settings,
    transaction: IngestTransaction<'a>,
    memory_guard: MemoryGuard,
    report: InputReport,
}

impl<'a> IngestBatch<'a> {
    /// Fails if `options` changes the scale or the settings of a store that already has data.
    pub fn new(
        database: &'a Database,
        options: &'a IngestOptions,
        mode: WriteMode,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let state = StateRepository::new(database).read_state()?;
        let scale = options.scale.unwrap_or(state.scale);
        let settings = options.settings.as_ref().unwrap_or(&state.settings);
        settings.validate()?;
        let has_reviews = ReviewRepository::new(database).has_reviews()?;
        if has_reviews && scale != state.scale {
            return Err(Invalid::ScaleDiffers { stored: state.scale, given: scale }.into());
        }
        if let Some(difference) = settings.find_difference(&state.settings)
            && (has_reviews || EventRepository::new(database).has_events()?)
        {
            return Err(difference.into());
        }
        let policy = IngestPolicy { mode, replace: options.replace, guests: &options.guests, people: &options.people };
        Ok(Self {
            database,
            options,
            progress,
            mode,
            scale,
            settings: settings.clone(),
            transaction: IngestTransaction::new(database, policy)?,
            memory_guard: MemoryGuard::default(),
            report: InputReport::default(),
        })
    }

    /// Adds each file as one dump.
    pub fn add_files(&mut self, sources: &[Source], on_reject: OnReject<'_>) -> Result<()> {
        let (scale, options, layouts) =
            (self.scale, &self.options.read, LayoutRepository::new(self.database).list_layouts()?);
        let parse_files =
            |callback: ReaderCallback<'_, ParsedRow>| input::stream_rows(sources, options, scale, &layouts, callback);
        let (mut warnings_by_file, mut omitted) = (Vec::new(), OmittedFields::default());
        self.report.files = run_pipeline(parse_files, self.progress, ParsedRow::count_text_bytes, |event| {
            match event {
                ReaderEvent::Row(Row::Good(row)) => self.add_row(row, std::mem::take(&mut omitted))?,
                ReaderEvent::Omitted(fields) => omitted = *fields,
                ReaderEvent::Row(Row::Bad(reject)) => {
                    self.report.rejected_row_count += 1;
                    self.transaction.skip_rejected_row();
                    on_reject(reject)?;
                }
                ReaderEvent::Row(Row::File) => {}
                _ if self.memory_guard.has_overflowed() => {}
                ReaderEvent::FileStart(columns) => self.transaction.start_dump(columns.clone()),
                ReaderEvent::RejectedKeys(keys) => self.transaction.record_rejected_keys(keys)?,
                ReaderEvent::FileEnd(raw_hash) => warnings_by_file.push(self.transaction.end_dump(*raw_hash)?),
            }
            Ok(())
        })?;
        for (file, warnings) in self.report.files.iter_mut().zip(warnings_by_file) {
            warnings.into_iter().for_each(|warning| file.add_warning(warning));
        }
        Ok(())
    }

    /// Adds `reviews` as one dump.
    pub fn add_reviews(&mut self, reviews: impl IntoIterator<Item = Review>) -> Result<()> {
        self.add_dump(FileKind::Reviews, reviews.into_iter().map(ParsedRow::Review))
    }

    /// Adds `events` as one dump.
    pub fn add_events(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.add_dump(FileKind::Events, events.into_iter().map(ParsedRow::Event))
    }

    /// Finishes the transaction and, except in a dry run, saves the layouts of the files.
    pub fn finish(self) -> Result<Preview> {
        self.memory_guard.finish(&self.settings)?;
        let converted_count = self.transaction.converted_row_count();
        if converted_count > 0 {
            self.progress.warning(&format!(
                "converted {converted_count} stored row(s) of newly declared guest ids to guest rows"
            ));
        }
        let was_empty = !self.transaction.had_rows();
        let (counts, load_id) = self.transaction.finish(self.scale, &self.settings)?;
        if self.mode == WriteMode::Persist {
            LayoutRepository::new(self.database)
                .save_layouts(load_id, self.report.files.iter().map(|file| &file.layout))?;
            if was_empty && counts.added > 0 && CatalogRepository::new(self.database).has_unmatched_catalog()? {
                self.progress
                    .warning("no ingested item id matches a catalogue entry; the catalogue may use another kind of id");
            }
        }
        Ok(self.report.into_preview(counts))
    }

    /// Validates the caller's rows as the file parser would, except that an invalid row is an error.
    fn add_dump(&mut self, kind: FileKind, rows: impl Iterator<Item = ParsedRow>) -> Result<()> {
        self.transaction.start_dump(DumpColumns { kind, ..DumpColumns::default() });
        let (valid_times, mut invalid_time_count) = (get_valid_time_range(), 0);
        for (number, mut row) in (1..).zip(rows) {
            if let Some(time) = row.time_mut().take_if(|time| !valid_times.contains(time)) {
                if self.options.read.strict {
                    return Err(Invalid::Row { number, fault: RowFault::ImpossibleTime(time) }.into());
                }
                invalid_time_count += 1;
            }
            let validated = match row {
                ParsedRow::Review(review) | ParsedRow::Unpublished(review) => {
                    rules::validate_review(review, self.scale).map(ParsedRow::Review)
                }
                ParsedRow::Event(event) | ParsedRow::Refunded(event) => {
                    rules::validate_event(event).map(ParsedRow::Event)
                }
            };
            self.add_row(&validated.map_err(|fault| Invalid::Row { number, fault })?, OmittedFields::default())?;
        }
        if invalid_time_count > 0 {
            self.progress.warning(&format!(
                "ignored the time of {invalid_time_count} row(s): it is before 1970 or over 1 year in the future"
            ));
        }
        self.transaction.end_dump(0)?.iter().for_each(|warning| self.progress.warning(warning));
        Ok(())
    }

    fn add_row(&mut self, row: &ParsedRow, omitted: OmittedFields) -> Result<()> {
        self.report.record_valid_row(row);
        if !self.memory_guard.has_overflowed() {
            self.transaction.add_row(row, omitted)?;
        }
        self.memory_guard.record_row(row, &self.settings, || self.transaction.estimate_min_workload());
        Ok(())
    }
}
