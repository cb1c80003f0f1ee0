//! Alternating least squares (ALS): maximises equation 11 by solving all users, then all items, repeatedly.

use rand::RngExt;

use super::{Confidence, Diverged, GramMatrix, RatedCell, RowProblem};
use crate::{
    id::UserItemPair,
    math::{Matrix, RaggedArray, create_rng},
};

/// The inputs for the user side or the item side.
#[derive(Clone, Copy)]
pub struct AlsSide<'a> {
    pub ratings: &'a RaggedArray<RatedCell>,
    /// θ of equation 7 or 8.
    pub priors: &'a Matrix,
    pub lambda: f32,
}

/// The state of an ALS fit.
pub struct AlsSolver<'a> {
    sides: UserItemPair<AlsSide<'a>>,
    confidence: Confidence,
    dims: usize,
    scratch: Matrix,
    pub factors: UserItemPair<Matrix>,
}

impl<'a> AlsSolver<'a> {
    /// Initialises rated items to their priors plus noise in ±0.01, because all zeros is a stationary point.
    pub fn new(sides: UserItemPair<AlsSide<'a>>, confidence: Confidence, dims: usize, seed: u64) -> Self {
        let UserItemPair { users, items } = sides;
        let width = items.priors.width();
        let initial_items = Matrix::from_fn(items.priors.row_count(), width, |item, row| {
            row.copy_from_slice(items.priors.row(item));
            if !items.ratings.get(item).is_empty() {
                let mut rng = create_rng(seed, (3 << 32) + item as u64);
                row[..dims].iter_mut().for_each(|value| *value += 0.02 * (rng.random::<f32>() - 0.5));
            }
        });
        let scratch = Matrix::zeros(users.priors.row_count().max(initial_items.row_count()), width);
        Self {
            sides,
            confidence,
            dims,
            scratch,
            factors: UserItemPair { users: Matrix::zeros(users.priors.row_count(), width), items: initial_items },
        }
    }

    /// Solves the users, then the items. Each step is an exact maximum given the other side, so the objective never
    /// decreases.
    pub fn run_sweep(&mut self) -> Result<(), Diverged> {
        let Self { sides, confidence, dims, ref mut scratch, factors: UserItemPair { ref mut users, ref mut items } } =
            *self;
        let mut solve_side = |AlsSide { ratings, priors, lambda }, solved: &mut Matrix, fixed_factors: &Matrix| {
            RowProblem {
                dims,
                lambda,
                confidence,
                ratings,
                priors,
                fixed_factors,
                gram: &GramMatrix::from_matrix(fixed_factors),
            }
            .solve_into(solved, scratch)
        };
        solve_side(sides.users, users, items)?;
        solve_side(sides.items, items, users)
    }
}

#[cfg(test)]
mod tests;
