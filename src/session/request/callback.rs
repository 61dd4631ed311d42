//! Calls the app's code, which may throw, time out or ignore its abort signal.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
};

use crate::{
    context::{client::auxiliary::ResponseStream, errors::failure::CallFailure},
    model::{Error, ErrorCode, aborted_error},
    platform::JsonValue,
    ports::{Callback, CallbackError, CallbackHandle, CancellationToken, LocalBoxFuture, TimeSlicer},
    session::state::session::Session,
};

/// The maximum delay of a browser timer.
const MAX_TIMER_MS: f64 = 2_147_483_647.0;

pub enum StreamEvent {
    Value(JsonValue),
    End,
    /// The `tick` timer of `next` fired first.
    Tick,
}

/// A running callback under a timeout. Dropping it aborts the callback.
pub struct CallbackStream<'a> {
    session: &'a Session,
    call: Box<dyn CallbackHandle>,
    pending_value: Option<LocalBoxFuture<'static, Result<Option<JsonValue>, CallbackError>>>,
    stop: CancellationToken,
    name: &'static str,
    failure_code: ErrorCode,
    timeout_ms: f64,
    /// One timer covers many chunks: when it fires, it is restarted with the rest of the idle timeout.
    timer: LocalBoxFuture<'static, ()>,
    timer_ms: f64,
    /// The time of the last value, if one has arrived since the timer was started.
    last_value_at: Option<f64>,
    initial_queue_length: usize,
    time_slicer: TimeSlicer<'a>,
}

pub fn start_callback<'a>(
    session: &'a Session,
    callback: &Callback,
    timeout_ms: f64,
    stop: &CancellationToken,
) -> Result<CallbackStream<'a>, Error> {
    if stop.is_cancelled() {
        return Err(aborted_error());
    }
    let (name, failure_code) = match callback {
        Callback::Chat { .. } => ("The chat client", ErrorCode::ClientFailed),
        Callback::Tools { .. } => ("The function `tools`", ErrorCode::CallbackFailed),
        Callback::CheckCall { .. } | Callback::Tool { .. } => ("The tool", ErrorCode::CallbackFailed),
        Callback::Compactor { .. } => ("The compactor", ErrorCode::CallbackFailed),
        Callback::BeforeTurn { .. } => ("onBeforeTurn", ErrorCode::CallbackFailed),
    };
    let host = &*session.runtime().host;
    let timer_ms = timeout_ms.min(MAX_TIMER_MS);
    Ok(CallbackStream {
        session,
        initial_queue_length: session.jobs().job_count(),
        call: host.call(session.id(), callback),
        pending_value: None,
        stop: stop.clone(),
        name,
        failure_code,
        timeout_ms,
        timer: host.sleep(timer_ms as u32),
        timer_ms,
        last_value_at: None,
        time_slicer: TimeSlicer::new(host),
    })
}

/// Returns the result of a callback other than a chat client.
pub async fn call_once(
    session: &Session,
    callback: &Callback<'_>,
    timeout_ms: f64,
    stop: &CancellationToken,
) -> Result<JsonValue, CallFailure> {
    match start_callback(session, callback, timeout_ms, stop)?.next(&mut None).await? {
        StreamEvent::Value(value) => Ok(value),
        _ => Ok(JsonValue::default()),
    }
}

impl CallbackStream<'_> {
    pub async fn next(
        &mut self,
        tick: &mut Option<LocalBoxFuture<'static, ()>>,
    ) -> Result<StreamEvent, CallFailure> {
        if self.pending_value.is_none() {
            // A client that never awaits would otherwise block the event loop, and could not be aborted.
            self.time_slicer.yield_if_needed().await;
        }
        poll_fn(|context| self.poll(tick, context)).await
    }

    fn poll(
        &mut self,
        tick: &mut Option<LocalBoxFuture<'static, ()>>,
        context: &mut Context,
    ) -> Poll<Result<StreamEvent, CallFailure>> {
        if Pin::new(&mut self.stop).poll(context).is_ready() {
            return Poll::Ready(Err(aborted_error().into()));
        }
        if tick.as_mut().is_some_and(|tick| tick.as_mut().poll(context).is_ready()) {
            *tick = None;
            return Poll::Ready(Ok(StreamEvent::Tick));
        }
        let host = &self.session.runtime().host;
        if let Poll::Ready(outcome) =
            self.pending_value.get_or_insert_with(|| self.call.next()).as_mut().poll(context)
        {
            self.pending_value = None;
            self.last_value_at = Some(host.now());
            return Poll::Ready(
                outcome
                    .map(|value| value.map_or(StreamEvent::End, StreamEvent::Value))
                    .map_err(|thrown| CallFailure::from_thrown(thrown, self.name, self.failure_code)),
            );
        }
        while self.timer.as_mut().poll(context).is_ready() {
            let remaining_ms = match self.last_value_at.take() {
                Some(received_at) => self.timeout_ms - (host.now() - received_at).max(0.0),
                None if self.timer_ms == MAX_TIMER_MS => self.timeout_ms,
                None => 0.0,
            };
            if remaining_ms < 1.0 {
                return Poll::Ready(Err(self.create_timeout_error().into()));
            }
            self.timer_ms = remaining_ms.min(MAX_TIMER_MS);
            self.timer = host.sleep(self.timer_ms as u32);
        }
        Poll::Pending
    }

    fn create_timeout_error(&self) -> Error {
        let hint = if self.session.jobs().job_count() > self.initial_queue_length {
            " If it awaits send, compact or another queued call of its own session, that call waits for it in turn."
        } else {
            ""
        };
        ErrorCode::Timeout
            .error(&format!("{} timed out after {} ms of silence.{hint}", self.name, self.timeout_ms as u32))
    }
}

impl ResponseStream for CallbackStream<'_> {
    fn next_chunk(&mut self) -> LocalBoxFuture<'_, Result<Option<JsonValue>, CallFailure>> {
        Box::pin(async {
            match self.next(&mut None).await? {
                StreamEvent::Value(chunk) => Ok(Some(chunk)),
                StreamEvent::End | StreamEvent::Tick => Ok(None),
            }
        })
    }
}
