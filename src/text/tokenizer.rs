//! Splits text into lower-case words.

use std::iter;

use memchr::{memchr, memchr2};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Splits text into words, reusing its buffers from one text to the next.
///
/// HTML tags and punctuation separate words; an apostrophe inside a word stays. Words come in lower case and in
/// Unicode form NFKC. Scripts written without spaces come as character bigrams.
///
/// ```
/// let mut words = Vec::new();
/// parvecmf::Tokenizer::default().for_each("Don’t<br>clip-on 很好看", |word| words.push(word.to_owned()));
/// assert_eq!(words, ["don't", "clip", "on", "很好", "好看"]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Tokenizer {
    without_markup: String,
    folded: String,
}

impl Tokenizer {
    /// A longer word is truncated to this many bytes.
    pub const MAX_TOKEN_BYTES: usize = 64;

    /// Calls `emit` with each word of `text`, in order. No word is empty or holds a space or a control character.
    pub fn for_each(&mut self, text: &str, emit: impl FnMut(&str)) {
        let mut text = text;
        if memchr2(b'<', b'&', text.as_bytes()).is_some() {
            strip_markup(text, &mut self.without_markup);
            text = &self.without_markup;
        }
        fold_case(text, &mut self.folded);
        split_tokens(&self.folded, emit);
    }

    /// The words of one short text.
    pub(crate) fn split_words(text: &str) -> Vec<String> {
        let mut words = Vec::new();
        Self::default().for_each(text, |word| words.push(word.to_owned()));
        words
    }
}

pub(super) fn strip_markup(mut text: &str, out: &mut String) {
    out.clear();
    while let Some(open) = memchr(b'<', text.as_bytes()) {
        html_escape::decode_html_entities_to_string(&text[..open], out);
        out.push(' ');
        text = &text[open + 1..];
        text = &text[measure_tag(text).unwrap_or(0)..];
    }
    html_escape::decode_html_entities_to_string(text, out);
}

/// The length of the tag that `text` starts after its `<`. The search ends at the next `<`, which keeps it linear.
fn measure_tag(text: &str) -> Option<usize> {
    let close = memchr2(b'<', b'>', text.as_bytes()).filter(|&index| text.as_bytes()[index] == b'>')?;
    let inside = text[..close].trim_start_matches('/');
    let attributes = inside.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == ':');
    // Attributes must have a value, so that "x<y but z>x" keeps its words.
    let is_element = inside.starts_with(|c: char| c.is_ascii_alphabetic())
        && (attributes.trim_matches([' ', '/']).is_empty() || attributes.contains('='));
    (is_element || inside.starts_with("!--")).then_some(close + 1)
}

/// Writes `text` in lower case, such that every character outside ASCII belongs to a word.
fn fold_case(mut text: &str, out: &mut String) {
    out.clear();
    loop {
        let ascii = encoding_rs::Encoding::ascii_valid_up_to(text.as_bytes());
        if ascii == text.len() {
            break;
        }
        // Include the last ASCII character, since a combining mark may follow it.
        let start = ascii.saturating_sub(1);
        let end = text.as_bytes()[ascii..].iter().position(u8::is_ascii).map_or(text.len(), |length| ascii + length);
        out.push_str(&text[..start]);
        if text[ascii..end].chars().all(is_simple_case_letter) {
            out.extend(text[start..end].chars().flat_map(char::to_lowercase));
        } else {
            fold_unicode(&text[start..end], out);
        }
        text = &text[end..];
    }
    out.push_str(text);
    out.make_ascii_lowercase();
}

/// Common Latin and Cyrillic letters, which need nothing but lower-casing.
fn is_simple_case_letter(c: char) -> bool {
    matches!(c, 'À'..='ž' | 'Ơ'..='ư' | 'Ѐ'..='џ' | 'Ạ'..='ỹ')
        && !matches!(c, '×' | '÷' | 'ß' | 'İ'..='ĳ' | 'Ŀ' | 'ŀ' | 'ŉ')
}

fn fold_unicode(run: &str, out: &mut String) {
    let mut bigrams = BigramBuffer::default();
    for c in run.chars().filter_map(prenormalize_char).stream_safe().nfkc().flat_map(char::to_lowercase) {
        if is_combining_mark(c) {
            if bigrams.is_open() {
                bigrams.add_mark(c);
            } else if out.ends_with(|last: char| !last.is_ascii() || last.is_ascii_alphanumeric())
                // Lower-casing İ leaves a second dot on the i.
                && !(c == '\u{307}' && out.ends_with('i'))
            {
                out.push(c);
            }
        } else if is_written_without_spaces(c) && c.is_alphanumeric() {
            bigrams.add_char(c, out);
        } else {
            bigrams.flush_run(out);
            match c {
                'ς' => out.push('σ'),
                'ß' => out.push_str("ss"),
                _ if c.is_ascii() || c.is_alphanumeric() => out.push(c),
                _ => out.push(' '),
            }
        }
    }
    bigrams.flush_run(out);
}

/// Runs before NFKC, which would turn `™` into letters and `´` into an accent.
fn prenormalize_char(c: char) -> Option<char> {
    match c {
        '’' | '‘' | 'ʼ' | '´' | '＇' | '\u{92}' => Some('\''),
        // Soft hyphens, joiners, direction marks and variation selectors are invisible.
        '\u{ad}' | '\u{200c}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        '\u{fe00}'..='\u{fe0f}' | '\u{20e3}' | '\u{e0100}'..='\u{e01ef}' => None,
        _ if c.is_ascii() || c.is_alphanumeric() || is_combining_mark(c) => Some(c),
        _ => Some(' '),
    }
}

pub(super) fn is_written_without_spaces(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{fff}' // Thai, Lao, Tibetan
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3005}'..='\u{3007}' | '\u{3040}'..='\u{312f}' | '\u{31f0}'..='\u{31ff}' // kana, Bopomofo
        | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' // Han
    )
}

/// Emits a run of characters, each with its combining marks, as bigrams. A run of one is emitted as a unigram.
#[derive(Default)]
struct BigramBuffer {
    buffer: String,
    /// Where the second character starts in `buffer`, or 0 while there is only one.
    second_offset: usize,
}

impl BigramBuffer {
    fn is_open(&self) -> bool {
        !self.buffer.is_empty()
    }

    fn add_mark(&mut self, mark: char) {
        self.buffer.push(mark);
    }

    fn add_char(&mut self, c: char, out: &mut String) {
        if self.second_offset > 0 {
            out.extend([" ", &self.buffer]);
            self.buffer.drain(..self.second_offset);
        }
        self.second_offset = self.buffer.len();
        self.buffer.push(c);
    }

    fn flush_run(&mut self, out: &mut String) {
        if self.is_open() {
            out.extend([" ", &self.buffer, " "]);
            self.buffer.clear();
            self.second_offset = 0;
        }
    }
}

/// Finds word boundaries 64 bytes at a time: a branch on every byte would be mispredicted at every word.
fn split_tokens(folded: &str, mut emit: impl FnMut(&str)) {
    let (blocks, remainder) = folded.as_bytes().as_chunks::<64>();
    let mut last = [b' '; 64];
    last[..remainder.len()].copy_from_slice(remainder);
    let mut open_word_start = None;
    for (block, offset) in blocks.iter().chain(iter::once(&last)).zip((0..).step_by(64)) {
        let inside = compute_word_mask(block);
        let before = inside << 1 | u64::from(open_word_start.is_some());
        let (mut starts, mut ends) = (inside & !before, !inside & before);
        let take_lowest = |bits: &mut u64| {
            let index = offset + bits.trailing_zeros() as usize;
            *bits &= bits.wrapping_sub(1);
            index
        };
        while ends != 0 {
            let start = open_word_start.take().unwrap_or_else(|| take_lowest(&mut starts));
            let mut word = &folded[start..take_lowest(&mut ends)];
            if word.len() > Tokenizer::MAX_TOKEN_BYTES || word.starts_with('\'') || word.ends_with('\'') {
                word = trim_token(word);
            }
            if !word.is_empty() {
                emit(word);
            }
        }
        if starts != 0 {
            open_word_start = Some(take_lowest(&mut starts));
        }
    }
}

/// One bit for each byte that can be part of a word.
#[inline]
fn compute_word_mask(block: &[u8; 64]) -> u64 {
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(byte.is_ascii_lowercase() | byte.is_ascii_digit() | (byte == b'\'') | !byte.is_ascii());
    }
    // The multiplication gathers the low bits of eight bytes in the top byte.
    let gather = |eight: [u8; 8]| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks::<8>().0.iter().rev().fold(0, |bits, &eight| bits << 8 | gather(eight))
}

#[cold]
fn trim_token(word: &str) -> &str {
    let word = word.trim_start_matches('\'');
    let end = (0..=Tokenizer::MAX_TOKEN_BYTES).rev().find(|&end| word.is_char_boundary(end)).unwrap_or(0);
    word[..end].trim_end_matches('\'')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join_tokens(text: &str) -> String {
        Tokenizer::split_words(text).join("|")
    }

    #[test]
    fn drops_punctuation_and_folds_case() {
        assert_eq!(join_tokens("A clip-on TUNER, 10/10!\tKeurig™ 👍\u{fe0f}"), "a|clip|on|tuner|10|10|keurig");
        assert_eq!(join_tokens("İYİ ΚΑΛΟΣ καλος Straße ＡＢＣ"), "iyi|καλοσ|καλοσ|strasse|abc");
        assert_eq!(join_tokens(" ''' … "), "");
    }

    #[test]
    fn apostrophes_stay_only_inside_words() {
        assert_eq!(join_tokens("Don’t don't don&#39;t don´t 'quoted' ‘dogs’"), "don't|don't|don't|don't|quoted|dogs");
    }

    #[test]
    fn strips_markup_but_keeps_comparisons() {
        assert_eq!(
            join_tokens("one<br />two<a href=\"http://x.y\">caf&eacute;</a>&amp;<!-- c -->tea"),
            "one|two|café|tea"
        );
        assert_eq!(join_tokens("I <3 it, a < b, x<y but z>x, AT&T"), "i|3|it|a|b|x|y|but|z|x|at|t");
    }

    #[test]
    fn normal_forms_agree_and_marks_stay() {
        let text = "Sử dụng dễ CAFÉ हिन्दी 한국어 がぎ";
        assert_eq!(join_tokens(text), "sử|dụng|dễ|café|हिन्दी|한국어|がぎ");
        assert_eq!(join_tokens(&text.nfd().collect::<String>()), join_tokens(text));
        assert_eq!(join_tokens("co\u{ad}coa\u{a0}ﬁne"), "cocoa|fine");
    }

    #[test]
    fn simple_letters_fold_as_on_the_slow_path() {
        for c in ('\0'..='\u{2000}').filter(|&c| is_simple_case_letter(c)) {
            let mut folded = String::new();
            fold_unicode(&format!("i{c}"), &mut folded);
            assert_eq!(folded, format!("i{}", c.to_lowercase()));
        }
    }

    #[test]
    fn scripts_without_spaces_yield_bigrams() {
        assert_eq!(join_tokens("电影很棒，好。iPhone手机ok"), "电影|影很|很棒|好|iphone|手机|ok");
        assert_eq!(join_tokens("ดีมาก"), "ดีม|มา|าก");
    }

    #[test]
    fn words_cross_block_boundaries_and_long_words_are_truncated() {
        for padding in 0..130 {
            assert_eq!(join_tokens(&format!("{}green tea", " ".repeat(padding))), "green|tea");
        }
        assert_eq!(join_tokens(&format!("a{} b", "é".repeat(200))), format!("a{}|b", "é".repeat(31)));
    }

    #[test]
    fn unclosed_markup_and_stacked_marks_take_linear_time() {
        for unit in ["<a ", "&a", "&#1", "\u{301}\u{323}"] {
            let mut count = 0;
            Tokenizer::default().for_each(&format!("x {} y", unit.repeat(300_000)), |_| count += 1);
            assert_eq!(count, if unit.is_ascii() { 300_002 } else { 2 });
        }
    }

    #[test]
    fn no_character_yields_a_blank_or_a_control() {
        let text: String = ('\0'..='\u{1ffff}').flat_map(|c| [c, 'a', c, ' ']).collect();
        Tokenizer::default().for_each(&text, |word| {
            assert!((1..=Tokenizer::MAX_TOKEN_BYTES).contains(&word.len()));
            assert!(!word.contains(|c: char| c.is_whitespace() || c.is_control()), "{word:?}");
        });
    }
}
