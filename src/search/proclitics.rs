//! Arabic and Hebrew write articles, prepositions and conjunctions (proclitics) as a part of the next word.

use super::word::Word;

/// A shorter word is too often the end of an unrelated one.
const MIN_BASE_LETTERS: usize = 2;
/// What remains of a word without its apparent article must have this many letters.
const MIN_STRIPPED_LETTERS: usize = 3;

struct Grammar {
    conjunctions: &'static [&'static str],
    /// Prepositions and the article, as they are spelled together.
    particles: &'static [&'static str],
    /// The particles that contain the article. A query word also matches without one.
    articles: &'static [&'static str],
}

const ARABIC: Grammar = Grammar {
    conjunctions: &["", "و", "ف"],
    particles: &["", "ب", "ك", "ل", "ال", "بال", "كال", "لل"],
    articles: &["ال", "بال", "كال", "لل"],
};

const HEBREW: Grammar = Grammar {
    conjunctions: &["", "ו", "ש", "וש", "כש"],
    particles: &["", "ב", "כ", "ל", "מ", "ה", "מה"],
    articles: &["ה"],
};

/// Returns the spellings of `word` with other proclitics. Empty for a word in any other script.
pub fn list_forms(word: &Word) -> Vec<Word> {
    let text = word.to_text();
    let grammar = match text.chars().next() {
        Some('\u{5D0}'..='\u{5EA}') => HEBREW,
        Some('\u{621}'..='\u{64A}') => ARABIC,
        _ => return Vec::new(),
    };
    if text.chars().count() < MIN_BASE_LETTERS {
        return Vec::new();
    }
    let stripped = grammar.articles.iter().find_map(|article| text.strip_prefix(article));
    let stripped = stripped.filter(|base| base.chars().count() >= MIN_STRIPPED_LETTERS);
    let mut forms = Vec::new();
    // The apparent article may be a part of the word, so the whole word is a base too.
    for base in [text.as_str()].into_iter().chain(stripped) {
        for conjunction in grammar.conjunctions {
            for particle in grammar.particles {
                let form = Word::from_text(&[*conjunction, *particle, base].concat());
                if form != *word && !forms.contains(&form) {
                    forms.push(form);
                }
            }
        }
    }
    forms
}
