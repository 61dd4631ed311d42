use super::*;

fn is_found(text: &str, query: &str) -> bool {
    search_typed(&["something else", text], query) == [1]
}

#[test]
fn ignores_case_and_accents_both_ways() {
    for (one, other) in [
        ("CAFÉ", "cafe"),
        ("cafe\u{301}", "café"),
        ("Straße", "STRASSE"),
        ("Łódź", "lodz"),
        ("İstanbul", "istanbul"),
        ("Việt", "viet"),
        ("ΟΔΌΣ", "οδος"),
        ("Ёлка", "елка"),
        ("كَتَبَ", "كتب"),
        ("שָׁלוֹם", "שלום"),
        ("ＱＸ４４", "qx44"),
        ("ﬁnal", "final"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("\u{1112}\u{1161}\u{11AB}\u{1100}\u{1173}\u{11AF}", "한글"),
        ("Acme™", "acme"),
    ] {
        assert!(is_found(one, &format!("{other} ")), "{other} should find {one}");
        assert!(is_found(other, &format!("{one} ")), "{one} should find {other}");
    }
}

#[test]
fn keeps_combining_marks_that_are_not_accents() {
    for (text, query) in [("カキ", "カギ"), ("ハン", "パン"), ("ข้าว", "ข่าว"), ("काम", "कम ")]
    {
        assert!(!is_found(text, query), "{query} should not find {text}");
    }
}

#[test]
fn only_the_word_being_typed_is_a_prefix() {
    assert!(is_found("our Kubernetes cluster", "kuber"));
    assert!(is_found("she was running", "runni"));
    assert!(is_found("Привет", "п"));
    assert!(is_found("the theatre", "the"));
    assert!(!is_found("our Kubernetes cluster", "kuber "));
    assert!(!is_found("our Kubernetes cluster", "kuber nodes"));
    assert!(!is_found("our Kubernetes cluster", "\"kuber\""));
    assert!(!search_in_mode(&["our Kubernetes cluster"], "kuber", QueryMode::Recall).contains(&0));
}

#[test]
fn a_quoted_phrase_must_match_exactly() {
    let texts = ["the red, blue car", "the blue red car", "a red and blue car", "reds blue", "a car"];
    for query in ["\"red blue\"", "“Red Blue”", "car \"red blue\"", "\"red blue\" \"car\""] {
        assert_eq!(search_typed(&texts, query), [0], "{query}");
    }
    assert_eq!(search_typed(&texts, "\"red blue").len(), 4, "an unclosed quote starts no phrase");
    assert!(is_found("to be to be or not to be", "\"to be or not to be\""));
    assert!(is_found("東京 Tower", "\"東京 tower\""));
    assert!(search_in_mode(&texts, "\"red blue\"", QueryMode::Recall).contains(&1));
}

#[test]
fn a_number_with_commas_is_one_clause() {
    let texts = ["It costs $3,600", "I have 3 cats"];
    assert_eq!(search_typed(&texts, "3,600"), [0]);
    assert_eq!(search_typed(&texts, "cats,600").len(), 2);
}

#[test]
fn a_code_is_one_clause() {
    let texts = ["order QX-4472", "order (qx-4471).", "QX-1 costs 4471", "write to ada@example.org"];
    assert_eq!(search_typed(&texts, "QX-4471"), [1]);
    assert_eq!(search_typed(&texts, "QX-44").len(), 2);
    assert_eq!(search_typed(&texts, "QX-9999"), [0; 0]);
    assert_eq!(search_typed(&texts, "4471").len(), 2);
    assert_eq!(search_typed(&texts, "ada@example.org"), [3]);
}

#[test]
fn finds_words_in_scripts_without_spaces() {
    let texts = [
        "我明天去北京看猫",
        "東京の天気はどうですか",
        "京都に行きます",
        "ฉันชอบภาษาไทยมาก",
        "ภาพสวย",
        "서울에서 만나요",
    ];
    for (query, index) in [
        ("北京", 0),
        ("猫", 0),
        ("我", 0),
        ("明天去北京", 0),
        ("東京", 1),
        ("東京天気", 1),
        ("京都", 2),
        ("ภาษา", 3),
        ("ไทย", 3),
        ("ฉ", 3),
        ("าก", 3),
        ("서울", 5),
        ("上次说的北京那家店叫什么", 0),
    ] {
        assert_eq!(search_typed(&texts, query), [index], "{query}");
    }
    assert_eq!(search_typed(&texts, "南京"), [0; 0]);
    assert_eq!(search_typed(&texts, "東京都"), [0; 0]);
    assert!(is_found("新しいiPhoneを買った", "iphone"));
    assert!(is_found("done🎉🎉", "🎉"));
}

#[test]
fn stop_words_match_only_in_a_query_without_other_words() {
    let texts = ["who is it", "the zebra"];
    assert_eq!(search_typed(&texts, "who is"), [0]);
    assert_eq!(search_typed(&texts, "who is the zebra?"), [1]);
    assert!(SearchQuery::parse(&mut Analyzer::default(), "OK, thank you!", QueryMode::Recall).is_empty());
    assert!(SearchQuery::parse(&mut Analyzer::default(), " ?! \"\" ", QueryMode::Typed).is_empty());
}

#[test]
fn long_words_are_distinguished_up_to_32_bytes() {
    let words: Vec<String> = (0..32).map(|len| format!("{}7", "x".repeat(len))).collect();
    let texts: Vec<&str> = words.iter().map(String::as_str).collect();
    for (index, word) in texts.iter().enumerate() {
        assert_eq!(search_typed(&texts, word), [index]);
    }
    assert!(is_found(&"0123456789abcdef".repeat(4), &"0123456789abcdef".repeat(4)));
}

#[test]
fn recall_reads_both_ends_of_a_long_message() {
    let paste: String = (0..20_000).map(|number| format!("wé{number} ")).collect();
    for query in [format!("{paste} and the zebra?"), format!("The zebra: {paste}")] {
        assert_eq!(search_in_mode(&["hay", "a zebra", "hay"], &query, QueryMode::Recall).first(), Some(&1));
    }
}

#[test]
fn any_text_is_found_by_itself() {
    let mut generator = TextGenerator(1);
    for _ in 0..1000 {
        let text = generator.gen_text(12);
        if !SearchQuery::parse(&mut Analyzer::default(), &text, QueryMode::Typed).is_empty() {
            assert_eq!(search_typed(&[&text], &text), [0], "{text:?}");
        }
    }
}
