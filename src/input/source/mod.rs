//! Sources to bytes and text: directories, archives, compression and character decoding.

pub mod decode;
#[cfg(feature = "arrow")]
pub mod frame;
pub mod input_source;
pub mod members;
mod signature;
pub mod unpack;
mod utf8;
