//! What the change log has recorded of a chat, so that all of it can be retracted after a deletion.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{change_log, keys};
use crate::{
    history::{ChatTombstone, Incarnations},
    model::{HlcTimestamp, Result, Uid},
    platform::JsonValue,
    ports::{Record, Transaction},
    store::record::decode,
};

const UIDS_PER_BLOCK: u32 = 1024;
/// In a block of tombstones, flags a word as the deletion time of the uids that follow it. A uid has only 52 bits.
const TIMESTAMP_FLAG: u64 = 1 << 63;

/// A message that was deleted with its chat. `deleted_at` is unset if 0.2.0 deleted the chat.
#[derive(Clone, Copy)]
pub struct MessageTombstone {
    pub uid: Uid,
    pub deleted_at: HlcTimestamp,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncState {
    /// The chat that this state describes. `None` while there is none.
    pub instance: Option<Uid>,
    #[serde(rename = "generations")]
    pub incarnations: Incarnations,
    /// The incarnation that was created on this device, if any.
    #[serde(rename = "own")]
    pub local_incarnation: Option<Uid>,
    /// The incarnations that sent the pending chunks.
    #[serde(rename = "of_pieces")]
    pub chunk_incarnations: Incarnations,
    /// The number of messages that have been logged.
    #[serde(rename = "slots")]
    pub logged_count: u32,
    /// The name and hash of each logged change that belongs to no message.
    #[serde(rename = "told")]
    pub logged: Vec<(String, Uid)>,
    /// Changes whenever a remote change is stored.
    pub revision: Uid,
    #[serde(skip_serializing_if = "ChatTombstone::is_empty")]
    pub tombstone: ChatTombstone,
    /// The latest import of any message that was received.
    pub message_imported_at: HlcTimestamp,
}

impl SyncState {
    /// Returns the timestamp for a deletion or an import. It follows every known one, whatever the clock says.
    pub fn get_next_timestamp(&self, now: f64) -> HlcTimestamp {
        let Incarnations { started_at, imported_at, deleted_at, .. } = self.incarnations;
        started_at.max(imported_at).max(deleted_at).max(self.message_imported_at).next(now)
    }

    pub fn add_tombstone(&mut self, tombstone: &ChatTombstone) {
        self.tombstone.merge(tombstone);
        self.incarnations.deleted_at = self.incarnations.deleted_at.max(tombstone.deleted_at);
    }

    /// Causes the whole chat to be logged again.
    pub fn reset_logged(&mut self) {
        self.logged_count = 0;
        for (_, hash) in &mut self.logged {
            *hash = Uid::default();
        }
    }
}

/// Returns `None` for a chat that was never replicated.
pub fn load(transaction: &Transaction, id: &str) -> Result<Option<SyncState>> {
    Ok(decode(transaction.parsed(keys::sync_state(id))?))
}

pub fn save(transaction: &Transaction, id: &str, state: &SyncState) -> Result<()> {
    transaction.batch().put_json(keys::sync_state(id), &JsonValue::from_serializable(state))
}

/// Deletes a corrupt change log, and marks every chat to be logged again.
pub fn reset_change_log(transaction: &Transaction) -> Result<()> {
    let found = transaction.get(keys::all_sync_states().all());
    let names = transaction.keys(keys::all_sync_states().keys());
    for (record, name) in found?.iter().zip(names?) {
        let (id, _) = keys::split_key(&name).unwrap_or_default();
        let mut state: SyncState = decode(record.parse()).unwrap_or_default();
        state.reset_logged();
        save(transaction, id, &state)?;
        change_log::mark_dirty(&mut transaction.batch(), id, None);
    }
    transaction.batch().deletes.extend([keys::change_log().whole(), keys::change_log_length()]);
    Ok(())
}

fn decode_words(blocks: &[Record]) -> Vec<u64> {
    blocks
        .iter()
        .flat_map(|block| block.bytes().as_chunks().0)
        .map(|bytes| u64::from_le_bytes(*bytes))
        .collect()
}

/// Returns the uid of each logged message by storage index, or zero for a corrupt message.
pub fn read_message_uids(transaction: &Transaction, id: &str) -> Result<Vec<u64>> {
    Ok(decode_words(&transaction.get(keys::message_uids(id).whole().all())?))
}

/// Returns how many uids fit in the block of the storage index `first`, from that index.
pub fn remaining_block_capacity(first: u32) -> u32 {
    UIDS_PER_BLOCK - first % UIDS_PER_BLOCK
}

/// Returns the uids that precede `storage_index` in its block.
pub fn read_uids_before(transaction: &Transaction, id: &str, storage_index: u32) -> Result<Vec<u64>> {
    let mut block =
        decode_words(&transaction.get(keys::message_uids(id).at(storage_index / UIDS_PER_BLOCK).all())?);
    block.truncate((storage_index % UIDS_PER_BLOCK) as usize);
    Ok(block)
}

/// Writes the block that contains `storage_index`.
pub fn write_uid_block(transaction: &Transaction, id: &str, storage_index: u32, block: &[u64]) {
    let bytes = block.iter().flat_map(|uid| uid.to_le_bytes()).collect();
    transaction
        .batch()
        .put(keys::message_uids(id).at(storage_index / UIDS_PER_BLOCK), Record::Bytes(Rc::new(bytes)));
}

/// Replaces the first block of message uids with tombstones in the record `name`. Returns the uids.
pub fn tombstone_uid_block(
    transaction: &Transaction,
    id: &str,
    name: Uid,
    deleted_at: HlcTimestamp,
) -> Result<Vec<u64>> {
    let uids = decode_words(&transaction.take_first(keys::message_uids(id).whole(), 1)?);
    let tombstones: Vec<_> =
        uids.iter().map(|uid| MessageTombstone { uid: Uid::from_bits(*uid), deleted_at }).collect();
    add_tombstones(transaction, id, name, &tombstones);
    Ok(uids)
}

pub fn add_tombstones(transaction: &Transaction, id: &str, name: Uid, tombstones: &[MessageTombstone]) {
    let mut bytes = Vec::new();
    for group in tombstones.chunk_by(|one, next| one.deleted_at == next.deleted_at) {
        bytes.extend((TIMESTAMP_FLAG | group[0].deleted_at.ticks()).to_le_bytes());
        bytes.extend(group.iter().flat_map(|tombstone| tombstone.uid.bits().to_le_bytes()));
    }
    if !bytes.is_empty() {
        transaction.batch().put(
            keys::message_tombstones(id).key(&keys::long_hex(name.bits())),
            Record::Bytes(Rc::new(bytes)),
        );
    }
}

pub fn load_tombstones(transaction: &Transaction, id: &str) -> Result<Vec<MessageTombstone>> {
    let mut tombstones = Vec::new();
    for block in transaction.get(keys::message_tombstones(id).whole().all())?.chunks(1) {
        let mut deleted_at = HlcTimestamp::default();
        for word in decode_words(block) {
            match word & TIMESTAMP_FLAG {
                0 => tombstones.push(MessageTombstone { uid: Uid::from_bits(word), deleted_at }),
                _ => deleted_at = HlcTimestamp::from_ticks(word ^ TIMESTAMP_FLAG),
            }
        }
    }
    Ok(tombstones)
}

/// Returns the logged names that belong to the message `owner`: its chunks and its branch selection.
pub fn read_child_names(transaction: &Transaction, id: &str, owner: &str) -> Result<Vec<String>> {
    Ok(decode(transaction.parsed(keys::child_names(id).key(owner))?).unwrap_or_default())
}

pub fn set_child_names(transaction: &Transaction, id: &str, owner: &str, names: &[String]) -> Result<()> {
    let key = keys::child_names(id).key(owner);
    let batch = &mut transaction.batch();
    if names.is_empty() {
        batch.deletes.push(key);
        return Ok(());
    }
    batch.put_json(key, &JsonValue::from_serializable(names))
}

/// Deletes the child names of the first `limit` messages and returns them, or `None` if there are none.
pub fn take_child_names(transaction: &Transaction, id: &str, limit: u32) -> Result<Option<Vec<String>>> {
    let found = transaction.take_first(keys::child_names(id).whole(), limit)?;
    let names = found.iter().filter_map(|record| decode::<Vec<String>>(record.parse())).flatten();
    Ok((!found.is_empty()).then(|| names.collect()))
}
