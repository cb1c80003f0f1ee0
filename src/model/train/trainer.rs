//! Trains a model from scratch, in memory. Stores and evaluations use the same procedure.

use super::{config::TrainingConfig, hold_out::HoldOutTuner, replay::ReplayTuner};
use crate::{
    Error, Paragraph, Progress, Result, Settings,
    error::check_not_stopped,
    id::Id,
    interactions::{Dataset, DatasetView, RowSelection, iter_reviews},
    math::trim_heap,
    model::{
        derive::{Pipeline, Step},
        text_encoder::TextEncoder,
        trained::Model,
        vocabulary::store_network,
    },
    progress::MutedProgress,
    rank::tables::{DESCRIPTION_VECTORS, REVIEW_VECTORS},
    table::{RowSet, Tables},
    text::{Corpus, Document, NetworkShape, NetworkTrainer, Vocabulary},
};

/// Trains the paragraph vectors, tunes the blend, and derives all other tables.
pub struct Trainer<'a> {
    config: &'a TrainingConfig,
    progress: &'a dyn Progress,
}

impl<'a> Trainer<'a> {
    pub fn new(config: &'a TrainingConfig, progress: &'a dyn Progress) -> Self {
        Self { config, progress }
    }

    /// Trains on `input`, a subset of `data`. No other observation or text of `data` affects the model.
    pub fn fit_subset(&self, data: &Dataset, input: DatasetView<'_>) -> Result<Model> {
        let model = self.fit_text(data, input)?;
        self.fit_interactions(model, input, &data.select_all_rows())
    }

    /// Trains on all of `data`, and frees its corpus after the text phase to lower peak memory.
    pub fn fit_owned(&self, mut data: Dataset) -> Result<Model> {
        trim_heap();
        let model = self.fit_text(&data, data.as_view())?;
        data.corpus = Corpus::default();
        trim_heap();
        self.fit_interactions(model, data.as_view(), &data.select_all_rows())
    }

    /// Returns a model that has only its initial metadata, its network and its paragraph vectors.
    fn fit_text(&self, data: &Dataset, input: DatasetView<'_>) -> Result<Model> {
        let create_model =
            |token_count| Model::new(self.config.create_metadata(data.scale, input, token_count), Tables::default());
        if !self.config.method.uses_text() {
            return Ok(create_model(0));
        }
        let Settings { dims, window, combine, min_count, sample, seed, .. } = self.config.settings;
        let descriptions = input.catalog_items.iter().filter_map(|entry| Some((entry.document_index?, entry.item)));
        let texts =
            iter_reviews(input.observations).map(|(row, review)| (review.document_index, row.item)).chain(descriptions);
        let vocabulary =
            Vocabulary::from_corpus(&data.corpus, texts.clone().map(|(text, _)| text), min_count as u64, sample);

        let mut model = create_model(vocabulary.occurrences);
        let Settings { paragraph, epochs, .. } = model.meta.settings;
        let documents = (0..).zip(texts).map(|(index, (text, item))| Document {
            text,
            paragraph: if paragraph == Some(Paragraph::Item) { item.number() } else { index },
        });
        let (shape, epochs) = (NetworkShape { dims, window, combine }, epochs.unwrap_or(1));
        let network = NetworkTrainer { corpus: &data.corpus, vocabulary: &vocabulary, shape, epochs, seed }
            .train_network(documents.collect(), self.progress);
        check_not_stopped(self.progress)?;
        store_network(model.tables_mut(), vocabulary, network);
        self.encode_texts(&mut model, data, input)?;
        Ok(model)
    }

    fn encode_texts(&self, model: &mut Model, data: &Dataset, input: DatasetView<'_>) -> Result<()> {
        self.progress.phase("infer", model.meta.reviews);
        let encoder = TextEncoder::new(model);
        let corpus = encoder.map_corpus(&data.corpus);
        let row_count = iter_reviews(input.observations).map(|(_, review)| review.id.index() + 1).max().unwrap_or(0);
        let review_vectors =
            encoder.encode_reviews(&corpus, &RowSet::All(row_count), input.observations, self.progress);
        check_not_stopped(self.progress)?;
        let description_vectors =
            encoder.encode_descriptions(&corpus, &data.select_all_rows().items, input.catalog_items);
        model.tables_mut().put_block(&REVIEW_VECTORS, review_vectors);
        model.tables_mut().put_block(&DESCRIPTION_VECTORS, description_vectors);
        Ok(())
    }

    fn fit_interactions(&self, mut model: Model, input: DatasetView<'_>, all_rows: &RowSelection) -> Result<Model> {
        let mut pipeline = Pipeline::for_training(input, all_rows, self.progress);
        // The steps before the histories read no observations, so tuning shares their tables.
        pipeline.run_steps(&mut model, ..Step::Histories)?;
        if self.config.method.is_tuned() {
            self.tune_metadata(&mut model, input, all_rows)?;
        }
        check_not_stopped(self.progress)?;
        self.progress.phase("factors", model.meta.settings.iterations.unwrap_or(1) as u64);
        pipeline.run_steps(&mut model, Step::Histories..)?;

        model.meta.als.write_to(&mut model.meta.settings);
        if model.tables().find_non_finite_table().is_some() { Err(Error::Diverged) } else { Ok(model) }
    }

    fn tune_metadata(&self, model: &mut Model, input: DatasetView<'_>, all_rows: &RowSelection) -> Result<()> {
        self.progress.phase("tune", 0);
        let progress = &MutedProgress(self.progress);
        if model.meta.ranking.clock.now.is_some() {
            ReplayTuner { input, all_rows, progress }.tune_metadata(model)
        } else {
            HoldOutTuner { input, all_rows, overrides: &self.config.settings, progress }.tune_metadata(model)
        }
    }
}
