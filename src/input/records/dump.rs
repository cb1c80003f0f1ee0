//! Reads a table's rows by field, counts them, and applies the file-level thresholds for rejected rows.

use xxhash_rust::xxh3::Xxh3Default;

use super::{
    reader_event::{DumpColumns, ReaderEvent, RejectedRowKeys},
    rules::{normalize_source_id, parse_id_cell},
};
use crate::input::{
    Field, FileKind, FileReport, Format, InputError, Layout, ReadOptions, Reject, Source,
    formats::{discovery::for_each_table, record::RawRecord, table::TableReader},
    mapping::{
        aliases,
        columns::{ColumnMapping, ColumnSpec, FileSchema, find_columns},
    },
    text::{contains_word, trim_padding},
    values::{ids, status::is_unpublished},
};

/// Reads one table and returns its report, or `None` if the table is skipped.
type TableHandler<'r> = &'r mut dyn FnMut(TableReader, ColumnSpec) -> Result<Option<FileReport>, InputError>;

/// Calls `read_table` on each table of `sources`. The layout of each file is available to the files after it.
pub fn for_each_dump(
    sources: &[Source],
    options: &ReadOptions,
    schema: FileSchema,
    saved_layouts: &[Layout],
    read_table: TableHandler<'_>,
) -> Result<Vec<FileReport>, InputError> {
    let spec = ColumnSpec { schema, overrides: &options.columns, saved_layouts };
    spec.check_override_fields()?;
    let (mut reports, mut current_layouts) = (Vec::<FileReport>::new(), saved_layouts.to_vec());
    for source in sources {
        let skip_warnings = for_each_table(source, &spec, options.encoding, &mut |table| {
            if let Some(report) = read_table(table, ColumnSpec { saved_layouts: &current_layouts, ..spec })? {
                current_layouts.retain(|layout| layout.key != report.layout.key);
                current_layouts.push(report.layout.clone());
                reports.push(report);
            }
            Ok(())
        })?;
        if let Some(last_report) = reports.last_mut() {
            skip_warnings.into_iter().for_each(|warning| last_report.add_warning(warning));
        }
    }
    Ok(reports)
}

/// A cursor over the rows of a table whose columns are mapped to fields.
pub struct DumpReader<'t, 's> {
    pub table: TableReader<'t>,
    pub spec: ColumnSpec<'s>,
    pub mapping: ColumnMapping,
    /// Normalised names of the columns mapped so far.
    pub normalized_names: Vec<String>,
    secondary_columns: Vec<(Field, usize)>,
    is_zero_id_guest: bool,
    record: RawRecord,
    /// Whether a saved layout matches this file's columns.
    pub has_saved_layout: bool,
    is_strict: bool,
    hasher: Xxh3Default,
    first_reject: Option<Reject>,
    /// Rejected rows that do not count towards [`InputError::MostlyBad`].
    pub exempt_reject_count: u64,
    pub report: FileReport,
}

impl<'t, 's> DumpReader<'t, 's> {
    pub fn new(mut table: TableReader<'t>, spec: ColumnSpec<'s>, options: &ReadOptions) -> Result<Self, InputError> {
        let (file, format, columns) = (table.file.clone(), table.format, table.columns());
        let saved_layout = spec.find_layout(format, columns);
        let mut layout = saved_layout.cloned().unwrap_or_default();
        let mut notes = Vec::new();
        if table.title_row_count > 0 {
            notes.push(format!("skipped {} row(s) above the header", table.title_row_count));
        }
        layout.date_order = options.date_order.or(layout.date_order);
        layout.columns.retain(|(field, _)| options.columns.iter().all(|(overridden, _)| overridden != field));
        let mut overrides = filter_present_overrides(&layout.columns, columns);
        overrides.extend_from_slice(&options.columns);
        layout.columns.extend_from_slice(&options.columns);
        let mapping =
            if table.is_empty() { ColumnMapping::default() } else { spec.map_columns(&file, columns, &overrides)? };
        layout.key = spec.build_layout_key(format, columns, &mapping);
        let get_id_type = |field| Some((field, table.get_id_type(mapping.get_column(field)?)?));
        if format == Format::Frame {
            layout.id_types = [Field::User, Field::Item].into_iter().filter_map(get_id_type).collect();
        }
        if table.is_empty() || !table.has_header {
            // Headerless tables cannot be told apart, so their layout is not saved.
            layout = Layout::default();
        }
        let names = aliases::normalize_columns(columns);
        let secondary_columns = spec.find_secondary_columns(&names);
        // Stores keep the hashes of ingested files, so the set of hashed columns is part of the store format.
        let (mut hashed_columns, mut unhashed_columns) = (Vec::new(), Vec::new());
        for (field, column) in spec.iter_fields().filter_map(|field| Some((field, mapping.get_column(field)?))) {
            let is_hashed = !spec.schema.auxiliary.contains(&field) || overrides.iter().any(|entry| entry.0 == field);
            if is_hashed { hashed_columns.push(column) } else { unhashed_columns.push(column) }
        }
        for &(field, column) in &secondary_columns {
            if field == Field::Time { unhashed_columns.push(column) } else { hashed_columns.push(column) }
        }
        table.select_columns(&hashed_columns, &unhashed_columns)?;
        let report = FileReport {
            file,
            format,
            kind: None,
            columns: Vec::new(),
            missing: Vec::new(),
            read: 0,
            rejected: 0,
            unpublished: 0,
            times_dropped: 0,
            layout,
            notes,
            warnings: Vec::new(),
        };
        Ok(Self {
            table,
            spec,
            mapping,
            is_zero_id_guest: aliases::is_zero_id_guest(&names),
            normalized_names: names,
            secondary_columns,
            has_saved_layout: saved_layout.is_some(),
            record: RawRecord::default(),
            is_strict: options.strict,
            hasher: Xxh3Default::new(),
            first_reject: None,
            exempt_reject_count: 0,
            report,
        })
    }

    /// Advances to the next row. Returns `false` at end of file.
    pub fn read_next_row(&mut self) -> Result<bool, InputError> {
        if !self.table.read_record(&mut self.record)? {
            return Ok(false);
        }
        self.report.read += 1;
        self.hasher.update(self.record.raw.as_bytes());
        self.hasher.update(b"\n");
        if self.table.columns().len() > self.normalized_names.len() {
            self.map_new_keys()?;
        }
        Ok(true)
    }

    /// Maps keys that first appear after the sampled rows.
    fn map_new_keys(&mut self) -> Result<(), InputError> {
        let columns = self.table.columns();
        let (first_new_index, new_keys) = (self.normalized_names.len(), &columns[self.normalized_names.len()..]);
        self.normalized_names.extend(aliases::normalize_columns(new_keys));
        self.secondary_columns.extend(
            self.spec
                .find_secondary_columns(&self.normalized_names[first_new_index..])
                .into_iter()
                .map(|(field, index)| (field, first_new_index + index)),
        );
        let mut fields = self.spec.match_fields(new_keys);
        fields.retain(|&field| self.mapping.get_column(field).is_none());
        let overrides = filter_present_overrides(&self.report.layout.columns, columns);
        // A file can have thousands of keys, so all of them are searched only if a new one is relevant.
        for &field in self.spec.schema.auxiliary {
            if self.mapping.get_column(field).is_none()
                && self.spec.map_auxiliary_field(field, new_keys, &overrides).is_some()
            {
                self.mapping.set_column(field, self.spec.map_auxiliary_field(field, columns, &overrides));
            }
        }
        if !fields.is_empty() {
            let mapping = self.spec.map_columns(&self.table.file, columns, &overrides)?;
            fields.into_iter().for_each(|field| self.mapping.set_column(field, mapping.get_column(field)));
        }
        Ok(())
    }

    pub fn build_start_event<T>(&self) -> ReaderEvent<T> {
        let kind = self.report.kind.unwrap_or_default();
        let may_have_generic_ids = match kind {
            FileKind::Reviews => self.get_column_name(Field::Id) == "id",
            // In a keyed format, the id may first appear after the sampled rows.
            FileKind::Events => self.has_column(Field::Id) || self.table.format.has_keys(),
        };
        // Other secondary status columns do not count: `state` is usually part of an address.
        let has_status = self.has_column(Field::Status)
            || self.iter_cells(Field::Status).any(|(name, _)| contains_word(aliases::CANCELLATION_TIMES, name))
            || self.iter_cells(Field::Quantity).any(|(name, _)| name == aliases::NET_QUANTITY);
        ReaderEvent::FileStart(DumpColumns {
            kind,
            missing: self.spec.iter_fields().filter(|&field| !self.has_column(field)).collect(),
            has_generic_id_column: may_have_generic_ids && !self.is_overridden(Field::Id),
            has_status,
        })
    }

    pub fn build_rejected_keys_event<T>(&self) -> ReaderEvent<T> {
        ReaderEvent::RejectedKeys(RejectedRowKeys {
            file: self.table.file.clone(),
            line: self.line(),
            is_well_formed: self.record.row_error.is_none()
                && [Field::User, Field::Item].into_iter().all(|field| self.parse_id(field).is_ok()),
            user: self.parse_id(Field::User).ok().flatten(),
            item: self.parse_item_id().ok(),
            id: self.parse_source_id(Field::Id),
            text: self.get_cell(Field::Text).to_owned(),
        })
    }

    pub fn build_end_event<T>(&self) -> ReaderEvent<T> {
        ReaderEvent::FileEnd(self.hasher.digest128())
    }

    /// Counts the current row as rejected and returns its record.
    pub fn reject_row(&mut self, cause: String) -> Reject {
        let reject = Reject { file: self.table.file.clone(), line: self.line(), cause, row: self.record.raw.clone() };
        self.report.rejected += 1;
        self.first_reject.get_or_insert_with(|| reject.clone());
        reject
    }

    pub fn finish_report(mut self) -> Result<FileReport, InputError> {
        let FileReport { read, rejected, .. } = self.report;
        match self.first_reject.map(Box::new) {
            Some(first) if self.is_strict => return Err(InputError::Strict { rejected, first }),
            Some(first) if (rejected - self.exempt_reject_count) * 2 > read => {
                return Err(InputError::MostlyBad { rejected, read, first });
            }
            _ => {}
        }
        for field in self.spec.iter_fields().filter(|_| !self.table.is_empty()) {
            match self.mapping.get_column(field) {
                Some(column) => self.report.columns.push((field, self.table.columns()[column].clone())),
                None => self.report.missing.push(field),
            }
        }
        Ok(self.report)
    }

    pub fn line(&self) -> u64 {
        self.record.line
    }

    pub fn column_count(&self) -> usize {
        self.normalized_names.len()
    }

    pub fn has_column(&self, field: Field) -> bool {
        self.mapping.get_column(field).is_some()
    }

    /// Returns the normalised name of the column mapped to `field`, or `""` if it is unmapped.
    pub fn get_column_name(&self, field: Field) -> &str {
        self.mapping.get_column(field).map_or("", |column| &self.normalized_names[column])
    }

    /// Whether `field` has a column override, in this call or in the saved layout.
    pub fn is_overridden(&self, field: Field) -> bool {
        self.spec.overrides.iter().chain(&self.report.layout.columns).any(|(overridden, _)| *overridden == field)
    }

    /// Returns the current row's cell for `field`, or `""` if it is unmapped.
    pub fn get_cell(&self, field: Field) -> &str {
        self.mapping.get_column(field).map_or("", |column| self.record.get_cell(column))
    }

    /// Yields the normalised name and the trimmed cell of each secondary column of `field`.
    pub fn iter_secondary_cells(&self, field: Field) -> impl Iterator<Item = (&str, &str)> {
        let columns = self
            .secondary_columns
            .iter()
            .filter(move |secondary| secondary.0 == field && self.find_cell_error(secondary.1).is_none());
        columns.map(|&(_, column)| (self.normalized_names[column].as_str(), trim_padding(self.record.get_cell(column))))
    }

    /// Yields the normalised name and the trimmed cell of the primary column of `field`, then, unless the field is
    /// overridden, those of its secondary columns.
    pub fn iter_cells(&self, field: Field) -> impl Iterator<Item = (&str, &str)> {
        let primary_cell =
            self.has_column(field).then(|| (self.get_column_name(field), trim_padding(self.get_cell(field))));
        primary_cell.into_iter().chain(
            self.iter_secondary_cells(field)
                .filter(move |secondary| secondary.0 != self.get_column_name(field) && !self.is_overridden(field)),
        )
    }

    /// Yields the column index and the text of each non-empty cell that is mapped to no field.
    pub fn iter_unmapped_cells(&self) -> impl Iterator<Item = (usize, &str)> {
        self.record
            .iter_non_empty()
            .filter(|cell| self.spec.iter_fields().all(|field| self.mapping.get_column(field) != Some(cell.0)))
    }

    /// Whether the file has a key for `field` and the current row omits it.
    pub fn is_key_omitted(&self, field: Field) -> bool {
        self.table.format.has_keys()
            && self.mapping.get_column(field).is_some_and(|column| !self.record.has_cell(column))
    }

    /// Whether a status column marks the current row as unpublished.
    pub fn is_unpublished(&self) -> bool {
        self.iter_cells(Field::Status).any(|(column, cell)| is_unpublished(column, cell))
    }

    fn find_cell_error(&self, column: usize) -> Option<&'static str> {
        self.record.cell_errors.iter().find(|cell_error| cell_error.0 == column).map(|cell_error| cell_error.1)
    }

    fn check_cell(&self, field: Field) -> Result<(), String> {
        let error = self.mapping.get_column(field).and_then(|column| self.find_cell_error(column));
        error.map_or(Ok(()), |cause| Err(format!("the {field} {cause}")))
    }

    /// Fails if the row is malformed or a field's cell is unreadable. An unreadable time, vote count, source id or
    /// status does not reject the row.
    pub fn check_row(&self) -> Result<(), String> {
        if let Some(error) = &self.record.row_error {
            return Err(error.clone());
        } else if self.record.cell_errors.is_empty() {
            return Ok(());
        }
        let is_essential = |field: &Field| !matches!(field, Field::Time | Field::Helpful | Field::Id | Field::Status);
        self.spec.iter_main_fields().filter(is_essential).try_for_each(|field| self.check_cell(field))
    }

    /// Parses the id in `field`. A guest with user id 0 is identified by their email address, if the row has one.
    pub fn parse_id(&self, field: Field) -> Result<Option<String>, String> {
        self.check_cell(field)?;
        let cell = match self.get_cell(field) {
            cell if field == Field::User && self.is_zero_id_guest && ids::normalize_id(cell) == "0" => self
                .iter_secondary_cells(field)
                .map(|(_, email)| email)
                .find(|email| email.contains('@'))
                .unwrap_or_default(),
            cell if matches!(self.table.format, Format::Json | Format::Parquet | Format::Frame)
                && trim_padding(cell).contains('\n') =>
            {
                return Err(format!("the {field} is a list; use one row per element"));
            }
            cell => cell,
        };
        parse_id_cell(field, cell)
    }

    pub fn parse_item_id(&self) -> Result<String, String> {
        self.parse_id(Field::Item)?.ok_or_else(|| "the item is missing".to_owned())
    }

    /// Parses an order or group id, or returns `None` for a placeholder. An unreadable id rejects the row: keeping a
    /// rounded id would merge distinct orders, and dropping it would split an order's lines.
    pub fn parse_grouping_id(&self, field: Field) -> Result<Option<String>, String> {
        Ok(self.parse_id(field)?.and(self.parse_source_id(field)))
    }

    /// Parses a review, event, order or group id, or returns `None` if it is a placeholder or unreadable.
    pub fn parse_source_id(&self, field: Field) -> Option<String> {
        self.check_cell(field).ok().and_then(|()| normalize_source_id(self.get_cell(field)))
    }
}

/// Drops saved overrides whose key is absent from `columns`.
fn filter_present_overrides(overrides: &[(Field, String)], columns: &[String]) -> Vec<(Field, String)> {
    overrides.iter().filter(|(_, name)| name.is_empty() || !find_columns(columns, name).is_empty()).cloned().collect()
}
