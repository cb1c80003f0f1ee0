//! The input and error types that ALS and the SVD share.

/// One rated cell of a row of the ratings matrix.
#[derive(Clone, Copy, Debug)]
pub struct RatedCell {
    /// The index of the item in a user's row, or of the user in an item's row.
    pub column: u32,
    /// `r` of equation 11.
    pub target: f32,
}

/// The error for a fit that produced non-finite values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Diverged;
