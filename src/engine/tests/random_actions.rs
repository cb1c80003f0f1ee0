//! Runs random sequences of all actions, and compares the store with the reference after each.

use rand::{RngExt, seq::IndexedRandom};

use super::{
    generators::{
        ITEM_COUNT, ReviewRow, TestDump, UNDECLARED_PLACEHOLDER, USER_COUNT, generate_catalog, generate_state_change,
    },
    harness::{assert_matches_reference, get_seed_count, ingest_reviews, run_action},
    reference::{Action, ExpectedError, ReferenceStore},
};
use crate::{
    Error, ListOptions, Operation, Reader, Removal, Retrain, Review, Writer,
    math::{SeededRng, create_rng},
    testing,
};

/// The field that the faulty dumps of one run omit.
#[derive(Clone, Copy)]
enum MissingField {
    Text,
    Time,
}

fn generate_action(
    rng: &mut SeededRng,
    reference: &ReferenceStore,
    previous_dumps: &mut Vec<TestDump>,
    missing_field: MissingField,
) -> Action {
    let (user, item) =
        (format!("user{}", rng.random_range(0..USER_COUNT)), format!("item{}", rng.random_range(0..ITEM_COUNT)));
    let retrain = *[Retrain::Auto, Retrain::Never].choose(rng).unwrap();
    let removal = *[Removal::AtMostAThird, Removal::AtMostAThird, Removal::Any].choose(rng).unwrap();
    let (current_reviews, row_count) = (reference.list_current_reviews(), rng.random_range(1..9));
    let (earlier_dump, new_dump) =
        (previous_dumps.choose(rng).unwrap().clone(), TestDump::generate_random(rng, row_count));
    let drop_field = |dump| match missing_field {
        MissingField::Text => TestDump { is_text_missing: true, ..dump },
        MissingField::Time => TestDump { is_time_missing: true, ..dump },
    };
    let dump = match rng.random_range(0..46) {
        0..7 => new_dump,
        7..9 => drop_field(new_dump),
        9..12 => earlier_dump,
        12..14 => drop_field(earlier_dump),
        14 => TestDump::from_rows(earlier_dump.rows),
        // A sliding window that overlaps an earlier dump.
        15..17 => {
            let new_rows = new_dump.rows.into_iter().filter(ReviewRow::has_key);
            TestDump::from_rows(earlier_dump.rows.into_iter().take(9).skip(1).chain(new_rows).collect())
        }
        17 => {
            let reviews = [2.0, 4.5].map(|rating| testing::make_review(UNDECLARED_PLACEHOLDER, &item, rating, ""));
            return Action::Ingest(TestDump::from_rows(reviews.map(ReviewRow::from_published).into()), retrain);
        }
        18..20 => {
            let share = *[0.5, 0.9].choose(rng).unwrap();
            let retained =
                current_reviews.into_iter().filter(|_| rng.random_bool(share)).map(ReviewRow::from_published);
            let new_rows = new_dump.rows.into_iter().filter(ReviewRow::has_user);
            return Action::Replace(TestDump::from_rows(retained.chain(new_rows).collect()), removal);
        }
        20..25 => return Action::Undo(removal),
        25..27 => return Action::Remove(testing::make_review(&user, &item, 1.0, "")),
        27..29 => {
            let guests = Vec::from_iter(current_reviews.into_iter().filter(|review| review.user.is_none()));
            return guests.choose(rng).cloned().map_or(Action::Repair, Action::Remove);
        }
        29 => return Action::Forget(user),
        30 => return Action::Hide(item),
        31..33 => return Action::Catalog(generate_catalog(rng, row_count)),
        33 => return Action::ReplaceCatalog(generate_catalog(rng, 2 * row_count), removal),
        34..37 => return Action::Train(rng.random_range(8..12)),
        37..40 if reference.get_last_load_kind() == Some(Operation::Train) => return Action::Undo(removal),
        _ => {
            let known_rows = reference.iter_known_reviews().cloned().map(ReviewRow::from_published);
            let keyed_rows = Vec::from_iter(known_rows.filter(ReviewRow::has_key));
            let changes =
                (0..row_count).filter_map(|_| keyed_rows.choose(rng).map(|row| generate_state_change(rng, row)));
            let rows = Vec::from_iter(changes);
            if rows.is_empty() { new_dump } else { TestDump::from_rows(rows) }
        }
    };
    previous_dumps.push(dump.clone());
    Action::Ingest(dump, retrain)
}

#[test]
fn random_action_sequences_match_reference() {
    for seed in 0..get_seed_count(6) {
        let (directory, mut rng, mut reference) =
            (tempfile::tempdir().unwrap(), create_rng(seed, 1), ReferenceStore::default());
        let (mut previous_dumps, missing_field) = (
            vec![TestDump::generate_random(&mut rng, 25)],
            [MissingField::Text, MissingField::Time][seed as usize % 2],
        );
        for iteration in 0..70 {
            let action = match iteration {
                0 => Action::Ingest(previous_dumps[0].clone(), Retrain::Auto),
                _ => generate_action(&mut rng, &reference, &mut previous_dumps, missing_field),
            };
            let context = format!("seed {seed}, iteration {iteration}: {action:?}");
            let outcome = run_action(directory.path(), &reference, &action).map_err(|error| match error {
                Error::LargeRemoval { .. } => ExpectedError::LargeRemoval,
                Error::NothingToUndo => ExpectedError::NothingToUndo,
                Error::PlaceholderUser { .. } => ExpectedError::Placeholder,
                _ => panic!("{context}: {error}"),
            });
            assert_eq!(outcome, reference.apply_action(&action), "{context}");
            assert_matches_reference(directory.path(), &reference, &context);
        }
    }
}

#[test]
fn new_item_does_not_reuse_id_known_to_model() {
    let directory = tempfile::tempdir().unwrap();
    let ingest = |reviews: Vec<Review>| ingest_reviews(directory.path(), &reviews).unwrap();
    // Equal reviews make "large" a variant of "small".
    let make_copies =
        |item| ["ann", "bob"].map(|user| testing::make_review(user, item, 5.0, &format!("the words of {user}")));
    ingest(
        [testing::make_review("cy", "jam", 4.0, "plum")]
            .into_iter()
            .chain(make_copies("small"))
            .chain(make_copies("large"))
            .collect(),
    );
    let count_recommendations =
        || Reader::open(&directory).unwrap().recommend("cy", &ListOptions::default()).unwrap().len();
    assert_eq!(count_recommendations(), 1);

    let pairs = ["ann", "bob"].map(|user| (user.to_owned(), "large".to_owned()));
    Writer::open(&directory).unwrap().remove(&pairs).unwrap();
    ingest(vec![testing::make_review("dan", "jam", 3.0, "")]);
    Writer::open(&directory).unwrap().undo().unwrap();
    ingest(vec![testing::make_review("dan", "bread", 3.0, "")]);
    assert_eq!(count_recommendations(), 2);
}
