//! Reader for CSV and TSV, with detection of the delimiter, header, quoting and escape style.

use super::{
    quotes::{self, QuoteEscape},
    record::RawRecord,
    splitter::FieldSplitter,
    table::{HEAD_BYTES, RowSource, TableReader, generate_column_names},
};
use crate::input::{
    Format, InputError, limits,
    mapping::{
        columns::ColumnSpec,
        header::{HeaderCandidate, MAX_HEADER_ROWS, find_first_wide_row, select_header},
    },
    source::decode::{StreamState, TextBuffer, is_ignorable_line},
    text::trim_padding,
};

pub const DELIMITERS: [u8; 4] = *b",;\t|";

pub fn open_delimited<'a>(mut text: TextBuffer<'a>, spec: &ColumnSpec) -> Result<TableReader<'a>, InputError> {
    let (candidates, offsets_and_delimiters): (Vec<_>, Vec<_>) =
        collect_header_candidates(text.remaining()).into_iter().unzip();
    let header = select_header(spec, &candidates);
    let typical_row = header.or_else(|| find_first_wide_row(&candidates));
    let candidate_index = typical_row.and_then(|typical_row| find_candidate_index(typical_row, &candidates));
    let (offset, delimiter) = candidate_index.map_or((0, b','), |index| offsets_and_delimiters[index]);
    let (file, format) = (text.file.clone(), if delimiter == b'\t' { Format::Tsv } else { Format::Csv });
    if header.is_some() {
        text.consume(offset);
    }
    let mut reader = DelimitedReader {
        text,
        delimiter,
        escape: None,
        quoted_splitter: FieldSplitter::with_quoting(delimiter, QuoteEscape::Doubled),
        literal_splitter: FieldSplitter::without_quoting(delimiter),
        uses_quotes: (format == Format::Csv).then_some(true),
        columns: Vec::new(),
        field_count: typical_row.map_or(0, |typical_row| typical_row.names.len()),
        header: None,
        checks_field_count: false,
    };
    let mut record = RawRecord::default();
    if (header.is_some() || typical_row.is_none()) && reader.read_record(&mut record)? {
        reader.columns = record.to_column_names();
        reader.header = Some(reader.columns.clone()).filter(|names| names.len() > 1);
    } else {
        reader.columns = generate_column_names(reader.field_count);
    }
    // In a headerless or single-column list, a delimiter may be part of an id.
    reader.checks_field_count = !spec.schema.is_list || (header.is_some() && reader.columns.len() > 1);
    let mut table = TableReader::new(&file, format, reader);
    table.has_header = header.is_some();
    table.title_row_count = header.map_or(0, |header| header.row_index);
    Ok(table)
}

/// Returns the delimiter and the column names if `line` is a header.
pub fn parse_header_line(line: &str, spec: &ColumnSpec) -> Option<(u8, Vec<String>)> {
    let (candidates, offsets_and_delimiters): (Vec<_>, Vec<_>) = collect_header_candidates(line).into_iter().unzip();
    let header = select_header(spec, &candidates)?;
    Some((offsets_and_delimiters[find_candidate_index(header, &candidates)?].1, header.names.clone()))
}

fn find_candidate_index(candidate: &HeaderCandidate, candidates: &[HeaderCandidate]) -> Option<usize> {
    candidates.iter().position(|other| std::ptr::eq(other, candidate))
}

/// Splits each of the first `MAX_HEADER_ROWS` rows with each delimiter. Each candidate comes with its byte offset and
/// delimiter.
fn collect_header_candidates(head: &str) -> Vec<(HeaderCandidate, (usize, u8))> {
    let mut splitters =
        DELIMITERS.map(|delimiter| (delimiter, FieldSplitter::with_quoting(delimiter, QuoteEscape::Doubled)));
    let (mut candidates, mut record) = (Vec::new(), RawRecord::default());
    let (mut offset, mut row_index, mut starts_section) = (0, 0, true);
    for line in head.split_inclusive(['\n', '\r']) {
        let start = offset;
        offset += line.len();
        if line == "\n" && head[..start].ends_with('\r') {
            continue;
        }
        if is_ignorable_line(line) || trim_padding(line).bytes().all(|byte| byte == b'"' || DELIMITERS.contains(&byte))
        {
            starts_section = true;
            continue;
        }
        for (delimiter, splitter) in &mut splitters {
            let scan = quotes::scan_row(&head[start..], *delimiter, QuoteEscape::Doubled, StreamState::Ended)
                .unwrap_or_default();
            let length = if scan.unclosed_quote_offset.is_some() { line.trim_end().len() } else { scan.length };
            record.reset(0, "");
            splitter.split_row(&head[start..start + length], &scan.padding, &mut record);
            let mut names = record.to_column_names();
            names.resize(record.cell_count(), String::new());
            candidates.push((HeaderCandidate { names, row_index, starts_section }, (start, *delimiter)));
        }
        (row_index, starts_section) = (row_index + 1, line.starts_with("# "));
        if row_index == MAX_HEADER_ROWS {
            break;
        }
    }
    candidates
}

struct DelimitedReader<'a> {
    text: TextBuffer<'a>,
    delimiter: u8,
    /// `None` until the first quote that follows a backslash.
    escape: Option<QuoteEscape>,
    quoted_splitter: FieldSplitter,
    literal_splitter: FieldSplitter,
    /// For TSV, `None` until the first row that contains a quote.
    uses_quotes: Option<bool>,
    columns: Vec<String>,
    /// Expected fields per row, including empty ones after the last named column.
    field_count: usize,
    /// The header, which is skipped if it repeats. `None` for a single column, whose name may also be an id.
    header: Option<Vec<String>>,
    checks_field_count: bool,
}

impl DelimitedReader<'_> {
    fn read_row(&mut self, line_length: usize, record: &mut RawRecord) -> Result<(), InputError> {
        if self.uses_quotes.is_none() && self.text.remaining()[..line_length].contains('"') {
            self.text.look_ahead(line_length + HEAD_BYTES)?;
            let (sample, state) = (self.text.remaining(), self.text.state());
            let escape = quotes::detect_escape(sample, self.delimiter, state);
            self.uses_quotes = Some(quotes::detect_tsv_quoting(sample, escape, state, self.field_count));
        }
        let scan = match self.uses_quotes {
            Some(true) => self.scan_next_row()?,
            _ => quotes::RowScan { length: line_length, ..Default::default() },
        };
        let (row, line) = (&self.text.remaining()[..scan.length], self.text.line());
        if row.len() > limits::ROW_BYTES {
            return Err(limits::build_row_size_error(&self.text.file, line));
        }
        record.reset(line, row);
        // A row with no well-formed quoted field was written without quoting, so its quotes are literal.
        let is_within_limit = if scan.has_quoted_field {
            record.row_error = scan.has_stray_quote.then(|| "a quote inside a quoted field is not doubled".to_owned());
            self.quoted_splitter.split_row(row, &scan.padding, record)
        } else {
            self.literal_splitter.split_row(row, &[], record)
        };
        self.text.consume_line(scan.length);
        if is_within_limit { Ok(()) } else { Err(limits::build_column_count_error(&self.text.file, line)) }
    }

    fn scan_next_row(&mut self) -> Result<quotes::RowScan, InputError> {
        loop {
            let is_over_limit = self.text.remaining().len() > limits::ROW_BYTES;
            let (remaining, escape) = (self.text.remaining(), self.escape.unwrap_or_default());
            let scan = quotes::scan_row(remaining, self.delimiter, escape, self.text.state());
            if self.escape.is_none()
                && scan.as_ref().map_or_else(|| remaining.contains("\\\""), |row| row.has_backslash)
            {
                self.text.look_ahead(HEAD_BYTES)?;
                let escape = quotes::detect_escape(self.text.remaining(), self.delimiter, self.text.state());
                (self.escape, self.quoted_splitter) =
                    (Some(escape), FieldSplitter::with_quoting(self.delimiter, escape));
                continue;
            }
            let Some(scan) = scan else {
                if is_over_limit {
                    let (subject, line) = ("a quote is unclosed, or the row length", Some(self.text.line()));
                    return Err(limits::build_size_error(&self.text.file, line, subject, limits::ROW_BYTES as u64));
                }
                self.text.extend_row()?;
                continue;
            };
            let Some(quote_offset) = scan.unclosed_quote_offset else { return Ok(scan) };
            let cause = "unclosed quote: a quoted field has no closing quote. If the file is not truncated, \
                         close the field and double each quote inside it";
            return Err(InputError::malformed(&self.text.file, self.text.get_line_number(quote_offset), cause));
        }
    }

    /// A missing or extra field shifts the others into the wrong columns, so the row is rejected.
    fn describe_field_count_error(&self, record: &RawRecord) -> Option<String> {
        let (field_count, column_count) = (record.cell_count(), self.columns.len());
        let has_extra_fields = field_count > self.field_count
            && record.iter_non_empty().next_back().is_some_and(|(column, _)| column >= column_count);
        let hint = if has_extra_fields { "; a field that contains the delimiter must be quoted" } else { "" };
        (has_extra_fields || field_count < column_count)
            .then(|| format!("expected {column_count} fields but found {field_count}{hint}"))
    }
}

impl RowSource for DelimitedReader<'_> {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        while let Some(length) = self.text.peek_line()? {
            if is_ignorable_line(&self.text.remaining()[..length]) {
                self.text.consume_line(length);
                continue;
            }
            self.read_row(length, record)?;
            if record.iter_non_empty().next().is_none()
                || self.header.as_ref().is_some_and(|header| record.equals_header(header))
            {
                continue;
            }
            if self.checks_field_count && record.row_error.is_none() {
                record.row_error = self.describe_field_count_error(record);
            }
            return Ok(true);
        }
        Ok(false)
    }
}
