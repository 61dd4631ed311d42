//! A copy of the active branch's quotes, so that opening a chat need not read every message that they are from.

use super::{keys, record::decode};
use crate::{
    model::{ResolvedQuote, Result, SessionRecord, Uid, hash_text},
    platform::JsonValue,
    ports::Transaction,
};

/// Stands for these quotes in the header.
pub fn hash_quotes(quotes: &[ResolvedQuote]) -> Uid {
    let text = Some(quotes)
        .filter(|quotes| !quotes.is_empty())
        .and_then(|quotes| JsonValue::from_serializable(quotes).stringify().as_string());
    Uid::from_bits(text.map_or(0, |text| hash_text(&text)))
}

/// `None` if the copy is damaged.
pub fn read(records: &Transaction, head: &SessionRecord) -> Result<Option<Vec<ResolvedQuote>>> {
    if head.state.quotes_hash == Uid::default() {
        return Ok(Some(Vec::new()));
    }
    let stored = decode(records.parsed(keys::quotes(&head.id))?);
    Ok(stored.filter(|quotes: &Vec<ResolvedQuote>| hash_quotes(quotes) == head.state.quotes_hash))
}

pub fn write(records: &Transaction, id: &str, quotes: &[ResolvedQuote]) -> Result<()> {
    if quotes.is_empty() {
        records.batch().deletes.push(keys::quotes(id));
        return Ok(());
    }
    records.batch().put_json(keys::quotes(id), &JsonValue::from_serializable(quotes))
}
