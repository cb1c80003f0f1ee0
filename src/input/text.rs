//! String helpers shared by every stage: trimming, null values and word lists.

/// Trims whitespace, NUL, SUB, zero-width spaces and byte-order marks from both ends of `value`.
#[inline]
pub fn trim_padding(value: &str) -> &str {
    // Fast path: this runs on every cell, and almost none needs UTF-8 decoding.
    let is_graphic = |end: Option<&u8>| end.is_none_or(u8::is_ascii_graphic);
    if is_graphic(value.as_bytes().first()) && is_graphic(value.as_bytes().last()) {
        value
    } else {
        value.trim_matches(is_padding)
    }
}

pub fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\0' | '\u{1a}' | '\u{200b}' | '\u{feff}')
}

/// Whether `text` is a common representation of a missing value.
pub fn is_null(text: &str) -> bool {
    is_unambiguous_null(text) || matches!(text, "null" | "NA" | "N/A" | "nan" | "NaT" | "None")
}

/// Like [`is_null`], but excludes the values that could be a name, such as `NA` and `None`.
pub fn is_unambiguous_null(text: &str) -> bool {
    matches!(text, "" | "NULL" | "\\N" | "NaN" | "<NA>")
}

/// Whether the space-separated list `words` contains `word`.
pub fn contains_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|entry| entry == word)
}
