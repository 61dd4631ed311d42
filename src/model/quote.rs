//! Words of folded messages that the model still gets.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::role::Role;

/// A passage with its words.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResolvedQuote {
    pub message_id: String,
    pub role: Role,
    /// The tool that the words went to or came from.
    #[serde(default)]
    pub tool: Option<String>,
    pub text: String,
    pub created_at: f64,
    /// Its index among the quotes, oldest first.
    pub order: u32,
    /// What it adds to the quotes before it in the list.
    pub tokens: u32,
}

impl ResolvedQuote {
    pub fn to_public(&self) -> Quote<'_> {
        Quote { message_id: &self.message_id, role: self.role, text: &self.text }
    }
}

/// The quotes of the active branch. The last is the first to give way.
pub type SharedQuotes = Rc<Vec<ResolvedQuote>>;

/// Words of a folded message that the model still gets, unchanged.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Quote<'a> {
    pub message_id: &'a str,
    #[cfg_attr(test, ts(type = "'user' | 'assistant'"))]
    pub role: Role,
    pub text: &'a str,
}
