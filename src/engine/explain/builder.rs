//! Assembles the explanation of one item's score for one user.

use super::{
    basis::Basis,
    explanation::{Evidence, Explanation},
    keywords::{Keywords, TermCounts, extract_keywords},
    quotes::select_quotes,
    reviews::{load_catalog_passages, load_positive_reviews, load_review_if_positive},
};
use crate::{
    Result,
    id::{ItemId, UserId},
    interactions::take_latest,
    rank::{Explainer, Scored, TopK},
    search::WordCounts,
    store::{ItemRepository, Snapshot},
};

const MAX_PAST_ITEMS: usize = 3;
/// The number of positive reviews that are read of the explained item.
const MAX_ITEM_REVIEWS: usize = 40;
/// The number of reviews that are read of each past item, and of the user's latest interactions.
const MAX_PROFILE_REVIEWS: usize = 20;

/// `user` is `None` for an unknown user, who gets the explanation of the fallback score.
pub fn build_explanation(snapshot: &Snapshot<'_>, user: Option<UserId>, item: ItemId) -> Result<Explanation> {
    let (model, query_builder) = (snapshot.model(), snapshot.model().query_builder());
    let explainer = Explainer::new(&query_builder.profiles);
    let profile = query_builder.profiles.build_user_profile(user);
    let parts = explainer.decompose_score(&profile, item);
    let score = model.index().score_item(&query_builder.build_query(profile, Vec::new()), item);

    let (mut evidence, mut past_items) = (Vec::new(), Vec::new());
    let influences = user.map(|user| explainer.compute_influences(user, item)).unwrap_or_default();
    for (interaction, influence) in select_top_influences(&influences) {
        past_items.push(interaction.counterpart_id());
        let label = ItemRepository::new(&snapshot.database).find_item_label(interaction.counterpart_id())?;
        evidence.extend(label.map(|(item, title)| match interaction.rating() {
            Some(rating) => Evidence::PastItem { item, title, rating, influence },
            None => Evidence::PastEvent { item, title, event: interaction.event_kind().unwrap_or_default(), influence },
        }));
    }
    evidence.extend(collect_text_evidence(snapshot, user, item, &past_items)?);
    let stars = model.predict_stars(&model.rating_predictor(), user, Some(item));
    Ok(Explanation { score, stars, basis: Basis::from_personalized(user.is_some()), parts, evidence })
}

fn select_top_influences<T: Copy>(influences: &[(T, f32)]) -> Vec<(T, f32)> {
    let scored_indexes = (0u32..).zip(influences).map(|(id, &(_, score))| Scored { id, score });
    TopK::select_from(MAX_PAST_ITEMS, scored_indexes).into_iter().map(|top| influences[top.id as usize]).collect()
}

/// Returns the keywords, if there are any, and then the quotes.
fn collect_text_evidence(
    snapshot: &Snapshot<'_>,
    user: Option<UserId>,
    item: ItemId,
    past_items: &[ItemId],
) -> Result<Vec<Evidence>> {
    let reviews = load_positive_reviews(snapshot, user, item, MAX_ITEM_REVIEWS)?;
    let mut item_counts = TermCounts::default();
    for review in &reviews {
        item_counts.add_document(review.summary.iter().chain(&review.body));
    }
    item_counts.add_document(&load_catalog_passages(snapshot, item)?);
    let profile_counts = user.map(|user| count_profile_terms(snapshot, user, past_items)).transpose()?;

    let Keywords { weights, top_words } =
        extract_keywords(&item_counts, profile_counts.as_ref(), WordCounts::new(snapshot.model()));
    let keywords = (!top_words.is_empty()).then_some(Evidence::Words { words: top_words });
    Ok(keywords.into_iter().chain(select_quotes(&reviews, &weights)).collect())
}

/// Counts the words in the catalogue entries and positive reviews of `past_items`, and in `user`'s positive reviews.
fn count_profile_terms(snapshot: &Snapshot<'_>, user: UserId, past_items: &[ItemId]) -> Result<TermCounts> {
    let mut counts = TermCounts::default();
    for &item in past_items {
        counts.add_document(&load_catalog_passages(snapshot, item)?);
        for review in load_positive_reviews(snapshot, Some(user), item, MAX_PROFILE_REVIEWS)? {
            counts.add_document(&review.body);
        }
    }
    for interaction in take_latest(snapshot.model().histories().get_user_history(user), MAX_PROFILE_REVIEWS) {
        if let Some(review) = load_review_if_positive(snapshot, interaction, 0.0)? {
            counts.add_document(&review.body);
        }
    }
    Ok(counts)
}
