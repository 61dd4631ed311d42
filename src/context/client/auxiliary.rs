//! Sends requests whose response the user does not see: summaries, titles and memory flushes.

use futures_util::future::LocalBoxFuture;

use super::{
    parse_response::{ResponseParser, is_looping},
    response::ModelResponse,
};
use crate::{
    context::{
        errors::{classify::ProviderErrorKind, failure::CallFailure},
        prompt::normalize_messages::create_text_message,
    },
    model::{
        ErrorCode, FinishReason, Part, PromptRole, Purpose, RawJson, Request, StreamChunk, Usage,
        append_chunk, check_size,
    },
    platform::JsonValue,
};

/// An output limit that almost every model accepts.
pub const SAFE_OUTPUT_LIMIT: u32 = 4096;
/// The minimum growth of a response between two checks of its length.
const LENGTH_CHECK_INTERVAL_BYTES: usize = 256;

/// The app's chat client. The implementation handles timeouts and cancellation.
pub trait ModelClient {
    fn start_request(&self, request: &Request) -> Result<Box<dyn ResponseStream + '_>, CallFailure>;

    /// Receives the usage of each request, including one that failed.
    fn record_usage(&self, _usage: Usage) {}
}

/// A running request. Dropping it aborts the request.
pub trait ResponseStream {
    /// Returns `None` at the end of the response.
    fn next_chunk(&mut self) -> LocalBoxFuture<'_, Result<Option<JsonValue>, CallFailure>>;
}

/// Returns a request with no output limit, because hidden reasoning counts against a limit and each model accepts
/// a different range.
pub fn create_request(
    purpose: Purpose,
    session_id: &str,
    model: Option<String>,
    system: String,
    user: &str,
) -> Request {
    Request {
        purpose,
        session_id: session_id.into(),
        model,
        system,
        messages: vec![create_text_message(PromptRole::User, user)],
        tools: Vec::new(),
        max_output_tokens: None,
        options: RawJson::default(),
        shares_prefix: false,
        transcript: None,
    }
}

/// Returns the output limit for a provider that rejects a request without one.
pub fn get_fallback_output_limit(max_output_tokens: Option<u32>, window: Option<u32>) -> u32 {
    let limit = max_output_tokens.unwrap_or(SAFE_OUTPUT_LIMIT);
    window.map_or(limit, |window| limit.min(window / 4)).max(1)
}

/// Sends `request`. If the provider requires an output limit, sends it again with `fallback_output_limit`.
pub async fn send_request(
    client: &dyn ModelClient,
    mut request: Request,
    parser: ResponseParser,
    fallback_output_limit: u32,
) -> Result<ModelResponse, CallFailure> {
    loop {
        let mut stream = client.start_request(&request)?;
        let mut response = ModelResponse::default();
        let outcome = read_response(&mut *stream, &mut response, parser).await;
        client.record_usage(response.total_usage());
        match outcome {
            Err(CallFailure { kind: ProviderErrorKind::OutputLimit, .. })
                if request.max_output_tokens.is_none() =>
            {
                request.max_output_tokens = Some(fallback_output_limit);
            }
            outcome => return outcome.map(|()| response),
        }
    }
}

/// Reads `stream` into `response` until it ends or exceeds the limits of `parser`.
async fn read_response(
    stream: &mut dyn ResponseStream,
    response: &mut ModelResponse,
    parser: ResponseParser,
) -> Result<(), CallFailure> {
    let mut next_check_bytes = LENGTH_CHECK_INTERVAL_BYTES;
    while let Some(chunk) = stream.next_chunk().await? {
        let StreamChunk::Part(part) = response.read_chunk(chunk)? else { continue };
        check_size(response.bytes)?;
        // The check excludes `part`, so that a response that arrives in one chunk keeps its usage.
        if response.bytes - part.byte_size() >= next_check_bytes {
            next_check_bytes = response.bytes + LENGTH_CHECK_INTERVAL_BYTES.max(response.bytes / 16);
            if is_too_long(response, parser) {
                response.finish = Some(FinishReason::Length);
                break;
            }
        }
        append_chunk(&mut response.parts, &part);
    }
    if response.is_interrupted {
        let message = "The model's response was cut off: its finish reason is `interrupted`.";
        return Err(CallFailure::new(ErrorCode::ClientFailed.error(message), ProviderErrorKind::Outage));
    }
    Ok(())
}

fn is_too_long(response: &ModelResponse, parser: ResponseParser) -> bool {
    let is_looping_part =
        |part: &Part| matches!(part, Part::Text(part) | Part::Reasoning(part) if is_looping(&part.text));
    response.bytes > parser.max_bytes()
        || response.parts.last().is_some_and(is_looping_part)
        || parser.exceeds_word_limit(&response.text(), response.has_reasoning())
}
