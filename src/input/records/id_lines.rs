//! Line-buffered reader for a stream of user ids.

use std::io::Read;

use encoding_rs::UTF_8;

use super::rules::parse_id_cell;
use crate::input::{
    Encoding, Field, InputError,
    formats::{delimited::parse_header_line, splitter::split_line},
    limits,
    mapping::columns::ColumnSpec,
    source::decode::{TextBuffer, is_ignorable_line},
    text::trim_padding,
};

/// One line of a stream of user ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IdLine {
    /// A user id.
    Id(String),
    /// A blank line, or the header.
    Empty,
    /// An invalid line.
    Bad {
        /// The line number, from 1.
        line: u64,
        /// Why the line is invalid.
        cause: String,
    },
}

/// Yields each line of UTF-8 text as soon as it is complete. An `Err` is fatal and ends the iterator.
pub fn id_lines<'a>(reader: impl Read + 'a) -> impl Iterator<Item = Result<IdLine, InputError>> + 'a {
    let text = TextBuffer::new("standard input", reader, Encoding(UTF_8)).into_lossy();
    let mut lines = Some(IdLineReader { text, is_first_line: true, user_column: None, oversized_line: None });
    std::iter::from_fn(move || {
        let next = lines.as_mut()?.read_line().transpose();
        lines.take_if(|_| !matches!(next, Some(Ok(_))));
        next
    })
}

struct IdLineReader<'a> {
    text: TextBuffer<'a>,
    is_first_line: bool,
    /// The delimiter and the user column index, if the first line is a multi-column header.
    user_column: Option<(u8, usize)>,
    /// The number of the last line that exceeded the size limit. The remainder of that line is discarded.
    oversized_line: Option<u64>,
}

impl IdLineReader<'_> {
    fn read_line(&mut self) -> Result<Option<IdLine>, InputError> {
        loop {
            let (length, line) = (self.text.peek_line(), self.text.line());
            let length = match length {
                Err(InputError::OverLimit { .. }) => {
                    self.text.consume(self.text.remaining().len());
                    if self.oversized_line.replace(line) == Some(line) {
                        continue;
                    }
                    let cause = format!("the line is over the limit of {} MiB", limits::ROW_BYTES >> 20);
                    return Ok(Some(IdLine::Bad { line, cause }));
                }
                Ok(Some(length)) => length,
                other => return other.map(|_| None),
            };
            let text = self.text.remaining()[..length].to_owned();
            self.text.consume_line(length);
            if self.oversized_line != Some(line) {
                return self.parse_line(line, text).map(Some);
            }
        }
    }

    fn parse_line(&mut self, line: u64, text: String) -> Result<IdLine, InputError> {
        if is_ignorable_line(&text) || (std::mem::take(&mut self.is_first_line) && self.parse_header(&text)?) {
            return Ok(IdLine::Empty);
        }
        let id = match self.user_column {
            Some((delimiter, column)) => split_line(&text, delimiter).into_iter().nth(column).unwrap_or_default(),
            None if trim_padding(&text).starts_with('"') => {
                <[_; 1]>::try_from(split_line(&text, b',')).map_or(text, |[id]| id)
            }
            None => text,
        };
        Ok(match parse_id_cell(Field::User, &id) {
            _ if id.contains(char::REPLACEMENT_CHARACTER) => {
                IdLine::Bad { line, cause: "the user id is not valid UTF-8".into() }
            }
            Ok(id) => id.map_or(IdLine::Empty, IdLine::Id),
            Err(cause) => IdLine::Bad { line, cause },
        })
    }

    fn parse_header(&mut self, line: &str) -> Result<bool, InputError> {
        let spec = ColumnSpec::for_list(&[Field::User], &[], Some(Field::User));
        let Some((delimiter, names)) = parse_header_line(line, &spec) else { return Ok(false) };
        let column = spec.map_columns(&self.text.file, &names, &[])?.get_column(Field::User);
        self.user_column = column.filter(|_| names.len() > 1).map(|column| (delimiter, column));
        Ok(true)
    }
}
