//! A read-only view of the paragraph vectors of reviews and descriptions.

use super::{
    tables::{DESCRIPTION_VECTORS, REVIEW_VECTORS, WHITENING},
    whitening::Whitening,
};
use crate::{
    id::{Id, ItemId, ReviewId},
    interactions::{Histories, Interaction},
    math::{QuantizedVector, with_simd},
    table::{TableView, Tables},
};

/// The weight of an item's description, relative to 1 for a review.
const DESCRIPTION_WEIGHT: f32 = 2.0;

pub struct TextVectors<'a> {
    whitening: Whitening<'a>,
    review_vectors: TableView<'a, ReviewId, u8>,
    description_vectors: TableView<'a, ItemId, u8>,
}

impl<'a> TextVectors<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        Self {
            whitening: Whitening { rows: tables.view(&WHITENING).base_values() },
            review_vectors: tables.view(&REVIEW_VECTORS),
            description_vectors: tables.view(&DESCRIPTION_VECTORS),
        }
    }

    /// Whether the item's title or description has a vector.
    pub fn has_description(&self, item: ItemId) -> bool {
        !self.description_vectors.row(item).is_empty()
    }

    /// An exclusive upper bound on the ids of the items that have a description vector.
    pub(in crate::rank) fn get_item_id_limit(&self) -> usize {
        self.description_vectors.bounded_len()
    }

    /// The vectors of the item's description and reviews, each with its weight.
    #[inline(always)]
    pub fn iter_item_vectors(
        &self,
        item: ItemId,
        histories: &Histories<'_>,
    ) -> impl Iterator<Item = (f32, QuantizedVector<'a>)> {
        [(DESCRIPTION_WEIGHT, QuantizedVector(self.description_vectors.row(item)))]
            .into_iter()
            .chain(self.iter_review_vectors(histories.get_item_history(item)))
    }

    /// The vectors of the reviews in `history`, each with weight 1. A review with no word in the vocabulary has an
    /// empty one.
    #[inline(always)]
    pub fn iter_review_vectors<C: Id>(
        &self,
        history: &[Interaction<C>],
    ) -> impl Iterator<Item = (f32, QuantizedVector<'a>)> {
        history
            .iter()
            .filter_map(|interaction| Some((1.0, QuantizedVector(self.review_vectors.row(interaction.review_id()?)))))
    }

    /// [`Whitening::compute_theta`], with SIMD dispatch.
    pub fn compute_theta<'v>(
        &self,
        vectors: impl Iterator<Item = (f32, QuantizedVector<'v>)>,
        theta: &mut [f32],
    ) -> f32 {
        with_simd(
            #[inline(always)]
            || self.whitening.compute_theta(vectors, theta),
        )
    }
}
