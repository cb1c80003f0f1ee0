//! Reader for unquoted research data sets, whose fields are separated by `::` or by runs of spaces.

use super::{delimited::DELIMITERS, record::RawRecord, table::RowSource};
use crate::input::{
    InputError, limits,
    mapping::columns::FileSchema,
    source::decode::{TextBuffer, is_ignorable_line},
    text::trim_padding,
};

#[derive(Clone, Copy)]
pub enum Separator {
    Colons,
    Spaces,
}

impl Separator {
    /// Returns the separator that splits the first 10 lines into equal field counts. Spaces qualify only if the lines
    /// have no other delimiter and `schema` requires several columns.
    pub fn detect_from_text(head: &str, schema: FileSchema) -> Option<Self> {
        let lines = Vec::from_iter(head.split(['\n', '\r']).filter(|line| !is_ignorable_line(line)).take(10));
        let has_uniform_width = |separator: Self| {
            let mut widths = lines.iter().map(|line| separator.split_line(line).len());
            widths.next().is_some_and(|first| first > 1 && first + lines.len() > 3 && widths.all(|next| next == first))
        };
        let is_delimited = |text: &str| text.bytes().any(|byte| byte == b'"' || DELIMITERS.contains(&byte));
        let needs_multiple_columns = schema.required.len() > 1;
        if has_uniform_width(Self::Colons) && (needs_multiple_columns || !schema.is_list) {
            lines[0].split("::").next().filter(|first| !is_delimited(first)).map(|_| Self::Colons)
        } else {
            (needs_multiple_columns && !lines.iter().any(|line| is_delimited(line)) && has_uniform_width(Self::Spaces))
                .then_some(Self::Spaces)
        }
    }

    fn split_line(self, line: &str) -> Vec<&str> {
        match self {
            Self::Colons => line.split("::").take(limits::COLUMNS + 1).map(trim_padding).collect(),
            Self::Spaces => trim_padding(line).split_whitespace().take(limits::COLUMNS + 1).collect(),
        }
    }
}

pub struct UnquotedReader<'a> {
    text: TextBuffer<'a>,
    separator: Separator,
    /// The field count of the first row.
    field_count: Option<usize>,
}

impl<'a> UnquotedReader<'a> {
    pub fn new(text: TextBuffer<'a>, separator: Separator) -> Self {
        Self { text, separator, field_count: None }
    }
}

impl RowSource for UnquotedReader<'_> {
    fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        while let Some(length) = self.text.peek_line()? {
            record.reset(self.text.line(), &self.text.remaining()[..length]);
            let fields = self.separator.split_line(&self.text.remaining()[..length]);
            fields.into_iter().enumerate().for_each(|(column, field)| record.push_cell(column, field));
            self.text.consume_line(length);
            if record.cell_count() > limits::COLUMNS {
                return Err(limits::build_column_count_error(&self.text.file, record.line));
            } else if !is_ignorable_line(&record.raw) {
                let (expected_count, actual_count) =
                    (*self.field_count.get_or_insert(record.cell_count()), record.cell_count());
                record.row_error = (actual_count != expected_count)
                    .then(|| format!("expected {expected_count} fields but found {actual_count}"));
                return Ok(true);
            }
        }
        Ok(false)
    }
}
