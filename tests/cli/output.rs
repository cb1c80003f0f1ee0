//! Output formats, exit codes and help.

use std::io::{BufRead, BufReader};

use crate::harness::{CommandOutput, SAMPLE_DATA, TestShop};

#[test]
fn untrusted_text_is_escaped_in_every_format() {
    let shop = TestShop::new();
    let review = serde_json::json!({"user": "-x9_Qk", "item": "=cmd|' /c calc'!A0", "rating": 4.0, "time": -5, "summary": "-1.5", "text": "red\u{1b}[31m\nline"});
    shop.write_file("dump.jsonl", review.to_string());
    shop.run_ok("ingest dump.jsonl");
    let exported = shop.run_json("export reviews");
    assert!(["user", "item", "summary", "text"].iter().all(|&field| exported[field] == review[field]));
    assert!(shop.run_ok("export reviews").lines().nth(1).unwrap().ends_with("red[31m line"));
    let csv = shop.run_ok("export reviews --format csv");
    assert!(csv.contains("\n-x9_Qk,'=cmd|' /c calc'!A0,4,") && csv.contains(",-1.5,"), "{csv}");
    assert_eq!(shop.query_column("recommend --include-seen -- -x9_Qk", "basis"), ["personal"]);
}

#[test]
fn vectors_export_in_word2vec_text_format() {
    let shop = TestShop::with_sample_data();
    shop.ingest_rows("two words,tea-x,4,,,tea\nsilent,tea-x,4,,,\n", "");
    for (kind, count) in [
        ("users", Some(SAMPLE_DATA.users + 2)),
        ("items", Some(SAMPLE_DATA.items + 1)),
        ("reviews", Some(SAMPLE_DATA.reviews + 1)),
        ("words", None),
    ] {
        let text = shop.run_ok(&format!("export vectors --of {kind}"));
        let (shape, rows) = text.split_once('\n').unwrap();
        assert_eq!(shape, format!("{} 16", count.unwrap_or(rows.lines().count())));
        assert_eq!(shape, format!("{} 16", rows.lines().count()));
        assert!(
            rows.lines().all(|row| row
                .split(' ')
                .skip(1)
                .filter(|value| value.parse::<f32>().is_ok_and(f32::is_finite))
                .count()
                == 16)
        );
    }
}

#[test]
fn missing_store_error_suggests_ingest_and_creates_nothing() {
    let shop = TestShop::new();
    for line in [
        "recommend ann",
        "similar --text tea",
        "predict a b",
        "status",
        "history",
        "evaluate",
        "train",
        "hide a",
        "undo",
        "check",
        "backup copy",
    ] {
        shop.assert_fails(line, 1, "parvecmf ingest");
    }
    assert_eq!(std::fs::read_dir(shop.directory.path()).unwrap().count(), 0);
}

#[test]
fn usage_errors_exit_2_and_global_flags_work_in_any_position() {
    let shop = TestShop::with_sample_data();
    for line in [
        "recommend",
        "recommend ann --all",
        "similar",
        "predict ann",
        "forget",
        "hide",
        "status --threads 0",
        "evaluate --folds 1",
    ] {
        shop.assert_fails(line, 2, "error");
    }
    std::fs::rename(shop.store_path(), shop.join_path("moved")).unwrap();
    let expected = shop.run_ok("--db moved --format csv recommend user-1");
    assert!(expected.starts_with("user,rank,item,score,stars,basis,title\nuser-1,1,"));
    assert_eq!(shop.run_ok("recommend user-1 --db moved --format csv"), expected);
    assert_eq!(
        CommandOutput::wait_for(
            shop.build_command("recommend user-1 --format csv").env("PARVECMF_DB", "moved").spawn().unwrap()
        )
        .stdout,
        expected
    );
    assert_eq!(shop.run_command("--db other ingest all.jsonl --epochs 1 --quiet").stderr, "");
}

#[test]
fn broken_pipe_exits_0_with_empty_stderr() {
    let shop = TestShop::with_sample_data();
    for format in ["table", "csv", "json"] {
        let mut child = shop.spawn_command(&format!("recommend --all -n 80 --format {format}"));
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let output = CommandOutput::wait_for(child);
        assert_eq!((output.exit_code, output.stderr.as_str()), (Some(0), ""));
    }
}

#[test]
fn every_command_has_help_with_an_example_and_completions() {
    let shop = TestShop::new();
    let (help, completions) = (shop.run_ok("--help"), shop.run_ok("completions bash"));
    let command_lines =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> = command_lines
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|&name| !["", "help"].contains(&name))
        .collect();
    assert!(commands.len() >= 20, "{commands:?}");
    for command in commands {
        assert!(shop.run_ok(&format!("{command} --help")).contains(&format!("  parvecmf {command}")), "{command}");
        assert!(completions.contains(command));
    }
}
