//! The setting `private` in a call of `start` for an existing chat.

use serde_json::json;

use crate::harness::{CHAT_ID, Tab, as_array};

#[test]
fn start_makes_an_existing_chat_private_and_never_shared() {
    let tab = Tab::with_window(8000);
    let other_tab = tab.open_another_tab();
    for is_private in [true, false] {
        let settings = json!({ "private": is_private, "contextWindow": 4000 });
        other_tab.run_global("start", json!({ "id": CHAT_ID, "settings": settings })).unwrap();
        let lines = tab.export().unwrap();
        let session = as_array(&lines).iter().find(|line| line["type"] == "session").unwrap();
        assert_eq!(session["settings"]["private"], true);
        assert_eq!(tab.get_window(), Some(8000));
    }
}
