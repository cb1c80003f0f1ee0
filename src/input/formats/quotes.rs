//! Validates quoting in delimited text.
//!
//! `csv_core` accepts any input, so an unclosed quote would silently merge rows. This pass finds the end of a row and
//! checks its quotes before the row is split.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};

use crate::input::source::decode::StreamState;

/// How a quote is escaped inside a quoted field.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum QuoteEscape {
    #[default]
    Doubled,
    /// Used by Spark and MySQL.
    Backslash,
}

#[derive(Default)]
pub struct RowScan {
    /// The row length in bytes, without the line terminator.
    pub length: usize,
    /// Ranges of spaces before opening quotes, which `csv_core` would treat as the start of an unquoted field.
    pub padding: Vec<Range<usize>>,
    /// The offset of an opening quote that has no matching closing quote in its row.
    pub unclosed_quote_offset: Option<usize>,
    /// At least one field is correctly quoted.
    pub has_quoted_field: bool,
    /// A field continues after its closing quote, as in `"Best" ever`.
    pub has_stray_quote: bool,
    /// An unquoted field contains a quote, as in `6" bag`.
    pub has_literal_quote: bool,
    /// A quote inside or at the end of a quoted field follows a backslash.
    pub has_backslash: bool,
}

impl RowScan {
    fn is_well_formed(&self) -> bool {
        self.unclosed_quote_offset.is_none() && !self.has_stray_quote && !self.has_literal_quote
    }
}

/// Scans the first row of `text`. Returns `None` if the row is incomplete, which cannot happen at end of file.
pub fn scan_row(text: &str, delimiter: u8, escape: QuoteEscape, state: StreamState) -> Option<RowScan> {
    let is_eof = state == StreamState::Ended;
    let bytes = text.as_bytes();
    let mut scan = RowScan::default();
    let mut offset = 0;
    loop {
        let Some(distance) = memchr3(b'"', b'\n', b'\r', &bytes[offset..]) else {
            return is_eof.then_some(RowScan { length: bytes.len(), ..scan });
        };
        let open_offset = offset + distance;
        if bytes[open_offset] != b'"' {
            return Some(RowScan { length: open_offset, ..scan });
        }
        let start = text[..open_offset].trim_end_matches([' ', '\u{feff}']).len();
        if start > 0 && bytes[start - 1] != delimiter {
            scan.has_literal_quote = true;
            offset = open_offset + 1;
            continue;
        }
        if start < open_offset {
            scan.padding.push(start..open_offset);
        }
        let Some(close_offset) = find_closing_quote(bytes, open_offset, escape, &mut scan.has_backslash) else {
            return is_eof.then_some(RowScan { length: bytes.len(), unclosed_quote_offset: Some(open_offset), ..scan });
        };
        offset = close_offset + 1;
        match bytes[offset..].iter().find(|&&byte| byte != b' ') {
            Some(&next) if ![delimiter, b'\n', b'\r'].contains(&next) => {
                if memchr2(b'\n', b'\r', &bytes[open_offset..close_offset]).is_some() {
                    return Some(RowScan { length: offset, unclosed_quote_offset: Some(open_offset), ..scan });
                }
                scan.has_stray_quote = true;
            }
            _ => scan.has_quoted_field = true,
        }
    }
}

fn find_closing_quote(
    bytes: &[u8],
    open_offset: usize,
    escape: QuoteEscape,
    has_backslash: &mut bool,
) -> Option<usize> {
    let mut offset = open_offset + 1;
    loop {
        offset += match escape {
            QuoteEscape::Doubled => memchr(b'"', &bytes[offset..])?,
            QuoteEscape::Backslash => memchr2(b'"', b'\\', bytes.get(offset..)?)?,
        };
        *has_backslash |= bytes[offset - 1] == b'\\';
        if bytes[offset] == b'"' && bytes.get(offset + 1) != Some(&b'"') {
            return Some(offset);
        }
        offset += 2;
    }
}

/// Returns the escape style under which fewer rows of `sample` are malformed.
pub fn detect_escape(sample: &str, delimiter: u8, state: StreamState) -> QuoteEscape {
    let count_errors = |&escape: &QuoteEscape| {
        let (mut remaining, mut error_count) = (sample, 0);
        while let Some(scan) = scan_row(remaining, delimiter, escape, state).filter(|_| !remaining.is_empty()) {
            error_count += usize::from(!scan.is_well_formed());
            remaining = remaining[scan.length..].trim_start_matches(['\n', '\r']);
        }
        // A quote that stays open for over half of the sample also counts as an error.
        error_count + usize::from(2 * remaining.len() > sample.len())
    };
    [QuoteEscape::Doubled, QuoteEscape::Backslash].into_iter().min_by_key(count_errors).unwrap_or_default()
}

/// Whether TSV rows of `field_count` fields use quotes for quoting, as spreadsheets do, or as literal text. Decided by
/// a vote over the first 1000 rows.
pub fn detect_tsv_quoting(mut sample: &str, escape: QuoteEscape, state: StreamState, field_count: usize) -> bool {
    let is_complete_row = |line: &str| line.split('\t').count() == field_count;
    let mut votes = 0;
    for _ in 0..1000 {
        let first_line = sample.split(['\n', '\r']).next().unwrap_or_default();
        let Some(scan) = scan_row(sample, b'\t', escape, state).filter(|_| !sample.is_empty()) else {
            // A quote that stays open to the end of the sample is literal.
            votes -= i32::from(sample.len() > first_line.len() && is_complete_row(first_line));
            break;
        };
        let row = &sample[..scan.length];
        let spans_complete_rows = row.len() > first_line.len()
            && row.split(['\n', '\r']).filter(|line| !line.is_empty()).all(is_complete_row);
        let is_malformed = !scan.is_well_formed() || spans_complete_rows;
        votes += if is_malformed { -1 } else { i32::from(scan.has_quoted_field) };
        sample = sample[if is_malformed { first_line.len() } else { row.len() }..].trim_start_matches(['\n', '\r']);
    }
    votes > 0
}
