//! Header row detection.

use std::cmp::Reverse;

use super::{
    aliases::{self, normalize_name},
    columns::ColumnSpec,
};
use crate::input::Field;

/// A row that may be the header.
pub struct HeaderCandidate {
    pub names: Vec<String>,
    /// The index of the row, shared by its candidates for each delimiter.
    pub row_index: usize,
    /// Whether the row is the first, or follows a blank line or a comment.
    pub starts_section: bool,
}

impl HeaderCandidate {
    fn count_non_empty(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    fn has_field_alias(&self) -> bool {
        let is_known = |name: &str| {
            Field::ALL
                .iter()
                .filter(|&&field| field != Field::UpdatedAt)
                .any(|&field| aliases::find_alias_rank(aliases::get_default_aliases(field), name).is_some())
        };
        self.count_non_empty() > 1 && self.names.iter().any(|name| is_known(&normalize_name(name)))
    }
}

/// The number of rows searched for the header.
pub const MAX_HEADER_ROWS: usize = 50;

/// Selects the candidate that matches the most fields. Returns `None` if the table has no header.
pub fn select_header<'c>(spec: &ColumnSpec, candidates: &'c [HeaderCandidate]) -> Option<&'c HeaderCandidate> {
    let is_numbered = |field| {
        spec.overrides.iter().any(|(overridden, name)| *overridden == field && parse_column_number(name).is_some())
    };
    if spec.schema.required.iter().copied().filter(|&field| field != Field::Rating).all(is_numbered) {
        return None;
    }
    let best = candidates
        .iter()
        .map(|candidate| (spec.match_fields(&candidate.names).len(), candidate))
        // A single match in the middle of a section is more likely a data value, such as "item".
        .filter(|&(score, candidate)| score > 1 || (score == 1 && candidate.starts_section))
        .min_by_key(|&(score, row)| {
            (Reverse(score), Reverse(row.count_non_empty().min(2)), row.row_index, Reverse(row.names.len()))
        });
    match best {
        // A title such as "Reviews" is not the header of a table with unrecognised column names.
        Some((1, candidate)) if candidate.count_non_empty() == 1 && spec.schema.required.len() > 2 => {
            find_first_wide_row(candidates)
        }
        Some((_, candidate)) => Some(candidate),
        // A first row with aliases of other fields is a header too, and must not be read as ids.
        None if spec.schema.is_list => candidates
            .iter()
            .filter(|first| first.row_index == 0 && first.has_field_alias())
            .max_by_key(|row| row.count_non_empty()),
        None => find_first_wide_row(candidates),
    }
}

/// Returns the first row with the most non-empty cells, counting up to 3. Title rows above a table have fewer.
pub fn find_first_wide_row(candidates: &[HeaderCandidate]) -> Option<&HeaderCandidate> {
    candidates.iter().min_by_key(|candidate| {
        (Reverse(candidate.count_non_empty().min(3)), candidate.row_index, Reverse(candidate.names.len()))
    })
}

fn parse_column_number(name: &str) -> Option<usize> {
    name.parse().ok().filter(|&number| number > 0)
}
