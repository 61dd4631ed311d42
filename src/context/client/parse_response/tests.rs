use super::*;

fn create_parser(speaker: Speaker, text: &str) -> ResponseParser {
    ResponseParser::new(600, &[TranscriptLine { speaker, text: text.into(), created_at: None }], None, true)
}

fn strip_reasoning(text: &str) -> &str {
    create_parser(Speaker::User, "Hello.").extract_answer(text, false)
}

fn exceeds_word_limit(text: &str, has_reasoned: bool) -> bool {
    create_parser(Speaker::User, "Hello.").exceeds_word_limit(text, has_reasoned)
}

#[test]
fn the_chat_shows_whether_a_lone_tag_ends_reasoning() {
    let text = "Replies hold this line:\n</think>\nThe user wants it gone.";
    assert_eq!(create_parser(Speaker::User, "Why do I see </think> here?").extract_answer(text, false), text);

    let parser = create_parser(Speaker::Assistant, "They greet me.\n</think>\nHello.");
    assert_eq!(parser.extract_answer(text, true), "The user wants it gone.");
    assert_eq!(
        [true, false].map(|is_cut_off| parser.extract_answer("Let me see.", is_cut_off)),
        ["", "Let me see."]
    );
}

#[test]
fn reasoning_is_removed_with_or_without_its_opening_tag() {
    for text in [
        "<think>Hm.</think>\n\nA plan",
        "What is wanted?\n</think>\nA plan",
        "So a short one </think>\n\nA plan",
        "Keep it short</think>A plan",
        "Keep it short. </think> A plan",
        "</think>A plan",
    ] {
        assert_eq!(strip_reasoning(text), "A plan", "{text}");
    }
    assert_eq!(strip_reasoning(" <think>Hm, so"), "");
}

#[test]
fn a_mention_of_the_tag_is_not_reasoning() {
    for text in [
        "The user asked why </think> shows in replies.",
        "Replies hold a stray **</think>** tag, which /.*</think>/s removes.",
        "Stripping `</think>` from output",
        "The model wraps it in <think>…</think>\nand the user wants that gone.",
    ] {
        assert_eq!(strip_reasoning(text), text);
    }
}

#[test]
fn possible_reasoning_may_exceed_the_word_limit_unless_it_loops() {
    let varied = |count: u32| (0..count).map(|n| format!("Stop {n} is a bay. ")).collect::<String>();
    assert!(!exceeds_word_limit(&varied(1000), false));
    assert!(exceeds_word_limit(&varied(1400), false));
    assert!(exceeds_word_limit(&varied(130), true));
    assert!(exceeds_word_limit(&"The stop is a bay. ".repeat(260), false));
    assert!(!exceeds_word_limit(&format!("<think>{}", varied(2000)), false));
    assert!(!exceeds_word_limit(&format!("{}</think>{}", varied(1000), varied(110)), false));
    assert!(exceeds_word_limit(&format!("Hm.</think>{}", varied(130)), false));
}

#[test]
fn only_complete_sentences_are_kept_without_duplicates() {
    for (text, kept) in [
        ("Ana left. Bo came. Ana left. Bo came. Then they", "Ana left. Bo came."),
        ("Ana left. It costs 3.", "Ana left."),
        ("Ana left. She said “Soon.”", "Ana left. She said “Soon.”"),
        ("She saw Dr. Osei. She saw Dr. Lee. She saw Dr", "She saw Dr. Osei. She saw Dr. Lee."),
        ("Ask J. Smith. Ask J. Brown. Take approx. two", "Ask J. Smith. Ask J. Brown."),
        ("Do:\n1. Pack\nBuy:\n1. Milk\n- Tea\n- Tea\n2. Ri", "Do:\n1. Pack\nBuy:\n1. Milk\n- Tea"),
        ("他走了。她来了。他走了。然后", "他走了。她来了。"),
        ("เขาไปแล้ว เธอมา เขาไปแล้ว แล้ว", "เขาไปแล้ว เธอมา"),
        ("and on and on", ""),
    ] {
        assert_eq!(take_complete_sentences(text, true, 100), kept);
    }
    assert_eq!(take_complete_sentences("Ana left. Bo came by. Cy too", false, 4), "Ana left.");
    assert_eq!(
        take_complete_sentences("Ana left. Bo came by. Cy too", false, 7),
        "Ana left. Bo came by. Cy too"
    );
}
