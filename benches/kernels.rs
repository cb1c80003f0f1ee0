//! The hot loops on one core, without storage. `PARVECMF_SIMD=avx2` times the narrower instructions.

use divan::{Bencher, counter::ItemsCount};
use parvecmf::{Combine, Generator, Silent, Tokenizer, kernels::*};

const DIMS: [usize; 4] = [10, 50, 64, 200];

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().expect("no pool has been started");
    divan::main();
}

fn generate_texts() -> Vec<String> {
    Generator::finefoods(0.02).iter().map(|review| review.text).collect()
}

struct TextFixture {
    corpus: Corpus,
    vocabulary: Vocabulary,
}

impl TextFixture {
    fn new() -> Self {
        let mut builder = CorpusBuilder::default();
        let text_indexes: Vec<u32> = generate_texts().iter().map(|text| builder.push("", text)).collect();
        let corpus = builder.finish();
        Self { vocabulary: Vocabulary::from_corpus(&corpus, text_indexes.into_iter(), 1, 1e-4), corpus }
    }

    fn train_network(&self, shape: NetworkShape) -> Network {
        let documents = (0..self.corpus.texts.len() as u32).map(|text| Document { text, paragraph: text }).collect();
        NetworkTrainer { corpus: &self.corpus, vocabulary: &self.vocabulary, shape, epochs: 1, seed: 1 }
            .train_network(documents, &Silent)
    }

    fn bench_training(&self, bencher: Bencher, shape: NetworkShape) {
        bencher.counter(ItemsCount::new(self.vocabulary.occurrences)).bench(|| self.train_network(shape));
    }
}

#[divan::bench(sample_count = 10)]
fn tokenize_texts(bencher: Bencher) {
    let (texts, mut tokenizer) = (generate_texts(), Tokenizer::default());
    let mut count = || {
        let mut words = 0u64;
        texts.iter().for_each(|text| tokenizer.for_each(text, |_| words += 1));
        words
    };
    bencher.counter(ItemsCount::new(count())).bench_local(count);
}

#[divan::bench(args = DIMS, sample_count = 5)]
fn train_mean(bencher: Bencher, dims: usize) {
    TextFixture::new().bench_training(bencher, NetworkShape { dims, window: 5, combine: Combine::Mean });
}

#[divan::bench(sample_count = 3)]
fn train_concat(bencher: Bencher) {
    TextFixture::new().bench_training(bencher, NetworkShape { dims: 64, window: 5, combine: Combine::Concat });
}

#[divan::bench(args = DIMS, sample_count = 5)]
fn infer_vectors(bencher: Bencher, dims: usize) {
    let (text, shape) = (TextFixture::new(), NetworkShape { dims, window: 5, combine: Combine::Mean });
    let (network, vocabulary) = (text.train_network(shape), &text.vocabulary);
    let [words, tree] = [&network.words, &network.tree].map(QuantizedMatrix::from_matrix);
    let frozen = FrozenNetwork {
        shape,
        passes: InferencePasses { min_passes: 1, target_predictions: 0 },
        seed: 1,
        keep_thresholds: &vocabulary.keep_thresholds,
        parent_edges: &vocabulary.parent_edges,
        words: words.values(),
        tree: tree.values(),
    };
    let encoder = frozen.build_encoder(0..vocabulary.keep_thresholds.len() as u32);
    let texts: Vec<Vec<u32>> = text
        .corpus
        .texts
        .iter()
        .map(|tokens| tokens.iter().map(|&token| vocabulary.word_of_token[token as usize]).collect())
        .collect();
    let mut vector = vec![0.0; shape.width()];
    bencher
        .counter(ItemsCount::new(vocabulary.occurrences))
        .bench_local(|| texts.iter().for_each(|words| encoder.infer_vector(words, &mut vector)));
}

/// Rows of `count` ratings each, at 64 dimensions.
#[divan::bench(args = [1, 2, 5, 20, 60, 500], sample_count = 5)]
fn solve_rows(bencher: Bencher, count: usize) {
    const COLUMN_COUNT: usize = 1000;
    let rows = 100_000 / count;
    let fill_matrix = |rows| {
        Matrix::from_fn(rows, 64, |row, values| {
            (0..).zip(values).for_each(|(index, value)| *value = ((row * 64 + index) as f32).powi(2).sin() / 8.0)
        })
    };
    let (priors, fixed_factors) = (fill_matrix(rows), fill_matrix(COLUMN_COUNT));
    let ratings = (0..rows)
        .map(|row| {
            (0..count).map(move |index| RatedCell { column: ((row + index) % COLUMN_COUNT) as u32, target: 1.0 })
        })
        .collect();
    let (confidence, gram) = (Confidence { rated: 30.0, unrated: 1.0 }, GramMatrix::from_matrix(&fixed_factors));
    let problem = RowProblem {
        dims: 64,
        lambda: 120.0,
        confidence,
        ratings: &ratings,
        priors: &priors,
        fixed_factors: &fixed_factors,
        gram: &gram,
    };
    bencher.counter(ItemsCount::new(rows)).bench(|| problem.solve_rows());
}
