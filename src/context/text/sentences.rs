//! Finds the end of a sentence. An ambiguous boundary does not end it.

use super::tokenize::{is_digit, is_sentence_end, next_token, slice_text};

/// What a line break without a full stop means.
#[derive(Clone, Copy, PartialEq)]
pub enum LineBreak {
    Ends,
    /// The text may be hard-wrapped, so a line break ends a sentence only before a list item.
    MayWrap,
}

/// Returns the first sentence with its trailing whitespace, and the rest of `text`.
pub fn split_first_sentence(text: &str, line_break: LineBreak) -> (&str, &str) {
    let mut current = next_token(text, 0);
    let mut is_first = true;
    while let Some(token) = current
        && let Some(next) = next_token(text, token.end)
    {
        let word = slice_text(text, token.clone());
        let following = slice_text(text, next.clone());
        let gap = slice_text(text, token.end..next.start);
        let is_thai_break = gap == " " && [word, following].iter().all(|word| word.starts_with(is_thai));
        let is_item_number = is_first && word.starts_with(is_digit);
        let continues = gap == ". " && (is_item_number || is_abbreviation(word, following));
        if is_thai_break || is_break(gap, line_break) && !continues {
            // A bullet or an opening quote belongs to the next sentence.
            let opening = gap.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
            return text.split_at_checked(next.start - opening.len()).unwrap_or((text, ""));
        }
        current = Some(next);
        is_first = false;
    }
    (text, "")
}

fn is_break(gap: &str, line_break: LineBreak) -> bool {
    let mut has_terminator = false;
    let mut is_new_line = false;
    gap.chars().any(|c| {
        has_terminator |= is_sentence_end(c);
        is_new_line |= c == '\n';
        matches!(c, '。' | '！' | '？')
            || has_terminator && c.is_whitespace()
            || is_new_line && (line_break == LineBreak::Ends || matches!(c, '-' | '*' | '•'))
    })
}

/// Returns true if the period after `word` does not end a sentence, as in "J. Smith", "Dr. Osei", "e.g. Rome", "3.
/// April" and "approx. two".
fn is_abbreviation(word: &str, following: &str) -> bool {
    let is_consonant = |byte: u8| byte.is_ascii_alphabetic() && !b"aeiouy".contains(&byte);
    word.len() <= 3 && word.bytes().all(|byte| is_consonant(byte) || byte == b'.')
        || word.len() <= 2 && word.starts_with(is_digit)
        || matches!(word, "e.g" | "i.e" | "Prof" | "Sra")
        || following.starts_with(|c: char| c.is_ascii_lowercase())
}

/// Thai has no full stop, and a space only between sentences.
fn is_thai(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}')
}
