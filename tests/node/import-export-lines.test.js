// What the converter writes, before any store reads it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createLibreChatMessage, samples, START_TIME } from './import/fixtures.js';
import { recordExportLines } from './import/setup.js';

const recordMessageLines = async (value) => (await recordExportLines(value)).filter(({ type }) => type === 'message');
const textPart = (value) => ({ type: 'text', text: value });

/** Returns the session id, message id and date of each message, from which the store derives its key. */
async function getMessageKeys(value) {
  const [, session, ...lines] = await recordExportLines(value);
  return lines.filter(({ type }) => type === 'message').map(({ id, createdAt }) => `${session.id} ${id} ${createdAt}`);
}

/** Each adds one message to its sample, on the first branch where the format has branches. */
const appendMessage = {
  chatGpt([{ mapping }]) {
    const message = { author: { role: 'user' }, create_time: START_TIME / 1000 + 99, content: { parts: ['More'] } };
    mapping.more = { message, parent: 'a2', children: [] };
  },
  claude: ([chat]) =>
    chat.chat_messages.push({ uuid: 'more', parent_message_uuid: 'a1', sender: 'human', text: 'More' }),
  openWebUi([{ chat }]) {
    chat.history.messages.more = { parentId: 'a1', role: 'user', content: 'More' };
  },
  libreChat: (chat) => chat.messages.push(createLibreChatMessage('more', 'a1', true, 99, { text: 'More' })),
  aiSdk: (list) => list.push({ id: 'more', role: 'user', parts: [textPart('More')] }),
  openAi: (list) => list.push({ role: 'user', content: 'More', createdAt: START_TIME }),
};

for (const name of Object.keys(appendMessage)) {
  const sample = samples[name];
  test(`${name}: a message keeps its id and date when the chat grows`, async () => {
    const longer = structuredClone(sample);
    appendMessage[name](longer);
    const [before, after] = [await getMessageKeys(sample), await getMessageKeys(longer)];
    assert.equal(after.length, before.length + 1);
    assert.deepEqual(
      after.filter((key) => before.includes(key)),
      before,
    );
  });
}

test('AI SDK: sources and data are kept, and do not change the session id', async () => {
  const createChat = (userParts, replyParts) => [
    { id: 'q', role: 'user', parts: [textPart('Which?'), ...userParts] },
    { id: 'a', role: 'assistant', parts: [textPart('An oak.'), ...replyParts] },
  ];
  const web = { type: 'source-url', sourceId: 'w', url: 'https://example.com/oak', title: 'Oaks' };
  const paper = { type: 'source-document', sourceId: 'p', mediaType: 'application/pdf', title: 'Atlas' };
  const script = { type: 'source-url', sourceId: 's', url: 'javascript:alert(1)' };
  const chat = createChat([{ type: 'data-place', data: { lat: 1 } }, web], [web, paper, script]);

  const [question, reply] = await recordMessageLines(chat);
  assert.deepEqual(question.parts, [textPart('Which?'), { type: 'data', name: 'place', data: { lat: 1 } }]);
  assert.deepEqual(reply.parts.slice(1), [
    { type: 'source', url: web.url, title: 'Oaks', providerData: { aiSdk: { sourceId: 'w' } } },
    { type: 'source', title: 'Atlas', providerData: { aiSdk: { sourceId: 'p', mediaType: 'application/pdf' } } },
    { type: 'source', title: script.url, providerData: { aiSdk: { sourceId: 's' } } },
  ]);
  assert.deepEqual(await getMessageKeys(chat), await getMessageKeys(createChat([], [])));
});

test('Open WebUI: each cited page or file is one source', async () => {
  const page = { source: 'https://example.com/tides', title: 'Tides' };
  const sources = [{ source: { name: 'web search' }, metadata: [page, page] }, { source: { name: 'ports.pdf' } }];
  const [reply] = await recordMessageLines({
    chat: { messages: [{ role: 'assistant', content: 'At noon.', sources }] },
  });
  assert.deepEqual(reply.parts.slice(1), [
    { type: 'source', url: page.source, title: 'Tides' },
    { type: 'source', title: 'ports.pdf' },
  ]);
});
