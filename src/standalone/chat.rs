//! The app's history together with its state, as the meter sees it.

use std::ops::Range;

use super::{
    history::AppHistory,
    options::CallOptions,
    plain_range::PlainRange,
    state::{Checkpoint, State},
};
use crate::{
    context::{
        meter::{ContextMeter, HistoryView, MeterConfig},
        prompt::{items::format_summary_block, turn_input::TurnInput},
        quotes::{format_quote_block, list_quoted_depths, render_quotes, resolve_quotes},
        tokens::token_count::{SharedMessage, count_block_tokens, count_tool_tokens},
    },
    model::{Part, ResolvedQuote, Result, Role, SummarizerKind, join_paragraphs},
};

/// The end of the history that a request is made for.
pub struct Turn {
    /// The user message that is being answered. `None` between two turns.
    pub input: Option<SharedMessage>,
    /// The reply so far, and the index of its first part whose reasoning is still valid.
    pub reply: Option<(SharedMessage, usize)>,
    /// The number of messages before `input`.
    pub history_end: u32,
}

impl Turn {
    pub fn between_turns(history_end: u32) -> Self {
        Self { input: None, reply: None, history_end }
    }

    /// A turn is running if the history ends with a user message, or with its reply's tool call or result.
    pub fn from_history(history: &AppHistory) -> Result<Self> {
        let mut last_two =
            history.read_range(history.message_count.saturating_sub(2)..history.message_count)?;
        let reply = last_two.pop_if(|last| {
            matches!(last.message.parts.last(), Some(Part::ToolCall(_) | Part::ToolResult(_)))
        });
        Ok(match last_two.pop().filter(|input| input.message.role == Role::User) {
            Some(input) => {
                Self { history_end: input.sequence, input: Some(input), reply: reply.map(|reply| (reply, 0)) }
            }
            None => Self::between_turns(history.message_count),
        })
    }

    pub fn reply_sequence(&self) -> u32 {
        self.history_end + u32::from(self.input.is_some())
    }

    pub fn reply_part_count(&self) -> u32 {
        self.reply.as_ref().map_or(0, |(reply, _)| reply.message.parts.len() as u32)
    }
}

/// The text that stands for the compacted messages.
#[derive(Default)]
struct Background {
    /// An extractive summary ends with its rendered quotes.
    summary: Option<String>,
    rendered_quote_bytes: u32,
    summary_tokens: u32,
    quotes: Vec<ResolvedQuote>,
    quote_tokens: u32,
}

impl Background {
    fn resolve(checkpoint: &Checkpoint, history: &AppHistory) -> Result<Self> {
        let count = &|text: &str| history.count_tokens(text);
        let mut sequences = list_quoted_depths(&checkpoint.quotes);
        sequences.retain(|sequence| *sequence < checkpoint.first_kept);
        let mut messages = Vec::new();
        for sequence in &sequences {
            messages.push(history.parse_message(*sequence)?);
        }
        let get_message = |sequence| messages.get(sequences.binary_search(&sequence).ok()?);
        let quotes = resolve_quotes(&checkpoint.quotes, &get_message, count);

        let written = checkpoint.summary.as_deref();
        let summary = if checkpoint.quotes.is_rendered {
            Some(join_paragraphs(written.unwrap_or_default(), &render_quotes(&quotes)))
        } else {
            checkpoint.summary.clone()
        };
        Ok(Self {
            rendered_quote_bytes: (summary.as_ref().map_or(0, String::len) - written.map_or(0, str::len))
                as u32,
            summary,
            summary_tokens: count_block_tokens(&format_summary_block(written, checkpoint.has_gap()), count),
            quote_tokens: count_block_tokens(&format_quote_block(&quotes), count),
            quotes,
        })
    }
}

pub struct StandaloneChat<'a> {
    pub options: &'a CallOptions,
    pub history: &'a AppHistory<'a>,
    pub state: State,
    pub system_tokens: u32,
    pub tool_tokens: u32,
    checkpoint: Checkpoint,
    background: Background,
}

impl<'a> StandaloneChat<'a> {
    pub fn load(options: &'a CallOptions, history: &'a AppHistory<'a>, turn: &Turn) -> Result<Self> {
        let count = &|text: &str| history.count_tokens(text);
        let mut state = State::parse(&options.state, history, turn.history_end);
        let checkpoint = state.checkpoints.find_newest(|_| true);
        if !state.is_continued {
            state.turn.shortened_before = checkpoint.shortened_before.min(turn.history_end);
        }
        state
            .turn
            .plain_range
            .take_if(|range| !range.is_valid(checkpoint.first_kept..turn.history_end, history));
        Ok(Self {
            options,
            history,
            state,
            system_tokens: count_block_tokens(&options.settings.system, count),
            tool_tokens: count_tool_tokens(&options.tools, count),
            background: Background::resolve(&checkpoint, history)?,
            checkpoint,
        })
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    pub fn summary(&self) -> Option<&str> {
        self.background.summary.as_deref()
    }

    pub fn add_checkpoint(&mut self, checkpoint: Checkpoint) -> Result<()> {
        self.state.checkpoints.push(&checkpoint, self.history);
        self.background = Background::resolve(&checkpoint, self.history)?;
        self.set_shortened_before(checkpoint.shortened_before);
        self.checkpoint = checkpoint;
        Ok(())
    }

    /// Also forgets the counts that describe the prompt before this change.
    pub fn set_shortened_before(&mut self, sequence: u32) {
        self.state.turn.shortened_before = sequence;
        self.state.turn.plain_range = None;
        self.state.model.calibration.reset_usage();
    }

    /// Returns the cached range if it ends at or before `end`.
    pub fn plain_range_before(&self, end: u32) -> Option<PlainRange> {
        self.state.turn.plain_range.filter(|range| range.end <= end)
    }

    /// Returns the uncompacted messages before `end`, except those of `plain_range_before(end)`.
    pub fn read_uncached(&self, end: u32) -> Result<Vec<SharedMessage>> {
        let Range { start: cached_start, end: cached_end } =
            self.plain_range_before(end).map_or(end..end, |range| range.start..range.end);
        let mut messages = self.history.read_range(self.checkpoint.first_kept..cached_start)?;
        messages.append(&mut self.history.read_range(cached_end..end)?);
        Ok(messages)
    }

    /// Returns the meter for the messages before `end`.
    pub fn create_meter(&self, end: u32) -> Result<ContextMeter<'_>> {
        let shortened_before = self.state.turn.shortened_before;
        let mut live_tokens = self.plain_range_before(end).map_or(0, |range| range.live_tokens);
        for message in self.read_uncached(end)? {
            live_tokens = live_tokens.saturating_add(message.tokens(shortened_before));
        }
        let view = HistoryView {
            settings: &self.options.settings,
            model: self.options.settings.model.as_deref(),
            calibration: &self.state.model.calibration,
            recent_input_tokens: &self.state.model.recent_input_tokens,
            summary: self.summary(),
            rendered_quote_bytes: self.background.rendered_quote_bytes,
            summary_tokens: self.background.summary_tokens,
            quotes: &self.background.quotes,
            quote_tokens: self.background.quote_tokens,
            pins: &[],
            first_kept: self.checkpoint.first_kept,
            uncompacted_count: end.saturating_sub(self.checkpoint.first_kept),
            live_tokens,
            shortened_before,
            has_gap: self.checkpoint.has_gap(),
            in_turn: false,
        };
        let config = MeterConfig {
            model_config: self.options.model_config,
            fixed_tokens: self.system_tokens + self.tool_tokens,
            has_compactor: self.options.summarizer == SummarizerKind::Custom,
            is_usage_fresh: true,
        };
        Ok(ContextMeter::new(view, config))
    }

    pub fn create_turn_input<'b>(&'b self, turn: &'b Turn) -> TurnInput<'b> {
        TurnInput {
            fixed_tokens: self.system_tokens + self.tool_tokens,
            input: turn.input.as_ref(),
            reply: turn.reply.as_ref(),
            omitted_files: &self.state.turn.file_retry.omitted_files,
            has_overflowed: !self.options.error.is_null(),
            ..TurnInput::default()
        }
    }
}
