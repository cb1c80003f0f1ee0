//! Parses a query string and a JSON body into a [`Request`], coercing each parameter to its type in the JSON Schema.

use parvecmf::Request;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::{response::HttpError, routes::QueryEndpoint};

pub fn parse_request(endpoint: &QueryEndpoint, query_string: &str, body: &[u8]) -> Result<Request, HttpError> {
    // With lossy decoding, an id that is not UTF-8 would silently become an unknown user.
    percent_decode_str(query_string)
        .decode_utf8()
        .map_err(|_| HttpError::bad_request("query string is not valid UTF-8"))?;
    let body_parameters: Map<String, Value> = match body.trim_ascii() {
        [] => Map::new(),
        body => serde_json::from_slice(body)
            .map_err(|cause| HttpError::bad_request(format!("request body is not a JSON object: {cause}")))?,
    };
    let url_parameters =
        form_urlencoded::parse(query_string.as_bytes()).map(|(name, value)| (name.into_owned(), value.into()));
    let mut fields = Map::new();
    for (name, value) in url_parameters.chain(body_parameters) {
        let (name, schema) = find_property(endpoint, &name)?;
        match (coerce_value(name, schema, value)?, fields.get_mut(name)) {
            (Value::Null, _) => {}
            (value, None) => drop(fields.insert(name.to_owned(), value)),
            (Value::Array(additional_values), Some(Value::Array(values))) => values.extend(additional_values),
            _ => return Err(HttpError::bad_request(format!("parameter {name} is given twice"))),
        }
    }
    (endpoint.deserialize)(fields.into()).map_err(|cause| HttpError::bad_request(cause.to_string()))
}

pub fn list_properties(endpoint: &QueryEndpoint) -> impl Iterator<Item = (&str, &Value)> + Clone {
    endpoint.schema["properties"].as_object().into_iter().flatten().map(|(name, schema)| (name.as_str(), schema))
}

/// Also accepts dashes for underscores, and the plural name of an array parameter.
fn find_property<'q>(endpoint: &'q QueryEndpoint, parameter_name: &str) -> Result<(&'q str, &'q Value), HttpError> {
    let normalized_name = parameter_name.replace('-', "_");
    let matches_name = |&(name, schema): &(&str, &Value)| {
        name == normalized_name
            || (normalized_name.strip_suffix('s') == Some(name) && get_schema_type(schema) == "array")
    };
    list_properties(endpoint).find(matches_name).ok_or_else(|| {
        let names = Vec::from_iter(list_properties(endpoint).map(|(name, _)| name)).join(", ");
        HttpError::bad_request(format!("unknown parameter {parameter_name:?}; expected one of {names}"))
    })
}

/// For a nullable type, returns the non-null type.
fn get_schema_type(schema: &Value) -> &str {
    schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default()
}

/// Converts `value` to the type of `schema`. `Null` means that the parameter is absent.
fn coerce_value(name: &str, schema: &Value, value: Value) -> Result<Value, HttpError> {
    let schema_type = get_schema_type(schema);
    // An HTML form sends its empty fields, so they count as absent. But an empty `user` is a visitor, and an empty
    // `only` allows no item.
    if value.is_null() || (value == "" && schema_type != "boolean" && !["user", "only"].contains(&name)) {
        return Ok(Value::Null);
    }
    let to_text = || value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let (result, expected) = match schema_type {
        "integer" => (to_text().parse::<usize>().ok().map(Value::from).ok_or(value), "a non-negative integer"),
        "number" => {
            let number = to_text().parse::<f64>().ok().filter(|number| number.is_finite());
            (number.map(Value::from).ok_or(value), "a finite number")
        }
        "boolean" => (parse_boolean(&to_text()).map(Value::from).ok_or(value), "true or false"),
        "array" if name == "pairs" => (stringify_ids(value), "an array of [user, item] pairs"),
        "array" => (stringify_ids(if value.is_array() { value } else { Value::from([value]) }), "strings or integers"),
        _ => (if value.is_array() { Err(value) } else { stringify_ids(value) }, "one string or integer"),
    };
    result.map_err(|invalid_value| HttpError::bad_request(format!("{name} must be {expected}, not {invalid_value}")))
}

/// A parameter with no value is true.
fn parse_boolean(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "" | "true" | "1" | "on" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

/// Converts integers to strings, recursively, because ids are strings even if a client sends them as numbers. The error
/// is the first value that is not an id.
fn stringify_ids(value: Value) -> Result<Value, Value> {
    match value {
        Value::Number(number) if !number.is_f64() => Ok(number.to_string().into()),
        Value::Array(values) => values.into_iter().map(stringify_ids).collect(),
        Value::String(_) | Value::Null => Ok(value),
        _ => Err(value),
    }
}
