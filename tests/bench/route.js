// Streams one reply to `useChat` in Chromium, with chatfold's transport around the route and without it.
// Usage: npm run bench:route
import { aiSdkVersions } from '../node/adapters/ai-sdk-versions.js';
import { bundleScript, createHtmlPage, startBrowser } from '../support/browser.js';

const CHUNK_COUNT = 4000;
const RUN_COUNT = 7;
const MAX_OVERHEAD_MS = 1;

const createArray = (count, createItem) => Array.from({ length: count }, (_, index) => createItem(index));
const createTextChunks = (count) => [
  { type: 'text-start', id: 't' },
  ...createArray(count, () => ({ type: 'text-delta', id: 't', delta: 'word ' })),
  { type: 'text-end', id: 't' },
];
const createToolStepChunks = (step) => [
  { type: 'start-step' },
  ...createTextChunks(CHUNK_COUNT / 20 - 5),
  { type: 'tool-input-available', toolCallId: `c${step}`, toolName: 'read', input: { step } },
  { type: 'tool-output-available', toolCallId: `c${step}`, output: { page: 'A line of a page. '.repeat(500) } },
];
const replies = {
  Text: createTextChunks(CHUNK_COUNT),
  'Text between 20 tool results of 9 kB': createArray(20, createToolStepChunks).flat(),
  'Text with a data part updated at every tenth chunk': createTextChunks(CHUNK_COUNT).map((chunk, index) =>
    index % 10 === 5 ? { type: 'data-progress', id: 'p', data: index } : chunk,
  ),
};

const source = `
  import { Chat } from '@ai-sdk/react';
  import { DefaultChatTransport } from 'ai';
  import { openSessions } from 'chatfold';
  import { chatfoldTransport } from 'chatfold/ai-sdk';
  const sessions = await openSessions();
  export async function timeReply(api, isStored) {
    const via = new DefaultChatTransport({ api });
    const chat = new Chat({ transport: isStored ? chatfoldTransport(sessions, { via }) : via });
    const start = performance.now();
    await chat.sendMessage({ text: 'Go' });
    if (chat.error) throw chat.error;
    return performance.now() - start;
  }`;

const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const routes = Object.fromEntries(
  Object.values(replies).map((chunks, index) => [
    `/api/${index}`,
    [{ type: 'start' }, ...chunks, { type: 'finish' }].map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(''),
  ]),
);

console.log('| AI SDK | Reply | Without, ms a chunk | With `via` | Extra |\n| --- | --- | --- | --- | --- |');
for (const [version, alias] of Object.entries(aiSdkVersions)) {
  const browser = await startBrowser({
    persistent: true,
    routes: { ...routes, '/': createHtmlPage(), '/app.js': await bundleScript({ source, alias }) },
  });
  const page = await browser.newPage();
  const timeReply = (...args) => page.evaluate(async (args) => (await import('/app.js')).timeReply(...args), args);
  for (const [index, [name, chunks]] of Object.entries(replies).entries()) {
    const runs = [];
    for (let run = 0; run < RUN_COUNT; run++)
      runs.push([await timeReply(`/api/${index}`, false), await timeReply(`/api/${index}`, true)]);
    const [baselineMs, storedMs] = [0, 1].map(
      (variantIndex) => computeMedian(runs.map((run) => run[variantIndex])) / chunks.length,
    );
    console.log(
      `| ${version} | ${name} | ${[baselineMs, storedMs, storedMs - baselineMs].map((ms) => ms.toFixed(2)).join(' | ')} |`,
    );
    if (storedMs - baselineMs >= MAX_OVERHEAD_MS) process.exitCode = 1;
  }
  await browser.close();
}
