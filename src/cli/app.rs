//! Global flags, the list of commands, and dispatch.

use std::{
    ffi::OsString,
    io::{self, Write},
    num::NonZeroUsize,
    path::PathBuf,
    sync::Arc,
};

use clap::{CommandFactory, Parser, Subcommand};
use parvecmf::IfLocked;

#[cfg(feature = "serve")]
use super::serve;
use super::{
    context::Context,
    demo::{generate, tour},
    error::{CliError, Result},
    output::{
        cell::strip_control_characters,
        rows::OutputFormat,
        stdout::Output,
        terminal::{Terminal, Verbosity},
    },
    query::{audience, predict, recommend, similar, together},
    report::{export, status},
    write::{erase, evaluate, hide, ingest, maintenance, train},
};

const GLOBAL_HEADING: &str = "Global options";
const MAX_THREADS: usize = 1024;

/// An embedded, incremental recommender that learns from review text as well as stars, and from orders.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  parvecmf ingest reviews.csv\n  parvecmf recommend USER")]
struct Cli {
    /// The store's directory
    #[arg(long, global = true, env = "PARVECMF_DB", default_value = "./parvecmf-db", value_name = "DIR")]
    #[arg(help_heading = GLOBAL_HEADING)]
    db: PathBuf,
    /// Number of threads [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = GLOBAL_HEADING)]
    threads: Option<NonZeroUsize>,
    /// Output format
    #[arg(long, global = true, value_enum, default_value_t, help_heading = GLOBAL_HEADING)]
    format: OutputFormat,
    /// Print no progress and no notices; warnings about data are still printed
    #[arg(long, short, global = true, help_heading = GLOBAL_HEADING)]
    quiet: bool,
    /// Fail immediately if another writer holds the store's lock
    #[arg(long, global = true, help_heading = GLOBAL_HEADING)]
    no_wait: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(tour::DemoCommand),
    Ingest(ingest::IngestCommand),
    Train(train::TrainCommand),
    Recommend(recommend::RecommendCommand),
    Predict(predict::PredictCommand),
    Similar(similar::SimilarCommand),
    Together(together::TogetherCommand),
    Audience(audience::AudienceCommand),
    Explain(predict::ExplainCommand),
    #[cfg(feature = "serve")]
    Serve(serve::ServeCommand),
    Evaluate(evaluate::EvaluateCommand),
    History(status::HistoryCommand),
    Status(status::StatusCommand),
    Catalog(ingest::CatalogCommand),
    Hide(hide::HideCommand),
    Unhide(hide::UnhideCommand),
    Remove(erase::RemoveCommand),
    Undo(erase::UndoCommand),
    Forget(erase::ForgetCommand),
    Export(export::ExportCommand),
    Check(maintenance::CheckCommand),
    Backup(maintenance::BackupCommand),
    Migrate(maintenance::MigrateCommand),
    Generate(generate::GenerateCommand),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  parvecmf completions bash > ~/.local/share/bash-completion/completions/parvecmf"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs a command line and returns its exit code.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = Cli::parse_from(arguments);
    let terminal = Arc::new(Terminal::new(if cli.quiet { Verbosity::Quiet } else { Verbosity::Normal }));
    let if_locked = if cli.no_wait { IfLocked::Fail } else { IfLocked::Wait };
    let output = Output::new(cli.format, terminal.clone());
    let mut context = Context { store_path: cli.db, if_locked, output, terminal };
    let result = set_thread_count(cli.threads).and_then(|()| cli.command.run_command(&mut context));
    let flush_result = context.output.flush();
    context.terminal.clear_bar();
    match result.and(flush_result.map_err(CliError::from)) {
        Ok(()) => 0,
        Err(CliError::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => 0,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", strip_control_characters(&error.to_string()));
            error.to_exit_code()
        }
    }
}

fn set_thread_count(threads: Option<NonZeroUsize>) -> Result {
    match threads.map(NonZeroUsize::get) {
        None => Ok(()),
        Some(threads @ ..=MAX_THREADS) => rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global()
            .map_err(|cause| CliError::Other(cause.to_string())),
        Some(threads) => Err(CliError::Usage(format!("--threads must be from 1 to {MAX_THREADS}, not {threads}"))),
    }
}

impl Command {
    fn run_command(self, context: &mut Context) -> Result {
        match self {
            Self::Demo(command) => command.run_command(context),
            Self::Ingest(command) => command.run_command(context),
            Self::Train(command) => command.run_command(context),
            Self::Recommend(command) => command.run_command(context),
            Self::Predict(command) => command.run_command(context),
            Self::Similar(command) => command.run_command(context),
            Self::Together(command) => command.run_command(context),
            Self::Audience(command) => command.run_command(context),
            Self::Explain(command) => command.run_command(context),
            #[cfg(feature = "serve")]
            Self::Serve(command) => command.run_command(context),
            Self::Evaluate(command) => command.run_command(context),
            Self::History(command) => command.run_command(context),
            Self::Status(command) => command.run_command(context),
            Self::Catalog(command) => command.run_command(context),
            Self::Hide(command) => command.run_command(context),
            Self::Unhide(command) => command.run_command(context),
            Self::Remove(command) => command.run_command(context),
            Self::Undo(command) => command.run_command(context),
            Self::Forget(command) => command.run_command(context),
            Self::Export(command) => command.run_command(context),
            Self::Check(command) => command.run_command(context),
            Self::Backup(command) => command.run_command(context),
            Self::Migrate(command) => command.run_command(context),
            Self::Generate(command) => command.run_command(context),
            Self::Completions { shell } => {
                // Buffered, because the generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "parvecmf", &mut script);
                Ok(context.output.as_writer().write_all(&script)?)
            }
        }
    }
}
