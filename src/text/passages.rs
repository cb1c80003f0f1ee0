//! Extracts the sentences of a review that are safe to quote.

use super::tokenizer::strip_markup;

const MAX_PASSAGE_CHARS: usize = 200;
/// A run of digits and their usual separators with this many digits may be a phone number.
const PHONE_DIGITS: usize = 7;

/// A review that contains a URL is likely to be spam, and yields no passage.
pub fn extract_passages(text: &str) -> Vec<String> {
    let lowercase = text.to_lowercase();
    if ["://", "www.", "[url", "href", "mailto:"].iter().any(|marker| lowercase.contains(marker)) {
        return Vec::new();
    }
    let mut plain_text = String::new();
    strip_markup(&strip_bbcode(text).replace("<br", "\n<br"), &mut plain_text);
    let (mut sentences, mut start) = (Vec::new(), 0);
    for (index, marker) in plain_text.match_indices(['.', '!', '?', '\n', '。', '！', '？']) {
        let end = index + marker.len();
        if !marker.starts_with(['.', '!', '?']) || plain_text[end..].starts_with(char::is_whitespace) {
            sentences.push(&plain_text[std::mem::replace(&mut start, end)..end]);
        }
    }
    sentences.push(&plain_text[start..]);
    // A phone number or an address may span an apparent sentence boundary, so adjacent sentences are checked too.
    let is_near_contact = |index: usize| {
        has_contact_details(&sentences[index.saturating_sub(1)..sentences.len().min(index + 2)].concat())
    };
    let quotable = (0..sentences.len()).filter(|&index| !is_near_contact(index)).map(|index| sentences[index]);
    quotable.filter(|sentence| sentence.contains(char::is_alphabetic)).map(truncate_passage).collect()
}

/// Drops `[b]`, `[/list]` and other BBCode tags, and the text between spoiler tags.
fn strip_bbcode(text: &str) -> String {
    let mut parts = text.split('[');
    let mut plain_text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once(']') {
            Some(("spoiler", _)) => {}
            Some((tag, suffix))
                if tag.len() <= 10 && tag.chars().all(|c| c.is_ascii_alphanumeric() || "/*".contains(c)) =>
            {
                plain_text.extend([if matches!(tag, "*" | "/h1" | "/h2") { "\n" } else { "" }, suffix]);
            }
            _ => plain_text.extend(["[", part]),
        }
    }
    plain_text
}

/// Whether a text may hold a link, an e-mail address, a handle or a phone number.
fn has_contact_details(text: &str) -> bool {
    let is_domain = |(index, _): (usize, &str)| {
        text[..index].ends_with(char::is_alphanumeric)
            && text[index + 1..].chars().take(2).filter(|c| c.is_ascii_lowercase()).count() == 2
    };
    let contains_suffix = |suffix: &&str| text.contains(suffix) || text.contains(&suffix.to_uppercase());
    let mut numbers = text.split(|c: char| !c.is_numeric() && !c.is_whitespace() && !"+-()./".contains(c));
    text.contains(['@', '＠'])
        || text.match_indices('.').any(is_domain)
        || [".com", ".net", ".org", " dot com", "(dot)", "[dot]"].iter().any(contains_suffix)
        || numbers.any(|run| run.chars().filter(|c| c.is_numeric()).count() >= PHONE_DIGITS)
}

fn truncate_passage(sentence: &str) -> String {
    let sentence = sentence.trim_start_matches(|c: char| c.is_whitespace() || "-+*•>".contains(c));
    let mut sentence = Vec::from_iter(sentence.split_whitespace()).join(" ");
    if let Some((end, _)) = sentence.char_indices().nth(MAX_PASSAGE_CHARS) {
        let end = sentence[..end].rfind(' ').filter(|&space| 2 * space > end).unwrap_or(end);
        sentence.replace_range(end.., "…");
    }
    sentence
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_markup_and_splits_sentences() {
        assert_eq!(
            extract_passages("[b]Rich[/b] &amp; dark.<br />Worth 4.5 stars! 很香。好"),
            ["Rich & dark.", "Worth 4.5 stars!", "很香。", "好"]
        );
    }

    #[test]
    fn omits_sentences_near_contact_details() {
        for contact in ["shop.example", "SHOP.COM", "ann@example", "(555) 010-9999", "+44 7700. 900123", "shop dot com"]
        {
            assert_eq!(
                extract_passages(&format!("Fine tea. Truly. Try {contact} today. Bye. Good.")).first().unwrap(),
                "Fine tea."
            );
            assert!(!extract_passages(&format!("Try {contact} today.")).concat().contains(&contact[..3]), "{contact}");
        }
        assert_eq!(extract_passages("Fine tea. More at https://example.com"), [""; 0]);
    }
}
