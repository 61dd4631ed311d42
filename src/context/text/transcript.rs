//! Formats messages as a plain-text transcript, for summaries, titles and the memory flush.

use super::{
    dates::{format_date, to_day_number},
    escape::{escape_tags, replace_line_breaks},
};
use crate::model::{Message, Part, Role};

#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    User,
    Assistant,
    Tool,
}

impl Speaker {
    pub fn label(self) -> &'static str {
        match self {
            Self::User => "User: ",
            Self::Assistant => "Assistant: ",
            Self::Tool => "Tool: ",
        }
    }
}

/// A text part, a tool call or a tool result, as text.
pub struct TranscriptLine {
    pub speaker: Speaker,
    pub text: String,
    /// `None` if the message has no date.
    pub created_at: Option<f64>,
}

pub fn to_transcript_lines<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Vec<TranscriptLine> {
    let mut lines = Vec::new();
    for message in messages {
        lines.extend(message.parts.iter().filter_map(|part| to_transcript_line(part, message)));
    }
    lines
}

fn to_transcript_line(part: &Part, message: &Message) -> Option<TranscriptLine> {
    if !part.is_content() {
        return None;
    }
    let author = if part.author(message.role) == Role::User { Speaker::User } else { Speaker::Assistant };
    let (speaker, text) = match &*part.to_model_view(message.role) {
        Part::Text(part) | Part::Reasoning(part) => (author, String::clone(&part.text)),
        // The content of a text file is not a statement of the user who attached it.
        Part::File(file) if file.is_text() => (Speaker::Tool, file.to_prompt_text().trim().into()),
        Part::File(file) => (author, file.to_prompt_text().trim().into()),
        Part::ToolCall(call) => (Speaker::Tool, format!("Call of {}: {}", call.name, call.input.source())),
        Part::ToolResult(result) => {
            let kind = if result.is_error { "Error" } else { "Result" };
            (Speaker::Tool, format!("{kind} of {}: {}", result.name, result.output.to_readable_text()))
        }
        Part::Source(_) | Part::Data(_) => return None,
    };
    Some(TranscriptLine { speaker, text, created_at: Some(message.created_at).filter(|time| *time > 0.0) })
}

/// Returns `lines` between `<transcript>` tags. Only a speaker label starts a line, and no text can close the tag.
pub fn format_transcript(lines: &[TranscriptLine]) -> String {
    format!("<transcript>\n{}</transcript>", format_lines(lines))
}

/// Like `format_transcript`, with a date on its own line before the first message of each day.
pub fn format_dated_transcript(lines: &[TranscriptLine]) -> String {
    let mut text = String::from("<transcript>\n");
    for day in split_by_day(lines) {
        if let Some(created_at) = day[0].created_at {
            text = text + &format_date(created_at) + "\n";
        }
        text += &format_lines(day);
    }
    text + "</transcript>"
}

/// Splits `lines` into runs of the same day in UTC.
pub fn split_by_day(lines: &[TranscriptLine]) -> impl Iterator<Item = &[TranscriptLine]> {
    lines.chunk_by(|a, b| a.created_at.map(to_day_number) == b.created_at.map(to_day_number))
}

fn format_lines(lines: &[TranscriptLine]) -> String {
    let mut text = String::new();
    for line in lines {
        text = text + line.speaker.label() + &replace_line_breaks(&escape_tags(&line.text), "\n> ") + "\n";
    }
    text
}
