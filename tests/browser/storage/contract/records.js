// Tests of what is written to and removed from the database, independent of the record layout.
import { assertEqual, createMessages, readAndVerifyChat, waitUntil } from '../assertions.js';
import { dumpDatabase, restoreDatabase, readStoredText } from '../raw-database.js';
import { withMethodWrapper } from '../transaction-faults.js';

const STEP_COUNT = 200;

/** The length is a multiple of three bytes, so that the base64 is the same at any offset. */
const createFileContent = (word) => `<${word}>`.repeat(3000);

const FILE_PART_FACTORIES = {
  Blob: (word) => ({ type: 'file', mediaType: 'image/png', blob: new Blob([createFileContent(word)]) }),
  'text Blob': (word) => ({ type: 'file', mediaType: 'text/plain', blob: new Blob([createFileContent(word)]) }),
  'data URL': (word) => ({
    type: 'file',
    mediaType: 'image/png',
    url: `data:image/png;base64,${btoa(createFileContent(word))}`,
  }),
};

const fileCases = Object.entries(FILE_PART_FACTORIES).map(([form, createFilePart]) => [
  `the bytes of a ${form} are deleted with its message and with its chat`,
  async ({ sessions, name }) => {
    const words = ['packed', 'newest', 'displaced', 'elsewhere'];
    async function findStoredWords() {
      const text = await readStoredText(name);
      return words.filter(
        (word) => text.includes(createFileContent(word)) || text.includes(btoa(createFileContent(word))),
      );
    }
    const attachFile = (session, word) => session.append([{ id: word, role: 'user', content: [createFilePart(word)] }]);
    const session = await sessions.start({ id: 'chat' });
    await attachFile(session, 'packed');
    await session.append(createMessages(1, 70));
    await attachFile(session, 'displaced');
    await session.edit('displaced', 'No file');
    await attachFile(session, 'newest');
    await attachFile(await sessions.start({ id: 'other' }), 'elsewhere');
    assertEqual(await findStoredWords(), words);
    for (const id of ['packed', 'newest']) await session.deleteMessage(id);
    assertEqual(await findStoredWords(), ['displaced', 'elsewhere']);
    await sessions.delete('chat');
    assertEqual(await findStoredWords(), ['elsewhere']);
  },
]);

const createToolOutput = (step) => `Result ${step}: ${'and so on, '.repeat(150)}`;

/** Returns options for a turn in which the model outputs text and calls a tool, `STEP_COUNT` times. */
function createLongTurnOptions(onStep) {
  let step = 0;
  const client = () =>
    step < STEP_COUNT ? [`Step ${step}.`, { type: 'toolCall', id: `call${step}`, name: 'look', input: {} }] : 'Done.';
  async function execute() {
    await onStep?.(step);
    return createToolOutput(step++);
  }
  return {
    client,
    tools: { look: { description: 'Looks.', inputSchema: {}, execute } },
    defaults: { maxSteps: STEP_COUNT + 1 },
  };
}

const getByteSize = (value) => value.byteLength ?? value.size ?? value.length ?? JSON.stringify(value).length;

export const recordCases = {
  ...Object.fromEntries(fileCases),

  async 'a long turn writes a small multiple of its size, and a crash half-way keeps every step'({ open, name }) {
    const CRASH_STEP = 120;
    let [crashDump, writtenBytes] = [null, 0];
    async function onStep(step) {
      if (step !== CRASH_STEP) return;
      await waitUntil(async () => (await readStoredText(name)).includes(`call${step}`));
      crashDump = await dumpDatabase(name);
    }
    const session = await (await open(createLongTurnOptions(onStep))).start({ id: 'chat' });
    const countBytes = (_, put, value) => ((writtenBytes += getByteSize(value)), put());
    const { reply } = await withMethodWrapper(IDBObjectStore, 'put', countBytes, () => session.send('Go'));
    assertEqual(reply.parts.length, 3 * STEP_COUNT + 1);

    await restoreDatabase(`${name}, crashed`, crashDump);
    const [, recovered] = await readAndVerifyChat(await open({ name: `${name}, crashed` }), 'chat');
    const keptCount = 3 * CRASH_STEP + 2;
    assertEqual(
      [recovered.status, recovered.parts.slice(0, keptCount)],
      ['interrupted', reply.parts.slice(0, keptCount)],
    );

    const multiple = writtenBytes / JSON.stringify(reply.parts).length;
    assertEqual(multiple < 6, true, `Whether ${multiple.toFixed(1)} times the reply's size is a small multiple`);
    const copies = (await readStoredText(name)).match(/Result \d+:/g);
    assertEqual(copies.length, STEP_COUNT, 'The count of stored results, once the turn has ended,');
  },
};
