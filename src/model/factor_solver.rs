//! Solves equations 7, 8 and 11 from a model's tables, with ratings as targets and text vectors as priors.

use foldhash::HashMap;

use super::{method::Method, trained::Model};
use crate::{
    Progress, Result,
    error::check_not_stopped,
    factor::{AlsSide, AlsSolver, Diverged, GramMatrix, RatedCell, RowProblem, compute_truncated_svd},
    id::{Id, ItemId, UserId, UserItemPair},
    interactions::{Interaction, RowSelection},
    math::{Matrix, QuantizedVector, RaggedArray},
    rank::{
        signals::ITEM_THETA,
        tables::{DESCRIPTION_VECTORS, Side},
    },
    table::RowSet,
};

/// The norm that a prior of the blend approaches as its number of texts grows.
const MAX_PRIOR_NORMS: UserItemPair<f32> = UserItemPair { users: 0.1, items: 0.2 };
/// A prior that is based on this many texts is shrunk to half of its maximum norm.
const PRIOR_SHRINKAGE: f32 = 10.0;

/// Computes user and item factors. It only reads the model; the caller stores the results.
#[derive(Clone, Copy)]
pub struct FactorSolver<'a> {
    model: &'a Model,
}

impl<'a> FactorSolver<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model }
    }

    /// Factorizes the whole rating matrix, by `sweeps` sweeps of ALS or by a truncated SVD.
    pub fn factorize_all(
        self,
        rows: &RowSelection,
        sweeps: usize,
        progress: &dyn Progress,
    ) -> Result<UserItemPair<Matrix>> {
        let meta = &self.model.meta;
        let (dims, seed, als) = (self.model.dims(), meta.settings.seed, meta.als);
        let (users, items) = rayon::join(|| self.collect_ratings(&rows.users), || self.collect_ratings(&rows.items));
        let ratings = UserItemPair { users, items };
        if meta.method == Method::Svd {
            return Ok(compute_truncated_svd(&ratings, dims, seed)?);
        }
        let priors = self.compute_priors(rows);
        let sides = UserItemPair {
            users: AlsSide { ratings: &ratings.users, priors: &priors.users, lambda: als.lambda.users },
            items: AlsSide { ratings: &ratings.items, priors: &priors.items, lambda: als.lambda.items },
        };
        let mut solver = AlsSolver::new(sides, als.confidence, dims, seed);
        for _ in 0..sweeps {
            check_not_stopped(progress)?;
            solver.run_sweep()?;
            progress.advance(1);
        }
        Ok(solver.factors)
    }

    /// Solves each of `rows` over its whole history, with the other side's stored factors fixed.
    pub fn solve_rows<S: Side>(self, rows: &RowSet<S>, priors: &Matrix) -> Result<Matrix, Diverged> {
        self.solve_ratings::<S>(self.collect_ratings(rows), priors)
    }

    /// Returns one row: the factors of a user with this history and no text.
    pub fn fold_in_user(self, history: &[Interaction<ItemId>]) -> Result<Matrix, Diverged> {
        let ratings = [self.iter_targets(history, |_| 1.0)].into_iter().collect();
        self.solve_ratings::<UserId>(ratings, &Matrix::zeros(1, self.model.width()))
    }

    /// Returns `rows` of the sparse rating matrix, or of its transpose for items.
    pub fn collect_ratings<S: Side>(self, rows: &RowSet<S>) -> RaggedArray<RatedCell> {
        let (histories, spam_discount) = (self.model.tables().view(&S::HISTORIES), &self.model.spam_discount());
        let get_weight = |row_id: S, counterpart| {
            let (user, item) = row_id.pair_with(counterpart);
            spam_discount.get_review_weight(user, item)
        };
        rows.map_to_lists(|_, row_id| {
            self.iter_targets(histories.row(row_id), |counterpart| get_weight(row_id, counterpart)).collect()
        })
    }

    /// Returns θ of equations 7 and 8. The paper's model uses the unweighted mean of the paragraph vectors. The blend
    /// whitens the mean, and shrinks it when it is based on few texts.
    pub fn compute_priors(self, RowSelection { users, items }: &RowSelection) -> UserItemPair<Matrix> {
        let (meta, tables, width) = (&self.model.meta, self.model.tables(), self.model.width());
        let strength = meta.als.prior_strength;
        if strength == 0.0 || meta.trained_words == 0 {
            return UserItemPair { users: Matrix::zeros(users.len(), width), items: Matrix::zeros(items.len(), width) };
        }
        let (histories, text_vectors) = (self.model.histories(), self.model.text_vectors());
        if meta.method == Method::Paper {
            return UserItemPair {
                users: users.map_to_matrix(width, |user, prior| {
                    write_scaled_mean(
                        text_vectors.iter_review_vectors(histories.get_user_history(user)),
                        strength,
                        prior,
                    );
                }),
                items: items.map_to_matrix(width, |item, prior| {
                    write_scaled_mean(text_vectors.iter_item_vectors(item, &histories), strength, prior);
                }),
            };
        }
        let (descriptions, thetas) = (tables.view(&DESCRIPTION_VECTORS), tables.view(&ITEM_THETA.table));
        let shrink_strength = |text_count: usize| strength * text_count as f32 / (text_count as f32 + PRIOR_SHRINKAGE);
        UserItemPair {
            users: users.map_to_matrix(width, |user, prior| {
                let history = histories.get_user_history(user);
                let text_count = text_vectors.iter_review_vectors(history).count();
                text_vectors.compute_theta(text_vectors.iter_review_vectors(history), prior);
                prior.iter_mut().for_each(|value| *value *= MAX_PRIOR_NORMS.users * shrink_strength(text_count));
            }),
            items: items.map_to_matrix(width, |item, prior| {
                let text_count = text_vectors.iter_review_vectors(histories.get_item_history(item)).count()
                    + usize::from(!descriptions.row(item).is_empty());
                thetas.vector(item).add_to(prior, MAX_PRIOR_NORMS.items * shrink_strength(text_count));
            }),
        }
    }

    /// Returns the stored factors of `rows`, dequantized.
    pub fn read_factors<S: Side>(self, rows: &RowSet<S>) -> Matrix {
        let stored = self.model.tables().view(&S::FACTORS);
        rows.map_to_matrix(self.model.width(), |row_id, factors| stored.vector(row_id).add_to(factors, 1.0))
    }

    pub fn read_gram<S: Side>(self) -> GramMatrix {
        GramMatrix { values: self.model.tables().view(&S::GRAM).base_values().to_vec() }
    }

    /// Yields the regression target of each interaction. A tuned model uses the preference times `get_weight`, and any
    /// other the raw rating. Guests have no factors, so their interactions are skipped.
    fn iter_targets<C: Side>(
        self,
        history: &[Interaction<C>],
        get_weight: impl Fn(C) -> f32,
    ) -> impl Iterator<Item = RatedCell> {
        let meta = &self.model.meta;
        let (is_tuned, feedback_weights) = (meta.method.is_tuned(), meta.ranking.feedback_weights());
        let max_rating = meta.ranking.scale.max() as f32;
        history.iter().filter(|interaction| interaction.counterpart_id().has_rows()).map(move |interaction| {
            let counterpart = interaction.counterpart_id();
            let target = if is_tuned {
                get_weight(counterpart) * feedback_weights.compute_preference(interaction)
            } else {
                interaction.rating().unwrap_or_else(|| max_rating * feedback_weights.compute_preference(interaction))
            };
            RatedCell { column: counterpart.number(), target }
        })
    }

    /// Renumbers the columns of `ratings` densely, so that only the factors that they refer to are read.
    fn solve_ratings<S: Side>(self, mut ratings: RaggedArray<RatedCell>, priors: &Matrix) -> Result<Matrix, Diverged> {
        let (mut counterparts, mut dense_columns) = (Vec::new(), HashMap::default());
        for cell in &mut ratings.values {
            cell.column = *dense_columns.entry(cell.column).or_insert_with(|| {
                counterparts.push(S::Counterpart::new(cell.column));
                counterparts.len() as u32 - 1
            });
        }
        let (als, stored) = (self.model.meta.als, self.model.tables().view(&S::Counterpart::FACTORS));
        let fixed_factors = Matrix::from_fn(counterparts.len(), self.model.width(), |index, row| {
            stored.vector(counterparts[index]).add_to(row, 1.0);
        });
        let problem = RowProblem {
            dims: self.model.dims(),
            lambda: S::select_from(als.lambda),
            confidence: als.confidence,
            ratings: &ratings,
            priors,
            fixed_factors: &fixed_factors,
            gram: &self.read_gram::<S::Counterpart>(),
        };
        problem.solve_rows()
    }
}

/// Writes `scale` times the mean of the non-empty `vectors`, ignoring their weights, to the zeroed `mean`.
fn write_scaled_mean<'v>(vectors: impl Iterator<Item = (f32, QuantizedVector<'v>)>, scale: f32, mean: &mut [f32]) {
    let mut count = 0;
    for (_, vector) in vectors.filter(|(_, vector)| !vector.is_empty()) {
        vector.add_to(mean, 1.0);
        count += 1;
    }
    mean.iter_mut().for_each(|value| *value *= scale / count.max(1) as f32);
}
