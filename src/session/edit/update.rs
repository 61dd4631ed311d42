//! Updates a stored message: its content in a job, and its metadata outside the queue.

use std::{cell::Cell, rc::Rc};

use super::operations::invalidate_summaries;
use crate::{
    context::tokens::token_count::SharedMessage,
    history::Chat,
    model::{
        ErrorCode, Event, InputValue, Message, MessageView, Part, RawJson, Result, Role, Status,
        conflict_error, invalid_argument,
    },
    platform::JsonValue,
    ports::{CancellationToken, Transaction},
    session::{
        branch::{
            pages::{create_view, read_views},
            reader::{BranchReader, IdHashCache, MessageCache},
            suspended_turn::{decline_calls_affected_by, replace_message},
            write::HistoryWrite,
        },
        jobs::queue::Job,
        state::session::Session,
    },
    store::MessageWriter,
};

/// The message as it was written, with its previous compaction status.
type WrittenView = Cell<Option<MessageView>>;

pub async fn update_message(
    session: &Rc<Session>,
    id: &str,
    change: &InputValue,
    signal: CancellationToken,
) -> Result<MessageView> {
    let fields = change.parse_object(&["metadata", "content", "status"])?;
    let field = |requested: &str| fields.iter().find(|(name, _)| name == requested).map(|(_, field)| field);
    let metadata = field("metadata").map(|metadata| RawJson::from_value(&metadata.value));
    let status = change.get("status").optional(parse_final_status)?;
    let written = &WrittenView::default();
    match (field("content"), metadata) {
        (Some(content), metadata) => {
            let mut job = Job::for_edit(session, signal);
            let mut parts = Part::parse_all(content, false)?;
            session.runtime().ingest_part_files(&mut parts).await?;
            let content_update = ContentUpdate { id, content, parts, metadata, status, written };
            job.run_edit(&|| Box::pin(content_update.commit(session))).await?;
        }
        (None, _) if status.is_some() => {
            return Err(change.type_error("an object that has `content` if it has `status`"));
        }
        (None, Some(metadata)) => match update_metadata(session, id, &metadata, written).await {
            // A streaming reply or a queued message is in the history by the time this job runs.
            Err(error) if error.code == ErrorCode::NotFound => {
                Job::for_edit(session, signal)
                    .run_edit(&|| Box::pin(update_metadata(session, id, &metadata, written)))
                    .await?
            }
            outcome => outcome?,
        },
        (None, None) => return Err(change.type_error("an object with `metadata`, `content` or both")),
    }
    let read = |reader: &BranchReader| {
        read_views(reader, &[reader.require_by_id(id)?.sequence])?.pop().ok_or_else(conflict_error)
    };
    // The commit succeeded, so a failure to read it back does not fail the operation.
    let message = session.read_branch(read).await.or_else(|error| written.take().ok_or(error))?;
    session.emit(&Event::MessageUpdated { message: message.clone() });
    Ok(message)
}

fn parse_final_status(field: &InputValue) -> Result<Status> {
    Ok([Status::Complete, Status::Interrupted][field.parse_variant_index(&["complete", "interrupted"])?])
}

fn require_chat_message(reader: &BranchReader, id: &str) -> Result<SharedMessage> {
    let target = Some(reader.require_by_id(id)?).filter(|target| target.message.is_chat_message());
    target.ok_or_else(|| {
        invalid_argument(&format!(
            "`messageId` must be the id of a user or assistant message, got the summary \"{id}\". Use editSummary."
        ))
    })
}

struct ContentUpdate<'a> {
    id: &'a str,
    content: &'a InputValue,
    parts: Vec<Part>,
    metadata: Option<RawJson>,
    /// Applies to a reply only.
    status: Option<Status>,
    written: &'a WrittenView,
}

impl ContentUpdate<'_> {
    async fn commit(&self, session: &Session) -> Result<()> {
        let (write, message) =
            session.read_branch(|reader| self.build_write(reader, session.begin_write())).await?;
        self.written.set(Some(message));
        session.commit(write).await
    }

    fn build_write(
        &self,
        reader: &BranchReader,
        mut write: HistoryWrite,
    ) -> Result<(HistoryWrite, MessageView)> {
        let target = require_chat_message(reader, self.id)?;
        let mut message = Message { parts: self.parts.clone(), ..target.message.clone() };
        if message.role == Role::User {
            Part::parse_all(self.content, true)?;
            if !message.parts.iter().any(Part::is_content) {
                return Err(self.content.type_error("text that is not blank, or a file"));
            }
        } else if let Some(status) = self.status {
            message.status = status;
        }
        if let Some(metadata) = &self.metadata {
            message.metadata = metadata.clone();
            message.merge_metadata.metadata_updated_at = write.timestamp();
        }
        message.check_size()?;
        message.questions.clear();
        message.merge_metadata.revised_at = write.timestamp();
        let storage_index = reader.storage_index_of(&target)?;
        write.tree_mut().set_revised(storage_index, message.merge_metadata.revised_at);
        write.is_activity = false;
        decline_calls_affected_by(reader, &mut write, &target)?;
        invalidate_summaries(reader, &mut write, &target)?;
        replace_message(reader.runtime, &mut write, storage_index, &mut message)?;
        Ok((write, create_view(&reader.chat.branch, target.sequence, JsonValue::from_serializable(&message))))
    }
}

/// Metadata is in no prompt, so this keeps the history's version and does not conflict with a running turn.
async fn update_metadata(
    session: &Session,
    id: &str,
    metadata: &RawJson,
    written: &WrittenView,
) -> Result<()> {
    let runtime = session.runtime();
    let update = &|transaction: &Transaction, chat: &mut Chat| {
        let timestamp = chat.next_timestamp(runtime.host.now());
        let reader = BranchReader {
            runtime,
            records: transaction,
            chat,
            cache: &MessageCache::default(),
            id_hashes: &IdHashCache::default(),
            expected: None,
            writer: None,
        };
        let target = require_chat_message(&reader, id)?;
        let storage_index = reader.storage_index_of(&target)?;
        // Decoded without file contents, so that they are not written again.
        let mut message = reader.decode(&reader.records(&[storage_index])?[0]);
        message.metadata = metadata.clone();
        message.merge_metadata.metadata_updated_at = timestamp;
        message.check_size()?;
        let updated = Message { metadata: metadata.clone(), ..target.message.clone() };
        chat.header.metadata_updated_at = timestamp;
        let mut writer = MessageWriter::new(chat.id(), chat.state().stored_count);
        let analyzer = &mut runtime.analyzer.borrow_mut();
        writer.put(storage_index, &message, &JsonValue::default(), analyzer)?;
        writer.commit(transaction, false, &mut chat.header, analyzer)?;
        Ok(create_view(&chat.branch, target.sequence, JsonValue::from_serializable(&updated)))
    };
    written.set(Some(session.update_message_metadata(update).await?));
    Ok(())
}
