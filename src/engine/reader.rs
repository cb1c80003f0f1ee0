//! [`Reader`], the public handle for reading a store. Its query methods are thin wrappers over [`execute_request`].

use std::{path::Path, sync::Arc};

use super::{
    explain::Explanation,
    query::{
        Answer, AudienceRequest, ExplainRequest, ListOptions, Neighbour, Notice, PredictRequest, Prediction,
        RecommendRequest, Recommendation, Request, SimilarRequest, TogetherRequest, Users, execute_request,
    },
};
use crate::{
    Error, HistoryEntry, Progress, Removal, Result, Settings, Silent, UndoSummary, Version,
    input::{Field, IdType},
    store::{self, HistoryRepository, ItemRepository, LayoutRepository, ReaderPool, StateRepository, StoreDirectory},
};

/// Answers queries. It never waits for a writer and needs no write permission. Each query sees the newest model,
/// even if another store has been moved to the reader's path.
///
/// The exception is a store of an older format: opening it changes nothing, but the first query migrates it, which
/// needs write permission and the writer lock.
///
/// It can be shared between threads or cloned. Clones share its connections and mapped files.
#[derive(Clone)]
pub struct Reader {
    pub(super) pool: Arc<ReaderPool>,
}

impl Reader {
    /// Fails with [`Error::NoStore`], and creates nothing, if there is no store at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_progress(path, Arc::new(Silent))
    }

    /// Like [`Self::open`], and reports to `progress` when a query migrates a store of an older format.
    pub fn open_with_progress(path: impl AsRef<Path>, progress: Arc<dyn Progress>) -> Result<Self> {
        Ok(Self { pool: Arc::new(ReaderPool::open_with_progress(StoreDirectory::new(path.as_ref()), progress)?) })
    }

    /// Closes the files that a writer has deleted or that belong to a replaced store, which frees their disk space.
    /// Each query does this too, so only an idle reader needs it.
    pub fn release_stale_files(&self) {
        self.pool.release_stale_files();
    }

    /// Closes every file that no query is using. The next query reopens the store.
    pub fn release_files(&self) {
        self.pool.release_idle_files();
    }

    /// The type of `field`'s ids in the most recently ingested frame of reviews or events or, if there is none, in the
    /// most recent catalogue frame.
    pub fn id_type(&self, field: Field) -> Result<IdType> {
        let mut layouts = LayoutRepository::new(&*self.pool.lease_database()?).list_layouts()?;
        layouts.sort_by_key(|layout| !layout.key.starts_with("catalog/"));
        let mut newest_first = layouts.into_iter().flat_map(|layout| layout.id_types).rev();
        Ok(newest_first.find(|&(id_field, _)| id_field == field).map(|(_, id_type)| id_type).unwrap_or_default())
    }

    /// A cache validator: while it is unchanged, so is the answer to every query.
    pub fn version(&self) -> Result<Version> {
        self.pool.read_version()
    }

    /// The time at which the serving model was trained, in Unix seconds. It fails whenever a query would.
    pub fn trained_at(&self) -> Result<i64> {
        Ok(self.pool.take_snapshot()?.watermark().trained_at)
    }

    /// The settings that are saved in the store.
    pub fn settings(&self) -> Result<Settings> {
        Ok(StateRepository::new(&*self.pool.lease_database()?).read_state()?.settings)
    }

    /// Past ingests, trainings, evaluations and erasures, oldest first.
    pub fn history(&self) -> Result<Vec<HistoryEntry>> {
        HistoryRepository::new(&*self.pool.lease_database()?).list_runs()
    }

    /// A dry run of [`Writer::undo_with`](crate::Writer::undo_with) with [`Removal::Any`]. It never migrates the store.
    pub fn preview_undo(&self) -> Result<UndoSummary> {
        Ok(store::preview_undo(&self.pool.directory, Removal::Any)?.summary)
    }

    /// The id and the catalogue title of each hidden item, sorted by id.
    pub fn hidden_items(&self) -> Result<Vec<(String, Option<String>)>> {
        ItemRepository::new(&*self.pool.lease_database()?).list_hidden_items()
    }

    /// Copies the store to the directory `target`, which must be new or empty, without blocking writers. Returns the
    /// number of reviews copied. If it is interrupted, `target` is either a valid store or not a store at all.
    ///
    /// If the store is damaged, it writes the copy and then fails with [`Error::DamagedBackup`].
    pub fn backup(&self, target: impl AsRef<Path>, progress: Arc<dyn Progress>) -> Result<u64> {
        store::create_backup(&self.pool.directory, target.as_ref(), progress)
    }
}

/// Queries. [`Reader::answer`] runs any [`Request`]; each other method builds one kind of request for it, returns the
/// typed result and discards any [`Notice`].
impl Reader {
    /// Runs `request`, and calls `on_answer` for each notice and then for each result. All results come from one model,
    /// and memory use is bounded however many there are.
    pub fn answer<E: From<Error>>(
        &self,
        request: &Request,
        on_answer: impl FnMut(Answer<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        execute_request(&self.pool, request, on_answer)
    }

    /// The top items that `user` has not reviewed or bought. An unknown user gets the fallback.
    pub fn recommend(&self, user: &str, options: &ListOptions) -> Result<Vec<Recommendation>> {
        let users = vec![user.to_owned()];
        self.collect_recommendations(RecommendRequest { users, list: options.clone(), ..Default::default() })
    }

    /// Calls `on_list` with each user's id and recommendations. All lists come from one model, in bounded memory.
    pub fn recommend_each<E: From<Error>>(
        &self,
        users: Users<'_>,
        options: &ListOptions,
        mut on_list: impl FnMut(&str, Vec<Recommendation>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (all, users) = match users {
            Users::All => (true, Vec::new()),
            Users::Named(names) => (false, names.to_vec()),
        };
        let request = RecommendRequest { users, all, list: options.clone(), ..Default::default() };
        self.answer(&Request::Recommend(request), |answer| match answer {
            Answer::Recommendations { user, list } => on_list(user, list),
            _ => Ok(()),
        })
    }

    /// The top items for a visitor who is not in the store, from a search `text`, `liked` items or both. With neither,
    /// it returns the fallback. Nothing is written.
    ///
    /// Unknown items and words are ignored. If that leaves no input, it fails with [`Error::NoKnownWord`] if there is a
    /// `text`, and otherwise with [`Error::Unknown`].
    pub fn recommend_for_visitor(
        &self,
        text: Option<&str>,
        liked: &[String],
        options: &ListOptions,
    ) -> Result<Vec<Recommendation>> {
        // A request with no user and no other input has no list. The empty user id stands for a visitor.
        let users = Vec::from_iter((text.is_none() && liked.is_empty()).then(String::new));
        let (text, liked) = (text.map(str::to_owned), liked.to_vec());
        self.collect_recommendations(RecommendRequest { users, all: false, text, liked, list: options.clone() })
    }

    /// The items most similar to `item`, by their text and by their reviewers. Fails with [`Error::Unknown`] if `item`
    /// is unknown.
    pub fn similar_items(&self, item: &str, options: &ListOptions) -> Result<Vec<Neighbour>> {
        let request = SimilarRequest { item: Some(item.to_owned()), list: options.clone(), ..Default::default() };
        self.collect_neighbours(&Request::Similar(request))
    }

    /// Calls `on_list` with each item's id and its [`Self::similar_items`].
    pub fn similar_to_each<E: From<Error>>(
        &self,
        options: &ListOptions,
        mut on_list: impl FnMut(&str, Vec<Neighbour>) -> Result<(), E>,
    ) -> Result<(), E> {
        let request = SimilarRequest { all: true, list: options.clone(), ..Default::default() };
        self.answer(&Request::Similar(request), |answer| match answer {
            Answer::Items { source: Some(source), list } => on_list(source, list),
            _ => Ok(()),
        })
    }

    /// The items that match the search query `text`, by catalogue terms or by topic. The list may be empty. Fails with
    /// [`Error::NoKnownWord`] if neither the reviews nor the catalogue have any word of `text`.
    pub fn similar_to_text(&self, text: &str, options: &ListOptions) -> Result<Vec<Neighbour>> {
        let request = SimilarRequest { text: Some(text.to_owned()), list: options.clone(), ..Default::default() };
        self.collect_neighbours(&Request::Similar(request))
    }

    /// The users most similar to `user`. `only` and `exclude` hold user ids. Fails with [`Error::Unknown`] if `user` is
    /// unknown, and with [`Error::Invalid`] if an item filter is set.
    pub fn similar_users(&self, user: &str, options: &ListOptions) -> Result<Vec<Neighbour>> {
        let request = SimilarRequest { user: Some(user.to_owned()), list: options.clone(), ..Default::default() };
        self.collect_neighbours(&Request::Similar(request))
    }

    /// The items that share baskets with `items` or, if there are none, that users chose next. Only items with such
    /// evidence are listed. Fails with [`Error::Unknown`] if all of `items` are unknown, and with [`Error::Invalid`] if
    /// `items` is empty.
    pub fn together(&self, items: &[String], options: &ListOptions) -> Result<Vec<Neighbour>> {
        self.collect_neighbours(&Request::Together(TogetherRequest { items: items.to_vec(), list: options.clone() }))
    }

    /// The users who have recently liked items similar to `item`, and have not reviewed or bought it. An item with only
    /// a title or a description has an audience too. `only` and `exclude` hold user ids, and a pair in `exclude` is a
    /// user and an item. Fails with [`Error::Unknown`] if `item` is unknown, and with [`Error::Invalid`] if an item
    /// filter is set.
    pub fn audience(&self, item: &str, options: &ListOptions) -> Result<Vec<Neighbour>> {
        self.collect_neighbours(&Request::Audience(AudienceRequest { item: item.to_owned(), list: options.clone() }))
    }

    /// Predicts `user`'s rating of `item`. Unknown ids get the fallback.
    pub fn predict(&self, user: &str, item: &str) -> Result<Prediction> {
        Ok(self.predict_pairs(&[(user, item)])?[0])
    }

    /// Predicts one rating for each (user, item) pair, in order.
    pub fn predict_pairs<S: AsRef<str>>(&self, pairs: &[(S, S)]) -> Result<Vec<Prediction>> {
        let pairs = pairs.iter().map(|(user, item)| (user.as_ref().to_owned(), item.as_ref().to_owned())).collect();
        let request = PredictRequest { pairs: Some(pairs), ..Default::default() };
        self.collect_answers(&Request::Predict(request), |answer| match answer {
            Answer::Prediction { prediction, .. } => Some(prediction),
            _ => None,
        })
    }

    /// Explains `item`'s score for `user`. An unknown user gets the explanation of the fallback score. Fails with
    /// [`Error::Unknown`] if `item` is unknown.
    pub fn explain(&self, user: &str, item: &str) -> Result<Explanation> {
        let request = ExplainRequest { user: user.to_owned(), item: item.to_owned() };
        self.collect_single_answer(&Request::Explain(request), |answer| match answer {
            Answer::Explanation(explanation) => Some(explanation),
            _ => None,
        })
    }

    /// The fields of `options` that are set but match no item in the store, which suggests a wrong value.
    pub fn unmatched_filters(&self, options: &ListOptions) -> Result<Vec<&'static str>> {
        // A request for no users yields only the notices of its filters. `per_category` is not a filter.
        let list = ListOptions { per_category: None, ..options.clone() };
        self.collect_answers(
            &Request::Recommend(RecommendRequest { list, ..Default::default() }),
            |answer| match answer {
                Answer::Notice(Notice::UnmatchedFilter(field)) => Some(field),
                _ => None,
            },
        )
    }

    fn collect_recommendations(&self, request: RecommendRequest) -> Result<Vec<Recommendation>> {
        self.collect_single_answer(&Request::Recommend(request), |answer| match answer {
            Answer::Recommendations { list, .. } => Some(list),
            _ => None,
        })
    }

    fn collect_neighbours(&self, request: &Request) -> Result<Vec<Neighbour>> {
        self.collect_single_answer(request, |answer| match answer {
            Answer::Items { list, .. } | Answer::Users(list) => Some(list),
            _ => None,
        })
    }

    /// `request` must be of a kind that yields exactly one answer that `extract` accepts.
    fn collect_single_answer<T>(&self, request: &Request, extract: impl Fn(Answer<'_>) -> Option<T>) -> Result<T> {
        Ok(self.collect_answers(request, extract)?.pop().expect("a successful request yields its one result"))
    }

    fn collect_answers<T>(&self, request: &Request, extract: impl Fn(Answer<'_>) -> Option<T>) -> Result<Vec<T>> {
        let mut results = Vec::new();
        self.answer(request, |answer| {
            results.extend(extract(answer));
            Ok::<_, Error>(())
        })?;
        Ok(results)
    }
}
