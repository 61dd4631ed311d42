//! The tools that the library itself offers a model.

use crate::model::{AppTool, Options, RawJson, Result, ToolSpec, invalid_argument};

pub const ASK_USER: &str = "ask_user";
pub const MEMORY: &str = "memory";
pub const SEARCH: &str = "search_conversations";
pub const READ: &str = "read_conversation";

pub fn is_built_in(name: &str) -> bool {
    [ASK_USER, MEMORY, SEARCH, READ].contains(&name)
}

fn create_spec(name: &str, description: &str, schema: &str) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        description: description.into(),
        input_schema: RawJson::from_source(schema),
    }
}

pub fn memory_tool_spec() -> ToolSpec {
    create_spec(
        MEMORY,
        "Notes that outlast this conversation. Save lasting facts and preferences. `replace` swaps `oldText` for \
         `content`, or the whole note without it. Scope `session` keeps a note to this chat.",
        r#"{"type":"object","properties":{"command":{"type":"string","enum":["view","create","replace","append","delete"]},"path":{"type":"string"},"content":{"type":"string"},"description":{"type":"string"},"oldText":{"type":"string"},"scope":{"type":"string","enum":["global","session"]}},"required":["command","path"]}"#,
    )
}

/// Returns the app's tools, followed by the enabled built-in tools.
pub fn list_offered_tools(app_tools: &[AppTool], options: &Options) -> Result<Vec<ToolSpec>> {
    let mut built_in = Vec::new();
    if options.questions {
        built_in.push(create_spec(
            ASK_USER,
            "Asks the user questions and ends your turn. Give options where the answer is a choice.",
            r#"{"type":"object","properties":{"questions":{"type":"array","items":{"type":"object","properties":{"text":{"type":"string"},"options":{"type":"array","items":{"type":"string"}}},"required":["text"]}}},"required":["questions"]}"#,
        ));
    }
    if options.memory.is_some() {
        built_in.push(memory_tool_spec());
    }
    if options.recall_tools {
        built_in.push(create_spec(
            SEARCH,
            "Searches earlier messages of this and other chats by keywords.",
            r#"{"type":"object","properties":{"query":{"type":"string"},"sessionId":{"type":"string"}},"required":["query"]}"#,
        ));
        built_in.push(create_spec(
            READ,
            "Reads the messages around a sequence number, by default in this chat.",
            r#"{"type":"object","properties":{"sessionId":{"type":"string"},"sequence":{"type":"integer"}}}"#,
        ));
    }
    let mut tools: Vec<ToolSpec> = app_tools.iter().map(|tool| tool.spec.clone()).collect();
    if let Some(duplicate) = built_in.iter().find(|spec| tools.iter().any(|tool| tool.name == spec.name)) {
        return Err(invalid_argument(&format!(
            "`tools.{}` has the name of a built-in tool that is switched on.",
            duplicate.name
        )));
    }
    tools.append(&mut built_in);
    Ok(tools)
}
