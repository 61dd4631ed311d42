//! An engine in a simulated tab, with helpers that run its commands.

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
};

use chatfold::{
    engine::Engine,
    model::{InputValue, Options},
    platform::JsonValue,
    ports::{CancellationToken, Host, LocalBoxFuture},
};
use serde_json::{Value, json};

use super::{Browser, MockModel, as_array, as_str, create_command, host::Page, store::Connection, to_json};

/// The id of the session under test.
pub const CHAT_ID: &str = "chat";

pub type CommandResult = Result<Value, Value>;

pub struct Tab {
    pub browser: Rc<Browser>,
    pub connection: Rc<Connection>,
    page: Rc<Page>,
    engine: Rc<Engine>,
    options: Value,
}

pub struct Promise {
    outcome: Rc<RefCell<Option<CommandResult>>>,
    pub signal: CancellationToken,
}

impl Promise {
    /// Returns `None` while the command is pending, which is forever if its tab crashed.
    pub fn outcome(&self) -> Option<CommandResult> {
        self.outcome.borrow().clone()
    }
}

impl Tab {
    /// Opens the first tab of a new browser and starts `CHAT_ID`. `options` overrides a default client and one tool.
    pub fn start(model: MockModel, options: Value, settings: Value) -> Self {
        let schema = json!({ "type": "object", "properties": { "words": { "type": "integer" } } });
        let mut all_options = json!({
            "client": true,
            "tools": { "lookup": { "description": "Looks a thing up.", "inputSchema": schema, "execute": true } },
        });
        all_options.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        let tab = Self::open(&Rc::new(Browser::new(model)), all_options);
        tab.run_global("start", json!({ "id": CHAT_ID, "settings": settings })).unwrap();
        tab
    }

    /// Starts a tab with default options, and with `contextWindow` equal to the model's window.
    pub fn with_window(window: u32) -> Self {
        Self::start(MockModel::new(window), json!({}), json!({ "contextWindow": window }))
    }

    fn open(browser: &Rc<Browser>, options: Value) -> Self {
        let page = Rc::new(Page::new(browser.clone(), browser.next_tab_number()));
        let connection = Rc::new(Connection::new(browser.clone(), page.is_dead.clone()));
        let parsed_options =
            Options::parse(&InputValue::new("", JsonValue::from_serializable(&options))).unwrap();
        let engine = Rc::new(Engine::new(page.clone(), connection.clone(), parsed_options).unwrap());
        page.engine.replace(Rc::downgrade(&engine));
        browser.pages.borrow_mut().push(page.clone());
        Self { browser: browser.clone(), connection, page, engine, options }
    }

    /// Opens another tab with the same options, and opens `CHAT_ID` if it exists.
    pub fn open_another_tab(&self) -> Self {
        self.reopen_in(&self.browser)
    }

    /// Opens a tab in a copy of the browser.
    pub fn copy(&self) -> Self {
        self.reopen_in(&Rc::new(self.browser.copy()))
    }

    fn reopen_in(&self, browser: &Rc<Browser>) -> Self {
        let tab = Self::open(browser, self.options.clone());
        tab.run_global("get", json!({ "id": CHAT_ID })).unwrap();
        tab
    }

    pub fn reload(&mut self) {
        self.crash();
        *self = self.open_another_tab();
    }

    pub fn crash(&self) {
        self.page.is_dead.set(true);
    }

    pub fn is_dead(&self) -> bool {
        self.page.is_dead.get()
    }

    pub fn model(&self) -> RefMut<'_, MockModel> {
        self.browser.model.borrow_mut()
    }

    pub fn spawn_command_in(&self, session_id: Option<&str>, method: &str, arguments: Value) -> Promise {
        self.spawn_command_when(Box::pin(async {}), session_id, method, arguments)
    }

    pub fn spawn_command_after(&self, milliseconds: u32, method: &str, arguments: Value) -> Promise {
        self.spawn_command_when(self.page.sleep(milliseconds), Some(CHAT_ID), method, arguments)
    }

    fn spawn_command_when(
        &self,
        trigger: LocalBoxFuture<'static, ()>,
        session_id: Option<&str>,
        method: &str,
        arguments: Value,
    ) -> Promise {
        let promise = Promise { outcome: Rc::default(), signal: CancellationToken::default() };
        let engine = self.engine.clone();
        let outcome = promise.outcome.clone();
        let signal = promise.signal.clone();
        let session_id = session_id.map(String::from);
        let command = create_command(method, arguments);
        self.page.spawn(Box::pin(async move {
            trigger.await;
            let result = engine.run(session_id.as_deref(), command, signal).await;
            outcome.replace(Some(result.map(|value| to_json(&value)).map_err(|error| to_json(&error))));
        }));
        promise
    }

    pub fn spawn_command(&self, method: &str, arguments: Value) -> Promise {
        self.spawn_command_in(Some(CHAT_ID), method, arguments)
    }

    /// Runs until all tasks are idle, and returns the result of `promise`.
    pub fn wait_for(&self, promise: &Promise) -> CommandResult {
        self.browser.executor.run_until_idle();
        promise.outcome().expect("the call hangs")
    }

    pub fn run(&self, method: &str, arguments: Value) -> CommandResult {
        self.wait_for(&self.spawn_command(method, arguments))
    }

    /// Runs a method of `Sessions`.
    pub fn run_global(&self, method: &str, arguments: Value) -> CommandResult {
        self.wait_for(&self.spawn_command_in(None, method, arguments))
    }

    /// Sends `input`, and asserts that the turn completes.
    #[track_caller]
    pub fn send(&self, input: &str) -> Value {
        let result = self.run("send", json!({ "input": input })).unwrap();
        assert_eq!(result["outcome"], "completed");
        result
    }

    /// Appends messages that alternate between the user and the assistant.
    pub fn append(&self, texts: impl IntoIterator<Item = String>) {
        let message = |(content, role)| json!({ "role": role, "content": content });
        let messages = texts.into_iter().zip(["user", "assistant"].iter().cycle()).map(message);
        self.run("append", json!({ "messages": messages.collect::<Value>() })).unwrap();
    }

    pub fn compact(&self) -> Value {
        self.run("compact", json!({})).unwrap()
    }

    /// Makes every summary request a transcript request.
    pub fn disable_prompt_cache(&self) {
        self.update_settings(json!({ "compaction": { "reusePromptCache": false } }));
    }

    pub fn update_settings(&self, settings: Value) {
        self.run("updateSettings", json!({ "settings": settings })).unwrap();
    }

    pub fn get_history(&self) -> Vec<Value> {
        as_array(&self.run("getMessages", json!({ "limit": 100_000 })).unwrap()["messages"]).to_vec()
    }

    /// Returns the chat's export lines.
    pub fn export(&self) -> CommandResult {
        let outcome = self.run_global("exportSession", json!({ "id": CHAT_ID, "write": true }));
        let lines = self.page.exported_lines.take();
        outcome.map(|_| lines.into())
    }

    pub fn get_status(&self) -> Value {
        self.page.get_last_status(CHAT_ID)
    }

    pub fn get_quotes(&self) -> Value {
        self.get_events("quotes").pop().map_or(json!([]), |event| event["quotes"].clone())
    }

    pub fn get_window(&self) -> Option<u64> {
        self.get_status()["context"]["maxTokens"].as_u64()
    }

    pub fn get_events(&self, kind: &str) -> Vec<Value> {
        let events = self.page.events.borrow();
        events
            .iter()
            .filter(|(id, event)| id == CHAT_ID && event["type"] == kind)
            .map(|(_, event)| event.clone())
            .collect()
    }

    /// Returns the ids of the messages that error events reported as skipped by a summary.
    pub fn get_skipped_ids(&self) -> Vec<String> {
        let mut errors = self.get_events("error");
        errors.retain(|event| event["error"]["details"]["passedOver"] == true);
        errors.iter().map(|event| as_str(&event["error"]["messageId"]).into()).collect()
    }

    pub fn get_compactions(&self) -> Vec<Value> {
        self.get_events("contextCompacted").iter().map(|event| event["compaction"].clone()).collect()
    }

    /// Replays the events as the app's snapshot does, and returns the resulting messages.
    pub fn replay_snapshot(&self) -> Vec<Value> {
        let events = self.page.events.borrow();
        let mut snapshot = Vec::<&Value>::new();
        for (_, event) in events.iter().filter(|(id, _)| id == CHAT_ID) {
            let find_index = |sequence: &Value| {
                snapshot.partition_point(|view| view["sequence"].as_u64() < sequence.as_u64())
            };
            let (range, views) = match as_str(&event["type"]) {
                "page" => {
                    (find_index(&event["from"])..find_index(&event["to"]), as_array(&event["messages"]))
                }
                "stored" => (
                    find_index(&event["message"]["sequence"])..snapshot.len(),
                    std::slice::from_ref(&event["message"]),
                ),
                _ => continue,
            };
            snapshot.splice(range, views);
        }
        snapshot.into_iter().cloned().collect()
    }
}

impl Drop for Tab {
    /// Closes the engine to break its reference cycles, since thousands of leaked tabs would exhaust memory.
    fn drop(&mut self) {
        self.crash();
        self.browser.pages.borrow_mut().retain(|page| !Rc::ptr_eq(page, &self.page));
        if !std::thread::panicking() {
            self.browser.executor.advance(0);
            super::poll_ready(self.engine.run(
                None,
                create_command("close", json!({})),
                CancellationToken::default(),
            ))
            .unwrap();
        }
    }
}
