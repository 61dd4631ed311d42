//! Loads the messages that search and recall found in the index.

use std::rc::Rc;

use crate::{
    history::Chat,
    model::{Message, Result},
    ports::{Transaction, read_all},
    search::SearchCandidate,
    store::{chats, message_reader::MessageReader},
};

pub struct MessageHit {
    pub session_id: Rc<str>,
    pub sequence: u32,
    pub message: Message,
    pub compacted: bool,
    pub score: f32,
}

/// Returns the chat `id`, unless it is private and `reader_session_id` is another session. `None` is the app, which may
/// read every chat.
pub fn load_visible_chat(
    transaction: &Transaction,
    id: &str,
    reader_session_id: Option<&str>,
) -> Result<Option<Chat>> {
    let chat = chats::load(transaction, id, None)?.map(|loaded| loaded.chat);
    Ok(chat.filter(|chat| !chat.header.private || reader_session_id.is_none_or(|reader_id| reader_id == id)))
}

/// Returns the undeleted user and assistant messages among `candidates` that are on the active branch of a chat that is
/// visible to `reader_session_id`. They keep the order of `candidates`.
pub fn load_hits(
    transaction: &Transaction,
    candidates: &[SearchCandidate],
    reader_session_id: Option<&str>,
) -> Result<Vec<MessageHit>> {
    let mut session_ids: Vec<&Rc<str>> = Vec::new();
    for candidate in candidates {
        if !session_ids.contains(&&candidate.session_id) {
            session_ids.push(&candidate.session_id);
        }
    }
    let chats = read_all(session_ids.iter().map(|id| load_visible_chat(transaction, id, reader_session_id)))?;
    let mut hits = Vec::from_iter(candidates.iter().map(|_| None));
    read_all(chats.iter().flatten().map(|chat| load_chat_hits(transaction, chat, candidates, &mut hits)))?;
    Ok(hits.into_iter().flatten().collect())
}

/// Stores the hit for each of `candidates` that is in `chat` at the same index of `hits`.
fn load_chat_hits(
    transaction: &Transaction,
    chat: &Chat,
    candidates: &[SearchCandidate],
    hits: &mut [Option<MessageHit>],
) -> Result<()> {
    let mut on_branch = Vec::new();
    let mut storage_indexes = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        if *candidate.session_id == *chat.id()
            && let Some(sequence) = chat.branch.sequence(candidate.sequence)
        {
            on_branch.push((index, sequence));
            storage_indexes.push(candidate.sequence);
        }
    }
    let reader = MessageReader { transaction, id: chat.id(), count: chat.state().stored_count };
    for ((index, sequence), message) in on_branch.into_iter().zip(reader.messages(&storage_indexes)?) {
        let SearchCandidate { session_id, score, .. } = &candidates[index];
        let (compacted, _) = chat.branch.compaction_status(sequence);
        hits[index] = message.filter(Message::is_chat_message).map(|message| MessageHit {
            session_id: session_id.clone(),
            sequence,
            message,
            compacted,
            score: *score,
        });
    }
    Ok(())
}
