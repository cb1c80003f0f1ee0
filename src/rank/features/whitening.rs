//! Partial PCA whitening, which turns paragraph vectors into θ, the text embedding of a user or an item.
//!
//! Raw paragraph vectors are anisotropic: they share a large mean, and a few principal components hold most of the
//! remaining variance, so their cosines discriminate poorly. θ is the mean of the normalized vectors, centred,
//! partially whitened and normalized again. Full whitening would amplify noise to the level of topics.

use crate::{
    factor::{Diverged, GramMatrix},
    math::{Matrix, QuantizedVector, add_scaled, compute_norm, dot, scale_to_norm},
};

/// Each principal component is divided by its eigenvalue to this power. 0.5 would be full whitening.
const EIGENVALUE_EXPONENT: f64 = 0.3;
/// Added to each eigenvalue, as a fraction of their mean, so that components with almost no variance are not amplified.
const EIGENVALUE_EPSILON: f64 = 0.005;

#[derive(Clone, Copy)]
pub struct Whitening<'a> {
    /// Row-major: the centre, followed by one row of the transform for each input dimension.
    pub rows: &'a [f32],
}

impl Whitening<'_> {
    /// Computes `rows`. `centre` is the mean of all normalized review vectors, and `item_means` has each item's mean,
    /// or zeros for an item with no text.
    pub fn fit_transform_matrix(centre: &[f32], mut item_means: Matrix, dims: usize) -> Result<Matrix, Diverged> {
        let width = centre.len();
        for mean in item_means.values_mut().chunks_exact_mut(width).filter(|mean| compute_norm(mean) > 0.0) {
            add_scaled(mean, -1.0, centre);
        }
        let scatter = GramMatrix::from_matrix(&item_means);
        let mean_eigenvalue = (scatter.values.iter().step_by(width + 1).sum::<f64>() / dims as f64).max(1e-12);
        let basis = scatter.compute_scaled_eigenbasis(dims, |eigenvalue| {
            (eigenvalue / mean_eigenvalue + EIGENVALUE_EPSILON).powf(-EIGENVALUE_EXPONENT)
        })?;
        Ok(Matrix::from_fn(width + 1, width, |index, row| match index {
            0 => row.copy_from_slice(centre),
            _ => row.iter_mut().zip(basis.row(index - 1).iter()).for_each(|(value, &entry)| *value = entry),
        }))
    }

    /// Writes the weighted mean of the L2-normalized `vectors` to `mean`, and returns their total weight.
    #[inline(always)]
    pub fn compute_unit_mean<'v>(vectors: impl Iterator<Item = (f32, QuantizedVector<'v>)>, mean: &mut [f32]) -> f32 {
        let mut total_weight = 0.0;
        mean.fill(0.0);
        for (weight, vector) in vectors {
            if vector.add_with_norm(mean, weight) {
                total_weight += weight;
            }
        }
        mean.iter_mut().for_each(|value| *value /= total_weight.max(f32::MIN_POSITIVE));
        total_weight
    }

    /// Maps `query`, the paragraph vector of a short search phrase, to a unit vector whose dot product with θ ranks
    /// items.
    ///
    /// Inference on so few words barely moves from the origin, so `query` is a gradient of the likelihood and not a
    /// point like a review's vector. A gradient transforms by the inverse transpose, which preserves
    /// `query · (mean − centre)`.
    pub fn compute_query_direction(&self, mut query: Vec<f32>) -> Vec<f32> {
        let width = query.len();
        let Some((centre, basis)) = self.rows.split_at_checked(width) else { return query };
        let centre_projection = dot(&query, centre) / dot(centre, centre).max(f32::MIN_POSITIVE);
        add_scaled(&mut query, -centre_projection, centre);
        // The columns are orthogonal, so dividing each by its squared norm gives the inverse transpose.
        let project_on_column = |index: usize| {
            let column: Vec<f32> = basis.iter().skip(index).step_by(width).copied().collect();
            dot(&query, &column) / dot(&column, &column).max(f32::MIN_POSITIVE)
        };
        let mut direction: Vec<f32> = (0..width).map(project_on_column).collect();
        scale_to_norm(&mut direction, 1.0);
        direction
    }

    /// Writes θ of the weighted paragraph `vectors` to `theta`, or zeros if there are none. Returns their total weight.
    #[inline(always)]
    pub fn compute_theta<'v>(
        &self,
        vectors: impl Iterator<Item = (f32, QuantizedVector<'v>)>,
        theta: &mut [f32],
    ) -> f32 {
        let mut mean = vec![0.0; theta.len()];
        let total_weight = Self::compute_unit_mean(vectors, &mut mean);
        theta.fill(0.0);
        if let Some((centre, basis)) = self.rows.split_at_checked(theta.len()).filter(|_| total_weight > 0.0) {
            add_scaled(&mut mean, -1.0, centre);
            // Register blocking: 16 outputs at a time, in 4 independent accumulators to hide the latency of addition.
            for (block, outputs) in theta.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let mut sums = [[0.0; 16]; 4];
                for (values, rows) in mean.as_chunks::<4>().0.iter().zip(basis.chunks_exact(4 * mean.len())) {
                    for (index, sum) in sums.iter_mut().enumerate() {
                        add_scaled(sum, values[index], &rows[index * mean.len() + 16 * block..][..16]);
                    }
                }
                *outputs =
                    std::array::from_fn(|lane| (sums[0][lane] + sums[1][lane]) + (sums[2][lane] + sums[3][lane]));
            }
            scale_to_norm(theta, 1.0);
        }
        total_weight
    }
}
