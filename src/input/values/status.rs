//! Interprets the status columns of reviews, products and orders.

use crate::input::{
    mapping::aliases::{CANCELLATION_TIMES, PUBLISHED_FLAGS, UNPUBLISHED_FLAGS, normalize_name},
    text::contains_word,
};

/// Statuses of unpublished rows. Judge.me's `not-yet` is excluded, since such reviews are published.
const UNPUBLISHED_STATUSES: &str = "spam rejected declined denied disapproved unapproved notapproved unpublished \
    notpublished hidden pending pendingapproval pendingmoderation awaitingmoderation hold draft trash trashed \
    posttrashed deleted removed removedbyclient archived blocked private inactive disabled";
/// Statuses of refunded or cancelled orders.
const REFUNDED_STATUSES: &str = "refunded returned voided cancelled canceled failed expired trash";

/// Whether `cell` marks a review or a product as unpublished. `column` is the normalised column name.
pub fn is_unpublished(column: &str, cell: &str) -> bool {
    // WooCommerce writes -1 in the `published` column of a draft.
    let word = normalize_name(if cell.starts_with("-1") { "0" } else { cell.strip_suffix(".0").unwrap_or(cell) });
    match word.as_str() {
        "0" | "false" | "f" | "no" | "n" => column == "commentapproved" || contains_word(PUBLISHED_FLAGS, column),
        "1" | "true" | "t" | "yes" | "y" => contains_word(UNPUBLISHED_FLAGS, column),
        _ => contains_word(UNPUBLISHED_STATUSES, &word) || is_cancellation(column, cell),
    }
}

/// Whether `cell` marks an order as refunded or cancelled. `column` is the normalised column name.
pub fn is_refunded(column: &str, cell: &str) -> bool {
    is_cancellation(column, cell) || contains_word(REFUNDED_STATUSES, &normalize_name(cell.trim_start_matches("wc-")))
}

/// Requires a non-zero digit, since MySQL writes `0000-00-00` for a null date.
fn is_cancellation(column: &str, cell: &str) -> bool {
    cell.contains(|c| matches!(c, '1'..='9')) && contains_word(CANCELLATION_TIMES, column)
}
