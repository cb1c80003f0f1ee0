use rand::{RngExt, seq::SliceRandom};

use super::{
    EvaluateOptions, Evaluation, Evaluator, ExternalInputs, HeldOutRow, Protocol,
    list_scorer::ListScorer,
    metrics::Metric,
    partition::{assign_folds, assign_time_steps},
    scores::FoldScores,
    split::EvaluationSplit,
};
use crate::{
    Generator, Review, Silent,
    id::ItemId,
    interactions::{Dataset, Feedback, Observation, ReviewData},
    math::create_rng,
    model::{Method, Model, TrainingConfig},
    rank::{Scored, SeenPolicy, Selection, VariantPolicy, find_top_k},
    testing::{SAMPLE_GENERATOR, build_dataset, fit_model_on, make_review, make_settings, run_with_threads},
};

fn run_evaluation(data: &Dataset, methods: &[Method], options: EvaluateOptions) -> Evaluation {
    let options = &EvaluateOptions { models: methods.to_vec(), ..options };
    let evaluator = Evaluator {
        data,
        options,
        inputs: &ExternalInputs::default(),
        serving_method: Method::Blend,
        get_item_label: &|_| Ok(String::new()),
        progress: &Silent,
    };
    evaluator.evaluate_configs(&options.build_training_configs(&make_settings()).unwrap()).unwrap()
}

fn create_list_scorer() -> ListScorer {
    ListScorer { metrics: Metric::list_reported(None), threshold: 4.0, seen_policy: SeenPolicy::Excluded }
}

/// Returns the top 20 of every user in `data`. A user that `model` does not know gets the visitor's list.
fn rank_all_users(data: &Dataset, model: &Model) -> Vec<Vec<Scored<ItemId>>> {
    let (builder, users) = (model.query_builder(), Vec::from_iter(data.select_all_rows().users.iter()));
    let selection = Selection { count: 20, is_allowed: &|_| true, variants: VariantPolicy::All };
    find_top_k(
        &model.index(),
        &users,
        |&user| builder.build_user_query(Some(user), SeenPolicy::Excluded, &[]),
        selection,
    )
}

fn get_ndcg(evaluation: &Evaluation, result_index: usize) -> f64 {
    evaluation.results[result_index].figure("ndcg@10").unwrap().mean
}

#[test]
fn held_out_text_and_ratings_do_not_affect_predictions() {
    let reviews: Vec<Review> = SAMPLE_GENERATOR.iter().collect();
    let folds = assign_folds(&build_dataset(reviews.clone()).0.observations, 5, 1);
    let compute_predictions = |altered_fold: Option<usize>, method| {
        let altered = reviews.iter().zip(&folds).map(|(review, &fold)| match altered_fold == Some(fold) {
            true => {
                Review { rating: 1.0, summary: "other".into(), text: format!("tea {}", review.item), ..review.clone() }
            }
            false => review.clone(),
        });
        let (data, _) = build_dataset(altered);
        let training: Vec<Observation> =
            data.observations.iter().zip(&folds).filter(|&(_, &fold)| fold != 0).map(|(&row, _)| row).collect();
        let model =
            run_with_threads(1, || fit_model_on(&data, &training, &TrainingConfig::new(method, make_settings())));
        let predictor = model.rating_predictor();
        let ratings = data.observations.iter().map(|row| predictor.predict_rating(Some(row.user), Some(row.item)));
        (rank_all_users(&data, &model), Vec::from_iter(ratings))
    };
    for method in [Method::Blend, Method::Paper] {
        let expected = compute_predictions(None, method);
        assert!(compute_predictions(Some(0), method) == expected);
        assert!(
            compute_predictions(Some(1), method) != expected,
            "altering a training fold must change the predictions"
        );
    }
}

#[test]
fn constant_scores_give_chance_level_recall() {
    const ITEM_COUNT: usize = 100;
    const USER_COUNT: usize = 4000;
    // Every item has the same number of training reviews, so popularity gives all the same score.
    let mut rng = create_rng(2, 0);
    let create_review =
        |user: usize, item: usize| make_review(&format!("u{user}"), &format!("i{}", item % ITEM_COUNT), 5.0, "");
    let mut training: Vec<Review> = (0..USER_COUNT).map(|user| create_review(user, user)).collect();
    training.shuffle(&mut rng);
    let held_out = (0..USER_COUNT).map(|user| create_review(user, user + rng.random_range(1..ITEM_COUNT)));
    let (data, _) = build_dataset(training.into_iter().chain(held_out));
    let (training, held_out) = data.observations.split_at(USER_COUNT);
    let model = fit_model_on(&data, training, &TrainingConfig::new(Method::Popularity, make_settings()));

    let mut scores = FoldScores::default();
    create_list_scorer().score_model(&model, &Vec::from_iter(held_out.iter().map(HeldOutRow::from)), &mut scores);
    let recall = scores.iter_warm_lists().map(|list| list.hit_ranks.len() as f64).sum::<f64>() / USER_COUNT as f64;
    assert!((recall - 10.0 / 99.0).abs() < 0.015, "{recall}");
}

#[test]
fn copies_share_a_fold_unless_plain_folds_is_set() {
    let copy_to_variants = |review: Review| {
        ["a", "b", "c"].map(|variant| Review { item: format!("{}{variant}", review.item), ..review.clone() })
    };
    let (data, _) = build_dataset(SAMPLE_GENERATOR.iter().take(1500).flat_map(copy_to_variants));
    let folds = assign_folds(&data.observations, 5, 1);
    assert!(folds.chunks(3).all(|copies| copies[0] == copies[1] && copies[1] == copies[2]));
    let [grouped_ndcg, plain_ndcg] = [false, true].map(|plain_folds| {
        get_ndcg(&run_evaluation(&data, &[Method::ItemKnn], EvaluateOptions { plain_folds, ..Default::default() }), 0)
    });
    assert!(plain_ndcg > 1.5 * grouped_ndcg, "plain {plain_ndcg}, grouped {grouped_ndcg}");
}

#[test]
fn time_protocol_splits_rows_in_time_order() {
    let (data, _) = build_dataset(SAMPLE_GENERATOR.iter());
    let steps = assign_time_steps(&data.observations, 30).unwrap();
    assert!(steps.is_sorted() && steps.last() == Some(&30));
    assert!(steps.iter().filter(|&&step| step == 0).count().abs_diff(2400) < 10);

    let identical_texts = SAMPLE_GENERATOR.iter().map(|review| Review { text: "good".into(), ..review });
    assert_eq!(assign_time_steps(&build_dataset(identical_texts).0.observations, 30).unwrap(), steps);

    let options = EvaluateOptions { protocol: Protocol::Time, ..Default::default() };
    let evaluation = run_evaluation(&data, &[Method::Blend, Method::RecentPopularity], options);
    assert!(get_ndcg(&evaluation, 0) > 2.0 * get_ndcg(&evaluation, 1));
    assert!(evaluation.counts.cold_users > 0 && evaluation.counts.cold_items > 0);
}

#[test]
fn lists_of_a_step_depend_only_on_earlier_steps() {
    let options = EvaluateOptions { protocol: Protocol::Time, folds: 2, ..Default::default() };
    let scorer = create_list_scorer();
    let collect_lists_by_step = |first_altered_step: usize, config: &TrainingConfig| {
        let (mut data, _) = build_dataset(SAMPLE_GENERATOR.iter());
        let (steps, template) = (assign_time_steps(&data.observations, 12).unwrap(), data.observations[0]);
        let reversed_users = Vec::from_iter(data.observations.iter().rev().map(|row| row.user));
        let rows = data.observations.iter_mut().zip(reversed_users).zip(steps);
        for ((row, user), _) in rows.filter(|(_, step)| *step >= first_altered_step) {
            let time = row.time.map(|time| time + 400 * 86_400);
            let ReviewData { id, rating, .. } = *row.as_review().unwrap();
            let feedback = Feedback::Review(ReviewData { id, rating: 6.0 - rating, ..*template.as_review().unwrap() });
            *row = Observation { time, user, feedback, ..template };
        }
        let mut lists = Vec::new();
        run_with_threads(1, || {
            let split = EvaluationSplit::new(&data, &options, Protocol::Time, &[], &scorer, 1).unwrap();
            split.replay_steps(config, &Silent, |_, model| lists.push(rank_all_users(&data, model))).unwrap();
        });
        lists
    };
    let baseline_configs = [Method::ItemKnn, Method::RecentPopularity]
        .map(|method| TrainingConfig { half_life_index: Some(1), ..TrainingConfig::new(method, make_settings()) });
    for config in [TrainingConfig::from_settings(&make_settings())].into_iter().chain(baseline_configs) {
        let expected = collect_lists_by_step(usize::MAX, &config);
        for step in [1, 9] {
            let altered = collect_lists_by_step(step, &config);
            assert!(altered[..step] == expected[..step], "{} at step {step}", config.method);
            assert!(altered[step] != expected[step], "altering step {step} must change the next step's lists");
        }
    }
}

#[test]
fn text_does_not_lower_ndcg_on_sparse_items() {
    let generator = Generator { reviews: 5000, users: 1200, items: 2400, ..SAMPLE_GENERATOR };
    let mut rng = create_rng(4, 0);
    let mut generate_noise = || (0..10).map(|_| format!("w{} ", rng.random_range(0..300))).collect::<String>();
    let noise_reviews =
        generator.iter().map(|review| Review { summary: String::new(), text: generate_noise(), ..review });
    let [informative_effect, noise_effect] = [build_dataset(generator.iter()).0, build_dataset(noise_reviews).0]
        .map(|data| run_evaluation(&data, &[Method::Blend, Method::NoText], EvaluateOptions::default()).text_effect[0]);
    assert!(informative_effect.low > 0.0, "{informative_effect:?}");
    // In about 5% of folds, random text passes the acceptance test by chance.
    assert!(
        noise_effect.difference > -0.1 * informative_effect.difference,
        "{noise_effect:?} against {informative_effect:?}"
    );
}
