//! The binary encoding of one model layer, which is the same in sled and in a serving file.
//!
//! A layer is a JSON header in a checksummed envelope, followed by three sections for each table: keys, row ends and
//! values. Each section starts on a cache line.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::envelope::{decode_envelope, encode_envelope};
use crate::{
    id::LastIds,
    model::{Model, ModelMetadata},
    store::sqlite::Commit,
    table::{Block, Tables},
};

const ALIGNMENT: usize = 64;
/// The largest section that [`VerifyLevel::SmallTables`] checks.
const SMALL_SECTION_BYTES: usize = 2 << 20;

const _: () = assert!(cfg!(target_endian = "little"), "rows are stored as raw little-endian values");

/// The position in SQLite's commit log that a model reflects. The serialized field names are stored in layer headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watermark {
    pub commit: Commit,
    /// Upper bounds on the ids that the model has ever contained.
    pub last: LastIds,
    /// The commit sequence of the last full training.
    #[serde(rename = "trained")]
    pub trained_sequence: i64,
    /// Unix seconds.
    pub trained_at: i64,
}

/// Which sections of a layer are verified against their checksums.
#[derive(Clone, Copy, PartialEq)]
pub enum VerifyLevel {
    /// For queries, which read few rows and cannot propagate corruption.
    Headers,
    /// For an append, whose cost must not grow with the model. This includes the Gram matrices, which every solve reads.
    SmallTables,
    Everything,
}

impl VerifyLevel {
    fn includes_section(self, section_bytes: usize) -> bool {
        self == Self::Everything || (self == Self::SmallTables && section_bytes <= SMALL_SECTION_BYTES)
    }
}

/// A complete model or a patch, with its watermark.
#[derive(Clone)]
pub struct Layer {
    pub watermark: Watermark,
    pub model: Model,
}

/// The serialized field names of this type and of [`TableDescriptor`] are part of the store format.
#[derive(Serialize, Deserialize)]
struct LayerHeader {
    watermark: Watermark,
    model: ModelMetadata,
    tables: Vec<TableDescriptor>,
}

#[derive(Serialize, Deserialize)]
struct TableDescriptor {
    name: String,
    /// See [`crate::table::TableValue::FIELD_TYPES`].
    #[serde(rename = "pattern")]
    field_types: String,
    is_patch: bool,
    row_bytes: usize,
    /// The length in bytes and the checksum of the keys, the row ends and the values.
    #[serde(rename = "parts")]
    sections: [(usize, u64); 3],
}

/// An encoded layer, as slices that share the model's memory.
pub struct EncodedLayer(Vec<Bytes>);

impl EncodedLayer {
    pub fn len(&self) -> u64 {
        self.0.iter().map(|slice| slice.len() as u64).sum()
    }

    pub fn byte_slices(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|slice| &slice[..])
    }
}

impl From<Bytes> for EncodedLayer {
    fn from(bytes: Bytes) -> Self {
        Self(vec![bytes])
    }
}

impl Layer {
    pub fn apply_patch(self, patch: &Self) -> Self {
        Self { watermark: patch.watermark, model: self.model.with_patch(&patch.model) }
    }

    pub fn to_bytes(&self) -> EncodedLayer {
        let Ok(encoded) = self.encode_with(Ok::<_, std::convert::Infallible>);
        encoded
    }

    /// Merges the tables one at a time. `store_values` may move each table's values out of the heap.
    pub fn encode_with<E>(&self, mut store_values: impl FnMut(Bytes) -> Result<Bytes, E>) -> Result<EncodedLayer, E> {
        let (mut tables, mut body) = (Vec::new(), Vec::new());
        for (name, field_types, Block { keys, row_bytes, ends, values, .. }) in self.model.tables().iter_merged() {
            let (is_patch, sections) = (keys.is_some(), [keys.unwrap_or_default(), ends, store_values(values)?]);
            tables.push(TableDescriptor {
                name: name.into(),
                field_types: field_types.into(),
                is_patch,
                row_bytes,
                sections: sections.each_ref().map(|section| (section.len(), xxh3_64(section))),
            });
            body.extend(sections);
        }
        let header = LayerHeader { watermark: self.watermark, model: self.model.meta.clone(), tables };
        let header = encode_envelope(&serde_json::to_vec(&header).expect("a layer header is always serializable"));
        let mut slices = Vec::new();
        for section in [header.into()].into_iter().chain(body) {
            let padding_len = section.len().next_multiple_of(ALIGNMENT) - section.len();
            slices.extend([section, Bytes::from_static(&[0; ALIGNMENT]).slice(..padding_len)]);
        }
        Ok(EncodedLayer(slices))
    }

    /// Decodes a layer without copying. The header checksum and all bounds are checked at every `verify_level`.
    /// An error is a predicate that describes the damage, such as "is truncated".
    pub fn from_bytes(bytes: &Bytes, verify_level: VerifyLevel) -> Result<Self, String> {
        let envelope = decode_envelope(bytes).ok_or("has a corrupt header")?;
        let header: LayerHeader = serde_json::from_slice(envelope.body)
            .map_err(|cause| format!("has a header that cannot be parsed ({cause})"))?;
        let has_valid_padding = |offset: usize| {
            let padding = bytes.get(offset..offset.next_multiple_of(ALIGNMENT));
            padding.is_some_and(|padding| verify_level == VerifyLevel::Headers || padding.iter().all(|&byte| byte == 0))
        };
        let (mut tables, mut end) = (Tables::default(), envelope.encoded_len);
        for TableDescriptor { name, field_types, is_patch, row_bytes, sections } in header.tables {
            let [keys, ends, values] = sections.map(|(len, checksum)| {
                let (start, is_padded) = (end.next_multiple_of(ALIGNMENT), has_valid_padding(end));
                end = start.saturating_add(len).min(bytes.len() + 1);
                let section = bytes.get(start..end).ok_or("is truncated")?;
                if is_padded && (!verify_level.includes_section(len) || xxh3_64(section) == checksum) {
                    Ok(bytes.slice(start..end))
                } else {
                    Err(format!("has a checksum mismatch in table {name:?}"))
                }
            });
            let block =
                Block { keys: is_patch.then_some(keys?), row_bytes, ends: ends?, values: values?, ..Block::default() };
            tables.put_by_name(name.into(), field_types.into(), block);
        }
        if !has_valid_padding(end) || end.next_multiple_of(ALIGNMENT) != bytes.len() {
            return Err(format!("has invalid padding or trailing bytes after offset {end}"));
        }
        Ok(Self { watermark: header.watermark, model: Model::new(header.model, tables) })
    }
}
