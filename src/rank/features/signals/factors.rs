//! The matrix factorization score `u · v`, equation 3.

use crate::{
    id::ItemId,
    rank::features::{
        signal::{
            DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule, VectorDependency, VectorSpace, find_signal,
        },
        tables::Side,
    },
};

static ITEM_FACTORS: VectorSpace = VectorSpace { table: ItemId::FACTORS, dependency: VectorDependency::Solver };

pub static FACTORS: &Signal = find_signal(&SIGNALS, "factors");

pub static SIGNALS: [Signal; 1] = [Signal {
    name: "factors",
    component: ScoreComponent::PeopleLikeYou,
    kind: SignalKind::Vector { space: &ITEM_FACTORS, fill_query: |_, user, vector| user.factors.add_to(vector, 1.0) },
    default_weights: DefaultWeights::personal_only(0.5, 0.3),
    tuning: TuningRule::NonNegative,
}];
