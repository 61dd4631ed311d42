//! Recovery from a provider's context overflow error.

use serde_json::json;

use crate::harness::{MockModel, MockResponse, OverflowFormat, Tab, create_fact};

const HOUR_MS: u64 = 3_600_000;

/// Creates a chat whose `contextWindow` is 16,000, and that just exceeds the model's window of 4,000.
fn create_overflowing_chat() -> Tab {
    let tab = Tab::start(MockModel::new(4000), json!({}), json!({ "contextWindow": 16_000 }));
    tab.append((0..40).map(|number| create_fact(number, 100)));
    tab
}

#[test]
fn an_overflow_updates_the_window_compacts_and_retries() {
    let mut tab = create_overflowing_chat();
    tab.send(&create_fact(99, 5));
    assert_eq!(tab.get_compactions()[0]["trigger"], "overflow");
    assert_eq!(tab.model().last_reply_request().text.matches(&create_fact(99, 5)).count(), 1);
    assert_eq!(tab.get_history().iter().filter(|view| view["record"]["role"] == "user").count(), 21);
    assert!(tab.get_events("error").is_empty());
    tab.reload();
    assert_eq!(tab.get_window(), Some(4000));
}

#[test]
fn an_overflow_without_token_counts_sets_the_window_below_the_request_size() {
    let tab = create_overflowing_chat();
    tab.model().overflow_format = OverflowFormat::WithoutNumbers;
    tab.send("Hello.");
    assert!(tab.get_window().unwrap() < u64::from(tab.model().request_log[0].tokens));
}

#[test]
fn an_underestimated_window_grows_to_near_the_real_window() {
    for real_window in [4000, 5000, 6500] {
        let tab = Tab::start(MockModel::new(real_window), json!({}), json!({ "contextWindow": 128_000 }));
        tab.model().overflow_format = OverflowFormat::WithoutNumbers;
        tab.send(&create_fact(0, 60_000));
        for number in 1..80 {
            tab.send(&create_fact(number, 300));
        }
        let rejection_count = tab.model().count_rejections();
        for number in 80..120 {
            tab.send(&create_fact(number, 300));
        }
        assert!(
            tab.get_window().unwrap() >= u64::from(real_window) * 2 / 3,
            "{real_window}: {:?}",
            tab.get_window()
        );
        assert_eq!(tab.model().count_rejections(), rejection_count);
    }
}

#[test]
fn a_rejection_of_a_tiny_request_leaves_a_usable_window() {
    let tab = Tab::with_window(16_000);
    tab.model().replies.push_back(MockResponse::from_error("The prompt is too long."));
    tab.send("Hello.");
    assert_eq!(tab.get_window(), Some(1024));
}

#[test]
fn a_retry_runs_no_tool_again() {
    let tab = Tab::start(MockModel::new(4000), json!({}), json!({}));
    tab.model()
        .replies
        .push_back(MockResponse::from_tool_call("lookup", json!({ "marker": 1, "words": 9000 })));
    tab.send("Look it up.");
    let model = tab.model();
    assert_eq!((model.tool_run_count, model.count_rejections()), (1, 1));
    assert!(model.last_reply_request().markers.contains(&1));
}

#[test]
fn text_streamed_before_an_overflow_is_discarded() {
    let tab = create_overflowing_chat();
    tab.model().window = 16_000;
    let overflow = MockResponse {
        chunks: [json!("Well,")].into(),
        ..MockResponse::from_error("The prompt is too long.")
    };
    tab.model().replies.push_back(overflow);
    assert_eq!(crate::harness::get_message_text(&tab.send("Hello.")["reply"]), "Noted.");
}

#[test]
fn a_request_is_retried_at_most_three_times() {
    let tab = create_overflowing_chat();
    tab.model().window = 16_000;
    tab.model().replies.extend(vec![MockResponse::from_error("The prompt is too long."); 9]);
    assert_eq!(tab.run("send", json!({ "input": "Hello." })).unwrap_err()["code"], "context-overflow");
    assert_eq!(tab.model().get_requests("reply").len(), 4);
    assert_eq!(tab.get_window(), Some(16_000));
    tab.model().replies.clear();
    tab.send("Hello?");
}

#[test]
fn a_learned_window_is_reset_when_the_model_or_the_window_setting_changes() {
    for (change, window) in [
        (json!({ "model": "larger" }), 16_000),
        (json!({ "contextWindow": 12_000 }), 12_000),
        (json!({ "system": "Be brief." }), 4000),
    ] {
        let tab = create_overflowing_chat();
        tab.send("Hello.");
        tab.update_settings(change);
        assert_eq!(tab.get_window(), Some(window));
    }
}

#[test]
fn a_learned_window_expires_after_a_day() {
    let tab = create_overflowing_chat();
    tab.send("Hello.");
    for (hours, window) in [(23, 4000), (2, 16_000)] {
        tab.browser.executor.advance(hours * HOUR_MS);
        tab.send("Hello again.");
        assert_eq!(tab.get_window(), Some(window));
    }
}

#[test]
fn a_rate_limit_that_mentions_tokens_compacts_nothing() {
    let tab = create_overflowing_chat();
    tab.model().window = 16_000;
    let limit =
        "Too many tokens per min (TPM): Limit 9000, Used 8000, Requested 5000. Reduce the input tokens.";
    tab.model().replies.push_back(MockResponse::from_error(limit));
    assert_eq!(tab.run("send", json!({ "input": "Hello." })).unwrap_err()["code"], "client-failed");
    assert_eq!((tab.model().request_log.len(), tab.get_window()), (1, Some(16_000)));
}

#[test]
fn a_request_that_is_over_a_per_minute_limit_by_itself_is_made_smaller() {
    let tab = create_overflowing_chat();
    tab.model().window = 16_000;
    tab.model()
        .replies
        .push_back(MockResponse::from_error("429 Tokens per min (TPM): Limit 3000, Requested 5000."));
    tab.send("Hello.");
    assert_eq!(tab.get_window(), Some(3000));
    assert!(tab.model().last_reply_request().tokens < 3000);
}
