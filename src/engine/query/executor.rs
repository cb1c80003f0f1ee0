//! Validates a request, dispatches it to its query and emits the answers. Every read of the model by a front end or a
//! typed `Reader` method passes through [`execute_request`].

use super::{
    answer::{Answer, Neighbour},
    list_builder::ListBuilder,
    lookup::{find_known_user, require_known_item},
    options::ListOptions,
    predict::predict_ratings,
    recommend::Recommender,
    request::{
        AudienceRequest, ExplainRequest, PredictRequest, RecommendRequest, Request, SimilarRequest, TogetherRequest,
    },
    similar::{list_similar_items, list_similar_items_for_all, list_text_matches},
    together::list_bought_together,
    user_lists::{list_audience, list_similar_users},
};
use crate::{Error, Invalid, Result, engine::explain::build_explanation, store::ReaderPool};

/// Runs `request` on one snapshot from `pool`, and calls `emit` for each notice and then for each result.
pub fn execute_request<E: From<Error>>(
    pool: &ReaderPool,
    request: &Request,
    mut emit: impl FnMut(Answer<'_>) -> Result<(), E>,
) -> Result<(), E> {
    match request {
        Request::Recommend(request) => execute_recommend(pool, request, emit),
        Request::Similar(request) => execute_similar(pool, request, emit),
        Request::Together(TogetherRequest { items, .. }) if items.is_empty() => {
            reject_request("item must have at least one id")
        }
        Request::Together(TogetherRequest { items, list }) => {
            execute_item_list(pool, list, |lists| list_bought_together(lists, items), emit)
        }
        Request::Audience(AudienceRequest { item, list }) => {
            let users = list_audience(&pool.take_snapshot()?, item, list)?;
            emit(Answer::Users(users))
        }
        Request::Predict(request) => execute_predict(pool, request, emit),
        Request::Explain(request) => execute_explain(pool, request, emit),
    }
}

fn execute_recommend<E: From<Error>>(
    pool: &ReaderPool,
    RecommendRequest { users, all, text, liked, list: options }: &RecommendRequest,
    mut emit: impl FnMut(Answer<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let snapshot = pool.take_snapshot()?;
    let mut lists = ListBuilder::new(&snapshot, options)?;
    if *all && !users.is_empty() {
        return reject_request("user and all are mutually exclusive");
    }
    if text.is_some() || !liked.is_empty() {
        if *all || users.len() > 1 {
            return reject_request("text and liked require exactly one user, or no user for a visitor");
        }
        let user = users.first().map(String::as_str);
        let list = Recommender::new(&mut lists).recommend_with_context(user, text.as_deref(), liked)?;
        emit_notices(&mut lists, &mut emit)?;
        return emit(Answer::Recommendations { user: user.unwrap_or(""), list });
    }
    emit_notices(&mut lists, &mut emit)?;
    let mut recommender = Recommender::new(&mut lists);
    let emit_list = |user: &str, list| emit(Answer::Recommendations { user, list });
    if *all {
        recommender.recommend_for_all_users(emit_list)
    } else {
        recommender.recommend_for_users(users, emit_list)
    }
}

fn execute_similar<E: From<Error>>(
    pool: &ReaderPool,
    SimilarRequest { item, user, text, all, list: options }: &SimilarRequest,
    mut emit: impl FnMut(Answer<'_>) -> Result<(), E>,
) -> Result<(), E> {
    match (item, user, text, all) {
        (Some(item), None, None, false) => {
            execute_item_list(pool, options, |lists| list_similar_items(lists, item), emit)
        }
        (None, Some(user), None, false) => {
            let users = list_similar_users(&pool.take_snapshot()?, user, options)?;
            emit(Answer::Users(users))
        }
        (None, None, Some(text), false) => {
            execute_item_list(pool, options, |lists| list_text_matches(lists, text), emit)
        }
        (None, None, None, true) => {
            let snapshot = pool.take_snapshot()?;
            let mut lists = ListBuilder::new(&snapshot, options)?;
            emit_notices(&mut lists, &mut emit)?;
            list_similar_items_for_all(&mut lists, |source, list| emit(Answer::Items { source: Some(source), list }))
        }
        _ => reject_request("exactly one of item, user, text and all must be set"),
    }
}

/// Runs a query whose result is a single list of items.
fn execute_item_list<E: From<Error>>(
    pool: &ReaderPool,
    options: &ListOptions,
    build_list: impl FnOnce(&mut ListBuilder<'_>) -> Result<Vec<Neighbour>>,
    mut emit: impl FnMut(Answer<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let snapshot = pool.take_snapshot()?;
    let mut lists = ListBuilder::new(&snapshot, options)?;
    let list = build_list(&mut lists)?;
    emit_notices(&mut lists, &mut emit)?;
    emit(Answer::Items { source: None, list })
}

fn execute_predict<E: From<Error>>(
    pool: &ReaderPool,
    PredictRequest { user, item, pairs }: &PredictRequest,
    mut emit: impl FnMut(Answer<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let pairs = match (user, item, pairs) {
        (Some(user), Some(item), None) => &[(user.clone(), item.clone())][..],
        (None, None, Some(pairs)) => pairs,
        _ => return reject_request("either both user and item, or pairs alone, must be set"),
    };
    let predictions = predict_ratings(&pool.take_snapshot()?, pairs)?;
    pairs
        .iter()
        .zip(predictions)
        .try_for_each(|((user, item), prediction)| emit(Answer::Prediction { user, item, prediction }))
}

fn execute_explain<E: From<Error>>(
    pool: &ReaderPool,
    ExplainRequest { user, item }: &ExplainRequest,
    mut emit: impl FnMut(Answer<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let snapshot = pool.take_snapshot()?;
    let (user, item) = (find_known_user(&snapshot, user)?, require_known_item(&snapshot, item)?);
    let explanation = build_explanation(&snapshot, user, item)?;
    drop(snapshot);
    emit(Answer::Explanation(explanation))
}

fn emit_notices<E>(lists: &mut ListBuilder<'_>, emit: impl FnMut(Answer<'_>) -> Result<(), E>) -> Result<(), E> {
    lists.notices.drain(..).map(Answer::Notice).try_for_each(emit)
}

fn reject_request<E: From<Error>>(message: &'static str) -> Result<(), E> {
    Err(Error::from(Invalid::Request(message)).into())
}
