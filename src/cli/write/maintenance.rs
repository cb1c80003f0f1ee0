//! `check`, `backup` and `migrate`.

use std::path::PathBuf;

use clap::Args;
use parvecmf::{BackupRequest, CheckRequest, WriteRequest, WriteSummary};

use crate::cli::{
    context::Context,
    error::{CliError, Result},
};

/// Verify SQLite, checksums, watermarks and vectors; exits 1 if the store is damaged
#[derive(Args)]
#[command(after_help = "Example:\n  parvecmf check --repair")]
pub struct CheckCommand {
    /// Rebuild damaged model files
    #[arg(long)]
    repair: bool,
}

impl CheckCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let summary = context.run_write(&WriteRequest::Check(CheckRequest { repair: self.repair }))?;
        if let WriteSummary::Check(report) = summary
            && let Some(problem) = report.problems.first()
        {
            let hint = if self.repair {
                "this cannot be rebuilt, so restore a backup"
            } else {
                "run `parvecmf check --repair`"
            };
            return Err(CliError::Other(format!("the store is damaged ({problem}); {hint}")));
        }
        Ok(())
    }
}

/// Copy the store, even while it is in use, without modifying it; exits 1 after copying a damaged store
#[derive(Args)]
#[command(after_help = "Example:\n  parvecmf backup /backups/parvecmf-2024-05-01")]
pub struct BackupCommand {
    /// A new or empty directory, which becomes a complete store
    #[arg(value_name = "DIR")]
    target: PathBuf,
}

impl BackupCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        context.run_write(&WriteRequest::Backup(BackupRequest { target: self.target })).map(drop)
    }
}

/// Upgrade the store's format now, instead of at its first use
#[derive(Args)]
#[command(
    after_help = "Older releases cannot open the store afterwards. A store in the current format is not modified.

Example:
  parvecmf migrate"
)]
pub struct MigrateCommand;

impl MigrateCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        context.run_write(&WriteRequest::Migrate).map(drop)
    }
}
