//! Random dumps and catalogues. Each field has few values, so that updates, duplicates and outdated rows are common.

use std::sync::LazyLock;

use rand::{RngExt, seq::IndexedRandom};

use crate::{CatalogEntry, Review, math::SeededRng, time::get_current_time};

pub const USER_COUNT: u32 = 12;
const USERS_WITH_IDS: u32 = 2;
pub const ITEM_COUNT: u32 = 8;
/// The user id of some guest rows.
pub const PLACEHOLDER: &str = "Anonymous";
/// A known placeholder label that is never declared.
pub const UNDECLARED_PLACEHOLDER: &str = "Guest";
/// The smallest generated `updated_at`.
pub const FIRST_UPDATE_TIME: i64 = 1_650_000_000;
/// An erroneous time, 100 days in the future.
pub static FUTURE_TIME: LazyLock<i64> = LazyLock::new(|| get_current_time() + 100 * 86_400);

/// The state of a review in its source system. Only generated reviews with an id are ever unpublished.
#[derive(Clone, Debug, PartialEq)]
pub struct ReviewRow {
    pub review: Review,
    pub is_published: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestDump {
    pub rows: Vec<ReviewRow>,
    /// Whether the text column has an unrecognized name.
    pub is_text_missing: bool,
    /// Whether the time column has unparsable values.
    pub is_time_missing: bool,
}

impl ReviewRow {
    pub fn from_published(review: Review) -> Self {
        Self { review, is_published: true }
    }

    pub fn has_key(&self) -> bool {
        self.review.id.is_some() || self.has_user()
    }

    pub fn has_user(&self) -> bool {
        self.review.user.as_ref().is_some_and(|user| user != PLACEHOLDER)
    }
}

impl TestDump {
    pub fn from_rows(rows: Vec<ReviewRow>) -> Self {
        Self { rows, ..Self::default() }
    }

    pub fn generate_random(rng: &mut SeededRng, row_count: usize) -> Self {
        let mut dump = Self::default();
        while dump.rows.len() < row_count {
            let row = generate_review_row(rng);
            if row.has_key() || !dump.rows.iter().any(|other| other.review.text == row.review.text) {
                dump.rows.push(row);
            }
        }
        dump
    }

    pub fn to_parsed_rows(&self) -> Vec<ReviewRow> {
        let mut rows = self.rows.clone();
        for ReviewRow { review, .. } in &mut rows {
            review.time.take_if(|_| self.is_time_missing);
            if self.is_text_missing {
                review.text.clear();
            }
        }
        rows
    }

    pub fn has_same_rows(&self, other: &Self) -> bool {
        self.to_parsed_rows() == other.to_parsed_rows()
            && self.to_csv().lines().skip(1).eq(other.to_csv().lines().skip(1))
    }

    pub fn to_csv(&self) -> String {
        let text_column = if self.is_text_missing { "avis" } else { "text" };
        let mut csv = format!("review_id,user,item,rating,time,updated_at,status,{text_column}\n");
        for ReviewRow { review, is_published } in &self.rows {
            let Review { item, rating, text, .. } = review;
            let time = if self.is_time_missing { "soon".into() } else { format_cell(&review.time) };
            let (id, user, updated_at) =
                (format_cell(&review.id), format_cell(&review.user), format_cell(&review.updated_at));
            let status = if *is_published { "published" } else { "spam" };
            csv += &format!("{id},{user},{item},{rating},{time},{updated_at},{status},{text}\n");
        }
        csv
    }
}

pub fn format_cell(value: &Option<impl ToString>) -> String {
    value.as_ref().map_or(String::new(), ToString::to_string)
}

/// The values are independent of the ingest order, so many rows are backfills.
pub fn generate_update_time(rng: &mut SeededRng) -> Option<i64> {
    rng.random_bool(0.7).then(|| FIRST_UPDATE_TIME + rng.random_range(0..4))
}

/// Returns another state of a review that has a key: any of an edit, an unpublishing and a backfill.
pub fn generate_state_change(rng: &mut SeededRng, row: &ReviewRow) -> ReviewRow {
    let mut review = Review { updated_at: generate_update_time(rng), ..row.review.clone() };
    if rng.random_bool(0.5) {
        review.rating += if review.rating < 3.0 { 2.5 } else { -2.5 };
    }
    ReviewRow { is_published: review.id.is_none() || rng.random_bool(0.6), review }
}

/// Every row has a key or is distinctive, so its outcome does not depend on whether dumps overlap.
fn generate_review_row(rng: &mut SeededRng) -> ReviewRow {
    let (item_index, rating) = (rng.random_range(0..ITEM_COUNT), *[2.0, 4.5].choose(rng).unwrap());
    let item = format!("item{item_index}");
    let guest_user = rng.random_bool(0.5).then(|| PLACEHOLDER.to_owned());
    let times =
        [None, None, Some(1000), Some(1000), Some(2000), Some(2000), Some(3000), Some(3000), Some(*FUTURE_TIME)];
    let time = *times.choose(rng).unwrap();
    // No two items share a text, so none are grouped as variants.
    let text = ["", "strong dark ITEM", "mild green ITEM"].choose(rng).unwrap().replace("ITEM", &item);
    let base = Review { item, rating, time, text, updated_at: generate_update_time(rng), ..Review::default() };
    let review = match rng.random_range(0..10) {
        // A guest review with a source id. Its rating differs from that of every review without one.
        0 => Review { user: guest_user, id: Some(format!("g{item_index}")), rating: rating + 0.25, ..base },
        // A guest review without a key. Its time and its text each make it distinctive.
        1 => {
            let text = format!("the only guest ever to give {rating} stars to number {item_index}");
            return ReviewRow::from_published(Review {
                user: guest_user,
                time: Some(5000),
                text,
                updated_at: None,
                ..base
            });
        }
        // The first users have up to 3 reviews of an item. Their ratings differ, so none is another under a new id.
        2..5 => {
            let user = format!("user{}", rng.random_range(0..USERS_WITH_IDS));
            let id_index = rng.random_range(0..3);
            let (id, rating) = (format!("{user}-{item_index}-{id_index}"), rating + 0.0625 * f64::from(id_index));
            Review { id: Some(id), user: Some(user), rating, ..base }
        }
        _ => Review { user: Some(format!("user{}", rng.random_range(USERS_WITH_IDS..USER_COUNT))), ..base },
    };
    ReviewRow { is_published: review.id.is_none() || rng.random_bool(0.8), review }
}

pub fn generate_catalog(rng: &mut SeededRng, row_count: usize) -> Vec<CatalogEntry> {
    let generate_entry = |_| {
        let item = format!("item{}", rng.random_range(0..ITEM_COUNT + 3));
        let mut generate_field =
            |values: [&str; 2]| rng.random_bool(0.4).then(|| values.choose(rng).unwrap().to_string());
        let (title, group) = (generate_field(["Tea", "Jam"]), generate_field(["tins", "jars"]));
        CatalogEntry { item, title, group, description: generate_field(["green", "dark"]), ..CatalogEntry::default() }
    };
    (0..row_count).map(generate_entry).collect()
}
