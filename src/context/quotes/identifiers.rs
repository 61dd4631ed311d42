//! Finds identifiers by their syntax: paths, ids, codes and addresses.

use std::ops::Range;

use super::split::{split_paragraphs, trim_range};
use crate::{
    context::text::{
        sentences::{LineBreak, split_first_sentence},
        tokenize::slice_text,
    },
    model::split_at_char_boundary,
};

const MAX_SCANNED_BYTES: usize = 16 << 10;
const MAX_IDENTIFIERS_PER_PART: usize = 16;
/// An identifier in a longer line is quoted without the rest of the line.
const MAX_LINE_BYTES: usize = 200;
/// A longer token is treated as data, not as an identifier.
const MAX_IDENTIFIER_BYTES: usize = 200;

pub struct Identifier {
    pub value: Range<usize>,
    /// The range of `value` with its sentence, line or JSON key, if that is short.
    pub passage: Range<usize>,
}

/// Returns the identifiers in a reply, excluding code blocks.
pub fn find_in_prose(text: &str) -> Vec<Identifier> {
    let mut matches = Vec::new();
    for (mut rest, _) in split_paragraphs(split_at_char_boundary(text, MAX_SCANNED_BYTES).0)
        .into_iter()
        .filter(|(_, is_code)| !is_code)
    {
        if !has_identifier(text, rest.clone()) {
            continue;
        }
        while !rest.is_empty() {
            let end =
                rest.start + split_first_sentence(slice_text(text, rest.clone()), LineBreak::Ends).0.len();
            add_line(text, rest.start..end, &mut matches);
            rest.start = end;
        }
    }
    matches
}

/// Returns the identifiers in a tool's input or output.
pub fn find_in_data(text: &str) -> Vec<Identifier> {
    let is_json = text.starts_with(['{', '[']);
    let mut matches = Vec::new();
    let mut start = 0;
    let mut is_quoted = false;
    let mut is_escaped = false;
    let scanned = split_at_char_boundary(text, MAX_SCANNED_BYTES).0;
    for (offset, byte) in scanned.bytes().enumerate() {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        if byte == b'\n' || is_json && !is_quoted && b"{}[],".contains(&byte) {
            add_line(text, start..offset, &mut matches);
            start = offset + 1;
        }
    }
    add_line(text, start..scanned.len(), &mut matches);
    matches
}

pub fn has_identifier(text: &str, range: Range<usize>) -> bool {
    !find_identifiers(text, range).is_empty()
}

fn add_line(text: &str, line: Range<usize>, matches: &mut Vec<Identifier>) {
    // A line that is cut off at `MAX_SCANNED_BYTES` may end in a partial identifier.
    if line.end + 4 > MAX_SCANNED_BYTES && line.end < text.len() {
        return;
    }
    let line = trim_range(text, line);
    let remaining_count = MAX_IDENTIFIERS_PER_PART - matches.len();
    let values = find_identifiers(text, line.clone()).into_iter().take(remaining_count);
    if line.len() <= MAX_LINE_BYTES {
        matches.extend(values.take(1).map(|value| Identifier { value, passage: line.clone() }));
    } else {
        matches.extend(values.map(|value| Identifier { passage: value.clone(), value }));
    }
}

fn find_identifiers(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let words = split_words(text, range);
    let mut matches = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if is_identifier(slice_text(text, word.clone()))
            && !slice_text(text, 0..word.start).ends_with("base64,")
        {
            matches.push(word.clone());
        } else if let Some([first, _, last]) = words.get(index..index + 3)
            && is_multiword_identifier(slice_text(text, first.start..last.end))
        {
            matches.push(first.start..last.end);
        }
    }
    matches
}

/// Returns the runs of identifier characters in `range`, without trailing punctuation.
fn split_words(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut matches = Vec::new();
    let mut offset = range.start;
    while offset < range.end {
        let start = offset;
        while offset < range.end {
            match (bytes[offset], bytes.get(offset + 1)) {
                // In JSON, a double backslash is a path separator, and a single one starts an escape sequence.
                (b'\\', Some(b'\\')) => offset += 1,
                (b'\\', Some(b'n' | b't' | b'r' | b'"')) if text.starts_with(['{', '[']) => break,
                // Accented letters are part of the word. Characters of scripts without spaces are not.
                (0xc3..=0xd4, _) => offset += 1,
                (byte, _) if byte.is_ascii_alphanumeric() || b"/\\._-@:?=&#%+~".contains(&byte) => {}
                _ => break,
            }
            offset += 1;
        }
        let word = slice_text(text, start..offset.min(range.end)).trim_end_matches(['.', ':', '?', '-']);
        matches.extend((!word.is_empty()).then_some(start..start + word.len()));
        offset += 1 + usize::from(bytes.get(offset) == Some(&b'\\'));
    }
    matches
}

fn is_identifier(word: &str) -> bool {
    let count = |predicate: fn(&u8) -> bool| word.bytes().filter(predicate).count();
    let digits = count(u8::is_ascii_digit);
    let letters = count(u8::is_ascii_alphabetic);
    let slashes = count(|byte| matches!(byte, b'/' | b'\\'));
    let dots = count(|byte| *byte == b'.');
    let has_extension = word.rsplit_once('.').is_some_and(|(name, extension)| {
        name.len() > 2
            && (2..=4).contains(&extension.len())
            && extension.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    let is_path = has_extension
        || letters > 0 && slashes > 0 && (word.starts_with(['/', '.', '~']) || slashes + dots > 1);
    // "12-month" and "1990s" are words, and "QX-4471" and "a3f9c21" are not.
    let is_word = word
        .trim_start_matches(|c: char| !c.is_ascii_alphabetic())
        .bytes()
        .all(|byte| !byte.is_ascii_digit() && !byte.is_ascii_uppercase());
    let is_code = digits >= 5 || digits > 0 && !is_word && (digits > 1 || count(u8::is_ascii_lowercase) == 0);
    let vowels = count(|byte| b"AEIOU".contains(byte));
    let is_letter_code =
        word.len() > 5 && count(u8::is_ascii_uppercase) == word.len() && vowels * 5 <= word.len();
    (5..=MAX_IDENTIFIER_BYTES).contains(&word.len()) && (is_path || is_code || is_letter_code)
}

/// Returns true if the three `words` together form an identifier, such as an address or a phone number.
fn is_multiword_identifier(words: &str) -> bool {
    let classify_word = |word: &str| match word.as_bytes() {
        [.., b'.' | b':' | b')'] => b'-',
        [b'0'..=b'9' | b'+', .., b','] => b',',
        [b'0'..=b'9' | b'+', ..] => b'0',
        [b'A'..=b'Z', _, ..] => b'A',
        _ if word == "is" => b'=',
        _ => b'-',
    };
    let starts_with_acronym = || words.bytes().take(3).all(|byte| byte.is_ascii_uppercase());
    match &words.split(' ').map(classify_word).collect::<Vec<_>>()[..] {
        // "221B Baker Street", "Hauptstraße 5, Berlin" and "+44 20 7946".
        b"0AA" | b"A,A" | b"000" => true,
        // "PIN is 4821".
        b"A=0" => starts_with_acronym(),
        _ => false,
    }
}
