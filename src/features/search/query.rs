//! Runs a search: ranks the candidates in the index, then loads only the best messages.

use std::rc::Rc;

use super::{
    load_hits::{MessageHit, load_hits},
    scan_index::scan_index,
};
use crate::{
    context::recall::QueryCoverage,
    model::{Message, Result, SearchHit, aborted_error},
    ports::{CancellationToken, LocalBoxFuture, Transaction},
    search::{QueryMode, Ranker, SearchCandidate, SearchQuery, Snippet},
    session::{runtime::Runtime, transaction},
};

pub const DEFAULT_LIMIT: u32 = 20;
const MAX_MESSAGES_PER_READ: usize = 64;
const SNIPPET_CHARS: usize = 160;

pub struct SearchRequest<'a> {
    pub runtime: &'a Rc<Runtime>,
    pub query: &'a SearchQuery,
    /// `None` searches all sessions.
    pub session_id: Option<&'a str>,
    /// Returns true for each storage index in `session_id` that may be a hit.
    pub filter: Option<&'a dyn Fn(u32) -> bool>,
    /// The session whose prompt receives the hits. Other private sessions are excluded.
    pub reader_session_id: Option<&'a str>,
    pub limit: usize,
    pub stop: &'a CancellationToken,
}

pub struct SearchResult {
    /// By descending score.
    pub hits: Vec<MessageHit>,
    pub coverage: QueryCoverage,
}

pub fn parse_query(runtime: &Runtime, text: &str, mode: QueryMode) -> SearchQuery {
    SearchQuery::parse(&mut runtime.analyzer.borrow_mut(), text, mode)
}

pub fn create_snippet(
    runtime: &Runtime,
    query: &SearchQuery,
    message: &Message,
    max_chars: usize,
) -> Snippet {
    query.create_snippet(&mut runtime.analyzer.borrow_mut(), &message.searchable_text(), max_chars)
}

/// Implements the public `search`.
pub async fn search_messages(
    runtime: &Rc<Runtime>,
    text: &str,
    session_id: Option<&str>,
    limit: u32,
    stop: &CancellationToken,
) -> Result<Vec<SearchHit>> {
    let query = &parse_query(runtime, text, QueryMode::Typed);
    let request = SearchRequest {
        runtime,
        query,
        session_id,
        filter: None,
        reader_session_id: None,
        limit: limit as usize,
        stop,
    };
    let mut time_slicer = runtime.time_slicer();
    let mut hits = Vec::new();
    for hit in request.run().await?.hits {
        let Snippet { text, highlights } = create_snippet(runtime, query, &hit.message, SNIPPET_CHARS);
        hits.push(SearchHit {
            session_id: String::from(&*hit.session_id),
            message_id: hit.message.id,
            sequence: hit.sequence,
            compacted: hit.compacted,
            score: hit.score.into(),
            snippet: text,
            highlights,
        });
        time_slicer.yield_if_needed().await;
    }
    Ok(hits)
}

impl SearchRequest<'_> {
    pub fn run(&self) -> LocalBoxFuture<'_, Result<SearchResult>> {
        Box::pin(async move {
            let mut time_slicer = self.runtime.time_slicer();
            let mut ranker = Ranker::new(self.query);
            ranker.filter = self.filter;
            scan_index(self.runtime, self.query, self.session_id, &mut ranker, &mut time_slicer, self.stop)
                .await?;
            let coverage = ranker.query_coverage();
            let mut candidates = ranker.finish();

            // A candidate is rejected if it is deleted, private or on another branch, or if its text does not match.
            let mut hits = Vec::new();
            let mut loaded_count = 0;
            while hits.len() < self.limit && !self.stop.is_cancelled() {
                // The batch grows with the number of rejections, so that many of them take few reads.
                let rejected_count = loaded_count - hits.len();
                let batch_size =
                    (self.limit - hits.len()).saturating_add(rejected_count).min(MAX_MESSAGES_PER_READ);
                let batch: Vec<SearchCandidate> = candidates.by_ref().take(batch_size).collect();
                if batch.is_empty() {
                    break;
                }
                loaded_count += batch.len();
                let load_batch =
                    |transaction: &Transaction| load_hits(transaction, &batch, self.reader_session_id);
                for hit in transaction::read(self.runtime, load_batch).await? {
                    if self.matches_text(&hit.message) {
                        hits.push(hit);
                    }
                    time_slicer.yield_if_needed().await;
                }
            }
            hits.truncate(self.limit);
            if self.stop.is_cancelled() { Err(aborted_error()) } else { Ok(SearchResult { hits, coverage }) }
        })
    }

    fn matches_text(&self, message: &Message) -> bool {
        self.query.matches_text(&mut self.runtime.analyzer.borrow_mut(), &message.searchable_text())
    }
}
