//! The file names in a store's directory, and the functions that create, sync and delete those files.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io,
    path::{Component, Path, PathBuf},
};

use super::fault::fail_point;
use crate::{Error, Result, error::WithPath};

const DATABASE_FILES: [&str; 3] = ["reviews.db", "reviews.db-wal", "reviews.db-shm"];
const LOCK_FILE: &str = "writer.lock";

/// A file or directory of the model, identified by its name. Entries with other names belong to the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelFile {
    /// `model-N`: a sled database.
    Generation(u64),
    /// `model-N.new`: a sled database under construction.
    NewGeneration(u64),
    /// `serving.HEX`: one layer.
    Layer(u64),
    /// `serving.head`: the list of published layers.
    Head,
    /// `serving.head.new`: a head that is being written.
    NewHead,
}

impl ModelFile {
    pub fn file_name(self) -> String {
        match self {
            Self::Generation(generation) => format!("model-{generation}"),
            Self::NewGeneration(generation) => format!("model-{generation}.new"),
            Self::Layer(id) => format!("serving.{id:016x}"),
            Self::Head => "serving.head".into(),
            Self::NewHead => "serving.head.new".into(),
        }
    }

    fn from_file_name(name: &str) -> Option<Self> {
        let generation = name.trim_start_matches("model-").trim_end_matches(".new").parse().unwrap_or(0);
        let id = u64::from_str_radix(name.trim_start_matches("serving."), 16).unwrap_or(0);
        [Self::Generation(generation), Self::NewGeneration(generation), Self::Layer(id), Self::Head, Self::NewHead]
            .into_iter()
            .find(|file| file.file_name() == name)
    }
}

/// What a writer created for a new store, and must remove if the store stays empty.
#[derive(Clone, Copy, PartialEq)]
pub enum CreatedPaths {
    Directory,
    FilesOnly,
}

/// Changes when the file at a path is replaced: the device and inode on Unix, and the creation time elsewhere.
#[derive(Clone, Copy, PartialEq)]
pub struct FileIdentity(#[cfg(unix)] (u64, u64), #[cfg(not(unix))] std::time::SystemTime);

#[derive(Clone, Debug)]
pub struct StoreDirectory {
    root: PathBuf,
}

impl StoreDirectory {
    pub fn new(path: &Path) -> Self {
        Self { root: path.to_owned() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn database_path(&self) -> PathBuf {
        self.root.join(DATABASE_FILES[0])
    }

    pub fn read_database_identity(&self) -> Option<FileIdentity> {
        let metadata = fs::metadata(self.database_path()).ok()?;
        cfg_select! {
            unix => Some(FileIdentity((metadata.dev(), metadata.ino()))),
            _ => metadata.created().ok().map(FileIdentity),
        }
    }

    /// Returns `None` if the file is missing, or the system is not Unix.
    pub fn read_wal_index_inode(&self) -> Option<u64> {
        cfg_select! {
            unix => fs::metadata(self.root.join(DATABASE_FILES[2])).ok().map(|metadata| metadata.ino()),
            _ => None,
        }
    }

    pub fn lock_path(&self) -> PathBuf {
        self.root.join(LOCK_FILE)
    }

    pub fn model_file_path(&self, file: ModelFile) -> PathBuf {
        self.root.join(file.file_name())
    }

    /// Creates the directory and an empty database file, both with owner-only permissions.
    pub fn create_if_missing(&self) -> Result<CreatedPaths> {
        let created_paths = if self.root.exists() { CreatedPaths::FilesOnly } else { CreatedPaths::Directory };
        create_directory(&self.root)?;
        let database_path = self.database_path();
        let conflict =
            list_entries(&self.root)?.into_iter().find(|(name, _)| ModelFile::from_file_name(name).is_some());
        match conflict {
            _ if database_path.exists() => {}
            Some((_, path)) => return Err(Error::Foreign(path)),
            None => {
                private_file_options().open(&database_path).with_path(&database_path)?;
                sync_directory(&self.root)?;
            }
        }
        Ok(created_paths)
    }

    /// Creates a file with the permissions of the database, so that the same users can read both.
    pub fn create_file(&self, model_file: ModelFile) -> Result<File> {
        let (path, database_path) = (self.model_file_path(model_file), self.database_path());
        let file = private_file_options().truncate(true).open(&path).with_path(&path)?;
        let mut permissions = fs::metadata(&database_path).with_path(&database_path)?.permissions();
        #[cfg(unix)]
        permissions.set_mode(permissions.mode() & 0o666);
        file.set_permissions(permissions).with_path(&path)?;
        Ok(file)
    }

    /// Renames `source`, and syncs the directory before and after.
    pub fn rename_durably(&self, source: ModelFile, target: ModelFile) -> Result<()> {
        fail_point("rename")?;
        sync_directory(&self.root)?;
        let target_path = self.model_file_path(target);
        fs::rename(self.model_file_path(source), &target_path).with_path(&target_path)?;
        fail_point("sync the directory")?;
        sync_directory(&self.root)
    }

    /// A `model-N` directory is the user's, and is skipped, if it has non-sled files and no `db` or no `conf`.
    pub fn list_model_files(&self) -> Result<Vec<ModelFile>> {
        let belongs_to_store = |path: &Path| {
            let has_foreign_files =
                list_entries(path).is_ok_and(|entries| entries.iter().any(|(name, _)| !is_sled_file(name)));
            !has_foreign_files || ["db", "conf"].iter().all(|name| path.join(name).is_file())
        };
        let entries = list_entries(&self.root)?.into_iter();
        let candidates = entries.filter_map(|(name, path)| Some((ModelFile::from_file_name(&name)?, path)));
        Ok(candidates.filter(|(_, path)| belongs_to_store(path)).map(|(file, _)| file).collect())
    }

    pub fn find_newest_generation(&self) -> Result<Option<u64>> {
        let to_generation = |file| if let ModelFile::Generation(number) = file { Some(number) } else { None };
        Ok(self.list_model_files()?.into_iter().filter_map(to_generation).max())
    }

    /// Returns the first generation number above `last_used` for which neither directory name exists.
    pub fn find_free_generation(&self, last_used: u64) -> u64 {
        let is_free = |&generation: &u64| {
            [ModelFile::Generation(generation), ModelFile::NewGeneration(generation)]
                .iter()
                .all(|&file| !self.model_file_path(file).exists())
        };
        (last_used + 1..).find(is_free).unwrap_or(last_used)
    }

    pub fn remove_model_files(&self, should_remove: impl Fn(ModelFile) -> bool) -> Result<()> {
        for file in self.list_model_files()?.into_iter().filter(|&file| should_remove(file)) {
            fail_point("remove a model file")?;
            let path = self.model_file_path(file);
            let Ok(mut entries) = list_entries(&path) else {
                remove_path(&path)?;
                continue;
            };
            // `db` holds the data and is deleted first: after a crash, a partial directory may not be listed again.
            entries.sort_by_key(|(name, _)| name != "db");
            entries.iter().filter(|(name, _)| is_sled_file(name)).try_for_each(|(_, path)| remove_path(path))?;
            if entries.iter().all(|(name, _)| is_sled_file(name)) {
                remove_path(&path)?;
            }
        }
        Ok(())
    }

    /// Removes the files of a store that was never written to, and the directory if it was created for that store.
    pub fn remove_empty_store(&self, created_paths: CreatedPaths) -> Result<()> {
        for path in DATABASE_FILES.iter().rev().chain([&LOCK_FILE]).map(|name| self.root.join(name)) {
            if path.exists() {
                fs::remove_file(&path).with_path(&path)?;
            }
        }
        match created_paths {
            CreatedPaths::Directory => fs::remove_dir(&self.root).with_path(&self.root),
            CreatedPaths::FilesOnly => Ok(()),
        }
    }

    /// Returns the total size of the database and model files.
    pub fn measure_disk_bytes(&self) -> Result<u64> {
        let database_paths = DATABASE_FILES.iter().map(|name| self.root.join(name));
        let model_paths = self.list_model_files()?.into_iter().map(|file| self.model_file_path(file));
        Ok(database_paths.chain(model_paths).map(|path| measure_tree_bytes(&path)).sum())
    }
}

/// Returns the name and path of each entry of `directory`.
pub fn list_entries(directory: &Path) -> Result<Vec<(String, PathBuf)>> {
    let to_name_and_path = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| entry.map(to_name_and_path)).collect::<io::Result<_>>())
        .with_path(directory)
}

/// Whether writing to `path` could corrupt the store in the directory `store`: `path` has a name that the store uses
/// or may use, or is inside a directory with such a name.
pub fn is_store_file(store: &Path, path: &Path) -> bool {
    let (Some(store), Some(path)) = (real_path(store), real_path(path)) else { return false };
    let Some(name) = path.strip_prefix(store).ok().and_then(|relative| relative.iter().next()) else { return false };
    let name = name.to_string_lossy();
    name.starts_with(DATABASE_FILES[0]) || name == LOCK_FILE || ModelFile::from_file_name(&name).is_some()
}

/// Canonicalizes `path`, resolving symbolic links. Unlike [`Path::canonicalize`], it accepts components that do not
/// exist yet.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path).ok()?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Some(resolved)
}

fn is_sled_file(name: &str) -> bool {
    ["conf", "db", "blobs"].contains(&name) || name.starts_with("snap.")
}

fn remove_path(path: &Path) -> Result<()> {
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.with_path(path)
}

/// Sums the sizes of the files under `path`. A file that is deleted concurrently counts as 0 bytes.
pub fn measure_tree_bytes(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    entries.filter(|entry| entry.is_file()).map(|file| file.len()).sum()
}

/// Calls `fsync` on a file or directory.
pub fn sync_path(path: &Path) -> Result<()> {
    if path.is_dir() {
        return sync_directory(path);
    }
    // Windows requires a writable handle.
    OpenOptions::new().write(true).open(path).and_then(|file| file.sync_all()).with_path(path)
}

/// Calls `fsync` on a directory. Only Unix supports and needs that.
pub fn sync_directory(path: &Path) -> Result<()> {
    if cfg!(unix) { File::open(path).and_then(|directory| directory.sync_all()).with_path(path) } else { Ok(()) }
}

/// Creates `path` with mode 0700 and any missing ancestors, and syncs the parent of each new directory.
pub fn create_directory(path: &Path) -> Result<()> {
    let path = std::path::absolute(path).with_path(path)?;
    let missing_directories = path.ancestors().take_while(|ancestor| !ancestor.exists());
    let parents_to_sync: Vec<&Path> = missing_directories.filter_map(Path::parent).collect();
    if let Some(parent) = parents_to_sync.first() {
        fs::create_dir_all(parent).with_path(parent)?;
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(&path).with_path(&path)?;
    for parent in parents_to_sync {
        match sync_directory(parent) {
            // A directory with write but no read permission cannot be opened for syncing.
            Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::PermissionDenied => {}
            result => result?,
        }
    }
    Ok(())
}

/// Options that open a file for reading and writing, or create it with mode 0600.
pub fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.read(true).write(true).create(true);
    options
}

/// Creates or truncates the output file `path`, with mode 0600. An existing link, pipe or device keeps its mode.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    let file = private_file_options().read(false).truncate(true).open(path)?;
    #[cfg(unix)]
    if fs::symlink_metadata(path)?.is_file() {
        // This fails for another user's file, and on a file system without modes. Neither prevents writing.
        let _ = file.set_permissions(fs::Permissions::from_mode(0o600));
    }
    Ok(file)
}
