//! One output value, and its escaping in each format.

use std::{borrow::Cow, io, io::Write};

use parvecmf::{Datum, input::needs_apostrophe};
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(&'a str),
    Count(i64),
    /// Computed by the model. Tables show 3 decimals.
    Score(f32),
    /// Printed at full precision in every format.
    Exact(f64),
    Json(&'a Value),
    Null,
}

impl<'a> Cell<'a> {
    pub fn from_count(count: usize) -> Self {
        Self::Count(count as i64)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Count(_) | Self::Score(_) | Self::Exact(_) | Self::Json(Value::Number(_)))
    }

    pub fn write_json(self, output: &mut impl Write) -> io::Result<()> {
        Ok(match self {
            Self::Text(text) => serde_json::to_writer(output, text),
            Self::Count(count) => serde_json::to_writer(output, &count),
            Self::Score(score) => serde_json::to_writer(output, &score),
            Self::Exact(number) => serde_json::to_writer(output, &number),
            Self::Json(value) => serde_json::to_writer(output, value),
            Self::Null => serde_json::to_writer(output, &()),
        }?)
    }

    pub fn write_csv(self, field: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Text(text) => {
                if needs_apostrophe(text) {
                    field.push(b'\'');
                }
                field.write_all(text.as_bytes())
            }
            Self::Json(Value::String(text)) => Cell::Text(text).write_csv(field),
            Self::Exact(number) => write!(field, "{number}"),
            Self::Null | Self::Json(Value::Null) => Ok(()),
            _ => self.write_json(field),
        }
    }

    pub fn to_table_text(self) -> String {
        match self {
            Self::Text(text) => strip_control_characters(text).into_owned(),
            Self::Count(count) => count.to_string(),
            Self::Score(score) => format!("{score:.3}"),
            Self::Exact(number) => number.to_string(),
            Self::Json(Value::String(text)) => Cell::Text(text).to_table_text(),
            Self::Json(Value::Number(number)) if number.is_f64() => {
                let number = number.as_f64().unwrap_or_default();
                let four_decimals = (number * 1e4).round() / 1e4;
                if four_decimals == 0.0 && number != 0.0 { format!("{number:.0e}") } else { four_decimals.to_string() }
            }
            Self::Json(Value::Array(values)) => {
                values.iter().map(|value| Cell::Json(value).to_table_text()).collect::<Vec<_>>().join("; ")
            }
            Self::Json(Value::Object(fields)) => {
                let fields = fields.iter().map(|(name, value)| {
                    format!("{} {}", strip_control_characters(name), Cell::Json(value).to_table_text())
                });
                fields.collect::<Vec<_>>().join(", ")
            }
            Self::Null | Self::Json(Value::Null) => String::new(),
            Self::Json(value) => value.to_string(),
        }
    }
}

impl<'a> From<Datum<'a>> for Cell<'a> {
    fn from(datum: Datum<'a>) -> Self {
        match datum {
            Datum::Text(text) => Self::Text(text),
            Datum::Rank(rank) => Self::from_count(rank),
            Datum::Score(score) => Self::Score(score),
            Datum::Missing => Self::Null,
        }
    }
}

/// Removes control and bidirectional-override characters, which a terminal would interpret. Whitespace among them
/// becomes a space.
pub fn strip_control_characters(text: &str) -> Cow<'_, str> {
    let is_control = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars().filter_map(|c| if is_control(c) { c.is_whitespace().then_some(' ') } else { Some(c) }).collect()
}
