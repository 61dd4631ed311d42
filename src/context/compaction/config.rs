//! The settings and limits that apply to one summary.

use crate::{
    context::{meter::ContextMeter, tokens::budget::TokenLimits},
    model::SummarizerKind,
};

/// The app's `summaryClient`.
#[derive(Clone, Copy)]
pub struct SummaryClient {
    pub window: Option<u32>,
}

#[derive(Clone)]
pub struct SummarizerConfig {
    pub kind: SummarizerKind,
    pub session_id: String,
    /// The `model` of each request.
    pub model: Option<String>,
    /// The model that writes the replies also writes the summary.
    pub uses_chat_model: bool,
    /// The limits of the summarizer.
    pub limits: TokenLimits,
    /// The limits of the model that writes the replies.
    pub chat_limits: TokenLimits,
    pub max_words: u32,
    pub instructions: String,
    pub max_output_tokens: Option<u32>,
    /// The current summary without rendered quotes. An extractive summary keeps it.
    pub current_summary: Option<String>,
}

impl SummarizerConfig {
    pub fn new(
        meter: &ContextMeter,
        kind: SummarizerKind,
        summary_client: Option<SummaryClient>,
        session_id: &str,
    ) -> Self {
        let settings = meter.history.settings;
        Self {
            kind,
            session_id: session_id.into(),
            model: settings.model.clone().filter(|_| summary_client.is_none()),
            uses_chat_model: kind == SummarizerKind::Model && summary_client.is_none(),
            limits: get_summarizer_limits(meter.limits(), summary_client),
            chat_limits: meter.limits(),
            max_words: meter.summary_words(),
            instructions: settings.compaction.instructions.clone(),
            max_output_tokens: settings.max_output_tokens,
            current_summary: meter.history.summary_without_quotes().map(String::from),
        }
    }
}

/// Returns the limits of the model that writes summaries and titles.
pub fn get_summarizer_limits(mut limits: TokenLimits, summary_client: Option<SummaryClient>) -> TokenLimits {
    if let Some(client) = summary_client {
        limits.window = client.window.or(limits.window);
        limits.scale = limits.scale.max(1.0);
        limits.overhead = 0;
    }
    limits
}

/// What earlier summaries have shown about the summarizer.
#[derive(Clone, Copy, Default)]
pub struct SummarizerState {
    /// Half the size of the last chunk that was too large. It doubles with each chunk that a later summary accepts.
    pub max_chunk_tokens: Option<u32>,
}
