//! The request types, which carry a query from any front end.

use serde::{Deserialize, Serialize};

use super::{answer::Column, options::ListOptions};

/// Any query. In JSON, `query` names the kind, and the other keys are its fields and those of its [`ListOptions`].
///
/// ```
/// use parvecmf::{Answer, Error, Generator, IngestOptions, Reader, Request, Writer};
///
/// let store = tempfile::tempdir()?;
/// Writer::create(&store)?.ingest(Generator::finefoods(0.001).iter(), &IngestOptions::default())?;
///
/// let request: Request = serde_json::from_str(r#"{"query": "recommend", "user": ["user-7"], "n": 3}"#)?;
/// Reader::open(&store)?.answer(&request, |answer| {
///     if let Answer::Recommendations { user, list } = answer {
///         assert_eq!((user, list.len()), ("user-7", 3));
///     }
///     Ok::<_, Error>(())
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "query", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Request {
    /// Recommended items for users or for a visitor.
    Recommend(RecommendRequest),
    /// Similar items, similar users, or a text search.
    Similar(SimilarRequest),
    /// Items that are bought together with the given items.
    Together(TogetherRequest),
    /// The users most likely to be interested in an item.
    Audience(AudienceRequest),
    /// Predicted ratings. Unknown ids get the fallback.
    Predict(PredictRequest),
    /// A score decomposed by signal.
    Explain(ExplainRequest),
}

/// Requests recommendations for the given users or for `all`. `text` and `liked` apply to a single user or, with no
/// user, to a visitor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RecommendRequest {
    /// User ids, answered in order. An unknown user gets the fallback.
    #[serde(rename = "user")]
    pub users: Vec<String>,
    /// Recommends for every user in the store.
    pub all: bool,
    /// A search query whose matches are ranked first.
    pub text: Option<String>,
    /// Ids of items that the user or visitor likes, or has in the cart.
    pub liked: Vec<String>,
    /// Filters and pagination.
    #[serde(flatten)]
    pub list: ListOptions,
}

/// Requests similar items or users. Exactly one of `item`, `user`, `text` and `all` must be set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct SimilarRequest {
    /// Lists the items similar to this item.
    pub item: Option<String>,
    /// Lists the users similar to this user. `only` and `exclude` then hold user ids, and item filters are an error.
    pub user: Option<String>,
    /// Lists the items that match this search query.
    pub text: Option<String>,
    /// Lists the similar items of every item.
    pub all: bool,
    /// Filters and pagination.
    #[serde(flatten)]
    pub list: ListOptions,
}

/// Requests the items that are bought together with the given items.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TogetherRequest {
    /// One or more item ids. Unknown ids are ignored, but it is an error if all are unknown.
    #[serde(rename = "item")]
    pub items: Vec<String>,
    /// Filters and pagination.
    #[serde(flatten)]
    pub list: ListOptions,
}

/// Requests the users most likely to be interested in an item.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AudienceRequest {
    /// The item's id. An unknown item is an error.
    pub item: String,
    /// Filters and pagination. `only` and `exclude` hold user ids, and item filters are an error.
    #[serde(flatten)]
    pub list: ListOptions,
}

/// Requests predicted ratings, either for `user` and `item` or for `pairs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PredictRequest {
    /// The user's id.
    pub user: Option<String>,
    /// The item's id.
    pub item: Option<String>,
    /// Pairs of a user id and an item id, answered in order.
    pub pairs: Option<Vec<(String, String)>>,
}

/// Requests the explanation of an item's score for a user.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ExplainRequest {
    /// The user's id. An unknown user gets the explanation of the fallback score.
    pub user: String,
    /// The item's id. An unknown item is an error.
    pub item: String,
}

/// The users for [`Reader::recommend_each`](crate::Reader::recommend_each).
#[derive(Clone, Copy, Debug)]
pub enum Users<'a> {
    /// Every user in the store, in insertion order.
    All,
    /// The users with these ids, in order.
    Named(&'a [String]),
}

impl Request {
    /// The columns of the rows that [`Answer::each_row`](crate::Answer::each_row) gives. An explanation has none.
    pub fn columns(&self) -> &'static [Column] {
        use Column::{Basis, Item, Rank, Score, Source, Stars, Title, User};
        match self {
            Self::Recommend(_) => &[User, Rank, Item, Score, Stars, Basis, Title],
            Self::Similar(SimilarRequest { user: Some(_), .. }) | Self::Audience(_) => &[Rank, User, Score],
            Self::Similar(SimilarRequest { all: true, .. }) => &[Source, Rank, Item, Score, Title],
            Self::Similar(_) | Self::Together(_) => &[Rank, Item, Score, Title],
            Self::Predict(_) => &[User, Item, Stars, Basis],
            Self::Explain(_) => &[],
        }
    }
}
