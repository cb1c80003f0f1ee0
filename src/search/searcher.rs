//! Runs the lexical and topic matchers on a query, applies its negations, and fuses the scores by summing them.

use foldhash::{HashMap, HashSet};

use super::{
    lexical::{LexicalMatch, LexicalMatcher, LexicalMatches},
    parser::ParsedQuery,
    topic::{QueryTopic, TopicMatcher},
    word_counts::WordCounts,
};
use crate::{Error, Result, id::ItemId, model::Model, rank::ItemScores, store::Database};

/// The cosine that an item needs if it has no sufficient lexical match.
const MIN_TOPIC_COSINE: f32 = 0.25;
/// Above this lexical score, a query with a negation is taken literally if the title has all of its terms.
const MIN_LITERAL_MATCH_SCORE: f32 = 0.6;
/// A lexical score exceeds this only with a whole-title bonus.
const MAX_TERM_SCORE: f32 = 1.0;

pub struct SearchResults {
    /// The fused score of each matching item.
    pub scores: ItemScores,
    /// The items that a negated phrase excludes.
    pub negated_items: Vec<ItemId>,
}

pub struct Searcher<'a> {
    lexical_matcher: LexicalMatcher<'a>,
    topic_matcher: TopicMatcher<'a>,
}

impl<'a> Searcher<'a> {
    pub fn new(database: &'a Database, model: &'a Model) -> Self {
        Self {
            lexical_matcher: LexicalMatcher::new(database, WordCounts::new(model)),
            topic_matcher: TopicMatcher::new(model),
        }
    }

    /// Searches the allowed items, which are given both as an iterator and as a predicate. Fails with
    /// [`Error::NoKnownWord`] if neither the model's vocabulary nor the catalogue has any word of `text`.
    pub fn search_items(
        &self,
        text: &str,
        allowed_items: impl Iterator<Item = ItemId>,
        is_allowed: impl Fn(ItemId) -> bool,
    ) -> Result<SearchResults> {
        let query = ParsedQuery::new(text);
        let mut lexical = self.lexical_matcher.find_matches(&query.positive_text, &is_allowed)?;
        let topic = self.topic_matcher.encode_query(&query);
        let negated_items = self.resolve_negations(&query, &mut lexical, &is_allowed)?;
        if topic.is_none() && lexical.by_item.is_empty() && negated_items.is_empty() && !lexical.has_known_term {
            return Err(Error::NoKnownWord);
        }
        let mut scores = self.fuse_scores(&lexical.by_item, topic.as_ref(), allowed_items);
        scores.retain(|item, _| !negated_items.contains(item));
        Ok(SearchResults { scores, negated_items: negated_items.into_iter().collect() })
    }

    /// Returns the items that a negated phrase excludes. An item whose title has the query literally, as with
    /// "No Man's Sky" or "no sugar cookies", is added to `lexical` instead.
    fn resolve_negations(
        &self,
        query: &ParsedQuery,
        lexical: &mut LexicalMatches,
        is_allowed: impl Fn(ItemId) -> bool,
    ) -> Result<HashSet<ItemId>> {
        let mut negated_items = HashSet::default();
        if query.negated_phrases.is_empty() {
            return Ok(negated_items);
        }
        for phrase in &query.negated_phrases {
            negated_items.extend(self.lexical_matcher.find_items_with_all_terms(phrase)?);
        }
        let literal = self.lexical_matcher.find_matches(&query.full_text, is_allowed)?;
        lexical.has_known_term = literal.has_known_term;
        for (item, item_match) in literal.by_item {
            if item_match.score > MIN_LITERAL_MATCH_SCORE
                && (self.lexical_matcher.title_has_all_terms(item, &query.full_text)?
                    || item_match.score > MAX_TERM_SCORE)
            {
                negated_items.remove(&item);
                lexical.by_item.insert(item, item_match);
            }
        }
        Ok(negated_items)
    }

    /// An item is a result if its lexical match is sufficient or its cosine reaches [`MIN_TOPIC_COSINE`]. Its score is
    /// its lexical score plus its cosine, where that is positive.
    fn fuse_scores(
        &self,
        lexical: &HashMap<ItemId, LexicalMatch>,
        topic: Option<&QueryTopic>,
        allowed_items: impl Iterator<Item = ItemId>,
    ) -> ItemScores {
        let sufficient_matches = lexical.iter().filter(|(_, item_match)| item_match.is_sufficient);
        let mut scores: ItemScores = sufficient_matches.map(|(&item, item_match)| (item, item_match.score)).collect();
        if let Some(topic) = topic {
            let is_match = |item, cosine| cosine >= MIN_TOPIC_COSINE || (cosine > 0.0 && scores.contains_key(&item));
            for (item, cosine) in self.topic_matcher.find_matches(topic, allowed_items, is_match) {
                scores.insert(item, cosine + lexical.get(&item).map_or(0.0, |item_match| item_match.score));
            }
        }
        scores
    }
}
