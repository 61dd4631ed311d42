//! The stored state of a chat's running, suspended or last turn.

use serde::{Deserialize, Serialize};

use super::{
    json::deserializer::is_default,
    merge_metadata::MergeMetadata,
    tool_calls::PendingToolCall,
    turn::{LastTurn, SuspendedTurn},
};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnState {
    #[serde(rename = "pause", skip_serializing_if = "Option::is_none")]
    suspended: Option<SuspendedTurn>,
    #[serde(rename = "lastTurn")]
    last: LastTurn,
    #[serde(rename = "inTurn", skip_serializing_if = "is_default")]
    is_running: bool,
    #[serde(rename = "answering", skip_serializing_if = "is_default")]
    answered_index: Option<u32>,
    #[serde(rename = "resumed", skip_serializing_if = "is_default")]
    resumed_index: Option<u32>,
}

impl TurnState {
    /// Returns true if a turn has begun and its reply is not stored yet.
    pub fn is_running(&self) -> bool {
        self.is_running
    }

    pub fn begin(&mut self, turn: LastTurn) {
        self.last = turn;
        self.is_running = true;
    }

    pub fn end(&mut self) {
        self.is_running = false;
        self.resumed_index = None;
    }

    pub fn last(&self) -> &LastTurn {
        &self.last
    }

    /// Copies the last turn's configuration from the chat that this one is forked from.
    pub fn inherit_from(&mut self, source: &Self) {
        self.last = source.last.clone();
    }

    /// Returns the storage index of a message that is being answered again. The active branch ends there until the
    /// reply is stored.
    pub fn answered_index(&self) -> Option<u32> {
        self.answered_index
    }

    pub fn set_answered_index(&mut self, storage_index: u32) {
        self.answered_index = Some(storage_index);
    }

    pub fn take_answered_index(&mut self) -> Option<u32> {
        self.answered_index.take()
    }

    /// Returns the storage index of a stored reply that is being continued. It follows the answered message.
    pub fn resumed_index(&self) -> Option<u32> {
        self.resumed_index
    }

    pub fn set_resumed_index(&mut self, storage_index: u32) {
        self.resumed_index = Some(storage_index);
    }

    pub fn take_resumed_index(&mut self) -> Option<u32> {
        self.resumed_index.take()
    }

    /// Returns the suspended turn, on any branch.
    pub fn suspended(&self) -> Option<&SuspendedTurn> {
        self.suspended.as_ref()
    }

    /// Returns the suspended turn if the active branch ends with its reply.
    pub fn active_suspended(&self) -> Option<&SuspendedTurn> {
        self.suspended().filter(|suspended| !suspended.is_off_branch)
    }

    pub fn pending_calls(&self) -> &[PendingToolCall] {
        self.active_suspended().map_or(&[], |suspended| &suspended.calls)
    }

    pub fn suspend(&mut self, turn: SuspendedTurn) {
        self.suspended = Some(turn);
    }

    pub fn take_suspended(&mut self) -> Option<SuspendedTurn> {
        self.suspended.take()
    }

    /// Updates the suspended turn for an active branch that ends with `last_message`. Discards it if a merge has
    /// changed its reply.
    pub fn update_suspended(&mut self, last_message: Option<MergeMetadata>) {
        let Some(suspended) = &mut self.suspended else { return };
        let reply = last_message.filter(|message| message.uid == suspended.reply_uid);
        suspended.is_off_branch = reply.is_none();
        if reply.is_some_and(|reply| reply.edited_at != suspended.reply_edited_at) {
            self.suspended = None;
        }
    }
}
