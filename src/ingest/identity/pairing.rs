//! Multiset matching of incoming rows with stored rows, in which a missing field equals any value.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

/// The hashes of the fields to compare. `None` is a wildcard.
pub type Fields<const N: usize> = [Option<u64>; N];

/// Assigns each row at most one stored row, and each stored row to at most one row.
pub struct Pairing {
    /// The cache indexes of the unpaired stored rows, in id order.
    candidates: Vec<usize>,
    /// The cache index that each row is paired with.
    pub matches: Vec<Option<usize>>,
}

impl Pairing {
    pub fn new(row_count: usize, candidates: Vec<usize>) -> Self {
        Self { candidates, matches: vec![None; row_count] }
    }

    /// Pairs the remaining rows whose fields agree. A function that returns `None` excludes its row from this pass.
    /// Pairs with fewer wildcards come first. `n` equal rows get the newest `n` equal stored rows, in order.
    pub fn pair_rows<const N: usize>(
        &mut self,
        get_row_fields: impl Fn(usize) -> Option<Fields<N>>,
        get_stored_fields: impl Fn(usize) -> Option<Fields<N>>,
    ) {
        let unpaired_rows = (0..self.matches.len()).filter(|&row| self.matches[row].is_none());
        let row_groups = group_by_wildcards(unpaired_rows, &get_row_fields);
        if row_groups.is_empty() {
            return;
        }
        let stored_groups = group_by_wildcards(self.candidates.iter().copied(), &get_stored_fields);
        let mut group_pairs = Vec::new();
        for (row_mask, rows) in &row_groups {
            group_pairs
                .extend(stored_groups.iter().map(|(stored_mask, stored)| (row_mask | stored_mask, rows, stored)));
        }
        group_pairs.sort_by_key(|(mask, ..)| mask.count_ones());

        let mut paired = HashSet::default();
        for (mask, rows, stored) in group_pairs {
            let project = |fields: Option<Fields<N>>| -> [u64; N] {
                std::array::from_fn(|field| {
                    fields.and_then(|fields| fields[field]).filter(|_| mask >> field & 1 == 0).unwrap_or(0)
                })
            };
            let mut by_fields = HashMap::<[u64; N], Vec<usize>>::default();
            for &index in stored.iter().filter(|index| !paired.contains(*index)) {
                by_fields.entry(project(get_stored_fields(index))).or_default().push(index);
            }
            for &row in rows.iter().rev() {
                if self.matches[row].is_none() {
                    self.matches[row] = by_fields.get_mut(&project(get_row_fields(row))).and_then(Vec::pop);
                    paired.extend(self.matches[row]);
                }
            }
        }
        self.candidates.retain(|index| !paired.contains(index));
    }
}

/// Groups `indexes` by a mask with a bit for each wildcard.
fn group_by_wildcards<const N: usize>(
    indexes: impl Iterator<Item = usize>,
    get_fields: impl Fn(usize) -> Option<Fields<N>>,
) -> BTreeMap<u32, Vec<usize>> {
    let mut groups = BTreeMap::<u32, Vec<usize>>::new();
    for (index, fields) in indexes.filter_map(|index| Some((index, get_fields(index)?))) {
        let mask = fields.iter().rev().fold(0, |mask, field| mask << 1 | u32::from(field.is_none()));
        groups.entry(mask).or_default().push(index);
    }
    groups
}
