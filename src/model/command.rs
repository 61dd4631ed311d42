//! The commands that TypeScript sends to the core. Each is an object whose `type` names the variant.

use serde::Deserialize;

use super::{
    event::Activity,
    json::{deserializer::read_with, raw_json::RawJson, validate::InputValue},
    part::Part,
    tool_calls::ToolCallResolution,
    turn::{PersistedTurnOptions, TurnConfig},
};

/// The id of a session or a message.
pub struct ValidatedId(pub String);
read_with!(ValidatedId, |input: &InputValue| input.parse_id().map(ValidatedId));

pub struct PositiveLimit(pub u32);
read_with!(PositiveLimit, |input: &InputValue| input.parse_positive().map(PositiveLimit));

pub struct NonBlankString(pub String);
read_with!(NonBlankString, |input: &InputValue| input.parse_non_blank_string().map(NonBlankString));

/// The parts of a user message.
pub struct UserInput(pub Vec<Part>);
read_with!(UserInput, |input: &InputValue| Part::parse_all(input, true).map(UserInput));

/// A method of `Sessions`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(tag = "type", optional_fields = nullable))]
pub enum Command {
    Start {
        #[serde(default)]
        id: Option<ValidatedId>,
        #[serde(default)]
        title: Option<String>,
        #[serde(default)]
        #[cfg_attr(test, ts(optional = nullable))]
        settings: InputValue,
        #[serde(default)]
        #[cfg_attr(test, ts(optional = nullable))]
        needs_snapshot: bool,
    },
    Get {
        id: String,
        /// True if the app has no snapshot of the session, even if the session is open.
        #[serde(default)]
        #[cfg_attr(test, ts(optional = nullable))]
        needs_snapshot: bool,
    },
    /// The app no longer has an object for the session.
    Release {
        id: String,
    },
    List {
        #[serde(default)]
        #[cfg_attr(test, ts(optional = nullable))]
        cursor: String,
        #[serde(default)]
        limit: Option<PositiveLimit>,
        /// If true, scans for chats that corruption removed from the list. Otherwise only the first complete list does.
        #[serde(default)]
        #[cfg_attr(test, ts(optional = nullable))]
        checks: bool,
        #[serde(default)]
        #[cfg_attr(test, ts(optional = nullable))]
        with_cursors: bool,
    },
    Delete {
        id: ValidatedId,
    },
    /// Returns the new session's id.
    Fork(ForkRequest),
    Search {
        query: String,
        #[serde(default)]
        session_id: Option<ValidatedId>,
        #[serde(default)]
        limit: Option<PositiveLimit>,
    },
    ListNotes {
        #[serde(default)]
        session_id: Option<ValidatedId>,
        #[serde(default)]
        #[cfg_attr(test, ts(optional = nullable))]
        every_scope: bool,
    },
    SaveNote {
        note: InputValue,
    },
    DeleteNote {
        path: String,
        #[serde(default)]
        session_id: Option<ValidatedId>,
    },
    ClearNotes,
    Clear,
    GetDatabaseId,
    /// Returns the ids of the chats that are still in format 1.
    ListOutdated,
    Upgrade {
        id: String,
    },
    /// Passes the chat's export lines to the function `write` in batches.
    ExportSession {
        id: ValidatedId,
        write: InputValue,
    },
    ExportNotes,
    ImportSession {
        lines: InputValue,
    },
    ImportNewSessions {
        chats: InputValue,
    },
    ImportNotes {
        lines: InputValue,
    },
    Changes(ChangesRequest),
    /// Returns the ids of the chats whose pending changes may be ready to merge.
    ListDue,
    Apply(ApplyRequest),
    Close,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct ChangesRequest {
    #[serde(default)]
    pub cursor: Option<String>,
    #[serde(default)]
    pub limit: Option<PositiveLimit>,
    #[serde(default)]
    pub session_id: Option<ValidatedId>,
    pub database_id: String,
}

/// The changes of one chat, or of the global notes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct ApplyRequest {
    #[serde(default)]
    pub session_id: Option<ValidatedId>,
    pub changes: InputValue,
    pub database_id: String,
    /// If true, waits for a running turn to end.
    pub waits_for_turn: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct ForkRequest {
    pub id: ValidatedId,
    #[serde(default)]
    pub through_message_id: Option<String>,
    #[serde(default)]
    #[cfg_attr(test, ts(optional = nullable))]
    pub from_summary: bool,
    #[serde(default)]
    pub title: Option<String>,
}

/// A method of an open `Session`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(tag = "type", optional_fields = nullable))]
pub enum SessionCommand {
    Send(TurnRequest),
    Edit(TurnRequest),
    Regenerate(TurnRequest),
    ResolveToolCall(TurnRequest),
    ContinueReply(TurnRequest),
    CancelQueued {
        id: String,
    },
    UpdateMessage {
        message_id: String,
        change: InputValue,
    },
    Stop {
        #[serde(default)]
        #[cfg_attr(test, ts(optional = nullable))]
        from_another_tab: bool,
    },
    Compact {
        #[serde(default)]
        focus: Option<String>,
        #[serde(default)]
        through_message_id: Option<String>,
    },
    Append {
        messages: InputValue,
    },
    SwitchBranch {
        message_id: String,
        index: u32,
    },
    DeleteMessage {
        message_id: String,
    },
    Pin {
        message_id: String,
        pinned: bool,
    },
    EditSummary {
        text: NonBlankString,
        #[serde(default)]
        summary_id: Option<String>,
    },
    UndoCompaction {
        #[serde(default)]
        summary_id: Option<String>,
    },
    DropQuote {
        message_id: String,
    },
    GetMessages {
        #[serde(default)]
        before: Option<u32>,
        #[serde(default)]
        limit: Option<u32>,
    },
    GetMessage {
        message_id: String,
    },
    LoadEarlier {
        #[serde(default)]
        through: Option<u32>,
    },
    Preview {
        #[serde(default)]
        draft: Option<UserInput>,
    },
    SetTitle {
        title: String,
    },
    UpdateSettings {
        settings: InputValue,
    },
    /// Another tab has committed.
    Refresh,
    /// Reports the activity of another tab.
    Observe {
        state: Activity,
    },
    IsAtWork,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct TurnRequest {
    pub message_id: Option<String>,
    pub input: Option<UserInput>,
    pub id: Option<ValidatedId>,
    pub reply_id: Option<ValidatedId>,
    #[cfg_attr(test, ts(optional = nullable))]
    pub metadata: RawJson,
    pub model: Option<String>,
    #[cfg_attr(test, ts(optional = nullable))]
    pub options: RawJson,
    pub tools: Option<Vec<String>>,
    pub context: Option<String>,
    /// Identifies the turn in its callbacks.
    #[cfg_attr(test, ts(optional = nullable))]
    pub turn: u32,
    #[cfg_attr(test, ts(optional = nullable))]
    pub has_client: bool,
    #[cfg_attr(test, ts(optional = nullable))]
    pub runs_tools: bool,
    pub answer: Option<ToolCallResolution>,
    pub resume: Option<bool>,
    pub tool_call_id: Option<String>,
}

impl TurnRequest {
    pub fn take_config(&mut self) -> TurnConfig {
        TurnConfig {
            turn_number: self.turn,
            options: PersistedTurnOptions {
                model: self.model.take(),
                options: self.options.clone(),
                tools: self.tools.take(),
            },
            context: self.context.take().unwrap_or_default(),
            has_own_client: self.has_client,
            client_runs_tools: self.runs_tools,
        }
    }
}
