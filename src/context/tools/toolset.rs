//! The tools that a turn offers.

use super::builtin::list_offered_tools;
use crate::{
    context::tokens::token_count::{TokenCounter, count_tool_tokens},
    model::{AppTool, Options, Result, ToolSpec, invalid_argument},
};

#[derive(Default)]
pub struct Toolset {
    /// The app's tools, followed by the built-in tools.
    pub specs: Vec<ToolSpec>,
    pub tokens: u32,
    app_tools: Vec<AppTool>,
}

impl Toolset {
    pub fn new(app_tools: Vec<AppTool>, options: &Options, count: TokenCounter) -> Result<Self> {
        let specs = list_offered_tools(&app_tools, options)?;
        Ok(Self { tokens: count_tool_tokens(&specs, count), specs, app_tools })
    }

    /// Returns the tools whose name is in `names`.
    pub fn filter_by_name(&self, names: &[String], count: TokenCounter) -> Self {
        let mut specs = self.specs.clone();
        let mut app_tools = self.app_tools.clone();
        specs.retain(|spec| names.contains(&spec.name));
        app_tools.retain(|tool| names.contains(&tool.spec.name));
        Self { tokens: count_tool_tokens(&specs, count), specs, app_tools }
    }

    pub fn check_names(&self, names: &[String]) -> Result<()> {
        let unknown = names.iter().find(|name| !self.offers(name));
        unknown.map_or(Ok(()), |name| {
            Err(invalid_argument(&format!("`tools` takes names of tools, and none is named \"{name}\".")))
        })
    }

    pub fn offers(&self, name: &str) -> bool {
        self.specs.iter().any(|spec| spec.name == name)
    }

    /// Returns `None` for a built-in or unknown tool.
    pub fn app_tool(&self, name: &str) -> Option<&AppTool> {
        self.app_tools.iter().find(|tool| tool.spec.name == name)
    }

    /// Returns true if a call may have to wait for the app.
    pub fn may_suspend_turn(&self) -> bool {
        self.app_tools.iter().any(AppTool::may_suspend_turn)
    }
}
