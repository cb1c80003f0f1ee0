//! Parses rows into reviews, and checks a file's ratings against the scale.

use super::{
    dump::DumpReader,
    parsed_row::{ParsedRow, RowParser},
};
use crate::{
    Review, Scale,
    input::{
        Field, InputError,
        error::truncate_value,
        mapping::{aliases, columns::FileSchema},
        text::trim_padding,
        values::number::{parse_rating, parse_votes},
    },
};

pub const REVIEW_SCHEMA: FileSchema = FileSchema {
    name: "reviews",
    required: &[Field::User, Field::Item, Field::Rating],
    optional: &[Field::Time, Field::Summary, Field::Text, Field::Helpful, Field::Id, Field::Status],
    auxiliary: &[Field::UpdatedAt],
    aliases: aliases::get_default_aliases,
    generic_id_field: Some(Field::Id),
    is_list: false,
};

pub struct ReviewParser {
    scale: Scale,
    min_rating: f64,
    max_rating: f64,
    /// The number of ratings outside the scale, and the line of the first.
    off_scale_count: u64,
    first_off_scale_line: u64,
    /// How many of those are 0 or -1, which sites write for an unrated review, and their minimum.
    unrated_count: u64,
    min_unrated_value: f64,
}

impl ReviewParser {
    pub fn new(scale: Scale) -> Self {
        Self {
            scale,
            min_rating: f64::INFINITY,
            max_rating: f64::NEG_INFINITY,
            off_scale_count: 0,
            first_off_scale_line: 0,
            unrated_count: 0,
            min_unrated_value: f64::INFINITY,
        }
    }

    fn validate_rating(&mut self, text: &str, line: u64) -> Result<f64, String> {
        if text.is_empty() {
            return Err("the rating is missing".to_owned());
        }
        let (rating, stated_max) =
            parse_rating(text).ok_or_else(|| format!("the rating {:?} is not a number", truncate_value(text)))?;
        let is_unrated = [0.0, -1.0].contains(&rating) && rating < self.scale.min();
        self.min_rating = if is_unrated { self.min_rating } else { self.min_rating.min(rating) };
        self.max_rating = self.max_rating.max(rating).max(stated_max.unwrap_or(rating));
        if self.scale.contains(rating) && stated_max.is_none_or(|stated_max| stated_max == self.scale.max()) {
            return Ok(rating);
        }
        if self.off_scale_count == 0 {
            self.first_off_scale_line = line;
        }
        self.off_scale_count += 1;
        if is_unrated {
            (self.unrated_count, self.min_unrated_value) = (self.unrated_count + 1, self.min_unrated_value.min(rating));
            return Err(format!("the rating {rating} is below the scale {}, and is treated as no rating", self.scale));
        }
        Err(format!("the rating {} is outside the scale {}", truncate_value(text), self.scale))
    }
}

impl RowParser for ReviewParser {
    fn parse_row(&mut self, dump: &DumpReader) -> Result<ParsedRow, String> {
        let build_review = |rating| -> Result<Review, String> {
            Ok(Review {
                item: dump.parse_item_id()?,
                user: dump.parse_id(Field::User)?,
                rating,
                summary: dump.get_cell(Field::Summary).to_owned(),
                text: dump.get_cell(Field::Text).to_owned(),
                helpful: parse_votes(dump.get_cell(Field::Helpful)),
                id: dump.parse_source_id(Field::Id),
                ..Review::default()
            })
        };
        let rating = trim_padding(dump.get_cell(Field::Rating));
        if dump.is_unpublished() {
            // Unpublished rows are not validated: their fields only identify a stored version to withdraw.
            let rating = parse_rating(rating).map_or(0.0, |(rating, _)| rating);
            return Ok(ParsedRow::Unpublished(build_review(rating).unwrap_or_default()));
        }
        let review = build_review(0.0)?;
        Ok(ParsedRow::Review(Review { rating: self.validate_rating(rating, dump.line())?, ..review }))
    }

    /// A few ratings outside the scale are typing errors. More indicate a different scale, which makes the ratings
    /// within range wrong too, so the file fails.
    fn check_file(&self, dump: &mut DumpReader) -> Result<(), InputError> {
        let &Self {
            scale,
            min_rating: mut lowest,
            max_rating: highest,
            off_scale_count,
            first_off_scale_line: line,
            unrated_count,
            min_unrated_value,
        } = self;
        let read = dump.report.read - dump.report.unpublished;
        // Many zeros in a file that never reaches the maximum are the minimum of another scale, such as 0 to 1.
        if highest >= scale.max() || (highest >= scale.liked() && unrated_count * 10 <= read) {
            dump.exempt_reject_count = unrated_count;
        } else {
            lowest = lowest.min(min_unrated_value);
        }
        let (count, read) = (off_scale_count - dump.exempt_reject_count, read - dump.exempt_reject_count);
        let is_over_one_percent = count > 5 && count * 100 > read;
        let is_large_share = (count > 1 && count * 3 >= read) || count * 2 > read;
        if is_over_one_percent || is_large_share {
            let file = dump.report.file.clone();
            return Err(InputError::OffScale { file, line, count, read, scale, lowest, highest });
        }
        Ok(())
    }
}
