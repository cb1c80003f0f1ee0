//! Normalises categories to the stored form: `|` between categories, and ` > ` between the levels of one.

use std::borrow::Cow;

use html_escape::decode_html_entities;

use crate::input::{
    mapping::aliases::CATEGORY_LISTS,
    text::{contains_word, is_null, trim_padding},
};

/// Other separators between levels. A slash without spaces is not one, as in `Tapas/Small Plates`.
const LEVEL_SEPARATORS: [&str; 6] = ["->", "›", "»", " / ", "::", "→"];
/// The root of Magento's paths, whose levels are separated by slashes without spaces.
const MAGENTO_ROOT: &str = "Default Category/";
/// Values of a `type` column that describe how a product is sold, and are not categories.
const PRODUCT_TYPE_KEYWORDS: &str = "simple variable variation configurable grouped bundle virtual downloadable";

/// The category paths of one item.
#[derive(Default)]
pub struct CategoryPaths(Vec<Vec<String>>);

impl CategoryPaths {
    /// Adds the paths in `cell`. `column` is the normalised column name. A list has one element per line.
    pub fn add_cell(&mut self, column: &str, cell: &str) {
        let expanded = expand_list_literal(cell);
        let is_list = matches!(expanded, Cow::Owned(_)) || expanded.contains('\n');
        let text = decode_html_entities(&expanded);
        let mut text = LEVEL_SEPARATORS.iter().fold(text.into_owned(), |text, separator| text.replace(separator, ">"));
        if text.starts_with(MAGENTO_ROOT) {
            text = text.replace(MAGENTO_ROOT, "").replace('/', ">");
        }
        if is_list {
            // A list is a single path, unless its elements are genres or paths.
            let element_separator = if column.starts_with("genre") || text.contains('>') { "|" } else { ">" };
            text = text.replace("\n\n", "|").replace('\n', element_separator);
        } else if contains_word(CATEGORY_LISTS, column) && !text.contains('|') {
            // Only list columns split on commas; elsewhere a comma is part of a name such as
            // `Food, Beverages & Tobacco`.
            text = Vec::from_iter(text.split("\\,").map(|part| part.replace([',', ';'], "|"))).join(",");
        }
        for path in
            text.split('|').filter(|path| !(column.ends_with("type") && contains_word(PRODUCT_TYPE_KEYWORDS, path)))
        {
            let path =
                Vec::from_iter(path.split('>').map(trim_padding).filter(|level| !is_null(level)).map(str::to_owned));
            if !path.is_empty()
                && !self.0.iter().any(|existing| existing.windows(path.len()).any(|window| window == path))
            {
                self.0.push(path);
            }
        }
    }

    pub fn into_stored_form(self) -> Option<String> {
        (!self.0.is_empty()).then(|| Vec::from_iter(self.0.iter().map(|path| path.join(" > "))).join("|"))
    }
}

/// Converts a stringified list, such as `['Food', "Bob's"]`, to one element per line. Other cells are unchanged.
pub fn expand_list_literal(cell: &str) -> Cow<'_, str> {
    let parse_python_list = || {
        let (mut characters, mut lines) = (cell.strip_prefix('[')?.strip_suffix(']')?.chars(), String::new());
        while let Some(character) = characters.next() {
            match character {
                '\'' | '"' => loop {
                    match characters.next()? {
                        '\\' => {
                            lines.push(characters.next().map(|escaped| if escaped == 'n' { ' ' } else { escaped })?)
                        }
                        end if end == character => break lines.push('\n'),
                        literal => lines.push(literal),
                    }
                },
                ']' => lines.push('\n'),
                '[' | ',' | ' ' | '\n' => {}
                _ => return None,
            }
        }
        Some(lines.trim_end().to_owned())
    };
    // Try JSON first, since it has escapes that the Python list parser does not handle.
    let parse_json_list = || serde_json::from_str::<Vec<String>>(cell).ok().map(|elements| elements.join("\n"));
    cell.starts_with('[')
        .then(|| parse_json_list().or_else(parse_python_list))
        .flatten()
        .map_or(cell.into(), Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalizes_category_formats() {
        for (column, cell, expected) in [
            ("genres", "Comedy|Romance", "Comedy|Romance"),
            ("genres", "Comedy\nRomance", "Comedy|Romance"),
            ("categories", "Home>Pots\\, pans, Sale", "Home > Pots, pans|Sale"),
            ("categories", "Home\nPots, pans\n\nSale", "Home > Pots, pans|Sale"),
            ("categories", "[['Home', \"Bob's, new\"], ['Sale']]", "Home > Bob's, new|Sale"),
            ("categories", "[\"Caf\\u00e9\"]", "Café"),
            ("categories", "Default Category/Home/Pots,Default Category/Home", "Home > Pots"),
            ("category", "Food, Drink &amp; More &gt; Tea/Coffee", "Food, Drink & More > Tea/Coffee"),
            ("category", "[New] Home / Pots", "[New] Home > Pots"),
            ("category", "[]", ""),
            ("producttype", "simple", ""),
        ] {
            let mut categories = CategoryPaths::default();
            categories.add_cell(column, cell);
            assert_eq!(categories.into_stored_form().unwrap_or_default(), expected);
        }
    }
}
