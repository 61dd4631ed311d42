import assert from 'node:assert/strict';
import { test } from 'node:test';
import { prepareMessages } from 'chatfold/context';
import { convertMessages, createHistory, createText, createToolStep } from './support.js';

/** A summary names the range of messages that it covers, so that a test can see which one a prompt contains. */
function createOptions(calls = []) {
  const compactor = (previous, messages) => {
    calls.push(...messages.map(({ sequence }) => sequence));
    return `Covers 0 to ${messages.at(-1).sequence}`;
  };
  return { format: 'openai', contextWindow: 2000, compactor, compaction: { quoteTokens: 200 } };
}

/** Replays `history` turn by turn. Returns the last result, and the `compactedCount` after each compaction. */
async function replayChat(history, options = createOptions()) {
  let result;
  const cuts = [];
  for (let length = 1; length <= history.length; length += 2) {
    result = await prepareMessages(history.slice(0, length), { ...options, state: result?.state });
    if (result.compaction) cuts.push(result.compactedCount);
  }
  return { ...result, cuts };
}

const history = createHistory(81).with(0, { role: 'user', content: 'Always remember that my budget is 5000 EUR.' });
const replayed = await replayChat(history);

function reverseKeys(value) {
  if (Array.isArray(value)) return value.map(reverseKeys);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value)
      .map(([key, item]) => [key, reverseKeys(item)])
      .toReversed(),
  );
}

test('the state contains no text of the history, although the prompt quotes it', () => {
  assert.match(replayed.messages[0].content, /5000 EUR/);
  assert.doesNotMatch(JSON.stringify(replayed.state), /5000 EUR|garden|Message \d/);
});

test('an edit or a deletion invalidates exactly the summaries that cover the message', async () => {
  assert.ok(replayed.cuts.length >= 4);
  for (const index of replayed.cuts.flatMap((cut) => [cut - 1, cut])) {
    const edited = history.with(index, { ...history[index], content: createText('Edited') });
    for (const messages of [edited, history.toSpliced(index, 1)]) {
      const summarized = [];
      await prepareMessages(messages, { ...createOptions(summarized), state: replayed.state });
      const validCut = replayed.cuts.findLast((cut) => cut <= index) ?? 0;
      assert.equal(summarized[0], validCut === replayed.compactedCount ? undefined : validCut, `message ${index}`);
    }
  }
});

test('an edited value leaves the quotes', async () => {
  const edited = history.with(0, { role: 'user', content: 'Always remember that my budget is 900 EUR.' });
  const { messages } = await prepareMessages(edited, { ...createOptions(), state: replayed.state });
  assert.match(messages[0].content, /900 EUR/);
  assert.doesNotMatch(messages[0].content, /5000 EUR/);
});

test('the state applies to a shorter history, down to the last compacted message', async () => {
  for (const length of [replayed.compactedCount, replayed.compactedCount + 1].filter((count) => count % 2 === 1)) {
    const { messages } = await prepareMessages(history.slice(0, length), { ...createOptions(), state: replayed.state });
    assert.equal(messages.at(-1), history[length - 1]);
  }
});

test('reordered keys, new ids and metadata invalidate nothing', async () => {
  const withTool = [history[0], ...createToolStep('a', { from: 'Oslo', to: 'Bergen' }, 'Found'), ...history.slice(1)];
  const messages = convertMessages(withTool, 'ui');
  const { state, compactedCount } = await prepareMessages(messages, { ...createOptions(), format: 'ui' });
  const reloaded = reverseKeys(messages).map((message) => ({
    ...message,
    id: `db-${message.id}`,
    metadata: { likes: 1 },
  }));
  const result = await prepareMessages(reloaded, { ...createOptions(), format: 'ui', state: reverseKeys(state) });
  assert.deepEqual([result.compaction, result.compactedCount], [null, compactedCount]);
});

test('a foreign or damaged state gives the same request as none', async () => {
  const other = createHistory(81, 'Other');
  const json = JSON.stringify((await prepareMessages(other, createOptions())).state);
  const damagedStates = [
    JSON.parse(json.replaceAll('Covers 0', 'Covers 9')),
    JSON.parse(json.replaceAll(/"messageCount":(\d+)/g, (_, count) => `"messageCount":${count - 1}`)),
    JSON.parse(json.replaceAll(/"checksum":\d+/g, '"checksum":null')),
  ];
  const expected = await prepareMessages(other, createOptions());
  for (const state of [
    replayed.state,
    ...damagedStates,
    json.slice(0, 50),
    7,
    [],
    { checkpoints: [null, {}], turn: 1 },
  ]) {
    const result = await prepareMessages(other, { ...createOptions(), state });
    assert.deepEqual([result.messages, result.compaction], [expected.messages, expected.compaction]);
  }
});

test('the state stays small, and keeps older summaries at growing intervals', async () => {
  const long = createHistory(301);
  const { state, cuts } = await replayChat(long);
  assert.ok(cuts.length > 20 && JSON.stringify(state).length < 20_000);
  for (const index of [200, 240, 270]) {
    const summarized = [];
    await prepareMessages(long.with(index, { role: 'user', content: 'Edited' }), {
      ...createOptions(summarized),
      state,
    });
    assert.ok(
      index - summarized[0] <= long.length - index,
      `an edit of ${index} summarizes again from ${summarized[0]}`,
    );
  }
});

test('a turn that does not compact counts only the new messages', async () => {
  const counted = [];
  const countTokens = (text) => counted.push(text) && text.length / 4;
  const options = { format: 'openai', contextWindow: null, countTokens };
  const { state } = await prepareMessages(history.slice(0, 79), options);
  counted.length = 0;
  const cached = await prepareMessages(history, { ...options, state });
  assert.deepEqual(new Set(counted.join().match(/Message \d+/g)), new Set(['Message 78', 'Message 79', 'Message 80']));
  // After a reply, the meter adds its output to the previous request, without the four tokens of its role markers.
  assert.equal(cached.context.currentTokens + 4, (await prepareMessages(history, options)).context.currentTokens);
});
