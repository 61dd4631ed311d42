//! A normalized word as a fixed-size value, so that hashing and comparing take a few integer operations.

pub const MAX_WORD_BYTES: usize = 32;

/// The first 32 bytes of a word's UTF-8, little-endian and padded with zeros.
///
/// The bytes of the first character are reversed. Records group words by first byte, and a lead byte
/// would put a whole script into one or two groups.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Word(pub [u64; 4]);

impl Word {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self([load_chunk(bytes, 0), load_chunk(bytes, 8), load_chunk(bytes, 16), load_chunk(bytes, 24)])
    }

    pub fn to_bytes(self) -> [u8; MAX_WORD_BYTES] {
        let mut bytes = [0; MAX_WORD_BYTES];
        for (target, chunk) in bytes.as_chunks_mut().0.iter_mut().zip(&self.0) {
            *target = chunk.to_le_bytes();
        }
        bytes
    }

    /// `text` must be normalized already.
    pub fn from_text(text: &str) -> Self {
        let mut word = Self::default();
        for letter in text.chars() {
            word.push(letter);
        }
        word
    }

    pub fn to_text(self) -> String {
        let mut bytes = self.to_bytes();
        // The first character is reversed, so it ends at the first byte that is not a continuation byte.
        let lead_index = bytes.iter().position(|byte| byte & 0xC0 != 0x80).unwrap_or(0);
        bytes[..=lead_index].reverse();
        String::from_utf8_lossy(&bytes[..self.len()]).into()
    }

    #[inline(always)]
    pub fn head(&self) -> u64 {
        self.0[0]
    }

    pub fn len(&self) -> usize {
        chunk_len(self.0[0]) + chunk_len(self.0[1]) + chunk_len(self.0[2]) + chunk_len(self.0[3])
    }

    pub fn is_empty(&self) -> bool {
        self.head() == 0
    }

    pub fn push(&mut self, letter: char) {
        let mut buffer = [0; 4];
        let count = letter.encode_utf8(&mut buffer).len();
        let mut bytes = u32::from_le_bytes(buffer);
        let len = self.len();
        if len == 0 {
            bytes = bytes.swap_bytes() >> (32 - 8 * count);
        }
        let shift = len % 8 * 8;
        if let Some(chunk) = self.0.get_mut(len / 8) {
            *chunk |= u64::from(bytes) << shift;
        }
        if shift > 32
            && let Some(chunk) = self.0.get_mut(len / 8 + 1)
        {
            *chunk = u64::from(bytes) >> (64 - shift);
        }
    }

    pub fn starts_with(&self, prefix: &Word) -> bool {
        self.0.iter().zip(&prefix.0).all(|(&chunk, &start)| chunk & low_bytes_mask(chunk_len(start)) == start)
    }

    /// Returns the value of a number of up to four digits.
    pub fn parse_number(&self) -> Option<i32> {
        let mut digits = u32::try_from(self.head()).ok()?;
        let mut value = 0;
        while digits != 0 {
            value = value * 10 + char::from(digits as u8).to_digit(10)? as i32;
            digits >>= 8;
        }
        Some(value)
    }
}

/// Hashes `chunk` for a hash table of any size.
#[inline(always)]
pub fn hash_chunk(chunk: u64) -> usize {
    ((chunk ^ chunk >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
}

/// Returns the number of bytes of `chunk` that are not padding.
#[inline(always)]
pub fn chunk_len(chunk: u64) -> usize {
    (71 - chunk.leading_zeros() as usize) / 8
}

/// Returns a mask of the first `count` bytes of a chunk.
#[inline(always)]
pub fn low_bytes_mask(count: usize) -> u64 {
    if count >= 8 { u64::MAX } else { (1 << (8 * count)) - 1 }
}

/// Returns the eight bytes at `offset`, padded with zeros past the end.
#[inline(always)]
pub fn load_chunk(bytes: &[u8], offset: usize) -> u64 {
    let Some((_, rest)) = bytes.split_at_checked(offset) else { return 0 };
    match rest {
        &[a, b, c, d, e, f, g, h, ..] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => load_partial_chunk(rest),
    }
}

#[inline(never)]
fn load_partial_chunk(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |chunk, &byte| chunk << 8 | u64::from(byte))
}
