//! Records the rejected rows of an ingest or a catalogue load.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use super::request::InputRequest;
use crate::{
    Result,
    error::WithPath,
    input::{Reject, needs_apostrophe},
    store::create_private_file,
};

/// Writes every rejected row to the request's `rejects_file`, and retains the first `max_rejects`.
pub struct RejectLog<'a> {
    file: Option<RejectFile<'a>>,
    max_rejects: Option<usize>,
    retained: Vec<Reject>,
}

impl<'a> RejectLog<'a> {
    pub fn create(input: &'a InputRequest) -> Result<Self> {
        let file = input.rejects_file.as_deref().map(|path| RejectFile::create(path).with_path(path)).transpose()?;
        Ok(Self { file, max_rejects: input.max_rejects, retained: Vec::new() })
    }

    pub fn record_reject(&mut self, reject: &Reject) -> Result<()> {
        if self.retained.len() < self.max_rejects.unwrap_or(0) {
            self.retained.push(reject.clone());
        }
        self.file.as_mut().map_or(Ok(()), |file| file.write_reject(reject).with_path(file.path))
    }

    pub fn into_retained(self) -> Option<Vec<Reject>> {
        self.max_rejects.map(|_| self.retained)
    }
}

/// Private like the store, since rows have user ids. Unbuffered, so that a failure to write a row fails the ingest before it commits.
struct RejectFile<'a> {
    path: &'a Path,
    file: File,
    is_json: bool,
}

impl<'a> RejectFile<'a> {
    fn create(path: &'a Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let is_json = matches!(path.extension().and_then(|name| name.to_str()), Some("json" | "jsonl" | "ndjson"));
        let mut file = create_private_file(path)?;
        if !is_json {
            file.write_all(b"file,line,cause,row\n")?;
        }
        Ok(Self { path, file, is_json })
    }

    fn write_reject(&mut self, reject: &Reject) -> io::Result<()> {
        let mut line = if self.is_json {
            serde_json::to_string(reject)?
        } else {
            let [file, cause, row] = [&reject.file, &reject.cause, &reject.row].map(|text| escape_csv_field(text));
            format!("{file},{},{cause},{row}", reject.line)
        };
        line.push('\n');
        self.file.write_all(line.as_bytes())
    }
}

/// Applies RFC 4180 quoting, and prefixes `'` to text that a spreadsheet would evaluate as a formula.
fn escape_csv_field(text: &str) -> Cow<'_, str> {
    let text = if needs_apostrophe(text) { Cow::from(format!("'{text}")) } else { text.into() };
    if text.contains([',', '"', '\r', '\n']) { format!("\"{}\"", text.replace('"', "\"\"")).into() } else { text }
}
