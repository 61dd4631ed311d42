use super::*;

const FILLER: &str = "nothing much here today";

#[test]
fn a_typed_query_does_not_return_neighbours() {
    assert_eq!(search_typed(&[FILLER, "Do you like Zanzibar?", "Yes!", FILLER], "zanzibar"), [1]);
}

#[test]
fn recall_ranks_the_match_then_its_answer_then_other_neighbours() {
    let mut texts = vec![FILLER; 100];
    texts[63] = "Do you like Zanzibar?";
    let found = search_in_mode(&texts, "zanzibar", QueryMode::Recall);
    assert_eq!(found[..3], [63, 64, 62]);
    assert_eq!(found.len(), 11);
}

#[test]
fn neighbours_skip_empty_messages_and_end_with_the_session() {
    let mut texts = vec![""; 20];
    texts[0] = "zanzibar";
    texts[19] = FILLER;
    assert_eq!(search_in_mode(&texts, "zanzibar", QueryMode::Recall), [0, 19]);

    let records = [build_blocks("one", &[("zanzibar", 0)]), build_blocks("two", &[(FILLER, 0)])].concat();
    let found =
        rank_blocks(&records, &SearchQuery::parse(&mut Analyzer::default(), "zanzibar", QueryMode::Recall));
    assert_eq!(found.iter().map(|hit| &*hit.session_id).collect::<Vec<_>>(), ["one"]);
}

#[test]
fn a_message_with_all_terms_outranks_any_neighbour_score() {
    let long = format!("ferry {} harbour?", FILLER.repeat(50));
    let mut texts = vec![FILLER; 30];
    texts[..4].copy_from_slice(&["ferry ferry ferry?", "harbour harbour harbour", "ferry ferry", "harbour"]);
    texts[25] = &long;
    assert_eq!(search_typed(&texts, "ferry harbour")[0], 25);
}

#[test]
fn a_neighbour_decides_between_partial_matches() {
    let mut texts = vec![FILLER; 30];
    texts[2] = "Which hotel in Oslo?";
    texts[3] = "I booked the Bristol";
    texts[25] = "I booked the dentist";
    assert_eq!(search_typed(&texts, "book hotel"), [3, 2, 25]);
}

#[test]
fn exact_matches_outrank_stems_which_outrank_prefixes() {
    assert_eq!(search_typed(&["car", "cars", "carpet carpet carpet"], "car"), [0, 1, 2]);
}

#[test]
fn rare_words_and_repeats_weigh_more() {
    assert_eq!(search_typed(&["green one", "zebra one", "green two", "green six"], "green zebra")[0], 1);
    assert_eq!(search_typed(&["tea tea tea", "tea tea cup", "tea cup pot"], "tea"), [0, 1, 2]);
}

#[test]
fn a_date_in_the_query_boosts_nearby_messages() {
    // 8 May 2023, 28 May 2023, 29 February 2024 and 2 January 2025, kept apart by other messages.
    let days = [19_485, 19_505, 19_782, 20_090];
    let messages: Vec<_> =
        (0..48).map(|index| (if index % 12 == 0 { "the hotel" } else { FILLER }, days[index / 12])).collect();
    for (query, first) in [
        ("hotel", 36),
        ("hotel on 8 May", 0),
        ("hotel on May 6th, 2023", 0),
        ("hotel 2023-05-08", 0),
        ("hotel in May", 12),
        ("hotel in february", 24),
        ("hotel 2024", 24),
        ("which hotel may suit", 36),
    ] {
        let found = search_dated(&messages, query, QueryMode::Typed);
        assert_eq!((found[0], found.len()), (first, 4), "{query}");
    }
}

#[test]
fn ties_rank_the_newer_message_first() {
    let records = [build_blocks("new", &[("tea", 900)]), build_blocks("old", &[("tea", 100)])].concat();
    let found = rank_blocks(&records, &SearchQuery::parse(&mut Analyzer::default(), "tea", QueryMode::Typed));
    assert_eq!(&*found[0].session_id, "new");
    assert!(found[0].score > found[1].score);
}
