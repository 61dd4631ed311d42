// Endless workloads for a browser that is about to be killed. Each step is logged after its promise resolves.
import { openSessions } from 'chatfold';
import { createMessages, readAndVerifyChat, sleep } from './assertions.js';

export const BATCH_SIZE = 45;
export const IMPORTED_MESSAGE_COUNT = 150;

const logAcknowledgement = (fields) => console.log(JSON.stringify(fields));

async function* client({ purpose, messages }) {
  const { role, text } = messages.at(-1);
  if (purpose === 'reply' && role === 'user') return yield { type: 'toolCall', id: 'call', name: 'look', input: text };
  for (const chunk of ['One', ' two']) {
    await sleep(2);
    yield chunk;
  }
}

async function openDatabase() {
  const look = {
    description: 'Looks',
    inputSchema: { type: 'string' },
    execute: () => (logAcknowledgement({ workload: 'tool' }), 'Seen'),
  };
  return openSessions({ client, tools: { look } });
}

function createExportFile(id) {
  const messages = createMessages(0, IMPORTED_MESSAGE_COUNT).map(({ content, ...message }, index) => ({
    type: 'message',
    parent: index === 0 ? null : index - 1,
    parts: [{ type: 'text', text: content }],
    ...message,
  }));
  const lines = [
    { type: 'chatfold', version: 1 },
    { type: 'session', id },
    ...messages,
    { type: 'sessionEnd' },
    { type: 'end' },
  ];
  return new Blob(lines.map((line) => `${JSON.stringify(line)}\n`));
}

/** One step of each workload. Turns and compactions continue in the chats that the previous kill interrupted. */
const WORKLOAD_STEPS = {
  async turn(sessions, round, step) {
    const [session, id] = [await sessions.start({ id: 'turns' }), `item${round}n${step}x`];
    const { reply } = await session.send(id, { id });
    return { chat: session.id, ids: [id, reply.id] };
  },
  async compaction(sessions, round, step) {
    const session = await sessions.start({ id: 'compactions', compaction: { keepRecentMessages: 2 } });
    const first = 10_000 * round + 4 * step;
    const messages = createMessages(first, first + 4);
    await session.append(messages);
    const { summary } = await session.compact();
    return { chat: session.id, ids: [...messages.map(({ id }) => id), summary.id] };
  },
  async packing(sessions, round, step) {
    const [session, messages] = [
      await sessions.start({ id: `packing ${round}` }),
      createMessages(step * BATCH_SIZE, (step + 1) * BATCH_SIZE),
    ];
    await session.append(messages);
    return { chat: session.id, ids: messages.map(({ id }) => id) };
  },
  async import(sessions, round, step) {
    const { sessionIds } = await sessions.import(createExportFile(`import ${round}.${step}`));
    return { chat: sessionIds[0], ids: ['m0', `m${IMPORTED_MESSAGE_COUNT - 1}`] };
  },
};

export const WORKLOADS = Object.keys(WORKLOAD_STEPS);

export async function startWorkload(workload, round) {
  const sessions = await openDatabase();
  const runStep = async (step) => {
    logAcknowledgement({ workload, ...(await WORKLOAD_STEPS[workload](sessions, round, step)) });
    void runStep(step + 1);
  };
  void runStep(0);
}

/** Reads and verifies every chat whose id is not in `excludedIds`. */
export async function readChats(excludedIds) {
  const [sessions, chats] = [await openDatabase(), {}];
  for (const { id } of (await sessions.list({ limit: 10_000 })).sessions.filter(
    ({ id }) => !excludedIds.includes(id),
  )) {
    chats[id] = (await readAndVerifyChat(sessions, id)).map(({ id, role, status, text }) => ({
      id,
      role,
      status,
      text,
    }));
  }
  await sessions.close();
  return chats;
}
