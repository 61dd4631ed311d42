//! Summaries that fail, are backfilled, or need several chunks.

use serde_json::{Value, json};

use crate::harness::{
    Markers, MockModel, MockResponse, RecordedRequest, Tab, as_array, create_fact, find_markers,
    get_message_text, parse_word_limit,
};

const GAP_NOTICE: &str = "not summarized yet";

fn create_backlog_chat(options: Value, messages: u32) -> Tab {
    let tab = Tab::start(MockModel::new(4000), options, json!({ "contextWindow": 4000 }));
    tab.append((0..messages).map(|number| create_fact(number, 100)));
    tab
}

fn list_summarizer_options() -> [Value; 2] {
    [json!({}), json!({ "compactor": "custom" })]
}

fn get_summary(tab: &Tab) -> String {
    tab.get_status()["header"]["summary"].as_str().unwrap_or_default().into()
}

fn summary_covers(tab: &Tab, facts: std::ops::Range<u32>) -> bool {
    Markers::from_iter(facts).is_subset(&find_markers(&get_summary(tab)))
}

fn count_compacted(tab: &Tab) -> usize {
    tab.get_history().iter().filter(|view| view["compacted"] == true).count()
}

fn respond_always(answer: MockResponse) -> impl FnMut(&RecordedRequest) -> Option<MockResponse> {
    move |_| Some(answer.clone())
}

fn create_hard_trimmed_chat() -> Tab {
    let tab = create_backlog_chat(json!({}), 16);
    tab.model().summarize_with(respond_always(MockResponse::from_error("The server is down.")));
    assert_eq!(tab.compact()["wasHardTrim"], true);
    tab
}

#[test]
fn a_summarizer_that_throws_stalls_or_returns_blank_text_causes_a_hard_trim() {
    for options in list_summarizer_options() {
        for answer in [
            MockResponse::from_error("The server is down."),
            MockResponse::stalled(),
            MockResponse::from_text(" \n"),
        ] {
            let tab = create_backlog_chat(options.clone(), 14);
            tab.compact();
            let before = get_summary(&tab);
            tab.append((14..20).map(|number| create_fact(number, 100)));
            tab.model().summarize_with(respond_always(answer));
            let compaction = tab.compact();
            assert_eq!((&compaction["wasHardTrim"], &compaction["summary"]), (&json!(true), &Value::Null));
            assert!(compaction["error"]["message"].is_string());
            assert_eq!(compaction["compactedCount"], 6);
            assert_eq!(get_summary(&tab), before);
            let unsummarized = &tab.get_history()[4..10];
            assert!(
                unsummarized.iter().all(|view| view["compacted"] == true && view["compactedInto"].is_null())
            );
        }
    }
}

#[test]
fn a_stopped_compaction_changes_nothing_whenever_it_is_stopped() {
    for stop_at_ms in 0.. {
        let tab = create_backlog_chat(json!({}), 80);
        let before = tab.get_history();
        let compaction = tab.spawn_command("compact", json!({}));
        tab.browser.executor.advance(stop_at_ms);
        tab.spawn_command("stop", json!({}));
        let Err(error) = tab.wait_for(&compaction) else {
            return assert!(tab.model().request_log.len() > 2 && stop_at_ms > 30);
        };
        assert_eq!(error["code"], "aborted");
        assert_eq!(tab.get_history(), before);
        assert!(tab.get_compactions().is_empty() && get_summary(&tab).is_empty());
        assert_eq!(tab.get_status()["state"], "idle");
    }
}

#[test]
fn the_prompt_has_a_gap_notice_until_the_next_turn_backfills_the_summary() {
    let mut tab = create_hard_trimmed_chat();
    tab.reload();
    assert!(tab.run("preview", json!({})).unwrap().to_string().contains(GAP_NOTICE));
    tab.model().summarizer = None;
    tab.send("Hello again.");
    assert!(summary_covers(&tab, 0..6));
    assert!(!tab.model().last_reply_request().text.contains(GAP_NOTICE));
    assert_eq!(tab.get_compactions()[0]["trigger"], "repair");
    assert!(tab.get_history()[..6].iter().all(|view| view["compactedInto"].is_string()));
}

#[test]
fn a_compaction_backfills_even_if_there_is_nothing_to_compact() {
    let tab = create_hard_trimmed_chat();
    tab.model().summarizer = None;
    assert_eq!(tab.compact()["compactedCount"], 0);
    assert!(summary_covers(&tab, 0..6));
    assert_eq!(tab.compact(), Value::Null);
}

#[test]
fn a_failing_backfill_trims_nothing_and_backs_off_to_every_eighth_turn() {
    let tab = create_hard_trimmed_chat();
    let mut attempt_turns = Vec::new();
    for turn in 0..40 {
        tab.model().request_log.clear();
        tab.send("Go on.");
        attempt_turns.extend(tab.model().get_requests("summary").first().map(|_| turn));
    }
    let delays: Vec<u32> = attempt_turns.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(
        attempt_turns[0] == 0 && delays.is_sorted() && delays[0] < 8 && delays.last() == Some(&8),
        "{attempt_turns:?}"
    );
    assert!(attempt_turns.last() >= Some(&32));
    assert_eq!((count_compacted(&tab), tab.get_compactions().len()), (6, 1));
}

#[test]
fn summary_failures_during_an_outage_do_not_postpone_the_backfill() {
    for failure in [MockResponse::from_error("The server is down."), MockResponse::stalled()] {
        let tab = create_hard_trimmed_chat();
        tab.model().summarize_with(respond_always(failure.clone()));
        for _ in 0..4 {
            tab.compact();
            tab.model().replies.push_back(failure.clone());
            tab.run("send", json!({ "input": "Hello?" })).unwrap_err();
        }
        tab.model().summarizer = None;
        tab.send("And now?");
        assert!(tab.model().last_reply_request().markers.is_superset(&(0..16).collect()));
    }
}

#[test]
fn a_backlog_is_compacted_in_chunks_with_progress() {
    for options in list_summarizer_options() {
        let tab = create_backlog_chat(options, 110);
        assert_eq!(tab.compact()["compactedCount"], 100);
        assert!(summary_covers(&tab, 0..100));
        assert_eq!(tab.model().count_rejections(), 0);
        let chunk_count = tab.model().request_log.len();
        let progress = tab.get_events("compactionProgress");
        assert!(chunk_count >= 4 && progress.iter().map(|event| &event["done"]).eq(0..=chunk_count));
        assert!(progress.iter().all(|event| event["done"].as_u64() <= event["total"].as_u64()));
        assert_eq!(progress[chunk_count]["total"], chunk_count);
    }
}

#[test]
fn one_message_larger_than_the_window_is_compacted_in_chunks() {
    for options in list_summarizer_options() {
        let tab = create_backlog_chat(options, 0);
        tab.append([(0..100).map(|number| create_fact(number, 150)).collect()]);
        tab.append((100..110).map(|number| create_fact(number, 5)));
        assert_eq!(tab.compact()["compactedCount"], 1);
        assert!(summary_covers(&tab, 0..100));
        assert_eq!(tab.model().count_rejections(), 0);
    }
}

#[test]
fn a_summary_that_grows_does_not_double_the_chunks_of_a_long_message() {
    let tab = Tab::with_window(8000);
    tab.model().summary_padding = Some(250);
    tab.append([create_fact(0, 80_000)].into_iter().chain((1..11).map(|number| create_fact(number, 5))));
    tab.compact();
    assert!(tab.model().get_requests("summary").iter().rev().skip(1).all(|recorded| recorded.tokens > 3000));
}

#[test]
fn a_chunk_that_overflows_or_times_out_is_halved() {
    for options in list_summarizer_options() {
        for failure in [MockResponse::from_error("The prompt is too long."), MockResponse::stalled()] {
            let tab = create_backlog_chat(options.clone(), 70);
            tab.model().summarize_with(move |recorded| (recorded.tokens > 1500).then(|| failure.clone()));
            assert_eq!(tab.compact()["wasHardTrim"], false);
            assert!(summary_covers(&tab, 0..60));
            assert!(tab.model().request_log.iter().filter(|recorded| recorded.tokens > 1500).count() <= 3);
        }
    }
}

#[test]
fn halving_a_chunk_splits_between_short_messages() {
    let tab = create_backlog_chat(json!({}), 0);
    tab.append(
        ["Hi.".into(), create_fact(0, 3)].into_iter().chain((1..11).map(|number| create_fact(number, 3))),
    );
    let mut first = Some(MockResponse::stalled());
    tab.model().summarize_with(move |_| first.take());
    tab.compact();
    assert_eq!(tab.model().request_log.len(), 3);
    assert!(tab.model().request_log[2].text.contains(&create_fact(0, 3)));
}

#[test]
fn finished_chunks_are_kept_when_a_later_one_fails() {
    let tab = create_backlog_chat(json!({}), 110);
    tab.model().summarize_with(|recorded| {
        recorded.markers.contains(&70).then(|| MockResponse::from_error("503 The server is down."))
    });
    assert_eq!(tab.compact()["wasHardTrim"], true);
    let kept = tab.get_history().iter().filter(|view| view["compactedInto"].is_string()).count() as u32;
    assert!((40..=70).contains(&kept) && summary_covers(&tab, 0..kept));
    tab.model().summarizer = None;
    tab.model().request_log.clear();
    tab.compact();
    assert!(summary_covers(&tab, 0..100));
    assert!(tab.model().request_log.iter().all(|recorded| !recorded.text.contains(&create_fact(0, 100))));
}

#[test]
fn the_summarizer_sees_tool_calls_and_the_start_of_long_results() {
    let tab = create_backlog_chat(json!({}), 0);
    tab.update_settings(json!({ "compaction": { "keepRecentMessages": 0 } }));
    tab.model().replies.push_back(MockResponse::from_tool_call(
        "lookup",
        json!({ "marker": 7, "words": 2000, "city": "Oslo" }),
    ));
    tab.send("Look it up.");
    tab.disable_prompt_cache();
    tab.compact();
    let model = tab.model();
    let [recorded] = model.get_requests("summary")[..] else { panic!("expected one summary request") };
    assert!(
        recorded.text.contains("lookup") && recorded.text.contains("Oslo") && recorded.markers.contains(&7)
    );
    assert!(recorded.tokens < 1000);
}

#[test]
fn the_summary_is_requested_in_the_chats_language_and_shorter_for_a_small_window() {
    let budget = |window| {
        let tab = Tab::with_window(window);
        tab.append((0..12).map(|number| create_fact(number, 5)));
        tab.compact();
        assert!(tab.model().request_log[0].text.contains("language"));
        parse_word_limit(&tab.model().request_log[0].request)
    };
    assert_eq!(budget(32_000), 300);
    assert!((30..=110).contains(&budget(1024)));
}

#[test]
fn a_custom_compactors_text_is_stored_verbatim() {
    let tab = create_backlog_chat(json!({ "compactor": "custom" }), 16);
    let written = format!("  <think>Hm.</think>\r\n{}\n", create_fact(99, 900));
    tab.model().summarize_with(respond_always(MockResponse::from_text(&written)));
    assert_eq!(get_message_text(&tab.compact()["summary"]), written);
    assert_eq!(get_summary(&tab), written);
}

#[test]
fn between_compactions_each_request_starts_with_the_one_before_it() {
    let mut tab = Tab::with_window(4000);
    let mut before = Value::Null;
    let mut compactions = 0;
    for number in 0..60 {
        tab.browser.executor.advance(7_200_000);
        if number % 7 == 0 {
            tab.reload();
        }
        tab.send(&create_fact(number, 150));
        let model = tab.model();
        let request = &model.last_reply_request().request;
        let is_first = before.is_null();
        let requests = model.request_log.iter().rev().skip_while(|recorded| recorded.purpose != "reply");
        if requests.skip(1).take(1).any(|recorded| recorded.purpose == "summary") {
            compactions += 1;
        } else if !is_first {
            assert!(
                as_array(&request["messages"]).starts_with(as_array(&before["messages"])),
                "turn {number}"
            );
            assert_eq!((&request["system"], &request["tools"]), (&before["system"], &before["tools"]));
        }
        before = request.clone();
    }
    assert!((2..10).contains(&compactions));
}

#[test]
fn recalled_excerpts_are_added_to_the_newest_message_and_do_not_change_the_prefix() {
    let tab = create_backlog_chat(json!({ "recall": { "auto": true } }), 0);
    tab.append(["The locker code is 4471.".into(), "The dog is called Biscuit.".into()]);
    tab.append((0..10).map(|number| create_fact(number, 5)));
    tab.model().summarize_with(respond_always(MockResponse::from_text("They talked.")));
    tab.compact();
    let ask = |question| {
        tab.send(question);
        as_array(&tab.model().last_reply_request().request["messages"]).to_vec()
    };
    let first = ask("What is the locker code?");
    let second = ask("What is the dog called?");
    let (newest, prefix) = first.split_last().unwrap();
    assert!(newest.to_string().contains("4471") && second.last().unwrap().to_string().contains("Biscuit"));
    assert!(second.starts_with(prefix));
}
