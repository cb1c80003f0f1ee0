//! The route table: each path, its endpoint, and its request and row types.

use std::sync::LazyLock;

use parvecmf::{
    AudienceRequest, Column, ExplainRequest, PredictRequest, RecommendRequest, Request, SimilarRequest, TogetherRequest,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Route {
    pub path: &'static str,
    pub summary: &'static str,
    pub endpoint: Endpoint,
}

pub enum Endpoint {
    Query(QueryEndpoint),
    Status,
    Health,
    Metrics,
    OpenApi,
}

/// One kind of [`Request`].
pub struct QueryEndpoint {
    /// The JSON Schema of its fields.
    pub schema: Value,
    pub deserialize: Box<dyn Fn(Value) -> serde_json::Result<Request> + Send + Sync>,
    /// Each set of columns that its rows may have. Empty for an explanation.
    pub row_layouts: Vec<&'static [Column]>,
}

/// `examples` has one request for each row layout.
fn build_query_endpoint<T: JsonSchema + DeserializeOwned + 'static>(
    to_request: fn(T) -> Request,
    examples: impl IntoIterator<Item = T>,
) -> Endpoint {
    Endpoint::Query(QueryEndpoint {
        schema: schemars::schema_for!(T).into(),
        deserialize: Box::new(move |fields| serde_json::from_value(fields).map(to_request)),
        row_layouts: examples.into_iter().map(|example| to_request(example).columns()).collect(),
    })
}

pub static ROUTES: LazyLock<[Route; 10]> = LazyLock::new(|| {
    let similar_users_example = SimilarRequest { user: Some(String::new()), ..SimilarRequest::default() };
    let routes = [
        (
            "/recommend",
            "Recommended items for users or a visitor",
            build_query_endpoint(Request::Recommend, [RecommendRequest::default()]),
        ),
        (
            "/similar",
            "Similar items, similar users, or a text search",
            build_query_endpoint(Request::Similar, [SimilarRequest::default(), similar_users_example]),
        ),
        (
            "/together",
            "Items that are bought together with the given items",
            build_query_endpoint(Request::Together, [TogetherRequest::default()]),
        ),
        (
            "/audience",
            "The users most likely to be interested in an item",
            build_query_endpoint(Request::Audience, [AudienceRequest::default()]),
        ),
        (
            "/predict",
            "Predicted ratings for user-item pairs",
            build_query_endpoint(Request::Predict, [PredictRequest::default()]),
        ),
        (
            "/explain",
            "A score decomposed by signal, with evidence",
            build_query_endpoint::<ExplainRequest>(Request::Explain, []),
        ),
        ("/status", "The store's size and freshness", Endpoint::Status),
        ("/health", "Whether a model is serving", Endpoint::Health),
        ("/metrics", "Metrics in the Prometheus text format", Endpoint::Metrics),
        ("/openapi.json", "This document", Endpoint::OpenApi),
    ];
    routes.map(|(path, summary, endpoint)| Route { path, summary, endpoint })
});
