//! The size and the files of a request that was sent.

use serde::{Deserialize, Serialize};

use crate::context::{
    errors::overflow::ContextOverflow,
    prompt::{
        assembly::Prompt,
        attachments::{Attachment, list_attachments},
    },
    tokens::{
        budget::TokenLimits,
        window_inference::{RejectedRequest, RequestEstimate},
    },
};

const BYTES_PER_TOKEN: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct SentRequest {
    pub estimate: RequestEstimate,
    pub files: Vec<Attachment>,
    pub max_output: u32,
}

impl SentRequest {
    pub fn new(prompt: &Prompt) -> Self {
        let files = list_attachments(&prompt.items);
        Self { estimate: prompt.to_estimate(&files), files, max_output: prompt.get_max_output().unwrap_or(0) }
    }

    /// Removes the files at `indexes`, which the client did not send. Returns the ids of their messages.
    pub fn remove_files(&mut self, indexes: &[u32]) -> Vec<String> {
        let mut message_ids = Vec::new();
        for (index, file) in (0..).zip(std::mem::take(&mut self.files)) {
            if indexes.contains(&index) {
                self.estimate.estimated_tokens -= file.tokens;
                self.estimate.file_tokens -= file.tokens;
                message_ids.push(file.message_id);
            } else {
                self.files.push(file);
            }
        }
        message_ids
    }

    pub(super) fn to_rejected(&self, retry_count: u32) -> RejectedRequest {
        RejectedRequest { estimate: self.estimate, max_output: self.max_output, retry_count }
    }

    pub(super) fn file_keys(&self) -> impl Iterator<Item = u32> {
        self.files.iter().map(|file| file.key)
    }

    /// Returns true if the request exceeds the window that `overflow` states even without its files.
    pub(super) fn text_exceeds_window(&self, overflow: ContextOverflow, limits: TokenLimits) -> bool {
        let tokens = limits.request_tokens(self.estimate.text_tokens()).saturating_add(self.max_output);
        overflow.window.is_some_and(|window| tokens > window)
    }

    /// Returns true if the files may fit once the text is compacted: by the provider's counts, or else by the estimate.
    pub(super) fn may_fit_after_compaction(&self, overflow: ContextOverflow, limits: TokenLimits) -> bool {
        let Some((requested, window)) = overflow.requested.zip(overflow.window) else {
            return !self.estimate.is_mostly_files();
        };
        let message_tokens = self.estimate.text_tokens().saturating_sub(self.estimate.fixed_tokens);
        requested.saturating_sub(limits.to_model_tokens(message_tokens)) < window
    }

    pub(super) fn is_mostly_file_bytes(&self) -> bool {
        let file_bytes: usize = self.files.iter().map(|file| file.bytes).sum();
        file_bytes / BYTES_PER_TOKEN > self.estimate.text_tokens() as usize
    }
}
