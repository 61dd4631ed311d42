//! A mock of the TypeScript host: callbacks, locks, and broadcasts between tabs.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    future::pending,
    rc::{Rc, Weak},
};

use chatfold::{
    engine::Engine,
    model::{Event, hash_text_32},
    platform::JsonValue,
    ports::{Callback, CallbackError, CallbackHandle, CancellationToken, Host, LocalBoxFuture, LockRequest},
};
use serde_json::{Value, json};

use super::{Browser, MockResponse, StreamEnd, as_str, create_command, to_json};

const START_OF_2026: f64 = 1_767_225_600_000.0;

pub struct Page {
    pub browser: Rc<Browser>,
    pub number: usize,
    pub is_dead: Rc<Cell<bool>>,
    pub engine: RefCell<Weak<Engine>>,
    /// Each emitted event, with its session id.
    pub events: RefCell<Vec<(String, Value)>>,
    pub exported_lines: RefCell<Vec<Value>>,
    /// Ready once the last broadcast from another tab has been handled. It keeps broadcasts in order.
    last_broadcast: RefCell<CancellationToken>,
}

impl Page {
    pub fn new(browser: Rc<Browser>, number: usize) -> Self {
        let last_broadcast = CancellationToken::default();
        last_broadcast.cancel();
        Self {
            browser,
            number,
            is_dead: Rc::default(),
            engine: RefCell::default(),
            events: RefCell::default(),
            exported_lines: RefCell::default(),
            last_broadcast: RefCell::new(last_broadcast),
        }
    }

    pub fn get_last_status(&self, session_id: &str) -> Value {
        let events = self.events.borrow();
        let last = events.iter().rfind(|(id, event)| id == session_id && event["type"] == "status");
        last.map(|(_, status)| status.clone()).unwrap_or_default()
    }

    fn broadcast(&self, session_id: &str, method: &'static str, arguments: Value) {
        for page in self.browser.pages.borrow().iter().filter(|page| page.number != self.number) {
            let Some(engine) = page.engine.borrow().upgrade() else { continue };
            let id = session_id.to_string();
            let command = create_command(method, arguments.clone());
            let done = CancellationToken::default();
            let delivery = self.sleep(1);
            let previous = page.last_broadcast.replace(done.clone());
            page.spawn(Box::pin(async move {
                delivery.await;
                previous.await;
                engine.run(Some(&id), command, CancellationToken::default()).await.ok();
                done.cancel();
            }));
        }
    }
}

impl Host for Page {
    fn now(&self) -> f64 {
        START_OF_2026 + self.browser.executor.now() as f64
    }

    fn random_id(&self) -> String {
        format!("tab{:011}", self.number)
    }

    fn sleep(&self, milliseconds: u32) -> LocalBoxFuture<'static, ()> {
        self.browser.executor.sleep(milliseconds)
    }

    fn yield_now(&self) -> LocalBoxFuture<'static, ()> {
        self.sleep(0)
    }

    fn spawn(&self, task: LocalBoxFuture<'static, ()>) {
        self.browser.executor.spawn(self.is_dead.clone(), task);
    }

    fn emit(&self, session_id: &str, event: &Event) {
        if self.is_dead.get() {
            return;
        }
        let event = to_json(event);
        if event["type"] == "committed" {
            self.broadcast(session_id, "refresh", json!({}));
        } else if event["type"] == "status"
            && event["ownState"] != self.get_last_status(session_id)["ownState"].as_str().unwrap_or("idle")
        {
            self.broadcast(session_id, "observe", json!({ "state": event["ownState"] }));
        }
        self.events.borrow_mut().push((session_id.into(), event));
    }

    fn call(&self, _: &str, callback: &Callback) -> Box<dyn CallbackHandle> {
        let callback = to_json(callback);
        let mut model = self.browser.model.borrow_mut();
        let response = match as_str(&callback["type"]) {
            "chat" => model.chat(&callback["request"]),
            "compactor" => model.compact(&callback),
            "tool" => model.run_tool(&callback["call"]["input"]),
            "checkCall" => MockResponse::from_chunks([json!(callback["call"]["name"] == "pay")]),
            other => panic!("no test sets up the callback {other}"),
        };
        Box::new(MockStream { browser: self.browser.clone(), remaining: RefCell::new(response) })
    }

    fn invoke(&self, _: &JsonValue, lines: JsonValue) -> LocalBoxFuture<'static, bool> {
        self.exported_lines.borrow_mut().extend(lines.as_array().unwrap().iter().map(to_json));
        Box::pin(async { true })
    }

    fn detach_blob(&self, blob: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>> {
        Box::pin(std::future::ready(Some(blob.clone())))
    }

    fn read_blob(&self, _: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>> {
        panic!("no test attaches a text Blob")
    }

    fn make_blob(&self, _: &JsonValue, _: &str) -> LocalBoxFuture<'static, Option<JsonValue>> {
        panic!("no test applies a Blob")
    }

    fn sample_file(&self, content: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>> {
        let payload =
            content.as_string().and_then(|url| Some(JsonValue::from_serializable(url.split_once(',')?.1)));
        Box::pin(std::future::ready(payload))
    }

    fn digest(&self, content: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>> {
        Box::pin(std::future::ready(Some(JsonValue::from_serializable(&hash_text_32(
            &to_json(content).to_string(),
        )))))
    }

    fn lock(&self, session_id: &str) -> Box<dyn LockRequest> {
        let mut locks = self.browser.locks.borrow_mut();
        let queue = locks.entry(session_id.into()).or_default().clone();
        let granted = Rc::new(CancellationToken::default());
        queue.borrow_mut().push_back(granted.clone());
        queue.borrow()[0].cancel();
        Box::new(MockLockRequest { queue, granted })
    }

    fn is_busy_elsewhere(&self, session_id: &str) -> LocalBoxFuture<'static, bool> {
        let is_held =
            self.browser.locks.borrow().get(session_id).is_some_and(|queue| !queue.borrow().is_empty());
        Box::pin(async move { is_held })
    }

    /// A live tab always responds, and a crashed one holds no lock.
    fn ping(&self, _: &str) -> LocalBoxFuture<'static, bool> {
        Box::pin(async { true })
    }

    fn client_window(&self, _: bool) -> Option<u32> {
        None
    }

    fn count_tokens(&self, _: &str) -> Option<u32> {
        None
    }
}

struct MockStream {
    browser: Rc<Browser>,
    remaining: RefCell<MockResponse>,
}

impl CallbackHandle for MockStream {
    fn next(&self) -> LocalBoxFuture<'static, Result<Option<JsonValue>, CallbackError>> {
        let remaining = &mut *self.remaining.borrow_mut();
        let chunk = remaining.chunks.pop_front();
        let ending = remaining.ending.clone();
        let delay = self.browser.executor.sleep(remaining.delay_ms);
        Box::pin(async move {
            delay.await;
            match (chunk, ending) {
                (Some(chunk), _) => Ok(Some(JsonValue::from_serializable(&chunk))),
                (None, StreamEnd::Done) => Ok(None),
                (None, StreamEnd::Stall) => pending().await,
                (None, StreamEnd::Throws(message)) => Err(CallbackError {
                    description: format!("message: {message}"),
                    message,
                    ..CallbackError::default()
                }),
            }
        })
    }
}

pub type LockQueue = Rc<RefCell<VecDeque<Rc<CancellationToken>>>>;

struct MockLockRequest {
    queue: LockQueue,
    granted: Rc<CancellationToken>,
}

impl LockRequest for MockLockRequest {
    fn granted(&self) -> LocalBoxFuture<'static, bool> {
        let granted = CancellationToken::clone(&self.granted);
        Box::pin(async move {
            granted.await;
            true
        })
    }
}

impl Drop for MockLockRequest {
    fn drop(&mut self) {
        let mut queue = self.queue.borrow_mut();
        queue.retain(|granted| !Rc::ptr_eq(granted, &self.granted));
        if let Some(granted) = queue.front() {
            granted.cancel();
        }
    }
}
