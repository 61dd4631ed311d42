//! The arguments of one call.

use crate::{
    context::{
        compaction::config::SummaryClient, errors::failure::CallbackError,
        tokens::window_inference::ModelConfig,
    },
    model::{InputValue, RawJson, Result, Settings, SummarizerKind, ToolSpec, json::deserializer::names},
    platform::JsonValue,
};

names!(Operation { Measure = "measure", Prepare = "prepare", Compact = "compact" });

pub struct CallOptions {
    pub operation: Operation,
    pub message_count: u32,
    pub settings: Settings,
    pub tools: Vec<ToolSpec>,
    pub summarizer: SummarizerKind,
    /// Set if `client` is not the chat's model.
    pub summary_client: Option<SummaryClient>,
    pub has_tokenizer: bool,
    pub state: JsonValue,
    /// The usage of the previous request, or null.
    pub usage: JsonValue,
    /// What the provider threw for the previous request, or null.
    pub error: JsonValue,
    pub model_config: ModelConfig,
}

impl CallOptions {
    pub fn parse(input: &InputValue) -> Result<Self> {
        let settings = Settings::default().with_changes(&InputValue::new("", input.value.get("settings")))?;
        let mut tools = Vec::new();
        for tool in input.get("tools").parse_array()? {
            tools.push(ToolSpec {
                name: tool.get("name").parse_string()?,
                description: tool.get("description").parse_string()?,
                input_schema: RawJson::from_value(&tool.value.get("inputSchema")),
            });
        }
        let summary_client = input.get("summaryClient").optional(|client| {
            Ok(SummaryClient { window: client.get("contextWindow").optional(InputValue::parse_positive)? })
        })?;
        Ok(Self {
            summary_client,
            operation: Operation::read(&input.get("operation"))?,
            message_count: input.get("messageCount").parse_count()?,
            tools,
            summarizer: SummarizerKind::read(&input.get("summarizer"))?,
            has_tokenizer: input.get("hasTokenizer").parse_bool()?,
            state: input.value.get("state"),
            usage: input.value.get("usage"),
            error: input.value.get("error"),
            model_config: ModelConfig {
                configured_window: settings.context_window,
                version: 0,
                now: input.get("now").parse_time()?,
            },
            settings,
        })
    }

    pub fn provider_error(&self) -> Option<CallbackError> {
        (!self.error.is_null()).then(|| CallbackError::from_value(&self.error))
    }
}
