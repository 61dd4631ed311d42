//! Ranks quote candidates, and selects the best ones that fit a token budget.

use std::{ops::Range, rc::Rc};

use super::{
    dated_lines::{LineCost, LineSelection},
    identifiers,
    keywords::{INSTRUCTION, KeywordTable},
    render::count_line_tokens,
    score::{SMALL_TALK_THRESHOLD, score_passage},
    similarity::{SimilarityIndex, StatementFeatures},
    split::{PassageKind, hash_quoted_text, may_quote, quotable_text, split_passages},
};
use crate::{
    context::{
        text::{dates::to_day_number, tokenize::slice_text},
        tokens::token_count::TokenCounter,
        tools::builtin,
    },
    model::{Message, Part, QuoteSpan, Role, SortedIndex, hash_text, sort_indices},
};

// Score multipliers.
const FOCUS_MATCH_WEIGHT: f32 = 16.0;
/// Applies to a passage that may update a passage selected in the first pass.
const LIKELY_UPDATE_FACTOR: f32 = 2.0;
const MAX_RECENCY_FACTOR: f32 = 1.1;
/// Identifiers in a tool's output are less relevant than those that the model chose as its input.
const TOOL_RESULT_FACTOR: f32 = 0.5;

/// Below this novelty, a passage's score is reduced. Below half of it, the passage ranks below identifiers.
const NOVELTY_THRESHOLD: f32 = 1.5;
/// Added to each token count, so that the shortest passages do not always rank first.
const TOKEN_COST_OFFSET: u32 = 5;
/// Above this many candidates the lowest ranked are pruned, which bounds the memory used for a long chat.
const MAX_CANDIDATES: usize = 4096;

struct QuoteCandidate {
    passage: QuoteSpan,
    statement: StatementFeatures,
    /// Of the candidates with the same key, only the newest is kept.
    dedup_key: u64,
    score: f32,
    /// The passage's fraction of its text part. A smaller fraction is more likely to lack context.
    message_fraction: f32,
    tokens: u32,
    day_number: i32,
    /// The end offset of the previous passage, if only whitespace separates the two.
    previous_end: Option<u32>,
    is_continuation: bool,
    /// The user dropped this quote. Neither it nor an earlier duplicate is selected.
    is_dropped: bool,
}

pub struct StatementPool<'a> {
    candidates: Vec<Rc<QuoteCandidate>>,
    keywords: KeywordTable,
    focus: Vec<u32>,
    /// The maximum `max_tokens` that `select` will be called with.
    budget: u32,
    count: TokenCounter<'a>,
}

impl<'a> StatementPool<'a> {
    pub fn new(budget: u32, focus: &str, count: TokenCounter<'a>) -> Self {
        let keywords = KeywordTable::default();
        let focus = StatementFeatures::new(focus, 0, true, &keywords).stems;
        Self { candidates: Vec::new(), keywords, focus, budget, count }
    }

    /// Adds the candidates of `message`. Messages may be added in any order.
    pub fn add_message(&mut self, depth: u32, message: &Message) {
        for (part_index, part) in (0..).zip(&message.parts).filter(|_| may_quote(message)) {
            let Some((text, tool)) = quotable_text(part, message.role) else { continue };
            let author = part.author(message.role);
            let part_span = QuoteSpan {
                message_uid: message.merge_metadata.uid,
                depth,
                part_index,
                start: 0,
                end: 0,
                text_hash: hash_quoted_text(&text),
            };
            let create_candidate = |range: Range<usize>, key_range: Range<usize>| {
                let passage_text = slice_text(&text, range.clone());
                QuoteCandidate {
                    passage: QuoteSpan { start: range.start as u32, end: range.end as u32, ..part_span },
                    statement: StatementFeatures::new(
                        passage_text,
                        depth,
                        author == Role::User,
                        &self.keywords,
                    ),
                    dedup_key: hash_text(slice_text(&text, key_range)),
                    score: 1.0,
                    message_fraction: 1.0,
                    tokens: count_line_tokens(author, tool, passage_text, self.count),
                    day_number: to_day_number(message.created_at),
                    previous_end: None,
                    is_continuation: false,
                    is_dropped: message.merge_metadata.is_quote_dropped,
                }
            };
            if author == Role::User {
                let mut last_end = None;
                for (range, kind) in split_passages(&text, &self.keywords) {
                    let candidate = create_candidate(range.clone(), range.clone());
                    let previous_end =
                        last_end.filter(|end| slice_text(&text, *end..range.start).trim().is_empty());
                    self.candidates.push(Rc::new(QuoteCandidate {
                        score: score_passage(
                            &candidate.statement,
                            kind,
                            identifiers::has_identifier(&text, range.clone()),
                            last_end.replace(range.end).is_none(),
                        ),
                        message_fraction: range.len() as f32 / text.len() as f32,
                        previous_end: previous_end.map(|end| end as u32),
                        is_continuation: kind == PassageKind::Continuation,
                        ..candidate
                    }));
                }
            } else if !tool.is_some_and(builtin::is_built_in) {
                let score = if matches!(part, Part::ToolResult(_)) { TOOL_RESULT_FACTOR } else { 1.0 };
                for identifier in if tool.is_some() {
                    identifiers::find_in_data(&text)
                } else {
                    identifiers::find_in_prose(&text)
                } {
                    self.candidates.push(Rc::new(QuoteCandidate {
                        score,
                        ..create_candidate(identifier.passage, identifier.value)
                    }));
                }
            }
        }
    }

    /// Removes the lowest ranked candidates if there are more than `MAX_CANDIDATES`. Updates of retained candidates
    /// are retained too, so add old messages first.
    pub fn prune(&mut self) {
        if self.candidates.len() > MAX_CANDIDATES {
            self.sort_and_deduplicate();
            let boosts = vec![1.0; self.candidates.len()];
            let kept = self.select_greedily(
                &self.build_similarity_index(),
                &boosts,
                self.budget.saturating_add(self.budget / 2),
                MAX_CANDIDATES / 2,
            );
            self.candidates = kept.into_iter().map(|index| self.candidates[index].clone()).collect();
        }
    }

    /// Returns the best spans that fit in `max_tokens`. A statement comes after those that may supersede it.
    pub fn select(mut self, max_tokens: u32) -> Vec<QuoteSpan> {
        let selected = self.select_indices(max_tokens);
        let mut ranks = vec![None; self.candidates.len()];
        selected.into_iter().zip(0..).for_each(|(index, rank)| ranks[index] = Some(rank));
        let mut ranked_spans: Vec<(u64, QuoteSpan)> = Vec::new();
        for (index, candidate) in self.candidates.iter().enumerate() {
            let Some(rank) = ranks[index] else { continue };
            match ranked_spans
                .last_mut()
                .filter(|_| self.find_predecessor(index).is_some_and(|previous| ranks[previous].is_some()))
            {
                Some((best, joined)) => (*best, joined.end) = (rank.min(*best), candidate.passage.end),
                None => ranked_spans.push((rank, candidate.passage.clone())),
            }
        }
        ranked_spans.sort_by_cached_key(|(rank, _)| *rank);
        ranked_spans.into_iter().map(|(_, passage)| passage).collect()
    }

    /// Returns the index of the passage that directly precedes the one at `index` in the same text part.
    fn find_predecessor(&self, index: usize) -> Option<usize> {
        let current = &self.candidates[index];
        let previous = &self.candidates[index.checked_sub(1)?].passage;
        let is_same_text =
            (previous.depth, previous.part_index) == (current.passage.depth, current.passage.part_index);
        (is_same_text && current.previous_end == Some(previous.end)).then(|| index - 1)
    }

    /// Returns the indices of the selected candidates, best first.
    fn select_indices(&mut self, max_tokens: u32) -> Vec<usize> {
        self.sort_and_deduplicate();
        let similarity = self.build_similarity_index();
        let mut boosts = vec![1.0; self.candidates.len()];
        for index in self.select_greedily(&similarity, &boosts, max_tokens, usize::MAX) {
            similarity
                .find_likely_updates(index)
                .into_iter()
                .for_each(|later| boosts[later] = LIKELY_UPDATE_FACTOR);
        }
        self.select_greedily(&similarity, &boosts, max_tokens, usize::MAX)
    }

    fn select_greedily(
        &self,
        similarity: &SimilarityIndex,
        boosts: &[f32],
        max_tokens: u32,
        max_count: usize,
    ) -> Vec<usize> {
        let candidates = &self.candidates;
        let ranks = Vec::from_iter(
            (0..boosts.len()).map(|index| self.compute_rank(index, similarity, boosts[index])),
        );
        let ranking = sort_indices(ranks.len(), &|left, right| {
            let (left_tier, left_density) = ranks[left];
            let (right_tier, right_density) = ranks[right];
            left_tier.cmp(&right_tier).then(left_density.total_cmp(&right_density))
        });
        let find_prerequisite =
            |index: usize| self.find_predecessor(index).filter(|_| candidates[index].is_continuation);
        let costs = candidates
            .iter()
            .map(|candidate| LineCost { tokens: candidate.tokens, day_number: candidate.day_number });
        let mut selection = LineSelection::new(costs.collect(), max_tokens);
        for index in ranking.into_iter().rev() {
            let is_orphan = candidates[index].is_continuation && find_prerequisite(index).is_none();
            if !is_orphan && selection.indices().len() < max_count {
                selection.try_select(index, &|member| {
                    similarity.find_updates(member).into_iter().chain(find_prerequisite(member)).collect()
                });
            }
        }
        selection.indices().to_vec()
    }

    fn build_similarity_index(&self) -> SimilarityIndex<'_> {
        SimilarityIndex::new(self.candidates.iter().map(|candidate| &candidate.statement).collect())
    }

    /// Sorts the candidates by depth, and removes duplicates and dropped quotes.
    fn sort_and_deduplicate(&mut self) {
        self.candidates.sort_by_cached_key(|candidate| u64::from(candidate.passage.depth));
        let dedup_key = |candidate: &Rc<QuoteCandidate>| {
            candidate.dedup_key ^ u64::from(candidate.statement.is_from_user)
        };
        let dedup_keys = SortedIndex::new(&self.candidates.iter().map(dedup_key).collect::<Vec<_>>());
        let mut indices = 0..;
        self.candidates.retain(|candidate| {
            dedup_keys.matches(dedup_key(candidate)).last().map(|(_, newest)| *newest) == indices.next()
                && !candidate.is_dropped
        });
    }

    /// Returns (tier, score per token), where higher is better. The tiers are the user's statements, then
    /// identifiers, then the user's small talk.
    fn compute_rank(&self, index: usize, similarity: &SimilarityIndex, boost: f32) -> (u64, f32) {
        let QuoteCandidate { statement, score, message_fraction, tokens, .. } = &*self.candidates[index];
        let novelty = (similarity.compute_novelty(index) / NOVELTY_THRESHOLD).min(1.0);
        let recency = 1.0 + (MAX_RECENCY_FACTOR - 1.0) * index as f32 / self.candidates.len() as f32;
        let focus = 1.0 + FOCUS_MATCH_WEIGHT * similarity.count_matching_stems(index, &self.focus) as f32;
        let tier = match statement.is_from_user {
            true if novelty >= 0.5 && score * boost >= SMALL_TALK_THRESHOLD
                || statement.keyword_classes & INSTRUCTION != 0 =>
            {
                2
            }
            true => 0,
            false => 1 + u64::from(focus > 1.0),
        };
        // An instruction is self-contained, regardless of how much text surrounds it.
        let message_fraction = if statement.opens_with_instruction { 1.0 } else { message_fraction.sqrt() };
        let density = score * message_fraction * novelty * recency * focus * boost
            / (tokens + TOKEN_COST_OFFSET) as f32;
        (tier, density)
    }
}
