//! Tests of the reader events and the validation that only the ingest uses.

use std::ops::ControlFlow;

use super::{
    parsed_row::ParsedRow,
    reader_event::{DumpColumns, ReaderEvent},
    rules::{RowFault, validate_event, validate_review},
    stream::stream_rows,
};
use crate::{
    Event, Review, Scale,
    input::{Field, InputError, Layout, ReadOptions, Row, Source},
};

#[derive(Default)]
struct EventDump {
    columns: DumpColumns,
    events: Vec<Event>,
    raw_hash: u128,
}

fn read_source(source: Source, overrides: &[(Field, &str)], layouts: &[Layout]) -> Result<EventDump, InputError> {
    let columns = overrides.iter().map(|&(field, name)| (field, name.to_owned())).collect();
    let (options, mut dump) = (ReadOptions { columns, ..ReadOptions::default() }, EventDump::default());
    stream_rows(&[source], &options, Scale::default(), layouts, &mut |event| {
        match event {
            ReaderEvent::FileStart(columns) => dump.columns = columns,
            ReaderEvent::Row(Row::Good(ParsedRow::Event(event))) => dump.events.push(event),
            ReaderEvent::FileEnd(raw_hash) => dump.raw_hash = raw_hash,
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    Ok(dump)
}

fn read_csv(content: &str, overrides: &[(Field, &str)], layouts: &[Layout]) -> Result<EventDump, InputError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    read_source(file.path().into(), overrides, layouts)
}

#[test]
fn event_id_comes_from_an_alias_or_an_override_but_not_from_a_generic_id() {
    let read_id = |column: &str, overrides| {
        let dump = read_csv(&format!("user,item,event,{column}\na,b,view,7.0\n"), overrides, &[]).unwrap();
        (dump.events[0].id.clone(), dump.columns.has_generic_id_column)
    };
    for column in ["event_id", "event_uuid", "messageId", "$insert_id", "Line item ID"] {
        assert_eq!(read_id(column, &[]), (Some("7".into()), true), "{column}");
    }
    for column in ["id", "review_id", "order_item_id"] {
        assert_eq!(read_id(column, &[]), (None, false), "{column}");
    }
    assert_eq!(read_id("id", &[(Field::Id, "id")]), (Some("7".into()), false));
    assert_eq!(read_id("event_id", &[(Field::Id, "")]), (None, false));
    assert_eq!(read_id("event_id", &[(Field::Order, "event_id")]), (None, false));
}

#[test]
fn auxiliary_columns_are_no_evidence_of_the_kind() {
    for column in ["event_id", "updated_at", "review_id"] {
        let result = read_csv(&format!("user,item,{column}\na,b,1\n"), &[], &[]);
        assert!(matches!(result, Err(InputError::UnclearKind { .. })), "{column}");
    }
    assert_eq!(read_csv("user,item,quantity,message_id\na,b,1,m\n", &[], &[]).unwrap().events.len(), 1);
}

#[test]
fn saved_layout_without_auxiliary_fields_applies() {
    let json = r#"{"key":"events/table/eventid,item,modifiedat,wer","columns":[["user","wer"]]}"#;
    let layouts = [serde_json::from_str(json).unwrap()];
    let event = &read_csv("wer,item,event_id,modified_at\na,b,e,1709303400\n", &[], &layouts).unwrap().events[0];
    assert_eq!((event.user.as_deref(), event.id.as_deref()), (Some("a"), Some("e")));
    assert_eq!(event.updated_at, Some(1_709_303_400));
}

#[test]
fn continuation_row_inherits_times_but_not_the_event_id() {
    let content = "order,user,item,time,time_ms,updated_at,line_item_id,quantity\n\
                   1,a,tea,1709303400,1709303400250,1709303500,x,1\n1,,jam,,,,,1\n2,,rye,,,,,1\n";
    let events = read_csv(content, &[], &[]).unwrap().events;
    assert_eq!(events[1], Event { item: "jam".into(), id: None, ..events[0].clone() });
    assert_eq!((events[1].millisecond, events[1].updated_at), (Some(250), Some(1_709_303_500)));
    assert_eq!((events[2].millisecond, events[2].updated_at), (None, None));
}

#[test]
fn status_cancellation_and_net_quantity_columns_set_has_status() {
    let has_status = |column| {
        let content = format!("user,item,order,quantity,{column}\na,b,1,1,\n");
        read_csv(&content, &[], &[]).unwrap().columns.has_status
    };
    assert!(["Financial Status", "cancelled_at", "Quantity (- Refund)"].into_iter().all(has_status));
    assert!(!["state", "price"].into_iter().any(has_status));
}

#[cfg(feature = "arrow")]
#[test]
fn frame_hash_omits_auxiliary_columns_that_are_not_time_typed() {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};

    let build_text = |text: &str| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let batch = RecordBatch::try_from_iter([
        ("event_id", build_text("e")),
        ("user", build_text("a")),
        ("updated_at", build_text("1709303500")),
        ("item", build_text("b")),
        ("event", build_text("view")),
        ("time", Arc::new(TimestampMicrosecondArray::from(vec![1_709_303_400_123_456]))),
        ("time_ms", build_text("1709303400123")),
    ])
    .unwrap();
    let frame = crate::input::Frame::new("frame", batch.schema(), vec![batch]).unwrap();
    let EventDump { events, raw_hash, .. } = read_source(Source::Frame(frame), &[], &[]).unwrap();
    assert_eq!(raw_hash, xxhash_rust::xxh3::xxh3_128(b"a\t\tb\tview\t2024-03-01T14:30:00.123456Z\n"));
    assert_eq!((events[0].millisecond, events[0].updated_at), (Some(123), Some(1_709_303_500)));
    assert_eq!(events[0].id.as_deref(), Some("e"));
}

#[test]
fn library_rows_have_their_times_and_event_id_validated() {
    let (millisecond, updated_at) = (Some(999), Some(1_709_303_500));
    let event = Event { item: "b".into(), time: Some(5), millisecond, updated_at, ..Event::default() };
    let with_id = |id: &str| Event { id: Some(id.into()), ..event.clone() };
    assert_eq!(validate_event(with_id(" 7.0 ")), Ok(with_id("7")));
    assert_eq!(validate_event(with_id("NULL")), Ok(event.clone()));
    assert_eq!(validate_event(Event { time: None, ..event.clone() }).unwrap().millisecond, None);
    assert_eq!(validate_event(Event { millisecond: Some(1000), ..event }), Err(RowFault::Millisecond(1000)));

    let review = Review { item: "b".into(), rating: 5.0, time: Some(5), ..Review::default() };
    for updated_at in [-1, 0, i64::MAX].map(Some) {
        let row = Review { millisecond: Some(0), updated_at, ..review.clone() };
        assert_eq!(validate_review(row, Scale::default()), Ok(review.clone()));
    }
}
