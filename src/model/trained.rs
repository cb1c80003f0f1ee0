//! A trained model, in memory or in mapped files.

use std::ops::RangeInclusive;

use super::{
    metadata::ModelMetadata,
    tables::{PRICES, list_required_tables},
};
use crate::{
    id::{ItemId, ReviewId, UserId},
    interactions::Histories,
    math::{QuantizedVector, pad_width},
    rank::{
        BurstDetector, ChunkBoundsCache, ItemIndex, ProfileBuilder, QueryBuilder, RatingPredictor, SignalContext,
        SpamDiscount, TextVectors,
        signals::ITEM_THETA,
        tables::{REVIEW_VECTORS, Side},
    },
    table::Tables,
};

/// Metadata plus tables, with read-only views of them. A patch has the same type, and holds only the changed rows.
pub struct Model {
    pub meta: ModelMetadata,
    tables: Tables,
    /// Computed from `tables` on first use.
    chunk_bounds: ChunkBoundsCache,
}

/// A clone shares the table rows.
impl Clone for Model {
    fn clone(&self) -> Self {
        Self::new(self.meta.clone(), self.tables.clone())
    }
}

impl Model {
    pub fn new(meta: ModelMetadata, tables: Tables) -> Self {
        Self { meta, tables, chunk_bounds: ChunkBoundsCache::default() }
    }

    /// Applies `patch`: its rows shadow those of this model, and its metadata replaces this model's.
    pub fn with_patch(mut self, patch: &Self) -> Self {
        self.tables.put_all(&patch.tables);
        Self::new(patch.meta.clone(), self.tables)
    }

    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// Also invalidates the cached chunk bounds.
    pub(super) fn tables_mut(&mut self) -> &mut Tables {
        self.chunk_bounds = ChunkBoundsCache::default();
        &mut self.tables
    }

    /// Returns the name of a table that the metadata requires and that is absent or has another value type.
    /// It applies to a complete model, not to a patch.
    pub fn find_missing_table(&self) -> Option<&'static str> {
        let mut required = list_required_tables(&self.meta).into_iter();
        required.find(|table| !self.tables.contains(table.name, table.field_types)).map(|table| table.name)
    }

    pub fn dims(&self) -> usize {
        self.meta.settings.dims
    }

    /// The length of a vector in memory: [`Self::dims`] padded for SIMD.
    pub fn width(&self) -> usize {
        pad_width(self.dims())
    }

    pub fn index(&self) -> ItemIndex<'_> {
        ItemIndex::new(&self.tables, &self.meta.ranking.spaces, self.width(), &self.chunk_bounds)
    }

    pub fn histories(&self) -> Histories<'_> {
        Histories::new(&self.tables)
    }

    pub fn text_vectors(&self) -> TextVectors<'_> {
        TextVectors::new(&self.tables)
    }

    pub fn spam_discount(&self) -> SpamDiscount<'_> {
        SpamDiscount::new(&self.tables)
    }

    pub fn burst_detector(&self) -> BurstDetector<'_> {
        BurstDetector::new(&self.tables, self.meta.ranking.burst_limits)
    }

    pub fn rating_predictor(&self) -> RatingPredictor<'_> {
        RatingPredictor::new(&self.tables, self.meta.ranking.rating_baseline, self.meta.ranking.scale)
    }

    pub fn signal_context(&self) -> SignalContext<'_> {
        self.meta.ranking.create_signal_context(&self.tables, self.width())
    }

    pub fn profile_builder(&self) -> ProfileBuilder<'_> {
        ProfileBuilder::new(&self.meta.ranking, &self.tables, self.width())
    }

    pub fn query_builder(&self) -> QueryBuilder<'_> {
        QueryBuilder::new(&self.meta.ranking, &self.tables, self.width())
    }

    /// Returns NaN if the model has events but no ratings.
    pub fn predict_stars(&self, predictor: &RatingPredictor<'_>, user: Option<UserId>, item: Option<ItemId>) -> f32 {
        if self.meta.reviews == 0 && self.meta.events > 0 { f32::NAN } else { predictor.predict_rating(user, item) }
    }

    pub fn get_user_factors(&self, user: UserId) -> Vec<f32> {
        self.tables.view(&UserId::FACTORS).vector(user).to_vec()
    }

    pub fn get_item_factors(&self, item: ItemId) -> Vec<f32> {
        self.tables.view(&ItemId::FACTORS).vector(item).to_vec()
    }

    /// Returns the item's text vector θ, which is zero for an item without text.
    pub fn get_item_theta(&self, item: ItemId) -> Vec<f32> {
        self.tables.view(&ITEM_THETA.table).vector(item).to_vec()
    }

    /// Returns the review's paragraph vector, which is empty if none of its words is in the vocabulary.
    pub fn get_review_vector(&self, review: ReviewId) -> Vec<f32> {
        QuantizedVector(self.tables.view(&REVIEW_VECTORS).row(review)).to_vec()
    }

    /// An item without a price matches no range.
    pub fn find_items_in_price_range(&self, range: &RangeInclusive<f64>) -> Vec<ItemId> {
        let prices = (0..).map(ItemId).zip(self.tables.view(&PRICES).base_values());
        prices
            .filter(|(_, price)| price.is_sign_negative() && range.contains(&price.abs()))
            .map(|(item, _)| item)
            .collect()
    }
}
