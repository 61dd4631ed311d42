//! Classifies the numbers in an error by the words around each.

use super::{ContextOverflow, REPLY_SETTING};
use crate::context::errors::normalize::{
    NormalizedError, contains_phrase, ends_with_phrase, split_bytes, starts_with_phrase,
};

/// Anything smaller is an index, a version or a count of something else.
const MIN_TOKENS: u32 = 100;

#[derive(Clone, Copy)]
enum NumberRole {
    /// The limit in a comparison, which takes precedence over any wording.
    Bound,
    Window,
    Prompt,
    Reply,
    /// Prompt and reply together, or a size that does not say which it is.
    Total,
}

/// Parses the window and the size of the prompt in an error that is known to be an overflow.
pub fn parse_limits(NormalizedError { text, numbers }: &NormalizedError) -> ContextOverflow {
    let mut values_by_role = [None::<u32>; 5];
    let mut gaps = split_bytes(text, b'#');
    let mut before = gaps.next().unwrap_or_default();
    // Limits on the bytes of a body or the length of a field come with no word of tokens or context.
    let counts_tokens = contains_phrase(
        text,
        "token|tpm |context|n ctx|model len|input length|prompt length|current length|quota|上下文",
    );
    for (number, gap) in numbers.iter().copied().zip(gaps) {
        let after = gap.trim_ascii_start();
        let may_be_status = (400..600).contains(&number)
            && (ends_with_phrase(before, "message : ") || !starts_with_phrase(after, "token|max"));
        match classify_number(before, after) {
            Some(NumberRole::Reply) => values_by_role[NumberRole::Reply as usize] = Some(number),
            Some(role) if counts_tokens && number >= MIN_TOKENS && !may_be_status => {
                // The lower of two limits applies.
                let value = &mut values_by_role[role as usize];
                *value = Some(value.map_or(number, |earlier| earlier.min(number)));
            }
            _ => {}
        }
        before = gap;
    }
    let [bound, window, prompt, reply, total] = values_by_role;
    let without_reply = total.zip(reply).and_then(|(total, reply)| total.checked_sub(reply));
    ContextOverflow {
        window: bound.or(window),
        requested: without_reply.or(prompt).or(total),
        is_about_bytes: false,
    }
}

/// `before` and `after` extend to the neighbouring numbers.
fn classify_number(before: &[u8], after: &[u8]) -> Option<NumberRole> {
    let prefix = before.strip_suffix(b": ").unwrap_or(before);
    let clause = prefix.rsplit(|byte| matches!(byte, b',' | b':' | b'\n')).next().unwrap_or(prefix);
    let noun = after.strip_prefix(b"tokens ").or(after.strip_prefix(b"token ")).unwrap_or(after);

    // vLLM's "at least" is the window plus one, whatever was sent. MiniMax ends on an error code.
    if ends_with_phrase(clause, "at least | by |window exceeds limit | id |code |status ")
        || contains_phrase(clause, "resulting in|bound for")
        || starts_with_phrase(after, "byte|char|kb |mb |image|page|messages|second|requests")
    {
        return None;
    }
    Some(
        if ends_with_phrase(
            before,
            "> |be < |less than max tokens |than max tokens allowed |input length should be 1 , ",
        ) {
            NumberRole::Bound
        } else if ends_with_phrase(before, "+ ")
            || starts_with_phrase(
                noun,
                "output|completion|in the output|in the completion|for the completion|max new|max tokens",
            )
        {
            NumberRole::Reply
        } else if starts_with_phrase(noun, "+ ")
            || starts_with_phrase(
                noun,
                "input|prompt|in the messages|in the prompt|in your prompt|of text|from the input",
            ) && !contains_phrase(clause, "max|limit|at most|up to")
        {
            NumberRole::Prompt
        } else if starts_with_phrase(noun, "> |exceed") && !contains_phrase(clause, "max tokens") {
            NumberRole::Total
        } else if starts_with_phrase(noun, "max|limit|context")
            || contains_phrase(clause, "context|n ctx|limit|exceed |exceeds |model len|最大")
        {
            NumberRole::Window
        } else if contains_phrase(clause, REPLY_SETTING) {
            NumberRole::Reply
        } else if contains_phrase(clause, "max|allowed|at most|up to|than |quota|capacity") {
            NumberRole::Window
        } else if contains_phrase(clause, "prompt|input|messages|n keep") {
            NumberRole::Prompt
        } else if starts_with_phrase(after, "token")
            || contains_phrase(clause, "requested|current|received|got |given|token")
        {
            NumberRole::Total
        } else {
            return None;
        },
    )
}
