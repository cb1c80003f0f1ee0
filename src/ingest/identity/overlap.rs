//! The one test, for reviews and events, of whether a dump overlaps an earlier one.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{ControlFlow, Range},
};

use foldhash::{HashMap, HashSet};

use super::dump_history::DumpHistory;
use crate::Result;

/// The share of an earlier dump's rows that must be repeated. It allows for edits and deletions.
const MIN_REPEATED_PERCENT: usize = 75;
/// A shorter run of rows could end one dump and begin the next by chance.
const MIN_RUN_LENGTH: usize = 10;

/// How unlikely it is that two different reviews or events have equal content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Specificity {
    /// A guest's row with no time and no real text.
    Generic,
    /// A row with a user, a date or a short text.
    Partial,
    Distinctive,
}

/// Visits the time and the specificity of each current row in a range of ids, until the visitor breaks.
pub type ScanRows<'s> =
    &'s dyn Fn(Range<u32>, &mut dyn FnMut(Option<i64>, Specificity) -> ControlFlow<()>) -> Result<()>;

/// An incoming or a stored row, as far as the overlap test needs it.
#[derive(Clone, Copy)]
pub struct RowSummary {
    /// Its index among the rows of the dump, or in the cache if it is a stored row.
    pub index: usize,
    pub content_hash: u64,
    pub time: Option<i64>,
    pub specificity: Specificity,
}

/// What the incoming dump has in common with the store.
#[derive(Default)]
pub struct OverlapEvidence {
    /// In input order.
    pub rows: Vec<RowSummary>,
    /// The stored rows that may equal one, by id.
    pub stored_rows: HashMap<u32, RowSummary>,
    /// The ids of the stored rows that a row repeats.
    pub repeated_ids: HashSet<u32>,
    /// The index of each row whose match is not distinctive, and the id of that match.
    pub ambiguous_matches: Vec<(usize, u32)>,
}

impl OverlapEvidence {
    /// Clears the doubtful `matches` that no overlap confirms. Returns their number, and the id from which on the dump
    /// overlaps the store.
    pub fn resolve_matches(
        &self,
        matches: &mut [Option<usize>],
        history: &DumpHistory,
        scan_rows: ScanRows<'_>,
    ) -> Result<(usize, Option<u32>)> {
        let count_matches = |matches: &[Option<usize>]| matches.iter().flatten().count();
        let (initial_count, mut overlap_start) = (count_matches(matches), self.find_repeated_dump(history, scan_rows)?);
        for &(row_index, id) in &self.ambiguous_matches {
            matches[row_index].take_if(|_| overlap_start.is_none_or(|start| id < start));
        }
        // A run confirms only its own rows, each with the stored row at the same position.
        if overlap_start.is_none() {
            let run = self.find_leading_run(history).or_else(|| self.find_trailing_run(history)).unwrap_or_default();
            overlap_start = run.iter().map(|&(_, id)| id).min();
            for (row, stored) in run.into_iter().map(|(row, id)| (self.rows[row], self.stored_rows[&id])) {
                if stored.specificity < Specificity::Distinctive && !self.ambiguous_matches.is_empty() {
                    matches[row.index].get_or_insert(stored.index);
                }
            }
        }
        Ok((initial_count.saturating_sub(count_matches(matches)), overlap_start))
    }

    /// Returns the first id of the oldest dump whose most specific rows are mostly repeated, within the shared times.
    fn find_repeated_dump(&self, history: &DumpHistory, scan_rows: ScanRows<'_>) -> Result<Option<u32>> {
        let mut repeats_by_dump = BTreeMap::<(u32, u32), Vec<RowSummary>>::new();
        for id in &self.repeated_ids {
            let Range { start, end } = history.get_id_range(*id);
            repeats_by_dump.entry((start, end)).or_default().push(self.stored_rows[id]);
        }
        let times = self.rows.iter().filter_map(|row| row.time);
        let end_times = [times.clone().min(), times.clone().max()];
        let end_counts = end_times.map(|end_time| times.clone().filter(|&time| Some(time) == end_time).count());
        for ((start, end), mut repeats) in repeats_by_dump {
            let level = repeats.iter().map(|row| row.specificity).max().unwrap_or(Specificity::Generic);
            repeats.retain(|row| row.specificity == level);
            // A row that is in doubt is no evidence for itself.
            if level == Specificity::Generic || (level == Specificity::Partial && repeats.len() == 1) {
                continue;
            }
            // An export may start or end within a day. Repeats on several days show that it is not merely the next one.
            let is_multi_day = repeats.iter().any(|row| row.time != repeats[0].time);
            let mut remaining_end_counts = if is_multi_day { end_counts } else { [usize::MAX; 2] };
            let (mut row_count, mut is_overlap) = (0, true);
            scan_rows(start..end, &mut |time, specificity| {
                let is_in_range =
                    time.is_none() || end_times[0].is_none() || (end_times[0]..=end_times[1]).contains(&time);
                if specificity >= level && is_in_range {
                    let end_index = end_times.iter().position(|&end_time| time.is_some() && end_time == time);
                    match end_index.map(|index| &mut remaining_end_counts[index]) {
                        Some(0) => {}
                        Some(count) => (*count, row_count) = (*count - 1, row_count + 1),
                        None => row_count += 1,
                    }
                    is_overlap = specificity == level && 100 * repeats.len() >= MIN_REPEATED_PERCENT * row_count;
                }
                if is_overlap { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            if is_overlap {
                return Ok(Some(start));
            }
        }
        Ok(None)
    }

    /// Finds the first rows as the last rows of an earlier dump, as in an export that is sorted oldest first. Returns
    /// the position and the stored id of each.
    fn find_leading_run(&self, history: &DumpHistory) -> Option<Vec<(usize, u32)>> {
        self.list_equal_ids(self.rows.first()?).into_iter().find_map(|first_id| {
            let mut run = Vec::from_iter((0..self.rows.len()).zip(first_id..).take_while(|&pair| self.is_equal(pair)));
            let is_dump_suffix = |&(position, id): &(usize, u32)| {
                position + 1 == self.rows.len() || history.get_id_range(id).end == id + 1
            };
            run.truncate(run.iter().rposition(is_dump_suffix)? + 1);
            (run.len() >= MIN_RUN_LENGTH).then_some(run)
        })
    }

    /// Finds the last rows as the first rows of an earlier dump, preceded by each later dump, as in an export that is
    /// sorted newest first.
    fn find_trailing_run(&self, history: &DumpHistory) -> Option<Vec<(usize, u32)>> {
        self.list_equal_ids(self.rows.last()?).into_iter().rev().find_map(|last_id| {
            let read_backward =
                |end: usize, ids: Range<u32>| (0..end).rev().zip(ids.rev()).take_while(|&pair| self.is_equal(pair));
            let mut run = Vec::from_iter(read_backward(self.rows.len(), 1..last_id + 1));
            run.truncate(run.iter().rposition(|&(_, id)| history.get_id_range(id).start == id)? + 1);
            let mut ids = history.get_id_range(history.get_id_range(last_id).end);
            while !ids.is_empty()
                && ids.start > last_id
                && read_backward(self.rows.len() - run.len(), ids.clone()).count() == ids.len()
            {
                run.extend(read_backward(self.rows.len() - run.len(), ids.clone()));
                ids = ids.end..history.get_id_range(ids.end).end;
            }
            (run.len() >= MIN_RUN_LENGTH).then_some(run)
        })
    }

    fn list_equal_ids(&self, row: &RowSummary) -> BTreeSet<u32> {
        self.stored_rows
            .iter()
            .filter(|(_, stored)| stored.content_hash == row.content_hash)
            .map(|(&id, _)| id)
            .collect()
    }

    fn is_equal(&self, (position, id): (usize, u32)) -> bool {
        self.stored_rows.get(&id).is_some_and(|stored| stored.content_hash == self.rows[position].content_hash)
    }
}

pub fn format_ambiguity_warning(row_count: usize) -> Option<String> {
    (row_count > 0).then(|| {
        format!(
            "{row_count} row(s) equal stored rows but were added, because they have no id or exact time and the dump \
             does not overlap an earlier one; add an id or time column, or send full exports as such"
        )
    })
}
