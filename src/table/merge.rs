//! Merges a stack of blocks into one.

use bytes::Bytes;

use super::{
    block::{Block, into_shared_bytes},
    row_set::RowSet,
    view::TableView,
};
use crate::math::AlignedBuffer;

/// Returns one block with the newest version of each row of `blocks`. `value_bytes` is the size of one value.
pub fn merge_blocks(blocks: &[Block], value_bytes: usize) -> Block {
    let [oldest, _, ..] = blocks else { return blocks.first().cloned().unwrap_or_default() };
    blocks.iter().for_each(Block::build_key_index);
    let view = TableView::from_byte_rows(blocks, value_bytes);
    let keys = if oldest.keys.is_none() { RowSet::All(view.len()) } else { RowSet::from_unsorted(view.patched_keys()) };
    let mut buffer = AlignedBuffer::zeroed(keys.iter().map(|key| view.row(key).len()).sum());
    let (mut end, mut ends) = (0, Vec::new());
    for row in keys.iter().map(|key| view.row(key)) {
        buffer.as_mut()[end..end + row.len()].copy_from_slice(row);
        end += row.len();
        if oldest.row_bytes == 0 {
            ends.push((end / value_bytes) as u64);
        }
    }
    Block::new(&keys, oldest.row_bytes, into_shared_bytes(ends), Bytes::from_owner(buffer))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::math::create_rng;
    use crate::table::key_index::KeyIndex;

    #[test]
    fn stacked_and_merged_blocks_match_reference_array() {
        let mut rng = create_rng(1, 0);
        let mut expected: Vec<Vec<u32>> = (0..20).map(|row| vec![row; row as usize % 3]).collect();
        let mut stack = vec![Block::from_lists(&RowSet::<u32>::All(20), expected.iter().cloned().collect())];
        expected.resize(150, Vec::new());
        for _ in 0..6 {
            let keys = RowSet::from_unsorted((0..25).map(|_| rng.random_range(0..150u32)));
            keys.iter().for_each(|key| expected[key as usize] = vec![rng.random(); rng.random_range(0..4)]);
            stack.push(Block::from_lists(&keys, keys.iter().map(|key| expected[key as usize].clone()).collect()));
            let patches_merged = [stack[0].clone(), merge_blocks(&stack[1..], 4)];
            let unindexed =
                Vec::from_iter(stack.iter().map(|block| Block { key_index: KeyIndex::default(), ..block.clone() }));
            for blocks in [&stack[..], &unindexed, &patches_merged, &[merge_blocks(&stack, 4)]] {
                let view = TableView::<u32, u32>::new(blocks);
                assert!((0..).zip(&expected).all(|(key, row)| view.row(key) == row));
            }
        }
    }

    #[test]
    fn missing_fixed_width_rows_read_as_zero() {
        let stack = [
            Block::from_column(&RowSet::<u32>::All(1), vec![7u32]),
            Block::from_column(&RowSet::Some(vec![3u32]), vec![9u32]),
        ];
        for blocks in [&stack[..], &[merge_blocks(&stack, 4)]] {
            let view = TableView::<u32, u32>::new(blocks);
            assert_eq!([0, 1, 3, 99].map(|key| view.value(key)), [7, 0, 9, 0]);
            assert_eq!(view.len(), 4);
        }
    }
}
