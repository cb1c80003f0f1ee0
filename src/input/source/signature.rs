//! Detects a file's type from its magic bytes.

use crate::input::text::is_padding;

#[derive(Clone, Copy)]
pub enum FileSignature {
    Gzip,
    Zstd,
    Zip,
    Parquet,
    /// An unsupported format, with its error message.
    Unsupported(&'static str),
    Text,
}

/// The magic prefixes of unsupported formats, with their error messages.
const UNSUPPORTED_SIGNATURES: &[(&[&[u8]], &str)] = &[
    (&[b"\xd0\xcf\x11\xe0"], "the file is a legacy or encrypted Excel workbook; save it as unencrypted xlsx or CSV"),
    (&[b"\xfd7zX", b"7z\xbc\xaf", b"Rar!\x1a"], UNSUPPORTED_ARCHIVE_MESSAGE),
    (
        &[b"ARROW1\0", b"Obj\x01", b"SQLite format 3\0", b"\x80\x04\x95", b"\x80\x05\x95"],
        "Arrow IPC, Avro, SQLite and pickle files are unsupported; export the data as Parquet or CSV",
    ),
    (&[b"<?xml", b"<rss", b"<feed"], "XML is unsupported; export the data as CSV or JSON"),
    (
        &[b"<!DOCTYPE", b"<!doctype", b"<html", b"<table"],
        "the file is an HTML page; download or export the data as CSV",
    ),
    (
        &[b"{'", b"[{'", b"{u'", b"[{u'"],
        "the file contains Python literals, not JSON; convert each line with json.dumps(ast.literal_eval(line))",
    ),
];
const UNSUPPORTED_ARCHIVE_MESSAGE: &str = "the compression format is not gzip, zstd or zip; unpack the file first";

impl FileSignature {
    pub const PREFIX_BYTES: u64 = 264;

    pub fn from_prefix(prefix: &[u8]) -> Self {
        match prefix {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [b'P', b'A', b'R', b'1', 0x15 | 0, ..] => Self::Parquet,
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => Self::Unsupported(UNSUPPORTED_ARCHIVE_MESSAGE),
            _ if matches!(prefix.get(257..263), Some(b"ustar\0" | b"ustar ")) => {
                Self::Unsupported("tar archives are unsupported; unpack the file and pass the directory")
            }
            _ => {
                let text = prefix.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                let prefix = &prefix[text.len() - text.trim_start_matches(is_padding).len()..];
                let unsupported = UNSUPPORTED_SIGNATURES
                    .iter()
                    .find(|(magics, _)| magics.iter().any(|magic| prefix.starts_with(magic)));
                unsupported.map_or(Self::Text, |(_, cause)| Self::Unsupported(cause))
            }
        }
    }
}
