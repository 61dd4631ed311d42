//! Splits a message's text into quotable passages, and resolves stored spans to text.

use std::{borrow::Cow, ops::Range};

use super::{
    keywords::{CORRECTION, INSTRUCTION, KeywordTable},
    similarity::StatementFeatures,
};
use crate::{
    context::text::{
        sentences::{LineBreak, split_first_sentence},
        tokenize::{is_sentence_end, slice_text},
    },
    model::{
        Message, Part, QuoteSpan, ResolvedQuote, Role, combine_hashes, hash_text, split_at_char_boundary,
    },
};

/// A text or paragraph of at most this many bytes is never split.
const MAX_UNSPLIT_BYTES: usize = 480;
/// A code block of at most this many bytes is joined to the text that introduces it.
const MAX_INLINE_CODE_BYTES: usize = 120;
/// Only this many bytes at each end of a long text are scanned, because the middle is usually pasted content.
const SCANNED_BYTES_PER_END: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum PassageKind {
    Prose,
    /// Sentences that depend on the preceding passage.
    Continuation,
    Code,
}

/// Returns the text of `part` that span offsets refer to, and the tool name for a tool call or result.
pub fn quotable_text(part: &Part, role: Role) -> Option<(Cow<'_, str>, Option<&str>)> {
    match part {
        Part::Text(text_part) => Some((text_part.to_model_view(role), None)),
        Part::ToolCall(call) => Some((Cow::Borrowed(call.input.source()), Some(&call.name))),
        Part::ToolResult(result) => Some((result.output.to_readable_text().into(), Some(&result.name))),
        _ => None,
    }
}

pub fn hash_quoted_text(text: &str) -> u32 {
    (combine_hashes(hash_text(split_at_char_boundary(text, 2 * SCANNED_BYTES_PER_END).0), text.len() as u64)
        % (1 << 16)) as u32
}

/// Returns the quote for `span`, or `None` if `message` was deleted, has changed or is excluded from quoting.
pub fn resolve_span(span: &QuoteSpan, message: &Message) -> Option<ResolvedQuote> {
    let part = message
        .parts
        .get(span.part_index as usize)
        .filter(|_| message.merge_metadata.uid == span.message_uid)?;
    // A pinned message is already in the prompt. Its spans resolve again once it is unpinned.
    let is_quotable = may_quote(message) && !message.pinned && !message.merge_metadata.is_quote_dropped;
    let (text, tool) = quotable_text(part, message.role)
        .filter(|(text, _)| is_quotable && hash_quoted_text(text) == span.text_hash)?;
    Some(ResolvedQuote {
        message_id: message.id.clone(),
        role: part.author(message.role),
        tool: tool.map(String::from),
        text: text.get(span.start as usize..span.end as usize)?.into(),
        created_at: message.created_at,
        order: 0,
        tokens: 0,
    })
}

pub fn may_quote(message: &Message) -> bool {
    message.is_chat_message() || message.carries_quotes()
}

pub fn trim_range(text: &str, range: Range<usize>) -> Range<usize> {
    let inner = slice_text(text, range.clone()).trim_start();
    let start = range.end - inner.len();
    start..start + inner.trim_end().len()
}

/// Returns the range of each paragraph and fenced code block, with true for a code block.
pub fn split_paragraphs(text: &str) -> Vec<(Range<usize>, bool)> {
    let mut segments = Vec::new();
    let mut start = 0;
    let mut offset = 0;
    let mut is_code = false;
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        let is_fence = content.strip_prefix("```").is_some_and(|rest| !rest.contains('`'));
        if is_fence || content.is_empty() && !is_code {
            let end = if is_code { offset + line.len() } else { offset };
            segments.push((trim_range(text, start..end), is_code));
            start = end;
            is_code = is_fence && !is_code;
        }
        offset += line.len();
    }
    segments.push((trim_range(text, start..offset), is_code));
    segments.retain(|(range, _)| !range.is_empty());
    segments
}

/// Returns the quotable passages of a user's `text`, in order.
pub fn split_passages(text: &str, keywords: &KeywordTable) -> Vec<(Range<usize>, PassageKind)> {
    if text.len() <= 2 * SCANNED_BYTES_PER_END {
        return split_text(text, keywords);
    }
    let tail_start = split_at_char_boundary(text, text.len() - SCANNED_BYTES_PER_END).0.len();
    let mut segments = split_text(split_at_char_boundary(text, SCANNED_BYTES_PER_END).0, keywords);
    // Drop the truncated passage on each side of the skipped middle.
    segments.pop();
    let tail_segments = split_text(slice_text(text, tail_start..text.len()), keywords).into_iter().skip(1);
    segments
        .extend(tail_segments.map(|(range, kind)| (tail_start + range.start..tail_start + range.end, kind)));
    segments
}

fn split_text(text: &str, keywords: &KeywordTable) -> Vec<(Range<usize>, PassageKind)> {
    let trimmed = trim_range(text, 0..text.len());
    if trimmed.len() <= MAX_UNSPLIT_BYTES {
        return Vec::from_iter((!trimmed.is_empty()).then_some((trimmed, PassageKind::Prose)));
    }
    let mut segments = Vec::new();
    let mut paragraphs = split_paragraphs(text).into_iter().peekable();
    let continues_sentence =
        |range: &Range<usize>| slice_text(text, range.clone()).starts_with(|c: char| c.is_ascii_lowercase());
    while let Some((range, is_code)) = paragraphs.next() {
        if !is_code && range.len() > MAX_UNSPLIT_BYTES {
            group_sentences(text, range, keywords, &mut segments);
            continue;
        }
        let rest = paragraphs.next_if(|(next, is_next_code)| {
            is_code && !is_next_code && continues_sentence(next) && next.len() <= MAX_UNSPLIT_BYTES
        });
        let is_unterminated =
            |preceding: &Range<usize>| !slice_text(text, preceding.clone()).ends_with(is_sentence_end);
        match segments
            .last_mut()
            .filter(|(preceding, kind)| is_code && *kind != PassageKind::Code && is_unterminated(preceding))
        {
            // The code block is part of the sentence that introduces it.
            Some((preceding, _)) if rest.is_some() || range.len() <= MAX_INLINE_CODE_BYTES => {
                preceding.end = rest.map_or(range.end, |(rest, _)| rest.end)
            }
            _ => {
                segments.push((range, if is_code { PassageKind::Code } else { PassageKind::Prose }));
                segments.extend(rest.map(|(rest, _)| (rest, PassageKind::Prose)));
            }
        }
    }
    segments
}

/// Appends the sentence groups of `paragraph` to `segments`. A sentence joins the preceding one, which it may
/// qualify, unless it is self-contained or the group would be too long.
fn group_sentences(
    text: &str,
    paragraph: Range<usize>,
    keywords: &KeywordTable,
    segments: &mut Vec<(Range<usize>, PassageKind)>,
) {
    let mut start = paragraph.start;
    let mut offset = paragraph.start;
    let mut kind = PassageKind::Prose;
    let mut line_break = LineBreak::MayWrap;
    while offset < paragraph.end {
        let rest = slice_text(text, offset..paragraph.end);
        // No wrapped sentence is this long, so these are the lines of a log or a table.
        if line_break == LineBreak::MayWrap
            && split_first_sentence(rest, line_break).0.len() > MAX_UNSPLIT_BYTES
        {
            line_break = LineBreak::Ends;
        }
        let (sentence, _) = split_first_sentence(rest, line_break);
        let statement = StatementFeatures::new(sentence, 0, true, keywords);
        let is_self_contained = (statement.opens_in_first_person
            || statement.keyword_classes & INSTRUCTION != 0)
            && statement.keyword_classes & CORRECTION == 0;
        let follows_heading =
            line_break == LineBreak::Ends && slice_text(text, start..offset).trim_end().ends_with(':');
        if offset > start
            && (is_self_contained
                || follows_heading
                || offset + sentence.len() - start > MAX_UNSPLIT_BYTES / 2)
        {
            segments.push((trim_range(text, start..offset), kind));
            start = offset;
            kind = if is_self_contained { PassageKind::Prose } else { PassageKind::Continuation };
        }
        offset += sentence.len();
    }
    segments.push((trim_range(text, start..offset), kind));
}
