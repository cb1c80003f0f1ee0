//! The format-independent table reader, and the trait that each format implements for it.

use std::collections::VecDeque;

use super::record::RawRecord;
use crate::input::{
    Format, IdType, InputError,
    mapping::{
        columns::ColumnSpec,
        header::{HeaderCandidate, MAX_HEADER_ROWS, select_header},
    },
    source::unpack::FileOrigin,
};

/// The number of rows sampled to discover a table's keys and inspect its values.
pub const SAMPLE_ROWS: usize = 1000;
/// The number of bytes inspected to detect a text file's format and header.
pub const HEAD_BYTES: usize = 256 << 10;

/// The row iterator of one format.
pub trait RowSource {
    /// Returns the columns seen so far. Keyed formats discover more while reading, and a grid of cells has none.
    fn columns(&self) -> &[String] {
        &[]
    }

    /// Reads the next non-empty row into `record`. Returns `false` at end of file.
    fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError>;

    /// Sets the column projection, for formats that can skip columns. Later calls may be unable to extend it.
    ///
    /// `unhashed_columns` are read too, but being listed there does not add a column to [`RawRecord::raw`].
    fn select_columns(&mut self, _columns: &[usize], _unhashed_columns: &[usize]) -> Result<(), InputError> {
        Ok(())
    }

    /// Returns a column's native id type, for sources whose ids are returned to the caller in that type.
    fn get_id_type(&self, _column: usize) -> Option<IdType> {
        None
    }
}

/// An open file, sheet or frame.
pub struct TableReader<'a> {
    pub file: String,
    pub format: Format,
    pub origin: FileOrigin,
    /// Without a header, columns are named by their numbers, from 1.
    pub has_header: bool,
    /// The number of non-empty rows above the header.
    pub title_row_count: usize,
    columns: Vec<String>,
    /// Values of the leading columns, which come from `key=value` partition directories.
    partition_values: Vec<String>,
    /// Rows that were peeked and not yet returned.
    lookahead: VecDeque<RawRecord>,
    row_source: Box<dyn RowSource + 'a>,
}

impl<'a> TableReader<'a> {
    pub(super) fn new(file: &str, format: Format, row_source: impl RowSource + 'a) -> Self {
        Self {
            file: file.to_owned(),
            format,
            origin: FileOrigin::Explicit,
            has_header: true,
            title_row_count: 0,
            columns: row_source.columns().to_vec(),
            partition_values: Vec::new(),
            lookahead: VecDeque::new(),
            row_source: Box::new(row_source),
        }
    }

    /// Opens a grid of cells, and searches its first rows for the header.
    pub(super) fn from_grid(
        file: &str,
        format: Format,
        row_source: impl RowSource + 'a,
        spec: &ColumnSpec,
    ) -> Result<Self, InputError> {
        let mut table = Self::new(file, format, row_source);
        let (mut candidates, mut previous_line) = (Vec::new(), None);
        for (row_index, record) in table.peek_rows(MAX_HEADER_ROWS)?.iter().enumerate() {
            let starts_section =
                previous_line.replace(record.line).is_none_or(|previous_line| previous_line + 1 < record.line);
            candidates.push(HeaderCandidate { names: record.to_column_names(), row_index, starts_section });
        }
        match select_header(spec, &candidates) {
            Some(header) => {
                (table.columns, table.title_row_count) = (header.names.clone(), header.row_index);
                table.lookahead.drain(..=header.row_index);
            }
            None => {
                table.columns = generate_column_names(candidates.iter().map(|row| row.names.len()).max().unwrap_or(0));
                table.has_header = false;
            }
        }
        Ok(table)
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    pub(super) fn lookahead(&self) -> &VecDeque<RawRecord> {
        &self.lookahead
    }

    pub fn get_id_type(&self, column: usize) -> Option<IdType> {
        self.row_source.get_id_type(column)
    }

    /// Prepends columns that have the same value in every row.
    pub fn add_partition_columns(&mut self, partitions: Vec<(String, String)>) {
        let names: Vec<String>;
        (names, self.partition_values) = partitions.into_iter().unzip();
        self.columns.splice(..0, names);
        self.lookahead.iter_mut().for_each(|record| record.prepend_cells(&self.partition_values));
    }

    /// Buffers up to `row_count` rows, or about 1 MiB of them, without consuming them.
    pub fn peek_rows(&mut self, row_count: usize) -> Result<&VecDeque<RawRecord>, InputError> {
        let (mut record, mut byte_count) = (RawRecord::default(), 0);
        while self.lookahead.len() < row_count && byte_count < 4 * HEAD_BYTES && self.read_from_source(&mut record)? {
            byte_count += record.raw.len();
            self.lookahead.push_back(std::mem::take(&mut record));
        }
        Ok(&self.lookahead)
    }

    fn read_from_source(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        let has_row = self.row_source.read_record(record);
        let known_column_count = self.columns.len() - self.partition_values.len();
        self.columns.extend_from_slice(self.row_source.columns().get(known_column_count..).unwrap_or_default());
        record.prepend_cells(&self.partition_values);
        has_row
    }

    /// Whether the table has neither a header nor rows.
    pub fn is_empty(&self) -> bool {
        self.columns().is_empty() && self.lookahead.is_empty()
    }

    pub fn select_columns(&mut self, columns: &[usize], unhashed_columns: &[usize]) -> Result<(), InputError> {
        let [columns, unhashed_columns] = [columns, unhashed_columns].map(|columns| {
            Vec::from_iter(columns.iter().filter_map(|column| column.checked_sub(self.partition_values.len())))
        });
        self.row_source.select_columns(&columns, &unhashed_columns)
    }

    pub fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        match self.lookahead.pop_front() {
            Some(buffered) => *record = buffered,
            None => return self.read_from_source(record),
        }
        Ok(true)
    }
}

/// Names the columns of a headerless table `1`, `2`, and so on.
pub fn generate_column_names(count: usize) -> Vec<String> {
    (1..=count).map(|number| number.to_string()).collect()
}
