//! Injects a failure at each write step. All later writes fail too, as if the process had crashed.

use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

use super::{
    generators::{TestDump, generate_catalog},
    harness::{
        assert_matches_reference, assert_passes_check, build_settings, export_reviews, fail_each_step, ingest_reviews,
        run_action,
    },
    reference::{Action, ReferenceStore, sort_reviews},
};
use crate::{Error, ListOptions, Reader, Removal, Retrain, Silent, Writer, math::create_rng};

fn assert_store_is_valid(path: &Path, context: &str) {
    Reader::open(path).unwrap().recommend("user1", &ListOptions::default()).unwrap();
    assert_passes_check(path, context);
}

fn create_sample_store(path: &Path) -> ReferenceStore {
    let (mut reference, action) = (
        ReferenceStore::default(),
        Action::Ingest(TestDump::generate_random(&mut create_rng(2, 0), 30), Retrain::Auto),
    );
    run_action(path, &reference, &action).unwrap();
    reference.apply_action(&action).unwrap();
    reference
}

#[test]
fn failed_action_is_atomic_and_rerun_completes_it() {
    let (directory, mut rng, mut reference) =
        (tempfile::tempdir().unwrap(), create_rng(1, 0), ReferenceStore::default());
    let (store, entries) = (directory.path().join("store"), generate_catalog(&mut rng, 6));
    let first_dump = TestDump::generate_random(&mut rng, 30);
    let user_review = first_dump.rows.iter().find(|row| row.has_user()).unwrap().review.clone();
    let (full_export, fewer_entries) = (TestDump::from_rows(first_dump.rows[5..].to_vec()), entries[2..].to_vec());
    let mut generate_ingest = |row_count| Action::Ingest(TestDump::generate_random(&mut rng, row_count), Retrain::Auto);
    let actions = [
        Action::Ingest(first_dump, Retrain::Auto),
        generate_ingest(3),
        generate_ingest(3),
        Action::Undo(Removal::Any),
        Action::Catalog(entries),
        Action::ReplaceCatalog(fewer_entries, Removal::Any),
        Action::Undo(Removal::Any),
        Action::Replace(full_export, Removal::Any),
        Action::Hide("item2".into()),
        Action::Remove(user_review),
        Action::Forget("user3".into()),
        generate_ingest(60),
        Action::Undo(Removal::Any),
        Action::Train(12),
        Action::Train(9),
        Action::Train(10),
        Action::Undo(Removal::Any),
        Action::Repair,
        generate_ingest(2),
    ];
    for (index, action) in actions.iter().enumerate() {
        let previous = reference.clone();
        reference.apply_action(action).unwrap();
        // The last 2 actions start without `serving.head`, so that the steps of repair and recovery fail too.
        let has_model = index > 0 && index + 2 < actions.len();
        if index > 0 && !has_model {
            fs::remove_file(store.join("serving.head")).unwrap();
        }
        let step_count = fail_each_step(
            &store,
            |path| run_action(path, &previous, action),
            |path, step| {
                let (actual, context) = (sort_reviews(export_reviews(path)), format!("action {index}, step {step}"));
                assert!(
                    actual == previous.list_current_reviews() || actual == reference.list_current_reviews(),
                    "{context}"
                );
                if has_model {
                    assert_store_is_valid(path, &context);
                }
                run_action(path, &previous, action).unwrap();
                assert_matches_reference(path, &reference, &context);
            },
        );
        assert!(step_count >= 2, "action {index} has only {step_count} write steps");
        run_action(&store, &previous, action).unwrap();
        assert_matches_reference(&store, &reference, &format!("action {index}"));
    }
}

#[test]
fn interrupted_training_recovers_to_saved_settings() {
    let directory = tempfile::tempdir().unwrap();
    create_sample_store(directory.path());
    let read_dims = |path: &Path| {
        let reader = Reader::open(path).unwrap();
        let status = reader.status().unwrap();
        (reader.settings().unwrap().dims, status.model.unwrap().settings.dims, status.model_behind)
    };
    let observed_states = std::cell::RefCell::new(BTreeSet::new());
    fail_each_step(
        directory.path(),
        |path| Writer::open(path)?.train(&build_settings(9)).map(drop),
        |path, step| {
            let (saved_dims, ..) = read_dims(path);
            observed_states.borrow_mut().insert(read_dims(path));
            ingest_reviews(path, &[]).unwrap();
            assert_eq!(read_dims(path), (saved_dims, saved_dims, false), "step {step}");
        },
    );
    assert_eq!(observed_states.into_inner(), [(12, 12, false), (9, 12, true), (9, 9, false)].into());
}

#[test]
fn interrupted_backup_is_absent_or_complete() {
    let directory = tempfile::tempdir().unwrap();
    let reference = create_sample_store(directory.path());
    let step_count = fail_each_step(
        directory.path(),
        |path| Reader::open(path)?.backup(path.with_file_name("copy"), Arc::new(Silent)).map(drop),
        |path, step| {
            let (copy, context) = (path.with_file_name("copy"), format!("step {step}"));
            assert_matches_reference(path, &reference, &context);
            if let Err(Error::NoStore(_)) = Reader::open(&copy) {
                Reader::open(path).unwrap().backup(&copy, Arc::new(Silent)).unwrap();
            } else {
                run_action(&copy, &reference, &Action::Repair).unwrap();
            }
            assert_matches_reference(&copy, &reference, &context);
        },
    );
    assert!(step_count > 8, "backup has only {step_count} write steps");
}
