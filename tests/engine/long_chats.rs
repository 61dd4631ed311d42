//! Whole chats with one fact a turn: no turn fails, and no fact is lost.

use std::ops::Range;

use serde_json::json;

use crate::harness::{
    MockModel, MockResponse, OverflowFormat, Tab, as_array, create_fact, format_marker, get_message_text,
};

fn run_turns(tab: &Tab, facts: Range<u32>) {
    for number in facts {
        tab.send(&create_fact(number, 220));
    }
}

#[track_caller]
fn assert_last_request_contains(tab: &Tab, facts: Range<u32>) {
    let model = tab.model();
    let lost: Vec<u32> = facts.filter(|fact| !model.last_reply_request().markers.contains(fact)).collect();
    assert!(lost.is_empty(), "the last request lacks {lost:?}");
}

#[test]
fn eighty_healthy_turns_keep_every_fact() {
    let tab = Tab::with_window(8000);
    run_turns(&tab, 0..80);
    assert_last_request_contains(&tab, 0..80);
    assert!((2..=5).contains(&tab.get_compactions().len()));
    assert_eq!(tab.model().count_rejections(), 0);
}

#[test]
fn facts_are_backfilled_after_a_summarizer_outage_of_forty_turns() {
    let tab = Tab::with_window(8000);
    run_turns(&tab, 0..20);
    tab.model().summarize_with(|_| Some(MockResponse::from_error("503 Service Unavailable")));
    run_turns(&tab, 20..60);
    assert!(!tab.model().last_reply_request().markers.contains(&0));
    tab.model().summarizer = None;
    run_turns(&tab, 60..61);
    assert_last_request_contains(&tab, 0..61);
    assert!(tab.model().request_log.iter().all(|recorded| !recorded.text.contains("Unavailable")));
}

#[test]
fn a_backlog_of_five_windows_keeps_every_fact() {
    let tab = Tab::with_window(8000);
    tab.append((0..160).map(|number| create_fact(number, 220)));
    tab.send("What do you know?");
    assert_last_request_contains(&tab, 0..160);
    assert!((5..=11).contains(&tab.model().get_requests("summary").len()));
}

#[test]
fn a_message_larger_than_the_window_fails_no_turn() {
    let tab = Tab::with_window(8000);
    let paste = format!("{} {} {}", create_fact(100, 5000), create_fact(101, 5000), format_marker(102));
    assert!(tab.model().tokenizer.count(&paste) >= 12_000);
    tab.send(&paste);
    for number in 0..15 {
        tab.send(&create_fact(number, 10));
    }
    assert_last_request_contains(&tab, 0..15);
    assert_last_request_contains(&tab, 100..103);
    assert_eq!(get_message_text(&tab.get_history()[0]), paste);
}

#[test]
fn a_real_window_of_half_the_configured_one_fails_no_turn() {
    for overflow_format in OverflowFormat::ALL {
        let tab = Tab::start(MockModel::new(4000), json!({}), json!({ "contextWindow": 8000 }));
        tab.model().overflow_format = overflow_format;
        run_turns(&tab, 0..40);
        assert_last_request_contains(&tab, 0..40);
        assert!(tab.get_window() <= Some(4000), "{overflow_format:?}");
        assert!(tab.model().count_rejections() <= 2, "{overflow_format:?}");
    }
}

#[test]
fn an_unknown_window_fails_no_turn() {
    for overflow_format in OverflowFormat::ALL {
        let tab = Tab::start(MockModel::new(8000), json!({}), json!({}));
        tab.model().overflow_format = overflow_format;
        run_turns(&tab, 0..80);
        assert_last_request_contains(&tab, 0..80);
        assert!((4000..=8000).contains(&tab.get_window().unwrap()), "{overflow_format:?}");
        assert!(tab.model().count_rejections() <= 2, "{overflow_format:?}");
    }
}

#[test]
fn ten_kept_messages_that_exceed_the_window_are_compacted() {
    let tab = Tab::with_window(8000);
    for number in 0..12 {
        tab.model().replies.push_back(MockResponse::from_text(&create_fact(100 + number, 700)));
        assert_eq!(tab.send(&create_fact(number, 1200))["clippedMessageIds"], json!([]));
    }
    assert_last_request_contains(&tab, 0..12);
    assert_last_request_contains(&tab, 100..111);
    assert_eq!(tab.model().count_rejections(), 0);
}

#[test]
fn a_tool_loop_of_thirty_steps_completes() {
    let tab = Tab::with_window(8000);
    tab.update_settings(json!({ "maxSteps": 40 }));
    run_turns(&tab, 0..10);
    let lookups = (100..130)
        .map(|marker| MockResponse::from_tool_call("lookup", json!({ "marker": marker, "words": 800 })));
    tab.model().replies.extend(lookups);
    let result = tab.send(&create_fact(10, 20));
    assert_eq!(as_array(&result["reply"]["record"]["parts"]).len(), 61);
    assert_eq!(result["clippedMessageIds"], json!([result["reply"]["record"]["id"]]));
    assert_eq!(tab.model().tool_run_count, 30);
    assert_last_request_contains(&tab, 0..11);
    run_turns(&tab, 11..13);
    assert_last_request_contains(&tab, 0..13);
    assert_last_request_contains(&tab, 100..130);
    assert_eq!(tab.model().count_rejections(), 0);
}

#[test]
fn a_switch_from_128000_to_4096_keeps_every_fact() {
    let tab = Tab::with_window(128_000);
    for number in 0..60 {
        tab.send(&create_fact(number, 1400));
    }
    assert!(tab.get_compactions().is_empty() && tab.model().last_reply_request().tokens > 100_000);
    tab.model().window = 4096;
    tab.update_settings(json!({ "model": "small", "contextWindow": 4096 }));
    run_turns(&tab, 60..65);
    assert_last_request_contains(&tab, 45..65);
    tab.compact();
    run_turns(&tab, 65..66);
    assert_last_request_contains(&tab, 0..66);
    assert_eq!(tab.model().count_rejections(), 0);
}
