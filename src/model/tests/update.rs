//! Incremental updates.

use super::fixtures::{list_model_settings, recommend_top_ten};
use crate::{
    Combine, Review, Settings,
    factor::oracle::DenseRow,
    id::{Id, ReviewId, UserId},
    interactions::{Feedback, Observation, ReviewData, RowSelection, iter_reviews},
    math::{Matrix, mix_hash},
    model::{Model, TrainingConfig, derive::TableBuilder, factor_solver::FactorSolver, metadata::AlsParameters},
    rank::{
        DefaultWeights, Explainer, ScoreComponent, SeenPolicy, Signal, SignalKind, TuningRule, VectorDependency,
        VectorSpace, tables::Side,
    },
    table::{RowSet, Table},
    testing::{
        SAMPLE_GENERATOR, append_to_model, assert_close, build_dataset, fit_model_on, make_review, make_settings,
        run_with_threads,
    },
};

fn assert_changed_factors<S: Side>(before: &Model, after: &Model, expected_rows: &RowSet<S>) {
    let (before, after) = (before.tables().view(&S::FACTORS), after.tables().view(&S::FACTORS));
    assert!(after.keys().filter(|&row| before.row(row) != after.row(row)).eq(expected_rows.iter()));
}

/// Compares the stored factors of `rows` with those of the dense reference solver.
fn assert_factors_solved<S: Side>(model: &Model, rows: &RowSet<S>, priors: &Matrix) {
    let (factors, counterparts) = (model.tables().view(&S::FACTORS), model.tables().view(&S::Counterpart::FACTORS));
    let fixed_factors =
        Vec::from_iter((0..counterparts.len() as u32).map(|id| counterparts.vector(Id::new(id)).to_vec()));
    let fixed_factors = Vec::from_iter(fixed_factors.iter().map(Vec::as_slice));
    let ratings = FactorSolver::new(model).collect_ratings(rows);
    let AlsParameters { lambda, confidence, .. } = model.meta.als;
    for (index, row) in rows.iter().enumerate() {
        let reference = DenseRow {
            ratings: ratings.get(index),
            prior: priors.row(index),
            fixed_factors: &fixed_factors,
            lambda: S::select_from(lambda),
            confidence,
        };
        assert_close(&factors.vector(row).to_vec(), &reference.solve_row(), 2e-3);
    }
}

#[test]
fn append_solves_changed_rows_exactly_and_preserves_other_rows() {
    let (data, _) = build_dataset(SAMPLE_GENERATOR.iter());
    let (training, appended) = data.observations.split_at(2970);
    for settings in list_model_settings().map(|settings| Settings { prior_strength: Some(1.0), ..settings }) {
        let before = fit_model_on(&data, training, &TrainingConfig::from_settings(&settings));
        let mut after = append_to_model(before.clone(), &data, appended);
        let rows = RowSelection {
            users: RowSet::from_unsorted(appended.iter().map(|review| review.user)),
            items: RowSet::from_unsorted(appended.iter().map(|review| review.item)),
        };
        assert_changed_factors(&before, &after, &rows.users);
        assert_changed_factors(&before, &after, &rows.items);

        // Items are solved last, so they are optimal for the final user factors. Users need one more half-sweep.
        let priors = FactorSolver::new(&after).compute_priors(&rows);
        assert_factors_solved(&after, &rows.items, &priors.items);
        TableBuilder::new(&mut after).update_side_factors(&rows.users, &priors.users).unwrap();
        assert_factors_solved(&after, &rows.users, &priors.users);
    }
}

/// No other code knows this signal: whether an item's id has the same parity as that of the user's first item.
#[test]
fn custom_signal_is_trained_tuned_appended_indexed_and_explained() {
    static PARITY_SPACE: VectorSpace = VectorSpace {
        table: Table::new("parities"),
        dependency: VectorDependency::ItemData(|_, item, vector| vector[item.index() % 2] = 1.0),
    };
    static PARITY: Signal = Signal {
        name: "parity",
        component: ScoreComponent::YourWords,
        kind: SignalKind::Vector {
            space: &PARITY_SPACE,
            fill_query: |_, user, vector| vector[user.history[0].counterpart_id().index() % 2] = 1.0,
        },
        default_weights: DefaultWeights::personal_only(0.0, 0.0),
        tuning: TuningRule::NonNegative,
    };

    // The guest reviews assign the item ids. Then each user reviews only even ids or only odd ids.
    let make_guest_review = |item_id: usize| Review { user: None, ..make_review("", &format!("i{item_id}"), 5.0, "") };
    let mut reviews: Vec<Review> = (1..=400).map(make_guest_review).collect();
    for (user, review_index) in (0..200).flat_map(|user| (0..4).map(move |review_index| (user, review_index))) {
        let item_id = 1 + user % 2 + 2 * (mix_hash(user as u64, review_index) % 200) as usize;
        reviews.push(make_review(&format!("u{user}"), &format!("i{item_id}"), 5.0, ""));
    }
    reviews.push(make_guest_review(401));
    let (data, _) = build_dataset(reviews);
    let (appended, training) = data.observations.split_last().unwrap();
    let mut config = TrainingConfig::from_settings(&make_settings());
    config.extra_signals.push((&PARITY, 0.0));
    let model = append_to_model(fit_model_on(&data, training, &config), &data, &[*appended]);

    let (builder, odd_user) = (model.query_builder(), UserId(1));
    let weight = model.meta.ranking.personal.get_weight(&PARITY);
    assert!(weight > 1.0, "{weight}");
    assert!(recommend_top_ten(&model, odd_user, SeenPolicy::Excluded).iter().all(|scored| scored.id.index() % 2 == 1));
    let profile = builder.profiles.build_user_profile(Some(odd_user));
    let components = Explainer::new(&builder.profiles).decompose_score(&profile, appended.item);
    assert!(components.contains(&(PARITY.component.into(), weight)));
    let query = builder.build_user_query(Some(odd_user), SeenPolicy::Excluded, &[]);
    let component_sum: f32 = components.iter().map(|(_, value)| value).sum();
    assert!((component_sum - model.index().score_item(&query, appended.item)).abs() < 1e-3);
}

#[test]
fn inference_is_independent_of_thread_count_and_order() {
    let (data, _) = build_dataset(SAMPLE_GENERATOR.iter().take(600));
    let (training, appended) = data.observations.split_at(400);
    for settings in list_model_settings().into_iter().chain([Settings { combine: Combine::Concat, ..make_settings() }])
    {
        let model = fit_model_on(&data, training, &TrainingConfig::from_settings(&settings));
        let single_batch = run_with_threads(1, || append_to_model(model.clone(), &data, appended));
        let reversed_batches = run_with_threads(3, || {
            appended.chunks(70).rev().fold(model.clone(), |model, batch| append_to_model(model, &data, batch))
        });
        for (_, review) in iter_reviews(appended) {
            let vector = single_batch.get_review_vector(review.id);
            assert!(!vector.is_empty() && vector == reversed_batches.get_review_vector(review.id));
        }

        let original = *training[5].as_review().unwrap();
        let copy = Observation {
            feedback: Feedback::Review(ReviewData { id: ReviewId(9999), ..original }),
            user: appended[199].user,
            ..training[5]
        };
        assert_eq!(
            append_to_model(model.clone(), &data, &[copy]).get_review_vector(ReviewId(9999)),
            single_batch.get_review_vector(original.id)
        );
    }
}
