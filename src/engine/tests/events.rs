//! Compares stored events with their reference model, under random actions and fault injection.

use std::{collections::BTreeSet, fs, path::Path};

use rand::{RngExt, seq::IndexedRandom};

use super::{
    event_reference::{EventAction, EventDump, EventRow, ReferenceEvents},
    generators::{FIRST_UPDATE_TIME, format_cell, generate_update_time},
    harness::{assert_passes_check, build_settings, fail_each_step, get_seed_count},
};
use crate::{
    Error, Event, EventKind, Generator, IngestOptions, ListOptions, Reader, Removal, Result, Writer,
    id::UserId,
    interactions::ITEM_BACKLOGS,
    math::{SeededRng, create_rng},
    store::NameRepository,
    testing,
};

const START_TIME: i64 = 1_600_000_000;
/// Users from this index on also check out as guests. Only the users before it are forgotten.
const FIRST_GUEST_CHECKOUT_USER: u32 = 4;

/// Each field has few values, so dumps overlap and keys repeat. Every time is exact, which makes rows without a key
/// distinctive. A return never has the time of a purchase.
fn generate_dump(rng: &mut SeededRng, row_count: usize) -> EventDump {
    let (has_status, has_guest_checkouts) = (rng.random_bool(0.7), rng.random_bool(0.4));
    let generate_row = |_| {
        let kinds = [EventKind::View, EventKind::Cart, EventKind::Return];
        let kind = if rng.random_bool(0.6) { EventKind::Purchase } else { *kinds.choose(rng).unwrap() };
        let (user, day) = (rng.random_range(0..7), rng.random_range(0..3));
        let item = format!("item{}", rng.random_range(0..4));
        let order = (kind == EventKind::Purchase && day > 0).then(|| format!("{user}-{day}"));
        let id = (kind == EventKind::Cart).then(|| format!("cart-{user}-{day}-{item}"));
        let is_guest = user == 0 || (has_guest_checkouts && order.is_some() && user >= FIRST_GUEST_CHECKOUT_USER);
        let has_key = order.is_some() || id.is_some();
        let is_cancelled = has_status && order.is_some() && rng.random_bool(0.3);
        let event = Event {
            user: (!is_guest).then(|| format!("user{user}")),
            time: Some(START_TIME + day * 86_400 + i64::from(kind == EventKind::Return)),
            quantity: has_key.then(|| f64::from(rng.random_range(1..3))),
            updated_at: generate_update_time(rng).filter(|_| has_key),
            item,
            kind,
            order,
            id,
            ..Event::default()
        };
        EventRow { event, is_cancelled }
    };
    build_dump((0..row_count).map(generate_row), has_status)
}

/// Keeps the first row of each key. A repeated event id would not be a key, and a repeated order line is another line.
fn build_dump(rows: impl IntoIterator<Item = EventRow>, has_status: bool) -> EventDump {
    let mut keys = BTreeSet::new();
    let rows = rows.into_iter().filter(|EventRow { event, .. }| {
        event.id.clone().or(event.order.clone()).is_none_or(|key| keys.insert((key, event.item.clone())))
    });
    let mut rows = Vec::from_iter(rows);
    // In a file, an order line with an empty `updated_at` takes that of the line before it.
    for EventRow { event, .. } in rows.iter_mut().filter(|row| has_status && row.event.order.is_some()) {
        event.updated_at.get_or_insert(FIRST_UPDATE_TIME);
    }
    EventDump { rows, has_status }
}

/// Returns `rows` as a full export, which has statuses and the user of every guest checkout.
fn build_full_export(mut rows: Vec<EventRow>) -> EventDump {
    for EventRow { event, .. } in &mut rows {
        if let Some(order) = event.order.as_ref().filter(|order| !order.starts_with('0')) {
            event.user = Some(format!("user{}", &order[..1]));
        }
    }
    build_dump(rows, true)
}

fn format_event(event: &Event) -> String {
    let Event { user, item, kind, time, quantity, order, .. } = event;
    [format_cell(user), item.clone(), kind.to_string(), format_cell(time), format_cell(quantity), format_cell(order)]
        .join(",")
}

/// A dump with statuses is a file, and any other is a library call.
fn ingest_event_dump(writer: &mut Writer, dump: &EventDump, replace: Option<Removal>) -> Result<()> {
    let options = IngestOptions { settings: Some(build_settings(8)), replace, ..Default::default() };
    if !dump.has_status {
        return writer.ingest_events(Vec::from_iter(dump.rows.iter().map(|row| row.event.clone())), &options).map(drop);
    }
    let mut csv = String::from("user,item,event,time,quantity,order,event_id,updated_at,status\n");
    for EventRow { event, is_cancelled } in &dump.rows {
        let (id, updated_at) = (format_cell(&event.id), format_cell(&event.updated_at));
        csv +=
            &format!("{},{id},{updated_at},{}\n", format_event(event), if *is_cancelled { "refunded" } else { "paid" });
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, csv).unwrap();
    writer.ingest_files(&[file.path().into()], &options, &mut |reject| panic!("{reject:?}")).map(drop)
}

fn run_event_action(path: &Path, action: &EventAction) -> Result<()> {
    let mut writer = Writer::create(path)?;
    match action {
        EventAction::Ingest(dump) => ingest_event_dump(&mut writer, dump, None),
        EventAction::Replace(dump) => ingest_event_dump(&mut writer, dump, Some(Removal::Any)),
        EventAction::Undo => writer.undo_with(Removal::Any).map(drop),
        EventAction::Forget(user) => writer.forget(std::slice::from_ref(user)).map(drop),
        EventAction::Train => writer.train(&build_settings(8)).map(drop),
    }
}

fn export_events(path: &Path) -> Vec<Event> {
    let mut events = Vec::new();
    let collect_event = |event| {
        events.push(event);
        Ok::<_, Error>(())
    };
    Reader::open(path).unwrap().export_events(collect_event).unwrap();
    events
}

/// Returns the events that only the store has, prefixed with `+`, and those that only `reference` has, with `-`.
fn list_differences(path: &Path, reference: &ReferenceEvents) -> Vec<String> {
    let (mut missing, mut differences) = (Vec::from_iter(reference.list_events().iter().map(format_event)), Vec::new());
    for event in export_events(path).iter().map(format_event) {
        match missing.iter().position(|expected| *expected == event) {
            Some(index) => drop(missing.swap_remove(index)),
            None => differences.push(format!("+{event}")),
        }
    }
    differences.into_iter().chain(missing.iter().map(|event| format!("-{event}"))).collect()
}

fn assert_events_match(path: &Path, reference: &ReferenceEvents, context: &str) {
    assert_eq!(list_differences(path, reference), [""; 0], "{context}");
    let events = reference.list_events();
    assert_passes_check(path, context);
    let reader = Reader::open(path).unwrap();
    let (status, users) =
        (reader.status().unwrap(), BTreeSet::from_iter(events.iter().filter_map(|event| event.user.as_ref())));
    assert_eq!(
        (status.events, status.users, status.model_behind),
        (events.len() as u64, users.len() as u64, false),
        "{context}"
    );
    for user in (1..7).map(|user| format!("user{user}")) {
        let list_items = |again| {
            let list = reader.recommend(&user, &ListOptions { n: 99, again, ..Default::default() }).unwrap();
            BTreeSet::from_iter(list.into_iter().map(|recommendation| recommendation.item))
        };
        assert_eq!(list_items(true), reference.list_purchased_items(&user), "{context}: {user}");
        assert!(list_items(false).is_disjoint(&reference.list_purchased_items(&user)), "{context}: {user}");
    }
}

#[test]
fn random_actions_store_each_event_once() {
    for seed in 0..get_seed_count(4) {
        let (directory, mut rng, mut reference) =
            (tempfile::tempdir().unwrap(), create_rng(seed, 9), ReferenceEvents::default());
        let mut previous_dumps = Vec::new();
        for iteration in 0..24 {
            let action = match rng.random_range(0..11) {
                _ if iteration == 0 => EventAction::Ingest(generate_dump(&mut rng, 80)),
                0 => EventAction::Train,
                1 => EventAction::Forget(format!("user{}", rng.random_range(1..FIRST_GUEST_CHECKOUT_USER))),
                2 | 3 if reference.count_loads() > 1 => EventAction::Undo,
                4 => {
                    let mut rows = generate_dump(&mut rng, 8).rows;
                    rows.extend(reference.get_rows().iter().filter(|_| rng.random_bool(0.75)).cloned());
                    EventAction::Replace(build_full_export(rows))
                }
                5 => EventAction::Ingest(previous_dumps.choose(&mut rng).cloned().unwrap()),
                _ => EventAction::Ingest(generate_dump(&mut rng, 10)),
            };
            if let EventAction::Ingest(dump) = &action {
                previous_dumps.push(dump.clone());
            }
            run_event_action(directory.path(), &action).unwrap();
            reference.apply_action(&action);
            assert_events_match(
                directory.path(),
                &reference,
                &format!("seed {seed}, iteration {iteration}, {action:?}"),
            );
        }
    }
}

#[test]
fn failed_event_action_is_atomic_and_repair_completes_it() {
    let (directory, mut rng, mut reference) =
        (tempfile::tempdir().unwrap(), create_rng(1, 9), ReferenceEvents::default());
    let first_dump = generate_dump(&mut rng, 60);
    let actions = [
        EventAction::Ingest(generate_dump(&mut rng, 20)),
        EventAction::Replace(build_full_export(first_dump.rows[9..].to_vec())),
        EventAction::Undo,
        EventAction::Forget("user2".into()),
    ];
    run_event_action(directory.path(), &EventAction::Ingest(first_dump.clone())).unwrap();
    reference.apply_action(&EventAction::Ingest(first_dump));
    for action in actions {
        let old = reference.clone();
        reference.apply_action(&action);
        let inspect = |path: &Path, failed_step| {
            assert!(Writer::open(path).unwrap().repair().unwrap().ok);
            let is_old = list_differences(path, &old).is_empty();
            assert_events_match(
                path,
                if is_old { &old } else { &reference },
                &format!("{action:?}, failed at step {failed_step}"),
            );
        };
        assert!(fail_each_step(directory.path(), |path| run_event_action(path, &action), inspect) > 5);
        run_event_action(directory.path(), &action).unwrap();
    }
}

#[test]
fn popular_item_backlog_keeps_events_until_forget() {
    let (directory, generator) =
        (tempfile::tempdir().unwrap(), Generator { reviews: 900, users: 900, items: 16, ..testing::SAMPLE_GENERATOR });
    let (path, events) = (directory.path(), Vec::from_iter(generator.events(6000)));
    let options = IngestOptions { settings: Some(build_settings(8)), ..Default::default() };
    Writer::create(path).unwrap().ingest_events(events[..5400].to_vec(), &options).unwrap();
    let recommend = || {
        Reader::open(path)
            .unwrap()
            .recommend("user-3", &ListOptions { include_seen: true, ..Default::default() })
            .unwrap()
    };
    let mut resolved_counts = Vec::new();
    for batch in events[5400..].chunks(30) {
        let before = recommend();
        assert!(!before.is_empty());
        resolved_counts.push(
            Writer::open(path)
                .unwrap()
                .ingest_events(batch.to_vec(), &IngestOptions::default())
                .unwrap()
                .items_resolved,
        );
        assert_passes_check(path, "after a batch");
        if resolved_counts.len() == 1 {
            run_event_action(path, &EventAction::Undo).unwrap();
            assert_eq!(format!("{:?}", recommend()), format!("{before:?}"));
        }
    }
    let touched_count: usize =
        events[5400..].chunks(30).map(|batch| BTreeSet::from_iter(batch.iter().map(|event| &event.item)).len()).sum();
    assert!(
        (1..touched_count * 3 / 4).contains(&(resolved_counts.iter().sum::<u64>() as usize)),
        "{resolved_counts:?} of {touched_count}"
    );

    let last_user = events.iter().rev().find_map(|event| event.user.clone()).unwrap();
    let user_id: UserId = {
        let reader = Reader::open(path).unwrap();
        NameRepository::new(&reader.pool.lease_database().unwrap()).find_id(&last_user).unwrap().unwrap()
    };
    let model_refers_to_user = || {
        let reader = Reader::open(path).unwrap();
        let snapshot = reader.pool.take_snapshot().unwrap();
        let (histories, backlogs) = (snapshot.model().histories(), snapshot.model().tables().view(&ITEM_BACKLOGS));
        let items = Vec::from_iter(snapshot.model().index().iter_items());
        assert!(!items.is_empty());
        let mut interactions =
            items.into_iter().flat_map(|item| histories.get_item_history(item).iter().chain(backlogs.row(item)));
        interactions.any(|interaction| interaction.counterpart_id() == user_id)
    };
    assert!(model_refers_to_user());
    run_event_action(path, &EventAction::Forget(last_user)).unwrap();
    assert!(!model_refers_to_user());
}
