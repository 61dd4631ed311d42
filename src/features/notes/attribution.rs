//! A note's text with the author of each word, and the `authors` record that stores them.

use super::word_diff::{self, AttributedLine, AttributionMode, WordAuthor};
use crate::{
    model::{Author, InputValue, Note, RawJson, Uid, hash_text},
    platform::JsonValue,
};

#[derive(Clone, Default, PartialEq)]
pub struct AttributedText<'a> {
    pub content: Vec<AttributedLine<'a>>,
    /// Empty if there is none.
    pub description: Vec<AttributedLine<'a>>,
    /// The number of the note's first sources that may have written the `Unattributed` words.
    pub unattributed_source_count: usize,
}

impl<'a> AttributedText<'a> {
    /// An `authors` record that does not match the note's text is ignored.
    pub fn from_note(note: &'a Note) -> Self {
        Self::parse_record(note).unwrap_or_else(|| Self::infer_authors(note))
    }

    fn parse_record(note: &'a Note) -> Option<Self> {
        let record = note.authors.parse();
        let sources = &note.source_session_ids;
        let mut attributed = Self {
            content: parse_lines(&record.get("content"), Some(&note.content), sources)?,
            description: parse_lines(&record.get("description"), note.description.as_ref(), sources)?,
            unattributed_source_count: record.get("unrecorded").as_number()? as usize,
        };
        attributed.derive_write_ids();
        let runs: Vec<(u32, Uid)> =
            InputValue::without_path(record.get("writes")).deserialize().unwrap_or_default();
        let mut write_ids = runs.into_iter().flat_map(|(count, id)| std::iter::repeat_n(id, count as usize));
        attributed.visit_write_ids(&mut |_, _, write_id| *write_id = write_ids.next().unwrap_or(*write_id));
        Some(attributed)
    }

    /// Infers the authors from the note's other fields.
    fn infer_authors(note: &'a Note) -> Self {
        let (author, unattributed_source_count) = match &note.source_session_ids[..] {
            [] => (WordAuthor::User, 0),
            [id] if !note.has_user_text() => (WordAuthor::Chat(id, Uid::default()), 0),
            sources => (WordAuthor::Unattributed, sources.len()),
        };
        let mut attributed = Self {
            content: word_diff::attribute_lines(author, &note.content),
            description: note
                .description
                .as_ref()
                .map_or(Vec::new(), |text| word_diff::attribute_lines(author, text)),
            unattributed_source_count,
        };
        attributed.derive_write_ids();
        attributed
    }

    /// 0.2.0 stored no write ids, so the hash of each line serves as one.
    fn derive_write_ids(&mut self) {
        self.visit_write_ids(&mut |_, line, write_id| *write_id = Uid::from_bits(hash_text(line.trim())));
    }

    pub fn visit_write_ids(&mut self, visit: &mut dyn FnMut(&str, &str, &mut Uid)) {
        word_diff::visit_write_ids(&mut self.content, visit);
        word_diff::visit_write_ids(&mut self.description, visit);
    }

    /// Returns the ids of the writes by the chat `session_id` that have words in the text.
    pub fn list_write_ids(&self, session_id: &str) -> Vec<Uid> {
        let mut write_ids = Vec::new();
        self.clone().visit_write_ids(&mut |id, _, write_id| {
            if id == session_id && !write_ids.contains(write_id) {
                write_ids.push(*write_id);
            }
        });
        write_ids
    }

    /// Returns the run-length encoding of the words' write ids, as pairs of a word count and an id.
    fn encode_write_ids(&self) -> Vec<(u32, Uid)> {
        let mut runs: Vec<(u32, Uid)> = Vec::new();
        self.clone().visit_write_ids(&mut |_, _, write_id| match runs.last_mut() {
            Some((count, id)) if id == write_id => *count += 1,
            _ => runs.push((1, *write_id)),
        });
        runs
    }

    pub fn rewrite(&mut self, content: &str, author: WordAuthor<'a>, mode: AttributionMode) {
        self.content = word_diff::rewrite_lines(&self.content, content, author, mode);
    }

    pub fn append(&mut self, content: &str, author: WordAuthor<'a>) {
        self.content.pop_if(|last| last.text.is_empty());
        self.content.append(&mut word_diff::attribute_lines(author, content));
    }

    pub fn set_description(
        &mut self,
        description: Option<&str>,
        author: WordAuthor<'a>,
        mode: AttributionMode,
    ) {
        self.description = description
            .map_or(Vec::new(), |text| word_diff::rewrite_lines(&self.description, text, author, mode));
    }

    pub fn filter(&self, keeps: &dyn Fn(WordAuthor) -> bool) -> Self {
        Self {
            content: word_diff::filter_words(&self.content, keeps),
            description: word_diff::filter_words(&self.description, keeps),
            unattributed_source_count: self.unattributed_source_count,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.content.is_empty() && self.description.is_empty()
    }

    /// Stores this text in `note`, whose sources must list every chat that has words in it.
    pub fn write_to(&self, note: &mut Note) {
        note.content = word_diff::join_lines(&self.content);
        note.description = (!self.description.is_empty()).then(|| word_diff::join_lines(&self.description));
        if note.source_session_ids.is_empty() {
            note.updated_by = Author::User;
        }
        note.authors = if *self == AttributedText::infer_authors(note) {
            RawJson::default()
        } else {
            RawJson::from_value(&JsonValue::object(&[
                ("content", serialize_lines(&self.content, &note.source_session_ids)),
                ("description", serialize_lines(&self.description, &note.source_session_ids)),
                ("unrecorded", JsonValue::from_serializable(&(self.unattributed_source_count as u32))),
                ("writes", JsonValue::from_serializable(&self.encode_write_ids())),
            ]))
        };
    }
}

fn serialize_lines(lines: &[AttributedLine], sources: &[String]) -> JsonValue {
    let mut entries = Vec::new();
    for line in lines {
        let is_plain = line.replaced.is_empty()
            && line.authors.iter().all(|author| author.is_same_author(line.authors[0]));
        entries.push(if is_plain {
            serialize_author(line.authors[0], sources)
        } else {
            let words: Vec<JsonValue> =
                line.authors.iter().map(|&author| serialize_author(author, sources)).collect();
            let replaced = (!line.replaced.is_empty()).then(|| word_diff::join_lines(&line.replaced));
            JsonValue::object(&[
                ("words", JsonValue::array(&words)),
                ("replaced", JsonValue::from_serializable(&replaced)),
                ("replacedBy", serialize_lines(&line.replaced, sources)),
            ])
        });
    }
    JsonValue::array(&entries)
}

fn parse_lines<'a>(
    entries: &JsonValue,
    text: Option<&String>,
    sources: &'a [String],
) -> Option<Vec<AttributedLine<'a>>> {
    let Some(text) = text else { return Some(Vec::new()) };
    let mut lines = word_diff::attribute_lines(WordAuthor::Unattributed, text);
    let entries = entries.as_array().filter(|entries| entries.len() == lines.len())?;
    for (line, entry) in lines.iter_mut().zip(&entries) {
        let Some(words) = entry.get("words").as_array() else {
            line.authors.fill(parse_author(entry, sources)?);
            continue;
        };
        if words.len() != line.authors.len() {
            return None;
        }
        for (author, word) in line.authors.iter_mut().zip(&words) {
            *author = parse_author(word, sources)?;
        }
        line.replaced =
            parse_lines(&entry.get("replacedBy"), entry.get("replaced").as_string().as_ref(), sources)?;
    }
    Some(lines)
}

fn serialize_author(author: WordAuthor, sources: &[String]) -> JsonValue {
    match author {
        WordAuthor::User => JsonValue::from_serializable("user"),
        WordAuthor::Unattributed => JsonValue::from_serializable("unrecorded"),
        WordAuthor::Chat(id, _) => JsonValue::from_serializable(
            &sources.iter().position(|source| source == id).map(|index| index as u32),
        ),
    }
}

fn parse_author<'a>(entry: &JsonValue, sources: &'a [String]) -> Option<WordAuthor<'a>> {
    match entry.as_string().as_deref() {
        Some("user") => Some(WordAuthor::User),
        Some("unrecorded") => Some(WordAuthor::Unattributed),
        _ => Some(WordAuthor::Chat(
            sources.get(entry.as_number().filter(|index| *index >= 0.0)? as usize)?,
            Uid::default(),
        )),
    }
}
