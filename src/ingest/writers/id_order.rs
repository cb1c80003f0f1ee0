//! Orders counter updates by primary key, which avoids random page reads in SQLite.

use foldhash::HashMap;

use crate::id::Id;

pub fn sort_by_id<K: Id, V>(map: HashMap<K, V>) -> Vec<(K, V)> {
    let mut entries = Vec::from_iter(map);
    entries.sort_unstable_by_key(|&(id, _)| id);
    entries
}
