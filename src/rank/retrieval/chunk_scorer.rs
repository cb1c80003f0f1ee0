//! Approximate dot products between a batch of queries and the quantized rows of one chunk.

use std::ops::Range;

use super::{
    chunks::Chunk,
    query::{NormBound, Query},
};
use crate::math::{add_scaled_quantized, as_faer_matrix, multiply_matrices, prefetch_row};

/// Computes the dot products over a contiguous range of vector spaces, and reuses its buffers between chunks.
pub(super) struct ChunkScorer {
    pub columns: Range<usize>,
    /// For each query of the batch, the bound on what the spaces outside `columns` add.
    pub residual_bounds: Vec<NormBound>,
    /// The ascending batch indices of the queries that have a row in `dots`.
    pub query_indices: Vec<usize>,
    /// Row-major: one row per entry of `query_indices`, and one column per row of the chunk.
    pub dots: Vec<f32>,
    /// The vectors of `query_indices`, limited to `columns`. Empty if they have not been copied.
    query_matrix: Vec<f32>,
    dequantized_rows: Vec<f32>,
}

impl ChunkScorer {
    pub fn new(spaces: Range<usize>, queries: &[Query]) -> Self {
        let width = queries.first().map_or(0, |query| query.vector.len() / query.space_norms.len());
        Self {
            columns: spaces.start * width..spaces.end * width,
            residual_bounds: queries.iter().map(|query| NormBound::new(&query.space_norms, &spaces)).collect(),
            query_indices: Vec::new(),
            dots: Vec::new(),
            query_matrix: Vec::new(),
            dequantized_rows: Vec::new(),
        }
    }

    /// Dequantizes `chunk` and fills `dots` for at least the `active` queries with one matrix multiplication (GEMM).
    #[inline(always)]
    pub fn multiply_batch<'a>(&mut self, chunk: &Chunk<'a>, queries: &[Query], active: &[usize]) {
        // Rebuilding the query matrix costs more than multiplying inactive rows, as long as those are at most 1 in 8.
        let mut cached_indices = self.query_indices.iter();
        let has_all_active =
            !self.query_matrix.is_empty() && active.iter().all(|index| cached_indices.any(|cached| cached == index));
        if !has_all_active || active.len() * 8 < self.query_indices.len() * 7 {
            active.clone_into(&mut self.query_indices);
            self.query_matrix.clear();
            for &index in active {
                self.query_matrix.extend_from_slice(&queries[index].vector[self.columns.clone()]);
            }
        }
        let width = self.columns.len();
        self.dots.resize(self.query_indices.len() * chunk.offsets.len(), 0.0);
        let select_columns =
            |&(scale, values): &(f32, &'a [u8])| (scale, values.get(self.columns.clone()).unwrap_or(&[]));
        let rows = chunk.rows[..chunk.offsets.len()].iter().map(select_columns);
        rows.clone().for_each(|(_, values)| prefetch_row(values.as_ptr(), values.len()));
        self.dequantized_rows.clear();
        self.dequantized_rows.resize(chunk.offsets.len() * width, 0.0);
        for (dequantized, (scale, values)) in self.dequantized_rows.chunks_exact_mut(width).zip(rows) {
            add_scaled_quantized(dequantized, scale, values);
        }
        let row_matrix = as_faer_matrix(&self.dequantized_rows, width);
        multiply_matrices(&mut self.dots, as_faer_matrix(&self.query_matrix, width), row_matrix.transpose());
    }

    /// Fills `dots` for the `active` queries one at a time, in integer arithmetic, over all spaces that each uses.
    #[inline(always)]
    pub fn multiply_per_query(&mut self, chunk: &Chunk<'_>, queries: &[Query], active: &[usize]) {
        active.clone_into(&mut self.query_indices);
        self.query_matrix.clear();
        self.dots.clear();
        for &index in active {
            let (row_groups, remainder) = chunk.rows[..chunk.offsets.len()].as_chunks::<4>();
            for &rows in row_groups {
                self.dots.extend(queries[index].dot_quantized_rows(rows));
            }
            for &row in remainder {
                self.dots.extend(queries[index].dot_quantized_rows([row]));
            }
        }
    }
}
