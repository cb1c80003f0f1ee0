//! Builds the scoring profile of a request that has a cart or search matches.

use super::{factor_solver::FactorSolver, trained::Model};
use crate::{
    Result,
    id::{ItemId, UserId},
    interactions::Interaction,
    math::QuantizedVector,
    rank::{
        ItemScores, Profile, UserContext,
        signals::{SUPPLIED_SCORES, score_bought_together},
    },
};

/// A search match adds `MATCH_OFFSET + MATCH_WEIGHT * score`. That outweighs every fitted signal, so matches rank
/// first, the better ones higher.
const MATCH_OFFSET: f32 = 20.0;
const MATCH_WEIGHT: f32 = 20.0;
/// The weight of basket affinity with the cart. It also outweighs the fitted signals, which then only order items of
/// similar affinity.
const CART_WEIGHT: f32 = 30.0;
/// The basket affinity of two items that co-occur only by chance.
const CHANCE_AFFINITY: f32 = 0.02;

/// Builds the profile of `user`, or of a visitor, as if they had just given each item of `cart` the top rating.
/// `matches` holds the scores of a text search, if there is one.
pub fn build_profile(model: &Model, user: Option<UserId>, cart: &[ItemId], matches: &ItemScores) -> Result<Profile> {
    let (builder, ranking) = (model.profile_builder(), &model.meta.ranking);
    let mut profile = if cart.is_empty() {
        builder.build_user_profile(user)
    } else {
        let stored = user.map_or(&[][..], |user| builder.context.get_user_context(user).get_recent_history());
        // The cart is dated after every stored interaction, so that it is the newest position in the history.
        let newest_hour =
            ranking.clock.now.filter(|_| !stored.is_empty()).max(stored.last().and_then(Interaction::hour));
        let cart_hour = newest_hour.map(|hour| hour + 1);
        let cart_ratings =
            cart.iter().map(|&item| Interaction::from_synthetic_rating(item, ranking.scale.max() as f32, cart_hour));
        let outside_cart = stored.iter().copied().filter(|interaction| !cart.contains(&interaction.counterpart_id()));
        let history = Vec::from_iter(outside_cart.chain(cart_ratings));
        let factors = QuantizedVector::encode_row(FactorSolver::new(model).fold_in_user(&history)?.row(0));
        builder.build_profile(UserContext { user, history: &history, factors: QuantizedVector(&factors) })
    };
    let mut cart_scores = score_bought_together(&builder.context, cart);
    cart_scores.values_mut().for_each(|score| *score = CART_WEIGHT * (*score / CHANCE_AFFINITY).ln_1p());
    if !matches.is_empty() {
        // A search takes precedence, so the cart only reorders its matches.
        cart_scores.values_mut().for_each(|score| *score /= CART_WEIGHT);
    }
    profile.add_scores(&SUPPLIED_SCORES, cart_scores);
    let match_scores = matches.iter().map(|(&item, score)| (item, MATCH_OFFSET + MATCH_WEIGHT * score));
    profile.add_scores(&SUPPLIED_SCORES, match_scores.collect());
    Ok(profile)
}
