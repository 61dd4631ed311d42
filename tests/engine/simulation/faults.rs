//! Injects each kind of store fault at each store call of an action.

use serde_json::{Value, json};

use super::{
    Chat,
    actions::{Action, InjectedFault, assert_json_eq},
};
use crate::harness::{
    CHAT_ID, MockModel, MockResponse, StoreFault, Tab, as_array, create_fact, create_tool_call,
};

const WINDOW: u32 = 4000;

/// Creates a chat with a full block, two summaries, a pin and a branch. Its second block is one message short of full.
fn create_long_chat() -> Chat {
    let options = json!({ "memory": true, "titles": true, "recall": { "auto": true } });
    let mut chat = Chat::new(Tab::start(MockModel::new(WINDOW), options, json!({ "contextWindow": WINDOW })));
    let actions = [
        chat.create_append(70, 3),
        Action::Compact { through: Some(30) },
        Action::Pin(4, true),
        Action::Edit(40, chat.create_parts(3), vec![MockResponse::from_text("Edited.")]),
        chat.create_append(60, 3),
        Action::Compact { through: Some(80) },
        chat.create_append(23, 3),
    ];
    for action in actions {
        chat.perform_action(action, None);
    }
    assert_eq!(chat.history.len(), 127);
    chat
}

/// Runs `attempt` with each fault at each store call, until the fault is scheduled after the last call.
fn run_with_each_fault(attempt: impl Fn(&mut Chat, InjectedFault) -> bool) {
    let original = create_long_chat();
    for fault in StoreFault::ALL {
        for calls in 0.. {
            let mut chat = original.copy();
            let was_fault_triggered = attempt(&mut chat, InjectedFault::Store(fault, calls));
            chat.check_recovery();
            if !was_fault_triggered {
                assert!(calls > 1, "the action made no store call");
                break;
            }
        }
    }
}

fn run_action_with_each_fault(action: impl Fn(&mut Chat) -> Action) {
    run_with_each_fault(|chat, injected_fault| {
        let action = action(chat);
        chat.perform_action(action, Some(injected_fault))
    });
}

#[test]
fn a_turn_with_tools_that_fills_a_block() {
    run_with_each_fault(|chat, injected_fault| {
        let lookup = create_tool_call("lookup", json!({ "marker": chat.next_marker(), "words": 5 }));
        let note =
            create_tool_call("memory", json!({ "command": "create", "path": "day", "content": "Monday." }));
        let slow = MockResponse {
            delay_ms: 700,
            ..MockResponse::from_chunks(["It ", "is ", "on ", "Monday."].map(Value::from))
        };
        let send = Action::Send(chat.create_parts(5), vec![MockResponse::from_chunks([lookup, note]), slow]);
        let was_fault_triggered = chat.perform_action(send, Some(injected_fault));
        assert!(chat.tab().model().tool_run_count <= 1);
        was_fault_triggered
    });
}

#[test]
fn a_turn_that_compacts_first() {
    run_action_with_each_fault(|chat| {
        Action::Send(chat.create_parts(2600), vec![MockResponse::from_text("That is long.")])
    });
}

#[test]
fn a_turn_that_compacts_afterwards() {
    run_action_with_each_fault(|chat| {
        Action::Send(
            chat.create_parts(5),
            vec![MockResponse::from_text(&create_fact(chat.next_marker(), 3000))],
        )
    });
}

#[test]
fn a_compaction() {
    run_action_with_each_fault(|_| Action::Compact { through: None });
}

#[test]
fn an_append_of_several_blocks() {
    run_action_with_each_fault(|chat| chat.create_append(150, 3));
}

#[test]
fn an_edit_inside_a_full_block() {
    run_action_with_each_fault(|chat| {
        Action::Edit(50, chat.create_parts(5), vec![MockResponse::from_text("Edited again.")])
    });
}

#[test]
fn a_regeneration() {
    run_action_with_each_fault(|_| Action::Regenerate(122, vec![MockResponse::from_text("Once more.")]));
}

#[test]
fn a_branch_switch() {
    run_action_with_each_fault(|_| Action::Switch(40, 0));
}

#[test]
fn a_deletion_of_a_summarized_message() {
    run_action_with_each_fault(|_| Action::Delete(10));
}

#[test]
fn an_undo() {
    run_action_with_each_fault(|_| Action::Undo);
}

/// Returns the history lines of the chat's export, or `None` if the chat does not exist.
fn export_history(chat: &Chat) -> Option<Value> {
    let lines = chat.tab().export().inspect_err(|error| assert_eq!(error["code"], "not-found")).ok()?;
    Some(as_array(&lines).iter().filter(|line| line["type"] != "session").cloned().collect())
}

/// Checks that an import is atomic under each fault, and that a second import completes it.
fn run_import_with_each_fault(prepare: impl Fn(&mut Chat, &Value)) {
    run_with_each_fault(|chat, injected_fault| {
        let older = chat.tab().export().unwrap();
        let note = json!({ "path": "own", "content": "For this chat.", "sessionId": CHAT_ID });
        chat.tab().run_global("saveNote", json!({ "note": note })).unwrap();
        let backlog = chat.create_append(20, 3);
        chat.perform_action(backlog, None);
        let expected = export_history(chat);
        let import = json!({ "lines": chat.tab().export().unwrap() });
        prepare(chat, &older);
        let before = export_history(chat);
        let (outcome, was_fault_triggered) =
            chat.run_with_fault("importSession", import.clone(), Some(injected_fault));
        let after = export_history(chat);
        if after != before || matches!(outcome, Some(Ok(_))) {
            assert_json_eq(
                &json!(after),
                &json!(expected),
                &format!("the import was partial, with {injected_fault:?}"),
            );
        }
        chat.tab().run_global("importSession", import).unwrap();
        assert_json_eq(&json!(export_history(chat)), &json!(expected), "a second import differs");
        chat.tab().run_global("get", json!({ "id": CHAT_ID })).unwrap();
        chat.read_history();
        chat.check_invariants();
        was_fault_triggered
    });
}

#[test]
fn an_import_of_a_new_chat() {
    run_import_with_each_fault(|chat, _| {
        chat.tab().run_global("delete", json!({ "id": CHAT_ID })).unwrap();
        let mut leftover = chat.tab().browser.dump_records();
        leftover.retain(|record| !record.contains("ferries"));
        assert_eq!(leftover, [""], "only the global note and its empty marker remain");
    });
}

#[test]
fn an_import_that_extends_a_chat() {
    run_import_with_each_fault(Chat::reimport);
}
