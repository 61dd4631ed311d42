//! Messages that are not in the history yet: the checkpoints of a reply, and queued messages.

use serde::{Deserialize, Serialize};

use super::{files, keys, record::decode};
use crate::{
    model::{Message, Result, Status, append_chunk, conflict_error},
    platform::JsonValue,
    ports::Transaction,
};

const CHECKPOINT_PREFIX: &str = "-";

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingMessage {
    /// The sort key of queued messages.
    pub name: String,
    /// For a checkpoint: the number of earlier parts that it keeps. Its own parts are chunks that are appended to
    /// those.
    #[serde(default)]
    keeps: u32,
    pub message: Message,
}

impl PendingMessage {
    /// `tab` has the same length in every tab.
    pub fn queued(time: f64, tab: &str, message: Message) -> Self {
        Self { name: keys::long_hex((time * 1024.0) as u64) + tab, keeps: 0, message }
    }

    /// The checkpoint with this number, which holds only what is new in the reply.
    pub fn checkpoint(number: u32, keeps: usize, message: Message) -> Self {
        Self { name: [CHECKPOINT_PREFIX, &keys::hex(number)].concat(), keeps: keeps as u32, message }
    }

    pub fn is_checkpoint(&self) -> bool {
        self.name.starts_with(CHECKPOINT_PREFIX)
    }

    /// Returns true for the message `name`, and for an earlier one of the same tab, which may have been stored later.
    pub fn is_up_to(&self, name: &str) -> bool {
        self.name.as_str() <= name && self.name.get(16..) == name.get(16..)
    }

    /// Returns the message as it enters the history if no tab finishes it.
    pub fn to_abandoned_message(&self) -> Message {
        let mut message = self.message.clone();
        if self.is_checkpoint() {
            message.end_early(Status::Interrupted);
        }
        message
    }

    pub fn write(&self, transaction: &Transaction, id: &str) -> Result<()> {
        let batch = &mut *transaction.batch();
        let stored = Self { message: files::put(batch, id, &self.message).into_owned(), ..self.clone() };
        batch.put_json(
            keys::pending_messages(id).key(&self.name),
            &JsonValue::object(&[("pending", JsonValue::from_serializable(&stored))]),
        )
    }

    /// Deletes the record. It fails if another tab has done so, so that only one tab handles the message.
    pub fn claim(&self, transaction: &Transaction, id: &str) -> Result<()> {
        let span = keys::pending_messages(id).starting(if self.is_checkpoint() {
            CHECKPOINT_PREFIX
        } else {
            &self.name
        });
        if transaction.get(span.clone().keys())?.is_empty() {
            return Err(conflict_error());
        }
        transaction.batch().deletes.push(span);
        Ok(())
    }

    /// `claim` for a message that will not enter the history.
    pub fn withdraw(&self, transaction: &Transaction, id: &str) -> Result<()> {
        files::remove(&mut transaction.batch(), id, self.message.merge_metadata.uid);
        self.claim(transaction, id)
    }
}

pub fn delete_checkpoints(transaction: &Transaction, id: &str) {
    transaction.batch().deletes.push(keys::pending_messages(id).starting(CHECKPOINT_PREFIX));
}

/// Adds a stored record to `all`, and combines checkpoints into one reply. Returns `None` if the record is corrupt.
pub(super) fn decode_into(all: &mut Vec<PendingMessage>, record: JsonValue) -> Option<()> {
    let mut pending: PendingMessage = decode(record)?;
    if pending.is_checkpoint() {
        let mut parts = all.pop().map(|earlier| earlier.message.parts).unwrap_or_default();
        parts.truncate(pending.keeps as usize);
        for chunk in &pending.message.parts {
            append_chunk(&mut parts, chunk);
        }
        pending.message.parts = parts;
        pending.keeps = 0;
    }
    all.push(pending);
    Some(())
}
