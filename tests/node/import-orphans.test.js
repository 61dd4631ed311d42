// Messages whose parent id matches no message of the export.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { START_TIME } from './import/fixtures.js';
import { switchToAlternative, importIntoNewStore, recordExportLines, getTexts } from './import/setup.js';

/** Each builds a chat from `{ id, parent, role, time }` rows. A message's text is its id. */
const CHAT_BUILDERS = {
  ChatGPT: (rows) => ({
    id: 'c',
    mapping: toMapping(rows, ({ id, parent, role, time }) => ({
      parent,
      message: { author: { role }, create_time: time, content: { content_type: 'text', parts: [id] } },
    })),
  }),
  DeepSeek: (rows) => ({
    id: 'c',
    mapping: toMapping(rows, ({ id, parent, role, time }) => ({
      parent,
      message: { inserted_at: time, fragments: [{ type: role === 'user' ? 'REQUEST' : 'RESPONSE', content: id }] },
    })),
  }),
  Claude: (rows) => ({
    uuid: 'c',
    chat_messages: rows.map(({ id, parent, role, time }) => ({
      uuid: id,
      parent_message_uuid: parent ?? '00000000-0000-4000-8000-000000000000',
      sender: role,
      created_at: time,
      text: id,
    })),
  }),
  'Open WebUI': (rows) => ({
    id: 'c',
    history: {
      messages: toMapping(rows, ({ id, parent, role, time }) => ({
        parentId: parent,
        role,
        timestamp: time,
        content: id,
      })),
    },
  }),
  LibreChat: (rows) => ({
    conversationId: 'c',
    messages: rows.map(({ id, parent, role, time }) => ({
      messageId: id,
      parentMessageId: parent,
      sender: role,
      createdAt: time,
      text: id,
    })),
  }),
  'llama.cpp': (rows) => ({
    conv: { id: 'c' },
    messages: rows.map(({ id, parent, role, time }) => ({ id, parent, role, timestamp: time, content: id })),
  }),
  Grok: (rows) => createGrokChat(rows, '_id'),
  'Grok with response_id': (rows) => createGrokChat(rows, 'response_id'),
};

const toMapping = (rows, createNode) => Object.fromEntries(rows.map((row) => [row.id, createNode(row)]));

const createGrokChat = (rows, idField) => ({
  conversation: {},
  responses: rows.map(({ id, parent, role, time }) => ({
    [idField]: id,
    parent_response_id: parent,
    sender: role,
    create_time: time,
    message: id,
  })),
});

/** Parses `id<parent` entries. An id that starts with `q` is a user message. */
const parseRows = (links) =>
  links.split(' ').map((link, index) => {
    const [id, parent = null] = link.split('<');
    return { id, parent, role: id.startsWith('q') ? 'user' : 'assistant', time: START_TIME + index * 1000 };
  });

for (const [name, buildChat] of Object.entries(CHAT_BUILDERS)) {
  test(`${name}: a message with an unresolved parent follows the message before it`, async (t) => {
    for (const links of ['q1 a1<q1 q2<x a2<q2', 'q1<w a1<x q2<y a2<z', 'q1<x a1<x q2<x a2<x', 'q1 a1 q2 a2']) {
      const { messages } = await importIntoNewStore(t, buildChat(parseRows(links)));
      assert.deepEqual(getTexts(messages), ['q1', 'a1', 'q2', 'a2'], links);
    }
  });

  test(`${name}: messages with the same unresolved parent, or with none, are alternatives`, async (t) => {
    const { session, messages } = await importIntoNewStore(t, buildChat(parseRows('q0 a0<q0 q1 a1<x a2<x q2<a2')));
    assert.deepEqual(getTexts(messages), ['q1', 'a2', 'q2']);
    assert.equal((await switchToAlternative(session, messages[1], 0)).text, 'a1');
    assert.equal((await switchToAlternative(session, messages[0], 0)).text, 'a0');
  });
}

test('unresolved parents are inferred from the dates, whatever the order in the file', async (t) => {
  const { messages } = await importIntoNewStore(t, CHAT_BUILDERS.ChatGPT(parseRows('q1 a1<q1 q2<x a2<y').reverse()));
  assert.deepEqual(getTexts(messages), ['q1', 'a1', 'q2', 'a2']);
});

test('inferred links do not change derived ids, so a chat that 0.2.0 imported is not duplicated', async () => {
  const [, session, ...lines] = await recordExportLines(
    createGrokChat(parseRows('q1 a1<q1 a2<q1 q2<a1'), 'response_id'),
  );
  const ids = lines.filter(({ type }) => type === 'message').map(({ id, parts }) => [parts[0].text, id]);
  const sessionId = 'grok-c3caa85870478fc97e688b8a';
  assert.equal(session.id, sessionId);
  assert.deepEqual(Object.fromEntries(ids), {
    q1: `${sessionId}-0`,
    a1: `${sessionId}-1`,
    a2: `${sessionId}-2`,
    q2: `${sessionId}-3`,
  });
});
