//! Finds the tables in a source, and skips unrelated directory, archive and workbook members.

use std::io::{Cursor, Read};

use encoding_rs::{UTF_8, WINDOWS_1252};

use super::{
    detect::{detect_text_format, open_text_table, preview_text_table},
    table::{HEAD_BYTES, TableReader},
};
use crate::input::{
    Encoding, Format, InputError, Source,
    error::NOT_TEXT_MESSAGE,
    mapping::columns::{ColumnSpec, find_columns},
    source::{
        decode::TextBuffer,
        members::parse_partitions,
        unpack::{FileContent, FileOrigin, UnpackedFile, for_each_file},
    },
};

const NOT_A_CATALOG_MESSAGE: &str = "the file contains reviews, not a catalogue";

type TableVisitor<'v> = &'v mut dyn FnMut(TableReader<'_>) -> Result<(), InputError>;

/// Visits each table in `source`, and returns a warning for each skipped member.
pub fn for_each_table(
    source: &Source,
    spec: &ColumnSpec,
    encoding: Option<Encoding>,
    visit: TableVisitor,
) -> Result<Vec<String>, InputError> {
    let mut finder =
        TableFinder { spec, encoding, visit, has_table: false, skip_warnings: Vec::new(), fallback_error: None };
    for_each_file(source, &mut |unpacked| finder.open_file(unpacked))?;
    match finder.fallback_error {
        Some((_, error)) if !finder.has_table => Err(error),
        _ => Ok(finder.skip_warnings),
    }
}

struct TableFinder<'s> {
    spec: &'s ColumnSpec<'s>,
    encoding: Option<Encoding>,
    visit: TableVisitor<'s>,
    has_table: bool,
    skip_warnings: Vec<String>,
    /// The error to return if no table is found: that of the skipped member with the most columns, with their count.
    fallback_error: Option<(usize, InputError)>,
}

impl TableFinder<'_> {
    fn open_file(&mut self, UnpackedFile { file, origin, content }: UnpackedFile) -> Result<(), InputError> {
        match content {
            FileContent::Unsupported(cause) => {
                self.fail_or_skip(&file, origin, cause, InputError::unsupported(&file, cause))
            }
            #[cfg(feature = "parquet")]
            FileContent::Parquet(data) => {
                self.visit_or_skip(self.with_partitions(super::parquet::open_parquet_file(&file, data)?), origin)
            }
            #[cfg(feature = "xlsx")]
            FileContent::Workbook(data) => {
                super::xlsx::for_each_sheet(&file, data, origin, self.spec, &mut |table, origin| {
                    self.visit_or_skip(self.with_partitions(table), origin)
                })
            }
            #[cfg(feature = "arrow")]
            FileContent::Frame(frame) => self.visit_or_skip(super::arrow::open_frame(frame), origin),
            // Never skipped, since the file may contain the data.
            #[cfg(not(feature = "parquet"))]
            FileContent::Parquet(_) => Err(InputError::unsupported(&file, "this build has no `parquet` feature")),
            #[cfg(not(feature = "xlsx"))]
            FileContent::Workbook(_) => Err(InputError::unsupported(&file, "this build has no `xlsx` feature")),
            FileContent::Text(reader) => self.open_text(&file, origin, reader),
        }
    }

    fn open_text(&mut self, file: &str, origin: FileOrigin, mut reader: Box<dyn Read + '_>) -> Result<(), InputError> {
        let mut head = Vec::new();
        let read_result = reader.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head);
        read_result.map_err(|error| InputError::from_io(file, error))?;
        let encoding = self.encoding.unwrap_or_else(|| {
            Encoding(if detect_text_format(&UTF_8.decode(&head).0) == Format::Blocks { WINDOWS_1252 } else { UTF_8 })
        });
        let prefix = encoding.0.decode(&head[..head.len().min(16)]).0;
        if prefix.chars().take(4).any(|c| c == '\0') {
            return self.fail_or_skip(file, origin, NOT_TEXT_MESSAGE, InputError::NotText { file: file.to_owned() });
        }
        // Members are classified from a lossily decoded prefix, so that invalid bytes in an unrelated file are no
        // error.
        let origin = if self.spec.schema.is_list { FileOrigin::Explicit } else { origin };
        if origin == FileOrigin::Member
            && let Some(preview) = self.preview_table(file, &head, encoding)
            && self.is_unrelated_table(&preview)
        {
            return self.visit_or_skip(preview, origin);
        }
        let text = TextBuffer::new(file, Cursor::new(head).chain(reader), encoding);
        self.visit_or_skip(self.with_partitions(open_text_table(text, self.spec)?), origin)
    }

    fn preview_table(&self, file: &str, head: &[u8], encoding: Encoding) -> Option<TableReader<'static>> {
        let text = Cursor::new(encoding.0.decode(head).0.into_owned());
        preview_text_table(TextBuffer::new(file, text, Encoding(UTF_8)), self.spec)
            .map(|table| self.with_partitions(table))
    }

    /// Adds the `key=value` directories of the table's path as columns, for fields that the table has no column for.
    fn with_partitions<'t>(&self, mut table: TableReader<'t>) -> TableReader<'t> {
        let (mut names, mut partitions) = (table.columns().to_vec(), parse_partitions(&table.file));
        let is_id_list = self.spec.schema.is_list && (!table.has_header || self.spec.schema.required.len() == 1);
        partitions.retain(|(key, _)| {
            let key = std::slice::from_ref(key);
            let (fields, matched_fields) = (self.spec.match_fields(key), self.spec.match_fields(&names));
            let is_overridden = self.spec.iter_all_overrides().any(|(_, name)| !find_columns(key, name).is_empty());
            let may_be_required =
                fields.is_empty() && self.spec.schema.required.iter().any(|field| !matched_fields.contains(field));
            let is_useful =
                is_overridden || may_be_required || fields.iter().any(|field| !matched_fields.contains(field));
            let is_added = is_useful && find_columns(&names, &key[0]).is_empty();
            names.extend(is_added.then(|| key[0].clone()));
            is_added
        });
        if !table.is_empty() && !is_id_list {
            table.add_partition_columns(partitions);
        }
        table
    }

    /// Whether a member is a table of some other schema.
    fn is_unrelated_table(&self, table: &TableReader) -> bool {
        let is_numbered = !table.has_header && !self.spec.schema.is_list;
        !table.is_empty() && !is_numbered && !self.spec.matches_schema(table.columns())
    }

    fn visit_or_skip(&mut self, mut table: TableReader, origin: FileOrigin) -> Result<(), InputError> {
        if origin == FileOrigin::Member && self.is_unrelated_table(&table) {
            let (cause, error) = match self.spec.map_columns(&table.file, table.columns(), self.spec.overrides) {
                Err(error) => ("required columns are missing", error),
                Ok(_) => (NOT_A_CATALOG_MESSAGE, InputError::unsupported(&table.file, NOT_A_CATALOG_MESSAGE)),
            };
            self.skip_member(&table.file, cause, table.columns().len(), error);
            return Ok(());
        }
        self.has_table |= !table.is_empty();
        table.origin = origin;
        (self.visit)(table)
    }

    fn fail_or_skip(
        &mut self,
        file: &str,
        origin: FileOrigin,
        cause: &str,
        error: InputError,
    ) -> Result<(), InputError> {
        if origin == FileOrigin::Explicit {
            return Err(error);
        }
        self.skip_member(file, cause, 0, error);
        Ok(())
    }

    fn skip_member(&mut self, file: &str, cause: &str, column_count: usize, error: InputError) {
        self.skip_warnings.push(format!("skipped {file}: {cause}"));
        if self.fallback_error.as_ref().is_none_or(|(max_column_count, _)| column_count > *max_column_count) {
            self.fallback_error = Some((column_count, error));
        }
    }
}
