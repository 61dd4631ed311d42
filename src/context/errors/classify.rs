//! Classifies a provider's error. The kind decides what is tried next.

use super::{
    normalize::{NormalizedError, contains_phrase, ends_with_phrase, split_bytes},
    overflow::{self, ContextOverflow},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProviderErrorKind {
    TooLong(ContextOverflow),
    /// The network is down, or the server is overloaded or rate-limits the client.
    Outage,
    /// An internal server error, which this request may have caused.
    ServerFault,
    /// A proxy timed out while it waited for the response.
    GatewayTimeout,
    /// The provider rejects something in the request.
    BadRequest,
    /// The provider rejects the output limit, or requires one.
    OutputLimit,
    /// A content filter ended the answer.
    Filtered,
    /// The model reached its output limit before it had answered.
    OutputExhausted,
    /// The request's content is not the cause: an invalid key, an abort or a timeout.
    Unrelated,
    /// The server did not process the request.
    Undelivered,
    /// The client has corrected what the server refused, so the same request may now succeed.
    Corrected,
    /// The server reported a failure, and did not disclose its cause.
    Masked,
    Unknown,
}

/// The names of a 400, for an error that comes inside a stream and has no status.
const BAD_REQUESTS: &str = "invalid request|bad request|invalid argument|validation exception";
/// The AI SDK's errors for a file, by name or message. A status in them is the file host's, not the provider's.
const FILE_ERRORS: &str = "unsupported functionality error|functionality not supported|download error|\
    failed to download|invalid data content";
const OUTPUT_LIMITS: &str = "max tokens|max completion|max output";
const OUTAGES: &str = "failed to fetch|fetch failed|load failed|network|offline|could not reach|connect|econn|\
    enotfound|socket|timed out|unavailable|overloaded|bad gateway|rate limit|throttl|stream was cut off";

impl ProviderErrorKind {
    /// `description` is the thrown value as lines of `key: value`. `is_overflow` is the result of the app's
    /// `isOverflow`.
    pub fn classify(description: &str, is_overflow: Option<bool>) -> Self {
        let normalized = NormalizedError::from_description(description);
        if is_overflow != Some(true) && contains_phrase(&normalized.text, FILE_ERRORS) {
            return Self::BadRequest;
        }
        let status = parse_status(&normalized);
        let overflow = match is_overflow {
            Some(is_overflow) => is_overflow.then(|| overflow::parse_overflow(&normalized, status)),
            None => overflow::detect_overflow(description, &normalized, status),
        };
        overflow.map(Self::TooLong).unwrap_or(match status {
            Some(400 | 402 | 422) if contains_phrase(&normalized.text, OUTPUT_LIMITS) => Self::OutputLimit,
            Some(400 | 413 | 415 | 422) => Self::BadRequest,
            // llama.cpp and OpenRouter, for a model without image input.
            Some(404 | 500) if contains_phrase(&normalized.text, "image") => Self::BadRequest,
            Some(401 | 402 | 404) => Self::Unrelated,
            Some(500 | 502) => Self::ServerFault,
            Some(504 | 524) => Self::GatewayTimeout,
            Some(408 | 429 | 501..) => Self::Outage,
            None if contains_phrase(&normalized.text, BAD_REQUESTS) => Self::BadRequest,
            None if contains_phrase(&normalized.text, OUTAGES) => Self::Outage,
            _ => Self::Unknown,
        })
    }

    /// Returns true if a request with other messages might succeed.
    pub fn may_be_caused_by_content(self) -> bool {
        matches!(self, Self::ServerFault | Self::BadRequest | Self::Filtered | Self::Unknown)
    }

    /// Returns true if a request in another form would fail in the same way.
    pub fn affects_any_request(self) -> bool {
        matches!(self, Self::Outage | Self::Undelivered | Self::Unrelated | Self::GatewayTimeout)
    }

    /// Returns true if the failure may end at any moment. If `is_chat_model`, the replies show whether the server is
    /// down, so a 5xx does not count.
    pub fn is_transient(self, is_chat_model: bool) -> bool {
        self == Self::Outage || !is_chat_model && matches!(self, Self::ServerFault | Self::GatewayTimeout)
    }
}

/// Returns the HTTP status from a field, or else from a message such as "HTTP 413" or "400 Bad Request".
fn parse_status(normalized: &NormalizedError) -> Option<u32> {
    let prefixes =
        ["status : |status code : ", "code : |message : |http |status |status code |error |error : "];
    prefixes.into_iter().find_map(|prefix| {
        let mut numbers = split_bytes(&normalized.text, b'#').zip(&normalized.numbers);
        numbers
            .find(|(before, number)| (400..600).contains(*number) && ends_with_phrase(before, prefix))
            .map(|(_, n)| *n)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classifies_by_status_or_else_by_wording() {
        for (description, kind) in [
            ("name: TypeError\nmessage: Load failed", ProviderErrorKind::Outage),
            ("message: 503 Service Unavailable", ProviderErrorKind::Outage),
            ("message: Slow down\nstatusCode: 429", ProviderErrorKind::Outage),
            ("message: Add credit, or ask for fewer max_tokens\nstatus: 402", ProviderErrorKind::OutputLimit),
            ("message: HTTP 415", ProviderErrorKind::BadRequest),
            ("type: invalid_request_error\nmessage: No", ProviderErrorKind::BadRequest),
            ("message: Image input is not supported\nstatus: 500", ProviderErrorKind::BadRequest),
            ("message: No such model\nstatus: 404", ProviderErrorKind::Unrelated),
            ("message: The network topic is not allowed\nstatus: 400", ProviderErrorKind::BadRequest),
            ("message: 500 words are flagged\nstatus: 422", ProviderErrorKind::BadRequest),
            ("name: AI_UnsupportedFunctionalityError\nmessage: No", ProviderErrorKind::BadRequest),
            ("name: AI_DownloadError\nmessage: fetch failed\nstatusCode: 403", ProviderErrorKind::BadRequest),
            ("name: AI_InvalidDataContentError\nmessage: Not base64", ProviderErrorKind::BadRequest),
            (
                "message: 'file part media type video/mp4' functionality not supported.",
                ProviderErrorKind::BadRequest,
            ),
            ("message: Wrong key\nstatus: 401", ProviderErrorKind::Unrelated),
            ("message: Flagged by moderation\nstatus: 403", ProviderErrorKind::Unknown),
            ("message: Row 404 is odd", ProviderErrorKind::Unknown),
            ("body: {\"error\":{\"code\":500}}", ProviderErrorKind::ServerFault),
        ] {
            assert_eq!(ProviderErrorKind::classify(description, None), kind, "{description}");
        }
    }
}
