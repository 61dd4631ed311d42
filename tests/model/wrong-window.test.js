import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import { listModels, openAiClient } from 'chatfold/openai';
import { startLlamaServer } from '../support/llama.js';

const createNote = (day) =>
  `Notes from day ${day} of the walk. We left the hut at ${5 + (day % 4)} o'clock, followed the river for ` +
  `${8 + day} kilometres and climbed to a pass at ${1500 + day * 37} metres. The weather turned in the afternoon, ` +
  `so we waited under a rock until the rain had gone, then came down through larch woods to a village where supper ` +
  `cost ${10 + day} euros. What should we take care of tomorrow? Answer in one sentence.`;

test('thirty turns complete at a window of 2,048 that is configured as 8,000, and the meter learns it', async (t) => {
  const server = await startLlamaServer({ model: 'SmolLM2-135M-Instruct', contextWindow: 2048 });
  t.after(server.stop);
  assert.deepEqual(
    (await listModels({ baseUrl: server.baseUrl })).map(({ contextWindow }) => contextWindow),
    [2048],
  );
  const sessions = await openSessions({
    storage: 'memory',
    client: openAiClient({ baseUrl: server.baseUrl, model: 'SmolLM2-135M-Instruct', body: { seed: 1 } }),
    timeoutMs: 600_000,
  });
  t.after(() => sessions.close());
  const session = await sessions.start({ contextWindow: 8000, maxOutputTokens: 48 });
  assert.equal(session.context.maxTokens, 8000);

  const notes = Array.from({ length: 30 }, (_, index) => createNote(index + 1));
  const windows = [];
  for (const text of notes) {
    assert.equal((await session.send(text)).outcome, 'completed');
    windows.push(session.context.maxTokens);
  }
  t.diagnostic(`The meter showed 2,048 from turn ${windows.indexOf(2048) + 1}.`);

  assert.equal(session.context.maxTokens, 2048);
  const { messages } = await session.getMessages({ limit: 200 });
  const getMessagesByRole = (role) => messages.filter((message) => message.role === role);
  assert.deepEqual(
    getMessagesByRole('user').map((message) => message.text),
    notes,
  );
  assert.deepEqual(
    getMessagesByRole('assistant').map((message) => message.status),
    Array(30).fill('complete'),
  );
  assert.ok(messages[0].compacted);
});
