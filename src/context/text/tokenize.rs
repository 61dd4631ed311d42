//! Splits text of any script into tokens, and counts its words.

use std::ops::Range;

/// A run of characters counts as one word for each such weight.
const WEIGHT_PER_WORD: usize = 30;

/// Counts words. Scripts without spaces, data and very long runs are counted by their characters.
pub fn count_words(text: &str) -> usize {
    let mut words = 0;
    let mut run_weight = 0;
    for c in text.chars() {
        if c.is_whitespace() {
            words += usize::div_ceil(run_weight, WEIGHT_PER_WORD);
            run_weight = 0;
        } else {
            run_weight += get_char_weight(c);
        }
    }
    words + usize::div_ceil(run_weight, WEIGHT_PER_WORD)
}

fn get_char_weight(c: char) -> usize {
    match c {
        _ if is_han(c) => 18,
        '\u{3040}'..='\u{30ff}' => 10,
        _ if is_unspaced(c) => 6,
        // JSON takes far more tokens than its words suggest.
        '"' | '{' | '}' | '_' => 15,
        _ => 1,
    }
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// Han, kana, Thai, Lao, Myanmar and Khmer.
pub fn is_unspaced(c: char) -> bool {
    is_han(c)
        || matches!(c, '\u{3040}'..='\u{30ff}' | '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

fn is_hangul(c: char) -> bool {
    matches!(c, '\u{ac00}'..='\u{d7a3}')
}

pub fn is_sentence_end(c: char) -> bool {
    matches!(c, '.' | '!' | '?' | '…' | '؟' | '।' | '。' | '！' | '？')
}

pub fn is_currency(c: char) -> bool {
    matches!(c, '$' | '£' | '¥' | '₠'..='₿')
}

/// ASCII, Arabic, Persian, Devanagari, Bengali and full-width digits.
pub fn is_digit(c: char) -> bool {
    matches!(c, '0'..='9' | '٠'..='٩' | '۰'..='۹' | '०'..='९' | '০'..='৯' | '０'..='９')
}

/// Returns true if `c` is part of a word in a script with spaces.
fn is_word_char(c: char) -> bool {
    let is_letter =
        matches!(c, 'À'..='\u{1fff}') && !matches!(c, '×' | '÷' | '،' | '؟' | '।') && !is_unspaced(c);
    c.is_ascii_alphabetic() || is_digit(c) || is_letter
}

/// Converts a Latin, Greek or Cyrillic capital to lower case. Returns any other character unchanged.
pub fn to_lowercase(c: char) -> char {
    let code = u32::from(c);
    let lowered = match c {
        'A'..='Z' | 'À'..='Þ' | 'Α'..='Ω' | 'А'..='Я' => code + 32,
        'Ѐ'..='Џ' => code + 80,
        'Ā'..='ķ' | 'Ŋ'..='ŷ' | 'Ḁ'..='ỿ' => code | 1,
        'Ĺ'..='ň' | 'Ź'..='ž' => code + (code & 1),
        _ => code,
    };
    char::from_u32(lowered).unwrap_or(c)
}

pub fn slice_text(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

/// Returns the byte range of the first token at or after `from`. Codes, amounts, paths and addresses are one token,
/// and in scripts without spaces each character is a token.
pub fn next_token(text: &str, from: usize) -> Option<Range<usize>> {
    let (offset, first) = slice_text(text, from..text.len())
        .char_indices()
        .find(|&(_, c)| is_word_char(c) || is_unspaced(c) || is_hangul(c) || is_currency(c))?;
    let start = from + offset;
    let mut end = start + first.len_utf8();
    let mut last = first;
    while let Some(next) = slice_text(text, end..text.len()).chars().next() {
        if (is_word_char(last) && is_word_char(next)) || (is_hangul(last) && is_hangul(next)) {
            end += next.len_utf8();
            last = next;
            continue;
        }
        let rest = slice_text(text, end..text.len());
        let separator_length = if rest.starts_with("://") { 3 } else { 1 };
        let Some(after) = slice_text(rest, separator_length..rest.len()).chars().next() else { break };
        let joins = match next {
            ',' => is_digit(last) && is_digit(after),
            ':' => separator_length == 3 || is_digit(after),
            _ => matches!(next, '.' | '-' | '/' | '_' | '@' | '+' | '?' | '=' | '&'),
        };
        if !(joins && is_word_char(last) && is_word_char(after)) {
            break;
        }
        end += separator_length;
    }
    Some(start..end)
}

/// Adds `value` to `hash`.
pub fn hash_step(hash: u32, value: u32) -> u32 {
    (hash ^ value).wrapping_mul(0x0100_0193).rotate_left(5)
}

/// Returns a case-insensitive hash of the first `limit` characters.
pub fn hash_word(word: &str, limit: usize) -> u32 {
    word.chars().take(limit).fold(0x811c_9dc5, |hash, c| hash_step(hash, to_lowercase(c).into()))
}

/// Returns a hash that most inflected forms of `word` share.
pub fn hash_stem(word: &str) -> u32 {
    let is_korean = word.chars().next().is_some_and(is_hangul);
    let singular = word.strip_suffix("s").unwrap_or(word);
    hash_word(singular, if is_korean { 2 } else { 5 })
}

/// Flags by hash. It is far smaller in WebAssembly than the standard maps.
pub struct FlagMap(Vec<Vec<(u32, u32)>>);

impl FlagMap {
    pub fn with_capacity(entries: usize) -> Self {
        Self((0..=entries).map(|_| Vec::new()).collect())
    }

    pub fn get(&self, key: u32) -> u32 {
        let bucket = self.0.get(key as usize % self.0.len().max(1));
        bucket.and_then(|entries| entries.iter().find(|entry| entry.0 == key)).map_or(0, |entry| entry.1)
    }

    pub fn has(&self, key: u32) -> bool {
        self.get(key) != 0
    }

    pub fn add(&mut self, key: u32, flags: u32) {
        let index = key as usize % self.0.len().max(1);
        let Some(entries) = self.0.get_mut(index) else { return };
        match entries.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => entry.1 |= flags,
            None => entries.push((key, flags)),
        }
    }
}
