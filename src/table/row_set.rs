//! The set of rows that a block contains.

use rayon::prelude::*;

use crate::{
    id::Id,
    math::{Matrix, QuantizedMatrix, RaggedArray},
};

#[derive(Clone, Debug)]
pub enum RowSet<K> {
    /// All rows with a key below this count: a base block.
    All(usize),
    /// The rows with these keys, in ascending order: a patch.
    Some(Vec<K>),
}

impl<K: Id> RowSet<K> {
    pub fn from_unsorted(keys: impl IntoIterator<Item = K>) -> Self {
        let mut keys: Vec<K> = keys.into_iter().collect();
        keys.sort_unstable();
        keys.dedup();
        Self::Some(keys)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::All(count) => *count,
            Self::Some(keys) => keys.len(),
        }
    }

    pub fn get(&self, index: usize) -> K {
        match self {
            Self::All(_) => K::new(index as u32),
            Self::Some(keys) => keys[index],
        }
    }

    pub fn index_of(&self, key: K) -> Option<usize> {
        match self {
            Self::All(count) => Some(key.index()).filter(|index| index < count),
            Self::Some(keys) => keys.binary_search(&key).ok(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = K> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Computes one value for each row, in parallel.
    pub fn map_to_column<T: Send>(&self, compute_value: impl Fn(K) -> T + Sync) -> Vec<T> {
        (0..self.len()).into_par_iter().with_min_len(64).map(|index| compute_value(self.get(index))).collect()
    }

    /// Computes one list for each row, in parallel, from its index in the set and its key.
    pub fn map_to_lists<T: Copy + Send>(&self, compute_list: impl Fn(usize, K) -> Vec<T> + Sync) -> RaggedArray<T> {
        // Batches bound the number of lists that are in memory twice.
        const BATCH_ROWS: usize = 1 << 14;
        let mut lists = RaggedArray::default();
        for start in (0..self.len()).step_by(BATCH_ROWS) {
            let batch = (start..self.len().min(start + BATCH_ROWS)).into_par_iter().with_min_len(32);
            batch
                .map(|index| compute_list(index, self.get(index)))
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|row| lists.push(row));
        }
        lists
    }

    /// Computes `width` floats for each row, in parallel. `fill` receives a zeroed row.
    pub fn map_to_matrix(&self, width: usize, fill: impl Fn(K, &mut [f32]) + Sync) -> Matrix {
        Matrix::from_fn(self.len(), width, |index, row| fill(self.get(index), row))
    }

    /// Like [`Self::map_to_matrix`], but quantizes each row to 16 bits.
    pub fn map_to_vectors(&self, width: usize, fill: impl Fn(K, &mut [f32]) + Sync) -> QuantizedMatrix {
        QuantizedMatrix::from_fn(self.len(), width, |index, row| fill(self.get(index), row))
    }
}
