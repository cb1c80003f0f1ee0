//! Formats, compression, directories and encodings.

use super::*;

fn build_expected_reviews() -> Vec<Review> {
    let build_review = |user: Option<&str>, item: &str, rating, day: i64, summary: &str, text: &str| Review {
        user: user.map(str::to_owned),
        item: item.to_owned(),
        rating,
        time: Some(1_709_251_200 + day * 86_400),
        summary: summary.to_owned(),
        text: text.to_owned(),
        ..Review::default()
    };
    let warped = "\"Non-stick it says; the 10\" base bent.<br>Sent back &amp; refunded.";
    vec![
        build_review(Some("u1"), "0042", 5.0, 0, "Crêpe pan, at last", "Flat, light and only £9: \"ideal\"."),
        build_review(Some("007"), "0042", 2.0, 1, "Warped", warped),
        build_review(Some("7"), "42", 4.0, 13, "", ""),
        build_review(Some("NA"), "1E5", 3.0, 14, "null", "=2+2 whisks in a box"),
        build_review(None, "1E5", 1.0, 15, "Guest", "Bought without an account."),
    ]
}

#[test]
fn every_format_and_container_yields_the_same_reviews() {
    assert_eq!(load_all_layouts().len(), 14);
    for (name, bytes) in load_all_layouts() {
        for content in
            [compress_gzip(&bytes), compress_zstd(&bytes), build_zip(&[("a/b.gz", &compress_gzip(&bytes))]), bytes]
        {
            let mut output =
                TestReader::default().read_content(content).unwrap_or_else(|error| panic!("{name}: {error}"));
            let has_votes = !output.reports[0].missing.contains(&Field::Helpful);
            assert_eq!(has_votes, ["amazon", "fine", "blocks", "download"].iter().any(|start| name.starts_with(start)));
            for review in &mut output.reviews {
                assert_eq!(review.helpful.take(), has_votes.then_some(2), "{name}");
                assert_eq!(review.millisecond.take(), (name == "amazon-2023.jsonl").then_some(5), "{name}");
                assert_eq!(review.id.take().is_none(), output.reports[0].missing.contains(&Field::Id), "{name}");
            }
            assert_eq!((output.reviews, output.rejects), (build_expected_reviews(), Vec::new()), "{name}");
        }
    }
}

#[test]
fn every_line_terminator_yields_the_same_reviews() {
    for name in ["plain.csv", "amazon-us.tsv", "amazon-2014.json", "api.json", "blocks.txt"] {
        for terminator in [&b"\r\n"[..], b"\r"] {
            let content = load_layout(name).split(|&byte| byte == b'\n').collect::<Vec<_>>().join(terminator);
            assert_eq!(read_valid(content).reviews, read_valid(load_layout(name)).reviews, "{name}");
        }
    }
}

#[test]
fn directory_is_read_in_name_order_and_reports_skipped_files() {
    let directory = tempfile::tempdir().unwrap();
    let write_file = |name: &str, content: &[u8]| fs::write(directory.path().join(name), content).unwrap();
    write_file("2.csv.gz", &compress_gzip("user,item,rating,text\na,b,5,second\n"));
    write_file("1.jsonl", br#"{"user":"a","item":"b","rating":4,"text":"first"}"#);
    write_file("products.csv", b"item,title\nb,Tea\n");
    write_file("logo.png", b"\x89PNG");
    write_file(".hidden.csv", b"user,item,rating\nx,y,1\n");
    let output = TestReader::default().read_source(directory.path().into()).unwrap();
    assert_eq!(output.list_texts(), ["first", "second"]);
    let notes = output.reports[1].notes.join("\n");
    assert!(notes.contains("products.csv") && notes.contains("logo.png"), "{notes}");

    write_file("3.csv", b"user,item,points\na,b,5\n");
    assert_error_contains(
        &TestReader::default().read_source(directory.path().into()).unwrap_err(),
        &["3.csv", "no column for rating"],
    );
}

#[test]
fn archive_without_tables_reports_its_widest_member() {
    let archive = build_zip(&[("empty.csv", b""), ("hashes.txt", b"abc\n"), ("x.csv", b"who,what,points\na,b,5\n")]);
    assert_error_contains(&read_invalid(archive), &["x.csv", "\"points\"", "no column for user"]);
}

#[test]
fn concatenated_gzip_files_are_read_completely() {
    let day = compress_gzip("\u{feff}\"user\",item,rating\na,b,5\n");
    let output = read_valid([day.clone(), day].concat());
    assert_eq!((output.reviews.len(), output.rejects.len()), (2, 0));
}

#[test]
fn truncated_file_fails() {
    let plain = load_layout("plain.csv");
    for complete in [
        compress_gzip(&plain),
        compress_zstd(&plain),
        load_layout("download.zip"),
        load_layout("workbook.xlsx"),
        load_layout("table.parquet"),
    ] {
        for length in [complete.len() / 2, complete.len() - 3] {
            assert_error_contains(&read_invalid(&complete[..length]), &["truncated"]);
        }
    }
    for truncated in [r#"[{"user":"a","item":"b","rating":5}"#, r#"[{"user":"a","item":"b","rating":5},{"us"#] {
        assert_error_contains(&read_invalid(truncated), &["truncated"]);
    }
}

#[test]
fn empty_dump_succeeds() {
    for content in ["", "\u{feff}", "\n\n", "user,item,rating", "[]", "{\"reviews\": []}"] {
        for content in [compress_gzip(content), content.into()] {
            assert_eq!(read_valid(content).reports[0].read, 0);
        }
    }
}

#[test]
fn unsupported_format_errors_name_the_format() {
    assert_error_contains(&read_invalid(b"\xd0\xcf\x11\xe0 old workbook"), &["xlsx"]);
    assert_error_contains(&read_invalid(b"\xfd7zXZ\0"), &["unpack"]);
    assert_error_contains(&read_invalid("\u{feff}<?xml version=\"1.0\"?>\n<feed/>"), &["XML"]);
    assert_error_contains(
        &read_invalid(r#"{"user":{"0":"a","1":"b"},"item":{"0":"c","1":"c"}}"#),
        &["orient=\"records\""],
    );
    assert_error_contains(&read_invalid(compress_gzip("{'asin': 'a', 'overall': 5}")), &["Python literals"]);
    assert_error_contains(&read_invalid(b"u\0s\0e\0r\0"), &["UTF-16"]);
    assert!(matches!(TestReader::default().read_source(get_fixture_path("absent").into()), Err(InputError::Io { .. })));
}

#[test]
fn non_utf8_encoding_must_be_specified_on_every_call() {
    let content = b"user,item,rating,text,ann\xe9e\na,b,5,caf\xe9,1\n";
    assert_error_contains(&read_invalid(content), &["line 1", "not valid UTF-8"]);
    assert_error_contains(
        &read_invalid(b"user,item,rating,text\r\na,b,5,ok\r\na,c,5,caf\xe9\r\n"),
        &["line 3", "not valid UTF-8"],
    );

    let mut reader = TestReader::default();
    reader.options.encoding = Some("latin-1".parse().unwrap());
    let first_output = reader.read_content(content).unwrap();
    assert_eq!(first_output.list_texts(), ["café"]);
    assert_eq!(reader.read_content("\u{feff}user,item,rating,text\na,b,5,café\n").unwrap().list_texts(), ["café"]);
    let long = format!("user,item,rating,text\na,b,5,{}\n", "€".repeat(100_000));
    for utf8 in ["user,item,rating\nJosé,b,5\n", &long] {
        assert_error_contains(&reader.read_content(utf8).unwrap_err(), &["is valid UTF-8", "windows-1252"]);
    }
    assert!(reader.read_content([long.as_bytes(), b"a,c,5,caf\xe9\n"].concat()).is_ok());
    let next_reader = TestReader::with_layouts_from(&first_output);
    assert_error_contains(&next_reader.read_content(content).unwrap_err(), &["not valid UTF-8"]);
    assert_eq!(next_reader.read_content("user,item,rating,text,année\na,b,5,café,1\n").unwrap().list_texts(), ["café"]);
}
