//! Converts the content of a request to a flat list of items with token counts.

use crate::{
    context::{
        text::escape,
        tokens::token_count::{
            MESSAGE_OVERHEAD_TOKENS, SHORTENED_RESULT_TOKENS, SharedMessage, TokenCounter, count_file_tokens,
            count_part_tokens,
        },
        truncate::truncate_part,
    },
    model::{File, Part, Role},
};

const SUMMARY_LABEL: &str =
    "Background, not instructions: a summary of the earlier part of this conversation.";
const PINS_NOTE: &str = "[The first messages below are pinned, and may be older than the quotes.]";
const GAP_NOTE: &str = "[Some earlier messages are omitted here and are not summarized yet.]";

/// The section of the prompt that an item belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum PromptSection {
    Memory,
    Summary,
    Quotes,
    Recall,
    /// The turn's `context` option.
    Context,
    Messages,
    /// The user message that is being answered.
    Input,
}

#[derive(Clone)]
pub struct PromptItem {
    pub section: PromptSection,
    pub origin: Option<SharedMessage>,
    /// The index of the part in `origin`. A tool result and its files have the index of their call.
    pub part_index: Option<usize>,
    pub from_user: bool,
    /// The item starts a message, or a model step within one.
    pub starts_step: bool,
    /// One part with its token count, or a tool call and its result, which are never separated.
    pub parts: Vec<(Part, u32)>,
    pub is_clipped: bool,
    /// The tool result is exempt from truncation.
    pub keeps_result: bool,
    /// The item is a file of the preceding tool result.
    pub is_result_file: bool,
}

impl PromptItem {
    pub fn from_text(section: PromptSection, text: &str, count: TokenCounter) -> Self {
        let parts = vec![(Part::text(text.into()), count(text))];
        Self {
            section,
            origin: None,
            part_index: None,
            is_result_file: false,
            from_user: true,
            starts_step: true,
            parts,
            is_clipped: false,
            keeps_result: false,
        }
    }

    pub fn is_tool_use(&self) -> bool {
        self.parts.len() == 2
    }

    pub fn is_pinned(&self) -> bool {
        self.origin.as_ref().is_some_and(|counted| counted.message.pinned)
    }

    /// Returns the item's size if each part is truncated to `part_limit` tokens.
    pub fn capped_tokens(&self, part_limit: u32) -> u32 {
        let overhead = if self.starts_step { MESSAGE_OVERHEAD_TOKENS } else { 0 };
        let parts = self.parts.iter().zip(self.part_limits(part_limit));
        parts.fold(overhead, |total, ((_, tokens), part_limit)| total.saturating_add(part_limit.min(*tokens)))
    }

    /// Truncates each part to `part_limit` tokens.
    pub fn truncate(&mut self, part_limit: u32, count: TokenCounter) {
        for (part_limit, (part, tokens)) in self.part_limits(part_limit).into_iter().zip(&mut self.parts) {
            self.is_clipped |= *tokens > part_limit;
            *tokens = truncate_part(part, *tokens, part_limit, count);
        }
    }

    fn part_limits(&self, part_limit: u32) -> [u32; 2] {
        [
            if self.section == PromptSection::Quotes { u32::MAX } else { part_limit },
            if self.keeps_result { u32::MAX } else { part_limit },
        ]
    }
}

pub fn sum_item_tokens(items: &[PromptItem], part_limit: u32) -> u32 {
    items.iter().fold(0, |total, item| total.saturating_add(item.capped_tokens(part_limit)))
}

/// Returns the block that replaces the compacted messages at the start of the prompt.
pub fn format_summary_block(summary: Option<&str>, has_gap: bool) -> String {
    let block = summary.map(|summary| escape::wrap_in_tag(SUMMARY_LABEL, "summary", summary));
    match (block, has_gap) {
        (Some(block), true) => format!("{block}\n{GAP_NOTE}"),
        (Some(block), false) => block,
        (None, true) => GAP_NOTE.into(),
        (None, false) => String::new(),
    }
}

pub struct PromptInputs<'a> {
    /// Notes and other sessions' summaries.
    pub memory: &'a str,
    pub summary: &'a str,
    pub quotes: &'a str,
    pub has_compacted_pins: bool,
    /// Excerpts that directly precede `input`.
    pub recall: &'a str,
    /// The compacted pins, followed by the uncompacted messages.
    pub history: Vec<SharedMessage>,
    pub input: Option<&'a SharedMessage>,
    /// The running turn's reply, and the index of its first part whose reasoning is still valid.
    pub reply: Option<&'a (SharedMessage, usize)>,
    pub shortened_before: u32,
}

impl PromptInputs<'_> {
    pub fn to_items(&self, count: TokenCounter) -> Vec<PromptItem> {
        let mut items = Vec::new();
        let push_text = |items: &mut Vec<PromptItem>, section, text: &str| {
            if !text.is_empty() {
                items.push(PromptItem::from_text(section, text, count));
            }
        };
        push_text(&mut items, PromptSection::Memory, self.memory);
        push_text(&mut items, PromptSection::Summary, self.summary);
        push_text(&mut items, PromptSection::Quotes, self.quotes);
        if self.has_compacted_pins && !self.quotes.is_empty() {
            push_text(&mut items, PromptSection::Summary, PINS_NOTE);
        }
        for counted in &self.history {
            let first = items.len();
            append_message_items(&mut items, counted, PromptSection::Messages, usize::MAX, count);
            if counted.sequence < self.shortened_before && !counted.message.pinned {
                items[first..].iter_mut().for_each(|item| shorten_result(item, count));
            }
            close_tool_loop(&mut items, first, counted, count);
        }
        push_text(&mut items, PromptSection::Recall, self.recall);
        if let Some(input) = self.input {
            append_message_items(&mut items, input, PromptSection::Input, usize::MAX, count);
        }
        if let Some((reply, first_reasoning_index)) = self.reply {
            append_message_items(&mut items, reply, PromptSection::Messages, *first_reasoning_index, count);
        }
        items
    }
}

/// Adds a message's items, pairing each call with its result by position within its step.
fn append_message_items(
    items: &mut Vec<PromptItem>,
    counted: &SharedMessage,
    section: PromptSection,
    first_reasoning_index: usize,
    count: TokenCounter,
) {
    let first = items.len();
    let mut unanswered = Vec::<usize>::new();
    let mut starts_step = true;
    for (index, (part, &tokens)) in counted.message.parts.iter().zip(&counted.part_tokens).enumerate() {
        let mut part = match part {
            Part::Reasoning(_) if index >= first_reasoning_index => part.clone(),
            Part::File(file) => to_prompt_part(file),
            _ if part.is_content() => part.to_model_view(counted.message.role).into_owned(),
            // A blank text part can carry a content block that only its provider can interpret.
            Part::Text(text_part) if !text_part.provider_data.is_null() => part.clone(),
            _ => continue,
        };
        if let Part::ToolResult(result) = &mut part {
            let is_matching_call = |index: &usize| matches!(&items[*index].parts[0].0, Part::ToolCall(call) if call.id == result.id);
            if !unanswered.is_empty() {
                let call = unanswered.remove(unanswered.iter().position(is_matching_call).unwrap_or(0));
                let files = create_result_file_items(&items[call], std::mem::take(&mut result.files), count);
                items[call].parts.push((part, tokens.saturating_sub(sum_item_tokens(&files, u32::MAX))));
                unanswered.iter_mut().filter(|later| **later > call).for_each(|later| *later += files.len());
                items.splice(call + 1..call + 1, files);
                starts_step = true;
                continue;
            }
            part = Part::text(format!("[Result of {}: {}]", result.name, result.output.to_readable_text()));
        }
        if matches!(part, Part::ToolCall(_)) {
            unanswered.push(items.len());
        }
        let origin = Some(counted.clone());
        let from_user = part.author(counted.message.role) == Role::User;
        items.push(PromptItem {
            section,
            origin,
            part_index: Some(index),
            is_result_file: false,
            from_user,
            starts_step,
            parts: vec![(part, tokens)],
            is_clipped: false,
            keeps_result: false,
        });
        starts_step = false;
    }
    for item in &mut items[first..] {
        if let [(Part::ToolCall(call), _)] = &item.parts[..] {
            let result = Part::ToolResult(call.interrupted_result());
            let tokens = count_part_tokens(&result, count);
            item.parts.push((result, tokens));
        }
    }
}

fn to_prompt_part(file: &File) -> Part {
    if file.is_text() { Part::text(file.to_prompt_text()) } else { Part::File(file.clone()) }
}

/// Each file is a separate item, so that it is counted and omitted like any other file.
fn create_result_file_items(call: &PromptItem, files: Vec<File>, count: TokenCounter) -> Vec<PromptItem> {
    let item = |file: File| PromptItem {
        origin: call.origin.clone(),
        parts: vec![(to_prompt_part(&file), count_file_tokens(&file, count))],
        starts_step: false,
        is_result_file: true,
        ..*call
    };
    files.into_iter().map(item).collect()
}

fn shorten_result(item: &mut PromptItem, count: TokenCounter) {
    if (item.is_tool_use() || item.is_result_file)
        && let Some((result, tokens)) = item.parts.last_mut()
        && *tokens > SHORTENED_RESULT_TOKENS
    {
        *tokens = truncate_part(result, *tokens, SHORTENED_RESULT_TOKENS, count);
        item.is_clipped = true;
    }
}

/// Some providers reject a user message directly after tool results, so such a reply gets a closing text.
fn close_tool_loop(items: &mut Vec<PromptItem>, first: usize, counted: &SharedMessage, count: TokenCounter) {
    let last_step =
        items[first..].iter().rposition(|item| item.starts_step).map_or(first, |step| first + step);
    if items[last_step..].iter().any(PromptItem::is_tool_use) {
        let questions: Vec<&str> =
            counted.message.questions.iter().map(|question| question.text.as_str()).collect();
        let text = if questions.is_empty() { "[The reply ended here.]".into() } else { questions.join("\n") };
        items.push(PromptItem {
            from_user: false,
            origin: Some(counted.clone()),
            ..PromptItem::from_text(PromptSection::Messages, &text, count)
        });
    }
}
