//! The wasm bindings: the exported class, the host and the IndexedDB store.

mod host;
mod indexed_db;

use std::{cell::RefCell, rc::Rc};

use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

use crate::{
    engine::Engine,
    model::{Error, InputValue, Options},
    platform::JsonValue,
    ports::{CancellationToken, Store},
    store::MemoryStore,
};

/// TypeScript's handle on the engine. It has no `&mut` method, so it can be called at any time.
#[wasm_bindgen]
pub struct Core {
    engine: Rc<Engine>,
    running_calls: Rc<RefCell<Vec<(u32, CancellationToken)>>>,
}

fn to_js_error(error: Error) -> JsValue {
    JsonValue::from_serializable(&error).0
}

#[wasm_bindgen]
impl Core {
    /// `database` is the IndexedDB name. Without it, the data is kept in memory.
    #[wasm_bindgen(constructor)]
    pub fn new(host: JsValue, options: JsValue, database: Option<String>) -> Result<Self, JsValue> {
        #[cfg(feature = "panic-messages")]
        console_error_panic_hook::set_once();
        let host = Rc::new(host::WebHost(host.unchecked_into()));
        let options = Options::parse(&InputValue::new("", JsonValue(options))).map_err(to_js_error)?;
        let store: Rc<dyn Store> = match database {
            Some(name) => Rc::new(indexed_db::IndexedDbStore::new(name, options.timeout_ms)),
            None => Rc::new(MemoryStore::default()),
        };
        Ok(Self {
            engine: Rc::new(Engine::new(host, store, options).map_err(to_js_error)?),
            running_calls: Rc::default(),
        })
    }

    /// `call_id` identifies this call for `abort`.
    pub fn run(&self, call_id: u32, session_id: Option<String>, command: JsValue) -> Promise {
        let engine = self.engine.clone();
        let running_calls = self.running_calls.clone();
        let token = CancellationToken::default();
        running_calls.borrow_mut().push((call_id, token.clone()));
        future_to_promise(async move {
            let result = engine.run(session_id.as_deref(), JsonValue(command), token).await;
            running_calls.borrow_mut().retain(|(id, _)| *id != call_id);
            result.map(|value| value.0).map_err(to_js_error)
        })
    }

    pub fn abort(&self, call_id: u32) {
        for (_, token) in self.running_calls.borrow().iter().filter(|(id, _)| *id == call_id) {
            token.cancel();
        }
    }

    pub fn estimate(&self, text: &str) -> u32 {
        self.engine.count_tokens(text)
    }

    pub fn suspend(&self) {
        self.engine.suspend();
    }

    pub fn resume(&self) {
        self.engine.resume();
    }

    pub fn disconnect(&self) {
        self.engine.close_store();
    }
}
