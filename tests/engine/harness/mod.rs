//! A simulated browser whose tabs share a store, locks, a clock and a mock model.

mod executor;
mod host;
mod model;
mod provider;
mod store;
mod tab;
mod text_fixtures;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    pin::pin,
    rc::Rc,
    task::{Context, Poll, Waker},
};

use chatfold::{
    platform::JsonValue,
    ports::{KeyRange, Put, Record, TABLES, Table, WriteBatch},
    store::MemoryStore,
};
pub use model::{
    MockModel, MockResponse, ReasoningStyle, RecordedRequest, STALE_FACT, StreamEnd, create_tool_call,
    parse_word_limit,
};
pub use provider::{OverflowFormat, Tokenizer};
use serde_json::Value;
pub use store::StoreFault;
pub use tab::{CHAT_ID, CommandResult, Promise, Tab};
pub use text_fixtures::{Markers, TextKind, create_fact, create_image, find_markers, format_marker};

#[derive(Default)]
pub struct Browser {
    pub executor: Rc<executor::Executor>,
    model: RefCell<MockModel>,
    store: MemoryStore,
    locks: RefCell<BTreeMap<String, host::LockQueue>>,
    pages: RefCell<Vec<Rc<host::Page>>>,
    opened_tab_count: Cell<usize>,
}

impl Browser {
    fn new(model: MockModel) -> Self {
        Self { model: RefCell::new(model), ..Self::default() }
    }

    fn copy(&self) -> Self {
        let model = self.model.borrow().copy().into();
        let store = self.store.clone();
        let opened_tab_count = self.opened_tab_count.clone();
        let copy = Self { model, store, opened_tab_count, ..Self::default() };
        copy.executor.advance(self.executor.now());
        copy
    }

    fn next_tab_number(&self) -> usize {
        self.opened_tab_count.replace(self.opened_tab_count.get() + 1)
    }

    /// Overwrites the message record that contains `text` with invalid JSON.
    pub fn corrupt_message_record(&self, text: &str) {
        let table = Table::Records;
        let range = KeyRange { table, from: String::new(), to: Some(char::MAX.into()) };
        let get_text =
            |record: &Record| if let Record::Value(value) = record { value.as_string() } else { None };
        let records = self.store.answer(&range.clone().all());
        let index =
            records.iter().position(|record| get_text(record).is_some_and(|json| json.contains(text)));
        let from = get_text(&self.store.answer(&range.keys())[index.unwrap()]).unwrap();
        let record = Record::Value(JsonValue::from_serializable("{corrupt"));
        let put = Put { key: KeyRange { table, from, to: None }, record, order: None };
        self.store.apply(&WriteBatch { puts: vec![put], ..WriteBatch::default() });
    }

    /// Returns every stored record. A binary record is an empty string.
    pub fn dump_records(&self) -> Vec<String> {
        let read_table = |table| {
            self.store.answer(&KeyRange { table, from: String::new(), to: Some(char::MAX.into()) }.all())
        };
        let get_text = |record| {
            if let Record::Value(value) = record { value.as_string().unwrap() } else { String::new() }
        };
        TABLES.into_iter().flat_map(read_table).map(get_text).collect()
    }
}

fn poll_ready<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("the future is pending"),
    }
}

fn create_command(method: &str, mut arguments: Value) -> JsonValue {
    arguments["type"] = method.into();
    JsonValue::from_serializable(&arguments)
}

fn to_json(value: &impl serde::Serialize) -> Value {
    serde_json::to_value(value).unwrap()
}

#[track_caller]
pub fn as_str(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn as_array(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not an array"))
}

/// Returns the concatenated text parts of a message view.
pub fn get_message_text(view: &Value) -> String {
    let parts = as_array(&view["record"]["parts"]).iter();
    parts.filter(|part| part["type"] == "text").map(|part| as_str(&part["text"])).collect()
}
