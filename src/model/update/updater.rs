//! Computes the patch that brings a model up to date.

use super::delta::Delta;
use crate::{
    Error, Result, Silent,
    id::{ItemId, UserItemPair},
    interactions::{
        ChangeSet, Dataset, DatasetView, InteractionId, InteractionKey, Observation, RowSelection, iter_reviews,
    },
    model::{
        derive::{Pipeline, Retractions, UpdateScope},
        text_encoder::TextEncoder,
        trained::Model,
    },
    rank::tables::{DESCRIPTION_VECTORS, REVIEW_VECTORS},
    table::RowSet,
};

/// Applies one batch of changes to a copy of a model. The copy shares the original's rows, and gains patch blocks.
pub struct Updater {
    model: Model,
}

/// The input of one update.
#[derive(Clone, Copy)]
struct UpdateBatch<'a> {
    /// The added observations. If `updated_catalog_items` is not empty, it also has the whole catalogue.
    added: DatasetView<'a>,
    removed: &'a [InteractionKey<InteractionId>],
    updated_catalog_items: &'a [ItemId],
}

impl Updater {
    pub fn new(base: &Model) -> Self {
        base.tables().build_key_indexes();
        Self { model: base.clone() }
    }

    /// Returns the patch for `changes`, and the numbers of users and items whose factors were solved again.
    pub fn compute_patch(self, changes: &ChangeSet) -> Result<(Model, UserItemPair<u64>)> {
        let Delta { added, removed } = Delta::new(&self.model, changes);
        let batch = UpdateBatch {
            added: DatasetView { observations: &added, catalog_items: &changes.added.catalog_items },
            removed: &removed,
            updated_catalog_items: &changes.updated_catalog_items,
        };
        self.compute_batch_patch(&changes.added, batch)
    }

    /// Returns the model with `observations` added, for observations whose paragraph vectors it already has.
    /// The new patch blocks are not merged.
    pub(in crate::model) fn append_encoded(mut self, observations: &[Observation]) -> Result<Model> {
        let added = DatasetView { observations, catalog_items: &[] };
        self.derive_tables(UpdateBatch { added, removed: &[], updated_catalog_items: &[] }, 0)?;
        Ok(self.model)
    }

    /// `data` supplies the corpus and the range of ids.
    fn compute_batch_patch(mut self, data: &Dataset, batch: UpdateBatch<'_>) -> Result<(Model, UserItemPair<u64>)> {
        self.model.tables_mut().start_patch();
        if self.model.meta.method.uses_text() {
            self.encode_texts(data, batch);
        }
        let solved_counts = self.derive_tables(batch, data.select_all_rows().items.len())?;
        let tables = self.model.tables().collect_patch();
        if tables.find_non_finite_table().is_some() {
            return Err(Error::Diverged);
        }
        Ok((Model::new(self.model.meta, tables), solved_counts))
    }

    /// Infers the vectors of added reviews and updated descriptions, and clears those of removed reviews.
    fn encode_texts(&mut self, data: &Dataset, batch: UpdateBatch<'_>) {
        let DatasetView { observations, catalog_items: catalog } = batch.added;
        let added_reviews = iter_reviews(observations).map(|(_, review)| review);
        let removed_review_ids = batch.removed.iter().filter_map(|key| key.id.as_review_id());
        let review_rows =
            RowSet::from_unsorted(added_reviews.clone().map(|review| review.id).chain(removed_review_ids));
        let item_rows = RowSet::from_unsorted(batch.updated_catalog_items.iter().copied());

        let encoder = TextEncoder::new(&self.model);
        let corpus = encoder.map_corpus(&data.corpus);
        let review_vectors = encoder.encode_reviews(&corpus, &review_rows, observations, &Silent);
        let description_vectors = encoder.encode_descriptions(&corpus, &item_rows, catalog);
        self.model.tables_mut().put_block(&REVIEW_VECTORS, review_vectors);
        self.model.tables_mut().put_block(&DESCRIPTION_VECTORS, description_vectors);

        let updated_entries = catalog.iter().filter(|entry| item_rows.index_of(entry.item).is_some());
        let descriptions = updated_entries.filter_map(|entry| entry.document_index);
        for document in added_reviews.map(|review| review.document_index).chain(descriptions) {
            let (token_count, unknown_count) = corpus.count_tokens(document);
            self.model.meta.since_training.words += token_count;
            self.model.meta.since_training.unknown_words += unknown_count;
        }
    }

    /// Updates the counts, the clock and every derived table. Returns the numbers of changed users and items.
    fn derive_tables(&mut self, batch: UpdateBatch<'_>, item_count: usize) -> Result<UserItemPair<u64>> {
        let UpdateBatch { added, removed, updated_catalog_items } = batch;
        let meta = &mut self.model.meta;
        meta.update_counts(added.observations, removed);
        let scope = UpdateScope {
            retractions: Retractions {
                ids: removed.iter().map(|key| key.id).collect(),
                flushed_items: removed
                    .iter()
                    .map(|key| key.item)
                    .chain(updated_catalog_items.iter().copied())
                    .collect(),
            },
            updated_catalog_items: updated_catalog_items.to_vec(),
            item_count,
            has_clock_advanced: meta.ranking.clock.advance_time(added.observations.iter().map(|row| row.time)),
        };
        let mut pipeline = Pipeline::for_update(added, select_changed_rows(batch), scope);
        pipeline.run_steps(&mut self.model, ..)?;
        let RowSelection { users, items } = pipeline.changed_rows();
        Ok(UserItemPair { users: users.len() as u64, items: items.len() as u64 })
    }
}

/// Appends more of `data`, the dataset that `model` was trained on a part of, and merges the patches in memory.
/// `added` has the new observations and the whole current catalogue, in which `updated_catalog_items` have changed.
pub fn append_in_memory(
    model: Model,
    data: &Dataset,
    added: DatasetView<'_>,
    updated_catalog_items: &[ItemId],
) -> Result<Model> {
    let batch = UpdateBatch { added, removed: &[], updated_catalog_items };
    let (patch, _) = Updater::new(&model).compute_batch_patch(data, batch)?;
    let mut model = model.with_patch(&patch);
    model.tables_mut().merge_patches();
    Ok(model)
}

/// Returns the registered users and the items that `batch` refers to.
fn select_changed_rows(batch: UpdateBatch<'_>) -> RowSelection {
    let added = batch.added.observations.iter().map(|row| (row.user, row.item));
    let pairs = added.chain(batch.removed.iter().map(|key| (key.user, key.item)));
    RowSelection {
        users: RowSet::from_unsorted(pairs.clone().map(|(user, _)| user).filter(|user| !user.is_guest())),
        items: RowSet::from_unsorted(pairs.map(|(_, item)| item).chain(batch.updated_catalog_items.iter().copied())),
    }
}
