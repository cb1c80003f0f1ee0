//! Top-k search on trained and updated models, against an exhaustive scan.

use super::fixtures::{TOP_TEN, list_model_settings, recommend_top_ten};
use crate::{
    Generator,
    id::{ItemId, ProductId, UserId},
    model::TrainingConfig,
    rank::{Explainer, Scored, SeenPolicy, Selection, TopK, find_top_k},
    testing::{SAMPLE_GENERATOR, append_to_model, build_dataset, fit_model_on, make_settings},
};

#[test]
fn batch_search_equals_single_queries_and_exhaustive_scan() {
    let (data, _) = build_dataset(Generator { reviews: 6000, users: 900, items: 1500, ..SAMPLE_GENERATOR }.iter());
    let (training, appended) = data.observations.split_at(5600);
    let users = Vec::from_iter(data.select_all_rows().users.iter());
    for settings in list_model_settings() {
        let model = fit_model_on(&data, training, &TrainingConfig::from_settings(&settings));
        let model = appended.chunks(200).fold(model, |model, batch| append_to_model(model, &data, batch));
        let (builder, index, histories) = (model.query_builder(), model.index(), model.histories());
        let build_query = |&user: &UserId| builder.build_user_query(Some(user), SeenPolicy::Excluded, &[]);
        for (&user, list) in users.iter().zip(find_top_k(&index, &users, build_query, TOP_TEN)).step_by(7) {
            assert_eq!(list, recommend_top_ten(&model, user, SeenPolicy::Excluded));

            let (mut expected, query, history) = (TopK::new(10), build_query(&user), histories.get_user_history(user));
            for id in index.iter_items().filter(|&item| history.iter().all(|review| review.counterpart_id() != item)) {
                expected.push(Scored { id, score: index.score_item(&query, id) }, ProductId::NONE);
            }
            assert_eq!(list, expected.into_sorted_vec());

            let profile = builder.profiles.build_user_profile(Some(user));
            let components = Explainer::new(&builder.profiles).decompose_score(&profile, list[0].id);
            let component_sum: f32 = components.iter().map(|(_, value)| value).sum();
            assert!((component_sum - list[0].score).abs() < 1e-3, "{component_sum} != {}", list[0].score);
        }
    }
}

#[test]
fn long_filtered_and_restricted_lists_equal_exhaustive_scan() {
    // The data is sparse enough that the chunks that a batch scans together are only a prefix of the index.
    let generator = Generator { reviews: 9000, users: 4000, items: 5000, words: 8, ..SAMPLE_GENERATOR };
    let (data, _) = build_dataset(generator.iter());
    let (training, appended) = data.observations.split_at(8600);
    let model = fit_model_on(&data, training, &TrainingConfig::from_settings(&make_settings()));
    let model = append_to_model(model, &data, appended);
    let (builder, users) = (model.query_builder(), Vec::from_iter((0..300).map(UserId)));
    let build_query = |&user: &UserId| builder.build_user_query(Some(user), SeenPolicy::Included, &[]);
    for (count, stride, is_restricted) in
        [(1, 1, false), (10, 1, false), (300, 1, false), (10, 40, false), (10, 9, true)]
    {
        let (is_allowed, mut index) = (|item: ItemId| item.0.is_multiple_of(stride), model.index());
        if is_restricted {
            index.restrict_to(model.index().iter_items().filter(|&item| is_allowed(item)));
        }
        let lists = find_top_k(&index, &users, build_query, Selection { count, is_allowed: &is_allowed, ..TOP_TEN });
        for (query, list) in users.iter().map(build_query).zip(lists) {
            let allowed_items = index.iter_items().filter(|&item| is_allowed(item));
            let all_scores = allowed_items.map(|id| Scored { id, score: index.score_item(&query, id) });
            assert_eq!(list, TopK::select_from(count, all_scores));
        }
    }
}
