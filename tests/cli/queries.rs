//! Recommendations, filters, visitors, the catalogue and explanations.

use std::collections::BTreeSet;

use parvecmf::Review;
use serde_json::json;

use crate::harness::{SAMPLE_DATA, TestShop};

fn all_start_with(items: &[String], prefix: &str) -> bool {
    !items.is_empty() && items.iter().all(|item| item.starts_with(prefix))
}

#[test]
fn list_has_exactly_the_eligible_items_and_pages_do_not_overlap() {
    let shop = TestShop::with_sample_data();
    let seen_count = SAMPLE_DATA.iter().filter(|review| review.user.as_deref() == Some("user-9")).count();
    let full_list = shop.run_json_rows("recommend user-9 -n 1000");
    assert_eq!(full_list.len(), SAMPLE_DATA.items - seen_count);
    assert_eq!(shop.run_json_rows("recommend user-9 -n 1000 --include-seen").len(), SAMPLE_DATA.items);
    assert!(
        (1..)
            .zip(&full_list)
            .all(|(rank, row)| row["rank"] == rank && (0.5..=5.0).contains(&row["stars"].as_f64().unwrap()))
    );
    let pages: Vec<_> =
        (0..3).flat_map(|page| shop.run_json_rows(&format!("recommend user-9 -n 30 --offset {}", 30 * page))).collect();
    assert_eq!(pages, full_list);
    assert!(shop.run_json_rows("recommend user-9 -n 0").is_empty());
}

#[test]
fn bulk_and_single_queries_return_same_lists() {
    let shop = TestShop::with_sample_data();
    let bulk_rows = shop.run_json_rows("recommend --all -n 3");
    assert_eq!(bulk_rows.len(), 3 * SAMPLE_DATA.users);
    shop.write_file("users.txt", "user\r\nuser-250\r\nuser-3\r\n");
    let expected: Vec<_> = ["user-250", "user-3"]
        .iter()
        .flat_map(|&user| bulk_rows.iter().filter(move |row| row["user"] == user).cloned())
        .collect();
    assert_eq!(shop.run_json_rows("recommend --users users.txt -n 3"), expected);
    assert_eq!(shop.run_json_rows("recommend user-250 user-3 -n 3 --threads 1"), expected);

    let bulk_rows = shop.run_json_rows("similar --all");
    let source = bulk_rows[10]["source"].as_str().unwrap();
    let bulk_items: Vec<&str> = bulk_rows[10..15].iter().map(|row| row["item"].as_str().unwrap()).collect();
    assert_eq!(bulk_rows.len(), 5 * SAMPLE_DATA.items);
    assert_eq!(shop.query_items(&format!("similar --item {source}")), bulk_items);
}

#[test]
fn unknown_ids_get_labelled_fallback() {
    let shop = TestShop::with_sample_data();
    assert_eq!(shop.query_column("recommend stranger", "basis"), ["fallback"; 5]);
    let item = shop.query_items("recommend user-1").remove(0);
    shop.write_file("pairs.csv", format!("user,item\nuser-1,{item}\nstranger,{item}\nuser-1,nothing\nuser-1,{item}\n"));
    assert_eq!(
        shop.query_column("predict --pairs pairs.csv", "basis"),
        ["personal", "fallback", "fallback", "personal"]
    );
    assert_eq!(
        shop.run_json(&format!("predict user-1 {item}"))["stars"],
        shop.run_json_rows("recommend user-1")[0]["stars"]
    );
    for command_line in
        ["similar --item nothing", "similar --user nothing", "recommend --liked nothing", "explain user-1 nothing"]
    {
        shop.assert_fails(command_line, 1, "\"nothing\"");
    }
}

#[test]
fn only_and_exclude_apply_to_recommend_and_similar() {
    let shop = TestShop::with_sample_data();
    for query in ["recommend user-9", "similar --text tea", "recommend --text tea"] {
        let list = shop.query_items(&format!("{query} -n 8"));
        shop.write_file("some.txt", format!("{}\nno-such-item\n{}\n", list[6], list[1]));
        assert_eq!(shop.query_items(&format!("{query} --only some.txt")), [&*list[1], &list[6]]);
        assert_eq!(shop.query_items(&format!("{query} --exclude some.txt -n 2")), [&*list[0], &list[2]]);
    }
    let (list, other_user_list) = (shop.query_items("recommend user-9"), shop.query_items("recommend user-10"));
    shop.write_file("bought.csv", format!("user,item\nuser-9,{}\nuser-9,{}\n", list[0], other_user_list[0]));
    assert!(!shop.query_items("recommend user-9 --exclude bought.csv").contains(&list[0]));
    assert_eq!(shop.query_items("recommend user-10 --exclude bought.csv"), other_user_list);
}

#[test]
fn replacing_hidden_set_with_empty_file_needs_confirmation() {
    let shop = TestShop::with_sample_data();
    shop.run_ok("hide tea");
    for content in ["", "\n \n", "\u{feff}"] {
        shop.write_file("stock.txt", content);
        shop.assert_fails("hide --from stock.txt --replace", 1, "--yes");
        assert_eq!(shop.run_json("hide --from stock.txt")["total_hidden"], 1);
    }
    shop.assert_fails("hide --from - --replace", 1, "--yes");
    for (content, flags) in [("", "--yes"), ("item\n", ""), ("sku,stock\n", ""), ("[]", "")] {
        shop.run_ok("hide tea");
        shop.write_file("stock.txt", content);
        let summary = shop.run_json(&format!("hide --from stock.txt --replace {flags}"));
        assert!(summary["unhidden"] == 1 && summary["total_hidden"] == 0, "{content:?}: {summary}");
    }
}

#[test]
fn hidden_items_are_excluded_until_unhidden() {
    let shop = TestShop::with_sample_data();
    let list = shop.query_items("recommend user-9");
    shop.run_ok(&format!("hide {} not-here-yet", list[0]));
    let mut hidden = [list[0].as_str(), "not-here-yet"];
    hidden.sort_unstable();
    assert_eq!(shop.query_items("hide --list"), hidden);
    shop.ingest_rows("ann,not-here-yet,5,,,tea\n", "");
    for query in ["recommend --all -n 99", "similar --all -n 99", "recommend --text tea -n 99"] {
        assert!(shop.query_items(query).iter().all(|item| *item != list[0] && item != "not-here-yet"));
    }
    shop.write_file("stock.txt", &list[1]);
    assert_eq!(
        shop.run_json("hide --from stock.txt --replace"),
        json!({"hidden": 1, "unhidden": 2, "total_hidden": 1, "unknown": 0})
    );
    for (page, expected_message) in [("<html>502 Bad Gateway</html>", "HTML page"), ("502 Bad Gateway", "right file")] {
        shop.write_file("stock.txt", page);
        shop.assert_fails("hide --from stock.txt --replace", 1, expected_message);
    }
    assert_eq!(shop.query_items("recommend user-9 -n 2"), [&*list[0], &list[2]]);
    shop.run_ok(&format!("unhide {}", list[1]));
    assert_eq!(shop.query_items("recommend user-9 -n 2"), list[..2]);
}

#[test]
fn visitor_queries_use_text_and_liked_and_write_nothing() {
    let shop = TestShop::with_sample_data();
    let files = shop.read_store_files();
    let coffees = shop.query_items("similar --text dark+roast+espresso");
    assert!(all_start_with(&coffees, "coffee"));
    assert!(all_start_with(&shop.query_items("recommend --text Green+TEA!"), "tea"));
    let liked = shop.query_items(&format!("recommend --liked {}", coffees[0]));
    assert!(all_start_with(&liked, "coffee") && !liked.contains(&coffees[0]));
    assert!(all_start_with(
        &shop.query_items(&format!("recommend --liked {} --text hot+chili+sauce", coffees[0])),
        "sauce"
    ));
    assert_eq!(shop.query_items(&format!("recommend --liked {} --text qqq", coffees[0])), liked);
    shop.assert_fails("recommend --text qqq", 1, "no known word");
    shop.assert_fails("similar --text qqq", 1, "no known word");
    assert!(shop.read_store_files() == files);
}

#[test]
fn similar_users_have_same_planted_tastes() {
    let shop = TestShop::with_sample_data();
    for user in shop.query_column("similar --user user-2", "user") {
        assert_ne!(user, "user-2");
        assert_eq!(SAMPLE_DATA.tastes(user["user-".len()..].parse().unwrap()), SAMPLE_DATA.tastes(2));
    }
}

#[test]
fn catalog_adds_titles_categories_and_unreviewed_items() {
    let shop = TestShop::with_sample_data();
    shop.write_file(
        "catalog.csv",
        "item,title,category,description\nsencha,Sencha 100 g,Food > Tea,green jasmine tea leaves\nbare,Bare,Tools,\n",
    );
    assert_eq!(shop.run_json("catalog catalog.csv")["added"], 2);
    assert!(shop.query_items("similar --text green+tea -n 25").contains(&"sencha".to_owned()));
    assert!(all_start_with(&shop.query_items("similar --item sencha"), "tea"));
    assert!(shop.run_ok("recommend user-9 --category tea").contains("Sencha 100 g"));
    assert_eq!(shop.query_items("recommend user-9 --category tools"), ["bare"]);
    assert!(shop.run_command("recommend user-9 --category toys").stderr.contains("--category matches no item"));

    shop.write_file("titles.csv", "item,title\nsencha,Sencha 200 g\nbare,Bare\n");
    assert_eq!(
        shop.run_json("catalog titles.csv"),
        json!({"read": 2, "added": 0, "updated": 1, "unchanged": 1, "rejected": 0, "removed": 0, "unpublished": 0})
    );
    shop.run_ok("train");
    assert!(shop.run_ok("similar --text tea --category Food").contains("Sencha 200 g"));
}

#[test]
fn list_has_only_top_variant_of_each_product() {
    let shop = TestShop::with_sample_data();
    let list = shop.query_items("recommend user-9");
    let copies = SAMPLE_DATA
        .iter()
        .filter(|review| review.item == list[0])
        .map(|review| Review { item: "big-pack".into(), ..review });
    shop.write_reviews("copies.jsonl", copies);
    shop.write_file("groups.csv", format!("item,group\n{},one\n{},one\n", list[1], list[2]));
    ["ingest copies.jsonl", "train", "catalog groups.csv"]
        .iter()
        .for_each(|command_line| drop(shop.run_ok(command_line)));

    let all_variants = shop.query_items("recommend user-9 -n 99 --all-variants");
    let find_lower_ranked = |pair: [&str; 2]| all_variants.iter().rfind(|item| pair.contains(&item.as_str())).unwrap();
    let dropped = BTreeSet::from([find_lower_ranked([&list[0], "big-pack"]), find_lower_ranked([&list[1], &list[2]])]);
    let expected: Vec<String> = all_variants.iter().filter(|item| !dropped.contains(item)).cloned().collect();
    assert_eq!(shop.query_items("recommend user-9 -n 99"), expected);
    assert!(!shop.query_items("similar --item big-pack").contains(&list[0]));
    assert_eq!(shop.query_items("similar --item big-pack --all-variants")[0], list[0]);
}

#[test]
fn explanation_sums_to_score_and_omits_other_user_ids() {
    let shop = TestShop::with_sample_data();
    for user in ["user-9", "stranger"] {
        let top_row = &shop.run_json_rows(&format!("recommend {user}"))[0];
        let command_line = format!("explain {user} {}", top_row["item"].as_str().unwrap());
        let explanation = shop.run_json(&command_line);
        let sum: f64 = explanation["parts"].as_object().unwrap().values().map(|part| part.as_f64().unwrap()).sum();
        assert_eq!(explanation["score"], top_row["score"]);
        assert!((sum - top_row["score"].as_f64().unwrap()).abs() < 1e-4);
        assert!(!(explanation.to_string() + &shop.run_ok(&command_line)).contains("user-"));

        let mut kinds = BTreeSet::new();
        for evidence in explanation["evidence"].as_array().unwrap() {
            kinds.insert(evidence["kind"].as_str().unwrap());
            assert!(
                evidence["kind"] == "words"
                    || SAMPLE_DATA.iter().any(|review| match evidence["text"].as_str() {
                        Some(quote) =>
                            review.item == top_row["item"] && review.text.starts_with(quote.trim_end_matches('…')),
                        None => review.item == evidence["item"] && review.user.as_deref() == Some(user),
                    })
            );
        }
        assert_eq!((kinds.contains("quote"), kinds.contains("past_item")), (true, user != "stranger"));
    }
}
