//! An in-memory reference model of the stored events. An undo restores a copy of the entire state.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Event, EventKind};

#[derive(Clone, Debug, PartialEq)]
pub struct EventRow {
    pub event: Event,
    /// A cancelled order line is exported as a purchase and its return.
    pub is_cancelled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EventDump {
    pub rows: Vec<EventRow>,
    /// Whether the dump has a status column. Without one, stored order lines keep their status.
    pub has_status: bool,
}

#[derive(Debug)]
pub enum EventAction {
    Ingest(EventDump),
    Replace(EventDump),
    Undo,
    Forget(String),
    Train,
}

#[derive(Clone, Default)]
struct EventState {
    rows: Vec<EventRow>,
    dumps: Vec<EventDump>,
}

#[derive(Clone, Default)]
pub struct ReferenceEvents {
    state: EventState,
    /// The state before each load.
    undo_stack: Vec<EventState>,
    forgotten_users: Vec<String>,
}

/// Compares by key, or by content if there is none. No two generated users share an event id or an order id.
fn is_same_event(left: &Event, right: &Event) -> bool {
    if left.id.is_some() || left.order.is_some() {
        (&left.item, &left.id, &left.order) == (&right.item, &right.id, &right.order)
    } else {
        left == right
    }
}

impl ReferenceEvents {
    pub fn get_rows(&self) -> &[EventRow] {
        &self.state.rows
    }

    pub fn count_loads(&self) -> usize {
        self.undo_stack.len()
    }

    pub fn list_events(&self) -> Vec<Event> {
        let cancelled_rows = self.state.rows.iter().filter(|row| row.is_cancelled);
        let returns = cancelled_rows.map(|row| Event { kind: EventKind::Return, quantity: None, ..row.event.clone() });
        self.state.rows.iter().map(|row| row.event.clone()).chain(returns).collect()
    }

    pub fn apply_action(&mut self, action: &EventAction) {
        match action {
            EventAction::Ingest(dump) if self.state.dumps.contains(dump) => {}
            EventAction::Ingest(dump) => self.merge_dump(dump, false),
            EventAction::Replace(dump) => self.merge_dump(dump, true),
            EventAction::Undo => self.state = self.undo_stack.pop().unwrap(),
            EventAction::Forget(user) => {
                self.forgotten_users.push(user.clone());
                for state in self.undo_stack.iter_mut().chain([&mut self.state]) {
                    state.rows.retain(|row| row.event.user.as_ref() != Some(user));
                }
            }
            EventAction::Train => {}
        }
    }

    fn merge_dump(&mut self, dump: &EventDump, is_full_export: bool) {
        let previous = self.state.clone();
        let mut unmatched: Vec<EventRow> = std::mem::take(&mut self.state.rows);
        for row in &dump.rows {
            if row.event.user.as_ref().is_some_and(|user| self.forgotten_users.contains(user)) {
                continue;
            }
            let index = unmatched.iter().position(|stored| is_same_event(&stored.event, &row.event));
            let stored = index.map_or_else(|| row.clone(), |index| unmatched.remove(index));
            let is_older = row.event.updated_at.zip(stored.event.updated_at).is_some_and(|(new, old)| new < old);
            self.state.rows.push(if is_older && !is_full_export {
                stored
            } else {
                let user = row.event.user.clone().or(stored.event.user);
                let updated_at = row.event.updated_at.max(stored.event.updated_at);
                let is_cancelled = if dump.has_status { row.is_cancelled } else { stored.is_cancelled };
                EventRow { event: Event { user, updated_at, ..row.event.clone() }, is_cancelled }
            });
        }
        if is_full_export {
            let has_kind = |kind| dump.rows.iter().any(|row| row.event.kind == kind);
            let is_exported = |kind| has_kind(kind) || (kind == EventKind::Return && has_kind(EventKind::Purchase));
            unmatched.retain(|stored| !is_exported(stored.event.kind));
        }
        self.state.rows.extend(unmatched);
        // Sorted, so that an unchanged state compares equal.
        self.state.rows.sort_by_key(|EventRow { event, .. }| {
            let keyless_user = event.user.clone().filter(|_| event.order.is_none());
            (event.item.clone(), event.order.clone(), event.id.clone(), event.kind, event.time, keyless_user)
        });
        self.state.dumps.push(dump.clone());
        if self.state.rows != previous.rows {
            self.undo_stack.push(previous);
        }
    }

    /// No generated return has a quantity or an order, so it cancels its user's newest earlier purchase.
    pub fn list_purchased_items(&self, user: &str) -> BTreeSet<String> {
        let events = self.state.rows.iter().filter(|row| !row.is_cancelled).map(|row| &row.event);
        let mut user_events = Vec::from_iter(events.filter(|event| event.user.as_deref() == Some(user)));
        user_events.sort_by_key(|event| event.time);
        let mut net_counts = BTreeMap::<&String, usize>::new();
        for event in user_events {
            let count = net_counts.entry(&event.item).or_default();
            *count = (*count + usize::from(event.kind == EventKind::Purchase))
                .saturating_sub(usize::from(event.kind == EventKind::Return));
        }
        net_counts.into_iter().filter(|&(_, count)| count > 0).map(|(item, _)| item.clone()).collect()
    }
}
