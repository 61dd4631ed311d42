//! Messages that the summarizer rejects, and outages that resemble a rejection.

use serde_json::{Value, json};

use crate::harness::{
    Markers, MockModel, MockResponse, Tab, as_str, create_fact, find_markers, get_message_text,
};

/// Creates a chat of sixty messages, of which a compaction summarizes the first fifty.
fn create_backlog_chat(compactor: &str) -> Tab {
    let tab =
        Tab::start(MockModel::new(8000), json!({ "compactor": compactor }), json!({ "contextWindow": 8000 }));
    tab.append((0..60).map(|number| create_fact(number, 100)));
    tab
}

fn get_message_id(tab: &Tab, position: u32) -> String {
    as_str(&tab.get_history()[position as usize]["record"]["id"]).into()
}

fn create_filtered_response() -> MockResponse {
    MockResponse::from_chunks([json!({ "type": "finish", "reason": "contentFilter" })])
}

#[track_caller]
fn assert_summary_omits_only(tab: &Tab, compaction: &Value, rejected: &[u32]) {
    let summarized = find_markers(&get_message_text(&compaction["summary"]));
    assert_eq!(Vec::from_iter((0..50).filter(|number| !summarized.contains(number))), rejected);
    assert_eq!(
        tab.get_skipped_ids(),
        Vec::from_iter(rejected.iter().map(|position| get_message_id(tab, *position)))
    );
}

#[test]
fn a_rejected_message_is_found_reported_and_skipped() {
    let rejections = [
        MockResponse::from_error("403 Flagged."),
        MockResponse::from_error("No."),
        MockResponse::from_error("500 Oops"),
        MockResponse::from_text(""),
    ];
    for compactor in ["model", "custom"] {
        for rejection in
            rejections.iter().cloned().chain((compactor == "model").then(create_filtered_response))
        {
            for rejected in [&[0][..], &[23], &[49], &[0, 1], &[20, 21, 48]] {
                let tab = create_backlog_chat(compactor);
                let rejection = rejection.clone();
                let is_rejected = |markers: &Markers| rejected.iter().any(|number| markers.contains(number));
                tab.model().summarize_with(move |recorded| {
                    is_rejected(&recorded.markers).then(|| rejection.clone())
                });
                assert_summary_omits_only(&tab, &tab.compact(), rejected);
                assert!(tab.model().request_log.len() <= 2 + 20 * rejected.len());
                assert_eq!(tab.compact(), Value::Null);
            }
        }
    }
}

#[test]
fn a_rejected_turn_that_is_compacted_alone_is_skipped() {
    let tab = create_backlog_chat("model");
    tab.compact();
    tab.model().summarize_with(|recorded| {
        (recorded.markers.contains(&50) || recorded.markers.contains(&51)).then(create_filtered_response)
    });
    tab.append((60..62).map(|number| create_fact(number, 100)));
    assert_eq!(tab.compact()["error"], Value::Null);
    assert_eq!(tab.get_skipped_ids(), [get_message_id(&tab, 50), get_message_id(&tab, 51)]);
    tab.append((62..64).map(|number| create_fact(number, 100)));
    let summarized = find_markers(&get_message_text(&tab.compact()["summary"]));
    assert!(summarized.contains(&53) && !summarized.contains(&50));
}

#[test]
fn a_long_message_whose_every_chunk_is_rejected_needs_few_calls() {
    let tab = Tab::with_window(8000);
    tab.append(
        [create_fact(0, 50), create_fact(1, 50).repeat(400)]
            .into_iter()
            .chain((2..60).map(|number| create_fact(number, 5))),
    );
    tab.model().rejected_markers.insert(1);
    assert_summary_omits_only(&tab, &tab.compact(), &[1]);
    assert!(tab.model().request_log.len() <= 14, "{}", tab.model().request_log.len());
}

#[test]
fn a_summarizer_that_rejects_everything_skips_nothing_and_gets_few_calls() {
    for (failure, calls) in
        [("Failed to fetch", 1), ("401 Wrong key", 1), ("429 Later", 1), ("400 No such model", 3), ("No.", 3)]
    {
        let tab = create_backlog_chat("model");
        tab.model().summarize_with(move |_| Some(MockResponse::from_error(failure)));
        assert_eq!(tab.compact()["wasHardTrim"], true);
        // If the request may be the cause, the one with the chat's prefix precedes those with a transcript.
        assert_eq!(tab.model().request_log.len(), calls + usize::from(calls > 1), "{failure}");
        tab.model().summarizer = None;
        assert_summary_omits_only(&tab, &tab.compact(), &[]);
    }
}

#[test]
fn an_outage_skips_nothing_whenever_it_starts_and_however_long_it_lasts() {
    for (start, length) in (0..3).flat_map(|start| (1..12).map(move |length| (start, length))) {
        let tab = create_backlog_chat("model");
        let mut calls = 0..;
        let outage = start..start + length;
        tab.model().summarize_with(move |_| {
            outage.contains(&calls.next()?).then(|| MockResponse::from_error("No."))
        });
        let mut compactions = std::iter::repeat_with(|| tab.compact());
        assert_summary_omits_only(
            &tab,
            &compactions.find(|compaction| compaction["error"].is_null()).unwrap(),
            &[],
        );
    }
}

#[test]
fn a_summarizer_that_fails_every_other_call_skips_nothing() {
    let tab = create_backlog_chat("model");
    let mut calls = 0..;
    tab.model()
        .summarize_with(move |_| (calls.next()? % 2 == 0).then(|| MockResponse::from_error("400 Try again")));
    assert_summary_omits_only(&tab, &tab.compact(), &[]);
}

#[test]
fn a_rejected_previous_summary_skips_no_message() {
    let tab = create_backlog_chat("model");
    tab.compact();
    tab.append((60..70).map(|number| create_fact(number, 100)));
    tab.model().rejected_markers.insert(7);
    assert_eq!(tab.compact()["wasHardTrim"], true);
    assert!(tab.get_skipped_ids().is_empty());
}

#[test]
fn the_summary_is_extractive_if_a_content_filter_blocks_everything() {
    let tab = Tab::with_window(4000);
    tab.append(
        ["My booking code is QX-4471.".into()]
            .into_iter()
            .chain((0..15).map(|number| create_fact(number, 15))),
    );
    tab.disable_prompt_cache();
    tab.model().summarize_with(|_| Some(create_filtered_response()));
    assert!(get_message_text(&tab.compact()["summary"]).contains("QX-4471"));
    assert_eq!(tab.model().request_log.len(), 3);
}

#[test]
fn a_proxy_that_times_out_on_large_chunks_gets_smaller_ones() {
    let tab = create_backlog_chat("model");
    tab.model().summarize_with(|recorded| {
        (recorded.tokens > 2000).then(|| MockResponse::from_error("504 Gateway Timeout"))
    });
    assert_summary_omits_only(&tab, &tab.compact(), &[]);
}

#[test]
fn a_server_that_fails_only_summaries_is_not_retried_on_every_turn() {
    let tab = create_backlog_chat("model");
    tab.model().summarize_with(|_| Some(MockResponse::from_error("500 Oops")));
    for _ in 0..30 {
        tab.send("Go on.");
    }
    assert!(tab.model().get_requests("summary").len() <= 21);
}
