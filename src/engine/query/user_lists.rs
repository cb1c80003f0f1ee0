//! Lists of users: those similar to a user, and the audience of an item.

use foldhash::HashSet;
use rayon::prelude::*;

use super::{
    answer::Neighbour,
    lookup::{find_known_user, require_known_item},
    options::ListOptions,
};
use crate::{
    Error, Invalid, Result,
    id::UserId,
    rank::{Scored, TopK, find_similar_users, score_audience},
    store::{NameRepository, Snapshot, StateRepository, UserRepository},
};

pub fn list_similar_users(snapshot: &Snapshot<'_>, user_name: &str, options: &ListOptions) -> Result<Vec<Neighbour>> {
    let user = find_known_user(snapshot, user_name)?
        .ok_or_else(|| Error::Unknown { kind: "user", id: user_name.to_owned() })?;
    let exclusions = options.exclude.iter().filter(|(scope, _)| scope.as_deref().is_none_or(|name| name == user_name));
    let mut candidates = list_candidate_users(snapshot, options, exclusions.map(|(_, name)| name))?;
    let context = snapshot.model().signal_context();
    candidates.retain(|&candidate| candidate != user && context.histories.has_user_history(candidate));
    build_user_page(snapshot, find_similar_users(&context, user, &candidates, options.get_last_rank()), options)
}

pub fn list_audience(snapshot: &Snapshot<'_>, item_name: &str, options: &ListOptions) -> Result<Vec<Neighbour>> {
    let (model, item) = (snapshot.model(), require_known_item(snapshot, item_name)?);
    // A pair excludes its user from its item's audience. A single id is a user's.
    let excluded_names = options.exclude.iter().filter_map(|(user_name, name)| match user_name {
        Some(user_name) => (name == item_name).then_some(user_name),
        None => Some(name),
    });
    let (histories, candidates) = (model.histories(), list_candidate_users(snapshot, options, excluded_names)?);
    let has_consumed_item = |user| {
        let mut interactions = histories.get_user_history(user).iter();
        interactions.any(|interaction| interaction.counterpart_id() == item && interaction.is_consumed())
    };
    let candidates = candidates.into_par_iter().filter(|&user| options.include_seen || !has_consumed_item(user));
    build_user_page(snapshot, score_audience(&model.query_builder(), &model.index(), item, candidates), options)
}

/// The users in `options.only`, or all users, without `excluded_names`, deleted users and guest orders.
fn list_candidate_users<'n>(
    snapshot: &Snapshot<'_>,
    options: &ListOptions,
    excluded_names: impl Iterator<Item = &'n String>,
) -> Result<Vec<UserId>> {
    let ListOptions { category, brand, min_price, max_price, per_category, .. } = options;
    if !category.is_empty() || !brand.is_empty() || min_price.or(*max_price).is_some() || per_category.is_some() {
        let message = "category, brand, min_price, max_price and per_category do not apply to a list of users";
        return Err(Invalid::Request(message).into());
    }
    snapshot.model().tables().build_key_indexes();
    let (names, users) = (NameRepository::new(&snapshot.database), UserRepository::new(&snapshot.database));
    let mut excluded_users: HashSet<UserId> = names.find_ids(excluded_names)?;
    excluded_users.extend(users.list_deleted_users(snapshot.watermark())?);
    excluded_users.extend(users.list_guest_order_users()?);
    let mut candidates: Vec<UserId> = match &options.only {
        Some(only) => names.find_ids(only)?,
        None => (1..=StateRepository::new(&snapshot.database).read_state()?.last_ids.user.0).map(UserId).collect(),
    };
    candidates.retain(|user| !excluded_users.contains(user));
    Ok(candidates)
}

fn build_user_page(
    snapshot: &Snapshot<'_>,
    scored_users: Vec<Scored<UserId>>,
    options: &ListOptions,
) -> Result<Vec<Neighbour>> {
    let (users, mut page) = (UserRepository::new(&snapshot.database), Vec::new());
    let top_users = TopK::select_from(options.get_last_rank(), scored_users);
    for (rank, Scored { id, score }) in (1..).zip(top_users).skip(options.offset) {
        page.extend(users.find_user_name(id)?.map(|name| Neighbour { rank, id: name, title: None, score }));
    }
    Ok(page)
}
