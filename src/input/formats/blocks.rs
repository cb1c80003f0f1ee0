//! Reader for SNAP's block format: one `review/score: 5.0` line per field, and a blank line after each review.

use super::{
    record::{KeyColumns, RawRecord},
    table::RowSource,
};
use crate::input::{
    InputError, limits,
    source::decode::{TextBuffer, is_ignorable_line},
    text::trim_padding,
};

pub fn is_block_format(head: &str) -> bool {
    let mut lines = head.split(['\n', '\r']).filter(|line| !is_ignorable_line(line));
    let is_field = |line: &&str| parse_field_line(line).is_some();
    lines.next().as_ref().is_some_and(is_field) || lines.take(8).filter(is_field).count() >= 3
}

/// Splits a line into its field name and value. Prefixes are a fixed set, since a continuation line may start with
/// `and/or:`.
fn parse_field_line(line: &str) -> Option<(&str, &str)> {
    let (name, value) = trim_padding(line).split_once(':')?;
    let (prefix, suffix) = name.split_once('/')?;
    let is_name = ["review", "product", "user", "beer", "wine"]
        .iter()
        .any(|expected_prefix| prefix.eq_ignore_ascii_case(expected_prefix))
        && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then(|| (name, trim_padding(value)))
}

pub struct BlockReader<'a> {
    text: TextBuffer<'a>,
    keys: KeyColumns,
}

impl<'a> BlockReader<'a> {
    pub fn new(text: TextBuffer<'a>) -> Self {
        Self { text, keys: KeyColumns::default() }
    }
}

impl RowSource for BlockReader<'_> {
    fn columns(&self) -> &[String] {
        &self.keys.names
    }

    fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        record.reset(0, "");
        let mut after_blank = false;
        while let Some(length) = self.text.peek_line()? {
            let line = &self.text.remaining()[..length];
            let has_started = record.cell_count() > 0;
            if let Some((name, value)) = parse_field_line(line) {
                let column = self.keys.get_or_insert_column(name);
                let column =
                    column.ok_or_else(|| limits::build_column_count_error(&self.text.file, self.text.line()))?;
                if has_started && (after_blank || record.has_cell(column)) {
                    break;
                }
                if !has_started {
                    record.reset(self.text.line(), "");
                }
                // SNAP writes `unknown` for a guest.
                record.push_cell(column, if (name, value) == ("review/userId", "unknown") { "" } else { value });
            } else if !is_ignorable_line(line) {
                // A line without a field name continues the previous field.
                record.append_text(trim_padding(line));
            }
            after_blank = is_ignorable_line(line);
            if !after_blank {
                record.raw.extend([line, "\n"]);
            }
            if record.is_over_limit() {
                return Err(limits::build_row_size_error(&self.text.file, record.line.max(1)));
            }
            self.text.consume_line(length);
        }
        record.raw.pop();
        Ok(record.cell_count() > 0)
    }
}
