//! Escapes text from users and models, so that a prompt contains it as data.

/// The tags that delimit sections of a prompt.
const DELIMITER_TAGS: &[&str] =
    &["context", "summary", "quotes", "notes", "other_chats", "excerpts", "transcript"];

/// Returns the line `label`, followed by the escaped `text` between `tag` tags.
pub fn wrap_in_tag(label: &str, tag: &str, text: &str) -> String {
    format!("{label}\n<{tag}>\n{}\n</{tag}>", escape_tags(text))
}

/// Replaces `<` with `&lt;` where it starts a delimiter tag or a control token of a chat template.
pub fn escape_tags(text: &str) -> String {
    let mut segments = text.split('<');
    let mut escaped = String::from(segments.next().unwrap_or_default());
    for segment in segments {
        escaped += if starts_with_delimiter(segment) { "&lt;" } else { "<" };
        escaped += segment;
    }
    escaped
}

fn starts_with_delimiter(after_bracket: &str) -> bool {
    let name = after_bracket.trim_start_matches(|c: char| c == '/' || c.is_ascii_whitespace());
    let starts_with_tag =
        |tag: &&str| name.get(..tag.len()).is_some_and(|name| name.eq_ignore_ascii_case(tag));
    name.starts_with('|') || DELIMITER_TAGS.iter().any(starts_with_tag)
}

/// Replaces each line break in `text` with `replacement`. CRLF is one line break.
pub fn replace_line_breaks(text: &str, replacement: &str) -> String {
    text.replace("\r\n", "\n").replace(is_line_break, replacement)
}

/// Indents every line after the first, so that none can be mistaken for the start of another entry.
pub fn indent_lines(text: &str) -> String {
    replace_line_breaks(text, "\n  ")
}

pub fn is_line_break(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}
