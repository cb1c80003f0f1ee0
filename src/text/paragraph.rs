//! PV-DM: one pass of gradient steps over one paragraph. Training and inference both run this.

use std::hint::black_box;

use bytemuck::Zeroable;
use pulp::Simd;
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::softmax::{SoftmaxStep, WeightCell, WeightMatrix};
use crate::{
    math::{AlignedVectors, RaggedView, SeededRng, pad_width, prefetch_line, prefetch_row},
    settings::Combine,
};

/// gensim's learning rates at the start and at the end.
const LEARNING_RATES: (f32, f32) = (0.025, 0.0001);

/// The linearly decayed learning rate at `progress`, from 0 to 1.
pub fn decay_learning_rate(progress: f32) -> f32 {
    LEARNING_RATES.0 + (LEARNING_RATES.1 - LEARNING_RATES.0) * progress
}

/// The hyperparameters that determine the size of the network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkShape {
    pub dims: usize,
    /// Words of context on each side. With none, PV-DM is PV-DBOW.
    pub window: usize,
    pub combine: Combine,
}

impl NetworkShape {
    /// The width of word and paragraph vectors.
    pub fn width(&self) -> usize {
        pad_width(self.dims)
    }

    /// The width of `h` and of the tree's nodes.
    pub fn hidden_width(&self) -> usize {
        match self.combine {
            Combine::Mean => self.width(),
            Combine::Concat => self.width() * (2 * self.window + 1),
        }
    }
}

/// Drops frequent words at random, and returns the rest. Each word comes with its threshold from
/// [`super::Vocabulary::keep_thresholds`].
#[inline(always)]
pub fn subsample_words<'a>(
    words: impl ExactSizeIterator<Item = (u32, u32)>,
    random: &mut SeededRng,
    sampled: &'a mut Vec<u32>,
) -> &'a [u32] {
    sampled.resize(words.len().max(sampled.len()), 0);
    let (sampled, mut count, mut state) = (&mut sampled[..], 0, random.next_u64());
    // Branchless, because the outcome is random and would be mispredicted.
    for (word, threshold) in words {
        // wyrand, whose state fits a register and whose multiplications have no serial dependency.
        state = state.wrapping_add(0xa076_1d64_78bd_642f);
        let product = u128::from(state) * u128::from(state ^ 0xe703_7ed1_a0b4_28db);
        sampled[count] = word;
        count += usize::from(((product >> 64) as u32 ^ product as u32) < threshold);
    }
    &sampled[..count]
}

/// One thread's view of the network. Its loops use no closures, which would be compiled without the SIMD features.
pub struct SgdPass<'a, S, W> {
    pub simd: S,
    pub shape: NetworkShape,
    pub paths: RaggedView<'a, u32>,
    /// Ends with one more row, which pads concatenated contexts at the ends of a text.
    pub words: W,
    pub tree: W,
}

impl<S: Simd, W: WeightMatrix<S::f32s>> SgdPass<'_, S, W> {
    /// Predicts each word of `text` in turn, and updates `paragraph` and any trainable weights.
    #[inline(always)]
    pub fn train_paragraph(&self, text: &[u32], paragraph: &mut [S::f32s], rate: f32, random: &mut SeededRng) {
        let zero = S::f32s::zeroed();
        // At a width known to the compiler, the working vectors stay in registers.
        match (self.shape.combine, paragraph.len()) {
            (Combine::Concat, _) => self.train_with_concat(text, paragraph, rate),
            (_, 1) => self.train_with_mean([zero; 1], text, paragraph, rate, random),
            (_, 2) => self.train_with_mean([zero; 2], text, paragraph, rate, random),
            (_, 4) => self.train_with_mean([zero; 4], text, paragraph, rate, random),
            (_, 8) => self.train_with_mean([zero; 8], text, paragraph, rate, random),
            _ => self.train_with_mean(AlignedVectors::zeros(self.shape.width()), text, paragraph, rate, random),
        }
    }

    /// `h` is the mean of the paragraph and a window of random radius. As in word2vec and gensim, every input
    /// receives the full gradient of `h`, not divided by the number of inputs.
    #[inline(always)]
    fn train_with_mean<R>(&self, zeros: R, text: &[u32], paragraph: &mut [S::f32s], rate: f32, random: &mut SeededRng)
    where
        R: AsRef<[S::f32s]> + AsMut<[S::f32s]> + Clone,
    {
        let (simd, len, window) = (self.simd, zeros.as_ref().len(), self.shape.window);
        // 16 registers cannot hold both `h` and the error. Spilling `h` explicitly for the backward pass keeps it in
        // registers for the forward pass.
        let mut spilled = zeros.clone();
        let (mut hidden, mut error, mut paragraph_vector) = (zeros.clone(), zeros.clone(), zeros);
        let (hidden, error, paragraph_vector, mut step) =
            (hidden.as_mut(), error.as_mut(), paragraph_vector.as_mut(), SoftmaxStep::new());
        paragraph_vector.copy_from_slice(paragraph);
        // Each word is in many contexts, so its row is looked up once.
        let context_words = if window > 0 { text } else { &[] };
        let rows = Vec::from_iter(context_words.iter().map(|&word| self.words.get_row(word, len)));
        let mut radius = ((u64::from(random.next_u32()) * window as u64) >> 32) as usize;
        for (position, &word) in text.iter().enumerate() {
            self.prefetch_paths(text, position, len);
            if let Some(row) = rows.get(position + 8) {
                prefetch_row(row.as_ptr(), len);
            }
            // Cycling through the radii from a random start gives each word the same distribution as an independent
            // draw, and makes the loop lengths predictable.
            radius = if radius > 1 { radius - 1 } else { window };
            let before = rows.get(position.saturating_sub(radius)..position).unwrap_or(&[]);
            let after = rows.get(position + 1..text.len().min(position + 1 + radius)).unwrap_or(&[]);

            hidden.copy_from_slice(paragraph_vector);
            for side in [before, after] {
                for row in side {
                    let row = &row[..len];
                    for lane in 0..len {
                        hidden[lane] = simd.add_f32s(hidden[lane], row[lane].read());
                    }
                }
            }
            let input_weight = simd.splat_f32s(1.0 / (before.len() + after.len() + 1) as f32);
            for lane in 0..len {
                hidden[lane] = simd.mul_f32s(hidden[lane], input_weight);
                error[lane] = S::f32s::zeroed();
            }
            step.run_forward(simd, &self.tree, self.paths.get(word as usize), rate, hidden);
            spilled.as_mut().copy_from_slice(hidden);
            step.run_backward(simd, black_box(&spilled).as_ref(), error);
            for lane in 0..len {
                paragraph_vector[lane] = simd.add_f32s(paragraph_vector[lane], error[lane]);
            }
            for side in [before, after] {
                for row in side {
                    self.update_word_row(row, error);
                }
            }
        }
        paragraph.copy_from_slice(paragraph_vector);
    }

    /// `h` is the paragraph followed by each word of a full window.
    #[inline(always)]
    fn train_with_concat(&self, text: &[u32], paragraph: &mut [S::f32s], rate: f32) {
        let (simd, len, window) = (self.simd, paragraph.len(), self.shape.window);
        let padding = self.paths.ends.len() as u32;
        let [mut hidden, mut error] = [(); 2].map(|()| AlignedVectors::zeros(self.shape.hidden_width()));
        let (hidden, error): (&mut [S::f32s], &mut [S::f32s]) = (hidden.as_mut(), error.as_mut());
        let mut step = SoftmaxStep::new();
        for (position, &word) in text.iter().enumerate() {
            let offsets = (0..=2 * window).filter(|&offset| offset != window);
            let context =
                offsets.map(|offset| text.get((position + offset).wrapping_sub(window)).copied().unwrap_or(padding));

            hidden[..len].copy_from_slice(paragraph);
            for (neighbour, segment) in context.clone().zip(hidden[len..].chunks_exact_mut(len)) {
                segment
                    .iter_mut()
                    .zip(self.words.get_row(neighbour, len))
                    .for_each(|(value, cell)| *value = cell.read());
            }
            error.fill(S::f32s::zeroed());
            step.run_forward(simd, &self.tree, self.paths.get(word as usize), rate, hidden);
            step.run_backward(simd, hidden, error);
            for lane in 0..len {
                paragraph[lane] = simd.add_f32s(paragraph[lane], error[lane]);
            }
            for (neighbour, segment) in context.zip(error[len..].chunks_exact(len)) {
                self.update_word_row(self.words.get_row(neighbour, len), segment);
            }
        }
    }

    /// A rare word's nodes are not cached. Prefetches its path offset 8 words ahead, its path 4 ahead and its deepest
    /// nodes 2 ahead.
    #[inline(always)]
    fn prefetch_paths(&self, text: &[u32], position: usize, len: usize) {
        const PREFETCHED_NODE_COUNT: usize = 3;
        if let Some(&word) = text.get(position + 8) {
            prefetch_line(self.paths.ends.as_ptr().wrapping_add(word as usize));
        }
        if let Some(&word) = text.get(position + 4) {
            let path = self.paths.get(word as usize).as_ptr_range();
            prefetch_line(path.start);
            prefetch_line(path.end);
        }
        // For a shorter path this also reads the end of the preceding path, which avoids an unpredictable branch.
        let end = text.get(position + 2).and_then(|&word| self.paths.ends.get(word as usize));
        if let Some(deepest) =
            end.and_then(|&end| self.paths.values.get(..end as usize)?.last_chunk::<PREFETCHED_NODE_COUNT>())
        {
            for edge in deepest {
                prefetch_row(self.tree.get_row_address(edge / 2, len), len);
            }
        }
    }

    #[inline(always)]
    fn update_word_row(&self, row: &[W::Element], error: &[S::f32s]) {
        let row = &row[..error.len()];
        for lane in 0..error.len() {
            row[lane].write(self.simd.add_f32s(row[lane].read(), error[lane]));
        }
    }
}

#[cfg(test)]
mod tests;
