//! Finds the stored event that a row is a state of: by event id, by content, or by order line.

use std::{
    num::NonZeroU64,
    ops::{ControlFlow, Range},
};

use foldhash::HashSet;

use super::{
    dump_history::DumpHistory,
    incoming_dump::IncomingDump,
    overlap::{OverlapEvidence, RowSummary, Specificity},
    pairing::{Fields, Pairing},
};
use crate::{
    EventKind, Result,
    id::{EventId, ItemId},
    ingest::{
        context::LoadContext,
        rows::{
            event_cache::{EventCache, EventContent},
            multi_index::hash_key,
        },
    },
    store::decode_event,
};

/// The stored event of each row of a dump.
pub struct EventMatches {
    /// The cache index of each row's event.
    pub matches: Vec<Option<usize>>,
    /// The number of unmatched rows that equal a stored event.
    pub ambiguous_count: usize,
}

/// Matches `rows` with the cached events, and sets the `last_dump` of those that match. A row is `None` if it is
/// erased.
pub fn match_events(
    rows: &[Option<EventContent>],
    dump: &IncomingDump,
    history: &DumpHistory,
    cache: &mut EventCache<'_>,
    context: &LoadContext<'_>,
) -> Result<EventMatches> {
    let groups = HashSet::from_iter(rows.iter().flatten().flat_map(EventContent::iter_groups));
    let mut candidates = Vec::from_iter(groups.into_iter().flat_map(|group| cache.list_group(group)));
    candidates.retain(|&index| cache[index].last_dump != dump.number);
    candidates.sort_unstable_by_key(|&index| cache[index].id);
    candidates.dedup();

    let mut pairing = Pairing::new(rows.len(), candidates.clone());
    let mut pair_by = |get_fields: fn(&EventContent) -> Option<Fields<5>>| {
        pairing.pair_rows(|row| get_fields(rows[row].as_ref()?), |index| get_fields(&cache[index].content));
    };
    // Equal content comes before the order line, so that reordered or cut-off lines do not update each other.
    pair_by(get_id_fields);
    pair_by(get_content_fields);
    pair_by(get_order_line_fields);
    pair_by(get_guest_order_line_fields);

    let (mut matches, mut evidence, mut ambiguous_count) = (pairing.matches, OverlapEvidence::default(), 0);
    for (row_index, (row, index)) in rows.iter().zip(&mut matches).enumerate() {
        let Some((row, stored)) = row.as_ref().zip(index.map(|index| &cache[index])) else { continue };
        if is_reused_key(row, &stored.content, dump) {
            *index = None;
        } else if classify_match(row, &stored.content) < Specificity::Distinctive {
            evidence.ambiguous_matches.push((row_index, stored.id.0));
        }
    }
    // A dump from before digests is recognized by having no other rows.
    let has_no_digest = |index: &Option<usize>| index.is_some_and(|index| history.has_no_digest(cache[index].id.0));
    let is_resent = rows.iter().zip(&matches).all(|(row, index)| row.is_none() || has_no_digest(index));
    if !evidence.ambiguous_matches.is_empty() && !is_resent && !context.is_full_export() {
        evidence
            .rows
            .extend(rows.iter().enumerate().filter_map(|(index, row)| Some(summarize_event(index, row.as_ref()?))));
        evidence.stored_rows.extend(
            candidates.into_iter().map(|index| (cache[index].id.0, summarize_event(index, &cache[index].content))),
        );
        evidence.repeated_ids.extend(matches.iter().flatten().map(|&index| cache[index].id.0));
        let scan_rows = |ids, visit: &mut dyn FnMut(_, _) -> _| scan_events(context, cache, ids, visit);
        (ambiguous_count, _) = evidence.resolve_matches(&mut matches, history, &scan_rows)?;
    }
    matches.iter().flatten().for_each(|&index| cache[index].last_dump = dump.number);
    Ok(EventMatches { matches, ambiguous_count })
}

/// Finds the event with the id of `row`, which an earlier row of its dump has matched or inserted.
pub fn find_by_source_id(row: &EventContent, dump: &IncomingDump, cache: &mut EventCache<'_>) -> Option<usize> {
    cache.list_group(row.hash_source_id_group()?).into_iter().find(|&index| {
        let stored = &cache[index].content;
        !is_reused_key(row, stored, dump)
            && get_id_fields(stored).map(|fields| fields[0]) == get_id_fields(row).map(|fields| fields[0])
            && stored.user.zip(row.user).is_none_or(|(stored_user, user)| stored_user == user)
    })
}

/// Finds the return that cancels the whole of the purchase `line`, unless another row of the dump has claimed it.
pub fn find_cancellation(line: &EventContent, cache: &mut EventCache<'_>, dump_number: u32) -> Option<usize> {
    cache.list_group(line.hash_time_group()).into_iter().find(|&index| {
        let get_key = |event: &EventContent| (event.user, event.item, event.time.seconds, event.order_hash);
        let stored = &cache[index];
        (stored.content.kind, stored.content.quantity_bits) == (EventKind::Return, None)
            && get_key(&stored.content) == get_key(line)
            && stored.last_dump != dump_number
    })
}

/// Whether two events at different times share a key that their source reuses.
fn is_reused_key(row: &EventContent, stored: &EventContent, dump: &IncomingDump) -> bool {
    let seconds_apart = row.time.seconds.zip(stored.time.seconds).map_or(0, |(time, other)| time.abs_diff(other));
    if row.source_id_hash.and(stored.source_id_hash).is_some() {
        // A column that was not chosen may hold session ids. A view does not move in time.
        let is_browsing = matches!(row.kind, EventKind::View | EventKind::Cart);
        seconds_apart > 0 && is_browsing && dump.columns.has_generic_id_column && row.time.updated_at.is_none()
    } else {
        // Two tills may use one order number. A change of time zone is under 1 day.
        seconds_apart >= 86_400 && row.user.is_none()
    }
}

/// A return may carry the id of the order line that it returns, so the kind is part of the key.
fn get_id_fields(event: &EventContent) -> Option<Fields<5>> {
    Some([Some(hash_key((event.source_id_hash?, event.item, event.kind))), event.user.map(hash_key), None, None, None])
}

fn get_content_fields(event: &EventContent) -> Option<Fields<5>> {
    let [quantity, order, id] =
        [event.quantity_bits, event.order_hash, event.source_id_hash].map(|hash| hash.map(NonZeroU64::get));
    let required = hash_key((event.user, event.item, event.kind, event.time.seconds));
    Some([Some(required), event.time.millisecond.map(u64::from), quantity, order, id])
}

fn get_order_line_fields(event: &EventContent) -> Option<Fields<5>> {
    let key = (event.order_hash?, event.item, event.user);
    (event.kind == EventKind::Purchase)
        .then(|| [Some(hash_key(key)), event.source_id_hash.map(NonZeroU64::get), None, None, None])
}

/// Some exports number each customer's orders from 1, so a guest's line is a user's only if their times agree.
fn get_guest_order_line_fields(event: &EventContent) -> Option<Fields<5>> {
    let key = hash_key((event.order_hash?, event.item, event.kind));
    let is_line = event.kind == EventKind::Purchase;
    let other_fields = hash_key((event.time.seconds, event.time.millisecond, event.quantity_bits));
    let time = if is_line { event.time.seconds.map(hash_key) } else { Some(other_fields) };
    Some([Some(key), event.user.map(hash_key), time, event.source_id_hash.map(NonZeroU64::get), None])
}

fn classify_event(event: &EventContent) -> Specificity {
    let (has_key, has_time) = (event.order_hash.or(event.source_id_hash).is_some(), event.time.seconds.is_some());
    if has_key || event.time.is_exact() || (has_time && event.user.is_some()) {
        Specificity::Distinctive
    } else if has_time || event.user.is_some() {
        Specificity::Partial
    } else {
        Specificity::Generic
    }
}

/// Classifies the fields that both events have.
fn classify_match(row: &EventContent, stored: &EventContent) -> Specificity {
    classify_event(&EventContent {
        time: row.time.intersect(stored.time),
        order_hash: row.order_hash.and(stored.order_hash),
        source_id_hash: row.source_id_hash.and(stored.source_id_hash),
        ..*row
    })
}

fn summarize_event(index: usize, event: &EventContent) -> RowSummary {
    let time = event.time.seconds;
    let content_hash = hash_key((event.user, event.item, event.kind, time, event.quantity_bits));
    RowSummary { index, content_hash, time, specificity: classify_event(event) }
}

/// The events of this ingest are read from `cache`, because a dry run does not write them. Cancellations are not rows.
fn scan_events(
    context: &LoadContext<'_>,
    cache: &EventCache<'_>,
    ids: Range<u32>,
    visit: &mut dyn FnMut(Option<i64>, Specificity) -> ControlFlow<()>,
) -> Result<()> {
    let mut visit_content = |content: &EventContent| visit(content.time.seconds, classify_event(content));
    if ids.start > context.initial_ids.event.0 {
        let events = ids.filter_map(|id| cache.find_by_id(EventId(id)));
        let _ = events
            .filter(|event| !event.is_withdrawn && !event.is_cancellation)
            .try_for_each(|event| visit_content(&event.content));
        return Ok(());
    }
    let query = "SELECT id, NULL, '', kind, time, NULL, basket, millisecond, NULL, name, iif(alias IS NULL, user, NULL)
                 FROM events WHERE id >= ? AND id < ? AND NOT is_cancellation";
    let mut statement = context.database.connection.prepare_cached(query)?;
    let mut rows = statement.query([ids.start, ids.end])?;
    while let Some(row) = rows.next()?
        && visit_content(&EventContent::new(row.get(10)?, ItemId(0), &decode_event(row)?)).is_continue()
    {}
    Ok(())
}
