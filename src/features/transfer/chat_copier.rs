//! Reads a chat's messages as self-contained copies, for an export or a fork.

use std::rc::Rc;

use crate::{
    history::{Chat, CompactionKind},
    model::{HlcTimestamp, Message, Result, Role, Uid, session_not_found},
    ports::{LocalBoxFuture, Transaction},
    session::{branch::reader::BATCH_SIZE, runtime::Runtime, transaction},
    store::{chats, files, message_reader::MessageReader},
};

/// A message with the contents of its files, and without the merge metadata that is specific to this database.
pub struct MessageCopy {
    /// Its `merge_metadata` has no `parent`, `last_summarized` or `last_compacted`: `links` replaces them.
    pub message: Message,
    pub links: CopyLinks,
    /// True if it has alternatives and is on the active branch.
    pub is_selected: bool,
}

/// The references of a copy. Each is to an earlier copy, so none is to a corrupt or a purged message.
#[derive(Clone, Copy)]
pub enum CopyLinks {
    Message {
        parent: Option<CopyReference>,
    },
    Compaction {
        after: Option<CopyReference>,
        last_summarized: Option<CopyReference>,
        last_compacted: CopyReference,
    },
    UndoneCompaction,
}

/// Identifies a user or assistant message that has been copied.
#[derive(Clone, Copy)]
pub struct CopyReference {
    pub uid: Uid,
    /// Counts the copied messages from 0. Compactions have no number.
    pub number: u32,
    /// The number of undeleted messages on its branch, up to and including it.
    undeleted_count: u32,
}

pub struct ChatCopier<'a> {
    chat: &'a Chat,
    /// The storage indexes that are not read yet.
    unread: &'a [u32],
    /// By storage index. A corrupt or purged message maps to its nearest copied ancestor.
    references: Vec<Option<CopyReference>>,
    message_count: u32,
    /// The compactions with their storage indexes. They are copied last, since they refer to messages.
    compactions: Vec<(u32, Rc<Message>)>,
    /// A description of each corrupt record that was read.
    pub losses: Vec<&'static str>,
}

impl<'a> ChatCopier<'a> {
    /// `indexes` are the storage indexes to copy, with each message after its parent.
    pub fn new(chat: &'a Chat, indexes: &'a [u32]) -> Self {
        Self {
            chat,
            unread: indexes,
            references: vec![None; chat.tree.stored_count as usize],
            message_count: 0,
            compactions: Vec::new(),
            losses: Vec::new(),
        }
    }

    pub fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Reads the next batch in one transaction, and returns its user and assistant messages.
    pub fn copy_next_batch<'s>(
        &'s mut self,
        runtime: &'s Rc<Runtime>,
    ) -> LocalBoxFuture<'s, Result<Vec<MessageCopy>>> {
        Box::pin(async move {
            let (messages, losses) =
                transaction::read(runtime, |transaction| load_batch(transaction, self.chat, self.unread))
                    .await?;
            self.losses.extend(losses);
            let (indexes, unread) = self.unread.split_at(messages.len());
            self.unread = unread;
            let batch = indexes.iter().zip(messages);
            Ok(batch.filter_map(|(index, message)| self.copy_stored_message(*index, message)).collect())
        })
    }

    /// Copies messages that are not in the tree yet, as a continuation of the active branch.
    pub fn copy_pending_messages(&mut self, messages: Vec<Message>) -> Vec<MessageCopy> {
        let header = &self.chat.header;
        let last_index = header.state.turn.resumed_index().or(self.chat.branch.tip);
        let mut parent = last_index.and_then(|index| self.find_reference(index));
        let mut copies = Vec::new();
        for mut message in messages {
            // The message gets a later timestamp when it is stored, so the stored copy wins a merge.
            message.merge_metadata.added_at = header.clock;
            let links = CopyLinks::Message { parent };
            parent = Some(self.create_reference(&message, parent));
            copies.push(MessageCopy::new(message, links));
        }
        copies
    }

    /// Returns the compactions among the batches read, sorted by uid so that every device gives the same order.
    pub fn copy_compactions(&mut self) -> Vec<MessageCopy> {
        let mut compactions = std::mem::take(&mut self.compactions);
        compactions.sort_by_cached_key(|(_, message)| message.merge_metadata.uid.bits());
        compactions
            .into_iter()
            .filter_map(|(index, message)| self.copy_compaction(index, Rc::unwrap_or_clone(message)))
            .collect()
    }

    fn find_reference(&self, index: u32) -> Option<CopyReference> {
        *self.references.get(index as usize)?
    }

    fn create_reference(&mut self, message: &Message, parent: Option<CopyReference>) -> CopyReference {
        let number = self.message_count;
        self.message_count += 1;
        CopyReference {
            uid: message.merge_metadata.uid,
            number,
            undeleted_count: parent.map_or(0, |parent| parent.undeleted_count) + u32::from(!message.deleted),
        }
    }

    /// Returns `None` for a corrupt or purged message, and for a compaction, which it keeps for `copy_compactions`.
    fn copy_stored_message(&mut self, index: u32, message: Option<Message>) -> Option<MessageCopy> {
        let Chat { tree, branch, .. } = self.chat;
        let message = message.filter(|message| !message.merge_metadata.is_purged());
        let Some(run) = tree.find_run(index) else {
            let compaction = message.filter(|message| message.role == Role::Summary)?;
            self.compactions.push((index, Rc::new(compaction)));
            return None;
        };
        let parent = tree.ancestors(index).next().and_then(|parent| self.find_reference(parent));
        let Some(mut message) = message else {
            self.references[index as usize] = parent;
            return None;
        };
        self.references[index as usize] = Some(self.create_reference(&message, parent));
        message.merge_metadata.selected_at = tree.selected_at(index);
        let is_selected = tree.find_first_undeleted(&tree.runs[run]) == Some(index)
            && branch.sequence(index).is_some_and(|sequence| branch.branch_position(sequence).count > 1);
        Some(MessageCopy { is_selected, ..MessageCopy::new(message, CopyLinks::Message { parent }) })
    }

    /// Returns `None` if the compaction is not in the tree, or if none of the messages that it compacted was copied.
    fn copy_compaction(&self, index: u32, mut message: Message) -> Option<MessageCopy> {
        message.merge_metadata.summarized_count = 0;
        if message.deleted {
            return Some(MessageCopy::new(message, CopyLinks::UndoneCompaction));
        }
        let tree = &self.chat.tree;
        let compaction = tree.compactions.iter().find(|compaction| compaction.storage_index == index)?;
        let last_compacted = self.find_reference(compaction.last_compacted)?;
        let last_summarized = self
            .find_reference(compaction.last_summarized)
            .filter(|_| compaction.kind != CompactionKind::Trim);
        match last_summarized {
            None => message = message.without_content(),
            Some(last) if !message.parts.is_empty() => {
                message.merge_metadata.summarized_count = last.undeleted_count
            }
            Some(_) => {}
        }
        // A fork may end before the message that the compaction was created after.
        let after = std::iter::once(compaction.after)
            .chain(tree.ancestors(compaction.after))
            .find_map(|index| self.find_reference(index));
        Some(MessageCopy::new(message, CopyLinks::Compaction { after, last_summarized, last_compacted }))
    }
}

impl MessageCopy {
    fn new(mut message: Message, links: CopyLinks) -> Self {
        let metadata = &mut message.merge_metadata;
        metadata.parent = None;
        metadata.last_summarized = None;
        metadata.last_compacted = None;
        // These describe deletions and imports of the source chat, and do not apply to the copy.
        metadata.imported_at = HlcTimestamp::default();
        metadata.chat_deleted_at = HlcTimestamp::default();
        metadata.is_orphan = false;
        Self { message, links, is_selected: false }
    }

    /// Returns the message with its links as uids, ready for a merge.
    pub fn into_linked_message(self) -> Message {
        let mut message = self.message;
        let metadata = &mut message.merge_metadata;
        match self.links {
            CopyLinks::Message { parent } => metadata.parent = parent.map(|parent| parent.uid),
            CopyLinks::Compaction { after, last_summarized, last_compacted } => {
                metadata.parent = Some(after.unwrap_or(last_compacted).uid);
                metadata.last_summarized = last_summarized.map(|last| last.uid);
                metadata.last_compacted = Some(last_compacted.uid);
            }
            CopyLinks::UndoneCompaction => {}
        }
        message
    }
}

/// Returns the messages of a prefix of `indexes` with the contents of their files, and a description of each corrupt
/// record among them. Fails if the chat has been deleted since `chat` was loaded.
fn load_batch(
    transaction: &Transaction,
    chat: &Chat,
    indexes: &[u32],
) -> Result<(Vec<Option<Message>>, Vec<&'static str>)> {
    let id = chat.id();
    let header = chats::load_header(transaction, id)?
        .filter(|header| header.instance == chat.header.instance)
        .ok_or_else(|| session_not_found(id))?;
    let reader = MessageReader { transaction, id, count: header.state.stored_count };
    let batch = reader.take_small_prefix(&indexes[..indexes.len().min(BATCH_SIZE as usize)])?;
    let mut messages = reader.messages(batch)?;
    for message in messages.iter_mut().flatten() {
        files::load_contents(transaction, id, std::slice::from_mut(message))?;
    }
    Ok((messages, transaction.corruption_reports().iter().map(|report| report.what).collect()))
}
