//! Detects a UTF-8 file that is decoded with another encoding, which would corrupt its text without an error.

use encoding_rs::UTF_8;

use crate::input::Encoding;

pub struct Utf8Detector {
    may_be_utf8: bool,
    non_ascii_byte_count: usize,
    /// The leading bytes of a character that spans two chunks.
    incomplete_sequence: Vec<u8>,
}

impl Utf8Detector {
    pub fn new(encoding: Encoding) -> Self {
        Self { may_be_utf8: encoding.0 != UTF_8, non_ascii_byte_count: 0, incomplete_sequence: Vec::new() }
    }

    pub fn observe_bytes(&mut self, bytes: &[u8]) {
        if !self.may_be_utf8 || (self.incomplete_sequence.is_empty() && bytes.is_ascii()) {
            return;
        }
        self.non_ascii_byte_count += bytes.iter().filter(|byte| !byte.is_ascii()).count();
        self.incomplete_sequence.extend_from_slice(bytes);
        match std::str::from_utf8(&self.incomplete_sequence) {
            Ok(_) => self.incomplete_sequence.clear(),
            Err(error) if error.error_len().is_none() => drop(self.incomplete_sequence.drain(..error.valid_up_to())),
            Err(_) => self.may_be_utf8 = false,
        }
    }

    /// Whether the complete file is evidently UTF-8 although `encoding` is not.
    pub fn contradicts_encoding(&self, encoding: Encoding) -> bool {
        // A few characters of a multi-byte encoding such as GBK can be valid UTF-8 by chance.
        let max_coincidental_bytes = if encoding.0.is_single_byte() { 0 } else { 8 };
        encoding.0 != UTF_8
            && self.may_be_utf8
            && self.incomplete_sequence.is_empty()
            && self.non_ascii_byte_count > max_coincidental_bytes
    }
}
