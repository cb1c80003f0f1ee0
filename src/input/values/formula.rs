//! CSV formula injection escaping: exports prefix a formula-like cell with an apostrophe, and reading strips it.

/// Whether a CSV cell with this text must be escaped with a leading `'`.
///
/// Text that already looks escaped is escaped again, so that it round-trips.
pub fn needs_apostrophe(text: &str) -> bool {
    is_formula(text.trim_start_matches('\''))
}

pub fn strip_apostrophe(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_apostrophe(text)).unwrap_or(cell)
}

/// Whether a spreadsheet would evaluate the cell. Numbers are exempt, as are handles and ids such as Yelp's `-x9_Qk`,
/// which cannot call a function without a bracket, quote or pipe.
fn is_formula(text: &str) -> bool {
    let is_identifier = |suffix: &str| {
        suffix.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && suffix.contains(|c: char| c.is_ascii_alphabetic())
    };
    match text.trim_start().split_at_checked(1) {
        _ if text.starts_with(['\t', '\r']) => true,
        Some(("=" | "+" | "-" | "@", "")) => false,
        Some(("=", _)) => true,
        Some(("+", _)) => text.parse::<f64>().is_err(),
        Some(("-" | "@", suffix)) => text.parse::<f64>().is_err() && !is_identifier(suffix),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detects_formulas_but_not_numbers_or_ids() {
        for text in ["=1+1", " =A1", "+A1", "-2+3", "-1-1", "@SUM(A1)", "-cmd|' /c calc'!A0", "\t=1"] {
            assert!(is_formula(text), "{text:?}");
        }
        for text in ["-1.5", "+15551234", "--9e1ONYQuAa-CB_Rrw7Tw", "@ann", "-", "a=b", "", "é"] {
            assert!(!is_formula(text), "{text:?}");
        }
    }

    #[test]
    fn apostrophe_escaping_round_trips() {
        for text in ["+44 7700 900123", "'+44 7700 900123", "''=1", "'tis", "'", "- fine", "-1.5"] {
            let escaped = if needs_apostrophe(text) { format!("'{text}") } else { text.to_owned() };
            assert_eq!(strip_apostrophe(&escaped), text);
        }
    }
}
