//! Behaviour under a memory limit.

use std::process::Command;

use parvecmf::Generator;

use crate::harness::{CommandOutput, SAMPLE_DATA, TestShop};

fn run_with_memory_limit(shop: &TestShop, line: &str) -> CommandOutput {
    run_with_data_limit(shop, line, 100_000)
}

fn run_with_data_limit(shop: &TestShop, line: &str, limit_kib: u32) -> CommandOutput {
    let (command, mut shell) = (shop.build_command(&format!("{line} --threads 2")), Command::new("sh"));
    shell
        .args(["-c", &format!("ulimit -d {limit_kib}; exec \"$@\""), "sh"])
        .arg(command.get_program())
        .args(command.get_args());
    CommandOutput::wait_for(shop.configure_command(shell).spawn().unwrap())
}

#[test]
fn memory_limit_rejects_ingest_and_backlog_allows_maintenance() {
    let shop = TestShop::with_sample_data();
    shop.write_reviews("big.jsonl", Generator { words: 10, ..Generator::finefoods(0.3) }.iter());
    let rejected = run_with_memory_limit(&shop, "ingest big.jsonl");
    assert!(rejected.exit_code == Some(1) && rejected.stderr.contains("needs about"), "{}", rejected.stderr);
    assert_eq!(shop.run_json("status")["reviews"], SAMPLE_DATA.reviews);

    // Simulates an OOM kill under an undetectable limit: the process dies after the reviews are committed.
    let mut ingest = shop.spawn_command("ingest big.jsonl --threads 1");
    while shop.run_json("status")["model_behind"] == false {
        assert!(ingest.try_wait().unwrap().is_none());
    }
    ingest.kill().unwrap();
    ingest.wait().unwrap();
    assert!(run_with_memory_limit(&shop, "ingest big.jsonl").stderr.contains("needs about"));
    for line in ["backup copy", "forget user-1", "undo --yes", "ingest all.jsonl"] {
        let outcome = run_with_memory_limit(&shop, line);
        assert_eq!(outcome.exit_code, Some(0), "{line}: {}", outcome.stderr);
        if line == "forget user-1" {
            assert!(!shop.run_ok("export vectors --of users").contains("user-1 "));
        }
    }
    let status = shop.run_json("status");
    assert!(status["users"] == SAMPLE_DATA.users - 1 && status["model_behind"] == false, "{status}");
    shop.run_ok("check");
    shop.run_ok("--db copy check");
}

/// Each title shares words with enough others to fill its list of pairs.
fn write_catalog(shop: &TestShop, entry_count: u32) {
    let rows =
        (0..entry_count).map(|index| format!("sku-{index},a{} b{},c{}\n", index % 199, index % 211, index % 223));
    shop.write_file("catalog.csv", format!("item,title,category\n{}", String::from_iter(rows)));
}

#[test]
fn memory_limit_rejects_catalog_and_backlog_allows_undo() {
    let shop = TestShop::with_sample_data();
    let expected_lists = shop.run_ok("recommend --all");
    write_catalog(&shop, 50_000);
    let rejected = run_with_data_limit(&shop, "catalog catalog.csv", 150_000);
    assert!(rejected.exit_code == Some(1) && rejected.stderr.contains("needs about"), "{}", rejected.stderr);
    assert_eq!(shop.run_json("status")["model_behind"], false);

    // Simulates an OOM kill under an undetectable limit: the process dies after the entries are committed.
    let mut load = shop.spawn_command("catalog catalog.csv --threads 1");
    while shop.run_json("status")["model_behind"] == false {
        assert!(load.try_wait().unwrap().is_none());
    }
    load.kill().unwrap();
    load.wait().unwrap();
    for line in ["undo", "ingest all.jsonl"] {
        let outcome = run_with_memory_limit(&shop, line);
        assert_eq!(outcome.exit_code, Some(0), "{line}: {}", outcome.stderr);
        assert_eq!(shop.run_json("status")["model_behind"], false);
    }
    assert!(shop.run_ok("recommend --all") == expected_lists);
    shop.run_ok("check");
}

#[test]
fn erasure_that_cannot_rewrite_model_changes_nothing() {
    let shop = TestShop::with_sample_data();
    shop.ingest_rows("ann,tea-x,5,,,green tea\n", "");
    for line in ["forget user-1", "undo", "remove --number 1"] {
        let rejected = run_with_data_limit(&shop, line, 44_000);
        assert!(
            rejected.exit_code == Some(1) && rejected.stderr.contains("needs about"),
            "{line}: {}",
            rejected.stderr
        );
    }
    assert!(run_with_data_limit(&shop, "undo --dry-run", 44_000).stderr.contains("needs about"));
    let status = shop.run_json("status");
    assert!(status["reviews"] == SAMPLE_DATA.reviews + 1 && status["model_behind"] == false, "{status}");
}
