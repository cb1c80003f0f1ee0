//! The order in which tables are derived, and the rows that each step covers.

use std::ops::RangeBounds;

use strum::VariantArray;

use super::{
    catalog::{build_catalog_tables, build_new_item_cohorts},
    histories::{DeferredInteractions, HistoryBuilder, Retractions},
    index::{build_index_rows, refresh_index_biases},
    table_builder::TableBuilder,
    variants::{build_inferred_products, build_products},
};
use crate::{
    Progress, Result,
    id::ItemId,
    interactions::{DatasetView, Interaction, RowSelection, take_latest},
    math::trim_heap,
    model::trained::Model,
    table::RowSet,
};

/// An update refreshes a user's other items only if they have fewer interactions than this. One user barely affects
/// the neighbourhood of a larger item, which its own next interaction soon refreshes.
const LARGE_ITEM_INTERACTIONS: usize = 64;
/// An update refreshes this many of each changed user's newest items. The pairs of older ones barely change.
const REFRESHED_ITEMS_PER_USER: usize = 4;

/// The derivation steps, in the order in which they run. A step may read the output of any earlier step, and the
/// paragraph vectors, which are inferred before the first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, VariantArray)]
pub enum Step {
    /// Prices, description flags and catalogue pairs.
    Catalog,
    /// User events, sales counts, histories, backlogs and established accounts.
    Histories,
    /// Training only.
    BurstLimits,
    SpamDiscounts,
    NewItemCohorts,
    /// Training only.
    Whitening,
    /// The vectors that depend only on an item's own reviews and description.
    ItemVectors,
    /// Update only: solves the changed rows again. Its temporary matrices set an update's peak memory, so it runs before
    /// the pairs are built.
    FactorUpdate,
    RatingBiases,
    /// Basket pairs and review pairs.
    Pairs,
    /// Training only.
    SequenceBasis,
    /// The vectors that also depend on the other items of an item's users.
    NeighborVectors,
    /// Time-decayed counts.
    Activity,
    /// One column for each signal that depends on the item alone.
    ItemSignals,
    /// Training only. Tuning repeats it with other hyperparameters, so it follows every step that does not need it.
    Factors,
    /// Training only.
    NewItemWeight,
    /// Update only: adds deferred events to the time-decayed counts.
    BacklogActivity,
    Index,
    /// Update only: visits every indexed item, if the clock has advanced or an event was deferred.
    IndexBiases,
    /// Training only.
    InferredProducts,
    Products,
}

/// What an update changes, besides adding observations.
pub struct UpdateScope {
    pub retractions: Retractions,
    /// The items whose catalogue entry was added, changed or removed.
    pub updated_catalog_items: Vec<ItemId>,
    /// One more than the highest item id. It is read only if a catalogue entry has changed.
    pub item_count: usize,
    pub has_clock_advanced: bool,
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    Training { progress: &'a dyn Progress },
    Update { has_clock_advanced: bool },
}

/// Runs the [`Step`]s on a model, and tracks which rows each must rebuild.
pub struct Pipeline<'a> {
    mode: Mode<'a>,
    /// The observations to add, and the whole catalogue.
    input: DatasetView<'a>,
    retractions: Retractions,
    item_count: usize,
    updated_catalog_items: RowSet<ItemId>,
    /// The users and items whose histories change. [`Step::Histories`] removes the items that it defers.
    changed_rows: RowSelection,
    /// The changed items, and others that depend on the changed users. Set by [`Step::Histories`].
    affected_items: RowSet<ItemId>,
    /// Set by [`Step::Histories`].
    deferred: DeferredInteractions,
}

impl<'a> Pipeline<'a> {
    /// Builds `all_rows` of a model that has only its text tables.
    pub fn for_training(input: DatasetView<'a>, all_rows: &RowSelection, progress: &'a dyn Progress) -> Self {
        Self {
            mode: Mode::Training { progress },
            input,
            retractions: Retractions::default(),
            item_count: all_rows.items.len(),
            updated_catalog_items: all_rows.items.clone(),
            changed_rows: RowSelection { users: all_rows.users.clone(), items: all_rows.items.clone() },
            affected_items: all_rows.items.clone(),
            deferred: DeferredInteractions::default(),
        }
    }

    /// Rebuilds `changed_rows` of a trained model, and the rows that depend on them.
    pub fn for_update(input: DatasetView<'a>, changed_rows: RowSelection, scope: UpdateScope) -> Self {
        Self {
            mode: Mode::Update { has_clock_advanced: scope.has_clock_advanced },
            input,
            retractions: scope.retractions,
            item_count: scope.item_count,
            updated_catalog_items: RowSet::from_unsorted(scope.updated_catalog_items),
            changed_rows,
            affected_items: RowSet::Some(Vec::new()),
            deferred: DeferredInteractions::default(),
        }
    }

    pub fn changed_rows(&self) -> &RowSelection {
        &self.changed_rows
    }

    /// Runs the steps in the range `steps`, in order.
    pub fn run_steps(&mut self, model: &mut Model, steps: impl RangeBounds<Step>) -> Result<()> {
        Step::VARIANTS.iter().filter(|step| steps.contains(step)).try_for_each(|&step| self.run_step(model, step))
    }

    fn run_step(&mut self, model: &mut Model, step: Step) -> Result<()> {
        use Mode::{Training, Update};

        let DatasetView { observations, catalog_items: catalog } = self.input;
        let (rows, affected_items, updated_items) =
            (&self.changed_rows, &self.affected_items, &self.updated_catalog_items);
        match (step, self.mode) {
            (Step::Catalog | Step::NewItemCohorts | Step::Products, _) if updated_items.len() == 0 => {}
            (Step::FactorUpdate | Step::Factors, _) if !model.meta.method.has_factors() => {}
            (Step::Catalog, _) => build_catalog_tables(model, catalog, updated_items),
            (Step::Histories, _) => self.build_histories(model),
            (Step::BurstLimits, Training { .. }) => TableBuilder::new(model).fit_burst_limits(&rows.items),
            (Step::SpamDiscounts, _) => TableBuilder::new(model).build_spam_discounts(affected_items),
            (Step::NewItemCohorts, _) => build_new_item_cohorts(model, catalog, updated_items),
            (Step::Whitening, Training { .. }) => TableBuilder::new(model).fit_whitening(&rows.items, observations)?,
            (Step::ItemVectors, _) => TableBuilder::new(model).build_item_vectors(&rows.items),
            (Step::FactorUpdate, Update { .. }) => TableBuilder::new(model).update_factors(rows)?,
            (Step::RatingBiases, _) => TableBuilder::new(model).build_rating_biases(rows),
            (Step::Pairs, _) => TableBuilder::new(model).build_pairs(affected_items),
            (Step::SequenceBasis, Training { .. }) => TableBuilder::new(model).fit_sequence_basis(&rows.items)?,
            (Step::NeighborVectors, _) => TableBuilder::new(model).build_neighbor_vectors(affected_items),
            (Step::Activity, _) => TableBuilder::new(model).build_activity(affected_items),
            (Step::ItemSignals, _) => TableBuilder::new(model).build_item_signals(affected_items),
            (Step::Factors, Training { progress }) => {
                let sweeps = model.meta.settings.iterations.unwrap_or(1);
                trim_heap();
                TableBuilder::new(model).fit_factors(rows, sweeps, progress)?;
            }
            (Step::NewItemWeight, Training { .. }) => TableBuilder::new(model).fit_new_item_weight(&rows.items),
            (Step::BacklogActivity, Update { .. }) => TableBuilder::new(model).add_backlog_activity(&self.deferred),
            (Step::Index, _) => build_index_rows(model, affected_items),
            (Step::IndexBiases, Update { has_clock_advanced }) => {
                if has_clock_advanced || self.deferred.items.len() > 0 {
                    refresh_index_biases(model);
                }
            }
            (Step::InferredProducts, Training { .. }) => build_inferred_products(model, self.item_count, observations),
            (Step::Products, _) => build_products(model, self.item_count, catalog),

            (Step::FactorUpdate | Step::BacklogActivity | Step::IndexBiases, Training { .. }) => {}
            (
                Step::BurstLimits
                | Step::Whitening
                | Step::SequenceBasis
                | Step::Factors
                | Step::NewItemWeight
                | Step::InferredProducts,
                Update { .. },
            ) => {}
        }
        Ok(())
    }

    fn build_histories(&mut self, model: &mut Model) {
        let builder = HistoryBuilder::new(model, &self.changed_rows, self.input.observations, &self.retractions);
        (self.changed_rows.items, self.deferred) = builder.build_histories();
        if let Mode::Update { .. } = self.mode {
            self.affected_items = find_affected_items(model, &self.changed_rows);
        }
    }
}

/// Returns the changed items, plus the small items whose pairs, neighbourhood or popularity depend on a changed user.
fn find_affected_items(model: &Model, changed_rows: &RowSelection) -> RowSet<ItemId> {
    let histories = model.histories();
    let recent_items = changed_rows
        .users
        .iter()
        .flat_map(|user| take_latest(histories.get_user_history(user), REFRESHED_ITEMS_PER_USER))
        .map(Interaction::counterpart_id);
    let is_small = |&item: &ItemId| (1..LARGE_ITEM_INTERACTIONS).contains(&histories.get_item_history(item).len());
    RowSet::from_unsorted(recent_items.filter(is_small).chain(changed_rows.items.iter()))
}
