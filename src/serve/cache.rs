//! The response cache, which is dropped whenever the store changes. A shop requests the same list on each page of a
//! visit.

use std::sync::{Arc, Mutex, PoisonError};

use hyper::body::Bytes;
use parvecmf::{Reader, Version};
use quick_cache::{Weighter, sync::Cache};

/// The approximate size of a response with 10 rows, for estimating the number of entries.
const TYPICAL_ENTRY_BYTES: u64 = 1500;
/// The approximate memory that an entry uses besides its key and its body.
const ENTRY_OVERHEAD_BYTES: u64 = 200;

type ResponseBodies = Cache<CacheKey, Bytes, ByteWeighter>;
/// The route, the query string and the request body.
pub type CacheKey = (&'static str, String, Vec<u8>);

pub struct ResponseCache {
    capacity_bytes: u64,
    /// Every entry was computed at this store version or a later one.
    current: Mutex<Option<(Version, Arc<ResponseBodies>)>>,
}

#[derive(Clone)]
pub struct ByteWeighter;

impl Weighter<CacheKey, Bytes> for ByteWeighter {
    fn weight(&self, (_, query_string, request_body): &CacheKey, response_body: &Bytes) -> u64 {
        ENTRY_OVERHEAD_BYTES + (query_string.len() + request_body.len() + response_body.len()) as u64
    }
}

impl ResponseCache {
    pub fn new(capacity_bytes: u64) -> Self {
        Self { capacity_bytes, current: Mutex::default() }
    }

    /// Returns the entries for the store's current version, dropping any older ones, or `None` if caching is disabled
    /// or the version cannot be read. Call it before running the query whose response is to be inserted.
    pub fn get_valid_entries(&self, reader: &Reader) -> Option<Arc<ResponseBodies>> {
        let version = (self.capacity_bytes > 0).then(|| reader.version())?;
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        current.take_if(|(cached_version, _)| version.as_ref().ok() != Some(cached_version));
        let create_cache = || {
            Arc::new(Cache::with_weighter(
                (self.capacity_bytes / TYPICAL_ENTRY_BYTES) as usize,
                self.capacity_bytes,
                ByteWeighter,
            ))
        };
        version.ok().map(|version| current.get_or_insert_with(|| (version, create_cache())).1.clone())
    }
}
