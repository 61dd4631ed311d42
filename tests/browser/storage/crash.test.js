import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { getIds, createMessages, sleep } from './assertions.js';
import { BATCH_SIZE, IMPORTED_MESSAGE_COUNT, WORKLOADS } from './crash-page.js';
import { launchKillableBrowser } from './killable-browser.js';
import { callInPage, serveScript } from './setup.js';

const KILL_COUNT = 30;

let seed = 20_261_231;
const nextRandom = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

/**
 * Lets `workload` run a few steps, and kills the browser at a random point of the next. Returns the acknowledged steps.
 */
async function killDuringWorkload(workload, round, { page, kill }) {
  const [acknowledged, stepCount, fraction] = [[], 2 + Math.floor(nextRandom() * 3), nextRandom()];
  await new Promise((resolve, reject) => {
    page.on('pageerror', reject).on('console', (message) => {
      const step = JSON.parse(message.text());
      if (step.workload === workload && acknowledged.push({ ...step, at: performance.now() }) === stepCount) resolve();
    });
    callInPage(page, 'startWorkload', workload, round).catch(reject);
  });
  await sleep(fraction * (acknowledged.at(-1).at - acknowledged.at(-2).at));
  await kill();
  return acknowledged;
}

function assertChatsIntact(chats, previousChats, acknowledged) {
  for (const [id, messages] of Object.entries(chats)) {
    const before = previousChats[id] ?? [];
    assert.deepEqual(messages.slice(0, before.length), before, `${id} keeps its earlier messages`);
    if (id.startsWith('import')) assert.deepEqual(getIds(messages), getIds(createMessages(0, IMPORTED_MESSAGE_COUNT)));
    if (id.startsWith('packing'))
      assert.deepEqual(
        getIds(messages),
        getIds(createMessages(0, Math.ceil(messages.length / BATCH_SIZE) * BATCH_SIZE)),
      );
    for (const { status, text } of id === 'turns' ? messages.filter(({ role }) => role === 'assistant') : []) {
      assert.ok(status === 'complete' ? text === 'One two' : status === 'interrupted' && 'One two'.startsWith(text));
    }
  }
  for (const { chat, ids: writtenIds } of acknowledged) {
    const kept = chats[chat].filter(({ id, status }) => writtenIds.includes(id) && status === 'complete');
    assert.deepEqual(getIds(kept), writtenIds, `${chat} contains the acknowledged messages`);
  }
}

test(`every acknowledged write survives ${KILL_COUNT} kills of the browser`, { timeout: 900_000 }, async (t) => {
  const server = await serveScript(new URL('crash-page.js', import.meta.url));
  const profile = mkdtempSync(join(tmpdir(), 'chatfold-crash-'));
  let [browser, knownChats, acknowledged] = [null, {}, []];
  t.after(async () => {
    await Promise.all([browser?.close(), server.close()]);
    rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  });

  for (let round = 0; round <= KILL_COUNT; round++) {
    browser = await launchKillableBrowser(profile, server.url);
    const logged = [];
    browser.page.on('console', (message) => logged.push(message.text()));
    // Chats that no workload modifies again are only reread in the last round.
    const finishedIds = round === KILL_COUNT ? [] : Object.keys(knownChats).filter((id) => /\d/.test(id));
    const chats = await callInPage(browser.page, 'readChats', finishedIds);
    assert.deepEqual(logged, [], 'No tool runs again');
    assert.deepEqual(
      Object.keys(knownChats).filter((id) => !finishedIds.includes(id) && !chats[id]),
      [],
      'No chat is lost',
    );
    assertChatsIntact(chats, knownChats, acknowledged);
    knownChats = { ...knownChats, ...chats };
    if (round < KILL_COUNT)
      acknowledged = await killDuringWorkload(WORKLOADS[round % WORKLOADS.length], round, browser);
  }
  const interruptedCount = knownChats.turns.filter(({ status }) => status === 'interrupted').length;
  t.diagnostic(
    `${Object.values(knownChats).flat().length} messages kept, ${interruptedCount} of them interrupted replies`,
  );
});
