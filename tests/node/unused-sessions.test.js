import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createPausedAnswer } from './api/model.js';
import { openStore, seedMessages, getTexts } from './api/support.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

/** A WeakRef keeps its target until the task ends, and objects that a finalizer frees need another collection. */
async function collectGarbageFully() {
  for (let round = 0; round < 5; round++) {
    await sleep(5);
    collectGarbage();
  }
}

/** Starts a chat and drops the reference. Returns the result of `use`, and a check of whether it is still in memory. */
async function startAndDrop(sessions, use) {
  const session = await sessions.start({ id: 'a' });
  await seedMessages(session, 2);
  const [sessionRef, messageRef] = [new WeakRef(session), new WeakRef(session.getSnapshot().messages[0])];
  return { result: use?.(session), isInMemory: () => [sessionRef, messageRef].some((ref) => ref.deref()) };
}

/** A separate function, so that no test's stack frame references the session. */
const renameChat = async (sessions) => (await sessions.get('a')).setTitle('Renamed');

test('an unreferenced session is garbage collected, and reopens unchanged', async () => {
  const { sessions } = await openStore();
  const { isInMemory } = await startAndDrop(sessions);
  await collectGarbageFully();
  assert.equal(isInMemory(), false);
  const session = await sessions.get('a');
  await collectGarbageFully();
  await session.send('Again');
  assert.deepEqual(await getTexts(session), ['It is mark0x.', 'It is mark1x.', 'Again', 'Reply 1.']);
});

for (const method of ['onEvent', 'subscribe']) {
  test(`a session is retained for a listener of ${method}, until it unsubscribes`, async () => {
    const { sessions } = await openStore();
    const received = [];
    const dropped = await startAndDrop(sessions, (session) =>
      session[method]((update) => received.push(JSON.stringify(update))),
    );
    await collectGarbageFully();
    assert.equal(dropped.isInMemory(), true);
    await renameChat(sessions);
    await collectGarbageFully();
    assert.match(received.join(), /Renamed/);
    dropped.result();
    dropped.result = null;
    await collectGarbageFully();
    assert.equal(dropped.isInMemory(), false);
  });
}

test('a session works through a single detached method', async () => {
  const { sessions } = await openStore();
  const { result } = await startAndDrop(sessions, ({ getSnapshot }) => getSnapshot);
  await collectGarbageFully();
  await renameChat(sessions);
  assert.equal(result().title, 'Renamed');
});

test('a turn continues in an unreferenced session', async () => {
  const { sessions, model } = await openStore();
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const { result } = await startAndDrop(sessions, (session) => session.send('Hello'));
  await held.reached;
  await collectGarbageFully();
  held.release(' and whole');
  assert.equal((await result).outcome, 'completed');
  assert.equal((await getTexts(await sessions.get('a'))).at(-1), 'Half and whole');
});
