// What a turn writes while it runs, and what it costs to preview one.
import { openSessions } from 'chatfold';
import { measureBytesWritten } from './store-probes.js';
import { assertCount, generateMessages, generateText, measureMedians, REPLY, sleep, measureMs } from './utilities.js';

const TOOL_STEPS = 200;
const RESULT_BYTES = 50_000;

export async function benchmarkStreaming() {
  const chunks = Array.from({ length: 5000 }, () => `${generateText(4)} `);
  async function* client() {
    const start = performance.now();
    for (const [dueMs, chunk] of chunks.entries()) {
      if (performance.now() - start < dueMs) await sleep(0);
      yield chunk;
    }
  }
  const sessions = await openSessions({ name: 'streaming', client });
  const session = await sessions.start();
  await session.append(generateMessages(20_000));
  let reply;
  const writtenBytes = await measureBytesWritten(async () => ({ reply } = await session.send('Go on.')));
  assertCount(reply.text.length, 25_000, 'characters');
  await sessions.close();
  const work = 'Written for a reply of 5,000 chunks in 5 s';
  return [{ work, limit: 10, value: writtenBytes / reply.text.length, unit: 'times its size' }];
}

export async function benchmarkToolSteps() {
  let callCount = 0;
  const client = () =>
    callCount < TOOL_STEPS ? [{ type: 'toolCall', id: `call-${callCount++}`, name: 'read', input: {} }] : REPLY;
  const read = {
    description: 'Reads a page.',
    inputSchema: { type: 'object' },
    execute: () => generateText(RESULT_BYTES),
  };
  const sessions = await openSessions({ name: 'tools', client, tools: { read } });
  const session = await sessions.start({ maxSteps: TOOL_STEPS + 1 });
  let reply;
  const writtenBytes = await measureBytesWritten(async () => ({ reply } = await session.send('Read it all.')));
  const results = reply.parts.filter((part) => part.type === 'toolResult' && part.output.length === RESULT_BYTES);
  assertCount(results.length, TOOL_STEPS, 'whole tool results');
  await sessions.close();
  const size = JSON.stringify(reply.parts).length;
  const work = `Written for a turn of ${TOOL_STEPS} tool steps, with results of ${RESULT_BYTES / 1000} kB`;
  return [
    { work, value: writtenBytes / 1e6, unit: 'MB' },
    { work: 'The same, relative to the reply', limit: 10, value: writtenBytes / size, unit: 'times its size' },
  ];
}

export async function benchmarkPreview() {
  const sessions = await openSessions({ name: 'preview' });
  const rows = [];
  for (const bytes of [500, 100]) {
    const session = await sessions.start({ contextWindow: 128_000 });
    while (session.context.percentUsed < 0.93) await session.append(generateMessages(10, bytes));
    const draft = generateText(201);
    const { time } = await measureMedians({ time: session }, draft.length, (_, typedCount) =>
      measureMs(async () => {
        const { request } = await session.preview(draft.slice(0, typedCount + 1));
        assertCount(request.messages.length, session.messageCount + 1, 'messages');
      }),
    );
    const work = `\`preview\` of a full 128,000 window: ${session.messageCount} messages of ${bytes} bytes`;
    rows.push({ work, value: time, unit: 'ms' });
  }
  await sessions.close();
  return rows;
}
