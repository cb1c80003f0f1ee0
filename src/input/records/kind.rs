//! Classifies a table as reviews or events. Reviews with an unrecognised rating column must not be ingested as
//! purchases, so a table without ratings needs positive evidence of events.

use super::{events::EVENT_SCHEMA, reviews::REVIEW_SCHEMA};
use crate::input::{
    Field, FileKind, FileReport, InputError, ReadOptions,
    error::truncate_value,
    formats::table::TableReader,
    mapping::{
        aliases::{self, normalize_name},
        columns::{ColumnSpec, FileSchema},
    },
    source::unpack::FileOrigin,
    text::contains_word,
};

/// The union of the review and event schemas, for header detection before the kind is known.
pub const COMBINED_SCHEMA: FileSchema = FileSchema {
    name: "",
    optional: &[
        Field::Time,
        Field::Summary,
        Field::Text,
        Field::Helpful,
        Field::Id,
        Field::Event,
        Field::Quantity,
        Field::Order,
        Field::Status,
    ],
    aliases: aliases::get_event_aliases,
    ..REVIEW_SCHEMA
};

/// Normalised names of columns that are common in order exports and cannot be a rating.
const NON_RATING_COLUMNS: &str = "id index unnamed0 price unitprice amount total revenue currency country \
    city store channel session sessionid title name description category brand indexlevel0 year month day hour";
/// Substrings of column names that suggest a rating, regardless of the other columns.
const RATING_SUBSTRINGS: &str = "rating rated star score review grade bewertung sterne valoracion calificacion";

/// The result of classifying a table by its columns.
enum TableClass {
    Identified(FileKind),
    /// The table has users and items, and no evidence of either kind.
    PairsOnly,
    Ambiguous(String),
}

pub struct KindDetector<'a> {
    options: &'a ReadOptions,
    has_review_member: bool,
    /// Among directory and archive members: the first `PairsOnly` table, and each ambiguous one with its cause.
    pairs_only_member: Option<String>,
    ambiguous_members: Vec<(String, String)>,
}

impl<'a> KindDetector<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self { options, has_review_member: false, pairs_only_member: None, ambiguous_members: Vec::new() }
    }

    /// Returns the table's kind and column spec, or `None` for an ambiguous member, which is skipped.
    pub fn detect_kind<'s>(
        &mut self,
        table: &TableReader,
        spec: ColumnSpec<'s>,
    ) -> Result<Option<(FileKind, ColumnSpec<'s>)>, InputError> {
        let (file, is_member) = (table.file.clone(), table.origin == FileOrigin::Member);
        let kind = match self.classify_table(table, spec) {
            TableClass::Identified(kind) => kind,
            TableClass::PairsOnly => {
                self.pairs_only_member = self.pairs_only_member.take().or(is_member.then_some(file));
                FileKind::Events
            }
            TableClass::Ambiguous(cause) if is_member => {
                self.ambiguous_members.push((file, cause));
                return Ok(None);
            }
            TableClass::Ambiguous(cause) => return Err(InputError::UnclearKind { file, cause }),
        };
        self.has_review_member |= kind == FileKind::Reviews && is_member && !table.is_empty();
        let spec = ColumnSpec { schema: if kind == FileKind::Reviews { REVIEW_SCHEMA } else { EVENT_SCHEMA }, ..spec };
        spec.check_override_fields()?;
        Ok(Some((kind, spec)))
    }

    pub fn check_members(self, reports: &mut [FileReport]) -> Result<(), InputError> {
        if let Some(file) = self.pairs_only_member.filter(|_| self.has_review_member) {
            let cause = "the table has no rating, event, quantity or order column, and its directory or archive \
                 also has reviews; pass the input files individually";
            return Err(InputError::unsupported(&file, cause));
        }
        for (file, cause) in self.ambiguous_members {
            match reports.iter_mut().rfind(|report| report.read > 0) {
                Some(last_report) => last_report.add_warning(format!("skipped {file}: {cause}")),
                None => return Err(InputError::UnclearKind { file, cause }),
            }
        }
        Ok(())
    }

    fn classify_table(&self, table: &TableReader, spec: ColumnSpec<'_>) -> TableClass {
        let (columns, [review_spec, event_spec]) =
            (table.columns(), [REVIEW_SCHEMA, EVENT_SCHEMA].map(|schema| ColumnSpec { schema, ..spec }));
        // `Some(true)` if the field is mapped to a column, and `Some(false)` if it is explicitly unmapped.
        let find_override = |field| {
            spec.overrides.iter().rfind(|(overridden, _)| *overridden == field).map(|(_, name)| !name.is_empty())
        };
        let (review_fields, event_fields) = (review_spec.match_fields(columns), event_spec.match_fields(columns));
        let has_field = |field| event_fields.contains(&field) && find_override(field) != Some(false);
        let names = aliases::normalize_columns(columns);
        let has_event_column = has_field(Field::Event) && names.iter().any(|name| name.starts_with("event"));
        let saved_layout = spec.find_layout(table.format, columns);
        let was_saved_as_events = saved_layout.map(|layout| layout.key.starts_with(EVENT_SCHEMA.name));

        if let Some(kind) = self.options.kind {
            return TableClass::Identified(kind);
        } else if find_override(Field::Rating) == Some(true) || table.is_empty() {
            return TableClass::Identified(FileKind::Reviews);
        } else if [Field::Event, Field::Quantity, Field::Order].map(find_override).contains(&Some(true)) {
            return TableClass::Identified(FileKind::Events);
        } else if let Some(is_events) = was_saved_as_events.filter(|_| !table.format.has_keys()) {
            return TableClass::Identified(if is_events { FileKind::Events } else { FileKind::Reviews });
        } else if has_event_column {
            return TableClass::Identified(FileKind::Events);
        } else if review_fields.contains(&Field::Rating) {
            return TableClass::Identified(FileKind::Reviews);
        }

        let is_non_rating = |name: &str| name.is_empty() || contains_word(NON_RATING_COLUMNS, name);
        let is_alias_of_any = |fields: &[Field], name: &str| {
            fields.iter().any(|&field| aliases::find_alias_rank(aliases::get_event_aliases(field), name).is_some())
        };
        let is_override_column =
            |column: &str| spec.overrides.iter().any(|(_, name)| normalize_name(name) == normalize_name(column));
        let is_saved_key = |name| saved_layout.is_some_and(|layout| layout.keys.contains(name));
        let mut other_columns = columns
            .iter()
            .zip(&names)
            .filter(|&(column, name)| !is_non_rating(name) && !is_override_column(column) && !is_saved_key(name));
        let resembles_rating =
            |name: &str| RATING_SUBSTRINGS.split(' ').any(|word| name.replace("start", "").contains(word));
        let rating_column = other_columns.clone().find(|(_, name)| resembles_rating(name));
        let review_only_fields = [Field::Summary, Field::Text, Field::Helpful, Field::Id];
        let review_column = other_columns.clone().find(|(_, name)| is_alias_of_any(&review_only_fields, name));
        let unknown_column =
            other_columns.find(|(_, name)| !is_alias_of_any(&Vec::from_iter(event_spec.iter_main_fields()), name));
        let describe_ambiguity = |column: &str, reason| {
            format!("it has no recognised rating column, but column {:?} {reason}", truncate_value(column))
        };
        let has_order_lines = has_field(Field::Event) || (has_field(Field::Quantity) && has_field(Field::Order));
        let has_pairs =
            [Field::User, Field::Item].iter().all(|field| event_fields.contains(field)) || !table.has_header;
        match (review_column, rating_column.or(unknown_column)) {
            _ if has_order_lines && rating_column.is_none() => TableClass::Identified(FileKind::Events),
            // The user or item column is unrecognised, so defer to the missing-column error of the review schema.
            (Some(_), _) | (_, Some(_)) if !has_pairs && !has_field(Field::Quantity) => {
                TableClass::Identified(FileKind::Reviews)
            }
            (Some((column, _)), _) => TableClass::Ambiguous(describe_ambiguity(column, "is a review field")),
            _ if has_field(Field::Quantity) && rating_column.is_none() => TableClass::Identified(FileKind::Events),
            (_, Some((column, _))) => TableClass::Ambiguous(describe_ambiguity(column, "may be a rating")),
            _ if has_field(Field::Order) || was_saved_as_events == Some(true) => {
                TableClass::Identified(FileKind::Events)
            }
            _ => TableClass::PairsOnly,
        }
    }
}
