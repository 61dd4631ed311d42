import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';

const toMessages = (texts) => texts.map((content, index) => ({ role: index % 2 ? 'assistant' : 'user', content }));
const createFillerTexts = (count) => Array.from({ length: count }, (_, index) => `Small talk, round ${index}.`);
const getHighlights = (hit) => hit.highlights.map(([start, end]) => hit.snippet.slice(start, end));

async function openChat(t, texts, options) {
  const sessions = await openSessions({ storage: 'memory', client: () => 'Noted.', ...options });
  t.after(() => sessions.close());
  const session = await sessions.start();
  await session.append(toMessages(texts));
  const findSnippets = async (query, more) => (await sessions.search(query, more)).map((hit) => hit.snippet);
  return { sessions, session, findSnippets };
}

test('a hit names its message and marks the match in UTF-16 offsets', async (t) => {
  const { sessions, session } = await openChat(t, ['Hello', '😀 <b>Crème</b> brûlée', 'Thanks']);
  const message = (await session.getMessages()).messages[1];
  const [{ score, ...hit }, ...others] = await sessions.search('creme');
  assert.deepEqual(others, []);
  assert.ok(score > 0);
  assert.deepEqual(hit, {
    sessionId: session.id,
    messageId: message.id,
    sequence: message.sequence,
    compacted: false,
    snippet: '😀 <b>Crème</b> brûlée',
    highlights: [[6, 11]],
  });
});

test('finds forms, prefixes, phrases, codes and words of scripts without spaces', async (t) => {
  const { sessions } = await openChat(t, [
    'She bought two paintings in ŁÓDŹ',
    'Kubernetes upgrade: ticket QX-4471',
    'Ticket QX-4472 costs 4471',
    'the red blue flag, not the blue red one',
    'blue and red',
    '我明天去北京看猫',
    'ｶﾞｲﾄﾞは東京の天気を見た',
    'ฉันชอบภาษาไทยมาก',
    'ΟΔΌΣ και Ёлка',
  ]);
  for (const [query, expected] of [
    ['buy painted', ['bought', 'paintings']],
    ['lodz', ['ŁÓDŹ']],
    ['kuber', ['Kubernetes']],
    ['qx-4471', ['QX-4471']],
    ['"red blue"', ['red blue']],
    ['北京', ['北京']],
    ['猫', ['猫']],
    ['ガイド 天気', ['ｶﾞｲﾄﾞ', '天気']],
    ['ภาษา', ['ภาษา']],
    ['οδος елка', ['ΟΔΌΣ', 'Ёлка']],
  ]) {
    assert.deepEqual((await sessions.search(query)).map(getHighlights), [expected], query);
  }
});

test('a query without words finds nothing, and unusual queries do not fail', async (t) => {
  const { findSnippets } = await openChat(t, ['What is (a+b)*c?']);
  for (const query of ['', '  ', '"', '""', '.*', '\\', '\0', '\ud83d', 'z'.repeat(1_000_000)]) {
    assert.deepEqual(await findSnippets(query), []);
  }
  assert.deepEqual(await findSnippets('what is'), ['What is (a+b)*c?']);
});

test('the message with all the words ranks first, and its adjacent messages are not hits', async (t) => {
  const texts = [
    'Is there a ferry?',
    'Ask at the harbour',
    'Will do',
    ...createFillerTexts(80),
    'The ferry left the harbour',
  ];
  const { findSnippets } = await openChat(t, texts);
  const [first, ...others] = await findSnippets('ferry harbour');
  assert.equal(first, 'The ferry left the harbour');
  assert.deepEqual(others.sort(), ['Ask at the harbour', 'Is there a ferry?']);
});

test('searches all sessions or one, best first, up to the limit', async (t) => {
  const { sessions, findSnippets } = await openChat(t, createFillerTexts(150));
  const other = await sessions.start({ private: true });
  await other.append(toMessages(['A round table']));
  assert.equal((await findSnippets('round')).length, 20);
  assert.deepEqual(await findSnippets('round', { sessionId: other.id }), ['A round table']);
  const scores = (await sessions.search('round', { limit: 500 })).map((hit) => hit.score);
  assert.equal(scores.length, 151);
  assert.deepEqual(
    scores,
    scores.toSorted((a, b) => b - a),
  );
});

test('a phrase is found behind many messages that have its words in another order', async (t) => {
  const expectedText = 'It was red blue, as far as anyone there could tell';
  const { findSnippets } = await openChat(t, [expectedText, ...Array(600).fill('blue red')]);
  assert.deepEqual(await findSnippets('"red blue"'), [expectedText]);
});

test('a long message gives a short snippet around the match', async (t) => {
  const { sessions } = await openChat(t, [`${'hay '.repeat(100_000)}needle ${'hay '.repeat(100)}`]);
  const [hit] = await sessions.search('needle');
  assert.match(hit.snippet, /^…(hay )+needle( hay)+…$/);
  assert.ok(hit.snippet.length < 400);
  assert.deepEqual(getHighlights(hit), ['needle']);
});

test('compacted messages are found, and summaries are not', async (t) => {
  const compactor = () => 'A zebra and a giraffe came up.';
  const { sessions, session } = await openChat(t, ['I saw a zebra', ...createFillerTexts(99)], { compactor });
  await session.compact();
  const hits = await sessions.search('zebra');
  assert.deepEqual(
    hits.map((hit) => [hit.snippet, hit.compacted]),
    [['I saw a zebra', true]],
  );
  assert.deepEqual(await sessions.search('giraffe'), []);
});

test('the index follows turns, edits, branches and deletions', async (t) => {
  const { sessions, session, findSnippets } = await openChat(t, ['An old walrus', ...createFillerTexts(61)]);
  await session.send('I saw a zebra', { id: 'seen' });
  await session.send('And a heron');
  assert.deepEqual(await findSnippets('noted'), ['Noted.', 'Noted.']);

  await session.edit('seen', 'I saw a giraffe');
  assert.deepEqual(await findSnippets('zebra heron giraffe'), ['I saw a giraffe']);

  await session.switchBranch((await sessions.search('giraffe'))[0].messageId, 0);
  assert.deepEqual((await findSnippets('zebra heron giraffe')).sort(), ['And a heron', 'I saw a zebra']);

  await session.deleteMessage((await sessions.search('walrus'))[0].messageId);
  assert.deepEqual(await findSnippets('walrus'), []);
  assert.deepEqual(await findSnippets('heron'), ['And a heron']);

  await sessions.delete(session.id);
  assert.deepEqual(await findSnippets('zebra heron talk'), []);
});

test('each hit is returned once when the blocks need several reads, whether few of them match or all', async (t) => {
  const { sessions, findSnippets } = await openChat(t, createFillerTexts(200));
  const texts = Array.from({ length: 1100 }, (_, index) => `${index % 7 < 3 ? 'Zebra' : 'Heron'} sighting ${index}`);
  for (const [index, content] of texts.entries()) {
    await (await sessions.start({ id: `chat ${index}` })).append([{ role: 'user', content }]);
  }
  for (const word of ['sighting', 'Zebra', '1099']) {
    assert.deepEqual(
      (await findSnippets(word, { limit: 2000 })).sort(),
      texts.filter((text) => text.includes(word)).sort(),
    );
  }
});

test('imported messages are found', async (t) => {
  const source = await openChat(t, [...createFillerTexts(70), 'I saw a zebra']);
  const target = await openChat(t, ['Hello'], { name: 'target' });
  await target.sessions.import(await source.sessions.export());
  assert.deepEqual(await target.findSnippets('zebra'), ['I saw a zebra']);
});

test('an aborted search rejects', async (t) => {
  const { findSnippets } = await openChat(t, createFillerTexts(3));
  await assert.rejects(findSnippets('talk', { signal: AbortSignal.abort() }), { code: 'aborted' });
});
