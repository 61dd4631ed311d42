//! An open session: its in-memory copy of the chat, its caches and its lifecycle.

mod commit;
mod meter;
mod reload;
mod status;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use super::{
    job_tracker::JobTracker, pending_messages::PendingMessages, snapshot_publisher::SnapshotPublisher,
    title_requests::TitleRequests,
};
use crate::{
    context::{compaction::config::SummarizerState, tools::toolset::Toolset},
    history::Chat,
    model::{Error, ErrorCode, Event, Result, Usage},
    ports::{CancellationToken, FifoMutex, Transaction},
    session::{
        branch::reader::{IdHashCache, MessageCache},
        runtime::Runtime,
    },
    store::chats::CachedHeader,
};

/// A function that runs in a write transaction, and may change the chat's header and settings record.
pub type HeaderUpdate<'a, T = ()> = &'a dyn Fn(&Transaction, &mut Chat) -> Result<T>;

pub struct Session {
    runtime: Rc<Runtime>,
    id: String,
    jobs: JobTracker,
    pending: PendingMessages,
    title_requests: TitleRequests,
    /// Cancelled when the session is deleted or released.
    deleted: CancellationToken,
    summarizer_state: Cell<SummarizerState>,
    chat: RefCell<Rc<Chat>>,
    /// The stored header, if this tab wrote it.
    cached_header: RefCell<Option<CachedHeader>>,
    cache: RefCell<Rc<MessageCache>>,
    id_hashes: RefCell<Rc<IdHashCache>>,
    /// `None` if the app has no object for the session.
    publisher: Option<SnapshotPublisher>,
    /// Serializes reloads and writes, so that events are emitted in commit order.
    io_mutex: FifoMutex,
    /// Cancelled and replaced each time the status is published.
    status_published: RefCell<CancellationToken>,
    system_tokens: Cell<u32>,
    last_tools: RefCell<Rc<Toolset>>,
    /// The usage that the next write stores.
    unsaved_usage: Cell<Usage>,
    /// The last usage report was received after the session was opened.
    is_usage_fresh: Cell<bool>,
    has_tried_repair: Cell<bool>,
}

pub fn turn_recovered_error() -> Error {
    ErrorCode::Conflict.error("Another tab recovered this turn after this tab lost the session lock.")
}

impl Session {
    /// The session uses `chat` until it is refreshed. A chat without a revision is not stored yet.
    /// Only a session with `is_published` emits events to the app.
    pub fn new(runtime: &Rc<Runtime>, chat: Chat, is_published: bool) -> Rc<Self> {
        Rc::new(Self {
            runtime: runtime.clone(),
            id: chat.id().into(),
            jobs: JobTracker::default(),
            pending: PendingMessages::default(),
            title_requests: TitleRequests::default(),
            deleted: CancellationToken::default(),
            summarizer_state: Cell::default(),
            chat: RefCell::new(Rc::new(chat)),
            cached_header: RefCell::default(),
            cache: RefCell::default(),
            id_hashes: RefCell::default(),
            publisher: is_published.then(SnapshotPublisher::default),
            io_mutex: FifoMutex::default(),
            status_published: RefCell::default(),
            system_tokens: Cell::default(),
            last_tools: RefCell::new(runtime.tools.clone()),
            unsaved_usage: Cell::default(),
            is_usage_fresh: Cell::default(),
            has_tried_repair: Cell::default(),
        })
    }

    pub fn runtime(&self) -> &Rc<Runtime> {
        &self.runtime
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn chat(&self) -> Rc<Chat> {
        self.chat.borrow().clone()
    }

    pub(in crate::session) fn jobs(&self) -> &JobTracker {
        &self.jobs
    }

    pub(in crate::session) fn pending(&self) -> &PendingMessages {
        &self.pending
    }

    pub fn title_requests(&self) -> &TitleRequests {
        &self.title_requests
    }

    pub(in crate::session) fn summarizer_state(&self) -> SummarizerState {
        self.summarizer_state.get()
    }

    pub(in crate::session) fn set_summarizer_state(&self, state: SummarizerState) {
        self.summarizer_state.set(state);
    }

    /// Returns the tools of the last turn in this tab, or else the app's default tools.
    pub(in crate::session) fn last_tools(&self) -> Rc<Toolset> {
        self.last_tools.borrow().clone()
    }

    pub(in crate::session) fn set_last_tools(&self, tools: Rc<Toolset>) {
        self.last_tools.replace(tools);
    }

    pub fn unsaved_usage(&self) -> Usage {
        self.unsaved_usage.get()
    }

    /// Adds the `usage` of one request, which the next write stores.
    pub fn add_usage(&self, usage: Usage) {
        self.unsaved_usage.update(|unsaved| unsaved.plus(Usage { requests: 1.0, ..usage }));
    }

    /// Stops the running job.
    pub fn stop(&self, is_from_another_tab: bool) {
        self.jobs.stop(is_from_another_tab);
    }

    /// Returns true if this tab runs a turn or a compaction, or has a queued message.
    pub fn is_busy(&self) -> bool {
        self.jobs.activity().is_some() || self.pending.has_any_own()
    }

    /// Returns true if no job is queued and no background request runs.
    pub fn is_idle(&self) -> bool {
        self.jobs.job_count() == 0 && !self.title_requests.is_running()
    }

    /// Returns true if the session is deleted or released.
    pub fn is_deleted(&self) -> bool {
        self.deleted.is_cancelled()
    }

    /// Returns a token that is cancelled when the session is deleted or released.
    pub fn deleted_token(&self) -> CancellationToken {
        self.deleted.clone()
    }

    pub fn deleted_error(&self) -> Error {
        ErrorCode::NotFound
            .error(&format!("The session \"{}\" was deleted, alone or with its database.", self.id))
    }

    /// Stops all jobs and notifies the app. Returns `deleted_error()`.
    pub fn mark_deleted(&self) -> Error {
        if !self.is_deleted() {
            self.deleted.cancel();
            self.jobs.stop_all();
            self.emit(&Event::Deleted);
        }
        self.deleted_error()
    }

    /// Ends the background tasks of an idle session, without an event.
    pub(in crate::session) fn release(&self) {
        self.deleted.cancel();
    }

    pub fn clear_cache(&self) {
        self.cache.take();
        self.id_hashes.take();
    }

    /// Completes when the writes that have started have ended.
    pub async fn wait_for_writes(&self) {
        drop(self.io_mutex.lock().await);
    }
}
