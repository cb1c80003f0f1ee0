//! The events that an ingest has inserted, and the stored ones that its rows may repeat.

use std::{
    num::NonZeroU64,
    ops::{Index, IndexMut},
};

use foldhash::{HashMap, HashSet};
use rusqlite::Params;

use super::{
    multi_index::{MultiIndex, hash_key},
    review_content::hash_trimmed,
    row_time::RowTime,
};
use crate::{
    Event, EventKind, Result,
    id::{EventId, ItemId, UserId},
    ingest::context::LoadContext,
    store::decode_event,
};

/// An event with its names replaced by ids and hashes.
#[derive(Clone, Copy)]
pub struct EventContent {
    /// `None` for a guest.
    pub user: Option<UserId>,
    pub item: ItemId,
    pub kind: EventKind,
    pub time: RowTime,
    pub quantity_bits: Option<NonZeroU64>,
    pub order_hash: Option<NonZeroU64>,
    pub source_id_hash: Option<NonZeroU64>,
}

impl EventContent {
    pub fn new(user: Option<UserId>, item: ItemId, event: &Event) -> Self {
        let hash_name = |name: &Option<String>| NonZeroU64::new(hash_trimmed(name.as_deref()?));
        Self {
            user,
            item,
            kind: event.kind,
            time: RowTime { seconds: event.time, millisecond: event.millisecond, updated_at: event.updated_at },
            quantity_bits: event.quantity.and_then(|quantity| NonZeroU64::new(quantity.to_bits())),
            order_hash: hash_name(&event.order),
            source_id_hash: hash_name(&event.id),
        }
    }

    /// Whether this row repeats `stored` in every field that it has.
    pub fn is_same_content(&self, stored: &Self) -> bool {
        self.kind == stored.kind
            && self.time.is_same_time(stored.time)
            && self.user.or(stored.user) == stored.user
            && self.time.seconds.or(stored.time.seconds) == stored.time.seconds
            && self.quantity_bits.or(stored.quantity_bits) == stored.quantity_bits
            && self.order_hash.or(stored.order_hash) == stored.order_hash
    }

    pub fn hash_source_id_group(&self) -> Option<u64> {
        self.source_id_hash.map(|hash| hash_key(("id", hash)))
    }

    fn hash_order_group(&self) -> Option<u64> {
        self.order_hash.map(|hash| hash_key(("order", hash)))
    }

    /// Dated events are grouped by time, and undated ones by item and user.
    pub fn hash_time_group(&self) -> u64 {
        self.time.seconds.map_or_else(|| hash_key((self.item, self.user)), hash_key)
    }

    /// Two events can match only if they share one of these groups.
    pub fn iter_groups(&self) -> impl Iterator<Item = u64> + use<> {
        [Some(self.hash_time_group()), self.hash_order_group(), self.hash_source_id_group()].into_iter().flatten()
    }
}

pub struct CachedEvent {
    pub id: EventId,
    pub content: EventContent,
    pub is_cancellation: bool,
    pub is_withdrawn: bool,
    /// The number of the last dump of this ingest that contained the event, or 0.
    pub last_dump: u32,
}

pub struct EventCache<'a> {
    context: LoadContext<'a>,
    max_stored_time: Option<i64>,
    events: Vec<CachedEvent>,
    /// Covers the first `indexed_count` events. It is built lazily, since a first ingest of one dump never reads it.
    by_group: MultiIndex,
    indexed_count: usize,
    by_stored_id: HashMap<EventId, usize>,
    /// The index of each event that the ingest has inserted, in id order.
    inserted_indexes: Vec<u32>,
    loaded_groups: HashSet<u64>,
}

impl<'a> EventCache<'a> {
    pub fn new(context: LoadContext<'a>) -> Result<Self> {
        let max_stored_time = context.database.query_value("SELECT max(time) FROM events", [])?.flatten();
        let (events, by_group, indexed_count, by_stored_id, inserted_indexes, loaded_groups) = Default::default();
        Ok(Self {
            context,
            max_stored_time,
            events,
            by_group,
            indexed_count,
            by_stored_id,
            inserted_indexes,
            loaded_groups,
        })
    }

    /// Loads the stored events that share a group with `event`.
    pub fn load_groups(&mut self, event: &Event, content: &EventContent) -> Result<()> {
        if !self.context.had_events || content.item > self.context.initial_ids.item {
            return Ok(());
        }
        if content.hash_source_id_group().is_some_and(|group| self.loaded_groups.insert(group)) {
            self.load_events("name = ?", [&event.id])?;
        }
        if content.hash_order_group().is_some_and(|group| self.loaded_groups.insert(group)) {
            self.load_events("basket = ?", [&event.order])?;
        }
        if event.time <= self.max_stored_time && self.loaded_groups.insert(content.hash_time_group()) {
            match (event.time, content.user) {
                (Some(time), _) => self.load_events("time = ?", [time])?,
                (None, Some(user)) => {
                    self.load_events("time IS NULL AND item = ? AND user = ?", (content.item, user))?
                }
                (None, None) => self.load_events("time IS NULL AND item = ? AND alias NOT NULL", [content.item])?,
            }
        }
        Ok(())
    }

    /// Loads the stored events that match the SQL `condition`.
    pub fn load_events(&mut self, condition: &str, params: impl Params) -> Result<()> {
        let query = format!(
            "SELECT id, NULL, '', kind, time, quantity, basket, millisecond, updated_at, name,
                iif(alias IS NULL, user, NULL), item, is_cancellation FROM events WHERE {condition}"
        );
        let events = self.context.database.query_rows(&query, params, |row| {
            let content = EventContent::new(row.get(10)?, row.get(11)?, &decode_event(row)?);
            Ok(CachedEvent {
                id: row.get(0)?,
                content,
                is_cancellation: row.get(12)?,
                is_withdrawn: false,
                last_dump: 0,
            })
        })?;
        for event in events.into_iter().filter(|event| event.id <= self.context.initial_ids.event) {
            if *self.by_stored_id.entry(event.id).or_insert(self.events.len()) == self.events.len() {
                self.events.push(event);
            }
        }
        Ok(())
    }

    pub fn insert_event(&mut self, event: CachedEvent) {
        self.inserted_indexes.push(self.events.len() as u32);
        self.events.push(event);
    }

    /// Returns the cached events of `group` that are not withdrawn, newest first.
    pub fn list_group(&mut self, group: u64) -> Vec<usize> {
        for (index, event) in self.events.iter().enumerate().skip(self.indexed_count) {
            event.content.iter_groups().for_each(|group| self.by_group.insert(group, index));
        }
        self.indexed_count = self.events.len();
        self.by_group.iter(group).filter(|&index| !self.events[index].is_withdrawn).collect()
    }

    pub fn set_source_id(&mut self, index: usize, source_id_hash: Option<NonZeroU64>) {
        self.events[index].content.source_id_hash = source_id_hash;
        if let Some(group) = self.events[index].content.hash_source_id_group() {
            self.by_group.insert(group, index);
        }
    }

    pub fn find_by_id(&self, id: EventId) -> Option<&CachedEvent> {
        let index = match id.0.checked_sub(self.context.initial_ids.event.0 + 1) {
            Some(offset) => *self.inserted_indexes.get(offset as usize)? as usize,
            None => *self.by_stored_id.get(&id)?,
        };
        Some(&self.events[index])
    }

    pub fn iter_inserted(&self) -> impl Iterator<Item = &CachedEvent> + Clone {
        self.inserted_indexes.iter().map(|&index| &self.events[index as usize])
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }
}

impl Index<usize> for EventCache<'_> {
    type Output = CachedEvent;

    fn index(&self, index: usize) -> &CachedEvent {
        &self.events[index]
    }
}

impl IndexMut<usize> for EventCache<'_> {
    fn index_mut(&mut self, index: usize) -> &mut CachedEvent {
        &mut self.events[index]
    }
}
