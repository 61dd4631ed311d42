use super::*;

fn build_random_index(generator: &mut TextGenerator, messages: usize, max_fragments: usize) -> BlockIndex {
    let mut analyzer = Analyzer::default();
    let mut index = BlockIndex::new("chat", 128);
    for _ in 0..messages {
        index.push(
            &mut analyzer,
            &generator.gen_text(max_fragments),
            (generator.gen_below(40_000) as f64 - 9000.0) * DAY_MS,
        );
    }
    index
}

#[test]
fn indexing_a_text_incrementally_produces_the_same_record() {
    let mut generator = TextGenerator(2);
    let fragments = [generator.gen_text(200) + " ", generator.gen_text(200)];
    let [mut whole, mut extended] = [(); 2].map(|()| BlockIndex::new("chat", 0));
    whole.push(&mut Analyzer::default(), &fragments.concat(), 0.0);
    extended.push(&mut Analyzer::default(), &fragments[0], 0.0);
    extended.extend(&mut Analyzer::default(), &fragments[1]);
    assert_eq!(extended.encode(), whole.encode());
}

#[test]
fn a_message_with_many_distinct_words_loses_none() {
    let text: String = (0..30_000).map(|number| format!("w{number}x{} ", "y".repeat(number % 20))).collect();
    for query in ["w0x ", "w2049xyyyyyyyyy ", "w29980x "] {
        assert_eq!(search_typed(&["hay", &text, "hay"], query), [1], "{query}");
    }
}

#[test]
fn corrupt_records_never_panic() {
    let mut generator = TextGenerator(3);
    let record = build_random_index(&mut generator, 10, 30).encode();
    let query = SearchQuery::parse(&mut Analyzer::default(), "running 東京 May 2023 a", QueryMode::Typed);
    assert!(Ranker::new(&query).scan_block(&record[..record.len() - 1]).is_none());
    assert!(Ranker::new(&query).scan_block(&[]).is_none());
    for _ in 0..2000 {
        let mut corrupt = record.clone();
        for _ in 0..3 {
            corrupt[generator.gen_below(record.len())] = generator.gen_below(256) as u8;
        }
        let mut ranker = Ranker::new(&query);
        ranker.scan_block(&corrupt);
        assert!(ranker.finish().all(|candidate| candidate.score.is_finite()));
    }
}
