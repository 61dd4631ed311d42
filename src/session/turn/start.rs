//! A turn's first commit, which stores the user's message and marks the turn as running.

use std::rc::Rc;

use super::{context::TurnContext, run::PreparedTurn};
use crate::{
    context::tools::toolset::Toolset,
    history::Chat,
    model::{
        Activity, ErrorCode, Message, Part, ReasoningState, Result, Role, Status, TurnConfig, TurnRequest,
        UserInput, conflict_error, invalid_argument,
    },
    session::{
        branch::{reader::BranchReader, suspended_turn::decline_pending_calls, write::HistoryWrite},
        edit::{append::duplicate_id_error, operations::tombstone_message},
        runtime::Runtime,
    },
    store::pending_messages::PendingMessage,
};

#[derive(Clone, Copy, PartialEq)]
pub enum TurnKind {
    Send,
    Edit,
    Regenerate,
}

pub struct PendingTurn {
    pub kind: TurnKind,
    pub config: TurnConfig,
    /// `None` when a stored message is answered again.
    pub input: Option<Message>,
    /// The id of the message to edit or to answer again.
    target: Option<String>,
    reply_id: Option<String>,
    /// The ids that the app passed, which may be duplicates.
    requested_ids: Vec<String>,
}

struct TurnStart {
    write: HistoryWrite,
    /// The storage index of the message to answer.
    input_index: u32,
    empty_reply: Message,
}

impl PendingTurn {
    pub fn new(runtime: &Runtime, kind: TurnKind, mut request: TurnRequest) -> Result<Self> {
        let config = request.take_config();
        if !runtime.options.has_changing_tools && !config.client_runs_tools {
            runtime.tools.check_names(config.options.tools.as_deref().unwrap_or_default())?;
        }
        if kind == TurnKind::Edit && request.message_id.is_none() {
            return Err(invalid_argument("`messageId` must be a string, got undefined."));
        }
        let id = request.id.map(|id| id.0).filter(|_| kind != TurnKind::Regenerate);
        let reply_id = request.reply_id.map(|id| id.0);
        let requested_ids = id.iter().chain(&reply_id).cloned().collect();
        let mut turn =
            Self { kind, config, input: None, target: request.message_id, reply_id, requested_ids };
        if kind != TurnKind::Regenerate {
            let Some(UserInput(parts)) = request.input else {
                return Err(invalid_argument(
                    "`input` must be a string or an array of parts, got undefined.",
                ));
            };
            if !parts.iter().any(Part::is_content) {
                return Err(invalid_argument("`input` must contain a file or text that is not blank."));
            }
            let message =
                Message { metadata: request.metadata, ..runtime.new_message(id, Role::User, parts) };
            message.check_size()?;
            turn.input = Some(message);
        }
        Ok(turn)
    }

    /// Commits the start of the turn. `queued` is its message, if that is stored in the message queue.
    pub(super) async fn commit_start(
        &self,
        context: TurnContext<'_>,
        queued: Option<&PendingMessage>,
    ) -> Result<PreparedTurn> {
        let config = self.config.clone();
        let tools =
            match context.resolve_tools(&config, config.options.tools.as_deref().unwrap_or_default()).await {
                Err(error) if error.code == ErrorCode::InvalidArgument => return Err(error),
                tools => tools,
            };
        let offered = tools.as_ref().unwrap_or(&context.runtime().tools);
        let TurnStart { write, input_index, empty_reply: reply } =
            context.read_branch(|reader| self.build_start(reader, context, offered)).await?;
        // After a crash, the recovered empty reply keeps the other alternatives reachable.
        let checkpoint = |chat: &Chat| {
            (chat.reply_branch().count > 1).then(|| PendingMessage::checkpoint(0, 0, reply.clone()))
        };
        context.commit_start(write, &checkpoint, queued).await?;
        context.set_activity(Activity::Thinking);
        let input = context.read_branch(|reader| reader.read_by_storage_index(input_index)).await?;
        Ok(PreparedTurn { input, reply, config, tools, step_count: 0, reasoning: ReasoningState::default() })
    }

    fn build_start(
        &self,
        reader: &BranchReader,
        context: TurnContext,
        tools: &Rc<Toolset>,
    ) -> Result<TurnStart> {
        let mut write = context.begin_start_write(&self.config, tools);
        let has_declined = decline_pending_calls(reader, &mut write)?;
        let branch_end = match self.kind {
            TurnKind::Send => reader.chat.branch.end,
            TurnKind::Edit => self.branch_from_user_message(reader, &mut write)?,
            TurnKind::Regenerate => self.branch_from_reply(reader, &mut write)?,
        };
        for (index, id) in self.requested_ids.iter().enumerate() {
            // An alternative may have the id of a message that it replaces on the active branch.
            if self.requested_ids[..index].contains(id)
                || reader.find_by_id(id)?.is_some_and(|existing| existing.sequence < branch_end)
            {
                return Err(duplicate_id_error(id));
            }
        }
        let input_index = match &self.input {
            Some(message) => write.push_message(message.clone())?,
            None => reader.chat.branch.storage_index(branch_end - 1).ok_or_else(conflict_error)?,
        };
        if self.kind == TurnKind::Edit || self.kind == TurnKind::Send && has_declined {
            write.announced_index = Some(input_index);
        }
        let reply = reader.runtime.new_message(self.reply_id.clone(), Role::Assistant, Vec::new());
        Ok(TurnStart { write, input_index, empty_reply: Message { status: Status::Streaming, ..reply } })
    }

    /// Starts an alternative to the edited message. Returns the sequence number of that message.
    fn branch_from_user_message(&self, reader: &BranchReader, write: &mut HistoryWrite) -> Result<u32> {
        let target = reader.require_by_id(self.target.as_deref().unwrap_or_default())?;
        if target.message.role != Role::User {
            return Err(invalid_argument(
                "Only a user message can be edited. Use regenerate or editSummary.",
            ));
        }
        let root = reader.chat.tree.root.and_then(|root| reader.chat.branch.sequence(root));
        let root = root.map(|root| reader.read_message(root));
        write.branch_after(
            reader.last_message_before(target.sequence)?.map(Ok).or(root).transpose()?.as_ref(),
        );
        Ok(target.sequence)
    }

    /// Starts an alternative reply. Returns the sequence number after the message that is answered again.
    fn branch_from_reply(&self, reader: &BranchReader, write: &mut HistoryWrite) -> Result<u32> {
        let end = match &self.target {
            Some(target) => Some(reader.require_by_id(target)?)
                .filter(|target| target.message.is_chat_message())
                .map_or(0, |target| target.sequence + 1),
            None => reader.chat.branch.end,
        };
        let input = reader
            .find_nearest(0..end, true, |message| message.is_chat_message() && message.role == Role::User)?;
        let input = input.ok_or_else(|| {
            invalid_argument("There is no user message to answer again at or before `messageId`.")
        })?;
        if let Some(old) = reader.first_message_after(input.sequence)? {
            write.leave_branch();
            // A reply that failed with no content leaves no branch.
            if old.message.role == Role::Assistant
                && old.message.parts.is_empty()
                && reader.first_message_after(old.sequence)?.is_none()
            {
                tombstone_message(reader, write, &old)?;
            }
            write.turn_mut().set_answered_index(reader.storage_index_of(&input)?);
        }
        Ok(input.sequence + 1)
    }
}
