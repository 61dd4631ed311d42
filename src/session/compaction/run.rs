//! Runs a compaction: plan, memory flush, summary, quote selection, and one commit.

use super::{
    commit::CompactionCommit,
    context::CompactionContext,
    preemption::PreemptionTimeout,
    select_quotes::select_quotes,
    summarizer::{SessionSummarizer, SummarySource},
};
use crate::{
    context::compaction::{plan::CompactionPlan, result::SummaryResult},
    history::Chat,
    model::{
        Compaction, CompactionTrigger, ErrorCode, Event, QuoteSelection, Result, SummarizerKind,
        aborted_error, invalid_argument,
    },
    ports::{CancellationToken, LocalBoxFuture},
    session::{
        branch::reader::BranchReader,
        request::{
            auxiliary::{get_summarizer_kind, uses_chat_model},
            builder::RequestBuilder,
            chat_prefix::read_chat_prefix,
        },
        state::session::Session,
    },
};

pub struct CompactionRequest<'a> {
    pub trigger: CompactionTrigger,
    /// Summarizes trimmed messages even if the plan compacts no other message.
    pub backfills: bool,
    pub focus: Option<&'a str>,
    /// The last message to compact. It overrides the plan.
    pub through_message_id: Option<&'a str>,
}

impl CompactionRequest<'_> {
    pub const AUTOMATIC: Self = Self {
        trigger: CompactionTrigger::Threshold,
        backfills: false,
        focus: None,
        through_message_id: None,
    };

    fn is_manual(&self) -> bool {
        self.trigger == CompactionTrigger::Manual
    }

    fn plan(&self, reader: &BranchReader, builder: &RequestBuilder) -> Result<CompactionPlan> {
        match self.through_message_id {
            Some(id) => plan_through_message(reader, id),
            None => builder.plan_compaction(reader, self.trigger),
        }
    }

    /// Returns true if messages that have already left the prompt must be summarized.
    fn has_backlog(&self, chat: &Chat) -> bool {
        self.backfills && chat.branch.has_unsummarized() || self.is_manual() && chat.branch.has_gap()
    }
}

/// Plans to compact through the message `id`, or up to it if it waits for the user's answer.
fn plan_through_message(reader: &BranchReader, id: &str) -> Result<CompactionPlan> {
    let state = reader.chat.state();
    let through = reader.require_by_id(id)?;
    if !through.message.is_chat_message() {
        return Err(invalid_argument(&format!(
            "`throughMessageId` must be the id of a user or assistant message, got \"{id}\"."
        )));
    }
    let awaits_user = state.questions.first().is_some_and(|question| question.message_id == id)
        || state
            .turn
            .active_suspended()
            .is_some_and(|turn| turn.reply_uid == through.message.merge_metadata.uid);
    let range = reader.chat.branch.first_kept..through.sequence + u32::from(!awaits_user);
    let last = reader.find_nearest(range, true, |message| message.is_chat_message() && !message.pinned)?;
    Ok(CompactionPlan {
        first_kept: last.map(|last| last.sequence + 1),
        shortened_before: state.shortened_before,
    })
}

/// Returns `None` if there was nothing to compact.
pub fn run_compaction<'a>(
    context: CompactionContext<'a>,
    request: CompactionRequest<'a>,
) -> LocalBoxFuture<'a, Result<Option<Compaction>>> {
    Box::pin(async move {
        let session = context.session();
        let builder = context.builder();
        let stop = context.stop_token();
        let plan = session.read_branch(|reader| request.plan(reader, builder)).await?;
        let before = session.chat();
        if stop.is_cancelled() {
            return Err(aborted_error());
        }
        if plan.first_kept.is_none() && !request.has_backlog(&before) {
            commit_shortened_results(context, plan.shortened_before).await?;
            return Ok(None);
        }
        check_summarizer(session)?;
        let mut first_kept = plan.first_kept.unwrap_or(before.branch.first_kept);
        let tokens_before = count_tokens_before(builder);
        context.mark_compacting();
        let summary = flush_and_summarize(builder, &request, first_kept, stop).await?;
        let result = &summary.result;
        let keeps_partial_summary = !request.is_manual() && result.text.is_some();
        if result.is_aborted() {
            if !keeps_partial_summary {
                return Err(aborted_error());
            }
            // An aborted compaction trims no message.
            first_kept = result.summarized_end.max(before.branch.first_kept);
        }
        let stop = if keeps_partial_summary { &CancellationToken::default() } else { stop };
        let commit = CompactionCommit {
            before: &before,
            input: &summary.input,
            result,
            compacted_tokens: summary.compacted_tokens,
            quote_selection: choose_quotes(session, result, first_kept, request.focus, stop).await?,
            first_kept,
            shortened_before: plan.shortened_before,
            has_flushed: summary.has_flushed,
            may_fail_again: result.may_fail_again(uses_chat_model(session)),
            was_resumed: builder.input.is_none() && !request.is_manual() && before.has_deferred_backfill(),
        };
        let is_backfill = plan.first_kept.is_none() && !request.is_manual();
        let trigger = if is_backfill { CompactionTrigger::Repair } else { request.trigger };
        let compaction = Compaction { trigger, tokens_before, ..commit.commit(context).await? };
        emit_result(session, &before, result, &compaction);
        if result.is_aborted() { Err(aborted_error()) } else { Ok(Some(compaction)) }
    })
}

async fn commit_shortened_results(context: CompactionContext<'_>, shortened_before: u32) -> Result<()> {
    if shortened_before != context.session().chat().state().shortened_before {
        let mut write = context.begin_write();
        write.shorten_results_before(shortened_before);
        write.invalidate_token_count();
        context.commit(write).await?;
    }
    Ok(())
}

struct WrittenSummary {
    input: SummarySource,
    result: SummaryResult,
    compacted_tokens: Option<u32>,
    /// False if the memory flush yielded to a turn.
    has_flushed: bool,
}

async fn flush_and_summarize(
    builder: &RequestBuilder<'_>,
    request: &CompactionRequest<'_>,
    end: u32,
    stop: &CancellationToken,
) -> Result<WrittenSummary> {
    let session = builder.session;
    let is_extractive = get_summarizer_kind(session) == SummarizerKind::Extractive;
    let preemption = PreemptionTimeout::new(session, request.is_manual());
    if session.chat().has_deferred_backfill() {
        // One turn has already waited for these messages.
        preemption.expire();
    }
    let includes_skipped = request.is_manual() && !is_extractive;
    let mut input = session.read_branch(|reader| SummarySource::read(reader, end, includes_skipped)).await?;
    let range = input.range.range.clone();
    let prefix =
        session.read_branch(|reader| read_chat_prefix(reader, session, builder.hooks, range.clone())).await?;
    let has_flushed = is_extractive || !preemption.must_yield(false);
    if has_flushed {
        let error_code = builder.hooks.before_compaction(session, range, prefix.as_ref(), stop).await;
        if error_code == Some(ErrorCode::Timeout) {
            preemption.expire();
        }
    }
    let summarizer = SessionSummarizer::new(session, &preemption, stop);
    if !request.is_manual() && !is_extractive {
        summarizer.limit_to_newest(&mut input.range).await?;
    }
    let result = summarizer.summarize(&input.range, prefix.as_ref(), request.focus).await?;
    let compacted_tokens = summarizer.compacted_tokens(&input.range, &result);
    Ok(WrittenSummary { input, result, compacted_tokens, has_flushed })
}

pub async fn choose_quotes(
    session: &Session,
    result: &SummaryResult,
    first_kept: u32,
    focus: Option<&str>,
    stop: &CancellationToken,
) -> Result<Option<QuoteSelection>> {
    let Some(budget) = result.quote_budget(&session.meter(&session.chat()), first_kept) else {
        return Ok(None);
    };
    let focus = focus.unwrap_or_default();
    select_quotes(session, first_kept, budget, focus, stop).await.map(Some)
}

pub fn check_summarizer(session: &Session) -> Result<()> {
    if get_summarizer_kind(session) == SummarizerKind::Model && !session.runtime().options.has_any_client() {
        return Err(ErrorCode::NoClient
            .error("There is no model to summarize: pass `client`, or `compactor: 'extractive'`."));
    }
    Ok(())
}

/// During a turn, the meter is held at its count before the input, so the estimate of the history counts too.
fn count_tokens_before(builder: &RequestBuilder) -> u32 {
    let chat = builder.session.chat();
    let meter = builder.session.meter(&chat);
    let history_tokens = if builder.input.is_some() { meter.history_tokens() } else { 0 };
    meter.snapshot().current_tokens.max(meter.limits().request_tokens(history_tokens))
}

fn emit_result(session: &Session, before: &Chat, result: &SummaryResult, compaction: &Compaction) {
    for error in &result.skip_errors {
        session.emit_error(error);
    }
    let after = session.chat();
    let is_unchanged = before.branch.summary() == after.branch.summary()
        && before.branch.first_kept == after.branch.first_kept;
    match &compaction.error {
        // Yielding before the first chunk is not a failure.
        Some(_) if is_unchanged && result.has_yielded && !compaction.may_fail_again => {}
        Some(error) if is_unchanged => session.emit_error(error),
        _ => session.emit(&Event::ContextCompacted { compaction }),
    }
}
