//! Classifies characters, and removes case and accents. Code point ranges replace Unicode tables, which would be larger
//! than the rest of search.

use crate::platform;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CharClass {
    Separator,
    /// Accents, vowel points and joiners, which are dropped without ending the word.
    Ignored,
    /// A letter or digit of a script that puts spaces between words.
    Spaced,
    /// Chinese, Japanese, and Korean, which joins particles to its words.
    Syllable,
    /// Thai, Lao, Burmese and Khmer: alphabets without spaces.
    Unspaced,
    Emoji,
}

impl CharClass {
    pub fn from_char(letter: char) -> Self {
        match u32::from(letter) {
            0x30..=0x39 | 0x41..=0x5A | 0x61..=0x7A | 0xB5 => Self::Spaced,
            0xAD | 0x300..=0x36F | 0x591..=0x5BD | 0x5BF..=0x5C7 | 0x640 | 0x64B..=0x65F | 0x670 => {
                Self::Ignored
            }
            0x1AB0..=0x1AFF | 0x1DC0..=0x1DFF | 0x200C..=0x200F | 0x2060 | 0xFE00..=0xFE0F => Self::Ignored,
            0x1F3FB..=0x1F3FF | 0xE0000.. => Self::Ignored,
            0..=0xBF | 0xD7 | 0xF7 | 0x2B9..=0x2FF | 0x55A..=0x55F | 0x589 | 0x5BE => Self::Separator,
            0x60C | 0x61B | 0x61F | 0x66A..=0x66D | 0x6D4 | 0x964 | 0x965 | 0xE3F => Self::Separator,
            0xF0B..=0xF14 | 0x104A | 0x104B | 0x1361..=0x1368 | 0x17D4..=0x17D6 => Self::Separator,
            0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF => Self::Unspaced,
            0x2600..=0x27BF | 0x2B50 | 0x1F300..=0x1FAFF => Self::Emoji,
            0x2000..=0x2E7F | 0x3000..=0x3004 | 0x3008..=0x303F | 0x30FB => Self::Separator,
            0xFE10..=0xFE6F | 0xFEFF | 0xFFF0..=0xFFFF | 0x1F000..=0x1F2FF => Self::Separator,
            0x1100..=0x11FF | 0x2E80..=0x9FFF | 0xAC00..=0xD7FF | 0xF900..=0xFAFF | 0x20000.. => {
                Self::Syllable
            }
            _ => Self::Spaced,
        }
    }

    /// Returns the n-gram length for a script without spaces, and 0 for other text.
    pub fn gram_len(self) -> usize {
        match self {
            Self::Syllable => 2,
            Self::Unspaced => 3,
            _ => 0,
        }
    }
}

/// Recomposes the decomposed characters whose parts are not accents: voiced kana and Hangul.
pub fn compose(first: char, second: char) -> Option<char> {
    let first = u32::from(first);
    let second = u32::from(second);
    char::from_u32(match (first, second) {
        (0x3046 | 0x30A6, 0x3099) => first + 0x4E,
        (0x304B..=0x30FD, 0x3099 | 0x309A) => first + second - 0x3098,
        (0x1100..=0x1112, 0x1161..=0x1175) => 0xAC00 + (first - 0x1100) * 588 + (second - 0x1161) * 28,
        (0xAC00..=0xD7A3, 0x11A8..=0x11C2) => first + second - 0x11A7,
        _ => return None,
    })
}

/// The normalized form of one character, padded with NUL.
pub type NormalizedChar = [char; 3];

const CACHE_SIZE: usize = 2048;

/// Caches normalized characters, since each normalization in the browser is a call into JavaScript.
#[derive(Default)]
pub struct Normalizer {
    cache: Vec<(char, NormalizedChar)>,
}

impl Normalizer {
    pub fn normalize(&mut self, letter: char) -> NormalizedChar {
        if matches!(letter, '\u{1}'..='\u{7F}' | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7A3}') {
            return [letter.to_ascii_lowercase(), '\0', '\0'];
        }
        // Normalizing a symbol such as ™ would append letters to the preceding word.
        if CharClass::from_char(letter) == CharClass::Separator {
            return [' ', '\0', '\0'];
        }
        if self.cache.is_empty() {
            self.cache = vec![Default::default(); CACHE_SIZE];
        }
        let code = letter as usize;
        let Some(entry) = self.cache.get_mut((code + code / CACHE_SIZE * 331) % CACHE_SIZE) else {
            return NormalizedChar::default();
        };
        if entry.0 != letter {
            *entry = (letter, normalize_uncached(letter));
        }
        entry.1
    }
}

fn normalize_uncached(letter: char) -> NormalizedChar {
    let mut normalized = NormalizedChar::default();
    for (target, part) in
        normalized.iter_mut().zip(platform::normalize_text(letter.encode_utf8(&mut [0; 4])).chars())
    {
        // Letters that Unicode does not decompose, but that people type without their stroke or ligature.
        *target = match part {
            'ß' => return ['s', 's', '\0'],
            'æ' => return ['a', 'e', '\0'],
            'œ' => return ['o', 'e', '\0'],
            'ø' => 'o',
            'ł' => 'l',
            'đ' => 'd',
            'ı' => 'i',
            'ς' => 'σ',
            _ => part,
        };
    }
    normalized
}
