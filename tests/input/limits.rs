//! Input over a limit is rejected, regardless of its compressed size.

use parvecmf::input::limits::{COLUMNS, ID_BYTES, JSON_DEPTH, LAYERS, ROW_BYTES};

use super::*;

#[track_caller]
fn assert_over_limit(content: impl AsRef<[u8]>, limit: &str) {
    let error = read_invalid(content);
    assert!(matches!(error, InputError::OverLimit { .. }), "{error}");
    assert_error_contains(&error, &[limit]);
}

#[test]
fn ten_gigabyte_row_is_rejected_early() {
    let filler = compress_zstd("x".repeat(10 << 20)).repeat(1000);
    let starts =
        ["", "user,item,rating\na,b,", "user,item,rating\n\"\n", "{\"text\":\"", "[{\"text\":\"", "review/text: "];
    for start in starts {
        assert_over_limit([compress_zstd(start), filler.clone()].concat(), "8 MiB");
    }
    assert_over_limit(
        [compress_zstd("review/text: "), compress_zstd(("x".repeat(999) + "\n").repeat(10_000)).repeat(1000)].concat(),
        "8 MiB",
    );
}

#[test]
fn long_review_within_limit_is_read() {
    let text = "x".repeat(ROW_BYTES - 100);
    assert!(read_valid(format!("user,item,rating,text\na,b,5,\"{text}\"\n")).list_texts() == [&text]);
    assert!(read_valid(format!(r#"{{"text":"{text}","user":"a","item":"b","rating":5}}"#)).list_texts() == [&text]);
}

#[test]
fn nesting_columns_layers_and_ids_are_limited() {
    let build_nested =
        |depth| format!(r#"{{"user":"a","item":"b","rating":5,"x":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert_eq!(read_valid(build_nested(JSON_DEPTH - 1)).reviews.len(), 1);
    for content in
        [build_nested(JSON_DEPTH), build_nested(200_000), "[".repeat(1_000_000), "{\"a\":[\n".repeat(100_000)]
    {
        assert_over_limit(content, "64 levels");
    }
    assert_over_limit(format!("user,item,rating\na,b,5{}\n", ",".repeat(COLUMNS)), "columns");
    assert_over_limit((0..=LAYERS).fold(load_layout("plain.csv"), |inner, _| compress_gzip(inner)), "layers");
    let long_id = read_valid(format!("user,item,rating\na,b,5\n{},b,5\n", "x".repeat(ID_BYTES + 1)));
    assert!(long_id.rejects[0].cause.contains("1024 bytes"));
}

#[test]
fn parquet_pages_and_workbook_cells_are_limited() {
    assert_over_limit(load_fixture("huge-page.parquet"), "Parquet page");
    let strings = format!("<sst><si><t>{}</t></si></sst>", "x".repeat(2 * ROW_BYTES));
    assert_over_limit(build_zip(&[("xl/workbook.xml", b""), ("xl/sharedStrings.xml", strings.as_bytes())]), "cell");
}
