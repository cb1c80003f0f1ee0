//! Reads reviews, events and the catalogue into the model's input types.

use std::num::NonZeroU64;

use rusqlite::{Params, Row, types::FromSql};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    commit_log::{Commit, CommitLogRepository},
    database::{Database, parse_column},
    events::EventRepository,
    reviews::ReviewRepository,
    state::{StateRepository, StoreState},
    word_index::parse_categories,
};
use crate::{
    Error, Progress, Result, Silent,
    error::check_not_stopped,
    id::{ItemId, UserId},
    interactions::{CatalogItem, ChangeSet, Dataset, EventRecord, Feedback, InteractionKey, Observation, ReviewData},
    model::ModelVocabulary,
    store::segments::{Layer, Watermark},
    text::{CorpusBuilder, Tokenizer},
    time::{get_current_time, is_future_time},
};

const SELECT_ALL_REVIEWS: &str = "SELECT id, user, item, rating, time, summary, text FROM modelled ORDER BY id";
/// The same columns and rows, for use with a further condition that selects few of them.
const SELECT_REVIEWS: &str = "SELECT id, user, item, rating, time, summary, text FROM standing
    WHERE NOT EXISTS (SELECT 1 FROM shadowed WHERE shadowed.id = standing.id)";
/// Like [`CHANGED_REVIEWS`], plus the other reviews by the same user of the same item, whose newest may have changed.
const AFFECTED_REVIEWS: &str = "FROM (
    SELECT review, user, item FROM changes WHERE sequence > ?1 AND review <= ?2
    UNION SELECT id, user, item FROM (
        SELECT user, item FROM reviews WHERE id > ?2
        UNION SELECT user, item FROM changes WHERE sequence > ?1 AND review NOT NULL
    ) CROSS JOIN standing USING (user, item) WHERE +id <= ?2
)";
const SELECT_EVENTS: &str = "SELECT id, user, item, kind, time, quantity, basket FROM events";
/// The changes after the sequence `?1` to reviews with ids up to `?2`, which a model at that watermark may contain.
const CHANGED_REVIEWS: &str = "FROM changes WHERE sequence > ?1 AND review <= ?2";
/// The same for events.
const CHANGED_EVENTS: &str = "FROM changes WHERE sequence > ?1 AND event <= ?2";
/// The number of rows between progress reports and cancellation checks.
const PROGRESS_INTERVAL: usize = 1024;

#[derive(Clone, Copy)]
pub struct DatasetRepository<'a> {
    database: &'a Database,
}

impl<'a> DatasetRepository<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database }
    }

    /// Loads every current review that is not shadowed, every event and the whole catalogue.
    pub fn load_dataset(&self, state: &StoreState, progress: &dyn Progress) -> Result<Dataset> {
        let database = self.database;
        let row_count =
            ReviewRepository::new(database).count_reviews()? + EventRepository::new(database).count_events()?;
        progress.phase("tokenise", row_count);
        let mut builder = DatasetBuilder::new(database, progress);
        builder.observations.reserve_exact(row_count as usize);
        builder.add_reviews(SELECT_ALL_REVIEWS, [])?;
        builder.add_events(&format!("{SELECT_EVENTS} ORDER BY id"), [])?;
        builder.add_catalog(|_| true)?;
        database.connection.release_memory()?;
        builder.into_dataset(state)
    }

    /// Loads everything that changed after `watermark`.
    pub fn load_changes(
        &self,
        state: &StoreState,
        watermark: &Watermark,
        progress: &dyn Progress,
    ) -> Result<ChangeSet> {
        let Watermark { commit: Commit { sequence, .. }, last: last_ids, .. } = *watermark;
        let (review_bounds, event_bounds) = ((sequence, last_ids.review), (sequence, last_ids.event));
        let mut builder = DatasetBuilder::new(self.database, progress);
        let restored_reviews = format!("{SELECT_REVIEWS} AND id IN (SELECT review {AFFECTED_REVIEWS}) ORDER BY id");
        builder.add_reviews(&restored_reviews, review_bounds)?;
        builder.add_reviews(&format!("{SELECT_REVIEWS} AND id > ? ORDER BY id"), [last_ids.review])?;
        let restored_events = format!("{SELECT_EVENTS} WHERE id IN (SELECT event {CHANGED_EVENTS}) ORDER BY id");
        builder.add_events(&restored_events, event_bounds)?;
        builder.add_events(&format!("{SELECT_EVENTS} WHERE id > ? ORDER BY id"), [last_ids.event])?;
        let updated_catalog_items = CommitLogRepository::new(self.database).list_updated_catalog_items(sequence)?;
        if !updated_catalog_items.is_empty() {
            builder.add_catalog(|item| updated_catalog_items.binary_search(&item).is_ok())?;
        }
        let review_keys = format!("SELECT review, user, item {AFFECTED_REVIEWS}");
        let event_keys = format!("SELECT DISTINCT event, user, item {CHANGED_EVENTS}");
        Ok(ChangeSet {
            retracted_reviews: self.database.query_rows(&review_keys, review_bounds, decode_key)?,
            retracted_events: self.database.query_rows(&event_keys, event_bounds, decode_key)?,
            updated_catalog_items,
            added: builder.into_dataset(state)?,
        })
    }

    /// Loads only the reviews and events that were permanently deleted after `watermark`.
    pub fn load_deletions(&self, state: &StoreState, watermark: &Watermark) -> Result<ChangeSet> {
        let Watermark { commit: Commit { sequence, .. }, last: last_ids, .. } = *watermark;
        let review_keys =
            format!("SELECT DISTINCT review, user, item {CHANGED_REVIEWS} AND review NOT IN (SELECT id FROM reviews)");
        let event_keys = format!(
            "SELECT DISTINCT event, user, item {CHANGED_EVENTS}
             AND event NOT IN (SELECT id FROM events) AND event NOT IN (SELECT id FROM withdrawn_events)"
        );
        Ok(ChangeSet {
            retracted_reviews: self.database.query_rows(&review_keys, (sequence, last_ids.review), decode_key)?,
            retracted_events: self.database.query_rows(&event_keys, (sequence, last_ids.event), decode_key)?,
            updated_catalog_items: Vec::new(),
            added: DatasetBuilder::new(self.database, &Silent).into_dataset(state)?,
        })
    }

    /// Returns one flag for each word of the layer's vocabulary: whether it occurs in the catalogue, or in a current
    /// review that the layer has learnt.
    pub fn find_words_in_use(&self, Layer { watermark, model }: &Layer) -> Result<Vec<bool>> {
        const BATCH_BYTES: usize = 4 << 20;
        let query = "SELECT summary, text FROM standing WHERE id <= ? UNION ALL SELECT title, description FROM catalog";
        let mut statement = self.database.connection.prepare(query)?;
        let mut rows = statement.query([watermark.last.review])?;
        let vocabulary = ModelVocabulary::new(model);
        let (mut is_used, mut batch, mut batch_bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(row) = rows.next()? {
            for text in [get_text(row, 0)?, get_text(row, 1)?].into_iter().flatten() {
                batch_bytes += text.len() + size_of::<String>();
                batch.push(text.to_owned());
            }
            if batch_bytes > BATCH_BYTES {
                vocabulary.mark_used_words(&std::mem::take(&mut batch), &mut is_used);
                batch_bytes = 0;
            }
        }
        vocabulary.mark_used_words(&batch, &mut is_used);
        Ok(is_used)
    }
}

/// Decodes columns 0 to 2: id, user and item.
pub fn decode_key<K: FromSql>(row: &Row<'_>) -> rusqlite::Result<InteractionKey<K>> {
    let user: Option<UserId> = row.get(1)?;
    Ok(InteractionKey { id: row.get(0)?, user: user.unwrap_or(UserId::GUEST), item: row.get(2)? })
}

fn get_text<'a>(row: &'a Row<'_>, column: usize) -> rusqlite::Result<Option<&'a str>> {
    Ok(row.get_ref(column)?.as_str_or_null()?)
}

struct DatasetBuilder<'a> {
    database: &'a Database,
    progress: &'a dyn Progress,
    corpus: CorpusBuilder,
    observations: Vec<Observation>,
    catalog_items: Vec<CatalogItem>,
}

impl<'a> DatasetBuilder<'a> {
    fn new(database: &'a Database, progress: &'a dyn Progress) -> Self {
        let corpus = CorpusBuilder::default();
        Self { database, progress, corpus, observations: Vec::new(), catalog_items: Vec::new() }
    }

    /// `query` must select the columns of [`SELECT_REVIEWS`].
    fn add_reviews(&mut self, query: &str, parameters: impl Params) -> Result<()> {
        self.add_observations(query, parameters, |corpus, row| {
            let (summary, body) = (get_text(row, 5)?.unwrap_or(""), get_text(row, 6)?.unwrap_or(""));
            let hashed_text = [body, summary].into_iter().map(str::trim).find(|text| !text.is_empty());
            Ok(Feedback::Review(ReviewData {
                id: row.get(0)?,
                rating: row.get(3)?,
                document_index: corpus.push(summary, body),
                text_hash: hashed_text.and_then(|text| NonZeroU64::new(xxh3_64(text.as_bytes()))),
            }))
        })
    }

    /// `query` must select the columns of [`SELECT_EVENTS`]. Events without an order id form baskets by timestamp.
    fn add_events(&mut self, query: &str, parameters: impl Params) -> Result<()> {
        self.add_observations(query, parameters, |_, row| {
            let time_hash = row.get::<_, Option<i64>>(4)?.map(|time| xxh3_64(&time.to_le_bytes()));
            let basket = get_text(row, 6)?.map(|order| xxh3_64(order.as_bytes())).or(time_hash);
            Ok(Feedback::Event(EventRecord::new(row.get(0)?, parse_column(row, 3)?, basket, row.get(5)?)))
        })
    }

    /// `query` must select the user in column 1, the item in column 2 and the time in column 4.
    fn add_observations(
        &mut self,
        query: &str,
        parameters: impl Params,
        decode_feedback: impl Fn(&mut CorpusBuilder, &Row<'_>) -> rusqlite::Result<Feedback>,
    ) -> Result<()> {
        let mut statement = self.database.connection.prepare(query)?;
        let (mut rows, now) = (statement.query(parameters)?, get_current_time());
        while let Some(row) = rows.next()? {
            let InteractionKey::<u32> { user, item, .. } = decode_key(row)?;
            // A future timestamp is dropped, because it would become the model's reference time.
            let time = row.get::<_, Option<i64>>(4)?.filter(|&time| !is_future_time(time, now));
            self.observations.push(Observation { user, item, time, feedback: decode_feedback(&mut self.corpus, row)? });
            if self.observations.len().is_multiple_of(PROGRESS_INTERVAL) {
                self.progress.advance(PROGRESS_INTERVAL as u64);
                check_not_stopped(self.progress)?;
            }
        }
        Ok(())
    }

    /// Adds every catalogue entry. Only the items that `needs_text` accepts get a document in the corpus.
    fn add_catalog(&mut self, needs_text: impl Fn(ItemId) -> bool) -> Result<()> {
        let query = "SELECT item, title, category, product, arrival, description, price FROM catalog ORDER BY item";
        let (mut statement, mut tokenizer) = (self.database.connection.prepare(query)?, Tokenizer::default());
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let (item, title, description) = (row.get(0)?, get_text(row, 1)?, get_text(row, 5)?);
            let mut title_hashes = Vec::new();
            tokenizer.for_each(title.unwrap_or(""), |word| title_hashes.push(xxh3_64(word.as_bytes())));
            let levels = parse_categories(get_text(row, 2)?.unwrap_or("")).flatten();
            let mut category_hashes = Vec::from_iter(levels.map(|level| xxh3_64(level.as_bytes())));
            for hashes in [&mut title_hashes, &mut category_hashes] {
                hashes.sort_unstable();
                hashes.dedup();
            }
            let document_index = (needs_text(item) && title.or(description).is_some())
                .then(|| self.corpus.push(title.unwrap_or(""), description.unwrap_or("")));
            self.catalog_items.push(CatalogItem {
                item,
                document_index,
                has_description: description.is_some(),
                price: row.get(6)?,
                title_hashes,
                category_hashes,
                group_hash: get_text(row, 3)?.map(|group| xxh3_64(group.as_bytes())),
                load_number: row.get(4)?,
            });
        }
        Ok(())
    }

    fn into_dataset(self, state: &StoreState) -> Result<Dataset> {
        let Self { database, corpus, observations, catalog_items, .. } = self;
        let last_ids = StateRepository::new(database).read_max_ids()?;
        let has_unallocated_id = |observation @ &Observation { user, item, .. }: &Observation| {
            observation.as_review().is_some_and(|review| review.id > last_ids.review)
                || item > last_ids.item
                || (user > last_ids.user && !user.is_guest())
        };
        if observations.iter().any(has_unallocated_id) {
            return Err(Error::Damaged(
                "reviews.db contains a review, user or item id that was never allocated".into(),
            ));
        }
        Ok(Dataset { corpus: corpus.finish(), observations, catalog_items, last_ids, scale: state.scale })
    }
}
