/* global tab */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TEST_OPTIONS, pauseInDebugger, setUpTabs } from './suspended-tab-setup.js';
import { startOpenReply, waitForMessages } from './tab-actions.js';

const openTab = setUpTabs();

test('each call that waits for a paused tab rejects, and a sent message is kept', TEST_OPTIONS, async (t) => {
  const [holder, waiter] = [await openTab(t), await openTab(t, { timeoutMs: 3000 })];
  await startOpenReply(holder);
  await waitForMessages(waiter, ['Hold', 'Begun (streaming)']);
  await waiter.evaluate(async () => void (tab.file = await tab.sessions.export()));
  const resume = await pauseInDebugger(holder);
  const outcomes = await waiter.evaluate(() => {
    const { session, sessions } = tab;
    const [{ id }] = session.getSnapshot().messages;
    const calls = [
      session.regenerate(),
      session.edit(id, 'No'),
      session.compact(),
      session.append([]),
      session.pin(id),
    ];
    const sent = tab.assertRejects(session.send('Kept', { id: 'kept' }), 'conflict').then(({ messageId }) => messageId);
    return Promise.all([sent, ...[...calls, sessions.import(tab.file)].map(tab.getOutcome)]);
  });
  assert.deepEqual(outcomes, ['kept', ...Array(6).fill('conflict')]);
  await resume();
  assert.equal(await holder.evaluate(() => (tab.model.finish(), tab.turn)), 'completed');
  await waitForMessages(waiter, ['Hold', 'Begun', 'Kept']);
  await waiter.evaluate(() => tab.session.regenerate().then(() => {}));
  await waitForMessages(holder, ['Hold', 'Begun', 'Kept', 'Re: Kept']);
});

test("a waiting tab's response to a ping is not attributed to the paused lock holder", TEST_OPTIONS, async (t) => {
  const [holder, blockedTab, waiter] = [await openTab(t), await openTab(t), await openTab(t, { timeoutMs: 3000 })];
  await startOpenReply(holder);
  await pauseInDebugger(holder);
  await blockedTab.evaluate(() => void tab.session.send('Patient'));
  assert.equal(await waiter.evaluate(() => tab.getOutcome(tab.session.append([]))), 'conflict');
});

for (const { name, timeoutMs, suspend } of [
  {
    name: 'a lock holder that responds to pings is waited for past timeoutMs',
    timeoutMs: 3000,
    suspend: async () => () => {},
  },
  { name: 'a paused holder is waited for with timeoutMs: Infinity', timeoutMs: 'Infinity', suspend: pauseInDebugger },
]) {
  test(name, TEST_OPTIONS, async (t) => {
    const [holder, waiter] = [await openTab(t), await openTab(t, { timeoutMs })];
    await startOpenReply(holder);
    const resume = await suspend(holder);
    await waiter.evaluate(() => {
      const pings = tab.countPings(tab.name);
      tab.turn = tab.getOutcome(tab.session.send('Next'));
      return tab.waitUntil(() => pings.count >= 10);
    });
    await resume();
    await holder.evaluate(() => tab.model.finish());
    assert.equal(await waiter.evaluate(() => tab.turn), 'completed');
  });
}
