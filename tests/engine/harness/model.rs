//! A scripted model behind the strict provider. By default, it replies briefly and keeps every marker in a summary.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::{
    Markers, OverflowFormat, TextKind, Tokenizer, as_str, create_fact, find_markers, format_marker,
    provider::{assert_signatures_valid, assert_valid, sign_prefix},
};

/// The first marker that identifies a summary.
const FIRST_SUMMARY_MARKER: u32 = 900_000;
/// Every padded summary contains this, even after the user has corrected it.
pub const STALE_FACT: &str = "The rent is $900.";

#[derive(Clone, Debug, Default)]
pub enum StreamEnd {
    #[default]
    Done,
    Throws(String),
    Stall,
}

#[derive(Clone, Debug)]
pub struct MockResponse {
    pub chunks: VecDeque<Value>,
    pub ending: StreamEnd,
    /// The delay before each chunk and before the end.
    pub delay_ms: u32,
}

impl MockResponse {
    pub fn from_chunks(chunks: impl IntoIterator<Item = Value>) -> Self {
        Self { chunks: chunks.into_iter().collect(), ending: StreamEnd::Done, delay_ms: 5 }
    }

    pub fn from_text(text: &str) -> Self {
        Self::from_chunks([json!(text)])
    }

    pub fn from_tool_call(name: &str, input: Value) -> Self {
        Self::from_chunks([create_tool_call(name, input)])
    }

    pub fn from_error(message: &str) -> Self {
        Self { ending: StreamEnd::Throws(message.into()), ..Self::from_chunks([]) }
    }

    /// A stream that ends after `text` with the finish reason `reason`.
    pub fn finish_with(text: &str, reason: &str) -> Self {
        Self::from_chunks([json!(text), json!({ "type": "finish", "reason": reason })])
    }

    pub fn stalled() -> Self {
        Self { ending: StreamEnd::Stall, ..Self::from_chunks([]) }
    }
}

/// Every call has the same id, as with some real models.
pub fn create_tool_call(name: &str, input: Value) -> Value {
    json!({ "type": "toolCall", "id": "call_0", "name": name, "input": input })
}

/// A request or a compactor call that the model received.
pub struct RecordedRequest {
    pub purpose: String,
    pub request: Value,
    /// The request as JSON.
    pub text: String,
    pub markers: Markers,
    pub tokens: u32,
    pub was_rejected: bool,
}

impl RecordedRequest {
    pub fn count_images(&self) -> usize {
        self.text.matches(r#""type":"file""#).count()
    }
}

/// How a model reasons before it writes a summary, a title or notes.
#[derive(Clone, Copy, Debug)]
pub enum ReasoningStyle {
    Streamed,
    Hidden,
    /// As text that ends in `</think>`, with no opening tag.
    Unmarked,
}

/// Returns the response to a request, or `None` for the default response.
pub type SummaryOverride = Box<dyn FnMut(&RecordedRequest) -> Option<MockResponse>>;

#[derive(Default)]
pub struct MockModel {
    pub window: u32,
    pub tokenizer: Tokenizer,
    pub overflow_format: OverflowFormat,
    pub omits_usage: bool,
    /// The tokens that a gateway adds to every request.
    pub overhead: u32,
    /// The reasoning style and its word count.
    pub reasoning: Option<(ReasoningStyle, u32)>,
    /// A summary request that contains one of these markers is rejected.
    pub rejected_markers: Markers,
    pub max_images: Option<usize>,
    /// If true, silently truncates a request that exceeds the window, as Ollama does.
    pub truncates: bool,
    /// The number of filler words that each summary contains instead of its input's markers.
    pub summary_padding: Option<u32>,
    pub replies: VecDeque<MockResponse>,
    pub titles: VecDeque<MockResponse>,
    pub summarizer: Option<SummaryOverride>,
    pub request_log: Vec<RecordedRequest>,
    pub tool_run_count: u32,
    /// The `sum` argument of each executed call of the tool `pay`.
    pub paid_amounts: Vec<u64>,
    /// True once a request was rejected or a summary response was overridden.
    pub has_rejected_request: bool,
    /// True once a request was rejected as too long.
    pub has_overflowed: bool,
    /// The text of each generated summary, by its marker.
    pub summaries: BTreeMap<u32, String>,
    /// For each summary's marker, the markers of its input, including those of earlier summaries.
    sources: BTreeMap<u32, Markers>,
}

impl MockModel {
    pub fn new(window: u32) -> Self {
        Self { window, ..Self::default() }
    }

    /// Returns a new model with the same window and summary sources.
    pub(super) fn copy(&self) -> Self {
        Self { sources: self.sources.clone(), ..Self::new(self.window) }
    }

    pub fn summarize_with(
        &mut self,
        summarizer: impl FnMut(&RecordedRequest) -> Option<MockResponse> + 'static,
    ) {
        self.summarizer = Some(Box::new(summarizer));
    }

    pub fn get_requests(&self, purpose: &str) -> Vec<&RecordedRequest> {
        self.request_log.iter().filter(|recorded| recorded.purpose == purpose).collect()
    }

    pub fn last_reply_request(&self) -> &RecordedRequest {
        self.get_requests("reply").pop().unwrap()
    }

    pub fn count_rejections(&self) -> usize {
        self.request_log.iter().filter(|recorded| recorded.was_rejected).count()
    }

    /// Returns `markers` together with the sources of the summary markers among them.
    pub fn with_sources(&self, markers: &Markers) -> Markers {
        markers
            .iter()
            .chain(markers.iter().filter_map(|marker| self.sources.get(marker)).flatten())
            .copied()
            .collect()
    }

    /// Registers a summary of `markers`, and returns its marker.
    pub fn register_summary(&mut self, markers: &Markers) -> u32 {
        let summary_marker = FIRST_SUMMARY_MARKER + self.sources.len() as u32;
        self.sources.insert(summary_marker, self.with_sources(markers));
        summary_marker
    }

    pub(super) fn chat(&mut self, request: &Value) -> MockResponse {
        assert_valid(request);
        assert_signatures_valid(request);
        let purpose = as_str(&request["purpose"]);
        let tokens = self.overhead + self.tokenizer.count_request(request);
        let output = request["maxOutputTokens"].as_u64().unwrap_or(0) as u32;
        if let Some(rejection) = self.record_request(purpose, request.clone(), tokens, output) {
            return rejection;
        }
        if let Some(max_images) =
            self.max_images.filter(|max_images| self.request_log.last().unwrap().count_images() > *max_images)
        {
            return MockResponse::from_error(&format!("400 A request takes {max_images} images."));
        }
        let mut response = match purpose {
            "reply" => self.replies.pop_front().unwrap_or_else(|| MockResponse::from_text("Noted.")),
            "summary" => self.summarize(parse_word_limit(request)),
            "memoryFlush" => MockResponse::from_tool_call(
                "memory",
                json!({ "command": "create", "path": "trip", "content": "Likes ferries." }),
            ),
            _ => self.titles.pop_front().unwrap_or_else(|| MockResponse::from_text("A trip")),
        };
        for chunk in
            response.chunks.iter_mut().filter(|chunk| purpose == "reply" && chunk["type"] == "reasoning")
        {
            let signature = sign_prefix(request, super::as_array(&request["messages"]).len());
            chunk["providerData"] = json!({ "signature": signature });
        }
        if purpose != "reply" && !response.chunks.is_empty() {
            self.prepend_reasoning(
                &mut response,
                if output > 0 { output } else { self.window.saturating_sub(tokens) },
            );
        }
        let has_usage_chunk = response.chunks.iter().any(|chunk| chunk["type"] == "usage");
        if !self.omits_usage && !has_usage_chunk && matches!(response.ending, StreamEnd::Done) {
            let output: u32 = response.chunks.iter().map(|chunk| self.tokenizer.count_part(chunk)).sum();
            let input = tokens.min(self.window);
            response
                .chunks
                .push_back(json!({ "type": "usage", "inputTokens": input, "outputTokens": output }));
        }
        response
    }

    fn prepend_reasoning(&self, response: &mut MockResponse, max_tokens: u32) {
        let Some((style, words)) = self.reasoning else { return };
        let reasoning: String = (0..words / 4).map(|step| format!("Step {step} is fine. ")).collect();
        if self.tokenizer.count(&reasoning) > max_tokens {
            response.chunks = [json!({ "type": "finish", "reason": "length" })].into();
            return;
        }
        let chunks = reasoning.split_inclusive(". ");
        let chunks: Vec<Value> = match style {
            ReasoningStyle::Streamed => {
                chunks.map(|text| json!({ "type": "reasoning", "text": text })).collect()
            }
            ReasoningStyle::Hidden => Vec::new(),
            ReasoningStyle::Unmarked => chunks.chain(["\n</think>\n"]).map(Value::from).collect(),
        };
        response.chunks = chunks.into_iter().chain(response.chunks.drain(..)).collect();
    }

    /// A custom compactor that passes its messages to this model.
    pub(super) fn compact(&mut self, call: &Value) -> MockResponse {
        let previous = &call["previous"];
        let messages = super::as_array(&call["messages"]);
        let parts = messages.iter().flat_map(|message| super::as_array(&message["record"]["parts"]));
        let tokens =
            parts.chain(previous.is_string().then_some(previous)).map(|part| self.tokenizer.count_part(part));
        let words = call["maxWords"].as_u64().unwrap() as u32;
        self.record_request("summary", call.clone(), tokens.sum(), 0).unwrap_or_else(|| self.summarize(words))
    }

    /// Runs a tool call. `pay` records its `sum`. `lookup` returns a marked text, or fails if `fails` is set.
    pub(super) fn run_tool(&mut self, input: &Value) -> MockResponse {
        self.tool_run_count += 1;
        if let Some(amount) = input["sum"].as_u64() {
            self.paid_amounts.push(amount);
            return MockResponse::from_chunks([json!({ "output": "Paid." })]);
        }
        let number = |field: &str| input[field].as_u64().unwrap() as u32;
        match input["fails"].as_str() {
            Some("silently") => MockResponse::stalled(),
            Some(_) => MockResponse::from_error("The lookup broke."),
            None => MockResponse::from_chunks([
                json!({ "output": create_fact(number("marker"), number("words")) }),
            ]),
        }
    }

    /// Records a request, and returns an overflow error if it exceeds the window.
    fn record_request(
        &mut self,
        purpose: &str,
        request: Value,
        tokens: u32,
        output: u32,
    ) -> Option<MockResponse> {
        let text = request.to_string();
        let was_rejected = !self.truncates && tokens + output.max(1) > self.window;
        self.request_log.push(RecordedRequest {
            purpose: purpose.into(),
            markers: find_markers(&text),
            request,
            text,
            tokens,
            was_rejected,
        });
        self.has_rejected_request |= was_rejected;
        self.has_overflowed |= was_rejected;
        was_rejected
            .then(|| MockResponse::from_error(&self.overflow_format.message(self.window, tokens, output)))
    }

    fn summarize(&mut self, max_words: u32) -> MockResponse {
        let recorded = self.request_log.last().unwrap();
        if let Some(response) = self.summarizer.as_mut().and_then(|summarizer| summarizer(recorded)) {
            self.has_rejected_request = true;
            return response;
        }
        let markers = recorded.markers.clone();
        if !markers.is_disjoint(&self.rejected_markers) {
            self.has_rejected_request = true;
            return MockResponse::from_error("400 The prompt was flagged.");
        }
        let body = match self.summary_padding {
            Some(words) => {
                format!("{STALE_FACT} {}", TextKind::English.generate_words(words.min(max_words - 6)))
            }
            None => {
                markers.range(..FIRST_SUMMARY_MARKER).map(|number| format_marker(*number) + " ").collect()
            }
        };
        let summary_marker = self.register_summary(&markers);
        self.summaries
            .insert(summary_marker, format!("{} {body}", format_marker(summary_marker)).trim().into());
        let summary = &self.summaries[&summary_marker];
        if self.request_log.last().unwrap().request["sharesPrefix"] == true {
            return MockResponse::from_text(&format!("<summary>{summary}</summary>"));
        }
        MockResponse::from_text(summary)
    }
}

/// Returns the word limit of a summary request, which is the last number in its text.
pub fn parse_word_limit(request: &Value) -> u32 {
    let last_message = request["messages"].as_array().unwrap().last().unwrap();
    let prompt = as_str(&last_message["parts"].as_array().unwrap().last().unwrap()["text"]);
    prompt.split_whitespace().rev().find_map(|word| word.parse().ok()).expect("the request has no word limit")
}
