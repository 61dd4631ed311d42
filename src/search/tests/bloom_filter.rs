use super::*;

fn may_match(block: &BlockIndex, query: &str) -> bool {
    let query = SearchQuery::parse(&mut Analyzer::default(), query, QueryMode::Typed);
    BlockFilter::read(&block.encode_filter(), &query).unwrap().may_match
}

#[test]
fn a_filter_record_identifies_its_block() {
    let query = SearchQuery::parse(&mut Analyzer::default(), "tea", QueryMode::Typed);
    let filter = BlockIndex::new("чат", 70_000).encode_filter();
    assert_eq!(BlockFilter::read(&filter, &query).unwrap().block_id(), ("чат", 70_000));
    assert!(BlockFilter::read(&filter[..4], &query).is_none());
}

#[test]
fn skipping_filtered_blocks_changes_no_hit_and_no_score() {
    let mut generator = TextGenerator(5);
    let mut analyzer = Analyzer::default();
    let mut skipped_count = 0;
    let scores =
        |hits: Vec<SearchCandidate>| hits.iter().map(|hit| (hit.sequence, hit.score)).collect::<Vec<_>>();
    for round in 0..300 {
        let texts: Vec<_> = (0..200).map(|_| generator.gen_text(6)).collect();
        let blocks = build_blocks("chat", &texts.iter().map(|text| (text.as_str(), 0)).collect::<Vec<_>>());
        let text = &texts[generator.gen_below(texts.len())];
        let query = SearchQuery::parse(&mut analyzer, text, [QueryMode::Typed, QueryMode::Recall][round % 2]);
        let mut whole = Ranker::new(&query);
        for block in &blocks {
            whole.scan_block(&block.encode()).unwrap();
            skipped_count +=
                usize::from(!BlockFilter::read(&block.encode_filter(), &query).unwrap().may_match);
        }
        assert_eq!(scores(rank_blocks(&blocks, &query)), scores(whole.finish().collect()), "{text}");
    }
    assert!(skipped_count > 200, "{skipped_count}");
}

#[test]
fn the_false_positive_rate_is_low() {
    let mut generator = TextGenerator(6);
    let mut word =
        |length| (0..length).map(|_| char::from(b'a' + generator.gen_below(26) as u8)).collect::<String>();
    let text = (0..2000).map(|number| word(3 + number % 7) + " ").collect::<String>();
    let block = &build_blocks("chat", &[(&text, 0)])[0];
    assert!(text.split(' ').take(2000).all(|present| may_match(block, present)));
    assert!((0..1000).filter(|_| may_match(block, &word(5))).count() < 150);
    assert!((0..1000).filter(|_| may_match(block, &word(8))).count() < 20);
    assert!(block.encode_filter().len() * 6 < block.encode().len());
}
