//! Extracts the milliseconds of a time cell. Seconds are parsed independently, since stored fingerprints depend on them.

use super::time::{parse_decimal, scale_to_seconds, strip_json_date};

/// Returns the milliseconds (1 to 999) of `text`, whose time was resolved to the Unix time `seconds`. Finer digits are
/// truncated. A spreadsheet serial date has none: it is rounded to a second, and the remainder is mostly float error.
pub fn parse_millisecond(text: &str, seconds: i64) -> Option<u16> {
    let text = strip_json_date(text);
    let millisecond = match text.parse::<i64>() {
        Ok(count) => get_integer_millisecond(count, seconds),
        Err(_) if !text.bytes().any(|byte| matches!(byte, b'.' | b',' | b'e' | b'E')) => None,
        Err(_) => parse_clock_fraction(text).or_else(|| get_float_millisecond(parse_decimal(text)?, seconds)),
    };
    millisecond.filter(|&millisecond| millisecond > 0)
}

/// Returns the milliseconds (1 to 999) of the Unix milliseconds `time_ms`, if they lie within the Unix time `seconds`.
pub fn get_matching_millisecond(time_ms: i64, seconds: i64) -> Option<u16> {
    let millisecond = time_ms.rem_euclid(1000) as u16;
    (time_ms.div_euclid(1000) == seconds && millisecond > 0).then_some(millisecond)
}

/// Returns 1 for a `count` of seconds, 1000 for milliseconds, and so on. Returns `None` if `count` was not read as the
/// Unix time `seconds`, but as a serial date or a compact date such as `20240301143000`.
fn get_units_per_second(count: i64, seconds: i64) -> Option<i64> {
    let mut units = [1, 1000, 1_000_000, 1_000_000_000].into_iter();
    units.find(|unit| count / unit == seconds).filter(|_| scale_to_seconds(count) == seconds)
}

fn get_integer_millisecond(count: i64, seconds: i64) -> Option<u16> {
    let unit = get_units_per_second(count, seconds)?;
    u16::try_from(count % unit * 1000 / unit).ok()
}

fn get_float_millisecond(number: f64, seconds: i64) -> Option<u16> {
    let unit = get_units_per_second(number.floor() as i64, seconds)?;
    // Round to microseconds before truncating: the nearest `f64` to 1709303400.123 is 1709303400.1229999.
    let microsecond = ((number / unit as f64 - seconds as f64) * 1e6).round() as u32;
    Some((microsecond / 1000).min(999) as u16)
}

/// Parses the fraction after the seconds of `14:30:00.25`, `14:30:00,25` or `T143000.25`.
fn parse_clock_fraction(text: &str) -> Option<u16> {
    let bytes = text.as_bytes();
    let (offset, _) = bytes.iter().enumerate().find(|&(offset, byte)| {
        matches!(byte, b'.' | b',')
            && match &bytes[..offset] {
                [.., b':', _, _, b':', b'0'..=b'9', b'0'..=b'9'] => true,
                [.., b'T' | b't' | b' ', a, b, c, d, e, f] => [a, b, c, d, e, f].into_iter().all(u8::is_ascii_digit),
                _ => false,
            }
    })?;
    let digits = bytes[offset + 1..].iter().take_while(|byte| byte.is_ascii_digit());
    Some(digits.zip([100, 10, 1]).map(|(digit, weight)| u16::from(digit - b'0') * weight).sum())
}
