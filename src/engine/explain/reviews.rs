//! Loads the text that an explanation draws on: positive reviews and catalogue entries.

use super::passage::{Passage, split_leading_passages};
use crate::{
    Result,
    id::{Id, ItemId, UserId},
    interactions::Interaction,
    rank::Explainer,
    store::{CatalogRepository, ReviewRepository, Snapshot},
};

pub struct PositiveReview {
    pub rating: f32,
    /// The cosine similarity with the reviews of the user whose score is explained.
    pub similarity: f32,
    pub summary: Vec<Passage>,
    pub body: Vec<Passage>,
}

/// Loads up to `max_count` positive reviews of `item` by users other than `user`, most similar to `user`'s first.
pub fn load_positive_reviews(
    snapshot: &Snapshot<'_>,
    user: Option<UserId>,
    item: ItemId,
    max_count: usize,
) -> Result<Vec<PositiveReview>> {
    let mut reviews = Explainer::new(&snapshot.model().profile_builder()).find_favourable_reviews(user, item);
    reviews.sort_by(|left, right| right.1.total_cmp(&left.1));
    reviews
        .iter()
        .take(max_count)
        .filter_map(|(interaction, similarity)| load_review_if_positive(snapshot, interaction, *similarity).transpose())
        .collect()
}

/// Returns `None` if `interaction` has no review, its rating is not positive, or its text has been erased.
pub fn load_review_if_positive<O: Id>(
    snapshot: &Snapshot<'_>,
    interaction: &Interaction<O>,
    similarity: f32,
) -> Result<Option<PositiveReview>> {
    let is_positive = snapshot.model().meta.ranking.feedback_weights().is_liked(interaction);
    let (true, Some(review_id), Some(rating)) = (is_positive, interaction.review_id(), interaction.rating()) else {
        return Ok(None);
    };
    Ok(ReviewRepository::new(&snapshot.database).find_review_text(review_id)?.map(|(summary, body)| PositiveReview {
        rating,
        similarity,
        summary: split_leading_passages(&summary),
        body: split_leading_passages(&body),
    }))
}

pub fn load_catalog_passages(snapshot: &Snapshot<'_>, item: ItemId) -> Result<Vec<Passage>> {
    Ok(split_leading_passages(&CatalogRepository::new(&snapshot.database).read_entry_text(item)?))
}
