//! Items that are similar to an item, or that match a search query.

use super::{answer::Neighbour, list_builder::ListBuilder, lookup::require_known_item};
use crate::{
    Error, Result,
    id::ItemId,
    rank::{ItemIndex, Query, QueryBuilder},
    store::ItemRepository,
};

pub fn list_similar_items(lists: &mut ListBuilder<'_>, item_name: &str) -> Result<Vec<Neighbour>> {
    let (model, item) = (lists.snapshot.model(), require_known_item(lists.snapshot, item_name)?);
    lists.build_list(build_similarity_query(&model.query_builder(), lists.index(), item), |_, row| row)
}

/// Calls `on_list` with each indexed item's name and its similar items.
pub fn list_similar_items_for_all<E: From<Error>>(
    lists: &mut ListBuilder<'_>,
    mut on_list: impl FnMut(&str, Vec<Neighbour>) -> Result<(), E>,
) -> Result<(), E> {
    let (model, repository) = (lists.snapshot.model(), ItemRepository::new(&lists.snapshot.database));
    // The filter may restrict the list builder's index, but it does not apply to the source items.
    let (query_builder, full_index) = (model.query_builder(), model.index());
    for batch in Vec::from_iter(full_index.iter_items()).chunks(lists.get_batch_size()) {
        lists.build_lists(
            batch,
            |&item| build_similarity_query(&query_builder, &full_index, item),
            |&item, list| match repository.find_item_label(item)? {
                Some((name, _)) => on_list(&name, list.into_page(|_, row| row)?),
                None => Ok(()),
            },
        )?;
    }
    Ok(())
}

pub fn list_text_matches(lists: &mut ListBuilder<'_>, text: &str) -> Result<Vec<Neighbour>> {
    let scores = lists.search_items(text)?.scores;
    lists.build_list(lists.snapshot.model().query_builder().build_query_from_scores(scores), |_, row| row)
}

/// The query excludes `item` and, unless `all_variants` is set, the other variants of its product.
fn build_similarity_query(query_builder: &QueryBuilder<'_>, index: &ItemIndex<'_>, item: ItemId) -> Query {
    let mut query = query_builder.build_query(query_builder.profiles.build_item_profile(item), vec![item]);
    query.excluded_products = vec![index.get_product(item)];
    query
}
