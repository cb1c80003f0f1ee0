//! JSON responses and HTTP errors.

use http_body_util::Full;
use hyper::{
    Response, StatusCode,
    body::Bytes,
    header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS},
};
use parvecmf::{Answer, Column, Datum, Error, Reader, Request};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

pub const JSON_CONTENT_TYPE: &str = "application/json";

pub type HttpResponse = Response<Full<Bytes>>;

/// An error response.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub struct HttpError {
    #[serde(skip)]
    pub status: StatusCode,
    /// The error message.
    pub error: String,
}

impl HttpError {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into() }
    }

    pub fn bad_request(error: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    pub fn service_unavailable(error: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }

    /// Returns `None` if `error` is a failure of the store, not a fault in the request.
    pub fn from_client_error(error: &Error) -> Option<Self> {
        match error {
            Error::Invalid(_) => Some(Self::bad_request(error.to_string())),
            Error::Unknown { .. } | Error::NoKnownWord => Some(Self::new(StatusCode::NOT_FOUND, error.to_string())),
            _ => None,
        }
    }
}

impl From<HttpError> for HttpResponse {
    fn from(error: HttpError) -> Self {
        let mut response = build_json_response(&error);
        *response.status_mut() = error.status;
        let (name, value) = match error.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::METHOD_NOT_ALLOWED => (ALLOW, "GET, HEAD, POST"),
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

pub fn build_response(content_type: &'static str, body: impl Into<Bytes>) -> HttpResponse {
    let mut response = HttpResponse::new(Full::new(body.into()));
    for (name, value) in
        [(CONTENT_TYPE, content_type), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")]
    {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub fn build_json_response(value: &impl Serialize) -> HttpResponse {
    let mut body = Vec::new();
    append_json(&mut body, value);
    build_response(JSON_CONTENT_TYPE, body)
}

/// Runs `request`, and returns an explanation or `{"results": [...]}`, with `warnings` if there are any.
pub fn execute_to_json(reader: &Reader, request: &Request) -> Result<Bytes, Error> {
    let (mut body, mut warnings, mut explanation_json) = (Vec::from(b"{\"results\":["), Vec::new(), Vec::new());
    reader.answer(request, |answer| {
        match &answer {
            Answer::Notice(notice) => warnings.push(notice.to_string()),
            Answer::Explanation(explanation) => append_json(&mut explanation_json, explanation),
            _ => {}
        }
        answer.each_row(|values| {
            body.extend((!body.ends_with(b"[")).then_some(b','));
            append_json(&mut body, &JsonRow { columns: request.columns(), values });
            Ok::<_, Error>(())
        })
    })?;
    body.push(b']');
    if !warnings.is_empty() {
        body.extend_from_slice(b",\"warnings\":");
        append_json(&mut body, &warnings);
    }
    body.push(b'}');
    Ok(if explanation_json.is_empty() { body } else { explanation_json }.into_boxed_slice().into())
}

fn append_json(body: &mut Vec<u8>, value: &impl Serialize) {
    // This cannot fail: the writer is a `Vec`, and all map keys are strings.
    let _ = serde_json::to_writer(body, value);
}

struct JsonRow<'a> {
    columns: &'a [Column],
    values: &'a [Datum<'a>],
}

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.columns.iter().map(|column| column.name()).zip(self.values))
    }
}
