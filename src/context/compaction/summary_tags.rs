//! Finds a summary between `<summary>` tags.

use crate::context::text::tokenize::{count_words, is_sentence_end};

pub const OPENING_TAG: &str = "<summary>";
const CLOSING_TAG: &str = "</summary>";
/// The length of a remark around the tags, such as "Here is the summary".
const MAX_REMARK_WORDS: usize = 16;

/// Returns the text between the tags. Returns `None` if `answer` has none, or only mentions them or uses them as HTML.
pub fn extract_tagged_summary(answer: &str) -> Option<&str> {
    let (before, rest) = answer.split_once(OPENING_TAG)?;
    let (summary, after) = rest.rsplit_once(CLOSING_TAG)?;
    let opens_block =
        !before.trim_end_matches(' ').ends_with(|c| !matches!(c, '\n' | ':') && !is_sentence_end(c));
    let closes_block =
        before.is_empty() || after.is_empty() || after.trim_start_matches(' ').starts_with(['\r', '\n']);
    let is_html = before.contains("<details");
    let is_main_content =
        count_words(before) + count_words(after) <= count_words(summary).max(MAX_REMARK_WORDS);
    (opens_block && closes_block && !is_html && is_main_content).then(|| summary.trim())
}

/// Returns true if `answer` starts with the opening tag and has no closing tag.
pub fn is_summary_unclosed(answer: &str) -> bool {
    answer.starts_with(OPENING_TAG) && !answer.contains(CLOSING_TAG)
}

/// Returns `answer` without its tags, including a single one at its start or end.
pub fn strip_summary_tags(answer: &str) -> &str {
    let without_closing = || answer.strip_suffix(CLOSING_TAG).filter(|rest| !rest.contains(OPENING_TAG));
    let without_opening = || answer.strip_prefix(OPENING_TAG).filter(|_| is_summary_unclosed(answer));
    extract_tagged_summary(answer).or_else(without_opening).or_else(without_closing).unwrap_or(answer).trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extracts_the_text_between_the_tags() {
        for answer in [
            "<summary>Ines rents a flat.</summary>",
            "<summary>\r\nInes rents a flat.\r\n</summary> Anything else?",
            "Here it is: <summary>Ines rents a flat.</summary>",
            "Sure.\n```xml\n<summary>\nInes rents a flat.\n</summary>\n```",
        ] {
            assert_eq!(extract_tagged_summary(answer), Some("Ines rents a flat."), "{answer}");
        }
    }

    #[test]
    fn keeps_text_that_only_mentions_the_tags() {
        for answer in [
            "Ines styles the <summary> element, and closes it with </summary>",
            "Ines wrote this: <summary>More</summary> and asked why it is bold.",
            "<details>\n<summary>Show the log</summary>\nEmpty.\n</details>",
        ] {
            assert_eq!(extract_tagged_summary(answer), None, "{answer}");
            assert_eq!(strip_summary_tags(answer), answer);
        }
    }

    #[test]
    fn strips_an_unpaired_tag_but_does_not_accept_it_as_tagged() {
        for answer in ["<summary>\nInes rents a flat.", "Ines rents a flat.\n</summary>"] {
            assert_eq!(extract_tagged_summary(answer), None);
            assert_eq!(strip_summary_tags(answer), "Ines rents a flat.");
        }
    }
}
