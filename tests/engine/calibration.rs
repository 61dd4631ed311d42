//! Calibration from the usage that a provider reports.

use serde_json::json;

use crate::harness::{MockModel, MockResponse, Tab, Tokenizer, create_fact, create_image};

/// Creates a tab whose model counts about twice as many tokens as the estimate.
fn create_dense_model_tab() -> Tab {
    let tab = Tab::with_window(100_000);
    tab.model().tokenizer = Tokenizer { letters_per_token: 2, ..Tokenizer::default() };
    tab
}

fn run_turns(tab: &Tab, turns: u32) {
    for number in 0..turns {
        tab.send(&create_fact(number, 200));
    }
}

fn send_with_reported_usage(tab: &Tab, input_tokens: u32) {
    let usage = json!({ "type": "usage", "inputTokens": input_tokens, "outputTokens": 2 });
    tab.model().replies.push_back(MockResponse::from_chunks([json!("Noted."), usage]));
    run_turns(tab, 1);
}

/// Returns a draft's estimated token count divided by the model's count.
fn get_estimate_ratio(tab: &Tab) -> f64 {
    let draft = create_fact(0, 1000);
    let preview = tab.run("preview", json!({ "draft": draft })).unwrap();
    preview["tokens"]["draft"].as_f64().unwrap() / f64::from(tab.model().tokenizer.count(&draft))
}

#[track_caller]
fn assert_calibrated(tab: &Tab) {
    let ratio = get_estimate_ratio(tab);
    assert!((0.9..1.1).contains(&ratio), "the estimate is {ratio} of the count");
}

#[test]
fn usage_reports_calibrate_the_estimate_and_the_calibration_survives_a_reload() {
    let mut tab = create_dense_model_tab();
    assert!(get_estimate_ratio(&tab) < 0.6);
    run_turns(&tab, 3);
    assert_calibrated(&tab);
    tab.reload();
    assert_calibrated(&tab);
}

#[test]
fn another_model_or_session_starts_uncalibrated() {
    let tab = create_dense_model_tab();
    let uncalibrated = get_estimate_ratio(&tab);
    let preview = |id| {
        tab.wait_for(&tab.spawn_command_in(Some(id), "preview", json!({ "draft": create_fact(0, 99) })))
            .unwrap()
    };
    tab.run_global("start", json!({ "id": "other" })).unwrap();
    let before = preview("other");
    run_turns(&tab, 3);
    assert_eq!(preview("other"), before);
    tab.update_settings(json!({ "model": "another" }));
    assert_eq!(get_estimate_ratio(&tab), uncalibrated);
}

#[test]
fn implausible_reports_move_the_estimate_only_within_bounds() {
    for step in [1, 20_000] {
        let tab = Tab::with_window(100_000);
        for turn in 1..=3 {
            send_with_reported_usage(&tab, turn * step);
        }
        assert!((0.3..7.0).contains(&get_estimate_ratio(&tab)), "{step}: {}", get_estimate_ratio(&tab));
    }
}

#[test]
fn one_outlier_report_changes_nothing() {
    for outlier in [3, 700, 1500, 30_000] {
        let tab = create_dense_model_tab();
        run_turns(&tab, 4);
        send_with_reported_usage(&tab, outlier);
        for _ in 0..5 {
            assert_calibrated(&tab);
            assert_eq!(tab.get_window(), Some(100_000), "{outlier}");
            run_turns(&tab, 1);
        }
        assert!(tab.get_events("error").is_empty() && tab.get_compactions().is_empty(), "{outlier}");
    }
}

fn create_truncating_server_tab() -> Tab {
    let tab = Tab::start(MockModel::new(2048), json!({}), json!({ "contextWindow": 32_000 }));
    tab.model().truncates = true;
    run_turns(&tab, 12);
    tab
}

#[test]
fn a_server_that_truncates_silently_is_reported_and_its_limit_learned() {
    let tab = create_truncating_server_tab();
    let errors = tab.get_events("error");
    assert_eq!(errors.len(), 1);
    assert!(errors[0]["error"]["message"].to_string().contains("truncates"));
    assert_eq!(tab.get_window(), Some(2048));
    assert_calibrated(&tab);
    run_turns(&tab, 20);
    assert!(tab.model().get_requests("reply")[12..].iter().all(|recorded| recorded.tokens < 2048));
}

#[test]
fn a_larger_report_removes_a_learned_limit() {
    let tab = create_truncating_server_tab();
    send_with_reported_usage(&tab, 2300);
    assert_eq!(tab.get_window(), Some(32_000));
}

#[test]
fn reports_of_only_uncached_tokens_do_not_lower_the_window() {
    let tab = Tab::with_window(32_000);
    run_turns(&tab, 4);
    for _ in 0..8 {
        send_with_reported_usage(&tab, 260);
    }
    assert_eq!(tab.get_window(), Some(32_000));
    assert!(tab.get_events("error").is_empty());
    assert_calibrated(&tab);
}

#[track_caller]
fn assert_no_window_change_error_or_compaction(tab: &Tab, window: u64) {
    assert_eq!(tab.get_window(), Some(window));
    assert!(tab.get_events("error").is_empty() && tab.get_compactions().is_empty());
}

#[test]
fn gateway_overhead_is_learned_separately_from_the_scale() {
    for (overhead, letters_per_token) in [(300, 6), (2500, 6), (30_000, 6), (2500, 2)] {
        let mut tab = Tab::with_window(100_000);
        tab.model().tokenizer.letters_per_token = letters_per_token;
        tab.model().overhead = overhead;
        tab.send("Hi.");
        assert_eq!(tab.send(&create_fact(0, 20_000))["clippedMessageIds"], json!([]));
        run_turns(&tab, 30);
        assert_calibrated(&tab);
        assert_no_window_change_error_or_compaction(&tab, 100_000);
        tab.reload();
        let after = tab.compact()["tokensAfter"].as_f64().unwrap();
        tab.send("Hi.");
        let ratio = after / f64::from(tab.model().last_reply_request().tokens);
        assert!((0.9..1.1).contains(&ratio), "{overhead}: the meter is {ratio} of the count");
    }
}

#[test]
fn requests_and_summaries_reserve_tokens_for_the_overhead() {
    let tab = Tab::with_window(8000);
    tab.model().overhead = 4000;
    run_turns(&tab, 60);
    assert_eq!((tab.model().count_rejections(), tab.get_window()), (0, Some(8000)));
    assert!((4..=15).contains(&tab.get_compactions().len()), "{}", tab.get_compactions().len());
}

#[test]
fn misestimated_files_do_not_change_the_calibration() {
    for (per_image, first) in [(5, 0), (5, 4), (6000, 0), (6000, 4)] {
        let tab = Tab::with_window(200_000);
        tab.model().tokenizer.per_image = per_image;
        run_turns(&tab, first);
        for number in 0..8 {
            tab.run("send", json!({ "input": [create_image(number, 10)] })).unwrap();
        }
        run_turns(&tab, 8);
        assert_calibrated(&tab);
        assert_no_window_change_error_or_compaction(&tab, 200_000);
    }
}

#[test]
fn reports_that_only_resemble_truncation_do_not_lower_the_window() {
    type Report = fn(u32, u32) -> u32;
    let reports: [(&str, Report); 9] = [
        ("a placeholder", |_, _| 1500),
        ("spikes of a search", |turn, size| size + [9000, 0, 7000, 6500, 0, 0, 8000][turn as usize % 7]),
        ("spikes that fade", |turn, size| size + 4000_u32.saturating_sub(turn * 1000)),
        ("two short reports", |turn, size| if turn == 20 || turn == 21 { size / 3 * 2 } else { size }),
        ("a template that strips old reasoning", |_, size| 900 + size / 8),
        ("a gateway that adds what it retrieved", |turn, size| size + 2000 + turn * 7919 % 600),
        ("only what is new, behind a gateway", |_, _| 1000 + 225),
        ("only what is new", |_, _| 1100),
        ("a cache that is half counted", |turn, size| if turn % 2 == 0 { size } else { size / 5 * 3 }),
    ];
    for (name, report) in reports {
        let tab = Tab::with_window(128_000);
        let words = if name == "only what is new" { 1000 } else { 200 };
        for turn in 0..40 {
            let input = report(turn, (turn + 1) * words * 9 / 8);
            let usage = json!({ "type": "usage", "inputTokens": input, "outputTokens": 2 });
            tab.model().replies.push_back(MockResponse::from_chunks([json!("Noted."), usage]));
            tab.send(&create_fact(turn, words));
        }
        assert_eq!((tab.get_window(), tab.get_compactions().len()), (Some(128_000), 0), "{name}");
    }
}

#[test]
fn truncation_is_detected_behind_a_gateway_with_a_dense_tokenizer_and_in_a_chat_that_starts_too_long() {
    for (overhead, letters_per_token, backlog) in [(1500, 6, 0), (0, 2, 0), (0, 6, 40), (0, 6, 20)] {
        let tab = Tab::start(MockModel::new(4096), json!({}), json!({ "contextWindow": 32_000 }));
        tab.model().truncates = true;
        tab.model().overhead = overhead;
        tab.model().tokenizer.letters_per_token = letters_per_token;
        tab.append((0..backlog).map(|number| create_fact(number, 200)));
        run_turns(&tab, 26);
        assert_eq!(tab.get_window(), Some(4096), "{overhead} {letters_per_token} {backlog}");
        tab.model().request_log.clear();
        run_turns(&tab, 20);
        assert!(tab.model().get_requests("reply").iter().all(|recorded| recorded.tokens < 4096));
    }
}

#[test]
fn a_server_that_drops_whole_messages_is_detected() {
    let tab = Tab::with_window(32_000);
    let mut sizes = Vec::new();
    while tab.get_window() == Some(32_000) {
        assert!(sizes.len() < 36);
        let words = [60, 500, 150, 320, 40][sizes.len() % 5];
        sizes.push(words * 9 / 8 + 12);
        let newest = sizes.iter().rev().scan(0, |sum, size| {
            *sum += size;
            Some(*sum)
        });
        let kept = newest.take_while(|sum| *sum <= 4096).last();
        let usage = json!({ "type": "usage", "inputTokens": kept, "outputTokens": 2 });
        tab.model().replies.push_back(MockResponse::from_chunks([json!("Noted."), usage]));
        tab.send(&create_fact(0, words));
    }
    assert!((3700..=4096).contains(&tab.get_window().unwrap()));
}

#[test]
fn truncation_is_detected_with_images_and_with_messages_that_fill_the_window() {
    for (words, image_period) in [(200, 2), (200, 1), (3500, 99), (9000, 99)] {
        let tab = Tab::start(MockModel::new(4096), json!({}), json!({ "contextWindow": 128_000 }));
        tab.model().truncates = true;
        for turn in 1..if words == 200 { 30 } else { 7 } {
            let text = json!({ "type": "text", "text": create_fact(turn, words) });
            let input = Vec::from_iter(
                [text].into_iter().chain((turn % image_period == 0).then(|| create_image(0, 10))),
            );
            tab.run("send", json!({ "input": input })).unwrap();
        }
        assert_eq!(tab.get_window(), Some(4096), "{words} {image_period}");
    }
}

#[test]
fn a_server_that_drops_half_the_chat_when_it_is_full_is_detected() {
    let tab = Tab::with_window(32_000);
    let mut retained_tokens = 0;
    for turn in 0..48 {
        retained_tokens =
            if retained_tokens + 235 > 4096 { retained_tokens / 2 } else { retained_tokens + 235 };
        let usage = json!({ "type": "usage", "inputTokens": retained_tokens, "outputTokens": 2 });
        tab.model().replies.push_back(MockResponse::from_chunks([json!("Noted."), usage]));
        tab.send(&create_fact(turn, 200));
        if tab.get_window() != Some(32_000) {
            break;
        }
    }
    assert!((3800..=4096).contains(&tab.get_window().unwrap()));
}
