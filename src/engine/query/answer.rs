//! The results of a [`Request`](crate::Request), and their tabular form, which every front end prints.

use std::fmt;

use serde::Serialize;
use strum::IntoStaticStr;

use crate::{
    Error,
    engine::explain::{Basis, Explanation},
};

/// One element of the stream of results for a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Answer<'a> {
    /// A warning for the caller. It has no rows.
    Notice(Notice),
    /// One user's complete list, which may be empty.
    Recommendations {
        /// The user's id, or an empty string for a visitor.
        user: &'a str,
        /// In descending order of score.
        list: Vec<Recommendation>,
    },
    /// One complete list of similar, matching or co-purchased items.
    Items {
        /// The item that the list is for, if the request has `all`.
        source: Option<&'a str>,
        /// In descending order of score.
        list: Vec<Neighbour>,
    },
    /// A list of users, in descending order of score.
    Users(Vec<Neighbour>),
    /// The predicted rating for one user-item pair.
    Prediction {
        /// The user's id, as in the request.
        user: &'a str,
        /// The item's id, as in the request.
        item: &'a str,
        /// The predicted rating.
        prediction: Prediction,
    },
    /// A score decomposed by signal. It has no rows.
    Explanation(Explanation),
}

/// One row of a user's recommendations.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recommendation {
    /// The 1-based position in the list, including any `offset`.
    pub rank: usize,
    /// The item's id.
    pub item: String,
    /// The item's title in the catalogue.
    pub title: Option<String>,
    /// The ranking score. It has no unit.
    pub score: f32,
    /// The predicted rating. NaN, or `null` in JSON, if the store has only events.
    pub stars: f32,
    /// Whether the list is personalized.
    pub basis: Basis,
}

/// One row of a list of similar items or users.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Neighbour {
    /// The 1-based position in the list, including any `offset`.
    pub rank: usize,
    /// The id of the item or the user.
    pub id: String,
    /// An item's title in the catalogue.
    pub title: Option<String>,
    /// The ranking score. A similarity is from -1 to 1.
    pub score: f32,
}

/// A predicted rating.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Prediction {
    /// The rating, on the store's scale. NaN, or `null` in JSON, if the store has only events.
    pub stars: f32,
    /// Whether the prediction is personalized.
    pub basis: Basis,
}

/// A warning about a request that was still answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// The field of [`ListOptions`](crate::ListOptions) with this name matches no item, which suggests a wrong value.
    UnmatchedFilter(&'static str),
    /// `text` has no known word, so it was ignored.
    TextPassedOver,
    /// This many items of the request are unknown, and were ignored.
    UnknownItems(usize),
    /// No basket has the items together with another, so the list is of the items that users chose next.
    NoBaskets,
    /// No item matches `text` well.
    NoMatch,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnmatchedFilter(filter) => write!(f, "{filter} matches no item in the store"),
            Self::TextPassedOver => write!(f, "{}; the text is ignored", Error::NoKnownWord),
            Self::UnknownItems(count) => write!(f, "ignored {count} unknown item(s)"),
            Self::NoMatch => f.pad("no item matches the text well"),
            Self::NoBaskets => f.pad("no basket has these items with others; listing the items that users chose next"),
        }
    }
}

/// A column of the tabular form of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Column {
    /// A user's id.
    User,
    /// An item's id.
    Item,
    /// The id of the item that a list is for.
    Source,
    /// The 1-based position in a list.
    Rank,
    /// The ranking score.
    Score,
    /// The predicted rating, if the store has ratings.
    Stars,
    /// The name of a [`Basis`].
    Basis,
    /// An item's title, if the catalogue has one.
    Title,
}

impl Column {
    /// The column's name in lower case, as in a header.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One cell of a row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Datum<'a> {
    /// An id, a title or a label.
    Text(&'a str),
    /// A 1-based position in a list.
    Rank(usize),
    /// A score or a predicted rating.
    Score(f32),
    /// A title that is not in the catalogue, or a predicted rating in a store with no ratings.
    Missing,
}

impl Answer<'_> {
    /// Calls `on_row` for each row, with one value for each of [`Request::columns`](crate::Request::columns).
    pub fn each_row<E>(&self, mut on_row: impl FnMut(&[Datum<'_>]) -> Result<(), E>) -> Result<(), E> {
        use Datum::{Missing, Rank, Score, Text};
        let to_stars_cell = |stars: f32| if stars.is_nan() { Missing } else { Score(stars) };
        match self {
            Self::Notice(_) | Self::Explanation(_) => {}
            Self::Recommendations { user, list } => {
                for Recommendation { rank, item, title, score, stars, basis } in list {
                    let (stars, title) = (to_stars_cell(*stars), title.as_deref().map_or(Missing, Text));
                    on_row(&[Text(user), Rank(*rank), Text(item), Score(*score), stars, Text(basis.name()), title])?;
                }
            }
            Self::Items { source, list } => {
                for Neighbour { rank, id, title, score } in list {
                    let title = title.as_deref().map_or(Missing, Text);
                    match source {
                        Some(source) => on_row(&[Text(source), Rank(*rank), Text(id), Score(*score), title])?,
                        None => on_row(&[Rank(*rank), Text(id), Score(*score), title])?,
                    }
                }
            }
            Self::Users(list) => {
                for Neighbour { rank, id, score, .. } in list {
                    on_row(&[Rank(*rank), Text(id), Score(*score)])?;
                }
            }
            Self::Prediction { user, item, prediction } => {
                on_row(&[Text(user), Text(item), to_stars_cell(prediction.stars), Text(prediction.basis.name())])?;
            }
        }
        Ok(())
    }
}
