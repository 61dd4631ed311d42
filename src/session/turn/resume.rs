//! Resolves a pending tool call, and resumes a turn in its stored reply.

use std::rc::Rc;

use super::{
    context::TurnContext,
    run::{NOT_STARTED, PreparedTurn, run_turn},
};
use crate::{
    context::tokens::token_count::SharedMessage,
    history::Chat,
    model::{
        Activity, ErrorCode, Event, Message, PendingKind, Result, Role, Status, SuspendedTurn,
        ToolCallResolution, TurnConfig, TurnOutcome, TurnRequest, TurnResult, Uid, invalid_argument,
    },
    platform::JsonValue,
    ports::CancellationToken,
    session::{
        branch::{
            pages::create_view,
            reader::BranchReader,
            suspended_turn::{decline_pending_calls, replace_message},
            write::HistoryWrite,
        },
        edit::operations::invalidate_summaries,
        hooks::SharedHooks,
        jobs::queue::Job,
        request::setup::check_client,
        state::session::Session,
    },
    store::pending_messages::PendingMessage,
};

#[derive(Clone, Copy, PartialEq)]
pub enum ResumeKind {
    ResolveToolCall,
    ContinueReply,
}

/// The app's answer to one pending tool call.
struct CallAnswer {
    call_id: String,
    resolution: ToolCallResolution,
    /// The suspension that the app saw. A second click must not approve a later call with the same id.
    suspension_uid: Option<Uid>,
}

struct ResumeRequest {
    config: TurnConfig,
    answer: Option<CallAnswer>,
    should_resume: bool,
}

enum ResumeOutcome {
    Resumed(Box<PreparedTurn>),
    StillSuspended(TurnResult),
}

/// The write that takes a reply off the active branch while it is continued.
struct ReopenedReply {
    write: HistoryWrite,
    /// The storage index of the message that `reply` answers.
    input_index: u32,
    reply: Message,
}

pub async fn resume_turn(
    session: &Rc<Session>,
    hooks: SharedHooks,
    kind: ResumeKind,
    mut request: TurnRequest,
    stop: CancellationToken,
) -> Result<TurnResult> {
    let config = request.take_config();
    let should_resume = request.resume != Some(false);
    let mut job = Job::for_turn(session, stop);
    let answer = match kind {
        ResumeKind::ResolveToolCall => Some(CallAnswer::prepare(session, request).await?),
        ResumeKind::ContinueReply => None,
    };
    let request = ResumeRequest { config, answer, should_resume };
    let attempt = async |job: &mut Job| {
        job.begin(true).await?;
        request.commit(TurnContext::new(job.as_running()?, hooks)).await
    };
    match job.restart_on_conflict(attempt).await {
        Ok(ResumeOutcome::Resumed(input)) => run_turn(job, hooks, *input).await,
        Ok(ResumeOutcome::StillSuspended(result)) => Ok(result),
        Err(error) if error.code == ErrorCode::Aborted => Ok(NOT_STARTED),
        Err(error) => Err(error),
    }
}

impl CallAnswer {
    async fn prepare(session: &Session, request: TurnRequest) -> Result<Self> {
        let call_id =
            request.tool_call_id.ok_or_else(|| invalid_argument("`id` must be a string, got undefined."))?;
        let mut resolution =
            request.answer.ok_or_else(|| invalid_argument("`answer` must be an object, got undefined."))?;
        if session.chat().state().turn.pending_calls().iter().all(|call| call.id != call_id) {
            session.refresh().await?;
        }
        let suspension_uid = session.chat().state().turn.active_suspended().map(|suspended| suspended.uid);
        session.runtime().ingest_part_files(resolution.result.as_mut_slice()).await?;
        Ok(Self { call_id, resolution, suspension_uid })
    }

    /// Returns `suspended` without the answered call.
    fn remove_call(&self, suspended: Option<SuspendedTurn>) -> Result<SuspendedTurn> {
        let id = &self.call_id;
        let not_found_error =
            || ErrorCode::NotFound.error(&format!("No tool call \"{id}\" is pending in this session."));
        let kind = self.resolution.resolved_kind();
        // The app may pass a result as soon as the call is emitted, which is before the turn is suspended.
        let is_expected = |suspended: &SuspendedTurn| {
            self.suspension_uid.map_or(kind == PendingKind::Result, |uid| uid == suspended.uid)
        };
        let mut suspended = suspended.filter(is_expected).ok_or_else(not_found_error)?;
        let index = suspended.calls.iter().position(|call| call.id == *id).ok_or_else(not_found_error)?;
        let expected_fields = match suspended.calls.remove(index).needs {
            needs if needs == kind => return Ok(suspended),
            PendingKind::Approval => "`approved`",
            PendingKind::Result => "`output` or `error`",
        };
        Err(invalid_argument(&format!("`answer` must have {expected_fields} for the tool call \"{id}\".")))
    }
}

impl ResumeRequest {
    async fn commit(&self, context: TurnContext<'_>) -> Result<ResumeOutcome> {
        match self.resolve_suspended_turn(&context.chat())? {
            Some(suspended) if !(self.should_resume && suspended.calls.is_empty()) => {
                self.store_answer(context, &suspended).await.map(ResumeOutcome::StillSuspended)
            }
            suspended => Ok(ResumeOutcome::Resumed(Box::new(self.commit_resume(context, suspended).await?))),
        }
    }

    /// Returns the suspended turn of `chat` after the answer is applied.
    fn resolve_suspended_turn(&self, chat: &Chat) -> Result<Option<SuspendedTurn>> {
        let suspended = chat.state().turn.active_suspended().cloned();
        match &self.answer {
            Some(answer) => answer.remove_call(suspended).map(Some),
            None if chat.state().turn.pending_calls().is_empty() => Ok(suspended),
            None => Err(ErrorCode::Conflict.error("The reply has pending tool calls. Use resolveToolCall.")),
        }
    }

    /// Returns the last reply as it is stored, and a copy with the answer applied.
    fn read_answered_reply(&self, reader: &BranchReader) -> Result<(SharedMessage, Message)> {
        let last = reader.last_message_before(reader.chat.branch.end)?;
        let last = last.filter(|last| last.message.role == Role::Assistant);
        let last =
            last.ok_or_else(|| invalid_argument("The last message is not a reply. Use regenerate."))?;
        let mut reply = last.message.clone();
        if let Some(answer) = &self.answer {
            answer.resolution.apply(&mut reply.parts, &answer.call_id);
        }
        reply.check_size()?;
        Ok((last, reply))
    }

    /// Stores the answer, and leaves the turn suspended.
    async fn store_answer(&self, context: TurnContext<'_>, suspended: &SuspendedTurn) -> Result<TurnResult> {
        let build = |reader: &BranchReader| {
            let (last, mut reply) = self.read_answered_reply(reader)?;
            let mut write = context.begin_write();
            replace_message(reader.runtime, &mut write, suspended.reply_index, &mut reply)?;
            let reply_edited_at = reply.merge_metadata.edited_at;
            write.turn_mut().suspend(SuspendedTurn { reply_edited_at, ..suspended.clone() });
            let view = create_view(&reader.chat.branch, last.sequence, JsonValue::from_serializable(&reply));
            Ok((write, view))
        };
        let (write, reply) = context.read_branch(build).await?;
        context.commit(write).await?;
        context.emit(&Event::MessageUpdated { message: reply.clone() });
        Ok(TurnResult { outcome: TurnOutcome::AwaitingUser, reply: Some(reply), ..NOT_STARTED })
    }

    /// Ends the suspension in a commit before any tool runs, so that no tool can run twice.
    async fn commit_resume(
        &self,
        context: TurnContext<'_>,
        suspended: Option<SuspendedTurn>,
    ) -> Result<PreparedTurn> {
        let was_suspended = suspended.is_some();
        let earlier = suspended.unwrap_or_default();
        let mut config = self.config.clone();
        if earlier.client_runs_tools && !config.client_runs_tools {
            return Err(ErrorCode::NoClient.error(
                "This reply's tools run outside the session. Resume it through useChat, or pass a `client` that `runsTools`.",
            ));
        }
        check_client(context.runtime(), &config)?;
        config.options = config.options.or(&earlier.options);
        let tools =
            context.resolve_tools(&config, self.config.options.tools.as_deref().unwrap_or_default()).await?;
        let build = |reader: &BranchReader| {
            self.reopen_reply(reader, context.begin_start_write(&config, &tools), was_suspended)
        };
        let ReopenedReply { write, input_index, reply } = context.read_branch(build).await?;
        context.commit_start(write, &|_| Some(PendingMessage::checkpoint(0, 0, reply.clone())), None).await?;
        context.emit(&Event::Draft { message: Some(context.reply_view(&reply)) });
        context.set_activity(Activity::Thinking);
        Ok(PreparedTurn {
            input: context.read_branch(|reader| reader.read_by_storage_index(input_index)).await?,
            reply,
            config,
            tools: Ok(tools),
            step_count: earlier.step_count,
            reasoning: earlier.reasoning,
        })
    }

    fn reopen_reply(
        &self,
        reader: &BranchReader,
        mut write: HistoryWrite,
        was_suspended: bool,
    ) -> Result<ReopenedReply> {
        let (last, mut reply) = self.read_answered_reply(reader)?;
        let input =
            reader.last_message_before(last.sequence)?.filter(|input| input.message.role == Role::User);
        let input =
            input.ok_or_else(|| invalid_argument("The last reply does not follow a user message."))?;
        let input_index = reader.storage_index_of(&input)?;
        let reply_index = reader.storage_index_of(&last)?;
        if was_suspended {
            write.turn_mut().take_suspended();
        } else {
            decline_pending_calls(reader, &mut write)?;
            // Open calls without a suspension come from another copy of the chat, where they may have run.
            reply.close_open_calls();
            reply.questions.clear();
        }
        invalidate_summaries(reader, &mut write, &last)?;
        replace_message(reader.runtime, &mut write, reply_index, &mut reply)?;
        write.turn_mut().set_answered_index(input_index);
        write.turn_mut().set_resumed_index(reply_index);
        let reply = Message { status: Status::Streaming, context_tokens: None, ..reply };
        Ok(ReopenedReply { write, input_index, reply })
    }
}
