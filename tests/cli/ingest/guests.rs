//! Reviews with no user id, or with a placeholder user id.

use crate::harness::{REVIEW_CSV_HEADER, TestShop};

#[test]
fn resent_dump_with_empty_user_column_is_rejected() {
    for (with_users, without_users) in [
        ("ann,tea,5,,,\nbob,tea,2,,,\ncy,jam,4,,,\n", ",tea,5,,,\n,tea,2,,,\n,jam,4,,,\n"),
        ("ann,tea,5,1000,,\nbob,tea,2,2000,,\n", ",rye,1,3000,,\n,tea,2,2000,,\n"),
        (
            "ann,tea,5,,,green and fresh\nbob,tea,2,,,dusty and old\n",
            ",tea,2,,,dusty and old\n,tea,5,,,green and fresh\n",
        ),
    ] {
        let shop = TestShop::new();
        shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{with_users}"), "");
        shop.write_file("dump.csv", format!("{REVIEW_CSV_HEADER}{without_users}"));
        shop.assert_fails("ingest dump.csv", 1, "no row of a dump has a user");
        assert_eq!(
            shop.ingest_csv(&format!("{REVIEW_CSV_HEADER},tea,5,,,\n,tea,2,,,\n,tea,5,4000,,\n"), ""),
            [3, 0, 0, 0, 0]
        );
    }
}

#[test]
fn equal_guest_rows_are_kept_unless_dumps_overlap() {
    let shop = TestShop::new();
    let format_guest_rows = |day: u32| format!(",tea,5,Kim {day}\n,tea,5,Lee {day}\n,jam,4,Max {day}\n");
    for day in 1..=3 {
        assert_eq!(
            shop.ingest_csv(&format!("user,item,rating,shown_as\n{}", format_guest_rows(day)), ""),
            [3, 0, 0, 0, 0]
        );
    }
    // Each dump contains the previous one. The repeated user reviews are the evidence of overlap.
    let (mut growing_dump, users) = (String::from("user,item,rating,shown_as\n"), ["ann", "bob", "cy"]);
    for (day, user) in (4..).zip(users) {
        growing_dump += &format!("{user},tea,3,\n{}", format_guest_rows(day));
        assert_eq!(shop.ingest_csv(&growing_dump, ""), [4, 0, 4 * u64::from(day - 4), 0, 0]);
    }
}

#[test]
fn date_or_short_text_matches_only_when_corroborated() {
    for shared_row in [",tea,5,2024-03-01,,", ",tea,5,,,very good product"] {
        let shop = TestShop::new();
        let user_rows = "ann,jam,4,,,\nbob,jam,4,,,\ncy,jam,4,,,\n";
        shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{shared_row}\n{user_rows}eve,jam,4,,,\n"), "");
        assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{shared_row}\n{user_rows}"), ""), [0, 0, 4, 0, 0]);
        assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{shared_row}\ncy,jam,4,,,\n"), ""), [1, 0, 1, 0, 0]);
        assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{shared_row}\ndan,jam,4,,,\n"), ""), [2, 0, 0, 0, 0]);
    }
    // Sliding windows over an export that has only guests.
    let format_dated_rows =
        |days: std::ops::Range<u32>| String::from_iter(days.map(|day| format!(",tea,5,2024-03-{day},,\n")));
    let format_text_rows = |indexes: std::ops::Range<u32>| {
        String::from_iter(indexes.map(|index| format!(",tea,5,,,cup number {index}\n")))
    };
    for (first, second, expected) in [
        (format_dated_rows(10..20), format_dated_rows(18..21), [1, 0, 2, 0, 0]),
        (format_text_rows(0..4), format_text_rows(1..5), [1, 0, 3, 0, 0]),
    ] {
        let shop = TestShop::new();
        shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{first}"), "");
        assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{second}"), ""), expected);
    }
}

#[test]
fn guest_export_growing_at_either_end_is_deduplicated() {
    let shop = TestShop::new();
    let format_rows = |numbers: std::ops::Range<u32>| {
        numbers.map(|index| format!(",item{},{}\n", index % 4, 1 + index % 5)).collect::<String>()
    };
    shop.ingest_csv(&format!("user,item,rating\n{}", format_rows(5..20)), "");
    assert_eq!(shop.ingest_csv(&format!("user,item,rating\n{}", format_rows(5..27)), ""), [7, 0, 15, 0, 0]);
    assert_eq!(shop.ingest_csv(&format!("user,item,rating\n{}", format_rows(0..27)), ""), [5, 0, 22, 0, 0]);
}

#[test]
fn review_id_identifies_guest_review_for_update_and_remove() {
    for column in ["review_id", "id"] {
        let shop = TestShop::new();
        let ingest_rows = |rows: &str| shop.ingest_csv(&format!("{column},user,item,rating,text\n{rows}"), "");
        assert_eq!(ingest_rows("11,,tea,5,so very good\n12,,tea,5,buy cheap pills\n13,ann,tea,4,\n"), [3, 0, 0, 0, 0]);
        assert_eq!(ingest_rows("11,,tea,2,went off quickly\n"), [0, 1, 0, 0, 0]);
        assert_eq!(
            ingest_rows("11,,tea,3,not so bad\n12,,tea,5,buy cheap pills\n13,ann,tea,4,\n14,,tea,3,not so bad\n"),
            [1, 1, 2, 0, 0]
        );
        assert_eq!(shop.run_json("remove --id 12 --id 13 --id 19"), serde_json::json!({"removed": 2, "not_found": 1}));
        assert_eq!(ingest_rows("12,,tea,5,buy cheap pills\n17,,tea,1,\n"), [1, 0, 0, 0, 1]);
        assert_eq!(shop.query_column("export reviews --ids", "review_id"), ["11", "14", "17"]);
    }
}

#[test]
fn row_number_or_product_id_does_not_overwrite_guest_review() {
    let shop = TestShop::new();
    let ingest_rows = |rows: &str| shop.ingest_csv(&format!("id,user,item,rating,text\n{rows}"), "");
    assert_eq!(ingest_rows("1,,tea,5,good\n2,,jam,4,fine\n"), [2, 0, 0, 0, 0]);
    assert_eq!(ingest_rows("1,,tea,1,bad\n2,,jam,4,fine\n"), [2, 0, 0, 0, 0]);
    shop.assert_fails("remove --id 1", 2, "--number");
    assert_eq!(ingest_rows("p7,,rye,5,dark\np7,,rye,3,dry\n"), [2, 0, 0, 0, 0]);
    assert_eq!(ingest_rows("p7,,rye,1,stale\n"), [1, 0, 0, 0, 0]);
}

#[test]
fn guest_review_removed_by_number_is_tombstoned() {
    let shop = TestShop::new();
    let rows = format!("{REVIEW_CSV_HEADER}ann,tea,4,,,\n,tea,1,,,\n,tea,1,,,\n,tea,5,,,buy cheap pills\n");
    shop.ingest_csv(&rows, "");
    let numbers: Vec<_> =
        shop.run_json_rows("export reviews --ids").iter().map(|row| row["number"].to_string()).collect();
    assert_eq!(shop.run_json(&format!("remove --number {},{}", numbers[1], numbers[3]))["removed"], 2);
    assert_eq!(shop.ingest_csv(&format!("{rows}bob,tea,3,,,\n"), ""), [1, 0, 2, 0, 2]);
}

#[test]
fn placeholder_user_is_rejected_until_declared() {
    for placeholder in ["guest-7", "0", "shop-import"] {
        let shop = TestShop::new();
        let format_rows = |numbers: std::ops::Range<u32>| {
            let rows = numbers.map(|index| {
                format!("{placeholder},item{},{},{},,words {index}\n", index % 5, 1 + index % 4, 1000 + index * 7 % 50)
            });
            format!("{REVIEW_CSV_HEADER}{}", rows.collect::<String>())
        };
        // 2 of these rows conflict with earlier ones, which is below every threshold.
        assert_eq!(shop.ingest_csv(&format_rows(0..7), "")[..2], [5, 2]);
        shop.write_file("dump.csv", format_rows(7..40));
        shop.assert_fails("ingest dump.csv", 1, "--guest");
        assert_eq!(shop.ingest_csv(&format_rows(7..40), &format!("--guest {placeholder}")), [33, 0, 0, 0, 0]);
        assert_eq!(shop.ingest_csv(&format_rows(0..45), ""), [5, 0, 40, 0, 0]);
        let status = shop.run_json("status");
        assert!(status["reviews"] == 45 && status["users"] == 0, "{status}");
        shop.run_ok("check");
    }
}

#[test]
fn placeholders_with_few_conflicts_per_item_are_rejected() {
    let person_rows: String = (0..900).map(|index| format!("u{index},item{},4,1000,,\n", index % 300)).collect();
    let regional = ["eu-shop", "us-shop", "uk-shop", "jp-shop"];
    for (names, rows, items, other_rows) in [
        (&["Anonymous"][..], 400, 354, ""),
        (&["Verified Buyer"], 500, 497, &person_rows),
        (&["web-form"], 500, 407, &person_rows),
        (&["Customer", "Kunde", "Client", "Cliente"], 4000, 50, ""),
        (&regional, 4000, 50, ""),
        (&regional, 2000, 407, &person_rows),
    ] {
        let (shop, rows_per_name) = (TestShop::new(), rows / names.len());
        let format_row = |index: usize| {
            format!(
                "{},item{},{},{},,words {index}\n",
                names[index / rows_per_name],
                index % items,
                1 + index % 5,
                1000 + index
            )
        };
        shop.write_file(
            "dump.csv",
            format!("{REVIEW_CSV_HEADER}{other_rows}{}", String::from_iter((0..rows).map(format_row))),
        );
        names.iter().for_each(|name| shop.assert_fails("ingest dump.csv", 1, &format!("--guest {name:?}")));
        let flags: String = names.iter().map(|name| format!(" --guest {}", name.replace(' ', "+"))).collect();
        assert_eq!(
            shop.run_json(&format!("ingest dump.csv --dry-run{flags}"))["added"],
            rows + other_rows.lines().count()
        );
    }
}

#[test]
fn any_conflict_under_guest_label_is_rejected() {
    let (shop, header) = (TestShop::new(), "review_id,user,item,rating,time\n");
    shop.ingest_csv(&format!("{header}r1,Anonymous,tea,5,2024-03-01\n"), "");
    for rows in [
        "r2,Anonymous,jam,5,\nr3,Anonymous,jam,5,\nr4,Anonymous,jam,5,\n",
        ",Anonymous,jam,5,\n,Anonymous,jam,5,\n",
        "r2,Anonymous,tea,5,2024-03-01\n",
        ",Anonymous,tea,1,2024-03-01\n",
    ] {
        shop.write_file("dump.csv", format!("{header}{rows}"));
        shop.assert_fails("ingest dump.csv", 1, "--guest");
    }
}

#[test]
fn declaring_guest_id_after_ingest_adds_no_duplicates() {
    for (rows, expected) in [
        ("Anonymous,tea,5\nAnonymous,jam,4\n", [0, 0, 2, 0, 0]),
        // Without `--guest`, the second row is a duplicate of the first.
        ("web,tea,5\nweb,tea,5\nweb,tea,1\n,jam,2\n", [1, 0, 3, 0, 0]),
    ] {
        let (shop, dump) = (TestShop::new(), format!("user,item,rating\n{rows}"));
        shop.ingest_csv(&dump, "");
        assert_eq!(shop.ingest_csv(&dump, "--guest Anonymous --guest web"), expected);
        shop.ingest_csv(&dump, "--guest Anonymous --guest web");
        assert_eq!(shop.export_review_rows().len(), rows.lines().count());
        shop.run_ok("check");
    }
}

#[test]
fn person_with_placeholder_like_id_is_accepted() {
    let shop = TestShop::new();
    let reviews: String = (0..30).map(|item| format!("0,item{item},4,1000,,\n")).collect();
    let edits: String = (0..4).map(|item| format!("0,item{item},2,2000,,on second thoughts\n")).collect();
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{reviews}{edits}"), ""), [30, 4, 0, 0, 0]);

    let visits: String = (0..30).map(|day| format!("regular,cafe,{},{},,\n", 1 + day % 5, 1000 + day)).collect();
    shop.write_file("dump.csv", format!("{REVIEW_CSV_HEADER}{visits}"));
    shop.assert_fails("ingest dump.csv", 1, "--person");
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{visits}"), "--person regular"), [1, 29, 0, 0, 0]);
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}regular,cafe,1,5000,,\n"), ""), [0, 1, 0, 0, 0]);
}
