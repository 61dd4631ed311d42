//! Decides which media files a request contains. Text files have already been converted to text.

use serde::{Deserialize, Serialize};

use super::items::{PromptItem, PromptSection};
use crate::{
    context::tokens::{
        token_count::{TokenCounter, estimate_media_tokens},
        window_inference::ModelConfig,
    },
    model::{FileLimits, Part, hash_text_32, json::deserializer::names},
};

/// The limits for the files of earlier turns in one request. Pinned messages are exempt.
const MAX_EARLIER_FILES: usize = 20;
const MAX_EARLIER_BYTES: usize = 20_000_000;
const MAX_REMEMBERED_FILES: usize = 64;

// An `Input` file belongs to the message that is being answered, so no learned limit excludes it.
names!(AttachmentPriority { Earlier = "earlier", Pinned = "pinned", Input = "input" });

#[derive(Serialize, Deserialize)]
pub struct Attachment {
    /// The index in the prompt's items.
    #[serde(skip)]
    item_index: usize,
    /// Identifies the file across requests.
    pub key: u32,
    #[serde(skip)]
    pub message_id: String,
    pub tokens: u32,
    pub bytes: usize,
    priority: AttachmentPriority,
}

/// Returns the media files of `items`, oldest first.
pub fn list_attachments(items: &[PromptItem]) -> Vec<Attachment> {
    let mut attachments = Vec::new();
    let mut last_sequence = None;
    let mut ordinal = 0;
    for (index, item) in items.iter().enumerate() {
        let Some(origin) = &item.origin else { continue };
        ordinal =
            if last_sequence.replace(origin.sequence) == Some(origin.sequence) { ordinal + 1 } else { 0 };
        let (Part::File(file), _) = &item.parts[0] else { continue };
        let priority = match item.section {
            PromptSection::Input => AttachmentPriority::Input,
            _ if origin.message.pinned => AttachmentPriority::Pinned,
            _ => AttachmentPriority::Earlier,
        };
        let key = hash_text_32(&format!("{} {ordinal} {}", origin.message.id, file.url_bytes()));
        attachments.push(Attachment {
            item_index: index,
            key,
            tokens: estimate_media_tokens(file),
            message_id: origin.message.id.clone(),
            bytes: file.url_bytes(),
            priority,
        });
    }
    attachments
}

/// Replaces each file with a note if it exceeds a limit, or if its key is in `retry_omitted_keys`.
pub fn omit_attachments(
    items: &mut [PromptItem],
    limits: &FileLimits,
    retry_omitted_keys: &[u32],
    count: TokenCounter,
) {
    let attachments = list_attachments(items);
    let is_excluded = |file: &Attachment| {
        retry_omitted_keys.contains(&file.key)
            || file.priority != AttachmentPriority::Input && limits.omitted_files.contains(&file.key)
    };
    let exempt =
        attachments.iter().filter(|file| file.priority != AttachmentPriority::Earlier && !is_excluded(file));
    let subtract_used =
        |limit: Option<u32>, used| limit.map_or(usize::MAX, |limit| (limit as usize).saturating_sub(used));
    let mut remaining_count = subtract_used(limits.max_count, exempt.clone().count()).min(MAX_EARLIER_FILES);
    let mut bytes =
        subtract_used(limits.max_bytes, exempt.map(|file| file.bytes).sum()).min(MAX_EARLIER_BYTES);
    for file in attachments.iter().rev() {
        let fits = remaining_count > 0 && file.bytes <= bytes;
        // An excluded file still counts toward the limits. Otherwise an older file would replace it.
        if file.priority == AttachmentPriority::Earlier && fits {
            remaining_count -= 1;
            bytes -= file.bytes;
        }
        if is_excluded(file) || file.priority == AttachmentPriority::Earlier && !fits {
            let item = &mut items[file.item_index];
            if let (Part::File(file), _) = &item.parts[0] {
                let note = file.to_prompt_text();
                let tokens = count(&note);
                item.parts[0] = (Part::text(note), tokens);
                item.is_clipped = true;
            }
        }
    }
}

/// The search, within one step, for the files that a provider accepts.
#[derive(Default, Serialize, Deserialize)]
pub struct AttachmentRetry {
    pub omitted_files: Vec<u32>,
    attempt_count: u32,
    is_about_bytes: bool,
}

impl AttachmentRetry {
    /// Omits more of the files in `sent`. Returns false if `sent` has no file of an earlier turn.
    pub fn omit_more(&mut self, sent: &[Attachment], limits: &FileLimits, is_about_bytes: bool) -> bool {
        self.is_about_bytes = is_about_bytes;
        let keys = |priority| sent.iter().filter(move |file| file.priority == priority).map(|file| file.key);
        let mut candidates: Vec<u32> =
            keys(AttachmentPriority::Earlier).chain(keys(AttachmentPriority::Pinned)).collect();
        if candidates.iter().any(|key| limits.suspect_files.contains(key)) {
            candidates.retain(|key| limits.suspect_files.contains(key));
        } else {
            // Most often the newest file was one too many.
            let omitted_count = match self.attempt_count {
                0 => 1,
                1 | 2 => candidates.len().div_ceil(2),
                3 => candidates.len().saturating_sub(1).max(1),
                _ => usize::MAX,
            };
            candidates.truncate(omitted_count);
            self.attempt_count += 1;
        }
        self.omitted_files.extend(&candidates);
        !candidates.is_empty()
    }
}

impl FileLimits {
    /// Returns the limits, or the defaults if they were learned too long ago or under another `config`.
    pub fn valid_for(&self, config: ModelConfig) -> Self {
        if config.is_still_valid(self.learned_at, self.learned_config) {
            self.clone()
        } else {
            Self::default()
        }
    }

    /// Records a request that succeeded with the files `sent`, and without those that `retry` omitted.
    pub fn record_accepted(&mut self, sent: &[Attachment], retry: &AttachmentRetry, config: ModelConfig) {
        *self = self.valid_for(config);
        let sent_count = sent.len() as u32;
        let omitted_keys = &retry.omitted_files;
        let bytes = sent.iter().map(|file| file.bytes as u32).sum();
        self.max_count = self.max_count.filter(|limit| sent_count <= *limit);
        self.max_bytes = self.max_bytes.map(|limit| limit.max(bytes));
        // One invalid file must not limit the valid ones, so a limit is learned only from a second rejection.
        if omitted_keys.iter().any(|key| !self.suspect_files.contains(key)) {
            match self.last_accepted_count.replace(sent_count) {
                Some(_) if retry.is_about_bytes => self.max_bytes = Some(bytes),
                Some(before) if before == sent_count => self.max_count = Some(sent_count),
                _ => {}
            }
        }
        for keys in [&mut self.omitted_files, &mut self.suspect_files] {
            keys.retain(|key| sent.iter().all(|file| file.key != *key));
        }
        if !omitted_keys.is_empty() {
            push_bounded(&mut self.omitted_files, omitted_keys);
            self.mark_learned(config);
        }
    }

    /// Records a request that was rejected with only the input's files. The cause may be something else, so they are
    /// sent again, and are the first to be omitted.
    pub fn record_rejected(&mut self, sent: &[Attachment], config: ModelConfig) {
        if !sent.is_empty() {
            *self = self.valid_for(config);
            push_bounded(&mut self.suspect_files, &sent.iter().map(|file| file.key).collect::<Vec<_>>());
            self.mark_learned(config);
        }
    }

    fn mark_learned(&mut self, config: ModelConfig) {
        self.learned_at = config.now;
        self.learned_config = config.key();
    }
}

fn push_bounded(keys: &mut Vec<u32>, new_keys: &[u32]) {
    keys.extend(new_keys);
    keys.drain(..keys.len().saturating_sub(MAX_REMEMBERED_FILES));
}
