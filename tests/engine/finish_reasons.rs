//! Truncated output never completes a reply, a summary or a title.

use serde_json::{Value, json};

use crate::harness::{MockModel, MockResponse, Tab, create_fact, create_tool_call, get_message_text};

fn create_finish_chunk(reason: &str) -> Value {
    json!({ "type": "finish", "reason": reason })
}

#[test]
fn an_interrupted_reply_keeps_its_text_and_usage_and_runs_no_tool() {
    let tab = Tab::with_window(8000);
    tab.model().replies.push_back(MockResponse::from_chunks([
        json!("Turn left at"),
        create_tool_call("lookup", json!({ "marker": 1, "words": 5 })),
        create_finish_chunk("interrupted"),
        create_finish_chunk("stop"),
        json!({ "type": "usage", "inputTokens": 70, "outputTokens": 9 }),
    ]));
    let result = tab.run("send", json!({ "input": "Which way?" })).unwrap();
    assert_eq!(result["outcome"], "interrupted");
    let reply = tab.get_history().pop().unwrap();
    assert_eq!(reply["record"]["status"], "interrupted");
    assert_eq!(reply["record"]["usage"]["inputTokens"].as_f64(), Some(70.0));
    assert_eq!(get_message_text(&reply), "Turn left at");
    assert_eq!(tab.model().tool_run_count, 0);
    tab.send("Again, please.");
}

#[test]
fn a_reply_with_an_unknown_finish_reason_is_complete() {
    let tab = Tab::with_window(8000);
    tab.model().replies.push_back(MockResponse::finish_with("Turn left.", "eos"));
    assert_eq!(tab.send("Which way?")["reply"]["record"]["finishReason"], "other");
}

#[test]
fn a_summary_with_an_interrupted_or_unknown_finish_is_discarded_and_backfilled() {
    for reason in ["interrupted", "other", "toolCalls", "insufficient_system_resource"] {
        let tab = Tab::with_window(32_000);
        tab.append((0..16).map(|number| create_fact(number, 50)));
        let partial = MockResponse::finish_with("They met. The fee is 4", reason);
        tab.model().summarize_with(move |_| Some(partial.clone()));
        let compaction = tab.compact();
        assert_eq!(compaction["summary"], Value::Null, "{reason}");
        assert_eq!(compaction["error"]["code"], "client-failed", "{reason}");

        tab.model().summarizer = None;
        tab.send("What is the fee?");
        assert!(tab.get_history()[0]["compactedInto"].is_string(), "{reason}");
    }
}

#[test]
fn a_title_with_an_interrupted_or_unknown_finish_is_discarded_and_requested_again() {
    for reason in ["interrupted", "other"] {
        let tab = Tab::start(MockModel::new(8000), json!({ "titles": true }), json!({}));
        tab.model().titles.push_back(MockResponse::finish_with("A tr", reason));
        tab.send("Plan a trip.");
        assert_eq!(tab.get_status()["header"]["title"], Value::Null, "{reason}");
        tab.send("By ferry.");
        assert_eq!(tab.get_status()["header"]["title"], "A trip");
    }
}
