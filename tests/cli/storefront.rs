//! Storefront queries: search, attribute filters, audiences and explanations.

use std::{collections::BTreeMap, fmt::Write};

use serde_json::Value;

use crate::harness::{SAMPLE_DATA, TestShop};

const CATALOG_CSV: &str = "item,title,category,brand,price,description
lamp,Paper Lantern,Home > Light,Lumo,4.50,
lamps,Paper Lanterns,Home > Light|Party,Lumo,12,
big-lamp,Large Red Paper Lantern Set,Home > Light|Party,Røde,20,
fruit,Dried Bananas,Food,,3,
bin,Bread Bin,Home,,30,
cha,茉莉花绿茶,Food > Tea,,8,
sky,No Man's Land,Games,,,
war,Trench Violence,Games,,,
cafe,Café Crème,Food,,0,A mild blend with chicory
";

impl TestShop {
    /// The sample data, with brands, prices and categories for its items, and a few items with only a catalogue entry.
    fn with_catalog() -> Self {
        let (shop, mut rows) = (Self::with_sample_data(), CATALOG_CSV.to_owned());
        let items = std::collections::BTreeSet::from_iter(SAMPLE_DATA.iter().map(|review| review.item));
        for (index, item) in items.iter().enumerate() {
            let (topic, extra_category) = (item.split('-').next().unwrap(), ["", "|Sale"][index % 2]);
            writeln!(rows, "{item},,{topic}{extra_category},brand{},{index},", index % 3).unwrap();
        }
        shop.write_file("catalogue.csv", rows);
        shop.run_ok("catalog catalogue.csv");
        shop
    }
}

#[test]
fn lexical_search_handles_stems_typos_and_catalog_updates() {
    let shop = TestShop::with_catalog();
    for (text, expected_first) in [
        ("paper+lantern", "lamp"),
        ("PAPER+LANTERNS", "lamps"),
        ("red+lantren", "big-lamp"),
        ("banana", "fruit"),
        ("cafe+creme", "cafe"),
        ("chicory", "cafe"),
        ("røde", "big-lamp"),
        ("绿茶", "cha"),
        ("茶", "cha"),
        ("茉莉华绿茶", "cha"),
        ("no+man's+land", "sky"),
        ("\"paper\"+(lantern*", "lamp"),
    ] {
        assert_eq!(
            shop.query_items(&format!("similar --text {text}")).first().map(String::as_str),
            Some(expected_first),
            "{text}"
        );
    }
    assert_eq!(shop.query_items("similar --text lantern -n 9").len(), 3);
    assert_eq!(shop.query_items("similar --text gluten+free+bread"), [""; 0]);
    shop.assert_fails("similar --text qqqq", 1, "no known word");

    shop.write_file("renamed.csv", "item,title\nfruit,Plantain Chips\n");
    shop.run_ok("catalog renamed.csv");
    assert_eq!(shop.query_items("similar --text plantain"), ["fruit"]);
    shop.assert_fails("similar --text bananas", 1, "no known word");
    shop.run_ok("undo");
    assert_eq!(shop.query_items("similar --text bananas"), ["fruit"]);
    shop.run_ok("check");
}

#[test]
fn topic_search_uses_review_text_and_excludes_negated_phrases() {
    let shop = TestShop::with_catalog();
    for text in ["dark+espresso", "dark+espreso"] {
        let list = shop.query_items(&format!("similar --text {text}"));
        assert!(list.len() == 5 && list.iter().all(|item| item.starts_with("coffee")), "{text}: {list:?}");
    }
    for command_line in
        ["similar --text no+espresso", "recommend --text not+espresso", "similar --text jasmine,+no+espresso"]
    {
        let list = shop.query_items(command_line);
        assert!(!list.is_empty() && !list.iter().any(|item| item.starts_with("coffee")), "{command_line}: {list:?}");
    }
    assert_eq!(shop.query_items("similar --text games+without+violence"), ["sky"]);
    assert_eq!(shop.query_items("similar --text lantern,+not+red -n 9").len(), 2);
}

#[test]
fn recommend_combines_user_history_with_text_and_liked() {
    let shop = TestShop::with_catalog();
    let rows = shop.run_json_rows("recommend user-7 --text lantern --liked lamp --liked unheard-of -n 3");
    assert!(rows[..2].iter().all(|row| row["user"] == "user-7" && row["item"].as_str().unwrap().contains("lamp")));
    assert!(rows.iter().all(|row| row["item"] != "lamp"));
    assert!(shop.run_command("recommend user-7 --liked unheard-of").stderr.contains("1 unknown item"));
    assert_eq!(shop.query_items("recommend user-7 --liked unheard-of"), shop.query_items("recommend user-7"));

    let reviewed_items = Vec::from_iter(
        SAMPLE_DATA.iter().filter(|review| review.user.as_deref() == Some("user-200")).map(|review| review.item),
    );
    let unreviewed_item = SAMPLE_DATA
        .iter()
        .map(|review| review.item)
        .find(|item| item.starts_with(&SAMPLE_DATA.tastes(200).1) && !reviewed_items.contains(item))
        .unwrap();
    let count_second_taste_items = |flags: &str| {
        let list = shop.query_items(&format!("recommend user-200 -n 30 {flags}"));
        assert!(list.iter().all(|item| !reviewed_items.contains(item)));
        list.iter().filter(|item| item.starts_with(&SAMPLE_DATA.tastes(200).1)).count()
    };
    assert!(count_second_taste_items(&format!("--liked {unreviewed_item}")) > count_second_taste_items(""));
    shop.assert_fails("recommend user-1 user-2 --liked lamp", 2, "one user");
}

#[test]
fn filters_are_exact() {
    let shop = TestShop::with_catalog();
    let list_sorted_items = |flags: &str| {
        let mut items = shop.query_items(&format!("recommend nobody -n 999 {flags}"));
        items.sort();
        items
    };
    assert_eq!(list_sorted_items("--category party"), ["big-lamp", "lamps"]);
    assert_eq!(list_sorted_items("--category Home+>+Light --category games --max-price 12"), ["lamp", "lamps"]);
    assert_eq!(list_sorted_items("--brand LUMO --brand røde --min-price 12"), ["big-lamp", "lamps"]);
    assert_eq!(list_sorted_items("--category food --max-price 0"), ["cafe"]);
    assert_eq!(shop.query_items("similar --text lantern --min-price 13"), ["big-lamp"]);
    assert!(shop.run_command("recommend nobody --brand lum").stderr.contains("--brand matches no item"));
    shop.assert_fails("recommend nobody --min-price 3 --max-price 2", 2, "min_price must not exceed max_price");
    shop.assert_fails("similar --user user-7 --brand lumo", 2, "list of users");

    let catalog_csv = std::fs::read_to_string(shop.join_path("catalogue.csv")).unwrap();
    let categories = BTreeMap::from_iter(
        catalog_csv.lines().map(|row| (row.split(',').next().unwrap(), row.split(',').nth(2).unwrap())),
    );
    for (cap, n) in [(1, 2), (1, 99), (3, 12)] {
        let mut counts = BTreeMap::<&str, usize>::new();
        let mut expected = shop.query_items("recommend user-7 -n 999");
        expected.retain(|item| {
            let item_categories = categories[item.as_str()].split('|');
            let is_under_cap =
                item_categories.clone().all(|category| counts.get(category).is_none_or(|&count| count < cap));
            item_categories.filter(|_| is_under_cap).for_each(|category| *counts.entry(category).or_default() += 1);
            is_under_cap
        });
        expected.truncate(n);
        assert_eq!(shop.query_items(&format!("recommend user-7 --per-category {cap} -n {n}")), expected);
    }
}

#[test]
fn audience_likes_similar_items_and_excludes_past_reviewers() {
    let shop = TestShop::with_sample_data();
    shop.write_file("new.csv", "item,description\nsencha,grassy green tea leaves to steep in a kettle\n");
    shop.run_ok("catalog new.csv");
    let reviewed_item = SAMPLE_DATA.iter().map(|review| review.item).find(|item| item.starts_with("tea")).unwrap();
    // 25% of users like tea. The bound is lower for the reviewed item: many of those users have already reviewed it,
    // and the most active other users review every topic.
    for (item, min_tea_user_count) in [("sencha", 18), (&reviewed_item, 13)] {
        let users = shop.query_column(&format!("audience {item} -n 20"), "user");
        let tea_user_count =
            users.iter().filter(|user| SAMPLE_DATA.tastes(user[5..].parse().unwrap()).0 == "tea").count();
        assert!(users.len() == 20 && tea_user_count >= min_tea_user_count, "{item}: {tea_user_count}");
        assert!(!SAMPLE_DATA.iter().any(|review| review.item == item && users.contains(&review.user.unwrap())));

        shop.write_file("opted-out.txt", &users[0]);
        assert_eq!(shop.query_column(&format!("audience {item} -n 19 --exclude opted-out.txt"), "user"), users[1..]);
    }
    shop.assert_fails("audience unheard-of", 1, "is not in the model");
}

#[test]
fn explanation_has_only_positive_evidence_and_no_contact_details() {
    let shop = TestShop::with_sample_data();
    let texts = [
        (5, "A fragrant jasmine tea from the mountains. Call 555 010 9999 now."),
        (5, "Fragrant jasmine at https://example.com"),
        (1, "Fragrant jasmine that tastes of soap."),
        (4, "So fragrant and full of jasmine leaves every morning. But the tin is dented."),
        (5, "Ask ann@example.com about this fragrant jasmine."),
    ];
    let rows = texts
        .iter()
        .enumerate()
        .map(|(index, (rating, text))| format!("user-{},pearl,{rating},,,{text}\n", index + 20));
    shop.ingest_rows(&String::from_iter(rows), "");
    let mut kinds = Vec::new();
    for user in 0..12 {
        let top_item = shop.query_items(&format!("recommend user-{user} -n 1")).remove(0);
        for item in ["pearl", &top_item] {
            let explanation = shop.run_json(&format!("explain user-{user} {item}"));
            let sum: f64 = explanation["parts"].as_object().unwrap().values().filter_map(Value::as_f64).sum();
            assert!((sum - explanation["score"].as_f64().unwrap()).abs() < 1e-3);
            for evidence in explanation["evidence"].as_array().unwrap() {
                assert!(evidence["rating"].as_f64().is_none_or(|rating| rating >= 4.0), "{evidence}");
                let evidence_text = ["summary", "text", "words"].map(|field| evidence[field].to_string()).concat();
                assert!(
                    ["example", "555", "soap", "dented"].iter().all(|word| !evidence_text.contains(word)),
                    "{evidence}"
                );
                kinds.push((item == "pearl", evidence["kind"].as_str().unwrap().to_owned()));
            }
        }
    }
    for kind in [(true, "quote"), (false, "past_item"), (false, "words"), (false, "quote")] {
        assert!(kinds.contains(&(kind.0, kind.1.into())), "{kind:?}");
    }
}

#[test]
fn first_few_events_do_not_cause_retraining() {
    let shop = TestShop::with_sample_data();
    let ingest_orders = |orders: std::ops::Range<u32>| {
        let rows = String::from_iter(orders.map(|order| format!("user-{order},tea,{order}\n")));
        shop.write_file("orders.csv", format!("user,item,order_id\n{rows}"));
        shop.run_command("ingest orders.csv")
    };
    let output = ingest_orders(0..3);
    assert!(output.exit_code == Some(0) && !output.stderr.contains("retraining"), "{}", output.stderr);
    assert_eq!(shop.run_json("status")["retrain_advised"], false);
    assert_eq!(shop.query_items("recommend user-1 --again"), ["tea"]);
    assert!(ingest_orders(3..40).stderr.contains("the events have grown"));
}

#[test]
fn text_vectors_of_users_and_items_share_a_space_in_every_format() {
    let shop = TestShop::with_sample_data();
    let export_vectors = |kind: &str| -> BTreeMap<String, Vec<f64>> {
        let rows = shop.run_json_rows(&format!("export vectors --of {kind}")).into_iter();
        rows.map(|row| (row["id"].as_str().unwrap().into(), serde_json::from_value(row["vector"].clone()).unwrap()))
            .collect()
    };
    let (user, items) = (&export_vectors("user-text")["user-0"], export_vectors("item-text"));
    let compute_cosine = |item: &String| user.iter().zip(&items[item]).map(|(left, right)| left * right).sum::<f64>();
    let nearest = items.keys().max_by(|left, right| compute_cosine(left).total_cmp(&compute_cosine(right))).unwrap();
    assert!(compute_cosine(nearest) > 0.3 && compute_cosine(nearest) < 1.001);

    let csv = shop.run_ok("export vectors --of item-text --format csv");
    assert!(csv.starts_with("id,v0,v1,") && csv.lines().count() == items.len() + 1);
    assert!(shop.run_ok("export vectors --of item-text").starts_with(&format!("{} 16\n", items.len())));
}
