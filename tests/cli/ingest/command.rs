//! `ingest`: counts, version precedence, rejected rows, saved settings and retraining.

use std::fs;

use serde_json::json;

use crate::harness::{FAST_TRAINING_FLAGS, REVIEW_CSV_HEADER, SAMPLE_DATA, TestShop, get_ingest_counts};

#[test]
fn demo_prints_walkthrough_and_creates_no_store() {
    let shop = TestShop::new();
    let output = shop.run_ok("demo");
    assert!(
        ["invented", "Espresso", "a reviewer gave", "best-sellers"].iter().all(|word| output.contains(word)),
        "{output}"
    );
    assert!(!shop.store_path().exists());
    shop.run_ok("demo --save shop");
    shop.assert_fails("demo --save shop", 1, "exists");
    assert!(shop.run_json("ingest shop/monday.csv")["added"].as_u64() > Some(20));
}

#[test]
fn later_time_then_later_row_wins_and_resent_rows_change_nothing() {
    let shop = TestShop::new();
    let first = "ann,tea,3,2000,,first\nann,tea,4,2000,,second\nbob,tea,5,1000,,old\n";
    let second = "ann,tea,1,1000,,stale\nbob,tea,2,3000,,new\n";
    assert_eq!(get_ingest_counts(&shop.ingest_rows(first, "")), [2, 1, 0, 0, 0]);
    assert_eq!(get_ingest_counts(&shop.ingest_rows(second, "")), [0, 1, 1, 0, 0]);
    let vectors = shop.run_ok("export vectors --of users");
    assert!(vectors.contains("ann") && vectors.contains("bob"), "{vectors}");
    assert_eq!(get_ingest_counts(&shop.ingest_rows(&format!("{first}{second}"), "")), [0, 0, 5, 0, 0]);
    assert_eq!(get_ingest_counts(&shop.ingest_rows("", "")), [0; 5]);
    assert_eq!(shop.query_column("export reviews", "text"), ["second", "new"]);
    assert_eq!(shop.run_ok("export vectors --of users"), vectors);
}

#[test]
fn append_updates_only_affected_factors_and_is_queryable() {
    let shop = TestShop::with_sample_data();
    let (before, tea) =
        (shop.run_ok("export vectors --of users"), shop.query_items("similar --text green+tea").remove(0));
    let summary =
        shop.ingest_rows(&format!("newcomer,{tea},5,,,green tea\nnewcomer,new-tea,5,,,jasmine tea leaves\n"), "");
    assert_eq!(
        [&summary["users_resolved"], &summary["items_resolved"], &summary["retrained"]],
        [&json!(1), &json!(2), &json!(false)]
    );
    let after = shop.run_ok("export vectors --of users");
    assert_eq!(before.lines().skip(1).count(), SAMPLE_DATA.users);
    assert!(before.lines().skip(1).eq(after.lines().skip(1).take(SAMPLE_DATA.users)));
    assert_eq!(shop.query_column("recommend newcomer", "basis"), ["personal"; 5]);
    for query in ["recommend newcomer", "similar --item new-tea"] {
        let items = shop.query_items(query);
        assert!(items.len() == 5 && items.iter().all(|item| item.starts_with("tea")), "{query}: {items:?}");
    }
}

#[test]
fn ingest_retrains_after_growth_over_one_third() {
    let shop = TestShop::new();
    let ingest = |review_count: usize, flags: &str| {
        shop.write_reviews("part.jsonl", SAMPLE_DATA.iter().take(review_count));
        let output = shop.run_command(&format!("ingest part.jsonl --format json {FAST_TRAINING_FLAGS} {flags}"));
        (output.stdout.contains(r#""retrained":true"#), output.stderr.contains("retraining"))
    };
    assert_eq!(ingest(0, ""), (true, false));
    assert_eq!(ingest(90, "--retrain never"), (true, false));
    assert_eq!(ingest(120, ""), (false, false));
    assert_eq!(ingest(121, "--retrain never"), (false, false));
    let status = shop.run_json("status");
    assert_eq!((&status["reviews_since_training"], &status["retrain_advised"]), (&json!(31), &json!(true)));
    assert_eq!(ingest(122, ""), (true, true));
    assert_eq!(shop.run_json("status")["retrain_advised"], false);
}

#[test]
fn settings_are_saved_by_first_ingest_and_changed_only_by_train() {
    let shop = TestShop::with_sample_data();
    shop.assert_fails("ingest all.jsonl --dims 8", 2, "--dims 16; change that with `parvecmf train`");
    shop.run_ok("ingest all.jsonl --dims 16 --window 5");
    assert_eq!(shop.run_json("train --lambda-user 9")["settings"]["lambda_user"], 9.0);
    let settings = &shop.run_json("train --dims auto --model paper")["settings"];
    assert_eq!(
        [&settings["lambda_user"], &settings["dims"], &settings["epochs"]],
        [&json!(9.0), &json!(64), &json!(8)]
    );
    assert_eq!(shop.run_json("train --lambda-user auto")["settings"]["lambda_user"], 0.5);
    for (invalid_flags, expected_flag) in [
        ("--dims 0", "--dims"),
        ("--dims 8,16", "--dims"),
        ("--lambda-item NaN", "--lambda-item"),
        ("--confidence-rated 1 --confidence-unrated 2", "--confidence-"),
    ] {
        shop.assert_fails(&format!("train {invalid_flags}"), 2, expected_flag);
    }
}

#[test]
fn invalid_rows_are_reported_and_invalid_file_changes_nothing() {
    let shop = TestShop::new();
    let valid_rows: String = (0..20).map(|user| format!("u{user},tea,4,,,fine\n")).collect();
    shop.write_file("dump.csv", format!("{REVIEW_CSV_HEADER}{valid_rows}ann,tea,lots,,,odd words\n"));
    shop.write_file("open.csv", format!("{REVIEW_CSV_HEADER}new,tea,4,,,\"never closed\n"));
    shop.assert_fails("ingest dump.csv --strict", 1, "line 22");
    assert!(!shop.store_path().exists());

    let output = shop.run_command("ingest dump.csv --rejects bad.csv --format json");
    assert_eq!(get_ingest_counts(&serde_json::from_str(&output.stdout).unwrap()), [20, 0, 0, 1, 0]);
    assert!(output.stderr.contains("dump.csv, line 22"), "{}", output.stderr);
    assert!(fs::read_to_string(shop.join_path("bad.csv")).unwrap().contains("ann,tea,lots,,,odd words"));

    shop.write_file("more.csv", format!("{REVIEW_CSV_HEADER}more,tea,4,,,fine\n"));
    shop.assert_fails("ingest more.csv open.csv", 1, "open.csv");
    shop.assert_fails("ingest more.csv missing.csv", 1, "missing.csv");
    shop.assert_fails("ingest more.csv --rejects more.csv", 2, "not overwritten");
    for protected_path in ["reviews.db-wal", "writer.lock", "model-1/db", "model-2/new", "serving.head.new"] {
        shop.assert_fails(
            &format!("ingest more.csv --rejects parvecmf-db/../parvecmf-db/{protected_path}"),
            2,
            "not overwritten",
        );
    }
    for protected_path in ["../parvecmf-db/reviews.db", "../more.csv", "deeper/../../more.csv"] {
        shop.assert_fails(&format!("ingest more.csv --rejects absent/{protected_path}"), 2, "not overwritten");
    }
    assert!(!shop.join_path("absent").exists());
    assert_eq!(shop.run_json("status")["reviews"], 20);
    assert!(shop.run_command("--quiet ingest dump.csv --rejects new/directory/bad.csv").stderr.contains("line 22"));
    assert!(shop.join_path("new/directory/bad.csv").exists());
}

#[test]
fn input_error_names_flag_that_fixes_it() {
    for (content, flags) in [
        (&b"wer,was,rating\na,b,5\n"[..], "--column user=NAME --column item=NAME"),
        (b"user,item,rating,score\na,b,5,4\n", "--column rating=rating"),
        (b"user,item,rating\na,caf\xe9,5\n", "--encoding windows-1252"),
        (b"product/productId: b\nreview/userId: Jos\xc3\xa9\nreview/score: 5\n", "--encoding utf-8"),
        (b"u\0s\0e\0r\0", "--encoding utf-16le"),
        (b"user,item,rating,time\na,b,5,01/02/2024\n", "--date-order dmy"),
        (b"user,item,rating,time\na,b,5,13/02/2024\na,c,5,02/13/2024\n", "--date-order"),
        (b"user,item,rating\na,b,9\n", "--scale MIN-MAX"),
    ] {
        let shop = TestShop::new();
        shop.write_file("dump.csv", content);
        shop.assert_fails("ingest dump.csv", 1, flags);
    }
}

#[test]
fn dry_run_matches_ingest_counts_and_writes_nothing() {
    let shop = TestShop::new();
    shop.write_file(
        "dump.csv",
        format!("{REVIEW_CSV_HEADER}ann,tea,3,1000,,first\nann,tea,4,2000,,second\nbob,tea,5,1000,,old\n"),
    );
    let preview = shop.run_ok("ingest dump.csv --dry-run");
    assert!(preview.contains("rating") && preview.contains("second") && !shop.store_path().exists(), "{preview}");

    shop.ingest_rows("bob,tea,5,1000,,old\n", "");
    let files = shop.read_store_files();
    assert_eq!(get_ingest_counts(&shop.run_json("ingest dump.csv --dry-run")), [1, 1, 1, 0, 0]);
    assert!(shop.read_store_files() == files);
    assert_eq!(get_ingest_counts(&shop.run_json("ingest dump.csv")), [1, 1, 1, 0, 0]);
}

#[test]
fn layout_is_saved_until_its_ingest_is_undone() {
    let shop = TestShop::new();
    shop.write_file("monday.csv", b"kunde;ware;note;date;text\nann;tea;4,5;25/03/2021;cr\xe8me\n");
    shop.write_file("tuesday.csv", "kunde;ware;note;date;text\nbob;tea;3;01/04/2021;naïve\n");
    shop.run_ok(
        "ingest monday.csv --column user=kunde --column item=ware --column rating=note --encoding windows-1252",
    );
    shop.run_ok("ingest tuesday.csv");
    let expected =
        json!({"user": "bob", "item": "tea", "rating": 3.0, "time": 1_617_235_200, "summary": "", "text": "naïve"});
    assert_eq!(shop.run_json_rows("export reviews")[1], expected);
    shop.run_ok("undo --yes");
    shop.run_ok("undo --yes");
    shop.assert_fails("ingest tuesday.csv", 1, "--column user=NAME");
}

#[test]
fn rating_scale_is_saved_and_applies_to_predictions() {
    let shop = TestShop::new();
    shop.write_reviews(
        "ten.jsonl",
        SAMPLE_DATA.iter().map(|review| parvecmf::Review { rating: 2.0 * review.rating, ..review }),
    );
    shop.assert_fails("ingest ten.jsonl", 1, "--scale");
    shop.run_ok(&format!("ingest ten.jsonl --scale 1-10 {FAST_TRAINING_FLAGS}"));
    assert_eq!(get_ingest_counts(&shop.ingest_rows("ann,tea,9.5,,,\n", "")), [1, 0, 0, 0, 0]);
    shop.assert_fails("ingest ten.jsonl --scale 0-100", 2, "1-10");
    assert!((6.0..=10.0).contains(&shop.run_json("predict ann tea")["stars"].as_f64().unwrap()));
    assert_eq!(shop.run_json("evaluate --models popularity")["threshold"], 8.0);
}

#[test]
fn guest_reviews_count_toward_popularity_and_are_not_merged() {
    let shop = TestShop::new();
    let rows = ",tea,5,1000,,\n,tea,5,1000,,\n,tea,4,1000,,nice\nann,jam,5,1000,,\n";
    assert_eq!(get_ingest_counts(&shop.ingest_rows(rows, "")), [4, 0, 0, 0, 0]);
    shop.write_file("again.csv", format!("{REVIEW_CSV_HEADER}{rows}"));
    assert_eq!(get_ingest_counts(&shop.run_json("ingest again.csv again.csv")), [0, 0, 8, 0, 0]);
    assert_eq!(shop.run_json("status")["users"], 1);
    assert_eq!(shop.query_items("recommend nobody"), ["tea", "jam"]);
}

#[test]
fn exported_reviews_round_trip() {
    let shop = TestShop::new();
    shop.write_file(
        "dump.csv",
        "user,item,rating,helpful_votes,text\n007,1E5,4.3,7,\"=1+1, \"\"naïve\"\"\n<b>\"\n,NA,0.5,,\n",
    );
    shop.run_ok("ingest dump.csv");
    let exported = shop.run_ok("export reviews --helpful --format json");
    assert!(exported.starts_with(
        r#"{"user":"007","item":"1E5","rating":4.3,"time":null,"summary":"","text":"=1+1, \"naïve\"\n<b>","helpful":7}"#
    ));
    shop.write_file("export.jsonl", &exported);
    shop.run_ok("--db copy ingest export.jsonl");
    assert_eq!(shop.run_ok("--db copy export reviews --helpful --format json"), exported);

    shop.ingest_rows("+44 7700 900123,=tea,5,1000,- fine,@all (really)\n", "");
    shop.write_file("export.csv", shop.run_ok("export reviews --format csv"));
    assert_eq!(get_ingest_counts(&shop.run_json("ingest export.csv")), [0, 0, 3, 0, 0]);
}
