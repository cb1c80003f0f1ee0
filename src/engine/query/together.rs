//! Items that are bought together with a cart.

use super::{
    answer::{Neighbour, Notice},
    list_builder::ListBuilder,
    lookup::Cart,
};
use crate::{
    Result,
    rank::signals::{score_bought_together, score_next_items},
};

/// Ranks by basket co-occurrence or, if no basket has one of the items with another, by what users chose next.
pub fn list_bought_together(lists: &mut ListBuilder<'_>, item_names: &[String]) -> Result<Vec<Neighbour>> {
    let cart = Cart::from_names(lists.snapshot, item_names)?.reject_if_all_unknown()?;
    lists.notices.extend(cart.get_notice());
    let query_builder = lists.snapshot.model().query_builder();
    let mut scores = score_bought_together(&query_builder.profiles.context, &cart.items);
    if scores.is_empty() {
        lists.notices.push(Notice::NoBaskets);
        scores = score_next_items(&query_builder.profiles.context, &cart.items);
    }
    let mut query = query_builder.build_query_from_scores(scores);
    query.excluded_products = cart.items.iter().map(|&item| lists.index().get_product(item)).collect();
    lists.build_list(query, |_, row| row)
}
