//! Reads the index in fixed-size chunks. Each chunk has score bounds, so a scan can skip it, as in block-max pruning.

use std::ops::Range;

use super::{
    index::{ChunkBoundsCache, ItemIndex, Shortlist},
    query::{BlendKind, RowBounds},
    tables::ItemBiases,
};
use crate::{
    id::{IndexPosition, ItemId},
    table::{TableValue, TableView},
};

pub(super) const CHUNK_ROWS: usize = 192;

/// Reads all rows of the index, or only those of its shortlist. An *offset* is a row's index among the rows read.
pub(super) struct ChunkReader<'a> {
    index: &'a ItemIndex<'a>,
    shortlist: Option<&'a [IndexPosition]>,
    row_count: usize,
    /// Each chunk's index and bounds, in scan order.
    pub chunk_bounds: &'a [(usize, RowBounds)],
}

/// A reusable buffer for the current version of each row in one chunk.
pub(super) struct Chunk<'a> {
    pub offsets: Range<usize>,
    personal_biases: [f32; CHUNK_ROWS],
    visitor_biases: [f32; CHUNK_ROWS],
    /// Each row's scale and quantized values.
    pub rows: [(f32, &'a [u8]); CHUNK_ROWS],
}

impl<'a> ChunkReader<'a> {
    pub fn new(index: &'a ItemIndex<'a>) -> Self {
        let (shortlist, ChunkBoundsCache(cache)) = match &index.shortlist {
            Some(Shortlist { positions, chunk_bounds }) => (Some(&positions[..]), chunk_bounds),
            None => (None, index.chunk_bounds),
        };
        // Positions are contiguous, so the number of stored entries caps the length even if a patch has a corrupt key.
        let stored_count = index.entries.block_values().map(<[_]>::len).sum::<usize>().min(index.entries.len());
        let row_count = shortlist.map_or(stored_count, <[_]>::len);
        let reader = Self { index, shortlist, row_count, chunk_bounds: &[] };
        Self { chunk_bounds: cache.get_or_init(|| reader.compute_chunk_bounds()), ..reader }
    }

    /// Includes superseded row versions, which can loosen a bound but not invalidate it.
    fn compute_chunk_bounds(&self) -> Vec<(usize, RowBounds)> {
        let ItemIndex { entries, biases, quantizations, .. } = self.index;
        let bound_chunk = |chunk_index| {
            let offsets = self.get_chunk_offsets(chunk_index);
            let mut max = RowBounds {
                biases: ItemBiases { personal: f32::NEG_INFINITY, visitor: f32::NEG_INFINITY },
                factor_norm: 0.0,
                quantization_error: 0.0,
            };
            self.for_each_version(biases, &offsets, |_, row| max.biases = max.biases.max_per_field(row[0]));
            self.for_each_version(entries, &offsets, |_, row| {
                max.factor_norm = max.factor_norm.max(row[0].factor_norm)
            });
            self.for_each_version(quantizations, &offsets, |_, row| {
                max.quantization_error = max.quantization_error.max(row[0].error_norm);
            });
            (chunk_index, max)
        };
        let mut chunk_bounds = Vec::from_iter((0..self.row_count.div_ceil(CHUNK_ROWS)).map(bound_chunk));
        chunk_bounds.sort_by(|left, right| right.1.biases.personal.total_cmp(&left.1.biases.personal));
        chunk_bounds
    }

    fn get_chunk_offsets(&self, chunk_index: usize) -> Range<usize> {
        chunk_index * CHUNK_ROWS..self.row_count.min((chunk_index + 1) * CHUNK_ROWS)
    }

    /// Calls `visit` with the stored versions of the rows at `offsets`, newest last, each with its index in `offsets`.
    #[inline(always)]
    fn for_each_version<T: TableValue>(
        &self,
        table: &TableView<'a, IndexPosition, T>,
        offsets: &Range<usize>,
        mut visit: impl FnMut(usize, &'a [T]),
    ) {
        match self.shortlist {
            None => table.for_each_version(offsets.clone(), visit),
            Some(positions) => {
                (0..).zip(&positions[offsets.clone()]).for_each(|(slot, &position)| visit(slot, table.row(position)));
            }
        }
    }

    #[inline(always)]
    pub fn read_chunk(&self, chunk_index: usize, chunk: &mut Chunk<'a>) {
        let Chunk { offsets, personal_biases, visitor_biases, rows } = chunk;
        *offsets = self.get_chunk_offsets(chunk_index);
        self.for_each_version(&self.index.biases, offsets, |slot, row| {
            (personal_biases[slot], visitor_biases[slot]) = (row[0].personal, row[0].visitor);
        });
        self.for_each_version(&self.index.quantizations, offsets, |slot, row| rows[slot].0 = row[0].scale);
        self.for_each_version(&self.index.rows, offsets, |slot, values| rows[slot].1 = values);
    }

    /// Calls `visit` with the offset and the item of each of the first `row_count` rows.
    pub fn for_each_item(&self, row_count: usize, mut visit: impl FnMut(usize, ItemId)) {
        let offsets = 0..row_count.min(self.row_count);
        self.for_each_version(&self.index.entries, &offsets, |offset, row| visit(offset, row[0].item));
    }

    #[inline(always)]
    pub fn get_position(&self, offset: usize) -> IndexPosition {
        self.shortlist.map_or(IndexPosition(offset as u32), |positions| positions[offset])
    }
}

impl Chunk<'_> {
    pub const EMPTY: Self = Self {
        offsets: 0..0,
        personal_biases: [0.0; CHUNK_ROWS],
        visitor_biases: [0.0; CHUNK_ROWS],
        rows: [(0.0, &[]); CHUNK_ROWS],
    };

    #[inline(always)]
    pub fn get_biases(&self, blend_kind: Option<BlendKind>) -> &[f32] {
        let biases = match blend_kind {
            Some(BlendKind::Personal) => &self.personal_biases,
            Some(BlendKind::Visitor) => &self.visitor_biases,
            None => &[0.0; CHUNK_ROWS],
        };
        &biases[..self.offsets.len()]
    }
}
