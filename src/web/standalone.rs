//! The export of `chatfold/context`, over the object that `src/js/context/app.ts` creates.

use std::ops::Range;

use futures_util::future::LocalBoxFuture;
use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};

use crate::{
    context::errors::failure::CallbackError,
    model::{ErrorCode, aborted_error},
    platform::JsonValue,
    standalone::{App, CallError, RunningCall, run_operation},
};

#[wasm_bindgen]
extern "C" {
    type JsApp;
    #[wasm_bindgen(method, js_name = readMessage)]
    fn js_read_message(this: &JsApp, sequence: u32) -> JsValue;
    #[wasm_bindgen(method, js_name = serializeMessages)]
    fn js_serialize_messages(this: &JsApp, start: u32, end: u32) -> String;
    #[wasm_bindgen(method, js_name = sampleFile)]
    fn js_sample_file(this: &JsApp, url: &JsValue) -> String;
    #[wasm_bindgen(method, js_name = countTokens)]
    fn js_count_tokens(this: &JsApp, text: &str) -> Option<u32>;
    #[wasm_bindgen(method, js_name = startCall)]
    fn js_start_call(this: &JsApp, call: JsValue) -> Handle;
    #[wasm_bindgen(method, js_name = isAborted)]
    fn js_is_aborted(this: &JsApp) -> bool;
    #[wasm_bindgen(method, js_name = yieldIfNeeded)]
    fn js_yield_if_needed(this: &JsApp) -> Promise;

    type Handle;
    #[wasm_bindgen(method)]
    fn next(this: &Handle) -> Promise;
    #[wasm_bindgen(method)]
    fn release(this: &Handle);
}

#[wasm_bindgen]
pub fn run(app: JsValue, input: JsValue) -> Promise {
    #[cfg(feature = "panic-messages")]
    console_error_panic_hook::set_once();
    future_to_promise(async move {
        let result = run_operation(app.unchecked_ref::<JsApp>(), JsonValue(input)).await;
        result.map(|value| value.0).map_err(|error| JsonValue::from_serializable(&error).0)
    })
}

/// Released when dropped.
struct StandaloneCallHandle(Handle);

impl Drop for StandaloneCallHandle {
    fn drop(&mut self) {
        self.0.release();
    }
}

fn parse_call_error(thrown: &JsonValue) -> CallError {
    if thrown.get("isAborted").as_bool() == Some(true) {
        return CallError::Interrupted(aborted_error());
    }
    match thrown.get("timeoutMessage").as_string() {
        Some(message) => CallError::Interrupted(ErrorCode::Timeout.error(&message)),
        None => CallError::Thrown(CallbackError::from_value(thrown)),
    }
}

impl RunningCall for StandaloneCallHandle {
    fn next_value(&self) -> LocalBoxFuture<'static, Result<Option<JsonValue>, CallError>> {
        let next = JsFuture::from(self.0.next());
        Box::pin(async move {
            let value = next.await.map_err(|thrown| parse_call_error(&JsonValue(thrown)))?;
            Ok((!value.is_undefined()).then_some(JsonValue(value)))
        })
    }
}

impl App for JsApp {
    fn read_message(&self, sequence: u32) -> JsonValue {
        JsonValue(self.js_read_message(sequence))
    }

    fn serialize_messages(&self, range: Range<u32>) -> String {
        self.js_serialize_messages(range.start, range.end)
    }

    fn sample_file(&self, url: &JsonValue) -> String {
        self.js_sample_file(&url.0)
    }

    fn count_tokens(&self, text: &str) -> Option<u32> {
        self.js_count_tokens(text)
    }

    fn start_call(&self, call: JsonValue) -> Box<dyn RunningCall> {
        Box::new(StandaloneCallHandle(self.js_start_call(call.0)))
    }

    fn is_aborted(&self) -> bool {
        self.js_is_aborted()
    }

    fn yield_if_needed(&self) -> LocalBoxFuture<'static, ()> {
        let resumed = JsFuture::from(self.js_yield_if_needed());
        Box::pin(async move {
            resumed.await.ok();
        })
    }
}
