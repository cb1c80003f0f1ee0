//! Creates and handles [`Error::Damaged`].

use crate::{Error, Result, model::Model, store::directory::ModelFile};

/// `problem` is a predicate, such as "is truncated".
pub fn make_damage_error(file: ModelFile, problem: &str) -> Error {
    Error::Damaged(format!("{} {problem}", file.file_name()))
}

/// The error for a model whose watermark is not in SQLite's commit log.
pub fn make_unknown_commit_error(copy_name: &str) -> Error {
    Error::Damaged(format!("{copy_name} is ahead of reviews.db, or belongs to another store"))
}

/// Fails if a table that the header's signals need is missing, since it would read as empty. `model` must include
/// its base layer.
pub fn require_tables(model: &Model, copy_name: &str) -> Result<()> {
    match model.find_missing_table() {
        Some(table) => Err(Error::Damaged(format!("{copy_name} is missing the required table {table:?}"))),
        None => Ok(()),
    }
}

/// Converts a missing or damaged model to `None`, and passes the description of damage to `on_damage`. Other errors,
/// such as I/O errors, are returned.
pub fn skip_if_damaged<T>(result: Result<T>, on_damage: impl FnOnce(String)) -> Result<Option<T>> {
    match result {
        Err(Error::NoModel(_)) => Ok(None),
        Err(Error::Damaged(problem)) => {
            on_damage(problem);
            Ok(None)
        }
        result => result.map(Some),
    }
}
