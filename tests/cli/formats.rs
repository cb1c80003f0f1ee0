//! Every later release must migrate the stores of released formats without losing data.
//!
//! A fixture has stores and the output of their exports and of `recommend --all` when they were made. Fixtures never
//! change; each new format adds one.

use std::{
    fs,
    io::{BufRead, BufReader, Cursor, Write},
    thread,
    time::Instant,
};

use rusqlite::Connection;
use serde_json::json;

use crate::harness::{CommandOutput, TestShop, get_ingest_counts, read_files_recursively};

const CURRENT_FORMAT: u32 = 3;
const FORMAT_1: &[u8] = include_bytes!("../fixtures/stores/format-1.zip");
const FORMAT_2: &[u8] = include_bytes!("../fixtures/stores/format-2.zip");
/// Small stores of format 1, one in each directory. The archive's `make.sh` describes them.
const FORMAT_1_UPGRADES: &[u8] = include_bytes!("../fixtures/stores/format-1-upgrades.zip");
/// Stores that release 0.2.0 migrated from format 1 to format 2. The archive's `make.sh` describes them.
const FORMAT_2_UPGRADES: &[u8] = include_bytes!("../fixtures/stores/format-2-upgrades.zip");
/// A store of format 2 and the dumps that it ingested. The archive's `make.sh` describes them.
const FORMAT_2_IDENTITY: &[u8] = include_bytes!("../fixtures/stores/format-2-identity.zip");
const RELEASED_FORMATS: [(u32, &[u8]); 2] = [(1, FORMAT_1), (2, FORMAT_2)];

/// The counts of `probe.csv` in both fixtures: one new review, one duplicate and two erased reviews.
const PROBE_COUNTS: [u64; 5] = [1, 0, 1, 0, 2];

fn unpack_fixture(archive: &[u8]) -> TestShop {
    let shop = TestShop::new();
    zip::ZipArchive::new(Cursor::new(archive)).unwrap().extract(shop.join_path("")).unwrap();
    shop
}

fn read_text(shop: &TestShop, name: &str) -> String {
    fs::read_to_string(shop.join_path(name)).unwrap()
}

/// Removes the trailing keys of `export reviews --ids` that release 0.2.0 did not print.
fn drop_format_3_keys(json_lines: &str) -> String {
    json_lines.lines().map(|line| format!("{}}}\n", line.rsplit_once(r#","time_ms":"#).unwrap().0)).collect()
}

fn execute_sql(shop: &TestShop, statements: &str) {
    Connection::open(shop.store_path().join("reviews.db")).unwrap().execute_batch(statements).unwrap();
}

fn describe_migration(from_format: u32) -> String {
    format!("from format {from_format} to format {CURRENT_FORMAT}")
}

/// Asserts that the saved layout, the tombstones, the superseded versions and the undo data have been preserved.
fn assert_write_state_is_preserved(shop: &TestShop) {
    shop.run_ok("check");
    assert_eq!(get_ingest_counts(&shop.run_json("ingest probe.csv")), PROBE_COUNTS);
    shop.run_ok("undo");
    assert_eq!(shop.run_json("undo")["restored"], 1);
    shop.run_ok("train");
    shop.run_ok("check");
}

#[test]
fn format_1_migrates_with_all_data_and_a_retrained_model() {
    let shop = unpack_fixture(FORMAT_1);
    assert_eq!(shop.run_ok("export reviews --helpful --format json"), read_text(&shop, "reviews.jsonl"));
    assert_eq!(shop.query_items("recommend --all").len(), read_text(&shop, "lists.txt").lines().count());
    assert_eq!(
        shop.query_column("history", "kind"),
        ["ingest", "train", "forget", "catalog", "remove", "evaluate", "ingest", "train"]
    );
    let status = shop.run_json("status");
    assert!(status["hidden"] == 1 && status["scale"]["max"] == 10.0 && status["settings"]["dims"] == 8, "{status}");
    assert!(status["format"] == CURRENT_FORMAT && status["model_behind"] == false, "{status}");
    assert!(shop.run_ok("similar --text green+tea --category tea").contains("Sencha"));
    assert!(shop.run_json("explain 007 sencha")["parts"]["popularity"].is_number());
    assert_write_state_is_preserved(&shop);
}

#[test]
fn format_2_migrates_with_all_data_and_unchanged_model_files() {
    let shop = unpack_fixture(FORMAT_2);
    let read_model_files = || {
        let mut files = shop.read_store_files();
        files.retain(|path, _| !path.file_name().unwrap().to_string_lossy().starts_with("reviews.db"));
        files
    };
    let model_files = read_model_files();
    assert_eq!(
        drop_format_3_keys(&shop.run_ok("export reviews --helpful --ids --format json")),
        read_text(&shop, "reviews.jsonl")
    );
    assert_eq!(shop.run_ok("export events --format json"), read_text(&shop, "events.jsonl"));
    // Another processor rounds sums differently, which can swap two items with close scores.
    let (items, expected) = (shop.query_items("recommend --all"), read_text(&shop, "lists.txt"));
    let mismatches = items.iter().zip(expected.lines()).filter(|(item, expected)| item != expected).count();
    assert!(items.len() == expected.lines().count() && 100 * mismatches < items.len(), "{mismatches} mismatches");
    assert_eq!(shop.query_items("hide --list"), ["rigatoni"]);
    assert_eq!(shop.query_items("similar --text sencha --category tea --max-price 7")[0], "sencha");
    assert!(!shop.query_items("together bronze-cut-spaghetti").is_empty());
    assert!(read_model_files() == model_files);
    assert_write_state_is_preserved(&shop);
}

#[test]
fn format_2_migration_preserves_declared_guests() {
    let shop = unpack_fixture(FORMAT_2);
    shop.run_ok("ingest probe.csv");
    assert_eq!(shop.query_column("export reviews", "user").last().unwrap(), "");
}

#[test]
fn format_2_store_is_retrained_only_if_its_model_originates_from_format_1() {
    let shop = unpack_fixture(FORMAT_2_UPGRADES);
    for (store, expects_training) in [("schema-only", true), ("converted", true), ("forgot", true), ("edits", false)] {
        let export = shop.run_command(&format!("export reviews --helpful --ids --format json --db {store}"));
        assert_eq!(drop_format_3_keys(&export.stdout), read_text(&shop, &format!("{store}.jsonl")));
        assert_eq!(export.stderr.contains("retrains"), expects_training, "{store}: {}", export.stderr);
        assert_eq!(shop.run_json(&format!("status --db {store}"))["model_behind"], false, "{store}");
        assert!(!shop.query_items(&format!("recommend visitor --db {store}")).is_empty());
        shop.run_ok(&format!("check --db {store}"));
    }
}

#[test]
fn first_command_migrates_and_reports_it_once() {
    let command_lines = ["recommend ann", "status", "history", "hide sencha", "check", "ingest probe.csv", "migrate"];
    for (format, archive) in RELEASED_FORMATS {
        for command_line in command_lines {
            let shop = unpack_fixture(archive);
            let output = shop.run_command(command_line);
            assert_eq!(output.exit_code, Some(0), "{command_line}: {}", output.stderr);
            assert_eq!(
                output.stderr.matches(&describe_migration(format)).count(),
                1,
                "{command_line}: {}",
                output.stderr
            );
            assert_eq!(shop.run_command("status").stderr, "", "{command_line}");
        }
    }
}

#[test]
fn migrate_prints_both_formats_and_is_idempotent() {
    for (format, archive) in RELEASED_FORMATS {
        let shop = unpack_fixture(archive);
        assert_eq!(shop.run_json("migrate"), json!({ "from_format": format, "to_format": CURRENT_FORMAT }));
        let files = shop.read_store_files();
        assert_eq!(shop.run_json("migrate"), json!({ "from_format": CURRENT_FORMAT, "to_format": CURRENT_FORMAT }));
        assert!(shop.read_store_files() == files);
    }
    TestShop::new().assert_fails("migrate", 1, "no store");
}

#[test]
fn backup_and_dry_runs_do_not_change_an_old_store() {
    for (format, archive) in RELEASED_FORMATS {
        let shop = unpack_fixture(archive);
        let files = shop.read_store_files();
        assert_eq!(get_ingest_counts(&shop.run_json("ingest probe.csv --dry-run")), PROBE_COUNTS);
        assert_eq!(shop.run_json("undo --dry-run")["restored"], 1);
        shop.run_ok("backup copy");
        assert!(shop.read_store_files() == files, "format {format}");

        assert_eq!(shop.run_json("migrate --db copy")["from_format"], CURRENT_FORMAT);
        shop.run_ok("check --db copy");
        assert_eq!(shop.run_ok("export reviews --db copy"), shop.run_ok("export reviews"));
        assert_eq!(shop.query_items("recommend --all --db copy").len(), shop.query_items("recommend --all").len());
    }
}

#[cfg(unix)]
#[test]
fn read_only_old_store_fails_with_a_hint_to_migrate() {
    for (format, archive) in RELEASED_FORMATS {
        let shop = unpack_fixture(archive);
        let files = shop.read_store_files();
        for command_line in ["recommend ann", "check", "migrate"] {
            let output = crate::sharing::run_read_only(&shop, command_line);
            assert_eq!(output.exit_code, Some(1), "{command_line}");
            assert!(output.stderr.contains(&format!("has format {format}")), "{command_line}: {}", output.stderr);
            assert!(output.stderr.contains("`parvecmf migrate`"), "{command_line}: {}", output.stderr);
        }
        assert_eq!(crate::sharing::run_read_only(&shop, "undo --dry-run").exit_code, Some(0));
        assert!(shop.read_store_files() == files, "format {format}");
        shop.run_ok("migrate");
        assert_eq!(crate::sharing::run_read_only(&shop, "recommend ann").stdout, shop.run_ok("recommend ann"));
    }
}

#[test]
fn running_reader_migrates_a_restored_old_backup() {
    for (format, archive) in RELEASED_FORMATS {
        let shop = unpack_fixture(archive);
        fs::rename(shop.store_path(), shop.join_path("backup")).unwrap();
        shop.ingest_rows("bob,jam,5,,,plum\n", "");
        let mut reader = shop.spawn_command("recommend --users - -n 1 --format json");
        let mut responses = BufReader::new(reader.stdout.take().unwrap()).lines();
        let mut request_item = || {
            writeln!(reader.stdin.as_mut().unwrap(), "visitor").unwrap();
            serde_json::from_str::<serde_json::Value>(&responses.next().unwrap().unwrap()).unwrap()["item"].clone()
        };
        assert_eq!(request_item(), "jam");
        fs::rename(shop.store_path(), shop.join_path("replaced")).unwrap();
        fs::rename(shop.join_path("backup"), shop.store_path()).unwrap();
        assert_eq!(request_item(), shop.run_json("recommend visitor -n 1")["item"]);
        assert!(CommandOutput::wait_for(reader).stderr.contains(&describe_migration(format)));
    }
}

#[test]
fn concurrent_queries_migrate_once() {
    let shop = unpack_fixture(FORMAT_1);
    let children = [(); 4].map(|()| shop.spawn_command("recommend 007"));
    let outputs = children.map(CommandOutput::wait_for);
    assert!(outputs.iter().all(|output| output.exit_code == Some(0) && output.stdout == outputs[0].stdout));
    assert_eq!(outputs.iter().filter(|output| output.stderr.contains(&describe_migration(1))).count(), 1);
}

#[test]
fn killed_migration_loses_nothing() {
    const KILL_COUNT: u32 = 12;
    for (format, archive) in RELEASED_FORMATS {
        let reference = unpack_fixture(archive);
        let start = Instant::now();
        reference.run_ok("migrate");
        let (duration, expected_reviews) = (start.elapsed(), reference.run_ok("export reviews --ids"));
        for kill_index in 0..KILL_COUNT {
            let shop = unpack_fixture(archive);
            let mut child = shop.spawn_command("migrate");
            thread::sleep(duration * kill_index / KILL_COUNT);
            child.kill().unwrap();
            child.wait().unwrap();
            assert_eq!(shop.run_ok("export reviews --ids"), expected_reviews, "format {format}, kill {kill_index}");
            shop.run_ok("check");
            assert_eq!(get_ingest_counts(&shop.run_json("ingest probe.csv --dry-run")), PROBE_COUNTS);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn migration_without_memory_to_retrain_keeps_the_old_format() {
    let shop = unpack_fixture(FORMAT_1);
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "ulimit -d 56000; exec \"$0\" --threads 1 migrate", env!("CARGO_BIN_EXE_parvecmf")]);
    let output = CommandOutput::wait_for(shop.configure_command(command).spawn().unwrap());
    assert!(output.exit_code == Some(1) && output.stderr.contains("needs about"), "{}", output.stderr);
    let connection = Connection::open(shop.store_path().join("reviews.db")).unwrap();
    assert_eq!(connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).unwrap(), 1);
}

#[test]
fn undo_that_was_interrupted_in_format_1_does_not_revert_a_second_load() {
    let shop = unpack_fixture(FORMAT_1);
    execute_sql(&shop, "UPDATE state SET unlearn = last_review + 1");
    assert_eq!(shop.run_json("undo")["removed"], 0);
    assert_eq!(shop.run_ok("export reviews --helpful --format json"), read_text(&shop, "reviews.jsonl"));
    assert_eq!(shop.run_json("status")["model_behind"], false);
}

#[test]
fn id_that_format_1_stored_as_a_float_matches_its_canonical_spelling() {
    let shop = unpack_fixture(FORMAT_1);
    execute_sql(&shop, "UPDATE users SET name = '7.0' WHERE name = 'user-0'");
    assert_eq!(shop.query_column("recommend 7 -n 1", "basis"), ["personal"]);
    assert_eq!(shop.query_column("export reviews", "user")[0], "7.0");
    assert_eq!(shop.run_json("forget 7")["users"], 1);
}

#[test]
fn migration_erases_words_of_user_forgotten_in_format_1() {
    for archive in [FORMAT_1_UPGRADES, FORMAT_2_UPGRADES] {
        let shop = unpack_fixture(archive);
        let contains_word = |store: &str| {
            let files = read_files_recursively(&shop.join_path(store));
            files.values().any(|bytes| memchr::memmem::find(bytes, b"quillfeather").is_some())
        };
        shop.run_ok("backup copy --db forgot");
        assert!(contains_word("forgot") && !contains_word("copy"));
        shop.run_ok("status --db forgot");
        assert!(!contains_word("forgot"));
        assert_eq!(
            shop.ingest_csv("user,item,rating,text\nann,tea,5,ask quillfeather\n", "--db forgot"),
            [0, 0, 0, 0, 1]
        );
        shop.run_ok("check --db forgot");
    }
}

#[test]
fn undo_follows_order_and_times_of_format_1_loads() {
    let shop = unpack_fixture(FORMAT_1_UPGRADES);
    for command_line in ["undo --dry-run", "undo --yes", "undo --dry-run"] {
        shop.assert_fails(&format!("{command_line} --db catalog-last"), 1, "catalogue load by release 0.1.0");
    }
    // The loads: an ingest, a catalogue, an ingest, an undone ingest, an ingest, and a duplicate of that.
    let history = shop.run_json_rows("history --kind ingest --db loads");
    for run_index in [3, 1] {
        let preview = shop.run_json("undo --dry-run --db loads");
        assert_eq!(preview["time"], history[run_index]["time"]);
        assert_eq!(shop.run_json("undo --yes --db loads")["time"], preview["time"]);
    }
    shop.assert_fails("undo --yes --db loads", 1, "catalogue load by release 0.1.0");
    assert_eq!(shop.run_json("status --db loads")["reviews"], 2);
    shop.run_ok("check --db loads");
}

#[test]
fn resent_format_1_dump_is_a_duplicate_and_similar_dumps_are_not() {
    // The store ingested `u1,i1,5 u2,i1,3 ,i1,3`, then `u1,i1,1 u3,i1,3`, then `u4,i1,2`.
    for archive in [FORMAT_1_UPGRADES, FORMAT_2_UPGRADES] {
        for (rows, expected) in [
            ("u1,i1,5 u2,i1,3 ,i1,3", [0, 0, 3, 0, 0]),
            ("u1,i1,5 u3,i1,3", [0, 1, 1, 0, 0]),
            ("u1,i1,5 u4,i1,2", [0, 1, 1, 0, 0]),
            ("u1,i1,5", [0, 1, 0, 0, 0]),
        ] {
            let (shop, dump) = (unpack_fixture(archive), format!("user,item,rating\n{}\n", rows.replace(' ', "\n")));
            assert_eq!(shop.ingest_csv(&dump, "--db edits --dry-run"), expected, "{rows}");
            assert_eq!(shop.ingest_csv(&dump, "--db edits"), expected, "{rows}");
        }
    }
}

#[test]
fn resent_format_1_dump_restores_fields_that_a_later_dump_blanked() {
    let shop = unpack_fixture(FORMAT_1_UPGRADES);
    assert_eq!(get_ingest_counts(&shop.run_json("ingest texts.csv --db blanked")), [0, 1, 2, 0, 0]);
    assert_eq!(shop.query_column("export reviews --db blanked", "text"), ["", "changed my mind", "green and fresh"]);
}

#[test]
fn format_1_placeholder_user_becomes_one_guest_per_review() {
    let shop = unpack_fixture(FORMAT_1_UPGRADES);
    shop.run_ok("ingest anonymous.csv --guest Anonymous --db anonymous");
    let status = shop.run_json("status --db anonymous");
    assert!(status["reviews"] == 4 && status["users"] == 0, "{status}");
}

/// The columns that format 2 and the current format both export.
fn export_all_rows(shop: &TestShop) -> [Vec<String>; 2] {
    [
        shop.export_sorted("reviews", "user,item,rating,time,text"),
        shop.export_sorted("events", "user,item,event,time,quantity,order"),
    ]
}

#[test]
fn dumps_of_format_2_add_nothing_when_resent_or_extended() {
    for (file, new_row, duplicate_count, forgotten_count) in [
        ("reviews.csv", "r20,gus,tea,4,2024-03-09T10:00:01Z,", 8, 3),
        ("orders.csv", "20,gus,tea,1,2024-03-09T10:00:01Z,completed", 7, 1),
        ("views.csv", "e-q9,gus,tea,view,1709978401250", 3, 0),
    ] {
        for is_resent_first in [true, false] {
            let shop = unpack_fixture(FORMAT_2_IDENTITY);
            let (dump, before) = (read_text(&shop, file), export_all_rows(&shop));
            if is_resent_first {
                assert_eq!(shop.ingest_csv(&dump, "")[..2], [0, 0], "{file}");
                assert_eq!(export_all_rows(&shop), before, "{file}");
            }
            let counts = shop.ingest_csv(&format!("{dump}{new_row}\n"), "");
            assert_eq!(counts, [1, 0, duplicate_count, 0, forgotten_count], "{file}");
            shop.run_ok("check");
            shop.run_ok("undo");
            assert_eq!(export_all_rows(&shop), before, "{file}");
        }
    }
}

#[test]
fn full_export_matches_rows_of_format_2() {
    let shop = unpack_fixture(FORMAT_2_IDENTITY);
    let [_, events] = export_all_rows(&shop);
    let summary = shop.run_json("ingest orders.csv name-orders.csv views.csv --replace");
    assert!(get_ingest_counts(&summary) == [0, 0, 11, 0, 1] && summary["removed"] == 0, "{summary}");
    assert_eq!(export_all_rows(&shop)[1], events);

    assert_eq!(shop.run_json("ingest reviews.csv names.csv --replace")["removed"], 0);
    let reviews = shop.export_sorted("reviews --ids", "user,item,rating,review_id");
    assert_eq!(
        reviews.join(" "),
        ",jam,3, ,jam,4,r3 ,rye,2, ,rye,4, ,rye,4, Dan@Example.com,jam,4, Dan@Example.com,tea,2, \
         Dan@Example.com,tea,5, Sam,jam,1,s1 Sam,jam,5,s2 ann,tea,5,r1 bob,tea,2,r2 cy,rye,3,"
    );
    shop.run_ok("check");
}

#[test]
fn order_lines_of_format_2_are_updated() {
    let shop = unpack_fixture(FORMAT_2_IDENTITY);
    let before = export_all_rows(&shop);
    let dump = read_text(&shop, "orders.csv").replace("jam,2", "jam,6").replace("failed", "completed");
    assert_eq!(shop.ingest_csv(&dump.replace("3,,tea", "3,gus,tea"), ""), [0, 3, 4, 0, 1]);
    let mut lines = shop.export_sorted("events", "order,user,event,quantity");
    lines.retain(|line| line.starts_with(['1', '2', '3']));
    assert_eq!(lines, ["1,ann,purchase,1", "1,ann,purchase,6", "2,bob,purchase,1", "3,gus,purchase,1"]);
    assert_eq!(shop.query_items("recommend bob --again"), ["rye"]);
    shop.run_ok("undo");
    assert_eq!(export_all_rows(&shop), before);
    shop.run_ok("check");
}

#[test]
fn rows_erased_in_format_2_stay_out() {
    let shop = unpack_fixture(FORMAT_2_IDENTITY);
    let reviews = "review_id,user,item,rating,time,updated_at,text\n\
                   r9,,tea,4,2024-03-03T10:00:09.250Z,2024-06-01,buy cheaper pills\n\
                   r30,Eve@Example.com,jam,1,2024-03-03,2024-06-01,\n\
                   r31,FAY@Example.com,rye,1,2024-03-03,2024-06-01,\n";
    let orders = "order,user,item,quantity,time\n\
                  4,,rye,2,2024-03-01T11:00:04.250Z\n\
                  4,eve@example.com,rye,2,2024-03-01T11:00:04.250Z\n\
                  30,Fay@example.com,rye,1,2024-03-01T11:00:30Z\n";
    let before = export_all_rows(&shop);
    for dump in [reviews, orders] {
        assert_eq!(shop.ingest_csv(dump, ""), [0, 0, 0, 0, 3], "{dump}");
    }
    assert_eq!(export_all_rows(&shop), before);
}

#[test]
fn format_2_migration_merges_spellings_of_an_email_address() {
    for spelling in ["Dan@Example.com", "dan@example.com", "dAN@EXAMPLE.COM"] {
        let shop = unpack_fixture(FORMAT_2_IDENTITY);
        let mut rows = export_all_rows(&shop).concat();
        rows.retain(|row| row.contains('@'));
        assert_eq!(
            rows,
            [
                "Dan@Example.com,jam,4,1709546402,",
                // A migration drops no review, even if the merged user has two of one item.
                "Dan@Example.com,tea,2,1709546401,ask quillfeather",
                "Dan@Example.com,tea,5,1709632801,second thoughts",
                "Dan@Example.com,rye,purchase,1709636401,1,5"
            ]
        );
        let status = shop.run_json("status");
        assert!(status["users"] == 5 && status["model_behind"] == false, "{status}");
        assert_eq!(shop.query_items(&format!("recommend {spelling} --again")), ["rye"]);
        assert_eq!(shop.query_items(&format!("recommend {spelling}")), [""; 0]);
        shop.run_ok("check");

        assert_eq!(shop.run_json(&format!("forget {spelling}"))["users"], 1);
        for text in ["quillfeather", "Dan@", "dan@", "DAN@"] {
            shop.assert_store_excludes(text);
        }
        assert_eq!(get_ingest_counts(&shop.run_json("ingest name-orders.csv")), [0, 0, 0, 0, 1]);
        shop.run_ok("check");
    }
}

#[test]
fn undo_reverts_format_2_loads_of_a_merged_user() {
    let shop = unpack_fixture(FORMAT_2_IDENTITY);
    for _ in ["name-orders.csv", "names.csv"] {
        shop.run_ok("undo --yes");
        shop.run_ok("check");
    }
    assert_eq!(export_all_rows(&shop).map(|rows| rows.len()), [8, 11]);
}
