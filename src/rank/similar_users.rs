//! User-to-user nearest neighbours, by a brute-force scan with early termination.

use rayon::prelude::*;

use super::{
    features::{Signal, SignalContext, SignalKind, signals::USER_SIMILARITY, weight_history},
    profile::UserRepresentation,
    profile_builder::represent_user,
    retrieval::{Scored, TopK},
};
use crate::{
    id::{ProductId, UserId},
    math::{compute_norm, dot},
};

/// An upper bound on a cosine, including floating-point error.
const MAX_COSINE: f32 = 1.0001;

/// The `count` of `candidates` with the highest mean cosine to `user`, over the [`USER_SIMILARITY`] signals for which
/// `user` has a nonzero vector.
pub fn find_similar_users(
    context: &SignalContext<'_>,
    user: UserId,
    candidates: &[UserId],
    count: usize,
) -> Vec<Scored<UserId>> {
    let mut vectors = Vec::from(USER_SIMILARITY.map(|signal| (signal, compute_user_vector(context, user, signal))));
    vectors.retain(|(_, vector)| compute_norm(vector) > 0.0);
    let vector_count = vectors.len().max(1) as f32;
    let score_candidate = |mut top_k: TopK<UserId>, &id: &UserId| {
        let mut cosine_sum = 0.0;
        for (index, (signal, vector)) in vectors.iter().enumerate() {
            // The later vectors are much more expensive, and this upper bound prunes most candidates before them.
            if (cosine_sum + (vectors.len() - index) as f32 * MAX_COSINE) / vector_count < top_k.threshold() {
                return top_k;
            }
            let candidate_vector = compute_user_vector(context, id, signal);
            let norm_product = compute_norm(vector) * compute_norm(&candidate_vector);
            cosine_sum += dot(vector, &candidate_vector) / norm_product.max(f32::MIN_POSITIVE);
        }
        top_k.push(Scored { id, score: cosine_sum / vector_count }, ProductId::NONE);
        top_k
    };
    let shards = candidates.par_chunks(candidates.len().div_ceil(rayon::current_num_threads()).max(1));
    let shard_results =
        shards.flat_map_iter(|shard| shard.iter().fold(TopK::new(count), score_candidate).into_sorted_vec());
    TopK::select_from(count, shard_results.collect::<Vec<_>>())
}

/// Empty if `signal` has no vector space.
fn compute_user_vector(context: &SignalContext<'_>, user: UserId, signal: &Signal) -> Vec<f32> {
    let user = context.get_user_context(user);
    let history =
        if matches!(signal.kind, SignalKind::Mean { .. }) { weight_history(context, user) } else { Vec::new() };
    match represent_user(context, user, &history, signal) {
        UserRepresentation::Vector(_, vector) => vector,
        _ => Vec::new(),
    }
}
