//! Implements `SessionHooks`, through which turns and compactions call notes, recall and titles.

use std::{ops::Range, rc::Rc};

use super::{
    notes::{self, flush::flush_to_memory},
    recall,
    titles::spawn_title_request,
};
use crate::{
    context::{
        prompt::chat_prefix::ChatPrefix,
        tokens::{budget::TokenLimits, token_count::SharedMessage},
        tools::builtin::{MEMORY, SEARCH},
    },
    model::{ErrorCode, Note, RawJson, Result, ToolCall, join_paragraphs},
    ports::{CancellationToken, LocalBoxFuture},
    session::{
        branch::reader::BranchReader,
        hooks::{MemoryContext, NoteAccess, SessionHooks},
        state::session::Session,
    },
};

pub struct FeatureHooks;

impl SessionHooks for FeatureHooks {
    fn load_memory(&self, reader: &BranchReader, limits: &TokenLimits) -> Result<MemoryContext> {
        let mut memory = MemoryContext::default();
        // Its `?` comes after the notes are requested, so that both reads take one round trip.
        let other_chats = recall::load_other_chat_summaries(reader, limits);
        if let Some(options) = &reader.runtime.options.memory {
            memory.notes = notes::read_visible_notes(reader.records, reader.chat.id())?;
            let token_budget = limits.window_fraction(10, options.max_prompt_tokens);
            (memory.text, memory.shown_notes) =
                notes::render_notes(&memory.notes, token_budget, &|text| reader.count_tokens(text));
        }
        memory.other_chats = other_chats?;
        memory.text = join_paragraphs(&memory.text, &memory.other_chats);
        Ok(memory)
    }

    fn is_note_redacted(&self, known: &Note, notes: &[Note]) -> bool {
        notes::is_redacted(known, notes)
    }

    fn resolve_references(
        &self,
        reader: &BranchReader,
        messages: &mut [SharedMessage],
        notes: &[Note],
    ) -> Result<()> {
        recall::resolve_references(reader, messages, notes)
    }

    fn recall_excerpts<'a>(
        &self,
        session: &'a Session,
        input: &'a SharedMessage,
    ) -> LocalBoxFuture<'a, Result<String>> {
        Box::pin(recall::recall_excerpts(session, input))
    }

    fn run_tool<'a>(
        &self,
        session: &'a Session,
        call: &'a ToolCall,
        notes: &'a mut NoteAccess,
    ) -> LocalBoxFuture<'a, Result<RawJson>> {
        Box::pin(async move {
            let input = call.input.to_input_value();
            match call.name.as_str() {
                MEMORY => notes::run_memory_tool(session, &input, notes).await,
                SEARCH => recall::search_conversations(session, &input).await,
                _ => session.read_branch(|reader| recall::read_conversation(reader, &input)).await,
            }
        })
    }

    fn before_compaction<'a>(
        &self,
        session: &'a Session,
        compacted: Range<u32>,
        prefix: Option<&'a ChatPrefix>,
        stop: &'a CancellationToken,
    ) -> LocalBoxFuture<'a, Option<ErrorCode>> {
        Box::pin(flush_to_memory(session, compacted, prefix, stop))
    }

    fn after_turn(&self, session: &Rc<Session>, input: &SharedMessage) {
        spawn_title_request(session, input);
    }
}
