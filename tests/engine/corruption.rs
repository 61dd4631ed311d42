//! Repair of chats with corrupt records.

use serde_json::json;

use crate::harness::{Tab, as_array, create_fact};

#[test]
fn opening_a_chat_repairs_a_corrupt_message_record_with_or_without_quotes() {
    for (message_count, has_quotes) in [(4, false), (40, true)] {
        let mut tab = Tab::with_window(4000);
        let instruction = "Always answer in French.".to_string();
        tab.append(
            [instruction].into_iter().chain((1..message_count).map(|number| create_fact(number, 200))),
        );
        if has_quotes {
            tab.compact();
        }
        assert_eq!(!as_array(&tab.get_quotes()).is_empty(), has_quotes);
        tab.send("This record becomes corrupt.");
        tab.browser.corrupt_message_record("This record becomes corrupt.");

        tab.reload();

        let list = tab.run_global("list", json!({})).unwrap();
        assert_eq!(list["heads"][0]["damage"], "some messages", "has_quotes: {has_quotes}");
        assert_eq!(!as_array(&tab.get_quotes()).is_empty(), has_quotes);
    }
}
