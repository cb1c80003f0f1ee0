//! A sliding window of decoded text, with line number tracking.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult};
use memchr::{memchr2, memchr2_iter};

use super::utf8::Utf8Detector;
use crate::input::{Encoding, InputError, limits, text::trim_padding};

const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum StreamState {
    Open,
    Ended,
    /// The window ends at bytes that are invalid in the encoding.
    Undecodable,
}

pub struct TextBuffer<'a> {
    pub file: String,
    reader: Box<dyn Read + 'a>,
    decoder: Decoder,
    utf8_detector: Utf8Detector,
    state: StreamState,
    chunk: Vec<u8>,
    window: String,
    consumed_bytes: usize,
    line: u64,
    after_carriage_return: bool,
    is_lossy: bool,
}

impl<'a> TextBuffer<'a> {
    /// A byte-order mark overrides `encoding`.
    pub fn new(file: &str, reader: impl Read + 'a, encoding: Encoding) -> Self {
        Self {
            file: file.to_owned(),
            reader: Box::new(reader),
            decoder: encoding.0.new_decoder(),
            utf8_detector: Utf8Detector::new(encoding),
            state: StreamState::Open,
            chunk: vec![0; CHUNK_BYTES],
            window: String::new(),
            consumed_bytes: 0,
            line: 1,
            after_carriage_return: false,
            is_lossy: false,
        }
    }

    /// Replaces invalid byte sequences with U+FFFD instead of failing.
    pub fn into_lossy(self) -> Self {
        Self { is_lossy: true, ..self }
    }

    /// Returns the text that is decoded and not yet consumed.
    pub fn remaining(&self) -> &str {
        &self.window[self.consumed_bytes..]
    }

    /// The line number at the start of `remaining()`, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Returns the line number at byte `offset` of `remaining()`.
    pub fn get_line_number(&self, offset: usize) -> u64 {
        // LF, CRLF and a lone CR each count once.
        let bytes = &self.remaining().as_bytes()[..offset];
        let follows_return =
            |index: usize| if index == 0 { self.after_carriage_return } else { bytes[index - 1] == b'\r' };
        self.line
            + memchr2_iter(b'\n', b'\r', bytes).filter(|&index| bytes[index] == b'\r' || !follows_return(index)).count()
                as u64
    }

    pub fn state(&self) -> StreamState {
        self.state
    }

    /// Whether `remaining()` extends to the end of the file.
    pub fn is_eof(&self) -> bool {
        self.state == StreamState::Ended
    }

    pub fn consume(&mut self, length: usize) {
        if length > 0 {
            self.line = self.get_line_number(length);
            self.after_carriage_return = self.remaining().as_bytes()[length - 1] == b'\r';
            self.consumed_bytes += length;
        }
    }

    /// Overwrites ASCII text at `offset` of `remaining()` with an ASCII `replacement` of the same length.
    pub fn overwrite(&mut self, offset: usize, replacement: &str) {
        let start = self.consumed_bytes + offset;
        self.window.replace_range(start..start + replacement.len(), replacement);
    }

    /// Reads until `remaining()` has at least `length` bytes or the file ends.
    pub fn look_ahead(&mut self, length: usize) -> Result<(), InputError> {
        while self.remaining().len() < length && !self.is_eof() {
            self.read_chunk()?;
        }
        Ok(())
    }

    /// Doubles `remaining()` when it contains an incomplete row, so that the total cost of reparsing stays linear.
    pub fn extend_row(&mut self) -> Result<(), InputError> {
        match self.remaining().len() {
            length if length > limits::ROW_BYTES => Err(limits::build_row_size_error(&self.file, self.line)),
            length => self.look_ahead((2 * length).min(limits::ROW_BYTES) + 1),
        }
    }

    /// Returns the length of the first line of `remaining()`, or `None` at end of file. Never blocks on input beyond
    /// that line's terminator.
    pub fn peek_line(&mut self) -> Result<Option<usize>, InputError> {
        self.look_ahead(1)?;
        if self.after_carriage_return && self.remaining().starts_with('\n') {
            self.consume(1);
        }
        let mut scanned_bytes = 0;
        loop {
            if let Some(length) = memchr2(b'\n', b'\r', &self.remaining().as_bytes()[scanned_bytes..]) {
                return Ok(Some(scanned_bytes + length));
            }
            scanned_bytes = self.remaining().len();
            if scanned_bytes > limits::ROW_BYTES {
                return Err(limits::build_row_size_error(&self.file, self.line));
            }
            if self.is_eof() {
                return Ok((scanned_bytes > 0).then_some(scanned_bytes));
            }
            self.read_chunk()?;
        }
    }

    /// Consumes `length` bytes and the line terminator after them.
    pub fn consume_line(&mut self, length: usize) {
        self.consume((length + 1).min(self.remaining().len()));
    }

    fn read_chunk(&mut self) -> Result<(), InputError> {
        if self.state == StreamState::Undecodable {
            let (line, encoding) = (self.get_line_number(self.remaining().len()), Encoding(self.decoder.encoding()));
            return Err(InputError::Undecodable { file: self.file.clone(), line, encoding });
        }
        let length = match self.reader.read(&mut self.chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            result => result.map_err(|error| InputError::from_io(&self.file, error))?,
        };
        self.window.drain(..self.consumed_bytes);
        self.consumed_bytes = 0;
        let (mut bytes, encoding) = (&self.chunk[..length], Encoding(self.decoder.encoding()));
        self.utf8_detector.observe_bytes(bytes);
        if length == 0 && self.utf8_detector.contradicts_encoding(encoding) {
            return Err(InputError::PlainlyUtf8 { file: self.file.clone(), encoding });
        }
        loop {
            self.window.reserve(bytes.len() + 16);
            match self.decoder.decode_to_string_without_replacement(bytes, &mut self.window, length == 0) {
                (DecoderResult::OutputFull, bytes_read) => bytes = &bytes[bytes_read..],
                (DecoderResult::Malformed(..), bytes_read) if self.is_lossy => {
                    self.window.push(char::REPLACEMENT_CHARACTER);
                    bytes = &bytes[bytes_read..];
                }
                (DecoderResult::Malformed(..), _) => break self.state = StreamState::Undecodable,
                (DecoderResult::InputEmpty, _) if length == 0 => break self.state = StreamState::Ended,
                (DecoderResult::InputEmpty, _) => break,
            }
        }
        Ok(())
    }
}

/// Whether `line` is blank, a Markdown code fence or Excel's `sep=;` directive.
pub fn is_ignorable_line(line: &str) -> bool {
    let line = trim_padding(line);
    line.is_empty()
        || line.strip_prefix("```").is_some_and(|language| language.bytes().all(|byte| byte.is_ascii_alphabetic()))
        || matches!(line, "sep=" | "sep=," | "sep=;" | "sep=|")
}
