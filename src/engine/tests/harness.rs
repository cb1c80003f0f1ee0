//! Runs actions on a real store, injects faults, and compares the store with the reference.

use std::{collections::BTreeSet, fs, path::Path};

use super::{
    generators::{PLACEHOLDER, TestDump, USER_COUNT},
    reference::{Action, ReferenceStore, sort_reviews},
};
use crate::{
    Basis, Error, HiddenItems, IngestOptions, IngestSummary, ListOptions, Reader, Result, Retrain, Review, ReviewRef,
    Settings, Writer, preview, store::fault::STEPS_UNTIL_FAILURE, testing,
};

/// Returns `PARVECMF_SEEDS` if it is set.
pub fn get_seed_count(default_count: u64) -> u64 {
    std::env::var("PARVECMF_SEEDS").map_or(default_count, |seed_count| seed_count.parse().unwrap())
}

pub fn build_settings(dims: usize) -> Settings {
    Settings { dims, epochs: Some(1), iterations: Some(1), ..testing::make_settings() }
}

/// Runs `action` on the store at `path`. `reference` is its state before the action.
pub fn run_action(path: &Path, reference: &ReferenceStore, action: &Action) -> Result<()> {
    match action {
        Action::Ingest(dump, retrain) => {
            ingest_dump(path, reference, dump, IngestOptions { retrain: *retrain, ..Default::default() })
        }
        Action::Replace(dump, removal) => {
            ingest_dump(path, reference, dump, IngestOptions { replace: Some(*removal), ..Default::default() })
        }
        Action::Catalog(entries) => Writer::open(path)?.catalog(entries.clone()).map(drop),
        Action::ReplaceCatalog(entries, removal) => {
            Writer::open(path)?.replace_catalog(entries.clone(), *removal).map(drop)
        }
        Action::Undo(removal) => Writer::open(path)?.undo_with(*removal).map(drop),
        Action::Remove(review) => {
            let mut numbers = Vec::new();
            Reader::open(path)?.export_numbered_reviews(|number, stored| {
                numbers.extend((stored == *review).then_some(ReviewRef::Number(number)));
                Ok::<_, Error>(())
            })?;
            let review_ref = match review.clone() {
                Review { user: Some(user), item, .. } => Some(ReviewRef::Pair(user, item)),
                Review { id: Some(id), .. } => Some(ReviewRef::Id(id)),
                _ => numbers.into_iter().next(),
            };
            Writer::open(path)?.remove_reviews(review_ref.as_slice()).map(drop)
        }
        Action::Forget(user) => Writer::open(path)?.forget(&[format!(" {user}")]).map(drop),
        Action::Hide(item) => HiddenItems::open(path)?.hide(std::slice::from_ref(item)).map(drop),
        Action::Train(dims) => Writer::open(path)?.train(&build_settings(*dims)).map(drop),
        Action::Repair => Writer::open(path)?.repair().map(|report| assert!(report.ok, "{report:?}")),
    }
}

/// Also asserts that a preceding dry run reports the same counts.
fn ingest_dump(path: &Path, reference: &ReferenceStore, dump: &TestDump, mut options: IngestOptions) -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, dump.to_csv()).unwrap();
    let sources = [file.path().into()];
    options.settings = (reference.get_dims() == Settings::default().dims).then(|| build_settings(12));
    options.guests.extend((!reference.is_placeholder_declared()).then(|| PLACEHOLDER.to_owned()));
    let get_counts = |summary: &IngestSummary| {
        assert_eq!(
            summary.read,
            summary.added + summary.updated + summary.duplicates + summary.forgotten + summary.unpublished
        );
        [summary.read, summary.added, summary.updated, summary.forgotten, summary.removed, summary.unpublished]
    };
    let mut writer = Writer::create(path)?;
    let dry_run = preview(path, &sources, &options, &mut |_| Ok(()));
    let summary = writer.ingest_files(&sources, &options, &mut |reject| panic!("{reject:?}"))?;
    assert_eq!(get_counts(&dry_run.unwrap().summary), get_counts(&summary));
    Ok(())
}

/// Ingests without a reference, and creates the store if needed.
pub fn ingest_reviews(path: &Path, reviews: &[Review]) -> Result<()> {
    let mut writer = Writer::create(path)?;
    let settings = (writer.settings()? == Settings::default()).then(|| build_settings(12));
    writer
        .ingest(reviews.to_vec(), &IngestOptions { settings, retrain: Retrain::Never, ..Default::default() })
        .map(drop)
}

pub fn export_reviews(path: &Path) -> Vec<Review> {
    let mut reviews = Vec::new();
    let collect_review = |review| {
        reviews.push(review);
        Ok(())
    };
    match Reader::open(path).and_then(|reader| reader.export_reviews(collect_review)) {
        Err(Error::NoStore(_)) => {}
        result => result.unwrap(),
    }
    reviews
}

pub fn assert_passes_check(path: &Path, context: &str) {
    assert_eq!(Writer::open(path).unwrap().check().unwrap().problems, [""; 0], "{context}");
}

/// Asserts that the store has the reviews of `reference`, passes `check`, has an up-to-date model, and recommends
/// to each user exactly their unseen items.
pub fn assert_matches_reference(path: &Path, reference: &ReferenceStore, context: &str) {
    let expected = reference.list_current_reviews();
    let actual = sort_reviews(export_reviews(path));
    let common_length = actual.iter().zip(&expected).take_while(|(actual, expected)| actual == expected).count();
    assert_eq!(actual.get(common_length), expected.get(common_length), "{context}");
    assert_passes_check(path, context);
    let reader = Reader::open(path).unwrap();
    let status = reader.status().unwrap();
    let users: BTreeSet<&String> = expected.iter().filter_map(|review| review.user.as_ref()).collect();
    let mut items: BTreeSet<&String> = expected.iter().map(|review| &review.item).collect();
    let counts = [expected.len(), users.len(), items.len()].map(|count| count as u64);
    assert_eq!(([status.reviews, status.users, status.items], status.model_behind), (counts, false), "{context}");
    assert_eq!(
        [status.model.unwrap().settings.dims, reader.settings().unwrap().dims],
        [reference.get_dims(); 2],
        "{context}"
    );

    assert_eq!(reader.preview_undo().ok().and_then(|undo| undo.kind), reference.get_last_load_kind(), "{context}");

    let catalog = reference.get_catalog();
    items.extend(
        catalog.values().filter(|entry| entry.title.is_some() || entry.description.is_some()).map(|entry| &entry.item),
    );
    let get_product = |item: &String| catalog.get(item).and_then(|entry| entry.group.clone()).unwrap_or(item.clone());
    for user in (0..USER_COUNT).map(|user| format!("user{user}")) {
        let is_seen =
            |item: &String| expected.iter().any(|review| review.user.as_ref() == Some(&user) && review.item == *item);
        let unseen: BTreeSet<&String> =
            items.iter().copied().filter(|&item| !is_seen(item) && !reference.hidden.contains(item)).collect();
        let recommend =
            |all_variants| reader.recommend(&user, &ListOptions { n: 99, all_variants, ..Default::default() });
        let (all_variants_list, default_list) = (recommend(true).unwrap(), recommend(false).unwrap());
        assert_eq!(
            all_variants_list.iter().map(|recommendation| &recommendation.item).collect::<BTreeSet<_>>(),
            unseen,
            "{context}"
        );
        let expected_products: BTreeSet<String> = unseen.into_iter().map(get_product).collect();
        let listed_products: BTreeSet<String> =
            default_list.iter().map(|recommendation| get_product(&recommendation.item)).collect();
        assert_eq!((default_list.len(), &listed_products), (expected_products.len(), &expected_products), "{context}");
        for recommendation in all_variants_list {
            assert_eq!(recommendation.basis == Basis::Personal, users.contains(&user), "{context}");
            assert_eq!(
                recommendation.title,
                catalog.get(&recommendation.item).and_then(|entry| entry.title.clone()),
                "{context}"
            );
        }
    }
}

fn copy_directory(source: &Path, destination: &Path) {
    for entry in walkdir::WalkDir::new(source).into_iter().flatten() {
        let target = destination.join(entry.path().strip_prefix(source).unwrap());
        if entry.path().is_dir() {
            fs::create_dir_all(target).unwrap();
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// For each write step of `operation`, runs it on a copy of `store` with that step failing, and calls `inspect` with
/// the copy and the step index. Returns the number of steps.
pub fn fail_each_step(store: &Path, operation: impl Fn(&Path) -> Result<()>, inspect: impl Fn(&Path, u32)) -> u32 {
    let mut step_count = 0;
    loop {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("store");
        copy_directory(store, &path);
        STEPS_UNTIL_FAILURE.set(Some(step_count));
        let result = operation(&path);
        STEPS_UNTIL_FAILURE.set(None);
        if result.is_ok() {
            return step_count;
        }
        inspect(&path, step_count);
        step_count += 1;
    }
}
