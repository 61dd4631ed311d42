import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import { anthropicClient } from 'chatfold/anthropic';
import { openAiClient } from 'chatfold/openai';

const startSession = async (client) => (await openSessions({ storage: 'memory', client })).start();

const createPdf = (pageCount, padding) =>
  new TextEncoder().encode(`%PDF-1.4 ${'x'.repeat(padding)} endobj <</Type/Pages/Kids[]/Count ${pageCount}>> endobj`);

test('a PDF is estimated by the page tree at its end, as a Blob and as a data URL of any length', async () => {
  const session = await startSession(() => 'Read.');
  for (const padding of [3000, 100_000, 300_000, 300_001, 300_002]) {
    const bytes = createPdf(7, padding);
    const url = `data:application/pdf;base64,${bytes.toBase64()}`;
    for (const content of [{ blob: new Blob([bytes]) }, { url }]) {
      const { tokens } = await session.preview([{ type: 'file', mediaType: 'application/pdf', ...content }]);
      assert.equal(tokens.draft, 7 * 1600 + 4);
    }
  }
});

test('an imported PDF is estimated by its page tree, in a chat of any size', async () => {
  const estimateImport = async (padding) => {
    const bytes = createPdf(3, padding);
    const url = `data:application/pdf;base64,${bytes.toBase64()}`;
    const lines = [
      { type: 'chatfold', version: 2 },
      { type: 'session', id: 'a' },
      { type: 'message', id: 'pdf', role: 'user', parts: [{ type: 'file', mediaType: 'application/pdf', url }] },
      { type: 'sessionEnd' },
      { type: 'end' },
    ];
    const sessions = await openSessions({ storage: 'memory', client: () => 'Read.' });
    await sessions.import(new Blob([lines.map((line) => JSON.stringify(line)).join('\n')]));
    return (await (await sessions.get('a')).preview()).tokens.messages;
  };
  assert.deepEqual([await estimateImport(3000), await estimateImport(2 << 20)], [3 * 1600 + 4, 3 * 1600 + 4]);
});

for (const [createClient, frames] of [
  [openAiClient, [{ choices: [{ index: 0, delta: { content: 'Seen.' }, finish_reason: 'stop' }] }]],
  [anthropicClient, [{ type: 'message_delta', delta: { stop_reason: 'end_turn' } }, { type: 'message_stop' }]],
]) {
  test(`only the message of a file that ${createClient.name} sends as a note is in clippedMessageIds`, async () => {
    const body = frames.map((frame) => `data: ${JSON.stringify(frame)}\n\n`).join('');
    const fetch = async () => new Response(body, { headers: { 'content-type': 'text/event-stream' } });
    const session = await startSession(
      createClient({ baseUrl: 'http://127.0.0.1:1/v1', apiKey: 'key', model: 'model', fetch }),
    );
    const sendFile = (mediaType) =>
      session.send([{ type: 'file', mediaType, blob: new Blob(['content']) }], { id: mediaType.split('/')[1] });
    assert.deepEqual((await sendFile('image/png')).clippedMessageIds, []);
    assert.deepEqual((await sendFile('application/zip')).clippedMessageIds, ['zip']);
    assert.deepEqual((await sendFile('image/gif')).clippedMessageIds, ['zip']);
  });
}
