//! The commands that produce synthetic data: `demo` and `generate`.

pub mod generate;
mod sample_data;
mod simulation;
pub mod tour;
