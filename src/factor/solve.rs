//! The exact solution of equation 12 for users, or 13 for items, with the other side fixed.
//!
//! With confidence `a` in rated cells and `b` in the rest, whose target is 0, row `u` satisfies
//!
//! ```text
//! (λI + b VᵀV + c Σ vⱼ vⱼᵀ) u = λθ + a Σ rⱼ vⱼ        c = a − b, j over the rated cells
//! ```
//!
//! All rows share `λI + b VᵀV`. In the basis `T` that turns it into `I`, with `W` the rated rows of `V T`,
//! `t = λ Tᵀθ` and `u = T x`, that is `(I + c WᵀW) x = t + a Wᵀr`. A row with fewer ratings than dimensions
//! solves the smaller system that the Woodbury identity gives: `x = t + Wᵀz`, `(I + c W Wᵀ) z = a r − c W t`.

use faer::{
    Accum, MatMut, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{cholesky::llt, matmul::matmul},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Diverged, GramMatrix, RatedCell};
use crate::math::{
    Matrix, RaggedArray, add_scaled, as_faer_matrix, as_faer_matrix_mut, dot, multiply_matrices, prefetch_row,
    with_simd,
};

/// The number of rows in one parallel task.
const BLOCK_ROWS: usize = 128;
/// The number of rated rows that `build_normal_system` gathers for one matrix product.
const GATHER_ROWS: usize = 256;

/// `c` of equation 11, with `rated >= unrated >= 0`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confidence {
    pub rated: f32,
    pub unrated: f32,
}

/// The least-squares problems of some rows of one side.
pub struct RowProblem<'a> {
    pub dims: usize,
    pub lambda: f32,
    pub confidence: Confidence,
    pub ratings: &'a RaggedArray<RatedCell>,
    /// θ of each row.
    pub priors: &'a Matrix,
    /// The factor rows of the other side that `ratings` refer to.
    pub fixed_factors: &'a Matrix,
    /// The Gram matrix of the whole other side, including rows that `ratings` does not refer to.
    pub gram: &'a GramMatrix,
}

impl RowProblem<'_> {
    pub fn solve_rows(&self) -> Result<Matrix, Diverged> {
        let [mut solved, mut scratch] =
            [self.priors, self.fixed_factors].map(|matrix| Matrix::zeros(matrix.row_count(), matrix.width()));
        self.solve_into(&mut solved, &mut scratch).map(|()| solved)
    }

    /// `scratch` needs at least as many rows as `fixed_factors`.
    pub fn solve_into(&self, solved: &mut Matrix, scratch: &mut Matrix) -> Result<(), Diverged> {
        let (width, lambda, unrated) = (self.priors.width(), self.lambda, self.confidence.unrated);
        let to_inverse_sqrt = |eigenvalue: f64| (f64::from(lambda) + f64::from(unrated) * eigenvalue).sqrt().recip();
        let basis = self.gram.compute_scaled_eigenbasis(self.dims, to_inverse_sqrt)?;
        self.fixed_factors.multiply_into(basis.as_ref(), scratch);
        let (transformed_factors, prior_basis) = (&*scratch, &basis * faer::Scale(lambda));

        let priors = self.priors.values().par_chunks(BLOCK_ROWS * width);
        solved.values_mut().par_chunks_mut(BLOCK_ROWS * width).zip(priors).enumerate().try_for_each_init(
            || (RowSolver::new(transformed_factors, self.confidence), vec![0.0; BLOCK_ROWS * width]),
            |(solver, rows), (block, (solved, priors))| {
                let rows = &mut rows[..priors.len()];
                if priors.iter().any(|&value| value != 0.0) {
                    multiply_matrices(rows, as_faer_matrix(priors, width), prior_basis.as_ref());
                } else {
                    rows.fill(0.0);
                }
                with_simd(
                    #[inline(always)]
                    || {
                        for (index, row) in (block * BLOCK_ROWS..).zip(rows.chunks_exact_mut(width)) {
                            // The rated rows are scattered in memory, so they are prefetched 3 rows ahead.
                            for rated in self.ratings.get(index + 3).iter().take(16) {
                                prefetch_row(transformed_factors.row(rated.column as usize).as_ptr(), width);
                            }
                            solver.solve_row(self.ratings.get(index), row)?;
                        }
                        Ok(())
                    },
                )?;
                multiply_matrices(solved, as_faer_matrix(rows, width), basis.transpose());
                if solved.iter().fold(true, |all_finite, value| all_finite & value.is_finite()) {
                    Ok(())
                } else {
                    Err(Diverged)
                }
            },
        )
    }
}

/// One thread's buffers. All vectors are in the basis `T`.
struct RowSolver<'a> {
    fixed_factors: &'a Matrix,
    /// `a`.
    rated_confidence: f32,
    /// `c = a − b`.
    confidence_gap: f32,
    gathered: Vec<f32>,
    system: Vec<f32>,
    weights: Vec<f32>,
    scratch: MemBuffer,
}

impl<'a> RowSolver<'a> {
    fn new(fixed_factors: &'a Matrix, confidence: Confidence) -> Self {
        let width = fixed_factors.width();
        Self {
            fixed_factors,
            rated_confidence: confidence.rated,
            confidence_gap: confidence.rated - confidence.unrated,
            gathered: Vec::new(),
            system: vec![0.0; width * width],
            weights: Vec::new(),
            scratch: MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f32>(width, Par::Seq, Default::default())),
        }
    }

    /// Overwrites `row`, which holds `t`, with `x`.
    #[inline(always)]
    fn solve_row(&mut self, ratings: &[RatedCell], row: &mut [f32]) -> Result<(), Diverged> {
        let (fixed_factors, rating_count) = (self.fixed_factors, ratings.len());
        let get_factor_row = |rated: &RatedCell| fixed_factors.row(rated.column as usize);
        self.weights.clear();
        self.weights.extend(ratings.iter().map(|rated| self.rated_confidence * rated.target));
        let (needs_solve, uses_woodbury) = (self.confidence_gap > 0.0 && rating_count > 0, rating_count < row.len());
        if needs_solve && uses_woodbury {
            for (weight, rated) in self.weights.iter_mut().zip(ratings) {
                *weight -= self.confidence_gap * dot(get_factor_row(rated), row);
            }
            self.build_woodbury_system(ratings);
            solve_in_place(&mut self.system, &mut self.weights, &mut self.scratch)?;
        }
        for (&weight, rated) in self.weights.iter().zip(ratings) {
            add_scaled(row, weight, get_factor_row(rated));
        }
        if needs_solve && !uses_woodbury {
            self.build_normal_system(ratings);
            solve_in_place(&mut self.system, row, &mut self.scratch)?;
        }
        Ok(())
    }

    /// Sets `system` to `c W Wᵀ`.
    #[inline(always)]
    fn build_woodbury_system(&mut self, ratings: &[RatedCell]) {
        const MIN_RATINGS_FOR_MATMUL: usize = 8;
        let rating_count = ratings.len();
        if rating_count >= MIN_RATINGS_FOR_MATMUL {
            self.gather_rows(ratings);
            let rated = as_faer_matrix(&self.gathered, self.fixed_factors.width());
            let system = as_faer_matrix_mut(&mut self.system[..rating_count * rating_count], rating_count);
            return matmul(system, Accum::Replace, rated, rated.transpose(), self.confidence_gap, Par::Seq);
        }
        for (column, left) in ratings.iter().enumerate() {
            for (row, right) in ratings.iter().enumerate().skip(column) {
                let product =
                    dot(self.fixed_factors.row(left.column as usize), self.fixed_factors.row(right.column as usize));
                self.system[column * rating_count + row] = self.confidence_gap * product;
            }
        }
    }

    /// Sets `system` to `c WᵀW`.
    fn build_normal_system(&mut self, ratings: &[RatedCell]) {
        let width = self.fixed_factors.width();
        self.system.fill(0.0);
        for chunk in ratings.chunks(GATHER_ROWS) {
            self.gather_rows(chunk);
            let rated = as_faer_matrix(&self.gathered, width);
            matmul(
                as_faer_matrix_mut(&mut self.system, width),
                Accum::Add,
                rated.transpose(),
                rated,
                self.confidence_gap,
                Par::Seq,
            );
        }
    }

    fn gather_rows(&mut self, ratings: &[RatedCell]) {
        self.gathered.clear();
        ratings.iter().for_each(|rated| self.gathered.extend_from_slice(self.fixed_factors.row(rated.column as usize)));
    }
}

/// Solves `(I + system) x = rhs` by Cholesky factorisation, reading the lower triangle in column-major order.
#[inline(always)]
fn solve_in_place(system: &mut [f32], rhs: &mut [f32], scratch: &mut MemBuffer) -> Result<(), Diverged> {
    let size = rhs.len();
    (0..size).for_each(|index| system[index * (size + 1)] += 1.0);
    if size == 1 {
        rhs[0] /= system[0];
        return Ok(());
    }
    let stack = MemStack::new(scratch);
    let mut system = MatMut::from_column_major_slice_mut(&mut system[..size * size], size, size);
    llt::factor::cholesky_in_place(system.as_mut(), Default::default(), Par::Seq, stack, Default::default())
        .map_err(|_| Diverged)?;
    llt::solve::solve_in_place(system.as_ref(), MatMut::from_column_major_slice_mut(rhs, size, 1), Par::Seq, stack);
    Ok(())
}
