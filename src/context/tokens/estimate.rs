//! Estimates a token count without a vocabulary. Tokens end where the kind of character changes, inside long words and
//! between rare letter pairs, so the cost of a character depends on it and on the previous one.

mod weights;

use crate::model::split_at_char_boundary;
use weights::{CHANGE, LETTER_PAIR_STEP, LETTER_PAIRS, RANGES, RUN};

/// A longer text is estimated from evenly spaced samples, so that it does not block the event loop.
const MAX_UNSAMPLED_BYTES: usize = 2 << 20;
const SAMPLE_COUNT: usize = 256;
const SAMPLE_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
enum CharKind {
    Lower,
    Upper,
    Digit,
    Space,
    /// Tabs too.
    Newline,
    Punctuation,
    /// A letter of a script that puts spaces between words.
    Spaced,
    Unspaced,
    Symbol,
}

/// Estimates what the o200k tokenizer would count. Reported usage calibrates it for other tokenizers.
pub fn estimate_tokens(text: &str) -> u32 {
    if text.len() <= MAX_UNSAMPLED_BYTES {
        return estimate_unsampled(text);
    }
    let step = text.len() / SAMPLE_COUNT;
    let sample = |number: usize| {
        u64::from(estimate_unsampled(
            split_at_char_boundary(split_at_char_boundary(text, number * step).1, SAMPLE_BYTES).0,
        ))
    };
    ((0..SAMPLE_COUNT).map(sample).sum::<u64>() * step as u64 / SAMPLE_BYTES as u64) as u32
}

fn estimate_unsampled(text: &str) -> u32 {
    let mut hundredths = 0u64;
    let mut rest = text.as_bytes();
    let mut last_code = u32::MAX;
    let mut second_last_code = u32::MAX;
    let mut last_kind = CharKind::Newline;
    let mut last_letter = 0;
    let mut run_length = 0;
    let mut range = CodePointRange { start: 0, end: 0, kind: CharKind::Symbol, cost: 0 };

    while let Some((code, tail)) = next_code_point(rest) {
        rest = tail;
        if (code ^ last_code) | (code ^ second_last_code) == 0
            && let Some(cost) = get_repeat_cost(code)
        {
            hundredths += cost;
            continue;
        }
        let (kind, letter, char_cost) = if code < 0x80 {
            let (kind, letter) = ASCII[code as usize];
            (kind, letter as usize, 0)
        } else {
            if code < range.start || code >= range.end {
                range = CodePointRange::containing(code);
            }
            (range.kind, 0, range.cost)
        };
        // Arithmetic in place of a branch, which would be mispredicted at every word.
        run_length = (run_length + 1) * (kind == last_kind) as usize;
        let cost = char_cost
            + CHANGE[last_kind as usize][kind as usize]
            + RUN[kind as usize][if run_length < LONG_RUN { run_length } else { LONG_RUN }]
            + (LETTER_PAIRS[last_letter][letter] - b'0') as u16 * LETTER_PAIR_STEP;
        hundredths += cost as u64;
        second_last_code = last_code;
        last_code = code;
        last_kind = kind;
        last_letter = letter;
    }
    let tokens = u32::try_from((hundredths + 50) / 100).unwrap_or(u32::MAX);
    tokens.max(u32::from(!text.is_empty()))
}

const LONG_RUN: usize = RUN[0].len() - 1;

/// The kind of each ASCII character, and its position in the alphabet from 1.
const ASCII: [(CharKind, u8); 128] = {
    let mut table = [(CharKind::Punctuation, 0); 128];
    let mut byte = 0;
    while byte < 128 {
        table[byte as usize] = match byte {
            b'a'..=b'z' => (CharKind::Lower, byte - b'a' + 1),
            b'A'..=b'Z' => (CharKind::Upper, byte - b'A' + 1),
            b'0'..=b'9' => (CharKind::Digit, 0),
            b' ' => (CharKind::Space, 0),
            b'\n' | b'\r' | b'\t' => (CharKind::Newline, 0),
            _ => (CharKind::Punctuation, 0),
        };
        byte += 1;
    }
    table
};

/// `str::chars` is not inlined in a build for size, and its calls would cost more than the estimate.
#[inline(always)]
fn next_code_point(utf8: &[u8]) -> Option<(u32, &[u8])> {
    let low = |byte: u8| byte as u32 & 0x3F;
    Some(match *utf8 {
        [a @ ..0x80, ref tail @ ..] => (a as u32, tail),
        [a @ ..0xE0, b, ref tail @ ..] => (low(a) << 6 | low(b), tail),
        [a @ ..0xF0, b, c, ref tail @ ..] => (low(a & 0x0F) << 12 | low(b) << 6 | low(c), tail),
        [a, b, c, d, ref tail @ ..] => (low(a & 0x07) << 18 | low(b) << 12 | low(c) << 6 | low(d), tail),
        _ => return None,
    })
}

/// Returns the cost of a character's third and later repetitions, if tokenizers have tokens for runs of it.
fn get_repeat_cost(code: u32) -> Option<u64> {
    Some(match char::from_u32(code)? {
        ' ' => 1,
        '#' | '%' | '*' | '+' | '-' | '.' | '/' | '=' | '_' | '~' => 2,
        '\t' | '\n' | '!' | ':' | ';' | 'X' | '—' | '…' | '─' | '\u{A0}' | '\u{3000}' => 6,
        '<' | '>' | '?' | '@' | '^' | 'A' | 'F' | 'a' | 'f' | 'l' | 'o' | 'x' | '━' | '═' => 13,
        '"' | '$' | '\'' | '(' | ')' | ',' | '\\' | '|' | '█' => 25,
        'B' | 'C' | 'E' | 'I' | 'L' | 'M' | 'O' | 'Y' => 25,
        'b'..='e' | 'h' | 'i' | 'm' | 'r' | 's' | 'v' | 'y' => 25,
        '0'..='9' | '\u{80}'.. => return None,
        _ => 50,
    })
}

/// A row of `RANGES`. It is cached because the next character is usually in the same range.
struct CodePointRange {
    start: u32,
    end: u32,
    kind: CharKind,
    cost: u16,
}

impl CodePointRange {
    fn containing(code: u32) -> Self {
        let mut first = 0;
        let mut end_index = RANGES.len();
        let mut end = u32::MAX;
        while end_index - first > 1 {
            let middle = (first + end_index) / 2;
            if RANGES[middle].0 <= code {
                first = middle;
            } else {
                end_index = middle;
                end = RANGES[middle].0;
            }
        }
        let (start, kind, cost) = RANGES[first];
        Self { start, end, kind, cost }
    }
}

#[cfg(test)]
mod tests;
