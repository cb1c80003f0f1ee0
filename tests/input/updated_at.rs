//! The `updated_at` field.

use super::*;

const JANUARY_2: Option<i64> = Some(1_704_153_600);
const FEBRUARY_1: Option<i64> = Some(1_706_745_600);

/// Each of `rows` has a time cell and an `updated_at` cell.
fn build_csv(rows: &[&str]) -> String {
    rows.iter().fold("user,item,rating,time,updated_at\n".to_owned(), |csv, row| csv + "a,b,5," + row + "\n")
}

fn list_update_times(output: &ReadOutput) -> Vec<Option<i64>> {
    output.reviews.iter().map(|review| review.updated_at).collect()
}

#[test]
fn aliases_are_recognized_and_never_ambiguous() {
    for columns in [
        "Updated At,x",
        "date_modified,x",
        "last_modified,x",
        "post_modified_gmt,post_modified",
        "modified_at,date_modified",
        "updated_at,updatedAt",
    ] {
        let output = read_valid(format!("user,item,rating,date,{columns}\na,b,5,2024-01-02,2024-02-01,\n"));
        assert_eq!((output.list_times(), list_update_times(&output)), (vec![JANUARY_2], vec![FEBRUARY_1]), "{columns}");
    }
}

#[test]
fn column_is_also_the_time_if_there_is_no_other() {
    for overrides in [&[][..], &[(Field::Time, "updated_at")], &[(Field::UpdatedAt, "updated_at")]] {
        let output = TestReader::with_columns(overrides)
            .read_content("user,item,rating,updated_at\na,b,5,2024-02-01\n")
            .unwrap();
        assert_eq!((output.list_times(), list_update_times(&output)), (vec![FEBRUARY_1], vec![FEBRUARY_1]));
    }
}

#[test]
fn override_selects_or_unsets_the_column_and_is_saved() {
    let content = "user,item,rating,time,updated_at,stand\na,b,5,,2024-01-02,2024-02-01\n";
    for (name, expected) in [("stand", FEBRUARY_1), ("", None)] {
        let first = TestReader::with_columns(&[("updated_at".parse().unwrap(), name)]).read_content(content).unwrap();
        let second = TestReader::with_layouts_from(&first).read_content(content).unwrap();
        assert_eq!([list_update_times(&first), list_update_times(&second)], [[expected]; 2]);
    }
}

#[test]
fn invalid_and_future_values_are_ignored_even_in_strict_mode() {
    let mut reader = TestReader::default();
    reader.options.strict = true;
    let next_week = format!(",{}", std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 7 * 86_400);
    let rows = [",0000-00-00 00:00:00", ",0", ",", ",soon", &next_week, ",1960-01-01", ",01/02/2024", ",45323"];
    let output = reader.read_content(build_csv(&rows)).unwrap();
    assert_eq!(list_update_times(&output), [None, None, None, None, None, None, None, FEBRUARY_1]);
    assert_eq!(
        output.reports[0].warnings,
        ["line 5: updated_at is invalid, ambiguous or in the future; it was ignored in 4 row(s)"]
    );
}

#[test]
fn date_order_comes_from_the_time_column_then_its_own_then_the_layout() {
    let read_first = |rows| list_update_times(&read_valid(build_csv(rows)))[0];
    assert_eq!(read_first(&[",01/02/2024", "01/13/2024,"]), JANUARY_2);
    assert_eq!(read_first(&["01/13/2024,01/02/2024", ",13/01/2024"]), JANUARY_2);
    assert_eq!(read_first(&[",01/02/2024", ",13/01/2024", ",01/13/2024"]), FEBRUARY_1);
    let next_reader = TestReader::with_layouts_from(&read_valid(build_csv(&["13/01/2024,"])));
    assert_eq!(list_update_times(&next_reader.read_content(build_csv(&[",01/02/2024"])).unwrap()), [FEBRUARY_1]);
}

#[test]
fn values_do_not_affect_the_time_field() {
    assert_error_contains(&read_invalid(build_csv(&["01/02/2024,13/01/2024"])), &["is ambiguous"]);
    assert_eq!(read_valid(build_csv(&["1000,2024-01-02", ",2024-01-02"])).list_times(), [Some(1000), None]);
    assert_eq!(list_update_times(&read_valid(build_csv(&["1000,2000"]))), [Some(2000)]);
}

#[test]
fn key_after_the_sampled_rows_is_mapped_despite_other_ambiguous_keys() {
    let rows = "{\"user\":1,\"item\":2,\"rating\":5}\n".repeat(3000);
    let output = read_valid(rows + r#"{"user":1,"item":2,"rating":5,"score":1,"modified_at":"2024-02-01"}"#);
    assert_eq!(output.reviews[3000].updated_at, FEBRUARY_1);
}
