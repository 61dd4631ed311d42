//! A session's settings, their defaults and their validation.

use serde::{Deserialize, Serialize, Serializer};

use super::{
    error::{Result, invalid_argument},
    json::{deserializer::read_with, raw_json::RawJson, validate::InputValue},
};
use crate::platform::JsonValue;

/// The settings that merge independently, each with whether it is nested in `compaction`. The order is stored, so
/// append new ones.
pub const SETTINGS: [(&str, bool); 16] = [
    ("system", false),
    ("model", false),
    ("contextWindow", false),
    ("maxOutputTokens", false),
    ("warningThreshold", false),
    ("criticalThreshold", false),
    ("maxSteps", false),
    ("metadata", false),
    ("autoCompactThreshold", true),
    ("keepRecentMessages", true),
    ("maxMessages", true),
    ("flushToMemory", true),
    ("summaryWords", true),
    ("quoteTokens", true),
    ("instructions", true),
    ("reusePromptCache", true),
];
/// The number of leading `SETTINGS` that every reader of format 2 knows. A reader rejects an unknown setting, so
/// exports and changes omit each later one while it has its built-in default.
const REQUIRED_SETTING_COUNT: usize = 15;
const DEFAULT_SUMMARY_WORDS: u32 = 300;
const MAX_AUTO_SUMMARY_WORDS: u32 = 3000;
const WINDOW_TOKENS_PER_WORD: u32 = 100;

fn setting_names(in_compaction: bool) -> Vec<&'static str> {
    SETTINGS.iter().filter(|(_, is_nested)| *is_nested == in_compaction).map(|(name, _)| *name).collect()
}

/// Returns whether exports and changes omit the setting `name` while it has its built-in default.
pub fn is_optional_setting(name: &str) -> bool {
    SETTINGS[REQUIRED_SETTING_COUNT..].iter().any(|(optional, _)| *optional == name)
}

/// A summary's word limit. `None` is 'auto'.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SummaryWords(Option<u32>);

impl SummaryWords {
    fn parse(input: &InputValue) -> Result<Self> {
        match input.value.as_string() {
            Some(text) if text == "auto" => Ok(Self(None)),
            _ => input
                .parse_positive()
                .map(|words| Self(Some(words)))
                .map_err(|_| input.type_error("an integer >= 1 or 'auto'")),
        }
    }
}

read_with!(SummaryWords, SummaryWords::parse);

impl Serialize for SummaryWords {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Some(words) => serializer.serialize_u32(words),
            None => serializer.serialize_str("auto"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Settings {
    pub system: String,
    pub model: Option<String>,
    pub context_window: Option<u32>,
    pub max_output_tokens: Option<u32>,
    pub warning_threshold: f64,
    pub critical_threshold: f64,
    /// The maximum number of model requests in one turn.
    pub max_steps: u32,
    pub compaction: CompactionSettings,
    /// Excludes this chat from other chats' recall and long-term memory, and keeps its notes in its own scope.
    pub private: bool,
    pub metadata: RawJson,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CompactionSettings {
    /// Null turns automatic compaction off.
    // Without a field-level default, null would be deserialized as the default threshold.
    #[serde(default)]
    pub auto_compact_threshold: Option<f64>,
    pub keep_recent_messages: u32,
    pub max_messages: Option<u32>,
    pub flush_to_memory: bool,
    /// 'auto' is a word for every 100 tokens of the window, from 300 to 3,000.
    pub summary_words: SummaryWords,
    /// The token limit for quotes. 0 disables them. Null is the default budget, which is 0 with a custom compactor.
    pub quote_tokens: Option<u32>,
    /// Added to the summarizer's instructions in every compaction, and passed to a custom compactor.
    pub instructions: String,
    /// The session's own model gets the summary request as a continuation of the chat's prompt.
    pub reuse_prompt_cache: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            system: String::new(),
            model: None,
            context_window: None,
            max_output_tokens: None,
            warning_threshold: 0.75,
            critical_threshold: 0.9,
            max_steps: 20,
            compaction: CompactionSettings::default(),
            private: false,
            metadata: RawJson::default(),
        }
    }
}

impl Default for CompactionSettings {
    fn default() -> Self {
        Self {
            auto_compact_threshold: Some(0.95),
            keep_recent_messages: 10,
            max_messages: None,
            flush_to_memory: true,
            summary_words: SummaryWords(Some(DEFAULT_SUMMARY_WORDS)),
            quote_tokens: None,
            instructions: String::new(),
            reuse_prompt_cache: true,
        }
    }
}

impl Settings {
    /// Returns the name and value of each setting in `change`, with those of `compaction` flattened.
    pub fn parse_entries(change: &InputValue) -> Result<Vec<(String, InputValue)>> {
        let mut entries =
            change.parse_object(&[&setting_names(false)[..], &["compaction", "private"]].concat())?;
        entries.retain(|(name, _)| name != "compaction");
        entries.append(&mut change.get("compaction").parse_object(&setting_names(true))?);
        Ok(entries)
    }

    /// Returns a copy with the settings in `change` applied.
    pub fn with_changes(&self, change: &InputValue) -> Result<Self> {
        let mut settings = self.clone();
        for (name, input) in Self::parse_entries(change)? {
            settings.set(&name, &input)?;
        }
        if settings.warning_threshold > settings.critical_threshold {
            return Err(invalid_argument(&format!(
                "`warningThreshold` must be <= `criticalThreshold` ({}), got {}.",
                settings.get("criticalThreshold").source(),
                settings.get("warningThreshold").source()
            )));
        }
        Ok(settings)
    }

    pub fn get(&self, name: &'static str) -> RawJson {
        let settings = JsonValue::from_serializable(self);
        let parent = if SETTINGS.contains(&(name, true)) { settings.get("compaction") } else { settings };
        RawJson::from_value(&parent.get(name))
    }

    /// Returns the settings as exports and changes have them: without optional settings that have their defaults.
    pub fn to_exported(&self) -> JsonValue {
        let all = JsonValue::from_serializable(self);
        let defaults = Self::default();
        let compaction: Vec<_> = setting_names(true)
            .into_iter()
            .filter(|name| !is_optional_setting(name) || self.get(name) != defaults.get(name))
            .map(|name| (name, all.get("compaction").get(name)))
            .collect();
        all.merge_fields(&JsonValue::object(&[("compaction", JsonValue::object(&compaction))]))
    }

    pub fn set(&mut self, name: &str, input: &InputValue) -> Result<()> {
        let compaction = &mut self.compaction;
        match name {
            "system" => self.system = input.parse_string()?,
            "model" => self.model = input.optional(InputValue::parse_string)?,
            "contextWindow" => self.context_window = input.optional(InputValue::parse_positive)?,
            "maxOutputTokens" => self.max_output_tokens = input.optional(InputValue::parse_positive)?,
            "warningThreshold" => self.warning_threshold = input.parse_fraction()?,
            "criticalThreshold" => self.critical_threshold = input.parse_fraction()?,
            "maxSteps" => self.max_steps = input.parse_positive()?,
            "private" => self.private = input.parse_bool()?,
            "metadata" => self.metadata = RawJson::from_value(&input.value),
            "autoCompactThreshold" => {
                compaction.auto_compact_threshold = input.optional(InputValue::parse_fraction)?
            }
            "keepRecentMessages" => compaction.keep_recent_messages = input.parse_count()?,
            "maxMessages" => compaction.max_messages = input.optional(InputValue::parse_positive)?,
            "flushToMemory" => compaction.flush_to_memory = input.parse_bool()?,
            "summaryWords" => compaction.summary_words = SummaryWords::parse(input)?,
            "quoteTokens" => compaction.quote_tokens = input.optional(InputValue::parse_count)?,
            "reusePromptCache" => compaction.reuse_prompt_cache = input.parse_bool()?,
            _ => compaction.instructions = input.parse_string()?,
        }
        Ok(())
    }

    pub fn summary_words(&self, window: Option<u32>) -> u32 {
        let automatic = (window.unwrap_or(0) / WINDOW_TOKENS_PER_WORD)
            .clamp(DEFAULT_SUMMARY_WORDS, MAX_AUTO_SUMMARY_WORDS);
        self.compaction.summary_words.0.unwrap_or(automatic)
    }
}

impl CompactionSettings {
    /// Returns the number of messages that a compaction keeps. Keeping `max_messages` would compact on every turn.
    pub fn kept_message_count(&self) -> u32 {
        match self.max_messages {
            Some(max_messages) if max_messages <= self.keep_recent_messages => max_messages / 2,
            _ => self.keep_recent_messages,
        }
    }

    pub fn exceeds_max_messages(&self, message_count: u32) -> bool {
        self.max_messages.is_some_and(|max_messages| message_count > max_messages)
    }
}
