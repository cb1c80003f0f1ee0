//! Recommendations for stored users and for visitors.

use foldhash::HashMap;

use super::{
    answer::{Neighbour, Notice, Recommendation},
    list_builder::ListBuilder,
    lookup::{Cart, find_known_user},
};
use crate::{
    Error, Result,
    engine::explain::Basis,
    id::{ItemId, UserId},
    input::ids::normalize_id,
    model::{Model, build_profile},
    rank::ItemScores,
    search::SearchResults,
    store::{NameRepository, UserRepository},
};

pub struct Recommender<'b, 'a> {
    lists: &'b mut ListBuilder<'a>,
    /// The item names that `exclude` pairs with each user name. They are resolved only for the requested users.
    exclusions_by_user: HashMap<&'a str, Vec<&'a String>>,
}

/// One user of a batch.
struct BatchUser<'n> {
    /// `None` if the store has no such user.
    id: Option<UserId>,
    name: &'n str,
    excluded_items: Vec<ItemId>,
}

impl<'b, 'a> Recommender<'b, 'a> {
    pub fn new(lists: &'b mut ListBuilder<'a>) -> Self {
        let mut exclusions_by_user = HashMap::<&str, Vec<&String>>::default();
        for (user, item) in &lists.options.exclude {
            if let Some(user) = user {
                exclusions_by_user.entry(user).or_default().push(item);
            }
        }
        Self { lists, exclusions_by_user }
    }

    /// Calls `on_list` for each of `names`, in order. An unknown user gets the fallback.
    pub fn recommend_for_users<E: From<Error>>(
        &mut self,
        names: &[String],
        mut on_list: impl FnMut(&str, Vec<Recommendation>) -> Result<(), E>,
    ) -> Result<(), E> {
        let repository = NameRepository::new(&self.lists.snapshot.database);
        for names in names.chunks(self.lists.get_batch_size()) {
            let batch = names.iter().map(|name| self.prepare_user(repository.find_id(name)?, name));
            self.recommend_for_batch(&batch.collect::<Result<Vec<_>>>()?, &mut on_list)?;
        }
        Ok(())
    }

    /// Calls `on_list` for each user in the store, in order of internal id.
    pub fn recommend_for_all_users<E: From<Error>>(
        &mut self,
        mut on_list: impl FnMut(&str, Vec<Recommendation>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (snapshot, batch_size) = (self.lists.snapshot, self.lists.get_batch_size() as u32);
        let (repository, histories) = (UserRepository::new(&snapshot.database), snapshot.model().histories());
        let mut users = repository.list_users_after(UserId(0), batch_size)?;
        while let Some(&(last_id, _)) = users.last() {
            let mut batch = Vec::new();
            for (id, name) in &users {
                // A user whose rows have all been withdrawn is stored only for `undo`.
                if histories.has_user_history(*id) || repository.has_review_or_event(*id)? {
                    batch.push(self.prepare_user(Some(*id), name)?);
                }
            }
            self.recommend_for_batch(&batch, &mut on_list)?;
            users = repository.list_users_after(last_id, batch_size)?;
        }
        Ok(())
    }

    /// Recommends for one user or, with no `user_name`, a visitor, given a search `text`, `liked` items or both.
    /// Unknown items and words are ignored with a notice, unless the request then has no other input.
    pub fn recommend_with_context(
        &mut self,
        user_name: Option<&str>,
        text: Option<&str>,
        liked: &[String],
    ) -> Result<Vec<Recommendation>> {
        let (snapshot, options) = (self.lists.snapshot, self.lists.options);
        let mut excluded_items = user_name.map(|name| self.find_excluded_items(name)).transpose()?.unwrap_or_default();
        let mut cart = Cart::from_names(snapshot, liked)?;
        if user_name.is_none() && text.is_none() {
            cart = cart.reject_if_all_unknown()?;
        }
        self.lists.notices.extend(cart.get_notice());
        let search_scores = match text.map(|text| self.lists.search_items(text)) {
            Some(Err(Error::NoKnownWord)) if user_name.is_some() || !cart.items.is_empty() => {
                self.lists.notices.push(Notice::TextPassedOver);
                ItemScores::default()
            }
            Some(results) => {
                let SearchResults { scores, negated_items } = results?;
                excluded_items.extend(negated_items);
                scores
            }
            None => ItemScores::default(),
        };
        let user = user_name.map(|name| find_known_user(snapshot, name)).transpose()?.flatten();
        let basis = Basis::from_personalized(user.is_some() || !search_scores.is_empty() || !cart.items.is_empty());
        let model = snapshot.model();
        let profile = build_profile(model, user, &cart.items, &search_scores)?;
        if !options.include_seen {
            excluded_items.extend(cart.items);
        }
        let query =
            model.query_builder().build_query_from_profile(user, profile, options.get_seen_policy(), excluded_items);
        self.lists.build_list(query, create_row_converter(model, user, basis))
    }

    fn recommend_for_batch<E: From<Error>>(
        &mut self,
        batch: &[BatchUser<'_>],
        mut on_list: impl FnMut(&str, Vec<Recommendation>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (model, seen_policy) = (self.lists.snapshot.model(), self.lists.options.get_seen_policy());
        let (query_builder, histories) = (model.query_builder(), model.histories());
        self.lists.build_lists(
            batch,
            |user| query_builder.build_user_query(user.id, seen_policy, &user.excluded_items),
            |user, list| {
                let known_user = user.id.filter(|&id| histories.has_user_history(id));
                let basis = Basis::from_personalized(known_user.is_some());
                on_list(user.name, list.into_page(create_row_converter(model, known_user, basis))?)
            },
        )
    }

    fn prepare_user<'n>(&self, id: Option<UserId>, name: &'n str) -> Result<BatchUser<'n>> {
        Ok(BatchUser { id, name, excluded_items: self.find_excluded_items(name)? })
    }

    fn find_excluded_items(&self, user_name: &str) -> Result<Vec<ItemId>> {
        let item_names =
            self.exclusions_by_user.get(user_name).or_else(|| self.exclusions_by_user.get(&*normalize_id(user_name)));
        NameRepository::new(&self.lists.snapshot.database).find_ids(item_names.into_iter().flatten().copied())
    }
}

/// Returns a function that adds `user`'s predicted rating and `basis` to a row.
fn create_row_converter(
    model: &Model,
    user: Option<UserId>,
    basis: Basis,
) -> impl Fn(ItemId, Neighbour) -> Recommendation {
    let predictor = model.rating_predictor();
    move |item, Neighbour { rank, id, title, score }| {
        let stars = model.predict_stars(&predictor, user, Some(item));
        Recommendation { rank, item: id, title, score, stars, basis }
    }
}
