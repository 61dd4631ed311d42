// Makes a client throw each recorded provider error, wrapped in several ways, and checks how the session classifies it.
// Usage: npm run eval:errors -- DIR
import { openSessions } from 'chatfold';
import { printTable, readData } from './data.js';

const CONFIGURED_WINDOW = 100_000;
const createError = (message, fields) => Object.assign(new Error(message), fields);

const ERROR_WRAPPERS = {
  'The body itself': ({ body }) => body,
  'A string': ({ body }) => JSON.stringify(body),
  'JSON in the message': ({ status, body }) => new Error(`${status ?? 'Failed'} ${JSON.stringify(body)}`),
  '`status` and `error`': ({ status, body }) => createError('Request failed', { status, error: body }),
  '`statusCode` and `responseBody`': ({ status, body }) =>
    createError('Request failed', { statusCode: status, responseBody: JSON.stringify(body) }),
  'Two causes deep': ({ status, body }) =>
    new Error('No reply', {
      cause: new Error('Gave up', { cause: createError('HTTP error', { status, data: body }) }),
    }),
};

/** About 4,500 tokens: a little over the windows that the errors name. */
const history = Array.from({ length: 30 }, (_, n) => ({
  role: n % 2 ? 'assistant' : 'user',
  content: `Note ${n}. ${'The boat leaves the north pier at ten. '.repeat(16)}`,
}));

/**
 * Returns a description of the mismatch, or null. An overflow must be retried. Any other error must fail the turn and
 * change nothing.
 */
async function findMismatch(row, thrown) {
  let replyCount = 0;
  function client({ purpose }) {
    if (purpose === 'reply' && replyCount++ === 0) throw thrown;
    return 'Noted.';
  }
  const sessions = await openSessions({ storage: 'memory', client });
  const session = await sessions.start({ contextWindow: CONFIGURED_WINDOW });
  await session.append(history);
  const outcome = await session.send('And back?').then(
    ({ outcome }) => outcome,
    ({ code }) => code,
  );
  const { maxTokens } = session.context;
  await sessions.close();

  if (outcome !== (row.overflow ? 'completed' : 'client-failed')) return `the turn ended as ${outcome}`;
  const expected = row.overflow ? row.window : CONFIGURED_WINDOW;
  const isCorrect = expected ? maxTokens === expected : maxTokens < CONFIGURED_WINDOW;
  return isCorrect ? null : `the window became ${maxTokens}`;
}

const rows = readData('provider-errors.json');
const table = [];
for (const [name, wrap] of Object.entries(ERROR_WRAPPERS)) {
  let correctCount = 0;
  for (const row of rows) {
    const mismatch = await findMismatch(row, wrap(row));
    if (mismatch) console.error(`${row.provider}, ${name}: ${mismatch}`);
    else correctCount += 1;
  }
  table.push([name, `${correctCount} of ${rows.length}`]);
  if (correctCount < rows.length) process.exitCode = 1;
}
printTable(['Thrown as', 'Right, with the window'], table);
