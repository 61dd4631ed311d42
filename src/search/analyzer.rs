//! Splits text into normalized tokens.

use std::ops::ControlFlow;

use super::{
    normalize::{CharClass, Normalizer, compose},
    word::{Word, load_chunk, low_bytes_mask},
};

#[derive(Clone, Copy)]
pub struct Token {
    pub word: Word,
    /// Byte offsets into the text.
    pub start: usize,
    pub end: usize,
    pub class: CharClass,
    /// True for the last n-grams of a run without spaces, which have fewer letters than the others.
    pub is_partial_gram: bool,
    /// For an n-gram, the end offsets of its first two letters. A letter can consist of several characters.
    pub letter_ends: [usize; 2],
}

impl Token {
    const fn empty(class: CharClass) -> Self {
        Self { word: Word([0; 4]), start: 0, end: 0, class, is_partial_gram: false, letter_ends: [0; 2] }
    }
}

type TokenVisitor<'v> = &'v mut dyn FnMut(&Token) -> ControlFlow<()>;

#[derive(Default)]
pub struct Analyzer {
    normalizer: Normalizer,
}

const ONES: u64 = 0x0101_0101_0101_0101;
const HIGH_BITS: u64 = 0x80 * ONES;
/// Converts ASCII letters to lower case. These bits are already set in digits.
const CASE_BITS: u64 = 0x20 * ONES;

/// Returns the number of leading ASCII letters and digits in `chunk`, testing all eight bytes at once.
#[inline(always)]
fn count_leading_alphanumerics(chunk: u64) -> usize {
    let match_range = |bytes: u64, first: u8, last: u8| {
        (bytes + u64::from(0x80 - first) * ONES) & !(bytes + u64::from(0x7F - last) * ONES)
    };
    let ascii = chunk & !HIGH_BITS;
    let alphanumeric_bits =
        (match_range(ascii | CASE_BITS, b'a', b'z') | match_range(ascii, b'0', b'9')) & !chunk;
    (!alphanumeric_bits & HIGH_BITS).trailing_zeros() as usize / 8
}

impl Analyzer {
    /// Calls `visit` for each token of `text` in order, until it breaks.
    pub(super) fn tokenize(&mut self, text: &str, visit: TokenVisitor) {
        let bytes = text.as_bytes();
        let mut token = Token::empty(CharClass::Spaced);
        let mut offset = 0;
        while offset < bytes.len() {
            let start = offset;
            let mut chunk = load_chunk(bytes, offset);
            let mut count = count_leading_alphanumerics(chunk);
            token.word = Word([(chunk | CASE_BITS) & low_bytes_mask(count), 0, 0, 0]);
            while count == 8 {
                offset += 8;
                chunk = load_chunk(bytes, offset);
                count = count_leading_alphanumerics(chunk);
                if let Some(target) = token.word.0.get_mut((offset - start) / 8) {
                    *target = (chunk | CASE_BITS) & low_bytes_mask(count);
                }
            }
            offset += count;
            let is_next_ascii = chunk >> (8 * count) & 0x80 == 0;
            if is_next_ascii {
                token.start = start;
                token.end = offset;
                if offset > start && visit(&token).is_break() {
                    return;
                }
                offset += 1;
            } else {
                let ControlFlow::Continue(end) = self.tokenize_any_script(text, start, visit) else { return };
                offset = end;
            }
        }
    }

    /// The slow path, which tokenizes up to the next ASCII separator. Returns the offset after that separator.
    #[inline(never)]
    fn tokenize_any_script(
        &mut self,
        text: &str,
        mut offset: usize,
        visit: TokenVisitor,
    ) -> ControlFlow<(), usize> {
        let mut builder = TokenBuilder::new(visit);
        for source in text.get(offset..).unwrap_or_default().chars() {
            let start = offset;
            offset += source.len_utf8();
            for &letter in &self.normalizer.normalize(source) {
                if letter == '\0' {
                    break;
                }
                builder.push(letter, start, offset)?;
            }
            if source.is_ascii() && builder.token.class == CharClass::Separator {
                break;
            }
        }
        builder.finish()?;
        ControlFlow::Continue(offset)
    }
}

/// Builds tokens from consecutive letters of one class.
struct TokenBuilder<'v> {
    visit: TokenVisitor<'v>,
    token: Token,
    /// For scripts without spaces: the letters of the next n-gram, each with its start and end offset.
    window: [(char, usize, usize); 3],
    window_len: usize,
}

impl<'v> TokenBuilder<'v> {
    fn new(visit: TokenVisitor<'v>) -> Self {
        Self { visit, token: Token::empty(CharClass::Separator), window: Default::default(), window_len: 0 }
    }

    fn push(&mut self, letter: char, start: usize, end: usize) -> ControlFlow<()> {
        let class = CharClass::from_char(letter);
        if class != CharClass::Ignored && (class != self.token.class || class == CharClass::Emoji) {
            self.finish()?;
            self.token.class = class;
            self.token.start = start;
        }
        match class {
            CharClass::Separator | CharClass::Ignored => {}
            CharClass::Spaced | CharClass::Emoji => self.token.word.push(letter),
            CharClass::Syllable | CharClass::Unspaced => self.push_to_window(letter, start, end)?,
        }
        self.token.end = end;
        ControlFlow::Continue(())
    }

    fn push_to_window(&mut self, letter: char, start: usize, end: usize) -> ControlFlow<()> {
        if let Some((last, _, last_end)) = self.window.get_mut(self.window_len.wrapping_sub(1))
            && let Some(composed) = compose(*last, letter)
        {
            *last = composed;
            *last_end = end;
            return ControlFlow::Continue(());
        }
        if self.window_len == self.token.class.gram_len() {
            self.emit_window()?;
        }
        if let Some(free) = self.window.get_mut(self.window_len) {
            *free = (letter, start, end);
            self.window_len += 1;
        }
        ControlFlow::Continue(())
    }

    fn emit_window(&mut self) -> ControlFlow<()> {
        let mut token = self.token;
        token.start = self.window[0].1;
        token.letter_ends = [self.window[0].2, self.window[1].2];
        token.is_partial_gram = self.window_len < token.class.gram_len();
        for &(letter, ..) in self.window.get(..self.window_len).unwrap_or_default() {
            token.word.push(letter);
        }
        self.window[0] = self.window[1];
        self.window[1] = self.window[2];
        self.window_len -= 1;
        (self.visit)(&token)
    }

    fn finish(&mut self) -> ControlFlow<()> {
        while self.window_len > 0 {
            self.emit_window()?;
        }
        if !self.token.word.is_empty() {
            (self.visit)(&self.token)?;
            self.token.word = Word::default();
        }
        ControlFlow::Continue(())
    }
}
