//! Matrix factorisation with paragraph vectors as priors (section 4 of the paper), and the paper's SVD baseline.

mod als;
mod gram;
#[cfg(test)]
pub(crate) mod oracle;
mod solve;
mod svd;
mod types;

pub use als::{AlsSide, AlsSolver};
pub use gram::GramMatrix;
pub use solve::{Confidence, RowProblem};
pub use svd::{compute_leading_vectors, compute_truncated_svd};
pub use types::{Diverged, RatedCell};
