//! Row-major `f32` matrices whose rows start on cache lines.

use std::alloc::{Layout, handle_alloc_error};

use faer::{Accum, MatMut, MatRef, Par};
use memmap2::MmapMut;
use rayon::prelude::*;

use super::AlignedVectors;

/// Rounds `dims` up to whole cache lines (16 floats), so that no SIMD loop has a remainder. Padding values are zero.
pub fn pad_width(dims: usize) -> usize {
    dims.next_multiple_of(16)
}

/// Zeroed memory aligned to a cache line.
pub enum AlignedBuffer {
    /// A heap allocation and its length in bytes. For a small buffer, the TLB shootdown of `munmap` would dominate.
    Heap(AlignedVectors, usize),
    /// An anonymous mapping, which returns to the operating system when dropped.
    Mapped(MmapMut),
}

impl AlignedBuffer {
    const HUGE_PAGE_BYTES: usize = 2 << 20;

    pub fn zeroed(byte_count: usize) -> Self {
        if byte_count < Self::HUGE_PAGE_BYTES {
            return Self::Heap(AlignedVectors::zeros(pad_width(byte_count.div_ceil(size_of::<f32>()))), byte_count);
        }
        let map = MmapMut::map_anon(byte_count).unwrap_or_else(|_| handle_alloc_error(Layout::new::<u8>()));
        // Rows are accessed randomly, so huge pages avoid a TLB miss on most reads. Failure only costs speed.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Self::Mapped(map)
    }
}

impl AsRef<[u8]> for AlignedBuffer {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Heap(lines, byte_count) => &lines.as_ref()[..*byte_count],
            Self::Mapped(map) => map,
        }
    }
}

impl AsMut<[u8]> for AlignedBuffer {
    #[inline]
    fn as_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(lines, byte_count) => &mut lines.as_mut()[..*byte_count],
            Self::Mapped(map) => map,
        }
    }
}

pub struct Matrix {
    buffer: AlignedBuffer,
    row_count: usize,
    width: usize,
}

impl Matrix {
    pub fn zeros(row_count: usize, width: usize) -> Self {
        Self { buffer: AlignedBuffer::zeroed(row_count * width * size_of::<f32>()), row_count, width }
    }

    /// Calls `fill` with the index of each row and the zeroed row, in parallel.
    pub fn from_fn(row_count: usize, width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        let mut matrix = Self::zeros(row_count, width);
        let indexed_rows = matrix.values_mut().par_chunks_mut(width).enumerate().with_min_len(64);
        indexed_rows.for_each(|(index, row)| fill(index, row));
        matrix
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub fn values(&self) -> &[f32] {
        bytemuck::cast_slice(self.buffer.as_ref())
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(self.buffer.as_mut())
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[f32] {
        &self.values()[index * self.width..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, index: usize) -> &mut [f32] {
        let width = self.width;
        &mut self.values_mut()[index * width..][..width]
    }

    /// Writes `self * right` to the first rows of `product`, in parallel.
    pub fn multiply_into(&self, right: MatRef<'_, f32>, product: &mut Self) {
        const BLOCK_ROWS: usize = 512;
        let blocks = self.values().par_chunks(BLOCK_ROWS * self.width);
        (product.values_mut()[..self.row_count * right.ncols()].par_chunks_mut(BLOCK_ROWS * right.ncols()).zip(blocks))
            .for_each(|(output, block)| multiply_matrices(output, as_faer_matrix(block, self.width), right));
    }

    pub fn into_buffer(self) -> AlignedBuffer {
        self.buffer
    }
}

impl Clone for Matrix {
    fn clone(&self) -> Self {
        Self::from_fn(self.row_count, self.width, |index, row| row.copy_from_slice(self.row(index)))
    }
}

pub fn as_faer_matrix<T>(values: &[T], width: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(values, values.len() / width, width)
}

pub fn as_faer_matrix_mut<T>(values: &mut [T], width: usize) -> MatMut<'_, T> {
    MatMut::from_row_major_slice_mut(values, values.len() / width, width)
}

/// Writes `left * right` to `output` in row-major order, on the calling thread.
pub fn multiply_matrices(output: &mut [f32], left: MatRef<'_, f32>, right: MatRef<'_, f32>) {
    let output = as_faer_matrix_mut(output, right.ncols());
    faer::linalg::matmul::matmul(output, Accum::Replace, left, right, 1.0, Par::Seq);
}
