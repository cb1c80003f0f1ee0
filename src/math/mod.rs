//! Dense matrices, ragged arrays, quantization and the shared SIMD vector kernels.

mod heap;
mod lanes;
mod matrix;
mod ordered_map;
mod panel;
mod quantized;
mod quantized_query;
mod ragged;
mod random;
mod vector;

pub use heap::trim_heap;
pub use lanes::{AlignedVectors, CacheAligned, sum_lanes};
pub use matrix::{AlignedBuffer, Matrix, as_faer_matrix, as_faer_matrix_mut, multiply_matrices, pad_width};
pub use ordered_map::map_in_order;
pub use panel::{QUERY_GROUP_SIZE, QuantizedPanel};
pub use quantized::{Quantization, QuantizedMatrix, QuantizedVector, add_scaled_quantized};
pub use quantized_query::QuantizedQuery;
pub use ragged::{RaggedArray, RaggedView};
pub use random::{SeededRng, create_rng, mix_hash};
pub use vector::{
    DotAccumulator, add_scaled, compute_norm, detect_arch, detect_narrow_arch, dot, prefetch_line, prefetch_row,
    scale_to_norm, with_simd,
};
