//! Corrupt stores, files of other programs, and disk usage.

use std::{fs, ops::Range, path::Path};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use xxhash_rust::xxh3::xxh3_64;

use crate::harness::{FAST_TRAINING_FLAGS, SAMPLE_DATA, TestShop};

const RECOMMEND_ALL: &str = "recommend --all --format csv";

// A layer file starts with 8 bytes of magic number and version, then these two fields, then the JSON header.
const HEADER_LENGTH_FIELD: Range<usize> = 8..16;
const HEADER_CHECKSUM_FIELD: Range<usize> = 16..24;

/// Returns the byte range of a layer's JSON header. The tables follow it.
fn locate_header(layer: &[u8]) -> Range<usize> {
    let header_len = u64::from_le_bytes(layer[HEADER_LENGTH_FIELD].try_into().unwrap()) as usize;
    HEADER_CHECKSUM_FIELD.end..HEADER_CHECKSUM_FIELD.end + header_len
}

fn corrupt_middle_bytes(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 64].iter_mut().for_each(|byte| *byte ^= 0x55);
    fs::write(path, bytes).unwrap();
}

/// Changes the name of `table` in a layer's header and updates the checksum, like a release that renamed the table.
fn rename_table(path: &Path, table: &str) {
    let mut bytes = fs::read(path).unwrap();
    let (header, key) = (locate_header(&bytes), r#""name":""#);
    let offset = memchr::memmem::find(&bytes[header.clone()], format!("{key}{table}\"").as_bytes()).unwrap();
    bytes[header.start + offset + key.len()] = b'_';
    let checksum = xxh3_64(&bytes[header]).to_le_bytes();
    bytes[HEADER_CHECKSUM_FIELD].copy_from_slice(&checksum);
    fs::write(path, bytes).unwrap();
}

#[test]
fn next_writer_rebuilds_unreadable_model_copy() {
    let shop = TestShop::with_sample_data();
    shop.ingest_rows("ann,tea-x,5,,,green tea\n", "");
    let expected_lists = shop.run_ok(RECOMMEND_ALL);
    let truncate_layer = || fs::write(shop.find_largest_entry("serving."), "cut").unwrap();
    let remove_sled = || fs::remove_dir_all(shop.find_largest_entry("model-")).unwrap();
    let corruptions: [&dyn Fn(); 6] = [
        &truncate_layer,
        &|| fs::remove_file(shop.find_largest_entry("serving.")).unwrap(),
        &|| fs::write(shop.find_largest_entry("serving.head"), "junk").unwrap(),
        &remove_sled,
        &|| fs::write(shop.find_largest_entry("model-").join("db"), [7; 9000]).unwrap(),
        &|| fs::write(shop.find_largest_entry("model-").join("conf"), "junk of some length").unwrap(),
    ];
    for (index, corrupt_store) in corruptions.iter().enumerate() {
        corrupt_store();
        shop.assert_fails("check", 1, "--repair");
        shop.run_ok("status");
        assert_eq!(shop.ingest_rows("", "")["retrained"], false, "corruption {index}");
        shop.run_ok("check");
        assert!(shop.run_ok(RECOMMEND_ALL) == expected_lists, "corruption {index}");
    }

    truncate_layer();
    remove_sled();
    shop.assert_fails("recommend ann", 1, "--repair");
    assert_eq!(shop.ingest_rows("", "")["retrained"], true);
    assert_eq!(shop.query_column("recommend ann -n 1", "basis"), ["personal"]);
}

#[test]
fn check_detects_corruption_and_repair_rebuilds_derived_data() {
    let shop = TestShop::with_sample_data();
    let expected_lists = shop.run_ok(RECOMMEND_ALL);
    corrupt_middle_bytes(&shop.find_largest_entry("serving."));
    shop.assert_fails("check", 1, "checksum mismatch in table");
    assert_eq!(shop.run_json("check --repair")["repaired"].as_array().unwrap().len(), 1);
    assert!(shop.run_ok(RECOMMEND_ALL) == expected_lists);

    let database = rusqlite::Connection::open(shop.store_path().join("reviews.db")).unwrap();
    database.execute("UPDATE items SET versions = 0 WHERE id = 3", []).unwrap();
    shop.assert_fails("check", 1, "incorrect review count");
    shop.run_ok("check --repair");
    database.execute("UPDATE reviews SET text = 'corrupt' WHERE id = 9", []).unwrap();
    shop.assert_fails("check --repair", 1, "restore a backup");
}

#[test]
fn backup_of_damaged_store_writes_copy_and_fails() {
    let shop = TestShop::with_sample_data();
    let assert_backup_fails = |target: &str, problem: &str| {
        shop.assert_fails(&format!("backup {target}"), 1, problem);
        assert_eq!(shop.run_json(&format!("--db {target} status"))["reviews"], SAMPLE_DATA.reviews);
    };
    let corruptions: [(&dyn Fn(), &str); 4] = [
        (&|| corrupt_middle_bytes(&shop.find_largest_entry("serving.")), "checksum mismatch in table"),
        (&|| fs::remove_file(shop.find_largest_entry("serving.head")).unwrap(), "serving.head is missing"),
        (&|| fs::write(shop.find_largest_entry("model-").join("db"), [7; 9000]).unwrap(), "damaged (model-"),
        (&|| fs::remove_dir_all(shop.find_largest_entry("model-")).unwrap(), "damaged (model-"),
    ];
    for (index, (corrupt_store, problem)) in corruptions.into_iter().enumerate() {
        corrupt_store();
        assert_backup_fails(&format!("copy-{index}"), problem);
        shop.run_ok(&format!("--db copy-{index} check"));
        shop.run_ok("check --repair");
    }
    shop.run_ok("backup valid");

    let database_path = shop.store_path().join("reviews.db");
    let database = rusqlite::Connection::open(&database_path).unwrap();
    database.execute("UPDATE reviews SET text = 'corrupt' WHERE id = 9", []).unwrap();
    assert_backup_fails("changed-row", "1 reviews have a checksum mismatch");

    let query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'reviews_by_time'";
    let page_offset: u32 = database.query_row(query, [], |row| row.get(0)).unwrap();
    drop(database);
    let mut bytes = fs::read(&database_path).unwrap();
    bytes[page_offset as usize..][..64].fill(0x55);
    fs::write(&database_path, bytes).unwrap();
    shop.assert_fails("backup malformed-page", 1, "the backup is in malformed-page, but the store is damaged");
    assert_eq!(shop.run_ok("--db malformed-page export reviews"), shop.run_ok("export reviews"));
}

#[test]
fn missing_required_table_fails_queries_until_repair() {
    let shop = TestShop::with_sample_data();
    let expected_lists = shop.run_ok(RECOMMEND_ALL);
    for table in ["item factors", "user histories", "index rows", "word vectors"] {
        rename_table(&shop.find_largest_entry("serving."), table);
        let message = format!("missing the required table {table:?}");
        shop.assert_fails("recommend user-1", 1, &message);
        shop.assert_fails("check", 1, &message);
        shop.run_ok("check --repair");
        assert!(shop.run_ok(RECOMMEND_ALL) == expected_lists, "{table}");
    }

    // Without the sled copy, the repair must train.
    rename_table(&shop.find_largest_entry("serving."), "item factors");
    fs::remove_dir_all(shop.find_largest_entry("model-")).unwrap();
    shop.run_ok("check --repair");
    assert_eq!(shop.query_column("recommend user-1 -n 1", "basis"), ["personal"]);
}

#[test]
fn corrupt_tables_do_not_crash_queries() {
    const ROUND_COUNT: usize = 24;
    const QUERIES: [&str; 9] = [
        "recommend --all",
        "recommend --text green+tea --liked tea-x",
        "similar --all",
        "similar --user ann",
        "explain user-1 tea-x",
        "predict ann tea-x",
        "export vectors --of words",
        "export vectors --of items",
        "status",
    ];
    let shop = TestShop::with_sample_data();
    shop.ingest_rows("ann,tea-x,5,,,green tea\nuser-1,tea-x,5,,,tea\n", "");
    let valid_outputs = QUERIES.map(|query| shop.run_ok(query));
    let mut layers = shop.read_store_files();
    layers.retain(|path, _| {
        path.file_name().unwrap().to_string_lossy().starts_with("serving.") && !path.ends_with("serving.head")
    });
    assert_eq!(layers.len(), 2, "expected a base layer and a patch");
    let (mut rng, mut has_read_corruption) = (Xoshiro256PlusPlus::seed_from_u64(1), [false; QUERIES.len()]);
    for round in 0..ROUND_COUNT {
        for (path, valid_bytes) in &layers {
            // The header stays intact, since its checksum would stop the query before it reads a table.
            let (mut bytes, tables) = (valid_bytes.clone(), locate_header(valid_bytes).end..valid_bytes.len());
            // High bits produce huge offsets and keys, and NaN.
            let high_bits = if round % 2 == 0 { 0 } else { 0xf0 };
            for _ in 0..tables.len() >> (3 + round / 3) {
                bytes[rng.random_range(tables.clone())] = rng.random::<u8>() | high_bits;
            }
            fs::write(path, bytes).unwrap();
        }
        for (index, query) in QUERIES.iter().enumerate() {
            let output = shop.run_command(query);
            // Corruption can make an id or a word unknown, or a solve non-finite. Any other failure is a bug.
            let is_expected_error = output.exit_code == Some(1)
                && ["is not in the model", "no known word", "diverged"]
                    .iter()
                    .any(|message| output.stderr.contains(message));
            assert!(output.exit_code == Some(0) || is_expected_error, "round {round}, {query}: {}", output.stderr);
            has_read_corruption[index] |= output.exit_code == Some(0) && output.stdout != valid_outputs[index];
        }
        shop.assert_fails("check", 1, "checksum mismatch in table");
    }
    for (query, has_read_corruption) in QUERIES.into_iter().zip(has_read_corruption) {
        assert!(has_read_corruption || query == "status", "`{query}` never read a corrupt table");
    }
}

#[test]
fn model_ahead_of_restored_database_is_retrained() {
    let shop = TestShop::with_sample_data();
    shop.run_ok("backup copy");
    shop.ingest_rows("ann,tea-x,5,,,green tea\n", "");
    fs::copy(shop.join_path("copy/reviews.db"), shop.store_path().join("reviews.db")).unwrap();
    shop.assert_fails("check", 1, "ahead");
    assert_eq!(shop.ingest_rows("bob,jam,2,,,stale\n", "")["retrained"], true);
    shop.run_ok("check");
}

#[test]
fn diverged_training_keeps_previous_model_and_settings() {
    let shop = TestShop::with_sample_data();
    let expected_lists = shop.run_ok(RECOMMEND_ALL);
    let extreme_flags = "--model paper --prior-strength 1e9 --confidence-rated 1e9 --confidence-unrated 0 \
                         --lambda-user 1e-6 --lambda-item 1e-6";
    shop.assert_fails(&format!("train {extreme_flags}"), 1, "diverged");
    assert!(shop.run_ok(RECOMMEND_ALL) == expected_lists);
    assert_eq!(shop.run_json("train")["settings"]["model"], "blend");
}

#[test]
fn newer_format_and_foreign_files_are_not_modified() {
    let shop = TestShop::with_sample_data();
    fs::create_dir(shop.store_path().join("model-2")).unwrap();
    let foreign_paths = ["notes.txt", "serving.csv", "model-2/weights.bin"].map(|name| shop.store_path().join(name));
    foreign_paths.iter().for_each(|path| fs::write(path, "foreign").unwrap());
    for command_line in ["train", "forget user-1", "check --repair"] {
        shop.run_ok(command_line);
    }
    assert!(foreign_paths.iter().all(|path| path.exists()));

    fs::create_dir_all(shop.join_path("occupied/model-1")).unwrap();
    fs::create_dir(shop.join_path("other")).unwrap();
    let foreign_database = rusqlite::Connection::open(shop.join_path("other/reviews.db")).unwrap();
    foreign_database.execute("CREATE TABLE notes (text)", []).unwrap();
    for command_line in ["--db occupied ingest all.jsonl", "--db other ingest all.jsonl", "backup other"] {
        shop.assert_fails(command_line, 1, "conflicts with a new store");
    }

    let database = rusqlite::Connection::open(shop.store_path().join("reviews.db")).unwrap();
    database.execute_batch("PRAGMA user_version = 99; PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let files = shop.read_store_files();
    for command_line in ["recommend user-2", "ingest all.jsonl", "check --repair", "hide tea", "migrate"] {
        shop.assert_fails(command_line, 1, "upgrade");
    }
    assert!(shop.read_store_files() == files);
}

#[test]
fn incremental_ingests_use_under_twice_the_disk_of_one_ingest() {
    let (incremental, reference) = (TestShop::new(), TestShop::with_sample_data());
    let reviews: Vec<_> = SAMPLE_DATA.iter().collect();
    let get_disk_bytes = |shop: &TestShop| shop.run_json("status")["disk_bytes"].as_u64().unwrap();
    let max_bytes = 2 * get_disk_bytes(&reference);
    for batch in [&reviews[..900]].into_iter().chain(reviews[900..].chunks(10)) {
        incremental.write_reviews("batch.jsonl", batch.to_vec());
        incremental.run_ok(&format!("ingest batch.jsonl --retrain never {FAST_TRAINING_FLAGS}"));
        let disk_bytes = get_disk_bytes(&incremental);
        assert!(disk_bytes < max_bytes, "{disk_bytes} bytes exceed the limit of {max_bytes}");
    }
    assert_eq!(incremental.run_ok("export reviews"), reference.run_ok("export reviews"));
    incremental.run_ok("check");
}
