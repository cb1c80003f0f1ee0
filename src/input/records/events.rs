//! Parses rows into events.

use super::{
    dump::DumpReader,
    parsed_row::{ParsedRow, RowParser, TimeCells},
};
use crate::{
    Event, EventKind,
    input::{
        Field, InputError,
        error::truncate_value,
        mapping::{
            aliases::{self, normalize_name},
            columns::FileSchema,
        },
        text::{contains_word, is_null, trim_padding},
        values::{number::parse_amount, status::is_refunded},
    },
};

pub const EVENT_SCHEMA: FileSchema = FileSchema {
    name: "events",
    required: &[Field::User, Field::Item],
    optional: &[Field::Event, Field::Time, Field::Quantity, Field::Order, Field::Status],
    auxiliary: &[Field::Id, Field::UpdatedAt],
    aliases: aliases::get_event_file_aliases,
    generic_id_field: None,
    is_list: false,
};

/// Aliases of each event kind in shop and analytics exports, normalised by [`normalize_name`].
const EVENT_KIND_ALIASES: [(EventKind, &str); 4] = [
    (
        EventKind::Purchase,
        "purchase purchased buy bought order ordered transaction sale productpurchased ordercompleted",
    ),
    (EventKind::View, "view viewed viewitem productview productviewed pageview detailview click clicked pv"),
    (EventKind::Cart, "cart addtocart addedtocart addcart addtobasket basket productadded"),
    (EventKind::Return, "return returned refund refunded cancel cancelled canceled"),
];

pub struct EventParser {
    rating_column: Option<String>,
    unknown_kind_count: u64,
    /// Order-level fields of the last row. Some exports fill them only on the first line of an order.
    current_order: OrderFields,
}

#[derive(Default)]
struct OrderFields {
    id: Option<String>,
    user: Option<String>,
    time: String,
    time_ms: Option<i64>,
    updated_at: String,
    is_refunded: bool,
}

impl EventParser {
    pub fn new(columns: &[String]) -> Self {
        let is_rating = |name: &&String| {
            aliases::find_alias_rank(aliases::get_default_aliases(Field::Rating), &normalize_name(name)).is_some()
        };
        Self {
            rating_column: columns.iter().find(is_rating).cloned(),
            unknown_kind_count: 0,
            current_order: OrderFields::default(),
        }
    }

    fn update_current_order(&mut self, dump: &DumpReader) -> Result<(), String> {
        let (id, order) = (dump.parse_grouping_id(Field::Order)?, &mut self.current_order);
        if id.is_none() || id != order.id {
            (order.id, order.user, order.time_ms, order.is_refunded) = (id, None, None, false);
            order.time.clear();
            order.updated_at.clear();
        }
        let TimeCells { time, time_ms, updated_at } = TimeCells::from_dump(dump);
        if !is_null(time) {
            time.clone_into(&mut order.time);
            order.time_ms = time_ms;
        }
        if !is_null(updated_at) {
            updated_at.clone_into(&mut order.updated_at);
        }
        if dump.iter_cells(Field::Status).any(|(_, cell)| !is_null(cell)) {
            order.is_refunded = dump.iter_cells(Field::Status).any(|(column, cell)| is_refunded(column, cell));
        }
        order.user = dump.parse_id(Field::User)?.or(order.user.take());
        Ok(())
    }

    fn parse_kind(&mut self, cell: &str) -> Result<EventKind, String> {
        // An empty cell defaults to a purchase, except in a file with ratings, where the row may be a review.
        if is_null(cell) && self.rating_column.is_none() {
            return Ok(EventKind::Purchase);
        }
        let find_alias = |name: &str| EVENT_KIND_ALIASES.iter().find(|(_, names)| contains_word(names, name));
        let kind = cell.parse().ok().or_else(|| find_alias(&normalize_name(cell)).map(|&(kind, _)| kind));
        self.unknown_kind_count += u64::from(kind.is_none());
        kind.ok_or_else(|| format!("the event {:?} is not a purchase, cart, view or return", truncate_value(cell)))
    }
}

impl RowParser for EventParser {
    fn parse_row(&mut self, dump: &DumpReader) -> Result<ParsedRow, String> {
        self.update_current_order(dump)?;
        let kind = if dump.has_column(Field::Event) {
            self.parse_kind(trim_padding(dump.get_cell(Field::Event)))?
        } else {
            EventKind::Purchase
        };
        let quantity = match trim_padding(dump.get_cell(Field::Quantity)) {
            cell if is_null(cell) => None,
            cell => Some(
                parse_amount(cell).ok_or_else(|| format!("the quantity {:?} is not a number", truncate_value(cell)))?,
            ),
        };
        let event = Event {
            item: dump.parse_item_id()?,
            user: self.current_order.user.clone(),
            kind,
            quantity: quantity.map(f64::abs).filter(|&quantity| quantity > 0.0),
            order: self.current_order.id.clone(),
            id: dump.parse_source_id(Field::Id),
            ..Event::default()
        };
        let has_zero_quantity = dump.iter_cells(Field::Quantity).any(|(_, cell)| parse_amount(cell) == Some(0.0));
        Ok(match (kind, quantity) {
            (EventKind::Purchase, Some(..0.0)) => ParsedRow::Event(Event { kind: EventKind::Return, ..event }),
            (EventKind::Purchase, _) if has_zero_quantity || self.current_order.is_refunded => {
                ParsedRow::Refunded(event)
            }
            _ => ParsedRow::Event(event),
        })
    }

    fn get_time_cells<'a>(&'a self, _: &'a DumpReader) -> TimeCells<'a> {
        let order = &self.current_order;
        TimeCells { time: &order.time, time_ms: order.time_ms, updated_at: &order.updated_at }
    }

    fn check_file(&self, dump: &mut DumpReader) -> Result<(), InputError> {
        let (Some(column), report) = (&self.rating_column, &mut dump.report) else { return Ok(()) };
        if 2 * self.unknown_kind_count > report.read {
            let cause =
                format!("it has ratings in column {column:?}, and most values of its event column are not event kinds");
            return Err(InputError::UnclearKind { file: report.file.clone(), cause });
        }
        report.add_warning(format!("the file is read as events, so the ratings in column {column:?} are not stored"));
        Ok(())
    }
}
