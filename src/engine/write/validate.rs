//! Validation that does not open the store, so that an invalid request neither waits for the writer lock nor creates
//! a file.

use std::path::Path;

use super::{
    overrides::SettingOverrides,
    request::{InputRequest, WriteRequest},
};
use crate::{Invalid, Result, Settings, input::Source, is_store_file, real_path};

/// Checks `request` for the store in `store_path`.
pub fn validate_request(request: &WriteRequest, store_path: &Path) -> Result<()> {
    let validate_input = |input: &InputRequest| {
        validate_output_file("rejects", input.rejects_file.as_deref(), &input.sources, store_path)
    };
    match request {
        WriteRequest::Ingest(ingest) => {
            validate_overrides(&ingest.settings)?;
            validate_input(&ingest.input)
        }
        WriteRequest::Catalog(input) => validate_input(input),
        WriteRequest::Train(train) => validate_overrides(&train.settings),
        WriteRequest::Evaluate(evaluate) => {
            validate_overrides(&evaluate.settings)?;
            let inputs = evaluate.test.iter().chain(&evaluate.lists);
            validate_output_file("report", evaluate.report.as_deref(), inputs, store_path)
        }
        WriteRequest::Backup(backup) if backup.target.as_os_str().is_empty() => {
            Err(Invalid::Request("the target directory of a backup must not be an empty path").into())
        }
        _ => Ok(()),
    }
}

/// Rejects values that are out of range whatever the saved settings are. The merged settings are validated later.
fn validate_overrides(overrides: &SettingOverrides) -> Result<()> {
    overrides.apply_to(&Settings::default()).validate()
}

/// Fails if writing to `output`, the value of the option `name`, would overwrite an input or a file of the store.
fn validate_output_file<'a>(
    name: &str,
    output: Option<&Path>,
    inputs: impl IntoIterator<Item = &'a Source>,
    store_path: &Path,
) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    let existing_file = real_path(output).filter(|path| path.is_file());
    let contains_output = |source: &Source| {
        let input = match source {
            Source::Path(path) => path,
            // The shell may have redirected standard input from a file.
            Source::Stdin => Path::new("/dev/stdin"),
            #[cfg(feature = "arrow")]
            Source::Frame(_) => return false,
        };
        existing_file.as_ref().zip(input.canonicalize().ok()).is_some_and(|(file, input)| file.starts_with(input))
    };
    if inputs.into_iter().any(contains_output) || is_store_file(store_path, output) {
        let reason = "it is an input or part of the store, and is not overwritten".into();
        return Err(Invalid::Value { name: name.into(), value: format!("{output:?}"), reason }.into());
    }
    Ok(())
}
