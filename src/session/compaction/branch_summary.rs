//! Summarizes a whole branch for a fork, without changing its chat.

use super::{
    preemption::PreemptionTimeout,
    run::{check_summarizer, choose_quotes},
    summarizer::{SessionSummarizer, SummarySource},
};
use crate::{
    history::Chat,
    model::{ResolvedQuote, Result, SummarizerKind, Usage},
    ports::CancellationToken,
    session::{
        branch::{reader::BranchReader, resolve_quotes::resolve_selection},
        request::auxiliary::get_summarizer_kind,
        state::session::Session,
    },
};

#[derive(Default)]
pub struct ForkSummary {
    /// Empty if the branch is empty, or if only `quotes` represent it.
    pub summary: String,
    pub quotes: Vec<ResolvedQuote>,
    pub is_extractive: bool,
    pub usage: Usage,
}

/// Summarizes the active branch of `chat`. The caller must hold the queue of `original`.
pub async fn summarize_branch(
    original: &Session,
    chat: Chat,
    stop: &CancellationToken,
) -> Result<ForkSummary> {
    let end = chat.branch.end;
    if end == 0 {
        return Ok(ForkSummary::default());
    }
    // This session emits no events and commits nothing.
    let session = &Session::new(original.runtime(), chat, false);
    check_summarizer(session)?;
    let input = session.read_branch(|reader| SummarySource::read(reader, end, true)).await?.range;
    let preemption = PreemptionTimeout::new(session, true);
    let mut result = SessionSummarizer::new(session, &preemption, stop).summarize(&input, None, None).await?;
    if let Some(failure) = result.failure.take() {
        return Err(failure.error);
    }
    result.text = if get_summarizer_kind(session) == SummarizerKind::Extractive {
        Some(session.read_branch(read_summary_text).await?)
    } else {
        result.text.or(input.base_summary)
    };
    let selection = choose_quotes(session, &result, end, None, stop).await?.unwrap_or_default();
    Ok(ForkSummary {
        quotes: session.read_branch(|reader| resolve_selection(reader, &selection, end)).await?,
        summary: result.text.unwrap_or_default(),
        is_extractive: result.is_extractive,
        usage: session.unsaved_usage(),
    })
}

/// Returns the branch's current summary without its rendered quotes. The header may describe another branch.
fn read_summary_text(reader: &BranchReader) -> Result<String> {
    let Some(summary) = reader.chat.branch.summary() else { return Ok(String::new()) };
    let message = &reader.read_message(summary.sequence)?.message;
    let mut text = message.text("");
    text.truncate(text.floor_char_boundary(text.len() - message.rendered_bytes() as usize));
    Ok(text)
}
