//! Builds the tables of the retrieval index.

use crate::{
    id::{Id, IndexPosition, ItemId},
    math::compute_norm,
    model::trained::Model,
    rank::{
        IndexEntry, ItemBiasCalculator,
        tables::{INDEX_BIASES, INDEX_ENTRIES, INDEX_POSITIONS, INDEX_QUANTIZATIONS, INDEX_ROWS, Side},
    },
    table::{Block, RowSet},
};

/// Writes the quantized vectors and the biases of `items` to the index. An indexed item keeps its position. New items
/// are appended in descending order of bias plus factor norm, so that a search meets high scores early.
pub fn build_index_rows(model: &mut Model, items: &RowSet<ItemId>) {
    let (ranking, tables, context) = (&model.meta.ranking, model.tables(), model.signal_context());
    let (old_row_ids, factors) = (tables.view(&INDEX_POSITIONS), tables.view(&ItemId::FACTORS));
    // A row id is the position plus 1, or 0 for an item that is not indexed.
    let mut row_ids: Vec<u32> = items.iter().map(|item| old_row_ids.value(item)).collect();
    let entries = items.map_to_column(|item| IndexEntry {
        item,
        is_listed: context.is_known_item(item).into(),
        factor_norm: compute_norm(&factors.vector(item).to_vec()),
    });
    let calculator = ItemBiasCalculator::new(ranking, tables);
    let biases = items.map_to_column(|item| calculator.compute_biases(item));

    // `unindexed` and `indexed` hold offsets into `items`.
    let mut unindexed: Vec<usize> =
        (0..items.len()).filter(|&offset| row_ids[offset] == 0 && entries[offset].is_listed != 0).collect();
    let get_priority = |offset: usize| biases[offset].personal + entries[offset].factor_norm;
    unindexed.sort_by(|&left, &right| get_priority(right).total_cmp(&get_priority(left)));
    for (offset, row_id) in unindexed.into_iter().zip(tables.view(&INDEX_ENTRIES).len() as u32 + 1..) {
        row_ids[offset] = row_id;
    }

    let mut indexed: Vec<usize> = (0..items.len()).filter(|&offset| row_ids[offset] != 0).collect();
    indexed.sort_unstable_by_key(|&offset| row_ids[offset]);
    let positions = match items {
        RowSet::All(_) => RowSet::All(indexed.len()),
        RowSet::Some(_) => RowSet::Some(indexed.iter().map(|&offset| IndexPosition(row_ids[offset] - 1)).collect()),
    };
    let (entries, biases): (Vec<_>, Vec<_>) =
        indexed.into_iter().map(|offset| (entries[offset], biases[offset])).unzip();
    let (bytes, quantizations) = model.index().quantize_rows(&entries);
    let row_bytes = ranking.spaces.len() * model.width();

    let tables = model.tables_mut();
    tables.put_column(&INDEX_POSITIONS, items, row_ids);
    tables.put_block(&INDEX_ROWS, Block::from_rows(&positions, row_bytes, bytes));
    tables.put_column(&INDEX_QUANTIZATIONS, &positions, quantizations);
    tables.put_column(&INDEX_ENTRIES, &positions, entries);
    tables.put_column(&INDEX_BIASES, &positions, biases);
}

/// Recomputes the bias of every indexed item. It is needed when the clock advances, which decays every item's counts,
/// and when counts or weights change without a rebuild of the index rows.
pub fn refresh_index_biases(model: &mut Model) {
    let entries = model.tables().view(&INDEX_ENTRIES).to_column();
    let calculator = ItemBiasCalculator::new(&model.meta.ranking, model.tables());
    let positions = RowSet::<IndexPosition>::All(entries.len());
    let biases = positions.map_to_column(|position| calculator.compute_biases(entries[position.index()].item));
    model.tables_mut().put_column(&INDEX_BIASES, &positions, biases);
}
