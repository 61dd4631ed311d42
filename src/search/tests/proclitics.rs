use super::*;

fn find_sorted(texts: &[&str], query: &str) -> Vec<usize> {
    let mut indexes = search_typed(texts, query);
    indexes.sort_unstable();
    indexes
}

#[test]
fn a_noun_is_found_behind_each_proclitic_with_or_without_its_article() {
    let arabic = ["قرأت الكتاب", "وبالكتاب نتعلم", "غلاف للكتاب", "جاء بِكِتَابٍ", "كتاب جديد", "مكتب كبير"];
    let hebrew = ["קראתי את הספר", "כתוב בספר", "ומהספר למדתי", "אמר שהספר טוב", "ספר חדש", "סופר ידוע"];
    for (texts, queries) in [(arabic, ["كتاب", "كتاب ", "الكتاب "]), (hebrew, ["ספר", "ספר ", "הספר "])]
    {
        for query in queries {
            assert_eq!(find_sorted(&texts, query), [0, 1, 2, 3, 4], "{query}");
        }
    }
}

#[test]
fn the_last_word_is_completed_behind_a_proclitic() {
    assert_eq!(search_typed(&["سافرت بالطائرة", "وصل القطار"], "طائ"), [0]);
}

#[test]
fn recall_matches_proclitic_forms_and_a_phrase_does_not() {
    assert_eq!(search_in_mode(&["نسيت المفتاح"], "أين مفتاح البيت؟", QueryMode::Recall), [0]);
    assert_eq!(search_typed(&["نسيت المفتاح", "مفتاح قديم"], "\"مفتاح\""), [1]);
}

#[test]
fn a_word_that_only_looks_prefixed_is_found_and_ranked_first() {
    // Each pair is a word, and an unrelated one that differs from it by the letters of a proclitic.
    for pair in [
        ["ألوان", "وان"],
        ["بالون", "ون"],
        ["كتاب", "تاب"],
        ["وصل", "صل"],
        ["שלום", "לום"],
        ["הרים", "רים"],
        ["מלון", "לון"],
    ] {
        for [word, other] in [pair, [pair[1], pair[0]]] {
            let repeated = [other; 5].join(" ");
            let long = format!("{word} {}", "filler ".repeat(60));
            assert_eq!(search_typed(&[&repeated, &long, &repeated], word)[0], 1, "{word}");
        }
    }
}
