//! Detects a context overflow from the wording of a provider's error, and parses its token counts.
//!
//! A description is the thrown value as lines of `key: value`. Phrase lists are split at `|`, and are matched against
//! a `NormalizedError`: lower case, no underscores or camel case, and `#` for a number.

mod parse_limits;

use super::normalize::{NormalizedError, contains_phrase, split_bytes};
use parse_limits::parse_limits;

#[derive(Clone, Copy, Debug, PartialEq, Default)]
pub struct ContextOverflow {
    pub window: Option<u32>,
    /// The size of the prompt, without the requested output tokens.
    pub requested: Option<u32>,
    /// The limit is on the bytes of the body, as a proxy's is. Files count far more in bytes than in tokens.
    pub is_about_bytes: bool,
}

const OVERFLOW_CODES: &str = "context length exceed|context window exceed|context window size exceed|context size exceed|\
    context limit exceed|context exceeded|context overflow|exceed context size|prompt too long";
const PER_MINUTE: &str = "per min|tpm ";
const QUOTA_PHRASES: &str = "rate limit|ratelimit|throttl|too many requests|per sec|per hour|per day|\
    per month|tpd |daily|weekly|monthly|usage limit|credit|billing|balance|payment|max budget|resource exhausted|\
    please wait";
/// An offer of a larger quota, or of a model with a larger window.
const UPGRADE_PHRASES: &str = "upgrade|trial|purchase|buy |api key";

const CONTEXT: &str = "context length|context window|context size|context limit|the context |model context|\
    context is|context too|context was|context cache|n ctx|model len|sequence length|seq len|kv cache|上下文";
const PROMPT: &str = "prompt|input|messages|conversation|history|输入";
const REQUEST: &str = "message is|message too|message exceed|your message|text is too|request too|request is too|\
    request exceed|request size|body too|entity too|payload too|payload size";
const BODY_SIZE: &str = "byte|mb |mib |body too|entity too|payload";
const EXCESS_PHRASES: &str = "exceed|too long|too large|too big|longer than|overflow|not fit|t fit|reduce the|shorten|\
    maximum prompt|maximum input|range of input length|too many messages|too much text|超|过长";
/// Too common in other errors to count without a word of tokens or context.
const WEAK_EXCESS_PHRASES: &str = "too many|larger than|greater than|more than|over the|beyond|no room|out of|is full|\
    reached|# > |# tokens > |be < #|have less than|maximum context|limited to|at most #|only support|but the|\
    be less than|above the|surpass|insufficient context";

const REPLY_SETTING: &str =
    "max tokens|max completion|max output|max new|output token|completion token|maximum tokens you";
/// Names the prompt's size, unless it is the end of a phrase in `REPLY_SETTING_IN_REQUEST`.
const REQUEST_TOKENS: &str = "tokens in request|tokens in the request|tokens in your request";
const REPLY_SETTING_IN_REQUEST: &str =
    "max tokens in |output tokens in |completion tokens in |new tokens in ";
const OTHER_ERRORS: &str = "budget tokens|logprobs|flagged|blocked|out of memory|system memory";
const OTHER_SUBJECTS: &str = "image|audio|file|tool|function|schema|stop|temperature|\
    safety|moderation|context|took |deadline|timeout|timed out|retries";

/// Parses the limits in an error that is known to be an overflow.
pub fn parse_overflow(normalized: &NormalizedError, status: Option<u32>) -> ContextOverflow {
    let overflow = parse_limits(normalized);
    let mentions_bytes = status == Some(413) || contains_phrase(&normalized.text, BODY_SIZE);
    ContextOverflow { is_about_bytes: mentions_bytes && overflow.window.is_none(), ..overflow }
}

/// Decides by a specific code first, then by rate limits and billing, and last by the status and the wording.
pub fn detect_overflow(
    description: &str,
    normalized: &NormalizedError,
    status: Option<u32>,
) -> Option<ContextOverflow> {
    // vLLM, when the prompt leaves less than nothing for the reply.
    if contains_phrase(description.as_bytes(), "at least 1, got -") {
        return Some(ContextOverflow::default());
    }
    let text = &normalized.text;
    let overflow = parse_overflow(normalized, status);
    // Chrome's Prompt API gives this name to a full window.
    let is_quota = contains_phrase(text, "quota") && !contains_phrase(text, "quota exceeded error");
    let is_overflow = if contains_phrase(text, OVERFLOW_CODES) {
        true
    } else if contains_phrase(text, PER_MINUTE) {
        // Waiting does not help a request that exceeds the limit by itself.
        contains_phrase(text, "requested")
            && overflow.window.is_some()
            && overflow.requested > overflow.window
    } else if is_quota || contains_phrase(text, QUOTA_PHRASES) {
        false
    } else {
        let is_ambiguous = matches!(status, Some(401..=403 | 408 | 429 | 502..))
            || contains_phrase(text, UPGRADE_PHRASES)
            || split_bytes(text, b'\n').any(|line| mentions_excess(line) && blames_reply_setting(line));
        status == Some(413) || split_bytes(text, b'\n').any(|line| describes_overflow(line, is_ambiguous))
    };
    is_overflow.then_some(overflow)
}

fn mentions_excess(line: &[u8]) -> bool {
    contains_phrase(line, EXCESS_PHRASES) || contains_phrase(line, WEAK_EXCESS_PHRASES)
}

fn blames_reply_setting(line: &[u8]) -> bool {
    let mentions_prompt = contains_phrase(line, PROMPT)
        || contains_phrase(line, REQUEST_TOKENS) && !contains_phrase(line, REPLY_SETTING_IN_REQUEST);
    contains_phrase(line, REPLY_SETTING) && !mentions_prompt
}

/// With `is_ambiguous`, the error may be about an account, an outage or a setting, so it must mention the context.
fn describes_overflow(line: &[u8], is_ambiguous: bool) -> bool {
    if contains_phrase(line, OTHER_ERRORS) || blames_reply_setting(line) || !mentions_excess(line) {
        return false;
    }
    let mentions_size = contains_phrase(line, "tokens|token limit|token count|token length")
        || contains_phrase(line, EXCESS_PHRASES)
            && (contains_phrase(line, PROMPT) || contains_phrase(line, REQUEST))
            && !contains_phrase(line, OTHER_SUBJECTS);
    contains_phrase(line, CONTEXT) && !contains_phrase(line, "deadline") || mentions_size && !is_ambiguous
}

#[cfg(test)]
mod tests;
