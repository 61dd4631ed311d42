//! Sends a session's summary, title and memory flush requests to the app's clients.

use super::callback::start_callback;
use crate::{
    context::{
        client::{
            auxiliary::{
                ModelClient, ResponseStream, create_request, get_fallback_output_limit, send_request,
            },
            parse_response::ResponseParser,
            response::ModelResponse,
        },
        compaction::config::{SummaryClient, get_summarizer_limits},
        errors::failure::CallFailure,
        tokens::budget::TokenLimits,
    },
    model::{Purpose, Request, SummarizerKind, Usage},
    ports::{Callback, CancellationToken},
    session::state::session::Session,
};

pub fn get_summary_client(session: &Session) -> Option<SummaryClient> {
    let runtime = session.runtime();
    runtime.options.has_summary_client.then(|| SummaryClient { window: runtime.host.client_window(true) })
}

/// Returns the limits of the model that writes summaries and titles.
pub fn summary_limits(session: &Session) -> TokenLimits {
    get_summarizer_limits(session.limits(), get_summary_client(session))
}

/// A turn's own client is never asked for a summary, so a chat that has no other client gets extractive summaries.
pub fn get_summarizer_kind(session: &Session) -> SummarizerKind {
    let options = &session.runtime().options;
    let has_only_turn_client = !options.has_any_client() && session.chat().state().turn.last().had_own_client;
    if options.summarizer == SummarizerKind::Model && has_only_turn_client {
        SummarizerKind::Extractive
    } else {
        options.summarizer
    }
}

/// Returns true if the model that writes the replies also writes the summaries.
pub fn uses_chat_model(session: &Session) -> bool {
    get_summarizer_kind(session) == SummarizerKind::Model && !session.runtime().options.has_summary_client
}

fn uses_summary_client(session: &Session, purpose: Purpose) -> bool {
    purpose != Purpose::MemoryFlush && session.runtime().options.has_summary_client
}

pub fn create_auxiliary_request(session: &Session, purpose: Purpose, system: String, user: &str) -> Request {
    let model = session.chat().settings().model.clone().filter(|_| !uses_summary_client(session, purpose));
    create_request(purpose, session.id(), model, system, user)
}

pub async fn send_auxiliary_request(
    session: &Session,
    request: Request,
    parser: ResponseParser,
    stop: &CancellationToken,
) -> Result<ModelResponse, CallFailure> {
    let max_output_tokens = session.chat().settings().max_output_tokens;
    let fallback_output_limit = get_fallback_output_limit(max_output_tokens, summary_limits(session).window);
    send_request(&SessionClient::new(session, stop), request, parser, fallback_output_limit).await
}

/// Calls the app's clients with the session's timeout, and adds their usage to the session.
pub struct SessionClient<'a> {
    pub session: &'a Session,
    pub stop: &'a CancellationToken,
}

impl<'a> SessionClient<'a> {
    pub fn new(session: &'a Session, stop: &'a CancellationToken) -> Self {
        Self { session, stop }
    }
}

impl ModelClient for SessionClient<'_> {
    fn start_request(&self, request: &Request) -> Result<Box<dyn ResponseStream + '_>, CallFailure> {
        let Self { session, stop } = *self;
        let use_summary_client = uses_summary_client(session, request.purpose);
        let callback = Callback::Chat { request, use_summary_client, turn: None };
        Ok(Box::new(start_callback(session, &callback, session.runtime().options.timeout_ms, stop)?))
    }

    fn record_usage(&self, usage: Usage) {
        self.session.add_usage(usage);
    }
}
