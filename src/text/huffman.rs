//! The Huffman tree of the hierarchical softmax.

use crate::math::RaggedArray;

/// The parent edge of the root.
const NO_EDGE: u32 = u32::MAX;
/// A longer code would require a corpus of over 10 billion words.
pub const MAX_CODE_LENGTH: usize = 48;

/// Builds the tree for word `counts` in descending order. Returns the parent edge of each word, and then of each inner
/// node. An edge is encoded as `parent_node * 2 + branch`.
///
/// Nodes are numbered by descending weight, so the root is 0 and the most used nodes are contiguous.
pub fn build_parent_edges(counts: &[u64]) -> Vec<u32> {
    let word_count = counts.len();
    let node_count = word_count.saturating_sub(1);
    // The two-queue algorithm: leaves and inner nodes are both consumed in ascending weight, so no heap is needed.
    let mut weights = counts.to_vec();
    let mut parent_edges = vec![NO_EDGE; word_count + node_count];
    let (mut remaining_leaves, mut next_inner) = (word_count, word_count);
    for new_node in word_count..word_count + node_count {
        let mut weight = 0;
        for branch in 0..2 {
            let child = if remaining_leaves > 0
                && (next_inner == new_node || weights[remaining_leaves - 1] <= weights[next_inner])
            {
                remaining_leaves -= 1;
                remaining_leaves
            } else {
                next_inner += 1;
                next_inner - 1
            };
            weight += weights[child];
            parent_edges[child] = (word_count + node_count - 1 - new_node) as u32 * 2 + branch;
        }
        weights.push(weight);
    }
    parent_edges[word_count..].reverse();
    parent_edges
}

/// The edges of a word's path, from its leaf up to the root.
pub fn walk_to_root(parent_edges: &[u32], word: u32) -> impl Iterator<Item = u32> {
    let get_parent_edge = |index: usize| parent_edges.get(index).copied().filter(|&edge| edge != NO_EDGE);
    let word_count = parent_edges.len().div_ceil(2);
    std::iter::successors(get_parent_edge(word as usize), move |edge| get_parent_edge(word_count + *edge as usize / 2))
        .take(MAX_CODE_LENGTH)
}

/// The edges of each word's path, from the root down.
pub fn build_paths(parent_edges: &[u32]) -> RaggedArray<u32> {
    let mut paths = RaggedArray::default();
    (0..parent_edges.len().div_ceil(2) as u32).for_each(|word| push_path(&mut paths, walk_to_root(parent_edges, word)));
    paths
}

pub fn push_path(paths: &mut RaggedArray<u32>, edges_to_root: impl Iterator<Item = u32>) {
    let start = paths.values.len();
    paths.push(edges_to_root);
    paths.values[start..].reverse();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_optimal_and_prefix_free() {
        let paths = build_paths(&build_parent_edges(&[45, 16, 13, 12, 9, 5]));
        assert_eq!(paths.iter().map(<[u32]>::len).collect::<Vec<_>>(), [1, 3, 3, 3, 4, 4]);
        for (word, path) in paths.iter().enumerate() {
            assert_eq!(path[0] / 2, 0, "every path starts at the root");
            assert!(paths.iter().enumerate().all(|(other, other_path)| other == word || !other_path.starts_with(path)));
        }
    }

    #[test]
    fn tiny_vocabularies_have_no_nodes() {
        assert_eq!(build_paths(&build_parent_edges(&[])).len(), 0);
        assert!(build_paths(&build_parent_edges(&[7])).get(0).is_empty());
    }
}
