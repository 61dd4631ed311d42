//! Creates a chat from the active branch of another, by merging a copy or a summary of that branch into an empty chat.

use std::rc::Rc;

use super::chat_copier::{ChatCopier, MessageCopy};
use crate::{
    context::quotes::create_quote_carriers,
    history::{Chat, VersionedSettings, merge::IncomingMessages},
    model::{
        Activity, ForkRequest, HlcTimestamp, Message, Part, QuoteSelection, Result, Role, Usage,
        aborted_error, invalid_argument, session_not_found,
    },
    ports::{CancellationToken, Transaction},
    session::{
        branch::{reader::BranchReader, resolve_quotes::render_quotes_part},
        compaction::branch_summary::{ForkSummary, summarize_branch},
        jobs::queue::Job,
        merge::{merge_history, to_merge_node},
        registry::SessionRegistry,
        runtime::Runtime,
        state::session::Session,
    },
};

/// Returns the id of the new session.
pub async fn fork_session(
    registry: &SessionRegistry,
    request: ForkRequest,
    cancellation: &CancellationToken,
) -> Result<String> {
    let runtime = &registry.runtime;
    let original =
        registry.load(&request.id.0, false).await?.ok_or_else(|| session_not_found(&request.id.0))?;
    let last_message_id = request.through_message_id.as_deref();
    let (mut messages, usage) = if request.from_summary {
        let summary = summarize_original(&original, last_message_id, cancellation).await?;
        (create_summary_messages(runtime, &summary), summary.usage)
    } else {
        let chat = original.read_branch(|reader| truncate_branch(reader, last_message_id)).await?;
        (copy_branch(runtime, &chat, cancellation).await?, Usage::default())
    };

    let id = runtime.new_id();
    let original_chat = original.chat();
    let fork = Session::new(runtime, registry.create_chat(&id, runtime.host.now()), false);
    let mut write = fork.begin_write();
    let outcome = merge_history(runtime, &mut write, &mut messages, cancellation).await?;
    let initialize_header = &|_: &Transaction, chat: &mut Chat| {
        let now = runtime.monotonic_now();
        inherit_settings(chat, &original_chat, request.title.as_deref(), now);
        inherit_model_state(chat, &original_chat);
        chat.header.updated_at = now;
        chat.header.usage = usage;
        Ok(())
    };
    let commit = if outcome.is_changed {
        fork.commit_with(write, initialize_header, &|| ())
    } else {
        fork.update_header(initialize_header)
    };
    commit.await?;
    Ok(id)
}

fn inherit_settings(fork: &mut Chat, original: &Chat, title: Option<&str>, now: f64) {
    let mut settings_record = VersionedSettings::clone(&original.settings_record);
    settings_record.instance = fork.header.instance;
    settings_record.created_at = now.floor();
    if let Some(title) = title {
        settings_record.set_title(title.into(), fork.next_timestamp(now));
    }
    fork.set_settings_record(settings_record);
}

/// Copies the model and its calibration. The messages that are compacted in `fork` count as flushed to memory.
fn inherit_model_state(fork: &mut Chat, original: &Chat) {
    let header = &mut fork.header;
    header.model_config_version = original.header.model_config_version;
    header.state.turn.inherit_from(&original.state().turn);
    header.state.calibration = original.state().calibration.clone();
    header.state.calibration.reset_usage();
    header.state.flushed_before = fork.branch.first_kept;
}

/// Returns a copy of the chat whose active branch ends at `last_message_id`, or is unchanged for `None`.
fn truncate_branch(reader: &BranchReader, last_message_id: Option<&str>) -> Result<Chat> {
    let mut chat = reader.chat.clone();
    if let Some(id) = last_message_id {
        let last = reader.require_by_id(id)?;
        if !last.message.is_chat_message() {
            return Err(invalid_argument(&format!(
                "`throughMessageId` must be the id of a user or assistant message, got \"{id}\"."
            )));
        }
        chat.header.state.turn.set_answered_index(reader.storage_index_of(&last)?);
        chat.rebuild_branch();
    }
    Ok(chat)
}

/// Returns the messages of the active branch, and the compactions that apply to it.
async fn copy_branch(
    runtime: &Rc<Runtime>,
    chat: &Chat,
    cancellation: &CancellationToken,
) -> Result<IncomingMessages> {
    let mut indexes = chat.branch.storage_indexes(0..chat.branch.end);
    indexes.extend(chat.branch.trims_past(0).iter().map(|trim| trim.storage_index));
    let mut copier = ChatCopier::new(chat, &indexes);
    let mut messages = IncomingMessages::default();
    let mut push_copies = |copies: Vec<MessageCopy>| {
        for copy in copies {
            push_message(runtime, &mut messages, copy.into_linked_message());
        }
    };
    let mut time_slicer = runtime.time_slicer();
    while copier.has_unread() && !cancellation.is_cancelled() {
        push_copies(copier.copy_next_batch(runtime).await?);
        time_slicer.yield_if_needed().await;
    }
    push_copies(copier.copy_compactions());
    if cancellation.is_cancelled() { Err(aborted_error()) } else { Ok(messages) }
}

/// Runs as a job in the queue of `original`, so that its history does not change during the summary.
async fn summarize_original(
    original: &Rc<Session>,
    last_message_id: Option<&str>,
    cancellation: &CancellationToken,
) -> Result<ForkSummary> {
    let mut job = Job::new(original, cancellation.clone());
    job.begin(true).await?;
    let chat = original.read_branch(|reader| truncate_branch(reader, last_message_id)).await?;
    original.set_activity(Some(Activity::Compacting));
    summarize_branch(original, chat, cancellation).await
}

/// Returns a chain of deleted messages that carry the quotes, and a summary that covers them. Returns no messages if
/// there is no text to show.
fn create_summary_messages(runtime: &Runtime, fork_summary: &ForkSummary) -> IncomingMessages {
    let ForkSummary { summary: text, quotes, is_extractive, .. } = fork_summary;
    let mut messages = IncomingMessages::default();
    let (mut carriers, spans) = create_quote_carriers(quotes, &|| runtime.new_uid());
    let is_rendered = *is_extractive && !quotes.is_empty();
    let mut parts = Vec::new();
    if !text.is_empty() {
        parts.push(Part::text(text.clone()));
    }
    if is_rendered {
        parts.push(render_quotes_part(quotes, parts.len()));
    }
    if parts.is_empty() {
        return messages;
    }
    if carriers.is_empty() {
        // A summary must cover at least one message.
        carriers.push(runtime.new_message(None, Role::User, Vec::new()).to_tombstone());
    }

    let added_at = HlcTimestamp::at_time(runtime.host.now());
    let mut last_carrier = None;
    for mut carrier in carriers {
        let metadata = &mut carrier.merge_metadata;
        metadata.parent = last_carrier;
        metadata.added_at = added_at;
        metadata.is_quote_carrier = true;
        last_carrier = Some(metadata.uid);
        push_message(runtime, &mut messages, carrier);
    }
    let mut summary = runtime.new_message(None, Role::Summary, parts);
    summary.quote_selection = Some(QuoteSelection { spans, is_rendered, min_depth: 0 });
    let metadata = &mut summary.merge_metadata;
    metadata.parent = last_carrier;
    metadata.last_summarized = last_carrier;
    metadata.last_compacted = last_carrier;
    metadata.added_at = added_at;
    push_message(runtime, &mut messages, summary);
    messages
}

fn push_message(runtime: &Runtime, messages: &mut IncomingMessages, message: Message) {
    let node = to_merge_node(runtime, &message);
    messages.push(message, node, None);
}
