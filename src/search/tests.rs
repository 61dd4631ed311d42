use super::*;

mod bloom_filter;
mod matching;
mod proclitics;
mod ranking;
mod records;
mod snippets;
mod words;

const DAY_MS: f64 = 86_400_000.0;

/// Indexes one session. Each message is a text and its day since the epoch.
fn build_blocks(session_id: &str, messages: &[(&str, i32)]) -> Vec<BlockIndex> {
    let mut analyzer = Analyzer::default();
    let index = |(number, block): (usize, &[(&str, i32)])| {
        let mut index = BlockIndex::new(session_id, number as u32 * 64);
        for (text, day) in block {
            index.push(&mut analyzer, text, f64::from(*day) * DAY_MS);
        }
        index
    };
    messages.chunks(64).enumerate().map(index).collect()
}

fn rank_blocks(blocks: &[BlockIndex], query: &SearchQuery) -> Vec<SearchCandidate> {
    let mut ranker = Ranker::new(query);
    for block in blocks {
        match BlockFilter::read(&block.encode_filter(), query).unwrap() {
            filter if filter.may_match => ranker.scan_block(&block.encode()).unwrap(),
            filter => ranker.add_skipped_block(&filter),
        }
    }
    ranker.finish().collect()
}

fn search_dated(messages: &[(&str, i32)], query: &str, mode: QueryMode) -> Vec<usize> {
    let mut analyzer = Analyzer::default();
    let query = SearchQuery::parse(&mut analyzer, query, mode);
    let indices =
        rank_blocks(&build_blocks("chat", messages), &query).into_iter().map(|hit| hit.sequence as usize);
    indices.filter(|&index| query.matches_text(&mut analyzer, messages[index].0)).collect()
}

fn search_in_mode(texts: &[&str], query: &str, mode: QueryMode) -> Vec<usize> {
    search_dated(&texts.iter().map(|&text| (text, 0)).collect::<Vec<_>>(), query, mode)
}

/// Returns the indices of the texts that a typed query finds, best first.
fn search_typed(texts: &[&str], query: &str) -> Vec<usize> {
    search_in_mode(texts, query, QueryMode::Typed)
}

/// A seeded generator of text in many scripts.
struct TextGenerator(u64);

impl TextGenerator {
    fn gen_below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn gen_text(&mut self, max_fragments: usize) -> String {
        const FRAGMENTS: &str = "a|the|Run|ning|ed|s|4471|abcdefgh| | | | |-|.|\"|'|?|\n|\0|é|e\u{301}|ß|ﬁ|½|™|Жук|東|京|が|ｶﾞ|\
            한|\u{1112}\u{1161}|ภา|น้ำ|😀|👍🏽|\u{200D}|May|2023|𝐀|𠮷|\u{FDFA}";
        let fragments: Vec<_> = FRAGMENTS.split('|').collect();
        (0..self.gen_below(max_fragments + 1)).map(|_| fragments[self.gen_below(fragments.len())]).collect()
    }
}
