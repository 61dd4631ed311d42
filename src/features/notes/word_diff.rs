//! Tracks the author of each word through edits.

use crate::model::{SortedIndex, Uid, hash_text, is_blank};

/// Replaces removed words, so that the remainder does not read as a complete statement.
const ELLIPSIS: &str = "… ";

#[derive(Clone, Copy, PartialEq)]
pub enum WordAuthor<'a> {
    User,
    /// A chat's id, and the id of the write that added the word.
    Chat(&'a str, Uid),
    /// One of the authors from before 0.2.0, which began to record them.
    Unattributed,
}

impl WordAuthor<'_> {
    pub fn is_chat(self, session_id: &str) -> bool {
        matches!(self, Self::Chat(id, _) if id == session_id)
    }

    /// Compares without the write id.
    pub fn is_same_author(self, other: Self) -> bool {
        if let Self::Chat(id, _) = other { self.is_chat(id) } else { self == other }
    }
}

#[derive(Clone, PartialEq)]
pub struct AttributedLine<'a> {
    pub text: String,
    /// One for each result of `split_words`.
    pub authors: Vec<WordAuthor<'a>>,
    /// Other authors' lines before a chat edited them into this one. They are restored if that edit is redacted.
    pub replaced: Vec<Self>,
}

impl<'a> AttributedLine<'a> {
    pub fn new(author: WordAuthor<'a>, text: &str) -> Self {
        Self { text: text.into(), authors: vec![author; split_words(text).len()], replaced: Vec::new() }
    }

    fn has_words_by(&self, author: WordAuthor<'a>) -> bool {
        self.authors.iter().any(|other| other.is_same_author(author))
    }

    fn with_ellipses(&self, keeps: &dyn Fn(WordAuthor) -> bool) -> Self {
        let mut text = String::new();
        let mut authors = Vec::new();
        for (word, &author) in split_words(&self.text).into_iter().zip(&self.authors) {
            if keeps(author) {
                text += word;
                authors.push(author);
            } else if !text.ends_with(ELLIPSIS) {
                text += ELLIPSIS;
            }
        }
        Self { text: text.trim_end().into(), authors, replaced: Vec::new() }
    }
}

fn is_letter(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || !(character.is_ascii()
            || character.is_whitespace()
            || ('\u{2000}'..'\u{2070}').contains(&character))
}

/// Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces between words, and emoji need none.
fn is_single_character_word(character: char) -> bool {
    matches!(character, '\u{e00}'..'\u{10a0}' | '\u{1780}'..'\u{1800}' | '\u{2070}'..'\u{ac00}' | '\u{f900}'..)
}

/// Splits `line` into at least one word, each with its trailing spaces and punctuation. Stored records depend on this
/// split.
pub fn split_words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut has_word = false;
    let mut is_inside_word = false;
    for (offset, character) in line.char_indices() {
        if is_letter(character) && has_word && (!is_inside_word || is_single_character_word(character)) {
            words.extend(line.get(start..offset));
            start = offset;
        }
        has_word |= is_letter(character);
        is_inside_word = is_letter(character) && !is_single_character_word(character);
    }
    words.extend(line.get(start..));
    words
}

/// Strips punctuation except a trailing sign: "A+" differs from "A-".
fn strip_punctuation(word: &str) -> &str {
    let word = word.trim_start_matches(|character| !is_letter(character));
    let word = word.split_once(' ').map_or(word, |(word, _)| word);
    word.trim_end_matches(|character| !is_letter(character) && !matches!(character, '+' | '-'))
}

fn hash_words(lines: &[AttributedLine]) -> Vec<u64> {
    let mut keys = Vec::new();
    for line in lines {
        for word in split_words(&line.text) {
            keys.push(hash_text(strip_punctuation(word)));
        }
    }
    keys
}

/// Ignores surrounding whitespace, which a textarea may change.
fn hash_lines(lines: &[AttributedLine]) -> Vec<u64> {
    lines.iter().map(|line| hash_text(line.text.trim())).collect()
}

/// Returns, for each hash in `new`, the index of an equal hash in `old`. No index is returned twice.
fn match_hashes(old: &[u64], new: &[u64]) -> Vec<Option<usize>> {
    // Hashes in a common suffix keep their position. Other equal hashes match in order.
    let same_end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let same_start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let end = same_end.min(old.len().min(new.len()) - same_start);
    let lookup = SortedIndex::new(&old[..old.len() - end]);
    let mut taken = vec![0; old.len()];
    let mut positions = Vec::new();
    for &key in &new[..new.len() - end] {
        let equal = lookup.matches(key);
        positions.push(equal.first().and_then(|&(_, first)| {
            taken[first] += 1;
            Some(equal.get(taken[first] - 1)?.1)
        }));
    }
    positions.extend((old.len() - end..old.len()).map(Some));
    positions
}

pub fn attribute_lines<'a>(author: WordAuthor<'a>, text: &str) -> Vec<AttributedLine<'a>> {
    text.split('\n').map(|line| AttributedLine::new(author, line)).collect()
}

/// Calls `visit` with the chat id, the line's text and the write id of each word that a chat wrote, in stored order.
pub fn visit_write_ids(lines: &mut [AttributedLine], visit: &mut dyn FnMut(&str, &str, &mut Uid)) {
    for line in lines {
        for author in &mut line.authors {
            if let WordAuthor::Chat(session_id, write_id) = author {
                visit(session_id, &line.text, write_id);
            }
        }
        visit_write_ids(&mut line.replaced, visit);
    }
}

pub fn join_lines(lines: &[AttributedLine]) -> String {
    lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n")
}

/// Which words of a changed line are attributed to its editor.
#[derive(Clone, Copy, PartialEq)]
pub enum AttributionMode {
    WholeLine,
    /// Only new words. Lines of which no word remains are discarded.
    NewWords,
    /// Only new words. All replaced lines are restored if the edit is redacted.
    Edit,
}

/// Returns the lines of `text`, which replaces `old`. An unchanged line keeps its authors, even if it moves.
pub fn rewrite_lines<'a>(
    old: &[AttributedLine<'a>],
    text: &str,
    author: WordAuthor<'a>,
    mode: AttributionMode,
) -> Vec<AttributedLine<'a>> {
    let mut lines = attribute_lines(author, text);
    let old_keys = hash_lines(old);
    let new_keys = hash_lines(&lines);
    let lookup = SortedIndex::new(&old_keys);
    let mut is_kept = vec![false; old.len()];
    let mut changed = Vec::new();
    for ((line, position), key) in lines.iter_mut().zip(match_hashes(&old_keys, &new_keys)).zip(new_keys) {
        // A duplicate of a line has the same authors.
        let Some(same) = position.or_else(|| lookup.first(key)) else {
            changed.push(line);
            continue;
        };
        line.authors = old[same].authors.clone();
        if position.is_some() {
            line.replaced = old[same].replaced.clone();
            is_kept[same] = true;
        }
    }
    if mode != AttributionMode::WholeLine {
        let removed = old.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept).map(|(line, _)| line.clone());
        attribute_words(removed.collect(), changed, author, mode == AttributionMode::Edit);
    }
    lines
}

/// Attributes the words that `changed` shares with `removed` to their original authors.
fn attribute_words<'a>(
    removed: Vec<AttributedLine<'a>>,
    mut changed: Vec<&mut AttributedLine<'a>>,
    editor: WordAuthor<'a>,
    keeps_all: bool,
) {
    let old_keys = hash_words(&removed);
    let mut new_keys = Vec::new();
    let mut origins = Vec::new();
    for (index, line) in removed.iter().enumerate() {
        origins.extend(line.authors.iter().map(|&author| (author, index)));
    }
    for line in &changed {
        new_keys.append(&mut hash_words(std::slice::from_ref(line)));
    }
    // For each removed line, the first changed line that has one of its words.
    let mut successors = vec![None; removed.len()];
    let mut positions = match_hashes(&old_keys, &new_keys).into_iter();
    for (index, line) in changed.iter_mut().enumerate() {
        for (author, position) in line.authors.iter_mut().zip(&mut positions) {
            if let Some((origin, from)) = position.map(|position| origins[position]) {
                *author = origin;
                successors[from].get_or_insert(index);
            }
        }
    }
    let first_edited = changed.iter().position(|line| line.has_words_by(editor)).filter(|_| keeps_all);
    for (mut line, successor) in removed.into_iter().zip(successors) {
        // An edit that only removes words leaves nothing to redact, so the removed words are discarded.
        let successor = successor.filter(|&successor| changed[successor].has_words_by(editor));
        let Some(successor) = successor.or(first_edited) else { continue };
        // Only the first wording is kept, so that a line does not grow with each edit.
        let wordings = if line.replaced.is_empty() { vec![line] } else { std::mem::take(&mut line.replaced) };
        changed[successor].replaced.extend(wordings.into_iter().filter(|line| !line.has_words_by(editor)));
    }
}

/// Returns `lines` with only the words for whose author `keeps` is true.
pub fn filter_words<'a>(
    lines: &[AttributedLine<'a>],
    keeps: &dyn Fn(WordAuthor) -> bool,
) -> Vec<AttributedLine<'a>> {
    let mut remaining = Vec::new();
    for line in lines {
        let mut replaced = filter_words(&line.replaced, keeps);
        if line.authors.iter().all(|&author| keeps(author)) {
            remaining.push(AttributedLine { replaced, ..line.clone() });
            continue;
        }
        let rest = line.with_ellipses(keeps);
        let rest_keys = hash_words(std::slice::from_ref(&rest));
        let has_new_words =
            !rest.authors.is_empty() && match_hashes(&hash_words(&replaced), &rest_keys).contains(&None);
        if has_new_words {
            remaining.push(AttributedLine { replaced, ..rest });
        } else {
            remaining.append(&mut replaced);
        }
    }
    if remaining != lines {
        trim_lines(&mut remaining);
    }
    remaining
}

/// Removes the blank lines and the carriage return that bordered removed lines.
fn trim_lines(lines: &mut Vec<AttributedLine>) {
    while lines.pop_if(|line| is_blank(&line.text)).is_some() {}
    lines.drain(..lines.iter().take_while(|line| is_blank(&line.text)).count());
    if let Some(last) = lines.last_mut().filter(|last| last.text.ends_with('\r')) {
        last.text.pop();
    }
}
