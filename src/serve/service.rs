//! Handles one HTTP request: authorization, routing, caching, and retries while the store is unavailable.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{
    Method, StatusCode,
    body::{Bytes, Incoming},
    http::request::Parts,
};
use parvecmf::{Error, Reader};
use serde_json::json;

use super::{
    cache::{CacheKey, ResponseCache},
    client_timer::ClientTimer,
    config::ServerConfig,
    limits::{self, MAX_BODY_BYTES, QueryCost},
    metrics::Metrics,
    openapi,
    outage::{FailureAction, OutageTracker},
    parameters,
    response::{self, HttpError, HttpResponse},
    routes::{Endpoint, QueryEndpoint, ROUTES, Route},
};

const RETRY_INTERVAL: Duration = Duration::from_millis(20);

pub struct Service {
    pub config: ServerConfig,
    pub metrics: Metrics,
    reader: Reader,
    cache: ResponseCache,
    outages: OutageTracker,
}

impl Service {
    pub fn new(reader: Reader, config: ServerConfig) -> io::Result<Self> {
        let metrics = Metrics::new().map_err(io::Error::other)?;
        let cache = ResponseCache::new(config.cache_bytes);
        Ok(Self { config, metrics, reader, cache, outages: OutageTracker::default() })
    }

    /// Closes deleted files, and drops stale cache entries, which may contain the id of a forgotten user.
    pub fn release_stale_resources(&self) {
        self.reader.release_stale_files();
        self.cache.get_valid_entries(&self.reader);
    }

    pub async fn handle_request(
        self: &Arc<Self>,
        request: hyper::Request<Incoming>,
        timer: &ClientTimer,
    ) -> HttpResponse {
        let (start_time, (head, body)) = (Instant::now(), request.into_parts());
        let route = ROUTES.iter().find(|route| route.path == head.uri.path());
        let response = self.dispatch_request(route, &head, body, timer).await.unwrap_or_else(HttpResponse::from);
        // An unknown path could contain an id, so it is not used as a label.
        self.metrics.record_request(route.map_or("other", |route| route.path), response.status(), start_time.elapsed());
        response
    }

    async fn dispatch_request(
        self: &Arc<Self>,
        route: Option<&Route>,
        head: &Parts,
        body: Incoming,
        timer: &ClientTimer,
    ) -> Result<HttpResponse, HttpError> {
        self.config.guard.authorize_request(head)?;
        let route = route
            .ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "no such route; /openapi.json lists the routes"))?;
        if ![Method::GET, Method::HEAD, Method::POST].contains(&head.method) {
            let message = format!("method must be GET or POST, not {}; the server is read-only", head.method);
            return Err(HttpError::new(StatusCode::METHOD_NOT_ALLOWED, message));
        }
        let body = read_body(body).await?;
        timer.pause_timer();
        match &route.endpoint {
            Endpoint::Query(query) => {
                let key = (route.path, head.uri.query().unwrap_or_default().to_owned(), body.into());
                self.handle_query(query, key)
                    .await
                    .map(|output| response::build_response(response::JSON_CONTENT_TYPE, output))
            }
            Endpoint::Status => self
                .run_with_retry(QueryCost::Heavy, |reader| reader.status())
                .await
                .map(|status| response::build_json_response(&status)),
            Endpoint::Health => {
                let trained_at = self.run_with_retry(QueryCost::Light, Reader::trained_at).await?;
                Ok(response::build_json_response(&json!({ "status": "ok", "trained_at": trained_at })))
            }
            Endpoint::Metrics => {
                let status = self.run_with_retry(QueryCost::Heavy, |reader| reader.status()).await.ok();
                Ok(response::build_response(prometheus::TEXT_FORMAT, self.metrics.encode_text(status.as_ref())))
            }
            Endpoint::OpenApi => Ok(response::build_json_response(&openapi::build_document(&self.config.guard))),
        }
    }

    async fn handle_query(self: &Arc<Self>, query: &QueryEndpoint, key: CacheKey) -> Result<Bytes, HttpError> {
        let cache_entries = self.cache.get_valid_entries(&self.reader);
        if let Some(output) = cache_entries.as_ref().and_then(|cache_entries| cache_entries.get(&key)) {
            self.metrics.cache_hits.inc();
            return Ok(output);
        }
        let request = parameters::parse_request(query, &key.1, &key.2)?;
        let cost = limits::validate_and_estimate_cost(&request)?;
        let output = self.run_with_retry(cost, move |reader| response::execute_to_json(reader, &request)).await?;
        cache_entries.inspect(|cache_entries| cache_entries.insert(key, output.clone()));
        Ok(output)
    }

    /// Runs `query`, and retries it after a store error until the outage's grace period is over.
    async fn run_with_retry<T: Send + 'static>(
        self: &Arc<Self>,
        cost: QueryCost,
        query: impl Fn(&Reader) -> Result<T, Error> + Send + Sync + 'static,
    ) -> Result<T, HttpError> {
        let query = Arc::new(query);
        loop {
            let result = if cost == QueryCost::Light {
                query(&self.reader)
            } else {
                let (service, query) = (self.clone(), query.clone());
                let result = tokio::task::spawn_blocking(move || query(&service.reader)).await;
                result.map_err(|_| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, "the query panicked"))?
            };
            let is_store_reachable =
                result.as_ref().err().is_none_or(|error| HttpError::from_client_error(error).is_some());
            // `status` succeeds even with no model, so `trained_at` confirms that the outage is over.
            if is_store_reachable && self.outages.has_outage() && self.reader.trained_at().is_ok() {
                self.outages.end_outage();
            }
            match result {
                Ok(output) => return Ok(output),
                Err(error) => match HttpError::from_client_error(&error) {
                    Some(http_error) => return Err(http_error),
                    None => self.record_store_error(&error)?,
                },
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// Fails with 503 once the outage's grace period is over.
    fn record_store_error(&self, error: &Error) -> Result<(), HttpError> {
        self.reader.release_files();
        let FailureAction::Fail { is_first } = self.outages.record_failure() else { return Ok(()) };
        if is_first {
            // A store error contains file names, never request parameters, so it is safe to log.
            self.config.log.warning(&format!("store is unavailable: {error}"));
        }
        Err(HttpError::service_unavailable(error.to_string()))
    }
}

async fn read_body(mut body: Incoming) -> Result<Bytes, HttpError> {
    match Limited::new(&mut body, MAX_BODY_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(cause) if cause.is::<LengthLimitError>() => {
            // Drain the body: a client that is disconnected while sending never reads the response. Its timeout
            // still applies.
            tokio::spawn(async move { while let Some(Ok(_)) = body.frame().await {} });
            Err(HttpError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("request body is over the limit of {MAX_BODY_BYTES} bytes"),
            ))
        }
        Err(_) => Err(HttpError::bad_request("request body is truncated")),
    }
}
