//! Publishes a session's events and status to the app.

use super::Session;
use crate::{
    model::{Activity, Error, Event, Message, MessageView},
    ports::CancellationToken,
    session::state::snapshot_publisher::PublishedStatus,
};

impl Session {
    pub fn emit(&self, event: &Event) {
        if self.publisher.is_some() {
            self.runtime.host.emit(&self.id, event);
        }
    }

    pub fn emit_error(&self, error: &Error) {
        self.emit(&Event::Error { error });
    }

    /// Notifies other tabs of a write, also if the session is not published.
    pub(in crate::session) fn emit_committed(&self) {
        self.runtime.host.emit(&self.id, &Event::Committed);
    }

    /// Returns the view of the running turn's `reply`, with the position that it will be stored at.
    pub fn reply_view(&self, reply: &Message) -> MessageView {
        let chat = self.chat();
        MessageView::uncompacted(chat.branch.end, chat.reply_branch(), reply)
    }

    pub fn set_activity(&self, activity: Option<Activity>) {
        if self.jobs.set_activity(activity) {
            self.publish_status();
        }
    }

    /// Publishes the `activity` that another tab reported.
    pub fn observe_remote_activity(&self, activity: Activity) {
        self.jobs.set_remote_activity(activity);
        self.publish_status();
    }

    /// Returns true if this tab runs a turn or a compaction.
    pub fn has_local_activity(&self) -> bool {
        self.jobs.activity().is_some()
    }

    /// Returns a token that is cancelled when the status is next published.
    pub fn next_status(&self) -> CancellationToken {
        self.status_published.borrow().clone()
    }

    pub fn publish_status(&self) {
        let Some(publisher) = self.publisher.as_ref().filter(|_| !self.is_deleted()) else { return };
        let chat = self.chat();
        let meter = self.meter(&chat);
        let context = meter.snapshot();
        let questions = &chat.state().questions;
        let pending_calls = chat.state().turn.pending_calls();
        let awaits_user = !questions.is_empty() || !pending_calls.is_empty();
        let inactive_state = if awaits_user { Activity::AwaitingUser } else { Activity::Idle };
        let own_state = self.jobs.activity();
        let state = own_state.or(self.jobs.remote_activity()).unwrap_or(inactive_state);
        publisher.publish_quotes(chat.state().quotes_hash, meter.quotes(), &|event| self.emit(event));
        self.emit(&Event::Status {
            header: chat.header.to_header(),
            state,
            own_state: own_state.unwrap_or_default(),
            context,
            usage: chat.header.usage.plus(self.unsaved_usage.get()),
            questions,
            pending_calls,
            queued: self.pending.list_queued(),
        });
        let status = PublishedStatus {
            state,
            context,
            title: chat.header.title.clone(),
            questions: questions.clone(),
            pending_calls: pending_calls.to_vec(),
        };
        publisher.publish_status_changes(status, &|event| self.emit(event));
        self.status_published.take().cancel();
    }

    /// Makes the next refresh publish the full state, for an app that has a new, empty snapshot.
    pub fn reset_snapshot(&self) {
        if let Some(publisher) = &self.publisher {
            publisher.clear();
        }
        self.emit(&Event::Settings { settings: self.chat().settings() });
    }
}
