//! Turns each event row into an insert, an update or a duplicate. An update withdraws the stored event, which `undo`
//! restores, and inserts the new state.
//!
//! Like reviews, rows are spooled until the end of their dump, except for the first dump of a store without events.

use std::{borrow::Cow, env::temp_dir};

use foldhash::{HashMap, HashSet};
use strum::VariantArray;

use super::id_order::sort_by_id;
use crate::{
    Error, Event, EventKind, Result,
    error::WithPath,
    id::{EventId, ItemId, UserId},
    ingest::{
        context::LoadContext,
        identity::{
            dump_history::DumpHistory,
            events::{find_by_source_id, find_cancellation, match_events},
            incoming_dump::IncomingDump,
            overlap::format_ambiguity_warning,
            placeholder::check_buyers,
            rejected_rows::RejectedEvents,
        },
        names::NameResolver,
        rows::{
            event_cache::{CachedEvent, EventCache, EventContent},
            multi_index::hash_key,
        },
        summary::{IngestCounts, RESENT_DUMP_WARNING, RowOutcome},
    },
    input::{DumpColumns, FileKind, RejectedRowKeys, Spool, ids::fold_email},
    store::{
        AmendedTable, AmendmentRepository, EventRepository, GUEST_ORDER_PREFIX, TombstoneRepository, UserRepository,
        compute_event_fingerprint, parse_column,
    },
};

pub struct EventWriter<'a> {
    context: LoadContext<'a>,
    tombstones: TombstoneRepository<'a>,
    cache: EventCache<'a>,
    history: DumpHistory,
    dump: IncomingDump,
    /// Each row, and whether its order line is cancelled.
    spool: Spool<(Event, bool)>,
    /// The content of each spooled row, or `None` if it is erased.
    rows: Vec<Option<EventContent>>,
    /// The indexes of the spooled rows whose order line is cancelled.
    cancelled_rows: Vec<usize>,
    /// The hashes of the event ids of the rows that were inserted without a lookup.
    seen_ids: HashSet<u64>,
    rejected_rows: RejectedEvents,
    /// Whether the input has had each [`EventKind`].
    has_kind: [bool; EventKind::VARIANTS.len()],
    last_id: EventId,
    withdrawn_ids: Vec<EventId>,
    /// The users of outdated rows, whose ids may have been allocated for nothing.
    outdated_users: Vec<UserId>,
    /// The number of inserted events of each user and of each item.
    user_counts: HashMap<UserId, u32>,
    item_counts: HashMap<ItemId, u32>,
    has_amendments: bool,
    pub counts: IngestCounts,
}

impl<'a> EventWriter<'a> {
    pub fn new(context: LoadContext<'a>, tombstones: TombstoneRepository<'a>) -> Result<Self> {
        Ok(Self {
            context,
            tombstones,
            cache: EventCache::new(context)?,
            history: DumpHistory::load_records(context.database, FileKind::Events)?,
            dump: IncomingDump::default(),
            spool: Spool::default(),
            rows: Vec::new(),
            cancelled_rows: Vec::new(),
            seen_ids: HashSet::default(),
            rejected_rows: RejectedEvents::default(),
            has_kind: Default::default(),
            last_id: context.initial_ids.event,
            withdrawn_ids: Vec::new(),
            outdated_users: Vec::new(),
            user_counts: HashMap::default(),
            item_counts: HashMap::default(),
            has_amendments: false,
            counts: IngestCounts::default(),
        })
    }

    pub fn has_changes(&self) -> bool {
        self.last_id > self.context.initial_ids.event || !self.withdrawn_ids.is_empty() || self.has_amendments
    }

    /// Returns a lower bound on the number of new events: each spooled row may repeat a cached event.
    pub fn estimate_new_rows(&self) -> u64 {
        u64::from(self.last_id.0 - self.context.initial_ids.event.0)
            + self.rows.len().saturating_sub(self.cache.len()) as u64
    }

    pub fn start_dump(&mut self, dump_number: u32, columns: DumpColumns) {
        self.dump = IncomingDump::new(dump_number, columns);
        self.history.next_id = self.last_id.0 + 1;
    }

    /// `is_cancelled` marks a line of a failed or refunded order, which is stored as a purchase and its return.
    pub fn add_event(&mut self, event: &Event, is_cancelled: bool, names: &mut NameResolver<'_>) -> Result<()> {
        self.has_kind[event.kind as usize] = true;
        self.dump.record_event(event);
        let mut row = None;
        if !self.tombstones.is_event_tombstoned(event)? {
            let (user, item) = names.resolve_pair(names.declared.exclude_guest(event.user.as_deref()), &event.item)?;
            let content = *row.insert(EventContent::new(user, item, event));
            let is_first_dump = !self.context.had_events && self.history.records().is_empty();
            if is_first_dump && event.id.as_ref().is_none_or(|id| self.seen_ids.insert(hash_key((id, item)))) {
                self.counts.added += 1;
                return self.insert_line(event, content, is_cancelled, names);
            }
            self.cache.load_groups(event, &content)?;
        }
        self.cancelled_rows.extend(is_cancelled.then_some(self.rows.len()));
        self.rows.push(row);
        self.spool.push(&(event.clone(), is_cancelled)).with_path(&temp_dir())
    }

    pub fn skip_row(&mut self) {
        self.dump.skip_row();
    }

    pub fn record_rejected_row(&mut self, row: &RejectedRowKeys, names: &NameResolver<'_>) -> Result<()> {
        if self.context.is_full_export() && self.context.had_events {
            self.rejected_rows.record_row(row, self.context.database, &names.declared)?;
        }
        Ok(())
    }

    /// Matches and applies the spooled rows. Returns warnings about the dump.
    pub fn end_dump(&mut self, raw_hash: u128, names: &mut NameResolver<'_>) -> Result<Vec<String>> {
        let (mut spool, mut rows) = (std::mem::take(&mut self.spool), std::mem::take(&mut self.rows));
        let cancelled_rows = std::mem::take(&mut self.cancelled_rows);
        let erased_count = rows.iter().filter(|row| row.is_none()).count();
        self.counts.forgotten += erased_count as u64;
        if self.dump.row_count == 0 {
            return Ok(Vec::new());
        }
        if !self.context.is_full_export() && self.dump.is_resent(raw_hash, &self.history) {
            self.counts.duplicates += (rows.len() - erased_count) as u64;
            return Ok(vec![RESENT_DUMP_WARNING.to_owned()]);
        }
        if !self.dump.has_key_column() {
            rows.iter_mut().flatten().for_each(|row| row.source_id_hash = None);
        }
        let matches = match_events(&rows, &self.dump, &self.history, &mut self.cache, &self.context)?;
        // Cancelled lines claim their returns first, so that a paid line of the same item cannot take one.
        let mut cancellations = HashMap::default();
        for index in cancelled_rows.into_iter().filter_map(|row_index| matches.matches[row_index]) {
            cancellations.extend(self.claim_cancellation(index).map(|cancellation| (index, cancellation)));
        }
        for ((spooled, row), index) in spool.iter().with_path(&temp_dir())?.zip(rows).zip(matches.matches) {
            let ((event, is_cancelled), Some(row)) = (spooled.with_path(&temp_dir())?, row) else { continue };
            let index = index.filter(|&index| !self.cache[index].is_withdrawn);
            let outcome = match index.or_else(|| find_by_source_id(&row, &self.dump, &mut self.cache)) {
                Some(index) => self.merge_row(index, cancellations.remove(&index), event, row, is_cancelled, names)?,
                None => self.insert_line(&event, row, is_cancelled, names).map(|()| RowOutcome::Added)?,
            };
            self.counts.record_outcome(outcome);
        }
        self.history.push(self.dump.to_record(raw_hash, self.history.next_id));
        Ok(Vec::from_iter(format_ambiguity_warning(matches.ambiguous_count)))
    }

    /// Replaces each stored event of `users` with a guest event. Returns the number of events.
    pub fn convert_to_guests(&mut self, users: &[UserId], names: &mut NameResolver<'_>) -> Result<u64> {
        users.iter().try_for_each(|user| self.cache.load_events("user = ? ORDER BY id", [user]))?;
        let event_count = self.cache.len();
        self.history.push_synthetic_record(self.last_id.0 + 1);
        for index in 0..event_count {
            let CachedEvent { id, content, is_cancellation, .. } = self.cache[index];
            let event = EventRepository::new(self.context.database).read_event(id)?;
            self.withdraw_event(index);
            self.insert_event(&event, EventContent { user: None, ..content }, is_cancellation, names)?;
        }
        Ok(event_count as u64)
    }

    pub fn check_placeholders(&self, names: &NameResolver<'_>) -> Result<()> {
        check_buyers(
            self.cache.iter_inserted().filter(|event| !event.is_cancellation).map(|event| &event.content),
            names,
        )
    }

    /// Withdraws the stored events that a full export omits. Only the kinds that occur in the export are affected,
    /// because orders and views come from separate feeds.
    pub fn withdraw_omitted_events(&mut self) -> Result<()> {
        let Some(removal) = self.context.replace else { return Ok(()) };
        self.has_kind[EventKind::Return as usize] |= self.has_kind[EventKind::Purchase as usize];
        let query = "SELECT id, iif(alias IS NULL, user, NULL), item, kind FROM events WHERE id <= ?";
        let mut statement = self.context.database.connection.prepare(query)?;
        let mut rows = statement.query([self.context.initial_ids.event])?;
        let (mut total, mut removed) = (0, 0);
        while let Some(row) = rows.next()? {
            if self.has_kind[parse_column::<EventKind>(row, 3)? as usize] {
                total += 1;
                let is_in_input = self.cache.find_by_id(row.get(0)?).is_some_and(|event| event.last_dump > 0);
                if !is_in_input && !self.rejected_rows.may_refer_to(row.get(1)?, row.get(2)?) {
                    self.withdrawn_ids.push(row.get(0)?);
                    removed += 1;
                }
            }
        }
        self.rejected_rows.unattributed_row.check_removal(removed)?;
        self.counts.removed += removed;
        if self.context.is_dry_run() { Ok(()) } else { removal.check_limit(removed, total, "events") }
    }

    /// Moves the withdrawn events, and saves the counters. Call before the load is recorded, which ends its log.
    pub fn save_changes(&mut self) -> Result<()> {
        let database = self.context.database;
        for (user, count) in sort_by_id(std::mem::take(&mut self.user_counts)) {
            database.execute_statement("UPDATE users SET events = events + ? WHERE id = ?", (count, user))?;
        }
        for (item, count) in sort_by_id(std::mem::take(&mut self.item_counts)) {
            database.execute_statement("UPDATE items SET events = events + ? WHERE id = ?", (count, item))?;
        }
        if !self.withdrawn_ids.is_empty() {
            EventRepository::new(database).withdraw_events(&self.withdrawn_ids, self.context.load_id)?;
        }
        self.outdated_users
            .iter()
            .try_for_each(|&user| UserRepository::new(database).delete_user_if_unused(Some(user)))?;
        database.execute_statement("UPDATE state SET last_event = ?", [self.last_id]).map(drop)
    }

    /// Call after the load is recorded, because dump records refer to it.
    pub fn save_history(&self) -> Result<()> {
        self.history.save_records(self.context.database)
    }

    /// Compares `row` with the stored event `index` and its cancellation: it is a duplicate, outdated or an update.
    fn merge_row(
        &mut self,
        index: usize,
        cancellation: Option<usize>,
        event: Event,
        row: EventContent,
        is_cancelled: bool,
        names: &mut NameResolver<'_>,
    ) -> Result<RowOutcome> {
        let CachedEvent { id, content: stored, .. } = self.cache[index];
        let has_status = is_cancelled || self.dump.columns.has_status;
        // A full export may remove a user.
        let user = if self.context.is_full_export() { row.user } else { row.user.or(stored.user) };
        let is_same_content = row.is_same_content(&stored) && user == stored.user;
        let may_change_status = has_status || !is_same_content;
        let cancellation = cancellation.or_else(|| may_change_status.then(|| self.claim_cancellation(index))?);

        let mut stored_time = stored.time;
        stored_time.seconds.take_if(|&mut time| self.history.is_mistyped_time(id.0, Some(time)));
        if row.time.compare_recency(stored_time).is_lt() && !self.context.is_full_export() {
            self.outdated_users.extend(row.user);
            return Ok(RowOutcome::Duplicate);
        }
        // A return that was a row of its own is no part of the line's status, except in a full export.
        let revertible =
            cancellation.filter(|&index| self.cache[index].is_cancellation || self.context.is_full_export());
        if is_same_content {
            self.amend_event(index, &event, &row)?;
            match (is_cancelled, cancellation, revertible) {
                (true, None, _) => self.insert_cancellation(&self.read_merged_event(id, event)?, stored, names)?,
                (false, _, Some(cancellation)) => self.withdraw_event(cancellation),
                _ => return Ok(RowOutcome::Duplicate),
            }
            return Ok(RowOutcome::Updated);
        }
        let content = EventContent {
            user,
            time: row.time.fill_missing(stored.time),
            quantity_bits: row.quantity_bits.or(stored.quantity_bits),
            order_hash: row.order_hash.or(stored.order_hash),
            source_id_hash: row.source_id_hash.or(stored.source_id_hash),
            ..row
        };
        let stays_cancelled =
            if has_status { is_cancelled && revertible == cancellation } else { revertible.is_some() };
        revertible.into_iter().chain([index]).for_each(|index| self.withdraw_event(index));
        self.insert_line(&self.read_merged_event(id, event)?, content, stays_cancelled, names)?;
        Ok(RowOutcome::Updated)
    }

    /// Finds the return that cancels the purchase `index`, and marks it as part of the dump.
    fn claim_cancellation(&mut self, index: usize) -> Option<usize> {
        let line = Some(self.cache[index].content).filter(|line| line.kind == EventKind::Purchase)?;
        let cancellation = find_cancellation(&line, &mut self.cache, self.dump.number)?;
        self.cache[cancellation].last_dump = self.dump.number;
        Some(cancellation)
    }

    /// Completes `event` from the stored event `id`.
    fn read_merged_event(&self, id: EventId, event: Event) -> Result<Event> {
        if self.context.is_dry_run() {
            return Ok(event);
        }
        let stored = EventRepository::new(self.context.database).read_event(id)?;
        Ok(Event {
            time: event.time.or(stored.time),
            quantity: event.quantity.or(stored.quantity),
            order: event.order.or(stored.order),
            id: event.id.filter(|_| self.dump.has_key_column()).or(stored.id),
            ..event
        })
    }

    /// Records the source id and a later `updated_at` of a row that repeats the event `index`.
    fn amend_event(&mut self, index: usize, event: &Event, row: &EventContent) -> Result<()> {
        let CachedEvent { id, content: stored, .. } = self.cache[index];
        let source_id = event.id.as_deref().filter(|_| row.source_id_hash.is_some() && stored.source_id_hash.is_none());
        let updated_at = event.updated_at.filter(|_| event.updated_at > stored.time.updated_at);
        if source_id.is_none() && updated_at.is_none() {
            return Ok(());
        }
        if source_id.is_some() {
            self.cache.set_source_id(index, row.source_id_hash);
        }
        self.cache[index].content.time.updated_at = updated_at.or(stored.time.updated_at);
        self.has_amendments = true;
        if self.context.is_dry_run() {
            return Ok(());
        }
        let amendments = AmendmentRepository::new(self.context.database);
        amendments.amend_row(AmendedTable::Events, id.0, (source_id, updated_at), self.context.load_id)
    }

    fn insert_line(
        &mut self,
        event: &Event,
        content: EventContent,
        is_cancelled: bool,
        names: &mut NameResolver<'_>,
    ) -> Result<()> {
        self.insert_event(event, content, false, names)?;
        if is_cancelled { self.insert_cancellation(event, content, names) } else { Ok(()) }
    }

    fn insert_cancellation(&mut self, line: &Event, content: EventContent, names: &mut NameResolver<'_>) -> Result<()> {
        let event = Event { kind: EventKind::Return, quantity: None, id: None, ..line.clone() };
        let content = EventContent { kind: EventKind::Return, quantity_bits: None, source_id_hash: None, ..content };
        self.insert_event(&event, content, true, names)
    }

    /// If `content` has no user, the user of `event` is a guest placeholder.
    fn insert_event(
        &mut self,
        event: &Event,
        content: EventContent,
        is_cancellation: bool,
        names: &mut NameResolver<'_>,
    ) -> Result<()> {
        let (Event { kind, time, quantity, order, id: source_id, .. }, item) = (event, content.item);
        let alias = content.user.is_none().then(|| event.user.as_deref().map_or(Cow::from(""), fold_email));
        let user = match content.user {
            None => {
                format_guest_order_name(event, &content).map(|name| names.users.get_or_allocate(&name)).transpose()?
            }
            user => user,
        };
        let id = self.last_id.checked_next().ok_or(Error::Full("events"))?;
        self.last_id = id;
        *self.item_counts.entry(item).or_default() += 1;
        if let Some(user) = user {
            *self.user_counts.entry(user).or_default() += 1;
        }
        self.cache.insert_event(CachedEvent {
            id,
            content,
            is_cancellation,
            is_withdrawn: false,
            last_dump: self.dump.number,
        });
        let (alias, fingerprint) = (alias.as_deref(), compute_event_fingerprint(item, event));
        let (millisecond, updated_at) = (content.time.millisecond, content.time.updated_at);
        self.context.execute_write(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                id,
                user,
                item,
                kind.name(),
                time,
                quantity,
                order,
                alias,
                fingerprint,
                millisecond,
                updated_at,
                source_id,
                is_cancellation,
            ),
        )
    }

    fn withdraw_event(&mut self, index: usize) {
        self.cache[index].is_withdrawn = true;
        self.withdrawn_ids.push(self.cache[index].id);
    }
}

/// Returns the name of the synthetic user that holds a guest's basket, keyed by order id or else by timestamp.
fn format_guest_order_name(event: &Event, content: &EventContent) -> Option<String> {
    if !matches!(event.kind, EventKind::Purchase | EventKind::Return) {
        return None;
    }
    match &event.order {
        Some(order) => Some(format!("{GUEST_ORDER_PREFIX}#{order}")),
        None => event.time.filter(|_| content.time.is_exact()).map(|time| format!("{GUEST_ORDER_PREFIX}@{time}")),
    }
}
