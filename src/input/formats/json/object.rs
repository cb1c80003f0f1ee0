//! Flattens one JSON object into cells. Numbers keep their source text, so that an id such as `1E5` is unchanged.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::input::{
    formats::record::{KeyColumns, RawRecord},
    limits,
};

#[derive(Deserialize)]
#[serde(transparent)]
struct JsonKey<'t>(#[serde(borrow)] Cow<'t, str>);

/// An object's keys and unparsed values, in order.
pub struct ObjectMembers<'t>(Vec<(JsonKey<'t>, &'t RawValue)>);

impl<'t> Deserialize<'t> for ObjectMembers<'t> {
    fn deserialize<D: Deserializer<'t>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectMembers(Vec::with_capacity(16)))
    }
}

impl<'t> Visitor<'t> for ObjectMembers<'t> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            if self.0.len() == limits::COLUMNS {
                return Err(A::Error::invalid_length(limits::COLUMNS, &self));
            }
            self.0.push(member);
        }
        Ok(self)
    }
}

impl ObjectMembers<'_> {
    /// Adds one cell per member. Objects nested one level deep are flattened to columns such as `user.id`.
    pub fn add_cells(&self, record: &mut RawRecord, keys: &mut KeyColumns, parent: Option<&str>) {
        for (JsonKey(key), value) in &self.0 {
            match parent {
                None if value.get().starts_with('{') => {
                    if let Ok(members) = serde_json::from_str::<ObjectMembers>(value.get()) {
                        members.add_cells(record, keys, Some(key));
                    }
                }
                None => add_cell(record, keys, key, value),
                // MongoDB Extended JSON wraps scalars, as in {"$date": ...}.
                Some(parent) if key.starts_with('$') => add_cell(record, keys, parent, value),
                Some(parent) if parent.len() < 100 => add_cell(record, keys, &format!("{parent}.{key}"), value),
                Some(_) => {}
            }
        }
    }
}

pub fn add_cell(record: &mut RawRecord, keys: &mut KeyColumns, key: &str, value: &RawValue) {
    if let Some(column) = keys.get_or_insert_column(key) {
        record.push_cell(column, "");
        if let Err(cause) = append_value(record, value.get()) {
            record.cell_errors.push((column, cause));
        }
    }
}

fn append_value(record: &mut RawRecord, value: &str) -> Result<(), &'static str> {
    match value.as_bytes() {
        b"null" => {}
        [b'"', .., b'"'] if !value.contains('\\') => record.append_text(&value[1..value.len() - 1]),
        [b'"', ..] => record.append_text(
            serde_json::from_str::<String>(value).map_err(|_| "contains an unpaired surrogate in a \\u escape")?,
        ),
        [b'[', ..] => {
            for element in serde_json::from_str::<Vec<&RawValue>>(value).unwrap_or_default() {
                if element.get().starts_with('[') {
                    record.append_text("");
                }
                append_value(record, find_name_member(element.get()).unwrap_or(element).get())?;
            }
        }
        [b'{', ..] => return Err("is a JSON object; expected a scalar or a list"),
        _ => record.append_text(value),
    }
    Ok(())
}

/// Returns the `name` member of an object, which represents it in a list such as one of categories.
fn find_name_member(element: &str) -> Option<&RawValue> {
    let members = (element.starts_with('{') && element.contains("\"name\"")).then(|| serde_json::from_str(element));
    let ObjectMembers(members) = members?.ok()?;
    members.into_iter().find(|(JsonKey(key), _)| key == "name").map(|(_, name)| name)
}

/// Whether `json` nests deeper than [`limits::JSON_DEPTH`]. serde_json applies no depth limit to a `RawValue`.
pub fn exceeds_depth_limit(json: &[u8]) -> bool {
    if memchr::memchr2_iter(b'[', b'{', json).nth(limits::JSON_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    json.iter().any(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limits::JSON_DEPTH
    })
}
