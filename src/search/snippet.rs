//! Selects the excerpt of a message that best shows why it matched.

use std::ops::ControlFlow;

use super::{
    analyzer::{Analyzer, Token},
    normalize::CharClass,
    query::{QueryMode, SearchQuery, SequenceMatcher},
    term::MatchKind,
};

pub struct Snippet {
    pub text: String,
    /// UTF-16 offsets into `text`, sorted and disjoint.
    pub highlights: Vec<(u32, u32)>,
}

/// The maximum number of bytes by which an edge of the snippet moves to reach a word boundary.
const MAX_EDGE_SHIFT: usize = 16;
/// The number of bytes that are still scanned for a better excerpt after every term has matched.
const READ_AHEAD_BYTES: usize = 32 * 1024;
/// After this many spans, only those of a rare kind are tried as the start of the snippet.
const MAX_WINDOW_CANDIDATES: usize = 256;

/// The `kind` of a span that covers a whole phrase or code.
const SEQUENCE_KIND: usize = 0;
const KIND_COUNT: usize = 64;

#[derive(Clone, Copy)]
struct MatchSpan {
    start: usize,
    end: usize,
    /// `SEQUENCE_KIND`, or a term's index plus one.
    kind: usize,
}

impl SearchQuery {
    /// Returns an excerpt of at most `max_chars` characters, with "…" where text was truncated.
    pub fn create_snippet(&self, analyzer: &mut Analyzer, text: &str, max_chars: usize) -> Snippet {
        let spans = self.find_match_spans(analyzer, text, max_chars);
        let mut start = 0;
        let mut end = advance_chars(text, 0, max_chars);
        if end < text.len() {
            (start, end) = select_window(text, &spans, max_chars.saturating_sub(2));
        }
        let slice = |from: usize, to: usize| text.get(from..to).unwrap_or_default();
        let mut snippet = Snippet { text: String::new(), highlights: Vec::new() };
        if start > 0 {
            snippet.text.push('…');
        }
        snippet.text.push_str(slice(start, end));
        if end < text.len() {
            snippet.text.push('…');
        }
        let mut offset = start;
        let mut utf16_offset = u32::from(start > 0);
        for span in spans.iter().filter(|span| span.end > start && span.start < end) {
            let utf16_start = utf16_offset + utf16_len(slice(offset, span.start));
            offset = offset.max(span.start);
            utf16_offset = utf16_start + utf16_len(slice(offset, span.end.min(end)));
            offset = span.end;
            snippet.highlights.push((utf16_start, utf16_offset));
        }
        snippet
    }

    /// Returns the matches in order, with adjacent ones merged. To bound the work on huge texts, it records at most
    /// `max_chars` spans of each kind, and stops soon after every term has matched.
    fn find_match_spans(&self, analyzer: &mut Analyzer, text: &str, max_chars: usize) -> Vec<MatchSpan> {
        // The words of a phrase or code are highlighted only where they are adjacent.
        let mut unmatched_terms = 0;
        let mut sequence_terms = 0;
        let mut max_sequence_len = 1;
        for clause in &self.clauses {
            unmatched_terms |= clause.terms;
            sequence_terms |= if clause.sequence.is_empty() { 0 } else { clause.terms };
            max_sequence_len = max_sequence_len.max(clause.sequence.len());
        }
        let mut spans = Vec::new();
        let mut counts = vec![0; self.terms.list.len() + 1];
        let mut matchers = vec![SequenceMatcher::default(); self.clauses.len()];
        let mut recent_starts = vec![0; max_sequence_len];
        let mut token_count = 0;
        let mut last_pending_end = 0;
        analyzer.tokenize(text, &mut |token| {
            if unmatched_terms != 0 || self.mode == QueryMode::Recall {
                last_pending_end = token.end;
            }
            let mut add = |kind: usize, start: usize, len: usize, terms: u64| {
                unmatched_terms &= !terms;
                if let Some(count) = counts.get_mut(kind).filter(|count| **count < max_chars) {
                    *count += 1;
                    push_merged(
                        &mut spans,
                        MatchSpan { start, end: get_match_end(token, len), kind: kind % KIND_COUNT },
                    );
                }
            };
            if let Some(start) = recent_starts.get_mut(token_count % max_sequence_len) {
                *start = token.start;
            }
            token_count += 1;
            for (clause, matcher) in self.clauses.iter().zip(&mut matchers) {
                if let Some((last, _)) = clause.sequence.last()
                    && matcher.advance(&clause.sequence, &token.word)
                    && let Some(&start) =
                        recent_starts.get((token_count - clause.sequence.len()) % max_sequence_len)
                {
                    add(SEQUENCE_KIND, start, last.len(), clause.terms);
                }
            }
            self.terms.for_each_match(&token.word, &mut |index, match_kind| {
                let bit = 1 << (index % 64);
                if let Some(term) = self.terms.list.get(index)
                    && sequence_terms & bit == 0
                    && (!term.is_stop_term || match_kind == MatchKind::Prefix)
                {
                    add(index + 1, token.start, term.word.len(), bit);
                }
            });
            let is_past_read_ahead =
                token.start.saturating_sub(last_pending_end + READ_AHEAD_BYTES) / 4 > max_chars;
            if is_past_read_ahead { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        spans
    }
}

/// Returns the end offset of a match of `len` bytes. It covers a whole word, but only the matched letters of an n-gram.
fn get_match_end(token: &Token, len: usize) -> usize {
    match token.class {
        // These letters have three or four bytes each.
        CharClass::Syllable | CharClass::Unspaced if len < token.word.len() => {
            token.letter_ends[usize::from(len > 4)]
        }
        _ => token.end,
    }
}

fn push_merged(spans: &mut Vec<MatchSpan>, mut span: MatchSpan) {
    while let Some(last) = spans.pop_if(|last| last.end >= span.start) {
        span = MatchSpan {
            start: last.start.min(span.start),
            end: last.end.max(span.end),
            kind: last.kind.min(span.kind),
        };
    }
    spans.push(span);
}

/// Returns the byte range of the earliest window of `chars` characters with the most distinct matches, preferring rare
/// ones.
fn select_window(text: &str, spans: &[MatchSpan], chars: usize) -> (usize, usize) {
    let mut counts = [0; KIND_COUNT];
    for span in spans {
        counts[span.kind % KIND_COUNT] += 1;
    }
    let mut first = 0;
    let mut last = 0;
    let mut best_score = 0;
    for (index, span) in spans.iter().enumerate() {
        if index >= MAX_WINDOW_CANDIDATES && counts[span.kind % KIND_COUNT] > MAX_WINDOW_CANDIDATES / 16 {
            continue;
        }
        let limit = advance_chars(text, span.start, chars).max(span.end);
        let mut kinds = 0u64;
        let mut score = 0;
        let mut end = span.end;
        for other in spans.iter().skip(index).take_while(|other| other.end <= limit) {
            if kinds >> other.kind & 1 == 0 {
                kinds |= 1 << other.kind;
                score += if other.kind == SEQUENCE_KIND {
                    1024
                } else {
                    64 + 64 / counts[other.kind % KIND_COUNT].max(1)
                };
                end = other.end;
            }
        }
        if score > best_score {
            first = span.start;
            last = end;
            best_score = score;
        }
    }
    let spare_chars = chars.saturating_sub(text.get(first..last).unwrap_or_default().chars().count());
    let start = rewind_chars(text, first, spare_chars / 3).min(rewind_chars(text, text.len(), chars));
    let end = advance_chars(text, start, chars);
    let is_space = |offset: &usize| text.as_bytes().get(*offset).is_some_and(u8::is_ascii_whitespace);
    let word_start =
        (start.saturating_sub(1)..first.min(start + MAX_EDGE_SHIFT)).find(is_space).filter(|_| start > 0);
    let word_end =
        (last.max(end.saturating_sub(MAX_EDGE_SHIFT))..=end).rfind(is_space).filter(|_| end < text.len());
    (word_start.map_or(start, |space| space + 1), word_end.unwrap_or(end))
}

/// Returns the offset `chars` characters after `offset`, or the end of `text`.
fn advance_chars(text: &str, mut offset: usize, mut chars: usize) -> usize {
    while chars > 0 && offset < text.len() {
        offset += 1;
        chars -= usize::from(text.is_char_boundary(offset));
    }
    offset
}

fn rewind_chars(text: &str, mut offset: usize, mut chars: usize) -> usize {
    while chars > 0 && offset > 0 {
        offset -= 1;
        chars -= usize::from(text.is_char_boundary(offset));
    }
    offset
}

fn utf16_len(text: &str) -> u32 {
    text.chars().fold(0, |len, letter| len + letter.len_utf16() as u32)
}
