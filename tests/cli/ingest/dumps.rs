//! The current reviews after dumps that have missing fields, are resent, or are full exports.

use crate::harness::{REVIEW_CSV_HEADER, TestShop, get_ingest_counts};

const SECONDS_PER_DAY: u64 = 86_400;

fn get_unix_time() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

#[test]
fn field_missing_from_dump_keeps_stored_value() {
    let shop = TestShop::new();
    let rows =
        "ann,tea,5,1000,Fine,green and fresh\nbob,tea,2,2000,Meh,dusty and old\n,jam,4,3000,,plums from a guest\n";
    shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{rows}"), "");
    let before = shop.export_review_rows();
    for incomplete_dump in [
        format!("user,item,rating,time,titre,avis\n{rows}"),
        format!("{REVIEW_CSV_HEADER}{}", rows.replace("000,", " days ago,")),
        format!("{REVIEW_CSV_HEADER}ann,tea,5,1000,,\nbob,tea,2,2000,,\n,jam,4,3000,,\n"),
    ] {
        shop.write_file("dump.csv", incomplete_dump);
        let output = shop.run_command("ingest dump.csv --quiet --format json");
        assert!(
            output.stdout.contains(r#""duplicates":3"#) && output.stderr.contains("stored values are kept"),
            "{}",
            output.stderr
        );
        assert_eq!(shop.export_review_rows(), before);
        shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{rows}cy,tea,1,9,,a row that makes this another dump\n"), "");
        shop.run_ok("undo");
    }
    assert_eq!(shop.ingest_csv("user,item,rating\nann,tea,3\n", ""), [0, 1, 0, 0, 0]);
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}bob,tea,2,2000,Meh,\n"), ""), [0, 1, 0, 0, 0]);
    assert_eq!(shop.export_review_rows()[1..], ["ann,tea,3,1000,Fine,green and fresh", "bob,tea,2,2000,Meh,"]);

    shop.write_file("dump.csv", format!("{REVIEW_CSV_HEADER}cy,tea,5,soon,,\n"));
    shop.assert_fails("ingest dump.csv --strict", 1, "line 2");
}

#[test]
fn omitted_key_or_null_keeps_stored_value() {
    let shop = TestShop::new();
    shop.ingest_csv(
        &format!("{REVIEW_CSV_HEADER}ann,tea,5,1000,Fine,fresh\n,jam,4,3000,,plums\nbob,tea,2,2000,,dusty\n"),
        "",
    );
    let before = shop.export_review_rows();
    let json = r#"{"user":"ann","item":"tea","rating":5,"time":1000}
        {"user":null,"item":"jam","rating":4,"time":3000}
        {"user":"bob","item":"tea","rating":2,"time":2000,"summary":"","text":"dusty"}"#;
    let null_dump =
        format!("{REVIEW_CSV_HEADER}ann,tea,5,1000,NULL,NULL\n,jam,4,3000,NULL,NULL\nbob,tea,2,2000,NULL,NULL\n");
    for (dump, flags) in [
        (json, ""),
        (json, "--replace"),
        (&null_dump, ""),
        (&format!("{REVIEW_CSV_HEADER}ann,tea,5,1000,\\N,null\n"), ""),
    ] {
        shop.ingest_csv(dump, flags);
        assert_eq!(shop.export_review_rows(), before, "{dump}");
    }
    shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}bob,tea,3,2000,NULL,NULL\n"), "");
    assert_eq!(shop.export_review_rows()[2], "bob,tea,3,2000,,dusty");
}

#[test]
fn complete_dump_fills_previously_missing_field() {
    let shop = TestShop::new();
    let rows = "ann,tea,5,1000,,green and fresh\n,jam,4,3000,,plums from a guest\n";
    shop.ingest_csv(&format!("user,item,rating,time,summary,avis\n{rows}"), "");
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{rows}"), ""), [0, 2, 0, 0, 0]);
    assert_eq!(shop.export_review_rows().join("\n"), rows.trim_end());
}

#[test]
fn guest_review_matches_in_consecutive_dumps_without_times() {
    let (shop, text) = (TestShop::new(), "a long text that no two people would write independently");
    shop.ingest_csv(&format!("user,item,rating,time,text\n,tea,5,5000,{text}\nann,jam,4,5000,\n"), "");
    shop.ingest_csv("user,item,rating,text\nbob,jam,4,plums\n", "");
    assert_eq!(shop.ingest_csv(&format!("user,item,rating,text\n,tea,5,{text}\ncy,jam,4,\n"), ""), [1, 0, 1, 0, 0]);
}

#[test]
fn revert_is_applied_but_resent_dump_is_not() {
    for time in ["", "1000"] {
        let shop = TestShop::new();
        let format_dump =
            |rating, other_user| format!("{REVIEW_CSV_HEADER}ann,tea,{rating},{time},,\n{other_user},jam,3,,,\n");
        let read_rating = || {
            shop.run_json_rows("export reviews").into_iter().find(|row| row["user"] == "ann").unwrap()["rating"].clone()
        };
        for (rating, other_user) in [(5, "bob"), (1, "cy"), (5, "dan")] {
            shop.ingest_csv(&format_dump(rating, other_user), "");
            assert_eq!(read_rating(), f64::from(rating));
        }
        shop.write_file("renamed.csv", format_dump(1, "cy").replace('\n', "\r\n"));
        assert!(shop.run_command("ingest renamed.csv --quiet").stderr.contains("already been ingested"));
        assert_eq!(read_rating(), 5.0);
    }
}

#[test]
fn resent_dump_without_digest_is_matched_by_its_versions() {
    let shop = TestShop::new();
    let format_guest_rows = |item: &str| String::from_iter((0..10).map(|index| format!(",{item}{index},3,,,\n")));
    shop.write_file("first.csv", format!("{REVIEW_CSV_HEADER}{}", format_guest_rows("tea")));
    shop.write_file("second.csv", format!("{REVIEW_CSV_HEADER}{}", format_guest_rows("jam")));
    shop.run_ok("ingest first.csv second.csv");
    // Leaves 1 record for both files, as a migration does.
    let database = rusqlite::Connection::open(shop.store_path().join("reviews.db")).unwrap();
    let statements = "DELETE FROM dumps WHERE id > 1; UPDATE dumps SET digest = NULL";
    database.execute_batch(statements).unwrap();
    for file in ["first.csv", "second.csv"] {
        assert_eq!(get_ingest_counts(&shop.run_json(&format!("ingest {file}"))), [0, 0, 10, 0, 0], "{file}");
    }
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER},tea0,3,,,\n"), ""), [1, 0, 0, 0, 0]);
}

#[test]
fn future_time_does_not_block_correction_or_later_reviews() {
    let shop = TestShop::new();
    let (future_time, yesterday) = (get_unix_time() + 200 * SECONDS_PER_DAY, get_unix_time() - SECONDS_PER_DAY);
    shop.ingest_csv(
        &format!("{REVIEW_CSV_HEADER}ann,tea,1,{future_time},,\nbob,tea,1,{future_time},,\ncy,jam,4,1000,,\n"),
        "",
    );
    assert_eq!(shop.run_json("status")["newest_review"], 1000);
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}ann,tea,5,{yesterday},,\n"), ""), [0, 1, 0, 0, 0]);

    shop.run_ok("forget bob");
    let rows = format!("{REVIEW_CSV_HEADER}bob,tea,1,{future_time},,\nbob,jam,5,{},,\n", get_unix_time() + 60);
    assert_eq!(shop.ingest_csv(&rows, ""), [1, 0, 0, 0, 1]);
}

#[test]
fn corrected_future_time_updates_guest_review() {
    for other_rows in ["far too bitter\n", "\nann,tea,4,1000,,\n"] {
        let (shop, yesterday) = (TestShop::new(), get_unix_time() - SECONDS_PER_DAY);
        shop.ingest_csv(
            &format!("{REVIEW_CSV_HEADER},tea,1,{},,{other_rows}", get_unix_time() + 200 * SECONDS_PER_DAY),
            "",
        );
        assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER},tea,1,{yesterday},,{other_rows}"), "")[..2], [0, 1]);
        assert_eq!(shop.run_json("status")["newest_review"], yesterday);
    }
}

#[test]
fn replace_withdraws_omitted_reviews_and_confirms_large_removal() {
    let shop = TestShop::new();
    let rows: Vec<String> = (0..9).map(|user| format!("u{user},item{},4,2000,,\n", user / 3)).collect();
    shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{},tea,5,,,\n,tea,5,,,\n", rows.concat()), "");
    let before = shop.export_review_rows();

    // The row of u2 is rejected, which is not a deletion. The row of u3 reverts to an older version.
    shop.write_file(
        "all.csv",
        format!("{REVIEW_CSV_HEADER}u2,item0,?,2000,,\nu3,item1,1,1000,,\n{},tea,5,,,\n", rows[4..].concat()),
    );
    assert_eq!(shop.run_json("ingest all.csv --replace --dry-run")["removed"], 3);
    let summary = shop.run_json("ingest all.csv --replace");
    assert!(get_ingest_counts(&summary) == [0, 1, 6, 1, 0] && summary["removed"] == 3, "{summary}");
    assert_eq!(shop.run_json("status")["users"], 7);
    let mut listed_users = shop.query_column("recommend --all", "user");
    listed_users.dedup();
    assert_eq!(listed_users, ["u2", "u3", "u4", "u5", "u6", "u7", "u8"]);
    shop.run_ok("undo");
    assert_eq!(shop.export_review_rows(), before);

    shop.write_file("truncated.csv", format!("{REVIEW_CSV_HEADER}{}", rows[..3].concat()));
    shop.assert_fails("ingest truncated.csv --replace", 1, "--yes");
    assert_eq!(shop.run_json("ingest truncated.csv --replace --yes")["removed"], 8);
    assert_eq!(shop.query_items("recommend nobody"), ["item0"]);
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{}", rows.concat()), "--replace"), [6, 0, 3, 0, 0]);
    shop.run_ok("check");
}

#[test]
fn replace_keeps_reviews_that_rejected_row_may_match() {
    let other_rows: String = (0..6).map(|index| format!("x{index},u{index},jam,4,\n")).collect();
    for (valid_row, invalid_row) in [
        (",,tea,5,lovely", ",,tea,five,lovely"),
        ("g1,,tea,5,", "g1,,tea,five,"),
        (",Anonymous,tea,5,lovely", ",Anonymous,tea,five,edited"),
        (",ann,tea,5,", ",ann,,5,"),
        (",ann,tea,5,", ",an,tea,5,shifted,cells"),
    ] {
        let (shop, header) = (TestShop::new(), "id,user,item,rating,text\n");
        shop.ingest_csv(&format!("{header}{valid_row}\n,gone,rye,1,\n{other_rows}"), "--guest Anonymous");
        shop.ingest_csv(&format!("{header}{invalid_row}\n{other_rows}"), "--replace");
        assert!(shop.export_review_rows().len() == 7 && shop.export_review_rows()[0].contains("tea"), "{invalid_row}");
    }

    let shop = TestShop::new();
    let format_row =
        |index| format!(r#"{{"user":"u{index}","item":"i{index}","rating":5,"title":"a 9 inch pan {index}"}}"#) + "\n";
    let rows: String = (0..6).map(format_row).collect();
    for command in ["ingest", "catalog"] {
        shop.write_file("all.jsonl", &rows);
        shop.run_ok(&format!("{command} all.jsonl"));
        shop.write_file("all.jsonl", rows.replace("9 inch pan 3", "9\" pan"));
        shop.assert_fails(&format!("{command} all.jsonl --replace --yes"), 1, "line 4: the row cannot be parsed");
        shop.write_file("all.jsonl", format!("{rows}{{broken\n"));
        assert_eq!(shop.run_json(&format!("{command} all.jsonl --replace"))["removed"], 0);
    }
}

#[test]
fn updates_do_not_advance_last_added_at() {
    let shop = TestShop::new();
    shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}ann,tea,5,1000,,\nbob,tea,5,2000,,\n"), "");
    let database = rusqlite::Connection::open(shop.store_path().join("reviews.db")).unwrap();
    database.execute("UPDATE loads SET time = 86400", []).unwrap();
    shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}bob,tea,4,1500,,\nann,tea,3,1000,,\n"), "");
    let status = shop.run_json("status");
    assert!(status["newest_review"] == 2000 && status["last_added_at"] == 86_400, "{status}");
}
