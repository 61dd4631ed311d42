//! Limits on how long automatic compaction delays a turn, and on how many calls it makes.

use serde_json::{Value, json};

use crate::harness::{
    MockModel, MockResponse, Tab, as_array, as_str, create_fact, find_markers, format_marker,
};

const SLOW_MS: u32 = 4000;

/// Creates a chat of about five windows that has never been compacted.
fn create_oversized_chat() -> Tab {
    let tab =
        Tab::start(MockModel::new(4000), json!({ "timeoutMs": 60_000 }), json!({ "contextWindow": 4000 }));
    tab.append((0..80).map(|number| create_fact(number, 200)));
    tab
}

/// Makes each summary take twice `SLOW_MS`, and list the markers of its input.
fn slow_down_summarizer(tab: &Tab) {
    tab.model().summarize_with(|recorded| {
        let markers: Vec<String> = recorded.markers.iter().map(|number| format_marker(*number)).collect();
        Some(MockResponse {
            delay_ms: SLOW_MS,
            ..MockResponse::from_text(&format!("{}.", markers.join(" ")))
        })
    });
}

fn get_request_purposes(tab: &Tab) -> Vec<String> {
    tab.model().request_log.iter().map(|recorded| recorded.purpose.clone()).collect()
}

fn count_calls_before_reply(tab: &Tab) -> usize {
    get_request_purposes(tab).iter().position(|purpose| purpose == "reply").unwrap()
}

fn count_trimmed(tab: &Tab) -> usize {
    tab.get_history()
        .iter()
        .filter(|view| view["compacted"] == true && view["compactedInto"].is_null())
        .count()
}

#[test]
fn after_fifteen_seconds_a_turn_preempts_compaction_which_then_resumes() {
    let tab = create_oversized_chat();
    slow_down_summarizer(&tab);
    tab.send("Hello.");
    assert_eq!(count_calls_before_reply(&tab), 2);
    let request = tab.model().last_reply_request().text.clone();
    assert!(request.contains("not summarized yet") && request.contains("<quotes>"));
    let triggers: Vec<Value> =
        tab.get_compactions().iter().map(|compaction| compaction["trigger"].clone()).collect();
    assert_eq!((triggers, count_trimmed(&tab)), (vec![json!("threshold"), json!("repair")], 0));
}

#[test]
fn background_compaction_yields_to_a_turn_of_any_tab() {
    for is_from_other_tab in [false, true] {
        let tab = create_oversized_chat();
        let other = tab.open_another_tab();
        slow_down_summarizer(&tab);
        let sender = if is_from_other_tab { &other } else { &tab };
        let second = sender.spawn_command_after(5 * SLOW_MS, "send", json!({ "input": "And now?" }));
        tab.send("Hello.");
        assert!(second.outcome().unwrap().is_ok());
        let all = get_request_purposes(&tab);
        let between = all.split(|purpose| purpose == "reply").map(<[_]>::len).collect::<Vec<_>>();
        assert!(between[1] <= 1 && between[2] > 0, "{between:?}");
        assert_eq!(count_trimmed(&tab), 0);
    }
}

#[test]
fn manual_compaction_is_never_preempted() {
    let tab = create_oversized_chat();
    slow_down_summarizer(&tab);
    let turn = tab.spawn_command_after(100, "send", json!({ "input": "Hello." }));
    assert_eq!(tab.compact()["wasHardTrim"], false);
    assert!(turn.outcome().unwrap().is_ok() && count_calls_before_reply(&tab) > 5);
}

#[test]
fn a_stalled_summarizer_delays_one_turn_by_one_timeout_and_is_retried_with_backoff() {
    let tab = create_oversized_chat();
    tab.model().summarize_with(|_| Some(MockResponse::stalled()));
    tab.send("Hello.");
    assert_eq!(count_calls_before_reply(&tab), 1);
    let mut turns_with_calls = 0;
    for _ in 0..12 {
        tab.model().request_log.clear();
        tab.send("Go on.");
        assert_eq!(count_calls_before_reply(&tab), 0);
        turns_with_calls += usize::from(get_request_purposes(&tab).len() > 1);
    }
    assert!((1..=4).contains(&turns_with_calls), "{turns_with_calls}");
}

#[test]
fn finished_chunks_survive_a_stop_and_nothing_resumes_until_the_next_turn() {
    let tab = create_oversized_chat();
    slow_down_summarizer(&tab);
    tab.spawn_command_after(3 * SLOW_MS + 1000, "stop", json!({}));
    assert_eq!(tab.run("send", json!({ "input": "Hello." })).unwrap()["outcome"], "interrupted");
    assert_eq!((get_request_purposes(&tab), count_trimmed(&tab)), (vec!["summary".to_owned(); 2], 0));
    let covered = find_markers(as_str(&tab.get_status()["header"]["summary"]));
    assert!(covered.contains(&0));
    tab.model().request_log.clear();
    tab.send("Again.");
    assert!(!tab.model().request_log[0].text.contains(&create_fact(0, 200)));
}

#[test]
fn automatic_compaction_reads_eight_windows_and_manual_compaction_summarizes_the_rest_in_order() {
    let tab = Tab::with_window(4000);
    tab.append(
        ["Always answer in French.".into()]
            .into_iter()
            .chain((1..600).map(|number| create_fact(number, 200))),
    );
    tab.send("Hello.");
    let compaction = &tab.get_compactions()[0];
    assert!(
        count_calls_before_reply(&tab) <= 24
            && compaction["wasHardTrim"] == true
            && compaction["summary"].is_object()
    );
    assert_eq!(compaction["skippedCount"], count_trimmed(&tab));
    assert_eq!(as_array(&tab.get_quotes())[0]["text"], "Always answer in French.");

    tab.model().request_log.clear();
    for number in 0..30 {
        tab.send(&create_fact(1000 + number, 200));
    }
    assert!(
        tab.model()
            .get_requests("summary")
            .iter()
            .all(|recorded| !recorded.text.contains(&create_fact(5, 200)))
    );
    assert!(tab.model().last_reply_request().text.contains("not summarized yet"));
    assert_eq!(compaction["skippedCount"], count_trimmed(&tab));

    tab.model().request_log.clear();
    tab.compact();
    assert!(
        !tab.model().request_log[0].text.contains("<summary>")
            && tab.model().request_log[0].markers.contains(&1)
    );
    tab.send("Hello.");
    assert_eq!(count_trimmed(&tab), 0);
    assert!(!tab.model().last_reply_request().text.contains("not summarized yet"));
}

#[test]
fn a_message_of_many_windows_does_not_exclude_earlier_messages_from_the_summary() {
    let tab = Tab::with_window(4000);
    tab.append([create_fact(0, 20), create_fact(1, 20), create_fact(2, 100_000), create_fact(3, 20)]);
    tab.send("Hello.");
    assert!(count_calls_before_reply(&tab) <= 8);
    assert!(tab.model().get_requests("summary")[0].markers.contains(&0));
    assert_eq!(tab.get_compactions()[0]["skippedCount"], 1);
}

#[test]
fn preview_reports_whether_a_message_compacts_first() {
    let tab = Tab::with_window(4000);
    tab.append((0..20).map(|number| create_fact(number, 100)));
    let will_compact = |words| {
        tab.run("preview", json!({ "draft": create_fact(99, words) })).unwrap()["willCompact"].clone()
    };
    assert_eq!([will_compact(10), will_compact(1500)], [false, true]);
}

#[test]
fn pins_use_at_most_half_the_budget_and_the_newest_are_kept() {
    let tab = Tab::with_window(4000);
    tab.append((0..60).map(|number| create_fact(number, 60)));
    for view in tab.get_history() {
        tab.run("pin", json!({ "messageId": view["record"]["id"], "pinned": true })).unwrap();
    }
    let result = tab.send("Hello.");
    assert_eq!(result["clippedMessageIds"][0], tab.get_history()[0]["record"]["id"]);
    assert!(tab.model().last_reply_request().text.contains(&create_fact(45, 60)));
    tab.model().request_log.clear();
    for number in 0..5 {
        tab.send(&create_fact(100 + number, 20));
    }
    assert!(tab.model().last_reply_request().markers.contains(&100) && get_request_purposes(&tab).len() == 5);
}
