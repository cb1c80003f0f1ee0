//! The milliseconds of times.

use super::*;

/// 2024-03-01 14:30:00 UTC.
const AFTERNOON: i64 = 1_709_303_400;

fn list_precise_times(output: &ReadOutput) -> Vec<(Option<i64>, Option<u16>)> {
    output.reviews.iter().map(|review| (review.time, review.millisecond)).collect()
}

#[track_caller]
fn assert_all_read_as(texts: &str, time: Option<i64>, millisecond: Option<u16>) {
    for text in texts.split('|') {
        let output = read_valid(format!("user,item,rating,time\na,b,5,\"{text}\"\n"));
        assert_eq!(list_precise_times(&output), [(time, millisecond)], "{text}");
    }
}

#[test]
fn every_time_syntax_keeps_truncated_milliseconds() {
    for texts in [
        "1709303400123|1709303400123999|1709303400123999999|/Date(1709303400123+0200)/",
        "1709303400.123|1709303400,123|1709303400.1229999|1709303400.1239|1709303400123.0|1.709303400123e18",
        "2024-03-01T14:30:00.123Z|2024-03-01 20:00:00,123999+05:30|20240301T143000.123Z|2024/3/1 2:30:00.123 PM",
        "Mar. 1, 2024 14:30:00.123|Fri Mar 01 14:30:00.123 2024|2024-03-01 14:30:00.123 UTC",
    ] {
        assert_all_read_as(texts, Some(AFTERNOON), Some(123));
    }
    assert_all_read_as("1709303400.05|2024-03-01T14:30:00.05|1709303400050", Some(AFTERNOON), Some(50));
    assert_all_read_as("1709303400.9999996|2024-03-01T14:30:00.999999999", Some(AFTERNOON), Some(999));
    assert_all_read_as("1000.25", Some(1000), Some(250));
}

#[test]
fn whole_and_invalid_times_have_no_milliseconds() {
    assert_all_read_as("1709303400|1709303400000|1709303400.0|1709303400000999|20240301143000", Some(AFTERNOON), None);
    assert_all_read_as("2024-03-01T14:30:00.000Z|2024.03.01 14:30:00|Mar. 1, 2024, 2:30 p.m.", Some(AFTERNOON), None);
    assert_all_read_as("2999-03-01T14:30:00.123Z|-5.5|1e300", None, None);
}

#[test]
fn serial_date_has_no_milliseconds() {
    assert_all_read_as("45352.604166666664|45352.60416667|45352.604167|45352.60417", Some(AFTERNOON), None);
}

#[test]
fn milliseconds_survive_date_order_inference() {
    let output = read_valid("user,item,rating,time\na,b,5,01.03.2024 14:30:00.5\na,c,5,13.03.2024\n");
    assert_eq!(list_precise_times(&output)[0], (Some(AFTERNOON), Some(500)));
}

#[test]
fn time_ms_column_refines_the_same_second_only() {
    let rows = "a,b,5,1709303400,1709303400123\na,b,5,1709303400,1709303400123.0\n\
                a,b,5,1709303400,1709303401123\na,b,5,,1709303400123\na,b,5,1709303400,soon\n";
    let time = Some(AFTERNOON);
    assert_eq!(
        list_precise_times(&read_valid(format!("user,item,rating,time,time_ms\n{rows}"))),
        [(time, Some(123)), (time, Some(123)), (time, None), (None, None), (time, None)]
    );
}
