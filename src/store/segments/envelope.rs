//! The checksummed envelope around every header: magic number, version, body length and XXH3 of the body.

use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::xxh3_64;

pub const ENVELOPE_MAGIC: &[u8; 7] = b"PVMF\0\0\0";
/// The version of the model files' encoding, which is independent of the store format.
const ENVELOPE_VERSION: u8 = 2;

pub struct Envelope<'a> {
    pub body: &'a [u8],
    /// The encoded size in bytes, including the body.
    pub encoded_len: usize,
}

pub fn encode_envelope(body: &[u8]) -> Vec<u8> {
    let (body_len, checksum) = ((body.len() as u64).to_le_bytes(), xxh3_64(body).to_le_bytes());
    [&ENVELOPE_MAGIC[..], &[ENVELOPE_VERSION], &body_len, &checksum, body].concat()
}

/// Decodes the envelope at the start of `bytes`. Returns `None` if it is corrupt or has another version.
pub fn decode_envelope(bytes: &[u8]) -> Option<Envelope<'_>> {
    let remaining = bytes.strip_prefix(ENVELOPE_MAGIC)?.strip_prefix(&[ENVELOPE_VERSION])?;
    let (body_len, remaining) = remaining.split_first_chunk()?;
    let (checksum, remaining) = remaining.split_first_chunk()?;
    let body = remaining.get(..u64::from_le_bytes(*body_len) as usize)?;
    let is_valid = xxh3_64(body).to_le_bytes() == *checksum;
    is_valid.then_some(Envelope { body, encoded_len: bytes.len() - remaining.len() + body.len() })
}

pub fn encode_bincode_envelope(value: &impl Serialize) -> Vec<u8> {
    let body = bincode::serde::encode_to_vec(value, bincode::config::standard());
    encode_envelope(&body.expect("integers and vectors of them are always serializable"))
}

pub fn decode_bincode_envelope<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (value, _) =
        bincode::serde::decode_from_slice(decode_envelope(bytes)?.body, bincode::config::standard()).ok()?;
    Some(value)
}
