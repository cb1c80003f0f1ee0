//! Splits one row of delimited text into its fields.

use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::{
    quotes::{self, QuoteEscape},
    record::RawRecord,
};
use crate::input::{limits, source::decode::StreamState, text::trim_padding, values::formula::strip_apostrophe};

/// Splits one line into its trimmed fields.
pub fn split_line(line: &str, delimiter: u8) -> Vec<String> {
    let mut record = RawRecord::default();
    let scan = quotes::scan_row(line, delimiter, QuoteEscape::Doubled, StreamState::Ended).unwrap_or_default();
    if scan.unclosed_quote_offset.is_none() && !scan.has_stray_quote {
        FieldSplitter::with_quoting(delimiter, QuoteEscape::Doubled).split_row(line, &scan.padding, &mut record);
    } else {
        FieldSplitter::without_quoting(delimiter).split_row(line, &[], &mut record);
    }
    record.to_column_names()
}

pub struct FieldSplitter {
    parser: csv_core::Reader,
    field_bytes: Vec<u8>,
    field_ends: Vec<usize>,
}

impl FieldSplitter {
    pub fn with_quoting(delimiter: u8, escape: QuoteEscape) -> Self {
        Self::new(
            ReaderBuilder::new()
                .delimiter(delimiter)
                .escape((escape == QuoteEscape::Backslash).then_some(b'\\'))
                .build(),
        )
    }

    /// Treats quotes as literal text.
    pub fn without_quoting(delimiter: u8) -> Self {
        Self::new(ReaderBuilder::new().delimiter(delimiter).quoting(false).build())
    }

    fn new(parser: csv_core::Reader) -> Self {
        Self { parser, field_bytes: Vec::new(), field_ends: Vec::new() }
    }

    /// Adds the fields of one complete row to `record`, skipping the `padding` ranges. Returns `false` if the row
    /// exceeds [`limits::COLUMNS`].
    pub fn split_row(&mut self, row: &str, padding: &[Range<usize>], record: &mut RawRecord) -> bool {
        self.field_bytes.resize(self.field_bytes.len().max(row.len() + 1), 0);
        self.field_ends.resize(self.field_ends.len().max(row.len().min(limits::COLUMNS - 1) + 1), 0);
        self.parser.reset();
        let (mut segment_start, mut length, mut field_count) = (0, 0, 0);
        let gaps = padding.iter().filter(|gap| gap.end < row.len()).cloned().chain(Some(row.len()..row.len()));
        let segments = gaps.map(|gap| &row.as_bytes()[std::mem::replace(&mut segment_start, gap.end)..gap.start]);
        // `csv_core` treats an empty slice as the end of input.
        for segment in segments.filter(|segment| !segment.is_empty()).chain([&[][..]]) {
            let (result, _, bytes_written, fields_written) =
                self.parser.read_record(segment, &mut self.field_bytes[length..], &mut self.field_ends[field_count..]);
            (length, field_count) = (length + bytes_written, field_count + fields_written);
            if result == ReadRecordResult::OutputEndsFull {
                return false;
            }
        }
        // Only ASCII bytes were removed, so the fields are still valid UTF-8.
        let fields = encoding_rs::UTF_8.decode_without_bom_handling(&self.field_bytes[..length]).0;
        let mut start = 0;
        for (column, &end) in self.field_ends[..field_count].iter().enumerate() {
            record.push_cell(
                column,
                trim_padding(strip_apostrophe(trim_padding(fields.get(start..end).unwrap_or_default()))),
            );
            start = end;
        }
        true
    }
}
