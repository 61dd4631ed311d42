//! With a known window, each request is fitted to the token budget before it is sent.

use serde_json::{Value, json};

use crate::harness::{
    MockModel, MockResponse, Tab, TextKind, as_array, as_str, create_fact, format_marker, get_message_text,
};

fn get_uncompacted(tab: &Tab) -> Vec<Value> {
    let mut history = tab.get_history();
    history.retain(|view| view["compacted"] == false && view["record"]["role"] != "summary");
    history
}

fn get_last_request_tokens(tab: &Tab) -> u32 {
    tab.model().last_reply_request().tokens
}

#[test]
fn requests_grow_up_to_the_budget_and_no_further() {
    let budgets = [
        (8000, json!({}), 7000),
        (8000, json!({ "compaction": { "autoCompactThreshold": 0.5 } }), 4000),
        (8000, json!({ "maxOutputTokens": 3000 }), 5000),
        (8000, json!({ "maxOutputTokens": 7000 }), 4000),
        (64_000, json!({ "compaction": { "autoCompactThreshold": 1 } }), 64_000 - 4096),
    ];
    for (window, settings, budget) in budgets {
        let tab = Tab::with_window(window);
        tab.update_settings(settings);
        for number in 0..50 {
            tab.send(&create_fact(number, budget / 40));
        }
        let largest = tab.model().get_requests("reply").iter().map(|recorded| recorded.tokens).max().unwrap();
        assert!((budget * 94 / 100..=budget).contains(&largest), "{largest} of {budget}");
        assert_eq!(tab.model().count_rejections(), 0);
    }
}

#[test]
fn a_reply_that_exhausts_the_budget_triggers_compaction_after_its_turn() {
    for (input, compactions) in [(8000, 0), (8700, 1)] {
        let tab = Tab::with_window(10_000);
        tab.append((0..20).map(|number| create_fact(number, 320)));
        let usage = json!({ "type": "usage", "inputTokens": input, "outputTokens": 20 });
        tab.model().replies.push_back(MockResponse::from_chunks([json!("Noted."), usage]));
        tab.send("Go on.");
        assert_eq!(tab.model().request_log[0].purpose, "reply");
        assert_eq!(tab.get_compactions().len(), compactions);
        assert!((8650..8750).contains(&tab.get_status()["context"]["compactAt"].as_u64().unwrap()));
    }
}

#[test]
fn the_new_input_and_each_tool_result_count_before_they_are_sent() {
    let lookup = MockResponse::from_tool_call("lookup", json!({ "marker": 99, "words": 2500 }));
    for (words, replies, purposes) in
        [(2500, None, &["summary", "reply"][..]), (5, Some(lookup), &["reply", "summary", "reply"])]
    {
        let tab = Tab::with_window(8000);
        tab.append((0..40).map(|number| create_fact(number, 100)));
        tab.model().replies.extend(replies);
        assert_eq!(tab.send(&create_fact(98, words))["clippedMessageIds"], json!([]));
        let mut actual_purposes: Vec<String> =
            tab.model().request_log.iter().map(|recorded| recorded.purpose.clone()).collect();
        actual_purposes.dedup();
        assert_eq!(actual_purposes, purposes);
    }
}

#[test]
fn recent_messages_are_kept_if_they_fit_the_budget() {
    let tab = Tab::with_window(8000);
    tab.append((0..20).map(|number| create_fact(number, 280)));
    tab.compact();
    assert_eq!(get_uncompacted(&tab).len(), 10);
}

#[test]
fn recent_messages_that_exhaust_the_budget_are_compacted_to_about_half_of_it() {
    let tab = Tab::with_window(8000);
    tab.append((0..20).map(|number| create_fact(number, 520)));
    let after = tab.compact()["tokensAfter"].as_u64().unwrap();
    assert!((7000 * 38 / 100..=7000 * 55 / 100).contains(&after), "{after}");
}

#[test]
fn the_newest_turn_is_not_compacted_for_its_size() {
    let tab = Tab::with_window(8000);
    tab.append((0..6).map(|number| create_fact(number, 2600)));
    tab.compact();
    assert_eq!(
        get_uncompacted(&tab).iter().map(get_message_text).collect::<Vec<_>>(),
        [create_fact(4, 2600), create_fact(5, 2600)]
    );
}

#[test]
fn at_warning_pressure_compaction_runs_regardless_of_the_message_count() {
    let no_threshold = json!({ "compaction": { "autoCompactThreshold": null } });
    for (messages, words, settings) in [
        (8, 720, json!({})),
        (2, 2900, json!({})),
        (8, 720, no_threshold),
        (8, 300, json!({ "warningThreshold": 0.3 })),
    ] {
        let tab = Tab::with_window(8000);
        tab.update_settings(settings);
        tab.append((0..messages).map(|number| create_fact(number, words)));
        assert_eq!(tab.get_status()["context"]["pressure"], "warning");
        assert!(tab.compact()["summary"].is_object());
        assert_eq!(tab.get_status()["context"]["pressure"], "normal");
    }
}

#[test]
fn a_huge_turn_is_compacted_together_with_the_greeting_before_it() {
    let tab = Tab::with_window(8000);
    tab.append(["Hi.".into(), "Hello.".into(), create_fact(0, 2900), create_fact(1, 2900)]);
    assert_eq!(tab.compact()["compactedCount"], 4);
}

#[test]
fn a_compaction_that_returns_null_leaves_the_prompt_unchanged() {
    let tab = Tab::with_window(8000);
    for number in 0..3 {
        tab.model()
            .replies
            .push_back(MockResponse::from_tool_call("lookup", json!({ "marker": number, "words": 1500 })));
        tab.send("Look it up.");
    }
    let before = tab.run("preview", json!({})).unwrap();
    assert!(before["context"]["percentUsed"].as_f64() > Some(0.66));
    assert_eq!(tab.compact(), Value::Null);
    assert_eq!(tab.run("preview", json!({})).unwrap(), before);
}

#[test]
fn a_long_tool_loop_keeps_the_task_and_the_newest_result_and_rarely_changes_the_prefix() {
    for (window, words, steps) in [(32_000, 1500, 60), (8000, 600, 90), (8000, 4000, 6)] {
        let tab = Tab::with_window(window);
        let task = create_fact(0, 300);
        tab.update_settings(json!({ "maxSteps": 100 }));
        let lookup =
            |marker| MockResponse::from_tool_call("lookup", json!({ "marker": marker, "words": words }));
        tab.model().replies.extend((1..=steps).map(lookup));
        tab.send(&task);
        let model = tab.model();
        let requests = model.get_requests("reply");
        let mut changes = 0;
        for (step, [before, after]) in (1..).zip(requests.windows(2).map(|pair| [pair[0], pair[1]])) {
            assert!(
                after.text.contains(&create_fact(step, words)) && after.text.contains(&task),
                "step {step}"
            );
            let earlier = as_array(&before.request["messages"]);
            changes +=
                u32::from(!as_array(&after.request["messages"]).starts_with(&earlier[..earlier.len() / 2]));
        }
        assert!(words == 4000 || changes <= steps / 4, "{window}: {changes} changes");
        assert_eq!(model.count_rejections(), 0);
    }
}

#[test]
fn old_tool_results_are_shortened_before_recent_messages_are_compacted() {
    let tab = Tab::with_window(8000);
    for number in 0..4 {
        tab.model().replies.push_back(MockResponse::from_tool_call(
            "lookup",
            json!({ "marker": 10 + number, "words": 1700 }),
        ));
        tab.send(&create_fact(number, 20));
    }
    assert_eq!(get_uncompacted(&tab).len(), 8);
    assert!(tab.model().get_requests("summary").is_empty());
    let is_sent_in_full = |number| tab.model().last_reply_request().text.contains(&create_fact(number, 1700));
    assert!(!is_sent_in_full(10) && is_sent_in_full(13));
    assert_eq!(tab.get_history()[1]["record"]["parts"][1]["output"], create_fact(10, 1700));
}

#[test]
fn the_reply_with_pending_questions_is_never_compacted() {
    let settings = json!({ "contextWindow": 4000, "compaction": { "keepRecentMessages": 0 } });
    let tab = Tab::start(MockModel::new(4000), json!({ "questions": true }), settings);
    tab.model().replies.push_back(MockResponse::from_tool_call(
        "ask_user",
        json!({ "questions": [{ "text": format_marker(7) }] }),
    ));
    let reply = tab.run("send", json!({ "input": create_fact(0, 900) })).unwrap()["reply"].clone();
    tab.compact();
    assert_eq!(
        Vec::from_iter(get_uncompacted(&tab).iter().map(|view| &view["record"]["id"])),
        [&reply["record"]["id"]]
    );
    tab.send(&create_fact(1, 6000));
    assert!(tab.model().last_reply_request().text.contains("\"toolCall\""));
}

#[test]
fn half_of_max_messages_is_kept_if_it_does_not_exceed_keep_recent_messages() {
    let tab = Tab::start(MockModel::new(8000), json!({}), json!({ "compaction": { "maxMessages": 8 } }));
    tab.append((0..10).map(|number| create_fact(number, 5)));
    tab.compact();
    assert_eq!(get_uncompacted(&tab).len(), 4);
    for number in 10..30 {
        tab.send(&create_fact(number, 5));
    }
    assert!(tab.get_compactions().len() <= 10);
    assert!(
        tab.model()
            .get_requests("reply")
            .iter()
            .all(|recorded| as_array(&recorded.request["messages"]).len() <= 9)
    );
}

#[track_caller]
fn assert_truncated(tab: &Tab, result: &Value, id: &Value) {
    assert_eq!(result["clippedMessageIds"], json!([id]));
    assert!(tab.model().last_reply_request().text.contains("characters omitted"));
    assert!(get_last_request_tokens(tab) > 2500, "the truncated text fills the budget");
    tab.send("And now?");
    assert_eq!(tab.model().count_rejections(), 0);
}

#[test]
fn a_huge_paste_is_stored_in_full_and_sent_truncated() {
    for script in [TextKind::English, TextKind::Code] {
        let tab = Tab::with_window(4000);
        let paste = format!("{} {} {}", format_marker(1), script.generate_words(30_000), format_marker(2));
        tab.send(&script.generate_words(200));
        let result = tab.run("send", json!({ "input": paste, "id": "paste" })).unwrap();
        assert!(tab.model().last_reply_request().markers.is_superset(&[1, 2].into()));
        assert_truncated(&tab, &result, &json!("paste"));
        assert_eq!(get_message_text(&tab.get_history()[2]), paste);
    }
}

#[test]
fn a_huge_tool_result_is_stored_in_full_and_sent_truncated() {
    let tab = Tab::with_window(4000);
    tab.model()
        .replies
        .push_back(MockResponse::from_tool_call("lookup", json!({ "marker": 1, "words": 30_000 })));
    let result = tab.send("Look it up.");
    assert_truncated(&tab, &result, &result["reply"]["record"]["id"]);
    assert_eq!(tab.get_history()[1]["record"]["parts"][1]["output"], create_fact(1, 30_000));
}

#[test]
fn a_huge_pin_is_sent_truncated_and_does_not_make_compaction_loop() {
    let tab = Tab::with_window(4000);
    tab.append([create_fact(1, 30_000), "Noted.".into()]);
    let id = tab.get_history()[0]["record"]["id"].clone();
    tab.run("pin", json!({ "messageId": id, "pinned": true })).unwrap();
    assert_eq!(tab.send("Hello.")["clippedMessageIds"], json!([id]));
    assert!((1400..2000).contains(&get_last_request_tokens(&tab)), "a pin takes half the budget");
    tab.model().request_log.clear();
    for _ in 0..10 {
        tab.send("Go on.");
    }
    assert!(tab.model().get_requests("summary").len() <= 10);
    assert!(tab.model().last_reply_request().markers.contains(&1));
}

#[test]
fn an_oversized_system_prompt_is_rejected_with_token_counts_before_any_request() {
    let tab = Tab::with_window(2000);
    tab.append((0..20).map(|number| create_fact(number, 100)));
    tab.update_settings(json!({ "system": create_fact(99, 1900) }));
    let error = tab.run("send", json!({ "input": "Hello." })).unwrap_err();
    assert_eq!((&error["code"], &error["details"]["window"]), (&json!("context-too-small"), &json!(2000)));
    assert!(as_str(&error["message"]).contains(&error["details"]["system"].to_string()));
    assert!(tab.model().request_log.is_empty());
    tab.update_settings(json!({ "system": "Be brief." }));
    assert_eq!(tab.run("regenerate", json!({})).unwrap()["outcome"], "completed");
}

#[test]
fn without_a_threshold_only_max_messages_compacts_and_an_overflow_reaches_the_app() {
    let tab = Tab::with_window(2000);
    tab.update_settings(json!({ "compaction": { "autoCompactThreshold": null } }));
    let error = tab.run("send", json!({ "input": create_fact(0, 3000) })).unwrap_err();
    assert_eq!(error["code"], "context-overflow");
    assert!(matches!(&tab.model().request_log[..], [only] if only.text.contains(&create_fact(0, 3000))));
    tab.append(["Sorry.".into(), "Fine.".into()]);
    tab.update_settings(json!({ "compaction": { "maxMessages": 2 } }));
    tab.send("Hello.");
    assert_eq!(tab.get_compactions()[0]["trigger"], "maxMessages");
}
