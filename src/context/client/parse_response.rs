//! Separates a model's summary or title from its reasoning, and detects a response that is too long.

use crate::context::text::{
    sentences::{LineBreak, split_first_sentence},
    tokenize::{count_words, hash_word, is_digit, is_sentence_end},
    transcript::{Speaker, TranscriptLine},
};
use crate::model::SortedSet;

/// About 64,000 tokens, which exceeds any thinking budget.
const MAX_REASONING_BYTES: usize = 256 << 10;
const THINK_OPENING_TAG: &str = "<think>";
const THINK_CLOSING_TAG: &str = "</think>";
/// Reasoning with no opening tag looks like an answer until it ends, so an answer is read this far past its limit.
const UNMARKED_REASONING_WORDS: usize = 6000;
/// Text that repeats this many words is treated as a loop, unless it is marked as reasoning.
const MIN_LOOP_WORDS: usize = 400;
const REPEATED_REASONING_WORDS: usize = 8000;

/// The limits and expectations for one response.
#[derive(Clone, Copy)]
pub struct ResponseParser {
    max_words: usize,
    /// The model's replies show that it reasons with no opening tag.
    expects_unmarked_reasoning: bool,
    /// The chat mentions the closing tag, so its summary may too.
    is_tag_mentioned: bool,
}

impl ResponseParser {
    /// `lines` and `previous` are the input of the request. `is_chat_model` is true if the same model wrote the
    /// replies in `lines`.
    pub fn new(
        max_words: usize,
        lines: &[TranscriptLine],
        previous: Option<&str>,
        is_chat_model: bool,
    ) -> Self {
        let mentions_tag = |text: &str| text.split_once(THINK_CLOSING_TAG).is_some();
        let mut parser = Self {
            max_words,
            expects_unmarked_reasoning: false,
            is_tag_mentioned: previous.is_some_and(mentions_tag),
        };
        for TranscriptLine { speaker, text, .. } in lines {
            let is_reply = *speaker == Speaker::Assistant;
            let answer = strip_marked_reasoning(text).or(strip_unmarked_reasoning(text)).filter(|_| is_reply);
            parser.expects_unmarked_reasoning |=
                is_chat_model && answer.is_some() && strip_marked_reasoning(text).is_none();
            parser.is_tag_mentioned |= mentions_tag(answer.unwrap_or(text));
        }
        parser
    }

    /// Returns `text` without the reasoning that some local models write into it.
    pub fn extract_answer(self, text: &str, is_cut_off: bool) -> &str {
        let is_all_reasoning = is_cut_off && self.expects_unmarked_reasoning;
        self.strip_reasoning(text).unwrap_or(if is_all_reasoning { "" } else { text }).trim()
    }

    /// Returns `None` if `text` has no reasoning.
    fn strip_reasoning(self, text: &str) -> Option<&str> {
        strip_marked_reasoning(text).or(strip_unmarked_reasoning(text)
            .filter(|_| self.expects_unmarked_reasoning || !self.is_tag_mentioned))
    }

    /// Returns true if the incomplete response `text` exceeds the word limit. `has_reasoned` is true if the response
    /// has a separate reasoning part.
    pub fn exceeds_word_limit(self, text: &str, has_reasoned: bool) -> bool {
        let answer = self.strip_reasoning(text);
        let words = count_words(answer.unwrap_or(text));
        words > self.max_words
            && (answer.is_some()
                || has_reasoned
                || words - self.max_words > UNMARKED_REASONING_WORDS && !self.expects_unmarked_reasoning
                || count_repeated_words(text) > MIN_LOOP_WORDS.max(self.max_words.saturating_mul(2)))
    }

    /// Returns the size limit of a response, including its reasoning.
    pub fn max_bytes(self) -> usize {
        self.max_words.saturating_mul(32).saturating_add(MAX_REASONING_BYTES)
    }
}

/// Returns true if `text` repeats more words than even reasoning may.
pub fn is_looping(text: &str) -> bool {
    count_words(text) > REPEATED_REASONING_WORDS && count_repeated_words(text) > REPEATED_REASONING_WORDS
}

fn count_repeated_words(text: &str) -> usize {
    count_words(text).saturating_sub(count_words(&take_complete_sentences(text, false, usize::MAX)))
}

fn strip_marked_reasoning(text: &str) -> Option<&str> {
    let reasoning = text.trim_start().strip_prefix(THINK_OPENING_TAG)?;
    Some(reasoning.split_once(THINK_CLOSING_TAG).map_or("", |(_, answer)| answer))
}

/// Some chat templates put the opening tag in the prompt. A closing tag within a sentence is only a mention.
fn strip_unmarked_reasoning(text: &str) -> Option<&str> {
    let (before, answer) = text.split_once(THINK_CLOSING_TAG)?;
    let is_at_boundary = !before.trim_end_matches(' ').ends_with(|c| c != '\n' && !is_sentence_end(c))
        || answer.starts_with(['\r', '\n'])
        || before.ends_with(is_word_char) && answer.starts_with(is_word_char);
    (is_at_boundary && before.split_once(THINK_OPENING_TAG).is_none()).then_some(answer)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || !c.is_ascii()
}

/// Returns the first sentences within `max_words`, without duplicates and without one that was cut off.
pub fn take_complete_sentences(text: &str, is_cut_off: bool, max_words: usize) -> String {
    let mut kept = String::new();
    let mut seen = SortedSet::default();
    let mut rest = text;
    let mut words = 0;
    while !rest.is_empty() {
        let (sentence, after) = split_first_sentence(rest, LineBreak::Ends);
        rest = after;
        if !seen.insert(hash_word(sentence.trim(), usize::MAX).into()) {
            continue;
        }
        words += count_words(sentence);
        if words > max_words || is_cut_off && rest.is_empty() && !is_complete_sentence(sentence) {
            break;
        }
        kept += sentence;
    }
    kept.trim_end().into()
}

/// A period after a digit is ambiguous: "It costs 3." may be the start of "It costs 3.50".
fn is_complete_sentence(sentence: &str) -> bool {
    let unquoted = sentence.trim_end().trim_end_matches(['"', '”', '’', ')', '*', '」']);
    unquoted.ends_with(is_sentence_end)
        && !unquoted.strip_suffix('.').is_some_and(|rest| rest.ends_with(is_digit))
}

#[cfg(test)]
mod tests;
