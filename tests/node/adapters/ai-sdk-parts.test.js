import assert from 'node:assert/strict';
import { resolveObjectURL } from 'node:buffer';
import { describe, test } from 'node:test';
import { aiSdkVersions, loadAiSdk } from './ai-sdk-versions.js';
import { text } from './support.js';

const createPhoto = (content = 'png', mediaType = 'image/png') => ({
  type: 'file',
  mediaType,
  blob: new Blob([content]),
  name: 'a',
});
const locationPart = { type: 'data', name: 'location', data: { lat: 1 } };

let messageCount = 0;
function createStoredMessage(role, parts) {
  const id = `m${messageCount++}`;
  return { id, sessionId: id, sequence: 0, role, parts, createdAt: 1, branch: { index: 0, count: 1 }, metadata: null };
}

for (const version of Object.keys(aiSdkVersions)) {
  const { chatfoldTransport, toUIMessages } = await loadAiSdk(version);

  /**
   * Returns the session calls that `list` causes. The mock session holds `messages`, and returns new Blobs on each
   * read.
   */
  async function recordSessionCalls(list, messages = []) {
    const calls = [];
    const session = {
      id: messages[0]?.sessionId ?? 'new',
      pendingToolCalls: [],
      onEvent: () => () => {},
      getSnapshot: () => ({ messages: structuredClone(messages), hasEarlier: false }),
    };
    for (const method of ['append', 'send', 'edit', 'regenerate']) {
      session[method] = async (...args) => {
        calls.push({ method, args });
        return { outcome: 'completed', reply: null, clippedMessageIds: [] };
      };
    }
    const transport = chatfoldTransport({
      start: async () => session,
      export: async () => new Blob(['{"type":"end"}']),
    });
    const reply = await transport.sendMessages({ chatId: session.id, messages: structuredClone(list) });
    await reply.pipeTo(new WritableStream());
    return calls;
  }

  describe(`Blobs, sources and data on AI SDK ${version}`, () => {
    test('a Blob keeps its URL across reads of its message', async () => {
      const message = createStoredMessage('user', [createPhoto()]);
      const [uiMessage] = toUIMessages([message]);
      const resolvedBlob = resolveObjectURL(uiMessage.parts[0].url);
      assert.deepEqual([resolvedBlob.type, await resolvedBlob.text()], ['image/png', 'png']);
      assert.deepEqual(toUIMessages([structuredClone(message)]), [uiMessage]);

      const [edited] = toUIMessages([{ ...message, parts: [createPhoto('new')], branch: { index: 1, count: 2 } }]);
      assert.equal(await resolveObjectURL(edited.parts[0].url).text(), 'new');
    });

    test('markup in a Blob cannot be opened as a page', () => {
      const [{ parts }] = toUIMessages([
        createStoredMessage('user', [createPhoto('<p>', 'text/html'), createPhoto('<svg>', 'image/svg+xml')]),
      ]);
      const types = parts.map(({ url }) => resolveObjectURL(url).type);
      assert.deepEqual(types, ['text/plain;charset=utf-8', 'application/octet-stream']);
    });

    test('a message with a Blob and data is regenerated, not edited', async () => {
      const messages = [createStoredMessage('user', [createPhoto(), locationPart, text('Look')])];
      const calls = await recordSessionCalls(toUIMessages(messages), messages);
      assert.deepEqual(
        calls.map(({ method }) => method),
        ['regenerate'],
      );
    });

    test('an edit of the text or the data keeps the Blob', async () => {
      for (const change of [{ 1: { type: 'data-location', data: 2 } }, { 2: text('See') }]) {
        const messages = [createStoredMessage('user', [createPhoto(), locationPart, text('Look')])];
        const list = toUIMessages(messages);
        Object.assign(list[0].parts, change);
        const [
          {
            method,
            args: [, [file]],
          },
        ] = await recordSessionCalls(list, messages);
        assert.deepEqual([method, file.url, await file.blob.text()], ['edit', undefined, 'png']);
      }
    });

    test("the app's sources and data are stored, and restored unchanged", async () => {
      const parts = [
        { type: 'source-url', sourceId: 'w', url: 'https://example.com/', providerMetadata: { search: { rank: 1 } } },
        { type: 'source-document', sourceId: 'p', mediaType: 'application/pdf', title: 'Atlas', filename: 'atlas.pdf' },
        { type: 'data-location', data: locationPart.data },
      ];
      const [append, send] = await recordSessionCalls([
        { id: 'a', role: 'assistant', parts },
        { id: 'q', role: 'user', parts: [...parts, text('And?')] },
      ]);
      const [[{ content }]] = append.args;
      assert.deepEqual(
        content.map(({ type }) => type),
        ['source', 'source', 'data'],
      );
      assert.deepEqual(toUIMessages([createStoredMessage('assistant', content)])[0].parts, parts);
      assert.deepEqual(send.args[0], [locationPart, text('And?')]);
    });

    test('a source from another client gets the fields that the SDK requires', () => {
      const sources = [
        { type: 'source', url: 'https://example.com/' },
        { type: 'source', title: 'Atlas' },
      ];
      assert.deepEqual(toUIMessages([createStoredMessage('assistant', sources)])[0].parts, [
        { type: 'source-url', sourceId: 'source-0', url: 'https://example.com/' },
        { type: 'source-document', sourceId: 'source-1', mediaType: 'application/octet-stream', title: 'Atlas' },
      ]);
    });
  });
}
