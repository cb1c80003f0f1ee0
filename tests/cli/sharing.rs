//! Concurrent readers and writers, and file permissions.

#[cfg(unix)]
use std::os::unix::{
    fs::{MetadataExt, PermissionsExt},
    process::CommandExt,
};
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    process::Child,
    thread,
    time::Duration,
};

use crate::harness::{CommandOutput, REVIEW_CSV_HEADER, SAMPLE_DATA, TestShop};

/// Spawns a long-running writer, and waits until it holds the writer lock.
fn spawn_writer(shop: &TestShop, command_line: &str) -> Child {
    let child = shop.spawn_command(command_line);
    let holder_label = format!("{}, process {}", command_line.split(' ').next().unwrap(), child.id());
    while !fs::read_to_string(shop.store_path().join("writer.lock")).unwrap().contains(&holder_label) {
        thread::sleep(Duration::from_millis(5));
    }
    child
}

fn run_all_queries(shop: &TestShop, item: &str) -> String {
    let queries = [
        "recommend --all",
        "recommend --text tea",
        "recommend --liked ITEM",
        "similar --item ITEM",
        "similar --user user-1",
        "similar --text tea",
        "explain user-1 ITEM",
        "predict user-1 ITEM",
        "export reviews",
    ];
    queries.map(|query| shop.run_ok(&query.replace("ITEM", item))).concat()
}

#[test]
fn queries_and_backups_are_isolated_from_uncommitted_ingest() {
    let shop = TestShop::with_sample_data();
    let item = shop.query_items("recommend user-1").remove(0);
    let expected = run_all_queries(&shop, &item);
    let mut ingest = spawn_writer(&shop, "ingest -");
    let rows: String = (0..20_000).map(|user| format!("late-{user},tea-x,5,,,tea\n")).collect();
    ingest.stdin.as_mut().unwrap().write_all(format!("{REVIEW_CSV_HEADER}{rows}").as_bytes()).unwrap();
    assert!(run_all_queries(&shop, &item) == expected);
    assert_eq!(shop.run_json("backup copy")["reviews"], SAMPLE_DATA.reviews);
    assert_eq!(shop.run_ok("--db copy recommend --all"), shop.run_ok("recommend --all"));
    shop.run_ok("--db copy check");

    ingest.kill().unwrap();
    ingest.wait().unwrap();
    assert!(run_all_queries(&shop, &item) == expected);
    shop.run_ok("check");
}

#[test]
fn training_blocks_ingest_but_not_queries_or_hide() {
    let shop = TestShop::with_sample_data();
    let list = shop.query_items("recommend user-1");
    let expected = run_all_queries(&shop, &list[0]);
    let mut train = spawn_writer(&shop, "train --epochs 10000 --dims 512 --threads 1");
    assert!(run_all_queries(&shop, &list[0]) == expected);
    shop.run_ok(&format!("hide {}", list[0]));
    assert_eq!(shop.query_items("recommend user-1 -n 4"), list[1..]);
    shop.run_ok("evaluate --models popularity");

    shop.write_file("day.csv", format!("{REVIEW_CSV_HEADER}ann,tea-x,5,,,tea\n"));
    shop.assert_fails("ingest day.csv --no-wait", 1, "another writer");
    let mut ingest = shop.spawn_command("ingest day.csv");
    let mut notice = String::new();
    BufReader::new(ingest.stderr.as_mut().unwrap()).read_line(&mut notice).unwrap();
    assert!(notice.contains(&format!("train, process {}", train.id())), "{notice}");
    train.kill().unwrap();
    train.wait().unwrap();
    assert_eq!(CommandOutput::wait_for(ingest).exit_code, Some(0));
    assert_eq!(shop.query_column("recommend ann -n 1", "basis"), ["personal"]);
    assert_eq!(shop.run_json("status")["settings"]["dims"], 16);
}

/// Starts an export that blocks on its full pipe, with its snapshot open.
fn spawn_paused_export(shop: &TestShop) -> Child {
    let mut export = shop.spawn_command("export reviews --format json");
    export.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    export
}

fn has_bytes_on_disk(shop: &TestShop, text: &str) -> bool {
    shop.read_store_files().values().any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
}

#[test]
fn forget_waits_for_open_export_without_blocking_writes() {
    let shop = TestShop::with_sample_data();
    shop.ingest_rows("ann@example.com,tea-x,5,,,green tea\n", "");
    let export = spawn_paused_export(&shop);
    let mut forget = shop.spawn_command("forget ann@example.com");
    let mut notice = String::new();
    BufReader::new(forget.stderr.as_mut().unwrap()).read_line(&mut notice).unwrap();
    assert!(notice.starts_with("waiting") && notice.contains("export"), "{notice}");
    if fs::read_to_string("/proc/locks").is_ok_and(|locks| !locks.is_empty()) {
        assert!(notice.contains(&format!("process {}", export.id())), "{notice}");
    }
    assert!(!shop.run_ok("export reviews").contains("ann@"));
    shop.run_ok("hide tea-y");
    assert_eq!(shop.ingest_rows("bob,jam,5,,,plum\n", "--no-wait")["added"], 1);
    assert!(forget.try_wait().unwrap().is_none() && has_bytes_on_disk(&shop, "ann@"));

    CommandOutput::wait_for(export);
    assert_eq!(CommandOutput::wait_for(forget).exit_code, Some(0));
    assert!(!has_bytes_on_disk(&shop, "ann@"));
    shop.run_ok("check");
}

#[test]
fn next_write_completes_purge_of_forget_that_did_not_wait() {
    let shop = TestShop::with_sample_data();
    for (user, command_line) in [("ann@example.com", "hide tea-y"), ("bob@example.com", "ingest all.jsonl")] {
        shop.ingest_rows(&format!("{user},tea-x,5,,,\n"), "");
        let export = spawn_paused_export(&shop);
        shop.assert_fails(&format!("forget {user} --no-wait"), 1, "until an open query or export ends");
        CommandOutput::wait_for(export);
        assert!(shop.run_ok("status").contains("still on disk") && has_bytes_on_disk(&shop, user));
        shop.run_ok(command_line);
        assert!(!shop.run_ok("status").contains("still on disk") && !has_bytes_on_disk(&shop, user));
    }
}

#[test]
fn user_stream_answers_each_line_from_newest_model() {
    let shop = TestShop::with_sample_data();
    let mut child = shop.spawn_command("recommend --users - -n 1 --format json");
    let mut responses = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut request_list = || {
        writeln!(child.stdin.as_mut().unwrap(), "ann").unwrap();
        serde_json::from_str::<serde_json::Value>(&responses.next().unwrap().unwrap()).unwrap()
    };
    assert_eq!(request_list()["basis"], "fallback");
    shop.ingest_rows("ann,tea-x,5,,,green tea\n", "");
    assert_eq!(request_list()["basis"], "personal");
    shop.run_ok("train");
    assert_eq!(request_list(), shop.run_json("recommend ann -n 1"));
    shop.run_ok("forget ann");
    assert_eq!(request_list()["basis"], "fallback");
    fs::rename(shop.store_path(), shop.join_path("old")).unwrap();
    shop.ingest_rows("bob,jam,5,,,plum\nann,bread,5,,,rye\n", "");
    assert_eq!(request_list()["item"], "jam");
    assert_eq!(CommandOutput::wait_for(child).exit_code, Some(0));
}

#[cfg(unix)]
fn set_store_modes(shop: &TestShop, directory_mode: u32, file_mode: u32) {
    for entry in walkdir::WalkDir::new(shop.store_path()).into_iter().flatten() {
        let mode = if entry.path().is_dir() { directory_mode } else { file_mode };
        fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode)).unwrap();
    }
}

/// Runs a command as a user who can read the store but not write to it.
#[cfg(unix)]
pub fn run_read_only(shop: &TestShop, command_line: &str) -> CommandOutput {
    const NOBODY: u32 = 65534;
    set_store_modes(shop, 0o555, 0o444);
    let mut command = shop.build_command(command_line);
    // Root ignores file modes, so the command runs as `nobody`, from a copy of the binary that this user can execute.
    if fs::metadata(shop.store_path()).unwrap().uid() == 0 {
        fs::set_permissions(shop.directory.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let binary_path = shop.join_path("parvecmf");
        assert!(
            std::process::Command::new("cp").arg(command.get_program()).arg(&binary_path).status().unwrap().success()
        );
        let mut unprivileged = std::process::Command::new(binary_path);
        unprivileged.args(command.get_args()).uid(NOBODY).gid(NOBODY);
        command = shop.configure_command(unprivileged);
    }
    let output = CommandOutput::wait_for(command.spawn().unwrap());
    set_store_modes(shop, 0o755, 0o644);
    output
}

#[cfg(unix)]
#[test]
fn new_store_is_private_and_reader_needs_no_write_permission() {
    let shop = TestShop::with_sample_data();
    let entries = walkdir::WalkDir::new(shop.store_path()).max_depth(1).into_iter().flatten();
    assert!(entries.map(|entry| fs::metadata(entry.path()).unwrap().mode()).all(|mode| mode & 0o077 == 0));

    // Files that later writes create must get the same read permission.
    set_store_modes(&shop, 0o755, 0o644);
    shop.ingest_rows("ann,tea-x,5,,,green tea\n", "");
    assert_eq!(fs::metadata(shop.find_largest_entry("serving.head")).unwrap().mode() & 0o777, 0o644);

    let expected = shop.run_ok("recommend ann");
    let output = run_read_only(&shop, "recommend ann");
    assert_eq!((output.stdout, output.stderr), (expected, String::new()));
}

#[cfg(unix)]
#[test]
fn rejects_file_is_private() {
    let shop = TestShop::with_sample_data();
    shop.write_file("old.csv", "rows of an earlier run");
    fs::set_permissions(shop.join_path("old.csv"), fs::Permissions::from_mode(0o644)).unwrap();
    for name in ["new.csv", "old.csv"] {
        shop.ingest_rows("ann,tea,5,,,\nbob,tea,4,,,\ncy@example.com,,5,,,\n", &format!("--rejects {name}"));
        assert!(fs::read_to_string(shop.join_path(name)).unwrap().contains("cy@example.com"));
        assert_eq!(fs::metadata(shop.join_path(name)).unwrap().mode() & 0o777, 0o600);
    }
}

#[test]
fn user_stream_prints_end_mark_and_skips_invalid_lines() {
    let shop = TestShop::with_sample_data();
    let mut child = shop.spawn_command("recommend --users - -n 2 --format csv --end-mark END");
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut count_response_rows = |line: &[u8]| {
        child.stdin.as_mut().unwrap().write_all(line).unwrap();
        lines.by_ref().take_while(|line| line != "END").filter(|line| line.starts_with("user-7,")).count()
    };
    let requests: [&[u8]; 5] = [b"user-7\n", b"caf\xe9\n", b"\n", b"#N/A\n", b"user-7\n"];
    assert_eq!(requests.map(&mut count_response_rows), [2, 0, 0, 0, 2]);
    let CommandOutput { exit_code, stderr, .. } = CommandOutput::wait_for(child);
    assert!(exit_code == Some(0) && stderr.contains("line 2") && stderr.contains("line 4"), "{stderr}");
    shop.assert_fails("recommend user-7 --end-mark END", 2, "--users -");
}
