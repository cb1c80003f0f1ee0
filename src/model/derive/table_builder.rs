//! Builds the tables that signals read from histories and paragraph vectors.

use super::histories::DeferredInteractions;
use crate::{
    Progress, Result,
    factor::{Diverged, GramMatrix},
    id::ItemId,
    interactions::{Observation, RowSelection, iter_reviews},
    math::{Matrix, QuantizedMatrix, QuantizedVector, with_simd},
    model::{factor_solver::FactorSolver, trained::Model},
    rank::{
        ActivityBuilder, ItemBiasCalculator, SPAM_DISCOUNTS, SignalContext, SignalKind, VectorDependency, VectorSpace,
        Whitening,
        signals::{
            ACTIVITY, BASKET_PAIRS, NEW_ITEM, REVIEW_PAIRS, SEQUENCE_BASIS, compute_basket_pairs, compute_review_pairs,
            fit_sequence_basis,
        },
        tables::{REVIEW_VECTORS, Side, WHITENING},
    },
    table::RowSet,
};

/// The rating biases converge within this many alternations of items and users.
const BIAS_ROUNDS: usize = 4;
/// ALS rounds in an update. The second lets new users and new items use each other's factors.
const FACTOR_UPDATE_ROUNDS: usize = 2;
/// The whitening centre is the mean of at most about this many review vectors.
const WHITENING_SAMPLE_SIZE: usize = 100_000;

/// Writes derived rows into a model. Apart from the factor methods, each does nothing if the model does not use its
/// table. [`Step`](super::Step) gives the order in which to call them.
pub struct TableBuilder<'a> {
    model: &'a mut Model,
}

impl<'a> TableBuilder<'a> {
    pub fn new(model: &'a mut Model) -> Self {
        Self { model }
    }

    pub fn fit_burst_limits(&mut self, items: &RowSet<ItemId>) {
        if self.model.meta.method.discounts_bursts() {
            self.model.meta.ranking.burst_limits = Some(self.model.burst_detector().fit_burst_limits(items));
        }
    }

    pub fn build_spam_discounts(&mut self, items: &RowSet<ItemId>) {
        if self.model.meta.ranking.burst_limits.is_some() {
            let detector = self.model.burst_detector();
            let discounts = items.map_to_column(|item| detector.compute_spam_discount(item));
            self.model.tables_mut().put_column(&SPAM_DISCOUNTS, items, discounts);
        }
    }

    pub fn fit_whitening(&mut self, items: &RowSet<ItemId>, observations: &[Observation]) -> Result<(), Diverged> {
        let model = &*self.model;
        if model.meta.trained_words == 0 {
            return Ok(());
        }
        let (histories, text_vectors) = (model.histories(), model.text_vectors());
        let item_means = items.map_to_matrix(model.width(), |item, mean| {
            with_simd(
                #[inline(always)]
                || Whitening::compute_unit_mean(text_vectors.iter_item_vectors(item, &histories), mean),
            );
        });
        let review_vectors = model.tables().view(&REVIEW_VECTORS);
        let sample = iter_reviews(observations)
            .step_by(model.meta.reviews as usize / WHITENING_SAMPLE_SIZE + 1)
            .map(|(_, review)| (1.0, QuantizedVector(review_vectors.row(review.id))));
        let mut center = vec![0.0; model.width()];
        Whitening::compute_unit_mean(sample, &mut center);
        let transform = Whitening::fit_transform_matrix(&center, item_means, model.dims())?;
        self.model.tables_mut().put_matrix(&WHITENING, &RowSet::All(transform.row_count()), transform);
        Ok(())
    }

    pub fn build_item_vectors(&mut self, items: &RowSet<ItemId>) {
        for space in Vec::from_iter(self.model.meta.ranking.iter_known_spaces()) {
            if let VectorDependency::ItemData(fill_vector) = space.dependency {
                self.build_space(space, items, fill_vector);
            }
        }
    }

    pub fn build_neighbor_vectors(&mut self, items: &RowSet<ItemId>) {
        for space in Vec::from_iter(self.model.meta.ranking.iter_known_spaces()) {
            if let VectorDependency::Neighbours(fill_vector) = space.dependency {
                self.build_space(space, items, fill_vector);
            }
        }
    }

    fn build_space(
        &mut self,
        space: &VectorSpace,
        items: &RowSet<ItemId>,
        fill_vector: fn(&SignalContext<'_>, ItemId, &mut [f32]),
    ) {
        let context = self.model.signal_context();
        let vectors = items.map_to_vectors(self.model.width(), |item, vector| fill_vector(&context, item, vector));
        self.model.tables_mut().put_vectors(&space.table, items, vectors);
    }

    /// A training alternates until convergence. An update starts from converged biases, so one round suffices.
    pub fn build_rating_biases(&mut self, rows: &RowSelection) {
        let rounds = if matches!(rows.users, RowSet::All(_)) { BIAS_ROUNDS } else { 1 };
        for _ in 0..rounds {
            self.build_side_biases(&rows.items);
            self.build_side_biases(&rows.users);
        }
    }

    fn build_side_biases<S: Side>(&mut self, rows: &RowSet<S>) {
        let (baseline, tables) = (&self.model.meta.ranking.rating_baseline, self.model.tables());
        let (histories, counterpart_biases) = (tables.view(&S::HISTORIES), tables.view(&S::Counterpart::BIASES));
        let biases = rows.map_to_column(|row_id| baseline.fit_bias::<S>(histories.row(row_id), &counterpart_biases));
        self.model.tables_mut().put_column(&S::BIASES, rows, biases);
    }

    pub fn build_pairs(&mut self, items: &RowSet<ItemId>) {
        if self.model.meta.ranking.basket_count > 0 || self.model.meta.since_training.events > 0 {
            let context = self.model.signal_context();
            let pairs = items.map_to_lists(|_, item| compute_basket_pairs(&context, item));
            self.model.tables_mut().put_lists(&BASKET_PAIRS, items, pairs);
        }
        if self.model.meta.ranking.uses_pair_table(&REVIEW_PAIRS) {
            let context = self.model.signal_context();
            let pairs = items.map_to_lists(|_, item| compute_review_pairs(&context, item));
            self.model.tables_mut().put_lists(&REVIEW_PAIRS, items, pairs);
        }
    }

    pub fn fit_sequence_basis(&mut self, items: &RowSet<ItemId>) -> Result<(), Diverged> {
        let model = &mut *self.model;
        if model.meta.uses_sequence_vectors() {
            let basis = fit_sequence_basis(&model.signal_context(), items, model.dims(), model.meta.settings.seed)?;
            model.tables_mut().put_matrix(&SEQUENCE_BASIS, items, basis);
        }
        Ok(())
    }

    pub fn build_activity(&mut self, items: &RowSet<ItemId>) {
        if self.model.meta.uses_activity() {
            let builder = self.create_activity_builder();
            let activity = items.map_to_column(|item| builder.compute_activity(item));
            self.model.tables_mut().put_column(&ACTIVITY, items, activity);
        }
    }

    pub fn add_backlog_activity(&mut self, DeferredInteractions { items, interactions }: &DeferredInteractions) {
        let (builder, stored) = (self.create_activity_builder(), self.model.tables().view(&ACTIVITY));
        if stored.len() > 0 {
            let activity = (items.iter().zip(interactions.iter()))
                .map(|(item, deferred)| builder.add_backlog_activity(stored.value(item), deferred))
                .collect();
            self.model.tables_mut().put_column(&ACTIVITY, items, activity);
        }
    }

    fn create_activity_builder(&self) -> ActivityBuilder<'_> {
        let ranking = &self.model.meta.ranking;
        ActivityBuilder::new(self.model.tables(), &ranking.clock, ranking.feedback_weights(), ranking.burst_limits)
    }

    pub fn build_item_signals(&mut self, items: &RowSet<ItemId>) {
        for signal in Vec::from_iter(self.model.meta.ranking.iter_signals()) {
            if let SignalKind::Item { value } = signal.kind {
                let context = self.model.signal_context();
                let values = items.map_to_column(|item| value(&context, item));
                self.model.tables_mut().put_column(&signal.get_value_table(), items, values);
            }
        }
    }

    /// Replaces all factors and both Gram matrices.
    pub fn fit_factors(&mut self, all_rows: &RowSelection, sweeps: usize, progress: &dyn Progress) -> Result<()> {
        let factors = FactorSolver::new(self.model).factorize_all(all_rows, sweeps, progress)?;
        self.replace_factors(&all_rows.users, factors.users);
        self.replace_factors(&all_rows.items, factors.items);
        Ok(())
    }

    fn replace_factors<S: Side>(&mut self, all_rows: &RowSet<S>, factors: Matrix) {
        let tables = self.model.tables_mut();
        tables.replace_column(&S::GRAM, GramMatrix::from_matrix(&factors).values);
        tables.put_vectors(&S::FACTORS, all_rows, QuantizedMatrix::from_matrix(&factors));
    }

    /// Runs ALS on `rows` alone, with all other factors fixed. Items are solved last.
    pub fn update_factors(&mut self, rows: &RowSelection) -> Result<(), Diverged> {
        if rows.users.len() + rows.items.len() > 0 {
            let priors = FactorSolver::new(self.model).compute_priors(rows);
            for _ in 0..FACTOR_UPDATE_ROUNDS {
                self.update_side_factors(&rows.users, &priors.users)?;
                self.update_side_factors(&rows.items, &priors.items)?;
            }
        }
        Ok(())
    }

    /// Solves `rows` of one side again, and adjusts that side's Gram matrix.
    pub fn update_side_factors<S: Side>(&mut self, rows: &RowSet<S>, priors: &Matrix) -> Result<(), Diverged> {
        let solver = FactorSolver::new(self.model);
        let new_factors = solver.solve_rows(rows, priors)?;
        let (mut gram, old_factors) = (solver.read_gram::<S>(), solver.read_factors(rows));
        self.model.tables_mut().put_vectors(&S::FACTORS, rows, QuantizedMatrix::from_matrix(&new_factors));
        // The quantized values are read back, so that the next update subtracts exactly what this one adds.
        gram.replace_rows(&old_factors, &FactorSolver::new(self.model).read_factors(rows));
        self.model.tables_mut().replace_column(&S::GRAM, gram.values);
        Ok(())
    }

    /// Sets the weight of the new-item signal if tuning left it at 0, having seen no item before its first interaction.
    /// A new item then starts at the 90th percentile of item biases, so that its text and title decide its rank.
    pub fn fit_new_item_weight(&mut self, all_items: &RowSet<ItemId>) {
        let (ranking, histories) = (&self.model.meta.ranking, self.model.histories());
        let personal = &ranking.personal;
        let Some(term_index) = personal.find_term_index(NEW_ITEM).filter(|&index| personal.terms[index].weight == 0.0)
        else {
            return;
        };
        let calculator = ItemBiasCalculator::new(ranking, self.model.tables());
        let unknown_item_bias = calculator.compute_biases(ItemId(all_items.len() as u32)).personal;
        let mut relative_biases: Vec<f32> = all_items
            .iter()
            .filter(|&item| histories.has_item_history(item))
            .map(|item| calculator.compute_biases(item).personal - unknown_item_bias)
            .collect();
        relative_biases.sort_unstable_by(f32::total_cmp);
        // The percentile is negative if most items are disliked.
        let weight = relative_biases.get(relative_biases.len() * 9 / 10).map_or(0.0, |bias| bias.max(0.0));
        self.model.meta.ranking.personal.terms[term_index].weight = weight;
    }
}
