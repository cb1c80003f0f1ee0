//! Normalises numeric ids that spreadsheets and data frames have reformatted.

use std::borrow::Cow;

use crate::input::text::trim_padding;

/// From this value on, an `f64` cannot represent every integer.
const F64_EXACT_INTEGER_LIMIT: f64 = (1_u64 << 53) as f64;

/// Returns the canonical id: `7` for ` 7 `, `7.0`, `'7` and `="7"`. Returns `None` if digits were lost to rounding.
pub fn try_normalize_id(text: &str) -> Option<Cow<'_, str>> {
    let text = trim_padding(text);
    match text.bytes().next() {
        Some(b'\'' | b'=') => Some(strip_text_marker(text).unwrap_or(text).into()),
        Some(b'0'..=b'9' | b'-') if text.contains(['.', ',', '+']) => {
            match (strip_zero_fraction(text), parse_scientific(text)) {
                (Some(integer), _) => Some(integer.into()),
                (_, Some((number, is_exact))) => is_exact.then(|| number.to_string().into()),
                _ => Some(text.into()),
            }
        }
        _ => Some(text.into()),
    }
}

/// Like [`try_normalize_id`], for lookups: a rounded id is returned trimmed, and matches nothing.
pub fn normalize_id(text: &str) -> Cow<'_, str> {
    try_normalize_id(text).unwrap_or(trim_padding(text).into())
}

/// Returns `id` in lower case if it is an email address, and otherwise unchanged.
pub fn fold_email(id: &str) -> Cow<'_, str> {
    let is_email = id.split_once('@').is_some_and(|(local_part, domain)| {
        !local_part.is_empty()
            && !domain.contains('@')
            && domain.trim_matches('.').contains('.')
            && !id.contains(char::is_whitespace)
    });
    if is_email && id.contains(char::is_uppercase) { id.to_lowercase().into() } else { id.into() }
}

/// Whether `id` is an integer or an ISBN, which other tools may reformat.
pub fn is_numeric_id(id: &str) -> bool {
    is_digits(id.strip_suffix('X').or(id.strip_prefix('-')).unwrap_or(id))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Strips the `'7` or `="7"` marker with which exports make a spreadsheet treat digits or an ISBN as text.
fn strip_text_marker(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('\'').or_else(|| text.strip_prefix("=\"")?.strip_suffix('"'))?;
    (text == "=\"\"" || is_numeric_id(inner)).then_some(inner)
}

/// Strips the fraction of `7.0` or `7,0`, which data frames write for an integer column with nulls. `007.0` is not a
/// float's format, and `1.000` may have a thousands separator, so both are kept.
fn strip_zero_fraction(text: &str) -> Option<&str> {
    let (integer, zeros) = text.split_once(['.', ','])?;
    let digits = integer.strip_prefix('-').unwrap_or(integer);
    let is_float = is_digits(digits) && (digits == "0" || !digits.starts_with('0'));
    let may_be_thousands = zeros.len() == 3 && digits.len() <= 3;
    (is_float && !zeros.is_empty() && zeros.bytes().all(|byte| byte == b'0') && !may_be_thousands).then_some(integer)
}

/// Parses R's `1e+05`, Java's `1.2345678E7` and Excel's `7.65612E+16`. The flag is whether the value is exact.
fn parse_scientific(text: &str) -> Option<(f64, bool)> {
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let (leading_digit, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, "0"));
    let power: usize = exponent
        .parse()
        .ok()
        .filter(|_| leading_digit.len() == 1 && is_digits(leading_digit) && is_digits(fraction))?;
    let number =
        format!("{leading_digit}.{fraction}e{power}").parse().ok().filter(|number: &f64| number.fract() == 0.0)?;
    // Java never rounds. R abbreviates only round numbers, and Excel only numbers of 12 or more digits.
    let has_all_digits = !exponent.starts_with('+') || fraction.len() >= power || (fraction.len() == 1 && power < 11);
    Some((number, has_all_digits && number < F64_EXACT_INTEGER_LIMIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_case_of_email_addresses_only() {
        assert_eq!(fold_email("Zoë.ÅS+Shop@Example.COM"), "zoë.ås+shop@example.com");
        for id in ["Ann", "@Ann.B", "Ann@Home", "Ann@Home.", "Ann @ St. Ives", "A@B@c.d", "ann@example.com"] {
            assert!(matches!(fold_email(id), Cow::Borrowed(folded) if folded == id), "{id}");
        }
    }

    #[test]
    fn normalizes_reformatted_numbers_and_rejects_rounded_ones() {
        for text in ["100000", " 100000.0", "100000,0", "100000.000", "1e+05", "1.0E5", "'100000", "=\"100000\""] {
            assert_eq!(try_normalize_id(text).as_deref(), Some("100000"), "{text}");
        }
        for text in ["007", "007.0", "1E5", "7.5", "7.", "1.000", "1.0.0", "'90s", "4+4", "-"] {
            assert_eq!(try_normalize_id(text).as_deref(), Some(text));
        }
        for text in ["7.65612E+16", "9,78031E+12", "7.656119797098248e+16", "7.656119797098248E16", "1E+12"] {
            assert_eq!(try_normalize_id(text), None, "{text}");
        }
    }
}
