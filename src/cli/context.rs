//! The global options and output streams that every command receives.

use std::{path::PathBuf, sync::Arc};

use parvecmf::{IfLocked, Progress, Reader, WriteExecutor, WriteRequest, WriteResponse, WriteSummary};

use super::{
    error::Result,
    hints::format_error,
    output::{stdout::Output, terminal::Terminal},
};

pub struct Context {
    pub store_path: PathBuf,
    pub if_locked: IfLocked,
    pub output: Output,
    pub terminal: Arc<Terminal>,
}

impl Context {
    /// The reader's first query migrates a store of an older format, and reports that on the terminal.
    pub fn open_reader(&self) -> Result<Reader> {
        // A query that migrates always waits for the writer lock, which `--no-wait` forbids.
        if self.if_locked == IfLocked::Fail {
            self.migrate_store()?;
        }
        Ok(Reader::open_with_progress(&self.store_path, self.terminal.clone())?)
    }

    pub fn migrate_store(&self) -> Result {
        Ok(self.create_executor().execute(&WriteRequest::Migrate).map(drop)?)
    }

    pub fn create_executor(&self) -> WriteExecutor {
        WriteExecutor::new(&self.store_path).with_if_locked(self.if_locked).with_progress(self.terminal.clone())
    }

    /// Executes `request` and prints its summary.
    pub fn run_write(&mut self, request: &WriteRequest) -> Result<WriteSummary> {
        let WriteResponse { summary, predicted_error, .. } = self.create_executor().execute(request)?;
        if let Some(error) = predicted_error {
            self.terminal.warning(&format!("without --dry-run, this fails: {}", format_error(&error)));
        }
        self.output.print_summary(&summary)?;
        Ok(summary)
    }
}
