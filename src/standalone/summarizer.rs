//! Calls the app's `client` or `compactor` for a summary.

use futures_util::future::LocalBoxFuture;

use super::app::{App, CallError, RunningCall};
use crate::{
    context::{
        compaction::traits::{CompactorInput, ModelClient, ResponseStream, Summarizer, SummaryScheduler},
        errors::failure::CallFailure,
        tokens::token_count::SharedMessage,
    },
    model::{ErrorCode, Request},
    platform::JsonValue,
};

pub struct AppSummarizer<'a> {
    pub app: &'a dyn App,
    /// The `PromptLayout` of the chat's prefix, or null. A request that shares it can be sent in the app's format.
    pub prefix_layout: JsonValue,
}

struct CallStream {
    call: Box<dyn RunningCall>,
    callback_name: &'static str,
    failure_code: ErrorCode,
}

impl ResponseStream for CallStream {
    fn next_chunk(&mut self) -> LocalBoxFuture<'_, Result<Option<JsonValue>, CallFailure>> {
        Box::pin(async {
            self.call.next_value().await.map_err(|error| match error {
                CallError::Thrown(thrown) => {
                    CallFailure::from_thrown(thrown, self.callback_name, self.failure_code)
                }
                CallError::Interrupted(error) => error.into(),
            })
        })
    }
}

impl ModelClient for AppSummarizer<'_> {
    fn start_request(&self, request: &Request) -> Result<Box<dyn ResponseStream + '_>, CallFailure> {
        let call = self.app.start_call(JsonValue::object(&[
            ("request", JsonValue::from_serializable(request)),
            ("prefix", self.prefix_layout.clone()),
        ]));
        Ok(Box::new(CallStream {
            call,
            callback_name: "The chat client",
            failure_code: ErrorCode::ClientFailed,
        }))
    }
}

fn to_compactor_message(counted: &SharedMessage) -> JsonValue {
    let message = &counted.message;
    JsonValue::object(&[
        ("sequence", JsonValue::from_serializable(&counted.sequence)),
        ("id", JsonValue::from_serializable(&message.id)),
        ("role", JsonValue::from_serializable(&message.role)),
        ("createdAt", JsonValue::from_serializable(&message.created_at)),
        ("parts", JsonValue::from_serializable(&message.parts)),
    ])
}

impl Summarizer for AppSummarizer<'_> {
    fn call_compactor<'a>(
        &'a self,
        input: CompactorInput<'a>,
    ) -> LocalBoxFuture<'a, Result<Option<String>, CallFailure>> {
        let call = self.app.start_call(JsonValue::object(&[
            ("previous", JsonValue::from_serializable(&input.previous)),
            ("messages", JsonValue::array(&Vec::from_iter(input.messages.iter().map(to_compactor_message)))),
            ("instructions", JsonValue::from_serializable(input.instructions)),
            ("maxWords", JsonValue::from_serializable(&input.max_words)),
        ]));
        let mut stream =
            CallStream { call, callback_name: "The compactor", failure_code: ErrorCode::CallbackFailed };
        Box::pin(async move { Ok(stream.next_chunk().await?.and_then(|value| value.as_string())) })
    }
}

impl SummaryScheduler for AppSummarizer<'_> {
    fn is_cancelled(&self) -> bool {
        self.app.is_aborted()
    }

    fn yield_if_needed(&self) -> LocalBoxFuture<'_, ()> {
        self.app.yield_if_needed()
    }
}
