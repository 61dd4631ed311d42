//! TF-IDF similarity between statements, used to find the later statements that may supersede one.

use std::ops::Range;

use super::keywords::{CORRECTION, FIRST_PERSON, INSTRUCTION, KeywordTable, hash_pair};
use crate::{
    context::text::{
        sentences::{LineBreak, split_first_sentence},
        tokenize::{hash_stem, is_digit, is_unspaced, next_token, slice_text, to_lowercase},
    },
    model::SortedIndex,
};

/// The minimum cosine similarity of two statements on the same topic.
const SAME_TOPIC_MIN_COSINE: f32 = 0.3;
/// The minimum cosine similarity at which one statement with a number may update another.
const RELATED_TOPIC_MIN_COSINE: f32 = 0.2;
/// A short statement with a number is also updated by a later one with a number that shares more than this fraction
/// of its recurring term weight.
const NUMBER_UPDATE_MIN_OVERLAP: f32 = 0.6;
const MAX_SINGLE_FACT_WORDS: usize = 10;
/// A term in at most this many statements always has a weight, however few statements there are.
const MAX_RARE_TERM_FREQUENCY: usize = 4;
/// Per term, only this many of the newest statements are compared.
const MAX_COMPARED_STATEMENTS: usize = 64;
const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];
const OPENING_WORD_COUNT: usize = 3;
/// The distance from a user message to the next one, with one reply between them.
const MAX_CORRECTION_DISTANCE: u32 = 2;

/// The lexical features of a text.
#[derive(Clone, Default)]
pub struct StatementFeatures {
    /// The index of its message in the chat.
    pub depth: u32,
    /// Only the user's statements can supersede others.
    pub is_from_user: bool,
    pub stems: Vec<u32>,
    pub keyword_classes: u32,
    pub opens_in_first_person: bool,
    pub opens_with_instruction: bool,
    /// True if it opens with a short phrase such as "Thanks," or "Sounds good."
    pub opens_with_interjection: bool,
    pub has_number: bool,
    /// True if a word after the first is capitalized.
    pub has_name: bool,
    pub is_question: bool,
    pub opens_with_question: bool,
}

impl StatementFeatures {
    pub fn new(text: &str, depth: u32, is_from_user: bool, keywords: &KeywordTable) -> Self {
        let is_question = text.contains(QUESTION_MARKS);
        let opens_with_question =
            is_question && split_first_sentence(text, LineBreak::MayWrap).0.contains(QUESTION_MARKS);
        let mut statement = Self { depth, is_from_user, is_question, opens_with_question, ..Self::default() };
        let mut previous_word = "";
        let mut offset = 0;
        while let Some(token) = next_token(text, offset) {
            let gap = slice_text(text, offset..token.start);
            let word = slice_text(text, token.clone());
            let classes = keywords.classify(previous_word, word);
            if statement.stems.len() <= OPENING_WORD_COUNT {
                statement.read_opening(gap, classes);
            }
            statement.keyword_classes |= classes;
            statement.has_name |=
                offset > 0 && gap == " " && word.len() > 1 && word.starts_with(|c| to_lowercase(c) != c);
            statement.has_number |= word.contains(is_digit);
            // In a script without spaces, one character is rarely a word, so bigrams are hashed.
            let stem = if word.starts_with(is_unspaced) {
                hash_pair(hash_stem(previous_word), hash_stem(word))
            } else {
                hash_stem(word)
            };
            statement.stems.push(stem);
            previous_word = word;
            offset = token.end;
        }
        statement.stems.sort_by_cached_key(|stem| u64::from(*stem));
        statement.stems.dedup();
        statement
    }

    /// Updates the `opens_*` flags from the `classes` of one of the first words, and the `gap` before that word.
    fn read_opening(&mut self, gap: &str, classes: u32) {
        let is_first = self.stems.is_empty();
        self.opens_in_first_person |= is_first && classes & FIRST_PERSON != 0;
        self.opens_with_interjection |= !is_first && gap.starts_with([',', '.', '!']);
        self.opens_with_instruction |= classes & INSTRUCTION != 0;
    }

    fn may_supersede(&self, earlier: &Self) -> bool {
        let is_question_only = self.is_question && !self.has_number && self.keyword_classes == 0;
        self.is_from_user && self.depth >= earlier.depth && !is_question_only
    }
}

/// A term of one statement.
#[derive(Clone, Default)]
struct IndexedTerm {
    /// The term's range in `SimilarityIndex::postings`.
    postings: Range<usize>,
    /// The squared inverse document frequency, or 0 for a common term.
    weight: f32,
}

/// An inverted index of statements, which are in chronological order.
pub struct SimilarityIndex<'a> {
    statements: Vec<&'a StatementFeatures>,
    /// The terms of each statement, in the order of its `stems`.
    terms: Vec<Vec<IndexedTerm>>,
    /// The concatenated posting lists: for each term, the ascending indices of the statements that contain it.
    postings: Vec<usize>,
    norms: Vec<f32>,
}

impl<'a> SimilarityIndex<'a> {
    pub fn new(statements: Vec<&'a StatementFeatures>) -> Self {
        let mut stems = Vec::new();
        let mut statement_indices = Vec::new();
        for (index, statement) in statements.iter().enumerate() {
            stems.extend(statement.stems.iter().map(|stem| u64::from(*stem)));
            statement_indices.resize(stems.len(), index);
        }
        let statement_count = statements.len();
        let by_stem = SortedIndex::new(&stems).between(0, u64::MAX);
        let mut terms = vec![Vec::new(); statement_count];
        let mut postings = Vec::new();
        for positions in by_stem.chunk_by(|one, other| stems[*one] == stems[*other]) {
            let idf = (1.0 + statement_count as f32 / positions.len() as f32).ln();
            let weight = if positions.len() <= MAX_RARE_TERM_FREQUENCY.max(statement_count / 8) {
                idf * idf
            } else {
                0.0
            };
            let term = IndexedTerm { postings: postings.len()..postings.len() + positions.len(), weight };
            for statement_index in positions.iter().map(|position| statement_indices[*position]) {
                postings.push(statement_index);
                terms[statement_index].push(term.clone());
            }
        }
        let norms =
            terms.iter().map(|terms| terms.iter().map(|term| term.weight).sum::<f32>().sqrt()).collect();
        Self { statements, terms, postings, norms }
    }

    /// Returns how many of `stems` the statement at `index` contains, excluding common terms.
    pub fn count_matching_stems(&self, index: usize, stems: &[u32]) -> usize {
        let stem_terms = self.statements[index].stems.iter().zip(&self.terms[index]);
        stem_terms.filter(|(stem, term)| term.weight > 0.0 && stems.contains(stem)).count()
    }

    /// Returns the sum of 1 / document frequency over the terms of the statement at `index`.
    pub fn compute_novelty(&self, index: usize) -> f32 {
        self.terms[index].iter().map(|term| 1.0 / term.postings.len() as f32).sum()
    }

    /// Returns (index, shared weight, cosine similarity) for each later statement that shares terms with the one at
    /// `index` and may supersede it.
    fn find_later_matches(&self, index: usize) -> Vec<(usize, f32, f32)> {
        let mut shared_weight = vec![0.0; self.statements.len()];
        let mut later = Vec::new();
        for term in self.terms[index].iter().filter(|term| term.weight > 0.0) {
            let newest = self.postings[term.postings.clone()].iter().rev().take(MAX_COMPARED_STATEMENTS);
            for &other in newest.take_while(|other| **other > index) {
                later.extend((shared_weight[other] == 0.0).then_some(other));
                shared_weight[other] += term.weight;
            }
        }
        later.retain(|later| self.statements[*later].may_supersede(self.statements[index]));
        let cosine = |later: usize| shared_weight[later] / (self.norms[index] * self.norms[later]);
        later.into_iter().map(|later| (later, shared_weight[later], cosine(later))).collect()
    }

    /// Returns the most similar and the newest later statement on the topic of the one at `index`, and any correction
    /// that directly follows it.
    pub fn find_updates(&self, index: usize) -> Vec<usize> {
        let statement = self.statements[index];
        let recurring_weight: f32 =
            self.terms[index].iter().filter(|term| term.postings.len() > 1).map(|term| term.weight).sum();
        let is_single_number_fact = statement.has_number && statement.stems.len() <= MAX_SINGLE_FACT_WORDS;
        let mut closest = (0.0, None);
        let mut newest = None;
        for (later, shared_weight, cosine) in self.find_later_matches(index) {
            let is_number_update = is_single_number_fact
                && self.statements[later].has_number
                && shared_weight > recurring_weight * NUMBER_UPDATE_MIN_OVERLAP;
            if cosine >= SAME_TOPIC_MIN_COSINE || is_number_update {
                newest = newest.max(Some(later));
                if (cosine, Some(later)) > closest {
                    closest = (cosine, Some(later));
                }
            }
        }
        let next = self.statements.iter().enumerate().skip(index + 1);
        let mut next = next.take_while(|(_, other)| other.depth - statement.depth <= MAX_CORRECTION_DISTANCE);
        let correction =
            next.find(|(_, other)| other.is_from_user && other.keyword_classes & CORRECTION != 0);
        [closest.1, newest, correction.map(|(later, _)| later)].into_iter().flatten().collect()
    }

    /// Returns the later statements that may update the number in the one at `index`, using a lower similarity
    /// threshold than `find_updates`.
    pub fn find_likely_updates(&self, index: usize) -> Vec<usize> {
        let later =
            if self.statements[index].has_number { self.find_later_matches(index) } else { Vec::new() };
        let is_likely = |(later, _, cosine): &(usize, f32, f32)| {
            self.statements[*later].has_number && *cosine >= RELATED_TOPIC_MIN_COSINE
        };
        later.into_iter().filter(is_likely).map(|(later, ..)| later).collect()
    }
}
