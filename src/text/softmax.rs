//! Equation 1 with a hierarchical softmax: one gradient step for one word.
//!
//! `log p(word | h) = Σ log σ(± node · h)` over the word's path, with `+` for branch 0.

use std::cell::Cell;

use bytemuck::{Pod, cast_slice_mut};
use pulp::Simd;

use super::huffman::MAX_CODE_LENGTH;
use crate::math::{CacheAligned, sum_lanes};

/// One SIMD vector of a matrix. A `Cell` is trainable. A plain vector is frozen: `write` is a no-op.
pub trait WeightCell<V> {
    fn read(&self) -> V;
    fn write(&self, value: V);
}

impl<V: Copy> WeightCell<V> for V {
    #[inline(always)]
    fn read(&self) -> V {
        *self
    }

    #[inline(always)]
    fn write(&self, _: V) {}
}

impl<V: Copy> WeightCell<V> for Cell<V> {
    #[inline(always)]
    fn read(&self) -> V {
        self.get()
    }

    #[inline(always)]
    fn write(&self, value: V) {
        self.set(value);
    }
}

/// The word or the tree matrix, trainable or frozen.
pub trait WeightMatrix<V> {
    type Element: WeightCell<V>;

    /// Row `index` of a matrix whose rows hold `len` vectors.
    fn get_row(&self, index: u32, len: usize) -> &[Self::Element];

    /// The address of that row, without a bounds check, for prefetching.
    fn get_row_address(&self, index: u32, len: usize) -> *const Self::Element;
}

impl<V: Copy> WeightMatrix<V> for &[V] {
    type Element = V;

    #[inline(always)]
    fn get_row(&self, index: u32, len: usize) -> &[V] {
        // A corrupt model file may contain an out-of-range index.
        let start = index as usize * len;
        self.get(start..start + len).unwrap_or_else(|| get_fallback_row(self, len))
    }

    #[inline(always)]
    fn get_row_address(&self, index: u32, len: usize) -> *const V {
        self.as_ptr().wrapping_add(index as usize * len)
    }
}

/// Out of line, so that the usual case costs one predictable branch.
#[cold]
fn get_fallback_row<V>(rows: &[V], len: usize) -> &[V] {
    &rows[..len]
}

/// `tanh(y / 2) / 2`, which is `σ(y) − 1/2`, by a Padé approximant with an error under 0.001.
#[inline(always)]
fn compute_centered_sigmoid<S: Simd>(simd: S, y: S::f32s) -> S::f32s {
    // Where the approximant reaches 1/2.
    const SATURATED: f32 = 7.293;
    let y = simd.min_f32s(simd.max_f32s(y, simd.splat_f32s(-SATURATED)), simd.splat_f32s(SATURATED));
    let square = simd.mul_f32s(y, y);
    let numerator =
        simd.mul_add_e_f32s(simd.add_f32s(square, simd.splat_f32s(420.0)), square, simd.splat_f32s(15120.0));
    let denominator = simd.mul_add_e_f32s(square, simd.splat_f32s(60.0), simd.splat_f32s(6720.0));
    simd.div_f32s(simd.mul_f32s(y, numerator), simd.mul_add_e_f32s(denominator, square, simd.splat_f32s(60480.0)))
}

/// One word's gradient step, with the state that the backward pass needs from the forward pass.
pub struct SoftmaxStep<'t, V, Element> {
    dot_products: CacheAligned<[V; MAX_CODE_LENGTH]>,
    nodes: [&'t [Element]; MAX_CODE_LENGTH],
    /// `rate * ∂log p/∂(node · h)` for each node, if the path takes branch 0 and if it takes branch 1.
    gradients: CacheAligned<[[f32; MAX_CODE_LENGTH]; 2]>,
    path: &'t [u32],
}

impl<'t, V: Pod, T: WeightCell<V>> SoftmaxStep<'t, V, T> {
    #[inline(always)]
    pub fn new() -> Self {
        let (products, gradients) =
            (CacheAligned([V::zeroed(); MAX_CODE_LENGTH]), CacheAligned([[0.0; MAX_CODE_LENGTH]; 2]));
        Self { dot_products: products, nodes: [&[]; MAX_CODE_LENGTH], gradients, path: &[] }
    }

    /// Predicts the branches of `path` from `hidden`, and stores the gradients.
    ///
    /// The horizontal sums and the sigmoids are vectorized across nodes. Per node, they would be long dependency chains
    /// that stall the pipeline.
    #[inline(always)]
    pub fn run_forward<S: Simd<f32s = V>>(
        &mut self,
        simd: S,
        tree: &'t impl WeightMatrix<V, Element = T>,
        path: &'t [u32],
        rate: f32,
        hidden: &[V],
    ) {
        let (len, Self { dot_products: CacheAligned(products), nodes, gradients: CacheAligned(gradients), .. }) =
            (hidden.len(), &mut *self);
        for ((product, saved_node), &edge) in products.iter_mut().zip(nodes).zip(path) {
            let node = &tree.get_row(edge / 2, len)[..len];
            // Two accumulators halve the dependency chain.
            let mut sums = [simd.mul_f32s(hidden[0], node[0].read()), simd.splat_f32s(-0.0)];
            for lane in 1..len {
                sums[lane % 2] = simd.mul_add_e_f32s(hidden[lane], node[lane].read(), sums[lane % 2]);
            }
            (*product, *saved_node) = (simd.add_f32s(sums[0], sums[1]), node);
        }
        // Most paths have at most 16 nodes, so padding to 16 makes the trip count predictable.
        for (chunk_index, products) in
            products.chunks_exact(S::F32_LANES).take(path.len().max(16).div_ceil(S::F32_LANES)).enumerate()
        {
            let predictions = compute_centered_sigmoid(simd, sum_lanes(simd, products));
            for (gradients, label) in gradients.iter_mut().zip([0.5, -0.5]) {
                let gradient = simd.mul_add_e_f32s(predictions, simd.splat_f32s(-rate), simd.splat_f32s(label * rate));
                cast_slice_mut(gradients)[chunk_index] = gradient;
            }
        }
        self.path = path;
    }

    /// Updates the nodes along the gradient of `log p`, and adds `rate * ∂log p/∂h` to `error`.
    #[inline(always)]
    pub fn run_backward<S: Simd<f32s = V>>(&self, simd: S, hidden: &[V], error: &mut [V]) {
        let len = hidden.len();
        let error = &mut error[..len];
        for (depth, (node, &edge)) in self.nodes.iter().zip(self.path).enumerate() {
            let (gradient, node) = (simd.splat_f32s(self.gradients.0[edge as usize % 2][depth]), &node[..len]);
            for lane in 0..len {
                let weight = node[lane].read();
                error[lane] = simd.mul_add_e_f32s(gradient, weight, error[lane]);
                node[lane].write(simd.mul_add_e_f32s(gradient, hidden[lane], weight));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sigmoid_is_accurate_and_within_range() {
        for y in (-2000..2000).map(|step| step as f32 / 100.0) {
            let actual = 0.5 + compute_centered_sigmoid(pulp::Scalar::new(), y);
            assert!((actual - 1.0 / (1.0 + (-y).exp())).abs() < 1e-3 && (0.0..=1.0).contains(&actual), "{y}: {actual}");
        }
    }
}
