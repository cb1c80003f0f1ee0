//! The rules of docs/identity.md: whether a row is new, an update or a duplicate.

use std::ops::Range;

use serde_json::json;

use crate::harness::{FAST_TRAINING_FLAGS, REVIEW_CSV_HEADER, TestShop};

const START_TIME: usize = 1_700_000_001;
const STATE_HEADER: &str = "review_id,user,item,rating,created_at,updated_at,text,status\n";
const ORDER_HEADER: &str = "order,user,item,quantity,time,status\n";

impl TestShop {
    /// Returns the sorted rows of `export TABLE`, each as its `columns` joined by commas. A null is empty.
    #[track_caller]
    pub fn export_sorted(&self, table: &str, columns: &str) -> Vec<String> {
        let format_cell = |cell: &serde_json::Value| match cell.as_f64() {
            Some(number) => number.to_string(),
            None => cell.as_str().unwrap_or_default().to_owned(),
        };
        let format_row =
            |row: &serde_json::Value| Vec::from_iter(columns.split(',').map(|name| format_cell(&row[name]))).join(",");
        let mut rows = Vec::from_iter(self.run_json_rows(&format!("export {table}")).iter().map(format_row));
        rows.sort();
        rows
    }

    fn export_order_lines(&self) -> Vec<String> {
        self.export_sorted("events", "order,user,item,event,quantity")
    }

    /// Ingests `rows` under [`ORDER_HEADER`], with one exact time for each `TIME`.
    #[track_caller]
    fn ingest_order_lines(&self, rows: &str) -> [u64; 5] {
        self.ingest_csv(&format!("{ORDER_HEADER}{}\n", rows.replace("TIME", "2024-09-03T08:21:43Z")), "")
    }

    #[track_caller]
    pub fn assert_store_excludes(&self, text: &str) {
        for (path, bytes) in self.read_store_files() {
            assert!(memchr::memmem::find(&bytes, text.as_bytes()).is_none(), "{path:?} contains {text:?}");
        }
    }
}

#[test]
fn updated_at_decides_in_either_ingest_order() {
    let older = "a1,ida,oolong,5,2024-08-02T09:01:07Z,2024-08-02T09:01:07Z,visit my casino,published\n\
                 a2,jon,oolong,5,2024-08-03T09:01:07Z,2024-08-03T09:01:07Z,floral,published\n\
                 a3,,oolong,4,2024-08-04T09:01:07Z,2024-08-04T09:01:07Z,smooth,pending\n";
    let newer = "a1,ida,oolong,5,2024-08-02T09:01:07Z,2024-09-02T09:01:07Z,visit my casino,spam\n\
                 a2,jon,oolong,2,2024-08-03T09:01:07Z,2024-09-03T09:01:07Z,went stale,published\n\
                 a3,,oolong,4,2024-08-04T09:01:07Z,2024-09-04T09:01:07Z,smooth,published\n";
    let combined = [format!("{older}{newer}"), format!("{newer}{older}")];
    for dumps in [&[older, newer][..], &[newer, older], &[&combined[0]], &[&combined[1]]] {
        let shop = TestShop::new();
        for rows in dumps {
            shop.write_file("dump.csv", format!("{STATE_HEADER}{rows}"));
            shop.run_ok("ingest dump.csv");
        }
        assert_eq!(
            shop.export_sorted("reviews --ids", "review_id,rating,text"),
            ["a2,2,went stale", "a3,4,smooth"],
            "{dumps:?}"
        );
        shop.run_ok("check");
    }
}

#[test]
fn newer_updated_at_alone_is_stored_and_can_be_undone() {
    let shop = TestShop::new();
    let ingest_state = |rating: u8, month: u8| {
        shop.ingest_csv(&format!("{STATE_HEADER}a1,ida,oolong,{rating},2024-01-05,2024-0{month}-05,,published\n"), "")
    };
    assert_eq!(ingest_state(5, 1), [1, 0, 0, 0, 0]);
    assert_eq!(ingest_state(5, 6), [0, 0, 1, 0, 0]);
    assert_eq!(ingest_state(1, 3), [0, 0, 1, 0, 0]);
    shop.run_ok("undo");
    assert_eq!(ingest_state(1, 4), [0, 1, 0, 0, 0]);
}

#[test]
fn full_export_overrides_newer_stored_state() {
    let shop = TestShop::new();
    shop.ingest_csv(&format!("{STATE_HEADER}a1,ida,oolong,2,2024-01-05,2024-06-05,,published\n"), "");
    let older = format!("{STATE_HEADER}a1,ida,oolong,5,2024-01-05,2024-02-05,,published\n");
    assert_eq!(shop.ingest_csv(&older, ""), [0, 0, 1, 0, 0]);
    assert_eq!(shop.ingest_csv(&older, "--replace"), [0, 1, 0, 0, 0]);
    assert_eq!(shop.export_sorted("reviews", "rating"), ["5"]);
}

#[test]
fn order_line_is_updated_and_undo_restores_it() {
    const PURCHASE: &str = "501,ida,oolong,purchase,1";
    for (first, second, expected) in [
        ("ida,oolong,1,TIME,failed", "ida,oolong,1,TIME,completed", &[PURCHASE][..]),
        ("ida,oolong,1,TIME,completed", "ida,oolong,1,TIME,refunded", &[PURCHASE, "501,ida,oolong,return,"]),
        ("ida,oolong,1,TIME,completed", "ida,oolong,3,TIME,completed", &["501,ida,oolong,purchase,3"]),
        (",oolong,1,TIME,completed", "ida,oolong,1,TIME,completed", &[PURCHASE]),
        (",oolong,4,TIME,failed", "ida,oolong,1,TIME,completed", &[PURCHASE]),
    ] {
        let (shop, context) = (TestShop::new(), format!("{first}, then {second}"));
        shop.ingest_order_lines(&format!("501,{first}"));
        let read_state = || (shop.export_order_lines(), shop.query_items("recommend ida --again"));
        let before = read_state();
        assert_eq!(shop.ingest_order_lines(&format!("501,{second}")), [0, 1, 0, 0, 0], "{context}");
        let after = read_state();
        assert_eq!(after.0, expected, "{context}");
        assert_eq!(after.1.is_empty(), second.ends_with("refunded"), "{context}");
        shop.run_ok("check");

        // An update removes no row, so its undo needs no `--yes`.
        shop.run_ok(if second.ends_with("refunded") { "undo --yes" } else { "undo" });
        assert_eq!(read_state(), before, "{context}");
        shop.run_ok("check");
        assert_eq!(shop.ingest_order_lines(&format!("501,{second}")), [0, 1, 0, 0, 0], "{context}");
        assert_eq!(read_state(), after, "{context}");
    }
}

#[test]
fn older_order_state_does_not_revert_newer_one() {
    for (older, newer, expected) in [
        ("1,failed", "2,completed", &["501,ida,oolong,purchase,2"][..]),
        ("1,completed", "1,refunded", &["501,ida,oolong,purchase,1", "501,ida,oolong,return,"]),
    ] {
        let shop = TestShop::new();
        let header = "order,user,item,created_at,updated_at,quantity,status";
        shop.ingest_csv(&format!("{header}\n501,ida,oolong,2024-09-03,2024-09-20,{newer}\n"), "");
        let backfill = format!("{header}\n501,ida,oolong,2024-09-03,2024-09-04,{older}\n");
        assert_eq!(shop.ingest_csv(&backfill, ""), [0, 0, 1, 0, 0]);
        assert_eq!(shop.export_order_lines(), expected);
    }
}

#[test]
fn field_missing_from_order_dump_keeps_stored_value() {
    let shop = TestShop::new();
    shop.ingest_order_lines("501,ida,oolong,2,TIME,refunded");
    let before = shop.export_order_lines();
    for dump in ["order,user,item,quantity\n501,ida,oolong,2\n", "order,user,item,status\n501,,oolong,refunded\n"] {
        assert_eq!(shop.ingest_csv(dump, "--kind events"), [0, 0, 1, 0, 0], "{dump}");
        assert_eq!(shop.export_order_lines(), before, "{dump}");
    }
}

#[test]
fn order_lines_of_one_item_are_keyed_by_occurrence() {
    let shop = TestShop::new();
    let format_lines = |quantities: &[u8]| {
        String::from_iter(quantities.iter().map(|quantity| format!("501,ida,oolong,{quantity},TIME,completed\n")))
    };
    assert_eq!(shop.ingest_order_lines(&format_lines(&[1, 1])), [2, 0, 0, 0, 0]);
    assert_eq!(shop.ingest_order_lines(&format_lines(&[1, 5])), [0, 1, 1, 0, 0]);
    assert_eq!(shop.ingest_order_lines(&format_lines(&[5, 1, 1])), [1, 0, 2, 0, 0]);
    assert_eq!(shop.export_sorted("events", "quantity"), ["1", "1", "5"]);
}

#[test]
fn resent_order_with_one_of_two_lines_refunded_is_a_duplicate() {
    let shop = TestShop::new();
    let lines = "501,ida,oolong,1,TIME,completed\n501,ida,oolong,2,TIME,refunded";
    shop.ingest_order_lines(lines);
    assert_eq!(shop.ingest_order_lines(&format!("{lines}\n502,jon,cup,1,TIME,completed")), [1, 0, 2, 0, 0]);
}

#[test]
fn return_row_does_not_update_its_purchase() {
    let shop = TestShop::new();
    shop.ingest_order_lines("501,ida,oolong,3,TIME,completed");
    let return_row = "501,ida,oolong,-1,2024-09-10T11:12:13Z,completed";
    assert_eq!(shop.ingest_order_lines(return_row), [1, 0, 0, 0, 0]);
    assert_eq!(shop.ingest_order_lines(&format!("501,ida,oolong,3,TIME,completed\n{return_row}")), [0, 0, 2, 0, 0]);
    assert_eq!(shop.export_order_lines(), ["501,ida,oolong,purchase,3", "501,ida,oolong,return,1"]);
}

#[test]
fn different_users_never_share_a_key() {
    let shop = TestShop::new();
    for user in ["ida", "jon"] {
        assert_eq!(shop.ingest_order_lines(&format!("501,{user},oolong,1,TIME,completed")), [1, 0, 0, 0, 0]);
        assert_eq!(shop.ingest_csv(&format!("review_id,user,item,rating\na1,{user},oolong,4\n"), ""), [1, 0, 0, 0, 0]);
    }
    assert_eq!(shop.ingest_order_lines("501,jon,oolong,2,TIME,completed"), [0, 1, 0, 0, 0]);
    assert_eq!(shop.export_order_lines(), ["501,ida,oolong,purchase,1", "501,jon,oolong,purchase,2"]);
}

#[test]
fn guest_lines_with_one_order_id_are_different_orders_if_a_day_apart() {
    for (time, expected) in [("2024-09-03T13:21:43Z", [0, 1, 0, 0, 0]), ("2024-09-04T08:21:43Z", [1, 0, 0, 0, 0])] {
        let shop = TestShop::new();
        shop.ingest_order_lines("501,,oolong,1,TIME,completed");
        assert_eq!(shop.ingest_order_lines(&format!("501,,oolong,1,{time},completed")), expected, "{time}");
    }
}

#[test]
fn event_id_repeated_at_another_time_is_no_key() {
    let dump = "event_id,user,item,event,time\ns7,ida,oolong,view,1700000001\ns7,ida,oolong,view,1700000061\n";
    assert_eq!(TestShop::new().ingest_csv(dump, ""), [2, 0, 0, 0, 0]);
}

#[test]
fn event_id_is_a_key_unless_it_numbers_the_rows() {
    for (ids, flags, expected) in [
        (["e-k7", "e-b2"], "", [0, 1, 1, 0, 0]),
        (["1", "2"], "", [1, 0, 1, 0, 0]),
        (["1", "2"], "--column id=event_id", [0, 1, 1, 0, 0]),
    ] {
        let (shop, [first, second]) = (TestShop::new(), ids);
        let format_dump = |time: usize| {
            format!(
                "event_id,user,item,event,time\n{first},ida,oolong,view,{START_TIME}\n{second},ida,cup,purchase,{time}\n"
            )
        };
        shop.ingest_csv(&format_dump(START_TIME + 1), flags);
        assert_eq!(shop.ingest_csv(&format_dump(START_TIME + 2), flags), expected, "{ids:?} {flags}");
    }

    let shop = TestShop::new();
    for id in ["e-k7", "e-b2"] {
        let dump = format!("event_id,user,item,event,time\n{id},ida,oolong,view,{START_TIME}\n");
        assert_eq!(shop.ingest_csv(&dump, ""), [1, 0, 0, 0, 0], "{id}");
    }
}

#[test]
fn reviews_with_different_ids_are_all_kept_and_model_uses_newest() {
    let header = "review_id,user,item,rating,time\n";
    let (newest, oldest) = ("b1,Al Moss,kettle,5,1700000903\n", "b2,Al Moss,kettle,1,1700000001\n");
    let other_rows = "b3,Bo Tan,kettle,4,1700000002\nb4,Bo Tan,cup,2,1700000003\n";
    let predict_stars = |shop: &TestShop| {
        shop.run_ok("train");
        shop.run_json("predict Al+Moss kettle")["stars"].as_f64().unwrap()
    };
    let predict_from_one_review = |row: &str| {
        let shop = TestShop::new();
        shop.ingest_csv(&format!("{header}{row}{other_rows}"), "");
        predict_stars(&shop)
    };
    let shop = TestShop::new();
    assert_eq!(shop.ingest_csv(&format!("{header}{newest}{oldest}{other_rows}"), ""), [4, 0, 0, 0, 0]);
    assert_eq!(shop.export_sorted("reviews --ids", "review_id"), ["b1", "b2", "b3", "b4"]);
    assert!((predict_stars(&shop) - predict_from_one_review(newest)).abs() < 0.01);
    assert_eq!(shop.ingest_csv(&format!("{header}{oldest}{newest}"), ""), [0, 0, 2, 0, 0]);

    assert_eq!(shop.run_json("remove --id b1")["removed"], 1);
    assert!((predict_stars(&shop) - predict_from_one_review(oldest)).abs() < 0.01);
    assert_eq!(shop.ingest_csv(&format!("{header}{other_rows}{newest}{oldest}"), "--replace"), [0, 0, 3, 0, 1]);
    assert_eq!(shop.export_sorted("reviews --ids", "review_id"), ["b2", "b3", "b4"]);
    shop.run_ok("check");
}

#[test]
fn undo_reverts_ids_written_to_stored_reviews() {
    let shop = TestShop::new();
    let header = "user,item,rating,time,ticket,invoice\n";
    let (monday, tuesday) =
        ("ida,oolong,5,2024-09-02,t1,n1\njon,oolong,3,2024-09-02,t2,n2\n", "kit,cup,4,2024-09-03,t3,n3\n");
    shop.ingest_csv(&format!("{header}{monday}"), "");
    shop.ingest_csv(&format!("{header}{tuesday}"), "");
    let export_ids = || shop.export_sorted("reviews --ids", "user,review_id");
    let full_export = format!("{header}{monday}{tuesday}");

    assert_eq!(shop.ingest_csv(&full_export, "--column id=invoice"), [0, 0, 3, 0, 0]);
    assert_eq!(export_ids(), ["ida,n1", "jon,n2", "kit,n3"]);
    shop.run_ok("undo");
    assert_eq!(export_ids(), ["ida,", "jon,", "kit,"]);
    assert_eq!(shop.ingest_csv(&full_export, "--column id=ticket"), [0, 0, 3, 0, 0]);
    assert_eq!(export_ids(), ["ida,t1", "jon,t2", "kit,t3"]);
    shop.run_ok("check");
}

#[test]
fn milliseconds_distinguish_rows_and_whole_second_matches_any() {
    for (header, row) in [
        ("user,item,event,time", ",oolong,purchase"),
        ("user,item,event,time", "ida,cup,view"),
        ("user,item,rating,time", ",oolong,5"),
    ] {
        let shop = TestShop::new();
        for (time, expected) in [
            ("1725351703250", [1, 0, 0, 0, 0]),
            ("1725351703750", [1, 0, 0, 0, 0]),
            ("2024-09-03T08:21:43.750Z", [0, 0, 1, 0, 0]),
            ("1725351703", [0, 0, 1, 0, 0]),
        ] {
            assert_eq!(shop.ingest_csv(&format!("{header}\n{row},{time}\n"), ""), expected, "{row},{time}");
        }
    }
}

#[test]
fn equal_dated_guest_rows_of_separate_dumps_are_kept_with_a_warning() {
    for (header, value) in [("user,item,quantity,time", 1), ("user,item,rating,time", 5)] {
        for time_suffix in ["", "T00:00:00+05:00", "T00:00:00+05:30", "T00:00:00+05:45", "T00:00:00-03:30"] {
            let shop = TestShop::new();
            let format_dump = |user: &str| {
                format!(
                    "{header}\n,oolong,{value},2024-09-03{time_suffix}\n{user},cup,{value},2024-09-03{time_suffix}\n"
                )
            };
            shop.ingest_csv(&format_dump("ida"), "");
            shop.write_file("later.csv", format_dump("jon"));
            let output = shop.run_command("ingest later.csv --quiet --format json");
            assert!(output.stdout.contains(r#""added":2"#), "{header} {time_suffix}: {}", output.stdout);
            assert!(output.stderr.contains("1 row(s) equal"), "{header} {time_suffix}: {}", output.stderr);
        }
    }
}

#[test]
fn guest_purchases_form_baskets_only_at_exact_times() {
    for (time_of_day, expects_basket) in
        [("00:00:00+05:00", false), ("00:00:00+05:30", false), ("00:00:00+05:45", false), ("10:17:29+05:30", true)]
    {
        let shop = TestShop::new();
        let format_day = |day: usize| {
            let items = if day < 14 { ["oolong".into(), "saw".into()] } else { [format!("a{day}"), format!("b{day}")] };
            items.map(|item| format!(",{item},1,2024-09-{day}T{time_of_day}\n")).concat()
        };
        shop.ingest_csv(&format!("user,item,quantity,time\n{}", String::from_iter((10..20).map(format_day))), "");
        assert_eq!(shop.query_items("together oolong") == ["saw"], expects_basket, "{time_of_day}");
    }
}

/// A header, and a function that formats the row with an index.
type RowLayout = (&'static str, fn(usize) -> String);

fn format_date(index: usize) -> String {
    format!("2024-09-{:02}", 1 + index / 4)
}

/// Every other row is a guest's, where the layout has users at all.
fn format_user(index: usize) -> String {
    if index.is_multiple_of(2) { format!("u{index}") } else { String::new() }
}

#[test]
fn overlapping_dumps_and_resent_full_exports_add_nothing() {
    let layouts: [RowLayout; 10] = [
        ("review_id,user,item,rating", |index| format!("r{index},{},i{},4", format_user(index), index % 3)),
        ("user,item,rating,time", |index| format!("{},i{},4,{}", format_user(index), index % 3, START_TIME + index)),
        ("user,item,rating,time", |index| format!("{},oolong,4,{}", format_user(index), format_date(index))),
        ("user,item,rating,time", |index| format!(",i{},4,{}", index % 3, format_date(index))),
        ("user,item,rating,text", |index| format!(",oolong,4,brewed {index} times")),
        ("order,user,item,quantity", |index| format!("o{},{},i{},1", index / 2, format_user(index / 2), index % 3)),
        ("event_id,user,item,event", |index| format!("e{index}x,{},i{},view", format_user(index), index % 3)),
        ("user,item,event,time", |index| format!("{},i{},view,{}", format_user(index), index % 3, START_TIME + index)),
        ("user,item,quantity,time", |index| format!("{},oolong,1,{}", format_user(index), format_date(index))),
        ("user,item,quantity,time", |index| format!(",i{},1,{}", index % 3, format_date(index))),
    ];
    for (header, format_row) in layouts {
        let (shop, context) = (TestShop::new(), format!("{header}: {}", format_row(1)));
        let ingest_rows = |indexes: &mut dyn Iterator<Item = usize>, flags: &str| {
            let rows = String::from_iter(indexes.map(|index| format_row(index) + "\n"));
            shop.ingest_csv(&format!("{header}\n{rows}"), flags)
        };
        assert_eq!(ingest_rows(&mut (0..32), FAST_TRAINING_FLAGS), [32, 0, 0, 0, 0], "{context}");
        assert_eq!(ingest_rows(&mut (16..48), ""), [16, 0, 16, 0, 0], "{context}");
        assert_eq!(ingest_rows(&mut (32..64), ""), [16, 0, 16, 0, 0], "{context}");
        assert_eq!(ingest_rows(&mut (0..64), ""), [0, 0, 64, 0, 0], "{context}");
        assert_eq!(ingest_rows(&mut (0..72).rev(), ""), [8, 0, 64, 0, 0], "{context}");
        assert_eq!(ingest_rows(&mut (0..72), "--replace"), [0, 0, 72, 0, 0], "{context}");
        let status = shop.run_json("status");
        assert_eq!(status["reviews"].as_u64().unwrap() + status["events"].as_u64().unwrap(), 72, "{context}");
    }
}

#[test]
fn overlap_needs_three_quarters_of_distinctive_rows() {
    for (header, value) in [("user,item,quantity,time", 1), ("user,item,rating,time", 5)] {
        for (repeated_count, expected_added) in [(5, 1), (6, 0)] {
            let shop = TestShop::new();
            let format_dump = |user_count: usize| {
                let rows = String::from_iter((0..user_count).map(|user| format!("u{user},cup,{value},2024-09-03\n")));
                format!("{header}\n,oolong,{value},2024-09-03\n{rows}")
            };
            shop.ingest_csv(&format_dump(8), "");
            assert_eq!(shop.ingest_csv(&format_dump(repeated_count), "")[0], expected_added, "{header}");
        }
    }
}

#[test]
fn ten_consecutive_rows_are_an_overlap() {
    for (header, value) in [("user,item,quantity", 1), ("user,item,rating", 5)] {
        for (start, expected) in [(21, [19, 0, 0, 0, 0]), (20, [10, 0, 10, 0, 0])] {
            let shop = TestShop::new();
            let format_dump = |indexes: Range<usize>| {
                format!("{header}\n{}", String::from_iter(indexes.map(|index| format!(",i{index},{value}\n"))))
            };
            shop.ingest_csv(&format_dump(0..30), "");
            assert_eq!(shop.ingest_csv(&format_dump(start..40), ""), expected, "{header}");
        }
    }
}

#[test]
fn equal_rows_outside_a_shared_run_are_added() {
    for (header, value) in [("user,item,quantity", 1), ("user,item,rating", 5)] {
        let ingest_items = |shop: &TestShop, ranges: [Range<usize>; 2]| {
            let rows = String::from_iter(ranges.into_iter().flatten().map(|index| format!(",i{index},{value}\n")));
            shop.ingest_csv(&format!("{header}\n{rows}"), "")
        };
        // A backfill ends with the first 10 rows. Its row of item 50 precedes them, and the stored one follows them.
        let shop = TestShop::new();
        ingest_items(&shop, [0..10, 50..51]);
        assert_eq!(ingest_items(&shop, [50..51, 0..10]), [1, 0, 10, 0, 0], "{header}");

        // The second row of item 0 must be stored last, or the third dump would not continue the second.
        let shop = TestShop::new();
        ingest_items(&shop, [0..5, 5..10]);
        assert_eq!(ingest_items(&shop, [0..20, 0..1]), [11, 0, 10, 0, 0], "{header}");
        assert_eq!(ingest_items(&shop, [10..20, 0..2]), [1, 0, 11, 0, 0], "{header}");
    }
}

#[test]
fn window_that_starts_within_a_day_overlaps() {
    for (header, value) in [("user,item,quantity,time", 1), ("user,item,rating,time", 5)] {
        let shop = TestShop::new();
        let ingest_window = |indexes: Range<usize>| {
            let format_row = |index| format!(",i{index},{value},{}\n", format_date(index));
            shop.ingest_csv(&format!("{header}\n{}", String::from_iter(indexes.map(format_row))), "")
        };
        ingest_window(0..8);
        assert_eq!(ingest_window(3..11), [3, 0, 5, 0, 0], "{header}");
    }
}

#[test]
fn email_address_is_one_user_in_any_letter_case() {
    let shop = TestShop::new();
    let rows = "Ida@Shop.test,oolong,5,1000,,quillfeather\nida@shop.test,cup,4,1000,,\nJon,cup,4,,,\njon,cup,2,,,\n";
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{rows}"), ""), [4, 0, 0, 0, 0]);
    assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}IDA@SHOP.TEST,cup,1,2000,,\n"), ""), [0, 1, 0, 0, 0]);
    assert_eq!(shop.ingest_order_lines("501,ida@SHOP.test,kettle,1,TIME,completed"), [1, 0, 0, 0, 0]);
    assert_eq!(shop.ingest_order_lines("501,ida@shop.test,kettle,1,TIME,completed"), [0, 0, 1, 0, 0]);
    assert_eq!(
        shop.export_sorted("reviews", "user,item,rating"),
        ["Ida@Shop.test,cup,1", "Ida@Shop.test,oolong,5", "Jon,cup,4", "jon,cup,2"]
    );
    assert_eq!(shop.export_sorted("events", "user"), ["Ida@Shop.test"]);
    assert_eq!(shop.run_json("status")["users"], 3);
    for spelling in ["Ida@Shop.test", "ida@shop.test", "iDA@shop.TEST"] {
        assert_eq!(shop.query_items(&format!("recommend {spelling} --again")), ["kettle"], "{spelling}");
    }
}

#[test]
fn forget_erases_and_blocks_every_spelling_of_an_email_address() {
    for spelling in ["Ida@Shop.test", "ida@shop.test", "IDA@SHOP.TEST"] {
        let shop = TestShop::new();
        let rows = "Ida@Shop.test,oolong,5,1000,,quillfeather\nida@shop.test,cup,4,1000,,\n";
        shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{rows}jon,cup,4,,,\n"), "");
        shop.ingest_order_lines("501,ida@SHOP.test,kettle,1,TIME,completed");
        assert_eq!(
            shop.run_json(&format!("forget {spelling}")),
            json!({"users": 1, "reviews": 2, "not_found": 0, "events": 1})
        );
        let other_spelling = "idA@shoP.tesT,saw,3,1000,,\n";
        assert_eq!(shop.ingest_csv(&format!("{REVIEW_CSV_HEADER}{rows}{other_spelling}"), ""), [0, 0, 0, 0, 3]);
        assert_eq!(shop.ingest_order_lines("502,IDA@shop.test,saw,1,TIME,completed"), [0, 0, 0, 0, 1]);
        for text in ["quillfeather", "Ida@", "ida@", "IDA@"] {
            shop.assert_store_excludes(text);
        }
        shop.run_ok("check");
    }
}

#[test]
fn undo_after_forget_does_not_restore_earlier_state_of_order_line() {
    for first_user in ["", "ida"] {
        let shop = TestShop::new();
        shop.ingest_order_lines(&format!("order-501,{first_user},oolong,1,TIME,completed\n7,jon,cup,1,TIME,completed"));
        shop.ingest_order_lines("order-501,ida,oolong,2,TIME,completed");
        shop.run_ok("forget ida");
        shop.assert_store_excludes("order-501");
        shop.run_ok("undo");
        assert_eq!(shop.export_order_lines(), ["7,jon,cup,purchase,1"]);
        shop.run_ok("check");
    }
}

#[test]
fn placeholders_with_half_of_all_orders_do_not_become_users() {
    for placeholders in [&["0", "-1"][..], &["(not set)"], &["till-3"], &["till-3", "till-4"]] {
        let shop = TestShop::new();
        let format_order = |index: usize| {
            let user = match index % 2 {
                0 => format!("u{index}"),
                _ => placeholders[index / 2 % placeholders.len()].to_owned(),
            };
            format!("o{index},{user},i{},1,{},completed\n", index % 23, START_TIME + 977 * index)
        };
        shop.write_file("orders.csv", format!("{ORDER_HEADER}{}", String::from_iter((0..400).map(format_order))));
        for placeholder in placeholders {
            shop.assert_fails("ingest orders.csv", 1, &format!("{placeholder:?}"));
        }
        assert!(!shop.store_path().exists());
        let flags = String::from_iter(placeholders.iter().map(|id| format!(" --guest={}", id.replace(' ', "+"))));
        shop.run_ok(&format!("ingest orders.csv {FAST_TRAINING_FLAGS}{flags}"));
        let status = shop.run_json("status");
        assert!(status["events"] == 400 && status["users"] == 200, "{placeholders:?}: {status}");
    }
}

/// Returns one view by each of `session_count` ids such as `anonymous-<uuid>`, and 40 more by the first.
fn format_anonymous_sessions(session_count: usize) -> String {
    let format_view = |(index, session): (usize, usize)| {
        let id = (session as u32).wrapping_mul(0x9e37_79b9);
        format!("anonymous-{id:08x}-41d4-4a71-8b3c-{session:012x},i{},view,{}\n", index % 50, START_TIME + index)
    };
    let sessions = (0..session_count).chain([0; 40]);
    format!("user,item,event,time\n{}", String::from_iter(sessions.enumerate().map(format_view)))
}

#[test]
fn anonymous_session_with_many_views_is_a_person() {
    let shop = TestShop::new();
    assert_eq!(shop.ingest_csv(&format_anonymous_sessions(200), FAST_TRAINING_FLAGS), [240, 0, 0, 0, 0]);
    assert_eq!(shop.run_json("status")["users"], 200);
}

#[test]
fn many_anonymous_session_ids_are_accepted() {
    assert_eq!(TestShop::new().ingest_csv(&format_anonymous_sessions(100_000), "--dry-run"), [100_040, 0, 0, 0, 0]);
}

#[test]
fn resent_dump_of_unpublished_rows_does_not_withdraw_a_republished_review() {
    let shop = TestShop::new();
    for status in ["published", "spam", "approved", "spam"] {
        shop.write_file("dump.csv", format!("review_id,user,item,rating,status\nr1,ida,oolong,4,{status}\n"));
        shop.run_ok("ingest dump.csv");
    }
    assert_eq!(shop.query_column("export reviews", "user"), ["ida"]);
}
