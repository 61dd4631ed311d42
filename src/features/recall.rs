//! Recalls compacted messages and other sessions' summaries into the prompt.

use serde::{Deserialize, Serialize};

use super::{
    notes::{self, render_other_chats},
    search::{
        load_hits::load_visible_chat,
        query::{SearchRequest, create_snippet, parse_query},
    },
};
use crate::{
    context::{
        quotes::split_paragraphs,
        recall::{EXCERPT_CHARS, ExcerptSelector, RecallCandidate},
        text::{dates::format_date, tokenize::slice_text},
        tokens::{budget::TokenLimits, token_count::SharedMessage},
        tools::builtin::{MEMORY, READ, SEARCH},
    },
    model::{InputValue, Note, Part, RawJson, ResolvedQuote, Result, Role, session_not_found},
    platform::JsonValue,
    ports::{CancellationToken, read_all},
    search::{QueryMode, SearchQuery, Snippet},
    session::{branch::reader::BranchReader, runtime::Runtime, state::session::Session},
    store::chats,
};

const MAX_RECALL_TOKENS: u32 = 4000;
const MAX_OTHER_CHAT_TOKENS: u32 = 4000;
/// How many recently active sessions are scanned for a summary, in addition to `long_term_session_count`.
const EXTRA_CHATS_SCANNED: u32 = 30;
const MAX_SEARCH_RESULTS: usize = 8;
const MAX_READ_RESULTS: u32 = 9;
const MAX_READ_CHARS: usize = 4000;

/// The stored form of a recall tool's result: references to messages, without their text.
#[derive(Serialize, Deserialize)]
struct RecallToolResult {
    #[serde(default)]
    query: String,
    references: Vec<MessageReference>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageReference {
    session_id: String,
    message_id: String,
    /// The position when the reference was stored. It is only a hint: `message_id` takes precedence.
    sequence: u32,
}

/// A resolved `MessageReference`, as sent to the model.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RecalledMessage {
    session_id: String,
    sequence: u32,
    date: String,
    role: Role,
    text: String,
}

/// Returns a block of excerpts from the compacted messages that are relevant to `input`.
pub async fn recall_excerpts(session: &Session, input: &SharedMessage) -> Result<String> {
    let runtime = session.runtime();
    let branch = session.chat().branch.clone();
    if !runtime.options.auto_recall || branch.first_kept == 0 {
        return Ok(String::new());
    }
    let count = &|text: &str| runtime.count_tokens(text);
    let mut excerpts = ExcerptSelector::new(session.limits().window_fraction(4, MAX_RECALL_TOKENS), count);
    let query = &parse_query(runtime, &input.message.text("\n"), QueryMode::Recall);
    let session_id = Some(session.id());
    let is_compacted =
        |storage_index| branch.sequence(storage_index).is_some_and(|sequence| sequence < branch.first_kept);
    let limit = excerpts.candidate_limit();
    let stop = &CancellationToken::default();
    let search = SearchRequest {
        runtime,
        query,
        session_id,
        filter: Some(&is_compacted),
        reader_session_id: session_id,
        limit,
        stop,
    };
    let hits = search.run().await?;
    let chat = session.chat();
    let quotes = session.meter(&chat).quotes();
    for hit in hits.hits.iter().filter(|hit| {
        hit.compacted && hit.sequence != input.sequence && !hit.message.merge_metadata.is_quote_dropped
    }) {
        let message_quotes: Vec<&ResolvedQuote> =
            quotes.iter().filter(|quote| quote.message_id == hit.message.id).collect();
        let full_text = hit.message.searchable_text();
        if let Some(text) =
            extract_excerpt(runtime, query, &full_text, &message_quotes, excerpts.max_excerpt_chars())
        {
            let score = hit.score;
            excerpts.add_candidate(
                &RecallCandidate {
                    sequence: hit.sequence,
                    message: &hit.message,
                    text: &text,
                    whole_bytes: full_text.len(),
                    score,
                },
                count,
            );
        }
    }
    Ok(excerpts.format_block(hits.hits.first().map_or(0.0, |best| best.score), hits.coverage))
}

/// Returns an excerpt of the paragraphs of `text` that are not in `message_quotes`. Code is omitted from a long text,
/// unless only the code matches `query`.
fn extract_excerpt(
    runtime: &Runtime,
    query: &SearchQuery,
    text: &str,
    message_quotes: &[&ResolvedQuote],
    max_chars: usize,
) -> Option<String> {
    if message_quotes.is_empty() && text.len() <= EXCERPT_CHARS {
        return Some(text.into());
    }
    let extract_snippet =
        |text: &str| query.create_snippet(&mut runtime.analyzer.borrow_mut(), text, max_chars);
    let mut unquoted = split_paragraphs(text);
    unquoted.retain(|(range, _)| {
        !message_quotes.iter().any(|quote| quote.text.contains(slice_text(text, range.clone())))
    });
    let join_paragraphs = |with_code: bool| {
        let kept = unquoted.iter().filter(|(_, is_code)| with_code || !is_code);
        kept.map(|(range, _)| slice_text(text, range.clone())).collect::<Vec<_>>().join("\n")
    };
    let has_match = |snippet: &Snippet| !snippet.highlights.is_empty();
    let snippet = Some(extract_snippet(&join_paragraphs(false)))
        .filter(has_match)
        .unwrap_or_else(|| extract_snippet(&join_paragraphs(true)));
    (message_quotes.is_empty() || has_match(&snippet)).then_some(snippet.text)
}

pub fn load_other_chat_summaries(reader: &BranchReader, limits: &TokenLimits) -> Result<String> {
    let requested_count = reader.runtime.options.long_term_session_count;
    let mut summaries = Vec::new();
    if requested_count > 0 {
        for header in
            chats::list_headers(reader.records, "", requested_count.saturating_add(EXTRA_CHATS_SCANNED))?
        {
            let summary =
                header.state.shared_summary.or(header.state.summary).filter(|summary| !summary.is_empty());
            summaries.extend(summary.filter(|_| !header.private && header.id != reader.chat.id()));
        }
    }
    summaries.truncate(requested_count as usize);
    Ok(render_other_chats(&summaries, limits.window_fraction(10, MAX_OTHER_CHAT_TOKENS), &|text| {
        reader.count_tokens(text)
    }))
}

pub async fn search_conversations(session: &Session, input: &InputValue) -> Result<RawJson> {
    let text = input.get("query").parse_non_blank_string()?;
    let session_id = input.get("sessionId").optional(InputValue::parse_id)?;
    let runtime = session.runtime();
    let reader_session_id = Some(session.id());
    let query = &parse_query(runtime, &text, QueryMode::Recall);
    let stop = &CancellationToken::default();
    let search = SearchRequest {
        runtime,
        query,
        session_id: session_id.as_deref(),
        filter: None,
        reader_session_id,
        limit: MAX_SEARCH_RESULTS,
        stop,
    };
    let mut references = Vec::new();
    for hit in search.run().await?.hits {
        references.push(MessageReference {
            session_id: String::from(&*hit.session_id),
            message_id: hit.message.id,
            sequence: hit.sequence,
        });
    }
    Ok(RawJson::from_value(&JsonValue::from_serializable(&RecallToolResult { query: text, references })))
}

/// Calls `read` on the chat `id`. Returns `None` if that chat is not visible to the session of `reader`.
fn read_visible_chat(
    reader: &BranchReader,
    id: &str,
    read: &dyn Fn(&BranchReader) -> Result<Vec<SharedMessage>>,
) -> Result<Option<Vec<SharedMessage>>> {
    let Some(chat) = &load_visible_chat(reader.records, id, Some(reader.chat.id()))? else {
        return Ok(None);
    };
    let (cache, id_hashes) = &Default::default();
    read(&BranchReader { chat, cache, id_hashes, expected: None, writer: None, ..*reader }).map(Some)
}

pub fn read_conversation(reader: &BranchReader, input: &InputValue) -> Result<RawJson> {
    let id =
        input.get("sessionId").optional(InputValue::parse_id)?.unwrap_or_else(|| reader.chat.id().into());
    let center_sequence = input.get("sequence").optional(InputValue::parse_count)?.unwrap_or(u32::MAX);
    let messages = read_visible_chat(reader, &id, &|reader| {
        let end = center_sequence.saturating_add(MAX_READ_RESULTS.div_ceil(2)).min(reader.chat.branch.end);
        reader.read_chat_messages(end.saturating_sub(MAX_READ_RESULTS)..end)
    })?;
    let reference = |counted: &SharedMessage| MessageReference {
        session_id: id.clone(),
        message_id: counted.message.id.clone(),
        sequence: counted.sequence,
    };
    let references = messages.ok_or_else(|| session_not_found(&id))?.iter().map(reference).collect();
    Ok(RawJson::from_value(&JsonValue::from_serializable(&RecallToolResult {
        query: String::new(),
        references,
    })))
}

pub fn resolve_references(
    reader: &BranchReader,
    messages: &mut [SharedMessage],
    notes: &[Note],
) -> Result<()> {
    let options = &reader.runtime.options;
    let mut reads = Vec::new();
    let has_references = |part: &Part| match part {
        Part::ToolResult(result) if !result.is_error => match result.name.as_str() {
            SEARCH | READ => options.recall_tools,
            name => name == MEMORY && options.memory.is_some(),
        },
        _ => false,
    };
    for counted in messages.iter_mut().filter(|counted| counted.message.parts.iter().any(has_references)) {
        let mut message = counted.message.clone();
        for part in message.parts.iter_mut().filter(|part| has_references(part)) {
            let Part::ToolResult(result) = part else { continue };
            let stored = result.output.to_input_value();
            if let Some(content) = notes::resolve_reference(&stored.value, notes) {
                result.output = content;
            } else if let Ok(references) = stored.deserialize() {
                reads.push(load_referenced_messages(reader, references).map(|output| result.output = output));
            }
        }
        *counted = reader.runtime.count_message(counted.sequence, message);
    }
    read_all(reads)?;
    Ok(())
}

fn load_referenced_messages(
    reader: &BranchReader,
    RecallToolResult { query, mut references }: RecallToolResult,
) -> Result<RawJson> {
    let max_chars = if query.is_empty() { MAX_READ_CHARS } else { EXCERPT_CHARS };
    let query = parse_query(reader.runtime, &query, QueryMode::Recall);
    let mut recalled = Vec::new();
    references.truncate(MAX_READ_RESULTS as usize);
    let found: Vec<_> = references
        .iter()
        .map(|reference| {
            read_visible_chat(reader, &reference.session_id, &|chat| find_referenced_message(chat, reference))
        })
        .collect();
    for (reference, found) in references.iter().zip(found) {
        recalled.extend(found?.unwrap_or_default().iter().map(|counted| RecalledMessage {
            session_id: reference.session_id.clone(),
            sequence: counted.sequence,
            date: format_date(counted.message.created_at),
            role: counted.message.role,
            text: create_snippet(reader.runtime, &query, &counted.message, max_chars).text,
        }));
    }
    Ok(RawJson::from_value(&JsonValue::from_serializable(&recalled)))
}

fn find_referenced_message(
    reader: &BranchReader,
    MessageReference { message_id, sequence, .. }: &MessageReference,
) -> Result<Vec<SharedMessage>> {
    let mut found =
        reader.read_chat_messages(*sequence..sequence.saturating_add(1).min(reader.chat.branch.end))?;
    found.retain(|counted| counted.message.id == *message_id);
    if found.is_empty() {
        found.extend(reader.find_by_id(message_id)?.filter(|counted| counted.message.is_chat_message()));
    }
    Ok(found)
}
