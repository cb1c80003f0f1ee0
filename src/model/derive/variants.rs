//! Groups the items that are variants of one product, such as flavours and pack sizes.

use crate::{
    id::{Id, ItemId, ProductId, UserId},
    interactions::{CatalogItem, Observation, iter_reviews},
    math::RaggedArray,
    model::{tables::INFERRED_PRODUCTS, trained::Model},
    rank::tables::PRODUCTS,
};

/// Two items must share this many copied reviews. One user posting one text on both is not enough evidence.
const MIN_SHARED_COPIES: usize = 2;

pub fn build_inferred_products(model: &mut Model, item_count: usize, observations: &[Observation]) {
    model.tables_mut().replace_column(&INFERRED_PRODUCTS, group_by_copied_reviews(item_count, observations));
}

/// Merges the inferred products with the variant groups that `catalog` declares.
pub fn build_products(model: &mut Model, item_count: usize, catalog: &[CatalogItem]) {
    let groups = Vec::from_iter(catalog.iter().filter_map(|entry| Some((entry.group_hash?, entry.item))));
    let products = merge_catalog_groups(item_count, model.tables().view(&INFERRED_PRODUCTS).base_values(), groups);
    model.tables_mut().replace_column(&PRODUCTS, products);
}

/// A review that has a text and a registered user. The field order is the sort order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HashedReview {
    text_hash: u64,
    item_review_count: usize,
    item: ItemId,
    user: UserId,
}

/// Groups two items if more than half of the reviews of each are copies of reviews of the other.
fn group_by_copied_reviews(item_count: usize, observations: &[Observation]) -> Vec<ProductId> {
    let mut review_counts = vec![0; item_count];
    iter_reviews(observations).for_each(|(row, _)| review_counts[row.item.index()] += 1);
    let mut reviews = Vec::new();
    for (&Observation { user, item, .. }, review) in iter_reviews(observations).filter(|(row, _)| !row.user.is_guest())
    {
        let item_review_count = review_counts[item.index()];
        reviews.extend(review.text_hash.map(|hash| HashedReview {
            text_hash: hash.into(),
            item_review_count,
            item,
            user,
        }));
    }
    reviews.sort_unstable();
    // A text that several users write, such as "Great", is a common phrase rather than a copy.
    let copy_groups = reviews
        .chunk_by(|left, right| left.text_hash == right.text_hash)
        .filter(|group| group.len() > 1 && group.iter().all(|copy| copy.user == group[0].user));
    let copies = copy_groups.clone().flatten().map(|copy| (copy.item.number(), copy.text_hash));
    let hashes_by_item = RaggedArray::from_pairs(item_count, copies);

    // Variants have similar review counts, so they are adjacent in a group that is sorted by count. Testing only
    // adjacent pairs avoids quadratic time for a text that was posted on thousands of items.
    let mut candidate_pairs: Vec<(ItemId, ItemId)> =
        copy_groups.flat_map(|group| group.array_windows()).map(|[left, right]| (left.item, right.item)).collect();
    candidate_pairs.sort_unstable();
    candidate_pairs.dedup();
    let mut sets = UnionFind::new(item_count);
    for (smaller, larger) in candidate_pairs {
        let (smaller_hashes, larger_hashes) = (hashes_by_item.get(smaller.index()), hashes_by_item.get(larger.index()));
        let shared_count = smaller_hashes.iter().filter(|hash| larger_hashes.binary_search(hash).is_ok()).count();
        if shared_count >= MIN_SHARED_COPIES && 2 * shared_count > review_counts[larger.index()] {
            sets.merge_sets(smaller, larger);
        }
    }
    sets.into_product_ids()
}

/// Extends the `inferred` products by joining the items that have the same hash in `groups`.
fn merge_catalog_groups(item_count: usize, inferred: &[ProductId], mut groups: Vec<(u64, ItemId)>) -> Vec<ProductId> {
    let mut sets = UnionFind::new(item_count);
    for (item, &product) in (0..).zip(inferred).filter(|&(_, &product)| product != ProductId::NONE) {
        sets.merge_sets(ItemId(item), ItemId(product.number()));
    }
    groups.sort_unstable();
    for [(_, left), (_, right)] in groups.array_windows().filter(|[left, right]| left.0 == right.0) {
        sets.merge_sets(*left, *right);
    }
    sets.into_product_ids()
}

/// Disjoint sets of items, with path halving. The root of a set is its lowest item.
struct UnionFind {
    parents: Vec<u32>,
}

impl UnionFind {
    fn new(item_count: usize) -> Self {
        Self { parents: (0..item_count as u32).collect() }
    }

    fn find_root(&mut self, mut item: usize) -> usize {
        while self.parents[item] as usize != item {
            self.parents[item] = self.parents[self.parents[item] as usize];
            item = self.parents[item] as usize;
        }
        item
    }

    /// Does nothing if either item is out of range.
    fn merge_sets(&mut self, left: ItemId, right: ItemId) {
        if left.max(right).index() < self.parents.len() {
            let (left, right) = (self.find_root(left.index()), self.find_root(right.index()));
            self.parents[left.max(right)] = left.min(right) as u32;
        }
    }

    /// Maps each item to the root of its set, or to [`ProductId::NONE`] if it is alone in it.
    fn into_product_ids(mut self) -> Vec<ProductId> {
        let mut products = vec![ProductId::NONE; self.parents.len()];
        for item in 0..products.len() {
            let root = self.find_root(item);
            if root != item {
                (products[item], products[root]) = (ProductId(root as u32), ProductId(root as u32));
            }
        }
        products
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{build_dataset, make_review};

    #[test]
    fn items_with_mostly_copied_reviews_are_variants() {
        let mut reviews = Vec::new();
        for user_index in 0..6 {
            let (user, copied_text) = (format!("u{user_index}"), format!("copied words {user_index}"));
            reviews.extend(["small", "large"].map(|item| make_review(&user, item, 5.0, &copied_text)));
            reviews.push(make_review(&user, "other", 4.0, if user_index < 2 { &copied_text } else { "its own" }));
        }
        let common_phrases =
            (0..12).map(|index| make_review(&format!("u{}", index / 2), ["tea", "jam"][index % 2], 5.0, "Great"));
        let (data, _) = build_dataset(reviews.into_iter().chain(common_phrases));
        assert_eq!(group_by_copied_reviews(6, &data.observations), [0, 1, 1, 0, 0, 0].map(ProductId));
    }

    #[test]
    fn catalog_groups_extend_inferred_products() {
        let groups = vec![(9, ItemId(2)), (8, ItemId(3)), (9, ItemId(4))];
        assert_eq!(merge_catalog_groups(5, &[0, 1, 1, 0].map(ProductId), groups), [0, 1, 1, 0, 1].map(ProductId));
    }
}
