//! Connects `context::compaction` to a session: its callbacks, its messages and its queue.

use std::{cell::Cell, ops::Range};

use super::preemption::PreemptionTimeout;
use crate::{
    context::{
        compaction::{
            chunked_summary::{self, SummaryTask},
            config::SummarizerConfig,
            input_range::SummaryInputRange,
            result::SummaryResult,
            traits::{CompactorInput, MessageSource, Summarizer, SummaryScheduler},
        },
        errors::failure::CallFailure,
        prompt::chat_prefix::ChatPrefix,
        tokens::token_count::SharedMessage,
    },
    model::{Event, HlcTimestamp, MessageView, Result, Uid},
    ports::{Callback, CancellationToken, LocalBoxFuture, TimeSlicer},
    session::{
        branch::reader::BranchReader,
        request::{
            auxiliary::{SessionClient, get_summarizer_kind, get_summary_client},
            callback::call_once,
        },
        state::session::Session,
    },
};

/// The input of a summary, and the stored summary that it extends.
pub struct SummarySource {
    pub range: SummaryInputRange,
    pub base_uid: Option<Uid>,
}

impl SummarySource {
    /// Returns the unsummarized messages before `end`. With `includes_skipped`, the range starts at the first message
    /// that any summary skipped.
    pub fn read(reader: &BranchReader, end: u32, includes_skipped: bool) -> Result<Self> {
        let branch = &reader.chat.branch;
        let Some(newest) = branch.summary() else {
            return Ok(Self { range: SummaryInputRange::new(None, 0..end, 0), base_uid: None });
        };
        let start = if includes_skipped {
            branch.summaries.iter().rfind(|summary| summary.skipped_end == 0)
        } else {
            Some(newest)
        };
        let newest = reader.read_message(newest.sequence)?;
        // A summary that the user edited is always the base, even if its messages are read again.
        let base = if newest.message.merge_metadata.edited_at != HlcTimestamp::default() {
            Some(newest)
        } else {
            start.map(|start| reader.read_message(start.sequence)).transpose()?
        };
        let range = SummaryInputRange::new(
            base.as_ref().map(|base| base.message.text("")),
            start.map_or(0, |start| start.covered_end)..end,
            start.map_or(0, |start| start.skipped_end),
        );
        Ok(Self { range, base_uid: base.map(|base| base.message.merge_metadata.uid) })
    }
}

/// Writes one summary of a session's active branch.
pub struct SessionSummarizer<'a> {
    session: &'a Session,
    stop: &'a CancellationToken,
    preemption: &'a PreemptionTimeout<'a>,
    config: SummarizerConfig,
    time_slicer: Cell<Option<TimeSlicer<'a>>>,
    /// The size of the uncompacted messages that have been read.
    read_live_tokens: Cell<u32>,
}

impl<'a> SessionSummarizer<'a> {
    pub fn new(session: &'a Session, preemption: &'a PreemptionTimeout, stop: &'a CancellationToken) -> Self {
        let chat = session.chat();
        let kind = get_summarizer_kind(session);
        Self {
            session,
            stop,
            preemption,
            config: SummarizerConfig::new(
                &session.meter(&chat),
                kind,
                get_summary_client(session),
                session.id(),
            ),
            time_slicer: Cell::new(Some(session.runtime().time_slicer())),
            read_live_tokens: Cell::new(0),
        }
    }

    /// Applies the input limit of an automatic compaction.
    pub async fn limit_to_newest(&self, input: &mut SummaryInputRange) -> Result<()> {
        let chat = self.session.chat();
        let known_tokens = (input.range.start >= chat.branch.first_kept).then_some(chat.state().live_tokens);
        input.limit_to_newest(&self.config, known_tokens, self, self).await
    }

    /// Summarizes `input`, and updates the session with what that showed about the summarizer.
    pub async fn summarize(
        &self,
        input: &SummaryInputRange,
        prefix: Option<&ChatPrefix>,
        focus: Option<&str>,
    ) -> Result<SummaryResult> {
        let session = self.session;
        self.read_live_tokens.set(0);
        let result = chunked_summary::summarize_range(SummaryTask {
            config: &self.config,
            input,
            focus,
            prefix,
            state: session.summarizer_state(),
            summarizer: &SessionClient::new(session, self.stop),
            source: self,
            scheduler: self,
            count: &|text| session.count_tokens(text),
        })
        .await?;
        session.set_summarizer_state(result.state);
        session.update_model(|model| result.update_model(model));
        Ok(result)
    }

    /// Returns the size of the uncompacted messages that `result` covers, if `summarize` has read all of them.
    pub fn compacted_tokens(&self, input: &SummaryInputRange, result: &SummaryResult) -> Option<u32> {
        let has_read_all = input.range.start <= self.session.chat().branch.first_kept
            && result.failure.is_none()
            && !result.is_extractive;
        has_read_all.then(|| self.read_live_tokens.get())
    }
}

impl MessageSource for SessionSummarizer<'_> {
    fn read_messages(&self, range: Range<u32>) -> LocalBoxFuture<'_, Result<Vec<SharedMessage>>> {
        Box::pin(async move {
            let messages =
                self.session.read_branch(|reader| reader.read_chat_messages(range.clone())).await?;
            let chat = self.session.chat();
            for message in messages.iter().filter(|message| message.sequence >= chat.branch.first_kept) {
                let tokens = message.tokens(chat.state().shortened_before);
                self.read_live_tokens.update(|total| total.saturating_add(tokens));
            }
            Ok(messages)
        })
    }

    fn read_last_before(&self, sequence: u32) -> LocalBoxFuture<'_, Result<Option<SharedMessage>>> {
        Box::pin(self.session.read_branch(move |reader| reader.last_message_before(sequence)))
    }

    fn count_messages(&self, range: Range<u32>) -> u32 {
        let branch = &self.session.chat().branch;
        branch.message_count_before(range.end) - branch.message_count_before(range.start)
    }
}

impl SummaryScheduler for SessionSummarizer<'_> {
    fn is_cancelled(&self) -> bool {
        self.stop.is_cancelled()
    }

    fn must_yield(&self, has_begun: bool) -> bool {
        self.preemption.must_yield(has_begun)
    }

    fn record_timeout(&self) {
        self.preemption.expire();
    }

    fn report_progress(&self, done: u32, total: u32) {
        self.session.emit(&Event::CompactionProgress { step: "summary", done, total });
    }

    fn yield_if_needed(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(mut time_slicer) = self.time_slicer.take() {
                time_slicer.yield_if_needed().await;
                self.time_slicer.set(Some(time_slicer));
            }
        })
    }
}

impl Summarizer for SessionClient<'_> {
    fn call_compactor<'a>(
        &'a self,
        input: CompactorInput<'a>,
    ) -> LocalBoxFuture<'a, Result<Option<String>, CallFailure>> {
        Box::pin(async move {
            let chat = self.session.chat();
            let to_view = |counted: &SharedMessage| {
                let position = chat.branch.branch_position(counted.sequence);
                MessageView::uncompacted(counted.sequence, position, &counted.message)
            };
            let callback = Callback::Compactor {
                previous: input.previous,
                messages: input.messages.iter().map(to_view).collect(),
                focus: input.focus,
                instructions: input.instructions,
                max_words: input.max_words,
            };
            let timeout_ms = self.session.runtime().options.timeout_ms;
            Ok(call_once(self.session, &callback, timeout_ms, self.stop).await?.as_string())
        })
    }
}
