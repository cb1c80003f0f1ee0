//! Integer dot products of one query vector with many int8 rows.

use pulp::Arch;

use super::{Quantization, detect_narrow_arch};

/// A query vector quantized to 16 bits.
#[derive(Clone)]
pub struct QuantizedQuery {
    values: Vec<i16>,
    pub quantization: Quantization,
    arch: Arch,
}

impl QuantizedQuery {
    pub fn new(vector: &[f32]) -> Self {
        // This bound keeps every dot product within 32 bits.
        let max_magnitude = (i32::MAX as usize / (128 * vector.len().max(1))).min(i16::MAX as usize);
        let mut values = vec![0; vector.len()];
        let quantization = Quantization::quantize_with_max(max_magnitude as f32, vector, &mut values);
        Self { values, quantization, arch: detect_narrow_arch() }
    }

    /// Returns the dot products with up to 4 `rows`, not yet multiplied by each row's scale. Integer sums are
    /// bit-identical on every processor.
    #[inline(always)]
    pub fn dot_rows<const ROWS: usize>(&self, rows: [&[u8]; ROWS]) -> [f32; ROWS] {
        let sums = match self.arch {
            #[cfg(target_arch = "x86_64")]
            Arch::V3(simd) => dot_rows_avx2(simd, &self.values, rows),
            _ => rows.map(|row| {
                self.values.iter().zip(row).map(|(&value, &byte)| i32::from(value) * i32::from(byte as i8)).sum()
            }),
        };
        let mut products = [0.0; ROWS];
        for (product, sum) in products.iter_mut().zip(sums) {
            *product = self.quantization.scale * sum as f32;
        }
        products
    }
}

/// Requires `ROWS <= 4`. The compiler auto-vectorizes to these instructions only for much longer rows.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn dot_rows_avx2<const ROWS: usize>(simd: pulp::x86::V3, values: &[i16], rows: [&[u8]; ROWS]) -> [i32; ROWS] {
    use bytemuck::{Zeroable, cast};
    let (avx2, values, mut sums) = (simd.avx2, values.as_chunks::<16>().0, [Zeroable::zeroed(); 4]);
    let mut chunks: [&[[u8; 16]]; ROWS] = [&[]; ROWS];
    for (chunks, row) in chunks.iter_mut().zip(rows) {
        let Some(row_chunks) = row.as_chunks().0.get(..values.len()) else { return [0; ROWS] };
        *chunks = row_chunks;
    }
    for (chunk_index, &values) in values.iter().enumerate() {
        for (sum, chunks) in sums.iter_mut().zip(chunks) {
            *sum = avx2._mm256_add_epi32(
                *sum,
                avx2._mm256_madd_epi16(cast(values), avx2._mm256_cvtepi8_epi16(cast(chunks[chunk_index]))),
            );
        }
    }
    let halves =
        avx2._mm256_hadd_epi32(avx2._mm256_hadd_epi32(sums[0], sums[1]), avx2._mm256_hadd_epi32(sums[2], sums[3]));
    let totals: [i32; 8] = cast(avx2._mm256_add_epi32(halves, avx2._mm256_permute2x128_si256::<1>(halves, halves)));
    std::array::from_fn(|row| totals[row])
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::math::{QuantizedVector, add_scaled, compute_norm, create_rng, dot};

    #[test]
    fn quantized_product_stays_within_error_bound() {
        let mut rng = create_rng(1, 0);
        for (width, magnitude) in [(16, 1.0), (64, 1e-6), (192, 30.0), (4096, 1.0)] {
            let mut sample_vector = || Vec::from_iter((0..width).map(|_| magnitude * rng.random_range(-1.0..1.0f32)));
            for (left, right) in [
                (sample_vector(), sample_vector()),
                (vec![magnitude; width], vec![-magnitude; width]),
                (sample_vector(), vec![0.0; width]),
            ] {
                let mut row = QuantizedVector::<u8>::encode_row(&right);
                let (mut difference, query) = (QuantizedVector(&row).to_vec(), QuantizedQuery::new(&left));
                add_scaled(&mut difference, -1.0, &right);
                let Quantization { scale, error_norm } = Quantization::quantize_vector(&right, &mut row);
                assert!(
                    (compute_norm(&difference) - error_norm).abs() <= 1e-6 * compute_norm(&right)
                        && error_norm <= 0.01 * compute_norm(&right)
                );
                let error_bound = compute_norm(&left) * (error_norm + 1e-5 * compute_norm(&right))
                    + query.quantization.error_norm * (compute_norm(&right) + error_norm);
                assert_eq!(query.dot_rows([&vec![0; width], &row, &row, &row])[1..], [query.dot_rows([&row])[0]; 3]);
                assert!(
                    (scale * query.dot_rows([&row[..width]])[0] - dot(&left, &right)).abs() <= error_bound,
                    "{width}"
                );
            }
        }
    }
}
