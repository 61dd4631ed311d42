//! Text fixtures. A marker is a unique word by which a test traces a text into prompts and summaries.

use std::collections::BTreeSet;

use serde_json::{Value, json};

pub type Markers = BTreeSet<u32>;

pub fn format_marker(number: u32) -> String {
    format!("qz{number}j")
}

pub fn find_markers(text: &str) -> Markers {
    text.split("qz").skip(1).filter_map(|rest| rest.split_once('j')?.0.parse().ok()).collect()
}

#[derive(Clone, Copy, Debug)]
pub enum TextKind {
    English,
    Russian,
    Chinese,
    Code,
}

impl TextKind {
    pub fn generate_words(self, count: u32) -> String {
        let sentence = match self {
            Self::English => {
                "the ferry leaves the harbour at dawn and we will walk along the northern coast afterwards. "
            }
            Self::Russian => "паром уходит из гавани на рассвете а потом мы пойдём вдоль берега. ",
            Self::Chinese => "渡轮 清晨 离开 港口 然后 我们 沿着 海岸 散步 。 ",
            Self::Code => "let total = rows[0].price * 12; if (total > 99) { return \"😀\"; }\n ",
        };
        let text: String = sentence.split_inclusive(' ').cycle().take(count as usize).collect();
        if matches!(self, Self::Chinese) { text.replace(' ', "") } else { text }
    }
}

/// Returns the marker `number`, followed by `words` English words.
pub fn create_fact(number: u32, words: u32) -> String {
    format!("{} {}", format_marker(number), TextKind::English.generate_words(words))
}

/// Returns an image part of about `bytes` bytes, whose name is the marker `number`.
pub fn create_image(number: u32, bytes: usize) -> Value {
    let url = format!("data:image/png;base64,{}", "A".repeat(bytes));
    json!({ "type": "file", "mediaType": "image/png", "name": format_marker(number), "url": url })
}
