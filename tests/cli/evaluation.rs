//! `evaluate` and `history`.

use std::collections::BTreeSet;

use parvecmf::{Generator, Review};
use serde_json::{Value, json};

use crate::harness::{FAST_TRAINING_FLAGS, SAMPLE_DATA, TestShop};

#[test]
fn evaluation_is_reported_and_saved_without_changing_the_model() {
    let shop = TestShop::with_sample_data();
    let lists = shop.run_ok("recommend --all --format csv");
    let evaluation = shop.run_json("evaluate --folds 3 --dims 8,12 -n 20 --lambda-user 3 --report report.html");
    let results = evaluation["results"].as_array().unwrap();
    let rows: Vec<String> =
        results.iter().map(|result| format!("{} {}", result["model"].as_str().unwrap(), result["dims"])).collect();
    assert_eq!(
        rows.join(", "),
        "blend 8, blend 12, paper 8, paper 12, no-text 8, no-text 12, svd 8, svd 12, item-knn null, popularity null, recent-popularity null"
    );
    for name in ["map@5", "mrr@5", "ndcg@10", "recall@10", "recall@20", "coverage", "rmse", "ndcg@10_sd"] {
        assert!(results.iter().all(|result| result[name].as_f64().unwrap() > 0.0), "{name}");
    }
    assert!(results[1]["ndcg@10"].as_f64().unwrap() > 1.5 * results[9]["ndcg@10"].as_f64().unwrap());
    assert_eq!(evaluation["text_effect"].as_array().unwrap().len(), 2);
    assert!(evaluation["cold_users"].as_u64().unwrap() > 0);

    let (replay, lead) = (&evaluation["replay"], &evaluation["replay"]["lead"]);
    let replayed = Vec::from_iter(replay["results"].as_array().unwrap().iter().map(|result| &result["model"]));
    assert_eq!(replayed, ["blend", "item-knn", "recent-popularity"]);
    assert!(replay["results"][2]["half_life"].is_number());
    let [low, ratio, high] = ["low", "ratio", "high"].map(|name| lead[name].as_f64().unwrap());
    assert!(1.0 < low && low < ratio && ratio < high, "{lead}");

    let html = std::fs::read_to_string(shop.join_path("report.html")).unwrap();
    assert_eq!(html.matches("<svg").count(), 6);
    assert!(html.find("times as good as a list of best-sellers").unwrap() < html.find("<h3>Recommended").unwrap());
    assert!(["http", "<script", "NaN", "user-"].iter().all(|word| !html.contains(word)));

    assert_eq!(shop.run_ok("recommend --all --format csv"), lists);
    assert_eq!(shop.query_column("history", "kind"), ["ingest", "train", "evaluate"]);
    assert_eq!(shop.run_json("status")["last_evaluation"]["details"], evaluation);
    assert_ne!(shop.run_json("train")["settings"]["lambda_user"], json!(3.0));
}

#[test]
fn report_escapes_titles_and_omits_empty_sections() {
    let shop = TestShop::new();
    let reviews =
        Vec::from_iter(Generator { words: 0, ..SAMPLE_DATA }.iter().map(|review| Review { time: None, ..review }));
    shop.write_reviews("all.jsonl", reviews.clone());
    shop.run_ok(&format!("ingest all.jsonl {FAST_TRAINING_FLAGS}"));
    let evaluation = shop.run_json("evaluate --folds 2 --report report.html");
    assert!(evaluation["replay"].is_null() && evaluation["text_effect"] == json!([]));
    let html = std::fs::read_to_string(shop.join_path("report.html")).unwrap();
    assert!(html.matches("<svg").count() == 2 && !html.contains("Text "));

    let items = BTreeSet::from_iter(reviews.iter().map(|review| &review.item));
    let titles = items.iter().map(|item| format!("{item},1 < 2 & {item}\n"));
    shop.write_file("catalog.csv", format!("item,title\n{}", titles.collect::<String>()));
    shop.run_ok("catalog catalog.csv");
    shop.run_ok("evaluate --folds 2 --models blend --report report.html");
    let html = std::fs::read_to_string(shop.join_path("report.html")).unwrap();
    assert!(html.contains("1 &lt; 2 &amp; ") && !html.contains("1 < 2"));
}

/// 12 users review `a` and then `b`. Users 0 to 5 later review `c`, in a row that precedes the others in the file.
/// Users 6 to 11 have earlier reviewed `d`.
fn create_small_store() -> TestShop {
    let shop = TestShop::new();
    let rows = (0..12).map(|user| {
        let (item, year) = if user < 6 { ("c", 2023) } else { ("d", 2020) };
        format!("u{user},{item},5,{year}-01-01,,\nu{user},a,5,2021-01-01,,\nu{user},b,5,2022-01-01,,\n")
    });
    shop.ingest_rows(&rows.collect::<String>(), "");
    shop
}

fn get_metric(evaluation: &Value, model: &str, name: &str) -> f64 {
    let mut results = evaluation["results"].as_array().unwrap().iter();
    results.find(|result| result["model"] == model).unwrap()[name].as_f64().unwrap()
}

#[test]
fn external_lists_are_scored_on_each_users_last_review() {
    let shop = create_small_store();
    // u0 has a hit at rank 1, after its training item `a` is skipped, and u6 at rank 2. The other 10 users have none.
    shop.write_file("lists.csv", "user,rank,item\nu0,2,c\nu0,1,a\nu6,2,b\nu6,1,elsewhere\nu1,1,d\nstranger,1,c\n");
    let evaluation = shop.run_json("evaluate --protocol last --models popularity --lists lists.csv");
    assert_eq!((&evaluation["scored_users"], &evaluation["cold_item_reviews"]), (&json!(12), &json!(6)));
    assert!((get_metric(&evaluation, "lists", "mrr@5") - 1.5 / 12.0).abs() < 1e-9);
    assert!((get_metric(&evaluation, "popularity", "mrr@5") - 0.5).abs() < 1e-9);
    shop.assert_fails(
        "evaluate --lists lists.csv",
        2,
        r#"lists requires protocol "last" or "test", but protocol is "cv""#,
    );
    for (rows, exit_code, message) in [("u0,,c\n", 1, "the rank \"\" is not a number"), ("", 2, "lists has no rows")] {
        shop.write_file("lists.csv", format!("user,rank,item\n{rows}"));
        shop.assert_fails("evaluate --protocol last --lists lists.csv", exit_code, message);
    }
}

#[test]
fn test_rows_are_scored_and_excluded_from_training() {
    let shop = create_small_store();
    // Only row 1 is also in the store. Row 3 is below the relevance threshold, and the user of row 4 is cold.
    shop.write_file("test.csv", "user,item,rating\nu0,c,5\nu7,c,4\nu8,c,1\nnewcomer,a,5\n");
    let evaluation = shop.run_json("evaluate --test test.csv --models popularity");
    assert_eq!((&evaluation["scored_users"], &evaluation["cold_users"]), (&json!(2), &json!(1)));
    // With its review of `c` held out, u0 gets `d` (6 reviews) and then `c` (5 reviews).
    assert!((get_metric(&evaluation, "popularity", "mrr@5") - 0.75).abs() < 1e-9);
    shop.assert_fails("evaluate --protocol test", 2, "at least one test row");
    shop.assert_fails("evaluate --protocol time --test test.csv", 2, r#"test rows require protocol "test""#);
}

#[test]
fn evaluate_fails_without_scorable_rows() {
    let shop = TestShop::new();
    shop.ingest_rows("ann,tea,5,,,good\nbob,tea,4,,,fine\n", "");
    shop.assert_fails("evaluate", 1, "nothing to score");
    shop.assert_fails("evaluate --protocol time", 1, "times");
}
