//! Cell values that other tools have reformatted, typed or styled.

use super::*;

#[test]
fn numeric_ids_are_normalized_in_every_format() {
    assert_eq!(read_valid("user,item,rating\n12.0,a,5\n012,a,5\n'12,a,5\n").list_users(), ["12", "012", "12"]);
    assert_eq!(read_valid(r#"{"user":12.0,"item":3.0,"rating":5}"#).reviews[0].item, "3");
    assert_eq!(with_file("12.0\n1e+05\n", |list| input::read_ids(list, Field::User)).unwrap(), ["12", "100000"]);
}

#[test]
fn id_with_precision_loss_rejects_its_row() {
    let output = read_valid("user,item,rating\na,b,5\nc,9.78031E+12,5\n");
    assert!(output.list_users() == ["a"] && output.join_causes().contains("item id was rounded"));
    assert_error_contains(
        &with_file("7.65612E+16\n", |list| input::read_ids(list, Field::User)).unwrap_err(),
        &["rounded"],
    );
}

#[test]
fn list_or_spreadsheet_error_is_rejected_as_id() {
    assert_error_contains(&read_invalid("user,item,rating\n#N/A,b,5\n"), &["user contains a spreadsheet error"]);
    assert_error_contains(&read_invalid(r#"{"user":"a","item":["b","c"],"rating":5}"#), &["item is a list"]);
}

#[test]
fn parquet_decimals_uuids_and_structs_are_parsed() {
    let output = read_valid(load_fixture("typed.parquet"));
    let review = &output.reviews[0];
    assert_eq!((output.list_users(), review.rating, review.helpful), (vec!["40", "41"], 4.5, Some(10)));
    assert_eq!(review.id.as_deref(), Some("00010203-0405-0607-0809-0a0b0c0d0e0f"));
    let by_float =
        TestReader::with_columns(&[(Field::User, "float")]).read_content(load_fixture("typed.parquet")).unwrap();
    assert!(by_float.list_users() == ["40"] && by_float.join_causes().contains("more digits"));
    assert_error_contains(&read_invalid(load_fixture("brotli.parquet")), &["compression"]);
}

#[test]
fn workbook_cells_use_displayed_values() {
    let output = read_valid(load_fixture("formatted.xlsx"));
    assert_eq!(output.list_users(), ["ann", "ann", "ann", ""]);
    assert_eq!(output.reviews[0].item, "00042");
    assert_eq!(output.rejects.iter().map(|reject| reject.line).collect::<Vec<_>>(), [6, 7]);
    assert!(output.join_causes().contains("no cached value") && output.join_causes().contains("more digits"));
}

#[test]
fn quote_escape_style_is_detected_per_file() {
    let read_texts = |rows: &str| read_valid(format!("user,item,rating,text\n{rows}")).list_texts().join("|");
    assert_eq!(read_texts("a,b,5,\"size 6\\\"\"\na,c,5,\"\\\"Hot\\\", a \\\\ b\"\n"), "size 6\"|\"Hot\", a \\ b");
    assert_eq!(read_texts("a,b,5,\"C:\\\"\na,c,5,\"say \"\"hi\\\"\"\"\n"), "C:\\|say \"hi\\\"");
    let long = format!("a,b,5,\"size 6\\\"\"\n{}", "a,c,5,x\n".repeat(100_000));
    assert!(read_texts(&long).starts_with("size 6\"|x|"));
}

#[test]
fn double_colon_and_space_separators_are_detected() {
    let numbered = TestReader::with_columns(&[(Field::User, "1"), (Field::Item, "2"), (Field::Rating, "3")]);
    for rows in ["4::31::5\n9::a, b::2\n", "4  31 5\n 9 7   2\n"] {
        assert_eq!(numbered.read_content(rows).unwrap().list_users(), ["4", "9"]);
    }
    assert_eq!(read_valid("user item rating\n4 31 5\n").list_users(), ["4"]);
}

#[test]
fn helpfulness_ratio_is_not_a_vote_count() {
    let read_votes = |columns: &str, cells: &str| {
        read_valid(format!("user,item,rating,{columns}\na,b,5,{cells}\n")).reviews[0].helpful
    };
    assert_eq!(read_votes("Helpfulness", "0.625"), None);
    assert_eq!(read_votes("Helpfulness,TotalPositiveFeedbackCount", "0.625,5"), Some(5));
}
