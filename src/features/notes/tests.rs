//! Random edits by three chats and a user, in which every word names its author.

use serde_json::json;

use super::{
    commands::{MemoryCommand, apply_save},
    redact::{RedactionReason, redact_chat},
    word_diff::split_words,
};
use crate::{
    model::{InputValue, Note, Uid, hash_text_32},
    platform::JsonValue,
};

const CHATS: [&str; 3] = ["a", "b", "c"];
const USER: &str = "p";

struct Simulation {
    seed: u32,
    draws: u32,
    note: Option<Note>,
}

impl Simulation {
    fn next_below(&mut self, limit: usize) -> usize {
        self.draws += 1;
        hash_text_32(&format!("{} {}  rng", self.seed, self.draws)) as usize % limit
    }

    /// Returns words that were never used before.
    fn create_phrase(&mut self, author: &str) -> String {
        let length = 1 + self.next_below(3);
        (0..length).map(|index| format!("{author}{}x{index}", self.draws)).collect::<Vec<_>>().join(" ")
    }

    fn content(&self) -> String {
        self.note.as_ref().map_or(String::new(), |note| note.content.clone())
    }

    /// Returns the note's text with one line moved, removed, repeated or blank, and one new line.
    fn rewrite_content(&mut self, author: &str) -> String {
        let mut lines: Vec<String> = self.content().split('\n').map(|line| line.trim().into()).collect();
        let index = self.next_below(lines.len());
        match self.next_below(4) {
            0 => lines.rotate_left(index),
            1 => drop(lines.remove(index)),
            2 => lines.insert(index, String::new()),
            _ => lines.push(lines[index].clone()),
        }
        lines.insert(self.next_below(lines.len() + 1), self.create_phrase(author));
        lines.join(["\n", "\r\n", " \n"][self.next_below(3)])
    }

    fn write(&mut self) {
        let chat = CHATS[self.next_below(3)];
        let content = self.content();
        let mut input = match self.next_below(5) {
            0 => {
                let edited = Note { content: self.rewrite_content(USER), ..Note::empty("n", None) };
                let description = self.note.as_ref().and_then(|note| note.description.as_deref());
                return self.store(apply_save(self.note.as_ref(), &edited, description));
            }
            1 => json!({ "command": "append", "content": self.create_phrase(chat) }),
            2 => json!({ "command": "replace", "content": self.rewrite_content(chat) }),
            _ => {
                let words = split_words(&content);
                let from = self.next_below(words.len());
                let old = words[from..words.len().min(from + 1 + self.next_below(4))].concat();
                let new = [
                    format!("{} ", self.create_phrase(chat)),
                    format!("{old} {}\n", self.create_phrase(chat)),
                ];
                json!({ "command": "replace", "oldText": old, "content": new[self.next_below(2)] })
            }
        };
        input["path"] = json!("n");
        if self.next_below(4) == 0 {
            input["description"] = json!(self.create_phrase(chat));
        }
        let command = MemoryCommand::read(&InputValue::new("", JsonValue::from_serializable(&input)))
            .unwrap_or_else(|_| panic!("{input}"));
        if let Ok(Some(note)) =
            command.apply(self.note.as_ref(), true, chat, Uid::from_bits(self.draws.into()))
        {
            self.store(note);
        }
    }

    fn store(&mut self, note: Note) {
        self.note = Note::parse(&InputValue::new("", JsonValue::from_serializable(&note))).ok();
    }

    fn redact_and_check(&mut self) {
        let chat = CHATS[self.next_below(3)];
        let before = self.content();
        let seed = self.seed;
        let mut notes = Vec::from_iter(self.note.take());
        let own = redact_chat(&mut notes, chat, RedactionReason::Private);
        let shared_words = find_stored_words(&notes);
        let own_words = find_stored_words(&own);
        assert!(shared_words.iter().all(|word| !word.starts_with(chat)), "{seed}: {chat} stays in {notes:?}");
        assert!(own_words.iter().all(|word| word.starts_with(chat)), "{seed}: {chat} takes {own:?}");
        for word in find_marked_words(&before) {
            let expected_notes = if word.starts_with(chat) { &own } else { &notes };
            assert!(find_marked_words(&expected_notes[0].content).contains(&word), "{seed}: {word} is lost");
        }
        self.note = notes.pop();
    }
}

fn find_marked_words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric());
    words.filter(|word| word.contains('x')).map(Into::into).collect()
}

/// Includes the words in the `authors` record.
fn find_stored_words(notes: &[Note]) -> Vec<String> {
    let records: Vec<JsonValue> = notes.iter().map(JsonValue::from_serializable).collect();
    find_marked_words(&json!(records).to_string().replace("\\n", " ").replace("\\r", " "))
}

#[test]
fn a_redaction_removes_all_words_of_its_chat_and_no_others() {
    for seed in 0..500 {
        let mut simulation = Simulation { seed, draws: 0, note: None };
        for _ in 0..40 {
            if simulation.next_below(8) == 0 { simulation.redact_and_check() } else { simulation.write() }
        }
    }
}

#[test]
fn words_are_split_as_stored_records_expect() {
    assert_eq!(split_words("- Très bien, l’ami… 5mg"), ["- Très ", "bien, ", "l’", "ami… ", "5mg"]);
    assert_eq!(split_words("住在Ayr了"), ["住", "在", "Ayr", "了"]);
    assert_eq!(split_words(" -- "), [" -- "]);
}
