//! A turn's options, and the parts of them that a chat's header stores.

use serde::{Deserialize, Serialize};

use super::{
    json::raw_json::RawJson,
    merge_metadata::{HlcTimestamp, Uid},
    tool_calls::PendingToolCall,
};

/// The options of a turn that still apply when it resumes after a suspension.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PersistedTurnOptions {
    pub model: Option<String>,
    pub options: RawJson,
    pub tools: Option<Vec<String>>,
}

impl PersistedTurnOptions {
    /// Returns these options, with the value from `earlier` for each one that is not set.
    pub fn or(self, earlier: &Self) -> Self {
        Self {
            model: self.model.or_else(|| earlier.model.clone()),
            options: if self.options.is_null() { earlier.options.clone() } else { self.options },
            tools: self.tools.or_else(|| earlier.tools.clone()),
        }
    }
}

/// The client and the options of one turn.
#[derive(Clone, Default)]
pub struct TurnConfig {
    /// Identifies the turn to the host, which stores its client and its tools.
    pub turn_number: u32,
    pub options: PersistedTurnOptions,
    pub context: String,
    pub has_own_client: bool,
    /// The turn's own client runs the tools instead of the session.
    pub client_runs_tools: bool,
}

/// How the last turn differed from the app's defaults. The meter uses it until the next turn.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LastTurn {
    pub model: Option<String>,
    pub tool_tokens: Option<u32>,
    pub had_own_client: bool,
}

/// A turn that waits for the app. No export or fork contains it, so that no copy of the chat can run its calls.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SuspendedTurn {
    /// Distinguishes it from the next suspension, whose calls may have the same ids.
    #[serde(rename = "name")]
    pub uid: Uid,
    #[serde(rename = "reply")]
    pub reply_uid: Uid,
    /// The reply's storage index.
    #[serde(rename = "slot")]
    pub reply_index: u32,
    #[serde(rename = "edited")]
    pub reply_edited_at: HlcTimestamp,
    /// The active branch does not end with the reply.
    #[serde(rename = "isAway")]
    pub is_off_branch: bool,
    pub calls: Vec<PendingToolCall>,
    #[serde(rename = "choices")]
    pub options: PersistedTurnOptions,
    /// The calls come from a client that runs the tools, so only such a client can resume the turn.
    #[serde(rename = "isDelegated")]
    pub client_runs_tools: bool,
    /// The number of completed steps.
    #[serde(rename = "steps")]
    pub step_count: u32,
    pub reasoning: ReasoningState,
}

/// Which of a reply's reasoning a provider still accepts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReasoningState {
    /// The reasoning in the parts before this index is bound to a prompt that has changed since.
    pub first_valid_index: u32,
    /// The last request, which the next must start with for the other reasoning to stay valid.
    pub prefix: Option<PromptPrefix>,
}

/// Identifies the content of a request, apart from its reasoning.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptPrefix {
    pub item_count: u32,
    pub hash: Uid,
}
