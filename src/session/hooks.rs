//! The interface through which optional features extend a turn and a compaction.

use std::{ops::Range, rc::Rc};

use super::{branch::reader::BranchReader, state::session::Session};
use crate::{
    context::{
        prompt::chat_prefix::ChatPrefix,
        tokens::{budget::TokenLimits, token_count::SharedMessage},
    },
    model::{ErrorCode, Note, RawJson, Result, ToolCall},
    ports::{CancellationToken, LocalBoxFuture},
};

/// The content of a prompt that comes from outside its chat.
#[derive(Default)]
pub struct MemoryContext {
    pub notes: Vec<Note>,
    /// The `notes` that `text` contains in full.
    pub shown_notes: Vec<Note>,
    pub other_chats: String,
    /// The notes and `other_chats`, formatted for the prompt.
    pub text: String,
}

/// The model's reads and writes of notes in one turn or memory flush.
#[derive(Default)]
pub struct NoteAccess {
    /// The version of each note whose full text the model has received. Only these may be overwritten.
    pub seen: Vec<Note>,
    /// Every version that the memory tool has returned.
    pub viewed: Vec<Note>,
    pub write_count: u32,
    pub is_flush: bool,
}

impl NoteAccess {
    pub fn mark_seen(&mut self, note: &Note) {
        self.seen.retain(|seen| seen.path != note.path || seen.session_id != note.session_id);
        self.seen.push(note.clone());
    }
}

pub trait SessionHooks {
    fn load_memory(&self, reader: &BranchReader, limits: &TokenLimits) -> Result<MemoryContext>;
    /// Returns true if `known` may contain text that has since been deleted from `notes`, not just updated.
    fn is_note_redacted(&self, known: &Note, notes: &[Note]) -> bool;
    /// Replaces the references in built-in tool results with the messages and `notes` that still exist.
    fn resolve_references(
        &self,
        reader: &BranchReader,
        messages: &mut [SharedMessage],
        notes: &[Note],
    ) -> Result<()>;
    /// Returns excerpts of compacted messages that are relevant to `input`.
    fn recall_excerpts<'a>(
        &self,
        session: &'a Session,
        input: &'a SharedMessage,
    ) -> LocalBoxFuture<'a, Result<String>>;
    fn run_tool<'a>(
        &self,
        session: &'a Session,
        call: &'a ToolCall,
        notes: &'a mut NoteAccess,
    ) -> LocalBoxFuture<'a, Result<RawJson>>;
    /// Runs before the messages in `compacted` are summarized. Returns the code of a failure, which is not fatal.
    fn before_compaction<'a>(
        &self,
        session: &'a Session,
        compacted: Range<u32>,
        prefix: Option<&'a ChatPrefix>,
        stop: &'a CancellationToken,
    ) -> LocalBoxFuture<'a, Option<ErrorCode>>;
    fn after_turn(&self, session: &Rc<Session>, input: &SharedMessage);
}

pub type SharedHooks = &'static dyn SessionHooks;
