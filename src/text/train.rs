//! Trains the word and tree matrices by stochastic gradient ascent.

use std::sync::atomic::{AtomicUsize, Ordering};

use pulp::{Simd, WithSimd};
use rand::{RngExt, seq::SliceRandom};
use rayon::prelude::*;

use super::{
    Corpus, NetworkShape, Vocabulary,
    hogwild::{SharedMatrix, ThreadLocalRows},
    huffman,
    paragraph::{SgdPass, decay_learning_rate, subsample_words},
};
use crate::{
    math::{Matrix, RaggedArray, create_rng, detect_arch, prefetch_row},
    progress::Progress,
};

/// The number of floats of each matrix that are thread-local.
const THREAD_LOCAL_FLOATS: usize = 8192 * 64;
/// Predictions between two merges of the thread-local rows.
const MERGE_INTERVAL: usize = 200_000;
/// With fewer words per thread, the threads would merge too rarely.
const MIN_WORDS_PER_THREAD: u64 = 2_000_000;
const DOCUMENTS_PER_TASK: usize = 32;

/// A text of the corpus, and the paragraph vector that it trains.
#[derive(Clone, Copy)]
pub struct Document {
    pub text: u32,
    pub paragraph: u32,
}

pub struct NetworkTrainer<'a> {
    pub corpus: &'a Corpus,
    pub vocabulary: &'a Vocabulary,
    pub shape: NetworkShape,
    pub epochs: usize,
    pub seed: u64,
}

/// `W` and `U` of equation 1.
pub struct Network {
    pub words: Matrix,
    pub tree: Matrix,
}

impl NetworkTrainer<'_> {
    /// On one thread, the seed fixes the result.
    pub fn train_network(&self, mut documents: Vec<Document>, progress: &dyn Progress) -> Network {
        documents.retain(|document| !self.corpus.texts.get(document.text as usize).is_empty());
        progress.phase("text", (documents.len() * self.epochs) as u64);
        documents.shuffle(&mut create_rng(self.seed, 0));
        let paragraph_count = documents.iter().map(|document| document.paragraph as usize + 1).max().unwrap_or(0);
        let mut paragraphs = self.initialize_matrix(paragraph_count, 1);
        let mut words = self.initialize_matrix(self.vocabulary.len() + 1, 2);
        let mut tree = Matrix::zeros(self.vocabulary.len().max(1), self.shape.hidden_width());

        let Vocabulary { word_of_token, keep_thresholds, occurrences, .. } = self.vocabulary;
        let total_words = occurrences * self.epochs as u64;
        let job = TrainingJob {
            trainer: self,
            documents: &documents,
            paths: huffman::build_paths(&self.vocabulary.parent_edges),
            tokens: word_of_token
                .iter()
                .map(|&word| (word, keep_thresholds.get(word as usize).copied().unwrap_or(0)))
                .collect(),
            paragraphs: SharedMatrix::new(&mut paragraphs),
            words: SharedMatrix::new(&mut words),
            tree: SharedMatrix::new(&mut tree),
            thread_count: rayon::current_num_threads().min((total_words / MIN_WORDS_PER_THREAD) as usize).max(1),
            next_document: AtomicUsize::new(0),
            progress,
        };
        (0..job.thread_count)
            .into_par_iter()
            .for_each(|thread_index| detect_arch().dispatch(TrainingWorker { job: &job, thread_index }));
        Network { words, tree }
    }

    /// gensim's initialization: uniform in `±1 / dims`.
    fn initialize_matrix(&self, row_count: usize, stream: u64) -> Matrix {
        let dims = self.shape.dims;
        Matrix::from_fn(row_count, self.shape.width(), |index, row| {
            let mut random = create_rng(self.seed, (stream << 32) + index as u64);
            row[..dims].fill_with(|| (2.0 * random.random::<f32>() - 1.0) / dims as f32);
        })
    }
}

struct TrainingJob<'a> {
    trainer: &'a NetworkTrainer<'a>,
    documents: &'a [Document],
    paths: RaggedArray<u32>,
    /// Each token's word id and subsampling threshold, which is 0 for an unknown word.
    tokens: Vec<(u32, u32)>,
    paragraphs: SharedMatrix<'a>,
    words: SharedMatrix<'a>,
    tree: SharedMatrix<'a>,
    thread_count: usize,
    /// How many documents have been claimed by workers, over all epochs.
    next_document: AtomicUsize,
    progress: &'a dyn Progress,
}

impl TrainingJob<'_> {
    /// Documents come in random order, so each would start with cache misses.
    #[inline(always)]
    fn prefetch_documents(&self, index: usize) {
        let (texts, width) = (&self.trainer.corpus.texts, self.trainer.shape.width());
        let [next, after] = [1, 2].map(|ahead| self.documents[(index + ahead) % self.documents.len()]);
        prefetch_row(texts.ends.as_ptr().wrapping_add(after.text as usize).wrapping_sub(1), 9);
        let text = texts.get(next.text as usize);
        prefetch_row(text.as_ptr(), text.len().min(256));
        prefetch_row(self.paragraphs.as_cells::<f32>().as_ptr().wrapping_add(next.paragraph as usize * width), width);
    }

    /// The weight of a thread's update to `row` in a merge. Updates to a rare row are summed. A frequent row
    /// converges between merges, so all threads make the same update and their sum would overshoot: those are
    /// averaged. By Zipf's law row `r` is visited by about `1 / r` of the predictions.
    #[inline(always)]
    fn compute_merge_weight(&self, row: usize) -> f32 {
        const VISITS_TO_CONVERGE: f32 = 500.0;
        let visits = MERGE_INTERVAL as f32 / (row + 1) as f32;
        1.0 / (1.0 + (self.thread_count - 1) as f32 * visits / (visits + VISITS_TO_CONVERGE))
    }
}

struct TrainingWorker<'a> {
    job: &'a TrainingJob<'a>,
    thread_index: usize,
}

impl WithSimd for TrainingWorker<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let job = self.job;
        let NetworkTrainer { corpus, shape, epochs, seed, .. } = *job.trainer;
        let count_local_rows =
            |width: usize| if job.thread_count == 1 { 0 } else { (THREAD_LOCAL_FLOATS / width).max(256) };
        let mut words = ThreadLocalRows::new(&job.words, count_local_rows(shape.width()));
        let mut tree = ThreadLocalRows::new(&job.tree, count_local_rows(shape.hidden_width()));
        let (mut random, mut sampled) = (create_rng(seed, 1 + self.thread_index as u64), Vec::new());
        let mut vector = vec![simd.splat_f32s(0.0); shape.width() / S::F32_LANES];
        let (total, mut unmerged_predictions) = (job.documents.len() * epochs, 0);
        loop {
            let first = job.next_document.fetch_add(DOCUMENTS_PER_TASK, Ordering::Relaxed).min(total);
            if unmerged_predictions >= MERGE_INTERVAL || first == total {
                words.merge_updates(|row| job.compute_merge_weight(row));
                tree.merge_updates(|row| job.compute_merge_weight(row));
                unmerged_predictions = 0;
            }
            if first == total || job.progress.should_stop() {
                return;
            }
            let paths = job.paths.as_view();
            let pass = SgdPass { simd, shape, paths, words: words.as_weights(), tree: tree.as_weights() };
            let task = first..total.min(first + DOCUMENTS_PER_TASK);
            for index in task.clone() {
                job.prefetch_documents(index);
                let document = job.documents[index % job.documents.len()];
                let tokens = corpus.texts.get(document.text as usize).iter();
                let text = subsample_words(tokens.map(|&token| job.tokens[token as usize]), &mut random, &mut sampled);
                let shared_row =
                    &job.paragraphs.as_cells()[document.paragraph as usize * vector.len()..][..vector.len()];
                vector.iter_mut().zip(shared_row).for_each(|(value, cell)| *value = cell.get());
                pass.train_paragraph(text, &mut vector, decay_learning_rate(index as f32 / total as f32), &mut random);
                vector.iter().zip(shared_row).for_each(|(value, cell)| cell.set(*value));
                unmerged_predictions += text.len();
            }
            job.progress.advance(task.len() as u64);
        }
    }
}
