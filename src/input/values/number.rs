//! Parsers for ratings, amounts and vote counts.

use unicode_normalization::UnicodeNormalization;

/// Parses `4.5`, `4,5`, `4 stars`, `4/5`, `4.0 out of 5 stars` and `★★★★☆`. Also returns the scale's maximum if it is
/// stated.
pub fn parse_rating(text: &str) -> Option<(f64, Option<f64>)> {
    if let Ok(rating) = text.parse::<f64>() {
        return rating.is_finite().then_some((rating, None));
    }
    let text = text.chars().take(100).nfkc().collect::<String>().to_lowercase().replace('\u{fe0f}', "");
    if !text.is_empty() && text.chars().all(|c| matches!(c, '★' | '⭐' | '☆')) {
        let (star_count, empty_star_count) = (text.chars().count(), text.matches('☆').count());
        return Some(((star_count - empty_star_count) as f64, (empty_star_count > 0).then_some(star_count as f64)));
    }
    let text = ["stars", "star", "★"].iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(&text);
    match text.split_once("out of").or_else(|| text.split_once('/')) {
        Some((rating, scale_max)) => Some((parse_decimal(rating)?, Some(parse_decimal(scale_max)?))),
        None => Some((parse_decimal(text)?, None)),
    }
}

fn parse_decimal(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

/// Parses a quantity or a price: `3`, `1,5`, `$1,234.50`, `1.234,50 €`, `12.00 USD`, and the negatives `-2`, `−2`, `2-`
/// and `(2)`. If both `.` and `,` occur, the last is the decimal separator. A single comma before 3 digits is a
/// thousands separator; a single point never is.
pub fn parse_amount(text: &str) -> Option<f64> {
    if let Ok(amount) = text.parse::<f64>() {
        return amount.is_finite().then_some(amount);
    }
    let text = text.chars().take(100).nfkc().collect::<String>().replace(['−', '–'], "-");
    let (start, end) = (text.find(|c: char| c.is_ascii_digit())?, text.rfind(|c: char| c.is_ascii_digit())? + 1);
    let (prefix, suffix) = (&text[..start], &text[end..]);
    if prefix.starts_with('#') {
        return None;
    }
    let is_negative = prefix.contains('-') || suffix == "-" || (prefix.contains('(') && suffix.contains(')'));
    // The point of `$.50` is a decimal separator; that of `Rs.50` is not.
    let has_point = prefix.strip_suffix(['.', ',']).is_some_and(|unit| !unit.ends_with(char::is_alphabetic));
    let mut digits = text[start - usize::from(has_point)..end].to_owned();
    digits.retain(|c| !c.is_whitespace() && c != '\'');
    let (integer, fraction) = match digits.rfind(['.', ',']).map(|offset| digits.split_at(offset)) {
        Some((integer, tail)) if integer.contains(&tail[..1]) => (&digits[..], ""),
        Some((integer, tail))
            if tail.len() == 4 && tail.starts_with(',') && !integer.contains('.') && integer != "0" =>
        {
            (&digits[..], "")
        }
        Some((integer, tail)) => (integer, &tail[1..]),
        None => (&digits[..], ""),
    };
    parse_decimal(&format!("{}{}.{fraction}", if is_negative { "-" } else { "" }, integer.replace(['.', ','], "")))
}

/// Parses `3`, `3.0` and `1,234`, and the first number of `3/4` and `[3, 4]`.
pub fn parse_votes(text: &str) -> Option<u32> {
    let text = text.trim();
    let first = match text.strip_prefix('[') {
        Some(list) => list.split([',', ']']).next()?,
        None => text.split(['/', '\n']).next()?,
    };
    let mut groups = first.trim().split([',', '.', ' ', '\u{a0}', '\u{202f}']);
    let leading = groups.next()?.parse::<u32>().ok()?;
    // Votes are integers: a group of 3 digits is a thousands group, except in a ratio such as `0.875`, and any other
    // group must be zero.
    groups.try_fold(leading, |votes, group| match (group.len(), group.parse::<u32>().ok()?) {
        (3, group_value) if votes > 0 => votes.checked_mul(1000)?.checked_add(group_value),
        (_, fraction) => (fraction == 0).then_some(votes),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_rating_formats() {
        for text in ["4", "4.0", "4,0", "4e0", "４", "4 Stars", "★★★★"] {
            assert_eq!(parse_rating(text), Some((4.0, None)), "{text}");
        }
        for text in ["4/5", "4.0 out of 5 stars", "★★★★☆"] {
            assert_eq!(parse_rating(text), Some((4.0, Some(5.0))), "{text}");
        }
        for text in ["", "\u{fe0f}", "NaN", "inf", "n/a", "about 4", "4-5", "4,5,6", "#DIV/0!"] {
            assert_eq!(parse_rating(text), None, "{text}");
        }
    }

    #[test]
    fn parses_amount_formats() {
        for text in ["1234.5", "1234,5", "$1,234.50", "1.234,50 €", "1 234,50", "CHF 1'234.50", "1234.50 USD"] {
            assert_eq!(parse_amount(text), Some(1234.5), "{text}");
        }
        for text in ["−2", "2-", "(2)", "-$2.00", "($2,00)", "－２"] {
            assert_eq!(parse_amount(text), Some(-2.0), "{text}");
        }
        assert_eq!(["$.50", "Rs.50", "50,-", "#DIV/0!"].map(parse_amount), [Some(0.5), Some(50.0), Some(50.0), None]);
        let amounts = ["1,234", "1.234.567", "0,250", "-2,5", "free", "3-4"].map(parse_amount);
        assert_eq!(amounts, [Some(1234.0), Some(1_234_567.0), Some(0.25), Some(-2.5), None, None]);
    }

    #[test]
    fn parses_vote_count_formats() {
        for text in ["1234", "1,234", "1.234", "1234.0", "1234/2000", "[1234, 2000]", "[1234,200]", "1234\n2000"] {
            assert_eq!(parse_votes(text), Some(1234), "{text}");
        }
        for text in ["", "-1", "yes", "0.5", "0.875", "99999999999"] {
            assert_eq!(parse_votes(text), None, "{text}");
        }
    }
}
