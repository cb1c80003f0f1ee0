//! Validation of reviews, events and catalogue entries, shared by the file readers and the library API.

use crate::{
    CatalogEntry, Event, Review, Scale,
    input::{
        Field, limits,
        text::{contains_word, is_null, is_unambiguous_null, trim_padding},
        values::ids,
    },
    time::{get_current_time, is_future_time},
};

/// Why a row cannot be stored.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RowFault {
    /// An id is empty or only whitespace.
    #[error("the {0} is missing")]
    NoId(Field),
    /// An id is longer than [`limits::ID_BYTES`].
    #[error("the {0} id is over the limit of {limit} bytes", limit = limits::ID_BYTES)]
    LongId(Field),
    /// An id is a rounded number such as `7.65612E+16`, which could be any of many ids.
    #[error("the {0} id was rounded by the tool that wrote it; export that column as text")]
    RoundedId(Field),
    /// The text fields are longer than [`limits::ROW_BYTES`] in total.
    #[error("the row is over the limit of {} MiB", limits::ROW_BYTES >> 20)]
    LongRow,
    /// The rating is outside the store's scale.
    #[error("the rating {0} is outside the scale {1}")]
    OffScale(f64, Scale),
    /// A quantity is not positive.
    #[error("the quantity {0} is not positive; use the event kind `return` for a return")]
    Quantity(f64),
    /// The time is before 1970 or over a year in the future, in strict mode.
    #[error("the time {0} is before 1970 or over a year in the future")]
    ImpossibleTime(i64),
    /// The `millisecond` field is 1000 or more.
    #[error("the millisecond {0} is outside the range 0 to 999")]
    Millisecond(u16),
}

/// Trims and normalises an id, and checks its length. Returns `None` if it is empty.
pub fn validate_optional_id(field: Field, text: &str) -> Result<Option<String>, RowFault> {
    match ids::try_normalize_id(text).ok_or(RowFault::RoundedId(field))? {
        id if id.is_empty() => Ok(None),
        id if id.len() > limits::ID_BYTES => Err(RowFault::LongId(field)),
        id => Ok(Some(id.into_owned())),
    }
}

pub fn validate_id(field: Field, text: &str) -> Result<String, RowFault> {
    validate_optional_id(field, text)?.ok_or(RowFault::NoId(field))
}

/// Normalises a review, event, order or group id. Returns `None` for placeholders (null, `0`, `-1`), which would
/// otherwise merge unrelated rows.
pub fn normalize_source_id(text: &str) -> Option<String> {
    validate_optional_id(Field::Id, text).ok()?.filter(|id| !is_null(id) && !matches!(id.as_str(), "0" | "-1"))
}

/// Like [`validate_optional_id`], for a cell of a file: a null value is `None`, and a spreadsheet error is rejected.
pub fn parse_id_cell(field: Field, text: &str) -> Result<Option<String>, String> {
    if text.starts_with('#') && contains_word("#N/A #REF! #VALUE! #NAME? #DIV/0! #NUM! #NULL!", text) {
        return Err(format!("the {field} contains a spreadsheet error"));
    }
    Ok(validate_optional_id(field, text).map_err(|error| error.to_string())?.filter(|id| !is_unambiguous_null(id)))
}

/// Returns `None` for 0, and for a row with no `time`.
fn validate_millisecond(millisecond: Option<u16>, time: Option<i64>) -> Result<Option<u16>, RowFault> {
    match millisecond {
        Some(millisecond @ 1000..) => Err(RowFault::Millisecond(millisecond)),
        _ => Ok(millisecond.filter(|&millisecond| millisecond > 0 && time.is_some())),
    }
}

/// Drops a time up to the Unix epoch, which is a placeholder, and a future one, which would outrank every later state.
fn filter_valid_update_time(updated_at: Option<i64>) -> Option<i64> {
    updated_at.filter(|&time| time > 0 && !is_future_time(time, get_current_time()))
}

/// Validates the review and normalises its ids.
pub fn validate_review(review: Review, scale: Scale) -> Result<Review, RowFault> {
    if !scale.contains(review.rating) {
        return Err(RowFault::OffScale(review.rating, scale));
    }
    if review.summary.len() + review.text.len() > limits::ROW_BYTES {
        return Err(RowFault::LongRow);
    }
    Ok(Review {
        user: review.user.map(|user| validate_id(Field::User, &user)).transpose()?,
        item: validate_id(Field::Item, &review.item)?,
        id: review.id.as_deref().and_then(normalize_source_id),
        millisecond: validate_millisecond(review.millisecond, review.time)?,
        updated_at: filter_valid_update_time(review.updated_at),
        ..review
    })
}

/// Validates the event and normalises its ids.
pub fn validate_event(event: Event) -> Result<Event, RowFault> {
    if let Some(quantity) = event.quantity.filter(|quantity| !quantity.is_finite() || *quantity <= 0.0) {
        return Err(RowFault::Quantity(quantity));
    }
    Ok(Event {
        user: event.user.map(|user| validate_id(Field::User, &user)).transpose()?,
        item: validate_id(Field::Item, &event.item)?,
        order: event.order.as_deref().and_then(normalize_source_id),
        id: event.id.as_deref().and_then(normalize_source_id),
        millisecond: validate_millisecond(event.millisecond, event.time)?,
        updated_at: filter_valid_update_time(event.updated_at),
        ..event
    })
}

/// Validates the entry and normalises its ids. Blank fields become `None`.
pub fn validate_catalog_entry(entry: CatalogEntry) -> Result<CatalogEntry, RowFault> {
    let texts = [entry.title, entry.category, entry.description, entry.brand];
    if texts.iter().flatten().map(String::len).sum::<usize>() > limits::ROW_BYTES {
        return Err(RowFault::LongRow);
    }
    let trim_to_option =
        |text: Option<String>| text.map(|text| trim_padding(&text).to_owned()).filter(|text| !text.is_empty());
    let [title, category, description, brand] = texts.map(trim_to_option);
    let group = validate_optional_id(Field::Group, entry.group.as_deref().unwrap_or(""))?;
    let price = entry.price.filter(|price| price.is_finite() && *price >= 0.0);
    Ok(CatalogEntry { item: validate_id(Field::Item, &entry.item)?, title, category, group, description, brand, price })
}
