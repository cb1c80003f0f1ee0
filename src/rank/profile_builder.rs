//! Computes a [`Profile`] from a history at query time, and evaluates its signals for given items.

use super::{
    blend::{Blend, BlendTerm},
    features::{
        HistoryWeighting, PairLane, PairSums, Signal, SignalContext, SignalKind, UserContext, VectorSpace,
        WeightedItem, compute_repeat_features, signals, weight_history,
    },
    parameters::RankingParameters,
    profile::{Profile, UserRepresentation},
    retrieval::BlendKind,
};
use crate::{
    id::{ItemId, UserId},
    interactions::Interaction,
    math::{scale_to_norm, with_simd},
    table::Tables,
};

/// A mean vector skips items whose weight has at most this magnitude.
const NEGLIGIBLE_WEIGHT: f32 = 1e-3;

pub struct ProfileBuilder<'a> {
    pub(super) parameters: &'a RankingParameters,
    pub context: SignalContext<'a>,
}

impl<'a> ProfileBuilder<'a> {
    pub fn new(parameters: &'a RankingParameters, tables: &'a Tables, width: usize) -> Self {
        Self { parameters, context: parameters.create_signal_context(tables, width) }
    }

    /// [`Self::build_profile`] for a stored user, or for a visitor if `user` is `None`.
    pub fn build_user_profile(&self, user: Option<UserId>) -> Profile {
        self.build_profile(user.map_or(UserContext::ANONYMOUS, |user| self.context.get_user_context(user)))
    }

    /// Uses the nonzero terms of the personal blend, or of the visitor blend if the history is empty.
    pub fn build_profile(&self, user: UserContext<'_>) -> Profile {
        let blend_kind = if user.history.is_empty() { BlendKind::Visitor } else { BlendKind::Personal };
        let mut terms = self.parameters.get_blend(blend_kind).terms.clone();
        terms.retain(|term| term.weight != 0.0);
        Profile { blend_kind: Some(blend_kind), ..self.build_profile_with_terms(user, terms) }
    }

    /// A profile that scores items by their similarity to `item`, from -1 to 1.
    pub fn build_item_profile(&self, item: ItemId) -> Profile {
        let history = [Interaction::from_synthetic_rating(item, self.parameters.scale.max() as f32, None)];
        let user = UserContext { history: &history, ..UserContext::ANONYMOUS };
        self.build_profile_with_terms(user, Blend::from_weights(signals::ITEM_SIMILARITY).terms)
    }

    /// A query from this profile has no item biases.
    pub fn build_profile_with_terms(
        &self,
        user: UserContext<'_>,
        terms: impl IntoIterator<Item = BlendTerm>,
    ) -> Profile {
        let context = &self.context;
        let (history, mut profile) = (weight_history(context, user), Profile::EMPTY);
        let terms = Vec::from_iter(terms);
        profile.terms.reserve(terms.len());
        for &term in &terms {
            match term.signal.kind {
                SignalKind::Pairs { table, .. } if profile.find_pair_sums(table).is_none() => {
                    let lanes = terms.iter().filter_map(|term| term.signal.get_pair_lane(table)).collect();
                    let sums = PairSums::new(&context.tables.view(table), context.item_count, &history, lanes);
                    profile.pair_sums.push((table, sums));
                }
                SignalKind::Repeat { .. } if profile.repeat_features.is_none() => {
                    profile.repeat_features = user.user.map(|user| compute_repeat_features(context, user));
                }
                _ => {}
            }
            profile.terms.push((term, represent_user(context, user, &history, term.signal)));
        }
        profile
    }

    /// Writes to `values` the unweighted value, for each of `items`, of the signal at `term_index` in `profile`.
    pub fn compute_signal_values(&self, profile: &Profile, term_index: usize, items: &[ItemId], values: &mut [f32]) {
        let (BlendTerm { signal, .. }, representation) = &profile.terms[term_index];
        let outputs = values.iter_mut().zip(items);
        match (representation, &signal.kind) {
            (UserRepresentation::Vector(space, vector), _) => {
                let item_vectors = self.context.tables.view(&space.table);
                with_simd(
                    #[inline(always)]
                    || {
                        for (value, &item) in outputs {
                            *value = item_vectors.vector(item).dot(vector);
                        }
                    },
                );
            }
            (UserRepresentation::Scores(scores), _) => {
                outputs.for_each(|(value, &item)| *value = scores.get_amount(item))
            }
            (_, &SignalKind::Pairs { table, measure, weighting }) => {
                let reader =
                    profile.find_pair_sums(table).map(|sums| sums.create_lane_reader(PairLane { measure, weighting }));
                outputs.for_each(|(value, &item)| *value = reader.as_ref().map_or(0.0, |read| read(item)));
            }
            (_, &SignalKind::Repeat { feature }) => {
                for (value, &item) in outputs {
                    *value = profile.get_repeat_features(item).map_or(0.0, |features| features[feature]);
                }
            }
            (_, SignalKind::Timed { value: compute_value }) => {
                let activity = self.context.create_activity_view();
                outputs.for_each(|(value, &item)| *value = compute_value(&activity.get_activity(item)));
            }
            _ => {
                let stored_values = self.context.tables.view(&signal.get_value_table());
                outputs.for_each(|(value, &item)| *value = stored_values.value(item));
            }
        }
        if profile.repeat_features.is_some() && !signal.scores_repeats() {
            for (value, _) in values.iter_mut().zip(items).filter(|&(_, &item)| profile.has_bought(item)) {
                *value = 0.0;
            }
        }
    }
}

/// `history` is the result of [`weight_history`]. Only a [`SignalKind::Mean`] signal reads it.
pub(super) fn represent_user(
    context: &SignalContext<'_>,
    user: UserContext<'_>,
    history: &[WeightedItem],
    signal: &Signal,
) -> UserRepresentation {
    match signal.kind {
        SignalKind::Vector { space, fill_query } => {
            let mut vector = vec![0.0; context.width];
            fill_query(context, user, &mut vector);
            UserRepresentation::Vector(space, vector)
        }
        SignalKind::Mean { space, weighting } => {
            UserRepresentation::Vector(space, compute_mean_vector(context, history, space, weighting))
        }
        SignalKind::Sparse { score_items } => UserRepresentation::Scores(score_items(context, user)),
        SignalKind::Pairs { .. } | SignalKind::Repeat { .. } | SignalKind::Item { .. } | SignalKind::Timed { .. } => {
            UserRepresentation::None
        }
    }
}

/// The weighted sum of the vectors of the items in `history`, rescaled to the L2 norm of the weights, capped at 1. So
/// it is a unit vector if all ratings are the maximum, and shorter if they are lower or `weighting` has decayed them.
fn compute_mean_vector(
    context: &SignalContext<'_>,
    history: &[WeightedItem],
    space: &VectorSpace,
    weighting: HistoryWeighting,
) -> Vec<f32> {
    let item_vectors = context.tables.view(&space.table);
    let (mut sum, mut squared_norm) = (vec![0.0; context.width], 0.0);
    with_simd(
        #[inline(always)]
        || {
            for &(item, weights) in history.iter().filter(|(_, weights)| weights[weighting].abs() > NEGLIGIBLE_WEIGHT) {
                item_vectors.vector(item).add_to(&mut sum, weights[weighting]);
                squared_norm += weights[weighting].powi(2);
            }
            scale_to_norm(&mut sum, squared_norm.sqrt().min(1.0));
        },
    );
    sum
}
