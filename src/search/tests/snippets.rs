use super::*;

fn create_snippet(text: &str, query: &str, max_chars: usize) -> Snippet {
    let mut analyzer = Analyzer::default();
    SearchQuery::parse(&mut analyzer, query, QueryMode::Typed).create_snippet(&mut analyzer, text, max_chars)
}

/// Returns the snippet with its highlights in brackets. Panics for an offset inside a character.
fn render_snippet(text: &str, query: &str, max_chars: usize) -> String {
    let snippet = create_snippet(text, query, max_chars);
    let mut units: Vec<u16> = snippet.text.encode_utf16().collect();
    for &(start, end) in snippet.highlights.iter().rev() {
        units.insert(end as usize, b']'.into());
        units.insert(start as usize, b'['.into());
    }
    String::from_utf16(&units).unwrap()
}

#[test]
fn highlights_matches_in_their_original_spelling() {
    for (text, query, expected) in [
        ("😀 Cafe\u{301}s, CAFÉ!", "cafe", "😀 [Cafe\u{301}s], [CAFÉ]!"),
        ("We went to the Kubernetes talk", "go to kuber", "We [went] to the [Kubernetes] talk"),
        ("red wine, red blue car", "\"red blue\"", "red wine, [red blue] car"),
        ("QX-1 or QX-4471.", "qx-4471", "QX-1 or [QX-4471]."),
        ("Ada's sister", "Ada's", "[Ada]'s sister"),
        ("東京都に行く", "東京", "[東京]都に行く"),
        ("東京都に行く", "京", "東[京]都に行く"),
        ("ｶﾞｲﾄﾞは", "ガイド", "[ｶﾞｲﾄﾞ]は"),
        ("かき\u{3099}は", "かぎ", "[かき\u{3099}]は"),
        ("\u{1112}\u{1161}\u{11AB}글", "한", "[\u{1112}\u{1161}\u{11AB}]글"),
        ("ฉันชอบภาษาไทย", "ภาษา", "ฉันชอบ[ภาษา]ไทย"),
        ("nothing", "zebra", "nothing"),
    ] {
        assert_eq!(render_snippet(text, query, 100), expected);
    }
}

#[test]
fn truncates_at_word_boundaries_around_the_most_matches() {
    let filler = "some hay here ".repeat(40);
    let text = format!("a ferry {filler}the ferry left the harbour {filler}");
    assert_eq!(render_snippet(&text, "ferry harbour", 50), "…the [ferry] left the [harbour] some hay here…");
    assert_eq!(render_snippet(&format!("{filler}zebra"), "zebra", 24), "…some hay here [zebra]");
    assert_eq!(render_snippet(&format!("zebra {filler}"), "zebra", 24), "[zebra] some hay here…");
}

#[test]
fn finds_the_rare_word_at_the_end_of_a_huge_text() {
    let text = format!("{}zebra", "hay ".repeat(50_000));
    assert_eq!(render_snippet(&text, "hay zebra", 12).rsplit(' ').next(), Some("[zebra]"));
}

#[test]
fn any_snippet_is_short_enough_and_has_ordered_highlights() {
    let mut generator = TextGenerator(4);
    for _ in 0..2000 {
        let text = generator.gen_text(80);
        let query = generator.gen_text(4);
        let max_chars = 2 + generator.gen_below(60);
        let Snippet { text: excerpt, highlights } = create_snippet(&text, &query, max_chars);
        assert!(excerpt.chars().count() <= max_chars, "{text:?} {query:?}");
        assert!(text.contains(excerpt.trim_matches('…')));
        assert!(text.chars().count() > max_chars || excerpt == text);
        assert!(highlights.iter().flat_map(|&(start, end)| [start, end]).is_sorted_by(|a, b| a < b));
        render_snippet(&text, &query, max_chars);
    }
}
