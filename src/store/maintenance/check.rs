//! Verifies the integrity of a store, and repairs everything that is derived from its rows.

use foldhash::HashMap;
use rusqlite::Row;
use serde::Serialize;

use crate::{
    Error, Result,
    id::{EventId, ReviewId},
    interactions::InteractionKey,
    model::{collect_event_keys, has_exact_ratings},
    store::{
        commit::{Store, SyncGoal, is_training_required},
        directory::ModelFile,
        segments::{
            Generation, Layer, ServingModel, VerifyLevel, make_unknown_commit_error, require_tables, skip_if_damaged,
        },
        sqlite::{
            CommitLogRepository, Database, HistoryRepository, Operation, compute_event_fingerprint,
            compute_review_fingerprint, decode_event, decode_key, decode_review,
        },
    },
};

/// The result of [`Writer::check`](crate::Writer::check) or [`Writer::repair`](crate::Writer::repair).
#[derive(Clone, Debug, Serialize)]
pub struct CheckReport {
    /// Whether the store now passes every check.
    pub ok: bool,
    /// The problems that remain.
    pub problems: Vec<String>,
    /// The problems that the repair fixed.
    pub repaired: Vec<String>,
}

/// A description of each invariant violation, and the query that counts the violating rows.
const INVARIANTS: [(&str, &str); 8] = [
    (
        "reviews reference a missing user or item",
        "SELECT count(*) FROM reviews WHERE user NOT IN (SELECT id FROM users) AND user NOT NULL
            OR item NOT IN (SELECT id FROM items)",
    ),
    (
        "user-item pairs have no version that is current or withdrawn",
        "SELECT count(*) FROM (
            SELECT sum(review IS NULL) AS current_count, sum(review NOT NULL AND successor IS NULL) AS withdrawn_count
            FROM reviews LEFT JOIN superseded ON review = id WHERE user NOT NULL GROUP BY user, item
         ) WHERE current_count + withdrawn_count = 0",
    ),
    (
        "items have an incorrect review count",
        "SELECT count(*) FROM items LEFT JOIN (
            SELECT item, count(*) AS row_count, sum(id NOT IN (SELECT review FROM superseded)) AS current_count
            FROM reviews GROUP BY item
         ) ON item = id WHERE versions != ifnull(row_count, 0) OR reviews != ifnull(current_count, 0)",
    ),
    ("reviews have an id above state.last_review", "SELECT count(*) FROM reviews, state WHERE id > last_review"),
    ("events have an id above state.last_event", "SELECT count(*) FROM events, state WHERE id > last_event"),
    (
        "events reference a missing user or item",
        "SELECT count(*) FROM (SELECT user, item FROM events UNION ALL SELECT user, item FROM withdrawn_events)
         WHERE user NOT IN (SELECT id FROM users) AND user NOT NULL OR item NOT IN (SELECT id FROM items)",
    ),
    (
        "users have an incorrect event count",
        "SELECT count(*) FROM users LEFT JOIN (SELECT user, count(*) AS row_count FROM events GROUP BY user)
         ON user = id WHERE events != ifnull(row_count, 0)",
    ),
    (
        "items have an incorrect event count",
        "SELECT count(*) FROM items LEFT JOIN (SELECT item, count(*) AS row_count FROM events GROUP BY item)
         ON item = id WHERE events != ifnull(row_count, 0)",
    ),
];

/// Rebuilds SQLite's indexes and the denormalized counts in `users` and `items`.
const REBUILD_DERIVED_DATA: &str = "
    REINDEX; UPDATE items SET versions = 0, reviews = 0, events = 0; UPDATE users SET events = 0;
    UPDATE users SET events = row_count
    FROM (SELECT user, count(*) AS row_count FROM events GROUP BY user) WHERE user = id;
    UPDATE items SET events = row_count
    FROM (SELECT item, count(*) AS row_count FROM events GROUP BY item) WHERE item = id;
    UPDATE items SET versions = row_count, reviews = current_count FROM (
        SELECT item, count(*) AS row_count, sum(id NOT IN (SELECT review FROM superseded)) AS current_count
        FROM reviews GROUP BY item
    ) WHERE item = id";

/// The two copies of the model. Each is `Some` only if it passed every check.
struct ModelCopies {
    serving: Option<Layer>,
    sled: Option<Layer>,
    problems: Vec<String>,
}

/// A model that is only behind SQLite is not reported, since the next writer syncs it.
pub fn check_store(store: &Store) -> Result<CheckReport> {
    store.progress.phase("check", 0);
    let mut problems = check_database(&store.database)?;
    // The model cannot be verified against a damaged database.
    if problems.is_empty() {
        problems = verify_model_copies(store)?.problems;
    }
    Ok(CheckReport { ok: problems.is_empty(), problems, repaired: Vec::new() })
}

pub fn repair_store(store: &Store) -> Result<CheckReport> {
    store.progress.phase("check", 0);
    let database = &store.database;
    let mut repaired = check_database(database)?;
    if !repaired.is_empty() {
        // A failure is caused either by a remaining problem, which is reported, or by an I/O error, which is returned.
        let rebuild_result =
            database.run_transaction(|| Ok(database.connection.execute_batch(REBUILD_DERIVED_DATA)?));
        let problems = check_database(database)?;
        if !problems.is_empty() {
            if let Err(error @ Error::Io { .. }) = rebuild_result {
                return Err(error);
            }
            repaired.retain(|problem| !problems.contains(problem));
            return Ok(CheckReport { ok: false, problems, repaired });
        }
    }
    let ModelCopies { serving, sled, problems } = verify_model_copies(store)?;
    if !problems.is_empty() {
        match serving.into_iter().chain(sled).max_by_key(|layer| layer.watermark.commit.sequence) {
            Some(newest_valid_copy) => drop(store.model_publisher().publish_generation(&newest_valid_copy)?),
            None => drop(store.train_model(&store.read_state()?.settings)?),
        }
    }
    repaired.extend(problems);
    store.sync_model(SyncGoal::Current)?;
    let problems = verify_model_copies(store)?.problems;
    Ok(CheckReport { ok: problems.is_empty(), problems, repaired })
}

/// Returns the database's problems. A query that fails counts as one.
pub(super) fn check_database(database: &Database) -> Result<Vec<String>> {
    match find_database_problems(database) {
        Err(error @ Error::Database(_)) => Ok(vec![error.to_string()]),
        problems => Ok(problems?.into_iter().map(|problem| format!("reviews.db: {problem}")).collect()),
    }
}

fn find_database_problems(database: &Database) -> Result<Vec<String>> {
    let mut problems: Vec<String> = database.query_column("PRAGMA integrity_check(10)", [])?;
    problems.retain(|line| line != "ok");
    let mut report_violations = |row_count: u64, description: &str| {
        problems.extend((row_count > 0).then(|| format!("{row_count} {description}")));
    };
    for (description, query) in INVARIANTS {
        report_violations(database.query_count(query, [])?, description);
    }
    let query = "SELECT fingerprint, NULL, '', rating, time, summary, text, NULL, NULL, NULL, NULL FROM reviews";
    let mismatches =
        count_fingerprint_mismatches(database, query, |row| Ok(compute_review_fingerprint(&decode_review(row)?)));
    report_violations(mismatches?, "reviews have a checksum mismatch");
    let query = "SELECT fingerprint, NULL, '', kind, time, quantity, basket, NULL, NULL, NULL, item FROM events";
    let mismatches = count_fingerprint_mismatches(database, query, |row| {
        Ok(compute_event_fingerprint(row.get(10)?, &decode_event(row)?))
    });
    report_violations(mismatches?, "events have a checksum mismatch");
    Ok(problems)
}

/// The first column of `query` is the stored fingerprint.
fn count_fingerprint_mismatches(
    database: &Database,
    query: &str,
    compute_fingerprint: impl Fn(&Row<'_>) -> rusqlite::Result<i64>,
) -> Result<u64> {
    let mismatches = database.query_rows(query, [], |row| Ok(compute_fingerprint(row)? != row.get::<_, i64>(0)?))?;
    Ok(mismatches.into_iter().map(u64::from).sum())
}

fn verify_model_copies(store: &Store) -> Result<ModelCopies> {
    let (directory, mut problems) = (&store.directory, Vec::new());
    let serving = ServingModel::open(directory, VerifyLevel::Everything);
    let published_number = serving.as_ref().ok().map(|serving| serving.head.generation);
    if matches!(serving, Err(Error::NoModel(_)))
        && HistoryRepository::new(&store.database).find_last_run(Operation::Train)?.is_some()
    {
        problems.push(format!("{} is missing", ModelFile::Head.file_name()));
    }
    let serving = serving.and_then(|serving| verify_model(store, serving.merged, "the serving model"));
    let serving = skip_if_damaged(serving, |problem| problems.push(problem))?;

    let mut sled = None;
    if let Some(file) = directory.find_newest_generation()?.max(published_number).map(ModelFile::Generation) {
        let layer = Generation::open(directory, file)
            .and_then(|generation| generation.stack_layers(0..generation.layers.len()))
            .and_then(|layer| layer.map(|layer| verify_model(store, layer, &file.file_name())).transpose());
        sled = skip_if_damaged(layer, |problem| problems.push(problem))?.flatten();
    }
    if let (Some(serving), Some(sled)) = (&serving, &sled)
        && serving.watermark.commit.sequence > sled.watermark.commit.sequence
        && directory.find_newest_generation()? <= published_number
    {
        problems.push("sled is behind the serving model".into());
    }
    Ok(ModelCopies { serving, sled, problems })
}

/// Returns `layer` if it is complete, finite and consistent with SQLite.
fn verify_model(store: &Store, layer: Layer, copy_name: &str) -> Result<Layer> {
    let (database, state, Layer { watermark, model }) = (&store.database, store.read_state()?, &layer);
    require_tables(model, copy_name)?;
    let is_current = watermark.commit == state.commit;
    let problem = if let Some(table) = model.tables().find_non_finite_table() {
        format!("has non-finite values in table {table:?}")
    } else if !CommitLogRepository::new(database).has_commit(watermark.commit)? {
        return Err(make_unknown_commit_error(copy_name));
    } else if is_current && !has_exact_ratings(model, &read_current_ratings(database)?) {
        "does not contain the same reviews as reviews.db".into()
    } else if is_current && collect_event_keys(model) != read_event_keys(database)? {
        "does not contain the same events as reviews.db".into()
    } else if !is_training_required(&state, watermark) && !state.settings.is_satisfied_by(&model.meta.settings) {
        "was trained with settings that differ from the saved ones".into()
    } else {
        return Ok(layer);
    };
    Err(Error::Damaged(format!("{copy_name} {problem}")))
}

fn read_event_keys(database: &Database) -> Result<Vec<InteractionKey<EventId>>> {
    let query = "SELECT id, user, item FROM events WHERE user NOT NULL OR kind != 'return' ORDER BY id";
    database.query_rows(query, [], decode_key)
}

fn read_current_ratings(database: &Database) -> Result<HashMap<InteractionKey<ReviewId>, f32>> {
    let mut statement = database.connection.prepare("SELECT id, user, item, rating FROM modelled")?;
    Ok(statement.query_map([], |row| Ok((decode_key(row)?, row.get(3)?)))?.collect::<Result<_, _>>()?)
}
