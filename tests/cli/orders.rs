//! Orders and other events: their storage, and their effect on recommendations.

use std::fmt::Write;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::{Value, json};

use crate::harness::{FAST_TRAINING_FLAGS, TestShop, get_ingest_counts};

const START_TIME: usize = 1_600_000_000;

impl TestShop {
    fn ingest_orders(&self, rows: &str, flags: &str) -> Value {
        self.write_file("orders.csv", format!("user,item,event,time,quantity,order\n{rows}"));
        self.run_json(&format!("ingest orders.csv {flags}"))
    }

    /// Every basket has a bag, the user's staple and a random item. One in four also has one of 3 spaghettis with
    /// sauce, or tea with honey. Each order comes with one random view and one cart event.
    fn with_grocery_orders() -> Self {
        let (shop, mut rng, mut rows) = (Self::new(), Xoshiro256PlusPlus::seed_from_u64(1), String::new());
        for order in 0..1500 {
            let (user, time) = (rng.random_range(0..300), START_TIME + order * 7001);
            let paired_items = if user % 2 == 0 {
                [format!("spaghetti{}", order % 3), "sauce".into()]
            } else {
                ["tea".into(), "honey".into()]
            };
            let other_items = [
                format!("staple{}", user % 30),
                format!("{}{}", ["pan", "cup"][user % 2], rng.random_range(0..40)),
                "bag".into(),
            ];
            for item in paired_items.iter().filter(|_| order % 4 == 0).chain(&other_items) {
                writeln!(rows, "u{user},{item},purchase,{time},1,o{order}").unwrap();
            }
            writeln!(
                rows,
                "u{user},{}{},view,{time},,",
                ["pan", "cup"][rng.random_range(0..2)],
                rng.random_range(0..40)
            )
            .unwrap();
            writeln!(rows, "u{user},{}{},cart,{time},,", ["pan", "cup"][user % 2], rng.random_range(0..40)).unwrap();
        }
        shop.ingest_orders(&rows, FAST_TRAINING_FLAGS);
        shop
    }
}

#[test]
fn repeat_purchases_are_stored_and_overlapping_dumps_are_deduplicated() {
    let shop = TestShop::new();
    let (monday, tuesday) =
        ("ann,milk,purchase,100000001,1,\nann,milk,purchase,100000001,1,\n", "ann,milk,purchase,100090001,2,o2\n");
    assert_eq!(get_ingest_counts(&shop.ingest_orders(monday, "")), [2, 0, 0, 0, 0]);
    assert_eq!(get_ingest_counts(&shop.ingest_orders(&format!("{monday}{tuesday}"), "--dry-run")), [1, 0, 2, 0, 0]);
    assert_eq!(get_ingest_counts(&shop.ingest_orders(&format!("{monday}{tuesday}"), "")), [1, 0, 2, 0, 0]);
    assert_eq!(
        get_ingest_counts(&shop.ingest_orders(&tuesday.replace("ann", ""), "")),
        [0, 0, 1, 0, 0],
        "same order with no user id"
    );

    let export = shop.run_ok("export events --format csv");
    assert_eq!(export, format!("user,item,event,time,quantity,order\n{monday}{tuesday}"));
    let status = shop.run_json("status");
    assert_eq!(["events", "reviews", "users", "newest_event"].map(|name| &status[name]), [3, 0, 1, 100_090_001]);
}

#[test]
fn rows_without_time_or_order_are_deduplicated_only_in_overlapping_dumps() {
    let (shop, rows) = (TestShop::new(), Vec::from_iter((0..60).map(|row| format!("u{},i{row},,,,\n", row % 7))));
    shop.ingest_orders(&rows[..40].concat(), "");
    assert_eq!(get_ingest_counts(&shop.ingest_orders(&rows[25..50].concat(), "")), [10, 0, 15, 0, 0]);
    assert_eq!(get_ingest_counts(&shop.ingest_orders(&rows.concat(), "")), [10, 0, 50, 0, 0]);
    assert_eq!(
        get_ingest_counts(&shop.ingest_orders(&format!("{}u1,new,,,,\n{}", rows[3], rows[9]), "")),
        [3, 0, 0, 0, 0]
    );
}

#[test]
fn refund_in_later_export_cancels_only_its_order() {
    let shop = TestShop::new();
    let ingest_export = |status: &str| {
        let rows = format!("1,ann,tea,2024-03-01 10:01,1,paid\n2,ann,jam,2024-03-05 10:01,1,{status}\n2,,tea,,1,\n");
        shop.write_file("orders.csv", format!("order,user,item,time,quantity,financial_status\n{rows}"));
        get_ingest_counts(&shop.run_json("ingest orders.csv"))
    };
    assert_eq!((ingest_export("paid"), shop.query_items("recommend ann --again").len()), ([3, 0, 0, 0, 0], 2));
    assert_eq!(
        (ingest_export("refunded"), shop.query_items("recommend ann --again")),
        ([0, 2, 1, 0, 0], vec!["tea".into()])
    );
    assert_eq!(ingest_export("refunded"), [0, 0, 3, 0, 0]);
}

#[test]
fn partial_refund_does_not_duplicate_purchase() {
    let shop = TestShop::new();
    let ingest_export = |quantity: u8| {
        let rows = format!("1,ann,tea,2024-03-01 10:01,{quantity}\n1,ann,jam,2024-03-01 10:01,1\n");
        shop.write_file("orders.csv", format!("order,user,item,time,Quantity (- Refund)\n{rows}"));
        (get_ingest_counts(&shop.run_json("ingest orders.csv")), shop.query_items("recommend ann --again").len())
    };
    assert_eq!(
        [ingest_export(3), ingest_export(2), ingest_export(0)],
        [([2, 0, 0, 0, 0], 2), ([0, 1, 1, 0, 0], 2), ([0, 1, 1, 0, 0], 1)]
    );
}

#[test]
fn guest_orders_form_baskets_but_not_users() {
    let shop = TestShop::new();
    let format_orders = |user: &str| {
        String::from_iter((0..20).map(|order| {
            let (time, [first, second]) = (START_TIME + 9001 * order, [["tea", "honey"], ["gin", "lime"]][order % 2]);
            format!("{user},{first},purchase,{time},1,o{order}\n{user},{second},purchase,{time},1,o{order}\n")
        }))
    };
    shop.write_file("orders.csv", format!("user,item,event,time,quantity,order\n{}", format_orders("Guest")));
    shop.assert_fails("ingest orders.csv", 1, "--guest \"Guest\"");
    shop.ingest_orders(&format!("{}ann,jam,purchase,{START_TIME},1,\n", format_orders("walk-in")), "");
    assert_eq!(shop.run_json("status")["users"], 2);
    assert_eq!(get_ingest_counts(&shop.ingest_orders(&format_orders("walk-in"), "--guest walk-in")), [0, 0, 40, 0, 0]);

    assert_eq!(
        (shop.query_items("together tea"), shop.run_json("status")["users"].clone()),
        (vec!["honey".into()], json!(1))
    );
    assert_eq!(shop.query_column("recommend --all -n 1", "user"), ["ann"]);
    assert_eq!(shop.run_json_rows("similar --user ann"), [json!(null); 0]);
    assert_eq!(shop.query_column("export events", "user").iter().filter(|user| user.is_empty()).count(), 40);
    assert_eq!(shop.run_json("forget walk-in")["events"], 40);
    shop.run_ok("check");
}

#[test]
fn replace_removes_only_rows_of_same_kind() {
    let shop = TestShop::with_sample_data();
    let (reviews, [first, second, view]) =
        (shop.run_json("status")["reviews"].clone(), ["purchase", "purchase", "view"]);
    let rows = [
        format!("ann,a,{first},{START_TIME},1,1\n"),
        format!("ann,b,{second},{START_TIME},1,1\n"),
        format!("ann,c,{view},{START_TIME},,\n"),
    ];
    shop.ingest_orders(&rows.concat(), "");
    shop.write_file("orders.csv", format!("user,item,event,time,quantity,order\n{}", rows[0]));
    shop.assert_fails("ingest orders.csv --replace", 1, "1 of the 2 events");
    assert_eq!(shop.run_json("ingest orders.csv --replace --yes")["removed"], 1);
    assert_eq!(shop.run_json("ingest all.jsonl --replace")["removed"], 0);
    assert_eq!(
        (shop.query_items("export events"), &shop.run_json("status")["reviews"]),
        (vec!["a".into(), "c".into()], &reviews)
    );
    assert_eq!(shop.run_json("undo")["restored"], 1);
    assert_eq!(shop.query_items("export events"), ["a", "b", "c"]);
}

#[test]
fn forget_erases_buyer_and_blocks_reingest() {
    let shop = TestShop::with_sample_data();
    let order = format!("zelda@example.com,tea,purchase,{START_TIME},1,order-4711\n");
    shop.ingest_orders(&order, "");
    assert_eq!(
        shop.run_json("forget zelda@example.com"),
        json!({"users": 1, "reviews": 0, "not_found": 0, "events": 1})
    );
    for erased_text in ["zelda", "order-4711"] {
        assert!(
            shop.read_store_files().values().all(|bytes| memchr::memmem::find(bytes, erased_text.as_bytes()).is_none()),
            "{erased_text}"
        );
    }
    assert_eq!(
        get_ingest_counts(&shop.ingest_orders(&format!("{order}{}", order.replace("zelda@example.com", "")), "")),
        [0, 0, 0, 0, 2]
    );
}

#[test]
fn lists_reflect_repeat_purchases_and_basket_cooccurrence() {
    let shop = TestShop::with_grocery_orders();
    let repeat_items = shop.query_items("recommend u4 --again -n 99");
    assert!(repeat_items[..2].contains(&"staple4".into()) && repeat_items.len() < 30, "{repeat_items:?}");
    assert!(shop.query_items("recommend u4 --include-seen -n 2").contains(&"staple4".into()));
    assert!(shop.query_items("recommend u4 -n 99").iter().all(|item| !repeat_items.contains(item)));
    assert_eq!(shop.query_items("recommend nobody --again"), [""; 0]);

    for command_line in ["together spaghetti1", "recommend --liked spaghetti1", "together spaghetti1 bag unheard-of"] {
        let list = shop.query_items(command_line);
        assert!(
            list[0] == "sauce" && !list.iter().any(|item| item.starts_with("spaghetti")),
            "{command_line}: {list:?}"
        );
    }
    assert_eq!(shop.query_items("together tea -n 1"), ["honey"]);
    shop.assert_fails("together unheard-of", 1, "is not in the model");

    let weights = &shop.run_json("train")["event_weights"];
    assert!(weights["view"].as_f64() < Some(0.2) && weights["cart"].as_f64() > Some(0.6), "{weights}");
    let results =
        shop.run_json("evaluate --protocol last --include-seen --models blend,most-bought,popularity")["results"]
            .clone();
    let [blend, most_bought, popularity] = [0, 1, 2].map(|row| results[row]["ndcg@10"].as_f64().unwrap());
    assert!(blend >= most_bought && most_bought > popularity, "{blend} {most_bought} {popularity}");
}

#[test]
fn events_do_not_affect_predicted_ratings() {
    let shop = TestShop::with_grocery_orders();
    assert!(
        shop.run_json_rows("recommend u4")
            .iter()
            .chain(&shop.run_json_rows("predict u4 tea"))
            .all(|row| row["stars"].is_null())
    );
    let item = &shop.query_items("recommend u4")[0];
    let explanation = shop.run_ok(&format!("explain u4 {item}"));
    assert!(
        explanation.contains("you bought") && !explanation.contains("gave") && !explanation.contains("stars"),
        "{explanation}"
    );

    assert_eq!(shop.ingest_rows("u4,sauce,2,,,too sweet\nu6,sauce,2,,,thin\n", "")["retrained"], true);
    let expected = json!({"user": "u8", "item": "bag", "stars": 2.0, "basis": "fallback"});
    assert_eq!(shop.run_json("predict u8 bag"), expected);
    shop.run_ok("train");
    assert_eq!(shop.run_json("predict u8 bag"), expected);
}

#[test]
fn together_falls_back_to_next_items_with_warning() {
    let shop = TestShop::new();
    let rows = (0..9).flat_map(|user| {
        (0..3).map(move |part| format!("u{user},part{part},5,{},,\n", START_TIME + (user + part) * 90_000))
    });
    shop.ingest_rows(&String::from_iter(rows), "");
    assert_eq!(shop.query_items("together part1"), ["part2"]);
    assert!(shop.run_command("together part1").stderr.contains("chose next"));
}
