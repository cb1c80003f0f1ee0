//! Full training and tuning.

use bytes::Bytes;

use super::fixtures::{TOP_TEN, list_model_settings, recommend_top_ten};
use crate::{
    Review, Settings,
    id::{Id, ItemId, UserId},
    model::{Model, ModelMetadata},
    rank::{SeenPolicy, Selection, find_top_k, signals::NEW_ITEM},
    store::sqlite::{ItemRepository, NameRepository},
    testing::{SAMPLE_GENERATOR, build_dataset, fit_model, make_review, make_settings, run_with_threads},
};

fn dump_tables(model: &Model) -> Vec<(String, Bytes)> {
    model.tables().iter_merged().map(|(name, _, block)| (name.to_owned(), block.values)).collect()
}

#[test]
fn metadata_is_deserialized_by_name() {
    let meta = fit_model(&build_dataset(SAMPLE_GENERATOR.iter().take(50)).0, &make_settings()).meta;
    let mut json = serde_json::json!(meta);
    assert!(["inference", "passes", "factoring"].iter().all(|stored_key| json[stored_key].is_object()));
    json["settings"].as_object_mut().unwrap().remove("min_count");
    json["settings"]["from_a_later_release"] = 3.into();
    json["ranking"]["personal"].as_array_mut().unwrap().reverse();
    let parsed: ModelMetadata = serde_json::from_value(json.clone()).unwrap();
    assert!(parsed.settings == meta.settings && !parsed.has_unknown_signals());
    for term in &meta.ranking.personal.terms {
        assert_eq!(parsed.ranking.personal.get_weight(term.signal), term.weight);
    }

    json["ranking"]["personal"][0][0] = "retired".into();
    assert!(serde_json::from_value::<ModelMetadata>(json).unwrap().has_unknown_signals());
}

#[test]
fn single_threaded_training_is_determined_by_seed() {
    let (data, _) = build_dataset(SAMPLE_GENERATOR.iter());
    let train_tables =
        |seed| dump_tables(&run_with_threads(1, || fit_model(&data, &Settings { seed, ..make_settings() })));
    assert!(train_tables(1) == train_tables(1));
    assert!(train_tables(1) != train_tables(2));
}

#[test]
fn degenerate_datasets_give_finite_and_complete_models() {
    let iter_pairs = || (0..12).map(|index| (format!("u{}", index % 4), format!("i{}", index % 3)));
    let datasets: [Vec<Review>; 6] = [
        vec![],
        vec![make_review("ann", "tea", 5.0, "lovely")],
        iter_pairs().map(|(user, item)| make_review(&user, &item, 3.0, "the same words")).collect(),
        iter_pairs().map(|(user, item)| make_review(&user, &item, 4.0, "")).collect(),
        iter_pairs().map(|(_, item)| Review { user: None, ..make_review("", &item, 0.5, &item) }).collect(),
        SAMPLE_GENERATOR.iter().take(40).collect(),
    ];
    for (data, _) in datasets.map(build_dataset) {
        for settings in list_model_settings().map(|settings| Settings { dims: 70, ..settings }) {
            let model = fit_model(&data, &settings);
            assert_eq!(model.tables().find_non_finite_table(), None);
            assert_eq!(model.find_missing_table(), None);
            let list = recommend_top_ten(&model, UserId(1), SeenPolicy::Included);
            assert_eq!(list.len(), data.last_ids.item.index().min(10));
            assert!((0.5..=5.0).contains(&model.rating_predictor().predict_rating(Some(UserId(1)), Some(ItemId(1)))));
        }
    }
}

#[test]
fn lists_recover_generated_likes_and_dislikes() {
    let (data, database) = build_dataset(SAMPLE_GENERATOR.iter());
    let model = fit_model(&data, &make_settings());
    let (mut liked_count, mut disliked_count, mut listed_count) = (0, 0, 0);
    for user_index in 0..SAMPLE_GENERATOR.users {
        let user = NameRepository::new(&database).find_id(&format!("user-{user_index}")).unwrap().unwrap();
        let (liked_topic, disliked_topic) = SAMPLE_GENERATOR.tastes(user_index);
        let history = model.histories().get_user_history(user);
        // These users have reviewed their disliked topic, which a model that ignored ratings would recommend.
        if (3..20).contains(&history.len()) && history.iter().any(|review| review.rating() <= Some(2.0)) {
            for scored in recommend_top_ten(&model, user, SeenPolicy::Excluded) {
                let item = ItemRepository::new(&database).find_item_label(scored.id).unwrap().unwrap().0;
                liked_count += usize::from(item.starts_with(&liked_topic));
                disliked_count += usize::from(item.starts_with(&disliked_topic));
                listed_count += 1;
            }
        }
    }
    // There are 4 topics, so random lists would have 25% of each.
    assert!(
        listed_count > 500 && liked_count * 10 > listed_count * 8 && disliked_count * 20 < listed_count,
        "{liked_count} liked and {disliked_count} disliked of {listed_count}"
    );
}

#[test]
fn low_rating_scores_similar_items_below_high_rating() {
    let reviews: Vec<Review> = SAMPLE_GENERATOR.iter().collect();
    let opposite_reviews = [("fan", 5.0), ("critic", 1.0)].map(|(user, rating)| Review {
        user: Some(user.into()),
        rating,
        ..reviews[0].clone()
    });
    // All reviews give tuned weights, and 200 give the defaults.
    for review_count in [reviews.len(), 200] {
        let (data, database) = build_dataset(reviews[..review_count].iter().cloned().chain(opposite_reviews.clone()));
        let model = fit_model(&data, &make_settings());
        let (builder, index, rated_item) = (model.query_builder(), model.index(), data.observations[0].item);
        let [fan_query, critic_query] = ["fan", "critic"].map(|name| {
            builder.build_user_query(NameRepository::new(&database).find_id(name).unwrap(), SeenPolicy::Excluded, &[])
        });
        let build_item_query =
            |&item: &ItemId| builder.build_query(builder.profiles.build_item_profile(item), vec![item]);
        for similar in find_top_k(&index, &[rated_item], build_item_query, Selection { count: 3, ..TOP_TEN }).concat() {
            assert!(index.score_item(&critic_query, similar.id) < index.score_item(&fan_query, similar.id));
        }
    }
}

#[test]
fn tuning_preserves_explicit_settings() {
    let (data, _) = build_dataset(SAMPLE_GENERATOR.iter());
    let overrides =
        Settings { lambda_item: Some(7.0), confidence_rated: Some(0.5), prior_strength: Some(2.0), ..make_settings() };
    let meta = fit_model(&data, &overrides).meta;
    let Settings { lambda_item, confidence_rated, prior_strength, .. } = meta.settings;
    assert_eq!([lambda_item, confidence_rated, prior_strength], [Some(7.0), Some(0.5), Some(2.0)]);
    assert!(meta.tuned_on > 100 && meta.als.confidence.unrated <= 0.5);
}

#[test]
fn small_dataset_keeps_default_weights() {
    let meta = fit_model(&build_dataset(SAMPLE_GENERATOR.iter().take(50)).0, &make_settings()).meta;
    assert_eq!(meta.tuned_on, 0);
    let mut terms = meta.ranking.personal.terms.iter().filter(|term| term.signal != NEW_ITEM);
    assert!(terms.all(|term| Some(term.weight) == term.signal.default_weights.dated));
}
