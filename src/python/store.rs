//! The native methods behind `parvecmf.Store`. Each `listener` parameter is a `parvecmf._listener.Listener`.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
};

use parvecmf::{
    Answer, BackupRequest, Error, EvaluateRequest, IfLocked, IngestRequest, Invalid, Operation, Progress, Reader,
    RecommendRequest, Request, SimilarRequest, WriteExecutor, WriteRequest, WriteResponse, WriteSummary,
    input::{self, Field, InputError, Reject, Source},
};
use pyo3::prelude::*;

use super::{
    arguments::{from_json, parse_field, parse_variant, to_json},
    call::{CallProgress, lock_mutex, run_without_gil},
    errors::{format_error, to_exception},
    exports::{EventTable, ReviewTable, VectorTable},
    tables::{AnswerTable, to_source},
};

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "parvecmf._native")]
pub struct Store {
    path: PathBuf,
    /// 0 means one per core.
    threads: usize,
    if_locked: IfLocked,
    /// With the id of the process that opened it, because a SQLite connection must not be used after a fork.
    reader: Mutex<Option<(u32, Reader)>>,
    /// Receives the reader's notices: it migrates a store of an older format that replaces this one.
    reader_progress: Arc<CallProgress>,
}

impl Store {
    fn get_cached_reader(&self) -> Option<Reader> {
        let mut cached = lock_mutex(&self.reader);
        cached.take_if(|(process, _)| *process != std::process::id());
        cached.as_ref().map(|(_, reader)| reader.clone())
    }

    fn open_reader(&self) -> Result<Reader, Error> {
        if let Some(reader) = self.get_cached_reader() {
            return Ok(reader);
        }
        let reader = Reader::open_with_progress(&self.path, self.reader_progress.clone())?;
        Ok(lock_mutex(&self.reader).insert((std::process::id(), reader)).1.clone())
    }

    /// Runs `read` without the GIL. The first read migrates an older store, with this call's listener.
    fn run_read<T: Send>(
        &self,
        listener: &Object<'_>,
        threads: usize,
        read: impl FnOnce(&Reader, &CallProgress) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        if listener.py().detach(|| self.get_cached_reader().is_none() && self.needs_migration()) {
            self.run_write(listener, &WriteRequest::Migrate)?;
        }
        let result = run_without_gil(listener, threads, |progress| read(&self.open_reader()?, progress));
        self.reader_progress.forward_messages(listener)?;
        result
    }

    fn run_write(&self, listener: &Object<'_>, request: &WriteRequest) -> PyResult<WriteResponse> {
        let mut response = run_without_gil(listener, self.threads, |progress| {
            if self.opens_sled(request) {
                check_not_forked()?;
            }
            let executor = WriteExecutor::new(&self.path).with_if_locked(self.if_locked);
            let result = executor.with_progress(progress.clone()).execute(request);
            self.get_cached_reader().iter().for_each(Reader::release_stale_files);
            let response = result?;
            warn_about_rejects(&response, progress);
            if let Some(error) = &response.predicted_error {
                progress.warning(&format!("without dry_run, this fails: {}", format_error(error)));
            }
            Ok(response)
        })?;
        response.report_error.take().map_or(Ok(response), |error| Err(to_exception(&error)))
    }

    fn opens_sled(&self, request: &WriteRequest) -> bool {
        match request {
            WriteRequest::Ingest(ingest) => !ingest.dry_run,
            WriteRequest::Undo(undo) => !undo.dry_run,
            WriteRequest::Evaluate(_) | WriteRequest::Hide(_) | WriteRequest::Unhide(_) | WriteRequest::Migrate => {
                self.needs_migration()
            }
            _ => true,
        }
    }

    /// An error, such as a missing store, is left for the operation itself to report.
    fn needs_migration(&self) -> bool {
        parvecmf::needs_migration(&self.path).unwrap_or(false)
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(path: PathBuf, threads: usize, wait: bool) -> Self {
        let if_locked = if wait { IfLocked::Wait } else { IfLocked::Fail };
        Self { path, threads, if_locked, reader: Mutex::default(), reader_progress: Arc::default() }
    }

    fn close(&self) {
        lock_mutex(&self.reader).take();
    }

    /// Runs a write request that refers to no file, and returns the response as JSON.
    fn execute_write(&self, listener: &Object<'_>, request: &str) -> PyResult<String> {
        to_json(&self.run_write(listener, &from_json(request)?)?)
    }

    /// Runs an ingest, a catalogue load or a `hide` on `data`, and returns the response as JSON.
    fn execute_load(
        &self,
        listener: &Object<'_>,
        request: &str,
        data: Vec<Object<'_>>,
        rejects_file: Option<PathBuf>,
    ) -> PyResult<String> {
        let mut request = from_json(request)?;
        if let WriteRequest::Ingest(IngestRequest { input, .. }) | WriteRequest::Catalog(input) = &mut request {
            input.sources = data.iter().map(to_source).collect::<PyResult<_>>()?;
            input.rejects_file = rejects_file;
        } else if let WriteRequest::Hide(hide) = &mut request {
            hide.sources = data.iter().map(to_source).collect::<PyResult<_>>()?;
        }
        to_json(&self.run_write(listener, &request)?)
    }

    /// Returns the JSON array `[verdict, evaluation]`.
    fn execute_evaluation(
        &self,
        listener: &Object<'_>,
        request: &str,
        test: Option<Object<'_>>,
        lists: Option<Object<'_>>,
        report: Option<PathBuf>,
    ) -> PyResult<String> {
        let (test, lists) = (test.as_ref().map(to_source).transpose()?, lists.as_ref().map(to_source).transpose()?);
        let request = WriteRequest::Evaluate(EvaluateRequest { test, lists, report, ..from_json(request)? });
        let summary = self.run_write(listener, &request)?.summary;
        let verdict = match &summary {
            WriteSummary::Evaluate(evaluation) => evaluation.foremost().verdict(),
            _ => None,
        };
        to_json(&(verdict, summary))
    }

    fn execute_backup(&self, listener: &Object<'_>, target: PathBuf) -> PyResult<String> {
        to_json(&self.run_write(listener, &WriteRequest::Backup(BackupRequest { target }))?)
    }

    fn read_status(&self, listener: &Object<'_>) -> PyResult<String> {
        to_json(&self.run_read(listener, self.threads, |reader, _| reader.status())?)
    }

    /// Returns the history entries of `kind`, or all of them, as a JSON array.
    fn read_history(&self, listener: &Object<'_>, kind: Option<&str>) -> PyResult<String> {
        let kind: Option<Operation> = kind.map(|kind| parse_variant("kind", kind)).transpose()?;
        let mut entries = self.run_read(listener, 1, |reader, _| reader.history())?;
        entries.retain(|entry| kind.is_none_or(|kind| kind == entry.kind));
        to_json(&entries)
    }

    /// Returns `text`, `integer` or `uuid`.
    fn read_id_type(&self, py: Python<'_>, field: &str) -> PyResult<&'static str> {
        let field = parse_field(field)?;
        Ok(py.detach(|| self.open_reader()?.id_type(field)).map_err(|error| to_exception(&error))?.into())
    }

    /// Returns the rows of the answer as a record batch, or an explanation as JSON.
    fn execute_query<'py>(&self, listener: &Object<'py>, request: &str) -> PyResult<Object<'py>> {
        let request: Request = from_json(request)?;
        let list_count = match &request {
            Request::Recommend(RecommendRequest { all: false, users, .. }) => Some(users.len() as u64),
            Request::Recommend(_) | Request::Audience(_) => None,
            Request::Similar(SimilarRequest { all, user, .. }) if *all || user.is_some() => None,
            _ => Some(1),
        };
        // Starting a thread per core takes longer than computing one list.
        let threads = if list_count.is_some_and(|count| count <= 1) { 1 } else { self.threads };
        let (mut table, mut explanation) = (AnswerTable::new(request.columns()), None);
        self.run_read(listener, threads, |reader, progress| {
            progress.phase("lists", list_count.unwrap_or(0));
            reader.answer(&request, |answer| {
                table.push_answer(&answer);
                match answer {
                    Answer::Notice(notice) => progress.warning(&notice.to_string()),
                    Answer::Explanation(value) => explanation = Some(value),
                    _ => progress.advance(1),
                }
                progress.check_not_stopped()
            })
        })?;
        match explanation {
            Some(explanation) => Ok(to_json(&explanation)?.into_pyobject(listener.py())?.into_any()),
            None => table.into_python(listener.py()),
        }
    }

    fn export_reviews<'py>(&self, listener: &Object<'py>) -> PyResult<Object<'py>> {
        let mut table = ReviewTable::default();
        self.run_read(listener, 1, |reader, progress| {
            progress.phase("export", 0);
            reader.export_numbered_reviews(|number, review| {
                table.push_review(number, review);
                progress.advance(1);
                progress.check_not_stopped()
            })
        })?;
        table.into_python(listener.py())
    }

    fn export_events<'py>(&self, listener: &Object<'py>) -> PyResult<Object<'py>> {
        let mut table = EventTable::default();
        self.run_read(listener, 1, |reader, progress| {
            progress.phase("export", 0);
            reader.export_events(|event| {
                table.push_event(event);
                progress.advance(1);
                progress.check_not_stopped()
            })
        })?;
        table.into_python(listener.py())
    }

    fn export_vectors<'py>(&self, listener: &Object<'py>, kind: &str) -> PyResult<Object<'py>> {
        let (kind, mut table) = (parse_variant("kind", kind)?, VectorTable::default());
        self.run_read(listener, self.threads, |reader, progress| {
            reader.export_vectors(kind, |row| {
                table.push_row(row);
                progress.check_not_stopped()
            })
        })?;
        table.into_python(listener.py())
    }

    #[staticmethod]
    fn read_ids(data: &Object<'_>, field: &str) -> PyResult<Vec<String>> {
        let field = parse_field(field)?;
        read_source(data, |source| input::read_ids(source, field))
    }

    #[staticmethod]
    fn read_pairs(data: &Object<'_>) -> PyResult<Vec<(String, String)>> {
        read_source(data, input::read_pairs)
    }

    /// `field` is `user` for lists of users, and `item` for lists of items.
    #[staticmethod]
    fn read_exclusions(data: &Object<'_>, field: &str) -> PyResult<Vec<(Option<String>, String)>> {
        let lists_users = parse_field(field)? == Field::User;
        read_source(data, if lists_users { input::read_excluded_users } else { input::read_exclusions })
    }
}

/// Fails in a child that was forked after its parent opened sled. sled's background threads do not survive a fork, so
/// the child would wait for them forever.
fn check_not_forked() -> Result<(), Error> {
    static SLED_PROCESS: OnceLock<u32> = OnceLock::new();
    if *SLED_PROCESS.get_or_init(std::process::id) != std::process::id() {
        let message = "a process that was forked after a write cannot write or migrate; use the start method \"spawn\"";
        return Err(Invalid::Request(message).into());
    }
    Ok(())
}

fn warn_about_rejects(response: &WriteResponse, progress: &CallProgress) {
    let count = match &response.summary {
        WriteSummary::Ingest(summary) => summary.rejected,
        WriteSummary::IngestPreview(preview) => preview.summary.rejected,
        WriteSummary::Catalog(summary) => summary.rejected,
        _ => return,
    };
    if let Some(Reject { file, line, cause, .. }) = response.rejects.iter().flatten().next() {
        progress.warning(&format!(
            "{count} bad row(s) were skipped; see \"rejects\" in the result. {file}, line {line}: {cause}"
        ));
    }
}

fn read_source<T: Send>(data: &Object<'_>, read: impl FnOnce(&Source) -> Result<T, InputError> + Send) -> PyResult<T> {
    let source = to_source(data)?;
    data.py().detach(|| read(&source)).map_err(|error| to_exception(&error.into()))
}
