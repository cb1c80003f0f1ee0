//! Readers for lists of ids and of `user,item` pairs. Any invalid line fails its file.

use super::{dump::DumpReader, rules::parse_id_cell};
use crate::input::{
    Field, Format, InputError, ReadOptions, Source,
    error::truncate_value,
    formats::{discovery::for_each_table, record::RawRecord, table::TableReader},
    mapping::columns::ColumnSpec,
    text::trim_padding,
    values::number::parse_rating,
};

/// Reads `user,item` pairs in order, from a table with those columns or from two headerless columns.
///
/// A row without a user yields an empty user id, which matches no stored user.
///
/// # Errors
/// If the file cannot be read, or a row has no item.
pub fn read_pairs(source: &Source) -> Result<Vec<(String, String)>, InputError> {
    let mut pairs = Vec::new();
    read_list(source, ColumnSpec::for_list(&[Field::User, Field::Item], &[], None), &mut |row| {
        let (user, item) = row.parse_pair()?;
        pairs.push((user.unwrap_or_default(), item));
        Ok(())
    })?;
    Ok(pairs)
}

/// A held-out interaction for evaluation.
#[derive(Clone, Debug, PartialEq)]
pub struct TestRow {
    /// `None` for a guest.
    pub user: Option<String>,
    /// The item id.
    pub item: String,
    /// If `None`, the item counts as relevant.
    pub rating: Option<f64>,
}

/// Reads a table of users, items and optional ratings, or two headerless columns.
///
/// # Errors
/// If the file cannot be read, or a row has no item or a non-numeric rating.
pub fn read_test_rows(source: &Source) -> Result<Vec<TestRow>, InputError> {
    let mut rows = Vec::new();
    read_list(source, ColumnSpec::for_list(&[Field::User, Field::Item], &[Field::Rating], None), &mut |row| {
        let (user, item) = row.parse_pair()?;
        let rating = if let ListRow::Mapped(dump) = row { parse_number_field(dump, Field::Rating)? } else { None };
        rows.push(TestRow { user, item, rating });
        Ok(())
    })?;
    Ok(rows)
}

/// Reads a `user,rank,item` table, and returns its user-item pairs sorted by rank.
///
/// # Errors
/// If the file cannot be read, or a row is missing one of the three fields.
pub fn read_ranked_lists(source: &Source) -> Result<Vec<(String, String)>, InputError> {
    let mut rows = Vec::new();
    read_list(source, ColumnSpec::for_list(&[Field::User, Field::Rank, Field::Item], &[], None), &mut |row| {
        let ListRow::Mapped(dump) = row else { return Err("expected a header that names user, rank and item".into()) };
        let user = dump.parse_id(Field::User)?.ok_or("the user is missing")?;
        rows.push((parse_number_field(dump, Field::Rank)?.unwrap_or(0.0), (user, dump.parse_item_id()?)));
        Ok(())
    })?;
    rows.sort_by(|left, right| left.0.total_cmp(&right.0));
    Ok(rows.into_iter().map(|(_, pair)| pair).collect())
}

/// Returns `None` if `field` is unmapped.
fn parse_number_field(dump: &DumpReader, field: Field) -> Result<Option<f64>, String> {
    let text = trim_padding(dump.get_cell(field));
    match parse_rating(text) {
        Some((number, _)) => Ok(Some(number)),
        None if dump.has_column(field) => Err(format!("the {field} {:?} is not a number", truncate_value(text))),
        None => Ok(None),
    }
}

/// Reads item exclusions as `(user, item)`. A user of `None` excludes the item for every user.
///
/// # Errors
/// If the file cannot be read, or a row has no item.
pub fn read_exclusions(source: &Source) -> Result<Vec<(Option<String>, String)>, InputError> {
    let mut exclusions = Vec::new();
    read_list(source, ColumnSpec::for_list(&[Field::Item], &[Field::User], Some(Field::Item)), &mut |row| {
        match row {
            // In an order export, a row without a user is a guest's purchase, not a global exclusion.
            ListRow::Mapped(dump)
                if dump.column_count() > 2 && dump.has_column(Field::User) && dump.parse_id(Field::User)?.is_none() => {
            }
            ListRow::Mapped(dump) => exclusions.push((dump.parse_id(Field::User)?, dump.parse_item_id()?)),
            ListRow::Positional(record, table) => {
                exclusions.extend(parse_positional_exclusion(record, table, Field::Item)?)
            }
        }
        Ok(())
    })?;
    Ok(exclusions)
}

/// Reads exclusions for lists of users. In a pair, the second id is excluded from the list of the first.
///
/// # Errors
/// If the file cannot be read, or is a table with no user column.
pub fn read_excluded_users(source: &Source) -> Result<Vec<(Option<String>, String)>, InputError> {
    let mut exclusions = Vec::new();
    read_list(source, ColumnSpec::for_list(&[Field::User], &[Field::Item], Some(Field::User)), &mut |row| {
        exclusions.extend(match row {
            ListRow::Mapped(dump) if dump.column_count() == 2 && dump.has_column(Field::Item) => {
                Some((dump.parse_id(Field::User)?, dump.parse_item_id()?))
            }
            ListRow::Mapped(dump) => dump.parse_id(Field::User)?.map(|user| (None, user)),
            ListRow::Positional(record, table) => parse_positional_exclusion(record, table, Field::User)?,
        });
        Ok(())
    })?;
    Ok(exclusions)
}

fn parse_positional_exclusion(
    record: &RawRecord,
    table: &TableReader,
    listed_field: Field,
) -> Result<Option<(Option<String>, String)>, String> {
    match if table.has_header { None } else { parse_positional_pair(record)? } {
        None => Ok(parse_positional_id(record, table, listed_field)?.map(|id| (None, id))),
        pair => Ok(pair),
    }
}

/// Reads ids in order: one per line under an optional header, or the column for `field` in a table.
///
/// # Errors
/// If the file cannot be read, or is a table without that column.
pub fn read_ids(source: &Source, field: Field) -> Result<Vec<String>, InputError> {
    Ok(read_id_list(source, field)?.unwrap_or_default())
}

/// Like [`read_ids`], but returns `None` if `source` has neither a header nor an id.
pub(crate) fn read_id_list(source: &Source, field: Field) -> Result<Option<Vec<String>>, InputError> {
    let (mut ids, mut multi_value_count) = (Vec::new(), 0);
    let has_header = read_list(source, ColumnSpec::for_list(&[field], &[], Some(field)), &mut |row| {
        ids.extend(match row {
            ListRow::Mapped(dump) => dump.parse_id(field)?,
            ListRow::Positional(record, table) => {
                multi_value_count += usize::from(!table.has_header && record.iter_non_empty().count() > 1);
                parse_positional_id(record, table, field)?
            }
        });
        Ok(())
    })?;
    // An id may contain a comma, but if every line does, the file is probably a table with an unrecognised header.
    if multi_value_count > 1 && multi_value_count == ids.len() {
        let cause = format!("every line has several values; add a header that names the {field} column");
        return Err(InputError::malformed(&source.to_string(), 1, cause));
    }
    Ok((has_header || !ids.is_empty()).then_some(ids))
}

enum ListRow<'r> {
    Mapped(&'r DumpReader<'r, 'r>),
    /// A row of a headerless table or of a single-column CSV file.
    Positional(&'r RawRecord, &'r TableReader<'r>),
}

impl ListRow<'_> {
    /// Returns the optional user and the item.
    fn parse_pair(&self) -> Result<(Option<String>, String), String> {
        match self {
            Self::Mapped(dump) => Ok((dump.parse_id(Field::User)?, dump.parse_item_id()?)),
            Self::Positional(record, _) => {
                Ok(parse_positional_pair(record)?.ok_or("expected two fields, a user and an item")?)
            }
        }
    }
}

/// Returns whether any table of `source` names its columns. An empty JSON array counts as one that does.
fn read_list(
    source: &Source,
    spec: ColumnSpec,
    on_row: &mut dyn FnMut(ListRow) -> Result<(), String>,
) -> Result<bool, InputError> {
    let mut has_header = false;
    let result = for_each_table(source, &spec, None, &mut |mut table| {
        has_header |= table.has_header && (!table.is_empty() || table.format == Format::Json);
        let file = table.file.clone();
        let is_one_column = table.format == Format::Csv && table.columns().len() == 1;
        if table.has_header && !is_one_column {
            let mut dump = DumpReader::new(table, spec, &ReadOptions::default())?;
            while dump.read_next_row()? {
                let row_result = dump.check_row().and_then(|()| on_row(ListRow::Mapped(&dump)));
                row_result.map_err(|cause| InputError::malformed(&file, dump.line(), cause))?;
            }
            return Ok(());
        }
        if table.has_header {
            spec.map_columns(&file, table.columns(), &[])?;
        }
        let mut record = RawRecord::default();
        while table.read_record(&mut record)? {
            on_row(ListRow::Positional(&record, &table))
                .map_err(|cause| InputError::malformed(&file, record.line, cause))?;
        }
        Ok(())
    });
    match result {
        // Lists have no encoding option, so use an error variant whose hint does not suggest one.
        Err(InputError::Undecodable { file, line, encoding }) => {
            Err(InputError::malformed(&file, line, format!("the text is not valid {encoding}; save the file as UTF-8")))
        }
        Err(InputError::NotText { file }) => {
            Err(InputError::unsupported(&file, "the file is binary or UTF-16; save it as UTF-8"))
        }
        other => other.map(|_| has_header),
    }
}

fn parse_positional_id(record: &RawRecord, table: &TableReader, field: Field) -> Result<Option<String>, String> {
    match (record.iter_non_empty().next(), record.iter_non_empty().nth(1), table.format) {
        (Some((_, id)), None, _) => parse_id_cell(field, id),
        (_, _, Format::Csv) => parse_id_cell(field, &record.raw),
        _ => Err(format!("expected one {field} id; a table needs a header that names its {field} column")),
    }
}

/// Returns `None` for a row whose only value is in the first cell.
fn parse_positional_pair(record: &RawRecord) -> Result<Option<(Option<String>, String)>, String> {
    if let Some(row_error) = &record.row_error {
        return Err(row_error.clone());
    }
    let (user, item) = match record.iter_non_empty().take(3).collect::<Vec<_>>()[..] {
        [(0, _)] => return Ok(None),
        [(_, item)] => ("", item),
        [(_, user), (_, item)] => (user, item),
        _ => return Err("a table of more than two columns needs a header that names user and item".to_owned()),
    };
    let user = parse_id_cell(Field::User, user)?;
    Ok(parse_id_cell(Field::Item, item)?.map(|item| (user, item)))
}
