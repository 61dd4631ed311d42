//! The in-memory index of up to 64 consecutive messages, and its encoding.

use std::ops::ControlFlow;

use super::{
    analyzer::Analyzer,
    bloom_filter,
    record::{self, DocumentStats, MAX_DOCUMENTS, MAX_INLINE_POSTINGS},
    word::{Word, chunk_len, hash_chunk},
};

const DAY_MS: f64 = 86_400_000.0;
/// Large enough for the words of a typical block, so that the table rarely grows.
const INITIAL_TABLE_SIZE: usize = 4096;
const GROUP_HEADER_BYTES: usize = 5;

/// A word and its frequency in each message: a two-bit counter per message, stored as two bit sets.
#[derive(Clone, Copy)]
struct WordEntry {
    head: u64,
    /// The index in `tails`. Most words fit in `head`, and share the empty tail at index 0.
    tail: u32,
    low_bits: u64,
    high_bits: u64,
}

#[derive(Clone)]
pub struct BlockIndex {
    session_id: String,
    first_sequence: u32,
    documents: Vec<DocumentStats>,
    entries: Vec<WordEntry>,
    tails: Vec<[u64; 3]>,
    /// An open-addressing hash table, at most half full. Each cell is an index in `entries` plus one, or 0 if empty.
    table: Vec<u32>,
}

impl BlockIndex {
    pub fn new(session_id: &str, first_sequence: u32) -> Self {
        Self {
            session_id: session_id.into(),
            first_sequence,
            documents: Vec::new(),
            entries: Vec::with_capacity(INITIAL_TABLE_SIZE / 2),
            tails: vec![[0; 3]],
            table: vec![0; INITIAL_TABLE_SIZE],
        }
    }

    /// Adds the next message, unless the block is full. Empty text is never a hit and does not count as a neighbour.
    pub fn push(&mut self, analyzer: &mut Analyzer, text: &str, created_at_ms: f64) {
        if self.documents.len() < MAX_DOCUMENTS {
            self.documents.push(DocumentStats {
                word_count: 0,
                ends_in_question: false,
                day: (created_at_ms / DAY_MS).floor() as i32,
            });
            self.extend(analyzer, text);
        }
    }

    /// Appends `text` to the last message.
    pub fn extend(&mut self, analyzer: &mut Analyzer, text: &str) {
        let Some(last) = self.documents.len().checked_sub(1) else { return };
        let mut word_count = 0;
        let mut last_word_end = 0;
        analyzer.tokenize(text, &mut |token| {
            self.add_occurrence(&token.word, 1 << last);
            word_count += 1;
            last_word_end = token.end;
            ControlFlow::Continue(())
        });
        let document = &mut self.documents[last];
        document.word_count += word_count;
        document.ends_in_question = text
            .get(last_word_end..)
            .unwrap_or_default()
            .chars()
            .any(|character| matches!(character, '?' | '？' | '؟'));
    }

    /// Increments the frequency of `word` in the message that `bit` selects. It saturates at three.
    #[inline(always)]
    fn add_occurrence(&mut self, word: &Word, bit: u64) {
        let &Word([head, second, third, fourth]) = word;
        let mask = self.table.len() - 1;
        let mut index = hash_word(word) & mask;
        while let Some(&cell_value) = self.table.get(index)
            && let Some(entry) = self.entries.get_mut((cell_value as usize).wrapping_sub(1))
        {
            if entry.head == head
                && (u64::from(entry.tail) | second == 0
                    || self.tails.get(entry.tail as usize) == Some(&[second, third, fourth]))
            {
                let carry = entry.low_bits & bit;
                entry.low_bits = (entry.low_bits ^ bit) | (entry.high_bits & bit);
                entry.high_bits |= carry;
                return;
            }
            index = (index + 1) & mask;
        }
        let mut tail = 0;
        if second != 0 {
            tail = self.tails.len() as u32;
            self.tails.push([second, third, fourth]);
        }
        self.entries.push(WordEntry { head, tail, low_bits: bit, high_bits: 0 });
        if let Some(empty_cell) = self.table.get_mut(index) {
            *empty_cell = self.entries.len() as u32;
        }
        if self.entries.len() * 2 > mask {
            self.grow();
        }
    }

    #[inline(never)]
    fn grow(&mut self) {
        let mut table = vec![0; self.table.len() * 2];
        let mask = table.len() - 1;
        for (cell_value, entry) in (1..).zip(&self.entries) {
            let mut index = hash_word(&self.get_word(entry)) & mask;
            while let Some(cell) = table.get_mut(index) {
                if *cell == 0 {
                    *cell = cell_value;
                    break;
                }
                index = (index + 1) & mask;
            }
        }
        self.table = table;
    }

    #[inline(always)]
    fn get_word(&self, entry: &WordEntry) -> Word {
        let &[second, third, fourth] = self.tails.get(entry.tail as usize).unwrap_or(&[0; 3]);
        Word([entry.head, second, third, fourth])
    }

    #[inline(always)]
    fn word_len(&self, entry: &WordEntry) -> usize {
        if entry.tail == 0 { chunk_len(entry.head) } else { self.get_word(entry).len() }
    }

    /// Encodes the record's header followed by a Bloom filter of the block's words.
    pub fn encode_filter(&self) -> Vec<u8> {
        let mut output = Vec::new();
        record::write_header(&mut output, &self.session_id, self.first_sequence, &self.documents);
        output.append(&mut bloom_filter::build_filter(
            &self.entries.iter().map(|entry| entry.head).collect::<Vec<_>>(),
        ));
        output
    }

    /// Encodes the index record. A counting sort groups the entries by their first byte.
    pub fn encode(&self) -> Vec<u8> {
        let mut cursors = [0; 256];
        for entry in &self.entries {
            let count = (entry.low_bits | entry.high_bits).count_ones() as usize;
            cursors[usize::from(entry.head as u8)] +=
                self.word_len(entry) + count + usize::from(count > MAX_INLINE_POSTINGS);
        }
        let mut output = Vec::new();
        record::write_header(&mut output, &self.session_id, self.first_sequence, &self.documents);
        output.reserve_exact(cursors.iter().sum::<usize>() + cursors.len() * GROUP_HEADER_BYTES);
        for (first_byte, cursor) in cursors.iter_mut().enumerate() {
            let len = *cursor;
            if len > 0 {
                output.push(first_byte as u8);
                output.extend_from_slice(&(len as u32).to_le_bytes());
                *cursor = output.len();
                output.extend_from_slice(&vec![0; len]);
            }
        }
        for entry in &self.entries {
            let cursor = &mut cursors[usize::from(entry.head as u8)];
            *cursor = self.write_entry(entry, &mut output, *cursor);
        }
        output
    }

    #[inline(always)]
    fn write_entry(&self, entry: &WordEntry, output: &mut [u8], mut offset: usize) -> usize {
        let mut document_bits = entry.low_bits | entry.high_bits;
        let len = self.word_len(entry) - 1;
        let count = document_bits.count_ones() as usize;
        if count > MAX_INLINE_POSTINGS {
            write_chunk(output, &mut offset, (count << 8 | len) as u64, 2);
        } else {
            write_chunk(output, &mut offset, (count << 5 | len) as u64, 1);
        }
        write_chunk(output, &mut offset, entry.head >> 8, len.min(7));
        if entry.tail != 0 {
            let Word([_, tail @ ..]) = self.get_word(entry);
            for &chunk in &tail {
                write_chunk(output, &mut offset, chunk, chunk_len(chunk));
            }
        }
        while document_bits != 0 {
            let position = document_bits.trailing_zeros();
            let occurrences = (entry.low_bits >> position & 1) | (entry.high_bits >> position & 1) << 1;
            write_chunk(output, &mut offset, record::encode_posting(position, occurrences).into(), 1);
            document_bits &= document_bits - 1;
        }
        offset
    }
}

#[inline(always)]
fn hash_word(&Word([head, second, third, fourth]): &Word) -> usize {
    hash_chunk(
        head ^ (second ^ third.rotate_left(21) ^ fourth.rotate_left(42)).wrapping_mul(0x2545_F491_4F6C_DD1D),
    )
}

#[inline(always)]
fn write_chunk(output: &mut [u8], offset: &mut usize, mut chunk: u64, count: usize) {
    let end = *offset + count;
    while *offset < end {
        if let Some(byte) = output.get_mut(*offset) {
            *byte = chunk as u8;
        }
        chunk >>= 8;
        *offset += 1;
    }
}
