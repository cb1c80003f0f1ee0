use super::*;
use crate::{
    factor::{compute_truncated_svd, oracle::DenseRow},
    math::{dot, pad_width},
    testing::assert_close,
};

const DIMS: usize = 13;
const SIZES: [usize; 2] = [60, 40];
const CONFIDENCES: [(f32, f32); 4] = [(1.0, 1.0), (30.0, 1.0), (1.0, 0.0), (2.0, 0.01)];

struct TestProblem {
    ratings: [RaggedArray<RatedCell>; 2],
    priors: [Matrix; 2],
    confidence: Confidence,
}

impl TestProblem {
    /// Rows range from empty to full, so that both the Woodbury system and the normal equations are used.
    fn new((rated, unrated): (f32, f32)) -> Self {
        let (mut rng, mut cells) = (create_rng(5, 0), Vec::new());
        for (user, item) in (0..SIZES[0] as u32).flat_map(|user| (1..SIZES[1] as u32).map(move |item| (user, item))) {
            if rng.random_bool((f64::from(user) / SIZES[0] as f64).powi(2)) {
                cells.push(([user, item], rng.random_range(1..=5) as f32));
            }
        }
        let ratings = [0, 1].map(|side| {
            RaggedArray::from_pairs(
                SIZES[side],
                cells.iter().map(|&(ids, target)| (ids[side], RatedCell { column: ids[1 - side], target })),
            )
        });
        let priors = SIZES.map(|rows| {
            Matrix::from_fn(rows, pad_width(DIMS), |index, row| {
                let mut rng = create_rng(rows as u64, index as u64);
                row[..DIMS].fill_with(|| rng.random_range(-0.5..0.5));
            })
        });
        Self { ratings, priors, confidence: Confidence { rated, unrated } }
    }

    fn build_sides(&self) -> [AlsSide<'_>; 2] {
        [0, 1].map(|side| AlsSide {
            ratings: &self.ratings[side],
            priors: &self.priors[side],
            lambda: [4.0, 7.0][side],
        })
    }

    fn create_solver(&self) -> AlsSolver<'_> {
        let [users, items] = self.build_sides();
        AlsSolver::new(UserItemPair { users, items }, self.confidence, DIMS, 1)
    }

    fn for_each_row(
        &self,
        side: usize,
        factors: &Matrix,
        fixed_factors: &Matrix,
        mut visit: impl FnMut(DenseRow<'_>, &[f32]),
    ) {
        let (AlsSide { ratings, priors, lambda }, confidence) = (self.build_sides()[side], self.confidence);
        let fixed_factors: Vec<&[f32]> = (0..fixed_factors.row_count()).map(|row| fixed_factors.row(row)).collect();
        for row in 0..factors.row_count() {
            visit(
                DenseRow {
                    ratings: ratings.get(row),
                    prior: priors.row(row),
                    fixed_factors: &fixed_factors,
                    lambda,
                    confidence,
                },
                factors.row(row),
            );
        }
    }
}

#[test]
fn solved_rows_match_dense_oracle_and_equations_12_and_13() {
    for problem in CONFIDENCES.map(TestProblem::new) {
        let mut solver = problem.create_solver();
        let first_items = solver.factors.items.clone();
        solver.run_sweep().unwrap();
        let UserItemPair { users, items } = solver.factors;
        for (side, factors, fixed_factors) in [(0, &users, &first_items), (1, &items, &users)] {
            problem.for_each_row(side, factors, fixed_factors, |dense, row| {
                assert_close(row, &dense.solve_row(), 1e-3);
                // The update rule amplifies rounding errors in the row by the system matrix divided by λ.
                assert_close(row, &dense.apply_update_rule(row), 2e-2);
            });
        }
    }
}

#[test]
fn objective_increases_with_each_sweep() {
    for problem in CONFIDENCES.map(TestProblem::new) {
        let (mut solver, mut objectives) = (problem.create_solver(), Vec::new());
        for _ in 0..8 {
            solver.run_sweep().unwrap();
            let (factors, mut objective) = (&solver.factors, 0.0);
            problem.for_each_row(0, &factors.users, &factors.items, |dense, row| {
                objective += dense.compute_objective(row).iter().sum::<f64>()
            });
            problem.for_each_row(1, &factors.items, &factors.users, |dense, row| {
                objective += dense.compute_objective(row)[0]
            });
            objectives.push(objective);
        }
        assert!(objectives.array_windows().all(|[before, after]| after > before), "{objectives:?}");
    }
}

#[test]
fn truncated_svd_matches_dense_svd() {
    const RANK: usize = 5;
    let [users, items] = TestProblem::new((1.0, 1.0)).ratings;
    let ratings = UserItemPair { users, items };
    let cell = |user, item| {
        ratings.users.get(user).iter().find(|rated| rated.column as usize == item).map_or(0.0, |rated| rated.target)
    };
    let dense = faer::Mat::from_fn(SIZES[0], SIZES[1], |user, item| f64::from(cell(user, item))).thin_svd().unwrap();
    let factors = compute_truncated_svd(&ratings, RANK, 1).unwrap();
    let cells = || (0..SIZES[0]).flat_map(|user| (0..SIZES[1]).map(move |item| (user, item)));
    let actual: Vec<f32> = cells().map(|(user, item)| dot(factors.users.row(user), factors.items.row(item))).collect();
    let compute_expected =
        |(user, item)| (0..RANK).map(|k| dense.U()[(user, k)] * dense.S()[k] * dense.V()[(item, k)]).sum::<f64>();
    assert_close(&actual, &cells().map(compute_expected).collect::<Vec<_>>(), 1e-3);
}
