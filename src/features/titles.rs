//! Generates a chat's title in the background after a turn.

use std::rc::Rc;

use super::session_list::set_title;
use crate::{
    context::{
        client::parse_response::ResponseParser,
        text::transcript::{format_transcript, to_transcript_lines},
        tokens::token_count::SharedMessage,
        truncate::truncate_text,
    },
    model::{FinishReason, Purpose, Result},
    session::{
        request::auxiliary::{create_auxiliary_request, send_auxiliary_request, summary_limits},
        state::session::Session,
    },
};

const INSTRUCTIONS: &str = include_str!("prompts/title.txt");
const MAX_INPUT_TOKENS: u32 = 500;
const MAX_RESPONSE_WORDS: usize = 50;
const MAX_TITLE_CHARS: usize = 80;

/// Starts a title request for the turn that answered `input`, unless the chat has a title or a request is running.
pub fn spawn_title_request(session: &Rc<Session>, input: &SharedMessage) {
    let options = &session.runtime().options;
    let needs_title = options.titles && options.has_any_client() && session.chat().header.title.is_none();
    if !needs_title || !session.title_requests().try_begin() {
        return;
    }
    let task = {
        let session = session.clone();
        let input = input.clone();
        async move {
            // A title is optional, so an error is ignored. A later turn tries again.
            request_title(&session, input).await.ok();
            session.title_requests().end();
            session.store_usage().await;
        }
    };
    session.runtime().host.spawn(Box::pin(task));
}

async fn request_title(session: &Session, input: SharedMessage) -> Result<()> {
    let runtime = session.runtime();
    let reply = session.read_branch(|reader| reader.first_message_after(input.sequence)).await?;
    let turn = Vec::from_iter([input].into_iter().chain(reply));
    let lines = to_transcript_lines(turn.iter().map(|counted| &counted.message));
    let max_tokens = summary_limits(session).window_fraction(3, MAX_INPUT_TOKENS);
    let transcript =
        truncate_text(&format_transcript(&lines), max_tokens, &|text| session.count_tokens(text));
    let request = create_auxiliary_request(session, Purpose::Title, INSTRUCTIONS.trim().into(), &transcript);
    let parser = ResponseParser::new(MAX_RESPONSE_WORDS, &lines, None, !runtime.options.has_summary_client);
    let response = send_auxiliary_request(session, request, parser, &runtime.closing)
        .await
        .map_err(|failure| failure.error)?;
    if response.finish == Some(FinishReason::ContentFilter) || response.has_unknown_finish() {
        return Ok(());
    }
    let is_truncated = response.finish == Some(FinishReason::Length);
    match parse_title(parser.extract_answer(&response.text(), is_truncated), is_truncated) {
        Some(title) => set_title(session, &title, false).await,
        None => Ok(()),
    }
}

/// Returns the first line of `answer` without a label, quotation marks or Markdown. `None` if it is not usable.
fn parse_title(answer: &str, is_truncated: bool) -> Option<String> {
    let line = answer.split('\n').next().unwrap_or_default();
    // A long line of a truncated response may be unfinished reasoning.
    if is_truncated && line.chars().count() > MAX_TITLE_CHARS {
        return None;
    }
    let line = line.strip_prefix("Title:").unwrap_or(line);
    let title: String =
        line.trim_matches(['"', '*', '#', ' ', '\r', '“', '”']).chars().take(MAX_TITLE_CHARS).collect();
    (!title.is_empty()).then_some(title)
}
