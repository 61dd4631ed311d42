//! A strict provider's request validation, token counting and overflow errors.

use std::collections::BTreeSet;

use chatfold::model::hash_text_32;
use serde_json::{Value, json};

use super::{as_array, as_str};

/// The mock model's tokenizer, which is independent of the library's estimate.
#[derive(Clone, Copy, Debug)]
pub struct Tokenizer {
    pub letters_per_token: u32,
    /// Half tokens for each byte of a character beyond ASCII.
    pub half_tokens_per_non_ascii_byte: u32,
    pub per_message: u32,
    pub per_image: u32,
}

impl Default for Tokenizer {
    fn default() -> Self {
        Self { letters_per_token: 6, half_tokens_per_non_ascii_byte: 1, per_message: 5, per_image: 600 }
    }
}

impl Tokenizer {
    pub fn count(&self, text: &str) -> u32 {
        let mut half_tokens = 0;
        let mut run_length = 0;
        for byte in text.bytes() {
            run_length = if byte.is_ascii_alphanumeric() { run_length + 1 } else { 0 };
            half_tokens += match byte {
                b' ' => 0,
                0x80.. => self.half_tokens_per_non_ascii_byte,
                _ if run_length == 0 || run_length % self.letters_per_token == 1 => 2,
                _ => 0,
            };
        }
        half_tokens.div_ceil(2)
    }

    pub fn count_part(&self, part: &Value) -> u32 {
        match part["type"].as_str() {
            None => self.count(as_str(part)),
            Some("text" | "reasoning") => self.count(as_str(&part["text"])),
            Some("file") => self.per_image,
            Some("toolCall") => {
                8 + self.count(as_str(&part["name"])) + self.count(&part["input"].to_string())
            }
            Some("toolResult") => 8 + self.count(&part["output"].to_string()),
            Some(_) => 0,
        }
    }

    pub fn count_request(&self, request: &Value) -> u32 {
        let tool = |tool: &Value| {
            self.count(as_str(&tool["description"])) + tool["inputSchema"].to_string().len() as u32 / 3
        };
        let message = |message: &Value| {
            self.per_message
                + as_array(&message["parts"]).iter().map(|part| self.count_part(part)).sum::<u32>()
        };
        self.per_message
            + self.count(as_str(&request["system"]))
            + as_array(&request["tools"]).iter().map(tool).sum::<u32>()
            + as_array(&request["messages"]).iter().map(message).sum::<u32>()
    }
}

/// Which token counts a provider's overflow error contains.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OverflowFormat {
    #[default]
    WithInputAndWindow,
    WindowOnly,
    WithoutNumbers,
}

impl OverflowFormat {
    pub const ALL: [Self; 3] = [Self::WithInputAndWindow, Self::WindowOnly, Self::WithoutNumbers];

    pub fn message(self, window: u32, input: u32, output: u32) -> String {
        match self {
            Self::WithInputAndWindow if output > 0 => {
                format!("input length and `max_tokens` exceed context limit: {input} + {output} > {window}")
            }
            Self::WithInputAndWindow => format!("prompt is too long: {input} tokens > {window} maximum"),
            Self::WindowOnly => format!("This model's maximum context length is {window} tokens."),
            Self::WithoutNumbers => "Your input exceeds the context window of this model.".into(),
        }
    }
}

pub fn assert_valid(request: &Value) {
    let mut last_role = "";
    let mut open_calls = Vec::new();
    let mut used_ids = BTreeSet::new();
    for message in as_array(&request["messages"]) {
        let role = as_str(&message["role"]);
        let parts = as_array(&message["parts"]);
        let expected = match last_role {
            "" => "user",
            "assistant" if open_calls.is_empty() => "user",
            "assistant" => "tool",
            _ => "assistant",
        };
        assert_eq!(role, expected, "the role after {last_role:?}");
        assert!(parts.iter().any(|part| part["type"] != "reasoning"), "a message has no content");
        let mut result_ids = Vec::new();
        let calls = std::mem::take(&mut open_calls);
        for part in parts {
            match (role, as_str(&part["type"])) {
                ("user" | "assistant", "text") => {
                    assert!(!as_str(&part["text"]).trim().is_empty(), "blank text")
                }
                ("user", "file") | ("assistant", "reasoning") => {}
                ("assistant", "toolCall") => {
                    assert!(used_ids.insert(as_str(&part["id"])), "a call's id is used twice");
                    assert!(part["input"].is_object(), "a call's input is not an object");
                    open_calls.push(&part["id"]);
                }
                ("tool", "toolResult") => result_ids.push(&part["id"]),
                (_, kind) => panic!("a {role} message contains a {kind} part"),
            }
        }
        assert_eq!(result_ids, calls, "each call is followed by its result");
        last_role = role;
    }
    assert!(matches!(last_role, "user" | "tool"), "the request ends with {last_role:?}");
    assert_ne!(request["maxOutputTokens"], 0);
}

/// Returns the signature of reasoning that follows the first `message_count` messages of `request`.
pub fn sign_prefix(request: &Value, message_count: usize) -> u32 {
    let strip_reasoning = |message: &Value| {
        let parts = as_array(&message["parts"]).iter().filter(|part| part["type"] != "reasoning");
        json!([message["role"], parts.cloned().collect::<Value>()])
    };
    let messages: Value =
        as_array(&request["messages"])[..message_count].iter().map(strip_reasoning).collect();
    hash_text_32(&json!([request["model"], request["system"], request["tools"], messages]).to_string())
}

pub fn assert_signatures_valid(request: &Value) {
    for (index, message) in as_array(&request["messages"]).iter().enumerate() {
        for part in as_array(&message["parts"]) {
            if let Some(signature) = part["providerData"]["signature"].as_u64() {
                assert_eq!(
                    signature,
                    u64::from(sign_prefix(request, index)),
                    "the prefix of signed reasoning changed"
                );
            }
        }
    }
}
