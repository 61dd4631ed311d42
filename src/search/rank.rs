//! Collects a query's matches from index records, and returns the messages in descending order of score.

use std::{cmp::Ordering, collections::BinaryHeap, rc::Rc};

use super::{
    bloom_filter::BlockFilter,
    query::SearchQuery,
    record::{DocumentStats, IndexRecord, MAX_DOCUMENTS, PostingList, decode_posting},
    score::{Document, TermMatch, score_documents},
    term::skip_mismatched_probes,
};
use crate::context::recall::QueryCoverage;

const PROPER_NOUN_WEIGHT: f32 = 8.0;

pub struct SearchCandidate {
    pub session_id: Rc<str>,
    pub sequence: u32,
    pub score: f32,
}

pub struct Ranker<'q> {
    query: &'q SearchQuery,
    /// If set, a message whose storage index it rejects is not a candidate and does not affect other scores.
    pub filter: Option<&'q dyn Fn(u32) -> bool>,
    sessions: Vec<Rc<str>>,
    documents: Vec<Document>,
    /// The matches of each term. A message can occur more than once, for different forms of a word.
    matches: Vec<Vec<TermMatch>>,
}

impl<'q> Ranker<'q> {
    pub fn new(query: &'q SearchQuery) -> Self {
        let matches = query.terms.list.iter().map(|_| Vec::new()).collect();
        Self { query, filter: None, sessions: Vec::new(), documents: Vec::new(), matches }
    }

    /// Adds the matches in an index record, or returns `None` if it is corrupt. A session's blocks must be added in
    /// order, by this method or by `add_skipped_block`.
    pub fn scan_block(&mut self, block: &[u8]) -> Option<()> {
        let mut record = IndexRecord::read(block)?;
        let documents = self.add_documents(&record);
        while record.has_groups() {
            let mut group = record.next_group()?;
            let probes = self.query.terms.probes(group.first_byte);
            while !probes.is_empty() && group.has_entries() {
                let entry = group.next_entry()?;
                if !skip_mismatched_probes(probes, entry.head).is_empty() {
                    self.add_matches(&entry, &documents);
                }
            }
        }
        Some(())
    }

    /// Adds a block that has no match. Its messages still affect the scores of others.
    pub fn add_skipped_block(&mut self, block: &BlockFilter) {
        self.add_documents(&block.header);
    }

    fn add_matches(&mut self, entry: &PostingList, documents: &[Option<u32>; MAX_DOCUMENTS]) {
        self.query.terms.for_each_match(&entry.word(), &mut |term, match_kind| {
            let Some(matches) = self.matches.get_mut(term) else { return };
            for &posting in entry.postings {
                let (position, occurrences) = decode_posting(posting);
                if let Some(document) = documents[position] {
                    matches.push(TermMatch { document, occurrences, match_kind });
                }
            }
        });
    }

    /// Adds the messages of `record`, and returns the index in `documents` of each.
    fn add_documents(&mut self, record: &IndexRecord) -> [Option<u32>; MAX_DOCUMENTS] {
        if self.sessions.last().is_none_or(|last| **last != *record.session_id) {
            self.sessions.push(record.session_id.into());
        }
        let session = self.sessions.len() as u32 - 1;
        let mut indices = [None; MAX_DOCUMENTS];
        let mut sequence = record.first_sequence;
        for (index, &DocumentStats { word_count, ends_in_question, day }) in
            indices.iter_mut().zip(&record.documents)
        {
            if word_count > 0 && self.filter.is_none_or(|filter| filter(sequence)) {
                *index = Some(self.documents.len() as u32);
                let word_count = word_count.min(u16::MAX.into()) as u16;
                self.documents.push(Document { session, sequence, day, word_count, ends_in_question });
            }
            sequence = sequence.wrapping_add(1);
        }
        indices
    }

    pub fn query_coverage(&self) -> QueryCoverage {
        let mut matched_weight = 0.0;
        let mut total_weight = 0.0;
        let names = &self.query.proper_noun_terms;
        for (term, matches) in self.matches.iter().enumerate() {
            let weight = if names.contains(&term) { PROPER_NOUN_WEIGHT } else { 1.0 };
            matched_weight += if matches.is_empty() { 0.0 } else { weight };
            total_weight += weight;
        }
        let knows_names = !names.is_empty() && names.iter().all(|name| !self.matches[*name].is_empty());
        QueryCoverage {
            share: if total_weight > 0.0 { matched_weight / total_weight } else { 0.0 },
            knows_names,
        }
    }

    /// Returns the candidates in descending order of score. Sorting is lazy, since callers stop early.
    pub fn finish(self) -> impl Iterator<Item = SearchCandidate> + use<> {
        let Self { query, sessions, documents, matches, .. } = self;
        let scores = score_documents(query, &documents, &matches).into_iter().enumerate();
        let matching = scores.filter(|(_, score)| *score > 0.0);
        let mut heap: BinaryHeap<_> =
            matching.map(|(index, score)| ScoredDocument { score, index }).collect();
        std::iter::from_fn(move || {
            let ScoredDocument { score, index } = heap.pop()?;
            let document = documents.get(index)?;
            Some(SearchCandidate {
                session_id: sessions.get(document.session as usize)?.clone(),
                sequence: document.sequence,
                score,
            })
        })
    }
}

/// Ordered by `score`. Among equal scores, the later message is greater.
#[derive(PartialEq)]
struct ScoredDocument {
    score: f32,
    index: usize,
}

impl Eq for ScoredDocument {}

impl Ord for ScoredDocument {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then(self.index.cmp(&other.index))
    }
}

impl PartialOrd for ScoredDocument {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
