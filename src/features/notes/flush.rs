//! Lets the model save notes before messages are summarized.

use std::ops::Range;

use super::{prompt::render_notes, repository::read_visible_notes, tool::run_memory_tool};
use crate::{
    context::{
        client::{parse_response::ResponseParser, response::ModelResponse},
        compaction::chunker::MessageChunker,
        prompt::chat_prefix::ChatPrefix,
        text::transcript::{format_transcript, to_transcript_lines},
        tokens::token_count::{self, SharedMessage},
        tools::builtin,
        truncate::truncate_text,
    },
    model::{ErrorCode, Event, FinishReason, MemoryLimits, Part, Purpose, Request, Result},
    ports::CancellationToken,
    session::{
        branch::reader::{BATCH_SIZE, BranchReader},
        hooks::NoteAccess,
        request::auxiliary::{create_auxiliary_request, send_auxiliary_request},
        state::session::Session,
    },
};

const INSTRUCTIONS: &str = include_str!("../prompts/flush.txt");
const INSTRUCTION_AFTER_PREFIX: &str = include_str!("../prompts/flush_after_prefix.txt");
/// Limits the text beside the tool calls, which is discarded.
const MAX_RESPONSE_WORDS: usize = 1500;
const MAX_INPUT_TOKENS: u32 = 70_000;
const MIN_INPUT_TOKENS: u32 = 64;

/// Returns the error code of a failure. The compaction continues in both cases.
pub async fn flush_to_memory(
    session: &Session,
    compacted: Range<u32>,
    prefix: Option<&ChatPrefix>,
    cancellation: &CancellationToken,
) -> Option<ErrorCode> {
    let options = &session.runtime().options;
    let range = compacted.start.max(session.chat().state().flushed_before)..compacted.end;
    if let Some(limits) = &options.memory
        && options.has_client
        && session.chat().settings().compaction.flush_to_memory
        && !range.is_empty()
    {
        session.emit(&Event::CompactionProgress { step: "memoryFlush", done: 0, total: 1 });
        let failure = request_flush(session, range, prefix, limits, cancellation).await.err();
        session.emit(&Event::CompactionProgress { step: "memoryFlush", done: 1, total: 1 });
        return failure.map(|error| error.code);
    }
    None
}

async fn request_flush(
    session: &Session,
    range: Range<u32>,
    prefix: Option<&ChatPrefix>,
    memory: &MemoryLimits,
    cancellation: &CancellationToken,
) -> Result<()> {
    let count = &|text: &str| session.count_tokens(text);
    let limits = session.limits();
    let newest = range.start.max(range.end.saturating_sub(16 * BATCH_SIZE))..range.end;
    let read = |reader: &BranchReader| {
        Ok((read_visible_notes(reader.records, session.id())?, reader.read_chat_messages(newest.clone())?))
    };
    let (stored, messages) = session.read_branch(read).await?;
    let (notes, seen) = render_notes(&stored, limits.window_fraction(10, memory.max_prompt_tokens), count);
    let mut access = NoteAccess { seen, is_flush: true, ..NoteAccess::default() };
    let output_tokens = limits.window.unwrap_or(0) / 10;
    let parser = ResponseParser::new(MAX_RESPONSE_WORDS, &[], None, true);
    let response = match send_with_prefix(session, prefix, parser, output_tokens, cancellation).await? {
        Some(response) => response,
        None => {
            let Some(request) = build_transcript_request(session, &notes, &messages, output_tokens) else {
                return Ok(());
            };
            send_auxiliary_request(session, request, parser, cancellation)
                .await
                .map_err(|failure| failure.error)?
        }
    };
    for part in response.parts {
        if let Part::ToolCall(call) = part
            && call.name == builtin::MEMORY
            && call.input_error.is_none()
        {
            run_memory_tool(session, &call.input.to_input_value(), &mut access).await.ok();
        }
    }
    Ok(())
}

/// Returns `None` if a transcript request is needed: `prefix` is unusable or rejected, or the response is cut off.
async fn send_with_prefix(
    session: &Session,
    prefix: Option<&ChatPrefix>,
    parser: ResponseParser,
    output_tokens: u32,
    cancellation: &CancellationToken,
) -> Result<Option<ModelResponse>> {
    let instruction = INSTRUCTION_AFTER_PREFIX.trim();
    let count = &|text: &str| session.count_tokens(text);
    let request = prefix.filter(|prefix| prefix.offers_tool(builtin::MEMORY)).and_then(|prefix| {
        prefix.build_request(Purpose::MemoryFlush, session.id(), instruction, output_tokens, count)
    });
    let Some(request) = request else { return Ok(None) };
    match send_auxiliary_request(session, request, parser, cancellation).await {
        Err(failure) if failure.kind.affects_any_request() => Err(failure.error),
        outcome => Ok(outcome.ok().filter(|response| response.finish != Some(FinishReason::Length))),
    }
}

/// Returns `None` if the window is too small for the request.
fn build_transcript_request(
    session: &Session,
    notes: &str,
    messages: &[SharedMessage],
    output_tokens: u32,
) -> Option<Request> {
    let count = &|text: &str| session.count_tokens(text);
    let limits = session.limits();
    let tools = vec![builtin::memory_tool_spec()];
    let fixed_tokens = token_count::count_tool_tokens(&tools, count) + count(INSTRUCTIONS) + count(notes);
    let max_tokens = limits
        .auxiliary_input_limit(output_tokens)
        .min(limits.to_estimated_tokens(MAX_INPUT_TOKENS))
        .saturating_sub(fixed_tokens);
    if max_tokens < MIN_INPUT_TOKENS {
        return None;
    }
    let mut chunker = MessageChunker::default();
    for message in messages {
        chunker.push_message(message, None, count);
    }
    let abridged = chunker.peek_chunk(u32::MAX, u32::MAX, count).messages;
    let transcript = format_transcript(&to_transcript_lines(abridged.iter().map(|counted| &counted.message)));
    let user = format!("{notes}\n\n{}", truncate_text(&transcript, max_tokens, count));
    let request =
        create_auxiliary_request(session, Purpose::MemoryFlush, INSTRUCTIONS.trim().into(), user.trim());
    Some(Request { tools, ..request })
}
