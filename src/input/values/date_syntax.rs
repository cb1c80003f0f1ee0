//! Parsers for textual dates, times of day and time zones. Results are in seconds.

use jiff::{
    civil::{Date, Time},
    fmt::{strtime::BrokenDownTime, temporal::Pieces},
    tz::Offset,
};

pub const SECONDS_PER_DAY: i64 = 86_400;

pub fn parse_date_parts(year: i16, month: &str, day: &str) -> Option<i64> {
    Date::new(year, month.parse().ok()?, day.parse().ok()?).ok().map(to_unix_seconds)
}

pub fn parse_year_first(text: &str) -> Option<i64> {
    let ([year, month, day], remaining) = split_numeric_date(text)?;
    Some(parse_date_parts(year.parse().ok()?, month, day)? + parse_time_of_day(remaining)?)
}

fn to_unix_seconds(date: Date) -> i64 {
    date.duration_since(Date::constant(1970, 1, 1)).as_secs()
}

fn to_seconds_of_day(time: Time) -> i64 {
    time.duration_since(Time::midnight()).as_secs()
}

pub fn parse_iso(text: &str) -> Option<i64> {
    let components = Pieces::parse(text).ok()?;
    let offset = components.to_numeric_offset().unwrap_or(Offset::UTC);
    Some(
        to_unix_seconds(components.date()) + components.time().map_or(0, to_seconds_of_day)
            - i64::from(offset.seconds()),
    )
}

/// Splits `13.09.2012 10:00` into the date's three numbers and the remaining text.
pub fn split_numeric_date(mut text: &str) -> Option<([&str; 3], &str)> {
    let mut numbers = [""; 3];
    for number in &mut numbers {
        let remaining = text.trim_start_matches(|c: char| c.is_ascii_digit());
        *number = Some(&text[..text.len() - remaining.len()]).filter(|digits| (1..=4).contains(&digits.len()))?;
        text = remaining.trim_start_matches(['/', '.', '-', ',', ' ', '年', '月', '日', '년', '월', '일']);
    }
    Some((numbers, text))
}

/// Parses `13 Sep 2012`, `13-Sep-12` and `Thursday, September 13th, 2012`, each with an optional time of day, and the
/// `asctime` format `Thu Sep 13 14:30:00 2012`.
pub fn parse_with_month_name(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase().replace("noon", "12:00").replace("midnight", "0:00");
    let text = text.rsplit(" on ").next()?;
    let hour_end = [":", " a.m.", " p.m.", " am", " pm"].iter().find_map(|marker| text.find(marker));
    let time_start = hour_end.map_or(text.len(), |end| text[..end].trim_end_matches(char::is_numeric).len());
    let (date, mut time_text) = text.split_at(time_start);
    let is_weekday =
        |word: &str| ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].iter().any(|day| word.starts_with(day));
    let mut words: Vec<_> = date
        .split([' ', ',', '-', '/', '.'])
        .filter(|word| !matches!(*word, "" | "at" | "of") && !is_weekday(word))
        .map(|word| match word {
            "sept" => "sep",
            _ if word.starts_with(char::is_numeric) => word.trim_end_matches(char::is_alphabetic),
            _ => word,
        })
        .collect();
    if let (2, Some((time, year))) = (words.len(), time_text.rsplit_once(' ')) {
        words.push(year);
        time_text = time;
    }
    let formats: &[_] = match words[..] {
        [year, _, _] if year.len() == 4 && year.starts_with(char::is_numeric) => &["%Y %b %d", "%Y %B %d"],
        [_, _, year] if year.len() == 2 => &["%d %b %y", "%b %d %y", "%d %B %y", "%B %d %y"],
        _ => &["%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"],
    };
    let date = words.join(" ");
    Some(
        to_unix_seconds(formats.iter().find_map(|format| Date::strptime(format, &date).ok())?)
            + parse_time_of_day(time_text)?,
    )
}

/// Parses an optional time and zone such as `2:30 PM +0200` into seconds since the date's midnight in UTC.
pub fn parse_time_of_day(text: &str) -> Option<i64> {
    if text.is_empty() {
        return Some(0);
    }
    let text = text.trim_start_matches(['T', '_']).trim_start_matches("at ").replace('\u{202f}', " ");
    let parsed =
        ["%H:%M:%S%.f", "%H:%M", "%H "].iter().find_map(|format| BrokenDownTime::parse_prefix(format, &text).ok());
    let (time, remaining) = match parsed {
        Some((time, length)) => (to_seconds_of_day(time.to_time().ok()?), text.get(length..)?),
        None => (0, &text[..]),
    };
    // JavaScript appends the zone's name in parentheses.
    let remaining = remaining.split('(').next()?.trim().replace('.', "").to_ascii_uppercase();
    let (time, zone) = match remaining.split_at_checked(2) {
        Some(("AM", zone)) => (time % (SECONDS_PER_DAY / 2), zone),
        Some(("PM", zone)) => (time % (SECONDS_PER_DAY / 2) + SECONDS_PER_DAY / 2, zone),
        _ => (time, &remaining[..]),
    };
    Some(time - parse_zone_offset(zone.trim())?)
}

fn parse_zone_offset(zone: &str) -> Option<i64> {
    let hours = match zone {
        "" | "Z" | "UTC" | "GMT" | "WET" => 0,
        "CET" | "BST" | "WEST" => 1,
        "CEST" | "EET" => 2,
        "EEST" | "MSK" => 3,
        "HKT" | "SGT" | "AWST" => 8,
        "JST" | "KST" => 9,
        "AEST" => 10,
        "AEDT" => 11,
        "NZST" => 12,
        "NZDT" => 13,
        "EDT" => -4,
        "EST" | "CDT" => -5,
        "CST" | "MDT" => -6,
        "MST" | "PDT" => -7,
        "PST" => -8,
        _ => {
            let offset = zone.trim_start_matches(['U', 'T', 'C', 'G', 'M']).split(' ').next()?;
            let (sign, digits) = offset.split_at_checked(1)?;
            let zero = if digits.split(':').next()?.len() == 1 { "0" } else { "" };
            return parse_iso(&format!("1970-01-01T00:00{sign}{zero}{digits}"))
                .map(|time| -time)
                .filter(|_| "+-".contains(sign));
        }
    };
    Some(hours * 3600)
}
