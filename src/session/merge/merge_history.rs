//! The merge that import, replication, fork, upgrade and rebuild share.

use crate::{
    history::{
        Chat,
        merge::{IncomingMessages, MergeGraph, MergeNode, MergeSource, MessageContents, build_tree},
    },
    model::{Message, Result, aborted_error, conflict_error},
    platform::JsonValue,
    ports::{CancellationToken, LocalBoxFuture, TimeSlicer, Transaction},
    session::{
        branch::{reader::take_batch, write::HistoryWrite},
        runtime::Runtime,
    },
    store::{files, message_reader::MessageReader},
};

pub struct MergeOutcome {
    /// True if the merge added or changed a message or a compaction.
    pub is_changed: bool,
    /// The number of user and assistant messages that it added or restored.
    pub new_message_count: u32,
    /// True if a new message and a stored one were added concurrently at the same position.
    pub has_diverged: bool,
}

pub fn to_merge_node(runtime: &Runtime, message: &Message) -> MergeNode {
    MergeNode::from_message(message, &|message| runtime.count_message(0, message.clone()).tokens(0))
}

/// Merges the messages of `source` with all stored messages of `write.chat`. It adds the new and the changed messages
/// and a new tree to `write`, which the caller commits.
pub fn merge_history<'a>(
    runtime: &'a Runtime,
    write: &'a mut HistoryWrite,
    source: &'a mut dyn MergeSource,
    cancellation: &'a CancellationToken,
) -> LocalBoxFuture<'a, Result<MergeOutcome>> {
    Box::pin(async move {
        let stored_chat = write.chat.clone();
        let mut merge = HistoryMerge {
            runtime,
            stored_chat: &stored_chat,
            cancellation,
            time_slicer: runtime.time_slicer(),
        };
        let mut graph = merge.load_graph().await?;
        let IncomingMessages { nodes, edits, contents } = source.take_messages(&graph)?;
        let new_message_count = graph.merge(nodes);
        graph.apply_edits(&edits);
        let has_diverged = graph.has_diverged();

        write.is_activity = false;
        write.indexes_partial_block = true;
        write.replace_tree(build_tree(&mut graph, &stored_chat.tree));
        write.chat.header.clock = write.chat.header.clock.max(graph.latest_timestamp());
        let indexes = graph.list_indexes_to_write();
        for &index in &indexes {
            let node = graph.node(index).ok_or_else(conflict_error)?;
            let message = merge.build_message(index, node, &contents).await?;
            if contents.fits_in_memory() && index >= stored_chat.state().stored_count {
                // This caches the message, so that the commit counts its tokens without reading it back.
                write.store_new_message(index, runtime.count_message(0, message))?;
            } else {
                write.put_message(index, &message, &JsonValue::default())?;
            }
            merge.yield_and_check_cancelled().await?;
        }
        Ok(MergeOutcome { is_changed: !indexes.is_empty(), new_message_count, has_diverged })
    })
}

/// The reads of a running merge.
struct HistoryMerge<'a> {
    runtime: &'a Runtime,
    stored_chat: &'a Chat,
    cancellation: &'a CancellationToken,
    time_slicer: TimeSlicer<'a>,
}

impl HistoryMerge<'_> {
    async fn load_graph(&mut self) -> Result<MergeGraph> {
        let mut graph = MergeGraph::default();
        let mut unread = 0..self.stored_chat.state().stored_count;
        while let Some(batch) = take_batch(&mut unread) {
            for message in self.load_messages(&batch.collect::<Vec<_>>()).await? {
                let node = message.map(|message| to_merge_node(self.runtime, &message));
                graph.push_stored(node, &self.stored_chat.tree);
            }
            self.yield_and_check_cancelled().await?;
        }
        Ok(graph)
    }

    /// Returns the message to store at `index`: the content that won for `node`, with the node's merged fields.
    async fn build_message(
        &self,
        index: u32,
        node: &MergeNode,
        contents: &MessageContents,
    ) -> Result<Message> {
        let mut content = match node.incoming_index {
            Some(incoming_index) => contents.load(incoming_index)?,
            None => {
                let mut messages = self.load_messages(&[node.split_from_index.unwrap_or(index)]).await?;
                messages.pop().flatten().ok_or_else(conflict_error)?
            }
        };
        if node.split_from_index.is_some() {
            // Files are stored under their message's uid, so a message that gets a new uid needs copies of them.
            let load_files = |transaction: &Transaction| {
                let mut messages = [content.clone()];
                files::load_contents(transaction, self.stored_chat.id(), &mut messages)?;
                Ok(messages)
            };
            [content] = self.runtime.read(load_files).await?;
        }
        let mut message = node.apply_to_message(content);
        self.runtime.ingest_part_files(&mut message.parts).await?;
        Ok(message)
    }

    /// Returns the stored messages at `indexes`, with `None` for a corrupt one.
    async fn load_messages(&self, indexes: &[u32]) -> Result<Vec<Option<Message>>> {
        let id = self.stored_chat.id();
        let count = self.stored_chat.state().stored_count;
        self.runtime.read(|transaction| MessageReader { transaction, id, count }.messages(indexes)).await
    }

    async fn yield_and_check_cancelled(&mut self) -> Result<()> {
        self.time_slicer.yield_if_needed().await;
        if self.cancellation.is_cancelled() { Err(aborted_error()) } else { Ok(()) }
    }
}
