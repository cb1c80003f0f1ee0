//! Rating prediction.

use super::answer::Prediction;
use crate::{
    Result,
    engine::explain::Basis,
    id::Id,
    interactions::Interaction,
    store::{NameRepository, Snapshot},
};

/// Predicts one rating for each (user, item) pair, in order. A user or an item with no rating counts as unknown.
pub fn predict_ratings(snapshot: &Snapshot<'_>, pairs: &[(String, String)]) -> Result<Vec<Prediction>> {
    let (model, names) = (snapshot.model(), NameRepository::new(&snapshot.database));
    let (histories, predictor, has_reviews) = (model.histories(), model.rating_predictor(), model.meta.reviews > 0);
    let predict_pair = |(user_name, item_name): &(String, String)| {
        let user =
            names.find_id(user_name)?.filter(|&user| has_reviews && has_rating(histories.get_user_history(user)));
        let item =
            names.find_id(item_name)?.filter(|&item| has_reviews && has_rating(histories.get_item_history(item)));
        let basis = Basis::from_personalized(user.is_some() && item.is_some());
        Ok(Prediction { stars: model.predict_stars(&predictor, user, item), basis })
    };
    pairs.iter().map(predict_pair).collect()
}

fn has_rating<O: Id>(history: &[Interaction<O>]) -> bool {
    history.iter().any(|interaction| interaction.rating().is_some())
}
