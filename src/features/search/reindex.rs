//! Rebuilds a stale or corrupt block of the search index from its messages.

use std::rc::Rc;

use crate::{
    model::{Result, SessionRecord},
    ports::{TimeSlicer, Transaction},
    search::BlockIndex,
    session::{runtime::Runtime, transaction},
    store::{
        chats,
        message_reader::{BLOCK_SIZE, MessageReader},
        search_index,
    },
};

/// The most text that is indexed between two checks of the time slice.
const MAX_CHUNK_BYTES: usize = 256 << 10;

/// Returns the index record of the block that starts at the storage index `first_index`. It also stores the record,
/// unless the chat's history has changed in the meantime.
pub async fn reindex_block(
    runtime: &Rc<Runtime>,
    (session_id, first_index): (&str, u32),
    time_slicer: &mut TimeSlicer<'_>,
) -> Result<Vec<u8>> {
    let load_block = |transaction: &Transaction| {
        let state = chats::load_header(transaction, session_id)?.unwrap_or_default().state;
        let indexes: Vec<u32> = (first_index..state.stored_count.min(first_index + BLOCK_SIZE)).collect();
        let reader = MessageReader { transaction, id: session_id, count: state.stored_count };
        Ok((state.version, reader.messages(&indexes)?))
    };
    let (version, messages) = transaction::read(runtime, load_block).await?;

    let mut block_index = BlockIndex::new(session_id, first_index);
    for message in messages {
        // A corrupt message gets an empty entry, so that the later ones keep their positions.
        let created_at = message.as_ref().map_or(0.0, |message| message.created_at);
        block_index.push(&mut runtime.analyzer.borrow_mut(), "", created_at);
        let text = message.map(|message| message.searchable_text()).unwrap_or_default();
        let mut remaining = text.as_str();
        while !remaining.is_empty() {
            let (chunk, rest) = split_first_chunk(remaining);
            block_index.extend(&mut runtime.analyzer.borrow_mut(), chunk);
            remaining = rest;
            time_slicer.yield_if_needed().await;
        }
    }

    let store_block = |transaction: &Transaction| {
        let header = chats::load_header(transaction, session_id)?;
        let Some(header) = header.filter(|header| header.state.version == version) else { return Ok(()) };
        search_index::put(&mut transaction.batch(), session_id, first_index, &block_index);
        let header = SessionRecord { revision: runtime.new_uid(), stale_index_block: None, ..header };
        chats::save_header(transaction, &header, false)
    };
    // Search must work on a full disk. The next search then indexes the block again.
    runtime.write(store_block).await.ok();
    Ok(block_index.encode())
}

/// Splits off at most `MAX_CHUNK_BYTES` of `text`, after whitespace if possible so that no word is split.
fn split_first_chunk(text: &str) -> (&str, &str) {
    if text.len() <= MAX_CHUNK_BYTES {
        return (text, "");
    }
    let last_whitespace = text.as_bytes()[..MAX_CHUNK_BYTES].iter().rposition(u8::is_ascii_whitespace);
    text.split_at(last_whitespace.map_or(text.floor_char_boundary(MAX_CHUNK_BYTES), |index| index + 1))
}
