//! A multimap from a hash to the indexes of cache entries.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashMap, quality::FixedState};

pub fn hash_key(key: impl Hash) -> u64 {
    FixedState::default().hash_one(key)
}

/// Linked lists in one array, because most keys have 1 entry and a first ingest has millions of keys.
#[derive(Default)]
pub struct MultiIndex {
    heads: HashMap<u64, u32>,
    /// An entry index and the next node.
    nodes: Vec<(u32, Option<u32>)>,
}

impl MultiIndex {
    pub fn insert(&mut self, key: u64, entry_index: usize) {
        let next = self.heads.insert(key, self.nodes.len() as u32);
        self.nodes.push((entry_index as u32, next));
    }

    /// Iterates over the entries of `key`, last inserted first.
    pub fn iter(&self, key: u64) -> impl Iterator<Item = usize> {
        let get_node = |index: Option<u32>| index.map(|index| self.nodes[index as usize]);
        std::iter::successors(get_node(self.heads.get(&key).copied()), move |&(_, next)| get_node(next))
            .map(|(entry_index, _)| entry_index as usize)
    }
}
