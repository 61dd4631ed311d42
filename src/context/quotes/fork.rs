//! Copies quotes into a fork that does not contain the quoted messages.

use super::split::hash_quoted_text;
use crate::model::{Message, Part, QuoteSpan, RawJson, ResolvedQuote, Role, ToolCall, Uid};

/// Returns one deleted message per quoted message, with the quotes as its parts, and the spans of those parts.
pub fn create_quote_carriers(
    quotes: &[ResolvedQuote],
    create_uid: &dyn Fn() -> Uid,
) -> (Vec<Message>, Vec<QuoteSpan>) {
    let mut ranks: Vec<usize> = (0..quotes.len()).collect();
    ranks.sort_by_cached_key(|rank| u64::from(quotes[*rank].order));
    let mut messages = Vec::new();
    let mut spans = vec![None; quotes.len()];
    for (depth, message_ranks) in
        (0..).zip(ranks.chunk_by(|previous, next| quotes[*previous].message_id == quotes[*next].message_id))
    {
        let first = &quotes[message_ranks[0]];
        let role = message_ranks
            .iter()
            .map(|rank| quotes[*rank].role)
            .find(|role| *role != Role::User)
            .unwrap_or(Role::User);
        let mut message = Message::new(first.message_id.clone(), role, Vec::new(), first.created_at);
        let uid = create_uid();
        message.deleted = true;
        message.merge_metadata.uid = uid;
        message.merge_metadata.is_quote_carrier = true;
        for (part_index, &rank) in (0..).zip(message_ranks) {
            let text = &quotes[rank].text;
            spans[rank] = Some(QuoteSpan {
                message_uid: uid,
                depth,
                part_index,
                start: 0,
                end: text.len() as u32,
                text_hash: hash_quoted_text(text),
            });
            message.parts.push(to_part(&quotes[rank], role));
        }
        messages.push(message);
    }
    (messages, spans.into_iter().flatten().collect())
}

fn to_part(quote: &ResolvedQuote, message_role: Role) -> Part {
    if quote.role != message_role {
        return Part::user_text(quote.text.clone());
    }
    let Some(name) = quote.tool.clone() else { return Part::text(quote.text.clone()) };
    Part::ToolResult(
        ToolCall { name, ..ToolCall::default() }.to_result(Ok(RawJson::from_string(&quote.text))),
    )
}
