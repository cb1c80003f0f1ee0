//! Exports the model's vectors.

use strum::{Display, EnumString, VariantArray};

use crate::{
    Error, Result, Review,
    id::UserId,
    model::ModelVocabulary,
    store::{ItemRepository, ReviewRepository, Snapshot, UserRepository},
};

/// Which vectors to export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum VectorKind {
    /// User factors. Their dot product with an item's factors is one signal of the item's score.
    Users,
    /// Item factors.
    Items,
    /// Word vectors, most frequent first.
    Words,
    /// Paragraph vectors, named `USER|ITEM`. For a guest, `USER` is `#` and the review's number.
    Reviews,
    /// The unit-length text vector θ of each item.
    ItemText,
    /// The text vector θ of each user's reviews, in the same space as the items'.
    UserText,
}

/// One row of a vector export.
#[derive(Clone, Copy, Debug)]
pub enum VectorRow<'a> {
    /// The first row.
    Shape {
        /// How many vectors follow.
        count: usize,
        /// The length of each vector.
        dims: usize,
    },
    /// An id and its vector.
    Vector(&'a str, &'a [f32]),
}

pub fn export_vectors<E: From<Error>>(
    snapshot: &Snapshot<'_>,
    kind: VectorKind,
    mut on_row: impl FnMut(VectorRow<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let (model, database) = (snapshot.model(), &*snapshot.database);
    let (histories, text_vectors) = (model.histories(), model.text_vectors());
    let mut vectors: Vec<(String, Vec<f32>)> = Vec::new();
    let get_user_vector = |user| match kind {
        VectorKind::UserText => {
            let mut theta = vec![0.0; model.width()];
            text_vectors.compute_theta(text_vectors.iter_review_vectors(histories.get_user_history(user)), &mut theta);
            theta
        }
        _ => model.get_user_factors(user),
    };
    let get_item_vector =
        |item| if kind == VectorKind::ItemText { model.get_item_theta(item) } else { model.get_item_factors(item) };
    match kind {
        VectorKind::Words => {
            for (word, vector) in ModelVocabulary::new(model).iter_word_vectors() {
                vectors.push((String::from_utf8_lossy(word).into(), vector));
            }
        }
        VectorKind::Users | VectorKind::UserText => {
            let users = UserRepository::new(database)
                .list_users_after(UserId(0), u32::MAX)?
                .into_iter()
                .filter(|&(id, _)| histories.has_user_history(id));
            vectors.extend(users.map(|(id, name)| (name, get_user_vector(id))));
        }
        VectorKind::Items | VectorKind::ItemText => {
            for id in model.index().iter_items() {
                let label = ItemRepository::new(database).find_item_label(id)?;
                vectors.extend(label.map(|(name, _)| (name, get_item_vector(id))));
            }
        }
        VectorKind::Reviews => ReviewRepository::new(database).for_each_review(|id, Review { user, item, .. }| {
            let name = format!("{}|{item}", user.unwrap_or_else(|| format!("#{}", id.0)));
            vectors.push((name, model.get_review_vector(id)));
            Ok::<_, Error>(())
        })?,
    }
    let dims = model.dims();
    let is_text_vector = matches!(kind, VectorKind::ItemText | VectorKind::UserText);
    vectors.retain(|(_, vector)| vector.len() >= dims && (!is_text_vector || vector.iter().any(|&value| value != 0.0)));
    on_row(VectorRow::Shape { count: vectors.len(), dims })?;
    vectors.iter().try_for_each(|(name, vector)| on_row(VectorRow::Vector(name, &vector[..dims])))
}
