//! Size limits that keep one request from starving the others, and the cost estimate that picks its thread.

use parvecmf::{AudienceRequest, PredictRequest, RecommendRequest, Request, SimilarRequest, TogetherRequest};

use super::response::HttpError;

/// The request line and the headers.
pub const MAX_HEAD_BYTES: usize = 64 << 10;
pub const MAX_BODY_BYTES: usize = 1 << 20;
pub const MAX_LIST_LENGTH: usize = 1000;
pub const MAX_OFFSET: usize = 10_000;
pub const MAX_TEXT_CHARS: usize = 1000;
/// For each of: the users, the cart's items, and the categories and brands together.
pub const MAX_PARAMETER_VALUES: usize = 1000;
/// For all lists of a request together, including their offsets, and for predictions.
const MAX_TOTAL_ROWS: usize = 50_000;
/// Up to this many rows and ids, a query costs about as much as dispatching it to another thread.
const MAX_LIGHT_QUERY_SIZE: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum QueryCost {
    /// Runs on the thread that read the request.
    Light,
    /// Runs on the blocking pool.
    Heavy,
}

/// Fails with 400 if `request` is over a limit or has nothing to recommend for.
pub fn validate_and_estimate_cost(request: &Request) -> Result<QueryCost, HttpError> {
    let (list, list_count, cart_size, text) = match request {
        Request::Recommend(RecommendRequest { all: true, .. }) | Request::Similar(SimilarRequest { all: true, .. }) => {
            return Err(HttpError::bad_request("all=true has no bound on its output; use the command line or Python"));
        }
        Request::Recommend(RecommendRequest { users, text: None, liked, .. })
            if users.is_empty() && liked.is_empty() =>
        {
            return Err(HttpError::bad_request("one of user, text and liked is required"));
        }
        Request::Recommend(RecommendRequest { users, text, liked, list, .. }) => {
            (list, users.len().max(1), liked.len(), text.as_ref())
        }
        Request::Similar(SimilarRequest { text, list, .. }) => (list, 1, 0, text.as_ref()),
        Request::Together(TogetherRequest { items, list }) => (list, 1, items.len(), None),
        Request::Audience(AudienceRequest { list, .. }) => (list, 1, 0, None),
        Request::Predict(PredictRequest { pairs: Some(pairs), .. }) => {
            return check_limit("the number of pairs", pairs.len(), MAX_TOTAL_ROWS).map(|()| QueryCost::Heavy);
        }
        Request::Predict(_) => return Ok(QueryCost::Light),
        _ => return Ok(QueryCost::Heavy),
    };
    check_limit("n", list.n, MAX_LIST_LENGTH)?;
    check_limit("offset", list.offset, MAX_OFFSET)?;
    check_limit("the length of text", text.map_or(0, |text| text.chars().count()), MAX_TEXT_CHARS)?;
    check_limit("the number of users", list_count, MAX_PARAMETER_VALUES)?;
    check_limit("the number of items", cart_size, MAX_PARAMETER_VALUES)?;
    check_limit("the number of categories and brands", list.category.len() + list.brand.len(), MAX_PARAMETER_VALUES)?;
    check_limit("the number of users times (n + offset)", list_count * (list.n + list.offset), MAX_TOTAL_ROWS)?;

    let size = list.n + list.offset + cart_size + list.exclude.len() + list.only.as_ref().map_or(0, Vec::len);
    let is_read_heavy = text.is_some() || list.per_category.is_some() || list.category.len() + list.brand.len() > 0;
    let lists_users = matches!(request, Request::Audience(_) | Request::Similar(SimilarRequest { user: Some(_), .. }));
    Ok(if list_count > 1 || size > MAX_LIGHT_QUERY_SIZE || is_read_heavy || lists_users {
        QueryCost::Heavy
    } else {
        QueryCost::Light
    })
}

fn check_limit(quantity: &str, value: usize, limit: usize) -> Result<(), HttpError> {
    if value > limit {
        Err(HttpError::bad_request(format!("{quantity} is over the limit of {limit} (got {value})")))
    } else {
        Ok(())
    }
}
