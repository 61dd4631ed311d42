//! A query's terms, and the words that match each.

use std::cell::Cell;

use super::{
    english, proclitics,
    word::{Word, chunk_len, hash_chunk, low_bytes_mask},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MatchKind {
    /// The word only starts with the term that is being typed.
    Prefix,
    /// The word differs by an apparent attached article or preposition, and may be unrelated.
    Proclitic,
    /// Another form of the word.
    Stem,
    Exact,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MatchMode {
    Exact,
    Forms,
    /// For the term that is being typed.
    FormsAndPrefix,
    /// For a term shorter than the n-grams of its script: matches any n-gram that starts with it.
    PartialGram,
}

pub struct Term {
    pub word: Word,
    pub match_mode: MatchMode,
    /// True for a stop word in a query that has other words. It affects only the ranking.
    pub is_stop_term: bool,
    /// Empty if only the exact spelling matches.
    stem: Word,
    /// The prefix of every word with that stem.
    stem_prefix: Word,
    proclitic_forms: Vec<Word>,
}

/// A fast prefilter for a term, which compares a word's first eight bytes.
#[derive(Clone, Copy)]
pub struct PrefixProbe {
    head: u64,
    mask: u64,
    term: usize,
    /// True if the word that passes is an irregular form of the term.
    is_irregular: bool,
}

const STEM_CACHE_SIZE: usize = 1024;
/// Each such term adds dozens of probes, so only the first terms of a long message get proclitic forms.
const MAX_PROCLITIC_TERMS: usize = 64;

pub struct TermSet {
    pub list: Vec<Term>,
    /// Every word that matches a term starts with one of these.
    pub prefixes: Vec<u64>,
    /// Indexed by first byte. A term's probes are adjacent, and every word that matches it passes one of them.
    probes: Vec<Vec<PrefixProbe>>,
    /// A cache of words and their stems, since each block of the index contains the same few candidates.
    stem_cache: Vec<Cell<(Word, Word)>>,
}

impl TermSet {
    pub fn new() -> Self {
        let mut terms =
            Self { list: Vec::new(), prefixes: Vec::new(), probes: Vec::new(), stem_cache: Vec::new() };
        terms.probes.resize_with(256, Vec::new);
        terms.stem_cache.resize_with(STEM_CACHE_SIZE, Cell::default);
        terms
    }

    /// Adds a term unless it exists, and returns its index in `list`.
    pub fn add(&mut self, word: Word, match_mode: MatchMode, is_stop_term: bool) -> usize {
        let is_same = |term: &Term| {
            term.word == word && term.match_mode == match_mode && term.is_stop_term == is_stop_term
        };
        if let Some(index) = self.list.iter().position(is_same) {
            return index;
        }
        let mut term = Term {
            word,
            match_mode,
            is_stop_term,
            stem: Word::default(),
            stem_prefix: Word::default(),
            proclitic_forms: Vec::new(),
        };
        if matches!(match_mode, MatchMode::Forms | MatchMode::FormsAndPrefix) && !english::is_stop_word(&word)
        {
            term.stem = english::stem(&word);
            let forms = english::find_irregular_forms(&word, &term.stem);
            if let Some(base) = forms.first() {
                term.stem = english::stem(base);
            }
            for form in &forms {
                self.add_probe(form, true);
            }
            term.stem_prefix = english::get_stem_prefix(&term.stem);
            self.add_probe(&term.stem_prefix, false);
            if self.list.len() < MAX_PROCLITIC_TERMS {
                term.proclitic_forms = proclitics::list_forms(&word);
            }
            for form in &term.proclitic_forms {
                self.add_probe(form, false);
            }
        }
        self.add_probe(&word, false);
        self.list.push(term);
        self.list.len() - 1
    }

    fn add_probe(&mut self, word: &Word, is_irregular: bool) {
        let head = word.head();
        self.prefixes.push(head);
        let mask = if is_irregular { u64::MAX } else { low_bytes_mask(chunk_len(head)) };
        if let Some(probes) = self.probes.get_mut(usize::from(head as u8)) {
            probes.push(PrefixProbe { head, mask, term: self.list.len(), is_irregular });
        }
    }

    /// Returns the probes for the words that start with `first_byte`.
    #[inline(always)]
    pub fn probes(&self, first_byte: u8) -> &[PrefixProbe] {
        self.probes.get(usize::from(first_byte)).map_or(&[], Vec::as_slice)
    }

    /// Calls `visit` with the index of each term that `word` matches.
    pub fn for_each_match(&self, word: &Word, visit: &mut dyn FnMut(usize, MatchKind)) {
        let mut probes = self.probes(word.head() as u8);
        let mut last_matched_term = usize::MAX;
        while let [probe, remaining @ ..] = skip_mismatched_probes(probes, word.head()) {
            probes = remaining;
            if last_matched_term != probe.term
                && let Some(match_kind) = self.classify_match(probe, word)
            {
                last_matched_term = probe.term;
                visit(last_matched_term, match_kind);
            }
        }
    }

    fn classify_match(&self, probe: &PrefixProbe, word: &Word) -> Option<MatchKind> {
        let term = self.list.get(probe.term)?;
        if *word == term.word || term.match_mode == MatchMode::PartialGram {
            word.starts_with(&term.word).then_some(MatchKind::Exact)
        } else if probe.is_irregular
            || !term.stem.is_empty()
                && word.starts_with(&term.stem_prefix)
                && self.get_cached_stem(word)? == term.stem
        {
            Some(MatchKind::Stem)
        } else if term.proclitic_forms.contains(word) {
            Some(MatchKind::Proclitic)
        } else {
            let mut prefixes = std::iter::once(&term.word).chain(&term.proclitic_forms);
            (term.match_mode == MatchMode::FormsAndPrefix && prefixes.any(|prefix| word.starts_with(prefix)))
                .then_some(MatchKind::Prefix)
        }
    }

    fn get_cached_stem(&self, word: &Word) -> Option<Word> {
        let cached = self.stem_cache.get(hash_chunk(word.head() ^ word.0[1]) % STEM_CACHE_SIZE)?;
        if cached.get().0 != *word {
            cached.set((*word, english::stem(word)));
        }
        Some(cached.get().1)
    }
}

/// Returns `probes` from the first one that `head` passes, or an empty slice.
#[inline(always)]
pub fn skip_mismatched_probes(mut probes: &[PrefixProbe], head: u64) -> &[PrefixProbe] {
    while let [probe, remaining @ ..] = probes
        && head & probe.mask != probe.head
    {
        probes = remaining;
    }
    probes
}
