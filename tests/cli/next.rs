//! Next-item recommendation on synthetic data: sequences, trends, disliked items, bursts of accounts and new items.

use parvecmf::Review;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::index::sample};

use crate::harness::{FAST_TRAINING_FLAGS, SAMPLE_DATA, TestShop};

const SECONDS_PER_DAY: i64 = 86_400;
/// 2020-01-01.
const START_TIME: i64 = 1_577_836_800;
const USER_COUNT: usize = 400;
const ITEM_COUNT: usize = 120;

fn format_row(user: impl ToString, item: impl ToString, rating: u8, day: i64) -> String {
    format!("{},{},{rating},{},,\n", user.to_string(), item.to_string(), START_TIME + day * SECONDS_PER_DAY)
}

/// Generates one year in which each user gives 5 stars to 8 random items.
fn generate_background_rows() -> String {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut rows = String::new();
    for user in 0..USER_COUNT {
        for item in sample(&mut rng, ITEM_COUNT, 8) {
            rows += &format_row(format!("u{user}"), format!("i{item}"), 5, rng.random_range(0..365));
        }
    }
    rows
}

/// Generates reviews of `item` by `count` random users, spread evenly over `days`.
fn generate_item_reviews(item: &str, count: usize, rating: u8, days: std::ops::Range<i64>) -> String {
    let users = sample(&mut Xoshiro256PlusPlus::seed_from_u64(days.start as u64), USER_COUNT, count);
    users.into_iter().zip(days.cycle()).map(|(user, day)| format_row(format!("u{user}"), item, rating, day)).collect()
}

fn create_store(rows: &str) -> TestShop {
    let shop = TestShop::new();
    shop.ingest_rows(rows, FAST_TRAINING_FLAGS);
    shop
}

/// Returns the fraction of users who have `item` in their top 10.
fn measure_exposure(shop: &TestShop, item: &str) -> f64 {
    let lists = shop.query_items("recommend --all -n 10");
    10.0 * lists.iter().filter(|listed| *listed == item).count() as f64 / lists.len() as f64
}

fn get_visitor_rank(shop: &TestShop, item: &str) -> usize {
    1 + shop.query_items("recommend stranger -n 1000").iter().position(|listed| listed == item).unwrap()
}

#[test]
fn top_item_continues_the_sequence_from_the_last_item() {
    // Each user reviews 5 consecutive items of a cycle. Without order, the item before the first would score as high as
    // the item after the last.
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut generate_sequence = |user: usize| {
        let (first, day) = (rng.random_range(0..ITEM_COUNT), rng.random_range(0..340));
        let format_step = move |step| {
            format_row(format!("u{user}"), format!("i{}", (first + step) % ITEM_COUNT), 5, day + 5 * step as i64)
        };
        (0..5).map(format_step).collect::<String>()
    };
    let shop = create_store(&(0..600).map(&mut generate_sequence).collect::<String>());
    assert_eq!(shop.run_json("train")["tuning"], "replay");

    // These rows are appended in reverse time order.
    let generate_appended_rows = |first: usize| {
        [2, 1, 0].map(|step| format_row(format!("late{first}"), format!("i{}", first + step), 5, 350 + 5 * step as i64))
    };
    shop.ingest_rows(&(0..100).flat_map(generate_appended_rows).collect::<String>(), "--retrain never");
    shop.write_file("users.txt", (0..100).map(|first| format!("late{first}\n")).collect::<String>());
    let top_items = shop.query_items("recommend --users users.txt -n 1");
    let hit_count = (3..).zip(top_items).filter(|(next, listed)| *listed == format!("i{next}")).count();
    assert!(hit_count >= 95, "{hit_count}");
}

#[test]
fn trending_item_rises_after_append_and_decays_over_time() {
    // Every month has one item that trends for 12 days.
    let past_trends =
        (0..12).map(|month| generate_item_reviews(&format!("trend{month}"), 70, 5, 30 * month + 8..30 * month + 20));
    let shop = create_store(&(generate_background_rows() + &past_trends.collect::<String>()));
    shop.ingest_rows(&generate_item_reviews("rising", 25, 5, 366..370), "--retrain never");
    assert_eq!(get_visitor_rank(&shop, "rising"), 1);
    assert!(measure_exposure(&shop, "rising") > 0.9, "{}", measure_exposure(&shop, "rising"));
    // The past trends have more reviews than any other item.
    assert!((0..10).all(|month| get_visitor_rank(&shop, &format!("trend{month}")) > 10
        && measure_exposure(&shop, &format!("trend{month}")) < 0.1));

    // Only reviews of other items advance the clock.
    let later_rows = (0..240)
        .map(|index| format_row(format!("u{}", 100 + index), format!("other{}", index % 15), 5, 371 + index / 3));
    shop.ingest_rows(&later_rows.collect::<String>(), "--retrain never");
    assert!(get_visitor_rank(&shop, "rising") > 10);
}

#[test]
fn disliked_item_ranks_last_regardless_of_review_count() {
    let shop = create_store(&(generate_background_rows() + &generate_item_reviews("bad", 40, 1, 355..365)));
    assert_eq!(get_visitor_rank(&shop, "bad"), ITEM_COUNT + 1);
    shop.ingest_rows(&generate_item_reviews("worse", 200, 1, 365..367), "--retrain never");
    assert!(get_visitor_rank(&shop, "worse") > ITEM_COUNT);
    assert_eq!(measure_exposure(&shop, "worse") + measure_exposure(&shop, "bad"), 0.0);
}

#[test]
fn burst_of_new_accounts_is_reported_and_discounted() {
    for is_dated in [true, false] {
        let reviews = SAMPLE_DATA.iter().map(|review| Review { time: review.time.filter(|_| is_dated), ..review });
        let (shop, reviews) = (TestShop::new(), Vec::from_iter(reviews));
        shop.write_reviews("all.jsonl", reviews.clone());
        shop.run_ok(&format!("ingest all.jsonl {FAST_TRAINING_FLAGS}"));
        assert_eq!(shop.run_json("status")["bursts"], serde_json::json!([]));
        let visitor_list = shop.query_items("recommend stranger -n 1000");
        let (best_seller, target_item) = (&visitor_list[0], &visitor_list[visitor_list.len() * 3 / 4]);
        let initial_exposure = measure_exposure(&shop, target_item);

        let create_fake_review = |(account, item): (usize, &String)| Review {
            user: Some(format!("fake-{account}")),
            item: item.clone(),
            rating: 5.0,
            ..reviews[reviews.len() - 1].clone()
        };
        let burst = (0..200).flat_map(|account| [(account, best_seller), (account, target_item)]);
        shop.write_reviews("burst.jsonl", burst.map(create_fake_review));
        for command in ["ingest burst.jsonl --retrain never", "train"] {
            shop.run_ok(command);
            let real_user_exposure =
                measure_exposure(&shop, target_item) * (SAMPLE_DATA.users + 200) as f64 / SAMPLE_DATA.users as f64;
            assert!(
                real_user_exposure < initial_exposure + 0.15,
                "{is_dated} {command}: {initial_exposure} to {real_user_exposure}"
            );
            let bursts = shop.run_json("status")["bursts"].clone();
            assert!(bursts.as_array().unwrap().iter().any(|burst| burst["item"] == **target_item), "{bursts}");
        }
    }
}

#[test]
fn guest_only_store_ranks_by_review_count() {
    let generate_guest_rows = |(item, count): (usize, i64)| {
        (0..count).map(move |index| {
            format!(",i{item},5,{},,no. {index}\n", START_TIME + index * 60 * SECONDS_PER_DAY / count)
        })
    };
    let counts = [1200, 800, 500, 300].into_iter().chain([3; 200]);
    let shop = create_store(&counts.enumerate().flat_map(generate_guest_rows).collect::<String>());
    assert_eq!(shop.query_items("recommend stranger -n 4"), ["i0", "i1", "i2", "i3"]);
    assert_eq!(shop.run_json("status")["bursts"], serde_json::json!([]));
}

#[test]
fn catalog_only_item_is_recommended_to_users_with_matching_topic() {
    let shop = TestShop::with_sample_data();
    shop.write_file(
        "catalog.csv",
        "item,title,description\nnew,House blend,dark roast coffee beans for espresso with crema\n",
    );
    shop.run_ok("catalog catalog.csv");
    let lists = shop.run_json_rows("recommend --all");
    let recipients = lists.iter().filter(|row| row["item"] == "new").map(|row| row["user"].as_str().unwrap());
    let liked_topics: Vec<String> =
        recipients.map(|user| SAMPLE_DATA.tastes(user["user-".len()..].parse().unwrap()).0).collect();
    let matching_count = liked_topics.iter().filter(|topic| *topic == "coffee").count();
    // 25% of the users like coffee, and some others have reviewed only coffee.
    assert!(
        matching_count >= 10 && 2 * matching_count > liked_topics.len(),
        "{matching_count} of {}",
        liked_topics.len()
    );
}

#[test]
fn timestamps_within_one_day_are_treated_as_missing() {
    let compute_lists = |get_time: fn(i64) -> Option<i64>| {
        let shop = TestShop::new();
        shop.write_reviews(
            "all.jsonl",
            (0..).zip(SAMPLE_DATA.iter()).map(|(index, review)| Review { time: get_time(index), ..review }),
        );
        shop.run_ok(&format!("ingest all.jsonl {FAST_TRAINING_FLAGS} --threads 1"));
        assert_eq!(shop.run_json("history --kind train")["details"]["tuning"], "hold-out");
        shop.run_ok("recommend --all --format csv")
    };
    assert!(compute_lists(|index| Some(START_TIME + 30 * index)) == compute_lists(|_| None));
}

#[test]
fn retraining_is_due_when_weights_are_older_than_90_days() {
    let shop = create_store(&generate_background_rows());
    assert_eq!(shop.ingest_rows(&generate_item_reviews("soon", 100, 5, 370..400), "")["retrained"], false);
    shop.ingest_rows(&generate_item_reviews("late", 20, 5, 500..505), "--retrain never");
    assert!(shop.run_json("status")["advice"].as_str().unwrap().contains("90 days"));
    assert_eq!(shop.ingest_rows(&format_row("u1", "last", 5, 505), "")["retrained"], true);
    assert_eq!(shop.run_json("status")["retrain_advised"], false);
}
