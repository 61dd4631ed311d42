//! The streaming reply: its parts, its events and its checkpoints.

use super::context::TurnContext;
use crate::{
    model::{Event, Message, Part, append_chunk},
    ports::LocalBoxFuture,
    store::pending_messages::PendingMessage,
};

const CHECKPOINT_INTERVAL_MS: u32 = 1000;

pub struct StreamingReply<'a> {
    context: TurnContext<'a>,
    pub message: Message,
    is_announced: bool,
    /// The chunks since the last checkpoint.
    unsaved: Vec<Part>,
    /// The number of parts that precede `unsaved`.
    saved_part_count: usize,
    checkpoint_count: u32,
    /// Runs while the reply has content that no checkpoint contains.
    pub checkpoint_timer: Option<LocalBoxFuture<'static, ()>>,
}

impl<'a> StreamingReply<'a> {
    pub fn new(context: TurnContext<'a>, message: Message) -> Self {
        // A resumed reply is already published, and its first checkpoint contains all its parts.
        let is_resumed = context.chat().state().turn.resumed_index().is_some();
        Self {
            context,
            is_announced: is_resumed,
            unsaved: Vec::new(),
            saved_part_count: message.parts.len(),
            checkpoint_count: is_resumed.into(),
            checkpoint_timer: None,
            message,
        }
    }

    pub fn is_announced(&self) -> bool {
        self.is_announced
    }

    /// Stores the first checkpoint, and then publishes the reply without parts, so that all its text arrives as deltas.
    pub async fn announce(&mut self) {
        if !self.is_announced {
            self.write_checkpoint().await;
            let parts = std::mem::take(&mut self.message.parts);
            self.is_announced = true;
            self.emit_draft();
            self.message.parts = parts;
        }
    }

    /// Schedules the next checkpoint.
    pub fn mark_unsaved(&mut self) {
        if self.is_announced && self.checkpoint_timer.is_none() {
            self.checkpoint_timer = Some(self.context.runtime().host.sleep(CHECKPOINT_INTERVAL_MS));
        }
    }

    pub async fn append_chunk(&mut self, chunk: &Part) {
        let Some(index) = append_chunk(&mut self.message.parts, chunk) else { return };
        append_chunk(&mut self.unsaved, chunk);
        self.mark_unsaved();
        self.announce().await;
        let part = &self.message.parts[index];
        let index = index as u32;
        if let Part::Text(text_part) | Part::Reasoning(text_part) = chunk {
            if !text_part.text.is_empty() {
                let is_reasoning = matches!(chunk, Part::Reasoning(_));
                self.context.emit(&Event::Delta { index, is_reasoning, text: &text_part.text });
            }
            if text_part.provider_data.is_null() {
                return;
            }
        }
        self.context.emit(&Event::PartSet { index, part });
    }

    pub fn replace_part(&mut self, index: usize, part: Part) {
        self.context.emit(&Event::PartSet { index: index as u32, part: &part });
        self.message.parts[index] = part;
        self.mark_unsaved_from(index);
    }

    fn mark_unsaved_from(&mut self, index: usize) {
        // The last saved part may have grown since.
        self.saved_part_count = self.saved_part_count.saturating_sub(1).min(index);
        self.unsaved = self.message.parts[self.saved_part_count..].to_vec();
        self.mark_unsaved();
    }

    /// Publishes a change other than appended content, such as a new position after a summary.
    pub fn emit_draft(&self) {
        if self.is_announced {
            let message = Some(self.context.reply_view(&self.message));
            self.context.emit(&Event::Draft { message });
        }
    }

    /// Keeps the first `part_count` parts, for a step that is retried.
    pub fn truncate(&mut self, part_count: usize) {
        if self.message.parts.len() > part_count {
            self.message.parts.truncate(part_count);
            self.mark_unsaved_from(part_count);
            self.emit_draft();
        }
    }

    /// Stores the unsaved chunks. A failure does not end the reply: the final commit stores it or reports the error.
    pub fn write_checkpoint(&mut self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let delta = Message { parts: self.unsaved.clone(), ..self.message.clone() };
            let checkpoint = PendingMessage::checkpoint(self.checkpoint_count, self.saved_part_count, delta);
            self.checkpoint_timer = None;
            if self.context.write_checkpoint(&checkpoint).await.is_ok() {
                self.unsaved.clear();
                self.saved_part_count = self.message.parts.len();
                self.checkpoint_count += 1;
            }
        })
    }
}
