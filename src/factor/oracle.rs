//! A dense `f64` reference implementation of equations 11 and 12, against which tests check the solver.

use faer::{Mat, linalg::solvers::Solve};

use super::{Confidence, RatedCell};

/// The least-squares problem of one row.
pub struct DenseRow<'a> {
    pub ratings: &'a [RatedCell],
    pub prior: &'a [f32],
    /// Every factor row of the other side.
    pub fixed_factors: &'a [&'a [f32]],
    pub lambda: f32,
    pub confidence: Confidence,
}

impl DenseRow<'_> {
    /// Yields `c`, `r` and `v` of each cell.
    fn iter_cells(&self) -> impl Iterator<Item = (f64, f64, &[f32])> {
        (0..).zip(self.fixed_factors).map(|(other, &row)| {
            match self.ratings.iter().find(|rated| rated.column == other) {
                Some(rated) => (self.confidence.rated.into(), rated.target.into(), row),
                None => (self.confidence.unrated.into(), 0.0, row),
            }
        })
    }

    pub fn solve_row(&self) -> Vec<f64> {
        let (width, lambda) = (self.prior.len(), f64::from(self.lambda));
        let mut system = Mat::from_fn(width, width, |row, column| if row == column { lambda } else { 0.0 });
        let mut rhs = Mat::from_fn(width, 1, |row, _| lambda * f64::from(self.prior[row]));
        for (c, r, v) in self.iter_cells() {
            for row in 0..width {
                rhs[(row, 0)] += c * r * f64::from(v[row]);
                (0..width).for_each(|column| system[(row, column)] += c * f64::from(v[row]) * f64::from(v[column]));
            }
        }
        system.partial_piv_lu().solve(rhs).col(0).iter().copied().collect()
    }

    /// Evaluates the right-hand side of equation 12 or 13 at `row`.
    pub fn apply_update_rule(&self, row: &[f32]) -> Vec<f64> {
        let gradient =
            |k: usize| self.iter_cells().map(|(c, r, v)| c * (r - dot_f64(row, v)) * f64::from(v[k])).sum::<f64>();
        (0..row.len()).map(|k| gradient(k) / f64::from(self.lambda) + f64::from(self.prior[k])).collect()
    }

    /// Returns the row's terms of equation 11: the prior term, then the sum of the cell terms.
    pub fn compute_objective(&self, row: &[f32]) -> [f64; 2] {
        let prior_distance: f64 =
            row.iter().zip(self.prior).map(|(value, prior)| f64::from(value - prior).powi(2)).sum();
        let weighted_error: f64 = self.iter_cells().map(|(c, r, v)| c * (r - dot_f64(row, v)).powi(2)).sum();
        [-f64::from(self.lambda) / 2.0 * prior_distance, -weighted_error / 2.0]
    }
}

fn dot_f64(left: &[f32], right: &[f32]) -> f64 {
    left.iter().zip(right).map(|(&left, &right)| f64::from(left) * f64::from(right)).sum()
}
