// Stalls of the main thread when a user sends a huge text.
import { openSessions } from 'chatfold';
import { measureLongestStall } from './store-probes.js';
import { assertCount, generateText, REPLY, sleep, SUMMARY } from './utilities.js';

const PASTE_BYTES = 30_000_000;
const MAX_LATER_TURNS = 20;

const toCyrillic = (text) =>
  text.replace(/[a-z]/g, (letter) => String.fromCharCode(letter.charCodeAt(0) - 'a'.charCodeAt(0) + 0x430));

/** Repeats `sample` up to `PASTE_BYTES` of UTF-8. Decoding returns a flat string, as a clipboard does. */
function createPaste(sample) {
  const bytes = new Uint8Array(PASTE_BYTES);
  const { written } = new TextEncoder().encodeInto(sample.repeat(Math.ceil(PASTE_BYTES / sample.length)), bytes);
  return new TextDecoder().decode(bytes.subarray(0, written));
}

/** `send` resolves before the compaction that follows it. */
async function sendAndWaitUntilIdle(session, text) {
  const { outcome } = await session.send(text);
  assertCount(outcome, 'completed', 'as the outcome');
  do await sleep(50);
  while (session.state !== 'idle');
}

async function chatUntilCompacted(session, compactions) {
  for (let turn = 0; turn < MAX_LATER_TURNS; turn++) {
    await sendAndWaitUntilIdle(session, generateText(500));
    if (compactions.length > 0) break;
  }
  assertCount(compactions.filter(({ summary }) => summary).length, 1, 'summaries');
}

async function measureStalls(text, name) {
  const client = ({ purpose }) => (purpose === 'summary' ? SUMMARY : REPLY);
  const sessions = await openSessions({ name: `paste-${name}`, client });
  const unbounded = await sessions.start();
  const bounded = await sessions.start({ contextWindow: 128_000 });
  const compactions = [];
  bounded.on('contextCompacted', (compaction) => compactions.push(compaction));
  const stalls = {
    'a turn with no window': await measureLongestStall(() => sendAndWaitUntilIdle(unbounded, text)),
    'a turn in a window of 128,000': await measureLongestStall(() => sendAndWaitUntilIdle(bounded, text)),
    'later turns, and the compaction': await measureLongestStall(() => chatUntilCompacted(bounded, compactions)),
  };
  const [first] = (await bounded.getMessages()).messages;
  assertCount(first.compacted ? first.text.length : 0, text.length, 'compacted characters');
  await sessions.close();
  return stalls;
}

export async function benchmarkPaste() {
  const sample = generateText(1_000_000);
  const rows = [];
  for (const [name, text] of Object.entries({ ASCII: sample, Cyrillic: toCyrillic(sample) })) {
    for (const [scenario, value] of Object.entries(await measureStalls(createPaste(text), name))) {
      rows.push({ work: `Longest stall, 30 MB of ${name}: ${scenario}`, limit: 200, value, unit: 'ms' });
    }
  }
  return rows;
}
