use pulp::{Arch, WithSimd};
use rand::RngExt;

use super::*;
use crate::{
    math::{Matrix, RaggedArray, create_rng},
    text::{
        hogwild::{SharedMatrix, ThreadLocalRows},
        huffman,
    },
};

const COUNTS: [u64; 5] = [9, 6, 4, 2, 1];
const RATE: f32 = 1e-3;

/// The paragraph, the words and the tree.
#[derive(Clone)]
struct Parameters([Matrix; 3]);

struct GradientCase {
    shape: NetworkShape,
    paths: RaggedArray<u32>,
    text: Vec<u32>,
}

impl GradientCase {
    fn create_parameters(&self) -> Parameters {
        let (width, words) = (self.shape.width(), COUNTS.len());
        Parameters([(1, width), (words + 1, width), (words - 1, self.shape.hidden_width())].map(|(rows, width)| {
            Matrix::from_fn(rows, width, |index, row| {
                let mut random = create_rng(rows as u64, index as u64);
                row.fill_with(|| random.random_range(-0.3..0.3));
            })
        }))
    }

    /// Equation 1 summed over the text, as a scalar reference for a window of 1.
    fn compute_log_likelihood(&self, Parameters([paragraph, words, tree]): &Parameters) -> f64 {
        let mut total = 0.0;
        for (index, &word) in self.text.iter().enumerate() {
            let context =
                [index.wrapping_sub(1), index + 1].map(|position| self.text.get(position).map(|&word| word as usize));
            let hidden: Vec<f64> = match self.shape.combine {
                Combine::Concat => {
                    let rows = context.map(|word| words.row(word.unwrap_or(COUNTS.len())));
                    [paragraph.row(0), rows[0], rows[1]].concat().into_iter().map(f64::from).collect()
                }
                Combine::Mean => {
                    let rows: Vec<&[f32]> =
                        context.iter().flatten().map(|&word| words.row(word)).chain([paragraph.row(0)]).collect();
                    (0..paragraph.width())
                        .map(|k| rows.iter().map(|row| f64::from(row[k])).sum::<f64>() / rows.len() as f64)
                        .collect()
                }
            };
            for &edge in self.paths.get(word as usize) {
                let y: f64 =
                    tree.row(edge as usize / 2).iter().zip(&hidden).map(|(&node, h)| f64::from(node) * h).sum();
                total -= (if edge % 2 == 0 { -y } else { y }).exp().ln_1p();
            }
        }
        total
    }
}

struct OnePass<'a>(&'a GradientCase, Parameters);

impl WithSimd for OnePass<'_> {
    type Output = Parameters;

    fn with_simd<S: Simd>(self, simd: S) -> Parameters {
        let Self(case, Parameters([mut paragraph, mut words, mut tree])) = self;
        let (shared_words, shared_tree) = (SharedMatrix::new(&mut words), SharedMatrix::new(&mut tree));
        let (mut local_words, mut local_tree) =
            (ThreadLocalRows::new(&shared_words, 2), ThreadLocalRows::new(&shared_tree, 2));
        let (shape, paths) = (case.shape, case.paths.as_view());
        let pass = SgdPass { simd, shape, paths, words: local_words.as_weights(), tree: local_tree.as_weights() };
        pass.train_paragraph(&case.text, bytemuck::cast_slice_mut(paragraph.values_mut()), RATE, &mut create_rng(0, 0));
        local_words.merge_updates(|_| 1.0);
        local_tree.merge_updates(|_| 1.0);
        Parameters([paragraph, words, tree])
    }
}

fn list_instruction_sets() -> Vec<Arch> {
    let mut sets = vec![Arch::Scalar, Arch::new()];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
    sets
}

#[test]
fn gradients_agree_with_finite_differences() {
    // A mean of two inputs gives each the full error, which is twice its gradient.
    for (combine, text, inputs) in [(Combine::Mean, vec![4, 0], 2.0), (Combine::Concat, vec![1, 3, 0, 3], 1.0)] {
        for dims in [16, 48, 64] {
            let case = GradientCase {
                shape: NetworkShape { dims, window: 1, combine },
                paths: huffman::build_paths(&huffman::build_parent_edges(&COUNTS)),
                text: text.clone(),
            };
            let before = case.create_parameters();
            let results: Vec<Parameters> =
                list_instruction_sets().iter().map(|arch| arch.dispatch(OnePass(&case, before.clone()))).collect();
            let mut perturbed = before.clone();
            for (matrix, multiplier) in [(0, inputs), (1, inputs), (2, 1.0)] {
                let mut max_slope = 0.0f64;
                for (index, &value) in before.0[matrix].values().iter().enumerate() {
                    let [below, above, _] = [-0.01, 0.01, 0.0].map(|delta| {
                        perturbed.0[matrix].values_mut()[index] = value + delta;
                        case.compute_log_likelihood(&perturbed)
                    });
                    let slope = multiplier * (above - below) / 0.02;
                    max_slope = max_slope.max(slope.abs());
                    for after in &results {
                        let step = f64::from((after.0[matrix].values()[index] - value) / RATE);
                        assert!(
                            (step - slope).abs() < 0.01,
                            "{combine:?} {dims}, matrix {matrix}[{index}]: {step} is not {slope}"
                        );
                    }
                }
                assert!(max_slope > 0.05, "the gradient is too small for the comparison to fail");
            }
        }
    }
}
