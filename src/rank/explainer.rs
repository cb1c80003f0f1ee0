//! Attributes a score to groups of signals and to the items of a history, and finds reviews to quote.

use std::collections::BTreeMap;

use super::{
    blend::BlendTerm,
    features::{ScoreComponent, SignalContext, UserContext, tables::Side},
    profile::Profile,
    profile_builder::ProfileBuilder,
};
use crate::{
    id::{ItemId, UserId},
    interactions::{Interaction, take_latest},
    math::{QuantizedVector, dot},
};

/// Influence is computed for this many of the user's newest items.
const MAX_INFLUENCE_CANDIDATES: usize = 200;
/// Quotes come from this many of an item's newest favourable reviews.
const MAX_QUOTE_CANDIDATES: usize = 500;
/// The mean popularity is estimated from at most this many evenly spaced item ids.
const BASELINE_SAMPLE_SIZE: usize = 64;

pub struct Explainer<'a> {
    profiles: &'a ProfileBuilder<'a>,
}

impl<'a> Explainer<'a> {
    pub fn new(profiles: &'a ProfileBuilder<'a>) -> Self {
        Self { profiles }
    }

    /// The name and amount of each nonzero [`ScoreComponent`]. The amounts sum to the score.
    pub fn decompose_score(&self, profile: &Profile, item: ItemId) -> Vec<(&'static str, f32)> {
        let mut components = self.sum_by_component(profile, item);
        if let Some(popularity) = components.get_mut(&ScoreComponent::Popularity) {
            let mean_popularity = self.estimate_mean_popularity(profile);
            *popularity -= mean_popularity;
            components.insert(ScoreComponent::Baseline, mean_popularity);
        }
        components.into_iter().map(|(component, amount)| (component.into(), amount)).collect()
    }

    fn estimate_mean_popularity(&self, profile: &Profile) -> f32 {
        let histories = &self.profiles.context.histories;
        let item_count = histories.item_histories().len();
        let stride = item_count.div_ceil(BASELINE_SAMPLE_SIZE).max(1);
        let items = (0..item_count).step_by(stride).map(|id| ItemId(id as u32));
        let sample =
            Vec::from_iter(items.filter(|&item| histories.has_item_history(item) && !profile.has_bought(item)));
        let (mut values, mut mean) = (vec![0.0; sample.len()], 0.0);
        for (term_index, term) in profile.iter_terms().enumerate() {
            if term.signal.component == ScoreComponent::Popularity {
                self.profiles.compute_signal_values(profile, term_index, &sample, &mut values);
                mean += term.weight * values.iter().sum::<f32>() / sample.len().max(1) as f32;
            }
        }
        mean
    }

    fn sum_by_component(&self, profile: &Profile, item: ItemId) -> BTreeMap<ScoreComponent, f32> {
        let ProfileBuilder { parameters, context } = self.profiles;
        let mut components = BTreeMap::<ScoreComponent, f32>::new();
        for (term_index, term) in profile.iter_terms().enumerate() {
            let mut value = [0.0];
            self.profiles.compute_signal_values(profile, term_index, &[item], &mut value);
            *components.entry(term.signal.component).or_default() += term.weight * value[0];
        }
        // In a model from another release, the item biases include unknown signals until the next training.
        for (name, weight) in profile.blend_kind.iter().flat_map(|&kind| &parameters.get_blend(kind).unknown_weights) {
            *components.entry(ScoreComponent::Popularity).or_default() +=
                weight * context.tables.view_by_name::<ItemId, f32>(name).value(item);
        }
        components.retain(|_, amount| *amount != 0.0);
        components
    }

    /// For each item that `user` has liked: the score that `item` would get from a history of only that interaction.
    /// Scores that are not positive are omitted.
    pub fn compute_influences(&self, user: UserId, item: ItemId) -> Vec<(Interaction<ItemId>, f32)> {
        let ProfileBuilder { parameters, context } = self.profiles;
        let item_factors = context.tables.view(&ItemId::FACTORS);
        // This excludes the user's own review text, which does not measure the similarity of two items.
        let is_item_similarity = |term: &&BlendTerm| {
            term.weight != 0.0
                && matches!(term.signal.component, ScoreComponent::PeopleLikeYou | ScoreComponent::SimilarItems)
        };
        let terms = parameters.personal.terms.iter().filter(is_item_similarity);
        let compute_influence = |interaction: &Interaction<ItemId>| {
            let preference = context.feedback_weights.compute_preference(interaction);
            let mut factors = vec![0.0; context.width];
            item_factors.vector(interaction.counterpart_id()).add_to(&mut factors, preference);
            let (factors, history) = (QuantizedVector::encode_row(&factors), std::slice::from_ref(interaction));
            let user_context = UserContext { user: Some(user), history, factors: QuantizedVector(&factors) };
            let profile = self.profiles.build_profile_with_terms(user_context, terms.clone().copied());
            let score: f32 = self.sum_by_component(&profile, item).values().sum();
            // A history of one event is normalized to weight 1, so the event's weight is applied here.
            if interaction.event_kind().is_some() { preference * score } else { score }
        };
        take_latest(context.histories.get_user_history(user), MAX_INFLUENCE_CANDIDATES)
            .iter()
            .filter(|interaction| {
                interaction.counterpart_id() != item && context.feedback_weights.is_liked(interaction)
            })
            .map(|interaction| (*interaction, compute_influence(interaction)))
            .filter(|&(_, influence)| influence > 0.0)
            .collect()
    }

    /// Other users' favourable reviews of `item` that have text and are not discounted as spam, newest first. Each
    /// comes with the cosine between its θ and the θ of `user`'s reviews.
    pub fn find_favourable_reviews(&self, user: Option<UserId>, item: ItemId) -> Vec<(Interaction<UserId>, f32)> {
        let context = &self.profiles.context;
        let SignalContext { histories, text_vectors, spam_discount, feedback_weights, .. } = context;
        let (mut user_theta, mut review_theta) = (vec![0.0; context.width], vec![0.0; context.width]);
        let user_history = user.map_or(&[][..], |user| context.get_user_context(user).get_recent_history());
        text_vectors.compute_theta(text_vectors.iter_review_vectors(user_history), &mut user_theta);
        let is_favourable = |review: &&Interaction<UserId>| {
            review.rating().is_some()
                && feedback_weights.is_liked(review)
                && Some(review.counterpart_id()) != user
                && spam_discount.get_review_weight(review.counterpart_id(), item) > 0.5
        };
        let mut cosines = Vec::new();
        for review in histories.get_item_history(item).iter().rev().filter(is_favourable).take(MAX_QUOTE_CANDIDATES) {
            let vectors = text_vectors.iter_review_vectors(std::slice::from_ref(review));
            if text_vectors.compute_theta(vectors, &mut review_theta) > 0.0 {
                cosines.push((*review, dot(&user_theta, &review_theta)));
            }
        }
        cosines
    }
}
