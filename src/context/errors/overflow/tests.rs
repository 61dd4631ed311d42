use super::*;
use crate::context::errors::classify::ProviderErrorKind;

fn classify(description: &str) -> Option<ContextOverflow> {
    if let ProviderErrorKind::TooLong(overflow) = ProviderErrorKind::classify(description, None) {
        Some(overflow)
    } else {
        None
    }
}

fn classify_message(message: &str) -> Option<ContextOverflow> {
    classify(&format!("name: Error\nstatus: 400\nmessage: {message}"))
}

fn overflow(window: u32, requested: u32) -> Option<ContextOverflow> {
    let known = |tokens| Some(tokens).filter(|&tokens| tokens > 0);
    Some(ContextOverflow { window: known(window), requested: known(requested), is_about_bytes: false })
}

#[test]
fn reads_the_window_and_the_prompt_from_each_kind_of_wording() {
    for (window, requested, message) in [
        (8192, 9000, "400 The maximum context length is 8192 tokens, but your messages came to 9000 tokens."),
        (
            8192,
            8000,
            "Maximum context length: 8192. You requested 9000 tokens (7900 of text, 1000 in the output)",
        ),
        (8192, 0, "Maximum context length is 8192 tokens. The prompt has at least 8193 input tokens."),
        (8192, 9000, "The prompt is too long: 9000 tokens > 8192"),
        (8192, 8000, "Input and max_tokens exceed the context limit: 8000 + 1000 > 8192"),
        (8192, 8000, "max_tokens is too large: 900. Context length is 8192 and you sent 8000 input tokens"),
        (8192, 8000, "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 8000 `inputs` tokens"),
        (8192, 9000, "Input (9000 tokens) is longer than this model's context length (8192 tokens)"),
        (8192, 9000, "Reduce the length of the messages. Current length is 9000 while limit is 8192"),
        (8192, 9000, "Over the model token limit: 8192 (requested: 9000)"),
        (8192, 9000, "Too many tokens: the prompt cannot exceed 8192 - received 9000"),
        (8192, 9000, "Prompt has 9,000 tokens, but the configured context size is 8,192 tokens"),
        (30720, 0, "Range of input length should be [1, 30720]"),
        (128_000, 0, "This chat does not fit the 128k context window of acme-4-32k-0613"),
        (1_000_000, 0, "The conversation is beyond the 1M token limit"),
        (131_072, 1_200_300, "Prompt of 1.200.300 tokens exceeds the maximum of 131.072"),
        (8000, 0, "Request body too large for acme-4.1 model. Max size: 8000 tokens."),
        (8192, 9000, "Token limit reached (9000/8192)"),
        (8192, 9000, "prompt_tokens (9000) must be less than max_seq_len (8192)"),
        (8192, 0, "The context length is 8192 and the prompt surpasses it. Upgrade for more."),
        (8000, 9120, "Request too large on tokens per min (TPM): Limit 8000, Requested 9120. See billing."),
        (8000, 9120, "Rate limit for input TPM: limit 8,000, used 300, requested 9,120"),
        (8192, 0, "max_tokens is too large\ndetail: The prompt exceeds the context length of 8192"),
        (0, 0, "max_tokens must be at least 1, got -310."),
        (500, 0, "The maximum context length is 500 tokens"),
        (8192, 0, "输入超过最大长度 8192 tokens"),
        (0, 0, "context window exceeds limit (2013)"),
        (0, 0, "tokens in request more than max tokens allowed"),
        (0, 0, "The number of tokens in the request exceeds the max tokens of this model"),
        (8192, 9000, "9000 tokens in request more than max tokens allowed (8192)"),
        (0, 0, "context too long"),
        (0, 0, "Context too large"),
        (0, 0, "Prompt too long: it is over the context length by 310 tokens"),
        (0, 0, "Input exceeds the context window of acme-2024-08-06 (llama3:70b, 405B)"),
        (0, 0, "messages[3].content is too long: the maximum length is 1048576"),
        (0, 0, "Context length exceeded (400), request id: 20310409"),
    ] {
        assert_eq!(classify_message(message), overflow(window, requested), "{message}");
    }
}

#[test]
fn other_errors_are_not_overflows() {
    for message in [
        "",
        "Failed to fetch",
        "max_tokens in request more than allowed",
        "The max output tokens in the request exceed 4096",
        "http://localhost:11434/v1/chat/completions answered 500: Could not load tokens",
        "POST 10.0.0.7:8000/v1/chat gave: bad tokens",
        "Invalid role in https://example.com/input-too-long/messages",
        "Rate limit reached on tokens per min (TPM): Limit 8000, Used 7500, Requested 2000.",
        "Tokens per min. Limit: 8000 / min. Current: 9500 / min.",
        "Too large on tokens per day (TPD): Limit 100000, Used 99000, Requested 5000",
        "max_tokens must be at most 4096\ntype: too_many_tokens",
        "Prompt too large for your 30,000 tokens per minute",
        "Too many tokens: throttled",
        "Token quota exceeded for this project",
        "The prompt exceeds what your credits cover",
        "You have reached your daily token limit",
        "max_tokens is too large: 90000. At most 16384 completion tokens are supported",
        "max_tokens: 90000 > 64000, the most output tokens allowed",
        "max_tokens must not exceed the context window",
        "top_k: Input should be greater than 0",
        "messages.0.content.1: image exceeds 5 MB",
        "messages[2].tool_calls[0].id is too long",
        "Reading the prompt: context deadline exceeded",
        "The prompt took too long",
        "Invalid token",
        "Too many tokens. Please wait a moment",
        "The model needs more system memory: reduce the context size",
        "The prompt exceeds the safety threshold",
        "max_tokens must be at least 1, got 0",
        "thinking.budget_tokens: Input should be greater than or equal to 1024",
        "This API key has reached its token limit",
        "You are out of tokens. Buy more to go on",
        "No room for the kv cache: out of memory",
        "This model only supports text input",
        "messages: roles must alternate, but the last one repeats",
        "<html><title>502</title><input name=q></html>",
    ] {
        assert_eq!(classify_message(message), None, "{message}");
    }
}

#[test]
fn a_code_outranks_an_exclusion_and_a_status_only_weak_wording() {
    assert_eq!(
        classify("code: context_length_exceeded\nmessage: See billing for larger models"),
        overflow(0, 0)
    );
    assert_eq!(classify("name: ContextWindowExceededError"), overflow(0, 0));
    for status in [401, 403, 429, 504] {
        assert_eq!(classify(&format!("status: {status}\nmessage: Too many tokens")), None);
    }
    assert_eq!(classify("status: 400\nmessage: Too many tokens"), overflow(0, 0));
    assert_eq!(classify("statusCode: 429\nmessage: Input exceeds the context window"), overflow(0, 0));
}

#[test]
fn a_413_or_a_body_limit_is_about_bytes_unless_it_states_a_window_or_a_quota() {
    let about_bytes = Some(ContextOverflow { is_about_bytes: true, ..ContextOverflow::default() });
    for description in [
        "status: 413\nbody: ",
        "message: 413 status code (no body)",
        "status: 400\nmessage: The request exceeds the limit of 33554432 bytes",
        "statusCode: 413\nbody: <h1>No</h1>",
    ] {
        assert_eq!(classify(description), about_bytes, "{description}");
    }
    assert_eq!(classify("status: 413\nmessage: Max size: 8000 tokens"), overflow(8000, 0));
    assert_eq!(classify("status: 413\nmessage: You have used your daily allowance"), None);
}

#[test]
fn reads_fields_and_json_text() {
    assert_eq!(classify("type: context_exceeded\nn_prompt_tokens: 2300\nn_ctx: 2048"), overflow(2048, 2300));
    let body = r#"responseBody: {"code":400,"message":"Bad:\nprompt is 2300 tokens \u003e 2048","id":77123}"#;
    assert_eq!(classify(body), overflow(2048, 2300));
    let headers = "x-ratelimit-limit-tokens: 900\nmessage: The input is too long";
    assert_eq!(classify(headers), overflow(0, 0));
}

#[test]
fn a_quota_error_counts_only_when_it_is_about_the_input() {
    let full_window = "name: QuotaExceededError\nmessage: Input too large\nrequested: 7000\nquota: 6144";
    assert_eq!(classify(full_window), overflow(6144, 7000));
    assert_eq!(classify("name: QuotaExceededError\nmessage: The quota has been exceeded."), None);
}

#[test]
fn numbers_are_parsed_without_a_known_wording() {
    let description = "message: E17, sent 5000 tokens, limit 4096";
    assert_eq!(classify(description), None);
    assert_eq!(Some(parse_limits(&NormalizedError::from_description(description))), overflow(4096, 5000));
    assert_eq!(
        parse_limits(&NormalizedError::from_description("message: token limit 99999999999999999999")),
        ContextOverflow::default()
    );
}
