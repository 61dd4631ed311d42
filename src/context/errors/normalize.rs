//! Normalizes the prose, identifiers and JSON of an error, so that one phrase matches all three.

/// Longer lines are echoes of the request or whole error pages.
const MAX_LINE_BYTES: usize = 8192;

pub struct NormalizedError {
    /// Lower-case words and signs, each followed by a space. A number is `#`, and a clause ends with `,`.
    pub text: Vec<u8>,
    /// The value of each `#`.
    pub numbers: Vec<u32>,
}

impl NormalizedError {
    pub fn from_description(description: &str) -> Self {
        let mut normalized = Self { text: Vec::new(), numbers: Vec::new() };
        for line in split_bytes(description.as_bytes(), b'\n') {
            // Headers and URLs mention rate limits whatever the error is.
            if !starts_with_phrase(line, "stack:|url:|x-|anthropic-") {
                normalized.append_line(line.get(..MAX_LINE_BYTES).unwrap_or(line));
                normalized.text.push(b'\n');
            }
        }
        normalized
    }

    fn append_line(&mut self, mut rest: &[u8]) {
        // Digits within a name such as `gpt-4-32k` or `llama3:8b` are no number, nor is the 1 of a range `[1, 8192]`.
        let mut in_name = false;
        while let [first, tail @ ..] = rest {
            if starts_with_phrase(rest, "http://|https://") {
                // A URL does not describe the error, and its port and path would be parsed as a number and as words.
                let length = rest.iter().position(|byte| matches!(byte, b' ' | b'"' | b'\\'));
                rest = rest.get(length.unwrap_or(rest.len())..).unwrap_or_default();
            } else if let Some((number, tail)) =
                parse_number(rest).filter(|(number, _)| !in_name && *number != 1)
            {
                self.numbers.push(number);
                self.text.extend_from_slice(b"# ");
                rest = tail;
            } else if first.is_ascii_alphanumeric() || !first.is_ascii() {
                self.text.push(first.to_ascii_lowercase());
                let continues_word = tail.first().is_some_and(|next| match next {
                    b'A'..=b'Z' => first.is_ascii_uppercase(),
                    b'a'..=b'z' | b'0'..=b'9' => first.is_ascii(),
                    _ => !next.is_ascii() && !first.is_ascii(),
                });
                if !continues_word {
                    self.text.push(b' ');
                }
                in_name = first.is_ascii();
                rest = tail;
            } else {
                let (sign, tail) = match rest {
                    [b'\\', b'u', b'0', b'0', b'3', b'e', tail @ ..] => (b'>', tail),
                    [b'\\', b'u', b'0', b'0', b'3', b'c', tail @ ..] => (b'<', tail),
                    [b'\\', b'n', tail @ ..] | [b'.', b' ', tail @ ..] => (b',', tail),
                    [b';' | b'{' | b'}', tail @ ..] => (b',', tail),
                    [b'/', tail @ ..]
                        if self.text.ends_with(b"# ") && parse_number(tail.trim_ascii_start()).is_some() =>
                    {
                        (b'>', tail)
                    }
                    _ => (*first, tail),
                };
                if matches!(sign, b',' | b':' | b'<' | b'>' | b'+') {
                    self.text.extend_from_slice(&[sign, b' ']);
                }
                in_name &= matches!(sign, b'-' | b'.' | b'/' | b'_' | b'@');
                rest = tail;
            }
        }
    }
}

/// Parses `4096`, `128,000`, `128.000`, `128k` or `1M`. Returns the value and the remaining bytes.
fn parse_number(mut rest: &[u8]) -> Option<(u32, &[u8])> {
    rest.first().filter(|first| first.is_ascii_digit())?;
    let mut value = 0u32;
    loop {
        rest = match rest {
            [digit @ b'0'..=b'9', tail @ ..] => {
                value = value.checked_mul(10)?.checked_add(u32::from(digit - b'0'))?;
                tail
            }
            [b',' | b'.' | b'_', tail @ ..]
                if tail.iter().take_while(|byte| byte.is_ascii_digit()).count() == 3 =>
            {
                tail
            }
            _ => break,
        };
    }
    let (scale, rest) = match rest {
        [b'k' | b'K', tail @ ..] => (1_000, tail),
        [b'M', tail @ ..] => (1_000_000, tail),
        _ => (1, rest),
    };
    if rest.first().is_some_and(u8::is_ascii_alphanumeric) {
        return None;
    }
    Some((value.checked_mul(scale)?, rest))
}

pub fn split_bytes(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    text.split(move |&byte| byte == separator)
}

fn matches_any_phrase(phrases: &str, predicate: &dyn Fn(&[u8]) -> bool) -> bool {
    split_bytes(phrases.as_bytes(), b'|').any(predicate)
}

pub fn starts_with_phrase(text: &[u8], phrases: &str) -> bool {
    matches_any_phrase(phrases, &|phrase| text.starts_with(phrase))
}

pub fn ends_with_phrase(text: &[u8], phrases: &str) -> bool {
    matches_any_phrase(phrases, &|phrase| text.ends_with(phrase))
}

/// Returns true if `text` contains one of the `|`-separated `phrases` at the start of a word.
pub fn contains_phrase(text: &[u8], phrases: &str) -> bool {
    matches_any_phrase(phrases, &|phrase| {
        let mut rest = text;
        let mut in_word = false;
        while let [first, tail @ ..] = rest {
            if !in_word && rest.starts_with(phrase) {
                return true;
            }
            in_word = first.is_ascii_alphanumeric();
            rest = tail;
        }
        false
    })
}
