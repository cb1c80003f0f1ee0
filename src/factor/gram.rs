//! The Gram matrix `VᵀV`, through which unrated cells enter each row's normal equations.

use faer::{Mat, Side};
use rayon::prelude::*;

use super::Diverged;
use crate::math::{Matrix, as_faer_matrix, multiply_matrices};

/// Stored in `f64`, so that rounding errors do not accumulate over many incremental updates.
#[derive(Clone)]
pub struct GramMatrix {
    pub values: Vec<f64>,
}

impl GramMatrix {
    pub fn from_matrix(matrix: &Matrix) -> Self {
        const BLOCK_ROWS: usize = 256;
        let width = matrix.width();
        // Summing fixed-size chunks in order gives a bit-identical result at any thread count.
        let partial_sums = matrix.values().par_chunks(32 * BLOCK_ROWS * width).map(|chunk| {
            let (mut sum, mut product) = (vec![0.0; width * width], vec![0.0; width * width]);
            for block in chunk.chunks(BLOCK_ROWS * width).map(|block| as_faer_matrix(block, width)) {
                multiply_matrices(&mut product, block.transpose(), block);
                sum.iter_mut().zip(&product).for_each(|(sum, &value)| *sum += f64::from(value));
            }
            Self { values: sum }
        });
        let mut gram = Self { values: vec![0.0; width * width] };
        partial_sums.collect::<Vec<_>>().iter().for_each(|chunk| gram.add_scaled(1.0, chunk));
        gram
    }

    /// Updates the matrix after some factor rows change from `old_rows` to `new_rows`.
    pub fn replace_rows(&mut self, old_rows: &Matrix, new_rows: &Matrix) {
        self.add_scaled(-1.0, &Self::from_matrix(old_rows));
        self.add_scaled(1.0, &Self::from_matrix(new_rows));
    }

    fn add_scaled(&mut self, sign: f64, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, value)| *sum += sign * value);
    }

    /// Returns `T = Q scale(D)`, where `Q D Qᵀ` is the eigendecomposition of the first `dims` rows and columns. The
    /// padding of `T` is zero.
    pub fn compute_scaled_eigenbasis(&self, dims: usize, scale: impl Fn(f64) -> f64) -> Result<Mat<f32>, Diverged> {
        if !self.values.iter().all(|value| value.is_finite()) {
            return Err(Diverged);
        }
        let width = self.values.len().isqrt();
        let gram = as_faer_matrix(&self.values, width).submatrix(0, 0, dims, dims);
        let eigen = gram.self_adjoint_eigen(Side::Lower).map_err(|_| Diverged)?;
        // Rounding errors can make an eigenvalue slightly negative.
        let scales: Vec<f64> = eigen.S().column_vector().iter().map(|value| scale(value.max(0.0))).collect();
        let entry = |row, column: usize| (eigen.U()[(row, column)] * scales[column]) as f32;
        Ok(Mat::from_fn(width, width, |row, column| if row.max(column) < dims { entry(row, column) } else { 0.0 }))
    }
}
