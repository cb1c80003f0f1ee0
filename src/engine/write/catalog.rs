//! The methods of [`Writer`] that load the catalogue.

use super::writer::Writer;
use crate::{
    CatalogEntry, CatalogSummary, Invalid, OnReject, Operation, Removal, Result,
    ingest::{CatalogWriter, run_pipeline},
    input::{
        self, Field, FileReport, ReadOptions, ReaderCallback, ReaderEvent, Row, Source, rules::validate_catalog_entry,
    },
    store::{ItemRepository, LayoutRepository, Store, SyncGoal},
};

impl Writer {
    /// Atomically merges the entries of `sources` into the catalogue, and updates the model.
    pub fn catalog_files(
        &mut self,
        sources: &[Source],
        options: &ReadOptions,
        on_reject: OnReject<'_>,
    ) -> Result<CatalogSummary> {
        self.load_catalog(None, |store, catalog| add_files(store, catalog, sources, options, on_reject))
    }

    /// Replaces the catalogue with the entries of `sources`. Stored entries and fields that they omit are removed.
    pub fn replace_catalog_files(
        &mut self,
        sources: &[Source],
        options: &ReadOptions,
        removal: Removal,
        on_reject: OnReject<'_>,
    ) -> Result<CatalogSummary> {
        self.load_catalog(Some(removal), |store, catalog| add_files(store, catalog, sources, options, on_reject))
    }

    /// Atomically merges `entries` into the catalogue, and updates the model. As in a file, values are trimmed, and a
    /// blank value keeps the stored value.
    pub fn catalog(&mut self, entries: impl IntoIterator<Item = CatalogEntry>) -> Result<CatalogSummary> {
        self.load_catalog(None, |_, catalog| add_entries(catalog, entries))
    }

    /// Replaces the catalogue with `entries`.
    pub fn replace_catalog(
        &mut self,
        entries: impl IntoIterator<Item = CatalogEntry>,
        removal: Removal,
    ) -> Result<CatalogSummary> {
        self.load_catalog(Some(removal), |_, catalog| add_entries(catalog, entries))
    }

    fn load_catalog(
        &mut self,
        replace: Option<Removal>,
        add_rows: impl FnOnce(&Store, &mut CatalogWriter<'_>) -> Result<Vec<FileReport>>,
    ) -> Result<CatalogSummary> {
        self.store.run_operation(Operation::Catalog, |store| {
            let summary = store.commit_change(Operation::Catalog, |database| {
                let mut catalog = CatalogWriter::new(database, replace)?;
                let files = add_rows(store, &mut catalog)?;
                let (summary, load_id) = catalog.finish()?;
                LayoutRepository::new(database).save_layouts(load_id, files.iter().map(|file| &file.layout))?;
                store.require_memory_to_sync()?;
                for file in &files {
                    file.tell(&*store.progress);
                    let missing = file.missing.iter().copied().filter(|&field| field != Field::Status);
                    let missing = Vec::from_iter(missing.map(Field::name)).join(", ");
                    if replace.is_some() && summary.updated > 0 && !missing.is_empty() {
                        store.progress.warning(&format!(
                            "{}: no column for {missing}, so these fields are cleared for its items",
                            file.file
                        ));
                    }
                }
                Ok(summary)
            })?;
            store.sync_model(SyncGoal::Current)?;
            Ok(summary)
        })
    }
}

fn add_files(
    store: &Store,
    catalog: &mut CatalogWriter<'_>,
    sources: &[Source],
    options: &ReadOptions,
    on_reject: OnReject<'_>,
) -> Result<Vec<FileReport>> {
    let (layouts, used_items) = (
        LayoutRepository::new(&store.database).list_layouts()?,
        ItemRepository::new(&store.database).read_used_item_names()?,
    );
    let read_sources = |on_event: ReaderCallback<'_, CatalogEntry>| {
        input::stream_catalog(sources, options, &layouts, &used_items, on_event)
    };
    let count_text_bytes = |entry: &CatalogEntry| {
        [&entry.title, &entry.category, &entry.description].into_iter().flatten().map(String::len).sum()
    };
    let files = run_pipeline(read_sources, &*store.progress, count_text_bytes, |event| match event {
        ReaderEvent::Row(Row::Good(entry)) => catalog.add_entry(entry),
        ReaderEvent::Row(Row::Bad(reject)) => {
            catalog.summary.read += 1;
            catalog.summary.rejected += 1;
            on_reject(reject)
        }
        ReaderEvent::RejectedKeys(row) => catalog.record_rejected_row(row),
        _ => Ok(()),
    })?;
    catalog.summary.unpublished = files.iter().map(|file| file.unpublished).sum();
    catalog.summary.read += catalog.summary.unpublished;
    Ok(files)
}

fn add_entries(
    catalog: &mut CatalogWriter<'_>,
    entries: impl IntoIterator<Item = CatalogEntry>,
) -> Result<Vec<FileReport>> {
    for (number, entry) in (1..).zip(entries) {
        catalog.add_entry(&validate_catalog_entry(entry).map_err(|fault| Invalid::Row { number, fault })?)?;
    }
    Ok(Vec::new())
}
