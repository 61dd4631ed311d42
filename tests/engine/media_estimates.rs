//! The estimate for a media file informs the meter, and never withholds a new file or compacts by itself.

use serde_json::{Value, json};

use crate::harness::{MockResponse, Tab, create_fact, create_image};

/// A PDF whose page tree has 48 pages, which is 76,800 estimated tokens.
fn create_long_pdf() -> Value {
    let url = format!(
        "data:application/pdf;base64,JVBERi0xLjQgMSAwIG9iaiA8PC9UeXBlL1BhZ2VzL0tpZHNbXS9Db3VudCA0OD4+IGVuZG9iaiAg{}",
        "ICAg".repeat(1000)
    );
    json!({ "type": "file", "mediaType": "application/pdf", "url": url })
}

fn create_chat(message_count: u32) -> Tab {
    let tab = Tab::with_window(8000);
    tab.append((0..message_count).map(|number| create_fact(number, 100)));
    tab
}

fn send_file(tab: &Tab, file: Value) -> Value {
    tab.run("send", json!({ "id": "upload", "input": [file] })).unwrap()
}

#[test]
fn a_preview_estimates_a_stored_file_by_its_header() {
    let mut tab = create_chat(0);
    tab.run("append", json!({ "messages": [{ "role": "user", "content": [create_long_pdf()] }] })).unwrap();
    tab.reload();
    let preview = tab.run("preview", json!({ "draft": [create_image(1, 900_000)] })).unwrap();
    assert_eq!(preview["tokens"]["messages"], 48 * 1600 + 4);
    assert_eq!(preview["tokens"]["draft"], 800 + 4);
    assert_eq!(preview["willCompact"], false);
}

#[test]
fn an_estimate_above_the_window_neither_withholds_nor_compacts() {
    for omits_usage in [false, true] {
        let tab = create_chat(20);
        tab.model().omits_usage = omits_usage;
        tab.update_settings(json!({ "maxOutputTokens": 500 }));
        assert_eq!(send_file(&tab, create_long_pdf())["clippedMessageIds"], json!([]));
        assert_eq!(tab.send("And page two?")["clippedMessageIds"], json!([]));
        assert!(tab.get_compactions().is_empty());
        assert!(tab.model().request_log.iter().all(|recorded| recorded.count_images() == 1
            && recorded.request["maxOutputTokens"].as_u64() >= Some(499)));
    }
}

#[test]
fn a_rejected_new_file_is_sent_after_a_compaction_if_the_reported_counts_allow_it() {
    let tab = create_chat(30);
    tab.model().tokenizer.per_image = 5500;
    assert_eq!(send_file(&tab, create_long_pdf())["clippedMessageIds"], json!([]));
    assert_eq!(tab.get_compactions()[0]["trigger"], "overflow");
    assert_eq!(tab.model().last_reply_request().count_images(), 1);
}

#[test]
fn a_new_file_that_cannot_fit_is_omitted_and_compacts_nothing() {
    let tab = create_chat(20);
    tab.model().tokenizer.per_image = 50_000;
    assert_eq!(send_file(&tab, create_long_pdf())["clippedMessageIds"], json!(["upload"]));
    assert_eq!(tab.send("Never mind.")["clippedMessageIds"], json!(["upload"]));
    assert!(tab.get_compactions().is_empty());
    assert_eq!(tab.model().count_rejections(), 1);
}

#[test]
fn a_file_that_the_client_omits_is_listed_as_clipped_and_not_metered() {
    let tab = create_chat(0);
    tab.model().omits_usage = true;
    tab.model().replies.push_back(MockResponse::from_chunks([
        json!({ "type": "omittedFile", "index": 0 }),
        json!("No file."),
    ]));
    assert_eq!(send_file(&tab, create_long_pdf())["clippedMessageIds"], json!(["upload"]));
    assert!(tab.get_status()["context"]["currentTokens"].as_u64().unwrap() < 400);
}
