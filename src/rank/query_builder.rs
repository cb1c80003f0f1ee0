//! Applies a blend's weights to a [`Profile`], and reduces it to the vector and the boosts of a [`Query`].

use super::{
    blend::BlendTerm,
    boosts::{Boosts, ItemScores},
    features::{RepeatFeatures, SignalKind, signals},
    parameters::RankingParameters,
    profile::{Profile, UserRepresentation},
    profile_builder::ProfileBuilder,
    retrieval::Query,
};
use crate::{
    id::{ItemId, UserId},
    interactions::{Interaction, summarize_events},
    math::add_scaled,
    table::Tables,
};

/// Whether a result list may contain the items that the user has reviewed or bought.
#[derive(Clone, Copy, PartialEq)]
pub enum SeenPolicy {
    Excluded,
    Included,
    /// The list contains only items that the user has bought.
    Only,
}

pub struct QueryBuilder<'a> {
    pub profiles: ProfileBuilder<'a>,
}

impl<'a> QueryBuilder<'a> {
    pub fn new(parameters: &'a RankingParameters, tables: &'a Tables, width: usize) -> Self {
        Self { profiles: ProfileBuilder::new(parameters, tables, width) }
    }

    /// The query for a stored user, or for a visitor if `user` is `None`.
    pub fn build_user_query(&self, user: Option<UserId>, seen: SeenPolicy, excluded_items: &[ItemId]) -> Query {
        self.build_query_from_profile(user, self.profiles.build_user_profile(user), seen, excluded_items.to_vec())
    }

    /// A query that ranks only the items in `scores`, by those scores.
    pub fn build_query_from_scores(&self, scores: ItemScores) -> Query {
        let (candidates, mut profile) = (scores.keys().copied().collect(), Profile::EMPTY);
        profile.add_scores(&signals::SUPPLIED_SCORES, scores);
        let mut query = self.build_query(profile, Vec::new());
        query.candidates = Some(candidates);
        query
    }

    /// [`Self::build_query`], with `seen` applied to the stored history of `user`.
    pub fn build_query_from_profile(
        &self,
        user: Option<UserId>,
        profile: Profile,
        seen: SeenPolicy,
        mut excluded_items: Vec<ItemId>,
    ) -> Query {
        let (user, histories) = (user.unwrap_or(UserId::GUEST), &self.profiles.context.histories);
        if seen == SeenPolicy::Excluded {
            let consumed = histories.get_user_history(user).iter().filter(|interaction| interaction.is_consumed());
            excluded_items.extend(consumed.map(Interaction::counterpart_id));
        }
        let mut query = self.build_query(profile, excluded_items);
        match seen {
            SeenPolicy::Excluded => query.repeat_scores.clear(),
            SeenPolicy::Included => {}
            SeenPolicy::Only => {
                let summaries = summarize_events(histories.get_user_events(user));
                let purchases = summaries.into_iter().filter(|summary| summary.basket_count > 0);
                query.candidates = Some(purchases.map(|summary| summary.event.item).collect());
            }
        }
        query
    }

    /// Vector signals are summed into the query vector, and sparse, pair and repeat signals become boosts. The signals
    /// that are independent of the user are already in the index, as item biases.
    pub fn build_query(&self, profile: Profile, excluded_items: Vec<ItemId>) -> Query {
        let (spaces, width) = (&self.profiles.parameters.spaces, self.profiles.context.width);
        let (mut vector, mut boosts) = (vec![0.0; spaces.len() * width], Vec::<Boosts>::new());
        for (BlendTerm { weight, .. }, representation) in &profile.terms {
            match representation {
                UserRepresentation::Vector(space, values) => {
                    if let Some(space_index) = spaces.iter().position(|name| name == space.table.name) {
                        add_scaled(&mut vector[space_index * width..][..width], *weight, values);
                    }
                }
                UserRepresentation::Scores(scores) => {
                    boosts.push(scores.iter().map(|(item, score)| (item, weight * score)).collect());
                }
                UserRepresentation::None => {}
            }
        }
        for (table, sums) in &profile.pair_sums {
            let weights =
                profile.iter_terms().filter(|term| term.signal.uses_pair_table(table)).map(|term| term.weight);
            boosts.push(sums.combine_lanes(weights));
        }
        let mut repeat_scores = ItemScores::default();
        if let Some(features_by_item) = &profile.repeat_features {
            let weights = collect_repeat_weights(&profile);
            let (bought, not_bought): (Vec<_>, Vec<_>) =
                features_by_item.iter().partition(|(_, features)| features.is_bought());
            repeat_scores.extend(
                bought.into_iter().map(|(&item, features)| {
                    (item, features.compute_score(&weights) + profile.sum_supplied_scores(item))
                }),
            );
            boosts.push(
                not_bought.into_iter().map(|(&item, features)| (item, features.compute_score(&weights))).collect(),
            );
        }
        let mut query = Query::new(vector, width, profile.blend_kind, boosts, excluded_items);
        query.repeat_scores = repeat_scores;
        query
    }
}

fn collect_repeat_weights(profile: &Profile) -> RepeatFeatures {
    let mut weights = RepeatFeatures::default();
    for BlendTerm { signal, weight } in profile.iter_terms() {
        if let SignalKind::Repeat { feature } = signal.kind {
            weights[feature] = weight;
        }
    }
    weights
}
