//! Header detection and column mapping.

use super::*;

const GERMAN_CSV: &str = "Reviews\n\nwer;was;punkte;wann\na;b;5;2024-03-01\n";

#[test]
fn yelp_columns_are_recognized() {
    let row = r#"{"review_id":"r","user_id":"-a","business_id":"b","stars":4.0,"useful":3,"text":"Good","date":"1970-01-02 00:00:01"}"#;
    let review = &read_valid(row).reviews[0];
    assert_eq!((review.user.as_deref(), review.time, review.helpful), (Some("-a"), Some(86_401), Some(3)));
}

#[test]
fn missing_column_error_lists_the_columns() {
    assert_error_contains(
        &read_invalid(GERMAN_CSV),
        &["\"wer\", \"was\", \"punkte\"", "no column for user, item, rating"],
    );
    assert_error_contains(&read_invalid("reviewer_name,item,rating\nSam,b,5\n"), &["no column for user"]);
    assert_error_contains(
        &TestReader::with_columns(&[(Field::Text, "bodie")]).read_content(load_layout("plain.csv")).unwrap_err(),
        &["\"bodie\""],
    );
    assert_error_contains(
        &TestReader::with_columns(&[(Field::Group, "x")]).read_content("").unwrap_err(),
        &["group", "its fields are"],
    );
}

#[test]
fn ambiguous_columns_require_an_override() {
    let content = "user,item,rating,score\na,b,5,1\n";
    assert_error_contains(&read_invalid(content), &["\"rating\", \"score\"", "rating column is ambiguous"]);
    assert_eq!(
        TestReader::with_columns(&[(Field::Rating, "SCORE")]).read_content(content).unwrap().reviews[0].rating,
        1.0
    );
}

#[test]
fn column_overrides_are_saved_in_the_layout() {
    let reader = TestReader::with_columns(&[
        (Field::User, "wer"),
        (Field::Item, "was"),
        (Field::Rating, "punkte"),
        (Field::Time, "wann"),
    ]);
    let first = reader.read_content(GERMAN_CSV).unwrap();
    assert_eq!(first.list_users(), ["a"]);
    assert_eq!(
        first.reports[0].missing,
        [Field::Summary, Field::Text, Field::Helpful, Field::Id, Field::Status, Field::UpdatedAt]
    );
    let second = TestReader::with_layouts_from(&first).read_content("Was,Wer,Punkte,Wann\nb,a,5,2024-03-01\n").unwrap();
    assert_eq!((&second.reviews, second.round_trip_layouts()), (&first.reviews, first.round_trip_layouts()));
    assert!(TestReader::with_layouts_from(&first).read_content("wer,was,punkte,warum\na,b,5,x\n").is_err());

    let first = reader.read_content(r#"{"wer":"a","was":"b","punkte":5,"wann":1}"#).unwrap();
    let second =
        TestReader::with_layouts_from(&first).read_content(r#"{"wer":"a","was":"b","punkte":5,"neu":1}"#).unwrap();
    assert_eq!((second.list_times(), second.round_trip_layouts()), (vec![None], first.round_trip_layouts()));
}

#[test]
fn numbers_map_headerless_columns_and_empty_name_skips_field() {
    let reader = TestReader::with_columns(&[(Field::Item, "1"), (Field::User, "2"), (Field::Rating, "3")]);
    let output = reader.read_content("b,a,5.0,1\nc,a,4.0,2\n").unwrap();
    assert_eq!(output.reviews.iter().map(|review| &review.item).collect::<Vec<_>>(), ["b", "c"]);
    assert_eq!(
        TestReader::with_columns(&[(Field::Time, "")]).read_content(load_layout("plain.csv")).unwrap().list_times(),
        [None; 5]
    );
}

#[test]
fn key_after_the_sampled_rows_is_mapped() {
    let rows = "{\"user\":1E5,\"item\":\"b\",\"rating\":5}\n".repeat(3000);
    let output = read_valid(rows + r#"{"user":"a","item":"b","rating":5,"text":" late ","vote":"1,234"}"#);
    assert_eq!(output.reviews[0].user.as_deref(), Some("1E5"));
    assert_eq!((output.list_texts()[3000], output.reviews[3000].helpful), (" late ", Some(1234)));
}
