//! Keywords that classify a sentence. A sentence without keywords is still ranked, by its structure.
//!
//! `cues.txt` has a paragraph for each class below, in order. `stem*` matches a prefix, and `a_b` two tokens.

use crate::context::text::tokenize::{FlagMap, hash_step, hash_word, to_lowercase};

pub const FIRST_PERSON: u32 = 1;
/// An instruction or a preference.
pub const INSTRUCTION: u32 = 1 << 1;
pub const CORRECTION: u32 = 1 << 2;

pub struct KeywordTable(FlagMap);

impl Default for KeywordTable {
    fn default() -> Self {
        let mut table = FlagMap::with_capacity(512);
        for (class_index, line) in include_str!("cues.txt").split('\n').step_by(2).enumerate() {
            for keyword in line.split(' ') {
                let key = keyword.split_once('_').map_or(hash_keyword(keyword), |(first, second)| {
                    hash_pair(hash_keyword(first), hash_keyword(second))
                });
                table.add(key, 1 << class_index);
            }
        }
        Self(table)
    }
}

impl KeywordTable {
    /// Returns the class flags of `word`, alone or paired with `previous_word`.
    pub fn classify(&self, previous_word: &str, word: &str) -> u32 {
        let mut classes = 0;
        let mut prefix_hash = hash_keyword("");
        for c in word.chars() {
            prefix_hash = hash_step(prefix_hash, to_lowercase(c).into());
            classes |= self.0.get(hash_step(prefix_hash, '*'.into()));
        }
        classes | self.0.get(prefix_hash) | self.0.get(hash_pair(hash_keyword(previous_word), prefix_hash))
    }
}

fn hash_keyword(word: &str) -> u32 {
    hash_word(word, usize::MAX)
}

pub fn hash_pair(first: u32, second: u32) -> u32 {
    hash_step(hash_step(first, 1), second)
}
