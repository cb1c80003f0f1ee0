//! The definition of a signal. The signals themselves are in `signals/`.

use std::fmt;

use strum::IntoStaticStr;

use super::{
    activity::ItemActivity,
    context::{SignalContext, UserContext},
    history_weighting::HistoryWeighting,
    pair_sums::PairLane,
    pairs::PairTable,
    repeat_features::RepeatFeature,
    tables::BASKET_PAIRS,
};
use crate::{id::ItemId, rank::boosts::Boosts, table::Table};

/// A ranking feature: one value for each pair of a user context and an item. Training, updates, tuning, queries and
/// explanations all work from this definition.
pub struct Signal {
    /// The key of its weight in a stored model, and so part of the store format.
    pub name: &'static str,
    pub component: ScoreComponent,
    pub kind: SignalKind,
    pub default_weights: DefaultWeights,
    pub tuning: TuningRule,
}

/// The groups into which an explanation decomposes a score. Their names in snake case are output keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ScoreComponent {
    PeopleLikeYou,
    SimilarItems,
    YourWords,
    YourOrders,
    Popularity,
    Ratings,
    /// The mean of `Popularity` over items. It is subtracted from `Popularity`, which is then relative to an average
    /// item.
    Baseline,
}

/// How a signal's value is computed, and so how it enters a query.
pub enum SignalKind {
    /// The dot product of the item's vector in `space` with the vector that `fill_query` writes into a zeroed buffer.
    Vector { space: &'static VectorSpace, fill_query: fn(&SignalContext<'_>, UserContext<'_>, &mut [f32]) },
    /// The dot product of the item's vector in `space` with the weighted mean vector of the user's items.
    Mean { space: &'static VectorSpace, weighting: HistoryWeighting },
    /// The square root of the weighted sum of one `measure` over the item's pairs with the user's items.
    Pairs { table: &'static PairTable, measure: usize, weighting: HistoryWeighting },
    /// A statistic of the user's own events for the item.
    Repeat { feature: RepeatFeature },
    /// A value for the items that `score_items` returns, and 0 for all others.
    Sparse { score_items: fn(&SignalContext<'_>, UserContext<'_>) -> Boosts },
    /// Independent of the user. It is precomputed into a table with the signal's name.
    Item { value: fn(&SignalContext<'_>, ItemId) -> f32 },
    /// Independent of the user, but dependent on time. It is computed from the item's activity as of the current time.
    Timed { value: fn(&ItemActivity) -> f32 },
}

/// A signal's weights before tuning, which are also the prior means of tuning. `None` omits it from that blend.
#[derive(Clone, Copy)]
pub struct DefaultWeights {
    /// In the personal blend of a model with usable timestamps.
    pub dated: Option<f32>,
    /// In the personal blend of a model without them.
    pub undated: Option<f32>,
    pub visitor: Option<f32>,
}

impl DefaultWeights {
    pub const NONE: Self = Self { dated: None, undated: None, visitor: None };

    pub const fn dated_only(weight: f32) -> Self {
        Self { dated: Some(weight), ..Self::NONE }
    }

    pub const fn undated_only(weight: f32) -> Self {
        Self { undated: Some(weight), ..Self::NONE }
    }

    pub const fn personal_only(dated: f32, undated: f32) -> Self {
        Self { dated: Some(dated), undated: Some(undated), visitor: None }
    }

    pub const fn for_all_blends(weight: f32) -> Self {
        Self::personal_only(weight, weight).with_visitor(weight)
    }

    pub const fn with_visitor(self, weight: f32) -> Self {
        Self { visitor: Some(weight), ..self }
    }
}

/// The constraint on a signal's weight during tuning.
#[derive(Clone, Copy, PartialEq)]
pub enum TuningRule {
    Free,
    NonNegative,
    /// Non-negative. The signal is used only if the model has text and the text signals together improve the fit.
    WithText,
    /// Non-negative. The signal is used only if most interactions have no text; otherwise the text signals subsume it.
    WithoutText,
    Fixed,
}

/// A table of one vector per item, which the index includes.
pub struct VectorSpace {
    pub table: Table<ItemId, i16>,
    pub dependency: VectorDependency,
}

/// What an item's vector depends on, which determines when it is recomputed. Each function writes the vector into a
/// zeroed buffer. Its norm must be at most 1, because the norm bounds of the search rely on that.
pub enum VectorDependency {
    /// The ALS solver writes it.
    Solver,
    /// The item's own history and description.
    ItemData(fn(&SignalContext<'_>, ItemId, &mut [f32])),
    /// Also the other items of its users, their pairs, and their `ItemData` vectors.
    Neighbours(fn(&SignalContext<'_>, ItemId, &mut [f32])),
}

/// Labels the scores that a caller adds to a profile, such as those for a cart or a text search.
pub static SUPPLIED_SCORES: Signal = Signal {
    name: "given",
    component: ScoreComponent::SimilarItems,
    kind: SignalKind::Sparse { score_items: |_, _| Boosts::default() },
    default_weights: DefaultWeights::NONE,
    tuning: TuningRule::Fixed,
};

impl Signal {
    pub fn get_space(&self) -> Option<&'static VectorSpace> {
        match self.kind {
            SignalKind::Vector { space, .. } | SignalKind::Mean { space, .. } => Some(space),
            _ => None,
        }
    }

    pub fn uses_pair_table(&self, table: &PairTable) -> bool {
        self.get_pair_lane(table).is_some()
    }

    /// `None` unless the signal reads `pair_table`.
    pub(in crate::rank) fn get_pair_lane(&self, pair_table: &PairTable) -> Option<PairLane> {
        match self.kind {
            SignalKind::Pairs { table, measure, weighting } if table.name == pair_table.name => {
                Some(PairLane { measure, weighting })
            }
            _ => None,
        }
    }

    /// Whether it contributes to the score of an item that the user has bought.
    pub fn scores_repeats(&self) -> bool {
        matches!(self.kind, SignalKind::Repeat { .. }) || *self == SUPPLIED_SCORES
    }

    pub fn needs_events(&self) -> bool {
        matches!(self.kind, SignalKind::Repeat { .. }) || self.uses_pair_table(&BASKET_PAIRS)
    }

    /// The table of precomputed values of a [`SignalKind::Item`] signal.
    pub fn get_value_table(&self) -> Table<ItemId, f32> {
        Table::new(self.name)
    }
}

impl PartialEq for Signal {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// Looks up a signal by name. In the initializer of a static, an unknown `name` is a compile error.
pub(super) const fn find_signal(signals: &'static [Signal], name: &str) -> &'static Signal {
    match signals {
        [first, ..] if first.name.eq_ignore_ascii_case(name) => first,
        [_, remaining @ ..] => find_signal(remaining, name),
        [] => panic!("`name` matches no element of `signals`"),
    }
}
