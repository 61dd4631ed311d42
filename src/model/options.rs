//! The options of `openSessions`.

use super::{
    error::Result,
    json::{deserializer::names, raw_json::RawJson, validate::InputValue},
    note::MemoryLimits,
    request::ToolSpec,
    settings::Settings,
};
use crate::platform::JsonValue;

pub const DEFAULT_TIMEOUT_MS: f64 = 120_000.0;

names!(SummarizerKind { Model = "model", Custom = "custom", Extractive = "extractive" });

#[derive(Clone)]
pub struct AppTool {
    pub spec: ToolSpec,
    pub timeout_ms: Option<f64>,
    /// True if the tool has an `execute` function. Otherwise the app supplies the result.
    pub executes: bool,
    /// True if some inputs need approval. The host checks each call.
    pub may_need_approval: bool,
    pub is_parallel: bool,
}

impl AppTool {
    /// Parses the host's object of tool descriptions by name.
    pub fn parse_all(descriptions: &JsonValue) -> Result<Vec<Self>> {
        let mut tools = Vec::new();
        for (name, tool) in descriptions.entries().unwrap_or_default() {
            let tool = InputValue::new(&format!("tools.{name}"), tool);
            let schema = tool.get("inputSchema");
            if !schema.value.is_object() {
                return Err(schema.type_error("a JSON Schema object"));
            }
            let description = tool.get("description").optional(InputValue::parse_string)?.unwrap_or_default();
            tools.push(Self {
                spec: ToolSpec { name, description, input_schema: RawJson::from_value(&schema.value) },
                timeout_ms: tool.get("timeoutMs").optional(InputValue::parse_duration)?,
                executes: tool.get("execute").parse_optional_bool()?,
                may_need_approval: tool.get("needsApproval").parse_optional_bool()?,
                is_parallel: tool.get("parallel").parse_optional_bool()?,
            });
        }
        Ok(tools)
    }

    pub fn may_suspend_turn(&self) -> bool {
        self.may_need_approval || !self.executes
    }
}

/// The options of `openSessions`. Each callback is replaced with a boolean that is true if it is present.
pub struct Options {
    pub has_client: bool,
    pub has_summary_client: bool,
    pub counts_tokens: bool,
    pub summarizer: SummarizerKind,
    pub before_turn_hooks: u32,
    pub defaults: Settings,
    pub tools: Vec<AppTool>,
    /// If true, the tools are requested from the host at the start of each turn.
    pub has_changing_tools: bool,
    pub timeout_ms: f64,
    pub memory: Option<MemoryLimits>,
    pub questions: bool,
    pub titles: bool,
    pub recall_tools: bool,
    pub auto_recall: bool,
    /// The number of other sessions' summaries in a prompt.
    pub long_term_session_count: u32,
}

impl Options {
    pub fn has_any_client(&self) -> bool {
        self.has_client || self.has_summary_client
    }

    pub fn parse(options: &InputValue) -> Result<Self> {
        let timeout_ms =
            options.get("timeoutMs").optional(InputValue::parse_duration)?.unwrap_or(DEFAULT_TIMEOUT_MS);
        let recall = options.get("recall");
        recall.parse_object(&["tools", "auto"])?;
        Ok(Self {
            has_client: options.get("client").parse_optional_bool()?,
            has_summary_client: options.get("summaryClient").parse_optional_bool()?,
            counts_tokens: options.get("countTokens").parse_optional_bool()?,
            summarizer: options
                .get("compactor")
                .optional(SummarizerKind::read)?
                .unwrap_or(SummarizerKind::Model),
            before_turn_hooks: options.get("beforeTurnHooks").optional(InputValue::parse_count)?.unwrap_or(0),
            defaults: Settings::default().with_changes(&options.get("defaults"))?,
            tools: AppTool::parse_all(&options.value.get("tools"))?,
            has_changing_tools: options.get("changingTools").parse_optional_bool()?,
            timeout_ms,
            memory: MemoryLimits::parse(&options.get("memory"))?,
            questions: options.get("questions").parse_optional_bool()?,
            titles: options.get("titles").parse_optional_bool()?,
            recall_tools: recall.get("tools").parse_optional_bool()?,
            auto_recall: recall.get("auto").parse_optional_bool()?,
            long_term_session_count: parse_long_term_session_count(&options.get("longTermMemory"))?,
        })
    }
}

fn parse_long_term_session_count(option: &InputValue) -> Result<u32> {
    if let Ok(is_enabled) = option.parse_optional_bool() {
        return Ok(if is_enabled { 3 } else { 0 });
    }
    option.parse_object(&["sessions"])?;
    option.get("sessions").parse_count()
}
