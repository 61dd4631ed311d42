use super::*;
use crate::search::{
    english::{get_stem_prefix, stem},
    word::Word,
};

#[test]
fn forms_of_a_word_find_each_other() {
    for family in [
        "run runs running ran",
        "paint paints painted painting paintings",
        "hike hikes hiked hiking",
        "city cities",
        "movie movies",
        "try tries tried trying",
        "use uses used using",
        "add added adding",
        "plan plans planned planning",
        "box boxes",
        "class classes",
        "bus buses",
        "virus viruses",
        "agree agreed",
        "die dies died dying",
        "adopt adopted adoption",
        "connect connection connections connected",
        "organize organise organization organisation",
        "happy happiness",
        "travel traveling travelling",
        "go goes going went gone",
        "buy buying bought",
        "child children",
    ] {
        let forms: Vec<_> = family.split(' ').collect();
        for form in &forms {
            assert_eq!(search_typed(&forms, &format!("{form} ")).len(), forms.len(), "{form}");
        }
    }
}

#[test]
fn similar_unrelated_words_do_not_match() {
    for (one, other) in
        [("car", "care"), ("hop", "hoping"), ("new", "news"), ("us", "use"), ("plan", "plane")]
    {
        assert_eq!(search_typed(&[one], &format!("{other} ")), [0; 0], "{other}");
        assert_eq!(search_typed(&[other], &format!("{one} ")), [0; 0], "{one}");
    }
}

/// The scan stems only the words that start with a term's stem prefix.
#[test]
fn every_word_starts_with_the_prefix_of_its_stem() {
    let endings = "|s|es|ies|ed|ied|ing|y|e|ly|ely|bly|ation|isation|iser|ational|bility|ivity|ency|ator|alise|ness|ion";
    for start in ["a", "t", "cr", "ho", "hop", "real", "possi", "sta", "nat", "relat", "general", "controll"]
    {
        for first in endings.split('|') {
            for second in endings.split('|') {
                let text = format!("{start}{first}{second}");
                let word = Word::from_bytes(text.as_bytes());
                assert!(word.starts_with(&get_stem_prefix(&stem(&word))), "{text}");
            }
        }
    }
}
