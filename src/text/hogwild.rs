//! Matrices that training threads update without locks (Hogwild: Niu, Recht, Ré and Wright, 2011).
//!
//! Every Huffman path starts at the same few nodes, so sharing their rows causes cache-line contention. Each thread
//! therefore updates a local copy of the most frequently used rows, and merges it periodically.

use std::{cell::Cell, hint::select_unpredictable, marker::PhantomData};

use bytemuck::Pod;

use super::softmax::WeightMatrix;
use crate::math::Matrix;

/// A mutably borrowed matrix that several threads write without synchronization.
pub struct SharedMatrix<'a> {
    start: *mut f32,
    len: usize,
    width: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: this is a data race, and so undefined behaviour by Rust's rules. The sound alternatives are slow:
// atomics have no SIMD form, and vector moves in `asm!` cost 10% of the training throughput. In practice a
// race loses or tears an update and affects no other memory: every bit pattern is a float, no value is used as an
// index, and no `&f32` or `&mut f32` to the matrix exists during the borrow. On one thread there is no race.
unsafe impl Sync for SharedMatrix<'_> {}

impl<'a> SharedMatrix<'a> {
    pub fn new(matrix: &'a mut Matrix) -> Self {
        let (width, values) = (matrix.width(), matrix.values_mut());
        Self { start: values.as_mut_ptr(), len: values.len(), width, borrow: PhantomData }
    }

    /// The whole matrix, as floats or SIMD vectors of floats.
    #[inline(always)]
    pub fn as_cells<V: Pod>(&self) -> &[Cell<V>] {
        assert!(self.start.cast::<V>().is_aligned());
        // SAFETY: the memory is aligned, in bounds and borrowed for `'a`, and `V` accepts any bits.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len * size_of::<f32>() / size_of::<V>()) }
    }
}

/// One thread's copy of the first rows of a shared matrix.
pub struct ThreadLocalRows<'a> {
    shared: &'a SharedMatrix<'a>,
    current: Matrix,
    /// The rows as they were after the last merge.
    last_merged: Matrix,
}

impl<'a> ThreadLocalRows<'a> {
    pub fn new(shared: &'a SharedMatrix<'a>, row_count: usize) -> Self {
        let row_count = row_count.min(shared.len / shared.width);
        let (current, merged) = (Matrix::zeros(row_count, shared.width), Matrix::zeros(row_count, shared.width));
        let mut local = Self { shared, current, last_merged: merged };
        local.merge_updates(|_| 0.0);
        local
    }

    /// Adds this thread's updates, times `weight_of(row)`, to the shared rows, and reloads the local copy from them.
    #[inline(always)]
    pub fn merge_updates(&mut self, weight_of: impl Fn(usize) -> f32) {
        let shared = self.shared.as_cells::<[f32; 16]>().chunks_exact(self.shared.width / 16);
        for (index, shared) in shared.take(self.current.row_count()).enumerate() {
            let (current, merged) = (self.current.row_mut(index), self.last_merged.row_mut(index));
            let weight = weight_of(index);
            for (cell, (current, merged)) in
                shared.iter().zip(current.as_chunks_mut().0.iter_mut().zip(merged.as_chunks_mut().0))
            {
                let mut cache_line = cell.get();
                (0..16).for_each(|lane| cache_line[lane] += weight * (current[lane] - merged[lane]));
                cell.set(cache_line);
                (*current, *merged) = (cache_line, cache_line);
            }
        }
    }

    #[inline(always)]
    pub fn as_weights<V: Pod>(&mut self) -> TrainableWeights<'_, V> {
        let local = Cell::from_mut(bytemuck::cast_slice_mut(self.current.values_mut())).as_slice_of_cells();
        TrainableWeights { local, shared: self.shared.as_cells() }
    }
}

/// A trainable matrix whose first rows are thread-local, and whose other rows are shared.
pub struct TrainableWeights<'a, V> {
    local: &'a [Cell<V>],
    shared: &'a [Cell<V>],
}

impl<V: Copy> WeightMatrix<V> for TrainableWeights<'_, V> {
    type Element = Cell<V>;

    #[inline(always)]
    fn get_row(&self, index: u32, len: usize) -> &[Cell<V>] {
        let (start, end) = (index as usize * len, index as usize * len + len);
        &select_unpredictable(end <= self.local.len(), self.local, self.shared)[start..end]
    }

    #[inline(always)]
    fn get_row_address(&self, index: u32, len: usize) -> *const Cell<V> {
        let start = index as usize * len;
        select_unpredictable(start < self.local.len(), self.local.as_ptr(), self.shared.as_ptr()).wrapping_add(start)
    }
}
