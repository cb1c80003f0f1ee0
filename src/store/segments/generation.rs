//! The model's sled copy. A generation is one sled database with a base layer and one patch for each later commit.
//!
//! Layers are append-only, because sled reclaims space poorly. Batches are not used, because a full disk can leave
//! one partially applied. Instead, a layer is committed by the manifest, which is written after it.

use std::{
    fs, io,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    damage::make_damage_error,
    envelope::{decode_bincode_envelope, encode_bincode_envelope},
    layer::{EncodedLayer, Layer, VerifyLevel},
};
use crate::{
    Error, Result,
    error::WithPath,
    math::AlignedBuffer,
    store::{
        directory::{ModelFile, StoreDirectory, create_directory, list_entries, measure_tree_bytes, sync_path},
        fault::fail_point,
    },
};

/// The size of one sled value. Opening sled reads and rewrites a page table that grows with the number of values, so
/// values should be large. But a leaf of 16 values must stay under 128 KB, or sled moves it to an unsynced blob file.
const CHUNK_BYTES: usize = 7680;
const CACHE_BYTES: u64 = 16 << 20;
const MANIFEST_KEY: &[u8] = b"contents";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ManifestEntry {
    pub bytes: u64,
    /// The commit sequence of the layer's watermark.
    pub sequence: i64,
}

pub struct Generation {
    sled: sled::Db,
    file: ModelFile,
    path: PathBuf,
    /// The manifest, base layer first.
    pub layers: Vec<ManifestEntry>,
}

impl Generation {
    /// Writes a new generation under its temporary name, and syncs it.
    pub fn create(directory: &StoreDirectory, number: u64, base: &EncodedLayer, sequence: i64) -> Result<()> {
        let file = ModelFile::NewGeneration(number);
        let path = directory.model_file_path(file);
        create_directory(&path)?;
        Self { sled: open_sled(&path, file)?, file, path: path.clone(), layers: Vec::new() }
            .append_layer(base, sequence)?;
        // The first open replays sled's entire log. Do that now, so that the next ingest does not have to.
        drop(Self::open(directory, file)?);
        list_entries(&path)?.iter().try_for_each(|(_, entry_path)| sync_path(entry_path))?;
        sync_path(&path)
    }

    pub fn open(directory: &StoreDirectory, file: ModelFile) -> Result<Self> {
        let path = directory.model_file_path(file);
        if !path.join("db").is_file() {
            return Err(make_damage_error(file, "is missing"));
        }
        // An interrupted open leaves a partial snapshot, which sled would report as corruption.
        for (_, snapshot_path) in list_entries(&path)?.iter().filter(|(name, _)| name.ends_with(".generating")) {
            fs::remove_file(snapshot_path).with_path(snapshot_path)?;
        }
        fail_point("open sled")?;
        let sled = open_sled(&path, file)?;
        let manifest = catch_sled_failure(&path, file, || sled.get(MANIFEST_KEY))?
            .ok_or_else(|| make_damage_error(file, "has no manifest"))?;
        let layers =
            decode_bincode_envelope(&manifest).ok_or_else(|| make_damage_error(file, "has a corrupt manifest"))?;
        Ok(Self { sled, file, path, layers })
    }

    /// Appends a layer durably.
    pub fn append_layer(&mut self, layer: &EncodedLayer, sequence: i64) -> Result<()> {
        self.write_layer(layer, sequence).inspect_err(|error| {
            // sled flushes when its last handle drops, and would wait forever for the buffer that it could not allocate.
            if matches!(error, Error::Io { cause, .. } if cause.kind() == io::ErrorKind::OutOfMemory) {
                std::mem::forget(self.sled.clone());
            }
        })
    }

    fn write_layer(&mut self, layer: &EncodedLayer, sequence: i64) -> Result<()> {
        fail_point("write a layer to sled")?;
        let layer_index = self.layers.len();
        // sled rewrites a leaf with its values when it splits. A first pass with empty values makes the splits cheap.
        for is_keys_only_pass in [true, false] {
            let mut offset = 0;
            for chunk in layer.byte_slices().flat_map(|slice| slice.chunks(CHUNK_BYTES)) {
                let (key, value) = (encode_chunk_key(layer_index, offset), if is_keys_only_pass { &[] } else { chunk });
                catch_sled_failure(&self.path, self.file, || self.sled.insert(key, value))?;
                offset += chunk.len() as u64;
            }
        }
        fail_point("write the sled manifest")?;
        self.layers.push(ManifestEntry { bytes: layer.len(), sequence });
        catch_sled_failure(&self.path, self.file, || {
            self.sled.insert(MANIFEST_KEY, encode_bincode_envelope(&self.layers)).and_then(|_| self.sled.flush())
        })?;
        // sled's `flush` does not call `fsync` on Linux.
        fail_point("sync sled")?;
        sync_path(&self.path.join("db"))
    }

    /// Reads one layer and verifies all its checksums. Also returns its encoding.
    pub fn read_layer(&self, layer_index: usize) -> Result<(Layer, Bytes)> {
        let mut buffer = AlignedBuffer::zeroed(self.layers[layer_index].bytes as usize);
        let mut unfilled = buffer.as_mut();
        let mut offset = 0;
        while !unfilled.is_empty() {
            let key = encode_chunk_key(layer_index, offset);
            let chunk = catch_sled_failure(&self.path, self.file, || self.sled.get(key))?.unwrap_or_default();
            let Some(target) = unfilled.split_off_mut(..chunk.len()).filter(|target| !target.is_empty()) else {
                let problem = format!("has no valid chunk at offset {offset} of layer {layer_index}");
                return Err(make_damage_error(self.file, &problem));
            };
            target.copy_from_slice(&chunk);
            offset += chunk.len() as u64;
        }
        let bytes = Bytes::from_owner(buffer);
        let layer = Layer::from_bytes(&bytes, VerifyLevel::Everything);
        Ok((layer.map_err(|problem| make_damage_error(self.file, &problem))?, bytes))
    }

    /// Combines a range of layers into one. Returns `None` for an empty range.
    pub fn stack_layers(&self, layer_indexes: Range<usize>) -> Result<Option<Layer>> {
        let mut stack: Option<Layer> = None;
        for layer_index in layer_indexes {
            let (layer, _) = self.read_layer(layer_index)?;
            stack = Some(match stack {
                Some(older_layers) => older_layers.apply_patch(&layer),
                None => layer,
            });
        }
        Ok(stack)
    }

    /// Whether the patches exceed 25% of the base layer, or sled's files exceed three times its size.
    pub fn needs_compaction(&self) -> bool {
        /// What sled allocates even for a tiny model.
        const FIXED_OVERHEAD_BYTES: u64 = 1 << 20;
        let base_bytes = self.layers.first().map_or(0, |layer| layer.bytes);
        let patch_bytes: u64 = self.layers.iter().skip(1).map(|layer| layer.bytes).sum();
        patch_bytes > base_bytes / 4 || measure_tree_bytes(&self.path) > 3 * base_bytes + FIXED_OVERHEAD_BYTES
    }
}

fn open_sled(path: &Path, file: ModelFile) -> Result<sled::Db> {
    // sled's background threads may hold its file lock briefly after the last handle is dropped.
    const MAX_RETRIES: u32 = 2000;
    const RETRY_INTERVAL: Duration = Duration::from_millis(5);
    let is_locked = |error: &Error| error.to_string().contains("could not acquire lock");
    let try_open = || {
        let config = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        catch_sled_failure(path, file, || config.open())
    };
    for _ in 0..MAX_RETRIES {
        match try_open() {
            Err(error) if is_locked(&error) => thread::sleep(RETRY_INTERVAL),
            result => return result,
        }
    }
    try_open()
}

/// Maps a disk or allocation failure to [`Error::Io`], and corruption, on which sled may panic, to [`Error::Damaged`].
fn catch_sled_failure<T>(path: &Path, file: ModelFile, operation: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    use io::ErrorKind::{InvalidData, NotADirectory, NotFound, UnexpectedEof};
    match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(cause)))
            if ![InvalidData, NotADirectory, NotFound, UnexpectedEof].contains(&cause.kind()) =>
        {
            // sled forwards an error from another thread with its `Debug` output as the message.
            Err(if cause.to_string().starts_with("Os {") { cause.kind().into() } else { cause }).with_path(path)
        }
        Ok(Err(cause)) => Err(make_damage_error(file, &format!("cannot be read ({cause})"))),
        Err(panic) if panic.downcast_ref::<&str>().is_some_and(|message| message.starts_with("failed to allocate")) => {
            Err(io::ErrorKind::OutOfMemory.into()).with_path(path)
        }
        Err(_) => Err(make_damage_error(file, "cannot be read")),
    }
}

/// Big-endian, so that keys sort by layer and then by byte offset.
fn encode_chunk_key(layer_index: usize, offset: u64) -> [u8; 12] {
    let mut key = [0; 12];
    key[..4].copy_from_slice(&(layer_index as u32).to_be_bytes());
    key[4..].copy_from_slice(&offset.to_be_bytes());
    key
}
