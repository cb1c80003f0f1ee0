//! Converts HTML in titles and descriptions to plain text.

use html_escape::decode_html_entities;

use crate::input::text::contains_word;

/// Only known elements are parsed as tags, so that `Shirt <XL>` is preserved.
const BLOCK_ELEMENTS: &str = "p br div li ul ol dl dt dd h1 h2 h3 h4 h5 h6 hr table thead tbody tr td th blockquote \
    pre section article header footer figure figcaption center html head body";
const INLINE_ELEMENTS: &str = "a b i u em strong span font small big sub sup code mark del ins strike img meta link \
    iframe video source label o:p";
/// Elements whose content is not rendered.
const HIDDEN_ELEMENTS: &str = "style script";

pub fn strip_html(text: &str) -> String {
    let (mut output, mut remaining, mut is_hidden, mut has_tags) = (String::new(), text, false, false);
    while let Some(open_offset) = remaining.find('<') {
        let tag = parse_tag(&remaining[open_offset + 1..]);
        output.push_str(if is_hidden { "" } else { &remaining[..open_offset + usize::from(tag.is_none())] });
        remaining = &remaining[open_offset + 1..];
        if let Some((name, length)) = tag {
            output.extend(contains_word(BLOCK_ELEMENTS, &name).then_some('\n'));
            is_hidden = if contains_word(HIDDEN_ELEMENTS, &name) { !remaining.starts_with('/') } else { is_hidden };
            (remaining, has_tags) = (&remaining[length..], true);
        }
    }
    output.push_str(remaining);
    if has_tags {
        // WooCommerce writes a newline as a literal backslash and `n`.
        output = output.replace("\\n", "\n");
        output = Vec::from_iter(output.lines().map(str::trim).filter(|line| !line.is_empty())).join("\n");
    }
    decode_html_entities(&output).into_owned()
}

/// Returns the name and length of the tag at the start of `text`, which follows a `<`. The search stops at the next
/// `<`.
fn parse_tag(text: &str) -> Option<(String, usize)> {
    let close_offset = text.find(['<', '>']).filter(|&offset| text[offset..].starts_with('>'))?;
    let tag_content = text[..close_offset].trim_matches('/');
    let (name, attributes) = tag_content.split_once(char::is_whitespace).unwrap_or((tag_content, ""));
    let name = name.to_ascii_lowercase();
    let is_element = [BLOCK_ELEMENTS, INLINE_ELEMENTS, HIDDEN_ELEMENTS].iter().any(|names| contains_word(names, &name))
        && (attributes.trim().is_empty() || attributes.contains('='));
    (is_element || tag_content.starts_with("!--")).then_some((name, close_offset + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_tags_and_keeps_literal_angle_brackets() {
        let html =
            "<style>p > b {}</style><P class=\"x\">Tea &amp; <b>ho</b>ney</P><!-- x --><ul><li>1 &lt; 2<br/></li></ul>";
        assert_eq!(strip_html(html), "Tea & honey\n1 < 2");
        for text in ["Shirt <XL>", "I <3 it", "x<b but c>d", "R&D  kit\n\nnew", "a <"] {
            assert_eq!(strip_html(text), text);
        }
    }
}
