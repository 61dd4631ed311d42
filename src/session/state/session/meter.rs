//! A session's context meter, and the in-memory updates of the state that it reads.

use std::rc::Rc;

use super::Session;
use crate::{
    context::{
        compaction::plan::backfill_delay,
        meter::{ContextMeter, MeterConfig, record_input_tokens},
        tokens::{budget::TokenLimits, model_state::ModelState, window_inference::ModelConfig},
    },
    history::Chat,
    model::{HistoryState, SummarizerKind},
};

impl Session {
    pub fn count_tokens(&self, text: &str) -> u32 {
        self.runtime.count_tokens(text)
    }

    pub fn system_tokens(&self) -> u32 {
        self.system_tokens.get()
    }

    /// Returns the estimated tokens of the tools that the last turn of `chat` offered.
    pub fn tool_tokens(&self, chat: &Chat) -> u32 {
        chat.state().turn.last().tool_tokens.unwrap_or(self.runtime.tools.tokens)
    }

    pub fn model_config(&self) -> ModelConfig {
        let host = &self.runtime.host;
        let chat = self.chat();
        ModelConfig {
            configured_window: chat.settings().context_window.or_else(|| host.client_window(false)),
            version: chat.header.model_config_version,
            now: host.now(),
        }
    }

    /// Returns the meter for `chat`, which is the session's chat or an uncommitted version of it.
    pub fn meter<'a>(&self, chat: &'a Chat) -> ContextMeter<'a> {
        let config = MeterConfig {
            model_config: self.model_config(),
            fixed_tokens: self.system_tokens() + self.tool_tokens(chat),
            has_compactor: self.runtime.options.summarizer == SummarizerKind::Custom,
            is_usage_fresh: self.is_usage_fresh.get(),
        };
        ContextMeter::new(chat.history_view(), config)
    }

    pub fn limits(&self) -> TokenLimits {
        self.meter(&self.chat()).limits()
    }

    pub(in crate::session) fn mark_usage_fresh(&self) {
        self.is_usage_fresh.set(true);
        self.publish_status();
    }

    /// Changes the calibration in memory. The next commit stores it.
    pub(in crate::session) fn update_model<T>(&self, update: impl FnOnce(&mut ModelState) -> T) -> T {
        let config = self.model_config();
        let settings_record = self.chat().settings_record.clone();
        let settings = &settings_record.settings;
        self.update_state(|state| {
            update(&mut ModelState { settings, config, calibration: &mut state.calibration })
        })
    }

    /// Records the estimated tokens of a new turn's memory and user message. The next commit stores them.
    pub(in crate::session) fn record_turn_input(&self, memory_tokens: u32, input_tokens: u32) {
        self.update_state(|state| {
            state.calibration.record_memory_tokens(memory_tokens);
            record_input_tokens(&mut state.recent_input_tokens, input_tokens);
            state.backfill.record_turn();
        });
    }

    /// Records that a summary failed, and not because of an outage. The next commit stores that.
    pub(in crate::session) fn record_summary_failure(&self) {
        self.update_state(|state| state.backfill.record_failure(backfill_delay));
    }

    fn update_state<T>(&self, update: impl FnOnce(&mut HistoryState) -> T) -> T {
        update(&mut Rc::make_mut(&mut self.chat.borrow_mut()).header.state)
    }
}
