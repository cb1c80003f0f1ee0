//! Parses one time cell into all of its interpretations. File-level inference then selects one.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::date_syntax::{
    SECONDS_PER_DAY, parse_date_parts, parse_iso, parse_time_of_day, parse_with_month_name, parse_year_first,
    split_numeric_date,
};
use crate::{
    input::{Format, text::is_null},
    time::get_valid_time_range,
};

/// The interpretations of a time cell, in Unix seconds. `None` is unparseable or not a calendar date.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ParsedTime {
    Absent,
    Fixed(Option<i64>),
    /// One interpretation per `DateOrder`: day first, month first and year first.
    ByOrder([Option<i64>; 3]),
    /// A number under 1,000,000. Depending on the file, it is Unix seconds, a spreadsheet serial date such as 41165, or
    /// a year or placeholder.
    SmallNumber {
        as_days: Option<i64>,
        as_seconds: i64,
    },
}

pub struct TimeParser {
    valid_range: RangeInclusive<i64>,
    /// Whether every small number is a serial date, as in a workbook.
    has_serial_dates: bool,
}

impl TimeParser {
    pub fn new(format: Format) -> Self {
        Self { valid_range: get_valid_time_range(), has_serial_dates: format == Format::Xlsx }
    }

    pub fn parse_time(&self, text: &str) -> ParsedTime {
        let text = strip_json_date(text);
        if is_null(text) {
            ParsedTime::Absent
        } else if text.len() > 100 {
            ParsedTime::Fixed(None)
        } else if let Some((numbers, remaining)) = split_numeric_date(text).filter(|(numbers, _)| numbers[0].len() <= 2)
        {
            self.parse_in_each_order(numbers, remaining).unwrap_or(ParsedTime::Fixed(None))
        } else if let Some(parsed_time) = self.parse_number(text) {
            parsed_time
        } else {
            ParsedTime::Fixed(
                parse_iso(text).or_else(|| parse_year_first(text)).or_else(|| parse_with_month_name(text)),
            )
        }
    }

    /// Whether `text` is a date and is unlikely to be anything else, such as a number or a version.
    pub fn is_unambiguous_date(&self, text: &str) -> bool {
        let has_year = text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() == 4);
        text.parse::<f64>().is_err()
            && (has_year || text.contains('/'))
            && match self.parse_time(text) {
                ParsedTime::Fixed(time) => time.and_then(|time| self.filter_valid(time)).is_some(),
                parsed_time => matches!(parsed_time, ParsedTime::ByOrder(_)),
            }
    }

    /// Returns `None` for a time before 1970 or far in the future.
    pub fn filter_valid(&self, time: i64) -> Option<i64> {
        self.valid_range.contains(&time).then_some(time)
    }

    fn parse_number(&self, text: &str) -> Option<ParsedTime> {
        const SERIAL_OF_1970: f64 = 25_569.0;
        const SERIAL_OF_1990: f64 = 32_874.0;
        let number = parse_decimal(text)?;
        let as_days = ((number - SERIAL_OF_1970) * SECONDS_PER_DAY as f64).round() as i64;
        // Parse as an integer first, since nanosecond timestamps exceed the precision of `f64`.
        let as_seconds = scale_to_seconds(text.parse().unwrap_or(number.floor() as i64));
        let compact_date = match text.len() {
            8 if (19_700_101.0..21_000_000.0).contains(&number) => parse_iso(text),
            12 | 14 if (19_700_101.0..21_000_000.0).contains(&(number / 10f64.powi(text.len() as i32 - 8))) => {
                parse_iso(&format!("{}T{}", &text[..8], &text[8..]))
            }
            _ => None,
        };
        Some(if self.has_serial_dates && number < 1e6 {
            ParsedTime::Fixed(Some(as_days))
        } else if (0.0..1e6).contains(&number) {
            ParsedTime::SmallNumber {
                as_days: self.filter_valid(as_days).filter(|_| number >= SERIAL_OF_1990),
                as_seconds,
            }
        } else {
            ParsedTime::Fixed(compact_date.or(Some(as_seconds)))
        })
    }

    fn parse_in_each_order(&self, [first, second, third]: [&str; 3], remaining: &str) -> Option<ParsedTime> {
        let since_midnight = parse_time_of_day(remaining)?;
        let parse_date = |year: &str, month, day| {
            let parse_in_century =
                |century| Some(parse_date_parts(year.parse::<i16>().ok()? + century, month, day)? + since_midnight);
            match year.len() {
                2 => [2000, 1900].into_iter().find_map(|century| self.filter_valid(parse_in_century(century)?)),
                // A future date stays a candidate: a mistyped year is no evidence about the order.
                4 => parse_in_century(0),
                _ => None,
            }
        };
        let times =
            [parse_date(third, second, first), parse_date(third, first, second), parse_date(first, second, third)];
        times.iter().flatten().any(|&time| self.filter_valid(time).is_some()).then_some(ParsedTime::ByOrder(times))
    }
}

/// Returns the number in .NET's `/Date(1347546600000+0200)/`, and any other `text` unchanged.
pub fn strip_json_date(text: &str) -> &str {
    text.strip_prefix("/Date(").and_then(|remaining| remaining.split([')', '+', '-']).next()).unwrap_or(text)
}

/// Parses a finite number with a decimal point or a decimal comma.
pub fn parse_decimal(text: &str) -> Option<f64> {
    let number = text.parse().ok().or_else(|| text.contains(',').then(|| text.replace(',', ".").parse().ok())?);
    number.filter(|number: &f64| number.is_finite())
}

/// Converts seconds, milliseconds, microseconds or nanoseconds to seconds. Magnitude determines the unit for times
/// after 1973.
pub fn scale_to_seconds(mut count: i64) -> i64 {
    while count >= 100_000_000_000 {
        count /= 1000;
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIDNIGHT: i64 = 1_347_494_400;

    fn assert_all_parse_to(texts: &str, expected: Option<i64>) {
        for text in texts.split('|') {
            let parser = TimeParser::new(Format::Csv);
            let ParsedTime::Fixed(time) = parser.parse_time(text) else { panic!("{text} has no single reading") };
            assert_eq!(time.and_then(|time| parser.filter_valid(time)), expected, "{text}");
        }
    }

    #[test]
    fn parses_numeric_timestamps_in_any_unit() {
        assert_all_parse_to(
            "1347494400|1347494400.5|1347494400123|1347494400123456|1347494400123456789",
            Some(MIDNIGHT),
        );
        assert_all_parse_to("1.3474944e9|1347494400,0|20120913|20120913000000", Some(MIDNIGHT));
        assert_eq!(
            TimeParser::new(Format::Csv).parse_time("41165"),
            ParsedTime::SmallNumber { as_days: Some(MIDNIGHT), as_seconds: 41_165 }
        );
        assert_eq!(
            TimeParser::new(Format::Xlsx).parse_time("41165.5"),
            ParsedTime::Fixed(Some(MIDNIGHT + SECONDS_PER_DAY / 2))
        );
    }

    #[test]
    fn parses_unambiguous_date_formats() {
        assert_all_parse_to("2012-09-13|2012/9/13|2012年9月13日|13 Sep 2012|13-SEP-12|Sept. 13, 2012", Some(MIDNIGHT));
        assert_all_parse_to(
            "Thursday, September 13th, 2012|2012-Sep-13|2012-09-13 12:00 AM|2012-09-13 UTC",
            Some(MIDNIGHT),
        );
        let afternoon = Some(MIDNIGHT + 14 * 3600 + 1800);
        assert_all_parse_to("2012-09-13T14:30:00.25Z|2012-09-13 16:30+02:00|2012-09-13 14:30:00 UTC", afternoon);
        assert_all_parse_to("2012-09-13 10:30:00 -0400|Thu, 13 Sep 2012 14:30:00 GMT|2012/09/13 2:30 PM", afternoon);
        assert_all_parse_to("September 13, 2012 at 7:30:00 am PDT|2012-09-13 20:00:00 GMT+0530", afternoon);
        assert_all_parse_to(
            "Thu Sep 13 07:30:00 -0700 2012|Thu Sep 13 14:30:00 2012|Thu Sep 13 14:30:00 UTC 2012",
            afternoon,
        );
        assert_all_parse_to(
            "Thu Sep 13 2012 16:30:00 GMT+0200 (Central European Summer Time)|/Date(1347546600000)/",
            afternoon,
        );
        assert_all_parse_to(
            "Sept. 13, 2012, 2:30 p.m.|2012-09-13 22:30:00 GMT+8|2012-09-13 14:30:00 +0000 UTC",
            afternoon,
        );
        assert_all_parse_to("Reviewed in Canada on September 13, 2012|Sept. 13, 2012, midnight", Some(MIDNIGHT));
        assert_all_parse_to("Sept. 13, 2012, noon|Sept. 13, 2012, 12 p.m.", Some(MIDNIGHT + SECONDS_PER_DAY / 2));
    }

    #[test]
    fn rejects_invalid_times() {
        assert_all_parse_to("30/11/-0001|0000-00-00|2012-02-30|31/31/2012|0001-01-01|9999-12-31|01/02/2999", None);
        assert_all_parse_to("-1|99999999999|yesterday|17:06|2012-09-13 25:00|inf", None);
    }

    #[test]
    fn parses_numeric_dates_in_each_order() {
        let read = |text| TimeParser::new(Format::Csv).parse_time(text);
        assert_eq!(read("13.09.2012"), ParsedTime::ByOrder([Some(MIDNIGHT), None, None]));
        assert_eq!(read("09 13, 2012"), ParsedTime::ByOrder([None, Some(MIDNIGHT), None]));
        assert_eq!(read("9/13/12 0:01"), ParsedTime::ByOrder([None, Some(MIDNIGHT + 60), None]));
        assert_eq!(read("1/2/1970"), ParsedTime::ByOrder([Some(31 * SECONDS_PER_DAY), Some(SECONDS_PER_DAY), None]));
    }
}
