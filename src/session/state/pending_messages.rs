//! A session's messages that are not in its history yet.

use std::cell::RefCell;

use crate::{model::QueuedMessage, store::pending_messages::PendingMessage};

/// A message of this tab that waits for its turn.
struct OwnMessage {
    pending: PendingMessage,
    is_stored: bool,
}

#[derive(Default)]
pub struct PendingMessages {
    own: RefCell<Vec<OwnMessage>>,
    /// The stored checkpoint, followed by the queued messages of other tabs.
    others: RefCell<Vec<PendingMessage>>,
}

impl PendingMessages {
    pub fn add(&self, pending: PendingMessage) {
        let mut own = self.own.borrow_mut();
        let index = own.partition_point(|other| other.pending.name < pending.name);
        own.insert(index, OwnMessage { pending, is_stored: false });
    }

    pub fn mark_stored(&self, name: &str) {
        if let Some(own) = self.own.borrow_mut().iter_mut().find(|own| own.pending.name == name) {
            own.is_stored = true;
        }
    }

    pub fn has_own(&self, name: &str) -> bool {
        self.own.borrow().iter().any(|own| own.pending.name == name)
    }

    /// Returns the queued message with the message id `id`, from any tab.
    pub fn find_queued(&self, id: &str) -> Option<PendingMessage> {
        let own = self.own.borrow();
        let others = self.others.borrow();
        let mut all = own.iter().map(|own| &own.pending).chain(others.iter());
        all.find(|pending| !pending.is_checkpoint() && pending.message.id == id).cloned()
    }

    pub fn has_any_own(&self) -> bool {
        !self.own.borrow().is_empty()
    }

    pub fn remove(&self, name: &str) {
        self.own.borrow_mut().retain(|own| own.pending.name != name);
        self.others.borrow_mut().retain(|other| other.name != name);
    }

    pub fn remove_checkpoint(&self) {
        self.others.borrow_mut().retain(|other| !other.is_checkpoint());
    }

    /// Replaces the stored messages with `stored`. It lacks each message of this tab that another tab moved into the
    /// history while this one was suspended.
    pub fn replace_stored(&self, mut stored: Vec<PendingMessage>) {
        self.own
            .borrow_mut()
            .retain(|own| !own.is_stored || stored.iter().any(|other| other.name == own.pending.name));
        stored.retain(|other| !self.has_own(&other.name));
        self.others.replace(stored);
    }

    pub fn others(&self) -> Vec<PendingMessage> {
        self.others.borrow().clone()
    }

    pub fn checkpoint(&self) -> Option<PendingMessage> {
        self.others.borrow().first().filter(|first| first.is_checkpoint()).cloned()
    }

    /// Returns the creation time of the oldest queued message of another tab.
    pub fn foreign_waiting_since(&self) -> Option<f64> {
        self.others.borrow().iter().find(|other| !other.is_checkpoint()).map(|other| other.message.created_at)
    }

    pub fn has_foreign_messages(&self) -> bool {
        self.foreign_waiting_since().is_some()
    }

    pub fn list_queued(&self) -> Vec<QueuedMessage> {
        let own = self.own.borrow();
        let others = self.others.borrow();
        others
            .iter()
            .chain(own.iter().map(|own| &own.pending))
            .filter(|pending| !pending.is_checkpoint())
            .map(|pending| QueuedMessage { id: pending.message.id.clone(), text: pending.message.text("") })
            .collect()
    }
}
