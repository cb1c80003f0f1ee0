//! A store's size and freshness.

use serde::Serialize;

use crate::{
    Error, HistoryEntry, Operation, Result, Scale, Settings,
    model::ModelVocabulary,
    store::{
        Database, EventRepository, HistoryRepository, ItemRepository, LoadRepository, ReaderPool, ReviewRepository,
        Snapshot, StateRepository, StatisticsRepository,
    },
};

/// Retraining is advised if more than this share of the words appended since the last training is out of vocabulary.
const MAX_UNKNOWN_WORD_SHARE: f64 = 0.05;
/// `MAX_UNKNOWN_WORD_SHARE` applies only once the appended words exceed this share of the training words.
const MIN_NEW_TEXT_SHARE: f64 = 0.02;

const MAX_REPORTED_BURSTS: usize = 5;

/// A store's size and freshness, and whether to retrain.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
pub struct Status {
    /// Reviews, counting only the current version of each.
    pub reviews: u64,
    /// Users with a review or an event.
    pub users: u64,
    /// Items with a review or an event.
    pub items: u64,
    /// Hidden items.
    pub hidden: u64,
    /// The rating scale.
    pub scale: Scale,
    /// The size of the store's files.
    pub disk_bytes: u64,
    /// Whether a stored change has not reached the serving model yet.
    pub model_behind: bool,
    /// Whether retraining is recommended.
    pub retrain_advised: bool,
    /// The recommended action, in one sentence.
    pub advice: String,
    /// `None` if no model can be opened.
    #[serde(flatten)]
    pub model: Option<ModelStatus>,
    /// The newest evaluation.
    pub last_evaluation: Option<HistoryEntry>,
    /// The time of the newest review that is not dated in the future, in Unix seconds.
    pub newest_review: Option<i64>,
    /// When the last ingest that added a review or an event ran, in Unix seconds.
    pub last_added_at: Option<i64>,
    /// The largest bursts of new accounts. Their reviews are discounted in ranking.
    pub bursts: Vec<Burst>,
    /// Stored events.
    pub events: u64,
    /// The time of the newest event that is not dated in the future, in Unix seconds.
    pub newest_event: Option<i64>,
    /// The store's format version.
    pub format: u32,
}

/// An item with far more reviews from new accounts than its other reviews predict, which suggests spam.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
pub struct Burst {
    /// The item.
    pub item: String,
    /// How many new accounts and guests have reviewed it.
    pub new_accounts: usize,
}

/// The serving model.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
pub struct ModelStatus {
    /// When it was trained, in Unix seconds.
    pub trained_at: i64,
    /// Reviews that it was trained on.
    pub trained_reviews: u64,
    /// Reviews appended since the training.
    pub reviews_since_training: u64,
    /// The share of the words appended since the training that are not in the vocabulary.
    pub unknown_word_share: f64,
    /// The number of words in the vocabulary.
    pub vocabulary: usize,
    /// Its settings, with every automatic value resolved.
    pub settings: Settings,
}

pub fn read_status(pool: &ReaderPool) -> Result<Status> {
    match pool.take_snapshot() {
        Ok(snapshot) => read_status_with_model(pool, &snapshot),
        Err(error @ Error::NoModel(_)) => {
            let advice = format!("{error}; wait for its first ingest, or train");
            Ok(Status { retrain_advised: true, advice, ..read_database_status(pool, &*pool.lease_database()?)? })
        }
        Err(error @ Error::Damaged(_)) => Ok(Status {
            advice: format!("{error}; repair the store"),
            ..read_database_status(pool, &*pool.lease_database()?)?
        }),
        Err(error) => Err(error),
    }
}

fn read_status_with_model(pool: &ReaderPool, snapshot: &Snapshot<'_>) -> Result<Status> {
    let (watermark, meta) = (snapshot.watermark(), &snapshot.model().meta);
    let appended = meta.since_training;
    let unknown_word_share = appended.unknown_words as f64 / appended.words.max(1) as f64;
    let has_stale_vocabulary = unknown_word_share > MAX_UNKNOWN_WORD_SHARE
        && appended.words as f64 > MIN_NEW_TEXT_SHARE * meta.trained_words as f64;
    let model_behind = snapshot.is_behind()?;
    let reason = meta
        .find_retrain_reason()
        .or(has_stale_vocabulary.then_some("over 5% of the appended words are not in the vocabulary"));
    let advice = match reason {
        _ if model_behind => {
            "the model is behind the stored data; the current or the next writer will update it".into()
        }
        _ if StateRepository::new(&snapshot.database).read_state()?.needs_wal_truncation => {
            "the data of forgotten users is still on disk; the first write after all open exports end purges it".into()
        }
        Some(reason) => format!("train again: {reason}"),
        None => "no need to retrain".into(),
    };
    let mut bursts = Vec::new();
    for (item, new_accounts) in snapshot.model().burst_detector().find_bursts().into_iter().take(MAX_REPORTED_BURSTS) {
        let label = ItemRepository::new(&snapshot.database).find_item_label(item)?;
        bursts.extend(label.map(|(item, _)| Burst { item, new_accounts }));
    }
    let model = ModelStatus {
        trained_at: watermark.trained_at,
        trained_reviews: meta.trained_reviews,
        reviews_since_training: appended.reviews,
        unknown_word_share,
        vocabulary: ModelVocabulary::new(snapshot.model()).count_words(),
        settings: meta.settings.clone(),
    };
    Ok(Status {
        model_behind,
        retrain_advised: reason.is_some(),
        advice,
        bursts,
        model: Some(model),
        ..read_database_status(pool, &snapshot.database)?
    })
}

/// Returns a status with only the fields that do not depend on a model.
fn read_database_status(pool: &ReaderPool, database: &Database) -> Result<Status> {
    let counts = StatisticsRepository::new(database).read_counts()?;
    Ok(Status {
        reviews: counts.reviews,
        users: counts.users,
        items: counts.items,
        hidden: ItemRepository::new(database).count_hidden_items()?,
        scale: StateRepository::new(database).read_state()?.scale,
        disk_bytes: pool.directory.measure_disk_bytes()?,
        model_behind: true,
        retrain_advised: false,
        advice: String::new(),
        model: None,
        last_evaluation: HistoryRepository::new(database).find_last_run(Operation::Evaluate)?,
        newest_review: ReviewRepository::new(database).find_newest_review_time()?,
        last_added_at: LoadRepository::new(database).find_last_addition_time()?,
        bursts: Vec::new(),
        events: counts.events,
        newest_event: EventRepository::new(database).find_newest_event_time()?,
        format: database.format(),
    })
}
