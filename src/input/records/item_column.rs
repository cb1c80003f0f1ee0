//! Checks that a catalogue uses the same item ids as the store. A shop has ids, SKUs and handles, and its reviews and
//! orders use only one of them.

use foldhash::HashSet;

use super::dump::DumpReader;
use crate::input::{
    Field, InputError,
    error::truncate_value,
    formats::table::{SAMPLE_ROWS, TableReader},
    mapping::{aliases, columns::ColumnSpec},
    values::ids,
};

pub struct ItemColumnCheck<'a> {
    /// The items that have reviews or events.
    active_items: &'a HashSet<String>,
    has_match: bool,
    /// The error to return if no file has a matching item.
    mismatch_error: Option<InputError>,
}

impl<'a> ItemColumnCheck<'a> {
    pub fn new(active_items: &'a HashSet<String>) -> Self {
        Self { active_items, has_match: active_items.is_empty(), mismatch_error: None }
    }

    /// Returns the column whose sampled rows match over twice as many active items as the default item column.
    pub fn find_better_column(&self, table: &mut TableReader, spec: ColumnSpec) -> Result<Option<String>, InputError> {
        let (columns, layout) = (table.columns().to_vec(), spec.find_layout(table.format, table.columns()));
        let overrides = Vec::from_iter(layout.iter().flat_map(|layout| &layout.columns).chain(spec.overrides).cloned());
        if self.active_items.is_empty() || overrides.iter().any(|(field, _)| *field == Field::Item) {
            return Ok(None);
        }
        let secondary_columns = spec.find_secondary_columns(&aliases::normalize_columns(&columns));
        let is_mappable = |column: usize| !spec.match_fields(&columns[column..=column]).is_empty();
        let selected_columns = (0..columns.len())
            .filter(|&column| is_mappable(column))
            .chain(secondary_columns.iter().map(|secondary| secondary.1));
        table.select_columns(&Vec::from_iter(selected_columns), &[])?;
        let default_column = spec
            .map_columns(&table.file, &columns, &overrides)
            .ok()
            .and_then(|mapping| mapping.get_column(Field::Item));

        let rows = table.peek_rows(SAMPLE_ROWS)?;
        let count_matches = |column| {
            let ids = rows.iter().map(|row| ids::normalize_id(row.get_cell(column)));
            HashSet::from_iter(ids.filter(|id| self.active_items.contains(&**id))).len()
        };
        let mut match_counts = Vec::from_iter(
            secondary_columns
                .iter()
                .filter(|secondary| secondary.0 == Field::Item)
                .map(|secondary| (count_matches(secondary.1), secondary.1)),
        );
        match_counts.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        let baseline_count =
            default_column.map_or_else(|| match_counts.get(1).map_or(0, |second| second.0), count_matches);
        // Row numbers match some numeric ids by chance, so they never replace a recognised item column.
        let may_be_row_numbers =
            |column| default_column.is_some() && is_row_number_sequence(rows.iter().map(|row| row.get_cell(column)));
        let best =
            match_counts.first().filter(|&&(count, column)| count > 2 * baseline_count && !may_be_row_numbers(column));
        Ok(best.map(|&(_, column)| columns[column].clone()))
    }

    pub fn is_active_item(&self, item: &str) -> bool {
        self.active_items.contains(item)
    }

    /// Records a valid row. The first row of a file supplies the example id in the mismatch error.
    pub fn observe_row(&mut self, dump: &DumpReader, item: &str) {
        self.has_match |= self.is_active_item(item);
        let is_first = dump.report.read - dump.report.rejected - dump.report.unpublished == 1;
        if !self.has_match && is_first && !is_item_column_trusted(dump) {
            self.mismatch_error = self.mismatch_error.take().or_else(|| {
                Some(InputError::UnmatchedCatalog {
                    file: dump.report.file.clone(),
                    column: dump.table.columns()[dump.mapping.get_column(Field::Item)?].clone(),
                    sample: truncate_value(item),
                    stored: truncate_value(self.active_items.iter().min()?),
                })
            });
        }
    }

    pub fn require_match(self) -> Result<(), InputError> {
        self.mismatch_error.filter(|_| !self.has_match).map_or(Ok(()), Err)
    }
}

fn is_row_number_sequence<'c>(cells: impl Iterator<Item = &'c str>) -> bool {
    cells.zip(0_u64..).all(|(cell, row)| cell.parse().is_ok_and(|number: u64| (row..=row + 1).contains(&number)))
}

/// Whether a file with no active item is accepted as a list of new items: its item column is named `item`, is
/// overridden, belongs to a saved layout, or is a top-ranked alias that another saved layout has.
fn is_item_column_trusted(dump: &DumpReader) -> bool {
    let name = dump.get_column_name(Field::Item);
    let is_in_saved_layout = || {
        dump.spec.saved_layouts.iter().any(|layout| layout.key.split(['/', ',']).any(|saved_name| saved_name == name))
    };
    name == "item"
        || dump.is_overridden(Field::Item)
        || dump.has_saved_layout
        || (dump.spec.rank_name(Field::Item, name) == Some(0) && is_in_saved_layout())
}
