//! The public results of an evaluation.

use std::fmt;

use serde::{Serialize, Serializer, ser::SerializeMap};

use super::options::Protocol;
use crate::model::Method;

/// The results of one evaluation.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// How rows were held out.
    pub protocol: Protocol,
    /// The number of folds or periods.
    pub folds: usize,
    /// Whether copies of a review could be in different folds.
    pub plain_folds: bool,
    /// The lowest relevant rating.
    pub threshold: f64,
    /// The number of reviews in the store.
    pub reviews: usize,
    /// The number of events in the store.
    pub events: usize,
    /// The numbers of scored and cold users and items, summed over the folds.
    #[serde(flatten)]
    pub counts: Coverage,
    /// One result for each model and number of dimensions.
    pub results: Vec<ModelResult>,
    /// `blend` against `no-text`, at each number of dimensions where both ran. Empty if the store has no text.
    pub text_effect: Vec<TextEffect>,
    /// The model against the popularity baseline, if both ran and have enough hits.
    pub lead: Option<Lead>,
    /// After a default cross-validation of dated rows: the serving model and two baselines under [`Protocol::Time`].
    pub replay: Option<Box<Evaluation>>,
    /// A few of the model's lists, sampled independently of their hits. They are not saved in the history.
    #[serde(skip)]
    pub examples: Vec<Example>,
}

/// The numbers of scored and cold users and items.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Coverage {
    /// The number of lists for users with a training history. The main metrics are computed from these.
    pub scored_users: usize,
    /// The number of lists for users without one. They are reported separately.
    pub cold_users: usize,
    /// The number of relevant items that the model had never seen.
    pub cold_items: usize,
    /// The number of scored users' relevant reviews of those items. They count as misses.
    pub cold_item_reviews: usize,
}

/// The metrics of one model.
#[derive(Clone, Debug, Serialize)]
pub struct ModelResult {
    /// The model or baseline.
    pub model: Contender,
    /// `None` for a baseline without vectors.
    pub dims: Option<usize>,
    /// For a time-decayed baseline: the best of the half-lives tried, in days.
    pub half_life: Option<f32>,
    /// In JSON, each is a key, with its standard deviation under `NAME_sd`. `rmse` is absent if no rating was
    /// predicted.
    #[serde(flatten, serialize_with = "serialize_figures")]
    pub figures: Vec<Figure>,
    /// nDCG@10 by history length, starting with cold users.
    pub by_activity: Vec<Activity>,
    /// The duration of all folds.
    pub seconds: f64,
}

/// One metric, aggregated over the folds.
#[derive(Clone, Debug)]
pub struct Figure {
    /// For example `map@5`, `coverage` or `rmse`.
    pub name: String,
    /// The mean over the folds.
    pub mean: f64,
    /// The sample standard deviation over the folds.
    pub spread: f64,
}

/// nDCG@10 of the users whose history length is in one range.
#[derive(Clone, Debug, Serialize)]
pub struct Activity {
    /// The range of history lengths, such as `2-4`.
    pub reviews: &'static str,
    /// The number of lists scored.
    pub users: usize,
    /// The mean over those lists.
    #[serde(rename = "ndcg@10")]
    pub ndcg: f64,
}

/// One user's history, recommended list and held-out relevant items.
#[derive(Clone, Debug)]
pub struct Example<Item = String> {
    /// The newest items of the history, oldest first.
    pub history: Vec<Item>,
    /// Each recommended item, and whether it is a hit.
    pub list: Vec<(Item, bool)>,
    /// Some of the relevant items.
    pub chosen: Vec<Item>,
}

/// The effect of text on nDCG@10, with a 95% confidence interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TextEffect {
    /// The dimensions of both models.
    pub dims: usize,
    /// `blend` minus `no-text`.
    pub difference: f64,
    /// The lower bound of the interval.
    pub low: f64,
    /// The upper bound of the interval.
    pub high: f64,
}

/// The ratio of a model's nDCG@10 to that of the popularity baseline, with a 95% confidence interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Lead {
    /// The model.
    pub model: Contender,
    /// The better of `popularity` and `recent-popularity`.
    pub over: Contender,
    /// The ratio of their sums over all lists.
    pub ratio: f64,
    /// The lower bound of the interval.
    pub low: f64,
    /// The upper bound of the interval.
    pub high: f64,
}

/// The source of the lists that one row of the results scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contender {
    /// A model or a baseline.
    Method(Method),
    /// Another tool, through [`crate::EvaluateOptions::lists`].
    Lists,
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Method(method) => method.fmt(f),
            Self::Lists => f.pad("lists"),
        }
    }
}

impl Serialize for Contender {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One sentence that says whether text improves the lists.
impl fmt::Display for TextEffect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dims, difference, low, high } = *self;
        let verdict = match (low > 0.0, high < 0.0) {
            (true, _) => "helps",
            (_, true) => "hurts",
            _ => "makes no clear difference",
        };
        write!(
            f,
            "Text {verdict} here at {dims} dims: ndcg@10 {difference:+.4} (95% interval {low:+.4} to {high:+.4})."
        )
    }
}

impl ModelResult {
    /// Returns the metric called `name`.
    pub fn figure(&self, name: &str) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.name == name)
    }
}

impl Evaluation {
    /// Returns the evaluation that best predicts quality in production: the replay if there is one, or else `self`.
    pub fn foremost(&self) -> &Self {
        self.replay.as_deref().unwrap_or(self)
    }

    /// Returns the names of the metrics, in order.
    pub fn figure_names(&self) -> Vec<&str> {
        self.results.iter().take(1).flat_map(|result| &result.figures).map(|figure| &figure.name[..]).collect()
    }

    /// Returns one sentence that compares the model with the popularity baseline, if [`Self::lead`] is set.
    pub fn verdict(&self) -> Option<String> {
        let Lead { model, ratio, low, high, .. } = self.lead?;
        let target = match self.protocol {
            Protocol::Time => "what people chose next",
            Protocol::Last => "each user's last choice",
            Protocol::Cv => "choices held out at random",
            Protocol::Test => "the test rows",
        };
        let caveat = if low <= 1.0 && high >= 1.0 { ", which is no clear difference" } else { "" };
        Some(format!(
            "On {target}, the lists of {model} are {ratio:.2} times as good as a list of best-sellers{caveat} \
             (ndcg@10; 95% interval {low:.2} to {high:.2})."
        ))
    }
}

fn serialize_figures<S: Serializer>(figures: &[Figure], serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    for figure in figures {
        map.serialize_entry(&figure.name, &figure.mean)?;
        map.serialize_entry(&format!("{}_sd", figure.name), &figure.spread)?;
    }
    map.end()
}
