//! Symmetric linear quantization with one scale for each vector. Each value is within half a scale of the original. The
//! error norm is typically under 1% of the vector's norm in 8 bits, and under 0.004% in 16 bits.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use rayon::prelude::*;

use super::{AlignedBuffer, DotAccumulator, Matrix, with_simd};

/// A signed integer of 8 or 16 bits. Model tables store signed 8-bit values as `u8`.
pub trait QuantizedValue: Pod + Send + Sync {
    const MAX_MAGNITUDE: f32;

    fn from_i32(value: i32) -> Self;
    fn to_f32(self) -> f32;
}

impl QuantizedValue for u8 {
    const MAX_MAGNITUDE: f32 = i8::MAX as f32;

    #[inline(always)]
    fn from_i32(value: i32) -> Self {
        value as u8
    }

    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::from(self as i8)
    }
}

impl QuantizedValue for i16 {
    const MAX_MAGNITUDE: f32 = i16::MAX as f32;

    #[inline(always)]
    fn from_i32(value: i32) -> Self {
        value as i16
    }

    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::from(self)
    }
}

/// The scale and the error of one quantized vector.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Quantization {
    /// The vector is approximately `scale` times the integers. It is finite only if the vector was.
    pub scale: f32,
    /// The norm of the difference between the original and the dequantized vector.
    pub error_norm: f32,
}

impl Quantization {
    /// Quantizes the padded `vector` into `quantized`, using the full range of `Q`.
    #[inline(always)]
    pub fn quantize_vector<Q: QuantizedValue>(vector: &[f32], quantized: &mut [Q]) -> Self {
        Self::quantize_with_max(Q::MAX_MAGNITUDE, vector, quantized)
    }

    #[inline(always)]
    pub(super) fn quantize_with_max<Q: QuantizedValue>(
        max_magnitude: f32,
        vector: &[f32],
        quantized: &mut [Q],
    ) -> Self {
        // Adding 1.5 * 2^23 to a small float leaves the nearest integer in the low mantissa bits.
        const ROUND_BIAS: f32 = (3 << 22) as f32;
        let max_abs = f32::from_bits(vector.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0));
        let scale = if max_abs / max_magnitude < f32::MIN_POSITIVE { 0.0 } else { max_abs / max_magnitude };
        let (inverse_scale, mut squared_errors) = (if scale == 0.0 { 0.0 } else { scale.recip() }, [0.0f32; 16]);
        for (values, quantized) in vector.as_chunks::<16>().0.iter().zip(quantized.as_chunks_mut::<16>().0) {
            for (lane, value) in values.iter().enumerate() {
                let shifted = value * inverse_scale + ROUND_BIAS;
                squared_errors[lane] += (value - scale * (shifted - ROUND_BIAS)).powi(2);
                quantized[lane] = Q::from_i32(shifted.to_bits().wrapping_sub(ROUND_BIAS.to_bits()) as i32);
            }
        }
        Self { scale, error_norm: squared_errors.iter().sum::<f32>().sqrt() }
    }
}

/// `sum += factor * quantized`.
#[inline(always)]
pub fn add_scaled_quantized<Q: QuantizedValue>(sum: &mut [f32], factor: f32, quantized: &[Q]) {
    for (sum, quantized) in sum.as_chunks_mut::<16>().0.iter_mut().zip(quantized.as_chunks::<16>().0) {
        let (mut sum_lanes, quantized) = (*sum, *quantized);
        for lane in 0..16 {
            sum_lanes[lane] += factor * quantized[lane].to_f32();
        }
        *sum = sum_lanes;
    }
}

/// A padded vector as a model table stores it: the quantized values, then the `f32` scale. An empty slice is a missing
/// vector.
#[derive(Clone, Copy)]
pub struct QuantizedVector<'a, Q = u8>(pub &'a [Q]);

impl<'a, Q: QuantizedValue> QuantizedVector<'a, Q> {
    const SCALE_LEN: usize = size_of::<f32>() / size_of::<Q>();

    pub fn compute_row_len(width: usize) -> usize {
        width + Self::SCALE_LEN
    }

    #[inline(always)]
    pub fn encode_into(vector: &[f32], row: &mut [Q]) {
        let (quantized, scale) = row.split_at_mut(vector.len());
        cast_slice_mut(scale).copy_from_slice(&Quantization::quantize_vector(vector, quantized).scale.to_le_bytes());
    }

    pub fn encode_row(vector: &[f32]) -> Vec<Q> {
        let mut row = vec![Q::zeroed(); Self::compute_row_len(vector.len())];
        Self::encode_into(vector, &mut row);
        row
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn is_finite(self) -> bool {
        self.split_scale().1.is_finite()
    }

    #[inline(always)]
    fn split_scale(self) -> (&'a [Q], f32) {
        let Some(width) = self.0.len().checked_sub(Self::SCALE_LEN) else { return (&[], 0.0) };
        (&self.0[..width], pod_read_unaligned(cast_slice(&self.0[width..][..Self::SCALE_LEN])))
    }

    /// `sum += factor * self`.
    #[inline(always)]
    pub fn add_to(self, sum: &mut [f32], factor: f32) {
        let (quantized, scale) = self.split_scale();
        add_scaled_quantized(sum, factor * scale, quantized);
    }

    /// Adds the dot product with `vector` to `accumulator`.
    #[inline(always)]
    pub fn accumulate_dot(self, vector: &[f32], accumulator: &mut DotAccumulator) {
        let (quantized, scale) = self.split_scale();
        for (vector, quantized) in vector.as_chunks::<16>().0.iter().zip(quantized.as_chunks::<16>().0) {
            let mut dequantized = [0.0; 16];
            for lane in 0..16 {
                dequantized[lane] = scale * quantized[lane].to_f32();
            }
            accumulator.add_products(vector, &dequantized);
        }
    }

    #[inline(always)]
    pub fn dot(self, vector: &[f32]) -> f32 {
        let mut accumulator = DotAccumulator::default();
        self.accumulate_dot(vector, &mut accumulator);
        accumulator.into_sum()
    }

    #[inline(always)]
    pub fn to_vec(self) -> Vec<f32> {
        let mut vector = vec![0.0; self.split_scale().0.len()];
        self.add_to(&mut vector, 1.0);
        vector
    }
}

impl QuantizedVector<'_> {
    /// Adds the vector, rescaled to `target_norm`, to `sum`. Returns false, and adds nothing, for a zero vector.
    #[inline(always)]
    pub fn add_with_norm(self, sum: &mut [f32], target_norm: f32) -> bool {
        let bytes = self.split_scale().0;
        let squared_norm = bytes.iter().map(|&byte| i32::from(byte as i8).pow(2)).fold(0, i32::wrapping_add);
        if squared_norm > 0 {
            add_scaled_quantized(sum, target_norm / (squared_norm as f32).sqrt(), bytes);
        }
        squared_norm > 0
    }
}

/// Rows of 16-bit quantized vectors.
pub struct QuantizedMatrix {
    pub buffer: AlignedBuffer,
    pub row_bytes: usize,
}

impl QuantizedMatrix {
    /// Calls `fill` with the index of each row and a zeroed `f32` row, in parallel, and quantizes the result.
    pub fn from_fn(row_count: usize, width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        const BLOCK_ROWS: usize = 64;
        let row_len = QuantizedVector::<i16>::compute_row_len(width);
        let row_bytes = row_len * size_of::<i16>();
        let mut buffer = AlignedBuffer::zeroed(row_count * row_bytes);
        cast_slice_mut(buffer.as_mut()).par_chunks_mut(BLOCK_ROWS * row_len).enumerate().for_each(
            |(block, rows): (_, &mut [i16])| {
                let mut vector = vec![0.0; width];
                with_simd(
                    #[inline(always)]
                    || {
                        for (index, row) in (block * BLOCK_ROWS..).zip(rows.chunks_exact_mut(row_len)) {
                            vector.fill(0.0);
                            fill(index, &mut vector);
                            QuantizedVector::encode_into(&vector, row);
                        }
                    },
                );
            },
        );
        Self { buffer, row_bytes }
    }

    pub fn from_matrix(matrix: &Matrix) -> Self {
        Self::from_fn(matrix.row_count(), matrix.width(), |index, row| row.copy_from_slice(matrix.row(index)))
    }

    pub fn values(&self) -> &[i16] {
        cast_slice(self.buffer.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::math::{add_scaled, compute_norm, create_rng, dot};

    #[test]
    fn i16_quantization_is_accurate_at_any_magnitude_and_preserves_non_finite() {
        let mut rng = create_rng(1, 0);
        for magnitude in [0.0, 1e-12, 1.0, 1e9] {
            let vector = Vec::from_iter((0..64).map(|_| magnitude * rng.random_range(-1.0..1.0f32)));
            let row = QuantizedVector::<i16>::encode_row(&vector);
            let mut difference = QuantizedVector(&row).to_vec();
            assert_eq!(QuantizedVector(&row).dot(&vector), dot(&vector, &difference));
            add_scaled(&mut difference, -1.0, &vector);
            assert!(
                QuantizedVector(&row).is_finite() && compute_norm(&difference) <= 4e-5 * compute_norm(&vector),
                "{magnitude}"
            );
        }
        for non_finite in [f32::NAN, f32::NEG_INFINITY] {
            assert!(
                !QuantizedVector(&QuantizedVector::<i16>::encode_row(&[[1.0; 8], [non_finite; 8]].concat()))
                    .is_finite()
            );
        }
    }
}
