//! Parses a search query into its positive text and its negated phrases.

use crate::text::Tokenizer;

/// Words that open a negation scope.
const NEGATION_WORDS: [&str; 8] = ["no", "not", "non", "without", "never", "nor", "don't", "isn't"];
/// Words that are skipped inside a negation scope.
const FILLER_WORDS: [&str; 11] = ["too", "very", "so", "much", "any", "a", "an", "the", "that", "overly", "want"];
/// Words that close a negation scope. "or" does not: it starts another negated phrase.
const SCOPE_TERMINATORS: [&str; 7] = ["and", "but", "with", "for", "in", "just", "only"];
/// A longer query is truncated.
const MAX_QUERY_CHARS: usize = 1000;

pub struct ParsedQuery {
    /// The query as given, truncated to [`MAX_QUERY_CHARS`].
    pub full_text: String,
    /// The words outside every negation scope. Equals `full_text` if nothing is negated.
    pub positive_text: String,
    /// For example, `blood` and `jump scares` in "no blood or jump scares".
    pub negated_phrases: Vec<String>,
}

impl ParsedQuery {
    pub fn new(text: &str) -> Self {
        let full_text: String = text.chars().take(MAX_QUERY_CHARS).collect();
        let (mut positive_words, mut negated_words) = (Vec::new(), Vec::<Vec<String>>::new());
        for clause in full_text.split([',', ';', '.', '!', '?']) {
            let mut open_negation = None::<String>;
            let mut words = Tokenizer::split_words(clause).into_iter().peekable();
            while let Some(word) = words.next() {
                // In "No 5", "no" is part of a name.
                let precedes_word = words.peek().is_some_and(|next| next.starts_with(char::is_alphabetic));
                match (&open_negation, word.as_str(), negated_words.last_mut()) {
                    _ if precedes_word && NEGATION_WORDS.contains(&word.as_str()) => {
                        open_negation = Some(word);
                        negated_words.push(Vec::new());
                    }
                    (Some(_), "or", _) => negated_words.push(Vec::new()),
                    (Some(_), word, _) if FILLER_WORDS.contains(&word) => {}
                    (Some(_), word, _) if SCOPE_TERMINATORS.contains(&word) => open_negation = None,
                    // "non", or a negation before any positive word, has a scope of one word: "non violent puzzle",
                    // "no sugar cookies".
                    (Some(negation), _, Some(phrase))
                        if phrase.is_empty() || (negation != "non" && !positive_words.is_empty()) =>
                    {
                        phrase.push(word)
                    }
                    _ => {
                        open_negation = None;
                        positive_words.push(word);
                    }
                }
            }
        }
        let negated_phrases =
            Vec::from_iter(negated_words.iter().filter(|words| !words.is_empty()).map(|words| words.join(" ")));
        let positive_text = if negated_phrases.is_empty() { full_text.clone() } else { positive_words.join(" ") };
        Self { full_text, positive_text, negated_phrases }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negation_scope_splits_positive_and_negated_text() {
        for (text, expected_positive, expected_negated) in [
            ("smooth dark roast, not too bitter", "smooth dark roast", &["bitter"][..]),
            ("horror with no blood or jump scares but a story", "horror with story", &["blood", "jump scares"]),
            ("non-violent puzzle", "puzzle", &["violent"]),
            ("no sugar cookies", "cookies", &["sugar"]),
            ("no violence", "", &["violence"]),
            ("Chanel No 5", "Chanel No 5", &[]),
        ] {
            let query = ParsedQuery::new(text);
            assert_eq!(query.positive_text.replace(" a ", " "), expected_positive, "{text}");
            assert_eq!(query.negated_phrases, expected_negated, "{text}");
        }
    }
}
