// Tools that run in parallel, and files in tool results.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { transferExport } from './devices.js';
import { createFailure, neverResolve, getRequestParts, getRequestText, createToolCall } from './model.js';
import { createChat, getHistory, openStore, createTool } from './support.js';

const getOutputs = ({ parts }) => parts.filter(({ type }) => type === 'toolResult').map(({ output }) => output);
const createScreenshot = () => new Blob([new Uint8Array(300_000)], { type: 'image/png' });

async function runToolTurn(execute, settings) {
  const store = await createChat({ tools: { shoot: createTool(execute) } }, settings);
  store.model.reply([createToolCall('shoot')]);
  return { ...store, reply: (await store.session.send('Look')).reply };
}

test('adjacent parallel calls run concurrently, and their results keep their order', async () => {
  const log = [];
  let release;
  const runTool = async ({ n }) => {
    log.push(`start ${n}`);
    // The first call finishes only after the second has started.
    await (n === 1 ? new Promise((resolve) => (release = resolve)) : n === 2 && setTimeout(release));
    return log.push(`end ${n}`) && n;
  };
  const { session, model } = await createChat({
    tools: { read: createTool(runTool, { parallel: true }), write: createTool(runTool) },
  });
  model.reply(['read', 'read', 'write', 'read'].map((name, at) => createToolCall(name, { n: at + 1 })));
  assert.deepEqual(getOutputs((await session.send('Go')).reply), [1, 2, 3, 4]);
  assert.deepEqual(log, ['start 1', 'start 2', 'end 2', 'end 1', 'start 3', 'end 3', 'start 4', 'end 4']);
});

test('a stop keeps the result of a parallel call that had finished', async () => {
  const read = createTool(
    (_, { toolCallId }) => (toolCallId === 'slow' ? neverResolve() : setTimeout(session.stop) && 'Read.'),
    {
      parallel: true,
    },
  );
  const { session, model } = await createChat({ tools: { read } });
  model.reply(['slow', 'quick'].map((id) => createToolCall('read', {}, { id })));
  const results = (await session.send('Go')).reply.parts.slice(2);
  assert.deepEqual(
    results.map(({ id, isError }) => [id, isError]),
    [
      ['quick', undefined],
      ['slow', true],
    ],
  );
});

test('a Blob that a tool returns is a file, which costs what an image does and survives an export', async () => {
  const store = await runToolTurn(() => ({ page: 'Home', shot: createScreenshot() }));
  const [{ output, files }] = getRequestParts(store.model.getLastRequest(), 'toolResult');
  assert.deepEqual(
    [output, files[0].url.slice(0, 26)],
    [{ page: 'Home', shot: '[File 1: image/png]' }, 'data:image/png;base64,AAAA'],
  );
  assert.ok(store.session.context.currentTokens > 800 && store.session.context.currentTokens < 1000);
  const other = await openStore();
  await transferExport(store, other);
  for (const session of [await other.sessions.get(store.session.id), (await store.reload()).session]) {
    assert.equal((await getHistory(session))[1].parts[1].files[0].blob.size, 300_000);
  }
});

test("MCP's image content is a file, and what only looks like it stays JSON", async () => {
  const data = 'AAAA'.repeat(1000);
  const lookalikes = [
    { type: 'image', data: 'See the archive.', mimeType: 'image/png' },
    { type: 'image', data: 'logo' },
    { type: 'row', data, mimeType: 'image/png' },
  ];
  const { reply } = await runToolTurn(() => ({
    content: [{ type: 'image', data, mimeType: 'image/jpeg' }, ...lookalikes],
  }));
  assert.deepEqual(reply.parts[1].output, { content: ['[File 1: image/jpeg]', ...lookalikes] });
  assert.deepEqual(reply.parts[1].files, [
    { type: 'file', mediaType: 'image/jpeg', url: `data:image/jpeg;base64,${data}` },
  ]);
});

test("a data URL, alone or in a file part, and MCP's binary resource are files, and what only looks like them stays JSON", async () => {
  const [data, mediaType] = ['AAAA'.repeat(100_000), 'image/png'];
  const url = `data:${mediaType};base64,${data}`;
  const resource = { type: 'resource', resource: { uri: 'file:///a.png', mimeType: mediaType, blob: data } };
  for (const [returned, name] of [
    [url],
    [{ type: 'file', mediaType, url }],
    [{ type: 'image', mediaType, data: url }],
    [resource, 'file:///a.png'],
  ]) {
    const { session, reply } = await runToolTurn(() => returned);
    const { output, files } = reply.parts[1];
    assert.deepEqual(
      [output, files],
      [`[File 1: ${name ?? mediaType}]`, [{ type: 'file', mediaType, url, ...(name && { name }) }]],
    );
    assert.ok(session.context.currentTokens < 1000);
  }
  const lookalikes = [
    'data:image/png;base64,AAAA is how one starts.',
    'data:text/plain;base64,SGk=',
    { type: 'file', mediaType, url: 'files/logo' },
    { type: 'resource', resource: { uri: 'file:///a.txt', mimeType: 'text/plain', text: 'Hi' } },
  ];
  assert.deepEqual(getOutputs((await runToolTurn(() => lookalikes)).reply), [lookalikes]);
});

test('a text file in a result is sent as its text, and a rejected image as a note', async () => {
  const { session, model } = await createChat({
    tools: { shoot: createTool(() => [new File(['Line one'], 'log.txt', { type: 'text/plain' }), createScreenshot()]) },
  });
  model.reply(
    [createToolCall('shoot')],
    createFailure(Object.assign(new Error('This model takes no images.'), { status: 400 })),
  );
  const { reply } = await session.send('Look');
  assert.match(getRequestText(model.getLastRequest()), /Attached file: log.txt.*Line one.*File omitted: image\/png/);
  assert.deepEqual(
    [getRequestParts(model.getLastRequest(), 'toolResult')[0].files, reply.parts[1].files.length],
    [undefined, 2],
  );
});

test('in a long loop the oldest screenshots are omitted, and the newest is kept', async () => {
  const { session, model } = await createChat(
    { tools: { shoot: createTool(createScreenshot) } },
    { contextWindow: 4000 },
  );
  model.reply(...Array(8).fill([createToolCall('shoot')]));
  await session.send('Look');
  const counts = getRequestParts(model.getLastRequest(), 'toolResult').map(({ files = [] }) => files.length);
  assert.deepEqual([counts[0], counts.at(-1), counts.filter(Boolean).length <= 4], [0, 1, true]);
});

test('a file that the app passes as a result is kept when its reply resumes', async () => {
  const store = await runToolTurn(undefined);
  await store.session.resolveToolCall('call', { output: createScreenshot() });
  assert.equal((await getHistory((await store.reload()).session))[1].parts[1].files[0].blob.size, 300_000);
});
