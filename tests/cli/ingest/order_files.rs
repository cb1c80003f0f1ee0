//! Orders and other events, as shops and data sets export them.

use std::{fs, path::Path};

use crate::harness::{FAST_TRAINING_FLAGS, TestShop, get_ingest_counts};

/// Each layout, and the expected rows of `export events`.
const LAYOUTS: [(&str, &str); 5] = [
    (
        "shopify",
        "ann@example.com,JAM,purchase,1709287230,2,#1001 ann@example.com,RYE,purchase,1709287230,1,#1001
         bob@example.com,JAM,purchase,1709373630,1,#1002 bob@example.com,JAM,return,1709373630,,#1002
         bob@example.com,RYE,purchase,1709373630,1,#1002 bob@example.com,RYE,return,1709373630,,#1002
         ,RYE,purchase,1709460030,1,#1003
         cy@example.com,JAM,purchase,1709546430,1,#1004 cy@example.com,JAM,return,1709546430,,#1004",
    ),
    (
        "woocommerce-lines",
        "ann@example.com,JAM,purchase,1709287200,2,71
         ann@example.com,RYE,purchase,1709287200,,71 ann@example.com,RYE,return,1709287200,,71
         bob@example.com,JAM,purchase,1709373600,1,72 bob@example.com,JAM,return,1709373600,,72",
    ),
    (
        "woocommerce-tables",
        "3,15,purchase,1709287200,2,71 bob@example.com,15,purchase,1709373600,1,72
         ,16,purchase,1709460000,1,73 ,16,return,1709460000,,73",
    ),
    (
        "online-retail",
        "20111,10500A,purchase,1709287200,6,600001 ,10777,purchase,1709373600,1,600002
         20111,10500A,return,1710410400,2,C600003",
    ),
    (
        "retailrocket",
        "0,501,view,1709287200,, 0,501,cart,1709287260,, 0,501,purchase,1709287320,,40 9,502,view,1709287380,,",
    ),
];

fn read_fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/input/orders").join(name)).unwrap()
}

fn export_events(shop: &TestShop) -> Vec<String> {
    shop.run_ok("export events --format csv").lines().skip(1).map(str::to_owned).collect()
}

/// The other formats are the CSV re-exported by pandas, which uses floats for integer columns with missing values.
#[test]
fn each_layout_gives_same_events_in_every_format() {
    for (layout, expected) in LAYOUTS {
        let shop = TestShop::new();
        shop.write_file("orders", read_fixture(&format!("{layout}.csv")));
        let row_count =
            shop.run_json(&format!("ingest orders --strict {FAST_TRAINING_FLAGS}"))["read"].as_u64().unwrap();
        assert_eq!(export_events(&shop), Vec::from_iter(expected.split_whitespace()), "{layout}");
        for extension in ["tsv", "jsonl", "parquet", "xlsx"] {
            shop.write_file("orders", read_fixture(&format!("{layout}.{extension}")));
            assert_eq!(
                get_ingest_counts(&shop.run_json("ingest orders --strict")),
                [0, 0, row_count, 0, 0],
                "{layout}.{extension}"
            );
        }
    }
}

#[test]
fn later_refund_does_not_duplicate_purchase() {
    let (shop, today) = (TestShop::new(), String::from_utf8(read_fixture("woocommerce-lines.csv")).unwrap());
    shop.write_file("yesterday.csv", today.replace("bread,0", "bread,3"));
    shop.write_file("today.csv", today);
    shop.run_ok(&format!("ingest yesterday.csv {FAST_TRAINING_FLAGS}"));
    assert_eq!(get_ingest_counts(&shop.run_json("ingest today.csv")), [0, 1, 2, 0, 0]);
    assert_eq!(export_events(&shop).iter().filter(|event| event.contains("RYE,purchase")).count(), 1);
}

#[test]
fn reviews_with_unknown_rating_column_are_not_ingested_as_events() {
    for (columns, cells) in [
        ("points", "4"),
        ("order_id,points", "7,4"),
        ("quantity,text,points", "1,Good,4"),
        ("order_id,quantity,my_stars", "7,1,4"),
    ] {
        let (shop, rating) = (TestShop::new(), columns.rsplit(',').next().unwrap());
        shop.write_file("rows.csv", format!("user,item,{columns}\nann,tea,{cells}\n"));
        shop.assert_fails("ingest rows.csv", 1, "--column rating=NAME");
        assert_eq!(
            shop.run_json(&format!("ingest rows.csv --dry-run --column rating={rating}"))["samples"][0]["rating"],
            4.0
        );
        assert_eq!(shop.run_json("ingest rows.csv --dry-run --kind events")["event_samples"][0]["event"], "purchase");
    }
}

#[test]
fn saved_file_kind_applies_only_to_same_keys() {
    let shop = TestShop::new();
    shop.write_file("orders.json", r#"{"user":"ann","item":"tea","coupon":"x"}"#);
    shop.write_file("reviews.json", r#"{"user":"ann","item":"tea","points":1}"#);
    shop.run_ok(&format!("ingest orders.json --kind events {FAST_TRAINING_FLAGS}"));
    assert_eq!(shop.run_json("ingest orders.json")["duplicates"], 1);
    shop.assert_fails("ingest reviews.json", 1, "\"points\" may be a rating");
}

#[test]
fn headerless_table_requires_column_flags_before_kind() {
    let shop = TestShop::new();
    shop.write_file("ratings.dat", "4::31::5\n9::31::2\n");
    shop.assert_fails("ingest ratings.dat", 1, "--column user=NAME --column item=NAME --column rating=NAME");
    shop.assert_fails("ingest ratings.dat --column user=1 --column item=2", 1, "--kind events");
}

#[test]
fn auxiliary_table_in_review_directory_is_not_ingested_as_events() {
    let shop = TestShop::new();
    fs::create_dir(shop.join_path("set")).unwrap();
    shop.write_file("set/ratings.csv", "user,item,rating\nann,tea,5\n");
    shop.write_file("set/tags.csv", "user,item,tag\nann,tea,green\n");
    assert_eq!(shop.run_json("ingest set --dry-run")["read"], 1);
    shop.write_file("set/wishes.csv", "user,item\nann,jam\n");
    shop.assert_fails("ingest set", 1, "individually");
}
