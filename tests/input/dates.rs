//! File-level inference of the date order and the time unit.

use parvecmf::input::DateOrder;

use super::*;

const JANUARY_2: Option<i64> = Some(1_704_153_600);
const FEBRUARY_1: Option<i64> = Some(1_706_745_600);

fn build_csv(times: &[&str]) -> String {
    times
        .iter()
        .enumerate()
        .fold("user,item,rating,time\n".into(), |rows, (index, time)| rows + &format!("a,{index},5,{time}\n"))
}

fn build_reader_with_order(order: &str) -> TestReader {
    let mut reader = TestReader::default();
    reader.options.date_order = Some(order.parse().unwrap());
    reader
}

#[test]
fn last_row_resolves_date_order_and_row_order_is_preserved() {
    // Enough rows to spill the backlog to disk.
    let mut times = vec!["01/02/2024"; 40_000];
    times.extend(["1", "01/13/2024"]);
    let output = read_valid(build_csv(&times));
    assert_eq!(output.list_times()[0], JANUARY_2);
    assert_eq!(output.reviews.len(), times.len());
    assert!(output.reviews.iter().enumerate().all(|(index, review)| review.item == index.to_string()));
    assert_eq!(read_valid(build_csv(&["01/02/2024", "13/02/2024"])).list_times()[0], FEBRUARY_1);
}

#[test]
fn ambiguous_date_order_must_be_specified() {
    let content = build_csv(&["03/03/2024", "01/02/2024"]);
    assert_error_contains(&read_invalid(&content), &["line 3", "01/02/2024", "is ambiguous"]);
    assert_eq!(build_reader_with_order("day-first").read_content(&content).unwrap().list_times()[1], FEBRUARY_1);
    assert_eq!(build_reader_with_order("MM/DD/YYYY").read_content(&content).unwrap().list_times()[1], JANUARY_2);
    assert_eq!(read_valid(build_csv(&["03/03/2024"])).reports[0].layout.date_order, None);
    assert_error_contains(&read_invalid(build_csv(&["24/02/01"])), &["is ambiguous"]);
    assert_eq!(
        build_reader_with_order("ymd").read_content(build_csv(&["24/02/01"])).unwrap().list_times(),
        [FEBRUARY_1]
    );
}

#[test]
fn inferred_date_order_overrides_saved_order() {
    let next_reader = TestReader::with_layouts_from(&read_valid(build_csv(&["13/02/2024"])));
    assert_eq!(next_reader.read_content(build_csv(&["01/02/2024"])).unwrap().list_times(), [FEBRUARY_1]);
    assert_eq!(
        next_reader.read_content(build_csv(&["2024-02-01"])).unwrap().round_trip_layouts(),
        next_reader.saved_layouts
    );
    let changed = next_reader.read_content(build_csv(&["01/02/2024", "01/13/2024"])).unwrap();
    assert_eq!(
        (changed.list_times()[0], changed.round_trip_layouts()[0].date_order),
        (JANUARY_2, Some(DateOrder::Mdy))
    );
}

#[test]
fn conflicting_dates_fail_unless_rare_under_explicit_order() {
    let mixed = build_csv(&["13/01/2024", "14/01/2024", "01/15/2024"]);
    assert_error_contains(&read_invalid(&mixed), &["line 4", "line 2", "conflicts with"]);
    assert_eq!(build_reader_with_order("dmy").read_content(&mixed).unwrap().reports[0].times_dropped, 1);
    assert!(matches!(
        build_reader_with_order("mdy").read_content(&mixed),
        Err(InputError::ConflictingDates { line: 2, .. })
    ));
}

#[test]
fn invalid_time_is_dropped_without_rejecting_its_row() {
    let output = read_valid(build_csv(&["30/11/-0001", "2999-01-01", "31/02/2024", "soon", "", "2024-01-02"]));
    assert_eq!(output.list_times(), [None, None, None, None, None, JANUARY_2]);
    assert_eq!(output.reports[0].times_dropped, 4);
    assert!(output.reports[0].notes[0].contains("30/11/-0001"));
}

#[test]
fn small_numbers_are_serial_days_or_seconds_by_vote() {
    assert_eq!(read_valid(build_csv(&["45293", "45323.0"])).list_times(), [JANUARY_2, FEBRUARY_1]);
    assert_eq!(read_valid(build_csv(&["45293", "1000"])).list_times(), [Some(45_293), Some(1000)]);
}

#[test]
fn single_outlier_does_not_change_time_unit() {
    assert_eq!(read_valid(build_csv(&["45293", "2019", "45323"])).list_times(), [JANUARY_2, None, FEBRUARY_1]);
    assert_eq!(read_valid(build_csv(&["2024", "2024-01-02"])).list_times(), [None, JANUARY_2]);
    assert_eq!(read_valid(build_csv(&["0", "0", "1704153600"])).list_times(), [None, None, JANUARY_2]);
}

#[test]
fn time_column_matches_by_pattern_or_must_be_specified() {
    let build_row = |columns: &str, cells: &str| format!("user,item,rating,{columns}\na,b,5,{cells}\n");
    assert_eq!(
        read_valid(build_row("Review Creation Date,order_date", "2024-01-02,2023-01-01")).list_times(),
        [JANUARY_2]
    );
    assert_eq!(
        read_valid(build_row("comment_date,comment_date_gmt", "2024-01-01 19:00,2024-01-02")).list_times(),
        [JANUARY_2]
    );
    assert_eq!(read_valid(build_row("reply_date,version,cook_time", "2024-01-02,1.2.10,30")).list_times(), [None]);

    let unrecognized = build_row("wann", "13.01.2024");
    assert!(matches!(read_invalid(&unrecognized), InputError::UnreadDates { column, .. } if column == "wann"));
    let without_time = TestReader::with_columns(&[(Field::Time, "")]).read_content(&unrecognized).unwrap();
    assert_eq!(TestReader::with_layouts_from(&without_time).read_content(&unrecognized).unwrap().list_times(), [None]);
}
