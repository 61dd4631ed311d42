import type { Message } from 'chatfold';

/**
 * History stores a summary after the recent messages that were kept. This moves it to just after the last message that
 * it covers, or to the top if those messages are not loaded.
 */
export function moveSummariesToCutPoints(messages: readonly Message[]) {
  const rows: Message[] = [];
  const pendingSummaries = new Map<string | null, Message>();
  for (const message of messages.toReversed()) {
    if (message.role === 'summary') {
      pendingSummaries.set(message.id, message);
      continue;
    }
    const summary = pendingSummaries.get(message.compactedIntoMessageId);
    if (summary) rows.push(summary);
    pendingSummaries.delete(message.compactedIntoMessageId);
    rows.push(message);
  }
  return [...rows, ...pendingSummaries.values()].reverse();
}

/**
 * A message's key is derived from the previous message. Its branches thus share a key, and the arrows keep the focus.
 */
export function getRowKey(rows: readonly Message[], index: number) {
  if (rows[index]?.role === 'summary') return `summary ${rows[index].id}`;
  let previousIndex = index - 1;
  while (rows[previousIndex]?.role === 'summary') previousIndex--;
  return `after ${rows[previousIndex]?.id ?? ''}`;
}
