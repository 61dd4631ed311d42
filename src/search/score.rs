//! BM25 for conversations, in which a message is often about words that only its neighbours contain.

use super::{
    date::QueryDate,
    query::{QueryMode, SearchQuery},
    term::MatchKind,
};

/// BM25's k1 and b. Chat messages are short, and a longer one usually has more to say.
const SATURATION: f32 = 0.8;
const LENGTH_PENALTY: f32 = 0.4;
/// The fraction of a term's weight that propagates to the messages at a distance of 1, 2 and so on.
const NEIGHBOUR_WEIGHTS: [f32; 5] = [0.55, 0.45, 0.3, 0.22, 0.15];
/// A question's terms are almost as relevant to its answer as to itself.
const QUESTION_WEIGHT: f32 = 0.82;
const ANSWER_WEIGHT: f32 = 0.8;
/// When two weights of a term are combined, the larger counts in full and the smaller by this factor.
const SMALLER_WEIGHT_FACTOR: f32 = 0.2;
/// A term in at most this many messages propagates to neighbours, however short the history is.
const MIN_TOPICAL_DOCUMENT_LIMIT: usize = 16;
/// Added to a term's IDF, so that even a common term decides between close scores.
const BASE_TERM_WEIGHT: f32 = 1.0;
const STOP_WORD_FACTOR: f32 = 0.2;
/// The factor for a message without any query term, which ranks it below the neighbour that has one.
const NEIGHBOUR_ONLY_FACTOR: f32 = 0.75;
const DATE_BOOST: f32 = 0.5;
/// Just large enough to break ties across sessions.
const RECENCY_BOOST: f32 = 0.005;
/// The typical number of terms in a short question.
const TYPICAL_TERM_COUNT: f32 = 4.0;
/// Of a long message's words, only the rarest count.
const MAX_SCORED_RECALL_TERMS: usize = 32;

/// A message with searchable text. A session's documents are consecutive.
#[derive(Clone, Copy)]
pub struct Document {
    pub session: u32,
    pub sequence: u32,
    pub day: i32,
    pub word_count: u16,
    pub ends_in_question: bool,
}

#[derive(Clone, Copy)]
pub struct TermMatch {
    pub document: u32,
    pub occurrences: u8,
    pub match_kind: MatchKind,
}

#[derive(Clone, Copy, Default)]
struct ScoreAccumulator {
    score: f32,
    /// Bit sets of the terms that the document contains, and of those that it contains exactly or by stem.
    matched_terms: u64,
    fully_matched_terms: u64,
    /// For the current term: its weight in this document, and the weight propagated from neighbours.
    own_weight: f32,
    neighbour_weight: f32,
}

struct Scorer<'d> {
    documents: &'d [Document],
    accumulators: Vec<ScoreAccumulator>,
    mean_word_count: f32,
}

/// Returns each document's score, which is 0 if it is not a candidate. In recall, about 1 is a match of the whole
/// query.
pub fn score_documents(query: &SearchQuery, documents: &[Document], matches: &[Vec<TermMatch>]) -> Vec<f32> {
    let mut total_word_count = 0;
    let mut last_day = i32::MIN;
    for document in documents {
        total_word_count += u64::from(document.word_count);
        last_day = last_day.max(document.day);
    }
    let accumulators = vec![ScoreAccumulator::default(); documents.len()];
    let mut scorer =
        Scorer { documents, accumulators, mean_word_count: total_word_count as f32 / documents.len() as f32 };
    let mut main_terms = 0;
    for (index, (term, term_matches)) in query.terms.list.iter().zip(matches).enumerate() {
        let bit = 1 << (index % 64);
        let rarer_term_count =
            matches.iter().filter(|other| (1..term_matches.len()).contains(&other.len())).count();
        if query.mode == QueryMode::Typed || rarer_term_count < MAX_SCORED_RECALL_TERMS {
            scorer.add_term(term_matches, bit, term.is_stop_term);
        }
        main_terms |= if term.is_stop_term { 0 } else { bit };
    }
    if let Some(date) = &query.date {
        scorer.add_date(date);
    }

    let mut max_score = 0.0;
    for (accumulator, document) in scorer.accumulators.iter_mut().zip(documents) {
        accumulator.score *= 1.0 + RECENCY_BOOST / (1.0 + (last_day as f32 - document.day as f32) / 30.0);
        max_score = max_f32(max_score, accumulator.score);
    }
    let reference_score = scorer.get_reference_score(matches);
    let mut scores = vec![0.0; documents.len()];
    for (score, accumulator) in scores.iter_mut().zip(&scorer.accumulators) {
        *score = match query.mode {
            QueryMode::Recall if accumulator.matched_terms == 0 => {
                accumulator.score * NEIGHBOUR_ONLY_FACTOR / reference_score
            }
            QueryMode::Recall => accumulator.score / reference_score,
            QueryMode::Typed
                if accumulator.matched_terms == 0
                    || !query.are_clauses_satisfied(&|_, clause| {
                        clause.is_satisfied_by(accumulator.matched_terms)
                    }) =>
            {
                0.0
            }
            // A message with all terms ranks above one with only some, regardless of their neighbours.
            QueryMode::Typed if accumulator.fully_matched_terms & main_terms == main_terms => {
                accumulator.score + max_score
            }
            QueryMode::Typed => accumulator.score,
        };
    }
    scores
}

impl Scorer<'_> {
    /// Returns the score of a message with every term, including unmatched ones. It is scaled down for a long query,
    /// since no hit matches all of one.
    fn get_reference_score(&self, matches: &[Vec<TermMatch>]) -> f32 {
        let total_weight: f32 = matches
            .iter()
            .map(|term_matches| {
                self.compute_idf(term_matches.len().min(self.documents.len()) as f32) + BASE_TERM_WEIGHT
            })
            .sum();
        total_weight * (TYPICAL_TERM_COUNT / matches.len() as f32).min(1.0).sqrt()
    }

    fn add_term(&mut self, matches: &[TermMatch], bit: u64, is_stop_term: bool) {
        // The documents that contain the term, followed by their neighbours.
        let mut touched = Vec::new();
        let mut full_match_count = 0;
        for &TermMatch { document, occurrences, match_kind } in matches {
            let Some(accumulator) = self.accumulators.get_mut(document as usize) else { continue };
            if accumulator.own_weight == 0.0 {
                touched.push(document);
            }
            accumulator.own_weight += f32::from(occurrences) * get_match_weight(match_kind);
            accumulator.matched_terms |= bit;
            if matches!(match_kind, MatchKind::Exact | MatchKind::Stem)
                && accumulator.fully_matched_terms & bit == 0
            {
                accumulator.fully_matched_terms |= bit;
                full_match_count += 1;
            }
        }
        let document_frequency = touched.len();
        // A very common term is not evidence about a neighbour.
        let is_topical =
            !is_stop_term && document_frequency <= MIN_TOPICAL_DOCUMENT_LIMIT.max(self.documents.len() / 3);
        for step in 0..document_frequency {
            let Some(&index) = touched.get(step) else { break };
            if let Some(weight) = self.saturate(index as usize).filter(|_| is_topical) {
                self.propagate_to_neighbours(index as usize, weight, &mut touched);
            }
        }
        // Common completions must not make a rare word look common.
        let idf =
            self.compute_idf(if full_match_count > 0 { full_match_count } else { document_frequency } as f32);
        let weight = if is_stop_term { idf * STOP_WORD_FACTOR } else { idf + BASE_TERM_WEIGHT };
        for index in touched {
            if let Some(accumulator) = self.accumulators.get_mut(index as usize) {
                accumulator.score +=
                    weight * combine_weights(accumulator.own_weight, accumulator.neighbour_weight);
                accumulator.own_weight = 0.0;
                accumulator.neighbour_weight = 0.0;
            }
        }
    }

    /// Replaces a document's term frequency with its BM25 weight, and returns that weight.
    fn saturate(&mut self, index: usize) -> Option<f32> {
        let accumulator = self.accumulators.get_mut(index)?;
        let document = self.documents.get(index)?;
        let length =
            1.0 - LENGTH_PENALTY + LENGTH_PENALTY * f32::from(document.word_count) / self.mean_word_count;
        let weight =
            accumulator.own_weight * (1.0 + SATURATION) / (accumulator.own_weight + SATURATION * length);
        accumulator.own_weight = if document.ends_in_question { weight * QUESTION_WEIGHT } else { weight };
        Some(weight)
    }

    fn propagate_to_neighbours(&mut self, source_index: usize, weight: f32, touched: &mut Vec<u32>) {
        let Some(source) = self.documents.get(source_index) else { return };
        let mut index = source_index.saturating_sub(NEIGHBOUR_WEIGHTS.len());
        while index <= source_index + NEIGHBOUR_WEIGHTS.len() {
            if let Some(&factor) = NEIGHBOUR_WEIGHTS.get(index.abs_diff(source_index).wrapping_sub(1))
                && let (Some(accumulator), Some(document)) =
                    (self.accumulators.get_mut(index), self.documents.get(index))
                && document.session == source.session
            {
                if accumulator.own_weight == 0.0 && accumulator.neighbour_weight == 0.0 {
                    touched.push(index as u32);
                }
                let factor =
                    if source.ends_in_question && index == source_index + 1 { ANSWER_WEIGHT } else { factor };
                accumulator.neighbour_weight = combine_weights(accumulator.neighbour_weight, weight * factor);
            }
            index += 1;
        }
    }

    /// Scores the date as one more term, and boosts the other terms by proximity to it.
    fn add_date(&mut self, date: &QueryDate) {
        let mut proximities = vec![0.0; self.documents.len()];
        let mut total = 0.0;
        for (proximity, document) in proximities.iter_mut().zip(self.documents) {
            *proximity = date.get_proximity(document.day);
            total += *proximity;
        }
        let idf = self.compute_idf(total);
        for (accumulator, proximity) in self.accumulators.iter_mut().zip(&proximities) {
            accumulator.score = (accumulator.score + idf * proximity) * (1.0 + DATE_BOOST * proximity);
        }
    }

    fn compute_idf(&self, document_frequency: f32) -> f32 {
        ((self.documents.len() as f32 + 1.0) / (document_frequency + 0.5)).ln()
    }
}

fn get_match_weight(match_kind: MatchKind) -> f32 {
    match match_kind {
        MatchKind::Exact => 1.0,
        MatchKind::Stem => 0.7,
        MatchKind::Proclitic => 0.6,
        MatchKind::Prefix => 0.3,
    }
}

#[inline(always)]
fn combine_weights(left: f32, right: f32) -> f32 {
    max_f32(left, right) * (1.0 - SMALLER_WEIGHT_FACTOR) + (left + right) * SMALLER_WEIGHT_FACTOR
}

/// `f32::max` is a library call in wasm.
#[inline(always)]
fn max_f32(left: f32, right: f32) -> f32 {
    if left > right { left } else { right }
}
