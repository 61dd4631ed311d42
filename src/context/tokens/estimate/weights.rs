//! The cost of characters, in hundredths of a token.
//!
//! The values are a non-negative least-squares fit to the o200k tokenizer's counts of prose in some 90 languages,
//! source code and generated data. They are valid only together: a letter that is typical of a costly language also
//! carries the cost of its neighbours.

use super::CharKind::{self, *};

/// The cost of a change from one kind of character (row) to another (column), both in the order of `CharKind`.
pub const CHANGE: [[u16; 9]; 9] = [
    [0, 95, 100, 74, 99, 59, 31, 29, 0],
    [7, 0, 100, 95, 100, 75, 30, 30, 0],
    [94, 99, 0, 105, 103, 94, 30, 29, 0],
    [0, 0, 100, 0, 0, 14, 0, 24, 0],
    [78, 77, 100, 110, 0, 78, 29, 32, 0],
    [67, 79, 100, 90, 6, 0, 28, 21, 0],
    [81, 80, 100, 74, 97, 77, 0, 30, 0],
    [80, 79, 100, 95, 100, 71, 30, 0, 0],
    [80, 80, 100, 78, 100, 79, 30, 30, 0],
];

/// The cost of each character in a run of one kind (row), by its index. The last column applies to all later ones.
pub const RUN: [[u16; 13]; 9] = [
    [0, 0, 0, 0, 0, 3, 8, 12, 10, 8, 7, 5, 43],
    [0, 15, 5, 3, 2, 1, 1, 2, 2, 2, 2, 1, 22],
    [0, 0, 0, 100, 0, 0, 100, 0, 0, 100, 0, 0, 33],
    [0, 20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    [0, 23, 29, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25],
    [0, 30, 23, 26, 26, 26, 25, 25, 25, 25, 25, 25, 26],
    [0; 13],
    [0; 13],
    [0; 13],
];

pub const LETTER_PAIR_STEP: u16 = 12;

/// One letter (row) before another (column), in steps: no letter first, then A to Z. Pairs that are rare in
/// English end a token, which is what sets other languages, names and base64 apart.
pub const LETTER_PAIRS: [[u8; 27]; 27] = [
    *b"000002020032000001200030302",
    *b"340003211222000122100322203", // a
    *b"022220221112022122121122222", // b
    *b"011220230010012012110022221", // c
    *b"001140112121212012311222222", // d
    *b"002000032126200110001210014", // e
    *b"002110022022122122111122221", // f
    *b"062320231122120222114122242", // g
    *b"001220222122211022010032222", // h
    *b"211001022313300011200302222", // i
    *b"532222222221221022212122222", // j
    *b"142221221123222622202521122", // k
    *b"111221021122211111111102102", // l
    *b"001230222222112002211222202", // m
    *b"001001000221112211100302222", // n
    *b"021003141012100002002020223", // o
    *b"111220211222022002000221212", // p
    *b"322222222222122212222022222", // q
    *b"002020103122111022000111211", // r
    *b"032110122023221011000021113", // s
    *b"021110130022102001004321203", // t
    *b"202020022123220302010321102", // u
    *b"222220112022212122222222222", // v
    *b"002221221022322121112221232", // w
    *b"222122212222212202220222222", // x
    *b"002241222122234002311222212", // y
    *b"622222222322222221222022212", // z
];

/// Everything past ASCII: a range's first code point, its kind, and the cost of each character.
pub const RANGES: [(u32, CharKind, u16); 83] = [
    (0x0080, Symbol, 100),     // Latin-1 signs
    (0x00C0, Lower, 100),      // Accented capitals
    (0x00DF, Lower, 32),       // ß à á â ã
    (0x00E4, Lower, 68),       // ä å æ
    (0x00E7, Lower, 41),       // ç è é ê
    (0x00EB, Lower, 60),       // ë to ô
    (0x00F5, Lower, 59),       // õ to ÿ
    (0x0100, Lower, 98),       // Latin of central Europe
    (0x011E, Lower, 60),       // ğ to ı: Turkish
    (0x0132, Lower, 95),       // More Latin of central Europe
    (0x0180, Lower, 77),       // Latin Extended-B
    (0x0259, Lower, 49),       // ə
    (0x025A, Spaced, 150),     // Phonetic signs, combining marks
    (0x0370, Spaced, 26),      // Greek
    (0x0400, Spaced, 81),      // Cyrillic capitals
    (0x0430, Spaced, 16),      // Russian small letters
    (0x044A, Spaced, 56),      // ъ, common in Bulgarian
    (0x044B, Spaced, 8),       // ы to я, which mark Russian
    (0x0450, Spaced, 109),     // Ukrainian, Serbian and other Cyrillic
    (0x0460, Spaced, 75),      // Cyrillic of central Asia
    (0x0530, Spaced, 22),      // Armenian
    (0x0590, Spaced, 130),     // Hebrew points
    (0x05D0, Spaced, 28),      // Hebrew
    (0x0600, Spaced, 21),      // Arabic
    (0x064B, Spaced, 94),      // Arabic vowel marks and digits
    (0x0671, Spaced, 22),      // Persian and Urdu letters
    (0x06C6, Spaced, 132),     // Uyghur and Kurdish vowels
    (0x06CC, Spaced, 15),      // Persian and Urdu letters
    (0x0700, Spaced, 200),     // Syriac, Thaana
    (0x0800, Spaced, 300),     // Rare scripts
    (0x0900, Spaced, 20),      // Devanagari
    (0x0980, Spaced, 27),      // Bengali
    (0x0A00, Spaced, 45),      // Gurmukhi
    (0x0A80, Spaced, 28),      // Gujarati
    (0x0B00, Spaced, 105),     // Odia
    (0x0B80, Spaced, 28),      // Tamil
    (0x0C00, Spaced, 38),      // Telugu, Kannada
    (0x0D00, Spaced, 28),      // Malayalam
    (0x0D80, Spaced, 48),      // Sinhala
    (0x0E00, Unspaced, 37),    // Thai
    (0x0E80, Unspaced, 184),   // Lao
    (0x0F00, Unspaced, 151),   // Tibetan
    (0x1000, Unspaced, 47),    // Myanmar
    (0x10A0, Spaced, 23),      // Georgian
    (0x1100, Spaced, 300),     // Hangul jamo
    (0x1200, Spaced, 203),     // Ethiopic
    (0x13A0, Spaced, 288),     // Cherokee, Canadian syllabics
    (0x1780, Unspaced, 49),    // Khmer
    (0x1800, Spaced, 300),     // Rare scripts
    (0x1E00, Lower, 150),      // Latin with dots and bars
    (0x1EA0, Lower, 5),        // Vietnamese
    (0x1F00, Spaced, 200),     // Polytonic Greek
    (0x2000, Punctuation, 40), // Dashes, quotes, joiners
    (0x2070, Symbol, 130),     // Currency, arrows, mathematics
    (0x2300, Symbol, 220),     // Technical signs
    (0x2500, Symbol, 110),     // Box drawing, shapes
    (0x2600, Symbol, 150),     // Symbols, early emoji
    (0x27C0, Symbol, 280),     // Rare symbols
    (0x3000, Punctuation, 82), // CJK punctuation
    (0x3040, Unspaced, 71),    // Hiragana
    (0x30A0, Unspaced, 48),    // Katakana
    (0x3100, Unspaced, 150),   // Bopomofo, single jamo
    (0x3190, Unspaced, 300),   // Rare Han
    (0x4E00, Unspaced, 73),    // Han
    (0x7D00, Unspaced, 106),   // Han with the traditional silk radical
    (0x7E9F, Unspaced, 69),    // Han
    (0x8A00, Unspaced, 116),   // Han with the traditional speech radical
    (0x8BA0, Unspaced, 53),    // Han
    (0x8C9D, Unspaced, 104),   // Han with the traditional shell radical
    (0x8D1D, Unspaced, 60),    // Han
    (0x9000, Unspaced, 95),    // Han, many of them traditional or rare
    (0xA000, Spaced, 300),     // Yi and rare scripts
    (0xAC00, Spaced, 47),      // Hangul
    (0xD7B0, Symbol, 250),     // Private use, compatibility forms
    (0xFE00, Symbol, 50),      // Variation selectors
    (0xFE10, Spaced, 200),     // Arabic presentation forms
    (0xFF00, Punctuation, 68), // Full-width punctuation
    (0xFF21, Unspaced, 170),   // Full-width letters, half-width kana
    (0x10000, Symbol, 330),    // Historic scripts, styled letters
    (0x1F000, Symbol, 225),    // Emoji
    (0x1F600, Symbol, 119),    // Faces
    (0x1F650, Symbol, 217),    // More emoji
    (0x20000, Symbol, 400),    // Rare Han, tags
];
