//! Approximate dot products of a few query vectors with many int8 rows. The sums are 16-bit, which gives 4 times the
//! throughput of `f32`.
//!
//! A query is quantized in blocks of columns, coarsely enough that by the Cauchy-Schwarz inequality no block's product
//! overflows 16 bits. `vpmaddubsw` multiplies unsigned by signed bytes, so the rows are stored with an offset of 128.
//! The offset's contribution may wrap around, and is subtracted from the sums.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast};
use pulp::Arch;

use super::{Quantization, compute_norm, detect_narrow_arch};

/// The number of query vectors that share one pass over the rows.
pub const QUERY_GROUP_SIZE: usize = 4;
/// The number of rows that are multiplied at once.
const TILE_ROWS: usize = 32;
/// The number of columns that share one 16-bit sum.
const BLOCK_COLUMNS: usize = 64;
/// `vpmaddubsw` saturates unless the sum of two products with an unsigned byte fits in 16 bits.
const MAX_QUERY_MAGNITUDE: f32 = 63.0;
/// A block whose norm bound is at most this fraction of the total is skipped, and added to the error bound.
const NEGLIGIBLE_FRACTION: f32 = 0.03;

/// Two adjacent columns of every row of a tile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct ColumnPair([[u8; 2]; TILE_ROWS]);

#[derive(Default)]
pub struct QuantizedPanel {
    row_count: usize,
    width: usize,
    /// In tile order.
    column_pairs: Vec<ColumnPair>,
    scales: Vec<[f32; TILE_ROWS]>,
    /// For each column block, its largest norm in any row: of the quantized integers, and after scaling.
    max_block_norms: Vec<(f32, f32)>,
}

/// One column block of each query of a group, quantized.
struct QueryBlock {
    /// The block's [`ColumnPair`]s within a tile.
    pair_range: Range<usize>,
    /// Each byte pair is stored twice, because a 32-bit broadcast from memory needs no shuffle.
    pairs: [[i32; QUERY_GROUP_SIZE]; BLOCK_COLUMNS / 2],
    /// Cancels the offset of 128.
    initial_sums: [i16; QUERY_GROUP_SIZE],
    scales: [f32; QUERY_GROUP_SIZE],
}

impl QuantizedPanel {
    /// The row count, rounded up to a whole tile.
    pub fn padded_len(&self) -> usize {
        TILE_ROWS * self.scales.len()
    }

    /// The first row sets the width, which must be a multiple of 16.
    #[inline(always)]
    pub fn push_row(&mut self, scale: f32, bytes: &[u8]) {
        if self.row_count == 0 {
            (self.width, self.max_block_norms) = (bytes.len(), vec![(0.0, 0.0); bytes.len().div_ceil(BLOCK_COLUMNS)]);
        }
        let (tile, row) = (self.row_count / TILE_ROWS, self.row_count % TILE_ROWS);
        self.row_count += 1;
        self.column_pairs.resize((tile + 1) * self.width / 2, ColumnPair([[128; 2]; TILE_ROWS]));
        self.scales.resize(tile + 1, [0.0; TILE_ROWS]);
        self.scales[tile][row] = scale;
        for (columns, &pair) in self.column_pairs[tile * self.width / 2..].iter_mut().zip(bytes.as_chunks::<2>().0) {
            columns.0[row] = (u16::from_le_bytes(pair) ^ 0x8080).to_le_bytes();
        }
        for (max_norms, block) in self.max_block_norms.iter_mut().zip(bytes.chunks(BLOCK_COLUMNS)) {
            let norm =
                (block.iter().map(|&byte| i32::from(byte as i8).pow(2)).fold(0, i32::wrapping_add) as f32).sqrt();
            *max_norms = (max_norms.0.max(norm), max_norms.1.max(scale * norm));
        }
    }

    /// Adds the dot products of up to [`QUERY_GROUP_SIZE`] `queries` to `sums`, which must have [`Self::padded_len`]
    /// elements for each query of a full group. Returns the error bound for each query.
    #[inline(always)]
    pub fn add_dot_products(&self, queries: &[&[f32]], sums: &mut [f32]) -> [f32; QUERY_GROUP_SIZE] {
        let block_range = |block: usize| block * BLOCK_COLUMNS..self.width.min((block + 1) * BLOCK_COLUMNS);
        let bound_block =
            |query: &[f32], block: usize| compute_norm(&query[block_range(block)]) * self.max_block_norms[block].1;
        let sum_bounds = |query| (0..self.max_block_norms.len()).map(|block| bound_block(query, block)).sum::<f32>();
        let (total_bounds, mut error_bounds, mut query_blocks) =
            (Vec::from_iter(queries.iter().copied().map(sum_bounds)), [0.0; QUERY_GROUP_SIZE], Vec::new());
        for (block, &(max_quantized_norm, max_norm)) in self.max_block_norms.iter().enumerate() {
            if queries
                .iter()
                .zip(&total_bounds)
                .all(|(query, total_bound)| bound_block(query, block) <= NEGLIGIBLE_FRACTION * total_bound)
            {
                error_bounds
                    .iter_mut()
                    .zip(queries)
                    .for_each(|(error_bound, query)| *error_bound += bound_block(query, block));
                continue;
            }
            let pair_range = block_range(block).start / 2..block_range(block).end / 2;
            let mut query_block = QueryBlock {
                pair_range,
                pairs: Zeroable::zeroed(),
                initial_sums: [0; QUERY_GROUP_SIZE],
                scales: [0.0; QUERY_GROUP_SIZE],
            };
            for (query_index, query) in queries.iter().enumerate() {
                error_bounds[query_index] +=
                    query_block.quantize_query(query_index, &query[block_range(block)], max_quantized_norm) * max_norm;
            }
            query_blocks.push(query_block);
        }
        let (arch, tiles) = (detect_narrow_arch(), sums.as_chunks_mut::<TILE_ROWS>().0);
        for (tile, (columns, row_scales)) in
            self.column_pairs.chunks_exact(self.width.max(2) / 2).zip(&self.scales).enumerate()
        {
            for query_block in &query_blocks {
                let products = match arch {
                    #[cfg(target_arch = "x86_64")]
                    Arch::V3(simd) => query_block.multiply_tile_avx2(simd, &columns[query_block.pair_range.clone()]),
                    _ => query_block.multiply_tile(&columns[query_block.pair_range.clone()]),
                };
                for query_index in 0..QUERY_GROUP_SIZE {
                    let (sums, row_scales) = (&mut tiles[query_index * self.scales.len() + tile], *row_scales);
                    for row in 0..TILE_ROWS {
                        sums[row] +=
                            query_block.scales[query_index] * row_scales[row] * f32::from(products[query_index][row]);
                    }
                }
            }
        }
        error_bounds
    }
}

impl QueryBlock {
    /// Quantizes one block of a query, for rows whose quantized norm is at most `max_row_norm`. Returns the norm of the
    /// quantization error.
    #[inline(always)]
    fn quantize_query(&mut self, query_index: usize, values: &[f32], max_row_norm: f32) -> f32 {
        // Quantization adds an error of at most 0.5 to each column.
        let max_query_norm = f32::from(i16::MAX) / max_row_norm - 0.5 * (BLOCK_COLUMNS as f32).sqrt() - 0.1;
        let max_abs = values.iter().fold(0.0f32, |max_abs, value| max_abs.max(value.abs()));
        let mut quantized = [0u8; BLOCK_COLUMNS];
        let Quantization { scale, error_norm } = Quantization::quantize_with_max(
            (max_query_norm * max_abs / compute_norm(values)).min(MAX_QUERY_MAGNITUDE),
            values,
            &mut quantized,
        );
        for (pairs, &[first, second]) in self.pairs.iter_mut().zip(quantized.as_chunks().0) {
            pairs[query_index] = i32::from_le_bytes([first, second, first, second]);
        }
        self.initial_sums[query_index] =
            quantized.iter().map(|&byte| i16::from(byte as i8)).sum::<i16>().wrapping_mul(-128);
        self.scales[query_index] = scale;
        error_norm
    }

    fn multiply_tile(&self, columns: &[ColumnPair]) -> [[i16; TILE_ROWS]; QUERY_GROUP_SIZE] {
        let mut products = self.initial_sums.map(|initial_sum| [initial_sum; TILE_ROWS]);
        for (ColumnPair(rows), pairs) in columns.iter().zip(&self.pairs) {
            for (products, pair) in products.iter_mut().zip(pairs) {
                let [first, second, ..] = pair.to_le_bytes().map(|byte| i16::from(byte as i8));
                for (product, row) in products.iter_mut().zip(rows) {
                    *product = product.wrapping_add(i16::from(row[0]) * first + i16::from(row[1]) * second);
                }
            }
        }
        products
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn multiply_tile_avx2(&self, simd: pulp::x86::V3, columns: &[ColumnPair]) -> [[i16; TILE_ROWS]; QUERY_GROUP_SIZE] {
        use std::arch::x86_64::__m256i;
        let mut products: [[__m256i; 2]; QUERY_GROUP_SIZE] = Zeroable::zeroed();
        for (products, &initial_sum) in products.iter_mut().zip(&self.initial_sums) {
            *products = [simd.avx._mm256_set1_epi16(initial_sum); 2];
        }
        for (&columns, pairs) in columns.iter().zip(&self.pairs) {
            let halves: [__m256i; 2] = cast(columns);
            for (products, &pair) in products.iter_mut().zip(pairs) {
                for (product, rows) in products.iter_mut().zip(halves) {
                    let pair_products = simd.avx2._mm256_maddubs_epi16(rows, simd.avx._mm256_set1_epi32(pair));
                    *product = simd.avx2._mm256_add_epi16(*product, pair_products);
                }
            }
        }
        cast(products)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::math::{QuantizedVector, create_rng, dot};

    #[test]
    fn products_stay_within_error_bounds_at_maximum_sum() {
        let mut rng = create_rng(1, 0);
        for width in [16, 64, 240] {
            let mut sample_vector =
                |magnitude: f32| Vec::from_iter((0..width).map(|_| magnitude * rng.random_range(-1.0..1.0f32)));
            let negligible_first_block = Vec::from_iter(
                sample_vector(1.0)
                    .iter()
                    .zip(0..)
                    .map(|(value, column)| if column < BLOCK_COLUMNS { 1e-3 * value } else { *value }),
            );
            let mut rows = Vec::from_iter((0..40).map(|_| sample_vector(1.0)));
            rows.extend([vec![1.0; width], vec![-1.0; width], vec![0.0; width]]);
            let (mut panel, quantized_rows) = (
                QuantizedPanel::default(),
                Vec::from_iter(rows.iter().map(|row| QuantizedVector::<u8>::encode_row(row))),
            );
            quantized_rows
                .iter()
                .for_each(|row| panel.push_row(bytemuck::pod_read_unaligned(&row[width..]), &row[..width]));

            for group in [&[&sample_vector(9.0)[..], &rows[40], &rows[0], &rows[42]][..], &[&negligible_first_block]] {
                let mut sums = vec![0.0; QUERY_GROUP_SIZE * panel.padded_len()];
                let error_bounds = panel.add_dot_products(group, &mut sums);
                for ((query, error_bound), sums) in group.iter().zip(error_bounds).zip(sums.chunks(panel.padded_len()))
                {
                    assert!(error_bound <= 0.15 * compute_norm(query) * compute_norm(&rows[40]));
                    for (sum, row) in sums.iter().zip(&quantized_rows) {
                        assert!(
                            (sum - dot(query, &QuantizedVector(row).to_vec())).abs() <= error_bound + 1e-3,
                            "{width}"
                        );
                    }
                }
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[test]
    fn avx2_products_match_scalar_products() {
        let (Some(simd), mut rng) = (pulp::x86::V3::try_new(), create_rng(2, 0)) else { return };
        let mut query_block = QueryBlock {
            pair_range: 0..32,
            pairs: Zeroable::zeroed(),
            initial_sums: [0; QUERY_GROUP_SIZE],
            scales: [0.0; QUERY_GROUP_SIZE],
        };
        (0..QUERY_GROUP_SIZE).for_each(|query_index| {
            _ = query_block.quantize_query(
                query_index,
                &[(); BLOCK_COLUMNS].map(|()| rng.random_range(-1.0..1.0)),
                100.0,
            )
        });
        let columns = [(); BLOCK_COLUMNS / 2].map(|()| ColumnPair(rng.random()));
        assert_eq!(query_block.multiply_tile_avx2(simd, &columns), query_block.multiply_tile(&columns));
    }
}
