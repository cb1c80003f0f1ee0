//! Tests of the input layer through its public functions.

mod catalogs;
mod cells;
mod columns;
mod containers;
mod dates;
mod directories;
mod limits;
mod lists;
mod milliseconds;
mod placeholders;
mod properties;
mod rows;
mod updated_at;

use std::{
    fs,
    io::{Cursor, Write},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use parvecmf::{
    Review, Scale,
    input::{self, Field, FileReport, InputError, Layout, ReadOptions, Reject, Row, Source},
};

#[derive(Debug, Default)]
struct ReadOutput {
    reviews: Vec<Review>,
    rejects: Vec<Reject>,
    reports: Vec<FileReport>,
}

impl ReadOutput {
    fn list_texts(&self) -> Vec<&str> {
        self.reviews.iter().map(|review| review.text.as_str()).collect()
    }

    /// A guest is the empty string.
    fn list_users(&self) -> Vec<&str> {
        self.reviews.iter().map(|review| review.user.as_deref().unwrap_or_default()).collect()
    }

    fn join_causes(&self) -> String {
        Vec::from_iter(self.rejects.iter().map(|reject| reject.cause.as_str())).join("\n")
    }

    fn list_times(&self) -> Vec<Option<i64>> {
        self.reviews.iter().map(|review| review.time).collect()
    }

    fn round_trip_layouts(&self) -> Vec<Layout> {
        // Round-trip through JSON, as the store does.
        let layouts: Vec<_> = self.reports.iter().map(|report| &report.layout).collect();
        serde_json::from_str(&serde_json::to_string(&layouts).unwrap()).unwrap()
    }
}

#[derive(Default)]
struct TestReader {
    options: ReadOptions,
    scale: Scale,
    saved_layouts: Vec<Layout>,
}

impl TestReader {
    fn with_columns(columns: &[(Field, &str)]) -> Self {
        let columns = columns.iter().map(|&(field, name)| (field, name.to_owned())).collect();
        Self { options: ReadOptions { columns, ..ReadOptions::default() }, ..Self::default() }
    }

    fn with_layouts_from(previous: &ReadOutput) -> Self {
        Self { saved_layouts: previous.round_trip_layouts(), ..Self::default() }
    }

    /// Also asserts that the reports count every row.
    fn read_source(&self, source: Source) -> Result<ReadOutput, InputError> {
        let mut output = ReadOutput::default();
        output.reports = input::read_reviews(&[source], &self.options, self.scale, &self.saved_layouts, &mut |row| {
            match row {
                Row::File => {}
                Row::Good(review) => output.reviews.push(review),
                Row::Bad(reject) => output.rejects.push(reject),
            }
            ControlFlow::Continue(())
        })?;
        let sum_reports = |count: fn(&FileReport) -> u64| output.reports.iter().map(count).sum::<u64>() as usize;
        assert_eq!(sum_reports(|report| report.read - report.unpublished), output.reviews.len() + output.rejects.len());
        assert_eq!(sum_reports(|report| report.rejected), output.rejects.len());
        Ok(output)
    }

    fn read_content(&self, content: impl AsRef<[u8]>) -> Result<ReadOutput, InputError> {
        with_file(content, |source| self.read_source(source.clone()))
    }
}

fn with_file<T>(content: impl AsRef<[u8]>, read: impl FnOnce(&Source) -> T) -> T {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    read(&file.path().into())
}

#[track_caller]
fn read_valid(content: impl AsRef<[u8]>) -> ReadOutput {
    TestReader::default().read_content(content).unwrap()
}

#[track_caller]
fn read_invalid(content: impl AsRef<[u8]>) -> InputError {
    TestReader::default().read_content(content).unwrap_err()
}

#[track_caller]
fn assert_error_contains(error: &InputError, parts: &[&str]) {
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} does not contain all of {parts:?}");
}

/// Builds a CSV table with one row for each of the space-separated `ratings`.
fn build_ratings_csv(ratings: &str) -> String {
    ratings.split(' ').fold("user,item,rating\n".to_owned(), |rows, rating| rows + "a,b," + rating + "\n")
}

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/input").join(name)
}

fn load_fixture(name: &str) -> Vec<u8> {
    fs::read(get_fixture_path(name)).unwrap()
}

fn load_layout(name: &str) -> Vec<u8> {
    load_fixture(&format!("layouts/{name}"))
}

/// Loads the fixtures that contain the same 5 reviews in every format, sorted by file name.
fn load_all_layouts() -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(get_fixture_path("layouts")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names.into_iter().map(|name| (name.clone(), load_layout(&name))).collect()
}

fn compress_gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn compress_zstd(content: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(content.as_ref(), 1).unwrap()
}

fn build_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
