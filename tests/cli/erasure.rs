//! `undo`, `remove` and `forget`.

use parvecmf::Review;
use serde_json::json;

use crate::harness::{FAST_TRAINING_FLAGS, SAMPLE_DATA, TestShop, get_ingest_counts, read_files_recursively};

fn capture_outputs(shop: &TestShop) -> String {
    ["export reviews", "recommend --all", "similar --all", "export vectors --of items", "export vectors --of words"]
        .map(|line| shop.run_ok(&format!("{line} --format json")))
        .concat()
}

#[test]
fn undo_restores_every_query_result() {
    let shop = TestShop::with_sample_data();
    let (before, first) = (capture_outputs(&shop), SAMPLE_DATA.iter().next().unwrap());
    let rows = format!("user-0,{},1,1500000000,,an edit\nstaging,test-item,5,,,tea\n", first.item);
    shop.ingest_rows(&rows, "");
    assert!(capture_outputs(&shop) != before);
    // A repeated ingest changes nothing, so `undo` skips it.
    shop.ingest_rows(&rows, "");
    let (files, preview) = (shop.read_store_files(), shop.run_json("undo --dry-run"));
    assert!(
        shop.read_store_files() == files
            && preview["removed"] == 2
            && preview["restored"] == 1
            && preview["kind"] == "ingest"
    );
    assert_eq!(shop.run_json("undo"), preview);
    assert!(capture_outputs(&shop) == before);
    assert_eq!(get_ingest_counts(&shop.ingest_rows(&rows, "")), [1, 1, 0, 0, 0]);

    assert_eq!(shop.run_json("train")["reviews"], SAMPLE_DATA.reviews + 1);
    assert_eq!(shop.run_json("undo")["retrained"], true);
    assert!(capture_outputs(&shop) == before);
    shop.assert_fails("undo", 1, "--yes");
    shop.run_ok("undo --yes");
    assert_eq!(shop.run_json("status")["reviews"], 0);
    shop.assert_fails("undo", 1, "no ingest");
    assert_eq!(shop.run_json("status")["settings"]["dims"], 64);
}

#[test]
fn catalog_load_can_be_undone_or_replaced() {
    let shop = TestShop::with_sample_data();
    let items = shop.query_items("recommend nobody -n 6");
    let write_catalog = |header: &str, items: &[String], fields: &str| {
        shop.write_file(
            "catalog.csv",
            items.iter().fold(format!("{header}\n"), |csv, item| format!("{csv}{item},{fields}\n")),
        );
    };
    write_catalog("item,title", &items, "Right");
    shop.run_ok("catalog catalog.csv");
    let before = capture_outputs(&shop);
    write_catalog("item,title,group,description", &[&items[1..], &["stray".into()]].concat(), "Wrong,one,green tea");
    shop.run_ok("catalog catalog.csv");
    assert!(capture_outputs(&shop) != before);
    let undone = shop.run_command("undo");
    assert!(undone.stderr.contains("the catalogue load of") && capture_outputs(&shop) == before);

    shop.run_ok("catalog catalog.csv");
    write_catalog("item,title", &items[..2], "Right");
    shop.assert_fails("catalog catalog.csv --replace", 1, "--yes");
    for (header, fields) in
        [("item,titel,group,description", "Right,one,tea"), ("item,title,group,description", ",one,tea")]
    {
        write_catalog(header, &items, fields);
        shop.assert_fails("catalog catalog.csv --replace", 1, "6 of the 7 titles");
    }
    write_catalog("item,title", &items, "Right");
    assert_eq!(shop.run_json("catalog catalog.csv --replace --yes")["removed"], 1);
    assert_eq!(shop.query_items("recommend nobody -n 6"), items);
    assert!(!shop.run_ok("recommend nobody -n 999").contains("stray"));
    assert_eq!(shop.run_json("catalog catalog.csv --replace")["unchanged"], 6);
}

#[test]
fn undo_reclaims_disk_space() {
    let shop = TestShop::with_sample_data();
    let get_disk_bytes = || shop.run_json("status")["disk_bytes"].as_u64().unwrap();
    let before = get_disk_bytes();
    shop.ingest_rows(
        &(0..20_000).map(|id| format!("wrong-{id},wrong-{id},5,,,\n")).collect::<String>(),
        "--retrain never",
    );
    shop.run_ok("undo --yes");
    shop.ingest_rows("ann,tea-x,5,,,tea\n", "");
    shop.run_ok("train");
    assert!(get_disk_bytes() < 2 * before, "{} bytes against {before}", get_disk_bytes());
}

#[test]
fn tombstone_rejects_removed_review() {
    let shop = TestShop::with_sample_data();
    let spam = "spammer,spam-item,5,1400000000,,buy now\n";
    shop.ingest_rows(spam, "");
    shop.write_file("spam.csv", "user,item\nspammer,spam-item\nspammer,other\n");
    assert_eq!(shop.run_json("remove --pairs spam.csv"), json!({"removed": 1, "not_found": 1}));
    assert_eq!(get_ingest_counts(&shop.ingest_rows(spam, "")), [0, 0, 0, 0, 1]);
    assert_eq!(shop.query_items("recommend spammer -n 999").len(), SAMPLE_DATA.items);
    assert_eq!(
        get_ingest_counts(&shop.ingest_rows("spammer,spam-item,3,1500000000,,a real one\n", "")),
        [1, 0, 0, 0, 0]
    );
}

#[test]
fn tombstone_rejects_review_with_changed_user_column() {
    const LONG_TEXT: &str = "ask Quillfeather at the second door on the left";
    for (before, after) in [
        (",ann,tea,1,1000,too bitter", ",,tea,1,1000,too bitter"),
        (",ann,tea,1,,far too bitter", ",,tea,1,,far too bitter"),
        (",ann,tea,1,1000,LONG_TEXT", ",,tea,1,2000,LONG_TEXT"),
        (",ann,tea,1,1000,LONG_TEXT", ",deleted-17,tea,1,1000,LONG_TEXT"),
        (",ann,tea,1,,", ",ann,tea,1,, --guest ann"),
        ("7,ann,tea,1,,bitter", "7,,tea,2,,sour"),
        ("7,ann,tea,1,,bitter", "7,deleted-17,tea,2,,sour"),
        ("7,,tea,1,,bitter", "7,ann,tea,2,,sour"),
        ("7,,tea,1,,bitter", "7,,tea,1,,sour"),
        (",,tea,1,1000,bitter", ",ann,tea,1,1000,bitter"),
        (",,tea,1,,LONG_TEXT", ",ann,tea,2,,LONG_TEXT"),
    ] {
        for erasure in ["remove --number 1", "forget ann"].iter().take(1 + usize::from(before.contains("ann"))) {
            let (shop, (after, flags)) = (TestShop::new(), after.split_at(after.find(" --").unwrap_or(after.len())));
            let to_csv =
                |row: &str| format!("review_id,user,item,rating,time,text\n{}\n", row.replace("LONG_TEXT", LONG_TEXT));
            shop.ingest_csv(&to_csv(&format!("{before}\n,bob,jam,4,,")), "");
            shop.run_ok(erasure);
            assert_eq!(shop.ingest_csv(&to_csv(after), flags), [0, 0, 0, 0, 1], "{before}, {erasure}, {after}");
        }
    }
}

#[test]
fn tombstone_rejects_one_generic_review_in_overlapping_dump() {
    let shop = TestShop::new();
    shop.ingest_rows("ann,tea,1,,,awful\nbob,jam,4,,,\n", "");
    shop.run_ok("forget ann");
    assert_eq!(
        get_ingest_counts(&shop.ingest_rows(",tea,1,,,awful\n,tea,1,,,awful\nbob,jam,4,,,\n", "")),
        [1, 0, 1, 0, 1]
    );
}

#[test]
fn tombstone_allows_same_text_from_other_user() {
    let shop = TestShop::new();
    shop.ingest_rows("ann,tea,5,1000,,very good tea\nbob,tea,5,1000,,very good tea\nAnonymous,jam,1,,,\n", "");
    shop.run_ok("forget ann");
    shop.run_ok("remove --number 3");
    let rows = "bob,tea,5,1000,,very good tea\ncy,tea,5,1000,,very good tea\n,tea,5,2000,,very good tea\n";
    assert_eq!(
        get_ingest_counts(&shop.ingest_rows(&format!("{rows}Anonymous,jam,4,,,\n"), "--guest Anonymous")),
        [3, 0, 1, 0, 0]
    );
}

#[test]
fn forget_erases_reviews_of_guest_placeholder() {
    let shop = TestShop::new();
    let rows = ["annika,tea,5,1000,,quillfeather before\n", "annika,jam,5,2000,,quillfeather after\n"];
    shop.ingest_rows(&format!("{}bob,tea,4,,,fine\n,tea,3,,,another guest\n", rows[0]), "");
    shop.ingest_rows(rows[1], "--guest annika");
    assert_eq!(shop.run_json("forget annika"), json!({"users": 1, "reviews": 2, "not_found": 0, "events": 0}));
    for trace in ["quillfeather", "annika"] {
        assert!(
            shop.read_store_files().values().all(|bytes| memchr::memmem::find(bytes, trace.as_bytes()).is_none()),
            "{trace}"
        );
    }
    assert_eq!(get_ingest_counts(&shop.ingest_rows(&rows.concat(), "--guest annika")), [0, 0, 0, 0, 2]);
    assert_eq!(shop.export_review_rows().len(), 2);
    shop.run_ok("check");
}

#[test]
fn forget_removes_user_from_all_results_and_files() {
    const USER: &str = "ann.example@mail.test";
    let shop = TestShop::new();
    let rename = |review: Review| match review.user.as_deref() {
        Some("user-5") => Review {
            user: Some(USER.into()),
            text: format!("my own private sentence, ask Quillfeather on 07700900123, {}", review.text),
            ..review
        },
        _ => review,
    };
    shop.write_reviews("all.jsonl", SAMPLE_DATA.iter().map(rename));
    shop.run_ok(&format!("ingest all.jsonl {FAST_TRAINING_FLAGS}"));
    shop.ingest_rows(&format!("{USER},tea-x,2,1400000000,,my own private sentence again\n"), "");
    let vectors = ["users", "reviews"].map(|kind| shop.run_ok(&format!("export vectors --of {kind}"))).concat();
    let user_vectors = vectors.lines().filter(|line| line.starts_with(USER));
    // Review vectors are quantized to 8 bits and factors to 16, with the largest value mapped to the maximum integer.
    let to_stored_bytes = |line: &str| {
        let values = Vec::from_iter(line.split(' ').skip(1).map(|value| value.parse::<f32>().unwrap()));
        let max_abs = values.iter().fold(0.0, |max_abs, value| value.abs().max(max_abs));
        match line.contains('|') {
            true => values.iter().map(|value| (127.0 * value / max_abs).round() as i8 as u8).collect(),
            false => {
                values.iter().flat_map(|value| ((32767.0 * value / max_abs).round() as i16).to_le_bytes()).collect()
            }
        }
    };
    let traces: Vec<Vec<u8>> = user_vectors
        .map(to_stored_bytes)
        .chain([USER, "my own private sentence", "quillfeather", "07700900123"].map(Vec::from))
        .collect();
    let count_traces = || {
        let files = read_files_recursively(&shop.store_path());
        traces.iter().filter(|trace| files.values().any(|bytes| memchr::memmem::find(bytes, trace).is_some())).count()
    };
    assert_eq!(count_traces(), traces.len());
    std::fs::write(shop.find_largest_entry("model-").join(".DS_Store"), "").unwrap();

    let summary = shop.run_json(&format!("forget {USER}+ {USER}+"));
    let reviews = summary["reviews"].as_u64().unwrap();
    assert_eq!((count_traces(), reviews as usize, &summary["not_found"]), (0, traces.len() - 5, &json!(0)));
    shop.assert_fails("similar --text Quillfeather", 1, "no known word");
    shop.run_ok("similar --text green+tea");
    assert!(!capture_outputs(&shop).contains(USER) && !shop.run_ok("similar --user user-1 -n 999").contains(USER));
    assert_eq!(shop.query_column(&format!("recommend {USER} -n 1"), "basis"), ["fallback"]);

    assert_eq!(get_ingest_counts(&shop.run_json("ingest all.jsonl"))[4], reviews - 1);
    assert_eq!(count_traces(), 0);
    let future_time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
    assert_eq!(
        get_ingest_counts(&shop.ingest_rows(&format!("{USER},tea-x,5,{future_time},,back again\n"), "")),
        [1, 0, 0, 0, 0]
    );
}

/// The tombstones that release 0.2.0 writes for the rows below, with the salt `[0, 1, ..., 31]`. A stored hash cannot be
/// migrated, so a change to any of these lets erased rows back into existing stores.
const RELEASED_TOMBSTONES: [(&str, &str); 16] = [
    ("user ann", "d7b83d5c4eb43ae8152be423a8a19ae5aca27abbf818b50bcdd12dade10e99fb"),
    ("user cy", "bf8533fffa5fddcd979b09865dc6cd6ba097a28e4a80d78ae32e01ba4276396a"),
    ("pair bob, 7", "121be545b7633a698e3ecc9b6363a6fcbbb710084fb6e7f196093f4259a7474a"),
    ("future row of cy", "e1f30faceb8524f8a58bc7eb429e4ca39bf16a3cc545a14a9ca8be127055249e"),
    ("id r1", "8d104f135181f72f9e08a7f4e2b93669ddcb686645f505da966787d73a38d714"),
    ("id r1 with fingerprint", "52665785b1d0b6773d5e86801a316959c8dc44dd45fa55f68f2bbf1f1204a060"),
    ("text 1", "b4facb13213a0a34039036f054bd1dafda4e6d41700aec2e7fb022ffa48fec24"),
    ("version 1", "a00a02e0dcbfec3c25d31f62dfca8091eb836736886aaf931e4336ba9115efac"),
    ("version 2", "63612c5509c06eb7c6ddc7621f9547c3d7dfcace971f23b2adf5e6c3036de25d"),
    ("version 4", "731eff927d74da915cab8aa4179da673979b284b15edce03482b87ab4200bce6"),
    ("version 5", "3ac351173111b8be83395085b1707dd4d07fa67b87b8f099625be64b072859ed"),
    ("moment 2", "2afaa7757319c69cfc85a3bab2b7af1cb2a30a5838a80b69b88ee494e8071209"),
    ("moment, any text 4", "4b2f4f0b0eafc8487747892958cdbe2c3d8cb1238a9db62d67fa44b3c51cccde"),
    ("moment, any text 5", "defe3e740c0ef9444b84a984a47d3545a1d426a6010dfeedf53d6afb270489d7"),
    ("copy 3", "259ea23abb05b048f9dee90fd1aacfc13dd1c7f4d474657232568c8240f62d41"),
    ("order o1", "0e8e5fc76e40b34f89b04b61ccc4dcb1c0cdf7445420b8ca584a32a76697ce8c"),
];

#[test]
fn tombstone_hashes_match_released_values() {
    let shop = TestShop::new();
    for csv in [
        "review_id,user,item,rating,time,summary,text\n\
         r1,ann,tea,4,1500000001,Good,a long text that no two people would write independently\n\
         ,ann,jam,2.5,1500000002,,\n\
         ,,tea,3,,,fine\n",
        "user,item,rating,time\nbob,7,5,1500000003\ncy,7,5,1500000004\n",
        "user,item,event,time,order\nann,tea,purchase,1500000005,o1\n",
    ] {
        shop.write_file("dump.csv", csv);
        shop.run_ok(&format!("ingest dump.csv {FAST_TRAINING_FLAGS}"));
    }
    let connect = || rusqlite::Connection::open(shop.store_path().join("reviews.db")).unwrap();
    connect().execute("UPDATE state SET salt = ?", [Vec::from_iter(0..32u8)]).unwrap();
    // Ingest drops times more than a year ahead, so the fixed future time (2100-01-01) is set directly.
    connect().execute("UPDATE reviews SET time = 4102444801 WHERE id = 5", []).unwrap();
    for command in ["remove --number 3", "remove --number 4", "forget ann", "forget cy"] {
        shop.run_ok(command);
    }

    let connection = connect();
    let mut statement = connection.prepare("SELECT lower(hex(hash)) FROM erased").unwrap();
    let hashes: Vec<String> = statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    for (key, expected_hash) in RELEASED_TOMBSTONES {
        assert!(hashes.iter().any(|hash| hash == expected_hash), "tombstone {key:?} is missing from {hashes:?}");
    }
    assert_eq!(hashes.len(), RELEASED_TOMBSTONES.len());
}
