//! Keeps the k highest of a stream of scores.

use std::{collections::BTreeSet, marker::PhantomData};

use foldhash::HashMap;

use crate::id::{Id, ProductId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored<K> {
    pub id: K,
    pub score: f32,
}

/// The lower id wins a tie, so the result does not depend on insertion order.
pub struct TopK<K> {
    capacity: usize,
    /// See [`encode_sort_key`].
    sort_keys: BTreeSet<u64>,
    best_key_by_product: HashMap<ProductId, u64>,
    threshold: f32,
    id_type: PhantomData<K>,
}

impl<K: Id> TopK<K> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            sort_keys: BTreeSet::new(),
            best_key_by_product: HashMap::default(),
            threshold: if capacity == 0 { f32::INFINITY } else { f32::NEG_INFINITY },
            id_type: PhantomData,
        }
    }

    /// The k-th highest score so far, or negative infinity until there are k. Lower scores are rejected.
    #[inline(always)]
    pub fn threshold(&self) -> f32 {
        self.threshold
    }

    /// The `count` highest of `entries`, by descending score.
    pub fn select_from(count: usize, entries: impl IntoIterator<Item = Scored<K>>) -> Vec<Scored<K>> {
        let mut top_k = Self::new(count);
        entries.into_iter().for_each(|entry| top_k.push(entry, ProductId::NONE));
        top_k.into_sorted_vec()
    }

    /// Keeps at most one id per `product`, other than [`ProductId::NONE`]. Pushing the same entry again has no effect,
    /// and scores that are not finite are ignored.
    #[inline]
    pub fn push(&mut self, entry: Scored<K>, product: ProductId) {
        if entry.score < self.threshold || !entry.score.is_finite() {
            return;
        }
        let key = encode_sort_key(entry);
        if product != ProductId::NONE {
            let best_key = self.best_key_by_product.entry(product).or_insert(key);
            if *best_key > key {
                return;
            }
            self.sort_keys.remove(&std::mem::replace(best_key, key));
        }
        self.sort_keys.insert(key);
        if self.sort_keys.len() > self.capacity {
            self.sort_keys.pop_first();
        }
        if let Some(&min_key) = self.sort_keys.first().filter(|_| self.sort_keys.len() == self.capacity) {
            self.threshold = decode_sort_key::<K>(min_key).score;
        }
    }

    /// By descending score.
    pub fn into_sorted_vec(self) -> Vec<Scored<K>> {
        self.sort_keys.into_iter().rev().map(decode_sort_key).collect()
    }
}

/// The high 32 bits are an order-preserving encoding of the score, and the low 32 bits are the inverted id.
fn encode_sort_key<K: Id>(Scored { id, score }: Scored<K>) -> u64 {
    // Adding 0 turns -0.0 into 0.0.
    let bits = (score + 0.0).to_bits();
    let ordered_bits = if bits >> 31 == 0 { bits | 1 << 31 } else { !bits };
    u64::from(ordered_bits) << 32 | u64::from(!id.number())
}

fn decode_sort_key<K: Id>(key: u64) -> Scored<K> {
    let ordered_bits = (key >> 32) as u32;
    let bits = if ordered_bits >> 31 == 1 { ordered_bits ^ 1 << 31 } else { !ordered_bits };
    Scored { id: K::new(!(key as u32)), score: f32::from_bits(bits) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_best_variant_of_each_product_and_breaks_ties_by_id() {
        let entries =
            [(1, -2.0, 0), (2, 5.0, 7), (3, 6.0, 7), (5, -0.5, 0), (4, -0.5, 0), (6, f32::NAN, 0), (3, 6.0, 7)];
        for start in 0..entries.len() {
            let mut top_k = TopK::<u32>::new(3);
            for &(id, score, product) in entries.iter().cycle().skip(start).take(entries.len()) {
                top_k.push(Scored { id, score }, ProductId(product));
            }
            let list: Vec<_> = top_k.into_sorted_vec().iter().map(|entry| (entry.id, entry.score)).collect();
            assert_eq!(list, [(3, 6.0), (4, -0.5), (5, -0.5)]);
        }
    }
}
