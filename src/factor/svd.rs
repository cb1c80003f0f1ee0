//! The paper's baseline, equations 4 and 5: a truncated SVD of the ratings, with unrated cells as zero.

use rand::RngExt;

use super::{Diverged, GramMatrix, RatedCell};
use crate::{
    id::UserItemPair,
    math::{Matrix, RaggedArray, add_scaled, as_faer_matrix, create_rng, pad_width, prefetch_row, with_simd},
};

/// Rating matrices have flat spectra, so subspace iteration needs both extra columns and many iterations.
const OVERSAMPLING: usize = 16;
const SUBSPACE_ITERATIONS: usize = 12;

/// Returns `UΣ` for the users and `V` for the items.
pub fn compute_truncated_svd(
    ratings: &UserItemPair<RaggedArray<RatedCell>>,
    dims: usize,
    seed: u64,
) -> Result<UserItemPair<Matrix>, Diverged> {
    let items = compute_leading_vectors(&ratings.users, &ratings.items, dims, SUBSPACE_ITERATIONS, seed)?;
    Ok(UserItemPair { users: multiply_sparse(&ratings.users, &items), items })
}

/// Computes the `dims` leading right singular vectors by subspace iteration. `rows` and `columns` hold the same sparse
/// matrix in row-major and in column-major order.
pub fn compute_leading_vectors(
    rows: &RaggedArray<RatedCell>,
    columns: &RaggedArray<RatedCell>,
    dims: usize,
    iterations: usize,
    seed: u64,
) -> Result<Matrix, Diverged> {
    let subspace_width = pad_width(dims + OVERSAMPLING);
    let mut basis = Matrix::from_fn(columns.len(), subspace_width, |column, row| {
        let mut rng = create_rng(seed, column as u64);
        row.fill_with(|| rng.random::<f32>() - 0.5);
    });
    for _ in 0..iterations {
        basis = orthonormalize_columns(&multiply_sparse(columns, &multiply_sparse(rows, &basis)));
    }
    // Eigenvalues are in ascending order, so the leading singular vectors are the last columns.
    let rotation =
        GramMatrix::from_matrix(&multiply_sparse(rows, &basis)).compute_scaled_eigenbasis(subspace_width, |_| 1.0)?;
    let mut rotated = Matrix::zeros(columns.len(), subspace_width);
    basis.multiply_into(rotation.as_ref(), &mut rotated);
    Ok(Matrix::from_fn(columns.len(), pad_width(dims), |column, row| {
        row[..dims].copy_from_slice(&rotated.row(column)[subspace_width - dims..]);
    }))
}

fn multiply_sparse(sparse: &RaggedArray<RatedCell>, dense: &Matrix) -> Matrix {
    Matrix::from_fn(sparse.len(), dense.width(), |index, row| {
        // The rows of `dense` are accessed randomly, so the next row's operands are prefetched.
        sparse.get(index + 1).iter().for_each(|cell| prefetch_row(dense.row(cell.column as usize).as_ptr(), row.len()));
        with_simd(
            #[inline(always)]
            || {
                for cell in sparse.get(index) {
                    add_scaled(row, cell.target, dense.row(cell.column as usize));
                }
            },
        );
    })
}

/// Returns `Q` of the thin QR decomposition. With fewer rows than columns, the extra columns are zero.
fn orthonormalize_columns(matrix: &Matrix) -> Matrix {
    let q = as_faer_matrix(matrix.values(), matrix.width()).to_owned().qr().compute_thin_Q();
    Matrix::from_fn(matrix.row_count(), matrix.width(), |index, row| {
        row.iter_mut().zip(q.row(index).iter()).for_each(|(value, &entry)| *value = entry);
    })
}
