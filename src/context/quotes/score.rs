//! Scores a user's passage by how likely it is to be relevant later.

use super::{
    keywords::{CORRECTION, FIRST_PERSON, INSTRUCTION},
    similarity::StatementFeatures,
    split::PassageKind,
};

/// A passage with a lower score ranks below identifiers.
pub const SMALL_TALK_THRESHOLD: f32 = 0.9;
/// A passage of at most this many words, such as "No emojis, please.", is not scored as a reaction.
const MAX_SHORT_PASSAGE_WORDS: usize = 6;
const CODE_SCORE: f32 = 0.02;

// Score multipliers. Within each group, only the first that applies is used.
const STRONG_OPENING_FACTOR: f32 = 6.0;
const FIRST_PERSON_FACTOR: f32 = 2.5;
const FACTUAL_FACTOR: f32 = 2.0;

const INSTRUCTION_FACTOR: f32 = 3.0;

const IDENTIFIER_FACTOR: f32 = 2.0;
const NUMBER_FACTOR: f32 = 1.5;
const NAME_FACTOR: f32 = 1.25;

const PERSONAL_REACTION_FACTOR: f32 = 0.25;
const REACTION_FACTOR: f32 = 0.1;

const IMPERSONAL_QUESTION_FACTOR: f32 = 0.2;
const UNINFORMATIVE_QUESTION_FACTOR: f32 = 0.4;
const QUESTION_FACTOR: f32 = 0.8;

const LATER_PASSAGE_FACTOR: f32 = 0.5;

pub fn score_passage(
    statement: &StatementFeatures,
    kind: PassageKind,
    has_identifier: bool,
    is_first_passage: bool,
) -> f32 {
    let &StatementFeatures { keyword_classes, has_number, has_name, is_question, .. } = statement;
    let has_strong_opening =
        statement.opens_in_first_person || statement.opens_with_instruction && !is_question;
    let is_personal = keyword_classes & FIRST_PERSON != 0;
    let is_informative =
        has_strong_opening || has_number || has_identifier || keyword_classes & CORRECTION != 0;
    let is_short = statement.stems.len() <= MAX_SHORT_PASSAGE_WORDS && !is_question;
    let is_introduction = has_name && is_personal && !is_question;
    let is_reaction_only =
        statement.opens_with_interjection && !(is_informative || is_short || is_introduction);
    let groups: [&[(bool, f32)]; 6] = [
        &[
            (has_strong_opening, STRONG_OPENING_FACTOR),
            (is_personal, FIRST_PERSON_FACTOR),
            (has_number || has_identifier, FACTUAL_FACTOR),
        ],
        &[(keyword_classes & INSTRUCTION != 0 && (has_strong_opening || !is_question), INSTRUCTION_FACTOR)],
        &[(has_identifier, IDENTIFIER_FACTOR), (has_number, NUMBER_FACTOR), (has_name, NAME_FACTOR)],
        &[
            (is_reaction_only && (has_name || is_personal && !is_question), PERSONAL_REACTION_FACTOR),
            (is_reaction_only, REACTION_FACTOR),
        ],
        &[
            (statement.opens_with_question && !is_personal, IMPERSONAL_QUESTION_FACTOR),
            (is_question && !is_informative, UNINFORMATIVE_QUESTION_FACTOR),
            (is_question, QUESTION_FACTOR),
        ],
        &[(!is_first_passage, LATER_PASSAGE_FACTOR)],
    ];
    let factors = groups.iter().filter_map(|group| group.iter().find(|(applies, _)| *applies));
    if kind == PassageKind::Code { CODE_SCORE } else { factors.map(|(_, factor)| factor).product() }
}
