//! The events and results that the engine sends to the app.

use serde::Serialize;

use super::{
    error::Error,
    header::{PendingQuestion, SessionRecord},
    json::{deserializer::names, raw_json::RawJson},
    message::MessageView,
    note::{Note, NoteChange},
    part::Part,
    quote::Quote,
    request::Request,
    settings::Settings,
    tool_calls::PendingToolCall,
    usage::Usage,
};
use crate::platform::JsonValue;

names!(Activity {
    Idle = "idle",
    Thinking = "thinking",
    Responding = "responding",
    AwaitingUser = "awaitingUser",
    Compacting = "compacting",
});
names!(Pressure { Normal = "normal", Warning = "warning", Critical = "critical" });
names!(TurnOutcome { Completed = "completed", AwaitingUser = "awaitingUser", Interrupted = "interrupted" });
names!(CompactionTrigger {
    Manual = "manual",
    Threshold = "threshold",
    MaxMessages = "maxMessages",
    Overflow = "overflow",
    Repair = "repair",
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ContextSnapshot"))]
pub struct Context {
    pub current_tokens: u32,
    pub max_tokens: Option<u32>,
    /// currentTokens / maxTokens: a fraction, like the thresholds.
    pub percent_used: Option<f64>,
    pub pressure: Option<Pressure>,
    pub is_estimate: bool,
    /// The token count at which automatic compaction starts. Null if it is disabled.
    pub compact_at: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SessionHeader"))]
pub struct Header<'a> {
    id: &'a str,
    title: &'a Option<String>,
    created_at: f64,
    updated_at: f64,
    message_count: u32,
    summary: &'a Option<String>,
    /// The start of the newest user or assistant message, up to 200 characters. Null while there is none.
    preview: &'a Option<String>,
    /// The setting with the same name.
    metadata: &'a RawJson,
    /// The setting with the same name.
    private: bool,
    /// Describes the lost data. Present only if the chat's header or settings are corrupt.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(as = "Option<String>", optional))]
    damage: &'a Option<String>,
}

impl SessionRecord {
    pub fn to_header(&self) -> Header<'_> {
        Header {
            id: &self.id,
            title: &self.title,
            created_at: self.created_at,
            updated_at: self.updated_at.floor(),
            message_count: self.state.message_count,
            summary: &self.state.summary,
            preview: &self.state.preview,
            metadata: &self.metadata,
            private: self.private,
            damage: &self.damage,
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireCompaction"))]
pub struct Compaction {
    pub summary: Option<MessageView>,
    pub was_hard_trim: bool,
    pub error: Option<Error>,
    pub trigger: CompactionTrigger,
    /// The number of user and assistant messages that were removed from the prompt.
    pub compacted_count: u32,
    /// The number of messages that an automatic compaction skipped, since it reads only the newest eight windows.
    pub skipped_count: u32,
    pub tokens_before: u32,
    pub tokens_after: u32,
    /// True if summarizing failed with an error that is not transient.
    #[serde(skip)]
    pub may_fail_again: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireTurnResult"))]
pub struct TurnResult {
    pub outcome: TurnOutcome,
    pub reply: Option<MessageView>,
    /// The messages that were truncated in the request, or had files omitted from it.
    pub clipped_message_ids: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WirePreview"))]
pub struct Preview {
    pub context: Context,
    pub tokens: TokenBreakdown,
    pub request: Request,
    /// True if sending the request would compact first.
    pub will_compact: bool,
}

/// A request's token count by section.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TokenBreakdown {
    pub system: u32,
    pub tools: u32,
    pub memory: u32,
    pub summary: u32,
    pub quotes: u32,
    pub recall: u32,
    pub messages: u32,
    pub draft: u32,
}

impl TokenBreakdown {
    pub fn total(&self) -> u32 {
        self.system
            + self.tools
            + self.memory
            + self.summary
            + self.quotes
            + self.recall
            + self.messages
            + self.draft
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SessionList {
    /// The stored header records, not deserialized.
    #[cfg_attr(test, ts(as = "Vec<StoredHeader>"))]
    pub heads: Vec<JsonValue>,
    pub cursor: Option<String>,
    /// The cursor after each session, if `withCursors` was set.
    pub cursors: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SearchHit {
    pub session_id: String,
    pub message_id: String,
    pub sequence: u32,
    pub compacted: bool,
    pub score: f64,
    /// Plain text, never markup.
    pub snippet: String,
    /// UTF-16 offsets into `snippet`.
    #[cfg_attr(test, ts(type = "[start: number, end: number][]"))]
    pub highlights: Vec<(u32, u32)>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct QueuedMessage {
    pub id: String,
    pub text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct MessagePage {
    pub messages: Vec<MessageView>,
    pub has_more: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "CoreEvent"))]
pub enum Event<'a> {
    // These events update the app's snapshot.
    Status {
        header: Header<'a>,
        state: Activity,
        /// This tab's own activity, which is broadcast to other tabs.
        own_state: Activity,
        context: Context,
        usage: Usage,
        questions: &'a [PendingQuestion],
        pending_calls: &'a [PendingToolCall],
        queued: Vec<QueuedMessage>,
    },
    Settings {
        settings: &'a Settings,
    },
    Quotes {
        quotes: Vec<Quote<'a>>,
    },
    /// Replaces the snapshot's messages from the sequence number `from` up to `to`.
    Page {
        from: u32,
        to: u32,
        messages: Vec<MessageView>,
        has_earlier: Option<bool>,
    },
    Stored {
        message: MessageView,
    },
    /// The streaming reply, or null if streaming ended without a reply.
    Draft {
        message: Option<MessageView>,
    },
    /// The last checkpoint of a reply that another tab is streaming.
    Checkpoint {
        message: Option<MessageView>,
    },
    Delta {
        index: u32,
        is_reasoning: bool,
        text: &'a str,
    },
    PartSet {
        index: u32,
        part: &'a Part,
    },
    ToolInputDelta {
        message_id: &'a str,
        id: &'a str,
        name: &'a str,
        text: &'a str,
    },
    /// Other tabs must reload the session.
    Committed,
    /// The database was cleared. This event belongs to no session.
    Cleared,
    /// Reports corruption. It is delivered as an `error` event once the app has a listener.
    Damaged {
        what: &'a str,
    },

    // These events are forwarded to the app's listeners.
    StateChanged {
        state: Activity,
    },
    MessageUpdated {
        message: MessageView,
    },
    HistoryChanged,
    /// The chat was continued both here and on another device, and now has a branch for each.
    Diverged,
    /// Another device deleted the chat, which now has only what that device had not received.
    SurvivedDeletion,
    QuestionsAsked {
        questions: &'a [PendingQuestion],
    },
    ToolCallsPending {
        calls: &'a [PendingToolCall],
    },
    ContextChanged {
        context: Context,
    },
    ContextPressureChanged {
        context: Context,
    },
    CompactionProgress {
        #[cfg_attr(test, ts(type = "'memoryFlush' | 'summary'"))]
        step: &'static str,
        done: u32,
        total: u32,
    },
    ContextCompacted {
        compaction: &'a Compaction,
    },
    MemoryChanged {
        note: Note,
        change: NoteChange,
    },
    TitleChanged {
        title: &'a str,
    },
    Deleted,
    Error {
        error: &'a Error,
    },
}

/// The fields of a serialized `SessionRecord` from which TypeScript builds a `Header`.
#[cfg(test)]
#[derive(ts_rs::TS)]
#[ts(rename_all = "camelCase")]
#[expect(dead_code, reason = "Only TypeScript reads it.")]
struct StoredHeader {
    id: String,
    title: Option<String>,
    created_at: f64,
    updated_at: f64,
    metadata: RawJson,
    private: bool,
    damage: Option<String>,
    #[ts(type = "{ count: number; summary: string | null; preview: string | null }")]
    standing: (),
}
