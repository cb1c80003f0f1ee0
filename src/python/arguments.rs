//! Converts the JSON and strings that cross between the Python package and the native module.

use std::{fmt::Display, str::FromStr};

use parvecmf::input::Field;
use pyo3::PyResult;
use serde::{Serialize, de::DeserializeOwned};
use strum::VariantArray;

use super::errors::invalid_request_error;

pub fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    // Errors from a `Value` have no line and column, which would refer to text that the caller never saw.
    serde_json::from_str(json).and_then(serde_json::from_value).map_err(invalid_request_error)
}

pub fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(invalid_request_error)
}

pub fn parse_field(text: &str) -> PyResult<Field> {
    text.parse().map_err(invalid_request_error)
}

/// Parses the variant name `text`, which is the value of the parameter `name`.
pub fn parse_variant<T: FromStr + VariantArray + Display>(name: &str, text: &str) -> PyResult<T> {
    text.parse().map_err(|_| {
        let variants = Vec::from_iter(T::VARIANTS.iter().map(T::to_string)).join(", ");
        invalid_request_error(format!("{name} cannot be {text:?}: expected one of {variants}"))
    })
}
