//! Implements `Host` over the object that `src/js/core/host.ts` creates.

use gloo_timers::future::TimeoutFuture;
use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

use crate::{
    model::Event,
    platform::JsonValue,
    ports::{Callback, CallbackError, CallbackHandle, Host, LocalBoxFuture, LockRequest},
};

#[wasm_bindgen]
extern "C" {
    pub type JsHost;
    #[wasm_bindgen(method, js_name = randomId)]
    fn random_id(this: &JsHost) -> String;
    #[wasm_bindgen(method, js_name = yieldNow)]
    fn yield_now(this: &JsHost) -> Promise;
    #[wasm_bindgen(method)]
    fn emit(this: &JsHost, session_id: &str, event: JsValue);
    #[wasm_bindgen(method)]
    fn call(this: &JsHost, session_id: &str, callback: JsValue) -> JsHandle;
    #[wasm_bindgen(method)]
    fn invoke(this: &JsHost, function: &JsValue, argument: JsValue) -> Promise;
    #[wasm_bindgen(method, js_name = detachBlob)]
    fn detach_blob(this: &JsHost, blob: &JsValue) -> Promise;
    #[wasm_bindgen(method, js_name = readBlob)]
    fn read_blob(this: &JsHost, blob: &JsValue) -> Promise;
    #[wasm_bindgen(method, js_name = makeBlob)]
    fn make_blob(this: &JsHost, base64: &JsValue, media_type: &str) -> Promise;
    #[wasm_bindgen(method, js_name = sampleFile)]
    fn sample_file(this: &JsHost, content: &JsValue) -> Promise;
    #[wasm_bindgen(method)]
    fn digest(this: &JsHost, content: &JsValue) -> Promise;
    #[wasm_bindgen(method)]
    fn lock(this: &JsHost, session_id: &str) -> JsHandle;
    #[wasm_bindgen(method, js_name = isBusyElsewhere)]
    fn is_busy_elsewhere(this: &JsHost, session_id: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn ping(this: &JsHost, session_id: &str) -> Promise;
    #[wasm_bindgen(method, js_name = clientWindow)]
    fn client_window(this: &JsHost, is_summary_client: bool) -> Option<u32>;
    #[wasm_bindgen(method, js_name = countTokens)]
    fn count_tokens(this: &JsHost, text: &str) -> Option<u32>;

    /// A running callback or a requested lock.
    type JsHandle;
    #[wasm_bindgen(method)]
    fn next(this: &JsHandle) -> Promise;
    #[wasm_bindgen(method)]
    fn release(this: &JsHandle);
}

pub struct WebHost(pub JsHost);

/// Released when dropped.
struct OwnedHandle(JsHandle);

impl Drop for OwnedHandle {
    fn drop(&mut self) {
        self.0.release();
    }
}

fn await_value(promise: Promise) -> LocalBoxFuture<'static, Option<JsonValue>> {
    let future = JsFuture::from(promise);
    Box::pin(async move { future.await.ok().map(JsonValue) })
}

fn await_bool(promise: Promise) -> LocalBoxFuture<'static, bool> {
    // Created eagerly, so that a rejection is handled even if the result is never awaited.
    let future = JsFuture::from(promise);
    Box::pin(async move { future.await.is_ok_and(|value| value.is_truthy()) })
}

impl CallbackHandle for OwnedHandle {
    fn next(&self) -> LocalBoxFuture<'static, Result<Option<JsonValue>, CallbackError>> {
        let next = JsFuture::from(self.0.next());
        Box::pin(async move {
            let value = next.await.map_err(|thrown| CallbackError::from_value(&JsonValue(thrown)))?;
            Ok((!value.is_undefined()).then_some(JsonValue(value)))
        })
    }
}

impl LockRequest for OwnedHandle {
    fn granted(&self) -> LocalBoxFuture<'static, bool> {
        await_bool(self.0.next())
    }
}

impl Host for WebHost {
    fn now(&self) -> f64 {
        js_sys::Date::now()
    }

    fn random_id(&self) -> String {
        self.0.random_id()
    }

    fn sleep(&self, milliseconds: u32) -> LocalBoxFuture<'static, ()> {
        Box::pin(TimeoutFuture::new(milliseconds))
    }

    fn yield_now(&self) -> LocalBoxFuture<'static, ()> {
        let resumed = await_bool(self.0.yield_now());
        Box::pin(async move {
            resumed.await;
        })
    }

    fn spawn(&self, task: LocalBoxFuture<'static, ()>) {
        spawn_local(task);
    }

    fn emit(&self, session_id: &str, event: &Event) {
        self.0.emit(session_id, JsonValue::from_serializable(event).0);
    }

    fn call(&self, session_id: &str, callback: &Callback) -> Box<dyn CallbackHandle> {
        Box::new(OwnedHandle(self.0.call(session_id, JsonValue::from_serializable(callback).0)))
    }

    fn invoke(&self, function: &JsonValue, argument: JsonValue) -> LocalBoxFuture<'static, bool> {
        await_bool(self.0.invoke(&function.0, argument.0))
    }

    fn detach_blob(&self, blob: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>> {
        await_value(self.0.detach_blob(&blob.0))
    }

    fn read_blob(&self, blob: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>> {
        await_value(self.0.read_blob(&blob.0))
    }

    fn make_blob(&self, base64: &JsonValue, media_type: &str) -> LocalBoxFuture<'static, Option<JsonValue>> {
        await_value(self.0.make_blob(&base64.0, media_type))
    }

    fn sample_file(&self, content: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>> {
        await_value(self.0.sample_file(&content.0))
    }

    fn digest(&self, content: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>> {
        await_value(self.0.digest(&content.0))
    }

    fn lock(&self, session_id: &str) -> Box<dyn LockRequest> {
        Box::new(OwnedHandle(self.0.lock(session_id)))
    }

    fn is_busy_elsewhere(&self, session_id: &str) -> LocalBoxFuture<'static, bool> {
        await_bool(self.0.is_busy_elsewhere(session_id))
    }

    fn ping(&self, session_id: &str) -> LocalBoxFuture<'static, bool> {
        await_bool(self.0.ping(session_id))
    }

    fn client_window(&self, is_summary_client: bool) -> Option<u32> {
        self.0.client_window(is_summary_client)
    }

    fn count_tokens(&self, text: &str) -> Option<u32> {
        self.0.count_tokens(text)
    }
}
