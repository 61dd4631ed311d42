//! Which files a request contains, and the handling of files that a provider rejects.

use std::ops::Range;

use serde_json::{Value, json};

use crate::harness::{
    CommandResult, MockResponse, RecordedRequest, Tab, as_array, as_str, create_image, find_markers,
    format_marker,
};

fn send_image(tab: &Tab, number: u32) -> CommandResult {
    tab.run("send", json!({ "id": format_marker(number), "input": [create_image(number, 4000)] }))
}

fn create_chat_with_images(numbers: Range<u32>, bytes: usize) -> Tab {
    let tab = Tab::with_window(200_000);
    let turn = |number| {
        let question =
            json!({ "id": format_marker(number), "role": "user", "content": [create_image(number, bytes)] });
        [question, json!({ "role": "assistant", "content": "Seen." })]
    };
    tab.run("append", json!({ "messages": numbers.flat_map(turn).collect::<Value>() })).unwrap();
    tab
}

fn get_image_markers(recorded: &RecordedRequest) -> Vec<u32> {
    let parts =
        as_array(&recorded.request["messages"]).iter().flat_map(|message| as_array(&message["parts"]));
    parts.filter(|part| part["type"] == "file").flat_map(|part| find_markers(as_str(&part["name"]))).collect()
}

/// Drains the request log, and returns the image markers of each reply request.
fn take_sent_images(tab: &Tab) -> Vec<Vec<u32>> {
    let recorded = std::mem::take(&mut tab.model().request_log);
    recorded.iter().filter(|recorded| recorded.purpose == "reply").map(get_image_markers).collect()
}

fn enqueue_rejections(tab: &Tab, message: &str, times: usize) {
    tab.model().replies.extend(vec![MockResponse::from_error(message); times]);
}

#[test]
fn a_request_contains_the_newest_twenty_earlier_files_and_every_pin() {
    let tab = create_chat_with_images(0..30, 10);
    tab.run("pin", json!({ "messageId": format_marker(2), "pinned": true })).unwrap();
    let clipped = Vec::from_iter((0..10).filter(|number| *number != 2).map(format_marker));
    assert_eq!(send_image(&tab, 30).unwrap()["clippedMessageIds"], json!(clipped));
    assert_eq!(take_sent_images(&tab), [Vec::from_iter([2].into_iter().chain(10..31))]);
}

#[test]
fn a_request_contains_twenty_megabytes_of_earlier_files() {
    let tab = create_chat_with_images(0..5, 6_000_000);
    tab.send("Which is best?");
    assert_eq!(take_sent_images(&tab), [[2, 3, 4]]);
}

#[test]
fn a_rejected_request_is_retried_without_its_oldest_files_and_keeps_the_window() {
    for rejection in
        ["400 No", "HTTP 413", "415 Bad type", "422 No", "Tokens per min: Limit 3000, Requested 3300"]
    {
        let mut tab = create_chat_with_images(0..4, 4000);
        enqueue_rejections(&tab, rejection, 2);
        assert_eq!(
            tab.send("Which?")["clippedMessageIds"],
            json!([format_marker(0), format_marker(1), format_marker(2)])
        );
        assert_eq!(take_sent_images(&tab), [&[0, 1, 2, 3][..], &[1, 2, 3], &[3]], "{rejection}");
        assert!(tab.get_window() == Some(200_000) && tab.get_compactions().is_empty());

        // One rejected file does not cause later files to be omitted.
        tab.reload();
        for number in 4..7 {
            send_image(&tab, number).unwrap();
        }
        assert_eq!(take_sent_images(&tab), [&[3, 4][..], &[3, 4, 5], &[3, 4, 5, 6]]);
    }
}

#[test]
fn a_learned_file_count_limit_lasts_for_a_day_and_for_one_model() {
    let invalidate: [fn(&Tab); 3] = [
        |tab| tab.browser.executor.advance(25 * 3_600_000),
        |tab| tab.update_settings(json!({ "model": "other" })),
        |tab| tab.update_settings(json!({ "contextWindow": 100_000 })),
    ];
    for invalidate in invalidate {
        let tab = Tab::with_window(200_000);
        tab.model().max_images = Some(3);
        for number in 0..9 {
            send_image(&tab, number).unwrap();
        }
        let requests = take_sent_images(&tab);
        assert_eq!((requests.len(), &requests[10][..]), (11, &[6, 7, 8][..]));
        tab.model().max_images = None;
        invalidate(&tab);
        tab.send("And now?");
        assert_eq!(take_sent_images(&tab), [Vec::from_iter(0..9)]);
    }
}

#[test]
fn a_rejected_file_of_the_new_message_fails_its_turn_and_no_later_one() {
    for rejection in ["400 The image is damaged.", "413 The image is damaged."] {
        let tab = create_chat_with_images(0..1, 10);
        enqueue_rejections(&tab, rejection, 2);
        let error = send_image(&tab, 1).unwrap_err();
        assert!(error["code"] == "client-failed" && as_str(&error["message"]).contains("damaged"));
        enqueue_rejections(&tab, rejection, 2);
        tab.run("regenerate", json!({})).unwrap_err();
        assert_eq!(take_sent_images(&tab), [&[0, 1][..], &[1], &[0, 1], &[1]]);

        enqueue_rejections(&tab, rejection, 1);
        assert_eq!(tab.send("Never mind.")["clippedMessageIds"], json!([format_marker(1)]));
        tab.send("Go on.");
        assert_eq!(take_sent_images(&tab), [&[0, 1][..], &[0], &[0]]);
        assert_eq!(tab.get_window(), Some(200_000));
    }
}

#[test]
fn an_unrelated_rejection_causes_few_retries_and_omits_no_file_later() {
    let tab = create_chat_with_images(0..19, 10);
    enqueue_rejections(&tab, "400 Unknown parameter", 6);
    send_image(&tab, 19).unwrap_err();
    assert_eq!(take_sent_images(&tab).len(), 6);
    enqueue_rejections(&tab, "503 Later", 1);
    tab.run("regenerate", json!({})).unwrap_err();
    tab.send("Try again.");
    assert_eq!(take_sent_images(&tab), vec![Vec::from_iter(0..20); 2]);
}

#[test]
fn a_pinned_file_is_omitted_last() {
    let tab = create_chat_with_images(0..2, 10);
    tab.run("pin", json!({ "messageId": format_marker(0), "pinned": true })).unwrap();
    tab.model().max_images = Some(0);
    tab.send("Hello.");
    tab.send("Hello again.");
    assert_eq!(take_sent_images(&tab), [&[0, 1][..], &[0], &[], &[]]);
}

#[test]
fn a_file_is_kept_if_the_text_causes_the_overflow() {
    let tab = Tab::with_window(200_000);
    tab.update_settings(json!({ "compaction": { "quoteTokens": 0 } }));
    tab.append((0..60).map(|number| crate::harness::create_fact(number, 100)));
    send_image(&tab, 99).unwrap();
    tab.model().window = 4000;
    take_sent_images(&tab);
    tab.send("And this?");
    assert_eq!((take_sent_images(&tab), tab.get_window()), (vec![vec![99]; 2], Some(4000)));
}

#[test]
fn an_oversized_new_file_does_not_lower_the_window() {
    let tab = Tab::with_window(200_000);
    tab.append((0..40).map(|number| crate::harness::create_fact(number, 200)));
    enqueue_rejections(&tab, "400 The payload size exceeds the limit: 20971520 bytes.", 1);
    tab.run("send", json!({ "input": [create_image(98, 900_000)] })).unwrap_err();
    assert!(tab.get_compactions().is_empty());

    let tab = Tab::with_window(200_000);
    tab.append((0..40).map(|number| crate::harness::create_fact(number, 200)));
    enqueue_rejections(&tab, "context_length_exceeded", 2);
    assert_eq!(send_image(&tab, 99).unwrap()["clippedMessageIds"], json!([format_marker(99)]));
    assert_eq!((take_sent_images(&tab), tab.get_window()), (vec![vec![99], vec![99], vec![]], Some(200_000)));
}

#[test]
fn a_request_body_limit_is_learned_in_bytes() {
    let tab = create_chat_with_images(0..1, 900_000);
    let send =
        |number, bytes| drop(tab.run("send", json!({ "input": [create_image(number, bytes)] })).unwrap());
    for number in 1..3 {
        enqueue_rejections(&tab, "413", 1);
        send(number, 900_000);
    }
    take_sent_images(&tab);
    send(3, 900_000);
    send(4, 3000);
    send(5, 3000);
    assert_eq!(take_sent_images(&tab), [&[3][..], &[4], &[4, 5]]);
}
