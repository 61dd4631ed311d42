//! Some apps and models embed an image in a reply as Markdown with a data URL. The text is stored unchanged, but a
//! short placeholder replaces the image when it is counted, sent, indexed or summarized.

use std::borrow::Cow;

use super::{
    message::Message,
    part::{Part, TextPart},
    role::Role,
    text::split_at_char_boundary,
};

const MAX_ALT_BYTES: usize = 200;
const CODE_INDENT: usize = 4;

impl TextPart {
    /// Returns the text as the model and the search index receive it from a message with `role`.
    pub fn to_model_view(&self, role: Role) -> Cow<'_, str> {
        let replaced =
            if role == Role::Assistant { replace_images_with_placeholders(&self.text) } else { None };
        replaced.map_or(Cow::Borrowed(self.text.as_str()), Cow::Owned)
    }
}

impl Part {
    pub fn to_model_view(&self, role: Role) -> Cow<'_, Self> {
        if let Self::Text(text_part) = self
            && let Cow::Owned(text) = text_part.to_model_view(role)
        {
            return Cow::Owned(Self::Text(TextPart {
                text: text.into(),
                provider_data: text_part.provider_data.clone(),
            }));
        }
        Cow::Borrowed(self)
    }
}

impl Message {
    /// Returns the text parts as the model receives them, joined by `separator`.
    pub fn model_view_text(&self, separator: &str) -> String {
        let parts = self.parts.iter().map(|part| part.to_model_view(self.role).into_owned());
        Self { parts: parts.collect(), ..self.without_content() }.text(separator)
    }
}

/// Returns `None` if `text` has no data URL image outside code.
fn replace_images_with_placeholders(text: &str) -> Option<String> {
    // This runs on every reply, so it exits early after a fast search for a colon.
    text.match_indices(':')
        .find(|(offset, _)| is_data_url(text.as_bytes().get(offset.wrapping_sub(4)..).unwrap_or_default()))?;
    let mut blocks = CodeBlockTracker::default();
    let mut output = String::new();
    let mut paragraph_start = 0;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if !blocks.is_prose(line.as_bytes()) {
            append_paragraph(&mut output, text.get(paragraph_start..offset).unwrap_or_default());
            output.push_str(line);
            paragraph_start = offset + line.len();
        }
        offset += line.len();
    }
    append_paragraph(&mut output, text.get(paragraph_start..).unwrap_or_default());
    (output != text).then_some(output)
}

fn is_data_url(bytes: &[u8]) -> bool {
    bytes.split_at_checked(5).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(b"data:") && rest.first().is_some_and(u8::is_ascii_graphic)
    })
}

fn count_leading(bytes: &[u8], predicate: &dyn Fn(u8) -> bool) -> usize {
    bytes.iter().position(|byte| !predicate(*byte)).unwrap_or(bytes.len())
}

/// Tracks Markdown code blocks line by line.
#[derive(Default)]
struct CodeBlockTracker {
    /// The character and the length of the open fence.
    fence: Option<(u8, usize)>,
    is_in_paragraph: bool,
    is_in_list: bool,
}

impl CodeBlockTracker {
    /// Consumes `line`, and returns true if it is neither code nor blank.
    fn is_prose(&mut self, line: &[u8]) -> bool {
        let (prefix, rest) =
            line.split_at(count_leading(line, &|byte| b" \t>-*+.)".contains(&byte) || byte.is_ascii_digit()));
        let first = rest.first().copied().unwrap_or(0);
        let length =
            if matches!(first, b'`' | b'~') { count_leading(rest, &|byte| byte == first) } else { 0 };
        let after = &rest[length..];
        let is_list_item = prefix.iter().any(|byte| !b" \t>".contains(byte));
        if let Some((character, min_length)) = self.fence {
            if first == character && length >= min_length && !is_list_item && after.trim_ascii().is_empty() {
                self.fence = None;
            }
            return false;
        }
        let is_blank = line.trim_ascii().is_empty();
        let indent =
            if line.starts_with(b"\t") { CODE_INDENT } else { count_leading(line, &|byte| byte == b' ') };
        let is_indented_code = indent >= CODE_INDENT && !self.is_in_paragraph && !self.is_in_list;
        if !is_blank && !is_indented_code {
            self.is_in_list = is_list_item && prefix.ends_with(b" ")
                || self.is_in_list && (indent > 0 || self.is_in_paragraph);
            self.fence =
                (length >= 3 && !(first == b'`' && after.contains(&b'`'))).then_some((first, length));
        }
        self.is_in_paragraph = !is_blank && !is_indented_code && self.fence.is_none();
        self.is_in_paragraph
    }
}

/// Appends `paragraph` to `output`, with a placeholder for each data URL image.
fn append_paragraph(output: &mut String, paragraph: &str) {
    let bytes = paragraph.as_bytes();
    let slice = |start: usize, end: usize| paragraph.get(start..end).unwrap_or_default();
    let mut offset = 0;
    let mut copied_end = 0;
    let mut open_brackets = Vec::new();
    while let Some(&byte) = bytes.get(offset) {
        offset += 1;
        match byte {
            b'\\' => offset += 1,
            b'`' => offset = find_code_span_end(bytes, offset - 1),
            b'[' => open_brackets.push(offset),
            b']' => {
                let Some(alt) = open_brackets.pop() else { continue };
                let before = alt.checked_sub(2).map(|index| bytes[index]);
                let is_image = before == Some(b'!') && (alt < 3 || bytes[alt - 3] != b'\\');
                let image_range = match bytes.get(offset) {
                    Some(b'(') if is_image => find_image_end(bytes, offset + 1).map(|end| (alt - 2, end)),
                    // A link reference definition, which an image may refer to by its label.
                    Some(b':') if matches!(before, None | Some(b'\n')) => {
                        find_url_end(bytes, offset + 1).map(|end| (alt - 1, end))
                    }
                    _ => None,
                };
                let Some((start, end)) = image_range else { continue };
                let alt = split_at_char_boundary(slice(alt, offset - 1), MAX_ALT_BYTES).0;
                output.extend([
                    slice(copied_end, start),
                    "[Image omitted",
                    if alt.is_empty() { "" } else { ": " },
                    alt,
                    "]",
                ]);
                open_brackets.clear();
                offset = end;
                copied_end = end;
            }
            _ => {}
        }
    }
    output.push_str(slice(copied_end, bytes.len()));
}

/// Returns the offset after the code span that opens at `start`, or after its backticks if it is unclosed.
fn find_code_span_end(bytes: &[u8], start: usize) -> usize {
    let count_backticks = |offset: usize| count_leading(&bytes[offset..], &|byte| byte == b'`');
    let length = count_backticks(start);
    let mut offset = start + length;
    while offset < bytes.len() {
        let run = count_backticks(offset);
        offset += run.max(1);
        if run == length {
            return offset;
        }
    }
    start + length
}

/// Returns the offset after the data URL that follows `start`, if there is one.
fn find_url_end(bytes: &[u8], start: usize) -> Option<usize> {
    let start = start + count_leading(&bytes[start..], &|byte| byte.is_ascii_whitespace());
    if bytes.get(start) == Some(&b'<') && is_data_url(&bytes[start + 1..]) {
        return Some(bytes.len().min(start + 1 + count_leading(&bytes[start..], &|byte| byte != b'>')));
    }
    let url = Some(&bytes[start..]).filter(|url| is_data_url(url))?;
    let mut depth = 0;
    let is_url_end = |byte: &u8| {
        depth += i32::from(*byte == b'(') - i32::from(*byte == b')');
        depth < 0 || byte.is_ascii_whitespace()
    };
    Some(start + url.iter().position(is_url_end).unwrap_or(url.len()))
}

/// Returns the offset after the image's title and closing parenthesis. A truncated reply has neither.
fn find_image_end(bytes: &[u8], start: usize) -> Option<usize> {
    let end = find_url_end(bytes, start)?;
    let mut offset = end + count_leading(&bytes[end..], &|byte| byte == b' ');
    if let Some(&quote @ (b'"' | b'\'')) = bytes.get(offset) {
        offset += 2 + count_leading(&bytes[offset + 1..], &|byte| byte != quote);
    }
    Some(if bytes.get(offset) == Some(&b')') { offset + 1 } else { end })
}

#[cfg(test)]
mod tests {
    use super::replace_images_with_placeholders;

    const URL: &str = "data:image/png;base64,QUJD";

    #[test]
    fn a_data_url_image_is_replaced_with_a_placeholder() {
        for (text, expected) in [
            ("Here: ![a tower](URL). Like it?", "Here: [Image omitted: a tower]. Like it?"),
            ("![](URL)![é [1]]( <URL> \"A (big) one\")", "[Image omitted][Image omitted: é [1]]"),
            ("[![a](URL)](https://example.com)", "[[Image omitted: a]](https://example.com)"),
            ("![a](DATA:image/svg+xml,rotate(1)) b", "[Image omitted: a] b"),
            ("Cut off: ![a](URL", "Cut off: [Image omitted: a]"),
            ("![][one]\n\n[one]: <URL>\n", "![][one]\n\n[Image omitted: one]\n"),
            ("```\nx\n```\r\n![a](URL)", "```\nx\n```\r\n[Image omitted: a]"),
            ("A stray ` here.\n\n![a](URL) `", "A stray ` here.\n\n[Image omitted: a] `"),
            ("1. One\n\n    ![a](URL)", "1. One\n\n    [Image omitted: a]"),
            ("```x``` ![a](URL)", "```x``` [Image omitted: a]"),
        ] {
            assert_eq!(
                replace_images_with_placeholders(&text.replace("URL", URL)).as_deref(),
                Some(expected),
                "{text}"
            );
        }
    }

    #[test]
    fn code_and_text_that_only_resembles_an_image_are_unchanged() {
        for text in [
            "`![a](URL)`",
            "`` a ` ![a](URL) ``",
            "```md\n![a](URL)\n```",
            "````\n```\n\n![a](URL)\n````",
            "- ~~~\n  ![a](URL)",
            "> ```\n> ![a](URL)\n> ```",
            "Write:\n\n    ![a](URL)",
            "\\![a](URL)",
            "[a](URL)",
            "![a](https://example.com/data:x)",
            "The data: URL",
            "[1]: data: from a survey",
        ] {
            assert_eq!(replace_images_with_placeholders(&text.replace("URL", URL)), None, "{text}");
        }
    }
}
