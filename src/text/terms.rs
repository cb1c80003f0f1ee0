//! Search terms: normalization and typo tolerance.

use unicode_normalization::UnicodeNormalization;

use super::{Tokenizer, tokenizer::is_written_without_spaces};

/// A shorter word has too many neighbours at edit distance 1 to be corrected.
const MIN_CORRECTABLE_CHARS: usize = 3;

/// The words of a text, without apostrophes and Latin accents. In a script without spaces, they are its single
/// characters as well as their bigrams.
pub fn extract_terms(tokenizer: &mut Tokenizer, text: &str) -> Vec<String> {
    let mut terms: Vec<String> = Vec::new();
    tokenizer.for_each(text, |word| {
        let letters = word.chars().filter(|&c| c != '\'');
        if word.is_ascii() {
            terms.push(letters.collect());
        } else if word.starts_with(is_written_without_spaces) && word.chars().nth(1).is_some() {
            // Bigrams overlap, so the previous bigram has usually emitted the first character.
            let is_new = |unigram: &String| terms.last() != Some(unigram);
            let mut unigrams = word.chars().map(String::from);
            terms.extend(unigrams.next().filter(is_new).into_iter().chain([word.to_owned()]).chain(unigrams));
        } else {
            terms.push(letters.nfd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect());
        }
    });
    terms.retain(|term| !term.is_empty());
    terms
}

/// Keeps only letters and digits, in lower case, for comparing whole titles.
pub fn normalize_title(text: &str) -> String {
    html_escape::decode_html_entities(text)
        .replace(['™', '®', '©'], "")
        .nfkd()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Whether typo correction applies to `word`.
pub fn is_correctable(word: &str) -> bool {
    word.chars().count() >= MIN_CORRECTABLE_CHARS
        && word.contains(char::is_alphabetic)
        && !word.starts_with(is_written_without_spaces)
}

/// Whether the optimal string alignment distance is 1 and the digits are equal. Other digits mean another product.
pub fn is_one_typo_apart(left: &str, right: &str) -> bool {
    let digits = |word: &str| String::from_iter(word.chars().filter(char::is_ascii_digit));
    left.chars().count().abs_diff(right.chars().count()) <= 1
        && strsim::osa_distance(left, right) == 1
        && digits(left) == digits(right)
}

/// The spellings one edit from `word`, over the letters a to z and the non-ASCII letters of `word`.
pub fn generate_typo_candidates(word: &str) -> Vec<String> {
    let (chars, mut candidates) = (Vec::from_iter(word.chars()), Vec::new());
    for index in 0..=chars.len() {
        let (before, after) = chars.split_at(index);
        let mut add = |middle: &[char], skipped: usize| {
            candidates.extend(after.get(skipped..).map(|suffix| String::from_iter([before, middle, suffix].concat())));
        };
        add(&[], 1);
        if let [first, second, ..] = *after {
            add(&[second, first], 2);
        }
        for letter in ('a'..='z').chain(chars.iter().copied().filter(|letter| !letter.is_ascii())) {
            add(&[letter], 0);
            add(&[letter], 1);
        }
    }
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_drop_accents_and_include_unigrams() {
        let terms = extract_terms(&mut Tokenizer::default(), "Café d’Or 绿茶叶 茶");
        assert_eq!(terms, ["cafe", "dor", "绿", "绿茶", "茶", "茶叶", "叶", "茶"]);
    }

    #[test]
    fn typo_candidates_are_one_edit_away() {
        let all = generate_typo_candidates("raost");
        assert!(["roast", "rast", "raosts", "raoss"].iter().all(|word| all.contains(&(*word).to_owned())));
        assert!(all.iter().all(|word| word == "raost" || is_one_typo_apart(word, "raost")));
        assert!(is_one_typo_apart("rtx3080", "rtz3080") && !is_one_typo_apart("rtx3080", "rtx3090"));
    }
}
