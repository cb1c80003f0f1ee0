//! Runs the binary in a temporary directory, and parses its output.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use parvecmf::{Generator, Review};
use serde_json::Value;
use tempfile::TempDir;

pub const SAMPLE_DATA: Generator =
    Generator { reviews: 1500, users: 300, items: 80, words: 20, vocabulary: 400, seed: 3 };
/// Flags for a small model that trains quickly.
pub const FAST_TRAINING_FLAGS: &str = "--dims 16 --epochs 8 --sample 0.01";
pub const REVIEW_CSV_HEADER: &str = "user,item,rating,time,summary,text\n";

pub struct TestShop {
    pub directory: TempDir,
}

pub struct CommandOutput {
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn wait_for(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { exit_code: output.status.code(), stdout, stderr }
    }
}

impl TestShop {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap() }
    }

    /// Creates a store with all of [`SAMPLE_DATA`] ingested from `all.jsonl`.
    pub fn with_sample_data() -> Self {
        let shop = Self::new();
        shop.write_reviews("all.jsonl", SAMPLE_DATA.iter());
        shop.run_ok(&format!("ingest all.jsonl {FAST_TRAINING_FLAGS}"));
        shop
    }

    pub fn join_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn store_path(&self) -> PathBuf {
        self.join_path("parvecmf-db")
    }

    /// The largest file or directory in the store whose name starts with `prefix`.
    pub fn find_largest_entry(&self, prefix: &str) -> PathBuf {
        let entries = fs::read_dir(self.store_path())
            .unwrap()
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        entries.max_by_key(|entry| entry.metadata().unwrap().len()).unwrap().path()
    }

    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.join_path(name), contents).unwrap();
    }

    pub fn write_reviews(&self, name: &str, reviews: impl IntoIterator<Item = Review>) {
        self.write_file(name, to_json_lines(reviews));
    }

    /// Splits `command_line` into arguments at whitespace. A `+` stands for a space within an argument.
    pub fn build_command(&self, command_line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_parvecmf"));
        command.args(command_line.split_whitespace().map(|argument| argument.replace('+', " ")));
        self.configure_command(command)
    }

    pub fn configure_command(&self, mut command: Command) -> Command {
        command.current_dir(self.directory.path()).env_remove("PARVECMF_DB").env_remove("PARVECMF_TOKEN");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn_command(&self, command_line: &str) -> Child {
        self.build_command(command_line).spawn().unwrap()
    }

    pub fn run_command(&self, command_line: &str) -> CommandOutput {
        CommandOutput::wait_for(self.spawn_command(command_line))
    }

    #[track_caller]
    pub fn run_ok(&self, command_line: &str) -> String {
        let output = self.run_command(command_line);
        assert_eq!(output.exit_code, Some(0), "{command_line}: {}", output.stderr);
        output.stdout
    }

    /// Asserts that the command exits with `expected_code`, and that its standard error contains `expected_message`.
    #[track_caller]
    pub fn assert_fails(&self, command_line: &str, expected_code: i32, expected_message: &str) {
        let output = self.run_command(command_line);
        assert!(
            output.exit_code == Some(expected_code) && output.stderr.contains(expected_message),
            "{command_line}: {:?} {}",
            output.exit_code,
            output.stderr
        );
    }

    #[track_caller]
    pub fn run_json_rows(&self, command_line: &str) -> Vec<Value> {
        self.run_ok(&format!("--format json {command_line}"))
            .lines()
            .map(|row| serde_json::from_str(row).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn run_json(&self, command_line: &str) -> Value {
        let [summary] = self.run_json_rows(command_line).try_into().unwrap();
        summary
    }

    #[track_caller]
    pub fn query_column(&self, command_line: &str, name: &str) -> Vec<String> {
        self.run_json_rows(command_line).iter().map(|row| row[name].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn query_items(&self, command_line: &str) -> Vec<String> {
        self.query_column(command_line, "item")
    }

    /// Ingests CSV rows under [`REVIEW_CSV_HEADER`] from standard input.
    #[track_caller]
    pub fn ingest_rows(&self, rows: &str, flags: &str) -> Value {
        let mut child = self.spawn_command(&format!("ingest - --format json {flags}"));
        child.stdin.take().unwrap().write_all(format!("{REVIEW_CSV_HEADER}{rows}").as_bytes()).unwrap();
        let output = CommandOutput::wait_for(child);
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr))
    }

    /// Ingests a file `dump.csv` with `content`, and returns its [`get_ingest_counts`].
    #[track_caller]
    pub fn ingest_csv(&self, content: &str, flags: &str) -> [u64; 5] {
        self.write_file("dump.csv", content);
        get_ingest_counts(&self.run_json(&format!("ingest dump.csv {flags}")))
    }

    pub fn export_review_rows(&self) -> Vec<String> {
        self.run_ok("export reviews --format csv").lines().skip(1).map(str::to_owned).collect()
    }

    /// The contents of the store's files, except SQLite's shared-memory file and the writer lock, which change even
    /// when no data does.
    pub fn read_store_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = read_files_recursively(&self.store_path());
        files.retain(|path, _| !path.ends_with("reviews.db-shm") && !path.ends_with("writer.lock"));
        files
    }
}

pub fn to_json_lines(reviews: impl IntoIterator<Item = Review>) -> String {
    reviews.into_iter().map(|review| serde_json::to_string(&review).unwrap() + "\n").collect()
}

pub fn read_files_recursively(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(directory).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).unwrap())).collect()
}

/// Returns `added`, `updated`, `duplicates`, `rejected` and `forgotten`, which must sum to `read`.
#[track_caller]
pub fn get_ingest_counts(summary: &Value) -> [u64; 5] {
    let counts =
        ["added", "updated", "duplicates", "rejected", "forgotten"].map(|name| summary[name].as_u64().unwrap());
    assert_eq!(summary["read"], counts.iter().sum::<u64>());
    counts
}
