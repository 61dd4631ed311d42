//! Parses a query, and tests whether a text matches it.

use std::ops::ControlFlow;

use super::{
    analyzer::{Analyzer, Token},
    date::QueryDate,
    english::is_stop_word,
    normalize::CharClass,
    term::{MatchMode, TermSet},
    word::Word,
};
use crate::model::split_at_char_boundary;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QueryMode {
    /// A user's query: the last word is a prefix, quoted phrases must match, and a hit must contain a query term.
    Typed,
    /// A whole chat message of any length. The messages around a match are candidates too.
    Recall,
}

/// The number of leading bytes of a query that are parsed. Recall also parses as many trailing bytes, since a long
/// paste has its question at either end.
const MAX_QUERY_BYTES: usize = 4096;
/// A typed query's terms are the bits of a `u64`.
const MAX_TYPED_TERMS: usize = 64;
const MAX_RECALL_TERMS: usize = 192;

/// One unit of a typed query: a word, a code such as `QX-4471`, a run of text without spaces, or a quoted phrase.
pub(super) struct Clause {
    /// A bit set of the clause's terms.
    pub terms: u64,
    /// The number of those terms that a message must contain.
    pub min_term_count: u32,
    pub is_quoted: bool,
    /// The words that must be adjacent, each with whether it matches as a prefix. Empty if the order is free.
    pub sequence: Vec<(Word, bool)>,
}

impl Clause {
    pub fn is_satisfied_by(&self, matched_terms: u64) -> bool {
        (matched_terms & self.terms).count_ones() >= self.min_term_count
    }
}

pub struct SearchQuery {
    pub(super) mode: QueryMode,
    pub(super) terms: TermSet,
    /// Empty for recall, which has no required terms.
    pub(super) clauses: Vec<Clause>,
    pub(super) date: Option<QueryDate>,
    /// For recall: the indices of the terms that are capitalized within a sentence.
    pub(super) proper_noun_terms: Vec<usize>,
}

impl SearchQuery {
    pub fn parse(analyzer: &mut Analyzer, text: &str, mode: QueryMode) -> Self {
        let (start, _) = split_at_char_boundary(text, MAX_QUERY_BYTES);
        let mut query_text = String::from(start);
        if mode == QueryMode::Recall {
            let tail_start = text.floor_char_boundary(text.len().saturating_sub(MAX_QUERY_BYTES));
            if tail_start > start.len() {
                query_text.push(' ');
            }
            query_text.push_str(text.get(tail_start.max(start.len())..).unwrap_or_default());
        }
        let mut tokens = Vec::new();
        analyzer.tokenize(&query_text, &mut |token| {
            tokens.push(*token);
            ControlFlow::Continue(())
        });
        let date = QueryDate::find(&query_text, &tokens);
        let mut query =
            Self { mode, terms: TermSet::new(), clauses: Vec::new(), date, proper_noun_terms: Vec::new() };
        match mode {
            QueryMode::Typed => query.add_typed_clauses(&query_text, &tokens),
            QueryMode::Recall => query.add_recall_terms(&query_text, &tokens),
        }
        query
    }

    pub fn is_empty(&self) -> bool {
        self.terms.list.is_empty()
    }

    /// Adds words alternately from both ends, so that `MAX_RECALL_TERMS` drops the middle of a long message.
    fn add_recall_terms(&mut self, text: &str, tokens: &[Token]) {
        for step in 0..tokens.len() {
            let index = if step % 2 == 0 { step / 2 } else { tokens.len() - 1 - step / 2 };
            if self.terms.list.len() < MAX_RECALL_TERMS
                && let Some(token) = tokens.get(index)
                && !is_redundant(tokens, index)
                && !is_stop_word(&token.word)
            {
                let term = self.terms.add(
                    token.word,
                    if token.is_partial_gram { MatchMode::PartialGram } else { MatchMode::Forms },
                    false,
                );
                if is_proper_noun(text, token) {
                    self.proper_noun_terms.push(term);
                }
            }
        }
    }

    fn add_typed_clauses(&mut self, text: &str, tokens: &[Token]) {
        let is_digit = |offset: usize| text.as_bytes().get(offset).is_some_and(u8::is_ascii_digit);
        let gap = |from: usize, to: usize| text.get(from..to).unwrap_or_default();
        let has_content_word = tokens.iter().any(|token| !is_stop_word(&token.word));
        let mut rest = tokens;
        let mut end = 0;
        let mut quote_count = 0;
        let total_quote_count = count_quotes(text);
        while let [first, ..] = rest {
            quote_count += count_quotes(gap(end, first.start));
            let is_quoted = quote_count % 2 == 1 && quote_count < total_quote_count;
            // The "s" of "Ada's" is not the prefix of a word.
            let is_clitic =
                end > 0 && matches!(gap(end, first.start), "'" | "’") && is_stop_word(&first.word);
            let mut len = 0;
            for token in rest {
                let separator = gap(end, token.start);
                let is_joined = if is_quoted {
                    count_quotes(separator) == 0
                } else {
                    token.class == first.class
                        && token.class != CharClass::Emoji
                        && match separator.as_bytes() {
                            [b','] => is_digit(end.wrapping_sub(1)) && is_digit(token.start),
                            separators => {
                                matches!(separators, [] | [b'-' | b'_' | b'.' | b'/' | b':' | b'@'])
                            }
                        }
                };
                if len > 0 && !is_joined {
                    break;
                }
                len += 1;
                end = token.end;
            }
            let Some((clause, remaining)) = rest.split_at_checked(len) else { break };
            self.add_clause(clause, is_quoted, end == text.len() && !is_clitic, has_content_word);
            rest = remaining;
        }
    }

    fn add_clause(
        &mut self,
        tokens: &[Token],
        is_quoted: bool,
        ends_in_prefix: bool,
        has_content_word: bool,
    ) {
        let mut clause = Clause { terms: 0, min_term_count: 0, is_quoted, sequence: Vec::new() };
        let mut class = CharClass::Spaced;
        for (index, token) in tokens.iter().enumerate() {
            class = token.class;
            let is_prefix = ends_in_prefix && index + 1 == tokens.len();
            clause.sequence.push((token.word, token.is_partial_gram || is_prefix));
            if self.terms.list.len() == MAX_TYPED_TERMS || is_redundant(tokens, index) {
                continue;
            }
            let match_mode = if token.is_partial_gram {
                MatchMode::PartialGram
            } else if is_prefix {
                MatchMode::FormsAndPrefix
            } else if is_quoted {
                MatchMode::Exact
            } else {
                MatchMode::Forms
            };
            let is_stop_term =
                has_content_word && !is_quoted && tokens.len() == 1 && is_stop_word(&token.word);
            let bit = 1 << self.terms.add(token.word, match_mode, is_stop_term);
            if !is_stop_term {
                clause.terms |= bit;
            }
        }
        let term_count = clause.terms.count_ones();
        clause.min_term_count = if is_quoted { term_count } else { get_min_term_count(class, term_count) };
        if !is_quoted && (tokens.len() == 1 || clause.min_term_count < term_count) {
            clause.sequence.clear();
        }
        if term_count > 0 || is_quoted {
            self.clauses.push(clause);
        }
    }

    /// Returns true if every quoted phrase and at least one clause match.
    pub(super) fn are_clauses_satisfied(&self, is_clause_satisfied: &dyn Fn(usize, &Clause) -> bool) -> bool {
        let mut is_any_satisfied = false;
        for (index, clause) in self.clauses.iter().enumerate() {
            if is_clause_satisfied(index, clause) {
                is_any_satisfied = true;
            } else if clause.is_quoted {
                return false;
            }
        }
        is_any_satisfied
    }

    /// Returns true if a candidate's `text` matches. The index has no word positions, so it cannot check phrases.
    pub fn matches_text(&self, analyzer: &mut Analyzer, text: &str) -> bool {
        if self.mode == QueryMode::Recall {
            return true;
        }
        let mut matchers = vec![SequenceMatcher::default(); self.clauses.len()];
        let mut matched_terms = 0;
        let mut is_match = false;
        analyzer.tokenize(text, &mut |token| {
            let previous_terms = matched_terms;
            self.terms.for_each_match(&token.word, &mut |term, _| matched_terms |= 1 << term);
            let mut has_new_match = matched_terms != previous_terms;
            for (clause, matcher) in self.clauses.iter().zip(&mut matchers) {
                has_new_match |= matcher.advance(&clause.sequence, &token.word);
            }
            is_match = has_new_match
                && self.are_clauses_satisfied(&|index, clause| {
                    if clause.sequence.is_empty() {
                        clause.is_satisfied_by(matched_terms)
                    } else {
                        matchers.get(index).is_some_and(|matcher| matcher.has_matched)
                    }
                });
            if is_match { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        is_match
    }
}

/// Matches a clause's `sequence` against a stream of words.
#[derive(Clone, Default)]
pub(super) struct SequenceMatcher {
    /// For each prefix of the sequence, whether the text so far ends with it.
    partial_matches: Vec<bool>,
    has_matched: bool,
}

impl SequenceMatcher {
    /// Consumes `word`, and returns true if it completes `sequence`.
    pub fn advance(&mut self, sequence: &[(Word, bool)], word: &Word) -> bool {
        self.partial_matches.resize(sequence.len(), false);
        let mut is_previous_match = true;
        for (partial_match, (expected, is_prefix)) in self.partial_matches.iter_mut().zip(sequence) {
            let is_match =
                is_previous_match && if *is_prefix { word.starts_with(expected) } else { word == expected };
            is_previous_match = std::mem::replace(partial_match, is_match);
        }
        let is_complete = self.partial_matches.last() == Some(&true);
        self.has_matched |= is_complete;
        is_complete
    }
}

/// Returns how many of a clause's n-grams must match. A run without spaces may be a word or a sentence, so a longer one
/// requires a smaller fraction.
fn get_min_term_count(class: CharClass, term_count: u32) -> u32 {
    let per_word = match class {
        CharClass::Syllable => 1,
        CharClass::Unspaced => 3,
        _ => return term_count,
    };
    match term_count.div_ceil(per_word) {
        0..=2 => term_count,
        3..=6 => (2 * term_count).div_ceil(3),
        _ => per_word,
    }
}

/// Returns true for a partial n-gram at the end of a run, which only repeats letters of the previous n-gram.
fn is_redundant(tokens: &[Token], index: usize) -> bool {
    match (tokens.get(index.wrapping_sub(1)), tokens.get(index)) {
        (Some(before), Some(token)) => token.is_partial_gram && token.start < before.end,
        _ => false,
    }
}

fn is_proper_noun(text: &str, token: &Token) -> bool {
    let (before, word) = split_at_char_boundary(text, token.start);
    before
        .trim_end_matches(' ')
        .ends_with(|character: char| character.is_ascii_alphanumeric() || character == ',')
        && word.starts_with(|character: char| character.is_ascii_uppercase())
}

fn count_quotes(text: &str) -> usize {
    let mut count = 0;
    for letter in text.chars() {
        count += usize::from(matches!(letter, '"' | '“' | '”' | '„' | '«' | '»'));
    }
    count
}
