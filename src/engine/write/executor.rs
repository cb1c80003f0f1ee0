//! Runs write requests: opens the store as each operation requires, resolves its options and reports its notices.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    hidden::HiddenItems,
    ingest::preview_with,
    notices,
    rejects::RejectLog,
    request::{EvaluateRequest, IngestRequest, InputRequest, UndoRequest, WriteRequest},
    response::{BackupSummary, WriteResponse, WriteSummary},
    validate::validate_request,
    writer::Writer,
};
use crate::{
    IfLocked, IfMissing, MigrationSummary, OnReject, Progress, Reader, Result, Settings, WriterOptions,
    error::WithPath,
    store::{StoreDirectory, preview_undo, wait_for_purge},
};

/// Runs [`WriteRequest`]s on one store. Unlike a [`Writer`], it holds the writer lock only during a request that needs
/// it.
///
/// Every request migrates a store of an older format first, except for a backup and a dry run.
#[derive(Clone)]
pub struct WriteExecutor {
    store_path: PathBuf,
    options: WriterOptions,
}

impl WriteExecutor {
    /// Opens nothing yet. By default, the executor waits for other writers and reports no progress.
    pub fn new(store_path: impl AsRef<Path>) -> Self {
        Self { store_path: store_path.as_ref().to_owned(), options: WriterOptions::default() }
    }

    /// Sets what a request does if another writer holds the lock.
    #[must_use]
    pub fn with_if_locked(mut self, if_locked: IfLocked) -> Self {
        self.options.if_locked = if_locked;
        self
    }

    /// Sets the receiver of progress, notices and warnings.
    #[must_use]
    pub fn with_progress(mut self, progress: Arc<dyn Progress>) -> Self {
        self.options.progress = progress;
        self
    }

    /// Validates `request`, resolves it against the store's saved settings, and runs it.
    pub fn execute(&self, request: &WriteRequest) -> Result<WriteResponse> {
        self.execute_with_rejects(request, &mut |_| Ok(()))
    }

    /// Like [`Self::execute`], and passes each rejected row to `on_reject` as it is read.
    pub fn execute_with_rejects(&self, request: &WriteRequest, on_reject: OnReject<'_>) -> Result<WriteResponse> {
        validate_request(request, &self.store_path)?;
        let progress = &self.options.progress;
        let summary = match request {
            WriteRequest::Ingest(request) if request.dry_run => return self.preview_ingest(request, on_reject),
            WriteRequest::Ingest(request) => return self.run_ingest(request, on_reject),
            WriteRequest::Catalog(input) => return self.load_catalog(input, on_reject),
            WriteRequest::Evaluate(request) => return self.run_evaluation(request),
            WriteRequest::Train(request) => {
                let mut writer = self.open_writer(IfMissing::Fail)?;
                WriteSummary::Train(writer.train(&request.settings.apply_to(&writer.settings()?))?.into())
            }
            WriteRequest::Hide(request) => {
                let hide = if request.replace { HiddenItems::replace } else { HiddenItems::hide };
                let items = request.read_items()?;
                WriteSummary::Hidden(hide(&self.open_hidden_items()?, &items)?)
            }
            WriteRequest::Unhide(request) => WriteSummary::Hidden(self.open_hidden_items()?.unhide(&request.items)?),
            WriteRequest::Remove(request) => {
                notices::report_pairs_without_user(&request.pairs, &**progress);
                WriteSummary::Remove(self.open_writer(IfMissing::Fail)?.remove_reviews(&request.to_review_refs())?)
            }
            WriteRequest::Forget(request) => {
                let summary = self.open_writer(IfMissing::Fail)?.erase_users(&request.users)?;
                notices::report_unknown_users(&summary, &**progress);
                let may_wait = self.options.if_locked == IfLocked::Wait;
                wait_for_purge(&StoreDirectory::new(&self.store_path), may_wait, &**progress)?;
                WriteSummary::Forget(summary)
            }
            WriteRequest::Undo(request) => return self.run_undo(*request),
            WriteRequest::Check(request) => {
                let check = if request.repair { Writer::repair } else { Writer::check };
                WriteSummary::Check(check(&mut self.open_writer(IfMissing::Fail)?)?)
            }
            WriteRequest::Backup(request) => {
                let reviews = Reader::open(&self.store_path)?.backup(&request.target, progress.clone())?;
                WriteSummary::Backup(BackupSummary { backup: request.target.display().to_string(), reviews })
            }
            WriteRequest::Migrate => WriteSummary::Migrate(self.migrate_store()?),
        };
        Ok(summary.into())
    }

    fn run_ingest(&self, request: &IngestRequest, on_reject: OnReject<'_>) -> Result<WriteResponse> {
        let mut writer = self.open_writer(IfMissing::Create)?;
        let options = request.resolve_options(&writer.settings()?);
        run_with_reject_log(&request.input, on_reject, |on_reject| {
            let summary = writer.ingest_files(&request.input.sources, &options, on_reject)?;
            notices::report_ingested_files(&summary.files, &*self.options.progress);
            Ok(WriteSummary::Ingest(summary.into()))
        })
    }

    fn preview_ingest(&self, request: &IngestRequest, on_reject: OnReject<'_>) -> Result<WriteResponse> {
        let resolve_options = |saved: &Settings| request.resolve_options(saved);
        run_with_reject_log(&request.input, on_reject, |on_reject| {
            let preview = preview_with(&self.store_path, &request.input.sources, resolve_options, on_reject)?;
            notices::report_ingested_files(&preview.summary.files, &*self.options.progress);
            Ok(WriteSummary::IngestPreview(preview.into()))
        })
    }

    fn load_catalog(&self, input: &InputRequest, on_reject: OnReject<'_>) -> Result<WriteResponse> {
        let (mut writer, options) = (self.open_writer(IfMissing::Create)?, input.to_read_options());
        run_with_reject_log(input, on_reject, |on_reject| {
            Ok(WriteSummary::Catalog(match input.resolve_replace() {
                Some(removal) => writer.replace_catalog_files(&input.sources, &options, removal, on_reject)?,
                None => writer.catalog_files(&input.sources, &options, on_reject)?,
            }))
        })
    }

    fn run_evaluation(&self, request: &EvaluateRequest) -> Result<WriteResponse> {
        self.migrate_store()?;
        let reader = Reader::open(&self.store_path)?;
        let evaluation = reader.evaluate(&request.resolve_options(&reader.settings()?)?, &*self.options.progress)?;
        let report_error =
            request.report.as_ref().and_then(|path| fs::write(path, evaluation.to_html()).with_path(path).err());
        Ok(WriteResponse { report_error, ..WriteSummary::Evaluate(evaluation.into()).into() })
    }

    fn run_undo(&self, request: UndoRequest) -> Result<WriteResponse> {
        let (summary, predicted_error) = if request.dry_run {
            let preview = preview_undo(&StoreDirectory::new(&self.store_path), request.resolve_removal())?;
            (preview.summary, preview.limit_error)
        } else {
            (self.open_writer(IfMissing::Fail)?.undo_with(request.resolve_removal())?, None)
        };
        notices::report_undo(&summary, request.dry_run, &*self.options.progress);
        Ok(WriteResponse { predicted_error, ..WriteSummary::Undo(summary).into() })
    }

    fn open_writer(&self, if_missing: IfMissing) -> Result<Writer> {
        Writer::open_with(&self.store_path, WriterOptions { if_missing, ..self.options.clone() })
    }

    fn open_hidden_items(&self) -> Result<HiddenItems> {
        self.migrate_store()?;
        HiddenItems::open(&self.store_path)
    }

    /// Operations that do not open a `Writer` call this first, so that a migration uses this executor's options.
    fn migrate_store(&self) -> Result<MigrationSummary> {
        crate::migrate(&self.store_path, self.options.clone())
    }
}

/// Runs `load` with a callback that passes each rejected row to `on_reject` and records it as `input` specifies.
fn run_with_reject_log(
    input: &InputRequest,
    on_reject: OnReject<'_>,
    load: impl FnOnce(OnReject<'_>) -> Result<WriteSummary>,
) -> Result<WriteResponse> {
    let mut log = RejectLog::create(input)?;
    let summary = load(&mut |reject| on_reject(reject).and_then(|()| log.record_reject(reject)))?;
    Ok(WriteResponse { rejects: log.into_retained(), ..summary.into() })
}
