//! Infers a text's paragraph vector against frozen word and tree matrices.

use pulp::{Simd, WithSimd};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    NetworkShape,
    huffman::{push_path, walk_to_root},
    paragraph::{SgdPass, decay_learning_rate, subsample_words},
};
use crate::math::{Matrix, QuantizedVector, RaggedArray, create_rng, detect_arch};

/// The number of SGD passes that inference makes over a text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct InferencePasses {
    #[serde(rename = "at_least")]
    pub min_passes: usize,
    /// A short text gets more passes, until it has had about this many predictions.
    #[serde(rename = "predictions")]
    pub target_predictions: usize,
}

impl InferencePasses {
    const MAX_SHORT_TEXT_PASSES: usize = 100;

    fn count_for(self, expected_sampled_words: f32) -> usize {
        ((self.target_predictions as f32 / expected_sampled_words) as usize)
            .min(Self::MAX_SHORT_TEXT_PASSES)
            .max(self.min_passes)
    }
}

/// A trained network as it is stored, with rows quantized to `i16`.
#[derive(Clone, Copy)]
pub struct FrozenNetwork<'a> {
    pub shape: NetworkShape,
    pub passes: InferencePasses,
    pub seed: u64,
    pub keep_thresholds: &'a [u32],
    pub parent_edges: &'a [u32],
    pub words: &'a [i16],
    pub tree: &'a [i16],
}

/// The rows of a network that a set of texts needs, dequantized and renumbered.
pub struct ParagraphEncoder {
    shape: NetworkShape,
    passes: InferencePasses,
    seed: u64,
    /// For each word of the vocabulary: its local id and its subsampling threshold, which is 0 for unused words.
    local_words: Vec<(u32, u32)>,
    paths: RaggedArray<u32>,
    words: Matrix,
    tree: Matrix,
}

impl FrozenNetwork<'_> {
    /// The length of a word's Huffman code.
    pub fn get_code_length(&self, word: u32) -> usize {
        walk_to_root(self.parent_edges, word).count()
    }

    /// Builds an encoder for texts that contain only `words`, which may have duplicates.
    pub fn build_encoder(&self, words: impl IntoIterator<Item = u32>) -> ParagraphEncoder {
        let Self { shape, passes, seed, keep_thresholds, parent_edges, .. } = *self;
        let (mut is_used, mut used_words) = (vec![false; keep_thresholds.len()], Vec::new());
        words.into_iter().for_each(|word| {
            if is_used.get_mut(word as usize).is_some_and(|is_used| !std::mem::replace(is_used, true)) {
                used_words.push(word);
            }
        });
        // Word ids are in descending frequency, so this makes the most used rows contiguous.
        used_words.sort_unstable();
        let (mut local_words, mut paths) = (vec![(0, 0); keep_thresholds.len()], RaggedArray::default());
        let (mut nodes, mut local_node_ids) = (vec![0], vec![0; keep_thresholds.len()]);
        for (local_id, &word) in (0..).zip(&used_words) {
            local_words[word as usize] = (local_id, keep_thresholds[word as usize]);
            let renumbered = walk_to_root(parent_edges, word).filter_map(|edge| {
                let local_id = local_node_ids.get_mut(edge as usize / 2)?;
                if *local_id == 0 && edge / 2 != 0 {
                    *local_id = nodes.len() as u32;
                    nodes.push(edge / 2);
                }
                Some(*local_id * 2 + edge % 2)
            });
            push_path(&mut paths, renumbered);
        }
        used_words.truncate(if shape.window > 0 { used_words.len() } else { 0 });
        // The row that pads concatenated contexts.
        used_words.push(keep_thresholds.len() as u32);
        let (words, tree) = (
            dequantize_rows(self.words, &used_words, shape.width()),
            dequantize_rows(self.tree, &nodes, shape.hidden_width()),
        );
        ParagraphEncoder { shape, passes, seed, local_words, paths, words, tree }
    }
}

fn dequantize_rows(quantized: &[i16], rows: &[u32], width: usize) -> Matrix {
    let len = QuantizedVector::<i16>::compute_row_len(width);
    Matrix::from_fn(rows.len(), width, |index, row| {
        QuantizedVector(
            quantized.get(rows[index] as usize * len..).and_then(|suffix| suffix.get(..len)).unwrap_or(&[]),
        )
        .add_to(row, 1.0);
    })
}

impl ParagraphEncoder {
    /// Writes the paragraph vector of `text`. The random generator is seeded by a hash of the text, so the result
    /// depends neither on the thread nor on earlier calls.
    pub fn infer_vector(&self, text: &[u32], vector: &mut [f32]) {
        detect_arch().dispatch(InferenceKernel { encoder: self, text, vector });
    }
}

struct InferenceKernel<'a> {
    encoder: &'a ParagraphEncoder,
    text: &'a [u32],
    vector: &'a mut [f32],
}

impl WithSimd for InferenceKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let ParagraphEncoder { shape, passes, seed, ref local_words, ref paths, ref words, ref tree } = *self.encoder;
        let (words, tree): (&[S::f32s], &[S::f32s]) =
            (bytemuck::cast_slice(words.values()), bytemuck::cast_slice(tree.values()));
        let pass = SgdPass { simd, shape, paths: paths.as_view(), words, tree };
        let text: Vec<(u32, u32)> =
            self.text.iter().map(|&word| local_words.get(word as usize).copied().unwrap_or_default()).collect();
        let thresholds = text.iter().map(|&(_, threshold)| u64::from(threshold));
        let passes = passes.count_for(thresholds.sum::<u64>() as f32 / u32::MAX as f32);

        let mut random = create_rng(seed, xxh3_64(bytemuck::cast_slice(self.text)));
        let mut vector = vec![simd.splat_f32s(0.0); shape.width() / S::F32_LANES];
        let mut sampled = Vec::new();
        for pass_index in 0..passes {
            let text = subsample_words(text.iter().copied(), &mut random, &mut sampled);
            pass.train_paragraph(
                text,
                &mut vector,
                decay_learning_rate(pass_index as f32 / passes as f32),
                &mut random,
            );
        }
        self.vector.copy_from_slice(bytemuck::cast_slice(&vector));
    }
}
