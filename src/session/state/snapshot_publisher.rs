//! Tracks the state that the app has received, so that only changes are emitted.

use std::cell::{Cell, RefCell};

use crate::{
    context::quotes::sort_chronologically,
    model::{
        Activity, Context, Event, MessagePage, MessageView, PendingQuestion, PendingToolCall, ResolvedQuote,
        Result, Uid,
    },
    session::branch::{
        pages::{PAGE_SIZE, read_page},
        reader::BranchReader,
    },
};

/// More new messages than this are published as one history change instead of one event each.
const MAX_ANNOUNCED_MESSAGES: u32 = 256;
/// After a change of history, the snapshot grows by at most this many messages.
const MAX_SNAPSHOT_GROWTH: u32 = 500;

pub type Emit<'a> = &'a dyn Fn(&Event);

/// How a commit changed the active branch.
#[derive(Clone, Copy)]
pub enum HistoryDelta {
    /// Messages were added from this sequence number on.
    Added(u32),
    /// Messages may have changed from this sequence number on.
    Changed(u32),
}

pub struct SnapshotUpdate {
    kind: SnapshotUpdateKind,
    page: MessagePage,
    end: u32,
    pub has_losses: bool,
}

enum SnapshotUpdateKind {
    Added,
    /// The page replaces the messages from this sequence number on.
    From(u32),
    Whole,
}

pub struct PublishedStatus {
    pub state: Activity,
    pub context: Context,
    pub title: Option<String>,
    pub questions: Vec<PendingQuestion>,
    pub pending_calls: Vec<PendingToolCall>,
}

#[derive(Default)]
pub struct SnapshotPublisher {
    /// The sequence numbers at which the app's snapshot starts and ends.
    first: Cell<u32>,
    end: Cell<u32>,
    /// If false, the next update replaces the whole snapshot.
    is_current: Cell<bool>,
    status: RefCell<Option<PublishedStatus>>,
    /// The hash of the published quote list, and the number of quotes published from it.
    quotes: Cell<Option<(Uid, usize)>>,
}

impl SnapshotPublisher {
    pub fn mark_stale(&self) {
        self.is_current.set(false);
    }

    /// Resets the tracked state to that of an empty snapshot.
    pub fn clear(&self) {
        self.mark_stale();
        self.end.set(0);
        self.status.take();
        self.quotes.take();
    }

    /// `hash` identifies the list of which `quotes` is a prefix.
    pub fn publish_quotes(&self, hash: Uid, quotes: &[ResolvedQuote], emit: Emit) {
        if self.quotes.replace(Some((hash, quotes.len()))) != self.quotes.get() {
            emit(&Event::Quotes {
                quotes: sort_chronologically(quotes).into_iter().map(ResolvedQuote::to_public).collect(),
            });
        }
    }

    /// Reads the messages that the snapshot lacks after `delta`.
    pub fn read_update(
        &self,
        reader: &BranchReader,
        delta: Option<HistoryDelta>,
    ) -> Result<Option<SnapshotUpdate>> {
        let first = self.first.get();
        let end = reader.chat.branch.end;
        let delta = if self.is_current.get() { delta } else { Some(HistoryDelta::Changed(0)) };
        let is_incremental = self.end.get() > 0 && end <= self.end.get().saturating_add(MAX_SNAPSHOT_GROWTH);
        let (kind, from, limit) = match delta {
            None => return Ok(None),
            Some(HistoryDelta::Added(from)) if end.saturating_sub(from) <= MAX_ANNOUNCED_MESSAGES => {
                (SnapshotUpdateKind::Added, from, u32::MAX)
            }
            Some(HistoryDelta::Added(from) | HistoryDelta::Changed(from))
                if is_incremental && from > first && end.saturating_sub(first) >= PAGE_SIZE.min(end) =>
            {
                (SnapshotUpdateKind::From(from), from, u32::MAX)
            }
            _ if is_incremental => (SnapshotUpdateKind::Whole, 0, end.saturating_sub(first).max(PAGE_SIZE)),
            _ => (SnapshotUpdateKind::Whole, 0, PAGE_SIZE),
        };
        let (page, has_losses) = read_page(reader, from..end, limit)?;
        Ok(Some(SnapshotUpdate { kind, page, end, has_losses }))
    }

    /// Emits the `announced` message together with the update, so that the app never sees a partial change.
    pub fn publish_update(
        &self,
        SnapshotUpdate { kind, page, end, .. }: SnapshotUpdate,
        announced: Option<MessageView>,
        emit: Emit,
    ) {
        self.end.set(end);
        self.is_current.set(true);
        if let SnapshotUpdateKind::Added = kind {
            for message in page.messages {
                emit(&Event::Stored { message });
            }
            return;
        }
        if let Some(message) = announced {
            emit(&Event::Stored { message });
        }
        match kind {
            SnapshotUpdateKind::From(from) => {
                emit(&Event::Page { from, to: u32::MAX, messages: page.messages, has_earlier: None })
            }
            _ => self.publish_first_page(page, u32::MAX, emit),
        }
        emit(&Event::HistoryChanged);
    }

    /// Reads the page before the snapshot, or all pages back to the sequence number `through`.
    pub fn read_earlier(&self, reader: &BranchReader, through: Option<u32>) -> Result<Option<MessagePage>> {
        let first = self.first.get();
        let limit =
            through.map_or(PAGE_SIZE, |through| first.saturating_sub(through).next_multiple_of(PAGE_SIZE));
        if first == 0 || limit == 0 {
            return Ok(None);
        }
        let (page, _) = read_page(reader, 0..first, limit)?;
        Ok(Some(page))
    }

    pub fn publish_earlier(&self, page: MessagePage, emit: Emit) {
        self.publish_first_page(page, self.first.get(), emit);
    }

    fn publish_first_page(&self, page: MessagePage, to: u32, emit: Emit) {
        self.first.set(page.messages.first().filter(|_| page.has_more).map_or(0, |view| view.sequence));
        emit(&Event::Page { from: 0, to, messages: page.messages, has_earlier: Some(page.has_more) });
    }

    pub fn publish_status_changes(&self, status: PublishedStatus, emit: Emit) {
        if let Some(before) = self.status.take() {
            let context = status.context;
            if context != before.context {
                emit(&Event::ContextChanged { context });
            }
            if context.pressure != before.context.pressure {
                emit(&Event::ContextPressureChanged { context });
            }
            if let Some(title) = status.title.as_ref().filter(|_| status.title != before.title) {
                emit(&Event::TitleChanged { title });
            }
            if !status.questions.is_empty() && status.questions != before.questions {
                emit(&Event::QuestionsAsked { questions: &status.questions });
            }
            if status.pending_calls.iter().any(|call| !before.pending_calls.contains(call)) {
                emit(&Event::ToolCallsPending { calls: &status.pending_calls });
            }
            if status.state != before.state {
                emit(&Event::StateChanged { state: status.state });
            }
        }
        self.status.replace(Some(status));
    }
}
