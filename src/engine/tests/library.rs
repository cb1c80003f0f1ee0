//! The guarantees of the Rust API to a program that embeds the library.

use std::{error::Error as _, fs, sync::Arc, thread};

use serde_json::json;

use super::harness::{export_reviews, ingest_reviews};
use crate::{
    Answer, Basis, CatalogEntry, Error, IfLocked, Invalid, ListOptions, Notice, Reader, Request, Result, Review,
    Silent, Writer, WriterOptions,
    input::{Field, RowFault},
    testing::make_review,
};

#[test]
fn reader_is_thread_safe_and_reloads_replaced_store() {
    let directory = tempfile::tempdir().unwrap();
    let [path, replacement, copy] = ["store", "next", "copy"].map(|name| directory.path().join(name));
    ingest_reviews(&path, &[make_review("ann", "tea", 5.0, "green"), make_review("bob", "jam", 4.0, "plum")]).unwrap();
    ingest_reviews(&replacement, &[make_review("ann", "rye", 5.0, "dark"), make_review("cy", "oats", 4.0, "mild")])
        .unwrap();
    let reader = Reader::open(&path).unwrap();
    let get_top_item = |reader: &Reader| reader.recommend("ann", &ListOptions::default()).unwrap().remove(0).item;
    thread::scope(|scope| {
        for _ in 0..4 {
            let (shared, cloned) = (&reader, reader.clone());
            scope.spawn(move || {
                (0..50).for_each(|_| assert_eq!([get_top_item(shared), get_top_item(&cloned)], ["jam", "jam"]))
            });
        }
    });

    fs::rename(&path, directory.path().join("old")).unwrap();
    fs::rename(&replacement, &path).unwrap();
    let mut exported = Vec::new();
    let collect_review = |review| {
        exported.push(review);
        Ok::<_, Error>(())
    };
    reader.export_reviews(collect_review).unwrap();
    reader.backup(&copy, Arc::new(Silent)).unwrap();
    assert_eq!([exported, export_reviews(&copy)], [export_reviews(&path), export_reviews(&path)]);
    assert_eq!(get_top_item(&reader), "oats");
}

#[test]
fn locked_store_fails_when_if_locked_is_fail() {
    let directory = tempfile::tempdir().unwrap();
    ingest_reviews(directory.path(), &[make_review("ann", "tea", 5.0, "")]).unwrap();
    let open_writer =
        || Writer::open_with(&directory, WriterOptions { if_locked: IfLocked::Fail, ..WriterOptions::default() });
    let first = open_writer().unwrap();
    assert!(matches!(open_writer(), Err(Error::Locked { holder }) if holder.contains(&std::process::id().to_string())));
    drop(first);
    open_writer().unwrap();
}

#[test]
fn api_rows_are_validated_like_file_rows() {
    let directory = tempfile::tempdir().unwrap();
    let far_future = Review { time: Some(i64::MAX / 2), ..make_review(" ann ", "tea\n", 5.0, "") };
    ingest_reviews(directory.path(), &[far_future, make_review("bob", "jam", 4.0, "")]).unwrap();
    assert_eq!(export_reviews(directory.path())[0], make_review("ann", "tea", 5.0, ""));
    for (invalid_review, expected) in [
        (make_review(" ", "tea", 5.0, ""), RowFault::NoId(Field::User)),
        (make_review("ann", &"x".repeat(2000), 5.0, ""), RowFault::LongId(Field::Item)),
        (make_review("ann", "tea", 6.0, ""), RowFault::OffScale(6.0, Default::default())),
    ] {
        let error = ingest_reviews(directory.path(), &[make_review("cy", "tea", 3.0, ""), invalid_review]).unwrap_err();
        assert!(matches!(error, Error::Invalid(Invalid::Row { number: 2, fault }) if fault == expected), "{error}");
    }

    let make_ungrouped_entry =
        |item: &str| CatalogEntry { item: item.into(), group: Some(String::new()), ..Default::default() };
    Writer::open(&directory).unwrap().catalog(["tea", "jam"].map(make_ungrouped_entry)).unwrap();
    let reader = Reader::open(&directory).unwrap();
    assert_eq!(reader.recommend("cy", &ListOptions::default()).unwrap().len(), 2);
    assert_eq!(reader.predict(" ann ", "tea").unwrap().basis, Basis::Personal);
}

#[test]
fn error_source_is_underlying_cause() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("reviews.db"), "not a database, though long enough to be read as one").unwrap();
    let errors =
        [Reader::open(&directory).map(drop), Writer::create(directory.path().join("reviews.db/below")).map(drop)];
    for error in errors.map(Result::unwrap_err) {
        assert!(error.to_string().contains(&error.source().unwrap().to_string()), "{error}");
    }
}

#[test]
fn json_request_is_validated_and_answered() {
    let directory = tempfile::tempdir().unwrap();
    ingest_reviews(
        directory.path(),
        &[make_review("ann", "tea", 5.0, "green"), make_review("bob", "jam", 4.0, "plum")],
    )
    .unwrap();
    let run_request = |request: serde_json::Value| {
        let request: Request = serde_json::from_value(request).map_err(|error| error.to_string())?;
        let (mut notices, mut row_count) = (Vec::new(), 0);
        let on_answer = |answer: Answer<'_>| {
            if let Answer::Notice(notice) = answer {
                notices.push(notice);
            }
            answer.each_row(|row| {
                assert_eq!(row.len(), request.columns().len());
                row_count += 1;
                Ok::<_, Error>(())
            })
        };
        Reader::open(&directory).unwrap().answer(&request, on_answer).map_err(|error| error.to_string())?;
        Ok::<_, String>((row_count, notices))
    };
    for (request, row_count, notices) in [
        (json!({"query": "recommend", "user": ["ann", "nobody"], "n": 1}), 2, vec![]),
        (json!({"query": "recommend", "text": "zzz", "liked": ["tea"]}), 1, vec![Notice::TextPassedOver]),
        (json!({"query": "similar", "all": true}), 2, vec![]),
        (json!({"query": "similar", "user": "ann"}), 1, vec![]),
        (json!({"query": "similar", "item": "tea", "only": ["no"]}), 0, vec![Notice::UnmatchedFilter("only")]),
        (json!({"query": "predict", "pairs": [["ann", "jam"]]}), 1, vec![]),
    ] {
        assert_eq!(run_request(request), Ok((row_count, notices)));
    }
    for (request, expected_message) in [
        (json!({"query": "recommend", "user": ["ann"], "all": true}), "user and all are mutually exclusive"),
        (json!({"query": "similar"}), "exactly one"),
        (json!({"query": "recommend", "all": true, "catgory": "tea"}), "catgory"),
    ] {
        assert!(run_request(request).unwrap_err().contains(expected_message));
    }
}
