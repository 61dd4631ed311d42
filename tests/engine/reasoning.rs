//! Summaries, titles and flushes by models that reason first, never stop or are truncated.

use serde_json::{Value, json};

use crate::harness::{
    MockModel, MockResponse, ReasoningStyle, Tab, as_str, create_fact, create_tool_call, get_message_text,
};

fn create_backlog_chat(window: u32, options: Value) -> Tab {
    let tab = Tab::start(MockModel::new(window), options, json!({ "contextWindow": window }));
    tab.append((0..16).map(|number| create_fact(number, 100)));
    tab
}

/// Compacts, and returns the summary without its quotes.
fn compact_and_get_summary(tab: &Tab) -> String {
    get_message_text(&tab.compact()["summary"]).split("\n\n").next().unwrap().into()
}

fn create_truncated_response(text: &str) -> MockResponse {
    MockResponse::from_chunks([json!(text), json!({ "type": "finish", "reason": "length" })])
}

fn create_chat_with_summaries(responses: impl IntoIterator<Item = MockResponse>) -> Tab {
    let tab = create_backlog_chat(32_000, json!({}));
    tab.disable_prompt_cache();
    let mut responses = Vec::from_iter(responses).into_iter();
    tab.model().summarize_with(move |_| responses.next());
    tab
}

#[test]
fn a_reasoning_model_gets_enough_output_tokens_on_the_first_attempt() {
    for style in [ReasoningStyle::Streamed, ReasoningStyle::Hidden, ReasoningStyle::Unmarked] {
        for (window, words) in [(8000, 1500), (64_000, 5000)] {
            let tab = create_backlog_chat(window, json!({ "titles": true, "memory": true }));
            tab.model().reasoning = Some((style, words));
            tab.send("Hello.");
            tab.append((16..window / 140).map(|number| create_fact(number, 100)));
            let summary = compact_and_get_summary(&tab);
            assert!(tab.model().summaries.values().any(|written| *written == summary), "{style:?}");
            assert_eq!(tab.get_status()["header"]["title"], "A trip");
            assert_eq!(tab.run_global("listNotes", json!({})).unwrap()[0]["content"], "Likes ferries.");
            assert!(
                tab.model().request_log.iter().all(|recorded| !recorded.text.contains("much briefer")),
                "{style:?}"
            );
        }
    }
}

#[test]
fn a_model_that_reasons_until_the_window_is_full_gets_smaller_chunks() {
    let tab = create_backlog_chat(8000, json!({}));
    tab.append((16..60).map(|number| create_fact(number, 100)));
    tab.model().reasoning = Some((ReasoningStyle::Hidden, 3200));
    assert_eq!(tab.compact()["error"], Value::Null);
}

#[test]
fn a_truncated_reasoning_only_or_oversized_summary_is_retried_once() {
    for response in [
        create_truncated_response("They met. The user said that"),
        MockResponse::from_chunks([json!({ "type": "reasoning", "text": "Let me think." })]),
        MockResponse::from_text("<think>Let me think.</think>"),
        MockResponse::from_text(&create_fact(99, 900)),
    ] {
        let tab = create_chat_with_summaries([response, MockResponse::from_text("They walked.")]);
        assert_eq!(compact_and_get_summary(&tab), "They walked.");
    }
}

#[test]
fn the_complete_sentences_of_a_failed_second_attempt_are_kept() {
    let tab = create_chat_with_summaries([
        create_truncated_response("They sailed. They"),
        create_truncated_response("They met. They ate. They met. Then the"),
    ]);
    assert_eq!(compact_and_get_summary(&tab), "They met. They ate.");

    let days =
        |count| Vec::from_iter((0..count).map(|day| format!("On day {day} they walked far."))).join(" ");
    let tab = create_chat_with_summaries(vec![MockResponse::from_text(&days(300)); 2]);
    assert_eq!(compact_and_get_summary(&tab), days(100));
}

#[test]
fn two_attempts_without_a_complete_sentence_cause_a_hard_trim() {
    let tab = create_chat_with_summaries(vec![create_truncated_response("<think>They met. So"); 9]);
    assert!(as_str(&tab.compact()["error"]["message"]).contains("only reasoning"));
    assert_eq!(tab.model().request_log.len(), 2);
}

#[test]
fn a_summary_that_never_ends_is_not_read_to_its_end() {
    let chunks = std::iter::repeat_n(json!("They walked along the coast. "), 20_000);
    let tab =
        create_chat_with_summaries(vec![
            MockResponse { delay_ms: 1, ..MockResponse::from_chunks(chunks) };
            2
        ]);
    let start = tab.browser.executor.now();
    assert_eq!(compact_and_get_summary(&tab), "They walked along the coast.");
    assert!(tab.browser.executor.now() - start < 1000, "each chunk takes a millisecond");
}

#[test]
fn the_second_attempt_overrides_a_low_default_output_limit() {
    let tab = create_backlog_chat(32_000, json!({}));
    tab.model().summarize_with(|recorded| {
        recorded.request["maxOutputTokens"].is_null().then(|| create_truncated_response("They met. A"))
    });
    assert!(compact_and_get_summary(&tab).starts_with("qz"));
}

#[test]
fn a_provider_that_requires_an_output_limit_gets_the_session_setting() {
    let tab = create_backlog_chat(32_000, json!({}));
    tab.update_settings(json!({ "maxOutputTokens": 2000 }));
    let rejection = MockResponse::from_error("402 You need more credit, or fewer max_tokens.");
    tab.model().summarize_with(move |recorded| {
        (recorded.request["maxOutputTokens"] != 2000).then(|| rejection.clone())
    });
    assert_eq!(tab.compact()["error"], Value::Null);
}

#[test]
fn reasoning_that_loops_is_not_read_to_its_end() {
    let reasoning = json!({ "type": "reasoning", "text": "Wait, let me check that again. " });
    let tab = create_chat_with_summaries([
        MockResponse { delay_ms: 1, ..MockResponse::from_chunks(vec![reasoning; 8000]) },
        MockResponse::from_text("They met."),
    ]);
    let start = tab.browser.executor.now();
    assert_eq!(compact_and_get_summary(&tab), "They met.");
    assert!(tab.browser.executor.now() - start < 2000, "each chunk takes a millisecond");
}

#[test]
fn signed_reasoning_is_sent_after_a_pause_only_if_its_prefix_is_unchanged() {
    for (system, is_sent) in [("Be brief.", true), ("Be thorough.", false)] {
        let options =
            json!({ "tools": { "pay": { "inputSchema": {}, "execute": true, "needsApproval": true } } });
        let mut tab = Tab::start(MockModel::new(8000), options, json!({ "system": "Be brief." }));
        let reasoning = json!({ "type": "reasoning", "text": "The bill is due." });
        tab.model()
            .replies
            .push_back(MockResponse::from_chunks([reasoning, create_tool_call("pay", json!({ "sum": 5 }))]));
        tab.run("send", json!({ "input": "Pay it." })).unwrap();
        tab.reload();
        tab.update_settings(json!({ "system": system }));
        tab.run("resolveToolCall", json!({ "toolCallId": "call_0", "answer": { "approved": true } }))
            .unwrap();
        assert_eq!(tab.model().last_reply_request().text.contains("The bill is due."), is_sent);
    }
}
