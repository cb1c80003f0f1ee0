//! Recursively opens directories, archives and compressed streams. Formats are detected by content, not by name.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek},
    path::Path,
};

use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;
use zip::{ZipArchive, result::ZipError};

use super::{
    members::{is_data_file_name, is_hidden, reject_transaction_log},
    signature::FileSignature,
};
use crate::input::{InputError, Source, limits};

const NOT_DATA_MESSAGE: &str = "the file is a README or has no data file extension";

#[cfg_attr(
    not(all(feature = "parquet", feature = "xlsx")),
    expect(dead_code, reason = "without its feature, the file is never read")
)]
pub enum FileContent<'a> {
    Text(Box<dyn Read + 'a>),
    Parquet(File),
    Workbook(File),
    #[cfg(feature = "arrow")]
    Frame(super::frame::Frame),
    /// A file that cannot be read as a table, with the reason.
    Unsupported(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileOrigin {
    /// Passed directly by the caller.
    Explicit,
    /// Found in a directory, an archive or a workbook, so it may be unrelated to the data.
    Member,
}

pub struct UnpackedFile<'a> {
    pub file: String,
    pub origin: FileOrigin,
    pub content: FileContent<'a>,
}

type FileVisitor<'v> = &'v mut dyn FnMut(UnpackedFile<'_>) -> Result<(), InputError>;

/// Visits every file in `source`. Members are visited in name order.
pub fn for_each_file(source: &Source, visit: FileVisitor) -> Result<(), InputError> {
    let location = FileLocation { file: source.to_string(), origin: FileOrigin::Explicit, nesting_depth: 0 };
    match source {
        Source::Stdin => location.open_stream(Box::new(io::stdin().lock()), visit),
        #[cfg(feature = "arrow")]
        Source::Frame(frame) => location.visit_content(FileContent::Frame(frame.clone()), visit),
        Source::Path(path) if path.is_dir() => open_directory(path, visit),
        Source::Path(path) => location.open_path(path, visit),
    }
}

fn open_directory(directory: &Path, visit: FileVisitor) -> Result<(), InputError> {
    let (name, entries) = (directory.display().to_string(), WalkDir::new(directory).min_depth(1).follow_links(true));
    for entry in
        entries.sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(&entry.file_name().to_string_lossy()))
    {
        let entry = entry.map_err(|error| InputError::from_io(&name, error.into()))?;
        reject_transaction_log(&name, &entry.file_name().to_string_lossy())?;
        let location =
            FileLocation { file: entry.path().display().to_string(), origin: FileOrigin::Member, nesting_depth: 0 };
        if !entry.file_type().is_file() {
            continue;
        } else if is_data_file_name(entry.path()) {
            location.open_path(entry.path(), visit)?;
        } else {
            location.visit_content(FileContent::Unsupported(NOT_DATA_MESSAGE), visit)?;
        }
    }
    Ok(())
}

struct FileLocation {
    file: String,
    origin: FileOrigin,
    nesting_depth: usize,
}

impl FileLocation {
    fn visit_content(self, content: FileContent, visit: FileVisitor) -> Result<(), InputError> {
        visit(UnpackedFile { file: self.file, origin: self.origin, content })
    }

    fn wrap_io_error(&self) -> impl Fn(io::Error) -> InputError {
        |error| InputError::from_io(&self.file, error)
    }

    fn enter_container(&self, file: String, origin: FileOrigin) -> Result<Self, InputError> {
        if self.nesting_depth == limits::LAYERS {
            let limit = format!("nesting is over the limit of {} layers of archives and compression", limits::LAYERS);
            return Err(limits::build_limit_error(&file, None, limit));
        }
        Ok(Self { file, origin, nesting_depth: self.nesting_depth + 1 })
    }

    fn read_prefix(&self, reader: &mut dyn Read) -> Result<Vec<u8>, InputError> {
        let mut prefix = Vec::new();
        reader.take(FileSignature::PREFIX_BYTES).read_to_end(&mut prefix).map_err(self.wrap_io_error())?;
        Ok(prefix)
    }

    fn open_path(self, path: &Path, visit: FileVisitor) -> Result<(), InputError> {
        let mut file = File::open(path).map_err(self.wrap_io_error())?;
        let can_seek = file.metadata().map_err(self.wrap_io_error())?.is_file();
        let prefix = self.read_prefix(&mut file)?;
        match FileSignature::from_prefix(&prefix) {
            FileSignature::Zip if can_seek => self.open_zip(file, visit),
            FileSignature::Parquet if can_seek => self.visit_content(FileContent::Parquet(file), visit),
            _ => self.open_stream(Box::new(Cursor::new(prefix).chain(file)), visit),
        }
    }

    fn open_stream(self, mut reader: Box<dyn Read + '_>, visit: FileVisitor) -> Result<(), InputError> {
        let prefix = self.read_prefix(&mut reader)?;
        let signature = FileSignature::from_prefix(&prefix);
        let reader = Cursor::new(prefix).chain(reader);
        let enter_stream = || self.enter_container(self.file.clone(), self.origin);
        match signature {
            FileSignature::Gzip => enter_stream()?.open_stream(Box::new(MultiGzDecoder::new(reader)), visit),
            FileSignature::Zstd => {
                let decoder = zstd::Decoder::new(reader).map_err(self.wrap_io_error())?;
                enter_stream()?.open_stream(Box::new(decoder), visit)
            }
            FileSignature::Zip => self.open_zip(self.spool_to_file(reader)?, visit),
            FileSignature::Parquet => {
                let file = self.spool_to_file(reader)?;
                self.visit_content(FileContent::Parquet(file), visit)
            }
            FileSignature::Unsupported(cause) => self.visit_content(FileContent::Unsupported(cause), visit),
            FileSignature::Text => self.visit_content(FileContent::Text(Box::new(reader)), visit),
        }
    }

    fn spool_to_file(&self, reader: impl Read) -> Result<File, InputError> {
        let mut file = tempfile::tempfile().map_err(self.wrap_io_error())?;
        if io::copy(&mut reader.take(limits::SPOOL_BYTES + 1), &mut file).map_err(self.wrap_io_error())?
            > limits::SPOOL_BYTES
        {
            let max_mib = limits::SPOOL_BYTES >> 20;
            let limit =
                format!("the size in a pipe or an archive is over the limit of {max_mib} MiB; pass a regular file");
            return Err(limits::build_limit_error(&self.file, None, limit));
        }
        Ok(file)
    }

    fn open_zip(&self, file: File, visit: FileVisitor) -> Result<(), InputError> {
        let mut archive =
            ZipArchive::new(BufReader::new(file)).map_err(|error| convert_zip_error(&self.file, error))?;
        if archive.index_for_name("xl/workbook.xml").is_some() {
            let mut file = archive.into_inner().into_inner();
            file.rewind().map_err(self.wrap_io_error())?;
            let content = FileContent::Workbook(file);
            return visit(UnpackedFile { file: self.file.clone(), origin: self.origin, content });
        }
        let names = archive.file_names().map(|name| name.map(String::from));
        let names: Vec<_> = names.collect::<Result<_, _>>().map_err(|error| convert_zip_error(&self.file, error))?;
        if archive.has_duplicate_names() {
            let cause = "several archive members have the same name; unpack them under different names";
            return Err(InputError::unsupported(&self.file, cause));
        }
        names
            .iter()
            .flat_map(|name| name.split(['/', '\\']))
            .try_for_each(|part| reject_transaction_log(&self.file, part))?;
        let mut members: Vec<_> = names.into_iter().zip(0..).collect();
        members.retain(|(name, _)| !name.ends_with(['/', '\\']) && !name.split(['/', '\\']).any(is_hidden));
        members.sort();
        for (name, index) in members {
            let location = self.enter_container(format!("{}/{name}", self.file), FileOrigin::Member)?;
            if is_data_file_name(Path::new(&name)) {
                let member = archive.by_index(index).map_err(|error| convert_zip_error(&location.file, error))?;
                location.open_stream(Box::new(member), visit)?;
            } else {
                location.visit_content(FileContent::Unsupported(NOT_DATA_MESSAGE), visit)?;
            }
        }
        Ok(())
    }
}

pub fn convert_zip_error(file: &str, error: ZipError) -> InputError {
    match error {
        ZipError::Io(error) => InputError::from_io(file, error),
        ZipError::InvalidArchive(_) => InputError::damaged(file, error),
        _ => InputError::unsupported(file, format!("{error}; unpack it first")),
    }
}
