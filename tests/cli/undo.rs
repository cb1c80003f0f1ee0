//! `undo` of a training, its dry run, and its removal limit.

use std::fs;

use serde_json::Value;

use crate::harness::{SAMPLE_DATA, TestShop};

/// Runs `undo`, and asserts that its dry run wrote nothing and printed the same summary.
#[track_caller]
fn undo_after_dry_run(shop: &TestShop, flags: &str) -> Value {
    let (files, preview) = (shop.read_store_files(), shop.run_json("undo --dry-run"));
    assert!(shop.read_store_files() == files);
    assert_eq!(shop.run_json(&format!("undo {flags}")), preview);
    preview
}

#[test]
fn undo_reverts_changed_settings_and_keeps_rows() {
    let shop = TestShop::with_sample_data();
    shop.ingest_rows("ann,tea-x,5,,,green tea\n", "");
    for command_line in ["train --dims 2", "train --dims 4", "train --dims 4", "hide tea-x", "forget user-1"] {
        shop.run_ok(command_line);
    }
    let reviews = shop.export_review_rows();
    for expected_dims in [2, 16] {
        let summary = undo_after_dry_run(&shop, "");
        assert!(summary["kind"] == "train" && summary["removed"] == 0 && summary["retrained"] == true, "{summary}");
        let status = shop.run_json("status");
        assert!(status["settings"]["dims"] == expected_dims && status["model_behind"] == false, "{status}");
        assert!(shop.export_review_rows() == reviews);
        assert_eq!(shop.query_items("hide --list"), ["tea-x"]);
        shop.run_ok("check");
    }
    assert_eq!(undo_after_dry_run(&shop, "")["kind"], "ingest");
    undo_after_dry_run(&shop, "--yes");
    assert_eq!(shop.run_json("status")["settings"]["dims"], 64);
}

#[test]
fn dry_run_predicts_retraining_and_removal_limit() {
    let shop = TestShop::with_sample_data();
    shop.ingest_rows("ann,tea-x,5,,,green tea\n", "");
    assert!(!shop.run_command("undo --dry-run").stderr.contains("--yes"));
    assert_eq!(undo_after_dry_run(&shop, "")["retrained"], false);

    shop.assert_fails("undo --dry-run", 0, "pass --yes");
    assert!(!shop.run_command("undo --dry-run --yes").stderr.contains("--yes"));
    let summary = undo_after_dry_run(&shop, "--yes");
    assert!(summary["removed"] == SAMPLE_DATA.reviews && summary["retrained"] == true, "{summary}");
}

#[test]
fn dry_run_ignores_backlog_that_undo_removes() {
    let shop = TestShop::with_sample_data();
    shop.ingest_rows(&String::from_iter((0..10_001).map(|user| format!("u{user},tea,5,,,\n"))), "--retrain never");
    // With both copies of the model lost, every row is in the backlog.
    for prefix in ["serving.head", "model-"] {
        let path = shop.find_largest_entry(prefix);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }
    assert_eq!(undo_after_dry_run(&shop, "--yes")["retrained"], true);
}

#[test]
fn updated_events_do_not_count_toward_removal_limit() {
    let shop = TestShop::new();
    let format_orders = |first_order: u32, quantity: u32| {
        let rows = (0..6).map(|index| format!("u{index},tea,{},{quantity},170000000{index}\n", first_order + index));
        format!("user,item,order_id,quantity,time\n{}", String::from_iter(rows))
    };
    shop.ingest_csv(&format_orders(100, 1), "");
    let expected = shop.run_ok("export events");
    shop.ingest_csv(&format_orders(100, 2), "--replace --yes");
    assert_eq!(undo_after_dry_run(&shop, "")["restored"], 6);
    assert_eq!(shop.run_ok("export events"), expected);

    shop.ingest_csv(&format_orders(200, 1), "--replace --yes");
    shop.assert_fails("undo", 1, "--yes");
}
