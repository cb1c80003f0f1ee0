//! Deserializers for the fields of a write request. They accept the same spellings as the command line, and their
//! errors name the field and its value.

use std::{fmt::Display, str::FromStr};

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value};
use strum::VariantArray;

use super::overrides::SettingValue;
use crate::{
    Method, Protocol, Retrain, Scale,
    input::{DateOrder, Encoding, Field, FileKind},
};

/// The error of `T::from_str` names the value.
fn parse_text<T: FromStr<Err: Display>, E: Error>(name: &str, text: &str) -> Result<T, E> {
    text.parse().map_err(|cause| E::custom(format!("invalid {name}: {cause}")))
}

fn parse_variant<T: FromStr + VariantArray + Display, E: Error>(name: &str, text: &str) -> Result<T, E> {
    text.parse().map_err(|_| {
        let variants = Vec::from_iter(T::VARIANTS.iter().map(T::to_string)).join(", ");
        E::custom(format!("{name} cannot be {text:?}: expected one of {variants}"))
    })
}

fn parse_optional<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    name: &str,
    parse: fn(&str, &str) -> Result<T, D::Error>,
) -> Result<Option<T>, D::Error> {
    Option::<String>::deserialize(deserializer)?.map(|text| parse(name, &text)).transpose()
}

/// Reads an object that maps field names to column names.
pub fn parse_columns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(Field, String)>, D::Error> {
    let parse_entry = |(field, column): (String, Value)| match column {
        Value::String(column) => Ok((parse_text("key in columns", &field)?, column)),
        _ => Err(Error::custom(format!("columns[{field:?}] cannot be {column}: expected a string"))),
    };
    Map::deserialize(deserializer)?.into_iter().map(parse_entry).collect()
}

pub fn parse_encoding<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Encoding>, D::Error> {
    parse_optional(deserializer, "encoding", parse_text)
}

pub fn parse_kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<FileKind>, D::Error> {
    parse_optional(deserializer, "kind", parse_variant)
}

pub fn parse_date_order<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<DateOrder>, D::Error> {
    parse_optional(deserializer, "date_order", parse_text)
}

/// Reads `[MIN, MAX]`.
pub fn parse_scale<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Scale>, D::Error> {
    let Some((min, max)) = Option::deserialize(deserializer)? else { return Ok(None) };
    let message = || format!("scale cannot be ({min}, {max}): expected (MIN, MAX) with -1e6 <= MIN < MAX <= 1e6");
    Scale::new(min, max).map(Some).ok_or_else(|| Error::custom(message()))
}

pub fn parse_retrain<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Retrain, D::Error> {
    parse_optional(deserializer, "retrain", parse_variant).map(Option::unwrap_or_default)
}

pub fn parse_protocol<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Protocol>, D::Error> {
    parse_optional(deserializer, "protocol", parse_variant)
}

pub fn parse_models<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Method>, D::Error> {
    Vec::<String>::deserialize(deserializer)?.iter().map(|text| parse_variant("an entry of models", text)).collect()
}

pub fn parse_dims<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SettingValue<usize>>, D::Error> {
    let values = Vec::<Value>::deserialize(deserializer)?;
    values.iter().map(|value| SettingValue::from_json("dims", value).map_err(Error::custom)).collect()
}
