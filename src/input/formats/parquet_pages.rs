//! Enforces the size limit on Parquet pages before they are read.

use std::{
    fs::File,
    io::{BufRead, BufReader},
};

use bytes::Bytes;
use parquet::{
    errors::ParquetError,
    file::reader::{ChunkReader, Length},
};

use crate::input::limits;

#[derive(Debug, thiserror::Error)]
#[error("a Parquet page is over the size limit")]
pub struct PageTooLarge;

/// A file that rejects oversized pages, since the `parquet` crate allocates the size that a page header declares.
pub struct PageLimitedFile(pub File);

impl Length for PageLimitedFile {
    fn len(&self) -> u64 {
        Length::len(&self.0)
    }
}

impl ChunkReader for PageLimitedFile {
    type T = BufReader<File>;

    /// Called at the start of each page header, and for the last 8 bytes of the file.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut reader = self.0.get_read(start)?;
        match reader.fill_buf()? {
            header if header.len() > 8 && exceeds_page_limit(header) => {
                Err(ParquetError::External(Box::new(PageTooLarge)))
            }
            _ => Ok(reader),
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if length > limits::PARQUET_PAGE_BYTES {
            return Err(ParquetError::External(Box::new(PageTooLarge)));
        }
        self.0.get_bytes(start, length)
    }
}

/// A page header starts with Thrift integers: page type, uncompressed size, compressed size and an optional checksum. A
/// struct follows whose first field is the number of values.
fn exceeds_page_limit(mut header: &[u8]) -> bool {
    const DICTIONARY_PAGE: u64 = 2;
    const BYTES_PER_ENTRY: u64 = 32;
    let integers: Vec<_> = std::iter::from_fn(|| read_thrift_integer(&mut header)).take(4).collect();
    let entry_count = header.get(1..).and_then(|mut structure| read_thrift_integer(&mut structure)).unwrap_or(0);
    let limit = limits::PARQUET_PAGE_BYTES as u64;
    let [page_type, size, ..] = integers[..] else { return false };
    size > limit || (page_type == DICTIONARY_PAGE && entry_count > limit / BYTES_PER_ENTRY)
}

/// Consumes the next compact-protocol field if it is an `i32`, and returns its zigzag magnitude.
fn read_thrift_integer(bytes: &mut &[u8]) -> Option<u64> {
    let digits = bytes.strip_prefix(&[0x15])?;
    let (digits, remaining) = digits.split_at(digits.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1);
    *bytes = remaining;
    Some(digits.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)) >> 1)
}
