//! Item kNN computed at query time, by a walk over the user-item graph: from the user's items, to their other users, to
//! those users' items. It needs no table, but is too slow for the default blend.
//!
//! The score of item `i` for a user with items `J` is `Σⱼ preferenceⱼ Σᵤ user_weight(nᵤ) item_weight(nᵢ) / (√|J| √nⱼ)`,
//! over the users `u` of both `i` and `j`, where `n` is a history's length.

use crate::{
    interactions::{Interaction, take_latest},
    rank::{
        accumulator::Accumulator,
        boosts::Boosts,
        features::{
            context::{SignalContext, UserContext},
            signal::{DefaultWeights, ScoreComponent, Signal, SignalKind, TuningRule},
        },
    },
};

const fn define_signal(name: &'static str, score_items: fn(&SignalContext<'_>, UserContext<'_>) -> Boosts) -> Signal {
    Signal {
        name,
        component: ScoreComponent::PeopleLikeYou,
        kind: SignalKind::Sparse { score_items },
        default_weights: DefaultWeights::NONE,
        tuning: TuningRule::Fixed,
    }
}

/// For a history of one item: the weighted cosine between its set of users and each other item's.
pub static USER_OVERLAP_COSINE: Signal = define_signal("reviewer_cosine", score_cosines);

/// The textbook item kNN baseline, with no popularity damping and no sampling.
pub static ITEM_KNN: Signal = define_signal("item_knn", |context, user| EXHAUSTIVE_WALK.score_items(context, user));

struct GraphWalk {
    /// A function of the length of an intermediate user's history.
    user_weight: fn(usize) -> f32,
    /// A function of the length of a candidate item's history.
    item_weight: Option<fn(usize) -> f32>,
    /// This many of the newest items are read from each user's history.
    max_items: usize,
    /// About this many intermediate users are sampled in total, newest first. Sums are extrapolated to all users.
    max_users: usize,
}

const COSINE_WALK: GraphWalk = GraphWalk {
    user_weight: |item_count| ((item_count - 1) as f32).sqrt().recip(),
    item_weight: Some(|user_count| (user_count.max(1) as f32).sqrt().recip()),
    max_items: 48,
    max_users: 2048,
};
const EXHAUSTIVE_WALK: GraphWalk =
    GraphWalk { user_weight: |_| 1.0, item_weight: None, max_items: usize::MAX, max_users: usize::MAX };

/// Clamps the scores, because extrapolating from a sample can exceed 1.
fn score_cosines(context: &SignalContext<'_>, user: UserContext<'_>) -> Boosts {
    let mut scores = COSINE_WALK.score_items(context, user);
    scores.amounts.iter_mut().for_each(|score| *score = score.min(1.0));
    scores
}

impl GraphWalk {
    /// Skips paths through `user`, which would only lead back to their own items.
    #[inline(always)]
    fn score_items(&self, context: &SignalContext<'_>, user: UserContext<'_>) -> Boosts {
        let (histories, mut scores) = (&context.histories, Accumulator::new(context.item_count, 256));
        let seeds = take_latest(user.history, self.max_items);
        for seed in seeds {
            let seed_item = seed.counterpart_id();
            let item_history = histories.get_item_history(seed_item);
            let sample = take_latest(item_history, self.max_users / seeds.len().max(4));
            let scale = (item_history.len() as f32 / seeds.len() as f32).sqrt() / sample.len() as f32;
            let seed_weight = context.feedback_weights.compute_preference(seed) * scale;
            for neighbour in sample.iter().map(Interaction::counterpart_id).filter(|&id| Some(id) != user.user) {
                let history = histories.get_user_history(neighbour);
                if history.len() > 1 {
                    let weight = seed_weight * (self.user_weight)(history.len());
                    let items = take_latest(history, self.max_items).iter().map(Interaction::counterpart_id);
                    scores.add_amounts(items.filter(|&item| item != seed_item).map(|item| (item, weight)));
                }
            }
        }
        let (items, mut amounts) = scores.into_sums();
        if let Some(item_weight) = self.item_weight {
            for (&item, amount) in items.iter().zip(&mut amounts) {
                *amount *= item_weight(histories.get_item_history(item).len());
            }
        }
        Boosts { items, amounts }
    }
}
