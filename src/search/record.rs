//! The stored form of a block's index.
//!
//! ```text
//! record  = VERSION, id length, session id, first sequence, message count, message..., group...
//! message = word count * 2 + ends in question, day
//! group   = first byte, length as four bytes, entry...
//! entry   = header, [posting count], the word without its first byte, posting...
//! header  = one byte: word length in the low five bits, posting count above (0: it follows)
//! posting = one byte: message index in the low six bits, occurrences (1 to 3) above
//! ```
//! Other numbers are LEB128. A day is stored as its XOR with the day before, which is mostly one byte.

use super::word::{Word, load_chunk, low_bytes_mask};

pub const VERSION: u8 = 1;
pub const MAX_DOCUMENTS: usize = 64;
pub const MAX_INLINE_POSTINGS: usize = 7;

#[derive(Clone, Copy, Default)]
pub struct DocumentStats {
    /// 0 for a message with no searchable text.
    pub word_count: u32,
    /// If true, the next message is likely to be about the same topic.
    pub ends_in_question: bool,
    /// Days since the epoch, in UTC.
    pub day: i32,
}

pub fn write_header(
    output: &mut Vec<u8>,
    session_id: &str,
    first_sequence: u32,
    documents: &[DocumentStats],
) {
    output.push(VERSION);
    write_varint(output, session_id.len() as u32);
    output.extend_from_slice(session_id.as_bytes());
    write_varint(output, first_sequence);
    write_varint(output, documents.len() as u32);
    let mut day = 0;
    for document in documents {
        write_varint(output, document.word_count << 1 | u32::from(document.ends_in_question));
        write_varint(output, (document.day ^ day) as u32);
        day = document.day;
    }
}

fn write_varint(output: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}

fn read_varint(bytes: &mut &[u8]) -> Option<u32> {
    let mut number = 0;
    let mut shift = 0;
    loop {
        let (&byte, rest) = bytes.split_first()?;
        *bytes = rest;
        number |= u32::from(byte & 0x7F).checked_shl(shift)?;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}

pub struct IndexRecord<'r> {
    pub session_id: &'r str,
    pub first_sequence: u32,
    pub documents: Vec<DocumentStats>,
    groups: &'r [u8],
}

impl<'r> IndexRecord<'r> {
    pub fn read(bytes: &'r [u8]) -> Option<Self> {
        let [VERSION, bytes @ ..] = bytes else { return None };
        let mut bytes = bytes;
        let id_len = read_varint(&mut bytes)? as usize;
        let (id, mut bytes) = bytes.split_at_checked(id_len)?;
        let first_sequence = read_varint(&mut bytes)?;
        let count = read_varint(&mut bytes).filter(|&count| count <= MAX_DOCUMENTS as u32)?;
        let mut documents = vec![DocumentStats::default(); count as usize];
        let mut day = 0;
        for document in &mut documents {
            let packed = read_varint(&mut bytes)?;
            day ^= read_varint(&mut bytes)? as i32;
            *document = DocumentStats { word_count: packed >> 1, ends_in_question: packed & 1 == 1, day };
        }
        Some(Self { session_id: str::from_utf8(id).ok()?, first_sequence, documents, groups: bytes })
    }

    /// Returns the bytes after the header.
    pub fn body(&self) -> &'r [u8] {
        self.groups
    }

    pub fn has_groups(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Returns `None` if the record is corrupt.
    pub fn next_group(&mut self) -> Option<WordGroup<'r>> {
        let &[first_byte, a, b, c, d, ref rest @ ..] = self.groups else { return None };
        let (entries, rest) = rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?;
        self.groups = rest;
        Some(WordGroup { first_byte, entries })
    }
}

/// The words that share a first byte.
pub struct WordGroup<'r> {
    pub first_byte: u8,
    entries: &'r [u8],
}

impl<'r> WordGroup<'r> {
    #[inline(always)]
    pub fn has_entries(&self) -> bool {
        !self.entries.is_empty()
    }

    /// Returns `None` if the record is corrupt.
    #[inline(always)]
    pub fn next_entry(&mut self) -> Option<PostingList<'r>> {
        let [header, bytes @ ..] = self.entries else { return None };
        let (count, bytes) = match (header >> 5, bytes) {
            (0, [count, rest @ ..]) => (*count, rest),
            inline => inline,
        };
        let len = usize::from(header & 31);
        let head = (load_chunk(bytes, 0) & low_bytes_mask(len)) << 8 | u64::from(self.first_byte);
        let (suffix, bytes) = bytes.split_at_checked(len)?;
        let (postings, rest) = bytes.split_at_checked(count.into())?;
        self.entries = rest;
        Some(PostingList { head, suffix, postings })
    }
}

pub struct PostingList<'r> {
    /// The word's first eight bytes, which are enough to reject most words.
    pub head: u64,
    suffix: &'r [u8],
    pub postings: &'r [u8],
}

impl PostingList<'_> {
    pub fn word(&self) -> Word {
        Word([
            self.head,
            load_chunk(self.suffix, 7),
            load_chunk(self.suffix, 15),
            load_chunk(self.suffix, 23),
        ])
    }
}

#[inline(always)]
pub fn encode_posting(position: u32, occurrences: u64) -> u8 {
    position as u8 | (occurrences as u8) << 6
}

/// Returns a posting's message index and frequency.
#[inline(always)]
pub fn decode_posting(posting: u8) -> (usize, u8) {
    (usize::from(posting & 63), posting >> 6)
}
