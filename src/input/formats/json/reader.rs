//! Streaming reader for JSON Lines, arrays of objects, and wrapped arrays such as `{"reviews": [...]}`.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{error::Category, value::RawValue};

use super::object::{ObjectMembers, add_cell, exceeds_depth_limit};
use crate::input::{
    Field, InputError,
    error::truncate_value,
    formats::{
        record::{KeyColumns, RawRecord},
        table::{HEAD_BYTES, RowSource},
    },
    limits,
    mapping::{
        aliases::{find_alias_rank, get_event_aliases, normalize_name},
        columns::ColumnSpec,
    },
    source::decode::{TextBuffer, is_ignorable_line},
    text::{contains_word, is_padding},
};

/// Python's non-standard float literals, each with an empty JSON string padded to the same length.
const NON_FINITE_LITERALS: [(&str, &str); 2] = [("NaN", "\"\" "), ("Infinity", "\"\"      ")];
const NOT_AN_OBJECT_MESSAGE: &str = "the row is not a JSON object";

pub fn is_json_format(head: &str) -> bool {
    let lines = head.split_inclusive(['\n', '\r']);
    let skipped_bytes: usize = lines.take_while(|line| is_ignorable_line(line) || is_comment(line)).map(str::len).sum();
    let mut characters = head[skipped_bytes..].chars().filter(|&c| !is_padding(c));
    let has_json_prefix = matches!(
        (characters.next(), characters.next()),
        (Some('{'), Some('"' | '\'' | '}') | None) | (Some('['), Some('{' | '[' | ']' | '"') | None)
    );
    // The first line may be a log message, or a partial row of a split file.
    let is_object = |line: &str| line.starts_with("{\"") && serde_json::from_str::<IgnoredAny>(line).is_ok();
    has_json_prefix || head[skipped_bytes..].lines().nth(1).is_some_and(is_object)
}

/// Whether `keys` come from pandas' default orientation, as in `{"user": {"0": 7}}`, or from `orient="split"`.
pub fn is_pandas_object(keys: &[String]) -> bool {
    let has_row_number = |key: &String| key.rsplit_once('.').is_some_and(|(_, row)| row.parse::<u64>().is_ok());
    (!keys.is_empty() && keys.iter().all(has_row_number)) || keys == ["columns", "index", "data"]
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with("//") || line.starts_with("# ")
}

#[derive(Clone, Copy, PartialEq)]
enum ParserState {
    /// At the top level, where an array or its wrapper object may open.
    Start,
    /// In JSON Lines, where a syntax error rejects only its line.
    Lines,
    Array {
        is_wrapped: bool,
    },
}

/// A syntax error at a byte offset of the unconsumed text.
struct JsonSyntaxError {
    offset: usize,
    cause: String,
}

pub struct JsonReader<'a> {
    text: TextBuffer<'a>,
    keys: KeyColumns,
    state: ParserState,
    /// Whether `["a", "b"]` is read as a column of ids.
    accepts_string_rows: bool,
}

impl<'a> JsonReader<'a> {
    pub fn new(text: TextBuffer<'a>, spec: &ColumnSpec) -> Self {
        Self { text, keys: KeyColumns::default(), state: ParserState::Start, accepts_string_rows: spec.schema.is_list }
    }

    /// Skips whitespace, commas, comments and code fences, and returns the next byte.
    fn skip_separators(&mut self) -> Result<Option<u8>, InputError> {
        loop {
            let remaining = self.text.remaining();
            self.text.consume(remaining.len() - remaining.trim_start_matches(|c| is_padding(c) || c == ',').len());
            match self.text.remaining().bytes().next() {
                None if !self.text.is_eof() => self.text.look_ahead(1)?,
                first @ Some(b'/' | b'#' | b'`') => {
                    let length = self.text.peek_line()?.unwrap_or(0);
                    let line = &self.text.remaining()[..length];
                    if !is_ignorable_line(line) && !is_comment(line) {
                        return Ok(first);
                    }
                    self.text.consume_line(length);
                }
                first => return Ok(first),
            }
        }
    }

    /// Calls `parse` on the buffer, extending it until it contains the next value. Returns the value's length in bytes,
    /// as `parse` does.
    fn parse_value(
        &mut self,
        mut parse: impl FnMut(&str, &mut KeyColumns) -> serde_json::Result<usize>,
    ) -> Result<Result<usize, JsonSyntaxError>, InputError> {
        // Python writes NaN for a missing value. It is replaced by an empty string during parsing, then restored.
        let mut patches = Vec::new();
        let result = loop {
            let remaining = self.text.remaining();
            let parsed = parse(remaining, &mut self.keys);
            let end = parsed.as_ref().map_or_else(|error| find_error_offset(remaining, error), |&length| length);
            if exceeds_depth_limit(&remaining.as_bytes()[..end]) {
                let limit = format!("nesting is over the limit of {} levels", limits::JSON_DEPTH);
                return Err(limits::build_limit_error(&self.text.file, Some(self.text.line()), limit));
            } else if end > limits::ROW_BYTES {
                return Err(limits::build_row_size_error(&self.text.file, self.text.line()));
            }
            let is_partial_literal = |literal: &str| literal.as_bytes().starts_with(&remaining.as_bytes()[end..]);
            // serde_json reports a number that the buffer cuts off, such as `5.`, as invalid at its last byte.
            let is_partial_number = parsed.is_err() && end + 1 == remaining.len();
            if !self.text.is_eof()
                && (is_partial_number || NON_FINITE_LITERALS.iter().any(|(literal, _)| is_partial_literal(literal)))
            {
                self.text.extend_row()?;
                continue;
            }
            let Err(error) = parsed else { break Ok(end) };
            match NON_FINITE_LITERALS
                .iter()
                .find(|(literal, _)| remaining.as_bytes()[end..].starts_with(literal.as_bytes()))
            {
                Some(&(literal, replacement)) if patches.len() < 256 => {
                    let is_negative = remaining[..end].ends_with('-');
                    self.text.overwrite(end, replacement);
                    patches.push((end, literal));
                    if is_negative {
                        self.text.overwrite(end - 1, " ");
                        patches.push((end - 1, "-"));
                    }
                }
                _ => {
                    break Err(JsonSyntaxError {
                        offset: end,
                        cause: describe_error(&error, remaining.get(end..).unwrap_or_default()),
                    });
                }
            }
        };
        for (offset, literal) in patches {
            self.text.overwrite(offset, literal);
        }
        Ok(result)
    }

    fn read_row(&mut self, record: &mut RawRecord) -> Result<(), InputError> {
        let (line, accepts_string_rows) = (self.text.line(), self.accepts_string_rows);
        let result = self.parse_value(|text, keys| {
            record.reset(line, "");
            if text.starts_with('{') {
                let (members, length) = parse_first_value::<ObjectMembers>(text)?;
                // `add_cells` recurses, so it is skipped here; `parse_value` then reports the depth limit.
                if !exceeds_depth_limit(&text.as_bytes()[..length]) {
                    members.add_cells(record, keys, None);
                }
                return Ok(length);
            }
            let (value, length) = parse_first_value::<&RawValue>(text)?;
            match accepts_string_rows && text.starts_with('"') {
                true => add_cell(record, keys, "id", value),
                false => record.row_error = Some(NOT_AN_OBJECT_MESSAGE.to_owned()),
            }
            Ok(length)
        })?;
        let length = match result {
            Ok(length) if self.state != ParserState::Lines || record.row_error.is_none() => length,
            Err(syntax_error) if self.state != ParserState::Lines => return Err(self.build_syntax_error(syntax_error)),
            result => {
                record.reset(line, "");
                record.row_error =
                    Some(result.map_or_else(|syntax_error| syntax_error.cause, |_| NOT_AN_OBJECT_MESSAGE.into()));
                self.text.peek_line()?.unwrap_or(0)
            }
        };
        record.raw.push_str(&self.text.remaining()[..length]);
        self.text.consume(length);
        Ok(())
    }

    /// Skips the members of the wrapper object that follow its array, such as a page number.
    fn close_wrapper(&mut self) -> Result<(), InputError> {
        loop {
            let length = match self.skip_separators()? {
                Some(b'}') => break self.text.consume(1),
                Some(b':') => 1,
                Some(_) => match self.parse_value(|text, _| Ok(parse_first_value::<IgnoredAny>(text)?.1))? {
                    Ok(length) => length,
                    Err(syntax_error) => return Err(self.build_syntax_error(syntax_error)),
                },
                None => return Err(self.build_truncation_error()),
            };
            self.text.consume(length);
        }
        Ok(())
    }

    fn build_syntax_error(&self, syntax_error: JsonSyntaxError) -> InputError {
        InputError::malformed(&self.text.file, self.text.get_line_number(syntax_error.offset), syntax_error.cause)
    }

    fn build_truncation_error(&self) -> InputError {
        InputError::malformed(&self.text.file, self.text.line(), "the JSON array is unclosed; the file is truncated")
    }
}

impl RowSource for JsonReader<'_> {
    fn columns(&self) -> &[String] {
        &self.keys.names
    }

    fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        loop {
            match (self.skip_separators()?, self.state) {
                (None, ParserState::Array { .. }) => return Err(self.build_truncation_error()),
                (None, _) => return Ok(false),
                (Some(b']'), ParserState::Array { is_wrapped }) => {
                    self.text.consume(1);
                    self.state = ParserState::Start;
                    if is_wrapped {
                        self.close_wrapper()?;
                    }
                }
                (Some(first), ParserState::Start) => {
                    self.text.look_ahead(HEAD_BYTES)?;
                    let prefix_length =
                        if first == b'[' { Some(1) } else { measure_wrapper_prefix(self.text.remaining()) };
                    self.text.consume(prefix_length.unwrap_or(0));
                    self.state =
                        prefix_length.map_or(ParserState::Lines, |_| ParserState::Array { is_wrapped: first != b'[' });
                }
                _ => return self.read_row(record).map(|()| true),
            }
        }
    }
}

fn parse_first_value<'t, T: Deserialize<'t>>(text: &'t str) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    Ok((value, values.byte_offset()))
}

fn find_error_offset(text: &str, error: &serde_json::Error) -> usize {
    if error.is_eof() {
        return text.len();
    }
    let line_offset: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    (line_offset + error.column()).saturating_sub(1).min(text.len())
}

/// Replaces serde_json's message, whose line numbers are relative to the row and not to the file.
fn describe_error(error: &serde_json::Error, context: &str) -> String {
    match error.classify() {
        Category::Eof => "invalid JSON: the file is truncated inside a row".to_owned(),
        // Members accept any value, so the only data error is the limit on their count.
        Category::Data => format!("a row is over the limit of {} keys", limits::COLUMNS),
        _ => format!("invalid JSON at {:?}", truncate_value(context.lines().next().unwrap_or_default())),
    }
}

/// Returns the length of a wrapper prefix such as `{"page": 1, "reviews": [`, if `text` starts with one.
fn measure_wrapper_prefix(text: &str) -> Option<usize> {
    const ARRAY_KEYS: &str = "reviews ratings data items products results rows records orders events";
    let mut remaining = text.strip_prefix('{')?;
    loop {
        let (key, length) = parse_first_value::<String>(remaining).ok()?;
        let key = normalize_name(&key);
        remaining = remaining[length..].trim_start().strip_prefix(':')?.trim_start();
        let list = remaining.strip_prefix('[').filter(|list| list.trim_start().starts_with(['{', ']']));
        if let Some(list) = list.filter(|_| contains_word(ARRAY_KEYS, &key)) {
            return Some(text.len() - list.len());
        } else if find_alias_rank(get_event_aliases(Field::Item), &key).is_some() {
            // An object with an item key is a row, not a wrapper.
            return None;
        }
        remaining = remaining[parse_first_value::<IgnoredAny>(remaining).ok()?.1..].trim_start().strip_prefix(',')?;
    }
}
