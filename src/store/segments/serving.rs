//! The files that queries memory-map: immutable layers, and a head that lists them and is replaced by atomic rename.

use std::{
    fs::{self, File},
    io::{BufWriter, ErrorKind, Write},
    time::SystemTime,
};

use bytes::Bytes;
use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use super::{
    damage::{make_damage_error, require_tables},
    envelope::{decode_bincode_envelope, encode_bincode_envelope},
    layer::{EncodedLayer, Layer, VerifyLevel},
};
use crate::{
    Error, Result,
    error::WithPath,
    math::mix_hash,
    store::{
        directory::{ModelFile, StoreDirectory},
        fault::fail_point,
    },
};

/// The contents of `serving.head`. It is encoded with bincode, so the field order is part of the store format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServingHead {
    /// The sled generation with the same model.
    pub generation: u64,
    /// How many layers of that generation `files` contain.
    pub sled_layer_count: usize,
    /// Base layer first.
    pub files: Vec<ServingFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServingFile {
    pub id: u64,
    pub bytes: u64,
}

impl ServingHead {
    pub fn sum_file_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub fn read(directory: &StoreDirectory) -> Result<Self> {
        let path = directory.model_file_path(ModelFile::Head);
        match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(Error::NoModel(directory.root().to_owned())),
            bytes => decode_bincode_envelope(&bytes.with_path(&path)?)
                .ok_or_else(|| make_damage_error(ModelFile::Head, "is corrupt")),
        }
    }

    /// Whether `file` belongs to the model that this head publishes.
    pub fn references_file(&self, file: ModelFile) -> bool {
        [ModelFile::Head, ModelFile::Generation(self.generation)].contains(&file)
            || self.files.iter().any(|layer| ModelFile::Layer(layer.id) == file)
    }

    /// Atomically switches queries to this head.
    pub fn publish_to(&self, directory: &StoreDirectory) -> Result<()> {
        fail_point("write the head")?;
        write_file(directory, ModelFile::NewHead, &Bytes::from(encode_bincode_envelope(self)).into())?;
        directory.rename_durably(ModelFile::NewHead, ModelFile::Head)
    }
}

/// A published model. Its memory maps stay valid after a writer replaces or deletes the files.
#[derive(Clone)]
pub struct ServingModel {
    pub head: ServingHead,
    pub base: Layer,
    /// The base layer with all patches applied.
    pub merged: Layer,
}

impl ServingModel {
    pub fn open(directory: &StoreDirectory, verify_level: VerifyLevel) -> Result<Self> {
        loop {
            let head = ServingHead::read(directory)?;
            let layers: Result<Vec<_>> =
                head.files.iter().map(|file| map_layer(directory, file.id, verify_level)).collect();
            // A writer may have published a new head and deleted these files in the meantime.
            if layers.is_err() && ServingHead::read(directory)? != head {
                continue;
            }
            let layers = layers?;
            let (base, patches) =
                layers.split_first().ok_or_else(|| make_damage_error(ModelFile::Head, "lists no layer"))?;
            let merged = patches.iter().fold(base.clone(), Layer::apply_patch);
            require_tables(&merged.model, "the serving model")?;
            return Ok(Self { head, base: base.clone(), merged });
        }
    }

    pub fn is_current(&self, directory: &StoreDirectory) -> bool {
        ServingHead::read(directory).is_ok_and(|head| head == self.head)
    }
}

/// Writes a layer to a new file, and returns its entry for a head.
pub fn write_layer(directory: &StoreDirectory, layer: &EncodedLayer) -> Result<ServingFile> {
    // Ids do not repeat, even in a recreated store, so a reader that compares heads detects every change.
    let timestamp_nanos = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as u64);
    let id = mix_hash(timestamp_nanos, mix_hash(std::process::id().into(), layer.len()));
    write_file(directory, ModelFile::Layer(id), layer)?;
    Ok(ServingFile { id, bytes: layer.len() })
}

fn write_file(directory: &StoreDirectory, file: ModelFile, contents: &EncodedLayer) -> Result<()> {
    let mut writer = BufWriter::with_capacity(1 << 16, directory.create_file(file)?);
    let result = contents.byte_slices().try_for_each(|slice| writer.write_all(slice)).and_then(|()| writer.flush());
    result.and_then(|()| writer.get_ref().sync_all()).with_path(&directory.model_file_path(file))
}

/// Moves `bytes` to an anonymous file in the store, whose mapped pages count toward no memory limit but `RLIMIT_AS`.
pub fn spill_to_disk(directory: &StoreDirectory, bytes: &[u8]) -> Result<Bytes> {
    let mut file = tempfile::tempfile_in(directory.root()).with_path(directory.root())?;
    file.write_all(bytes).with_path(directory.root())?;
    // SAFETY: the file has no name, and its only handle is closed without another write.
    Ok(Bytes::from_owner(unsafe { Mmap::map(&file) }.with_path(directory.root())?))
}

pub fn map_layer(directory: &StoreDirectory, layer_id: u64, verify_level: VerifyLevel) -> Result<Layer> {
    let model_file = ModelFile::Layer(layer_id);
    let path = directory.model_file_path(model_file);
    let file = match File::open(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Err(make_damage_error(model_file, "is missing")),
        file => file.with_path(&path)?,
    };
    // SAFETY: a layer file is complete before any head lists it. After that it is never modified, only unlinked.
    let mapping = unsafe { Mmap::map(&file) }.with_path(&path)?;
    Layer::from_bytes(&Bytes::from_owner(mapping), verify_level)
        .map_err(|problem| make_damage_error(model_file, &problem))
}
