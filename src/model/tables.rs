//! The tables that only this module reads, and the list of all tables that a model's metadata requires.
//!
//! Table names are part of the store format.

use super::metadata::ModelMetadata;
use crate::{
    id::{ItemId, ProductId, UserId},
    interactions::USER_EVENTS,
    rank::{
        ESTABLISHED_ACCOUNTS, SPAM_DISCOUNTS, SignalKind, VectorDependency,
        signals::{ACTIVITY, BASKET_PAIRS, CATALOG_PAIRS, NEW_ITEM_COHORT_SIZES, REVIEW_PAIRS, SEQUENCE_BASIS},
        tables::{
            DESCRIPTION_VECTORS, INDEX_BIASES, INDEX_ENTRIES, INDEX_POSITIONS, INDEX_QUANTIZATIONS, INDEX_ROWS,
            PRODUCTS, REVIEW_VECTORS, SALES, Side, UNDESCRIBED_ITEMS, WHITENING,
        },
    },
    table::{Table, TableValue},
};

// The fields of a `Vocabulary` and a `Network`. Updates do not change them.
pub const WORD_SPELLINGS: Table<u32, u8> = Table::new("words");
pub const WORD_SLOTS: Table<u32, u32> = Table::new("word slots");
pub const WORD_KEEP_THRESHOLDS: Table<u32, u32> = Table::new("word sampling");
pub const TREE_PARENT_EDGES: Table<u32, u32> = Table::new("tree turns");
pub const WORD_VECTORS: Table<u32, i16> = Table::new("word vectors");
pub const TREE_VECTORS: Table<u32, i16> = Table::new("tree");

/// Each price is stored with the sign bit set, so that a missing row (`+0.0`) means "no price" rather than "free".
pub const PRICES: Table<ItemId, f64> = Table::new("prices");
/// The variant groups that training inferred from copied reviews.
pub const INFERRED_PRODUCTS: Table<ItemId, ProductId> = Table::new("copies");

/// The name of a table and the [`TableValue::FIELD_TYPES`] of its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableSchema {
    pub name: &'static str,
    pub field_types: &'static str,
}

macro_rules! schemas {
    ($($table:expr),+ $(,)?) => {
        [$(TableSchema::from_table(&$table)),+]
    };
}

impl TableSchema {
    fn from_table<K, T: TableValue>(table: &Table<K, T>) -> Self {
        Self { name: table.name, field_types: T::FIELD_TYPES }
    }
}

/// Lists the tables that a complete model with this metadata must have. A patch has only those that changed.
///
/// The list is empty for a model with unknown signals: another release chose its tables, and the next write retrains
/// it.
pub fn list_required_tables(meta: &ModelMetadata) -> Vec<TableSchema> {
    if meta.has_unknown_signals() {
        return Vec::new();
    }
    let ranking = &meta.ranking;
    let mut tables = Vec::new();
    tables.extend(schemas![UserId::HISTORIES, ItemId::HISTORIES, ESTABLISHED_ACCOUNTS, UserId::BIASES, ItemId::BIASES]);
    tables.extend(schemas![PRICES, UNDESCRIBED_ITEMS, NEW_ITEM_COHORT_SIZES, INFERRED_PRODUCTS, PRODUCTS]);
    tables.extend(schemas![INDEX_POSITIONS, INDEX_ROWS, INDEX_QUANTIZATIONS, INDEX_ENTRIES, INDEX_BIASES]);
    if meta.method.uses_text() {
        tables.extend(schemas![WORD_SPELLINGS, WORD_SLOTS, WORD_KEEP_THRESHOLDS, TREE_PARENT_EDGES]);
        tables.extend(schemas![WORD_VECTORS, TREE_VECTORS, REVIEW_VECTORS, DESCRIPTION_VECTORS]);
    }
    if meta.trained_words > 0 {
        tables.extend(schemas![WHITENING]);
    }
    if meta.method.has_factors() {
        tables.extend(schemas![UserId::FACTORS, ItemId::FACTORS, UserId::GRAM, ItemId::GRAM]);
    }
    if ranking.burst_limits.is_some() {
        tables.extend(schemas![SPAM_DISCOUNTS]);
    }
    // An update creates a table only if it writes a row to it. So the event tables are certain to exist only if the
    // training wrote them, and item backlogs never are.
    if meta.trained_events > 0 {
        tables.extend(schemas![USER_EVENTS, SALES]);
    }
    if ranking.basket_count > 0 && meta.since_training.events == 0 {
        tables.extend(schemas![BASKET_PAIRS]);
    }
    for pair_table in [&REVIEW_PAIRS, &CATALOG_PAIRS].into_iter().filter(|table| ranking.uses_pair_table(table)) {
        tables.extend(schemas![*pair_table]);
    }
    for space in ranking.iter_known_spaces().filter(|space| !matches!(space.dependency, VectorDependency::Solver)) {
        tables.extend(schemas![space.table]);
    }
    if meta.uses_sequence_vectors() {
        tables.extend(schemas![SEQUENCE_BASIS]);
    }
    if meta.uses_activity() {
        tables.extend(schemas![ACTIVITY]);
    }
    for signal in ranking.iter_signals().filter(|signal| matches!(signal.kind, SignalKind::Item { .. })) {
        tables.extend(schemas![signal.get_value_table()]);
    }
    tables
}
