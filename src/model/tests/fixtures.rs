//! Values and helpers that several test files use.

use crate::{
    ModelKind, Settings,
    id::{ItemId, UserId},
    model::Model,
    rank::{Scored, SeenPolicy, Selection, VariantPolicy, find_top_k},
    testing::make_settings,
};

pub const TOP_TEN: Selection<'static> = Selection { count: 10, is_allowed: &|_| true, variants: VariantPolicy::All };

/// Returns the test settings of each kind of model that a store can serve.
pub fn list_model_settings() -> [Settings; 2] {
    [make_settings(), Settings { model: ModelKind::Paper, ..make_settings() }]
}

pub fn recommend_top_ten(model: &Model, user: UserId, seen_policy: SeenPolicy) -> Vec<Scored<ItemId>> {
    let builder = model.query_builder();
    find_top_k(&model.index(), &[user], |&user| builder.build_user_query(Some(user), seen_policy, &[]), TOP_TEN)
        .concat()
}
