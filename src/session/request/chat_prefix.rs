//! Reads the start of a session's prompt, for a summary or a memory flush that reuses the provider's cache.

use std::{ops::Range, rc::Rc};

use crate::{
    context::prompt::{chat_prefix::ChatPrefix, turn_input::TurnInput},
    model::Result,
    session::{branch::reader::BranchReader, hooks::SharedHooks, state::session::Session},
};

/// Returns the prefix for a compaction of `range`.
///
/// Returns `None` if the prefix would contain text from another chat or the result of a recall or memory tool. Such
/// text can be deleted without invalidating a summary or a note that copied it.
pub fn read_chat_prefix(
    reader: &BranchReader,
    session: &Session,
    hooks: SharedHooks,
    range: Range<u32>,
) -> Result<Option<ChatPrefix>> {
    let chat = reader.chat;
    let meter = session.meter(chat);
    if chat.state().turn.last().had_own_client || !ChatPrefix::is_available(&meter, range.start) {
        return Ok(None);
    }
    let memory = hooks.load_memory(reader, &meter.limits())?;
    let stored = [reader.read_compacted_pins()?, reader.read_uncompacted(u32::MAX, 0)?].concat();
    let compacted = &stored[..stored.partition_point(|message| message.sequence < range.end)];
    let mut resolved = compacted.to_vec();
    hooks.resolve_references(reader, &mut resolved, &memory.notes)?;
    let has_references =
        compacted.iter().zip(&resolved).any(|(stored, resolved)| !Rc::ptr_eq(stored, resolved));
    if has_references || !memory.other_chats.is_empty() {
        return Ok(None);
    }
    let tools = session.last_tools();
    let turn = TurnInput {
        fixed_tokens: session.system_tokens() + tools.tokens,
        memory: &memory.text,
        ..Default::default()
    };
    let prompt = turn
        .assemble_prompt(&meter, stored, chat.state().shortened_before, &|text| reader.count_tokens(text));
    Ok(Some(ChatPrefix::new(prompt, range.end, &meter, chat.settings().system.clone(), tools.specs.clone())))
}
