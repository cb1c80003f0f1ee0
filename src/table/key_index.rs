//! A rank bitmap over the keys of a patch. It finds a row in O(1), where binary search would dominate an update.

use std::sync::{Arc, OnceLock};

/// A sparser patch uses binary search. This also bounds the allocation for a corrupt patch with a huge key.
const MAX_ROWS_PER_KEY: usize = 1 << 14;

/// For each 64 rows: a bitmap of the keys in the patch, and the number of smaller keys. Clones share the index.
#[derive(Clone, Default)]
pub struct KeyIndex(Arc<OnceLock<Vec<(u64, usize)>>>);

impl KeyIndex {
    /// Takes one pass over `keys`, which a single query would not amortize.
    pub fn build_once(&self, keys: &[u32]) {
        let Some(&max_key) = keys.last().filter(|&&max_key| max_key as usize / MAX_ROWS_PER_KEY < keys.len()) else {
            return;
        };
        self.0.get_or_init(|| {
            let mut words = vec![(0, 0); max_key as usize / 64 + 1];
            for (index, &key) in keys.iter().enumerate().rev() {
                if let Some(word) = words.get_mut(key as usize / 64) {
                    *word = (word.0 | 1 << (key % 64), index);
                }
            }
            words
        });
    }

    #[inline(always)]
    pub fn find_position(&self, keys: &[u32], key: u32) -> Option<usize> {
        let Some(words) = self.0.get() else { return keys.binary_search(&key).ok() };
        let (&(bitmap, smaller_key_count), bit) = (words.get(key as usize / 64)?, 1u64 << (key % 64));
        (bitmap & bit != 0).then(|| smaller_key_count + (bitmap & (bit - 1)).count_ones() as usize)
    }
}
