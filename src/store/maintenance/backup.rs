//! Online backup: copies a store without taking its writer lock or writing to it, and verifies it meanwhile.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::check::check_database;
use crate::{
    Error, Progress, Result,
    error::WithPath,
    model::estimate_rewrite_bytes,
    store::{
        commit::{Store, WriterOptions},
        directory::{ModelFile, StoreDirectory},
        memory::require_memory,
        migrate::{finish_migration, has_obsolete_model, start_migration},
        segments::{Generation, ServingModel, VerifyLevel, make_unknown_commit_error, skip_if_damaged},
        sqlite::{AccessMode, CommitLogRepository, Database, HistoryRepository, Operation, ReviewRepository},
    },
};

/// Copies `source` to `target` in the current format, and returns the number of reviews in the copy. If `source` is
/// damaged, it writes the copy and then fails with [`Error::DamagedBackup`].
pub fn create_backup(source: &StoreDirectory, target: &Path, progress: Arc<dyn Progress>) -> Result<u64> {
    if target.exists() && fs::read_dir(target).with_path(target)?.next().is_some() {
        return Err(Error::Foreign(target.to_owned()));
    }
    progress.phase("copy", 0);
    let (database, mut problems) = (Database::open(source, AccessMode::Read)?, Vec::new());
    // The model is opened before the database is copied, so that its watermark cannot be ahead of the copy.
    let requires_training = has_obsolete_model(source);
    let serving = if requires_training { None } else { open_serving_model(source, &database, &mut problems)? };
    database.copy_to(&StoreDirectory::new(target))?;
    drop(database);
    problems.extend(serving.as_ref().and_then(|serving| find_sled_problem(source, serving, target)));

    let complete_copy = |copy: &Store| {
        start_migration(copy, requires_training)?;
        copy.progress.phase("check", 0);
        let database_problems = check_database(&copy.database)?;
        problems.splice(..0, database_problems);
        if let Some(serving) = serving {
            // If the model's commit has been pruned from the log, the model may contain rows that were erased since.
            if CommitLogRepository::new(&copy.database).has_commit(serving.merged.watermark.commit)? {
                copy.model_publisher().publish_generation(&serving.merged)?;
            } else if serving.is_current(source) {
                problems.push(make_unknown_commit_error("the serving model").to_string());
            }
        }
        // After the model is in the copy, so that a pending erasure applies to it too.
        finish_migration(copy)?;
        copy.sync_model_without_backlog()?;
        ReviewRepository::new(&copy.database).count_reviews()
    };
    let copy = Store::acquire_lock(target, WriterOptions { progress, ..WriterOptions::default() })?;
    let result = copy.run_operation("backup", complete_copy);
    if problems.is_empty() {
        return result;
    }
    problems.extend(result.err().map(|error| format!("the copy is incomplete: {error}")));
    Err(Error::DamagedBackup { target: target.to_owned(), problems })
}

/// Opens and verifies the serving model, and adds any damage to `problems`.
fn open_serving_model(
    source: &StoreDirectory,
    database: &Database,
    problems: &mut Vec<String>,
) -> Result<Option<ServingModel>> {
    // Read first, since a training is recorded after its model is published. A damaged database is reported later.
    let was_trained = matches!(HistoryRepository::new(database).find_last_run(Operation::Train), Ok(Some(_)));
    let serving = ServingModel::open(source, VerifyLevel::Everything);
    if was_trained && matches!(serving, Err(Error::NoModel(_))) {
        problems.push(format!("{} is missing", ModelFile::Head.file_name()));
    }
    skip_if_damaged(serving, |problem| problems.push(problem))
}

/// Verifies the sled generation of `serving`. sled writes when it opens, so this reads a temporary copy in `target`.
///
/// Returns `None` if a writer changes the generation meanwhile, or if there is no permission, disk or memory for it.
fn find_sled_problem(source: &StoreDirectory, serving: &ServingModel, target: &Path) -> Option<String> {
    let file = ModelFile::Generation(serving.head.generation);
    let (source_path, model_bytes) = (source.model_file_path(file), serving.head.sum_file_bytes());
    require_memory(estimate_rewrite_bytes(model_bytes) + model_bytes).ok()?;
    let temporary_directory = tempfile::Builder::new().prefix("partial-backup").tempdir_in(target).ok()?;
    let copy = StoreDirectory::new(temporary_directory.path());
    let copy_path = copy.model_file_path(file);
    let files_before = list_file_versions(&source_path).ok()?;
    for (relative_path, ..) in &files_before {
        let path = copy_path.join(relative_path);
        fs::create_dir_all(path.parent()?).ok()?;
        io::copy(&mut fs::File::open(source_path.join(relative_path)).ok()?, &mut fs::File::create(path).ok()?).ok()?;
    }
    if list_file_versions(&source_path).ok()? != files_before || !serving.is_current(source) {
        return None;
    }
    let result = Generation::open(&copy, file).and_then(|generation| {
        (0..generation.layers.len()).try_for_each(|layer_index| generation.read_layer(layer_index).map(drop))?;
        Ok(generation.layers.len())
    });
    match result {
        Ok(layer_count) if layer_count < serving.head.sled_layer_count => {
            Some("sled is behind the serving model".into())
        }
        Err(Error::Damaged(problem)) => Some(problem),
        _ => None,
    }
}

/// Returns the relative path, length and modification time of each file under `directory`, which need not exist.
fn list_file_versions(directory: &Path) -> io::Result<Vec<(PathBuf, u64, SystemTime)>> {
    let mut versions = Vec::new();
    if directory.try_exists()? {
        for entry in walkdir::WalkDir::new(directory).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let (metadata, relative_path) = (entry.metadata()?, entry.path().strip_prefix(directory));
            if metadata.is_file() {
                versions.push((relative_path.map_err(io::Error::other)?.into(), metadata.len(), metadata.modified()?));
            }
        }
    }
    Ok(versions)
}
