//! Converts the library's errors to the package's exceptions, with hints in Python syntax.

use std::fmt::Display;

use parvecmf::{Error, Invalid, input::InputError as Input};
use pyo3::{PyErr, import_exception};

import_exception!(parvecmf.errors, InvalidRequestError);
import_exception!(parvecmf.errors, InputError);
import_exception!(parvecmf.errors, UnknownIdError);
import_exception!(parvecmf.errors, NoStoreError);
import_exception!(parvecmf.errors, NoModelError);
import_exception!(parvecmf.errors, LockedError);
import_exception!(parvecmf.errors, RefusedError);
import_exception!(parvecmf.errors, NotEnoughMemoryError);
import_exception!(parvecmf.errors, ModelBehindError);
import_exception!(parvecmf.errors, StorageError);

pub fn invalid_request_error(cause: impl Display) -> PyErr {
    InvalidRequestError::new_err(cause.to_string())
}

pub fn unreadable_frame_error(cause: impl Display) -> PyErr {
    InputError::new_err(format!(
        "the frame cannot be converted to supported Arrow types ({cause}); select only the required columns"
    ))
}

pub fn format_error(error: &Error) -> String {
    find_hint(error).map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"))
}

pub fn to_exception(error: &Error) -> PyErr {
    let message = format_error(error);
    match error {
        Error::Invalid(_) => InvalidRequestError::new_err(message),
        Error::Input(_) => InputError::new_err(message),
        Error::Unknown { .. } | Error::NoKnownWord => UnknownIdError::new_err(message),
        Error::NoStore(_) => NoStoreError::new_err(message),
        Error::NoModel(_) => NoModelError::new_err(message),
        Error::Locked { .. } | Error::PurgePending { .. } => LockedError::new_err(message),
        Error::NotEnoughMemory { .. } => NotEnoughMemoryError::new_err(message),
        Error::ModelBehind(_) => ModelBehindError::new_err(message),
        Error::Foreign(_)
        | Error::MigrationFailed { .. }
        | Error::NewerFormat { .. }
        | Error::Damaged(_)
        | Error::DamagedBackup { .. }
        | Error::Io { .. }
        | Error::Database(_) => StorageError::new_err(message),
        _ => RefusedError::new_err(message),
    }
}

fn find_hint(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::ModelBehind(cause) => find_hint(cause)?,
        Error::NoStore(_) => "the first ingest() creates it",
        Error::NoModel(_) => "wait for its first ingest, or call train()",
        Error::Damaged(_) | Error::DamagedBackup { .. } => "call check(repair=True)",
        Error::MigrationFailed { .. } => {
            "call migrate(), or run `parvecmf migrate`, as a user who can write to the store"
        }
        Error::LargeRemoval { .. } | Error::EmptyReplacement { .. } => "pass yes=True to confirm",
        Error::PlaceholderUser { .. } | Error::PlaceholderBuyer { .. } => {
            "name each in guests=[...], or in people=[...] if it is one person"
        }
        Error::Invalid(Invalid::SettingDiffers { .. }) => "pass it to train()",
        Error::Input(error) => match error {
            Input::MissingColumns { flags: true, .. }
            | Input::AmbiguousColumn { flags: true, .. }
            | Input::UnknownColumn { .. }
            | Input::UnreadDates { .. }
            | Input::UnmatchedCatalog { .. } => "name the correct column, as in columns={\"item\": \"sku\"}",
            Input::UnclearKind { .. } => "pass columns={\"rating\": NAME} for reviews, or kind=\"events\"",
            Input::AmbiguousDates { .. } | Input::ConflictingDates { .. } => {
                "pass date_order=\"dmy\", \"mdy\" or \"ymd\""
            }
            Input::NotText { .. } | Input::Undecodable { .. } | Input::PlainlyUtf8 { .. } => {
                "pass the correct encoding="
            }
            Input::OffScale { .. } => "pass scale=(MIN, MAX)",
            _ => return None,
        },
        _ => return None,
    })
}
