//! The text of the two summary requests: one contains a transcript, and the other continues the chat's own prompt.

#[cfg(test)]
mod tests;

use crate::{
    context::text::{
        dates::format_date,
        escape::{escape_tags, replace_line_breaks},
        transcript::{TranscriptLine, format_dated_transcript, split_by_day},
    },
    model::join_paragraphs,
};

/// A summary has headings if `max_words` is at least this.
const MIN_WORDS_FOR_HEADINGS: usize = 500;
/// An instruction lists the first message of at most this many days.
const MAX_LISTED_DAYS: usize = 16;
/// The length of the excerpt that identifies such a message.
const MAX_EXCERPT_CHARS: usize = 40;

pub struct SummaryInput {
    pub previous: Option<String>,
    pub lines: Vec<TranscriptLine>,
    pub focus: Option<String>,
    /// The setting `compaction.instructions`.
    pub instructions: String,
    pub max_words: usize,
}

pub struct SummaryPrompt {
    pub system: String,
    pub user: String,
}

/// Builds the request that contains a transcript. With `is_retry`, it also asks for a much shorter summary.
pub fn build_transcript_prompt(input: &SummaryInput, is_retry: bool) -> SummaryPrompt {
    let mut user = String::new();
    if let Some(previous) = &input.previous {
        user += &format!("<summary>\n{}\n</summary>\n\n", replace_line_breaks(&escape_tags(previous), "\n"));
    }
    user = user + &format_dated_transcript(&input.lines) + "\n\n";
    user += &format_task(input, "the transcript");
    if is_retry {
        user += "Be much briefer: a few short sentences, nothing twice, no reasoning.\n";
    }
    user += &format!("Reply with the summary alone. Stay under {} words.", input.max_words);
    let system = include_str!("summary_prompt/system.txt").trim_end();
    SummaryPrompt { system: join_paragraphs(system, &input.instructions), user }
}

/// Builds the user message that follows the chat's own prompt. That prompt contains `input.previous` and `input.lines`.
pub fn build_summary_instruction(input: &SummaryInput) -> String {
    let mut text = String::from("The chat pauses here. Do not answer or continue it, and call no tool.\n");
    text += &format_dates(&input.lines);
    text += &format_task(input, "all messages above");
    if !input.instructions.is_empty() {
        text = text + &input.instructions + "\n";
    }
    text + &format!("Stay under {} words. Begin with <summary> and end with </summary>.", input.max_words)
}

/// Returns the lines that both requests share. `source` names the messages.
fn format_task(input: &SummaryInput, source: &str) -> String {
    let mut text = match input.previous {
        Some(_) => format!("Merge the earlier summary and {source}"),
        None => format!("Summarize {source}"),
    };
    text += match input.previous {
        _ if input.max_words >= MIN_WORDS_FOR_HEADINGS => {
            " under four headings: Goals, Decisions, Open tasks and Files. Leave out a heading that has nothing.\n"
        }
        Some(_) => " into one short paragraph.\n",
        None => " in one short paragraph.\n",
    };
    text += include_str!("summary_prompt/rules.txt");
    if let Some(focus) = &input.focus {
        text += &format!("Above all, keep this:\n{}\n", to_single_line(focus));
    }
    text
}

/// Returns the dates of `lines`, since the chat's own prompt has none.
fn format_dates(lines: &[TranscriptLine]) -> String {
    let days: Vec<_> = split_by_day(lines).filter_map(|day| Some((day[0].created_at?, &day[0]))).collect();
    match days[..] {
        [] => String::new(),
        [(created_at, _)] => format!("The messages above are from {}.\n", format_date(created_at)),
        _ => {
            // The step starts at the newest day, so that it is always listed.
            let listed = days.iter().rev().step_by(days.len().div_ceil(MAX_LISTED_DAYS)).rev();
            let mut text = String::from("The dates of the messages above that begin with these words:\n");
            for (created_at, line) in listed {
                let excerpt: String = line.text.chars().take(MAX_EXCERPT_CHARS).collect();
                let label = line.speaker.label();
                text += &format!("{} {label}{}\n", format_date(*created_at), to_single_line(&excerpt));
            }
            text
        }
    }
}

fn to_single_line(text: &str) -> String {
    replace_line_breaks(&escape_tags(text), " ")
}
