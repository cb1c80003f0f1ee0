//! Parses rows into catalogue entries.

use std::ops::ControlFlow;

use foldhash::HashSet;

use super::{
    dump::{DumpReader, for_each_dump},
    item_column::ItemColumnCheck,
    reader_event::{ReaderCallback, ReaderEvent, emit_event},
    variants::VariantGrouper,
};
use crate::{
    CatalogEntry,
    input::{
        Field, FileReport, InputError, Layout, ReadOptions, Row, Source,
        error::truncate_value,
        mapping::{
            aliases,
            columns::{ColumnSpec, FileSchema},
        },
        text::{is_null, is_unambiguous_null, trim_padding},
        values::{
            category::{CategoryPaths, expand_list_literal},
            html::strip_html,
            number::parse_amount,
        },
    },
};

const CATALOG_SCHEMA: FileSchema = FileSchema {
    name: "catalog",
    required: &[Field::Item],
    optional: &[
        Field::Title,
        Field::Category,
        Field::Group,
        Field::Description,
        Field::Brand,
        Field::Price,
        Field::Status,
    ],
    auxiliary: &[],
    aliases: aliases::get_default_aliases,
    generic_id_field: Some(Field::Item),
    is_list: false,
};

/// Streams the catalogue entries of `sources` to `on_row`, like [`read_reviews`](crate::input::read_reviews).
///
/// Only the item is required; an empty cell is `None`. Categories are normalised to `Food > Tea|Sale`, HTML is
/// converted to text, and a variant inherits missing fields from its product's row. Drafts and other unpublished
/// products are counted but not emitted.
///
/// # Errors
/// The same as [`read_reviews`](crate::input::read_reviews).
pub fn read_catalog(
    sources: &[Source],
    options: &ReadOptions,
    saved_layouts: &[Layout],
    on_row: &mut dyn FnMut(Row<CatalogEntry>) -> ControlFlow<()>,
) -> Result<Vec<FileReport>, InputError> {
    stream_catalog(sources, options, saved_layouts, &HashSet::default(), &mut |event| match event {
        ReaderEvent::Row(row) => on_row(row),
        _ => ControlFlow::Continue(()),
    })
}

/// Like [`read_catalog`], but emits every [`ReaderEvent`]. `active_items` are the items with reviews or events.
pub(crate) fn stream_catalog(
    sources: &[Source],
    options: &ReadOptions,
    saved_layouts: &[Layout],
    active_items: &HashSet<String>,
    callback: ReaderCallback<'_, CatalogEntry>,
) -> Result<Vec<FileReport>, InputError> {
    let mut item_check = ItemColumnCheck::new(active_items);
    let reports = for_each_dump(sources, options, CATALOG_SCHEMA, saved_layouts, &mut |mut table, spec| {
        let (mut options, better_column) = (options.clone(), item_check.find_better_column(&mut table, spec)?);
        options.columns.extend(better_column.clone().map(|column| (Field::Item, column)));
        let mut dump = DumpReader::new(table, ColumnSpec { overrides: &options.columns, ..spec }, &options)?;
        dump.report.notes.extend(
            better_column
                .map(|column| format!("using {column:?} as the item column, since its ids match the store's items")),
        );
        read_catalog_file(dump, &mut item_check, callback).map(Some)
    })?;
    item_check.require_match().map(|()| reports)
}

fn read_catalog_file(
    mut dump: DumpReader,
    item_check: &mut ItemColumnCheck,
    callback: ReaderCallback<'_, CatalogEntry>,
) -> Result<FileReport, InputError> {
    let (mut grouper, mut dropped_price_count, mut first_dropped_price) = (VariantGrouper::default(), 0, None);
    while dump.read_next_row()? {
        match parse_entry(&dump)
            .map(|entry| grouper.group_entry(&dump, entry))
            .and_then(|entry| attach_item_id(&dump, entry))
        {
            // Drafts are skipped so that they are never recommended. An item with reviews or events is recommended
            // regardless, so it still needs its entry.
            Ok(Some(entry)) if grouper.is_unpublished && !item_check.is_active_item(&entry.item) => {
                dump.report.unpublished += 1
            }
            Ok(Some(entry)) => {
                if let Some(price) =
                    find_non_null_cell(&dump, Field::Price).filter(|&price| parse_price(price).is_none())
                {
                    dropped_price_count += 1;
                    first_dropped_price.get_or_insert_with(|| (dump.line(), truncate_value(price)));
                }
                item_check.observe_row(&dump, &entry.item);
                emit_event(callback, ReaderEvent::Row(Row::Good(entry)))?;
            }
            Ok(None) => dump.report.read -= 1,
            Err(cause) => {
                emit_event(callback, dump.build_rejected_keys_event())?;
                emit_event(callback, ReaderEvent::Row(Row::Bad(dump.reject_row(cause))))?;
            }
        }
    }
    if let Some((line, price)) = first_dropped_price {
        dump.report.add_warning(format!(
            "line {line}: {price:?} is not a price; the price was dropped from {dropped_price_count} row(s)"
        ));
    }
    dump.finish_report()
}

/// Parses every field except the item id, since a parent row without an id still supplies fields to its variants.
fn parse_entry(dump: &DumpReader) -> Result<CatalogEntry, String> {
    dump.check_row()?;
    let clean_text =
        |text: &str| Some(trim_padding(&strip_html(text)).to_owned()).filter(|text| !is_unambiguous_null(text));
    let mut categories = CategoryPaths::default();
    dump.iter_cells(Field::Category).for_each(|(column, cell)| categories.add_cell(column, cell));
    let mut descriptions = dump.iter_cells(Field::Description).filter(|(_, cell)| !is_null(cell));
    Ok(CatalogEntry {
        item: String::new(),
        title: clean_text(dump.get_cell(Field::Title)),
        category: categories.into_stored_form(),
        group: dump.parse_grouping_id(Field::Group)?,
        description: descriptions.find_map(|(_, cell)| clean_text(&expand_list_literal(cell))),
        brand: find_non_null_cell(dump, Field::Brand).and_then(clean_text),
        price: find_non_null_cell(dump, Field::Price).and_then(parse_price),
    })
}

/// Returns `None` for a row that only adds an image to the preceding product.
fn attach_item_id(dump: &DumpReader, entry: CatalogEntry) -> Result<Option<CatalogEntry>, String> {
    let is_blank = |field| trim_padding(dump.get_cell(field)).is_empty();
    if entry.title.is_some() && [Field::Item, Field::Title, Field::Price].into_iter().all(is_blank) {
        return Ok(None);
    }
    Ok(Some(CatalogEntry { item: dump.parse_item_id()?, ..entry }))
}

fn find_non_null_cell<'d>(dump: &'d DumpReader, field: Field) -> Option<&'d str> {
    dump.iter_cells(field).map(|(_, cell)| cell).find(|cell| !is_null(cell))
}

fn parse_price(cell: &str) -> Option<f64> {
    parse_amount(cell).filter(|&price| price >= 0.0)
}
