//! Estimates the peak memory of a training, an update or a rewrite. The constants are fitted to the peak size of the
//! process's data segment, on generated and real reviews and on generated catalogues.

use crate::{
    Combine, Settings,
    math::{QuantizedVector, pad_width},
};

/// Thread stacks, the SQLite and sled caches, and allocator overhead.
const BASE_BYTES: u64 = 60 << 20;
/// The signal values of one held-out user's candidates. Events double the number of signals.
const TUNING_BYTES_PER_USER: u64 = 16 << 10;
/// One item's rows in the pair tables, when they are full.
const PAIR_BYTES_PER_ITEM: u64 = 2300;
const BYTES_PER_EVENT: u64 = 150;
/// One catalogue entry's token hashes and TF-IDF index rows. Any change to the catalogue loads every entry.
const BYTES_PER_CATALOG_ENTRY: u64 = 300;
/// One catalogue entry's pairs while they are built.
const CATALOG_PAIR_BYTES_PER_ENTRY: u64 = 1600;
/// The most entries whose pairs are rebuilt for one changed entry: its old and its new neighbours.
const MAX_NEIGHBORS_PER_ENTRY: u64 = 96;
/// sled's cache and write buffers grow with the size of a layer, to about this much more than [`BASE_BYTES`] covers.
const MAX_SLED_BUFFER_BYTES: u64 = 35 << 20;
/// The same while a second generation is written, with the heap that the merged tables leave behind.
const MAX_REWRITE_BUFFER_BYTES: u64 = 125 << 20;

/// The size of the input of a training or an update.
#[derive(Clone, Copy, Debug, Default)]
pub struct Workload {
    pub reviews: u64,
    pub events: u64,
    pub users: u64,
    pub items: u64,
    pub text_bytes: u64,
}

impl Workload {
    pub fn estimate_training_bytes(&self, settings: &Settings) -> u64 {
        let (word_count, network_bytes) = (self.estimate_vocabulary_size(), self.estimate_network_bytes(settings));
        let review_bytes = self.reviews * (self.estimate_review_vector_bytes(settings) + 60);
        // The network is trained in `f32` and retained in 16 bits.
        let retained_bytes = network_bytes / 2 + 50 * word_count + review_bytes;
        // The tokenized corpus is about as large as the raw text.
        let text_phase_bytes = self.text_bytes + network_bytes + 200 * word_count;
        let tuned_users = self.users.min((self.reviews + self.events).saturating_sub(self.users) / 6).min(5000);
        let factor_phase_bytes = self.reviews * 80
            + self.events * BYTES_PER_EVENT
            + (self.users + self.items) * 3 * compute_row_bytes(settings)
            + 2 * self.estimate_pair_bytes()
            + tuned_users * if self.events > self.reviews { 2 * TUNING_BYTES_PER_USER } else { TUNING_BYTES_PER_USER };
        BASE_BYTES + retained_bytes + text_phase_bytes.max(factor_phase_bytes)
    }

    pub fn estimate_update_bytes(&self, settings: &Settings) -> u64 {
        let row_bytes = compute_row_bytes(settings);
        BASE_BYTES
            + self.text_bytes
            + self.estimate_network_bytes(settings)
            + self.reviews * (self.estimate_review_vector_bytes(settings) + 200)
            + self.events * BYTES_PER_EVENT
            + self.users * (4 * row_bytes + 100)
            + self.items * (6 * row_bytes + 100)
            + 2 * self.estimate_pair_bytes()
    }

    pub fn scale_by(self, factor: f64) -> Self {
        let [reviews, events, users, items, text_bytes] =
            [self.reviews, self.events, self.users, self.items, self.text_bytes]
                .map(|count| (count as f64 * factor) as u64);
        Self { reviews, events, users, items, text_bytes }
    }

    /// Uses Heaps' law.
    fn estimate_vocabulary_size(&self) -> u64 {
        (self.text_bytes / 6).min((13.0 * (self.text_bytes as f64).sqrt()) as u64)
    }

    /// The size of the network in `f32`.
    fn estimate_network_bytes(&self, settings: &Settings) -> u64 {
        let tree_rows = if settings.combine == Combine::Concat { 2 * settings.window as u64 + 1 } else { 1 };
        self.estimate_vocabulary_size() * (1 + tree_rows) * compute_row_bytes(settings)
    }

    fn estimate_pair_bytes(&self) -> u64 {
        (self.items * PAIR_BYTES_PER_ITEM).min((self.reviews + self.events) * 100)
    }

    /// The size of one review's paragraph vector, or 0 if the reviews have no text.
    fn estimate_review_vector_bytes(&self, settings: &Settings) -> u64 {
        let has_text = self.text_bytes > self.reviews;
        if has_text { QuantizedVector::<u8>::compute_row_len(pad_width(settings.dims)) as u64 } else { 0 }
    }
}

/// The catalogue's share of a training or an update. Its estimates are added to those of the [`Workload`], which
/// includes the entries' items and text.
#[derive(Clone, Copy, Debug, Default)]
pub struct CatalogWorkload {
    /// All entries, or 0 for an update that changes none.
    pub entries: u64,
    /// The changed entries that have a title or a category, and therefore pairs. A training changes every entry.
    pub paired_entries: u64,
    /// The stored reviews and events of the changed entries' items, counting at most [`Self::MAX_INTERACTIONS_PER_ITEM`].
    pub interactions: u64,
}

impl CatalogWorkload {
    /// An item's review pairs and basket pairs are full at about this many interactions.
    pub const MAX_INTERACTIONS_PER_ITEM: u64 = 12;

    pub fn estimate_training_bytes(&self) -> u64 {
        self.estimate_table_bytes() + self.paired_entries * CATALOG_PAIR_BYTES_PER_ENTRY / 2
    }

    /// An update also rebuilds the changed items' review pairs and basket pairs.
    pub fn estimate_update_bytes(&self) -> u64 {
        self.estimate_table_bytes() + self.interactions * 2 * PAIR_BYTES_PER_ITEM / Self::MAX_INTERACTIONS_PER_ITEM
    }

    fn estimate_table_bytes(&self) -> u64 {
        let rebuilt_entries = self.entries.min(self.paired_entries * MAX_NEIGHBORS_PER_ENTRY);
        self.entries * BYTES_PER_CATALOG_ENTRY
            + rebuilt_entries * CATALOG_PAIR_BYTES_PER_ENTRY
            + (self.paired_entries * PAIR_BYTES_PER_ITEM).min(MAX_SLED_BUFFER_BYTES)
    }
}

/// The memory for writing a model of `model_bytes` as a new generation, if its merged tables are spilled to disk one
/// at a time. The largest table is up to half of a model.
pub fn estimate_rewrite_bytes(model_bytes: u64) -> u64 {
    BASE_BYTES
        + (5 * model_bytes / 2)
            .min(MAX_REWRITE_BUFFER_BYTES)
            .max(model_bytes / 2 + MAX_SLED_BUFFER_BYTES.min(model_bytes))
}

/// The size of one padded `f32` vector.
fn compute_row_bytes(settings: &Settings) -> u64 {
    (pad_width(settings.dims) * size_of::<f32>()) as u64
}
