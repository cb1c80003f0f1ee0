//! Fixtures and helpers for the unit tests.

use crate::{
    Generator, Review, Scale, Settings, Silent,
    ingest::{IngestPolicy, IngestTransaction},
    input::ParsedRow,
    interactions::{Dataset, DatasetView, Observation},
    model::{Model, Trainer, TrainingConfig, append_in_memory},
    store::{Database, DatasetRepository, StateRepository},
};

pub const SAMPLE_GENERATOR: Generator =
    Generator { reviews: 3000, users: 500, items: 160, words: 20, vocabulary: 500, seed: 7 };

pub fn make_review(user: &str, item: &str, rating: f64, text: &str) -> Review {
    Review { user: Some(user.into()), item: item.into(), rating, text: text.into(), ..Review::default() }
}

/// Settings for a small model that trains quickly.
pub fn make_settings() -> Settings {
    Settings { dims: 12, epochs: Some(8), sample: 1e-2, ..Settings::default() }
}

/// Ingests `reviews` into an in-memory database and loads them. The database is returned for name lookups.
pub fn build_dataset(reviews: impl IntoIterator<Item = Review>) -> (Dataset, Database) {
    let database = Database::create_in_memory().unwrap();
    let mut transaction = IngestTransaction::new(&database, IngestPolicy::default()).unwrap();
    transaction.start_dump(Default::default());
    for review in reviews {
        transaction.add_row(&ParsedRow::Review(review), Default::default()).unwrap();
    }
    transaction.end_dump(0).unwrap();
    transaction.finish(Scale::default(), &Settings::default()).unwrap();
    let state = StateRepository::new(&database).read_state().unwrap();
    (DatasetRepository::new(&database).load_dataset(&state, &Silent).unwrap(), database)
}

pub fn fit_model(dataset: &Dataset, settings: &Settings) -> Model {
    fit_model_on(dataset, &dataset.observations, &TrainingConfig::from_settings(settings))
}

pub fn fit_model_on(dataset: &Dataset, observations: &[Observation], config: &TrainingConfig) -> Model {
    Trainer::new(config, &Silent).fit_subset(dataset, DatasetView { observations, ..dataset.as_view() }).unwrap()
}

pub fn append_to_model(model: Model, dataset: &Dataset, observations: &[Observation]) -> Model {
    append_in_memory(model, dataset, DatasetView { observations, ..dataset.as_view() }, &[]).unwrap()
}

pub fn run_with_threads<T: Send>(thread_count: usize, operation: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(operation)
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f64], tolerance: f64) {
    let magnitude = expected.iter().fold(1e-6, |max_abs: f64, value| max_abs.max(value.abs()));
    let is_close = actual
        .iter()
        .zip(expected)
        .all(|(&actual, expected)| (f64::from(actual) - expected).abs() <= tolerance * magnitude);
    assert!(is_close, "{actual:?} differs from {expected:?} by more than the relative tolerance {tolerance}");
}
