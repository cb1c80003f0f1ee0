//! One ingest inside the caller's SQLite transaction. It routes rows to the writers and records the load.

use super::{
    context::LoadContext,
    declared_users::DeclaredUsers,
    names::NameResolver,
    options::IngestPolicy,
    summary::IngestCounts,
    writers::{events::EventWriter, reviews::ReviewWriter},
};
use crate::{
    Operation, Result, Scale, Settings,
    id::UserId,
    input::{DumpColumns, FileKind, OmittedFields, ParsedRow, RejectedRowKeys},
    model::Workload,
    store::{
        Database, EventRepository, IdAllocator, LoadRepository, NameRepository, ReviewRepository, StateRepository,
        StoreState, TombstoneRepository, to_json,
    },
};

/// The first load builds these after its rows. One sort is much faster than millions of random B-tree inserts.
const DEFERRED_INDEXES: [&str; 7] = [
    "reviews_by_pair",
    "reviews_by_name",
    "reviews_by_time",
    "users_by_name",
    "events_by_time",
    "events_by_basket",
    "events_by_name",
];

/// The dumps that an ingest has had so far.
#[derive(Default)]
struct DumpSequence {
    /// The number of the current dump, from 1.
    number: u32,
    kind: FileKind,
    has_review_rows: bool,
    has_event_dump: bool,
}

/// For each dump call `start_dump`, `add_row` for each row and `end_dump`. Then call `finish`.
pub struct IngestTransaction<'a> {
    context: LoadContext<'a>,
    initial_state: StoreState,
    /// The statements that recreate [`DEFERRED_INDEXES`], if they were dropped.
    index_statements: Vec<String>,
    names: NameResolver<'a>,
    reviews: ReviewWriter<'a>,
    events: EventWriter<'a>,
    dumps: DumpSequence,
    /// The number of stored versions and events that were converted to guest rows.
    converted_row_count: u64,
}

impl<'a> IngestTransaction<'a> {
    pub fn new(database: &'a Database, policy: IngestPolicy<'_>) -> Result<Self> {
        let initial_state = StateRepository::new(database).read_state()?;
        let tombstones = TombstoneRepository::new(database, &initial_state.salt)?;
        let context = LoadContext {
            database,
            mode: policy.mode,
            replace: policy.replace,
            load_id: LoadRepository::new(database).get_next_load_id()?,
            initial_ids: initial_state.last_ids,
            had_reviews: ReviewRepository::new(database).has_reviews()?,
            had_events: EventRepository::new(database).has_events()?,
            has_tombstones: tombstones.has_tombstones(),
        };
        let mut transaction = Self {
            context,
            names: NameResolver {
                declared: DeclaredUsers::new(database, policy.guests, policy.people)?,
                users: IdAllocator::new(database, policy.mode)?,
                items: IdAllocator::new(database, policy.mode)?,
            },
            reviews: ReviewWriter::new(context, tombstones.clone())?,
            events: EventWriter::new(context, tombstones)?,
            initial_state,
            index_statements: Vec::new(),
            dumps: DumpSequence::default(),
            converted_row_count: 0,
        };
        if context.initial_ids.user == UserId(0) && !transaction.had_rows() && !context.is_dry_run() {
            transaction.index_statements = drop_deferred_indexes(database)?;
        }
        transaction.convert_new_placeholders()?;
        Ok(transaction)
    }

    /// Whether the store had any review or event before the ingest.
    pub fn had_rows(&self) -> bool {
        self.context.had_reviews || self.context.had_events
    }

    pub fn converted_row_count(&self) -> u64 {
        self.converted_row_count
    }

    /// Returns a lower bound on the work that the rows so far cause for the model. `text_bytes` is 0.
    pub fn estimate_min_workload(&self) -> Workload {
        let ((reviews, pending_users), events) = (self.reviews.estimate_new_rows(), self.events.estimate_new_rows());
        let users = u64::from(self.names.users.count_allocated()) + pending_users;
        let items = self.names.items.count_allocated().into();
        Workload { reviews, events, users, items, text_bytes: 0 }
    }

    pub fn start_dump(&mut self, columns: DumpColumns) {
        let dump_number = self.advance_dump_number();
        self.dumps.kind = columns.kind;
        match columns.kind {
            FileKind::Reviews => self.reviews.start_dump(dump_number, columns),
            FileKind::Events => {
                self.dumps.has_event_dump = true;
                self.events.start_dump(dump_number, columns);
            }
        }
    }

    /// `omitted` applies only to a review.
    pub fn add_row(&mut self, row: &ParsedRow, omitted: OmittedFields) -> Result<()> {
        let names = &mut self.names;
        self.dumps.has_review_rows |= matches!(row, ParsedRow::Review(_) | ParsedRow::Unpublished(_));
        match row {
            ParsedRow::Review(review) => self.reviews.add_review(review, omitted, names)?,
            ParsedRow::Unpublished(review) => self.reviews.add_unpublished_review(review, names)?,
            ParsedRow::Event(event) => self.events.add_event(event, false, names)?,
            ParsedRow::Refunded(event) => self.events.add_event(event, true, names)?,
        }
        Ok(())
    }

    pub fn skip_rejected_row(&mut self) {
        self.reviews.skip_row();
        self.events.skip_row();
    }

    /// Keeps a full export from withdrawing the stored rows that a rejected row may refer to.
    pub fn record_rejected_keys(&mut self, keys: &RejectedRowKeys) -> Result<()> {
        match self.dumps.kind {
            FileKind::Reviews => self.reviews.record_rejected_row(keys, &self.names),
            FileKind::Events => self.events.record_rejected_row(keys, &self.names),
        }
    }

    /// `raw_hash` covers the file's rows before parsing, or is 0 if there is no file. Returns warnings about the dump.
    pub fn end_dump(&mut self, raw_hash: u128) -> Result<Vec<String>> {
        match self.dumps.kind {
            FileKind::Reviews => self.reviews.end_dump(raw_hash, &mut self.names),
            FileKind::Events => self.events.end_dump(raw_hash, &mut self.names),
        }
    }

    /// Checks for placeholders, withdraws what a full export omits, and saves the counters and the undo record.
    /// Returns the counts, and the load id if anything changed.
    pub fn finish(mut self, scale: Scale, settings: &Settings) -> Result<(IngestCounts, Option<i64>)> {
        let database = self.context.database;
        self.index_statements.iter().try_for_each(|statement| database.connection.execute_batch(statement))?;
        self.reviews.check_placeholders(&self.names)?;
        self.events.check_placeholders(&self.names)?;
        // An export of events alone does not replace reviews, and conversely.
        if self.dumps.has_review_rows || !self.dumps.has_event_dump {
            self.reviews.withdraw_omitted_reviews()?;
        }
        if self.dumps.has_event_dump {
            self.events.withdraw_omitted_events()?;
        }
        let counts = self.reviews.counts + self.events.counts;
        if self.context.is_dry_run() {
            return Ok((counts, None));
        }

        self.events.save_changes()?;
        let load_id = self.record_load(scale, settings, counts.added)?;
        self.events.save_history()?;
        self.reviews.save_state()?;
        self.names.users.save_last_id()?;
        self.names.items.save_last_id()?;
        self.names.declared.save_declarations(database, load_id)?;
        Ok((counts, load_id))
    }

    /// The files of a full export share one number, so that none is deduplicated against another.
    fn advance_dump_number(&mut self) -> u32 {
        if !self.context.is_full_export() || self.dumps.number == 0 {
            self.dumps.number += 1;
        }
        self.dumps.number
    }

    /// Converts the stored rows of newly declared placeholders to guest rows. A full export resends them anyway.
    fn convert_new_placeholders(&mut self) -> Result<()> {
        let new_guests = self.names.declared.iter_new_guests();
        let users: Vec<UserId> = NameRepository::new(self.context.database).find_ids(new_guests)?;
        if !users.is_empty() && !self.context.is_full_export() {
            self.converted_row_count =
                self.events.convert_to_guests(&users, &mut self.names)? + self.reviews.convert_to_guests(&users)?;
        }
        Ok(())
    }

    /// Inserts the row of `loads` that `undo` reverts, and returns its id. Returns `None` if nothing changed.
    fn record_load(&self, scale: Scale, settings: &Settings, added_count: u64) -> Result<Option<i64>> {
        let (LoadContext { database, load_id, .. }, initial) = (self.context, &self.initial_state);
        let is_reconfigured = scale != initial.scale || *settings != initial.settings;
        if !self.reviews.has_changes() && !self.events.has_changes() && !is_reconfigured {
            return Ok(None);
        }
        let commit = LoadRepository::new(database).record_load(Operation::Ingest, initial, added_count)?;
        if !self.had_rows() || is_reconfigured {
            let (scale, settings) = (to_json(&scale)?, to_json(settings)?);
            let update = "UPDATE loads SET scale_before = nullif(?, ?), settings_before = nullif(?, ?) WHERE id = ?";
            database.execute_statement(
                update,
                (to_json(&initial.scale)?, &scale, to_json(&initial.settings)?, &settings, load_id),
            )?;
            let update = "UPDATE state SET scale = ?, settings = ?, train_from = ?";
            database.execute_statement(update, (scale, settings, commit.sequence))?;
        }
        Ok(Some(load_id))
    }
}

/// Returns the statements that recreate the indexes.
fn drop_deferred_indexes(database: &Database) -> Result<Vec<String>> {
    let mut statements = Vec::new();
    for index in DEFERRED_INDEXES {
        statements.extend(database.query_value::<String>("SELECT sql FROM sqlite_schema WHERE name = ?", [index])?);
        database.connection.execute_batch(&format!("DROP INDEX {index}"))?;
    }
    Ok(statements)
}
