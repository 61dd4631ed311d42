//! Runs a started turn's steps, and commits its reply.

use std::rc::Rc;

use super::{context::TurnContext, reply::StreamingReply, steps::TurnRunner};
use crate::{
    context::{tokens::token_count::SharedMessage, tools::toolset::Toolset},
    history::Chat,
    model::{
        Error, ErrorCode, Event, Message, MessageView, ReasoningState, Result, Status, SuspendedTurn,
        TurnConfig, TurnOutcome, TurnResult,
    },
    platform::JsonValue,
    ports::{LocalBoxFuture, Transaction},
    session::{
        branch::suspended_turn::put_reply, compaction::schedule::compact_if_due, hooks::SharedHooks,
        jobs::queue::Job,
    },
};

pub const NOT_STARTED: TurnResult =
    TurnResult { outcome: TurnOutcome::Interrupted, reply: None, clipped_message_ids: Vec::new() };

pub struct PreparedTurn {
    /// The message to answer.
    pub input: SharedMessage,
    /// Empty, unless the turn is resumed.
    pub reply: Message,
    pub config: TurnConfig,
    /// An error fails the turn, but `input` stays in the history.
    pub tools: Result<Rc<Toolset>>,
    pub step_count: u32,
    pub reasoning: ReasoningState,
}

/// Runs the turn that `job` has started, releases the queue, and starts the background work that follows a turn.
pub fn run_turn(
    job: Job,
    hooks: SharedHooks,
    turn: PreparedTurn,
) -> LocalBoxFuture<'static, Result<TurnResult>> {
    Box::pin(async move {
        let running = job.as_running()?;
        let session = running.session().clone();
        let input = turn.input.clone();
        let mut result = run_and_commit(TurnContext::new(running, hooks), turn).await;
        drop(job);
        match &mut result {
            Ok(result) if result.outcome != TurnOutcome::Interrupted => {
                compact_if_due(&session, hooks);
                hooks.after_turn(&session, &input);
            }
            Ok(_) => {}
            Err(error) => {
                error.message_id = Some(input.message.id.clone());
                session.emit_error(error);
            }
        }
        result
    })
}

async fn run_and_commit(context: TurnContext<'_>, turn: PreparedTurn) -> Result<TurnResult> {
    let reply = StreamingReply::new(context, turn.reply);
    let mut runner = TurnRunner::new(context, reply, turn.step_count, turn.reasoning);
    let outcome = match turn.tools {
        Ok(tools) => runner.run(&turn.input, turn.config, tools).await,
        Err(error) => Err(error),
    };
    let outcome = match outcome {
        Err(error) if error.code == ErrorCode::Aborted => Ok(TurnOutcome::Interrupted),
        outcome => outcome,
    };
    let reply_id = runner.reply.message.id.clone();
    let clipped_message_ids = runner.clipped_ids;
    let reply = finalize_reply(context, runner.reply.message, &outcome, runner.suspended_turn.is_some());
    let view = reply.as_ref().map(|reply| context.reply_view(reply));
    let stored = store_reply(context, reply, runner.suspended_turn).await;
    context.emit(&Event::Draft { message: None });
    if context.is_stopped() && stored.as_ref().is_err_and(|error| error.code == ErrorCode::Conflict) {
        // Another tab has recovered the turn, with the reply of the last checkpoint.
        let reply = read_reply_view(context, &reply_id).await?;
        return Ok(TurnResult { outcome: TurnOutcome::Interrupted, reply, clipped_message_ids });
    }
    let attach_reply = |mut error: Error| {
        error.reply = view.as_ref().map(JsonValue::from_serializable);
        error
    };
    Ok(TurnResult { outcome: stored.and(outcome).map_err(attach_reply)?, reply: view, clipped_message_ids })
}

async fn read_reply_view(context: TurnContext<'_>, id: &str) -> Result<Option<MessageView>> {
    let Some(reply) = context.read_branch(|reader| reader.find_by_id(id)).await? else { return Ok(None) };
    let position = context.chat().branch.branch_position(reply.sequence);
    Ok(Some(MessageView::uncompacted(reply.sequence, position, &reply.message)))
}

/// Sets the final status of `reply`. Returns `None` for an empty, incomplete reply that the tree does not need.
fn finalize_reply(
    context: TurnContext,
    mut reply: Message,
    outcome: &Result<TurnOutcome>,
    is_suspended: bool,
) -> Option<Message> {
    let chat = context.chat();
    match outcome {
        Ok(TurnOutcome::Interrupted) => reply.end_early(Status::Interrupted),
        Err(_) if !is_suspended => reply.end_early(Status::Failed),
        _ => {
            reply.status = Status::Complete;
            reply.context_tokens = Some(context.meter(&chat).snapshot().current_tokens);
        }
    }
    let is_needed_in_tree = chat.reply_branch().count > 1 || chat.state().turn.resumed_index().is_some();
    (reply.status == Status::Complete || !reply.parts.is_empty() || is_needed_in_tree).then_some(reply)
}

async fn store_reply(
    context: TurnContext<'_>,
    reply: Option<Message>,
    suspended: Option<SuspendedTurn>,
) -> Result<()> {
    context.check_running()?;
    let is_complete = reply.as_ref().is_some_and(|reply| reply.status == Status::Complete);
    let mut write = context.begin_write();
    write.indexes_partial_block = true;
    let reply_edited_at =
        write.chat.state().turn.resumed_index().map(|_| write.timestamp()).unwrap_or_default();
    if let Some(reply) = reply {
        let reply_index = put_reply(context.runtime(), &mut write, reply)?;
        write.turn_mut().take_suspended();
        if let Some(suspended) = suspended {
            write.turn_mut().suspend(SuspendedTurn { reply_index, reply_edited_at, ..suspended });
        }
    }
    write.end_turn();
    let record_history_tokens = |_: &Transaction, chat: &mut Chat| {
        let history_tokens = is_complete.then(|| context.meter(chat).history_tokens());
        chat.header.state.calibration.record_stored_reply(history_tokens);
        Ok(())
    };
    context.commit_end(write, &record_history_tokens).await
}
